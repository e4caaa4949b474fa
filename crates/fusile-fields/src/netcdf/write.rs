//! Writes the 64-bit offset form of classic NetCDF, which every reader knows.

use super::{FORMAT, TIME, dimension_name, fault, word};
use crate::region::Span;
use crate::room::{self, list_for};
use crate::{Axis, Center, Face, Field, Grid, Location};
use fusile::{Array, DType, ErrorKind, Result};
use netcdf_writer::NcAttrValue::{Chars, Doubles, Ints};
use netcdf_writer::{DimensionId, NcFileBuilder, NcWriteOptions, VariableId};
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// Where the header counts the records.
const RECORD_COUNT_OFFSET: u64 = 4;

type Built<T> = std::result::Result<T, netcdf_writer::Error>;

/// Writes the present values of `fields`, under these names, to a new file.
pub fn save(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<()> {
    let path = path.as_ref();
    let mut layout = Layout::of(path, fields, false)?;
    for (values, &variable) in
        snapshot(fields.iter().map(|entry| entry.1))?.iter().zip(&layout.variables)
    {
        // Our copy, and the writer's as it encodes and keeps them.
        room::require(values.len(), 3 * size_of::<f64>())?;
        let written = match values.dtype() {
            DType::Float32 => layout.file.write_variable(variable, &values.try_to_vec::<f32>()?),
            _ => layout.file.write_variable(variable, &values.try_to_vec::<f64>()?),
        };
        written.map_err(|error| fault(ErrorKind::Value, path, error))?;
    }
    layout.create(path).map(drop)
}

/// A file that gains a record of some fields at each time. It is complete after each.
pub struct Writer {
    path: PathBuf,
    file: File,
    fields: Vec<Field>,
    records: u32,
    /// The length of the header and the whole records.
    end: u64,
}

impl Writer {
    /// Starts a new file for `fields`, under these names. They may be expressions.
    pub fn create(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<Writer> {
        let path = path.as_ref();
        let mut file = Layout::of(path, fields, true)?.create(path)?;
        let end = file.stream_position().map_err(|error| fault(ErrorKind::Io, path, error))?;
        let fields = fields.iter().map(|entry| entry.1.clone()).collect();
        Ok(Writer { path: path.into(), file, fields, records: 0, end })
    }

    /// Adds the fields' present values, as those at `time`.
    pub fn append(&mut self, time: f64) -> Result<()> {
        // `netcdf-writer` cannot append, but a record is only its variables' numbers in a row.
        let arrays = snapshot(&self.fields)?;
        let bytes: usize = arrays.iter().map(|values| values.len() * values.dtype().size()).sum();
        let mut record = list_for(size_of_val(&time) + bytes)?;
        record.extend(time.to_be_bytes());
        for values in arrays {
            match values.dtype() {
                DType::Float32 => record
                    .extend(values.try_to_vec::<f32>()?.into_iter().flat_map(f32::to_be_bytes)),
                _ => record
                    .extend(values.try_to_vec::<f64>()?.into_iter().flat_map(f64::to_be_bytes)),
            }
        }
        self.write(&record).map_err(|error| fault(ErrorKind::Io, &self.path, error))
    }

    /// The count comes last, so that a failure leaves the earlier records readable.
    fn write(&mut self, record: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.write_all(record)?;
        self.file.seek(SeekFrom::Start(RECORD_COUNT_OFFSET))?;
        self.file.write_all(&(self.records + 1).to_be_bytes())?;
        (self.records, self.end) = (self.records + 1, self.end + record.len() as u64);
        Ok(())
    }
}

/// The values of `fields`, computed together, in the file's order of axes.
fn snapshot<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Result<Vec<Array>> {
    let values = |field: &Field| Ok(field.values()?.astype(field.grid().dtype()).t());
    let arrays = fields.into_iter().map(values).collect::<Result<Vec<_>>>()?;
    fusile::try_eval(&arrays)?;
    Ok(arrays)
}

/// A file with everything in it but the fields' values.
struct Layout<'a> {
    grid: &'a Grid,
    file: NcFileBuilder,
    dimensions: Vec<(String, DimensionId)>,
    variables: Vec<VariableId>,
}

impl<'a> Layout<'a> {
    fn of(path: &Path, fields: &[(&str, &'a Field)], has_time: bool) -> Result<Layout<'a>> {
        let Some(grid) = fields.first().map(|entry| entry.1.grid()) else {
            fail!(Value, "{}: needs at least one field to write", path.display());
        };
        fields.iter().try_for_each(|entry| entry.1.check_grid("netcdf", grid))?;
        let extents = fields.iter().flat_map(|entry| entry.1.indices()).map(|span| span.len());
        let cells = Axis::ALL.map(|axis| grid[axis].cells());
        // Each coordinate is listed, encoded and kept.
        room::require(
            extents.chain(cells).chain(cells).fold(0, usize::saturating_add),
            3 * size_of::<f64>(),
        )?;
        let mut layout = Layout {
            grid,
            file: NcFileBuilder::new(),
            dimensions: Vec::new(),
            variables: Vec::new(),
        };
        layout.describe(fields, has_time).map_err(|error| fault(ErrorKind::Value, path, error))?;
        Ok(layout)
    }

    fn describe(&mut self, fields: &[(&str, &Field)], has_time: bool) -> Built<()> {
        let time = has_time.then(|| self.file.add_unlimited_dimension(TIME)).transpose()?;
        self.describe_grid()?;
        if let Some(time) = time {
            self.file.add_variable::<f64>(TIME, &[time])?;
        }
        for &(name, field) in fields {
            let (location, indices) = (field.location(), field.indices());
            let mut dimensions = Vec::from_iter(time);
            for axis in Axis::ALL.into_iter().rev().filter(|&axis| field.varies(axis)) {
                dimensions.push(self.dimension(axis, location[axis], indices[axis].clone())?);
            }
            let variable = match self.grid.dtype() {
                DType::Float32 => self.file.add_variable::<f32>(name, &dimensions)?,
                _ => self.file.add_variable::<f64>(name, &dimensions)?,
            };
            self.file.add_variable_attribute(
                variable,
                "location",
                Chars(location.map(word).join(" ")),
            )?;
            self.variables.push(variable);
        }
        Ok(())
    }

    fn describe_grid(&mut self) -> Built<()> {
        let grid = self.grid;
        self.file.add_attribute(FORMAT.0, Ints(vec![FORMAT.1]))?;
        self.file.add_attribute("grid_dtype", Chars(grid.dtype().to_string()))?;
        if let Some(radius) = grid.radius() {
            self.file.add_attribute("grid_radius", Doubles(vec![radius]))?;
        }
        for axis in Axis::ALL {
            let (dimension, ends) = (&grid[axis], grid[axis].interval());
            self.file
                .add_attribute(format!("{axis}_topology"), Chars(word(dimension.topology())))?;
            if !grid.varies(axis, Center) {
                continue;
            }
            let spacing = if dimension.is_regular() { "regular" } else { "stretched" };
            self.file.add_attribute(format!("{axis}_spacing"), Chars(spacing.into()))?;
            self.file
                .add_attribute(format!("{axis}_interval"), Doubles(vec![ends.start, ends.end]))?;
            for location in [Center, Face] {
                self.dimension(axis, location, 0..dimension.points(location) as isize)?;
            }
        }
        Ok(())
    }

    /// The dimension with these points, which is added with its coordinates if it is new.
    fn dimension(&mut self, axis: Axis, location: Location, span: Span) -> Built<DimensionId> {
        let (cells, mut name) = (&self.grid[axis], dimension_name(axis, location));
        let is_whole = span == (0..cells.points(location) as isize);
        if !is_whole {
            name += &format!("_{}_{}", span.start, span.end);
        }
        if let Some(known) = self.dimensions.iter().find(|known| known.0 == name) {
            return Ok(known.1);
        }
        let dimension = self.file.add_dimension(&name, span.len() as u64)?;
        let variable = self.file.add_variable::<f64>(&name, &[dimension])?;
        let coordinates: Vec<f64> = span.map(|index| cells.coordinate(location, index)).collect();
        self.file.write_variable(variable, &coordinates)?;

        let mut attribute =
            |name: &str, value| self.file.add_variable_attribute(variable, name, value);
        // xgcm allows an axis only one dimension at each location.
        if is_whole {
            attribute("axis", Chars(axis.to_string().to_uppercase()))?;
        }
        if is_whole && location == Face {
            attribute("c_grid_axis_shift", Doubles(vec![-0.5]))?;
        }
        if self.grid.radius().is_some() && axis != Axis::Z {
            attribute("units", Chars(["degrees_east", "degrees_north"][axis as usize].into()))?;
        }
        self.dimensions.push((name, dimension));
        Ok(dimension)
    }

    fn create(&self, path: &Path) -> Result<File> {
        let io = |error: &dyn std::fmt::Display| fault(ErrorKind::Io, path, error);
        let mut file = BufWriter::new(File::create(path).map_err(|error| io(&error))?);
        self.file.write(&mut file, NcWriteOptions::offset64()).map_err(|error| io(&error))?;
        file.into_inner().map_err(|error| io(&error))
    }
}
