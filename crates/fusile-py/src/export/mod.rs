//! An array's elements, for NumPy and for other libraries.

mod buffer;
pub mod dlpack;
mod print;

use crate::array::{Access, Array, lock};
use crate::dtype::kind_code;
use crate::error::Result;
use fusile::internal;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// Computed elements. NumPy's array keeps this alive as its base.
#[pyclass(frozen, module = "fusile._core")]
pub struct Snapshot {
    elements: internal::Snapshot,
    is_writable: bool,
}

fn first_element(snapshot: &internal::Snapshot) -> *const u8 {
    snapshot.memory.bytes().as_ptr().wrapping_add(snapshot.offset * snapshot.dtype.size())
}

#[pymethods]
impl Snapshot {
    /// NumPy's description of memory. It has no name for bfloat16, which appears as its bits.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let internal::Snapshot { dtype, shape, strides, .. } = &self.elements;
        let kind = if *dtype == fusile::DType::BFloat16 { 'u' } else { kind_code(*dtype) };
        let strides = strides.iter().map(|stride| stride * dtype.size() as isize);
        let (interface, read_only) = (PyDict::new(py), !self.is_writable);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", format!("={kind}{}", dtype.size()))?;
        interface.set_item("shape", PyTuple::new(py, shape)?)?;
        interface.set_item("strides", PyTuple::new(py, strides)?)?;
        interface
            .set_item("data", (first_element(&self.elements).expose_provenance(), read_only))?;
        Ok(interface)
    }
}

impl Array {
    fn snapshot(&self) -> Result<internal::Snapshot> {
        Ok(internal::snapshot(&self.exportable()?)?)
    }

    /// Its own memory, which from now on it shares, if it is writable and strides describe it there.
    fn writable_snapshot(&self) -> Result<Option<internal::Snapshot>> {
        if self.form()?.access != Access::Writable
            || self.home() != fusile::Device::Cpu
            || self.count() == 0
        {
            return Ok(None);
        }
        let mut contents = lock(self.contents());
        if contents.sharing.is_none() && !internal::can_lend(&contents.value, &self.lens)? {
            return Ok(None);
        }
        contents.lend()?;
        Ok(internal::in_place(&internal::assemble(contents.value.clone(), self.lens.clone()))?)
    }

    fn to_numpy<'py>(
        py: Python<'py>,
        snapshot: Snapshot,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        let name = snapshot.elements.dtype.name();
        Ok(py.import("fusile._numpy")?.call_method1("to_numpy", (snapshot, name, dtype, copy))?)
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
        Array::to_numpy(
            py,
            Snapshot { elements: self.snapshot()?, is_writable: false },
            dtype,
            copy,
        )
    }

    /// What NumPy would have had in its place: with its strides, as writable as it is, and in its
    /// memory if that can be.
    fn _into_numpy<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        if self.form()?.access == Access::Writable && self.home() == fusile::Device::Cpu {
            let mut contents = lock(self.contents());
            if contents.sharing.is_none() {
                internal::lay_out(&mut contents.value, &self.slot.order)?;
            }
        }
        let (elements, is_writable) = match self.writable_snapshot()? {
            Some(shared) => (shared, true),
            None => (self.snapshot()?, false),
        };
        let copy = (!is_writable && self.access == Access::Writable).then_some(true);
        Array::to_numpy(py, Snapshot { elements, is_writable }, None, copy)
    }
}
