//! Schedules a fused kernel for a GPU, of which it knows only a [description](Gpu).
//!
//! Work that needs one workgroup's results in another is cut into passes. Each pass then
//! takes one of five shapes, which [`emit`] writes out:
//!
//! | The pass has | A workgroup takes |
//! |---|---|
//! | matrix products | a tile of the result, with the factors staged in its memory, for [matrix] cores if there are some |
//! | scans | a few lines or runs of them, or a link of a [chain](emit::Chain) |
//! | Fourier transforms | a few lines, which it transforms in its memory |
//! | operands with another fast axis | a square, which it transposes in its memory |
//! | anything else | a few rows, each for a [team](teams) of 1 or more threads |
//!
//! Only a chain's workgroups wait for each other, where the GPU promises them progress. One schedule serves every
//! target, from its subgroup width, its limits, and which of its arithmetic is exact. Indices are 32-bit
//! when every position is provably small enough, under a guard.

mod emit;
mod extract;
mod matrix;
mod offload;
mod pad;
mod routines;
mod split;
mod stage;
mod teams;
mod timing;
mod usage;
mod user;

pub use emit::{butterflies, tile_bytes};
pub use routines::{Probe, probes, schedule as schedule_call, visits_host};
pub use timing::{Forecast, LaunchCost};
pub use usage::Usage;

use crate::nest::Nest;
use crate::schedule::order::fix_fold_loops;
use crate::schedule::{Schedule, points, scans, straighten};
use crate::size::{Size, Sizes};
use crate::target::Gpu;
use crate::tuning::GpuTuning;
use fusile_ir::DType;
use fusile_ir::graph::Graph;

/// What every pass needs to know.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub gpu: &'a Gpu,
    pub tuning: &'a GpuTuning,
    pub graph: &'a Graph,
    /// The shape of each node.
    pub shapes: &'a [Vec<Size>],
    /// Whether the step writes over a buffer that it may also read.
    pub is_in_place: bool,
}

impl Context<'_> {
    /// The dtype for indices whose magnitudes stay within `bounds`.
    fn index_dtype(&self, sizes: &Sizes, bounds: impl IntoIterator<Item = Size>) -> DType {
        let limit = self.tuning.narrow_index;
        let fits = |bound| sizes.less(bound, limit) && !sizes.less(bound, -limit);
        if bounds.into_iter().all(fits) { DType::Int32 } else { DType::Int64 }
    }

    /// Whether `nest` repays specialised code and extra passes.
    fn is_large(&self, nest: &Nest) -> bool {
        points(nest) >= self.tuning.large
    }
}

/// Adds to `out` the passes that do the work of `nest`.
pub fn schedule(mut nest: Nest, out: &mut Schedule, context: Context) {
    // A thread reads a short last axis as well merged as written out.
    out.rewrite("fix_fold_loops", &mut nest, |x| {
        fix_fold_loops(x, context.tuning.long_row, f64::INFINITY)
    });
    straighten(&mut nest, out, |nest| nest.ordered_vars());
    let extracted = out.split("extract_folds", &mut nest, |x, partials| {
        extract::extract_folds(x, partials, context)
    });
    extracted.into_iter().for_each(|earlier| schedule(earlier, out, context));
    offload::offload_products(&mut nest, out, context);
    if nest.stores.is_empty() {
        return;
    }
    let copies =
        out.split("pad_factors", &mut nest, |x, partials| pad::pad_factors(x, partials, context));
    copies.into_iter().for_each(|earlier| schedule(earlier, out, context));
    out.rewrite("run_scans_forward", &mut nest, scans::run_forward);
    if let Some(chain) = split::chain(&nest, context) {
        return out.passes.extend(chain.emit(&nest, &mut out.partials, context));
    }
    let folds =
        out.split("split_folds", &mut nest, |x, partials| split::split_folds(x, partials, context));
    let runs =
        out.split("split_scans", &mut nest, |x, partials| split::split_scans(x, partials, context));
    out.rewrite("stage_rows", &mut nest, |x| stage::stage_rows(x, context));
    let nests = folds.iter().chain(&runs).chain([&nest]);
    out.passes.extend(nests.map(|nest| emit::emit(nest, context)));
}
