//! What an array says of itself: its shape, dtype, strides and device.

use super::{Array, Object, Value};
use crate::error::Result;
use crate::{dtype, layout};
use fusile::DType;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple, PyType};

/// Whether the innermost Python code is the package's own, or there is none.
fn is_called_by_fusile(py: Python) -> bool {
    // SAFETY: the result is null, or borrowed from a frame that outlasts this call.
    let globals = unsafe { Borrowed::from_ptr_or_opt(py, pyo3::ffi::PyEval_GetGlobals()) };
    globals.is_none_or(|globals| {
        let name = globals.get_item(pyo3::intern!(py, "__name__")).ok();
        let name = name.as_ref().and_then(|name| name.cast::<PyString>().ok()?.to_str().ok());
        name.is_some_and(|name| name.starts_with("fusile."))
    })
}

#[pymethods]
impl Array {
    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.form()?.lens.shape())
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        dtype::descr(py, self.element_type()).cloned()
    }

    #[setter]
    fn set_dtype(slf: &Object, dtype: &Bound<PyAny>) -> PyResult<()> {
        slf.call_method1("_become", (slf.call_method1("_viewed_as", (dtype,))?,)).map(drop)
    }

    #[setter]
    fn set_shape(slf: &Object, shape: crate::arguments::Integers) -> Result<()> {
        let array = slf.get().formed()?;
        let lens = array.lens.clone().reshape(&shape[..])?;
        if array.is_scalar() || array.strides_of(&lens).is_none() {
            raise!(
                PyAttributeError,
                "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with the desired shape."
            );
        }
        array._become(&array.view(lens))
    }

    /// NumPy's class for it. Libraries tell masks from lists, and numbers from objects, by
    /// `isinstance`, and Python lets a stand-in answer for what it stands in for.
    #[getter]
    fn __class__<'py>(slf: &Object<'py>) -> PyResult<Bound<'py, PyType>> {
        static CONVERTS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, array) = (slf.py(), slf.get());
        if array.is_scalar() {
            // `ml_dtypes` believes `isinstance`, and would read this object as one of its own.
            let is_foreign = array.element_type() == DType::BFloat16;
            return Ok(if is_foreign { slf.get_type() } else { array.dtype(py)?.typeobj() });
        }
        let asker_converts = || CONVERTS.import(py, "fusile._classes", "asker_converts")?.call0();
        let is_truthful = !is_called_by_fusile(py) && asker_converts()?.is_truthy()?;
        Ok(if is_truthful { slf.get_type() } else { py.get_type::<PyUntypedArray>() })
    }

    /// How many axes it has.
    #[getter]
    pub fn ndim(&self) -> usize {
        self.selection().map_or_else(|| self.extents().len(), |selection| selection.ndim())
    }

    /// How many elements it has.
    #[getter]
    fn size(&self) -> Result<usize> {
        Ok(self.formed()?.count())
    }

    /// The bytes in one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.element_type().size()
    }

    /// The bytes in all its elements, were they stored.
    #[getter]
    fn nbytes(&self) -> Result<usize> {
        Ok(self.size()? * self.itemsize())
    }

    /// The strides in bytes that NumPy would give it, but 0 along an axis of a view that is never stepped.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        if !self.form()?.lens.is_whole() || self.count() == 0 {
            return PyTuple::new(py, layout::byte_strides(self));
        }
        PyTuple::new(
            py,
            fusile::internal::in_bytes(&self.slot.order.strides(self.extents()), self.itemsize()),
        )
    }

    /// The name of its device.
    #[getter]
    fn device(&self) -> String {
        self.home().to_string()
    }

    /// The array on `device`: itself if it is there, and otherwise a copy.
    #[pyo3(signature = (device, /, *, stream = None))]
    fn to_device<'py>(
        slf: Object<'py>,
        device: &str,
        stream: Option<&Bound<PyAny>>,
    ) -> Result<Value<'py>> {
        if stream.is_some() {
            raise!(PyValueError, "to_device: Fusile has no streams to choose among");
        }
        Array::finished(Array::on(slf, crate::arguments::device(Some(device))?)?)
    }

    #[pyo3(signature = (*, api_version = None))]
    fn __array_namespace__<'py>(
        &self,
        py: Python<'py>,
        api_version: Option<&str>,
    ) -> Result<Bound<'py, PyModule>> {
        const VERSIONS: [&str; 5] = ["2021.12", "2022.12", "2023.12", "2024.12", "2025.12"];
        if let Some(version) = api_version.filter(|version| !VERSIONS.contains(version)) {
            raise!(PyValueError, "version {version} of the Array API is not one of {VERSIONS:?}");
        }
        crate::number::scalar::note_consumer(py)?;
        Ok(py.import("fusile")?)
    }
}
