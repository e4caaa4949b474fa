//! Schedules a fused kernel for a GPU, of which it knows only a [description](Gpu).
//!
//! No workgroup ever waits for another, so whatever needs them to is cut into passes. Each pass then
//! takes one of four shapes, which [`emit`] writes out:
//!
//! | The pass has | A workgroup takes |
//! |---|---|
//! | matrix products | a tile of the result, with the factors staged in its memory, for [matrix] cores if there are some |
//! | scans | a few lines, or runs of them |
//! | operands with another fast axis | a square, which it transposes in its memory |
//! | anything else | a few rows, each for a [team](teams) of 1 or more threads |

mod emit;
mod extract;
mod matrix;
mod routines;

mod teams;
mod usage;
mod user;

pub use usage::Usage;

use crate::nest::{Expr, ExprId, Nest, Var};
use crate::plan::Call;
use crate::schedule::{Schedule, blocks, points, products, scans, straighten};
use crate::size::{Size, Sizes};
use crate::target::{BLOCK_BYTES, Gpu};
use crate::tuning::GpuTuning;
use fusile_ir::DType;
use fusile_ir::graph::Graph;

/// What every pass needs to know.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub gpu: &'a Gpu,
    pub tuning: &'a GpuTuning,
    pub graph: &'a Graph,
    /// Of each node.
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

/// The passes of a fused kernel, or of a routine's call if its nest is empty.
pub fn schedule_step(nest: Nest, call: Option<&Call>, context: Context) -> Schedule {
    let mut out = Schedule::default();
    match call {
        Some(call) => routines::schedule(call, nest.sizes, &mut out, context),
        None => schedule(nest, &mut out, context),
    }
    out
}

/// Adds the passes that do the work of `nest`.
fn schedule(mut nest: Nest, out: &mut Schedule, context: Context) {
    straighten(&mut nest);
    while let Some(earlier) = extract::misplaced_folds(&mut nest, &mut out.partials, context) {
        schedule(earlier, out, context);
    }
    let mut nests = Vec::new();
    if let Some((var, ids)) = scans::forward(&mut nest) {
        if let Some(len) = run_len(&nest, var, &ids, context) {
            nests.extend(scans::in_runs(&mut nest, var, &ids, len, &mut out.partials));
        }
    } else {
        let mut counters = Vec::new();
        while let Some((folds, count)) = long_folds(&nest, &counters, context) {
            let depth = block_depth(&nest, folds[0], context);
            let (first, counter) =
                blocks::split_off(&mut nest, &folds, count, &mut out.partials, depth);
            nests.push(first);
            counters.push(counter);
        }
    }
    nests.push(nest);
    out.passes.extend(nests.iter().map(|nest| emit::emit(nest, context)));
}

/// How long to make the runs of the scans along `var`, if whole lines are too few to fill the GPU.
fn run_len(nest: &Nest, var: Var, ids: &[ExprId], context: Context) -> Option<Size> {
    if !context.is_large(nest)
        || nest.is_out_of_vars()
        || !ids.iter().all(|&id| scans::regroups(nest, id))
    {
        return None;
    }
    let team = if teams::scans_across(nest, var, context) { 1 } else { context.gpu.subgroup };
    let (len, lines) = (nest.trips(var), nest.volume(&nest.loops) / nest.trips(var));
    let runs = (context.tuning.resident_threads / lines).min(len / context.tuning.thread_elements)
        / team as f64;
    let (sizes, grain) = (nest.sizes, team as i64);
    (runs >= 4.0).then(|| sizes.mul(sizes.div_ceil(nest.extent(var), runs as i64 * grain), grain))
}

/// Folds with the same loops whose results are too few to fill the GPU, and how many blocks to make
/// of them. Those over `counters` are already the second halves of others.
fn long_folds(nest: &Nest, counters: &[Var], context: Context) -> Option<(Vec<ExprId>, f64)> {
    if !context.is_large(nest) || nest.is_out_of_vars() {
        return None;
    }
    let is_whole = |&id: &ExprId| {
        matches!(&nest[id], Expr::Fold(fold) if !counters.contains(&fold.vars[0]))
            && nest.loops.iter().all(|&var| nest.free(id).contains(var))
    };
    let folds: Vec<ExprId> = nest.surface(&nest.roots()).into_iter().filter(is_whole).collect();
    folds.iter().find_map(|&fold| {
        let (results, len) = (nest.volume(&nest.loops), nest.volume(nest[fold].loops()));
        let (threads, shortest) = match () {
            _ if products::is_product(nest, fold) => {
                (results / 8.0, 2.0 * context.tuning.thread_elements * emit::DEPTH as f64)
            }
            _ if teams::folds_across(nest, fold, context) => {
                (results, context.tuning.thread_elements)
            }
            _ => (
                results * context.gpu.threads as f64,
                context.tuning.thread_elements * context.gpu.threads as f64,
            ),
        };
        let count = (context.tuning.resident_threads / threads).min(len / shortest);
        let siblings =
            folds.iter().copied().filter(|&other| nest[other].loops() == nest[fold].loops());
        (count >= 2.0).then(|| (siblings.collect(), count))
    })
}

/// How much of its sum `fold` takes at once, if it is a product.
fn block_depth(nest: &Nest, fold: ExprId, context: Context) -> i64 {
    let format =
        products::format(nest, fold).filter(|&format| !context.gpu.cores_for(format).is_empty());
    format.map_or(emit::DEPTH, |format| (BLOCK_BYTES / format.dtype().size()) as i64)
}
