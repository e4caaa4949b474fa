//! Draws a [chart](super::chart) from the cells around its points.

use super::Grid;
use super::block::Block;
use crate::region::{self, Region, Window};
use crate::room::{list_for, listed};
use crate::{Axis, Location, Topology};
use fusile::Result;

/// The wetness of a point that has land on all sides.
pub const DRY: u8 = 0;
/// The wetness of a point between land and water.
pub const SHORE: u8 = 1;
/// The wetness of a point that has water on all sides.
pub const OPEN: u8 = 2;

/// No stencil of Fusile's own reaches farther to one side.
pub const FARTHEST: u8 = 4;

/// The cells that a field's points stand among.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Footprint {
    pub location: [Location; 3],
    /// Along a reduced axis, the cells that it sums up, if not all. It is as wet as the wettest.
    pub cells: Window,
}

impl Footprint {
    /// The axes along which its points lie between cells.
    pub(super) fn faces(&self, grid: &Grid) -> impl Iterator<Item = Axis> {
        Axis::ALL.into_iter().filter(|&axis| {
            self.location[axis] == Location::Face && grid.varies(axis, Location::Face)
        })
    }
}

/// The cells that a chart is drawn from. Its indices start at the first of them.
pub struct Sheet<'a> {
    grid: &'a Grid,
    footprint: &'a Footprint,
    /// The points that are wanted, along the axes where that is not all.
    tile: Window,
    /// Around a tile there are enough that it does not matter how they end.
    cells: Region,
}

impl<'a> Sheet<'a> {
    pub fn new(grid: &'a Grid, footprint: &'a Footprint, tile: Window) -> Sheet<'a> {
        let cells = Axis::ALL.map(|axis| {
            let (all, margin) = (0..grid[axis].cells() as isize, isize::from(FARTHEST) + 1);
            match tile[axis].as_ref().map(|tile| tile.start - margin..tile.end + margin) {
                Some(wide) if grid[axis].topology() == Topology::Periodic => wide,
                Some(wide) => region::overlap(&wide, &all),
                None => all,
            }
        });
        Sheet { grid, footprint, tile, cells }
    }

    /// The part of a chart that is wanted, as small as it can be, and its points.
    pub fn cropped<T: Copy + PartialEq>(&self, mut block: Block<T>) -> Result<(Block<T>, Region)> {
        let mut points = block.shape.map(|len| 0..len as isize);
        for axis in Axis::ALL {
            let Some(tile) = self.tile[axis].as_ref().filter(|_| block.shape[axis] > 1) else {
                continue;
            };
            let start = self.cells[axis].start;
            points[axis] = region::overlap(&region::moved(&points[axis], start), tile);
            let layers = listed(points[axis].clone().map(|point| [(point - start) as usize; 2]))?;
            block = block.paired(axis, &layers, |_, entry, _| entry)?;
        }
        Ok((block.shrunk()?, points))
    }

    pub fn wetness(&self) -> Result<Block<u8>> {
        let mut wetness = self.cells(|fraction| if fraction > 0.0 { OPEN } else { DRY })?;
        for axis in self.faces() {
            wetness = self.between(&wetness, axis, |_, a, b| if a == b { a } else { SHORE })?;
        }
        self.gathered(wetness, u8::max)
    }

    pub fn thickness(&self) -> Result<Block<f64>> {
        let mut water = self.cells(|fraction| fraction)?;
        for axis in self.faces() {
            let least = |_, a: f64, b: f64| if a == 0.0 || b == 0.0 { a + b } else { a.min(b) };
            water = self.between(&water, axis, least)?;
        }
        self.gathered(water, f64::max)?.map(|x| if x == 0.0 { 1.0 } else { x })
    }

    pub fn share(&self, axes: [bool; 3]) -> Result<Block<f64>> {
        // Elsewhere it is the thickness that accounts for partial cells.
        let is_cut = axes[Axis::Z] && self.footprint.location[Axis::Z] == Location::Face;
        let mut share = self.cells(|x| if is_cut { x } else { x.ceil() })?;
        for axis in self.faces().filter(|&axis| !axes[axis]) {
            share = self.between(&share, axis, |_, a, b| a.max(b))?;
        }
        for axis in self.faces().filter(|&axis| axes[axis]) {
            share = self.between(&share, axis, |face, low, high| {
                let face =
                    self.grid.inside(axis, Location::Face, self.cells[axis].start + face as isize);
                let face = face.expect("it is within the walls") as isize;
                let [a, b] = [-1, 0].map(|by| self.grid[axis].spacing(Location::Center, face + by));
                (a * low + b * high) / (a + b)
            })?;
        }
        self.gathered(share, f64::max)
    }

    pub fn reach(&self, axis: Axis) -> Result<Block<u8>> {
        let (wetness, own) = (self.wetness()?, self.footprint.location[axis]);
        let gaps = 0..self.points(axis, own.flipped()) as isize;
        let is_wet = |step: u8| {
            let point = |at| self.inside(axis, own, at + own.flipped().below());
            let pair =
                |gap| Some([point(gap - isize::from(step))?, point(gap + 1 + isize::from(step))?]);
            let pairs: Vec<_> = gaps.clone().map(pair).collect();
            let layers = listed(pairs.iter().map(|pair| pair.unwrap_or_default()))?;
            wetness.paired(axis, &layers, |gap, a, b| {
                u8::from(pairs[gap].is_some() && a.min(b) != DRY)
            })
        };
        let mut reach = is_wet(0)?;
        for step in 1..FARTHEST {
            let pairs = reach.entries.iter_mut().zip(is_wet(step)?.entries);
            pairs.for_each(|(reach, is_wet)| *reach += is_wet & u8::from(*reach == step));
        }
        Ok(reach)
    }

    /// `entry` of each cell's wet fraction, which it never lowers for a greater one.
    fn cells<T: Copy + PartialOrd>(&self, entry: impl Fn(f64) -> T) -> Result<Block<T>> {
        let Some(land) = self.grid.land() else {
            return Ok(Block { shape: [1; 3], entries: vec![entry(1.0)] });
        };
        // A whole axis may be far more than a rank can hold. Where no faces come first, it is gathered on the way.
        let is_gathered = |axis: Axis| {
            let Footprint { location, cells } = self.footprint;
            location[axis] == Location::Reduced
                && cells[axis].is_none()
                && self.faces().next().is_none()
        };
        let mut shape = region::shape(&self.cells);
        [Axis::X, Axis::Y]
            .into_iter()
            .filter(|&axis| is_gathered(axis))
            .for_each(|axis| shape[axis] = 1);
        let len = shape.into_iter().fold(1, usize::saturating_mul);
        let mut entries = list_for(len)?;
        entries.resize(len, entry(0.0));
        let along = |axis: Axis| {
            let cell = move |index| {
                self.grid.inside(axis, Location::Center, index).expect("it is within the walls")
            };
            self.cells[axis]
                .clone()
                .map(cell)
                .enumerate()
                .map(move |(at, cell)| (at.min(shape[axis] - 1), cell))
        };
        for ((i, x), (j, y)) in along(Axis::X).flat_map(|x| along(Axis::Y).map(move |y| (x, y))) {
            let column = &mut entries[(i * shape[1] + j) * shape[2]..];
            for (run, fraction) in land.runs(x * self.grid[Axis::Y].cells() + y) {
                let new = entry(fraction);
                column[run].iter_mut().filter(|old| **old < new).for_each(|old| *old = new);
            }
        }
        Ok(Block { shape, entries })
    }

    fn faces(&self) -> impl Iterator<Item = Axis> {
        self.footprint.faces(self.grid)
    }

    /// `merge` of each face's index along `axis` and the cells on both sides. A wall has its cell on both.
    fn between<T: Copy + PartialEq>(
        &self,
        cells: &Block<T>,
        axis: Axis,
        merge: impl Fn(usize, T, T) -> T,
    ) -> Result<Block<T>> {
        let around = |face: isize| {
            let cell = |at| self.inside(axis, Location::Center, at);
            [cell(face - 1).unwrap_or(0), cell(face).unwrap_or(self.cells[axis].len() - 1)]
        };
        let faces = if cells.shape[axis] == 1 { 1 } else { self.points(axis, Location::Face) };
        cells.paired(axis, &listed((0..faces as isize).map(around))?, merge)
    }

    fn points(&self, axis: Axis, location: Location) -> usize {
        match self.tile[axis] {
            Some(_) => self.cells[axis].len() + usize::from(location == Location::Face),
            None => self.grid[axis].points(location),
        }
    }

    /// The point that `index` stands for, unless it is beyond an end.
    fn inside(&self, axis: Axis, location: Location, index: isize) -> Option<usize> {
        match self.tile[axis] {
            Some(_) => {
                usize::try_from(index).ok().filter(|&index| index < self.points(axis, location))
            }
            None => self.grid.inside(axis, location, index),
        }
    }

    /// `block`, with the cells along each reduced axis merged.
    fn gathered<T: Copy + PartialEq>(
        &self,
        mut block: Block<T>,
        merge: impl Fn(T, T) -> T,
    ) -> Result<Block<T>> {
        let Footprint { location, cells } = self.footprint;
        for axis in Axis::ALL.into_iter().filter(|&axis| location[axis] == Location::Reduced) {
            let some = cells[axis].as_ref().map(|cells| cells.start as usize..cells.end as usize);
            block = block.merged(axis, some.unwrap_or(0..block.shape[axis]), &merge)?;
        }
        Ok(block)
    }
}
