//! What land and walls mean for the points at each location, worked out once on the host.
//!
//! A chart has one entry for each point. It shrinks to one along any axis over which it is constant,
//! so a cliff costs a kernel no more than a map does, and open water costs nothing.

use super::Grid;
use super::block::Block;
use super::sheet::Sheet;
use crate::region::{self, Patch, Region, Span, Window};
use crate::{Axis, Location, Topology};
use fusile::{Array, Padding, Result};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

use super::sheet::FARTHEST;
pub use super::sheet::{DRY, Footprint, OPEN, SHORE};

/// How many of its neighbours' points a rank's charts have.
const MARGIN: isize = 8;

/// Sections that keep moving must not fill memory with charts.
const MOST_CHARTS: usize = 256;

pub(super) type Charts = Mutex<FxHashMap<(Chart, Footprint, Window), Option<Patch>>>;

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
                self.land().is_none() || !footprint.faces(self).any(|axis| axes[axis])
            }
            Chart::Wetness => self.land().is_none(),
            Chart::Reach(_) => false,
        };
        if is_silent || region::is_empty(region) {
            return Ok(None);
        }
        let tile = Axis::ALL.map(|axis| self.tile(axis, footprint, &region[axis]));
        let mut charts = self.0.charts.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (chart, footprint.clone(), tile.clone());
        if !charts.contains_key(&key) {
            if charts.len() == MOST_CHARTS {
                charts.clear();
            }
            charts.insert(key.clone(), self.draw(chart, footprint, tile)?);
        }
        let Some(patch) = charts[&key].clone() else { return Ok(None) };
        drop(charts);
        let padding = Axis::ALL.map(|axis| match self[axis].topology() {
            Topology::Periodic => Padding::Wrap,
            _ => Padding::Edge,
        });
        patch.padded(region, padding).map(Some)
    }

    /// The points along `axis` of a chart that has those that are `wanted`, unless it has all. On a split axis they are
    /// the rank's own and a margin, so that one chart serves most stencils.
    fn tile(&self, axis: Axis, footprint: &Footprint, wanted: &Span) -> Option<Span> {
        let cells = self[axis].cells() as isize;
        let own = self.span_at(axis, self.place(self.rank(), axis), &(0..cells));
        let tile = region::hull(&(own.start - MARGIN..own.end + MARGIN), wanted);
        (self.is_split_along(axis) && footprint.location[axis] != Location::Reduced).then_some(tile)
    }

    fn draw(&self, chart: Chart, footprint: &Footprint, tile: Window) -> Result<Option<Patch>> {
        let sheet = Sheet::new(self, footprint, tile);
        let bytes = |block: Block<u8>, silent| {
            let (Block { shape, entries }, region) = sheet.cropped(block)?;
            let array = || Array::try_from_slice(shape, &entries)?.try_to_device(self.device());
            (entries != [silent]).then(|| Ok(Patch { array: array()?, region })).transpose()
        };
        let fractions = |block: Block<f64>| {
            let (Block { shape, entries }, region) = sheet.cropped(block)?;
            (entries != [1.0])
                .then(|| Ok(Patch { array: self.array(&shape, &entries)?, region }))
                .transpose()
        };
        match chart {
            Chart::Wetness => bytes(sheet.wetness()?, OPEN),
            Chart::Reach(axis) => bytes(sheet.reach(axis)?, FARTHEST),
            Chart::Thickness => fractions(sheet.thickness()?),
            Chart::Share(axes) => fractions(sheet.share(axes)?),
        }
    }
}
