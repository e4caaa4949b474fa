//! Drops values that no effect depends on.
//!
//! Expansions compute both parts of a complex number whether or not both are used, and a stranded
//! load would still cost a memory access.

use super::{Block, Function, Op};

pub fn drop_unused(mut function: Function) -> Function {
    prune(&mut function.body, &mut vec![false; function.types.len()]);
    function
}

/// Returns whether what is left of `block` has an effect.
fn prune(block: &mut Block, live: &mut [bool]) -> bool {
    block.yields.iter().for_each(|value| live[value.index()] = true);
    let mut any_effect = false;
    block.statements.reverse();
    block.statements.retain_mut(|statement| {
        let effect = match &mut statement.op {
            Op::Pure(_) | Op::Load(_) | Op::Call(..) | Op::Exchange(_) | Op::Ballot(_) => false,
            Op::LoadTiles(..) => false,
            Op::Matrix(_, op) => op.result().is_none(),
            Op::Barrier | Op::Atomic(..) | Op::Copy(..) | Op::AwaitCopies(_) | Op::KeepOrder => {
                true
            }
            Op::Store(..) | Op::Stream(..) | Op::Prefetch(..) | Op::Fence => true,
            Op::If { arms: [a, b], .. } | Op::Loop { test: a, body: b, .. } => {
                prune(a, live) | prune(b, live)
            }
        };
        any_effect |= effect;
        let keep = effect || statement.results.iter().any(|value| live[value.index()]);
        if keep {
            statement.op.operands().iter().for_each(|value| live[value.index()] = true);
        }
        keep
    });
    block.statements.reverse();
    any_effect
}
