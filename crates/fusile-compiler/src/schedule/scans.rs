//! Finds a nest's scans, and cuts their lines into **runs** that can be scanned side by side.
//!
//! Runs follow from the sizes alone. A first pass folds each run, a second scans their totals, and
//! the kernel then scans each run on its own and adds what came before it.

use super::partial;
use crate::nest::{
    Bound, Expr, ExprId, Fold, Index, Nest, Scan, Source, Store, Substitution, Var, Vars,
};
use crate::size::Size;
use fusile_ir::{DType, Elementwise, Kind, Reduction, Scalar};

/// The loop of `nest` that scans follow, and those scans.
pub fn scans(nest: &Nest) -> Option<(Var, Vec<ExprId>)> {
    let exprs = nest.reachable(&nest.roots());
    nest.loops.iter().find_map(|&var| {
        let follows =
            |id: &ExprId| matches!(&nest[*id], Expr::Scan(x) if x.along.step(var) != Size::ZERO);
        let scans: Vec<ExprId> = exprs.iter().copied().filter(follows).collect();
        (!scans.is_empty()).then_some((var, scans))
    })
}

pub fn scan<'n>(nest: &'n Nest, id: ExprId) -> &'n Scan {
    let Expr::Scan(scan) = &nest[id] else { unreachable!("it is a scan") };
    scan
}

/// What changes no element, not even a zero's sign.
pub fn neutral(op: Reduction, dtype: DType) -> Scalar {
    if op != Reduction::Sum || dtype.kind() < Kind::Float {
        return op.identity(dtype);
    }
    Scalar::from_parts(dtype, [Scalar::from_f64(dtype.real(), -0.0).parts()[0]; 2])
}

/// A float product is taken in order: regrouped, a part of it could overflow where the whole does not.
pub fn regroups(nest: &Nest, id: ExprId) -> bool {
    scan(nest, id).op != Reduction::Prod || nest.dtype(id).kind() < Kind::Float
}

/// Makes the scans' loop run their way.
pub fn run_forward(nest: &mut Nest) {
    let Some((var, ids)) = scans(nest) else { return };
    let along = scan(nest, ids[0]).along.clone();
    if along.step(var) != Size::ONE {
        nest.substitute(&Substitution::of(var, along, &[var]));
    }
}

/// Returns the pass that folds each run of `len`, and the one that scans their totals.
pub fn in_runs<'a>(
    nest: &mut Nest<'a>,
    var: Var,
    ids: &[ExprId],
    len: Size,
    partials: &mut Vec<Size>,
) -> [Nest<'a>; 2] {
    let (sizes, run) = (nest.sizes, nest.strip_mine(var, len));
    // The start of each run, and the end of the last.
    let edge = nest.new_var(sizes.add(nest.extent(run), 1), None);
    let lines: Vars = nest.loops.iter().copied().filter(|&other| other != var).collect();
    let [mut first, mut second] = [run, edge].map(|outer| {
        let mut pass = nest.clone();
        (pass.loops, pass.stores) = ([outer].iter().chain(&lines).copied().collect(), Vec::new());
        pass
    });
    nest.loops.insert(0, run);

    let shape: Vec<Size> = second.loops.iter().map(|&var| nest.extent(var)).collect();
    let [at_run, after_run, at_edge, before_edge] = [(run, 0), (run, 1), (edge, 0), (edge, -1)]
        .map(|(var, shift)| {
            let lines = lines.iter().map(|&line| Index::from(line));
            nest.flatten(
                &[nest.shifted(&var.into(), shift)].into_iter().chain(lines).collect::<Vec<_>>(),
                &shape,
            )
        });
    let mut pass_on = |pass: &mut Nest, address: &Index, value: ExprId| {
        let buffer = partial(partials, pass, &shape, pass.dtype(value));
        pass.stores.push(Store { buffer, address: address.clone(), value });
        Source::Buffer(buffer)
    };

    let mut change = Substitution::default();
    for &id in ids {
        let (Scan { op, value, .. }, dtype) = (scan(nest, id).clone(), nest.dtype(id));
        let total = total_of(&mut first, op, var, value);
        let totals = pass_on(&mut first, &at_run, total);

        let has_run = second.condition([Bound(second.shifted(&edge.into(), -1))]);
        let total = second.load(totals, before_edge.clone(), has_run.clone(), dtype);
        let identity = second.add(Expr::Constant(neutral(op, dtype)), dtype);
        let earlier = second.choose(has_run, [total, identity]);
        let scanned =
            second.add(Expr::Scan(Scan { op, along: edge.into(), value: earlier }), dtype);
        let before = pass_on(&mut second, &at_edge, scanned);

        let read = |nest: &mut Nest, source, address: &Index| {
            nest.load(source, address.clone(), Some(Vec::new()), dtype)
        };
        let start = read(nest, before, &at_run);
        let mut whole = nest.apply(op.step(), &[start, id]);
        if op == Reduction::Sum && dtype.is_float() {
            let least = fold(&mut first, Reduction::Min, var, value);
            let least = read(nest, pass_on(&mut first, &at_run, least), &at_run);
            let end = read(nest, before, &after_run);
            whole = capped(nest, whole, end, least);
        }
        change.exprs.insert(id, whole);
    }
    nest.substitute(&change);
    [first, second]
}

fn fold(nest: &mut Nest, op: Reduction, var: Var, value: ExprId) -> ExprId {
    let fold = Fold { op, vars: [var][..].into(), value, position: None, product: None };
    nest.add(Expr::Fold(fold), nest.dtype(value))
}

/// The last element of the scan of `value` along `var`.
fn total_of(nest: &mut Nest, op: Reduction, var: Var, value: ExprId) -> ExprId {
    use Elementwise::{Complex, Copysign, Imag, Real, Signbit, Where};
    let (total, dtype) = (fold(nest, op, var, value), nest.dtype(value));
    if op != Reduction::Sum || dtype.kind() < Kind::Float {
        return total;
    }
    // A fold starts from +0.0, which would hide that every element is -0.0.
    let one = nest.add(Expr::Constant(Scalar::from_i64(dtype.real(), 1)), dtype.real());
    let signed = |nest: &mut Nest, [total, value]: [ExprId; 2]| {
        let sign = nest.apply(Copysign, &[one, value]);
        let greatest = fold(nest, Reduction::Max, var, sign);
        let (is_negative, negative) =
            (nest.apply(Signbit, &[greatest]), nest.apply(Copysign, &[total, greatest]));
        nest.apply(Where, &[is_negative, negative, total])
    };
    if !dtype.is_complex() {
        return signed(nest, [total, value]);
    }
    let parts = [Real, Imag].map(|part| {
        let both = [total, value].map(|x| nest.apply(part, &[x]));
        signed(nest, both)
    });
    nest.apply(Complex, &parts)
}

/// `sum`, but at most `end` if the run's `least` element is not negative. The run's total was
/// rounded in another order, so the sum could otherwise fall where the next run starts from `end`.
fn capped(nest: &mut Nest, sum: ExprId, end: ExprId, least: ExprId) -> ExprId {
    use Elementwise::{Less, LessEqual, Where};
    let dtype = nest.dtype(sum);
    let [zero, infinity] =
        [0.0, f64::INFINITY].map(|x| nest.add(Expr::Constant(Scalar::from_f64(dtype, x)), dtype));
    let rises = nest.apply(LessEqual, &[zero, least]);
    let limit = nest.apply(Where, &[rises, end, infinity]);
    let is_over = nest.apply(Less, &[limit, sum]);
    nest.apply(Where, &[is_over, limit, sum])
}
