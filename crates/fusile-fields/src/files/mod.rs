//! Reading and writing fields, as far as that is the same for [NetCDF](crate::netcdf) and
//! [Zarr](crate::zarr).
//!
//! Both hold named variables along named dimensions, with attributes. So a format supplies only a
//! way to read a box of a variable, and a way to store records.

pub(crate) mod dataset;
mod decode;
pub(crate) mod layout;
mod read;
mod stored_grid;
mod time;
pub(crate) mod together;
pub(crate) mod values;
pub(crate) mod write;

pub use layout::Units;
pub use read::{Reader, Request};
pub use write::{Mode, Writer};

use fusile::{Error, ErrorKind};
use std::fmt::Display;

/// The attribute that holds the version of the layout, and the latest version.
pub(crate) const FORMAT: (&str, i32) = ("fusile_fields_format", 1);

pub(crate) const TIME: &str = "time";

/// The attribute that a grid with land has. It names the variable that holds each cell's water.
const WATER: &str = "grid_water";

/// The name of the dimension that has all the points at `location`.
fn dimension_name(axis: crate::Axis, location: crate::Location) -> String {
    format!("{axis}_{}", word(location))
}

/// How a file spells a location or a topology.
fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// The one of `choices` that a file spells so.
fn named<T: Copy + std::fmt::Debug>(choices: &[T], name: &str) -> Option<T> {
    choices.iter().copied().find(|&choice| word(choice) == name)
}

/// The result of `work`, whose errors then say what they are about.
fn about<T>(subject: impl Display, work: impl FnOnce() -> fusile::Result<T>) -> fusile::Result<T> {
    work().map_err(|error| Error::new(error.kind(), format_args!("{subject}: {error}")))
}

pub(crate) fn io_error(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, cause)
}

pub(crate) fn format_error(cause: impl Display) -> Error {
    Error::new(ErrorKind::Format, cause)
}
