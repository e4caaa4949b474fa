//! Schedules a fused kernel for a CPU.
//!
//! [`schedule`] lists the passes that rewrite the nest, which is then [emitted](emit) as it stands.
//! Small work skips whatever would specialise the code, so that one compiled kernel serves all small
//! sizes.

mod body;
mod emit;
mod interleave;
mod lanes;
mod loops;
mod narrow;
mod operand;
mod order;
mod product;
mod redirect;
mod reshape;
mod scan;
mod split;
mod stage;
mod sweep;
mod transpose;
mod user;
mod vectorise;

use crate::Cpu;
use crate::nest::{Buffer, Nest, VarSet};
use crate::schedule::order::fix_fold_loops;
use crate::schedule::products::products;
use crate::schedule::{Schedule, instructions, points, scans, straighten, weight};
use crate::tuning::CpuTuning;

/// What every pass needs to know.
#[derive(Clone, Copy)]
struct Context<'a> {
    cpu: &'a Cpu,
    tuning: &'a CpuTuning,
    /// The buffers that the kernel fills, and that are not in cache from an earlier use in it.
    fresh: &'a [Buffer],
    /// Whether the nest repays specialised code.
    is_large: bool,
}

impl Context<'_> {
    fn for_nest(self, nest: &Nest) -> Self {
        Context { is_large: points(nest) >= self.tuning.large, ..self }
    }
}

/// Adds to `out` the passes that do the work of `nest`.
pub fn schedule(
    mut nest: Nest,
    fresh: &[Buffer],
    cpu: &Cpu,
    tuning: &CpuTuning,
    out: &mut Schedule,
) {
    let context = Context { cpu, tuning, fresh, is_large: false }.for_nest(&nest);
    out.rewrite("fix_fold_loops", &mut nest, |x| fix_fold_loops(x, tuning.long_row, tuning.large));
    straighten(&mut nest, out, ordered_loops);
    let stored = out.split("precompute", &mut nest, |x, partials| {
        order::precompute_awkward(x, partials, context)
    });
    stored.into_iter().for_each(|earlier| schedule(earlier, fresh, cpu, tuning, out));
    out.rewrite("unroll_columns", &mut nest, |x| scan::unroll_columns(x, context));
    if context.is_large && products(&nest).is_empty() {
        out.rewrite("unroll_short", &mut nest, |x| loops::unroll_short(x, context));
        out.rewrite("jam_rows", &mut nest, |x| loops::jam_rows(x, context));
        out.rewrite("redirect_rows", &mut nest, |x| redirect::redirect_rows(x, context));
    }
    let blocks =
        out.split("split_folds", &mut nest, |x, partials| split::split_folds(x, partials, context));
    for mut nest in blocks.into_iter().chain([nest]) {
        out.rewrite("run_scans_forward", &mut nest, scans::run_forward);
        let runs = out
            .split("split_scans", &mut nest, |x, partials| scan::split_scans(x, partials, context));
        runs.into_iter().chain([nest]).for_each(|nest| finish(nest, out, context));
    }
}

/// The loops whose steps decide the bits of a result.
fn ordered_loops(nest: &Nest) -> VarSet {
    let summed = products(nest).into_iter().map(|product| VarSet::of(nest[product].loops()));
    summed.chain([nest.ordered_vars()]).collect()
}

/// Tiles, vectorises and emits a nest that threads can share as it stands.
fn finish(mut nest: Nest, out: &mut Schedule, context: Context) {
    let mut context = context.for_nest(&nest);
    // A product's tiles have the same layout for all sizes, which must be part of its code.
    context.is_large |= !products(&nest).is_empty();
    if context.is_large {
        out.rewrite("narrow_folds", &mut nest, narrow::narrow_folds);
    }
    out.rewrite("tile_operands", &mut nest, |x| operand::tile_operands(x, context));
    let packing = out.split("tile_products", &mut nest, |x, partials| {
        product::tile_products(x, partials, context)
    });
    out.rewrite("tile_scans", &mut nest, |x| scan::tile_scans(x, context));
    vectorise::vectorise(&mut nest, out, context);
    out.passes.extend(packing.iter().chain([&nest]).map(|nest| emit::emit(nest, context)));
}
