//! An array's elements, for NumPy and for other libraries.

mod dlpack;
mod print;

use crate::array::Array;
use crate::dtype::kind_code;
use crate::error::Result;
use fusile::internal;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// Computed elements that no later write changes. NumPy's array keeps this alive as its base.
#[pyclass(frozen, module = "fusile._core")]
pub struct Snapshot(internal::Snapshot);

fn first_element(snapshot: &internal::Snapshot) -> *const u8 {
    snapshot.memory.bytes().as_ptr().wrapping_add(snapshot.offset * snapshot.dtype.size())
}

#[pymethods]
impl Snapshot {
    /// NumPy's description of memory. It has no name for bfloat16, which appears as its bits.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let internal::Snapshot { dtype, shape, strides, .. } = &self.0;
        let kind = if *dtype == fusile::DType::BFloat16 { 'u' } else { kind_code(*dtype) };
        let strides = strides.iter().map(|stride| stride * dtype.size() as isize);
        let (interface, read_only) = (PyDict::new(py), true);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", format!("={kind}{}", dtype.size()))?;
        interface.set_item("shape", PyTuple::new(py, shape)?)?;
        interface.set_item("strides", PyTuple::new(py, strides)?)?;
        interface.set_item("data", (first_element(&self.0).expose_provenance(), read_only))?;
        Ok(interface)
    }
}

impl Array {
    fn snapshot(&self, py: Python) -> Result<internal::Snapshot> {
        self.form(py)?;
        let value = self.exportable();
        Ok(py.detach(|| internal::snapshot(&value))?)
    }
}

#[pymethods]
impl Array {
    /// A read-only NumPy array of its elements as they are now, which shares their memory.
    #[pyo3(signature = (dtype = None, *, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) && self.home() != fusile::Device::Cpu {
            raise!(
                PyValueError,
                "NumPy can only copy an array on '{}'. Leave out copy=False.",
                self.home()
            );
        }
        let arguments = (Snapshot(self.snapshot(py)?), self.element_type().name(), dtype, copy);
        Ok(py.import("fusile._numpy")?.call_method1("to_numpy", arguments)?)
    }
}
