//! NetCDF files: any program's to read, and ones that xarray and xgcm understand to write.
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

mod header;
mod read;
mod write;

pub use crate::files::{Mode, Reader, Request, Units};
pub(crate) use read::open;

use crate::{Field, files};
use fusile::Result;
use std::path::Path;

/// A classic NetCDF file that gains a record of some fields at each time.
pub type Writer = files::Writer<write::Classic>;

/// Writes the present values of `fields`, under these names.
///
/// A file that is already there is replaced in one step, so it is left whole if saving fails. One
/// that has records, as a [`Writer`] adds them, is refused.
pub fn save(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<()> {
    save_with_units(path, fields, &Units::default())
}

/// Like [`save`], with the units of the fields and the axes.
pub fn save_with_units(
    path: impl AsRef<Path>,
    fields: &[(&str, &Field)],
    units: &Units,
) -> Result<()> {
    files::write::save::<write::Classic>(path.as_ref(), fields, units)
}
