//! NetCDF files.

use super::callback::detached;
use super::field::Field;
use super::grid::Grid;
use crate::error::Result;
use fusile_fields::netcdf;
use pyo3::prelude::*;
use std::path::PathBuf;

type Named<'py> = Vec<(String, Bound<'py, Field>)>;

fn borrowed<'a>(fields: &'a Named) -> Vec<(&'a str, &'a fusile_fields::Field)> {
    fields.iter().map(|(name, field)| (&**name, &field.get().0)).collect()
}

#[pyclass(name = "_Writer", module = "fusile._core")]
pub struct Writer(netcdf::Writer);

#[pymethods]
impl Writer {
    #[new]
    fn new(path: PathBuf, fields: Named, mode: &str) -> Result<Writer> {
        let mode = match mode {
            "x" => netcdf::Mode::Create,
            "a" => netcdf::Mode::Append,
            "w" => netcdf::Mode::Overwrite,
            _ => raise!(PyValueError, "NetCDFWriter: mode is 'x', 'a' or 'w', not '{mode}'"),
        };
        Ok(Writer(netcdf::Writer::open(path, &borrowed(&fields), mode)?))
    }

    #[staticmethod]
    fn save(path: PathBuf, fields: Named) -> Result<()> {
        let fields = borrowed(&fields);
        detached(|| netcdf::save(path, &fields))
    }

    fn append(&mut self, time: f64) -> Result<()> {
        detached(|| self.0.append(time))
    }
}

#[pyclass(frozen, name = "_Reader", module = "fusile._core")]
pub struct Reader(netcdf::Reader);

#[pymethods]
impl Reader {
    #[new]
    fn new(path: PathBuf, device: Option<&str>) -> Result<Reader> {
        let reader = netcdf::Reader::open(path)?;
        let device = crate::arguments::device(device)?.unwrap_or(reader.grid().device());
        Ok(Reader(reader.with_device(device)?))
    }

    fn grid(&self) -> Grid {
        Grid(self.0.grid().clone())
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.names()?)
    }

    fn times(&self) -> Result<Vec<f64>> {
        Ok(self.0.times()?)
    }

    fn field(&self, name: &str, record: isize) -> Result<Field> {
        detached(|| self.0.field(name, record)).map(Field)
    }
}
