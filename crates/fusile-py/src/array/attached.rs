//! Sharing among threads that are attached to the interpreter.
//!
//! Its lock already orders them, so these take no atomic instruction, of which a small step would need a dozen.
//! Code that runs detached takes the library's own arrays with it, and never a slot.

use pyo3::Python;
use std::cell::{Cell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::time::Duration;

#[inline]
fn check_attached() {
    // Every CPython exports it, though it is not in the stable ABI.
    unsafe extern "C" {
        safe fn PyGILState_Check() -> std::ffi::c_int;
    }
    debug_assert!(PyGILState_Check() != 0, "a detached thread reached a slot");
}

/// An `Arc` for attached threads.
pub struct Shared<T>(Rc<T>);

// SAFETY: only attached threads clone it, drop it and reach its value, and they take turns.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: likewise.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    #[inline]
    pub fn new(value: T) -> Shared<T> {
        Shared(Rc::new(value))
    }

    /// How many there are of it.
    pub fn holders(&self) -> usize {
        Rc::strong_count(&self.0)
    }
}

impl<T> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Shared<T> {
        check_attached();
        Shared(self.0.clone())
    }
}

impl<T> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        check_attached();
    }
}

/// Two are equal if they share their value.
impl<T> PartialEq for Shared<T> {
    #[inline]
    fn eq(&self, other: &Shared<T>) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// A mutex that is taken and given up while attached. Its holder may detach meanwhile, to evaluate.
pub struct Latch<T> {
    is_held: Cell<bool>,
    value: UnsafeCell<T>,
}

pub struct Guard<'a, T>(&'a Latch<T>);

impl<T> Latch<T> {
    #[inline]
    pub fn new(value: T) -> Latch<T> {
        Latch { is_held: Cell::new(false), value: UnsafeCell::new(value) }
    }

    /// Waits for it, while the interpreter's other threads run.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        check_attached();
        while self.is_held.replace(true) {
            pause();
        }
        Guard(self)
    }

    /// Its value, unless it is held.
    ///
    /// # Safety
    /// Until the reference ends, this thread stays attached, runs no Python, and does not lock it.
    #[inline]
    pub unsafe fn peek(&self) -> Option<&T> {
        check_attached();
        // SAFETY: it is not held, and nothing can take it meanwhile.
        (!self.is_held.get()).then(|| unsafe { &*self.value.get() })
    }
}

#[cold]
fn pause() {
    Python::attach(|py| py.detach(|| std::thread::sleep(Duration::from_micros(50))));
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is its only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is its only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        check_attached();
        self.0.is_held.set(false);
    }
}
