//! Zarr stores that xarray understands: directories with a compressed file for each chunk of an array.
//!
//! ```
//! use fusile_fields::zarr::{Reader, Writer};
//! use fusile_fields::{Center, Dimension, Field, Grid};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("run.zarr");
//! let grid = Grid::rectilinear([(); 3].map(|_| Dimension::bounded(4, 0.0..1.0)))?;
//! let c = Field::new(&grid, [Center; 3], 1.0)?;
//! Writer::create(&path, &[("c", &c)])?.append(0.5)?;
//! assert_eq!(Reader::open(&path)?.field("c", -1)?.values()?, c.values()?);
//! # Ok::<(), fusile::Error>(())
//! ```

mod metadata;
mod read;
mod write;

pub use crate::files::{Mode, Reader, Request, Units};
pub(crate) use read::open;

use crate::Field;
use crate::files::{self, io_error};
use fusile::Result;
use std::ops::Range;
use std::path::Path;
use zarrs::array_subset::ArraySubset;
use zarrs::filesystem::FilesystemStore;

/// A Zarr store that gains a record of some fields at each time.
pub type Writer = files::Writer<write::Store>;

/// Writes the present values of `fields`, under these names.
///
/// A store that is already there is replaced once the new one is whole. One that has records, as a
/// [`Writer`] adds them, is refused.
pub fn save(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<()> {
    save_with_units(path, fields, &Units::default())
}

/// Like [`save`], with the units of the fields and the axes.
pub fn save_with_units(
    path: impl AsRef<Path>,
    fields: &[(&str, &Field)],
    units: &Units,
) -> Result<()> {
    files::write::save::<write::Store>(path.as_ref(), fields, units)
}

type Array = zarrs::array::Array<FilesystemStore>;

fn subset(slab: impl IntoIterator<Item = Range<usize>>) -> ArraySubset {
    let ranges = slab.into_iter().map(|range| range.start as u64..range.end as u64);
    ArraySubset::new_with_ranges(&Vec::from_iter(ranges))
}

/// Runs `work`, in which `zarrs` shares chunks among threads, on as many as Fusile may use.
///
/// They end with it. Rayon's global ones would be missing in a process that forks afterwards.
fn on_threads<T: Send>(work: impl Send + FnOnce() -> Result<T>) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(fusile::try_num_threads()?);
    pool.build().map_err(io_error)?.install(work)
}
