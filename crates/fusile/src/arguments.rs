//! The ways to spell shapes and axes.

use crate::Result;
use fusile_ir::{AxisSet, position};
use smallvec::SmallVec;
use std::ops::RangeFull;

pub(crate) type IntegerList = SmallVec<[isize; 4]>;

/// A shape or a list of axes: one integer, or an array, slice, `Vec` or tuple of them.
pub trait Integers: sealed::Integers {}

impl<T: sealed::Integers> Integers for T {}

pub(crate) mod sealed {
    pub trait Integer: Copy {
        /// Saturating keeps whatever was out of range out of range.
        fn to_isize(self) -> isize;
    }

    pub trait Integers {
        fn list(&self) -> super::IntegerList;
    }
}

use sealed::Integer;

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            fn to_isize(self) -> isize {
                (self as i128).clamp(isize::MIN as i128, isize::MAX as i128) as isize
            }
        }

        impl sealed::Integers for $type {
            fn list(&self) -> IntegerList {
                [*self].list()
            }
        }
    )*};
}
integers!(i32 i64 isize u32 u64 usize);

macro_rules! tuples {
    ($(($($field:tt $type:ident)*))*) => {$(
        impl<$($type: Integer),*> sealed::Integers for ($($type,)*) {
            fn list(&self) -> IntegerList {
                IntegerList::from_slice(&[$(self.$field.to_isize()),*])
            }
        }
    )*};
}
tuples!(() (0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E));

impl<T: Integer> sealed::Integers for [T] {
    fn list(&self) -> IntegerList {
        self.iter().map(|integer| integer.to_isize()).collect()
    }
}

impl<T: Integer, const N: usize> sealed::Integers for [T; N] {
    fn list(&self) -> IntegerList {
        self[..].list()
    }
}

impl<T: Integer> sealed::Integers for Vec<T> {
    fn list(&self) -> IntegerList {
        self[..].list()
    }
}

impl<T: sealed::Integers + ?Sized> sealed::Integers for &T {
    fn list(&self) -> IntegerList {
        (**self).list()
    }
}

/// The axes that an operation works along: `..` for all, or [`Integers`], of which negative ones
/// count from the last axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes {
    /// `None` for all.
    pub(crate) listed: Option<IntegerList>,
    pub(crate) keep: bool,
}

/// Makes a reduction leave `axes` in its result, with extent 1, so that it broadcasts against its
/// operand.
pub fn keepdims(axes: impl Into<Axes>) -> Axes {
    Axes { keep: true, ..axes.into() }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Axes {
        Axes { listed: None, keep: false }
    }
}

impl<T: Integers> From<T> for Axes {
    fn from(axes: T) -> Axes {
        Axes { listed: Some(axes.list()), keep: false }
    }
}

impl Axes {
    pub(crate) fn resolve(&self, operation: &str, rank: usize) -> Result<AxisSet> {
        Ok(match &self.listed {
            Some(axes) => distinct_axes(operation, axes, rank)?.into_iter().collect(),
            None => (0..rank).collect(),
        })
    }
}

/// The axis that `axis` names among `rank`.
pub(crate) fn resolve_axis(operation: &str, axis: isize, rank: usize) -> Result<usize> {
    match position(axis, rank) {
        Some(axis) => Ok(axis),
        None => fail!(Axis, "{operation}: axis {axis} is out of range for an array of rank {rank}"),
    }
}

pub(crate) fn distinct_axes(
    operation: &str,
    axes: &[isize],
    rank: usize,
) -> Result<SmallVec<[usize; 4]>> {
    let mut resolved = SmallVec::new();
    for &axis in axes {
        let axis = resolve_axis(operation, axis, rank)?;
        if resolved.contains(&axis) {
            fail!(Value, "{operation}: axis {axis} is repeated in {axes:?}");
        }
        resolved.push(axis);
    }
    Ok(resolved)
}
