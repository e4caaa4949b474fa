//! Writes, which put a new version in the slot.

use super::{Access, Array};
use crate::error::{Result, numpy_exception};
use crate::import::Input;
use fusile::DType;
use fusile::internal::{self, Lazy, Lens, Operand};
use pyo3::prelude::*;

impl Array {
    /// Writes `value` through `lens`, which is its own or a narrower one.
    pub fn assign(&self, py: Python, lens: &Lens, value: &Input) -> Result<()> {
        self.check_writable()?;
        value.form()?;
        // `a[i:j] += b` ends by assigning the view, which has been written already, to itself.
        if value.array().is_some_and(|x| x.slot == self.slot && *x.lens == *lens) {
            return Ok(());
        }
        let operand = value.operand();
        if let Operand::Array(array) = &operand {
            warn_if_imaginary_is_lost(py, array.dtype(), lens.dtype())?;
        }
        let elements = internal::fit(lens, &operand)?;
        // If it is a view of this slot, holding it would stop a write in place.
        drop(operand);
        self.store(lens, elements)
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

    pub fn store(&self, lens: &Lens, elements: Lazy) -> Result<()> {
        if !lens.is_whole() {
            // The write would do this with the slot locked, when signal handlers cannot run.
            self.slot.pending().iter().chain([&elements]).for_each(Lazy::settle_if_due);
        }
        let written = lens.shape().iter().product();
        Ok(self.slot.change(written, |base| internal::store(base, lens, elements))?)
    }

    /// Replaces its elements by what `update` makes of them and `other`.
    pub fn update(
        &self,
        other: Operand,
        update: impl FnOnce(fusile::Array, Operand) -> fusile::Result<Lazy>,
    ) -> Result<()> {
        self.check_writable()?;
        if !self.slot.enter().needs_exact_write(self.count()) {
            return self.store(&self.lens, update(self.value(), other)?);
        }
        // Shared memory is updated in one pass only if it is read as the version that is written.
        let other = match other {
            Operand::Array(array) => array.copy().into(),
            number => number,
        };
        Ok(self.slot.change(self.count(), |base| {
            let elements = update(internal::assemble(base.clone(), self.lens.clone()), other)?;
            internal::store(base, &self.lens, elements)
        })?)
    }

    /// Has `write` make a new version, in which data decides the elements that change. Fusile would
    /// store the others too, so it leaves that to NumPy if somebody else may be writing them.
    pub fn change_some(&self, write: impl FnOnce(&mut Lazy) -> fusile::Result<()>) -> Result<()> {
        self.refuse_inexact_write()?;
        Ok(self.slot.change(0, write)?)
    }

    pub fn refuse_inexact_write(&self) -> Result<()> {
        if self.form()?.slot.enter().needs_exact_write(0) {
            leave_to_numpy!("its memory is shared");
        }
        Ok(())
    }
}

pub fn warn_if_imaginary_is_lost(py: Python, from: DType, to: DType) -> PyResult<()> {
    if !from.is_complex() || to.is_complex() || to == DType::Bool {
        return Ok(());
    }
    let message = c"Casting complex values to real discards the imaginary part";
    PyErr::warn(py, numpy_exception(py, "ComplexWarning")?.as_any(), message, 1)
}
