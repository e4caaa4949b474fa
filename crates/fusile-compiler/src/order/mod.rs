//! The order in which floats are combined, as functions of sizes alone.
//!
//! `y.sum()` must give the same bits whether `y` is stored or computed on the way, whatever else is in
//! the kernel, and whether there is a kernel at all. So the order may follow only from the operand's
//! dtype, shape and layout, which make a [`FoldOrder`]. From that alone come the fold's loops, its blocks,
//! and the lanes or threads that share it.
//!
//! Each decision is written once, against [`Measure`]. The schedules follow it, and leave alone any
//! fold that has an order. The interpreter gets it from [`Orders`].

mod cpu;
mod exact;

pub use cpu::{MOST_ROWS, product_blocks, product_depth, run_len, scan_block, unrolls_columns};
pub use exact::{FoldLoops, Orders, ProductLoops, Runs, ScanLoops};

use crate::layout::Layout;
use crate::size::{Measure, SHORT};
use crate::tuning::FusionTuning;
use fusile_ir::{AxisOrder, AxisSet, Reduction};

/// How many elements each lane or thread adds up before the block's sum is put away.
pub const BLOCK: i64 = 32;

/// All that may decide the order of a fold whose result [depends on it](Reduction::rounds).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldOrder<S> {
    /// Whether neighbouring elements are dealt round the lanes or threads, as in `x.sum(axis=-1)`.
    /// Otherwise each result takes its elements one after another, as in `x.sum(axis=0)`.
    pub is_along: bool,
    /// Whether it is [neither](Reduction::has_fixed_order) dealt round nor cut into blocks, whatever its sizes.
    pub is_fixed: bool,
    /// The number of results.
    pub results: S,
    /// The number of elements in each result.
    pub len: S,
    /// The number of results that lie side by side, between two elements of one of them.
    pub across: S,
    /// How many of the fold's innermost loops are contiguous in a stored operand.
    pub contiguous_loops: usize,
}

/// What becomes of a fold's loops: those from `start` to `end` are merged into one.
pub struct Merging {
    pub start: usize,
    pub end: usize,
    /// The extent of the loop after those, which is written out, or 1 if there is none.
    pub copies: i64,
}

/// The loop of a fold that is cut into blocks for threads to share.
#[derive(Clone, Copy)]
pub enum Cut {
    /// The innermost may be, which is dealt round the lanes, at multiples of so many elements.
    Along(i64),
    /// Each result takes its elements one after another.
    Across,
    /// A product's is, at multiples of its depth.
    Product(i64),
    /// The order does not matter.
    Free,
}

impl<S: Copy + PartialEq + From<i64>> FoldOrder<S> {
    /// That of a fold by `op` over the `axes` of an operand of `shape`, which lies in `order`. If the operand may be
    /// larger than its `data`, that is given as a layout, with the operand's volume.
    #[inline]
    pub fn of<M: Measure<Size = S>>(
        sizes: &M,
        (op, shape, axes): (Reduction, &[S], AxisSet),
        order: &AxisOrder,
        data: Option<(&Layout, f64)>,
        tuning: &FusionTuning,
    ) -> FoldOrder<S> {
        let one = S::from(1);
        let mut fold = FoldOrder {
            is_fixed: op.has_fixed_order(),
            contiguous_loops: 0,
            ..FoldOrder::over_blocks(one, one)
        };
        let (mut contiguous, mut fastest, mut has_gap) = (one, None, false);
        for axis in order.iter().rev().filter(|&axis| shape[axis] != one) {
            if axes.contains(axis) {
                fastest.get_or_insert(axis);
                fold.len = sizes.mul(fold.len, shape[axis]);
                if !has_gap {
                    (contiguous, fold.contiguous_loops) = (fold.len, fold.contiguous_loops + 1);
                }
            } else {
                (fold.results, has_gap) = (sizes.mul(fold.results, shape[axis]), fastest.is_some());
                if !has_gap {
                    fold.across = fold.results;
                }
            }
        }
        // In `windows * weights` or `p[None] - p[:, None]`, neighbouring results read the same data,
        // and a result for each lane loads it once.
        let shares_data = data.zip(fastest).is_some_and(|((layout, volume), fastest)| {
            let is_nearer = |axis: usize| {
                !axes.contains(axis)
                    && (1.0..=layout.strides[fastest]).contains(&layout.strides[axis])
            };
            tuning.shared_data * layout.weight < volume
                && volume >= tuning.cached_elements
                && sizes.class(fold.results) >= tuning.parallel_rows
                && (fold.across != one || (0..shape.len()).any(is_nearer))
        });
        fold.is_along = !fold.is_fixed
            && !sizes.less(SHORT.into(), fold.across)
            && sizes.less(tuning.sequential_run.into(), contiguous)
            && !shares_data;
        fold
    }

    /// Roughly the number of elements in all.
    #[inline]
    pub fn work(&self, sizes: &impl Measure<Size = S>) -> f64 {
        sizes.class(sizes.mul(self.results, self.len))
    }

    /// How to merge loops of these `extents`. Rows shorter than `long_row` are merged. From `large` work
    /// on, a short last axis is written out instead, as the three coordinates of `points.sum()` are.
    #[inline]
    pub fn merging(
        &self,
        sizes: &impl Measure<Size = S>,
        extents: &[S],
        long_row: i64,
        large: f64,
    ) -> Merging {
        let is_long =
            |rows: &[S]| !sizes.less(sizes.product(rows.iter().copied()), long_row.into());
        let (first_contiguous, last) = (extents.len() - self.contiguous_loops, extents.len() - 1);
        // What is left must fill the lanes, at a stride that is still read as whole vectors.
        let leaves_a_row = |count: i64| {
            is_long(&extents[first_contiguous..last])
                && !sizes.less(SHORT.into(), sizes.mul(self.across, count.into()))
        };
        let pays = |&count: &i64| {
            last > 0 && self.work(sizes) >= large && (!self.is_along || leaves_a_row(count))
        };
        let copies = sizes.short(extents[last]).filter(pays).unwrap_or(1);
        let end = extents.len() - usize::from(copies > 1);
        let start = match self.is_along {
            true => (first_contiguous..end)
                .rfind(|&at| is_long(&extents[at..end]))
                .unwrap_or(first_contiguous),
            false => end - 1,
        };
        Merging { start, end, copies }
    }

    /// The order within each of `count` blocks.
    pub fn within_blocks(self, sizes: &impl Measure<Size = S>, count: S) -> FoldOrder<S> {
        FoldOrder {
            results: sizes.mul(self.results, count),
            len: sizes.div_ceil(self.len, count),
            ..self
        }
    }

    /// The order in which each of so many `results` takes in its `count` blocks.
    pub fn over_blocks(results: S, count: S) -> FoldOrder<S> {
        FoldOrder {
            is_along: false,
            is_fixed: false,
            results,
            len: count,
            across: results,
            contiguous_loops: 1,
        }
    }

    /// The order in which a scan's runs of `len` are totalled, of which there are so many `results`.
    pub fn of_runs(sizes: &impl Measure<Size = S>, results: S, len: S, across: S) -> FoldOrder<S> {
        FoldOrder {
            is_along: !sizes.less(SHORT.into(), across),
            is_fixed: false,
            results,
            len,
            across,
            contiguous_loops: 1,
        }
    }
}

impl Cut {
    /// Which of the loops of these `extents` to cut into `blocks`, and the length of a block.
    pub fn place<M: Measure>(
        self,
        sizes: &M,
        extents: &[M::Size],
        blocks: f64,
    ) -> (usize, M::Size) {
        let (loops, trips) = (0..extents.len(), |at: usize| sizes.class(extents[at]));
        let dealt = |at: usize| match self {
            Cut::Along(multiple) if at + 1 == extents.len() => Some(multiple),
            _ => None,
        };
        let capacity = |at: usize| trips(at) / dealt(at).unwrap_or(1) as f64;
        let roomiest = || loops.clone().max_by(|&a, &b| capacity(a).total_cmp(&capacity(b)));
        let at = loops.clone().find(|&at| capacity(at) >= blocks).or_else(roomiest);
        let at = at.expect("a fold has a loop");
        if let Some(multiple) = dealt(at) {
            // The multiple is coarse, so rounding up would leave too few blocks.
            let multiples = sizes.div_floor(extents[at], (blocks as i64 * multiple).into());
            let multiples = if sizes.less(multiples, 1.into()) { 1.into() } else { multiples };
            return (at, sizes.mul(multiples, multiple.into()));
        }
        // Whole vectors and tiles fit in a block of a long loop, or the whole blocks of one thread's sum.
        let grain = match self {
            Cut::Product(depth) => depth,
            _ if trips(at) < 512.0 => 1,
            Cut::Across => BLOCK,
            Cut::Along(_) | Cut::Free => 64,
        };
        (at, sizes.mul(sizes.div_ceil(extents[at], (blocks as i64 * grain).into()), grain.into()))
    }
}
