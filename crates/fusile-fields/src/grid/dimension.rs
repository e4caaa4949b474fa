//! The cells along one axis.

use crate::{Axis, Location};
use fusile::Result;
use std::ops::Range;

/// What happens at the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Topology {
    /// They meet: the last face is the first.
    Periodic,
    /// They are walls, so there is one more face than there are cells.
    Bounded,
    /// Nothing varies along it.
    Flat,
}

/// The cells along one axis of a [`Grid`](crate::Grid), which checks them.
#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    topology: Topology,
    cells: usize,
    ends: Range<f64>,
    /// Unless they are evenly spaced.
    faces: Option<Vec<f64>>,
}

impl Dimension {
    /// Equal cells that fill `interval`.
    pub fn regular(topology: Topology, cells: usize, interval: Range<f64>) -> Dimension {
        Dimension { topology, cells, ends: interval, faces: None }
    }

    /// Equal cells on a periodic axis.
    pub fn periodic(cells: usize, interval: Range<f64>) -> Dimension {
        Dimension::regular(Topology::Periodic, cells, interval)
    }

    /// Equal cells between two walls.
    pub fn bounded(cells: usize, interval: Range<f64>) -> Dimension {
        Dimension::regular(Topology::Bounded, cells, interval)
    }

    /// The cells between ascending `faces`, of which there is one more, also on a periodic axis.
    pub fn stretched(topology: Topology, faces: impl IntoIterator<Item = f64>) -> Dimension {
        let faces: Vec<f64> = faces.into_iter().collect();
        let [start, end] = [faces.first(), faces.last()].map(|face| *face.unwrap_or(&0.0));
        let cells = faces.len().saturating_sub(1);
        Dimension { topology, cells, ends: start..end, faces: Some(faces) }
    }

    /// An axis along which nothing varies.
    pub fn flat() -> Dimension {
        Dimension::regular(Topology::Flat, 1, -0.5..0.5)
    }

    /// What happens at its ends.
    pub fn topology(&self) -> Topology {
        self.topology
    }

    /// How many cells it has.
    pub fn cells(&self) -> usize {
        self.cells
    }

    /// The coordinates of its two ends.
    pub fn interval(&self) -> Range<f64> {
        self.ends.clone()
    }

    /// Whether it was given as equal cells.
    pub fn is_regular(&self) -> bool {
        self.faces.is_none()
    }

    /// How many points a field at `location` has along it.
    pub fn points(&self, location: Location) -> usize {
        match location {
            Location::Reduced => 1,
            Location::Face if self.topology == Topology::Bounded => self.cells + 1,
            _ => self.cells,
        }
    }

    /// The coordinate of the point with this index, which may be past an end. There a periodic axis
    /// repeats its cells, and a bounded one the cell at the wall. A flat axis has 0, and a reduced
    /// location NaN.
    pub fn coordinate(&self, location: Location, index: isize) -> f64 {
        match location {
            _ if self.topology == Topology::Flat => 0.0,
            Location::Center => self.face(index).midpoint(self.face(index + 1)),
            Location::Face => self.face(index),
            Location::Reduced => f64::NAN,
        }
    }

    /// The distance between the two points of the other location that lie around this one.
    pub fn spacing(&self, location: Location, index: isize) -> f64 {
        match location {
            Location::Face if !self.is_regular() => {
                (self.face(index + 1) - self.face(index - 1)) / 2.0
            }
            Location::Center if !self.is_regular() => self.face(index + 1) - self.face(index),
            _ => self.length() / self.cells as f64,
        }
    }

    /// The coordinates between which a point's own share of the axis lies.
    pub(crate) fn share(&self, location: Location, index: isize) -> [f64; 2] {
        [0, 1].map(|side| self.coordinate(location.flipped(), index + location.below() + side))
    }

    pub(crate) fn is_wall(&self, location: Location, index: isize) -> bool {
        (self.topology, location) == (Topology::Bounded, Location::Face)
            && (index == 0 || index == self.cells as isize)
    }

    pub(crate) fn length(&self) -> f64 {
        self.ends.end - self.ends.start
    }

    fn face(&self, index: isize) -> f64 {
        let cells = self.cells as isize;
        let Some(faces) = &self.faces else {
            let between = self.ends.start + index as f64 * self.spacing(Location::Center, 0);
            return if index == cells { self.ends.end } else { between };
        };
        if self.topology == Topology::Periodic {
            let laps = index.div_euclid(cells) as f64;
            return faces[index.rem_euclid(cells) as usize] + laps * self.length();
        }
        let (face, cell) = (index.clamp(0, cells), index.clamp(0, cells - 1) as usize);
        faces[face as usize] + (index - face) as f64 * (faces[cell + 1] - faces[cell])
    }

    pub(super) fn check(&self, axis: Axis) -> Result<()> {
        if self.topology == Topology::Flat && *self != Dimension::flat() {
            fail!(Value, "grid: {axis} is flat, so it has one cell and no coordinates");
        }
        if !(1..=i32::MAX as usize).contains(&self.cells) {
            fail!(Value, "grid: {axis} needs from 1 to 2^31 - 1 cells, not {}", self.cells);
        }
        let ends = [self.ends.start, self.ends.end];
        for pair in self.faces.as_deref().unwrap_or(&ends).windows(2) {
            let [low, high] = [pair[0], pair[1]];
            if !(low < high && (high - low).is_finite()) {
                fail!(Value, "grid: {axis} must be finite and ascend, but {high} follows {low}");
            }
        }
        Ok(())
    }
}
