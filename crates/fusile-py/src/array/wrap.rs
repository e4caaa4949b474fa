//! The last step of every operation: the object that the user gets.

use super::{Access, Array, Form, LazyLens, NdArray, Object, Shared, Slot, State, Value};
use crate::error::{Error, Result};
use crate::number::scalar;
use fusile::internal::{self, AxisOrder, Lazy, Lens, Window};
use fusile::{DType, Device};
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use pyo3::{PyTypeInfo, ffi, prelude::*};
use std::cell::Cell;
use std::sync::Mutex;

thread_local! {
    static KEEPS_SCALARS_LAZY: Cell<bool> = const { Cell::new(false) };
}

impl Array {
    /// Gives it `device` or else the default one, unless it has one. Refuses it if it mixes two.
    #[inline]
    pub fn settle(&self, device: Option<Device>) -> fusile::Result<()> {
        let State::Formed(form) = &self.state else { return Ok(()) };
        form.slot.settle(device)
    }

    /// The object that the user gets. If no operand gave it a device, it goes to the default one.
    pub fn wrap(self, py: Python<'_>) -> Result<Value<'_>> {
        self.settle(None)?;
        if self.is_scalar() {
            let value = self.base();
            let is_due = value.is_computed() || !(KEEPS_SCALARS_LAZY.get() || value.is_symbolic());
            if is_due && value.device() == Ok(Some(Device::Cpu)) {
                let known = value.known_scalar();
                drop(value);
                return scalar::result(
                    py,
                    known.map_or_else(|| internal::item(&self.value()), Ok)?,
                );
            }
        }
        if self.is_empty_mask() && !internal::trace::is_tracing() {
            return self.to_numpy(py, false);
        }
        Ok(self.wrap_operand(py)?.into_any())
    }

    /// The object for another view of its slot, which is mostly settled and isolated already.
    #[inline(always)]
    pub fn wrap_view<'py>(&self, py: Python<'py>, lens: Lens) -> Result<Value<'py>> {
        let form: &Form = self;
        // SAFETY: the reference is not kept.
        let is_settled = unsafe { form.slot.peek() }.is_some_and(Lazy::is_settled);
        if !is_settled || form.access == Access::Scalar || lens.dtype() == DType::Bool {
            return self.view(lens).wrap(py);
        }
        Ok(Array::of_slot(form.slot.clone(), lens, form.access).wrap_isolated(py)?.into_any())
    }

    /// NumPy takes an empty index for integers unless it is its own array, so a mask over several
    /// axes would select another shape. Such a mask has nothing to fuse, and is simply NumPy's.
    /// In a trace, where traced values may be written to it, it stays Fusile's and cannot leave.
    #[inline]
    pub fn is_empty_mask(&self) -> bool {
        let State::Formed(Form { lens, .. }) = &self.state else { return false };
        lens.dtype() == DType::Bool && lens.shape().len() > 1 && lens.shape().contains(&0)
    }

    /// The object for a converted operand, which goes to the device of the arrays that it meets.
    #[inline]
    pub fn wrap_operand(self, py: Python<'_>) -> Result<Object<'_>> {
        // A selection reads its whole source later, so one of shared memory is gathered now.
        if self.selection().is_none_or(|selection| selection.reads_shared()) {
            self.form()?.slot.isolate()?;
        }
        self.wrap_isolated(py)
    }

    /// The object for the row-major array that `value` is all of. That is the CPU's, and reads no shared memory.
    #[inline(never)]
    pub fn wrap_plain(py: Python<'_>, value: Lazy) -> Result<Value<'_>> {
        let Some(window) = Window::whole(value.shape()) else {
            return Array::row_major(internal::assemble(value.clone(), Lens::whole(&value)))
                .wrap(py);
        };
        let (dtype, order) = (value.dtype(), AxisOrder::row_major(value.shape().len()));
        Array::wrap_window(py, Slot::new(value, order), (&window, dtype), Access::Writable, true)
    }

    /// The object for what a window shows of a settled `slot`, which `is_first` if it was made for that.
    ///
    /// It is built where it will stay. PyO3 would move it there, which takes as long as the rest of a slice.
    #[inline(always)]
    pub fn wrap_window<'py>(
        py: Python<'py>,
        slot: Shared<Slot>,
        (window, dtype): (&Window, DType),
        access: Access,
        is_first: bool,
    ) -> Result<Value<'py>> {
        static PLACE: PyOnceLock<usize> = PyOnceLock::new();
        let place = PLACE.get_or_try_init(py, || {
            let sample =
                Array::new(fusile::Array::scalar(0), AxisOrder::row_major(0)).wrap_isolated(py)?;
            Ok::<_, Error>(std::ptr::from_ref(sample.get()).addr() - sample.as_ptr().addr())
        })?;
        // SAFETY: the array is written where this class keeps it, before anything can see or drop the object. The
        // class is frozen, so all else in that is a list of weak references, which starts as the zeros that it is.
        let object = unsafe {
            let object = ffi::PyType_GenericAlloc(NdArray::type_object_raw(py), 0);
            let object = Bound::from_owned_ptr_or_err(py, object)?;
            if is_first {
                slot.owner.set(object.as_ptr());
            }
            let lens = LazyLens::through(*window, dtype);
            let form = Form { slot, lens, access, is_first, gathered: Mutex::default() };
            object.as_ptr().byte_add(*place).cast::<Array>().write(Array::of(form));
            object
        };
        crate::allocator::check_reserve().map(|()| object)
    }

    /// The object for an array that is known to read no shared memory.
    #[inline(always)]
    pub fn wrap_isolated(self, py: Python<'_>) -> Result<Object<'_>> {
        if self.is_scalar() {
            return Ok(Bound::new(py, self)?);
        }
        let object =
            Bound::new(py, PyClassInitializer::from(self).add_subclass(NdArray))?.into_super();
        if let State::Formed(form) = &object.get().state
            && form.is_first
        {
            form.slot.owner.set(object.as_ptr());
        }
        crate::allocator::check_reserve().map(|()| object)
    }
}

/// Sets whether this thread's pending scalars stay pending on the CPU, and returns the old setting.
#[pyfunction]
fn _keep_scalars_lazy(keeps: bool) -> bool {
    KEEPS_SCALARS_LAZY.replace(keeps)
}

/// Makes `ndarray` an instance of `metaclass`, which neither PyO3 nor Python can do.
#[pyfunction]
fn _set_metaclass(metaclass: Bound<PyType>) -> Result<()> {
    let py = metaclass.py();
    let plain = py.get_type::<PyType>();
    let size = |class: &Bound<PyType>| class.getattr("__basicsize__")?.extract::<usize>();
    if !metaclass.is_subclass(&plain)? || size(&metaclass)? != size(&plain)? {
        raise!(PyTypeError, "the metaclass must have the layout of `type`");
    }
    // SAFETY: the class's old and new types have one layout, and the new one is never freed.
    unsafe { (*py.get_type::<NdArray>().as_ptr()).ob_type = metaclass.into_ptr().cast() };
    Ok(())
}

/// Tells Python that the dictionary of `class` was changed behind its back.
#[pyfunction]
fn _class_modified(class: Bound<PyType>) {
    // SAFETY: it is a class.
    unsafe { pyo3::ffi::PyType_Modified(class.as_type_ptr()) };
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Array>()?;
    module.add_class::<NdArray>()?;
    add_functions!(module, _keep_scalars_lazy, _set_metaclass, _class_modified);
    Ok(())
}
