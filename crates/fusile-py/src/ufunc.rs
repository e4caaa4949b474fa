//! The elementwise functions as objects. `fusile._ufuncs` gives them their keywords and methods.

use crate::array::Array;
use crate::elementwise::call;
use crate::error::Result;
use crate::function::{admit, is_ordinary, is_refusal};
use crate::import::Input;
use crate::number::{element, scalar};
use crate::operators;
use fusile::internal::{Elementwise, Function};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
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
        if keywords.is_none() && operands.len() == slf.get().nin() && admit(operands, None).is_ok()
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
        Ok(match (&self.0, operands.len()) {
            (_, given) if given != self.nin() => {
                raise!(
                    PyTypeError,
                    "{}: takes {} operands, not {given}",
                    self.__name__(),
                    self.nin()
                )
            }
            (Definition::Core(function), 1) => {
                let x = operands.get_borrowed_item(0)?;
                match element::known(&x).and_then(|x| function.of_known([x])) {
                    Some(result) => scalar::result(py, result)?,
                    None => call(py, *function, [Input::of(&x, None)?])?,
                }
            }
            (Definition::Core(function), _) => {
                let [a, b] = [operands.get_borrowed_item(0)?, operands.get_borrowed_item(1)?];
                let known = element::known(&a).and_then(|a| Some([a, element::known(&b)?]));
                match known.and_then(|known| function.of_known(known)) {
                    Some(result) => scalar::result(py, result)?,
                    None => operators::apply(*function, &a, &b)?,
                }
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

#[pymethods]
impl Array {
    /// NumPy's protocol. `numpy.float64(2) * x` comes here, so a plain call runs no Python.
    #[pyo3(signature = (ufunc, method, /, *inputs, **keywords))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Bound<'py, PyAny>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static OWN_UFUNCS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let py = ufunc.py();
        if method == "__call__"
            && keywords.is_none_or(|keywords| keywords.is_empty())
            && inputs.iter_borrowed().all(|input| is_ordinary(&input))
            && let Some(own) =
                OWN_UFUNCS.import(py, "fusile._dispatch", "OWN_UFUNCS")?.get_item(ufunc)?
        {
            return Ufunc::__call__(own.cast()?, inputs, None);
        }
        py.import("fusile._dispatch")?
            .call_method1("array_ufunc", (ufunc, method, inputs, keywords))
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
