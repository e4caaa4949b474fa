//! An open file of either format: its variables, their values, and their coordinates.

use super::decode::decode;
use super::{WATER, io_error};
use crate::labelled::{Label, Placement, Role};
use crate::{Coordinate, Grid, room};
use fusile::{Array, Result};
use ndarray::ArrayD;
use netcdf_reader::{NcAttrValue, NcAttribute, NcType, NcVariable};
use std::ops::Range;
use std::path::Path;

/// Where a dataset's numbers come from.
pub trait Source {
    /// The stored numbers in a box of the variable with this name.
    fn read(&self, name: &str, slab: &[Range<usize>]) -> Result<ArrayD<f64>>;

    /// The most numbers that the file could hold, if its format sets a limit.
    fn capacity(&self) -> Option<usize> {
        None
    }
}

/// Zarr's arrays are described in NetCDF's terms too.
pub struct Dataset {
    pub attributes: Vec<NcAttribute>,
    /// Those in groups are named by their paths.
    pub variables: Vec<NcVariable>,
    pub source: Box<dyn Source>,
}

impl Dataset {
    /// A NetCDF file, or a Zarr store if `path` is a directory.
    pub fn open(path: &Path) -> Result<Dataset> {
        let facts = std::fs::File::open(path).and_then(|file| file.metadata()).map_err(io_error)?;
        let mut dataset = if facts.is_dir() {
            crate::zarr::open(path)?
        } else {
            crate::netcdf::open(path, facts.len())?
        };
        let is_numeric =
            |x: &NcType| x.is_primitive() && !matches!(x, NcType::Char | NcType::String);
        dataset.variables.retain(|variable| is_numeric(&variable.dtype));
        Ok(dataset)
    }

    pub fn attribute(&self, name: &str) -> Option<&NcAttrValue> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|found| &found.value)
    }

    pub fn variable(&self, name: &str) -> Option<&NcVariable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// The variable that describes the land of a grid that Fusile wrote.
    pub fn water(&self) -> Option<&NcVariable> {
        self.variable(&self.attribute(WATER)?.as_string()?)
    }

    /// The variables that hold data, and do not just describe others.
    pub fn fields(&self) -> Vec<&NcVariable> {
        let mentioned = |variable| {
            let all = ["coordinates", "bounds", "climatology"].map(|x| self.mentioned(variable, x));
            all.into_iter().flatten().map(|other| &other.name)
        };
        let mut auxiliary: Vec<&String> = self.variables.iter().flat_map(mentioned).collect();
        auxiliary.extend(self.water().map(|water| &water.name));
        let is_field = |variable: &&NcVariable| {
            (variable.ndim() > 0 || variable.attribute("location").is_some())
                && !is_coordinate(variable)
                && !auxiliary.contains(&&variable.name)
        };
        self.variables.iter().filter(is_field).collect()
    }

    /// The part of `variable` that `placement` puts on `grid`.
    pub fn gather(
        &self,
        variable: &NcVariable,
        placement: &Placement,
        grid: &Grid,
    ) -> Result<Array> {
        placement.gather(|slab| {
            grid.array(&Vec::from_iter(slab.iter().map(Range::len)), &self.values(variable, slab)?)
        })
    }

    /// A box of `variable`, row by row: unpacked, and NaN where values are missing.
    fn values(&self, variable: &NcVariable, slab: &[Range<usize>]) -> Result<Vec<f64>> {
        let count = slab.iter().map(Range::len).fold(1, usize::saturating_mul);
        if let Some(capacity) = self.source.capacity().filter(|&capacity| count > capacity) {
            fail!(Format, "'{}' claims {count} values, in {capacity} bytes", variable.name);
        }
        // They are read, widened and listed.
        room::require(count, 3 * size_of::<f64>())?;
        let mut values = self.source.read(&variable.name, slab)?;
        decode(variable, &mut values);
        Ok(values.into_iter().collect())
    }

    pub fn all_values(&self, variable: &NcVariable) -> Result<Vec<f64>> {
        self.values(
            variable,
            &Vec::from_iter(variable.dimensions.iter().map(|x| 0..x.size as usize)),
        )
    }

    /// What each dimension of `variable` is.
    pub fn labels(&self, variable: &NcVariable, for_sphere: bool) -> Result<Vec<Label>> {
        let dimensions = variable.dimensions.iter();
        let own = dimensions.clone().filter_map(|x| self.beside(variable, &x.name));
        let mut describing: Vec<_> = own.filter(|x| is_coordinate(x)).collect();
        let auxiliary = self.mentioned(variable, "coordinates").into_iter().filter(|x| {
            !is_coordinate(x) && (x.ndim() == 1 || described(x).geographic_axis().is_some())
        });
        describing.extend(auxiliary);
        let coordinates = describing.into_iter().map(|x| self.coordinate(x));
        let sizes = Vec::from_iter(dimensions.clone().map(|x| (x.name.clone(), x.size as usize)));
        let mut labels = Label::all(&sizes, &coordinates.collect::<Result<Vec<_>>>()?, for_sphere)?;
        for (label, dimension) in labels.iter_mut().zip(dimensions) {
            if label.role == Role::Unknown && dimension.is_unlimited {
                label.role = Role::Time;
            }
        }
        Ok(labels)
    }

    fn coordinate(&self, variable: &NcVariable) -> Result<Coordinate> {
        let mut coordinate = described(variable);
        if coordinate.role().ok() == Some(Role::Time) {
            return Ok(coordinate);
        }
        coordinate.values = self.all_values(variable)?;
        let has_two_ends =
            |x: &&NcVariable| variable.ndim() == 1 && x.shape() == [variable.shape()[0], 2];
        if let Some(bounds) = self.mentioned(variable, "bounds").into_iter().find(has_two_ends) {
            coordinate.bounds = Some(self.all_values(bounds)?.as_chunks().0.into());
        }
        Ok(coordinate)
    }

    /// The variables that an attribute of `variable` names, as far as they exist.
    pub fn mentioned(&self, variable: &NcVariable, attribute: &str) -> Vec<&NcVariable> {
        let names = text(variable, attribute).unwrap_or_default();
        names.split([' ', ',']).filter_map(|name| self.beside(variable, name)).collect()
    }

    /// The variable with this name in the group of `variable`, or else in the nearest group around it.
    fn beside(&self, variable: &NcVariable, name: &str) -> Option<&NcVariable> {
        let groups = variable.name.rmatch_indices('/').map(|(at, _)| &variable.name[..=at]);
        groups.chain([""]).find_map(|group| self.variable(&format!("{group}{name}")))
    }
}

/// A text attribute, less the terminator that programs in C often leave in it.
pub fn text(variable: &NcVariable, attribute: &str) -> Option<String> {
    Some(variable.attribute(attribute)?.value.as_string()?.trim_end_matches(['\0', ' ']).into())
}

/// `variable` as a coordinate, with no values yet.
pub fn described(variable: &NcVariable) -> Coordinate {
    let dimensions = variable.dimensions.iter().map(|dimension| &dimension.name);
    let bare = Coordinate::new(own_name(variable), []).along(dimensions);
    variable.attributes.iter().fold(bare, |coordinate, NcAttribute { name, .. }| {
        coordinate.attribute(name, &text(variable, name).unwrap_or_default())
    })
}

/// Whether it is named after its only dimension.
pub fn is_coordinate(variable: &NcVariable) -> bool {
    matches!(&variable.dimensions[..], [only] if only.name == own_name(variable))
}

fn own_name(variable: &NcVariable) -> &str {
    variable.name.rsplit('/').next().unwrap_or_default()
}
