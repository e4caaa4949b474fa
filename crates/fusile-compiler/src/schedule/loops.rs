//! Makes loops long and free of division.
//!
//! The loops of a fold that has an [order](crate::nest::FoldOrder) are left as they are.

use super::driver::Schedule;
use crate::nest::SHORT;
use crate::nest::{Atom, Expr, ExprId, Index, Nest, Source, Substitution, Var, VarSet};
use crate::size::Size;

/// Merges the loops that can be, and splits those that cross a reshape unless they must stay `whole`.
pub fn straighten(nest: &mut Nest, out: &mut Schedule, whole: fn(&Nest) -> VarSet) {
    out.rewrite("merge_loops", nest, merge);
    if out.rewrite("split_at_reshapes", nest, |x| split_at_reshapes(x, whole)) {
        out.rewrite("merge_loops", nest, merge);
    }
}

/// Joins neighbouring loops that every index steps through evenly.
fn merge(nest: &mut Nest) {
    while let Some([outer, inner]) = find_mergeable(nest) {
        let joined = nest.new_var(nest.sizes.mul(nest.extent(outer), nest.extent(inner)), None);
        let mut change = Substitution::of(inner, joined, &[joined]);
        change.vars.extend(Substitution::of(outer, Index::fixed(0), &[]).vars);
        nest.substitute(&change);
    }
}

fn find_mergeable(nest: &Nest) -> Option<[Var; 2]> {
    let (sizes, indices, ordered) = (nest.sizes, nest.live_indices(), nest.ordered_vars());
    let is_even = |&[outer, inner]: &[Var; 2]| {
        let carries =
            |x: &&Index| sizes.equal(x.step(outer), sizes.mul(x.step(inner), nest.extent(inner)));
        !nest.is_out_of_vars()
            && !ordered.contains(inner)
            && !nest.is_tiled(outer)
            && !nest.is_tiled(inner)
            && indices.iter().all(carries)
    };
    nest.loop_lists()
        .iter()
        .flat_map(|list| list.windows(2))
        .map(|pair| [pair[0], pair[1]])
        .find(is_even)
}

/// Splits each loop that runs across a component's boundary at that boundary, so that a reshaped
/// transpose is read by nested loops instead of by dividing.
fn split_at_reshapes(nest: &mut Nest, whole: fn(&Nest) -> VarSet) {
    while let Some((var, [outer, inner])) = find_splittable(nest, whole(nest)) {
        let parts = [outer, inner].map(|extent| nest.new_var(extent, None));
        let value = nest.add_scaled(parts[1].into(), &parts[0].into(), inner);
        nest.substitute(&Substitution::of(var, value, &parts));
    }
}

/// A variable, and the extents of the two loops to split it into.
fn find_splittable(nest: &Nest, whole: VarSet) -> Option<(Var, [Size; 2])> {
    let (sizes, indices) = (nest.sizes, nest.live_indices());
    let live = nest
        .delinearised
        .iter()
        .enumerate()
        .filter(|(of, _)| indices.iter().any(|x| x.has_component_of(*of)));
    let mut candidates =
        live.flat_map(|(_, components)| {
            let places = nest.strides(&components.shape, 0..components.shape.len());
            components.flat.terms.iter().flat_map(move |&term| {
                places.clone().into_iter().rev().map(move |place| (term, place))
            })
        });
    candidates.find_map(|((atom, step), place)| {
        let Atom::Var(var) = atom else { return None };
        let inner =
            sizes.div_exact(place, sizes.abs(step)).filter(|&inner| !sizes.less(inner, 2))?;
        let outer =
            sizes.div_exact(nest.extent(var), inner).filter(|&outer| !sizes.less(outer, 2))?;
        let is_fixed = whole.contains(var) || nest.is_tiled(var) || nest.is_scanned(var);
        (!is_fixed && !nest.is_out_of_vars()).then_some((var, [outer, inner]))
    })
}

/// The loop that `load` is contiguous along, if `vector` is not and tiling could help.
pub fn fast_var(nest: &Nest, load: ExprId, vector: Var) -> Option<Var> {
    let Expr::Load { source: Source::Buffer(_), address, guard } = &nest[load] else { return None };
    let is_near = |step: Size| step.constant().is_some_and(|step| step.abs() <= SHORT);
    let is_long = |var| {
        nest.trips(var) >= SHORT as f64 && nest.extent(var).constant().is_none_or(|n| n > SHORT)
    };
    let is_boxed = guard.iter().all(|bound| matches!(bound.0.terms[..], [(Atom::Var(_), _)]));
    if !is_boxed || !is_long(vector) || is_near(nest.stride(address, vector)?) {
        return None;
    }
    let near =
        address.terms.iter().filter(|term| is_near(term.1)).filter_map(
            |&(atom, step)| match atom {
                Atom::Var(var) if is_long(var) && nest.stride(address, var).is_some() => {
                    Some((step.constant()?.abs(), var))
                }
                _ => None,
            },
        );
    near.min().map(|(_, var)| var)
}
