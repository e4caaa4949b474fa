//! Schedules a fused kernel for a CPU.
//!
//! [`divide`] and [`tile`] list the passes that rewrite the nest, which is then [emitted](emit) as it stands.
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
mod put;
mod redirect;
mod reshape;
mod rider;
mod scan;
mod split;
mod stage;
mod sweep;
mod symmetric;
mod transpose;
mod user;
mod vectorise;

pub use put::put;
pub use rider::can_ride;

use crate::Cpu;
use crate::nest::{Buffer, Nest, VarSet};
use crate::schedule::order::fix_fold_loops;
use crate::schedule::products::products;
use crate::schedule::{Schedule, instructions, points, scans, straighten, weight};
use crate::tuning::CpuTuning;
use rider::Rider;

/// What every pass needs to know.
#[derive(Clone, Copy)]
struct Context<'a> {
    cpu: &'a Cpu,
    tuning: &'a CpuTuning,
    /// The buffers that the kernel fills, and that are not in cache from an earlier use in it.
    fresh: &'a [Buffer],
    /// Whether the nest repays specialised code.
    is_large: bool,
    /// Whether the nest is to run [another](rider) within its sweep.
    has_rider: bool,
}

impl Context<'_> {
    fn for_nest(self, nest: &Nest) -> Self {
        Context { is_large: points(nest) >= self.tuning.large, ..self }
    }
}

/// Adds to `out` the passes that do the work of `nests`, in their order.
pub fn schedule(
    nests: Vec<Nest>,
    fresh: &[Buffer],
    cpu: &Cpu,
    tuning: &CpuTuning,
    out: &mut Schedule,
) {
    let context = Context { cpu, tuning, fresh, is_large: false, has_rider: false };
    let nests: Vec<Nest> = nests.into_iter().flat_map(|nest| divide(nest, out, context)).collect();
    let mut nests = nests.into_iter().peekable();
    while let Some(mut nest) = nests.next() {
        let sweep = nests.next_if(|next| can_ride(&nest, next, tuning));
        let own = tile(&mut nest, sweep.is_some(), out, context);
        let Some(mut sweep) = sweep else {
            out.passes.push(emit::emit(&nest, None, own));
            continue;
        };
        let theirs = tile(&mut sweep, false, out, Context { has_rider: true, ..context });
        let rider = Rider::of(&nest, &sweep, tuning);
        out.passes.extend(rider.is_none().then(|| emit::emit(&nest, None, own)));
        out.passes.push(emit::emit(&sweep, rider, theirs));
    }
}

/// Divides the work of `nest` among nests that threads can share as they stand.
fn divide<'a>(mut nest: Nest<'a>, out: &mut Schedule, context: Context) -> Vec<Nest<'a>> {
    let (context, tuning) = (context.for_nest(&nest), context.tuning);
    out.rewrite("fix_fold_loops", &mut nest, |x| fix_fold_loops(x, tuning.long_row, tuning.large));
    straighten(&mut nest, out, ordered_loops);
    let mut stored = out.split("mirror_products", &mut nest, |x, partials| {
        symmetric::mirror_products(x, partials, context)
    });
    stored.extend(out.split("precompute", &mut nest, |x, partials| {
        order::precompute_awkward(x, partials, context)
    }));
    stored.extend(out.split("separate_rows", &mut nest, |x, partials| {
        rider::separate_rows(x, partials, context)
    }));
    let mut nests: Vec<Nest> = stored.into_iter().flat_map(|x| divide(x, out, context)).collect();
    out.rewrite("unroll_columns", &mut nest, |x| scan::unroll_columns(x, context));
    if context.is_large && products(&nest).is_empty() {
        out.rewrite("unroll_short", &mut nest, |x| loops::unroll_short(x, context));
        out.rewrite("redirect_rows", &mut nest, |x| redirect::redirect_rows(x, context));
    }
    let blocks =
        out.split("split_folds", &mut nest, |x, partials| split::split_folds(x, partials, context));
    for mut nest in blocks.into_iter().chain([nest]) {
        out.rewrite("run_scans_forward", &mut nest, scans::run_forward);
        let runs = out
            .split("split_scans", &mut nest, |x, partials| scan::split_scans(x, partials, context));
        nests.extend(runs.into_iter().chain([nest]));
    }
    nests
}

/// The loops whose steps decide the bits of a result.
fn ordered_loops(nest: &Nest) -> VarSet {
    let summed = products(nest).into_iter().map(|product| VarSet::of(nest[product].loops()));
    summed.chain([nest.ordered_vars()]).collect()
}

/// Tiles and vectorises `nest`, and emits any passes that pack its factors. Returns its context.
fn tile<'c>(nest: &mut Nest, rides: bool, out: &mut Schedule, context: Context<'c>) -> Context<'c> {
    let mut context = context.for_nest(nest);
    if context.is_large && products(nest).is_empty() {
        out.rewrite("jam_rows", nest, |x| loops::jam_rows(x, context));
    }
    if let (true, &[row]) = (rides, &nest.loops[..]) {
        nest.keep_scalar(&[row]);
    }
    // A product's tiles have the same layout for all sizes, which must be part of its code.
    context.is_large |= !products(nest).is_empty();
    if context.is_large {
        out.rewrite("narrow_folds", nest, narrow::narrow_folds);
    }
    out.rewrite("tile_operands", nest, |x| operand::tile_operands(x, context));
    let packing = out
        .split("tile_products", nest, |x, partials| product::tile_products(x, partials, context));
    out.rewrite("tile_scans", nest, |x| scan::tile_scans(x, context));
    vectorise::vectorise(nest, out, context);
    out.passes.extend(packing.iter().map(|nest| emit::emit(nest, None, context)));
    context
}
