//! The elementwise functions.

use crate::array::{Array, NdArray, Object};
use crate::error::Result;
use crate::import::{ArrayLike, Input, MaybeSelected};
use crate::{layout, selected};
use fusile::Number;
use fusile::internal::{self, AxisOrder, Elementwise, Function, Lazy, Operand};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

fn order_for(result: &fusile::Array, inputs: &[Input]) -> AxisOrder {
    layout::elementwise(result.ndim(), inputs.iter().filter_map(Input::array))
}

/// The commonest operations, which need no promotion, broadcasting or layout: `+`, `-` and `*` on
/// whole row-major float arrays of one dtype and shape, and real numbers.
#[inline]
fn plain_arithmetic(function: Function, inputs: &[Input]) -> Option<Lazy> {
    use Elementwise::{Add, Multiply, Subtract};
    let (Function::Core(op @ (Add | Subtract | Multiply)), [a, b]) = (function, inputs) else {
        return None;
    };
    let like = a.array().or(b.array())?;
    let dtype = Some(like.element_type()).filter(|dtype| dtype.is_float())?;
    let value = |input: &Input| match *input {
        Input::Array(ref array) => {
            let array = array.get();
            let is_alike = array.element_type() == dtype && array.extents() == like.extents();
            (is_alike && array.lens.is_whole() && array.is_plain()).then(|| array.base())
        }
        Input::Weak(Number::Complex(_)) => None,
        Input::Weak(number) => {
            internal::to_scalar(op.name(), number, Some(dtype)).ok().map(Lazy::scalar)
        }
    };
    Some(Lazy::elementwise(op, &[&value(a)?, &value(b)?]))
}

pub fn call<'py, const N: usize>(
    py: Python<'py>,
    function: Function,
    inputs: [Input; N],
) -> Result<Object<'py>> {
    if let Some(result) = selected::map(&inputs, |operands| internal::apply(function, operands))? {
        return result.wrap(py);
    }
    if let Some(result) = plain_arithmetic(function, &inputs) {
        return Array::plain(result).wrap(py);
    }
    let result = internal::apply(function, &inputs.each_ref().map(Input::operand))?;
    let order = order_for(&result, &inputs);
    Array::result(result, order).wrap(py)
}

/// A function of the elements at each position, with NumPy's promotion and broadcasting.
#[pyclass(frozen, name = "ufunc", module = "fusile")]
struct Ufunc(Function);

#[pymethods]
impl Ufunc {
    #[pyo3(signature = (*operands))]
    fn __call__<'py>(&self, operands: &Bound<'py, PyTuple>) -> Result<Object<'py>> {
        let (py, function) = (operands.py(), self.0);
        let input = |at| Input::of(&*operands.get_borrowed_item(at)?, None);
        match (function.arity(), operands.len()) {
            (1, 1) => call(py, function, [input(0)?]),
            (2, 2) => call(py, function, [input(0)?, input(1)?]),
            (wanted, given) => {
                raise!(PyTypeError, "{}: takes {wanted} operands, not {given}", function.name())
            }
        }
    }

    /// `add.at(a, indices, b)` adds `b` to `a[indices]`, once for each time that they name an element.
    #[pyo3(signature = (a, indices, b, /))]
    fn at(&self, a: &Bound<NdArray>, indices: &Bound<PyAny>, b: &Bound<PyAny>) -> Result<()> {
        if self.0 != Function::Core(Elementwise::Add) {
            raise!(PyNotImplementedError, "{}.at is not supported: only add.at is", self.0.name());
        }
        a.as_super().get().add_at(indices, b)
    }

    /// How many operands it takes.
    #[getter]
    fn nin(&self) -> usize {
        self.0.arity()
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.0.name()
    }

    fn __repr__(&self) -> String {
        format!("<fusile.ufunc '{}'>", self.0.name())
    }

    /// Pickles as the module's attribute of this name.
    fn __reduce__(&self) -> &'static str {
        self.0.name()
    }
}

/// `x1` where `condition` is true, and `x2` elsewhere.
#[pyfunction]
#[pyo3(name = "where", signature = (condition, x1, x2, /))]
fn choose<'py>(py: Python<'py>, condition: Input, x1: Input, x2: Input) -> Result<Object<'py>> {
    let inputs = [condition, x1, x2];
    let choose =
        |operands: &[Operand]| internal::apply(Function::Core(Elementwise::Where), operands);
    if let Some(result) = selected::map(&inputs, choose)? {
        return result.wrap(py);
    }
    let result = choose(&inputs.each_ref().map(Input::operand))?;
    let order = order_for(&result, &inputs);
    Array::new(result, order).wrap(py)
}

/// The elements of `x`, limited to the range from `min` to `max`.
#[pyfunction]
#[pyo3(signature = (x, /, min = None, max = None))]
fn clip<'py>(
    x: MaybeSelected<'py>,
    min: Option<Input<'py>>,
    max: Option<Input<'py>>,
) -> Result<Object<'py>> {
    let (ArrayLike(x), has_min, has_max) = (x.0, min.is_some(), max.is_some());
    let py = x.py();
    let inputs: Vec<Input> = [Some(Input::Array(x)), min, max].into_iter().flatten().collect();
    let clip = |operands: &[Operand]| {
        let [Operand::Array(x), bounds @ ..] = operands else { unreachable!("it is an array") };
        let (min, max) = (bounds.first().filter(|_| has_min), bounds.last().filter(|_| has_max));
        internal::clip(x, min.cloned(), max.cloned())
    };
    if let Some(result) = selected::map(&inputs, clip)? {
        return result.wrap(py);
    }
    let result = clip(&inputs.iter().map(Input::operand).collect::<Vec<_>>())?;
    let order = order_for(&result, &inputs);
    Array::result(result, order).wrap(py)
}

#[pymethods]
impl Array {
    /// Its elements, limited to the range from `min` to `max`.
    #[pyo3(signature = (min = None, max = None, out = None))]
    fn clip<'py>(
        slf: Object<'py>,
        min: Option<Input<'py>>,
        max: Option<Input<'py>>,
        out: Option<&Bound<PyAny>>,
    ) -> Result<Object<'py>> {
        crate::arguments::refuse_out("clip", out)?;
        clip(MaybeSelected(ArrayLike(slf)), min, max)
    }

    /// The complex conjugate, as a new array. A real array is its own.
    fn conj(slf: Object) -> Result<Object> {
        if !slf.get().element_type().is_complex() {
            return Ok(slf);
        }
        call(slf.py(), Function::Core(Elementwise::Conj), [Input::Array(slf)])
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    use Elementwise::{Imag, Real, Where};
    module.add_class::<Ufunc>()?;
    // In NumPy these are no ufuncs: two are views, and `where` never gives a scalar.
    for function in Function::all().filter(|f| !matches!(f, Function::Core(Real | Imag | Where))) {
        module.add(function.name(), Ufunc(function))?;
    }
    add_functions!(module, choose, clip);
    Ok(())
}
