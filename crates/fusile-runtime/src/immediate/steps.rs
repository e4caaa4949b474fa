//! The plain small steps, on [panes](Pane). One that gives nothing has done nothing.
//!
//! Operands that each lie in one line need nothing set up. Others go through a [`Grid`].

use super::lines::{allocate, row_major};
use super::source::Source;
use super::{Budget, Pane, PaneMut, operations};
use crate::interpret::{self, Grid, Line, Picks, Track};
use crate::node::{Data, Op};
use fusile_ir::{
    AxisSet, DType, Elementwise, Format, Reduction, Shape, WINDOW_RANK, Window, copied, element_count, even_step,
};
use fusile_loops::Map;

/// The shape and the data of a result.
pub type Computed = (Shape, Data);

/// Whether each axis of `value` is the like one among the last of `shape`, or has extent 1.
#[inline(always)]
fn stretches(value: Pane, shape: &[usize]) -> bool {
    let mut axes = value.shape().iter().rev().zip(shape.iter().rev());
    value.shape().len() <= shape.len() && axes.all(|(&own, &extent)| own == extent || own == 1)
}

impl Budget {
    /// `op` of `operands`, if they broadcast and the result would be row-major. All but a condition are first
    /// cast to `dtype`. `finish` is given the shape and the data.
    #[inline(always)]
    pub fn map<T, const N: usize>(
        self,
        op: Elementwise,
        dtype: DType,
        operands: [Pane; N],
        finish: impl FnOnce(&[usize], Data) -> T,
    ) -> Option<T> {
        let windows = operands.map(Pane::window);
        let widest = windows.into_iter().reduce(|a, b| if a.count() < b.count() { b } else { a })?;
        let (shape, count) = (widest.shape(), widest.count());
        let needs_cast = |at: usize| operands[at].dtype() != dtype && (op, at) != (Elementwise::Where, 0);
        let map = Map::find(op, dtype).filter(|_| !(0..N).any(needs_cast));
        let lines = operands.map(|operand| operand.line_across(widest));
        let Some(map) = map.filter(|_| lines.iter().all(Option::is_some) && !shape.is_empty()) else {
            return self.map_across(op, dtype, map, &operands).map(|(shape, data)| finish(&shape, data));
        };
        // SAFETY: the operands outlive this, and every element is written.
        unsafe {
            let (memory, result) = self.shortens(count).then(|| allocate(op.result(dtype), count))??;
            interpret::map_lines(map, &lines.map(Option::unwrap), result, count);
            Some(finish(shape, row_major(memory, shape.len())))
        }
    }

    /// The same for operands that are not all lines. There is no `map` if it needs casts.
    #[inline(never)]
    fn map_across(self, op: Elementwise, dtype: DType, map: Option<&Map>, operands: &[Pane]) -> Option<Computed> {
        let (mut room, rank) = ([1; WINDOW_RANK], operands.iter().map(|x| x.shape().len()).max()?);
        let shape = &mut room[..rank];
        for operand in operands {
            let axes = shape.iter_mut().rev().zip(operand.shape().iter().rev());
            axes.for_each(|(extent, &own)| *extent = own.max(*extent));
        }
        let count = shape.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
        let is_plain = |operand: &Pane| stretches(*operand, shape) && operand.window().keeps_order();
        if rank == 0 || !self.shortens(count) || !operands.iter().all(is_plain) {
            return None;
        }
        let Some(map) = map else {
            let sources = [0, 1, 2].map(|at| Source::shown(operands[at.min(operands.len() - 1)]));
            return Some((copied(shape), operations::map_strided(op, dtype, shape, &sources[..operands.len()])?));
        };
        // SAFETY: as for lines.
        unsafe {
            let (whole, (memory, Line { start, size, .. })) = (Window::whole(shape)?, allocate(op.result(dtype), count)?);
            let mut tracks = [Track { start, size, strides: whole.strides() }; 4];
            tracks[1..].iter_mut().zip(operands).for_each(|(track, operand)| *track = operand.track());
            Grid::over(shape, &tracks[..=operands.len()]).map(map, false);
            Some((copied(shape), row_major(memory, rank)))
        }
    }

    /// Writes `value`, which has the dtype of `target`, if it broadcasts to that. With an `op` that keeps the
    /// dtype, it writes that of the old elements and `value`.
    #[inline(always)]
    pub fn store(self, PaneMut(target): PaneMut, op: Option<Elementwise>, value: Pane) -> Option<()> {
        let (count, dtype) = (target.window().count(), target.dtype());
        let map = op.map_or(Some(None), |op| Map::find(op, dtype).filter(|_| op.result(dtype) == dtype).map(Some))?;
        (self.shortens(count) && value.dtype() == dtype).then_some(())?;
        // SAFETY: nothing else can see the target, so it overlaps no other operand.
        unsafe {
            match (target.line().zip(value.line_across(target.window())), map) {
                (Some((target, value)), None) => value.copy_to(target, count),
                (Some((target, value)), Some(map)) => interpret::update_line(map, target, value, count),
                (None, _) => return store_across(target, map, value),
            }
        }
        Some(())
    }

    /// The fold by `op` of the `axes` of `operand`, which has a dtype that it accepts.
    #[inline]
    pub fn fold(self, op: Reduction, axes: AxisSet, operand: Pane) -> Option<Computed> {
        let shape: Shape = axes.omit(operand.shape()).collect();
        self.shortens(element_count(&shape)).then_some(())?;
        let data = self.compute(&Op::Reduce(op, axes), op.result(operand.dtype()), &shape, &[Source::shown(operand)])?;
        Some((shape, data))
    }

    /// The sum along `axis` of the products of `factors`, which have one dtype. The first has the leading axes
    /// of `shape`, and the second the trailing ones.
    #[inline(always)]
    pub fn contract(self, factors: [Pane; 2], shape: &[usize], axis: usize) -> Option<Computed> {
        let (count, orders) = (element_count(shape), self.orders(true, shape[axis])?);
        let ([a, b], most) = (factors.map(Source::shown), self.elements.saturating_mul(shape[axis].min(super::FOLDED)));
        (count <= most && !self.is_reference()).then(|| operations::contract([&a, &b], shape, axis, orders))?
    }

    /// The product of two matrices that have one dtype.
    #[inline]
    pub fn product(self, factors: [Pane; 2], shape: &[usize]) -> Option<Data> {
        let (dtype, sources) = (factors[0].dtype(), factors.map(Source::shown));
        self.shortens(element_count(shape)).then(|| self.compute(&Op::Product(Format::Of(dtype)), dtype, shape, &sources))?
    }

    /// `source[key]`, if no position is out of range. A key is integers, or a mask over the first axes.
    #[inline]
    pub fn take(self, source: Pane, key: Pane) -> Option<Computed> {
        let (picks, shape) = self.pick(source, key)?;
        // SAFETY: the operands outlive this, and every row is written.
        let memory = unsafe {
            let (memory, result) = allocate(source.dtype(), element_count(&shape))?;
            picks.take(result.start).map(|()| memory)?
        };
        let data = row_major(memory, shape.len());
        Some((shape, data))
    }

    /// `target[key] = value`, likewise, for a value of its dtype that has that shape or no axes.
    #[inline]
    pub fn put(self, PaneMut(target): PaneMut, key: Pane, value: Pane) -> Option<()> {
        let (picks, shape) = self.pick(target, key).filter(|_| value.dtype() == target.dtype())?;
        let values = value.line().filter(|_| value.shape().is_empty() || value.shape() == &shape[..])?;
        // SAFETY: as for a store.
        unsafe { picks.put(values) }
    }

    /// What `key` picks from `array`, and the shape of that.
    #[inline(always)]
    fn pick(self, array: Pane, key: Pane) -> Option<(Picks, Shape)> {
        let (is_mask, key_len) = (key.dtype() == DType::Bool, key.window().count());
        let is_key = (is_mask || key.dtype().is_integer()) && !key.shape().is_empty() && self.shortens(key_len);
        let (keyed, row) = array.shape().split_at_checked(if is_mask { key.shape().len() } else { 1 })?;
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
        let mut shape = if is_mask { copied(&[unsafe { picks.count() }]) } else { copied(key.shape()) };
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
