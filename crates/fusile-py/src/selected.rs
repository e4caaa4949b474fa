//! `x[mask]`, kept as a [`Selection`] for as long as nothing needs its length.
//!
//! Elementwise work on it gives another, from the whole arrays. So when it ends in a reduction or in
//! a write by the same mask, that is one kernel. Anything else gives it a [`Form`], for good, as does
//! the recorder if it becomes the last holder of a large array.

use crate::array::{Access, Array, Form, Writing, lock};
use crate::error::Result;
use crate::import::Input;
use fusile::Selection;
use fusile::internal::{self, AxisOrder, Deferral, DeferredSelection, Function, Lens, Operand};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// It has either a selection or a form.
pub struct Selected {
    selection: Mutex<Option<DeferredSelection>>,
    form: OnceLock<Form>,
    itself: Weak<Selected>,
}

impl Selected {
    pub fn new(selection: Selection) -> Arc<Selected> {
        Arc::new_cyclic(|itself: &Weak<Selected>| Selected {
            selection: Mutex::new(Some(selection.defer(itself.clone()))),
            form: OnceLock::new(),
            itself: itself.clone(),
        })
    }

    fn selection(&self) -> Option<Selection> {
        lock(&self.selection).as_ref().map(DeferredSelection::get)
    }

    pub fn form(&self) -> fusile::Result<&Form> {
        self.form.get().map_or_else(|| self.gather(), Ok)
    }

    #[cold]
    fn gather(&self) -> fusile::Result<&Form> {
        let _writing = Writing::begin();
        let mut selection = lock(&self.selection);
        if let Some(array) = selection.as_ref().map(|x| x.get().try_to_array()).transpose()? {
            let order = AxisOrder::row_major(array.ndim());
            let (value, lens) = internal::disassemble(array.copy());
            value.isolate()?;
            self.form.get_or_init(|| {
                Form::new(internal::assemble(value, lens), order, Access::Writable)
            });
            *selection = None;
        }
        Ok(self.form.get().expect("it has one or the other"))
    }

    /// `self = function(self, other)`, and true, if that can leave it a selection.
    pub fn update(&self, function: Function, other: &Input) -> Result<bool> {
        let Some(old) = self.selection() else { return Ok(false) };
        let Some(other) = operand_beside(&old, other) else { return Ok(false) };
        let values = internal::updated(function, old.values().clone(), other)?;
        values.isolate().map_err(fusile::Error::from)?;
        let values = internal::assemble(values.clone(), Lens::whole(&values));
        *lock(&self.selection) = Some(old.with_values(values).defer(self.itself.clone()));
        Ok(true)
    }
}

/// The recorder may be its last holder, in a thread that is detached.
impl Drop for Selected {
    fn drop(&mut self) {
        if let Some(form) = self.form.take() {
            pyo3::Python::attach(|_| drop(form));
        }
    }
}

impl Deferral for Selected {
    fn record(&self) {
        // Gathering records, so the recorder may ask from within it, and must not wait for that to end.
        let is_being_gathered = self.selection.try_lock().is_err();
        if !is_being_gathered {
            // After a failure it is still a selection, and fails again when its length is needed.
            let _ = self.form();
        }
    }
}

impl Array {
    /// What it selects, if it has no form yet.
    #[inline]
    pub fn selection(&self) -> Option<Selection> {
        self.as_selected()?.selection()
    }

    /// Its form, if it has one already.
    #[inline(always)]
    pub fn known_form(&self) -> Option<&Form> {
        self.as_selected().map_or_else(|| Some(&**self), |selected| selected.form.get())
    }

    /// Its form. A selection's mask is computed for that, which can fail.
    #[inline]
    pub fn form(&self) -> Result<&Form> {
        let Some(selected) = self.as_selected() else { return Ok(self) };
        Ok(selected.form()?)
    }

    /// Itself, once it has a [form](Self::form).
    #[inline]
    pub fn formed(&self) -> Result<&Array> {
        self.form().map(|_| self)
    }
}

/// What stands for `input` beside the values of `selection`, if anything can.
fn operand_beside(selection: &Selection, input: &Input) -> Option<Operand<'static>> {
    match input.array().and_then(Array::selection) {
        Some(other) if other.is_by(selection.mask(), selection.values().shape()) => {
            Some(other.values().clone().into())
        }
        Some(_) => None,
        None => Some(input.operand()).filter(|operand| selection.admits(operand)),
    }
}

/// An elementwise `function` of `inputs` as a selection, if it can be one. If not, they all have forms.
#[inline]
pub fn map(
    inputs: &[Input],
    function: impl FnOnce(&[Operand]) -> fusile::Result<fusile::Array>,
) -> Result<Option<Array>> {
    if !inputs.iter().any(|input| input.array().is_some_and(|x| x.as_selected().is_some())) {
        return Ok(None);
    }
    if let Some(selection) = inputs.iter().find_map(|input| input.array()?.selection())
        && let Some(operands) =
            inputs.iter().map(|input| operand_beside(&selection, input)).collect::<Option<Vec<_>>>()
    {
        return Ok(Some(Array::selected(selection.with_values(function(&operands)?))));
    }
    inputs.iter().try_for_each(Input::form).map(|()| None)
}
