//! Reads fields back, also from files that other tools have added to, reordered or packed.

use super::decode::decoded;
use super::{FORMAT, TIME, dimension_name, fault, word};
use crate::room;
use crate::{Axis, Center, Dimension, Face, Field, Grid, Location, Options, Reduced, Topology};
use fusile::{Array, DType, Device, Error, ErrorKind, Result};
use netcdf_reader::{NcAttrValue, NcDimension, NcFile, NcSliceInfo, NcSliceInfoElem, NcVariable};
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// How far packing or single precision may have moved a coordinate, as a share of the spacing there.
const ROUNDING: f64 = 1e-3;

/// A file of fields. It is not kept open, so a run can go on adding records to it.
pub struct Reader {
    path: PathBuf,
    grid: Grid,
}

impl Reader {
    /// Reads the grid of the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Reader> {
        let path = path.as_ref();
        Ok(Reader { path: path.into(), grid: Open::new(path)?.grid()? })
    }

    /// With its grid and its fields on `device`.
    pub fn with_device(self, device: Device) -> Result<Reader> {
        Ok(Reader { grid: self.grid.with_device(device)?, ..self })
    }

    /// The grid of its fields.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The names of its fields.
    pub fn names(&self) -> Result<Vec<String>> {
        Open::new(&self.path)?.names()
    }

    /// The time of each record, of which [`save`](super::save) writes none.
    pub fn times(&self) -> Result<Vec<f64>> {
        let open = Open::new(&self.path)?;
        if open.file.variable(TIME).is_ok() { open.numbers(TIME) } else { Ok(Vec::new()) }
    }

    /// A stored field, with default boundary conditions, that has the values of `name` in one
    /// `record`. A negative one counts from the end, and a field with no time has just one.
    pub fn field(&self, name: &str, record: isize) -> Result<Field> {
        let open = Open::new(&self.path)?;
        let Some(variable) = open.file.variable(name).ok().filter(|variable| is_field(variable))
        else {
            fail!(
                Value,
                "{}: has no field '{name}', only {:?}",
                self.path.display(),
                open.names()?
            );
        };
        let dimensions = variable.dimensions();
        let time = dimensions.iter().position(|dimension| dimension.name == TIME);
        let records = time.map_or(1, |at| dimensions[at].size) as isize;
        if !(-records..records).contains(&record) {
            fail!(
                Index,
                "{}: '{name}' has {records} records, so none is number {record}",
                self.path.display()
            );
        }
        let mut slice = NcSliceInfo::all(dimensions.len());
        if let Some(at) = time {
            slice.selections[at] = NcSliceInfoElem::Index(record.rem_euclid(records) as u64);
        }

        // A flat axis has no dimension to say where the field is.
        let noted = variable
            .attribute("location")
            .and_then(|note| note.value.as_string())
            .unwrap_or_default();
        let mut location = Axis::ALL.map(|axis| {
            let noted =
                named(&[Face, Reduced], noted.split(' ').nth(axis as usize).unwrap_or_default());
            if self.grid.varies(axis, Center) { Reduced } else { noted.unwrap_or(Center) }
        });
        let (mut options, mut axes) = (Options::named(name), Vec::new());
        for dimension in dimensions.iter().filter(|dimension| dimension.name != TIME) {
            let Some((axis, place)) =
                place_of(&dimension.name).filter(|place| !axes.contains(&place.0))
            else {
                return Err(open.bad(format!(
                    "'{name}' has the dimension '{}', which is not one of its grid's axes",
                    dimension.name
                )));
            };
            let indices = open.indices(&dimension.name, &self.grid[axis], place)?;
            if indices != (0..self.grid[axis].points(place) as isize) {
                options = options.window(axis, indices);
            }
            location[axis] = place;
            axes.push(axis);
        }

        open.require_room(dimensions.iter().filter(|dimension| dimension.name != TIME))?;
        let (shape, values) =
            decoded(&open.file, variable, &slice).map_err(|error| open.bad(error))?;
        axes.extend(Axis::ALL.into_iter().filter(|axis| !axes.contains(axis)).collect::<Vec<_>>());
        let shape = [0, 1, 2].map(|at| shape.get(at).copied().unwrap_or(1));
        let array: Array = self.grid.array(&shape, &values)?;
        let places: Vec<usize> = axes.into_iter().map(|axis| axis as usize).collect();
        Field::with(&self.grid, location, array.try_move_axes([0, 1, 2], places)?, options)
    }
}

fn is_field(variable: &NcVariable) -> bool {
    let is_on_grid =
        variable.dimensions().iter().any(|dimension| place_of(&dimension.name).is_some());
    !variable.is_coordinate_variable() && (is_on_grid || variable.attribute("location").is_some())
}

fn place_of(dimension: &str) -> Option<(Axis, Location)> {
    let mut places = Axis::ALL.into_iter().flat_map(|axis| [(axis, Center), (axis, Face)]);
    places.find(|&(axis, location)| dimension.starts_with(&dimension_name(axis, location)))
}

fn named<T: Copy + std::fmt::Debug>(choices: &[T], name: &str) -> Option<T> {
    choices.iter().copied().find(|&choice| word(choice) == name)
}

struct Open<'a> {
    path: &'a Path,
    bytes: u64,
    file: NcFile,
}

impl Open<'_> {
    fn new(path: &Path) -> Result<Open<'_>> {
        let facts = std::fs::File::open(path).and_then(|file| file.metadata());
        let bytes = facts.map_err(|error| fault(ErrorKind::Io, path, error))?.len();
        let unreadable = |error| {
            let cause = format!(
                "is not a whole classic NetCDF file ({error}). If it is NetCDF-4, save it again, in \
                 xarray with format=\"NETCDF3_64BIT\"."
            );
            fault(ErrorKind::Format, path, cause)
        };
        Ok(Open { path, bytes, file: NcFile::open(path).map_err(unreadable)? })
    }

    fn bad(&self, cause: impl Display) -> Error {
        fault(ErrorKind::Format, self.path, cause)
    }

    fn attribute<T>(&self, name: &str, read: impl FnOnce(&NcAttrValue) -> Option<T>) -> Result<T> {
        let value =
            self.file.global_attribute(name).ok().and_then(|attribute| read(&attribute.value));
        value.ok_or_else(|| {
            self.bad(format!(
                "lacks a valid attribute '{name}', which Fusile writes to describe the grid"
            ))
        })
    }

    /// Checks that a variable with these dimensions could be in the file, and fits in memory as it is
    /// read, unpacked and converted.
    fn require_room<'d>(&self, dimensions: impl Iterator<Item = &'d NcDimension>) -> Result<()> {
        let count = dimensions.fold(1u64, |count, dimension| count.saturating_mul(dimension.size));
        if count > self.bytes {
            let bytes = self.bytes;
            return Err(self.bad(format!("claims {count} values, but has only {bytes} bytes")));
        }
        room::require(count as usize, 3 * size_of::<f64>())
    }

    fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        let variable = self.file.variable(name).map_err(|error| self.bad(error))?;
        self.require_room(variable.dimensions().iter())?;
        let all = NcSliceInfo::all(variable.dimensions().len());
        Ok(decoded(&self.file, variable, &all).map_err(|error| self.bad(error))?.1)
    }

    fn names(&self) -> Result<Vec<String>> {
        let variables = self.file.variables().map_err(|error| self.bad(error))?;
        Ok(variables
            .iter()
            .filter(|variable| is_field(variable))
            .map(|variable| variable.name.clone())
            .collect())
    }

    fn grid(&self) -> Result<Grid> {
        let version = self.attribute(FORMAT.0, NcAttrValue::as_f64)?;
        if version > FORMAT.1.into() {
            return Err(
                self.bad(format!("has format {version}, which needs a later version of Fusile"))
            );
        }
        let [x, y, z] = Axis::ALL.map(|axis| self.dimension(axis));
        let dtype = self.attribute("grid_dtype", |value| DType::from_name(&value.as_string()?))?;
        let grid = match self.attribute("grid_radius", NcAttrValue::as_f64) {
            Ok(radius) => Grid::latitude_longitude([x?, y?, z?], radius),
            Err(_) => Grid::rectilinear([x?, y?, z?]),
        };
        grid.and_then(|grid| grid.with_dtype(dtype))
            .map_err(|error| fault(error.kind(), self.path, error))
    }

    fn dimension(&self, axis: Axis) -> Result<Dimension> {
        let topologies = [Topology::Periodic, Topology::Bounded, Topology::Flat];
        let topology = self.attribute(&format!("{axis}_topology"), |value| {
            named(&topologies, &value.as_string()?)
        })?;
        if topology == Topology::Flat {
            return Ok(Dimension::flat());
        }
        let [start, end] = self
            .attribute(&format!("{axis}_interval"), |value| value.as_f64_vec()?.try_into().ok())?;
        let name = dimension_name(axis, Face);
        let mut faces = self.numbers(&name)?;
        faces.extend((topology == Topology::Periodic).then_some(end));
        // The attribute has the ends exactly, even if the coordinates were rounded.
        if let Some(last) = faces.len().checked_sub(1).filter(|&last| last > 0) {
            for (at, inner, exact) in [(0, 1, start), (last, last - 1, end)] {
                if (faces[at] - exact).abs() < ROUNDING * (faces[inner] - exact).abs() {
                    faces[at] = exact;
                }
            }
        }
        let dimension = match &*self
            .attribute(&format!("{axis}_spacing"), NcAttrValue::as_string)?
        {
            "regular" => Dimension::regular(topology, faces.len().saturating_sub(1), start..end),
            _ => Dimension::stretched(topology, faces),
        };
        if dimension.cells() == 0 || dimension.interval() != (start..end) {
            return Err(
                self.bad(format!("'{name}' no longer has all the faces from {start} to {end}"))
            );
        }
        self.indices(&name, &dimension, Face)?;
        Ok(dimension)
    }

    /// Which of the points of `cells` the coordinates of the dimension `name` are.
    fn indices(
        &self,
        name: &str,
        cells: &Dimension,
        location: Location,
    ) -> Result<std::ops::Range<isize>> {
        let (coordinates, count) = (self.numbers(name)?, cells.cells() as isize);
        let is_at = |index, coordinate: &f64| {
            (coordinate - cells.coordinate(location, index)).abs()
                < ROUNDING * cells.spacing(location, index)
        };
        let fits = |first: &isize| (*first..).zip(&coordinates).all(|(index, x)| is_at(index, x));
        match (-count..=2 * count).find(fits) {
            Some(first) => Ok(first..first + coordinates.len() as isize),
            None => Err(self.bad(format!(
                "the coordinates of '{name}' are not consecutive points of the file's grid"
            ))),
        }
    }
}
