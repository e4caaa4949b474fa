//! Schedules a fused kernel for a CPU.
//!
//! The nest is reshaped by the passes below and then [emitted](emit) as it stands. Small work skips
//! whatever would specialise the code, so that one compiled kernel serves all small sizes.

mod body;
mod emit;
mod interleave;
mod lanes;
mod loops;
mod narrow;
mod product;
mod redirect;
mod reshape;
mod scan;
mod split;
mod stage;
mod sweep;
mod transpose;
mod user;

use crate::Cpu;
use crate::nest::{Buffer, Nest};
use crate::schedule::{Schedule, instructions, points, products, straighten, weight};
use crate::tuning::CpuTuning;

/// What every pass needs to know.
#[derive(Clone, Copy)]
struct Context<'a> {
    cpu: &'a Cpu,
    tuning: &'a CpuTuning,
    is_large: bool,
}

/// `fresh` are the buffers that `nest` fills, and that are not in cache from an earlier use in it.
pub fn schedule(mut nest: Nest, fresh: &[Buffer], cpu: &Cpu, tuning: &CpuTuning) -> Schedule {
    let context = Context { cpu, tuning, is_large: points(&nest) >= tuning.large };
    straighten(&mut nest);
    if context.is_large && products::products(&nest).is_empty() {
        loops::unroll_short(&mut nest, context);
        loops::jam_rows(&mut nest, context);
        redirect::redirect_rows(&mut nest, context);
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
        let is_large = points(&nest) >= tuning.large || !products::products(&nest).is_empty();
        let context = Context { is_large, ..context };
        if is_large {
            narrow::narrow_folds(&mut nest);
        }
        let (mut ready, mut settled) = product::stage(&mut nest, &mut partials, context);
        settled.extend(scan::stage(&mut nest, context));
        let widths = stage::vectorise(&mut nest, settled, context);
        ready.push((nest, widths));
        passes.extend(ready.iter().map(|(nest, widths)| emit::emit(nest, widths, fresh, context)));
    }
    Schedule { passes, partials }
}
