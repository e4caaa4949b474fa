//! NumPy's basic indexing, and the `s!` notation for it.

use super::Lens;
use crate::Result;
use crate::arguments::sealed::Integer;
use crate::shape::check_rank;
use fusile_ir::{Course, Shape, position, span};
use smallvec::SmallVec;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// What to take along one axis. [`s!`](crate::s) writes a list of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Index {
    /// One position, which removes the axis. A negative one counts from the end.
    At(isize),
    /// Python's `start:stop:step`.
    Range {
        /// The first position taken.
        start: Option<isize>,
        /// The position at which to stop, which is not taken.
        stop: Option<isize>,
        /// The distance from each position to the next.
        step: isize,
    },
    /// Inserts an axis of extent 1.
    NewAxis,
    /// All of as many axes as the other indices leave.
    Ellipsis,
}

/// Indices for [`Array::slice`](crate::Array::slice), in `ndarray`'s notation.
///
/// Each is a position, a range, a range with `;step`, `NewAxis` or `Ellipsis`. Negative positions
/// count from the end, ranges are clamped to the axis, and axes left over are taken whole. A
/// negative step walks the range from its end.
///
/// ```
/// use fusile::{Array, array, s};
///
/// let a = Array::arange(0, 12, 1).reshape([3, 4]);
/// assert_eq!(a.slice(s![-1, 1..-1]), array![9, 10]);
/// assert_eq!(a.slice(s![..;-2, 0]), array![8, 0]);
/// assert_eq!(a.slice(s![Ellipsis, NewAxis]).shape(), [3, 4, 1]);
/// ```
#[macro_export]
macro_rules! s {
    (@index $index:expr) => { $crate::Index::from($index) };
    (@index $range:expr; $step:expr) => { $crate::SliceRange::step($range, $step) };
    ($($index:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::Index::{Ellipsis, NewAxis};
        #[allow(clippy::reversed_empty_ranges)]
        let indices: [$crate::Index; [$(stringify!($index),)* ""].len() - 1] =
            [$($crate::s!(@index $index $(; $step)?)),*];
        indices
    }};
}

/// A range of positions, as [`s!`](crate::s) takes it.
pub trait SliceRange: Sized {
    /// Its first position, and the one past its last.
    #[doc(hidden)]
    fn bounds(self) -> (Option<isize>, Option<isize>);

    /// Every `step`th position of the range, from its end if `step` is negative.
    fn step(self, step: isize) -> Index {
        let (start, stop) = match self.bounds() {
            bounds if step > 0 => bounds,
            (_, Some(0)) => (Some(0), Some(0)),
            (start, end) => {
                let before = |at: isize| (at != 0).then(|| at.saturating_sub(1));
                (end.and_then(before), start.and_then(before))
            }
        };
        Index::Range { start, stop, step }
    }
}

fn after(last: impl Integer) -> Option<isize> {
    Some(last.to_isize().saturating_add(1)).filter(|&end| end != 0)
}

macro_rules! ranges {
    ($($range:ident $(<$integer:ident>)?: $pattern:pat => $bounds:expr;)*) => {$(
        impl$(<$integer: Integer>)? SliceRange for $range$(<$integer>)? {
            fn bounds(self) -> (Option<isize>, Option<isize>) {
                let $pattern = self;
                $bounds
            }
        }

        impl$(<$integer: Integer>)? From<$range$(<$integer>)?> for Index {
            fn from(range: $range$(<$integer>)?) -> Index {
                range.step(1)
            }
        }
    )*};
}

ranges! {
    RangeFull: _ => (None, None);
    Range<T>: range => (Some(range.start.to_isize()), Some(range.end.to_isize()));
    RangeFrom<T>: range => (Some(range.start.to_isize()), None);
    RangeTo<T>: range => (None, Some(range.end.to_isize()));
    RangeInclusive<T>: range => (Some(range.start().to_isize()), after(*range.end()));
    RangeToInclusive<T>: range => (None, after(range.end));
}

impl<T: Integer> From<T> for Index {
    fn from(position: T) -> Index {
        Index::At(position.to_isize())
    }
}

impl Lens {
    /// Keeps what `indices` select.
    #[inline(always)]
    pub fn slice(&self, indices: impl AsRef<[Index]>) -> Result<Lens> {
        let (indices, extents) = (indices.as_ref(), self.shape());
        let used =
            indices.iter().filter(|x| matches!(x, Index::At(_) | Index::Range { .. })).count();
        let Some(unused) = extents.len().checked_sub(used) else {
            fail!(Index, "slice: too many indices: {used} for the shape {extents:?}");
        };
        let (mut shape, mut courses) = (Shape::new(), SmallVec::<[Course; 4]>::new());
        let take_whole = |count, shape: &mut Shape, courses: &mut SmallVec<_>| {
            for &extent in &extents[courses.len()..][..count] {
                courses.push(Course::along(shape.len()));
                shape.push(extent);
            }
        };
        for (number, &index) in indices.iter().enumerate() {
            let axis = courses.len();
            match index {
                Index::At(at) => {
                    let extent = extents[axis];
                    let Some(at) = position(at, extent) else {
                        fail!(
                            Index,
                            "index {at} is out of range for axis {axis} of extent {extent}"
                        );
                    };
                    courses.push(Course::fixed(at));
                }
                Index::Range { step: 0, .. } => fail!(Value, "slice: a step cannot be zero"),
                Index::Range { start, stop, step } => {
                    let [first, last] =
                        if step > 0 { [0, isize::MAX] } else { [isize::MAX, isize::MIN] };
                    let (start, len) =
                        span(start.unwrap_or(first), stop.unwrap_or(last), step, extents[axis]);
                    // A step that is never taken may be large enough to overflow.
                    courses.push(Course {
                        start,
                        step: (shape.len(), if len > 1 { step } else { 1 }),
                    });
                    shape.push(len);
                }
                Index::NewAxis => shape.push(1),
                Index::Ellipsis if indices[..number].contains(&index) => {
                    fail!(Index, "slice: there can be only one ellipsis")
                }
                Index::Ellipsis => take_whole(unused, &mut shape, &mut courses),
            }
        }
        take_whole(extents.len() - courses.len(), &mut shape, &mut courses);
        check_rank("slice", shape.len())?;
        Ok(self.showing(self.view.select(&shape, |axis| courses[axis])))
    }
}
