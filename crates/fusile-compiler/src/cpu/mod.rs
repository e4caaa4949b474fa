//! Schedules a fused kernel for a CPU.
//!
//! The nest is reshaped by the passes below and then [emitted](emit) as it stands. Small work skips
//! whatever would specialise the code, so that one compiled kernel serves all small sizes.

mod emit;
mod lanes;
mod loops;
mod product;
mod reshape;
mod scan;
mod split;
mod stage;
mod transpose;
pub mod user;

use crate::nest::{Atom, Buffer, Expr, ExprId, Nest};
use crate::plan::Pass;
use crate::size::Size;
use crate::{Cpu, Thresholds, cost};

/// What every pass needs to know.
#[derive(Clone, Copy)]
struct Context<'a> {
    cpu: &'a Cpu,
    thresholds: &'a Thresholds,
    is_large: bool,
}

#[derive(Default)]
pub struct Schedule {
    pub passes: Vec<Pass>,
    /// The size in bytes of each [`Buffer::Partial`].
    pub partials: Vec<Size>,
}

/// `fresh` are the buffers that `nest` fills, and that are not in cache from an earlier use in it.
pub fn schedule(mut nest: Nest, fresh: &[Buffer], cpu: &Cpu, thresholds: &Thresholds) -> Schedule {
    let context = Context { cpu, thresholds, is_large: points(&nest) >= thresholds.large };
    loops::merge(&mut nest);
    if loops::split_at_digits(&mut nest) {
        loops::merge(&mut nest);
    }
    if context.is_large && product::products(&nest).is_empty() {
        loops::unroll_short(&mut nest);
        loops::jam_rows(&mut nest, context);
    }
    let (folding, mut partials) = split::split_long_folds(nest, context);
    let mut nests = Vec::new();
    for mut nest in folding {
        nests.extend(scan::split(&mut nest, &mut partials, context));
        nests.push(nest);
    }
    let mut passes = Vec::new();
    for mut nest in nests {
        // A product's tiles have the same layout for all sizes, which must be part of its code.
        let is_large = points(&nest) >= thresholds.large || !product::products(&nest).is_empty();
        let context = Context { is_large, ..context };
        let (mut ready, mut settled) = product::stage(&mut nest, &mut partials, context);
        settled.extend(scan::stage(&mut nest, context));
        let widths = stage::vectorise(&mut nest, settled, context);
        ready.push((nest, widths));
        passes.extend(ready.iter().map(|(nest, widths)| emit::emit(nest, widths, fresh, context)));
    }
    Schedule { passes, partials }
}

/// Roughly the iterations of the busiest loop.
fn points(nest: &Nest) -> f64 {
    let stored = nest.volume(&nest.loops) * nest.stores.len() as f64;
    let exprs = nest.reachable(&nest.roots()).into_iter();
    exprs.map(|id| nest.reach(nest.free(id))).fold(stored, f64::max)
}

/// What one evaluation of `id` costs, apart from its operands and any loops.
fn instructions(nest: &Nest, id: ExprId) -> f64 {
    match &nest[id] {
        Expr::Apply(op, operands) => cost::of(*op, nest.dtype(operands[operands.len() - 1])),
        Expr::Constant(_) | Expr::Scalar(_) | Expr::Found(_) => 0.0,
        Expr::Load { address, .. } => {
            let digits = address.terms.iter().filter(|term| matches!(term.0, Atom::Digit { .. }));
            cost::LOAD + digits.count() as f64 * cost::DIGIT
        }
        Expr::Gather { .. } => cost::LOAD,
        _ => 1.0,
    }
}

/// Roughly how many instructions the code for `roots` has.
fn weight(nest: &Nest, roots: &[ExprId]) -> f64 {
    nest.reachable(roots).into_iter().map(|id| instructions(nest, id)).sum()
}
