//! NetCDF files and Zarr stores.

use super::callback::detached;
use super::field::Field;
use super::grid::Grid;
use crate::error::Result;
use fusile_fields::files::{self, Mode, Request};
use fusile_fields::{Axis, netcdf, zarr};
use pyo3::prelude::*;
use std::path::PathBuf;

type Named<'py> = Vec<(String, Bound<'py, Field>)>;

fn borrowed<'a>(fields: &'a Named) -> Vec<(&'a str, &'a fusile_fields::Field)> {
    fields.iter().map(|(name, field)| (&**name, &field.get().0)).collect()
}

/// The units of each name, and the calendar.
#[derive(FromPyObject)]
struct Units(Vec<(String, String)>, Option<String>);

impl Units {
    fn build(self) -> files::Units {
        let units =
            self.0.iter().fold(files::Units::default(), |all, (name, units)| all.of(name, units));
        self.1.iter().fold(units, |units, calendar| units.calendar(calendar))
    }
}

#[pyclass(name = "_Writer", module = "fusile._core")]
pub struct Writer(Format);

enum Format {
    NetCdf(netcdf::Writer),
    Zarr(zarr::Writer),
}

#[pymethods]
impl Writer {
    #[new]
    fn new(
        is_zarr: bool,
        path: PathBuf,
        fields: Named,
        units: Units,
        mode: &str,
    ) -> Result<Writer> {
        let mode = match mode {
            "x" => Mode::Create,
            "a" => Mode::Append,
            "w" => Mode::Overwrite,
            _ => raise!(PyValueError, "a writer's mode is 'x', 'a' or 'w', not '{mode}'"),
        };
        let (fields, units) = (borrowed(&fields), units.build());
        let open = || match is_zarr {
            true => zarr::Writer::with_units(path, &fields, mode, &units).map(Format::Zarr),
            false => netcdf::Writer::with_units(path, &fields, mode, &units).map(Format::NetCdf),
        };
        detached(open).map(Writer)
    }

    #[staticmethod]
    fn save(is_zarr: bool, path: PathBuf, fields: Named, units: Units) -> Result<()> {
        let (fields, units) = (borrowed(&fields), units.build());
        detached(|| match is_zarr {
            true => zarr::save_with_units(path, &fields, &units),
            false => netcdf::save_with_units(path, &fields, &units),
        })
    }

    fn append(&mut self, time: f64) -> Result<()> {
        detached(|| match &mut self.0 {
            Format::NetCdf(writer) => writer.append(time),
            Format::Zarr(writer) => writer.append(time),
        })
    }

    fn rewind(&mut self, time: f64) -> Result<()> {
        detached(|| match &mut self.0 {
            Format::NetCdf(writer) => writer.rewind(time),
            Format::Zarr(writer) => writer.rewind(time),
        })
    }
}

/// What a user says of a dimension.
#[derive(FromPyObject)]
enum Choice {
    Index(isize),
    Axis(String),
}

#[pyclass(frozen, name = "_Reader", module = "fusile._core")]
pub struct Reader(files::Reader);

#[pymethods]
impl Reader {
    #[new]
    fn new(path: PathBuf, device: Option<&str>) -> Result<Reader> {
        let reader = files::Reader::open(path)?;
        Ok(Reader(match crate::arguments::device(device)? {
            Some(device) => reader.with_device(device)?,
            None => reader,
        }))
    }

    fn grid(&self) -> Result<Grid> {
        detached(|| self.0.try_grid().cloned()).map(Grid)
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.names()?)
    }

    fn units(&self, name: &str) -> Result<Option<String>> {
        Ok(self.0.units(name)?)
    }

    fn times(&self) -> Result<Vec<f64>> {
        Ok(self.0.times()?)
    }

    fn time_units(&self) -> Result<Option<String>> {
        Ok(self.0.time_units()?)
    }

    fn dates(&self) -> Result<Vec<String>> {
        Ok(self.0.dates()?)
    }

    fn field(
        &self,
        name: &str,
        record: isize,
        grid: Option<&Grid>,
        dimensions: Vec<(String, Choice)>,
    ) -> Result<Field> {
        let mut request = grid.iter().fold(Request::record(record), |own, grid| own.on(&grid.0));
        for (name, choice) in &dimensions {
            request = match choice {
                Choice::Index(index) => request.index(name, *index),
                Choice::Axis(axis) => match &**axis {
                    "x" => request.axis(name, Axis::X),
                    "y" => request.axis(name, Axis::Y),
                    "z" => request.axis(name, Axis::Z),
                    "-z" => request.depth(name),
                    _ => raise!(PyValueError, "an axis is 'x', 'y', 'z' or '-z', not '{axis}'"),
                },
            };
        }
        detached(|| self.0.field(name, request)).map(Field)
    }
}
