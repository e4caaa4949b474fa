//! What an array says of itself: its shape, dtype, strides and device.

use super::{Array, Object, State};
use crate::dtype::PyDType;
use crate::error::Result;
use crate::layout;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

#[pymethods]
impl Array {
    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.form()?.lens.shape())
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDType>> {
        PyDType::object(py, self.element_type())
    }

    /// How many axes it has.
    #[getter]
    pub fn ndim(&self) -> usize {
        if let State::Known(..) = self.0 {
            return 0;
        }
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

    /// The strides in bytes that NumPy would give it, and 0 along an axis that is never stepped.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, layout::byte_strides(self.formed()?))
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
    ) -> Result<Object<'py>> {
        if stream.is_some() {
            raise!(PyValueError, "to_device: Fusile has no streams to choose among");
        }
        Array::on(slf, crate::arguments::device(Some(device))?)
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
        Ok(py.import("fusile")?)
    }
}
