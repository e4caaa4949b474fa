//! A CPU's lanes and blocks, for folds, products and scans.

use super::{BLOCK, FoldOrder};
use crate::Cpu;
use crate::size::{Measure, SHORT};
use crate::tuning::CpuTuning;

/// A running sum across memory is compensated after so many rows. They hold a whole number of tiles.
pub const MOST_ROWS: i64 = 64;

impl<S: Copy + PartialEq + From<i64>> FoldOrder<S> {
    /// The lanes that the elements of its innermost loop, of this `extent`, are dealt round, if a vector
    /// has `width`. Long rows take two registers, so that one addition need not wait for the last, unless
    /// the columns beside it already see to that.
    #[inline]
    pub fn lanes(
        &self,
        sizes: &impl Measure<Size = S>,
        extent: S,
        width: usize,
        tuning: &CpuTuning,
    ) -> usize {
        if !self.is_along {
            return 1;
        }
        let is_long = self.work(sizes) >= tuning.large
            && !sizes.less((SHORT / 2).into(), self.across)
            && sizes.class(extent) >= (2 * tuning.interleaved_vectors * width) as f64;
        if is_long { 2 * width } else { width }
    }

    /// Into how many blocks threads would cut the fold. It is cut if that is at least two.
    #[inline]
    pub fn blocks(&self, sizes: &impl Measure<Size = S>, tuning: &CpuTuning) -> f64 {
        let len = sizes.class(self.len);
        // Fusion leaves such rows inside their user's loops, as softmax's are.
        if self.is_fixed || self.is_along && len <= tuning.fusion.long_fold {
            return 1.0;
        }
        let enough = tuning.parallel_pieces / self.tasks(sizes, tuning);
        enough.min(self.work(sizes) / tuning.large).min(len / tuning.shortest_fold_block)
    }

    /// How many tasks the results alone make, if a task takes up to a tile of those that lie side by side.
    pub fn tasks(&self, sizes: &impl Measure<Size = S>, tuning: &CpuTuning) -> f64 {
        let least = if self.is_along { 1 } else { SHORT };
        sizes.class(self.results)
            / sizes.class(self.across).clamp(least as f64, tuning.fold_tile as f64)
    }
}

impl CpuTuning {
    /// The length of a stretch of elements that are dealt round `lanes`. Cutting their loop at multiples
    /// of it changes no sum.
    pub fn stretch(&self, lanes: usize) -> i64 {
        self.operand_tile.max(BLOCK * lanes as i64)
    }
}

/// How much of a product's summed axis is taken at once: as much as keeps a patch's columns in the
/// first-level cache, and at least a block that is transposed in registers.
#[inline]
pub fn product_depth(cpu: &Cpu, tuning: &CpuTuning) -> i64 {
    const CACHE_LINE: i64 = 64;
    (tuning.product_panel_bytes / (2 * cpu.vector_bytes as i64).max(CACHE_LINE)).max(16)
}

/// Into how many blocks threads would cut a product's sum, from the size classes of its `results` and its
/// `len`. Partial results must stay a small fraction of what is read.
#[inline]
pub fn product_blocks([results, len]: [f64; 2], cpu: &Cpu, tuning: &CpuTuning) -> f64 {
    (tuning.parallel_pieces * results.min(tuning.split_product_results) / results)
        .min(results * len / tuning.large)
        .min(len / (8 * product_depth(cpu, tuning)) as f64)
}

/// Whether a scan of this `volume` writes out the `columns` that lie side by side, and takes each along.
pub fn unrolls_columns<M: Measure>(
    sizes: &M,
    volume: M::Size,
    columns: M::Size,
    tuning: &CpuTuning,
) -> bool {
    sizes.short(columns).is_some() && sizes.class(volume) >= tuning.large
}

/// After how many elements a running sum along memory is compensated.
pub fn scan_block(lanes: usize, tuning: &CpuTuning) -> i64 {
    (BLOCK * lanes as i64).min(tuning.scan_block)
}

/// The length of the runs into which a scan's lines are cut, if they are too few to keep threads busy.
/// It has this `volume`, lines of `len`, and `columns` of them side by side.
pub fn run_len<M: Measure>(
    sizes: &M,
    [volume, len, columns]: [M::Size; 3],
    tuning: &CpuTuning,
) -> Option<M::Size> {
    let (is_along, few) = (columns == 1.into(), tuning.fusion.few_scan_lines);
    let (volume, line) = (sizes.class(volume), sizes.class(len));
    let strip = sizes.class(columns).min(tuning.scan_block as f64);
    let grain = if is_along { tuning.scan_block } else { MOST_ROWS };
    let runs = (volume / tuning.large).min(line / grain as f64).min(tuning.parallel_pieces);
    // A tile of the operand of a run's sum must fit in the run evenly.
    let grain = if is_along { grain.max(tuning.operand_tile) } else { grain };
    (volume / line / strip < few && runs >= few)
        .then(|| sizes.mul(sizes.div_ceil(len, (runs as i64 * grain).into()), grain.into()))
}
