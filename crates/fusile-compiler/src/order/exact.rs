//! The order that a CPU's kernel would take, for one evaluation's sizes. The interpreter follows it.

use super::cpu::{MOST_ROWS, product_blocks, product_depth, run_len, scan_block, unrolls_columns};
use super::{Cut, FoldOrder, Merging};
use crate::layout::Layout;
use crate::size::{Exact, Measure, SHORT};
use crate::{Cpu, Tuning};
use fusile_ir::{AxisOrder, AxisSet, DType, Reduction, Shape};
use smallvec::SmallVec;

/// Answers for one class of CPU.
#[derive(Clone, Copy)]
pub struct Orders {
    /// The class.
    pub cpu: &'static Cpu,
    /// What its kernels are planned with.
    pub tuning: &'static Tuning,
}

/// How each result of a fold takes its elements, which are in their operand's order.
pub struct FoldLoops {
    /// So many neighbours are first combined in order, and then count as one element.
    pub copies: usize,
    /// The extents of the loops over the elements. A sum is compensated after every
    /// [`BLOCK`](super::BLOCK) rounds of the innermost, and where that ends.
    pub extents: Shape,
    /// The lanes that the innermost loop is dealt round. In the end they are combined by halves.
    pub lanes: usize,
    /// The loop that is cut into pieces, and their length. Their results are then folded in one lane.
    pub cut: Option<(usize, usize)>,
}

/// How each element of a product is summed.
pub struct ProductLoops {
    /// So many steps are summed from zero, and then added to the sum so far.
    pub block: usize,
    /// The length of the pieces that are summed apart, and then folded in one lane.
    pub cut: Option<usize>,
}

/// How a running sum takes its elements.
pub struct ScanLoops {
    /// So many are scanned at once, as a vector.
    pub lanes: usize,
    /// It is compensated after so many.
    pub block: usize,
    /// How its lines are cut, if they are.
    pub runs: Option<Runs>,
}

/// Parts of a line that are scanned apart, and then moved by the running sum of their totals.
pub struct Runs {
    /// The elements in each but the last.
    pub len: usize,
    /// The lanes in which each is totalled, if there is only one line.
    pub lanes: usize,
}

impl Orders {
    #[inline]
    fn width(self, dtype: DType) -> usize {
        self.cpu.vector_bytes >> dtype.real().size().ilog2()
    }

    /// For a fold of floats that is too long to be written out: see [`FoldOrder::of`].
    #[inline]
    pub fn fold(
        self,
        (op, dtype): (Reduction, DType),
        (shape, axes): (&[usize], AxisSet),
        order: &AxisOrder,
        data: Option<(&Layout, f64)>,
    ) -> FoldLoops {
        let (tuning, width) = (&self.tuning.cpu, self.width(dtype));
        let (mut signed, mut extents) = (SmallVec::<[i64; 4]>::new(), SmallVec::<[i64; 4]>::new());
        shape.iter().for_each(|&extent| signed.push(extent as i64));
        let looped = order.iter().filter(|&axis| axes.contains(axis) && shape[axis] > 1);
        looped.for_each(|axis| extents.push(signed[axis]));
        let fold = FoldOrder::of(&Exact, (op, &signed, axes), order, data, &tuning.fusion);
        let Merging { start, end, copies } =
            fold.merging(&Exact, &extents, tuning.long_row, tuning.large);
        extents[start] = extents[start..end].iter().product();
        extents.truncate(start + 1);

        let (mut lanes, blocks) =
            (fold.lanes(&Exact, extents[start], width, tuning), fold.blocks(&Exact, tuning));
        let cut = (blocks >= 2.0).then(|| {
            let cut = if fold.is_along { Cut::Along(tuning.stretch(lanes)) } else { Cut::Across };
            let (at, len) = cut.place(&Exact, &extents, blocks);
            let within = fold.within_blocks(&Exact, Exact.div_ceil(extents[at], len));
            lanes = within.lanes(&Exact, extents[start], width, tuning);
            (at, len as usize)
        });
        let mut loops = FoldLoops { copies: copies as usize, extents: Shape::new(), lanes, cut };
        extents.iter().for_each(|&extent| loops.extents.push(extent as usize));
        loops
    }

    /// The lanes of each sum of so many `rows` of `len` floats, unless they are cut. It is what [`fold`](Self::fold)
    /// says of a row-major matrix.
    #[inline]
    pub fn row_lanes(self, dtype: DType, [rows, len]: [usize; 2]) -> Option<usize> {
        let (tuning, [results, len]) = (&self.tuning.cpu, [rows as i64, len as i64]);
        if len <= SHORT {
            return Some(1);
        }
        let is_along = tuning.fusion.sequential_run < len;
        let fold =
            FoldOrder { is_along, is_fixed: false, results, len, across: 1, contiguous_loops: 1 };
        (fold.blocks(&Exact, tuning) < 2.0)
            .then(|| fold.lanes(&Exact, len, self.width(dtype), tuning))
    }

    /// For a product of so many `results` in all, each the sum of `len` steps.
    #[inline]
    pub fn product(self, results: usize, len: usize) -> ProductLoops {
        let (tuning, [results, len]) = (&self.tuning.cpu, [results as i64, len as i64]);
        let depth = product_depth(self.cpu, tuning);
        let blocks = product_blocks([Exact.class(results), Exact.class(len)], self.cpu, tuning);
        let cut =
            (blocks >= 2.0).then(|| Cut::Product(depth).place(&Exact, &[len], blocks).1 as usize);
        ProductLoops { block: depth as usize, cut }
    }

    /// For a running sum of floats that is too long to be written out. Its operand lies as so many
    /// `planes` of `len` rows of `columns`.
    pub fn scan(self, dtype: DType, shape: [usize; 3]) -> ScanLoops {
        let (tuning, [planes, len, mut columns]) = (&self.tuning.cpu, shape.map(|x| x as i64));
        if unrolls_columns(&Exact, planes * len * columns, columns, tuning) {
            columns = 1;
        }
        let lanes = if columns == 1 { self.width(dtype) } else { 1 };
        let runs = run_len(&Exact, [planes * len * columns, len, columns], tuning).map(|run| {
            let totals = FoldOrder::of_runs(&Exact, Exact.div_ceil(len, run), run, 1);
            Runs { len: run as usize, lanes: totals.lanes(&Exact, len, lanes, tuning) }
        });
        let block = if columns == 1 { scan_block(lanes, tuning) } else { MOST_ROWS };
        ScanLoops { lanes, block: block as usize, runs }
    }
}
