//! The plain small steps, on [panes](Pane). One that gives nothing has done nothing.
//!
//! Operands that each lie in one line need nothing set up. Others go through a [`Grid`].

use super::source::Source;
use super::{Budget, Pane, PaneMut, operations};
use crate::interpret::{self, Compression, Grid, Line, Picks, Sharing, Track};
use crate::node::{Data, Handle, Header, Home, Op};
use crate::session::Session;
use fusile_compiler::{BLOCK, SHORT};
use fusile_ir::{
    AxisSet, DType, Elementwise, Format, Reduction, Scalar, Shape, WINDOW_RANK, Window, copied,
    element_count, even_step,
};
use fusile_loops::{Fold, Map, Rows, Search, Sums};
use std::mem::MaybeUninit;

/// A result that may have no axes, and then needs no node.
pub enum Outcome {
    Scalar(Scalar),
    Array(Handle),
}

#[inline(always)]
fn header(dtype: DType, shape: &[usize]) -> Header<'_> {
    Header { dtype, shape, home: Home::CPU, ledger: &Session::current().ledger }
}

/// A row-major result that has axes, and the line of its elements.
///
/// # Safety
/// Each is written before the result is kept.
#[inline(always)]
unsafe fn blank(dtype: DType, shape: &[usize]) -> Option<(Handle, Line)> {
    // SAFETY: as the caller promises.
    let (result, start) = unsafe { header(dtype, shape).blank() }?;
    Some((result, Line::dense(start, dtype.size())))
}

fn outcome(dtype: DType, shape: &[usize], data: Data) -> Outcome {
    match data {
        Data::Scalar(value) => Outcome::Scalar(value),
        data => Outcome::Array(header(dtype, shape).computed(data)),
    }
}

/// The row-major result whose elements `fill` writes, from the address that it is given.
///
/// # Safety
/// `fill` writes them all.
#[inline(always)]
unsafe fn produce(dtype: DType, shape: &[usize], fill: impl FnOnce(*mut u8)) -> Option<Outcome> {
    let mut element = [0u64; 2];
    // SAFETY: as the caller promises.
    let result = if shape.is_empty() { None } else { Some(unsafe { blank(dtype, shape) }?) };
    fill(result.as_ref().map_or(element.as_mut_ptr().cast(), |result| result.1.start));
    Some(match result {
        Some((result, _)) => Outcome::Array(result),
        None => Outcome::Scalar(Scalar::read(dtype, bytemuck::bytes_of(&element))),
    })
}

/// Whether each axis of `value` is the like one among the last of `shape`, or has extent 1.
#[inline(always)]
fn stretches(value: Pane, shape: &[usize]) -> bool {
    let mut axes = value.shape().iter().rev().zip(shape.iter().rev());
    value.shape().len() <= shape.len() && axes.all(|(&own, &extent)| own == extent || own == 1)
}

impl Budget {
    /// `op` of `operands`, if they broadcast and the result would be row-major. All but a condition are first
    /// cast to `dtype`.
    #[inline(always)]
    pub fn map<const N: usize>(
        self,
        op: Elementwise,
        dtype: DType,
        operands: &[Pane; N],
    ) -> Option<Handle> {
        let (mut widest, mut needs_cast) = (operands[0].window(), false);
        for (at, operand) in operands.iter().enumerate() {
            widest =
                if operand.window().count() > widest.count() { operand.window() } else { widest };
            needs_cast |= operand.dtype() != dtype && (N, at) != (3, 0);
        }
        let (shape, count) = (widest.shape(), widest.count());
        if !self.shortens(count) {
            return None;
        }
        let Some(map) = Map::find(op, dtype).filter(|_| !needs_cast) else {
            return self.map_across(op, dtype, None, operands);
        };
        let mut lines = [Line::dense(std::ptr::null_mut(), 0); N];
        for (line, operand) in lines.iter_mut().zip(operands) {
            match operand.line_across(widest) {
                Some(own) if !shape.is_empty() => *line = own,
                _ => return self.map_across(op, dtype, Some(map), operands),
            }
        }
        // SAFETY: the operands outlive this, and every element is written.
        unsafe {
            let (result, elements) = blank(op.result(dtype), shape)?;
            interpret::map_lines(map, &lines, elements, count);
            Some(result)
        }
    }

    /// The same for operands that are not all lines. There is no `map` if it needs casts.
    #[inline(never)]
    fn map_across(
        self,
        op: Elementwise,
        dtype: DType,
        map: Option<&Map>,
        operands: &[Pane],
    ) -> Option<Handle> {
        let (mut room, rank) = ([1; WINDOW_RANK], operands.iter().map(|x| x.shape().len()).max()?);
        let shape = &mut room[..rank];
        for operand in operands {
            let axes = shape.iter_mut().rev().zip(operand.shape().iter().rev());
            axes.for_each(|(extent, &own)| *extent = own.max(*extent));
        }
        let count = shape.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
        let is_plain =
            |operand: &Pane| stretches(*operand, shape) && operand.window().keeps_order();
        if rank == 0 || !self.shortens(count) || !operands.iter().all(is_plain) {
            return None;
        }
        let Some(map) = map else {
            let sources = [0, 1, 2].map(|at| Source::shown(operands[at.min(operands.len() - 1)]));
            let data = operations::map_strided(op, dtype, shape, &sources[..operands.len()])?;
            return Some(header(op.result(dtype), shape).computed(data));
        };
        // SAFETY: as for lines.
        unsafe {
            let (whole, (result, Line { start, size, .. })) =
                (Window::whole(shape)?, blank(op.result(dtype), shape)?);
            let mut tracks = [Track { start, size, strides: whole.strides() }; 4];
            tracks[1..]
                .iter_mut()
                .zip(operands)
                .for_each(|(track, operand)| *track = operand.track());
            Grid::over(shape, &tracks[..=operands.len()]).map(map, false);
            Some(result)
        }
    }

    /// Writes `value`, which has the dtype of `target`, if it broadcasts to that. With an `op` that keeps the
    /// dtype, it writes that of the old elements and `value`.
    #[inline(always)]
    pub fn store(
        self,
        PaneMut(target): PaneMut,
        op: Option<Elementwise>,
        value: Pane,
    ) -> Option<()> {
        let (count, dtype) = (target.window().count(), target.dtype());
        let map = match op {
            _ if !self.shortens(count) || value.dtype() != dtype => return None,
            Some(op) => Some(Map::find(op, dtype).filter(|_| op.result(dtype) == dtype)?),
            None => None,
        };
        // SAFETY: nothing else can see the target, so it overlaps no other operand.
        unsafe {
            match (target.line().zip(value.line_across(target.window())), map) {
                (Some((target, value)), None) => value.copy_to(target, count),
                (Some((target, value)), Some(map)) => {
                    interpret::update_line(map, target, value, count)
                }
                (None, _) => return store_across(target, map, value),
            }
        }
        Some(())
    }

    /// The row-major array of `shape`, which has axes, with `value` everywhere, if it is too small to be worth a formula.
    #[inline]
    pub fn fill(self, shape: &[usize], value: Pane) -> Option<Handle> {
        let count = shape.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
        if shape.is_empty() || !self.shortens(count) || !self.generates(count) {
            return None;
        }
        // SAFETY: every element is written.
        unsafe {
            let (result, elements) = blank(value.dtype(), shape)?;
            value.line()?.copy_to(elements, count);
            Some(result)
        }
    }

    /// `parts` joined along `axis`, which the first has, if they have one dtype and differ in shape only there.
    pub fn concat(self, parts: &[Pane], axis: usize) -> Option<Handle> {
        let (dtype, mut shape) = (parts[0].dtype(), copied(parts[0].shape()));
        let fits = |part: &Pane| {
            let mut extents = part.shape().iter().zip(&shape).enumerate();
            (part.dtype(), part.shape().len()) == (dtype, shape.len())
                && part.window().keeps_order()
                && extents.all(|(at, (own, first))| at == axis || own == first)
        };
        parts.iter().all(fits).then_some(())?;
        shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        let whole = Window::whole(&shape).filter(|whole| self.shortens(whole.count()))?;
        // SAFETY: the parts outlive this, and cover the result.
        unsafe {
            let (result, Line { mut start, size, .. }) = blank(dtype, &shape)?;
            for part in parts {
                let place = Track { start, size, strides: whole.strides() };
                match part.line().filter(|_| axis == 0) {
                    Some(line) => line.copy_to(Line::dense(start, size), part.window().count()),
                    None => Grid::over(part.shape(), &[place, part.track()]).copy(),
                }
                start = start
                    .wrapping_add(part.shape()[axis] * element_count(&shape[axis + 1..]) * size);
            }
            Some(result)
        }
    }

    /// How many of some contiguous bools are true. Bytes go by far faster than the numbers of other folds.
    pub fn count(self, flags: Pane) -> Option<Scalar> {
        let is_brief =
            |bytes: &&[u8]| self.shortens(bytes.len().div_ceil(super::FOLDED * size_of::<i64>()));
        let flags = flags.bytes().filter(|_| flags.dtype() == DType::Bool).filter(is_brief)?;
        Some(Scalar::from_i64(DType::Int64, interpret::count_flags(flags) as i64))
    }

    /// The fold by `op` of the `axes` of `operand`, which has a dtype that it accepts.
    #[inline]
    pub fn fold(self, op: Reduction, axes: AxisSet, operand: Pane) -> Option<Outcome> {
        let (rank, dtype) = (operand.shape().len(), op.result(operand.dtype()));
        if !self.shortens(operand.window().count().div_ceil(super::FOLDED)) {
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
        let most = self.elements.saturating_mul(shape[axis].min(super::FOLDED));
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

    /// `source[key]`, if no position is out of range. A key is integers, or a mask over the first axes.
    #[inline]
    pub fn take(self, source: Pane, key: Pane) -> Option<Handle> {
        if self.shortens(key.window().count())
            && let Some(taken) = self.compress(source, key, &mut Sharing::Alone)
        {
            return Some(taken);
        }
        let (picks, shape) = self.pick(source, key)?;
        // SAFETY: the operands outlive this, and every row is written.
        unsafe {
            let (result, elements) = blank(source.dtype(), &shape)?;
            picks.take(elements.start).map(|()| result)
        }
    }

    /// `source[mask]`, of any size, if both are contiguous and have one shape.
    #[inline]
    pub fn compress(self, source: Pane, mask: Pane, sharing: &mut Sharing) -> Option<Handle> {
        let is_mask = mask.dtype() == DType::Bool && !mask.shape().is_empty() && self.shortens(1);
        let (flags, elements) = (mask.bytes().filter(|_| is_mask)?, source.bytes()?);
        let compression =
            mask.window().is_shaped_like(source.window()).then(|| Compression::by(flags))?;
        // SAFETY: there is an element for each flag, and the result has room for those that are written.
        unsafe {
            let (result, kept) = blank(source.dtype(), &[compression.count()])?;
            compression.run(kept.size, elements.as_ptr(), kept.start, sharing).ok().map(|()| result)
        }
    }

    /// `target[key] = value`, likewise, for a value of its dtype that has that shape or no axes.
    #[inline]
    pub fn put(self, PaneMut(target): PaneMut, key: Pane, value: Pane) -> Option<()> {
        let (picks, shape) = self.pick(target, key).filter(|_| value.dtype() == target.dtype())?;
        let values =
            value.line().filter(|_| value.shape().is_empty() || value.shape() == &shape[..])?;
        // SAFETY: as for a store.
        unsafe { picks.put(values) }
    }

    /// What `key` picks from `array`, and the shape of that.
    #[inline(always)]
    fn pick(self, array: Pane, key: Pane) -> Option<(Picks, Shape)> {
        let (is_mask, key_len) = (key.dtype() == DType::Bool, key.window().count());
        let is_key = (is_mask || key.dtype().is_integer())
            && !key.shape().is_empty()
            && self.shortens(key_len);
        let (keyed, row) =
            array.shape().split_at_checked(if is_mask { key.shape().len() } else { 1 })?;
        let Track { start, size, strides } = array.track();
        let picks = Picks {
            key: key.line().filter(|_| is_key && (!is_mask || keyed == key.shape()))?,
            key_dtype: key.dtype(),
            key_len,
            row: Line { start, step: even_step(row, strides)? * size as isize, size },
            row_len: element_count(row),
            rows: element_count(keyed),
            pitch: even_step(keyed, &strides[..keyed.len()])? * size as isize,
        };
        // SAFETY: the key outlives this.
        let mut shape =
            if is_mask { copied(&[unsafe { picks.count() }]) } else { copied(key.shape()) };
        row.iter().for_each(|&extent| shape.push(extent));
        self.admits(element_count(&shape)).then_some((picks, shape))
    }
}

/// # Safety
/// Nothing else can see `target`. Both have one dtype, which `map` takes and keeps.
#[inline(never)]
unsafe fn store_across(target: Pane, map: Option<&Map>, value: Pane) -> Option<()> {
    let (shape, [to, from]) = (target.shape(), [target, value].map(Pane::track));
    // SAFETY: as the caller promises.
    stretches(value, shape).then(|| unsafe {
        match map {
            Some(map) => Grid::over(shape, &[to, to, from]).map(map, true),
            None => Grid::over(shape, &[to, from]).copy(),
        }
    })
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
