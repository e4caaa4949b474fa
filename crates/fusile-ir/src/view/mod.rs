//! Views as data.
//!
//! An [`IndexMap`] says where each element of a view lies in its source, as an affine function of
//! the view's indices. Slices, transposes, broadcasts and diagonals compose into one map. Only a
//! reshape that merges axes may need to stack another.
//!
//! Callers validate what users ask for; the functions here assume that it is in range.

mod map;
mod window;

pub use map::{Coordinate, Course, IndexMap};
pub use window::{Cursor, Slicer, WINDOW_RANK, Window, position, span};

use crate::graph::{Map, Symbols};
use crate::shape::{copied, even_step, zeros};
use crate::{Shape, Strides, element_count, for_each_index};
use map::linear;
use smallvec::{SmallVec, smallvec};

/// Any nesting of views over a base array.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct View {
    base: Shape,
    /// The first reads the base, and each later one reads the one before.
    maps: Vec<IndexMap>,
}

/// Every operand's view is cloned, and the derived clone of a shape goes an element at a time.
impl Clone for View {
    #[inline]
    fn clone(&self) -> View {
        let maps = if self.is_whole() { Vec::new() } else { self.maps.clone() };
        View { base: copied(&self.base), maps }
    }
}

impl View {
    /// The whole of a base of this shape. It allocates nothing.
    #[inline]
    pub fn whole(base: &[usize]) -> View {
        View { base: copied(base), maps: Vec::new() }
    }

    /// The elements of a vector of `len` that lie at `strides` from `offset`.
    pub fn strided(len: usize, offset: isize, shape: &[usize], strides: &[isize]) -> View {
        let mut address = Coordinate { offset, ..linear(strides, shape) };
        address.steps.retain(|step| step.1 != 0);
        View::whole(&[len]).then(IndexMap { shape: shape.into(), coordinates: smallvec![address] })
    }

    /// This view of each of `count` bases, which are stacked along a new first axis.
    pub fn stacked(&self, count: usize) -> View {
        let stack = |shape: &[usize]| [count].iter().chain(shape).copied().collect::<Shape>();
        let map = |map: &IndexMap| {
            let first = if count == 1 { Coordinate::fixed(0) } else { Coordinate::along(0, 0, 1) };
            let mut coordinates = map.coordinates.clone();
            coordinates.iter_mut().flat_map(|x| &mut x.steps).for_each(|step| step.0 += 1);
            coordinates.insert(0, first);
            IndexMap { shape: stack(&map.shape), coordinates }
        };
        View { base: stack(&self.base), maps: self.maps.iter().map(map).collect() }
    }

    /// The same view, with a map even if it is the whole base.
    pub fn spelt_out(mut self) -> View {
        if self.is_whole() {
            self.maps.push(IndexMap::identity(&self.base));
        }
        self
    }

    /// The view's shape.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.maps.last().map_or(&self.base, |map| &map.shape)
    }

    /// The base's shape.
    #[inline]
    pub fn base_shape(&self) -> &[usize] {
        &self.base
    }

    /// Its maps, from the base outward.
    #[inline]
    pub fn maps(&self) -> &[IndexMap] {
        &self.maps
    }

    /// The view that its last map reads, and that map as a view of its own.
    pub fn split_last(&self) -> (View, View) {
        let (mut inner, layer) = (self.clone(), self.maps.len().saturating_sub(1));
        let last = View { base: self.source(layer).into(), maps: inner.maps.split_off(layer) };
        (inner, last)
    }

    /// Its maps as a graph has them, over `symbols`.
    pub fn parameterise(&self, symbols: &mut Symbols) -> Vec<Map> {
        let mut param = |value: isize| symbols.param(value as i64);
        let map = |map: &IndexMap| Map {
            shape: map.shape.iter().map(|&extent| param(extent as isize)).collect(),
            coordinates: (map.coordinates.iter())
                .map(|Coordinate { span, offset, steps }| Coordinate {
                    span: *span,
                    offset: param(*offset),
                    steps: steps.iter().map(|&(axis, step)| (axis, param(step))).collect(),
                })
                .collect(),
        };
        self.maps.iter().map(map).collect()
    }

    /// Whether it is the base itself.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.maps.is_empty()
    }

    /// Whether it takes so little of its base that a copy of it costs much less than one of that.
    pub fn is_small_part(&self) -> bool {
        4 * element_count(self.shape()) < element_count(&self.base)
    }

    /// The shape that map number `layer` reads.
    fn source(&self, layer: usize) -> &[usize] {
        layer.checked_sub(1).map_or(&self.base, |below| &self.maps[below].shape)
    }

    fn then(mut self, mut next: IndexMap) -> View {
        if element_count(&next.shape) == 0 {
            // Nothing is ever read, so any map will do.
            next.coordinates = self.base.iter().map(|_| Coordinate::fixed(0)).collect();
            self.maps.clear();
        }
        for coordinate in &mut next.coordinates {
            coordinate.steps.retain(|step| next.shape[step.0] != 1);
        }
        while let Some(joined) = self.maps.last().and_then(|last| last.then(&next)) {
            self.maps.pop();
            next = joined;
        }
        self.maps.push(next);
        self.without_identity()
    }

    /// Drops the last map if it changes nothing.
    #[inline]
    fn without_identity(mut self) -> View {
        let last = self.maps.len() - 1;
        if self.maps[last].is_identity(self.source(last)) {
            self.maps.pop();
        }
        self
    }

    /// The view of `shape` that takes `course(axis)` along each present axis. Programs take views at every
    /// step, so its one map is made in one pass.
    #[inline]
    pub fn select(&self, shape: &[usize], course: impl Fn(usize) -> Course) -> View {
        if self.maps.len() > 1 || shape.contains(&0) {
            return self.composed(shape, &course);
        }
        let mut maps = vec![IndexMap { shape: copied(shape), coordinates: SmallVec::new() }];
        let map = &mut maps[0];
        match self.maps.first() {
            None => map.follow_all(self.base.len(), &course),
            Some(old) => {
                for (at, &Coordinate { span, offset, ref steps }) in
                    old.coordinates.iter().enumerate()
                {
                    map.coordinates.push(Coordinate { span, offset, steps: SmallVec::new() });
                    let new = &mut map.coordinates[at];
                    steps.iter().for_each(|&(axis, step)| new.follow(step, course(axis), shape));
                    if steps.len() > 1 {
                        // Those of a diagonal may have cancelled.
                        new.steps.retain(|step| step.1 != 0);
                    }
                }
            }
        }
        if map.is_identity(&self.base) {
            maps.clear();
        }
        View { base: copied(&self.base), maps }
    }

    #[cold]
    fn composed(&self, shape: &[usize], course: &dyn Fn(usize) -> Course) -> View {
        let mut map = IndexMap { shape: shape.into(), coordinates: SmallVec::new() };
        map.follow_all(self.shape().len(), course);
        self.clone().then(map)
    }

    /// Keeps `len` elements of `axis`, from `start`, `step` apart.
    pub fn slice(self, axis: usize, start: usize, step: isize, len: usize) -> View {
        let mut shape = copied(self.shape());
        shape[axis] = len;
        self.select(&shape, |k| {
            if k == axis { Course { start, step: (k, step) } } else { Course::along(k) }
        })
    }

    /// Reverses `axis`.
    pub fn flip(self, axis: usize) -> View {
        let len = self.shape()[axis];
        self.slice(axis, len.saturating_sub(1), -1, len)
    }

    /// Removes `axis`, keeping the elements at `position` along it.
    pub fn index(self, axis: usize, position: usize) -> View {
        let mut shape = copied(self.shape());
        shape.remove(axis);
        self.select(&shape, |k| {
            if k == axis {
                Course::fixed(position)
            } else {
                Course::along(k - usize::from(k > axis))
            }
        })
    }

    /// Inserts an axis of extent 1 before `axis`.
    pub fn insert_axis(self, axis: usize) -> View {
        let mut shape = copied(self.shape());
        shape.insert(axis, 1);
        self.select(&shape, |k| Course::along(k + usize::from(k >= axis)))
    }

    /// Reorders the axes: the result's axis `k` is the present axis `axes[k]`.
    pub fn permute(self, axes: &[usize]) -> View {
        let (mut shape, mut places) = (zeros(axes.len()), zeros::<usize>(axes.len()));
        for (place, &axis) in axes.iter().enumerate() {
            (shape[place], places[axis]) = (self.shape()[axis], place);
        }
        self.select(&shape, |k| Course::along(places[k]))
    }

    /// Adds leading axes and stretches those of extent 1 to reach `shape`.
    pub fn broadcast(self, shape: &[usize]) -> View {
        let (present, added) = (self.shape(), shape.len() - self.shape().len());
        self.select(shape, |k| {
            if present[k] == 1 { Course::fixed(0) } else { Course::along(k + added) }
        })
    }

    /// Replaces two axes by their diagonal, as the last axis. A positive `offset` starts it
    /// further along `columns`.
    pub fn diagonal(self, rows: usize, columns: usize, offset: isize) -> View {
        let present = self.shape();
        let start = |k| if (k == columns) == (offset > 0) { offset.unsigned_abs() } else { 0 };
        let room = |k: usize| present[k].saturating_sub(start(k));
        let others = (0..present.len()).filter(|&k| k != rows && k != columns);
        let shape: Shape =
            others.map(|k| present[k]).chain([room(rows).min(room(columns))]).collect();
        self.select(&shape, |k| {
            if k == rows || k == columns {
                Course { start: start(k), step: (shape.len() - 1, 1) }
            } else {
                Course::along(k - usize::from(k > rows) - usize::from(k > columns))
            }
        })
    }

    /// Every run of `len` elements of `axis`: `axis` says where it starts, and a new last axis goes
    /// along it.
    pub fn windows(self, axis: usize, len: usize) -> View {
        let mut shape = Shape::from_slice(self.shape());
        let last = shape.len();
        shape[axis] = shape[axis] + 1 - len;
        shape.push(len);
        let mut coordinates: SmallVec<[_; 2]> =
            (0..last).map(|k| Coordinate::along(k, 0, 1)).collect();
        coordinates[axis].add_step(last, 1);
        self.then(IndexMap { shape, coordinates })
    }

    /// The same elements in row-major order, as `shape`.
    pub fn reshape(mut self, shape: &[usize]) -> View {
        if element_count(shape) == 0 {
            return self.select(shape, |_| Course::fixed(0));
        }
        while self.maps.last().is_some_and(|last| last.is_reshape(self.source(self.maps.len() - 1)))
        {
            self.maps.pop();
        }
        let map = IndexMap::reshape(self.shape(), shape);
        if !self.is_whole() {
            return self.then(map);
        }
        self.maps = vec![map];
        self.without_identity()
    }

    /// The position along each axis of the base, if it has one map and that flattens no axes.
    #[inline]
    pub fn by_axis(&self) -> Option<&[Coordinate]> {
        let [map] = &self.maps[..] else { return None };
        (map.coordinates.len() == self.base.len()).then_some(&map.coordinates)
    }

    /// Whether it plainly goes through the base's axes in their own order, as any slice does.
    #[inline]
    pub fn keeps_order(&self) -> bool {
        let [map] = &self.maps[..] else { return self.is_whole() };
        let is_regrouped = |x: &Coordinate| x.steps.is_sorted_by(|a, b| a.1.abs() > b.1.abs());
        let axes = map.coordinates.iter().flat_map(|x| &x.steps).map(|step| step.0);
        axes.is_sorted_by(|a, b| a < b) && map.coordinates.iter().all(is_regrouped)
    }

    /// The offset of its first element and the step to each next one, over a row-major base, if it is plain
    /// that they are evenly spaced.
    #[inline(always)]
    pub fn line(&self) -> Option<(isize, isize)> {
        let [map] = &self.maps[..] else { return self.is_whole().then_some((0, 1)) };
        let (mut offset, mut unit, mut strides) = (0, 1, [0; 4]);
        let mut extents = self.base.iter().rev();
        for coordinate in map.coordinates.iter().rev() {
            offset += unit * coordinate.offset;
            for &(axis, step) in &coordinate.steps {
                *strides.get_mut(axis)? += unit * step;
            }
            unit *= extents.by_ref().take(coordinate.span).product::<usize>() as isize;
        }
        Some((offset, even_step(&map.shape, strides.get(..map.shape.len())?)?))
    }

    /// The offset of its first element and its strides, over a base with `base_strides`, if
    /// strides can express it.
    #[inline]
    pub fn strides_over(&self, base_strides: &[isize]) -> Option<(isize, Strides)> {
        if let Some(coordinates) = self.by_axis() {
            let (mut offset, mut strides) = (0, zeros::<isize>(self.shape().len()));
            for (coordinate, stride) in coordinates.iter().zip(base_strides) {
                offset += coordinate.offset * stride;
                coordinate.steps.iter().for_each(|&(axis, step)| strides[axis] += step * stride);
            }
            return Some((offset, strides));
        }
        self.composed_strides(base_strides)
    }

    fn composed_strides(&self, base_strides: &[isize]) -> Option<(isize, Strides)> {
        let mut address = linear(base_strides, &self.base);
        for (layer, map) in self.maps.iter().enumerate() {
            address = map.substitute(self.source(layer), &address)?;
        }
        Some((address.offset, (0..self.shape().len()).map(|axis| address.step(axis)).collect()))
    }

    /// The offset of its element at `index`, over a base with `base_strides`.
    #[inline]
    pub fn offset_of(&self, base_strides: &[isize], index: &[usize]) -> usize {
        if let Some(coordinates) = self.by_axis() {
            let axes = coordinates.iter().zip(base_strides);
            return axes.map(|(coordinate, stride)| coordinate.at(index) * stride).sum::<isize>()
                as usize;
        }
        self.composed_offset(base_strides, index)
    }

    fn composed_offset(&self, base_strides: &[isize], index: &[usize]) -> usize {
        let mut index = Shape::from_slice(index);
        for (layer, map) in self.maps.iter().enumerate().rev() {
            index = map.apply(self.source(layer), &index);
        }
        index.iter().zip(base_strides).map(|(&at, &stride)| at as isize * stride).sum::<isize>()
            as usize
    }

    /// Calls `visit` with the offset of each element in row-major order, over a base with
    /// `base_strides`. It is meant for a handful of elements.
    pub fn for_each_offset(&self, base_strides: &[isize], mut visit: impl FnMut(usize)) {
        for_each_index(self.shape(), |index| visit(self.offset_of(base_strides, index)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AxisOrder;

    fn offsets(view: &View) -> Vec<usize> {
        let strides = AxisOrder::row_major(view.base.len()).strides(&view.base);
        let mut offsets = Vec::new();
        view.for_each_offset(&strides, |offset| offsets.push(offset));
        offsets
    }

    #[test]
    fn nested_views_stay_one_map() {
        let view = View::whole(&[2, 3]).permute(&[1, 0]).flip(0).slice(0, 0, 2, 2);
        assert_eq!(offsets(&view), [2, 5, 0, 3]);
        assert_eq!(view.maps().len(), 1);
        assert_eq!(view.strides_over(&[3, 1]), Some((2, smallvec![-2, 3])));
    }

    #[test]
    fn a_reshape_of_a_transpose_stacks_a_map() {
        let view = View::whole(&[2, 3]).permute(&[1, 0]).reshape(&[6]);
        assert_eq!(offsets(&view), [0, 3, 1, 4, 2, 5]);
        assert_eq!(view.strides_over(&[3, 1]), None);
        assert_eq!(view.strides_over(&[1, 2]), Some((0, smallvec![1])));
    }

    #[test]
    fn views_that_undo_each_other_vanish() {
        let there = View::whole(&[4, 1, 6]).permute(&[2, 1, 0]).reshape(&[2, 12]).flip(1);
        assert!(there.flip(1).reshape(&[6, 1, 4]).permute(&[2, 1, 0]).is_whole());
    }

    #[test]
    fn a_line_has_the_offsets_of_its_view() {
        let whole = || View::whole(&[4, 6]);
        let lines = [
            whole(),
            whole().index(1, 2).flip(0),
            whole().slice(0, 1, 1, 2),
            whole().slice(1, 1, 2, 3),
            whole().reshape(&[2, 3, 4]).index(0, 1),
            whole().diagonal(0, 1, 1).insert_axis(1),
        ];
        for view in lines {
            let ((first, step), offsets) = (view.line().unwrap(), offsets(&view));
            assert!((0..).zip(offsets).all(|(at, offset)| first + at * step == offset as isize));
        }
        assert_eq!([whole().permute(&[1, 0]).line(), whole().slice(1, 0, 1, 5).line()], [None; 2]);
    }

    #[test]
    fn diagonals_start_at_their_offset() {
        assert_eq!(offsets(&View::whole(&[3, 4]).diagonal(0, 1, 1)), [1, 6, 11]);
        assert_eq!(offsets(&View::whole(&[3, 4]).diagonal(0, 1, -1)), [4, 9]);
        assert_eq!(View::whole(&[3, 4]).diagonal(0, 1, 9).shape(), [0]);
    }
}
