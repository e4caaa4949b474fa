//! What land and walls mean for the points at each location, worked out once on the host.
//!
//! A chart has one entry for each point. It shrinks to one along any axis over which it is constant,
//! so a cliff costs a kernel no more than a map does, and open water costs nothing.

use super::Grid;
use crate::location::with;
use crate::region::{Patch, Region, Window};
use crate::room::list_for;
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

    /// The number of each cell's body of water, and how many there are. Land has the number after the last.
    pub(crate) fn basins(&self) -> Result<(Vec<u32>, u32)> {
        const UNSEEN: u32 = u32::MAX;
        let water = self.cells(|fraction| fraction > 0.0)?;
        let (mut basins, mut count) = (water.map(|_| UNSEEN)?, 0);
        let mut frontier = Vec::new();
        for source in Block::<()>::indices(water.shape) {
            let mut visit = |cell, frontier: &mut Vec<_>| {
                let at = water.position(cell);
                if water.entries[at] && basins.entries[at] == UNSEEN {
                    basins.entries[at] = count;
                    frontier.push(cell);
                }
            };
            visit(source, &mut frontier);
            let is_new = !frontier.is_empty();
            while let Some(cell) = frontier.pop() {
                for (axis, step) in Axis::ALL.into_iter().flat_map(|axis| [(axis, -1), (axis, 1)]) {
                    let next = self.inside(axis, Location::Center, cell[axis] as isize + step);
                    next.into_iter().for_each(|next| visit(with(cell, axis, next), &mut frontier));
                }
            }
            count += u32::from(is_new);
        }
        Ok((basins.map(|basin| basin.min(count))?.entries, count))
    }

    fn draw(&self, chart: Chart, footprint: &Footprint) -> Result<Option<Array>> {
        let bytes = |block: Block<u8>, silent| {
            let array = |x: Block<u8>| Array::try_from_slice(x.shape, &x.entries);
            let placed = |x| array(x)?.try_to_device(self.device());
            block.shrunk(silent)?.map(placed).transpose()
        };
        let fractions = |block: Block<f64>| {
            block.shrunk(1.0)?.map(|x| self.array(&x.shape, &x.entries)).transpose()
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
        wetness.gathered(footprint, u8::max)
    }

    fn thickness(&self, footprint: &Footprint) -> Result<Block<f64>> {
        let mut water = self.cells(|fraction| fraction)?;
        for axis in self.faces(footprint) {
            let least = |_, a: f64, b: f64| if a == 0.0 || b == 0.0 { a + b } else { a.min(b) };
            water = self.between(&water, axis, least)?;
        }
        water.gathered(footprint, f64::max)?.map(|x| if x == 0.0 { 1.0 } else { x })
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
                let [a, b] = [face - 1, face].map(|at| self[axis].spacing(Location::Center, at));
                (a * low + b * high) / (a + b)
            })?;
        }
        share.gathered(footprint, f64::max)
    }

    fn reach(&self, footprint: &Footprint, axis: Axis) -> Result<Block<u8>> {
        let (wetness, own) = (self.wetness(footprint)?, footprint.location[axis]);
        let shape = with(wetness.shape, axis, self[axis].points(own.flipped()));
        Block::from_fn(shape, |gap| {
            let below = gap[axis] as isize + own.flipped().below();
            let is_wet = |at| {
                self.inside(axis, own, at).is_some_and(|at| wetness.get(with(gap, axis, at)) != DRY)
            };
            let steps = 0..FARTHEST as isize;
            steps.take_while(|step| is_wet(below - step) && is_wet(below + 1 + step)).count() as u8
        })
    }

    /// `entry` of each cell's wet fraction.
    fn cells<T: Copy>(&self, entry: impl Fn(f64) -> T) -> Result<Block<T>> {
        let (shape, water) =
            self.land().map_or(([1; 3], &[1.0][..]), |land| (self.size(), &land.water));
        Ok(Block { shape, entries: crate::room::listed(water.iter().map(|&x| entry(x)))? })
    }

    fn faces(&self, footprint: &Footprint) -> impl Iterator<Item = Axis> {
        let is_face = |&axis: &Axis| {
            footprint.location[axis] == Location::Face && self.varies(axis, Location::Face)
        };
        Axis::ALL.into_iter().filter(is_face)
    }

    /// `merge` of each face's index along `axis` and the cells on both sides. A wall has its cell on both.
    fn between<T: Copy>(
        &self,
        cells: &Block<T>,
        axis: Axis,
        merge: impl Fn(isize, T, T) -> T,
    ) -> Result<Block<T>> {
        let faces = if cells.shape[axis] == 1 { 1 } else { self[axis].points(Location::Face) };
        Block::from_fn(with(cells.shape, axis, faces), |at| {
            let face = at[axis] as isize;
            let [low, high] =
                [face - 1, face].map(|cell| self.inside(axis, Location::Center, cell));
            let cell =
                |index: Option<_>| cells.get(with(at, axis, index.expect("a face has a cell")));
            merge(face, cell(low.or(high)), cell(high.or(low)))
        })
    }

    /// The point that `index` stands for, unless it is beyond a wall.
    fn inside(&self, axis: Axis, location: Location, index: isize) -> Option<usize> {
        let points = self[axis].points(location) as isize;
        match self[axis].topology() {
            _ if (0..points).contains(&index) => Some(index as usize),
            Topology::Periodic => Some(index.rem_euclid(points) as usize),
            _ => None,
        }
    }
}

/// An array on the host, which broadcasts along the axes where it has one entry.
struct Block<T> {
    shape: [usize; 3],
    entries: Vec<T>,
}

impl<T: Copy> Block<T> {
    fn indices([x, y, z]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
        (0..x).flat_map(move |i| (0..y).flat_map(move |j| (0..z).map(move |k| [i, j, k])))
    }

    fn from_fn(shape: [usize; 3], entry: impl Fn([usize; 3]) -> T) -> Result<Block<T>> {
        let mut entries = list_for(shape.iter().product())?;
        Self::indices(shape).for_each(|at| entries.push(entry(at)));
        Ok(Block { shape, entries })
    }

    fn map<U>(&self, function: impl Fn(T) -> U) -> Result<Block<U>> {
        let entries = crate::room::listed(self.entries.iter().map(|&x| function(x)))?;
        Ok(Block { shape: self.shape, entries })
    }

    fn position(&self, [i, j, k]: [usize; 3]) -> usize {
        let [x, y, z] = self.shape;
        (i.min(x - 1) * y + j.min(y - 1)) * z + k.min(z - 1)
    }

    fn get(&self, at: [usize; 3]) -> T {
        self.entries[self.position(at)]
    }

    /// It, with the cells along each reduced axis of `footprint` merged.
    fn gathered(mut self, footprint: &Footprint, merge: fn(T, T) -> T) -> Result<Block<T>> {
        for axis in Axis::ALL.into_iter().filter(|&k| footprint.location[k] == Location::Reduced) {
            let cells = footprint.cells[axis].clone().unwrap_or(0..self.shape[axis] as isize);
            self = Block::from_fn(with(self.shape, axis, 1), |at| {
                let entries = cells.clone().map(|cell| self.get(with(at, axis, cell as usize)));
                entries.reduce(merge).expect("a footprint has cells")
            })?;
        }
        Ok(self)
    }

    /// It, with one entry along the axes over which it is constant, unless all are `silent`.
    fn shrunk(self, silent: T) -> Result<Option<Block<T>>>
    where
        T: PartialEq,
    {
        let shape = Axis::ALL.map(|axis| {
            let is_same = |at| self.get(at) == self.get(with(at, axis, 0));
            if Self::indices(self.shape).all(is_same) { 1 } else { self.shape[axis] }
        });
        let block =
            if shape == self.shape { self } else { Block::from_fn(shape, |at| self.get(at))? };
        Ok((block.entries != [silent]).then_some(block))
    }
}
