//! A scalar that has been computed on the CPU.
//!
//! A loop over elements makes and drops several at each step, and that would cost more than all the
//! rest. So the latest objects are kept, and one that nothing else refers to is given a new value,
//! as `zip` does with its tuple. The interpreter's lock keeps that from other threads.

use super::{Access, Array, Form, Object, State};
use fusile::internal::{AxisOrder, Lazy, Lens, Scalar};
use fusile::{DType, Device};
use pyo3::{ffi, prelude::*};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

const KEPT: usize = 16;

/// Each is null, or owns a reference to an [`Array`] that is a [`ScalarCell`].
static LATEST: [AtomicPtr<ffi::PyObject>; KEPT] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; KEPT];
static NEXT: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct ScalarCell {
    dtype: AtomicUsize,
    parts: [AtomicU64; 2],
    /// Few ever need one.
    form: OnceLock<Box<Form>>,
}

impl ScalarCell {
    pub fn new(scalar: Scalar) -> ScalarCell {
        let known = ScalarCell::default();
        known.set(scalar);
        known
    }

    #[inline]
    pub fn get(&self) -> Scalar {
        let parts = self.parts.each_ref().map(|part| part.load(Relaxed));
        match DType::ALL[self.dtype.load(Relaxed)] {
            // With its dtype a constant, this is free.
            DType::Float64 => Scalar::from_parts(DType::Float64, parts),
            dtype => Scalar::from_parts(dtype, parts),
        }
    }

    #[inline]
    fn set(&self, scalar: Scalar) {
        self.dtype.store(scalar.dtype() as usize, Relaxed);
        self.parts.iter().zip(scalar.parts()).for_each(|(part, bits)| part.store(bits, Relaxed));
    }

    #[cold]
    pub fn form(&self) -> &Form {
        self.form.get_or_init(|| {
            let value = Lazy::scalar(self.get()).adopted_by(Some(Device::Cpu));
            let lens = Lens::whole(&value);
            Box::new(Form::whole(value, lens, AxisOrder::row_major(0), Access::Scalar))
        })
    }
}

impl Array {
    /// An object for `scalar`.
    #[inline]
    pub fn wrap_known(py: Python<'_>, scalar: Scalar) -> PyResult<Object<'_>> {
        let next = NEXT.load(Relaxed);
        NEXT.store((next + 1) % KEPT, Relaxed);
        let place = &LATEST[next % KEPT];
        let kept = place.load(Relaxed);
        // SAFETY: the place owns a reference to an `Array`, and the interpreter is locked.
        if !kept.is_null() && unsafe { ffi::Py_REFCNT(kept) } == 1 {
            // SAFETY: likewise.
            let object: Object =
                unsafe { Bound::from_borrowed_ptr(py, kept).cast_into_unchecked() };
            if let State::Known(known) = &object.get().0
                && known.form.get().is_none()
            {
                known.set(scalar);
                return Ok(object);
            }
        }
        let object = Bound::new(py, Array::known(scalar))?;
        // SAFETY: the place's reference, if it had one, is given up.
        unsafe { ffi::Py_XDECREF(place.swap(object.clone().into_ptr(), Relaxed)) };
        Ok(object)
    }
}
