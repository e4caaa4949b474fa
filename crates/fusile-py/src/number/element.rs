//! The short ways for a loop over single elements, where NumPy takes some tens of nanoseconds a step.

use super::scalar;
use super::weak;
use crate::arguments::exactly;
use crate::array::{Access, Array, NdArray};
use fusile::Number;
use fusile::internal::{self, Known, Scalar};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PySlice, PyTuple};

/// Its value, if it is a scalar with a dtype that needs no computing.
#[inline]
pub fn strong(object: &Bound<PyAny>) -> Option<Scalar> {
    match exactly::<Array>(object) {
        Some(array) => array.get().as_known(),
        None => scalar::from_numpy(object),
    }
}

/// Its value, if it is a scalar that needs no computing.
#[inline(always)]
pub fn known(object: &Bound<PyAny>) -> Option<Known> {
    if let Some(float) = exactly::<PyFloat>(object) {
        return Some(Known::Weak(Number::Float(float.value())));
    }
    if object.is_exact_instance_of::<NdArray>() {
        return None;
    }
    if let Some(double) = scalar::from_float64(object) {
        return Some(Known::Strong(double));
    }
    weak(object).ok()?.map(Known::Weak).or_else(|| strong(object).map(Known::Strong))
}

/// Its value, if it is a `float` of Python's or NumPy's, or a small `int`.
#[inline(always)]
pub fn real(object: &Bound<PyAny>) -> Option<f64> {
    match object.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => Some(object.cast_exact::<PyInt>().ok()?.extract::<i64>().ok()? as f64),
    }
}

/// Its value, if it is an integer that needs no computing, and fits.
#[inline(always)]
pub fn position(item: &Bound<PyAny>) -> Option<isize> {
    if item.is_exact_instance_of::<PyInt>() {
        let mut overflow = 0;
        // SAFETY: it is an `int`, for which this sets no error.
        let at = unsafe { pyo3::ffi::PyLong_AsLongAndOverflow(item.as_ptr(), &mut overflow) };
        return (overflow == 0).then_some(at as isize);
    }
    if item.is_exact_instance_of::<PySlice>() || item.is_exact_instance_of::<NdArray>() {
        return None;
    }
    strong(item).filter(|x| x.dtype().is_integer())?.integer()?.try_into().ok()
}

/// These serve where [small steps](crate::small) do not: in shared memory, and in other layouts.
impl Array {
    /// The index of the one element that `key` names, if it is a few integers that are in range.
    #[inline(always)]
    fn locate<'a>(&self, key: &Bound<PyAny>, room: &'a mut [usize; 6]) -> Option<&'a [usize]> {
        let position = |item: &Bound<PyAny>, extent| internal::position(position(item)?, extent);
        let shape = self.known_form()?.lens.shape();
        let index = room.get_mut(..shape.len())?;
        match (key.cast_exact::<PyTuple>(), shape) {
            (Ok(items), _) if items.len() == shape.len() => {
                for ((item, &extent), at) in items.iter_borrowed().zip(shape).zip(&mut *index) {
                    *at = position(&item, extent)?;
                }
            }
            (Err(_), &[extent]) => index[0] = position(key, extent)?,
            _ => return None,
        }
        Some(index)
    }

    /// `self[key]`, if that is one element, and has been computed.
    #[inline]
    pub fn get_element(&self, key: &Bound<PyAny>) -> Option<Scalar> {
        let room = &mut Default::default();
        let index = self.locate(key, room)?;
        self.slot.enter().element(self.lens.plain_view()?, index)
    }

    /// `self[key] = value`, if that is one known element, and can simply be stored.
    #[inline]
    pub fn set_element(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Option<()> {
        let room = &mut Default::default();
        let index = self.locate(key, room).filter(|_| self.access == Access::Writable)?;
        let (view, dtype) = (self.lens.plain_view()?, self.lens.dtype());
        let value = known(value)?.cast(dtype)?;
        // SAFETY: the array is writable.
        unsafe { self.slot.enter().set_element(view, index, value) }.then_some(())
    }
}
