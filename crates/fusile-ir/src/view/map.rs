//! An affine map from a view's indices to its source's, and how two such maps compose.

use crate::shape::copied;
use crate::{AxisOrder, Shape, element_count};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// The position along one source axis, or along a run of them flattened in row-major order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coordinate<N = isize> {
    /// How many consecutive source axes it covers.
    pub span: usize,
    /// The position of the view's first element.
    pub offset: N,
    /// Pairs of a view axis and the step taken along it, sorted by axis. No step is 0, and axes of
    /// extent 1 are left out.
    pub steps: SmallVec<[(usize, N); 1]>,
}

impl Coordinate {
    #[inline]
    pub(super) fn fixed(offset: isize) -> Coordinate {
        Coordinate { span: 1, offset, steps: SmallVec::new() }
    }

    pub(super) fn along(axis: usize, offset: isize, step: isize) -> Coordinate {
        Coordinate { span: 1, offset, steps: smallvec![(axis, step)] }
    }

    pub(super) fn step(&self, axis: usize) -> isize {
        self.steps.iter().find(|step| step.0 == axis).map_or(0, |step| step.1)
    }

    #[inline]
    pub(super) fn add_step(&mut self, axis: usize, step: isize) {
        if self.steps.last().is_none_or(|last| last.0 < axis) {
            return self.steps.push((axis, step));
        }
        match self.steps.binary_search_by_key(&axis, |step| step.0) {
            Ok(at) => self.steps[at].1 += step,
            Err(at) => self.steps.insert(at, (axis, step)),
        }
    }

    /// Moves `scale` times as far as a view of `shape` does on its `course`.
    #[inline]
    pub(super) fn follow(
        &mut self,
        scale: isize,
        Course { start, step: (axis, step) }: Course,
        shape: &[usize],
    ) {
        self.offset += scale * start as isize;
        if step != 0 && shape[axis] != 1 {
            self.add_step(axis, scale * step);
        }
    }

    /// The position of the view's element at `index`.
    #[inline]
    pub fn at(&self, index: &[usize]) -> isize {
        self.steps.iter().fold(self.offset, |sum, &(axis, step)| sum + index[axis] as isize * step)
    }
}

/// Where a new view goes along one axis of the view that it is taken from.
#[derive(Clone, Copy)]
pub struct Course {
    /// The position of its first element.
    pub start: usize,
    /// Its own axis that moves along that one, and by how much. A step of 0 stays at the start.
    pub step: (usize, isize),
}

impl Course {
    /// It stays at `position`.
    #[inline]
    pub fn fixed(position: usize) -> Course {
        Course { start: position, step: (0, 0) }
    }

    /// Its own `axis` goes through every position.
    #[inline]
    pub fn along(axis: usize) -> Course {
        Course { start: 0, step: (axis, 1) }
    }
}

/// An affine map from a view's indices to its source's.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct IndexMap {
    /// The view's shape.
    pub shape: Shape,
    /// Together they cover the source's axes, in order.
    pub coordinates: SmallVec<[Coordinate; 2]>,
}

/// The derived clone of a small vector goes through an iterator, which is slow.
impl Clone for IndexMap {
    fn clone(&self) -> IndexMap {
        let mut map = IndexMap { shape: copied(&self.shape), coordinates: SmallVec::new() };
        for &Coordinate { span, offset, ref steps } in &self.coordinates {
            let mut copy = Coordinate { span, offset, steps: SmallVec::new() };
            steps.iter().for_each(|&step| copy.steps.push(step));
            map.coordinates.push(copy);
        }
        map
    }
}

impl IndexMap {
    pub(super) fn identity(shape: &[usize]) -> IndexMap {
        let coordinate = |(axis, &extent): (usize, &usize)| {
            if extent == 1 { Coordinate::fixed(0) } else { Coordinate::along(axis, 0, 1) }
        };
        let mut map = IndexMap { shape: Shape::from_slice(shape), coordinates: SmallVec::new() };
        shape.iter().enumerate().for_each(|axis| map.coordinates.push(coordinate(axis)));
        map
    }

    /// Reads `source` in row-major order as `shape`, flattening as few axes together as possible.
    pub(super) fn reshape(source: &[usize], shape: &[usize]) -> IndexMap {
        let mut coordinates = SmallVec::new();
        let (mut from, mut to) = (0, 0);
        while from < source.len() {
            let (first_from, first_to) = (from, to);
            let (mut have, mut want) = (source[from], 1);
            from += 1;
            while have != want {
                if have < want {
                    have *= source[from];
                    from += 1;
                } else {
                    want *= shape[to];
                    to += 1;
                }
            }
            let mut steps = SmallVec::new();
            for axis in (first_to..to).filter(|&axis| shape[axis] != 1) {
                want /= shape[axis];
                steps.push((axis, want as isize));
            }
            coordinates.push(Coordinate { span: from - first_from, offset: 0, steps });
        }
        IndexMap { shape: shape.into(), coordinates }
    }

    /// Adds the coordinate of each of a source's axes, of which there are `rank`.
    #[inline]
    pub(super) fn follow_all(&mut self, rank: usize, course: impl Fn(usize) -> Course) {
        for axis in 0..rank {
            self.coordinates.push(Coordinate::fixed(0));
            self.coordinates[axis].follow(1, course(axis), &self.shape);
        }
    }

    /// Whether it reads `source` as it is.
    #[inline]
    pub(super) fn is_identity(&self, source: &[usize]) -> bool {
        let is_plain = |(axis, coordinate): (usize, &Coordinate)| {
            coordinate.offset == 0 && (source[axis] == 1 || coordinate.steps[..] == [(axis, 1)])
        };
        self.shape.iter().eq(source)
            && self.coordinates.len() == source.len()
            && self.coordinates.iter().enumerate().all(is_plain)
    }

    /// Each coordinate with the source axes that it covers.
    pub fn spans(&self) -> impl Iterator<Item = (Range<usize>, &Coordinate)> {
        self.coordinates.iter().scan(0, |next, coordinate| {
            *next += coordinate.span;
            Some((*next - coordinate.span..*next, coordinate))
        })
    }

    /// The source index of the view's element at `index`.
    pub fn apply(&self, source: &[usize], index: &[usize]) -> Shape {
        let mut result = Shape::from_elem(0, source.len());
        for (axes, coordinate) in self.spans() {
            let mut flat = coordinate.at(index) as usize;
            for axis in axes.rev() {
                (flat, result[axis]) = (flat / source[axis], flat % source[axis]);
            }
        }
        result
    }

    /// Rewrites `outer`, a function of this map's source indices, as one of its view's indices.
    /// That fails when `outer` does not step evenly across axes that this map flattens.
    pub(super) fn substitute(&self, source: &[usize], outer: &Coordinate) -> Option<Coordinate> {
        let mut result = Coordinate { span: outer.span, ..Coordinate::fixed(outer.offset) };
        for (axes, inner) in self.spans() {
            let mut moving = axes.rev().filter(|&axis| source[axis] != 1);
            let Some(fastest) = moving.next() else { continue };
            let unit = outer.step(fastest);
            let mut expected = unit * source[fastest] as isize;
            for axis in moving {
                if outer.step(axis) != expected {
                    return None;
                }
                expected *= source[axis] as isize;
            }
            result.offset += unit * inner.offset;
            for &(axis, step) in inner.steps.iter().filter(|step| self.shape[step.0] != 1) {
                result.add_step(axis, unit * step);
            }
        }
        result.steps.retain(|step| step.1 != 0);
        Some(result)
    }

    /// The one map that does this and then `next`, if there is one.
    pub(super) fn then(&self, next: &IndexMap) -> Option<IndexMap> {
        let coordinates = self.coordinates.iter().map(|outer| next.substitute(&self.shape, outer));
        Some(IndexMap {
            shape: next.shape.clone(),
            coordinates: coordinates.collect::<Option<_>>()?,
        })
    }

    /// Whether it visits all of `source` in row-major order.
    pub(super) fn is_reshape(&self, source: &[usize]) -> bool {
        let flat = |shape| linear(&AxisOrder::row_major(<[_]>::len(shape)).strides(shape), shape);
        element_count(source) == element_count(&self.shape)
            && self.substitute(source, &flat(source)) == Some(flat(&self.shape))
    }
}

/// The address of an element, given strides.
pub(super) fn linear(strides: &[isize], shape: &[usize]) -> Coordinate {
    let steps = strides.iter().copied().enumerate().filter(|&(axis, _)| shape[axis] != 1);
    Coordinate { span: 1, offset: 0, steps: steps.collect() }
}
