//! Dtype objects, which stand in for NumPy's, and accept NumPy's in their place.

use crate::array::{Array, NdArray, Object};
use crate::error::Result;
use crate::{import, number};
use fusile::{DType, Kind, internal};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyComplex, PyDict, PyFloat, PyInt, PyString, PyTuple, PyType};

/// The type of an array's elements. It equals NumPy's dtype of the same name, and calling it
/// converts a value.
#[pyclass(frozen, name = "DType", module = "fusile")]
pub struct PyDType(DType);

impl PyDType {
    /// The one object that stands for `dtype`.
    pub fn object(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyDType>> {
        static OBJECTS: PyOnceLock<Vec<Py<PyDType>>> = PyOnceLock::new();
        let create = || DType::ALL.into_iter().map(|dtype| Py::new(py, PyDType(dtype))).collect();
        Ok(OBJECTS.get_or_try_init::<_, PyErr>(py, create)?[dtype as usize].bind(py).clone())
    }
}

#[pymethods]
impl PyDType {
    /// NumPy's name for it.
    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    /// The bytes in one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.size()
    }

    /// NumPy's letter for its family: b, u, i, f or c.
    #[getter]
    fn kind(&self) -> char {
        kind_code(self.0)
    }

    /// NumPy's equivalent. NumPy looks here when it is given this object as a dtype.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("fusile._numpy")?.call_method1("numpy_dtype", (self.0.name(),))
    }

    /// Libraries such as xarray ask `isinstance(dtype, numpy.dtype)` before they use these
    /// attributes, and Python lets a stand-in answer for what it stands in for.
    #[getter]
    fn __class__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyType>> {
        static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        // Any failed `isinstance` comes here, so it must import nothing.
        let numpy = MODULES.import(slf.py(), "sys", "modules")?.get_item("numpy")?;
        let name = slf.get().0.name();
        let equivalent = numpy.and_then(|numpy| numpy.call_method1("dtype", (name,)).ok());
        Ok(equivalent.map_or_else(|| slf.get_type(), |dtype| dtype.get_type()))
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.0.name()
    }

    /// The rarer attributes, such as `type` and `char`, are those of NumPy's equivalent.
    fn __getattr__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        if name.starts_with('_') {
            raise!(PyAttributeError, "a dtype has no attribute '{name}'");
        }
        self.dtype(py)?.getattr(name)
    }

    /// Whether `value` is a scalar of this dtype, as NumPy's scalar types would say.
    fn __instancecheck__(&self, value: &Bound<PyAny>) -> PyResult<bool> {
        let py = value.py();
        match value.cast::<Array>() {
            Ok(array) => {
                Ok(!value.is_instance_of::<NdArray>() && array.get().element_type() == self.0)
            }
            Err(_) => value.is_instance(&self.dtype(py)?.getattr("type")?),
        }
    }

    #[pyo3(signature = (value = None, imaginary = None, /))]
    fn __call__<'py>(
        &self,
        py: Python<'py>,
        value: Option<Bound<'py, PyAny>>,
        imaginary: Option<f64>,
    ) -> Result<Object<'py>> {
        let value = &match (value, imaginary) {
            (Some(real), Some(imaginary)) if self.0.is_complex() => {
                PyComplex::from_doubles(py, real.extract()?, imaginary).into_any()
            }
            (_, Some(_)) => {
                raise!(PyTypeError, "{}: takes one value, or a complex dtype two parts", self.0)
            }
            (None, _) => PyInt::new(py, 0).into_any(),
            (Some(text), _) if text.is_instance_of::<PyString>() => {
                self.dtype(py)?.call_method1("type", (text,))?
            }
            (Some(value), _) => value,
        };
        let array = import::convert(value, Some(self.0))?;
        let array = if array.ndim() == 0 { Array::plain_result(array.value()) } else { array };
        array.wrap(value.py())
    }

    fn __eq__(&self, other: Spec) -> bool {
        self.0 == other.0
    }

    /// That of NumPy's equivalent, which it equals.
    fn __hash__(&self, py: Python) -> PyResult<isize> {
        static HASHES: [PyOnceLock<isize>; DType::ALL.len()] =
            [const { PyOnceLock::new() }; DType::ALL.len()];
        let hash = || self.dtype(py).map_or(Ok(self.0 as isize), |dtype| dtype.hash());
        HASHES[self.0 as usize].get_or_try_init(py, hash).copied()
    }

    fn __str__(&self) -> &'static str {
        self.0.name()
    }

    fn __repr__(&self) -> String {
        format!("fusile.{}", self.0)
    }

    /// Pickles as the module's attribute of this name.
    fn __reduce__(&self) -> &'static str {
        self.0.name()
    }
}

pub fn kind_code(dtype: DType) -> char {
    match dtype.kind() {
        Kind::Bool => 'b',
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Float => 'f',
        Kind::Complex => 'c',
    }
}

/// Whatever names a dtype: one of Fusile's or NumPy's, a string, or a Python type.
#[derive(Clone, Copy)]
pub struct Spec(pub DType);

impl FromPyObject<'_, '_> for Spec {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Spec> {
        if let Ok(dtype) = object.cast::<PyDType>() {
            return Ok(Spec(dtype.get().0));
        }
        let py = object.py();
        let builtins = [
            (py.get_type::<PyBool>(), DType::Bool),
            (py.get_type::<PyInt>(), DType::Int64),
            (py.get_type::<PyFloat>(), DType::Float64),
            (py.get_type::<PyComplex>(), DType::Complex128),
        ];
        let builtin = builtins.iter().find(|(class, _)| object.is(class)).map(|entry| entry.1);
        let named = || DType::from_name(object.cast::<PyString>().ok()?.to_str().ok()?);
        if let Some(dtype) = builtin.or_else(named) {
            return Ok(Spec(dtype));
        }
        if object.is_none() {
            raise!(PyTypeError, "None is not a dtype");
        }
        let numpy = py.import("numpy")?.call_method1("dtype", (object,))?;
        let name: String = numpy.getattr("name")?.extract()?;
        match DType::from_name(&name) {
            Some(dtype) => Ok(Spec(dtype)),
            None => {
                raise!(PyTypeError, "Fusile has no dtype {name}: its arrays hold bools and numbers")
            }
        }
    }
}

pub fn chosen(spec: Option<Spec>) -> Option<DType> {
    spec.map(|spec| spec.0)
}

/// The dtype in which these arrays, dtypes and Python numbers meet.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
fn result_type<'py>(arrays_and_dtypes: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyDType>> {
    if arrays_and_dtypes.is_empty() {
        raise!(PyValueError, "result_type: needs at least one array or dtype");
    }
    let (mut strong, mut weak) = (Vec::new(), Vec::new());
    for item in arrays_and_dtypes {
        if let Some(number) = number::weak(&item)? {
            weak.push(number);
        } else if item.hasattr("__array__")? && !item.is_callable() {
            strong.push(item.getattr("dtype")?.extract::<Spec>()?.0);
        } else {
            strong.push(item.extract::<Spec>()?.0);
        }
    }
    PyDType::object(
        arrays_and_dtypes.py(),
        internal::result_type(strong.into_iter(), weak.into_iter()),
    )
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyDType>()?;
    for dtype in DType::ALL {
        module.add(dtype.name(), PyDType::object(module.py(), dtype)?)?;
    }
    add_functions!(module, result_type);
    Ok(())
}
