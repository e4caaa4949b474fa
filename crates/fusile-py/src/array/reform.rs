//! Changes to an array's form in place, as by `x.shape = 6` or `x.setflags(write=False)`.
//!
//! Forms are read with no lock, so another thread may still be using an old one. Each therefore
//! lasts as long as its array, and is taken up again if the array returns to it.

use super::{Access, Array, Form, lock};
use crate::error::Result;
use fusile::internal::{self, Lens, Scalar};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub struct Reforms(OnceLock<Box<History>>);

#[derive(Default)]
struct History {
    /// Null, or one of `forms`.
    latest: AtomicPtr<Form>,
    forms: Mutex<Vec<Arc<Form>>>,
}

impl Reforms {
    #[inline]
    pub fn latest(&self) -> Option<&Form> {
        // SAFETY: the history keeps each of its forms until it is dropped.
        unsafe { self.0.get()?.latest.load(Ordering::Acquire).as_ref() }
    }
}

impl Array {
    fn reform(&self, like: &Form, lens: Lens, access: Access) {
        let history = self.reforms.0.get_or_init(Box::default);
        let mut forms = lock(&history.forms);
        let is_same = |form: &Arc<Form>| {
            form.slot == like.slot && *form.lens == lens && form.access == access
        };
        let at = forms.iter().position(is_same).unwrap_or_else(|| {
            forms.push(Arc::new(Form::of(like.slot.clone(), lens, access, false)));
            forms.len() - 1
        });
        history.latest.store(Arc::as_ptr(&forms[at]).cast_mut(), Ordering::Release);
    }
}

#[pymethods]
impl Array {
    /// Becomes the view that `other` is.
    pub fn _become(&self, other: &Array) -> Result<()> {
        let (old, new) = (self.form()?, other.form()?);
        self.reform(new, new.lens.clone(), new.access);
        // The old form stays, but its elements need not, if nothing else shows them.
        if old.slot.holders() == 1 && !old.slot.enter().is_shared() {
            let zero = Scalar::from_i64(old.lens.base_dtype(), 0);
            let zeros = internal::filled("resize", old.lens.view().base_shape(), zero)?;
            *old.slot.enter().version() = internal::disassemble(zeros.copy()).0;
        }
        Ok(())
    }

    fn _set_writable(&self, is_writable: bool) -> Result<()> {
        let form = self.form()?;
        if form.access == Access::Scalar {
            raise!(PyValueError, "the flags of a scalar cannot be set");
        }
        if is_writable && (form.lens.repeats() || !form.slot.enter().is_writable()) {
            raise!(
                PyValueError,
                "cannot set the WRITEABLE flag of a broadcast or of read-only memory. Write to a copy of it."
            );
        }
        let access = if is_writable { Access::Writable } else { Access::ReadOnly };
        self.reform(form, form.lens.clone(), access);
        Ok(())
    }

    /// Whether another array or another library shows its elements too.
    fn _is_viewed(&self) -> Result<bool> {
        let slot = &self.form()?.slot;
        let own = self.reforms.0.get().map_or(0, |history| {
            lock(&history.forms).iter().filter(|form| form.slot == *slot).count()
        });
        let is_original = matches!(&self.state, super::State::Formed(x) if x.slot == *slot);
        let own = (own + usize::from(is_original)).max(1);
        Ok(slot.holders() > own || slot.enter().is_shared())
    }
}
