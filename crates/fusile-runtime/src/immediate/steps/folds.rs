//! Reductions and products.

use super::{Outcome, header, outcome, produce};
use crate::immediate::{Budget, FOLDED, Pane, Source, operations};
use crate::interpret::{self, Line};
use crate::node::{Handle, Op};
use fusile_compiler::{BLOCK, SHORT};
use fusile_ir::{AxisSet, DType, Elementwise, Format, Reduction, Scalar, Shape, element_count};
use fusile_loops::{Fold, Map, Rows, Search, Sums};
use std::mem::MaybeUninit;

impl Budget {
    /// How many of some contiguous bools are true. Bytes go by far faster than the numbers of other folds.
    pub fn count(self, flags: Pane) -> Option<Scalar> {
        let is_brief =
            |bytes: &&[u8]| self.shortens(bytes.len().div_ceil(FOLDED * size_of::<i64>()));
        let flags = flags.bytes().filter(|_| flags.dtype() == DType::Bool).filter(is_brief)?;
        Some(Scalar::from_i64(DType::Int64, interpret::count_flags(flags) as i64))
    }

    /// The fold by `op` of the `axes` of `operand`, which has a dtype that it accepts.
    #[inline]
    pub fn fold(self, op: Reduction, axes: AxisSet, operand: Pane) -> Option<Outcome> {
        let (rank, dtype) = (operand.shape().len(), op.result(operand.dtype()));
        if !self.shortens(operand.window().count().div_ceil(FOLDED)) {
            return None;
        }
        let plain = match op {
            Reduction::Sum if axes.iter().eq([rank - 1]) => self.sum_rows(operand, None),
            Reduction::ArgMin | Reduction::ArgMax => search(op, axes, operand),
            _ => None,
        };
        plain.or_else(|| {
            let shape: Shape = axes.omit(operand.shape()).collect();
            self.shortens(element_count(&shape)).then_some(())?;
            let data =
                self.compute(&Op::Reduce(op, axes), dtype, &shape, &[Source::shown(operand)])?;
            Some(outcome(dtype, &shape, data))
        })
    }

    /// The sums of real `terms` along their last axis, of one or two. Each is first multiplied by its like in a
    /// vector of `weights`, if there is one.
    #[inline(always)]
    fn sum_rows(self, terms: Pane, weights: Option<Pane>) -> Option<Outcome> {
        let (dtype, (&len, kept)) = (terms.dtype(), terms.shape().split_last()?);
        let (sums, count) = (Sums::find(dtype).filter(|_| dtype.is_float())?, element_count(kept));
        let weights = match weights {
            Some(weights) => Some(weights.line().filter(|_| weights.shape().len() == 1)?.rows(0)),
            None => None,
        };
        let rows =
            Rows { shape: [count, len], terms: terms.rows()?, weights, block: BLOCK as usize };
        let lanes =
            self.config.orders().row_lanes(dtype, rows.shape).filter(|_| self.shortens(count))?;
        // SAFETY: the operands outlive this, and each row's total is written.
        unsafe { produce(dtype, kept, |totals| sums.total(totals, &rows, lanes)) }
    }

    /// The sum along `axis` of the products of `factors`, which have one dtype. The first has the leading axes
    /// of `shape`, and the second the trailing ones.
    #[inline(always)]
    pub fn contract(self, factors: [Pane; 2], shape: &[usize], axis: usize) -> Option<Outcome> {
        let most = self.elements.saturating_mul(shape[axis].min(FOLDED));
        if element_count(shape) > most || self.is_reference() {
            return None;
        }
        if axis + 1 == shape.len()
            && let Some(sums) = self.sum_rows(factors[0], Some(factors[1]))
        {
            return Some(sums);
        }
        self.contract_across(factors, shape, axis)
    }

    #[inline(never)]
    fn contract_across(self, factors: [Pane; 2], shape: &[usize], axis: usize) -> Option<Outcome> {
        short_product(factors).or_else(|| {
            let [a, b] = factors.map(Source::shown);
            let (shape, data) = operations::contract([&a, &b], shape, axis, self.config.orders())?;
            Some(outcome(a.dtype, &shape, data))
        })
    }

    /// The product of two matrices that have one dtype.
    #[inline]
    pub fn product(self, factors: [Pane; 2], shape: &[usize]) -> Option<Handle> {
        let (dtype, sources) = (factors[0].dtype(), factors.map(Source::shown));
        self.shortens(element_count(shape)).then_some(())?;
        Some(header(dtype, shape).computed(self.compute(
            &Op::Product(Format::Of(dtype)),
            dtype,
            shape,
            &sources,
        )?))
    }
}

/// `argmin` or `argmax` over the leading axes of a contiguous `operand`, if there are few results.
#[inline]
fn search(op: Reduction, axes: AxisSet, operand: Pane) -> Option<Outcome> {
    const MOST_RESULTS: usize = 256;
    let (dtype, folded) = (operand.dtype(), axes.iter().count());
    let (kept, elements) = (&operand.shape()[folded..], operand.bytes()?);
    let (search, width) = (Search::find(op, dtype)?, element_count(kept));
    if axes != AxisSet::leading(folded) || width > MOST_RESULTS {
        return None;
    }
    let (mut best, row) = (MaybeUninit::<[u64; MOST_RESULTS]>::uninit(), width * dtype.size());
    // SAFETY: the first row is the best so far, and fits. Each position starts as 0.
    unsafe {
        produce(DType::Int64, kept, |positions| {
            let (best, positions) = (best.as_mut_ptr().cast::<u8>(), positions.cast::<i64>());
            best.copy_from_nonoverlapping(elements.as_ptr(), row);
            positions.write_bytes(0, width);
            let (found, rest) =
                ((best, std::slice::from_raw_parts_mut(positions, width)), &elements[row..]);
            search.run(found, rest.as_ptr(), element_count(&operand.shape()[..folded]) - 1, 1);
        })
    }
}

/// The product of two tiny matrices whose sums are so short that their terms are added one by one.
fn short_product([a, b]: [Pane; 2]) -> Option<Outcome> {
    const MOST_TERMS: usize = 256;
    let (dtype, (&[rows, len], &[_, columns])) =
        (a.dtype(), (<&[_; 2]>::try_from(a.shape()).ok()?, <&[_; 2]>::try_from(b.shape()).ok()?));
    let is_tiny = len <= SHORT as usize && rows * len * columns <= MOST_TERMS;
    let multiply = Map::find(Elementwise::Multiply, dtype)?.direct.filter(|_| is_tiny)?;
    let (sum, left, right) = (Fold::find(Reduction::Sum, dtype)?, a.rows()?, b.rows()?);
    let (mut room, size, width) =
        (MaybeUninit::<[[u64; 2]; MOST_TERMS]>::uninit(), dtype.size(), rows * columns);
    let terms = Line::dense(room.as_mut_ptr().cast(), size);
    // SAFETY: the room holds a matrix of terms for each step of the sum, and the result starts as zeros.
    unsafe {
        for at in 0..len {
            let column = Line { start: left.start, step: left.step, size }.from(at);
            let row = Line {
                start: right.start.offset(at as isize * right.pitch),
                step: right.step,
                size,
            };
            let products = terms.from(at * width).rows((columns * size) as isize);
            multiply.run(
                [rows, columns],
                &[products, Line { step: 0, ..column }.rows(left.pitch), row.rows(0)],
            );
        }
        produce(dtype, &[rows, columns], |sums| {
            sums.write_bytes(0, width * size);
            sum.accumulate(sums, terms.start, len, width);
        })
    }
}
