//! What the CPU's and the GPUs' schedules share: ways to reshape a nest and cut it into passes, and
//! the code for arguments and for running results.

mod accumulate;
mod arguments;
mod arithmetic;
pub mod blocks;
mod driver;
mod known;
mod loops;
pub mod order;
mod precompute;
pub mod products;
mod running;
pub mod scans;

pub use accumulate::{Accumulator, Merge, flatten, regroup};
pub use arguments::Arguments;
pub use arithmetic::{Arithmetic, fields};
pub use driver::Schedule;
pub use known::Known;
pub use loops::{fast_var, straighten};
pub use precompute::{precompute, precompute_over};
pub use running::Running;

use crate::cost;
use crate::nest::{Atom, Buffer, Expr, ExprId, Nest};

use crate::size::Size;
use fusile_ir::DType;

/// Adds to `partials` a buffer for an array of `shape`.
pub fn partial(partials: &mut Vec<Size>, nest: &Nest, shape: &[Size], dtype: DType) -> Buffer {
    partials.push(nest.sizes.mul(nest.sizes.product(shape.iter().copied()), dtype.size() as i64));
    Buffer::Partial(partials.len() - 1)
}

/// Roughly the iterations of the busiest loop.
pub fn points(nest: &Nest) -> f64 {
    let stored = nest.volume(&nest.loops) * nest.stores.len() as f64;
    let exprs = nest.reachable(&nest.roots()).into_iter();
    exprs.map(|id| nest.reach(nest.free(id))).fold(stored, f64::max)
}

/// What one evaluation of `id` costs, apart from its operands and any loops.
pub fn instructions(nest: &Nest, id: ExprId) -> f64 {
    match &nest[id] {
        Expr::Apply(op, operands) => cost::of(*op, nest.dtype(operands[operands.len() - 1])),
        Expr::Constant(_) | Expr::Scalar(_) | Expr::Field(..) => 0.0,
        Expr::Load { address, .. } => {
            let components =
                address.terms.iter().filter(|term| matches!(term.0, Atom::Component { .. }));
            cost::LOAD + components.count() as f64 * cost::DELINEARISING
        }
        Expr::Gather { .. } => cost::LOAD,
        _ => 1.0,
    }
}

/// Roughly how many instructions the code for `roots` has.
pub fn weight(nest: &Nest, roots: &[ExprId]) -> f64 {
    nest.reachable(roots).into_iter().map(|id| instructions(nest, id)).sum()
}
