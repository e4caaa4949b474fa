//! An array's elements, for NumPy and for other libraries.
//!
//! Every export within one device is an alias, even one that is flagged read-only, since SciPy and PyTorch
//! write regardless. What cannot be an alias is a copy that nothing else refers to.

pub mod dlpack;
mod print;

use crate::array::{Access, Array, Object, Shared, Slot};
use crate::error::Result;
use crate::import::Sources;
use crate::region::Region;
use fusile::internal::{self, Lens, Memory, Owner, Streams};
use fusile::{Device, ErrorKind};
use pyo3::types::{PyDict, PyTuple};
use pyo3::{ffi, prelude::*};
use std::ffi::c_int;
use std::sync::Arc;

/// Elements that have been handed out. NumPy's array keeps this alive as its base.
#[pyclass(frozen, name = "_Exported", module = "fusile._core")]
pub struct Exported {
    pub region: Region,
    /// The view that it is an alias of, unless it is a copy.
    alias: Option<(Shared<Slot>, Lens)>,
    _keeper: Owner,
}

impl Exported {
    pub fn is_copy(&self) -> bool {
        self.alias.is_none()
    }

    /// Another view of the array that was exported, if `region` is the same.
    pub fn array_in(&self, region: &Region) -> Option<Array> {
        let (slot, lens) = self.alias.clone().filter(|_| self.region == *region)?;
        let access = if region.is_writable { Access::Writable } else { Access::ReadOnly };
        Some(Array::of_slot(slot, lens, access))
    }
}

impl Array {
    /// Whether an export to the host would be an alias.
    pub fn can_be_lent(&self) -> Result<bool> {
        self.can_be_lent_on(Device::Cpu)
    }

    /// Whether its memory is that of `device`, and can have an alias. A scalar and an adjoint cannot.
    fn can_be_lent_on(&self, device: Device) -> Result<bool> {
        let (form, home) = (self.form()?, self.home());
        Ok(form.access != Access::Scalar
            && self.count() > 0
            && form.lens.strides_over(&form.slot.order).is_some()
            && form.slot.enter().shared_on().unwrap_or(home) == device)
    }

    /// Does the work behind an array on the CPU.
    fn compute(&self) -> fusile::Result<()> {
        self.as_selected().map(|selected| selected.form()).transpose()?;
        let pending = self.slot.pending().filter(|_| self.home() == Device::Cpu);
        Ok(pending.iter().try_for_each(|value| internal::evaluate(&[value]))?)
    }

    /// Its own memory, on `device`. With `pins`, that stays shared for as long as any view of it lives.
    fn lend(&self, device: Device, pins: bool) -> Result<Exported> {
        let (offset, steps) = self.lens.strides_over(&self.slot.order).expect("it can be lent");
        let ((start, ticket), dtype) = (self.slot.lend(device, pins)?, self.element_type());
        let strides = internal::in_bytes(&steps, dtype.size());
        let region =
            Region::new(start + offset * dtype.size(), dtype, self.extents(), Some(&strides));
        Ok(Exported {
            region: Region { is_writable: self.access == Access::Writable, device, ..region },
            alias: Some((self.slot.clone(), self.lens.clone())),
            _keeper: ticket,
        })
    }

    /// A writable copy of its elements, in the layout that NumPy would give one.
    pub fn export_copy(&self) -> Result<Exported> {
        if self.is_empty_mask() && internal::trace::is_tracing() {
            let cure =
                "a mask cannot leave Fusile in a trace. Index one of Fusile's arrays with it.";
            return Err(crate::error::TraceError::new_err(cure).into());
        }
        let (order, dtype) = (crate::layout::like(self.formed()?), self.element_type());
        let in_bytes = |steps: &[isize]| internal::in_bytes(steps, dtype.size());
        let found = internal::snapshot(&self.exportable()?)?;
        let is_a_copy_already = Arc::strong_count(&found.memory) == 1
            && !found.memory.is_foreign()
            && found.is_dense(&order)
            && found.memory.bytes().len() == self.count() * dtype.size();
        let memory = if is_a_copy_already {
            found.memory
        } else {
            let first = found.memory.bytes().as_ptr().wrapping_add(found.offset * dtype.size());
            let layout = (self.extents(), &in_bytes(&found.strides)[..]);
            // SAFETY: the snapshot's strides describe elements of its buffer.
            let gathered = unsafe { Memory::gather(first, dtype.size(), layout, &order) };
            gathered.map_err(fusile::Error::from)?.into()
        };
        let strides = in_bytes(&order.strides(self.extents()));
        let address = memory.address();
        let region = Region::new(address, dtype, self.extents(), Some(&strides));
        Ok(Exported {
            region: Region { is_writable: true, ..region },
            alias: None,
            _keeper: memory,
        })
    }

    /// [`export_copy`](Self::export_copy), in the memory of a GPU.
    fn export_remote_copy(&self, device: Device) -> Result<Exported> {
        if self.count() == 0 {
            let empty = self.export_copy()?;
            return Ok(Exported { region: Region { address: 0, device, ..empty.region }, ..empty });
        }
        let copy = Array::new(
            internal::place(self.exportable()?, device)?,
            crate::layout::like(self.formed()?),
        );
        copy.slot.isolate()?;
        Ok(Exported { alias: None, ..copy.lend(device, false)? })
    }

    /// An alias if there can be one, and otherwise a copy, to which a write would be lost.
    pub fn export(&self, pins: bool) -> Result<Exported> {
        if self.can_be_lent()? {
            return self.lend(Device::Cpu, pins);
        }
        let mut copy = self.export_copy()?;
        copy.region.is_writable = self.count() == 0 && self.access == Access::Writable;
        Ok(copy)
    }

    /// NumPy's array for an [export](Self::export).
    pub fn to_numpy<'py>(&self, py: Python<'py>, pins: bool) -> Result<Bound<'py, PyAny>> {
        self.hand_over(py, self.export(pins)?)
    }

    fn hand_over<'py>(&self, py: Python<'py>, exported: Exported) -> Result<Bound<'py, PyAny>> {
        let region = exported.region.clone();
        // NumPy shortens a chain of its own views, but could not see through one of ours.
        let keeper = match self.source(py).filter(|_| !exported.is_copy()) {
            Some(source) => source,
            None => Bound::new(py, exported)?.into_any(),
        };
        // SAFETY: both the export and the source keep the memory where it is.
        Ok(unsafe { region.to_numpy(keeper) }?)
    }

    /// The NumPy array in whose memory it lies, unless a fused function has borrowed that.
    pub fn source<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        let contents = self.slot.enter();
        let Sources(sources) = contents.lender()?.downcast_ref()?;
        Some(sources[0].bind(py).clone()).filter(|x| x.is_instance_of::<numpy::PyUntypedArray>())
    }

    /// Makes sure that there is an alias to describe by a bare address.
    fn pinned<'py>(&self, py: Python<'py>, name: &str) -> Result<Bound<'py, PyAny>> {
        if !self.can_be_lent()? && self.count() > 0 {
            raise!(
                PyAttributeError,
                "only an array in the CPU's memory has {name}. Take a copy with numpy.array."
            );
        }
        Ok(self.to_numpy(py, true)?.getattr(name)?)
    }
}

#[pymethods]
impl Array {
    /// A NumPy array that shares its memory. That of a GPU array is a read-only copy.
    #[pyo3(signature = (dtype = None, *, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) && self.home() != Device::Cpu && !self.can_be_lent()? {
            let device = self.home();
            raise!(
                PyValueError,
                "NumPy can only copy an array on '{device}'. Leave out copy=False."
            );
        }
        let exported = if copy == Some(true) { self.export_copy()? } else { self.export(false)? };
        let array = self.hand_over(py, exported)?;
        let Some(dtype) = dtype else { return Ok(array) };
        let keywords = PyDict::new(py);
        keywords.set_item("copy", copy.filter(|copy| !copy))?;
        Ok(py.import("numpy")?.call_method("asarray", (array, dtype), Some(&keywords))?)
    }

    /// NumPy's description of its memory, which is shared from then on.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        if self.element_type() == fusile::DType::BFloat16 {
            raise!(PyAttributeError, "__array_interface__ cannot describe bfloat16");
        }
        self.pinned(py, "__array_interface__")
    }

    /// CuPy's and Numba's description of its memory on a CUDA device, which is shared from then on.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let (device, dtype, is_empty) =
            (self.home(), self.element_type(), self.formed()?.count() == 0);
        if !matches!(device, Device::Cuda(_))
            || dtype == fusile::DType::BFloat16
            || !(is_empty || self.can_be_lent_on(device)?)
        {
            raise!(
                PyAttributeError,
                "only an array in a CUDA device's memory, with one of NumPy's dtypes, has __cuda_array_interface__. DLPack takes any."
            );
        }
        let Exported { region, .. } =
            if is_empty { self.export_remote_copy(device)? } else { self.lend(device, true)? };
        let stream =
            Streams::of(device).and_then(|streams| streams.own()).map_err(fusile::Error::from)?;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, &region.shape)?)?;
        interface.set_item("strides", PyTuple::new(py, &region.strides)?)?;
        interface.set_item("typestr", crate::dtype::descr(py, dtype)?.getattr("str")?)?;
        interface.set_item("data", (region.address, !region.is_writable))?;
        interface.set_item("stream", stream)?;
        Ok(interface)
    }

    /// Its memory for `ctypes`, which is shared from then on.
    #[getter]
    fn ctypes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.pinned(py, "ctypes")
    }

    /// NumPy's alias is the exporter, so formats and layouts are refused just as NumPy would.
    unsafe fn __getbuffer__(slf: Object, view: *mut ffi::Py_buffer, flags: c_int) -> Result<()> {
        let (py, array) = (slf.py(), slf.get());
        // NumPy discards an exporter's error and tries another way, so a signal's is left pending.
        if array.compute().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
            raise!(PyBufferError, "interrupted");
        }
        if !array.can_be_lent()? && array.count() > 0 {
            raise!(
                PyBufferError,
                "only an array in the CPU's memory has a buffer. Take a copy with numpy.array, or a number with item()."
            );
        }
        if array.element_type() == fusile::DType::BFloat16 && flags & ffi::PyBUF_FORMAT != 0 {
            raise!(PyBufferError, "the buffer protocol has no format for bfloat16");
        }
        // Only `numpy.ndarray(buffer=x)` asks so. It releases the buffer at once, and keeps `x` instead.
        let pins = flags & !ffi::PyBUF_WRITABLE == ffi::PyBUF_ANY_CONTIGUOUS;
        let alias = array.to_numpy(py, pins)?;
        // SAFETY: Python passes a buffer for the exporter to fill.
        match unsafe { ffi::PyObject_GetBuffer(alias.as_ptr(), view, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(py).into()),
        }
    }

    /// Never called, since the buffer is the alias's. But `numpy.frombuffer` holds a buffer only if
    /// its exporter has this.
    unsafe fn __releasebuffer__(&self, _view: *mut ffi::Py_buffer) {}
}
