//! The views that strides describe, over a row-major base of a few axes.
//!
//! Most views are slices, and most slices are used once, by a step that takes some tens of nanoseconds. A
//! [`Window`] is such a view as plain numbers, which take no allocation to make and no analysis to use. It
//! converts to a [`View`] and back with no loss.

use super::{Coordinate, Course, IndexMap, View};
use crate::AxisOrder;
use crate::shape::copied;
use smallvec::SmallVec;

/// The most axes that a window, or its base, can have.
pub const WINDOW_RANK: usize = 6;

/// The step of elements that are not evenly spaced.
const UNEVEN: isize = isize::MIN;

/// Elements of a row-major base, none outside it. Positions and strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    offset: isize,
    count: usize,
    step: isize,
    rank: usize,
    /// Both are 0 beyond the rank, and so is the stride along an extent of 1.
    shape: [usize; WINDOW_RANK],
    strides: [isize; WINDOW_RANK],
    base: Base,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Base {
    count: usize,
    shape: [u32; WINDOW_RANK],
    rank: u32,
    /// A bit for each axis that a reshape has flattened together with the one before.
    merged: u32,
}

/// The position that `index` names among `len`, counting from the end if it is negative.
#[inline]
pub fn position(index: isize, len: usize) -> Option<usize> {
    let position = if index < 0 { len.checked_add_signed(index)? } else { index as usize };
    (position < len).then_some(position)
}

/// The first position and the count of Python's `start:stop:step` along `extent`. The step is not 0.
#[inline(always)]
pub fn span(start: isize, stop: isize, step: isize, extent: usize) -> (usize, usize) {
    let extent = extent as isize;
    let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let clamp = |at: isize| (if at < 0 { at + extent } else { at }).max(low).min(high);
    let (start, stop) = (clamp(start), clamp(stop));
    let distance = (if step > 0 { stop - start } else { start - stop }).max(0) as usize;
    // A division would be a good part of the cost of a slice.
    let count = match step.unsigned_abs() {
        1 => distance,
        by => distance.div_ceil(by),
    };
    (start.max(0) as usize, count)
}

impl Window {
    /// The one element of a base that has no axes.
    pub const POINT: Window = Window {
        offset: 0,
        count: 1,
        step: 0,
        rank: 0,
        shape: [0; WINDOW_RANK],
        strides: [0; WINDOW_RANK],
        base: Base { count: 1, shape: [0; WINDOW_RANK], rank: 0, merged: 0 },
    };

    /// All of a base of `shape`, unless that has too many axes or too long a one.
    #[inline(always)]
    pub fn whole(shape: &[usize]) -> Option<Window> {
        let mut window = Window { rank: shape.len(), ..Window::POINT };
        if shape.len() > WINDOW_RANK {
            return None;
        }
        for (axis, &extent) in shape.iter().enumerate().rev() {
            (window.shape[axis], window.base.shape[axis]) = (extent, extent.try_into().ok()?);
            window.strides[axis] = if extent == 1 { 0 } else { window.count as isize };
            window.count = window.count.wrapping_mul(extent);
        }
        (window.base.count, window.base.rank) = (window.count, shape.len() as u32);
        window.step = isize::from(window.count > 1);
        Some(window)
    }

    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank.min(WINDOW_RANK)]
    }

    /// The distance between neighbours along each axis, or 0 if it has only one element.
    #[inline(always)]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank.min(WINDOW_RANK)]
    }

    /// The position of its first element, if it has any.
    #[inline(always)]
    pub fn offset(&self) -> isize {
        self.offset
    }

    /// How many elements it has.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many elements its base has.
    #[inline(always)]
    pub fn base_count(&self) -> usize {
        self.base.count
    }

    /// The step from each element to the next in row-major order, if that is always the same.
    #[inline(always)]
    pub fn step(&self) -> Option<isize> {
        (self.step != UNEVEN).then_some(self.step)
    }

    /// Whether both have the same shape.
    #[inline(always)]
    pub fn is_shaped_like(&self, other: &Window) -> bool {
        self.rank == other.rank
            && (self.rank < 2 || self.shape == other.shape)
            && self.count == other.count
    }

    /// Whether it goes through the base's axes in their own order, as any slice does.
    #[inline]
    pub fn keeps_order(&self) -> bool {
        let moving = self.strides().iter().filter(|&&stride| stride != 0);
        self.step != UNEVEN || moving.is_sorted_by(|a, b| a.abs() > b.abs())
    }

    /// Whether it is all of its base, as that is.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        let is_alike = |axis: usize| self.shape[axis] == self.base.shape[axis] as usize;
        self.is_dense()
            && self.rank == self.base.rank as usize
            && (0..self.shape().len()).all(is_alike)
    }

    /// Whether it has all the elements of its base, in their order.
    #[inline(always)]
    fn is_dense(&self) -> bool {
        self.count == self.base.count && self.step >= 0
    }

    /// Starts to take a part of it.
    #[inline(always)]
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { from: self, axis: 0, offset: self.offset }
    }

    /// Its elements as `shape`, if it has those of its whole base in their order, and so many.
    #[inline]
    pub fn reshaped(&self, shape: &[usize]) -> Option<Window> {
        let count = shape.iter().try_fold(1, |count: usize, &extent| count.checked_mul(extent))?;
        let whole =
            Window::whole(shape).filter(|_| self.is_dense() && count == self.count && count > 0)?;
        let (mut base, mut unit) = (Base { merged: 0, ..self.base }, 1);
        for axis in (1..base.rank as usize).rev() {
            unit *= base.shape[axis] as isize;
            let is_cut = unit == count as isize || unit == 1 || whole.strides.contains(&unit);
            base.merged |= u32::from(!is_cut) << axis;
        }
        Some(Window { base, ..whole })
    }

    /// Its axes in reverse order.
    #[inline]
    pub fn transposed(&self) -> Window {
        let mut turned = self.cursor().slicer().part;
        for (&extent, &stride) in self.shape().iter().zip(self.strides()).rev() {
            turned.push(extent, stride);
        }
        turned
    }

    /// Adds a last axis, if there is room.
    #[inline(always)]
    fn push(&mut self, extent: usize, stride: isize) -> Option<()> {
        *self.shape.get_mut(self.rank)? = extent;
        if extent > 1 {
            let is_even = self.count == 1 || self.step == stride.wrapping_mul(extent as isize);
            (self.strides[self.rank], self.step) = (stride, if is_even { stride } else { UNEVEN });
        }
        (self.rank, self.count) = (self.rank + 1, self.count.wrapping_mul(extent));
        Some(())
    }

    /// The same elements, as any view is held.
    pub fn view(&self) -> View {
        let Base { count, shape, rank, merged } = self.base;
        let base = copied(&shape.map(|extent| extent as usize)[..rank as usize]);
        if self.count == 0 {
            let whole = View::whole(&base);
            return whole.select(self.shape(), |_| Course::fixed(0));
        }
        if self.is_whole() {
            return View { base, maps: Vec::new() };
        }
        let mut maps = vec![IndexMap { shape: copied(self.shape()), coordinates: SmallVec::new() }];
        let (coordinates, mut first) = (&mut maps[0].coordinates, 0);
        let (mut period, mut offset) = (count as isize, self.offset);
        while first < base.len() {
            let span = 1 + (merged >> (first + 1)).trailing_ones() as usize;
            let unit = base[first + span..].iter().product::<usize>() as isize;
            let mut coordinate = Coordinate { span, offset: offset / unit, steps: SmallVec::new() };
            for (axis, &stride) in self.strides().iter().enumerate() {
                if (unit..period).contains(&stride.abs()) {
                    coordinate.steps.push((axis, stride / unit));
                }
            }
            (first, period, offset) = (first + span, unit, offset - coordinate.offset * unit);
            coordinates.push(coordinate);
        }
        View { base, maps }
    }
}

/// Takes positions along the first axes of a window, which is all that reading one element needs.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    from: &'a Window,
    /// The next to be taken.
    axis: usize,
    offset: isize,
}

impl<'a> Cursor<'a> {
    /// The extent and the stride of the next axis, which it moves past.
    #[inline(always)]
    fn next(&mut self) -> Option<(usize, isize)> {
        let axis = self.axis;
        self.axis += 1;
        Some((*self.from.shape().get(axis)?, self.from.strides[axis]))
    }

    /// Takes one position, if that is in range.
    #[inline(always)]
    pub fn at(&mut self, index: isize) -> Option<()> {
        let (extent, stride) = self.next()?;
        self.offset += position(index, extent)? as isize * stride;
        Some(())
    }

    /// The position in the base of the element that it has come to, if no axis is left.
    #[inline(always)]
    pub fn element(self) -> Option<usize> {
        (self.axis == self.from.rank).then_some(self.offset as usize)
    }

    /// Goes on to take more than positions.
    #[inline(always)]
    pub fn slicer(self) -> Slicer<'a> {
        Slicer {
            cursor: self,
            part: Window { offset: self.offset, base: self.from.base, ..Window::POINT },
        }
    }
}

/// Takes a part of a window, an axis at a time. A step that is not valid gives nothing.
pub struct Slicer<'a> {
    cursor: Cursor<'a>,
    part: Window,
}

impl Slicer<'_> {
    /// Takes one position, which removes the axis.
    #[inline(always)]
    pub fn at(&mut self, index: isize) -> Option<()> {
        self.cursor.at(index)
    }

    /// Takes Python's `start:stop:step`.
    #[inline(always)]
    pub fn range(&mut self, start: isize, stop: isize, step: isize) -> Option<()> {
        let (extent, stride) = self.cursor.next().filter(|_| step != 0)?;
        let (start, count) = span(start, stop, step, extent);
        self.cursor.offset += start as isize * stride;
        self.part.push(count, stride.wrapping_mul(step))
    }

    /// Inserts an axis of extent 1.
    #[inline(always)]
    pub fn new_axis(&mut self) -> Option<()> {
        self.part.push(1, 0)
    }

    /// Takes whole all the axes but so many last ones.
    #[inline(always)]
    pub fn all_but(&mut self, last: usize) -> Option<()> {
        while self.cursor.axis + last < self.cursor.from.rank {
            let (extent, stride) = self.cursor.next()?;
            self.part.push(extent, stride)?;
        }
        Some(())
    }

    /// The part, with the axes that are left taken whole.
    #[inline(always)]
    pub fn finish(&mut self) -> Option<&Window> {
        self.all_but(0)?;
        self.part.offset = self.cursor.offset;
        Some(&self.part)
    }
}

impl View {
    /// The same elements as a window, unless it has stacked maps, or is a broadcast, a diagonal or an empty part.
    #[inline]
    pub fn window(&self) -> Option<Window> {
        match &self.maps[..] {
            [] => Window::whole(&self.base),
            [map] => self.window_through(map),
            _ => None,
        }
    }

    fn window_through(&self, map: &IndexMap) -> Option<Window> {
        let mut window = Window { base: Window::whole(&self.base)?.base, ..Window::POINT };
        let (units, mut strides) =
            (AxisOrder::row_major(self.base.len()).strides(&self.base), [0; WINDOW_RANK]);
        for (axes, coordinate) in map.spans() {
            window.base.merged |= (1 << axes.end) - (2 << axes.start);
            window.offset += coordinate.offset * units[axes.end - 1];
            for &(axis, step) in &coordinate.steps {
                *strides.get_mut(axis).filter(|stride| **stride == 0)? = step * units[axes.end - 1];
            }
        }
        for (&extent, stride) in map.shape.iter().zip(strides.into_iter().chain([0])) {
            window.push(extent, stride).filter(|()| extent < 2 || stride != 0)?;
        }
        Some(window)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(view: &View) -> Vec<isize> {
        let (strides, mut offsets) =
            (AxisOrder::row_major(view.base.len()).strides(&view.base), Vec::new());
        view.for_each_offset(&strides, |offset| offsets.push(offset as isize));
        offsets
    }

    fn views() -> [View; 7] {
        let whole = || View::whole(&[4, 1, 6]);
        [
            whole(),
            whole().flip(0).flip(2),
            whole().index(2, 2).flip(0),
            whole().permute(&[2, 1, 0]).slice(0, 5, -2, 3),
            whole().reshape(&[2, 3, 4]),
            whole().reshape(&[24]).slice(0, 3, 5, 4).insert_axis(0),
            whole().reshape(&[2, 2, 6]).index(1, 1),
        ]
    }

    #[test]
    fn a_view_comes_back_from_its_window() {
        for view in views() {
            let (window, offsets) = (view.window().unwrap(), offsets(&view));
            assert_eq!(window.view(), view);
            let steps: Vec<isize> = offsets.windows(2).map(|pair| pair[1] - pair[0]).collect();
            if let Some(&first) = steps.first() {
                assert_eq!(window.step(), steps.iter().all(|&step| step == first).then_some(first));
            }
        }
    }

    #[test]
    fn slicing_a_window_is_slicing_its_view() {
        for view in views() {
            let (window, extent) = (view.window().unwrap(), view.shape()[0]);
            for (start, stop, step) in
                [(1, isize::MAX, 1), (isize::MAX, isize::MIN, -2), (0, -1, 9), (2, 1, 1)]
            {
                let (mut slicer, (first, len)) =
                    (window.cursor().slicer(), span(start, stop, step, extent));
                slicer.range(start, stop, step).and_then(|()| slicer.new_axis()).unwrap();
                let want = view.clone().slice(0, first, step, len).insert_axis(1);
                assert_eq!(slicer.finish().unwrap().view(), want);
            }
        }
    }

    #[test]
    fn reshaping_a_window_is_reshaping_its_view() {
        let whole = View::whole(&[4, 2, 6]);
        for shape in
            [&[48][..], &[8, 6], &[4, 12], &[2, 2, 2, 3, 2], &[6, 8], &[4, 2, 6], &[1, 48, 1]]
        {
            assert_eq!(
                whole.window().unwrap().reshaped(shape).unwrap().view(),
                whole.clone().reshape(shape)
            );
        }
        assert_eq!(whole.flip(1).window().unwrap().reshaped(&[48]), None);
    }

    #[test]
    fn broadcasts_and_diagonals_have_no_window() {
        assert_eq!(View::whole(&[3]).broadcast(&[2, 3]).window(), None);
        assert_eq!(View::whole(&[3, 3]).diagonal(0, 1, 0).window(), None);
    }
}
