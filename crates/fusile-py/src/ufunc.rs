//! The elementwise functions as objects, and NumPy's protocols for calling Fusile's functions.

use crate::array::{Array, NdArray, Object};
use crate::elementwise::call;
use crate::error::Result;
use crate::import::Input;
use fusile::internal::{Elementwise, Function};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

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

#[pymethods]
impl Array {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __array_ufunc__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        arguments.py().import("fusile._numpy")?.call_method("apply_ufunc", arguments, keywords)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    use Elementwise::{Imag, Real, Where};
    module.add_class::<Ufunc>()?;
    // In NumPy these are no ufuncs: two are views, and `where` never gives a scalar.
    for function in Function::all().filter(|f| !matches!(f, Function::Core(Real | Imag | Where))) {
        module.add(function.name(), Ufunc(function))?;
    }
    Ok(())
}
