//! The last step of every operation: the object that the user gets.

use super::{Access, Array, Form, NdArray, Object, State, Value};
use crate::error::Result;
use crate::number::scalar;
use fusile::internal::{self, Lazy, Lens};
use fusile::{DType, Device};
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::cell::Cell;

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
        if self.is_empty_mask() {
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
    #[inline]
    fn is_empty_mask(&self) -> bool {
        let State::Formed(Form { lens, .. }) = &self.state else { return false };
        lens.dtype() == DType::Bool
            && lens.shape().len() > 1
            && lens.shape().contains(&0)
            && self.home() == Device::Cpu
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
