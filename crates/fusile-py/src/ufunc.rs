//! The elementwise functions as objects. `fusile._ufuncs` gives them their keywords and methods.

use crate::elementwise::call;
use crate::error::Result;
use crate::function::{is_refusal, refuse_foreign};
use crate::import::Input;
use fusile::internal::{Elementwise, Function};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// A function of the elements at each position, with NumPy's promotion and broadcasting.
#[pyclass(frozen, dict, name = "ufunc", module = "fusile")]
struct Ufunc(Definition);

enum Definition {
    Core(Function),
    /// A Python function that calls others.
    Composed {
        name: String,
        nin: usize,
        function: Py<PyAny>,
    },
}

#[pymethods]
impl Ufunc {
    #[staticmethod]
    fn _composed(name: String, nin: usize, function: Py<PyAny>) -> Ufunc {
        Ufunc(Definition::Composed { name, nin, function })
    }

    #[pyo3(signature = (*operands, **keywords))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        operands: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if keywords.is_none()
            && operands.len() == slf.get().nin()
            && refuse_foreign(operands).is_ok()
        {
            match slf.get()._apply(operands) {
                Err(error) if is_refusal(slf.py(), &error.0) => {}
                result => return Ok(result?),
            }
        }
        slf.call_method("_call", operands, keywords)
    }

    /// The function itself, with no keywords.
    #[pyo3(signature = (*operands))]
    fn _apply<'py>(&self, operands: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        let py = operands.py();
        let input = |at| Input::of(&*operands.get_borrowed_item(at)?, None);
        Ok(match (&self.0, operands.len()) {
            (_, given) if given != self.nin() => {
                raise!(
                    PyTypeError,
                    "{}: takes {} operands, not {given}",
                    self.__name__(),
                    self.nin()
                )
            }
            (Definition::Core(function), 1) => call(py, *function, [input(0)?])?.into_any(),
            (Definition::Core(function), _) => {
                call(py, *function, [input(0)?, input(1)?])?.into_any()
            }
            (Definition::Composed { function, .. }, _) => function.bind(py).call1(operands)?,
        })
    }

    /// How many operands it takes.
    #[getter]
    fn nin(&self) -> usize {
        match &self.0 {
            Definition::Core(function) => function.arity(),
            Definition::Composed { nin, .. } => *nin,
        }
    }

    #[getter]
    fn __name__(&self) -> &str {
        match &self.0 {
            Definition::Core(function) => function.name(),
            Definition::Composed { name, .. } => name,
        }
    }

    fn __repr__(&self) -> String {
        format!("<fusile.ufunc '{}'>", self.__name__())
    }

    /// Pickles as the module's attribute of this name.
    fn __reduce__(&self) -> &str {
        self.__name__()
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    use Elementwise::{Imag, Real, Where};
    module.add_class::<Ufunc>()?;
    // In NumPy these are no ufuncs: two are views, and `where` never gives a scalar.
    for function in Function::all().filter(|f| !matches!(f, Function::Core(Real | Imag | Where))) {
        module.add(function.name(), Ufunc(Definition::Core(function)))?;
    }
    Ok(())
}
