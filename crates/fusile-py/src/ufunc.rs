//! The elementwise functions as objects. `fusile._ufuncs` gives them their keywords and methods.

use crate::array::{Array, NdArray};
use crate::error::Result;
use crate::errstate::is_quiet;
use crate::function::{admit, is_ordinary, is_refusal};
use crate::number::{element, scalar};
use crate::{operators, small};
use fusile::internal::{BOOL, Exposure, Function, Output};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple};

/// A function of the elements at each position, with NumPy's promotion and broadcasting.
#[pyclass(frozen, dict, name = "ufunc", module = "fusile")]
struct Ufunc(Function);

#[pymethods]
impl Ufunc {
    #[pyo3(signature = (*operands, **keywords))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        operands: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if keywords.is_none()
            && let Some(result) = plain(slf.get().0, operands)
        {
            return Ok(result?);
        }
        match admit(operands, None).map_or(Ok(None), |()| slf.get().call(operands, keywords)) {
            Ok(Some(result)) => Ok(result),
            Err(error) if !is_refusal(slf.py(), &error.0) => Err(error.into()),
            _ => slf.call_method("_call", operands, keywords),
        }
    }

    /// The function itself, with no keywords.
    #[pyo3(signature = (*operands))]
    fn _apply<'py>(&self, operands: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        apply(self.0, operands)
    }

    /// How many operands it takes.
    #[getter]
    fn nin(&self) -> usize {
        self.0.arity()
    }

    /// The result of folding it over no elements, if there is one.
    #[getter]
    fn identity(&self, py: Python) -> PyResult<Py<PyAny>> {
        match self.0.row().rules.identity {
            Some(truth) if self._is_predicate() => (truth != 0.0).into_py_any(py),
            Some(whole) if whole.is_finite() => (whole as i64).into_py_any(py),
            other => other.into_py_any(py),
        }
    }

    #[getter]
    fn _is_predicate(&self) -> bool {
        self.0.row().rules.output == BOOL
    }

    /// Whether the keyword `dtype`, which is about the result, decides the dtype of every operand.
    #[getter]
    fn _has_one_dtype(&self) -> bool {
        let rules = &self.0.row().rules;
        !matches!(rules.output, Output::Fixed(_)) && rules.promoted.end >= self.nin()
    }

    #[getter]
    fn _is_associative(&self) -> bool {
        self.0.row().rules.is_associative
    }

    #[getter]
    fn __name__(&self) -> &str {
        self.0.name()
    }

    fn __repr__(&self) -> String {
        format!("<fusile.ufunc '{}'>", self.__name__())
    }

    /// Pickles as the module's attribute of this name.
    fn __reduce__(&self) -> &str {
        self.__name__()
    }
}

impl Ufunc {
    /// The call, if it has no option but an `out` of Fusile's that has the result's dtype and shape.
    #[inline(always)]
    fn call<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let out = match (given.len().checked_sub(self.nin()), keywords) {
            (Some(0), None) => return general(self.0, given).map(Some),
            (Some(1), None) => Some(given.get_item(self.nin())?),
            (Some(0), Some(only)) if only.len() == 1 => {
                only.get_item(pyo3::intern!(given.py(), "out"))?
            }
            _ => None,
        };
        let Some(out) = out.filter(|out| out.is_exact_instance_of::<NdArray>()) else {
            return Ok(None);
        };
        if self.nin() == 2
            && given.get_item(0)?.is(&out)
            && small::update(self.0, &out, &given.get_item(1)?).is_some()
        {
            return Ok(Some(out));
        }
        let (result, target) = (
            apply(self.0, &given.get_slice(0, self.nin()))?,
            out.cast::<Array>().map_err(PyErr::from)?.get().formed()?,
        );
        let is_alike = |x: &Array| {
            (x.element_type(), x.extents()) == (target.element_type(), target.extents())
        };
        if !result.cast::<Array>().is_ok_and(|x| x.get().formed().is_ok_and(is_alike)) {
            return Ok(None);
        }
        out.set_item(pyo3::types::PyEllipsis::get(out.py()), result)?;
        Ok(Some(out))
    }
}

fn apply<'py>(function: Function, operands: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
    plain(function, operands).unwrap_or_else(|| general(function, operands))
}

/// The call, if it is a plain case of scalars or of arrays, and NumPy would trap nothing.
#[inline(always)]
fn plain<'py>(
    function: Function,
    operands: &Bound<'py, PyTuple>,
) -> Option<Result<Bound<'py, PyAny>>> {
    let (py, count) =
        (operands.py(), Some(operands.len()).filter(|&given| given == function.arity())?);
    let a = operands.get_borrowed_item(0).ok()?;
    let result = if count == 1 {
        let Some(known) = element::known(&a) else { return operators::plain_unary(function, &a) };
        function.of_known([known])?
    } else {
        let b = operands.get_borrowed_item(1).ok().filter(|_| count == 2)?;
        if a.is_exact_instance_of::<NdArray>() || b.is_exact_instance_of::<NdArray>() {
            return operators::plain_binary(function, &a, &b);
        }
        function.of_known([element::known(&a)?, element::known(&b)?])?
    };
    is_quiet(py).then(|| scalar::result(py, result))
}

fn general<'py>(function: Function, operands: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
    let (given, item) = (operands.len(), |at| operands.get_borrowed_item(at));
    if given != function.arity() {
        raise!(
            PyTypeError,
            "{}: takes {} operands, not {given}",
            function.name(),
            function.arity()
        );
    }
    match given {
        1 => operators::apply(function, [&*item(0)?]),
        _ => operators::apply(function, [&*item(0)?, &*item(1)?]),
    }
}

/// The function of the table with this `name`, for those that are no ufuncs in NumPy.
#[pyfunction]
#[pyo3(signature = (name, /, *operands))]
fn _elementwise<'py>(name: &str, operands: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
    let Some(function) = Function::from_name(name) else {
        raise!(PyValueError, "there is no elementwise function named '{name}'")
    };
    apply(function, operands)
}

#[pymethods]
impl Array {
    /// NumPy's protocol. `numpy.float64(2) * x` comes here, so a plain call runs no Python.
    #[pyo3(signature = (ufunc, method, /, *inputs, **keywords))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Bound<'py, PyAny>,
        method: &Bound<'py, PyString>,
        inputs: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static OWN_UFUNCS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let py = ufunc.py();
        if method.to_str()? == "__call__"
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
    module.add_class::<Ufunc>()?;
    let special = PyDict::new(module.py());
    module.add("_SPECIAL", &special)?;
    for function in Function::all() {
        let (namespace, home) = match function.row().rules.exposure {
            Exposure::Ufunc => (&module.dict(), "fusile"),
            Exposure::Special => (&special, "fusile.special"),
            Exposure::Plain | Exposure::Internal => continue,
        };
        let ufunc = Bound::new(module.py(), Ufunc(function))?;
        ufunc.setattr("__doc__", function.row().doc)?;
        ufunc.setattr("__module__", home)?;
        for name in [function.name()].iter().chain(function.row().synonyms) {
            namespace.set_item(name, &ufunc)?;
        }
    }
    add_functions!(module, _elementwise);
    Ok(())
}
