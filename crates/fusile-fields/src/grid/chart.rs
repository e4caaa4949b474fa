//! What land and walls mean for the points at each location, worked out once on the host.
//!
//! A chart has one entry for each point. It shrinks to one along any axis over which it is constant,
//! so a cliff costs a kernel no more than a map does, and open water costs nothing.

use super::Grid;
use super::block::Block;
use crate::region::{Patch, Region, Window};
use crate::room::listed;
use crate::{Axis, Location, Topology};
use fusile::{Array, Padding, Result};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

/// The wetness of a point that has land on all sides.
pub const DRY: u8 = 0;
/// The wetness of a point between land and water.
pub const SHORE: u8 = 1;
/// The wetness of a point that has water on all sides.
pub const OPEN: u8 = 2;

/// No stencil of Fusile's own reaches farther to one side.
const FARTHEST: u8 = 4;

/// Sections that keep moving must not fill memory with charts.
const MOST_CHARTS: usize = 256;

pub(super) type Charts = Mutex<FxHashMap<(Chart, Footprint), Option<Array>>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Chart {
    /// [`DRY`], [`SHORE`] or [`OPEN`].
    Wetness,
    /// The wet fraction of the height of a point's cell: the least among the wet cells around it.
    /// Under land it is 1, so that nothing divides by zero.
    Thickness,
    /// How much of a face's cell is in the water, along the axes of an integral.
    Share([bool; 3]),
    /// For each gap between two points along an axis, how many in a row on both sides touch water
    /// and are within the walls.
    Reach(Axis),
}

/// The cells that a field's points stand among.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Footprint {
    pub location: [Location; 3],
    /// Along a reduced axis, the cells that it sums up, if not all. It is as wet as the wettest.
    pub cells: Window,
}

impl Grid {
    /// `chart` over `region`, which may reach beyond walls. It is `None` if it says nothing: all points are
    /// open, or whole, or in full reach.
    pub(crate) fn chart(
        &self,
        chart: Chart,
        footprint: &Footprint,
        region: &Region,
    ) -> Result<Option<Patch>> {
        let is_silent = match chart {
            Chart::Thickness => {
                !self.has_partial_cells() || footprint.location[Axis::Z] != Location::Center
            }
            Chart::Share(axes) => {
                self.land().is_none() || !self.faces(footprint).any(|axis| axes[axis])
            }
            Chart::Wetness => self.land().is_none(),
            Chart::Reach(_) => false,
        };
        if is_silent {
            return Ok(None);
        }
        let mut charts = self.0.2.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (chart, footprint.clone());
        if !charts.contains_key(&key) {
            if charts.len() == MOST_CHARTS {
                charts.clear();
            }
            charts.insert(key.clone(), self.draw(chart, footprint)?);
        }
        let Some(array) = charts[&key].clone() else { return Ok(None) };
        drop(charts);
        let own = Axis::ALL.map(|axis| 0..array.shape()[axis as usize] as isize);
        let padding = Axis::ALL.map(|axis| match self[axis].topology() {
            Topology::Periodic => Padding::Wrap,
            _ => Padding::Edge,
        });
        Patch { array, region: own }.padded(region, padding).map(Some)
    }

    fn draw(&self, chart: Chart, footprint: &Footprint) -> Result<Option<Array>> {
        let bytes = |block: Block<u8>, silent| {
            let Block { shape, entries } = block.shrunk()?;
            let array = || Array::try_from_slice(shape, &entries)?.try_to_device(self.device());
            (entries != [silent]).then(array).transpose()
        };
        let fractions = |block: Block<f64>| {
            let Block { shape, entries } = block.shrunk()?;
            (entries != [1.0]).then(|| self.array(&shape, &entries)).transpose()
        };
        match chart {
            Chart::Wetness => bytes(self.wetness(footprint)?, OPEN),
            Chart::Reach(axis) => bytes(self.reach(footprint, axis)?, FARTHEST),
            Chart::Thickness => fractions(self.thickness(footprint)?),
            Chart::Share(axes) => fractions(self.share(footprint, axes)?),
        }
    }

    fn wetness(&self, footprint: &Footprint) -> Result<Block<u8>> {
        let mut wetness = self.cells(|fraction| if fraction > 0.0 { OPEN } else { DRY })?;
        for axis in self.faces(footprint) {
            wetness = self.between(&wetness, axis, |_, a, b| if a == b { a } else { SHORE })?;
        }
        gathered(wetness, footprint, u8::max)
    }

    fn thickness(&self, footprint: &Footprint) -> Result<Block<f64>> {
        let mut water = self.cells(|fraction| fraction)?;
        for axis in self.faces(footprint) {
            let least = |_, a: f64, b: f64| if a == 0.0 || b == 0.0 { a + b } else { a.min(b) };
            water = self.between(&water, axis, least)?;
        }
        gathered(water, footprint, f64::max)?.map(|x| if x == 0.0 { 1.0 } else { x })
    }

    fn share(&self, footprint: &Footprint, axes: [bool; 3]) -> Result<Block<f64>> {
        // Elsewhere it is the thickness that accounts for partial cells.
        let is_cut = axes[Axis::Z] && footprint.location[Axis::Z] == Location::Face;
        let mut share = self.cells(|x| if is_cut { x } else { x.ceil() })?;
        for axis in self.faces(footprint).filter(|&axis| !axes[axis]) {
            share = self.between(&share, axis, |_, a, b| a.max(b))?;
        }
        for axis in self.faces(footprint).filter(|&axis| axes[axis]) {
            share = self.between(&share, axis, |face, low, high| {
                let [a, b] =
                    [-1, 0].map(|by| self[axis].spacing(Location::Center, face as isize + by));
                (a * low + b * high) / (a + b)
            })?;
        }
        gathered(share, footprint, f64::max)
    }

    fn reach(&self, footprint: &Footprint, axis: Axis) -> Result<Block<u8>> {
        let (wetness, own) = (self.wetness(footprint)?, footprint.location[axis]);
        let gaps = 0..self[axis].points(own.flipped()) as isize;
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

    /// `entry` of each cell's wet fraction.
    fn cells<T: Copy>(&self, entry: impl Fn(f64) -> T) -> Result<Block<T>> {
        let (shape, water) =
            self.land().map_or(([1; 3], &[1.0][..]), |land| (self.size(), &land.water));
        Ok(Block { shape, entries: listed(water.iter().map(|&x| entry(x)))? })
    }

    fn faces(&self, footprint: &Footprint) -> impl Iterator<Item = Axis> {
        let is_face = |&axis: &Axis| {
            footprint.location[axis] == Location::Face && self.varies(axis, Location::Face)
        };
        Axis::ALL.into_iter().filter(is_face)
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
            [cell(face - 1).unwrap_or(0), cell(face).unwrap_or(self[axis].cells() - 1)]
        };
        let faces = if cells.shape[axis] == 1 { 1 } else { self[axis].points(Location::Face) };
        cells.paired(axis, &listed((0..faces as isize).map(around))?, merge)
    }

    /// The point that `index` stands for, unless it is beyond a wall.
    pub(super) fn inside(&self, axis: Axis, location: Location, index: isize) -> Option<usize> {
        let points = self[axis].points(location) as isize;
        match self[axis].topology() {
            _ if (0..points).contains(&index) => Some(index as usize),
            Topology::Periodic => Some(index.rem_euclid(points) as usize),
            _ => None,
        }
    }
}

/// `block`, with the cells along each reduced axis of `footprint` merged.
fn gathered<T: Copy + PartialEq>(
    mut block: Block<T>,
    footprint: &Footprint,
    merge: impl Fn(T, T) -> T,
) -> Result<Block<T>> {
    for axis in Axis::ALL.into_iter().filter(|&axis| footprint.location[axis] == Location::Reduced)
    {
        let some =
            footprint.cells[axis].as_ref().map(|cells| cells.start as usize..cells.end as usize);
        block = block.merged(axis, some.unwrap_or(0..block.shape[axis]), &merge)?;
    }
    Ok(block)
}
