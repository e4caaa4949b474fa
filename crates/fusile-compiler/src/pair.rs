//! Makes one step of two kernels, where one can [ride](crate::cpu::can_ride) in the other.

use crate::buffers::loads;
use crate::cpu::can_ride;
use crate::fuse::{Effect, Fused};
use crate::tuning::CpuTuning;

/// Puts each rider just before its sweep. Returns whether each kernel is a rider.
pub fn pair_kernels(kernels: &mut [Fused], tuning: &CpuTuning) -> Vec<bool> {
    let (mut rides, mut at) = (vec![false; kernels.len()], 0);
    while let [first, second, ..] = &mut kernels[at..] {
        rides[at] = can_ride(&first.nest, &second.nest, tuning);
        if !rides[at] && can_ride(&second.nest, &first.nest, tuning) && commute(first, second) {
            std::mem::swap(first, second);
            rides[at] = true;
        }
        at += 1 + usize::from(rides[at]);
    }
    rides
}

/// Whether neither kernel touches a buffer that the other writes.
fn commute(first: &Fused, second: &Fused) -> bool {
    let written = |kernel: &Fused| {
        let base = if let Effect::Overwrites(base) = kernel.effect { Some(base) } else { None };
        kernel.outputs.iter().map(|output| output.0).chain(base).collect::<Vec<_>>()
    };
    [[first, second], [second, first]].into_iter().all(|[writer, other]| {
        let mut touched = loads(other).into_iter().map(|read| read.0).chain(written(other));
        touched.all(|node| !written(writer).contains(&node))
    })
}
