//! NetCDF files that xarray and xgcm understand.
//!
//! ```
//! use fusile_fields::netcdf::{Reader, Writer};
//! use fusile_fields::{Center, Dimension, Field, Grid, dz};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("run.nc");
//! let grid = Grid::rectilinear([(); 3].map(|_| Dimension::bounded(4, 0.0..1.0)))?;
//! let c = Field::new(&grid, [Center; 3], 1.0)?;
//! let mut output = Writer::create(&path, &[("c", &c), ("slope", &dz(&c))])?;
//! for step in 0..3 {
//!     c.set(2.0 * &c)?;
//!     output.append(0.1 * f64::from(step))?;
//! }
//!
//! let file = Reader::open(&path)?;
//! assert_eq!(file.times()?, [0.0, 0.1, 0.2]);
//! assert_eq!(file.field("c", -1)?.values()?, c.values()?);
//! # Ok::<(), fusile::Error>(())
//! ```

mod decode;
mod layout;
mod read;
mod write;

pub use read::Reader;
pub use write::{Mode, Writer, save};

use crate::{Axis, Location};
use fusile::{Error, ErrorKind};
use std::fmt::Display;
use std::path::Path;

/// The attribute that holds the version of the layout, and the latest version.
const FORMAT: (&str, i32) = ("fusile_fields_format", 1);

const TIME: &str = "time";

/// The name of the dimension that has all the points at `location`.
fn dimension_name(axis: Axis, location: Location) -> String {
    format!("{axis}_{}", word(location))
}

/// How a file spells a location or a topology.
fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn fault(kind: ErrorKind, path: &Path, cause: impl Display) -> Error {
    Error::new(kind, format_args!("{}: {cause}", path.display()))
}
