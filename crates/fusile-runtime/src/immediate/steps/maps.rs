//! Elementwise functions, writes, fills and joins.
//!
//! Operands that each lie in one line need nothing set up. Others go through a [`Grid`].

use super::{blank, header};
use crate::immediate::{Budget, Pane, PaneMut, Source, operations};
use crate::interpret::{self, Grid, Line, Track};
use crate::node::Handle;
use fusile_ir::{DType, Elementwise, WINDOW_RANK, Window, copied, element_count};
use fusile_loops::Map;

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
