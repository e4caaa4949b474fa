//! Fields.

use super::callback::{self, detached};
use super::grid::Grid;
use super::operand::Operand;
use super::options::Options;
use super::{LOCATIONS, axis, location, position};
use crate::array::{Array, Value};
use crate::error::Result;
use fusile::DType;
use fusile::internal::{self, Elementwise, Function};
use fusile_fields::{Axis, Operation, Over, Statistic};
use pyo3::prelude::*;

#[pyclass(frozen, name = "_Field", module = "fusile._core")]
pub struct Field(pub fusile_fields::Field);

pub fn wrap(result: fusile::Result<fusile_fields::Field>) -> Result<Field> {
    crate::allocator::check_reserve()?;
    Ok(Field(result?))
}

/// The elementwise function `name`, which takes truth values as `dtype` unless it is about them.
fn operation(name: &str, dtype: DType) -> Result<Operation> {
    use Function::*;
    Ok(match Function::from_name(name) {
        Some(Core(Elementwise::Add)) => Operation::ADD,
        Some(Core(Elementwise::Multiply)) => Operation::MULTIPLY,
        Some(LogicalAnd) => Operation::AND,
        Some(LogicalOr) => Operation::OR,
        Some(LogicalNot) => Operation::NOT,
        Some(Core(Elementwise::Where)) => Operation::WHERE,
        Some(function) => Operation::new(name, move |values| {
            let is_logical = matches!(function, LogicalXor);
            let operand =
                |x: &fusile::Array| if is_logical { x.clone() } else { x.astype(dtype) }.into();
            internal::apply(function, &values.iter().map(operand).collect::<Vec<_>>())
        }),
        None => raise!(PyTypeError, "Fusile has no elementwise function named '{name}'"),
    })
}

fn over(axes: Vec<usize>, condition: Option<Operand>, fill: Option<f64>) -> Over {
    let mut over = Over::from(&axes.into_iter().map(axis).collect::<Vec<Axis>>()[..]);
    if let Some(condition) = condition {
        over = over.only(condition.0);
    }
    fill.into_iter().fold(over, Over::otherwise)
}

#[pymethods]
impl Field {
    #[new]
    fn new(grid: &Grid, place: [usize; 3], values: Operand, options: Options) -> Result<Field> {
        let options = options.build()?;
        detached(|| fusile_fields::Field::with(&grid.0, location(place), values.0, options))
            .map(Field)
    }

    #[staticmethod]
    fn from_arrays(
        grid: &Grid,
        place: [usize; 3],
        arguments: Vec<Bound<Field>>,
        function: Py<PyAny>,
        options: Options,
    ) -> Result<Field> {
        let arguments: Vec<_> = arguments.iter().map(|field| &field.get().0).collect();
        let function = move |arrays: &[fusile::Array]| callback::call(&function, arrays);
        wrap(fusile_fields::Field::from_arrays(
            &grid.0,
            location(place),
            &arguments,
            function,
            options.build()?,
        ))
    }

    /// `function`, or else Fusile's of this name, of `operands`, which are on this field's grid.
    fn apply(
        &self,
        name: &str,
        function: Option<Py<PyAny>>,
        operands: Vec<Operand>,
    ) -> Result<Field> {
        let operation = match function {
            Some(function) => Operation::new(name, move |values| callback::call(&function, values)),
            None => operation(name, self.0.grid().dtype())?,
        };
        wrap(operation.apply(operands.into_iter().map(|operand| operand.0)))
    }

    fn grid(&self) -> Grid {
        Grid(self.0.grid().clone())
    }

    fn location(&self) -> [usize; 3] {
        self.0.location().map(|location| position(&LOCATIONS, location))
    }

    fn indices(&self) -> [(isize, isize); 3] {
        self.0.indices().map(|span| (span.start, span.end))
    }

    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    fn values<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        Array::row_major(detached(|| self.0.values())?).read_only().wrap(py)
    }

    fn part<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        Array::row_major(detached(|| self.0.part())?).read_only().wrap(py)
    }

    fn gather<'py>(&self, py: Python<'py>) -> Result<Option<Value<'py>>> {
        detached(|| self.0.gather())?.map(|x| Array::row_major(x).read_only().wrap(py)).transpose()
    }

    fn snapshot(&self) -> Result<Field> {
        detached(|| self.0.snapshot()).map(Field)
    }

    /// Whether the ranks hold different points of it.
    fn is_divided(&self) -> bool {
        let mut axes = self.0.grid().partition().into_iter().zip(self.0.location());
        axes.any(|(ranks, location)| ranks.len() > 1 && location != fusile_fields::Reduced)
    }

    fn version(&self) -> Option<u64> {
        self.0.version().map(fusile::ranks::label)
    }

    fn part_indices(&self) -> [(isize, isize); 3] {
        self.0.part_indices().map(|span| (span.start, span.end))
    }

    fn set(&self, values: Operand) -> Result<()> {
        detached(|| self.0.set(values.0))
    }

    fn computed(&self, host: Option<&Field>, options: Options) -> Result<Field> {
        wrap(match host {
            Some(host) => self.0.computed_into(&host.0, options.build()?),
            None => self.0.computed(options.build()?),
        })
    }

    fn at(&self, place: [usize; 3]) -> Result<Field> {
        wrap(self.0.at(location(place)))
    }

    fn interpolate(&self, place: [usize; 3]) -> Result<Field> {
        wrap(self.0.interpolate(location(place)))
    }

    fn derivative(&self, along: usize) -> Result<Field> {
        wrap(self.0.derivative(axis(along)))
    }

    fn difference(&self, along: usize) -> Result<Field> {
        wrap(self.0.difference(axis(along)))
    }

    fn window(&self, along: usize, start: isize, stop: isize) -> Result<Field> {
        wrap(self.0.window(axis(along), start..stop))
    }

    fn section(&self, along: usize, index: isize) -> Result<Field> {
        wrap(self.0.section(axis(along), index))
    }

    fn shifted(&self, offsets: [isize; 3], place: [usize; 3]) -> Result<Field> {
        wrap(self.0.shifted(offsets, location(place)))
    }

    fn reduce(
        &self,
        name: &str,
        axes: Vec<usize>,
        condition: Option<Operand>,
        fill: Option<f64>,
    ) -> Result<Field> {
        use Statistic::*;
        let all = [Integral, Average, Sum, Mean, Prod, Min, Max, All, Any];
        let Some(statistic) = all.into_iter().find(|x| format!("{x:?}").eq_ignore_ascii_case(name))
        else {
            raise!(PyValueError, "there is no reduction named '{name}'");
        };
        wrap(self.0.reduce(statistic, over(axes, condition, fill)))
    }

    fn cumulative_integral(
        &self,
        axes: Vec<usize>,
        condition: Option<Operand>,
        fill: Option<f64>,
        reverse: bool,
    ) -> Result<Field> {
        wrap(self.0.cumulative_integral(over(axes, condition, fill), reverse))
    }

    fn flux_tendency(&self) -> Result<Field> {
        wrap(self.0.flux_tendency())
    }

    fn touches_water(&self) -> Field {
        Field(self.0.touches_water())
    }

    #[staticmethod]
    fn index_within(
        grid: &Grid,
        place: [usize; 3],
        along: usize,
        start: isize,
        stop: isize,
    ) -> Field {
        Field(fusile_fields::Field::index_within(
            &grid.0,
            location(place),
            axis(along),
            start..stop,
        ))
    }

    fn divergence(&self, v: &Field, w: Option<&Field>) -> Result<Field> {
        wrap(match w {
            Some(w) => fusile_fields::divergence(&self.0, &v.0, &w.0),
            None => fusile_fields::horizontal_divergence(&self.0, &v.0),
        })
    }

    fn vorticity(&self, v: &Field) -> Result<Field> {
        wrap(fusile_fields::vorticity(&self.0, &v.0))
    }

    fn laplacian(&self) -> Result<Field> {
        wrap(fusile_fields::laplacian(&self.0))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0).replace("Reduced", "None")
    }
}
