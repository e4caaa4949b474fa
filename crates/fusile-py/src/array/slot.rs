//! What an array and its views share.

use fusile::Device;
use fusile::internal::{AxisOrder, Lazy, Loan, embedding::unlocked};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyWeakrefReference;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub struct Slot {
    /// How NumPy would have laid it out. The real storage is the compiler's choice.
    pub order: AxisOrder,
    pub contents: Mutex<Contents>,
}

pub struct Contents {
    pub value: Lazy,
    /// What this is a copy of where NumPy would have shared memory, until the first write.
    pub source: Option<Py<PyWeakrefReference>>,
    pub sharing: Option<Box<Sharing>>,
}

/// Memory that another library can see, and that writes must therefore reach.
pub struct Sharing {
    pub loan: Loan,
    /// A fused function is running, and they need not get there until it returns.
    pub is_deferred: bool,
}

impl Slot {
    #[inline]
    pub fn new(value: Lazy, order: AxisOrder) -> Arc<Slot> {
        // A copy of shared memory must not see what the other library writes later.
        let contents = Contents { value: value.own(), source: None, sharing: None };
        Arc::new(Slot { order, contents: Mutex::new(contents) })
    }

    pub fn shared(value: Lazy, order: AxisOrder, sharing: Sharing) -> Arc<Slot> {
        let contents = Contents { value, source: None, sharing: Some(sharing.into()) };
        Arc::new(Slot { order, contents: Mutex::new(contents) })
    }
}

impl Contents {
    /// Has `write` make a new version.
    #[inline]
    pub fn change(
        &mut self,
        write: impl FnOnce(&mut Lazy) -> fusile::Result<()>,
    ) -> fusile::Result<()> {
        self.begin_write();
        let written = write(&mut self.value);
        written.and(self.end_write())
    }

    /// Moves a borrowed value to `device`.
    pub fn bring(&mut self, device: Device) -> fusile::Result<()> {
        Ok(self.sharing.iter_mut().try_for_each(|x| x.loan.bring(&mut self.value, device))?)
    }

    /// The value of a borrowed argument, which is about to be computed for the last time.
    pub fn aimed(&mut self) -> Lazy {
        self.sharing.iter_mut().for_each(|sharing| sharing.loan.aim(&mut self.value));
        self.value.clone()
    }

    /// Lands the deferred writes. A view that outlives the function still shares the memory.
    pub fn give_back(&mut self) -> fusile::Result<()> {
        self.sharing.iter_mut().for_each(|sharing| sharing.is_deferred = false);
        self.end_write()
    }

    /// Makes its buffer one that another library may write to, unless it is that already.
    pub fn lend(&mut self) -> fusile::Result<()> {
        match self.sharing.as_deref_mut() {
            None => {
                let loan = unlocked(|| Loan::of(&mut self.value))?;
                self.sharing = Some(Sharing { loan, is_deferred: false }.into());
                Ok(())
            }
            Some(Sharing { is_deferred: true, .. }) => self.give_back(),
            Some(_) => Ok(()),
        }
    }

    #[inline]
    pub fn begin_write(&mut self) {
        let Some(Sharing { loan, .. }) = self.sharing.as_deref() else { return };
        match loan.reclaim(&self.value) {
            Some(own) => (self.value, self.sharing) = (own, None),
            None => loan.open(),
        }
    }

    #[inline]
    pub fn end_write(&mut self) -> fusile::Result<()> {
        match self.sharing.as_deref_mut() {
            Some(Sharing { loan, is_deferred: false }) => {
                Ok(unlocked(|| loan.settle(&mut self.value))?)
            }
            _ => Ok(()),
        }
    }
}

/// Whoever has a lock may be evaluating, and will want the interpreter back. So that is let go of
/// while waiting. No lock here guards a half-made state.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|_| {
        Python::attach(|py| mutex.lock_py_attached(py)).unwrap_or_else(PoisonError::into_inner)
    })
}
