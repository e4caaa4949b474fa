//! Grids: three axes of cells, in a box or on a sphere.

mod basins;
mod block;
pub(crate) mod chart;
mod columns;
mod dimension;
mod land;
mod metric;
mod sheet;
mod split;

pub use dimension::{Dimension, Topology};
pub use land::Cells;
pub(crate) use metric::Measure;
pub use metric::Metric;
pub use split::Partition;

use crate::room::listed;
use crate::{Axis, Location};
use fusile::{Array, DType, Device, Result};
use std::fmt;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

/// The cells that fields live on, with the dtype and the device of those fields. Indexing it by an
/// [`Axis`] gives a [`Dimension`]. Cloning it is O(1).
///
/// ```
/// use fusile::DType;
/// use fusile_fields::{Axis::Z, Dimension, Face, Grid, Topology::Bounded};
///
/// let depths = Dimension::stretched(Bounded, [-8.0, -4.0, -2.0, 0.0]);
/// let grid = Grid::rectilinear([Dimension::periodic(64, 0.0..1.0), Dimension::flat(), depths])?;
/// let grid = grid.with_dtype(DType::Float32)?;
/// assert_eq!((grid[Z].points(Face), grid[Z].spacing(Face, 1)), (4, 3.0));
/// # Ok::<(), fusile::Error>(())
/// ```
#[derive(Clone)]
pub struct Grid(Arc<Shared>);

/// A grid, and what has been worked out from it.
struct Shared {
    description: Description,
    tables: metric::Tables,
    charts: chart::Charts,
    digest: OnceLock<u64>,
}

#[derive(Clone, PartialEq)]
struct Description {
    dimensions: [Dimension; 3],
    radius: Option<f64>,
    dtype: DType,
    device: Device,
    land: Option<Arc<columns::Columns>>,
    split: Option<Arc<split::Split>>,
}

impl Grid {
    /// The Earth's mean radius, in metres.
    pub const EARTH_RADIUS: f64 = 6.371e6;

    /// A box, whose fields are `Float64` and on the default device.
    pub fn rectilinear(dimensions: [Dimension; 3]) -> Result<Grid> {
        Grid::checked(dimensions, None)
    }

    /// Longitude and latitude in degrees, and height, on a thin shell of this radius.
    pub fn latitude_longitude(dimensions: [Dimension; 3], radius: f64) -> Result<Grid> {
        let grid = Grid::checked(dimensions, Some(radius))?;
        let (longitude, latitude) = (&grid[Axis::X], &grid[Axis::Y]);
        if !(radius > 0.0 && radius.is_finite()) {
            fail!(Value, "grid: the radius must be positive and finite, not {radius}");
        }
        if longitude.length() > 360.0 * (1.0 + 1e-12) {
            fail!(Value, "grid: longitude can span 360 degrees, not {}", longitude.length());
        }
        if latitude.topology() == Topology::Periodic {
            fail!(Value, "grid: latitude cannot be periodic");
        }
        let std::ops::Range { start, end } = latitude.interval();
        if start < -90.0 || end > 90.0 {
            fail!(Value, "grid: latitude must lie from -90 to 90 degrees, not {start} to {end}");
        }
        Ok(grid)
    }

    /// The same cells, for fields of `Float32` or `Float64`.
    pub fn with_dtype(&self, dtype: DType) -> Result<Grid> {
        if !matches!(dtype, DType::Float32 | DType::Float64) {
            fail!(Type, "grid: the dtype must be float32 or float64, not {dtype}");
        }
        self.recast(Description { dtype, ..self.0.description.clone() })
    }

    /// The same cells, for fields on `device`.
    pub fn with_device(&self, device: Device) -> Result<Grid> {
        let device = Array::scalar(false).try_to_device(device)?.device();
        self.recast(Description { device, ..self.0.description.clone() })
    }

    /// The dtype of its fields, apart from those of truth values.
    pub fn dtype(&self) -> DType {
        self.0.description.dtype
    }

    /// The device that its fields are on.
    pub fn device(&self) -> Device {
        self.0.description.device
    }

    /// The sphere's radius, if it is on one.
    pub fn radius(&self) -> Option<f64> {
        self.0.description.radius
    }

    fn checked(dimensions: [Dimension; 3], radius: Option<f64>) -> Result<Grid> {
        Axis::ALL.into_iter().try_for_each(|axis| dimensions[axis].check(axis))?;
        let device = Array::try_zeros((), DType::Bool)?.device();
        Ok(Grid::of(Description {
            dimensions,
            radius,
            dtype: DType::Float64,
            device,
            land: None,
            split: None,
        }))
    }

    fn of(description: Description) -> Grid {
        let (tables, charts, digest) = Default::default();
        Grid(Arc::new(Shared { description, tables, charts, digest }))
    }

    /// Whether a field at `location` can vary along `axis`.
    pub(crate) fn varies(&self, axis: Axis, location: Location) -> bool {
        location != Location::Reduced && self[axis].topology() != Topology::Flat
    }

    /// `value` as an array with no axes.
    pub(crate) fn scalar(&self, value: f64) -> Array {
        match self.dtype() {
            DType::Float32 => Array::scalar(value as f32),
            _ => Array::scalar(value),
        }
    }

    /// `values` in an array of its dtype, on its device.
    pub(crate) fn array(&self, shape: &[usize], values: &[f64]) -> Result<Array> {
        // Rounding here spares a device that has no `Float64`.
        let rounded = || listed(values.iter().map(|&value| value as f32));
        let array = match self.dtype() {
            DType::Float32 => Array::try_from_slice(shape, &rounded()?)?,
            _ => Array::try_from_slice(shape, values)?,
        };
        array.try_to_device(self.device())
    }

    /// A user's array, made one of its own.
    pub(crate) fn adopt(&self, array: &Array) -> Result<Array> {
        let array = match array.dtype() {
            DType::Bool => array.clone(),
            dtype if dtype.is_complex() => {
                fail!(Type, "a field's values must be real, not {dtype}")
            }
            _ => array.astype(self.dtype()),
        };
        array.try_to_device(self.device())
    }
}

impl Index<Axis> for Grid {
    type Output = Dimension;

    fn index(&self, axis: Axis) -> &Dimension {
        &self.0.description.dimensions[axis]
    }
}

impl PartialEq for Grid {
    fn eq(&self, other: &Grid) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.description == other.0.description
    }
}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Grid(")?;
        for axis in Axis::ALL {
            let (topology, cells) = (self[axis].topology(), self[axis].cells());
            let std::ops::Range { start, end } = self[axis].interval();
            let kind = if self[axis].is_regular() { "" } else { " stretched" };
            match topology {
                Topology::Flat => write!(f, "{axis}: Flat, ")?,
                _ => write!(f, "{axis}: {cells}{kind} {topology:?} from {start} to {end}, ")?,
            }
        }
        if let Some(radius) = self.radius() {
            write!(f, "radius {radius}, ")?;
        }
        if let Some(land) = self.land() {
            write!(f, "{} cells of land, ", land.dry_cells())?;
        }
        if self.is_split() {
            write!(f, "{} by {} ranks, ", self.ranks_along(Axis::X), self.ranks_along(Axis::Y))?;
        }
        write!(f, "{} on {})", self.dtype(), self.device())
    }
}
