//! Writes, which put a new version in the slot, and the warnings that NumPy's users need of them.

use super::{Access, Array, lock};
use crate::error::{Result, numpy_exception};
use crate::import::Input;
use fusile::DType;
use fusile::internal::{self, Lazy, Lens, Operand};
use pyo3::prelude::*;
use std::sync::Arc;

pyo3::create_exception!(
    fusile,
    CopyWarning,
    pyo3::exceptions::PyUserWarning,
    "A write went to Fusile's copy of an array, where NumPy would have written to the original."
);

impl Array {
    /// Writes `value` through `lens`, which is its own or a narrower one.
    pub fn assign(&self, py: Python, lens: &Lens, value: &Input) -> Result<()> {
        self.check_writable()?;
        value.form()?;
        // `a[i:j] += b` ends by assigning the view, which has been written already, to itself.
        if value.array().is_some_and(|x| Arc::ptr_eq(&x.slot, &self.slot) && x.lens == *lens) {
            return Ok(());
        }
        let operand = value.operand();
        if let Operand::Array(array) = &operand {
            warn_if_imaginary_is_lost(py, array.dtype(), lens.dtype())?;
        }
        let elements = internal::fit(lens, &operand)?;
        // If it is a view of this slot, holding it would stop a write in place.
        drop(operand);
        self.store(py, lens, elements)
    }

    pub fn check_writable(&self) -> Result<()> {
        match self.form()?.access {
            Access::Writable => Ok(()),
            Access::Scalar => raise!(PyTypeError, "a scalar cannot be written to"),
            Access::ReadOnly => raise!(
                PyValueError,
                "the destination is read-only, as broadcasts, diagonals and views of read-only memory are. Write to a copy of it."
            ),
        }
    }

    pub fn store(&self, py: Python, lens: &Lens, elements: Lazy) -> Result<()> {
        self.change(py, |base| internal::store(base, lens, elements))
    }

    /// Has `write` make a new version of what the slot holds.
    pub fn change(
        &self,
        py: Python,
        write: impl FnOnce(&mut Lazy) -> fusile::Result<()>,
    ) -> Result<()> {
        self.warn_if_copy(py)?;
        Ok(lock(&self.slot.contents).change(write)?)
    }

    /// Warns, before the first write, if NumPy would have had another array see it.
    pub fn warn_if_copy(&self, py: Python) -> Result<()> {
        let source = lock(&self.slot.contents).source.take();
        if source.is_some_and(|source| source.bind(py).upgrade().is_some()) {
            let message =
                c"this array is a copy that asarray made, so its source will not see the \
                write. Pass copy=True to say that a copy is what you want.";
            PyErr::warn(py, &py.get_type::<CopyWarning>(), message, 1)?;
        }
        Ok(())
    }
}

pub fn warn_if_imaginary_is_lost(py: Python, from: DType, to: DType) -> PyResult<()> {
    if !from.is_complex() || to.is_complex() || to == DType::Bool {
        return Ok(());
    }
    let message = c"casting complex values to real discards the imaginary part";
    PyErr::warn(py, numpy_exception(py, "ComplexWarning")?.as_any(), message, 1)
}
