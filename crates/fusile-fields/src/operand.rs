//! What can stand where a field does: numbers, arrays and formulas.

use crate::field::Kind;
use crate::region::{Region, WHOLE, Window};
use crate::{Axis, Field, Grid, Labelled, Location, Metric};
use fusile::{Array, Result};
use std::sync::Arc;

/// A field, or what becomes one where it is used: a number, an [`Array`] of the points there, a
/// [`Labelled`] array, a [`Formula`] or a [`Metric`].
#[derive(Clone)]
pub struct Operand(pub(crate) Given);

#[derive(Clone)]
pub(crate) enum Given {
    Field(Field),
    Number(f64),
    Array(Array),
    Part(Array),
    ValuesOf(Field),
    Labelled(Arc<Labelled>),
    Formula(Formula),
}

macro_rules! operands {
    ($($type:ty => $given:expr;)*) => {$(
        impl From<$type> for Operand {
            fn from(value: $type) -> Operand {
                Operand($given(value))
            }
        }
    )*};
}

operands! {
    Field => Given::Field;
    &Field => |field: &Field| Given::Field(field.clone());
    f64 => Given::Number;
    i32 => |number: i32| Given::Number(number.into());
    Array => Given::Array;
    &Array => |array: &Array| Given::Array(array.clone());
    Labelled => |labelled| Given::Labelled(Arc::new(labelled));
    &Labelled => |labelled: &Labelled| Given::Labelled(Arc::new(labelled.clone()));
    Formula => Given::Formula;
    Metric => |metric: Metric| Given::Formula(metric.into());
}

impl Operand {
    /// An array of just the points that this rank holds, as [`Field::part`] gives.
    pub fn part(array: &Array) -> Operand {
        Operand(Given::Part(array.clone()))
    }

    /// What the array of the [values](Field::values) of `field` would be. Where each rank has the part that it needs,
    /// they are not gathered.
    pub fn values_of(field: &Field) -> Operand {
        Operand(Given::ValuesOf(field.clone()))
    }

    pub(crate) fn field(&self) -> Option<&Field> {
        match &self.0 {
            Given::Field(field) => Some(field),
            _ => None,
        }
    }

    /// It as a field. If it has no location of its own, it takes this one.
    pub(crate) fn place(
        self,
        grid: &Grid,
        location: [Location; 3],
        window: &Window,
    ) -> Result<Field> {
        match self.0 {
            Given::Field(field) => Ok(field),
            Given::Number(number) => {
                Ok(Field::constant(grid, grid.scalar(number)).marked(number.to_bits()))
            }
            Given::Array(array) if array.ndim() == 0 => {
                Ok(Field::constant(grid, grid.adopt(&array)?))
            }
            Given::Array(array) => Field::holding(grid, location, window.clone(), &array),
            Given::Part(array) => Field::holding_part(grid, location, window.clone(), &array),
            Given::ValuesOf(field) => {
                let like = Field::blank(grid, location, window.clone());
                let is_alike = field.grid() == grid
                    && field.indices() == like.indices()
                    && Axis::ALL
                        .into_iter()
                        .all(|k| field.dealer().divides(k) == like.dealer().divides(k));
                let array =
                    if is_alike { Operand::part(&field.part()?) } else { field.values()?.into() };
                array.place(grid, location, window)
            }
            Given::Labelled(labelled) => Field::holding(
                grid,
                location,
                window.clone(),
                &labelled.at(grid, location, window)?,
            ),
            Given::Formula(formula) => formula.sample(grid, location, false),
        }
    }
}

type Function = dyn Fn(&[Array; 3], &[Array]) -> Result<Array> + Send + Sync;

/// A function of position, which is sampled exactly wherever it is needed, in halos too.
///
/// It is given arrays of coordinates that broadcast against each other, and it must act on each point
/// alone. The coordinate along a flat axis is 0, and along a reduced one, such as a wall's, NaN.
#[derive(Clone)]
pub struct Formula {
    rule: Rule,
    parameters: Vec<Field>,
}

#[derive(Clone)]
enum Rule {
    Metric(Metric),
    Function(Arc<Function>),
}

impl Formula {
    /// `function` of `[x, y, z]`.
    pub fn new(function: impl Fn(&[Array; 3]) -> Array + Send + Sync + 'static) -> Formula {
        Formula::with(&[], move |position, _| Ok(function(position)))
    }

    /// `function` of `[x, y, z]` and of the values of some fields there. A clock is such a
    /// parameter: a field that is [`Reduced`](crate::Reduced) along every axis.
    pub fn with(
        parameters: &[&Field],
        function: impl Fn(&[Array; 3], &[Array]) -> Result<Array> + Send + Sync + 'static,
    ) -> Formula {
        let parameters = parameters.iter().copied().cloned().collect();
        Formula { rule: Rule::Function(Arc::new(function)), parameters }
    }

    /// The field that samples it at `location`, and stores nothing.
    pub fn at(&self, grid: &Grid, location: [Location; 3]) -> Result<Field> {
        self.sample(grid, location, true)
    }

    fn sample(&self, grid: &Grid, location: [Location; 3], is_pinned: bool) -> Result<Field> {
        let bring = |parameter: &Field| {
            parameter.check_grid("formula", grid)?;
            parameter.interpolate(location)
        };
        let operands = self.parameters.iter().map(bring).collect::<Result<Vec<_>>>()?;
        let window = crate::elementwise::common_window("formula", &operands)?;
        let kind = Kind::Sampled { formula: self.clone(), is_pinned };
        Ok(Field::node(kind, grid, location, window, operands))
    }

    pub(crate) fn metric(&self) -> Option<Metric> {
        if let Rule::Metric(metric) = self.rule { Some(metric) } else { None }
    }

    pub(crate) fn evaluate(
        &self,
        field: &Field,
        region: &Region,
        parameters: &[Array],
    ) -> Result<Array> {
        let metric = |metric| field.grid().metric(metric, field.location(), region);
        match &self.rule {
            Rule::Metric(which) => metric(*which),
            Rule::Function(function) => {
                let [x, y, z] = Axis::ALL.map(|axis| metric(Metric::Coordinate(axis)));
                field.fit(&function(&[x?, y?, z?], parameters)?, region)
            }
        }
    }
}

impl From<Metric> for Formula {
    fn from(metric: Metric) -> Formula {
        Formula { rule: Rule::Metric(metric), parameters: Vec::new() }
    }
}

impl Field {
    /// A metric of the grid, at this field's location.
    pub fn metric(&self, metric: Metric) -> Field {
        let kind = Kind::Sampled { formula: metric.into(), is_pinned: true };
        Field::node(kind, self.grid(), self.location(), WHOLE, Vec::new())
    }

    /// A user's `array` as this field's values over `region`. It may leave out the axes along which
    /// the field cannot vary, or have one element along any.
    pub(crate) fn fit(&self, array: &Array, region: &Region) -> Result<Array> {
        let (given, shape) = (array.shape(), crate::region::shape(region));
        let varying = Axis::ALL.into_iter().filter(|&axis| self.varies(axis));
        let located =
            Axis::ALL.into_iter().filter(|&axis| self.location()[axis] != Location::Reduced);
        let broadcasts =
            given.iter().zip(shape).all(|(&given, extent)| given == extent || given == 1);
        match given.len() {
            0 | 3 if broadcasts => self.grid().adopt(array),
            _ if varying.map(|axis| &shape[axis]).eq(given)
                || located.map(|axis| &shape[axis]).eq(given) =>
            {
                self.grid().adopt(&array.try_reshape(shape)?)
            }
            _ => fail!(
                Shape,
                "{} has {shape:?} points, which an array of shape {given:?} does not fit. Arrays are \
                 indexed [x, y, z], and a bounded axis has one more face than cells.",
                self.title()
            ),
        }
    }
}
