//! Fields on staggered grids: write the mathematics, and get one kernel.
//!
//! A [`Field`] lives at the centres or the faces of a [`Grid`]'s cells along each axis. Expressions
//! of fields infer their own locations, interpolate where they must, and honour each stored field's
//! boundary conditions. Their [values](Field::values) are a lazy [`fusile::Array`].
//!
//! ```
//! use fusile_fields::{Axis::*, Center, Dimension, Face, Field, Formula, Grid, dx, dz};
//!
//! let (side, depth) = (Dimension::periodic(16, 0.0..1.0), Dimension::bounded(8, -1.0..0.0));
//! let grid = Grid::rectilinear([side.clone(), side, depth])?;
//! let u = Field::new(&grid, [Face, Center, Center], Formula::new(|[_, _, z]| 3.0 * z))?;
//!
//! let strain = dx(&u).pow(2) + dz(&u).pow(2);
//! assert_eq!(strain.location(), [Center; 3]);
//! assert_eq!(strain.average([X, Y])?.values()?.to_vec::<f64>()[..2], [4.5, 9.0]);
//! # Ok::<(), fusile::Error>(())
//! ```
//!
//! # Errors
//!
//! Most functions return a [`fusile::Result`]. The notation of formulas (operators, [`dx`] and
//! [`Field::sqrt`] and their like) panics instead, on fields of different grids or of windows that do not
//! meet. [`Operation::apply`] and [`Field::derivative`] return those errors.

#![forbid(unsafe_code)]

/// Returns an error of this [`fusile::ErrorKind`], with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err(fusile::Error::new(fusile::ErrorKind::$kind, format_args!($($message)+)))
    };
}

mod advection;
mod boundary;
mod calculus;
mod deal;
mod diffusion;
mod elementwise;
mod field;
pub mod files;
mod fold;
mod grid;
mod guard;
mod halo;
mod labelled;
mod location;
mod lower;
pub mod netcdf;
mod notation;
mod operand;
mod poisson;
mod reduce;
mod region;
mod relocate;
mod room;
mod shore;
mod stencil;
mod storage;
mod surface;
pub mod zarr;

pub use advection::{
    EARTH_ROTATION, Scheme, advection, coriolis, coriolis_parameter, vector_invariant,
};
pub use boundary::{Condition, Side};
pub use calculus::{divergence, horizontal_divergence, laplacian, vorticity};
pub use diffusion::diffuse_vertically;
pub use elementwise::Operation;
pub use field::Field;
pub use grid::{Cells, Dimension, Grid, Metric, Partition, Topology};
pub use labelled::{Coordinate, Labelled};
pub use location::Location::{Center, Face, Reduced};
pub use location::{Axis, Location};
pub use notation::{dx, dy, dz};
pub use operand::{Formula, Operand};
pub use poisson::{Convergence, Poisson};
pub use reduce::{Over, Statistic};
pub use shore::{Shore, drag};
pub use storage::Options;
pub use surface::FreeSurface;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/fields.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/field-files.md")]
struct FilesManual;
