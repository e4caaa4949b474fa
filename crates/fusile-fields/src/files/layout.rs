//! The dimensions, variables and attributes of a file of fields, in either format.

use super::values::Values;
use super::{FORMAT, TIME, WATER, dimension_name, time, word};
use crate::region::{Region, Span};
use crate::{Axis, Center, Face, Field, Grid, Location, room};
use fusile::ranks::label;
use fusile::{DType, Result};
use netcdf_reader::NcAttrValue::{self, Chars, Doubles, Floats, Ints};
use std::collections::BTreeMap;

/// The units of what a file holds, as the CF conventions spell them.
///
/// ```
/// use fusile_fields::files::Units;
///
/// let units = Units::default().of("u", "m/s").of("z", "m").time("days since 2000-01-01").calendar("noleap");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Units {
    by_name: BTreeMap<String, String>,
    calendar: Option<String>,
}

impl Units {
    /// With the `units` of the field `name`, or of the axis `x`, `y` or `z`.
    pub fn of(mut self, name: &str, units: &str) -> Units {
        self.by_name.insert(name.into(), units.into());
        self
    }

    /// With the units of the times, which are dates if these are like `seconds since 2000-01-01`.
    pub fn time(self, units: &str) -> Units {
        self.of(TIME, units)
    }

    /// With those dates in this calendar, such as `noleap` or `360_day`, instead of the standard one.
    pub fn calendar(self, calendar: &str) -> Units {
        Units { calendar: Some(calendar.into()), ..self }
    }

    fn check(&self, fields: &[(&str, &Field)]) -> Result<()> {
        let is_known = |name: &str| {
            ["x", "y", "z", TIME].contains(&name) || fields.iter().any(|entry| entry.0 == name)
        };
        if let Some(name) = self.by_name.keys().find(|name| !is_known(name)) {
            fail!(Value, "there are units for '{name}', which is neither a field nor an axis");
        }
        match self.by_name.get(TIME).and_then(|units| units.split_once(" since ")) {
            // Any unit of time will do, though only some can be read back as dates.
            Some((_, epoch)) => {
                time::reference(&format!("days since {epoch}"), self.calendar.as_deref()).map(drop)
            }
            None if self.calendar.is_some() => {
                fail!(Value, "a calendar needs time units like 'days since 2000-01-01'")
            }
            None => Ok(()),
        }
    }
}

pub type Attributes = Vec<(String, NcAttrValue)>;

pub struct Layout {
    pub grid: Grid,
    pub attributes: Attributes,
    /// Their names and lengths. Time has none.
    pub dimensions: Vec<(String, usize)>,
    pub variables: Vec<Variable>,
}

pub struct Variable {
    pub name: String,
    pub dtype: DType,
    /// Indices into the layout's, the slowest first.
    pub dimensions: Vec<usize>,
    pub attributes: Attributes,
    pub contents: Contents,
}

pub enum Contents {
    Coordinates(Vec<f64>),
    /// Values that are written once, and not yet computed.
    Fixed(Values),
    /// Values for each time, which is its first dimension.
    Records,
}

impl Variable {
    pub fn has_records(&self) -> bool {
        matches!(self.contents, Contents::Records)
    }
}

impl Layout {
    /// For a record of `fields` at each time, or else for their present values.
    ///
    /// Files from earlier versions can gain records only while this gives them the same layout.
    pub fn of(fields: &[(&str, &Field)], units: &Units, has_time: bool) -> Result<Layout> {
        let Some(grid) = fields.first().map(|entry| entry.1.grid()) else {
            fail!(Value, "needs at least one field to write");
        };
        fields.iter().try_for_each(|entry| entry.1.check_grid("write", grid))?;
        units.check(fields)?;
        if let Some(ranks) = grid.communicator() {
            ranks.agree_on(label(Vec::from_iter(
                fields.iter().map(|(name, field)| (name, field.0.digest)),
            )));
        }
        let extents = fields.iter().flat_map(|entry| entry.1.indices()).map(|span| span.len());
        let cells = Axis::ALL.map(|axis| grid[axis].cells());
        let coordinates = extents.chain(cells).chain(cells).fold(0, usize::saturating_add);
        // Each coordinate is listed, encoded and kept.
        room::require(coordinates, 4 * size_of::<f64>())?;

        let dimensions = Vec::from_iter(has_time.then(|| (TIME.into(), 0)));
        let layout = Layout {
            grid: grid.clone(),
            attributes: Vec::new(),
            dimensions,
            variables: Vec::new(),
        };
        let mut builder = Builder { grid, units, layout };
        builder.describe_grid()?;
        if has_time {
            builder.add_time();
        }
        for &(name, field) in fields {
            builder.add_field(name, field, has_time)?;
        }
        let variables = &builder.layout.variables;
        if let Some(at) = (1..variables.len())
            .find(|&at| variables[..at].iter().any(|x| x.name == variables[at].name))
        {
            fail!(Value, "two variables would be called '{}'", variables[at].name);
        }
        Ok(builder.layout)
    }

    /// The lengths of the dimensions of `variable`, with 1 for time.
    pub fn shape(&self, variable: &Variable) -> Vec<usize> {
        let len = |(n, &at): (usize, &usize)| {
            if n == 0 && variable.has_records() { 1 } else { self.dimensions[at].1 }
        };
        variable.dimensions.iter().enumerate().map(len).collect()
    }

    /// The size of `variable`, or of one record of it.
    pub fn bytes(&self, variable: &Variable) -> usize {
        self.shape(variable).into_iter().fold(variable.dtype.size(), usize::saturating_mul)
    }
}

struct Builder<'a> {
    grid: &'a Grid,
    units: &'a Units,
    layout: Layout,
}

impl Builder<'_> {
    fn describe_grid(&mut self) -> Result<()> {
        let grid = self.grid;
        let mut attributes = vec![(FORMAT.0.into(), Ints(vec![FORMAT.1]))];
        attributes.push(text("grid_dtype", grid.dtype().to_string()));
        attributes
            .extend(grid.radius().map(|radius| ("grid_radius".into(), Doubles(vec![radius]))));
        for axis in Axis::ALL {
            let (dimension, ends) = (&grid[axis], grid[axis].interval());
            attributes.push(text(&format!("{axis}_topology"), word(dimension.topology())));
            if !grid.varies(axis, Center) {
                continue;
            }
            let spacing = if dimension.is_regular() { "regular" } else { "stretched" };
            attributes.push(text(&format!("{axis}_spacing"), spacing));
            attributes.push((format!("{axis}_interval"), Doubles(vec![ends.start, ends.end])));
            for location in [Center, Face] {
                self.dimension(axis, location, 0..dimension.points(location) as isize);
            }
        }
        attributes.extend((!self.units.by_name.is_empty()).then(|| text("Conventions", "CF-1.8")));
        if grid.has_land() {
            attributes.push(text(WATER, WATER));
            let variable = Variable {
                name: WATER.into(),
                dtype: grid.dtype(),
                dimensions: self.dimensions([Center; 3], grid.interior([Center; 3])),
                attributes: vec![text("long_name", "wet fraction of the cell's height")],
                contents: Contents::Fixed(Values::of_water(grid)?),
            };
            self.layout.variables.push(variable);
        }
        self.layout.attributes = attributes;
        Ok(())
    }

    fn add_time(&mut self) {
        let mut attributes = Vec::from_iter(self.units_of(TIME));
        if self.units.by_name.get(TIME).is_some_and(|units| units.contains(" since ")) {
            let calendar = self.units.calendar.as_deref().unwrap_or("standard");
            attributes.extend([
                text("calendar", calendar),
                text("standard_name", TIME),
                text("axis", "T"),
            ]);
        }
        let (name, dimensions, contents) = (TIME.into(), vec![0], Contents::Records);
        self.layout.variables.push(Variable {
            name,
            dtype: DType::Float64,
            dimensions,
            attributes,
            contents,
        });
    }

    fn add_field(&mut self, name: &str, field: &Field, has_time: bool) -> Result<()> {
        let location = field.location();
        let mut dimensions = Vec::from_iter(has_time.then_some(0));
        dimensions.extend(self.dimensions(location, field.indices()));
        let mut attributes = vec![text("location", location.map(word).join(" "))];
        attributes.extend(self.units_of(name));
        if self.grid.has_land() {
            let is_single = self.grid.dtype() == DType::Float32;
            let missing = if is_single { Floats(vec![f32::NAN]) } else { Doubles(vec![f64::NAN]) };
            attributes.push(("_FillValue".into(), missing));
        }
        let contents =
            if has_time { Contents::Records } else { Contents::Fixed(Values::of(field)?) };
        let (name, dtype) = (name.into(), self.grid.dtype());
        self.layout.variables.push(Variable { name, dtype, dimensions, attributes, contents });
        Ok(())
    }

    /// The dimensions of a variable with these points, the slowest first.
    fn dimensions(&mut self, location: [Location; 3], region: Region) -> Vec<usize> {
        let grid = self.grid;
        let axes = Axis::ALL.into_iter().rev().filter(|&axis| grid.varies(axis, location[axis]));
        axes.map(|axis| self.dimension(axis, location[axis], region[axis].clone())).collect()
    }

    /// The dimension with these points, which is added with its coordinates if it is new.
    fn dimension(&mut self, axis: Axis, location: Location, span: Span) -> usize {
        let (cells, mut name) = (&self.grid[axis], dimension_name(axis, location));
        let is_whole = span == (0..cells.points(location) as isize);
        if !is_whole {
            name += &format!("_{}_{}", span.start, span.end);
        }
        if let Some(known) = self.layout.dimensions.iter().position(|known| known.0 == name) {
            return known;
        }
        // xgcm allows an axis only one dimension at each location.
        let mut attributes =
            Vec::from_iter(is_whole.then(|| text("axis", axis.to_string().to_uppercase())));
        if is_whole && location == Face {
            attributes.push(("c_grid_axis_shift".into(), Doubles(vec![-0.5])));
        }
        match (axis, self.units_of(&axis.to_string())) {
            (Axis::X, _) if self.grid.radius().is_some() => {
                attributes.push(text("units", "degrees_east"))
            }
            (Axis::Y, _) if self.grid.radius().is_some() => {
                attributes.push(text("units", "degrees_north"))
            }
            (Axis::Z, Some(units)) => attributes.extend([units, text("positive", "up")]),
            (_, units) => attributes.extend(units),
        }
        let at = self.layout.dimensions.len();
        self.layout.dimensions.push((name.clone(), span.len()));
        let contents =
            Contents::Coordinates(span.map(|index| cells.coordinate(location, index)).collect());
        self.layout.variables.push(Variable {
            name,
            dtype: DType::Float64,
            dimensions: vec![at],
            attributes,
            contents,
        });
        at
    }

    fn units_of(&self, name: &str) -> Option<(String, NcAttrValue)> {
        Some(text("units", self.units.by_name.get(name)?))
    }
}

fn text(name: &str, value: impl Into<String>) -> (String, NcAttrValue) {
    (name.into(), Chars(value.into()))
}
