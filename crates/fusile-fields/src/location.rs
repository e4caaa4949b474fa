//! The three axes, and where along each a field's points lie.

use std::fmt;
use std::ops::{Index, IndexMut};

/// One of a grid's axes. It can index any array of three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The first, which on a sphere is longitude.
    X,
    /// The second, which on a sphere is latitude.
    Y,
    /// The vertical.
    Z,
}

impl Axis {
    /// All three, in the order of an array's axes.
    pub const ALL: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

    /// The other horizontal one.
    pub(crate) fn across(self) -> Axis {
        if self == Axis::X { Axis::Y } else { Axis::X }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["x", "y", "z"][*self])
    }
}

impl<T> Index<Axis> for [T; 3] {
    type Output = T;

    fn index(&self, axis: Axis) -> &T {
        &self[axis as usize]
    }
}

impl<T> IndexMut<Axis> for [T; 3] {
    fn index_mut(&mut self, axis: Axis) -> &mut T {
        &mut self[axis as usize]
    }
}

/// Where a field's points lie along one axis. Cell `i` is between faces `i` and `i + 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In the middle of each cell.
    Center,
    /// Between cells, and on walls.
    Face,
    /// Nowhere: the field has one value for the whole axis, as an average has.
    Reduced,
}

impl Location {
    /// Where the differences of neighbours lie.
    pub(crate) fn flipped(self) -> Location {
        match self {
            Location::Center => Location::Face,
            Location::Face => Location::Center,
            Location::Reduced => Location::Reduced,
        }
    }

    /// It, unless it is nowhere.
    pub(crate) fn or(self, other: Location) -> Location {
        if self == Location::Reduced { other } else { self }
    }

    /// How far from a point's own index is that of the neighbour just below it.
    pub(crate) fn below(self) -> isize {
        -isize::from(self == Location::Face)
    }
}

/// `all`, with `item` along `axis`.
pub(crate) fn with<T>(mut all: [T; 3], axis: Axis, item: T) -> [T; 3] {
    all[axis] = item;
    all
}
