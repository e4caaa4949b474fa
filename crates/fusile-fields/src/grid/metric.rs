//! Lengths, areas and volumes.
//!
//! On both kinds of grid each is a product of factors that vary along one axis. A factor is a
//! scalar on a regular axis, and otherwise a short table, so no metric takes a pass over memory. Only
//! partial cells add a [chart](super::chart).

use super::Grid;
use super::chart::{Chart, Footprint};
use crate::location::with;
use crate::region::{Region, Span, WHOLE};
use crate::room::listed;
use crate::{Axis, Location};
use fusile::{Array, Result};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

/// Windows that keep moving must not fill memory with tables.
const MOST_TABLES: usize = 256;

pub(super) type Tables = Mutex<FxHashMap<(Factor, Axis, Location, Span), Array>>;

/// A quantity of the grid itself. As an operand, it is taken at the location of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The length of a point's own cell along an axis.
    Spacing(Axis),
    /// The area of that cell across an axis.
    Area(Axis),
    /// The volume of that cell.
    Volume,
    /// The coordinate along an axis.
    Coordinate(Axis),
    /// The point's index along an axis.
    Index(Axis),
}

/// The length, area or volume that a point's cell has along some axes.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Measure {
    pub axes: [bool; 3],
    /// Whether the half of a face's cell that lies beyond a wall or in land is left out.
    pub is_clipped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Factor {
    Coordinate,
    Index,
    /// A cell's width: a length, but for longitude an angle.
    Width {
        is_clipped: bool,
    },
    InverseWidth,
    /// The radius of a circle of latitude.
    Circle,
    InverseCircle,
    /// The area of a band of latitude, for each radian of longitude.
    Band {
        is_clipped: bool,
    },
}

impl Grid {
    pub(crate) fn metric(
        &self,
        metric: Metric,
        at: [Location; 3],
        region: &Region,
    ) -> Result<Array> {
        let axes = match metric {
            Metric::Coordinate(axis) => return self.factor(Factor::Coordinate, axis, at, region),
            Metric::Index(axis) => return self.factor(Factor::Index, axis, at, region),
            Metric::Spacing(axis) => with([false; 3], axis, true),
            Metric::Area(axis) => with([true; 3], axis, false),
            Metric::Volume => [true; 3],
        };
        let footprint = Footprint { location: at, cells: WHOLE };
        self.measure(Measure { axes, is_clipped: false }, &footprint, region)
    }

    pub(crate) fn measure(
        &self,
        of: Measure,
        footprint: &Footprint,
        region: &Region,
    ) -> Result<Array> {
        let (Measure { axes, is_clipped }, at) = (of, footprint.location);
        let narrows = self.radius().is_some() && axes[Axis::X];
        let factors = Axis::ALL.into_iter().filter_map(|axis| {
            let factor = match axis {
                Axis::Y if narrows && axes[axis] => Factor::Band { is_clipped },
                Axis::Y if narrows => Factor::Circle,
                _ => axes[axis].then_some(Factor::Width { is_clipped })?,
            };
            Some(self.factor(factor, axis, at, region))
        });
        let charts = [(axes[Axis::Z], Chart::Thickness), (is_clipped, Chart::Share(axes))];
        let fractions =
            charts.into_iter().filter(|&(applies, _)| applies).filter_map(|(_, chart)| {
                Some(self.chart(chart, footprint, region).transpose()?.map(|patch| patch.array))
            });
        factors
            .chain(fractions)
            .reduce(|a, b| a?.try_mul(b?))
            .unwrap_or_else(|| Ok(self.scalar(1.0)))
    }

    /// What turns a difference along `axis` into a derivative.
    pub(crate) fn inverse_spacing(
        &self,
        axis: Axis,
        at: [Location; 3],
        region: &Region,
    ) -> Result<Array> {
        let inverse = self.factor(Factor::InverseWidth, axis, at, region)?;
        if axis == Axis::X && self.radius().is_some() {
            return inverse.try_mul(self.factor(Factor::InverseCircle, Axis::Y, at, region)?);
        }
        Ok(inverse)
    }

    /// The width of a point's cell along `axis`: a length, but for longitude an angle.
    pub(crate) fn width(&self, axis: Axis, location: Location, index: isize) -> f64 {
        self.entry(Factor::Width { is_clipped: false }, axis, location, index)
    }

    /// The factor of a cell's volume that varies along `axis`.
    pub(crate) fn bulk(&self, axis: Axis, cell: isize) -> f64 {
        match (axis, self.radius()) {
            (Axis::Y, Some(_)) => {
                self.entry(Factor::Band { is_clipped: false }, axis, Location::Center, cell)
            }
            _ => self.width(axis, Location::Center, cell),
        }
    }

    /// The factor of the area across `axis` that varies along it.
    pub(crate) fn girth(&self, axis: Axis, face: isize) -> f64 {
        match (axis, self.radius()) {
            (Axis::Y, Some(_)) => self.entry(Factor::Circle, axis, Location::Face, face),
            _ => 1.0,
        }
    }

    /// What turns a second derivative by [width](Self::width) along `x` into the Laplacian's term, in a row of `y`.
    pub(crate) fn narrowing(&self, row: isize) -> f64 {
        let circle = |_| self.entry(Factor::Circle, Axis::Y, Location::Center, row);
        let ratio = |circle| {
            self.width(Axis::Y, Location::Center, row) / (circle * self.bulk(Axis::Y, row))
        };
        self.radius().map(circle).map_or(1.0, ratio)
    }

    fn factor(
        &self,
        factor: Factor,
        axis: Axis,
        at: [Location; 3],
        region: &Region,
    ) -> Result<Array> {
        let (dimension, location, span) = (&self[axis], at[axis], region[axis].clone());
        let is_uniform = match factor {
            Factor::Coordinate | Factor::Index => !self.varies(axis, location),
            Factor::Width { is_clipped: true } if dimension.is_wall(location, 0) => false,
            Factor::Width { .. } | Factor::InverseWidth => dimension.is_regular(),
            _ => dimension.topology() == super::Topology::Flat,
        };
        if is_uniform {
            return Ok(self.scalar(self.entry(factor, axis, location, 0)));
        }
        if location == Location::Reduced {
            fail!(
                Value,
                "the grid's cells change size along {axis}, where this field has no location. \
                 Reduce along {axis} last."
            );
        }
        let mut tables = self.0.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (factor, axis, location, span.clone());
        if let Some(table) = tables.get(&key) {
            return Ok(table.clone());
        }
        let entries = listed(span.map(|at| self.entry(factor, axis, location, at)))?;
        let table = self.array(&with([1; 3], axis, entries.len()), &entries)?;
        if tables.len() == MOST_TABLES {
            tables.clear();
        }
        tables.insert(key, table.clone());
        Ok(table)
    }

    fn entry(&self, factor: Factor, axis: Axis, location: Location, index: isize) -> f64 {
        let (dimension, radius) = (&self[axis], self.radius().unwrap_or(1.0));
        let inverse = |factor| self.entry(factor, axis, location, index).recip();
        let is_halved = |is_clipped| is_clipped && dimension.is_wall(location, index);
        match factor {
            Factor::Coordinate => dimension.coordinate(location, index),
            Factor::Index => index as f64,
            Factor::Width { is_clipped } => {
                let inside = if is_halved(is_clipped) { 0.5 } else { 1.0 };
                let width = inside * dimension.spacing(location, index);
                match (axis, self.radius()) {
                    (Axis::X, Some(_)) => width.to_radians(),
                    (Axis::Y, Some(_)) => radius * width.to_radians(),
                    _ => width,
                }
            }
            Factor::InverseWidth => inverse(Factor::Width { is_clipped: false }),
            Factor::Circle => radius * dimension.coordinate(location, index).to_radians().cos(),
            Factor::InverseCircle => inverse(Factor::Circle),
            Factor::Band { is_clipped } => {
                let limits = if is_halved(is_clipped) { dimension.interval() } else { -90.0..90.0 };
                let edges = match location {
                    _ if !self.varies(axis, location) => [-0.5, 0.5],
                    _ => dimension.share(location, index),
                };
                let [south, north] = edges.map(|x| x.clamp(limits.start, limits.end).to_radians());
                radius * radius * (north.sin() - south.sin())
            }
        }
    }
}
