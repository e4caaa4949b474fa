//! A file's dimensions, coordinates and attributes, and the form of classic NetCDF that holds them.

use super::{FORMAT, TIME, dimension_name, fault, word};
use crate::region::Span;
use crate::room;
use crate::{Axis, Center, Face, Field, Grid, Location};
use fusile::{DType, ErrorKind, Result};
use netcdf_writer::NcAttrValue::{Chars, Doubles, Ints};
use netcdf_writer::{DimensionId, NcFileBuilder, NcWriteOptions, VariableId};
use std::io::{self, Write};
use std::path::Path;

/// The most bytes of a variable, or of one record of it, in the form with 64-bit offsets.
const CDF2_VARIABLE_BYTES: usize = (1 << 32) - 4;

type Built<T> = std::result::Result<T, netcdf_writer::Error>;

/// A file with everything in it but the fields' values.
pub struct Layout<'a> {
    grid: &'a Grid,
    pub file: NcFileBuilder,
    dimensions: Vec<(String, DimensionId)>,
    pub variables: Vec<VariableId>,
    /// Whether it needs the form with 64-bit sizes, which fewer programs read.
    pub is_cdf5: bool,
}

impl<'a> Layout<'a> {
    pub fn of(path: &Path, fields: &[(&str, &'a Field)], has_time: bool) -> Result<Layout<'a>> {
        let Some(grid) = fields.first().map(|entry| entry.1.grid()) else {
            fail!(Value, "{}: needs at least one field to write", path.display());
        };
        fields.iter().try_for_each(|entry| entry.1.check_grid("netcdf", grid))?;
        let extents = fields.iter().flat_map(|entry| entry.1.indices()).map(|span| span.len());
        let cells = Axis::ALL.map(|axis| grid[axis].cells());
        let coordinates = extents.chain(cells).chain(cells).fold(0, usize::saturating_add);
        // Each coordinate is listed, encoded and kept.
        room::require(coordinates, 3 * size_of::<f64>())?;
        let largest = fields
            .iter()
            .map(|entry| bytes_of(entry.1))
            .fold(coordinates * size_of::<f64>(), usize::max);
        let mut layout = Layout {
            grid,
            file: NcFileBuilder::new(),
            dimensions: Vec::new(),
            variables: Vec::new(),
            is_cdf5: largest > CDF2_VARIABLE_BYTES,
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

    /// Writes the file, with the values that have been given to its variables.
    pub fn write(&self, sink: &mut dyn Write) -> io::Result<()> {
        let options =
            if self.is_cdf5 { NcWriteOptions::cdf5() } else { NcWriteOptions::offset64() };
        self.file.write(sink, options).map(drop).map_err(io::Error::other)
    }
}

/// The size of a field's values in a file.
pub fn bytes_of(field: &Field) -> usize {
    field.shape().into_iter().fold(field.grid().dtype().size(), usize::saturating_mul)
}
