//! The short ways for a loop over single elements, where NumPy takes some tens of nanoseconds a step.

use super::scalar::{self, double};
use super::weak;
use crate::array::{Access, Array};
use fusile::DType;
use fusile::internal::{Known, Scalar, Shape};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PySlice, PyTuple};

/// Its value, if it is a scalar with a dtype that needs no computing.
#[inline]
pub fn strong(object: &Bound<PyAny>) -> Option<Scalar> {
    match object.cast_exact::<Array>() {
        Ok(array) => array.get().as_known(),
        Err(_) => scalar::from_numpy(object),
    }
}

/// Its value, if it is a scalar that needs no computing.
#[inline]
pub fn known(object: &Bound<PyAny>) -> Option<Known> {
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

impl Array {
    /// The index of the one element that `key` names, if it is all integers and in range.
    #[inline]
    fn locate(&self, key: &Bound<PyAny>) -> Option<Shape> {
        let position = |item: &Bound<PyAny>, extent: usize| {
            let at: isize = match item.cast_exact::<PyInt>() {
                Ok(integer) => integer.extract().ok()?,
                Err(_) if item.is_exact_instance_of::<PySlice>() => return None,
                Err(_) => {
                    let scalar = strong(item).filter(|x| x.dtype().is_integer())?;
                    scalar.integer()?.try_into().ok()?
                }
            };
            usize::try_from(if at < 0 { at + extent as isize } else { at })
                .ok()
                .filter(|&at| at < extent)
        };
        let (shape, mut index) =
            (self.as_selected().is_none().then(|| self.extents())?, Shape::new());
        match (key.cast_exact::<PyTuple>(), shape) {
            (Ok(items), _) if items.len() == shape.len() => {
                for (item, &extent) in items.iter_borrowed().zip(shape) {
                    index.push(position(&item, extent)?);
                }
            }
            (Err(_), &[extent]) => index.push(position(key, extent)?),
            _ => return None,
        }
        Some(index)
    }

    /// `self[key]`, if that is one element, and has been computed.
    #[inline]
    pub fn get_element(&self, key: &Bound<PyAny>) -> Option<Scalar> {
        let index = self.locate(key)?;
        self.slot.enter().element(self.lens.plain_view()?, &index)
    }

    /// `self[key] = value`, if that is one known element, and can simply be stored.
    #[inline]
    pub fn set_element(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Option<()> {
        let index = self.locate(key).filter(|_| self.access == Access::Writable)?;
        let (view, dtype) = (self.lens.plain_view()?, self.lens.dtype());
        let double = real(value).filter(|_| dtype == DType::Float64).map(double);
        let value = double.or_else(|| known(value)?.cast(dtype))?;
        // SAFETY: the array is writable.
        unsafe { self.slot.enter().set_element(view, &index, value) }.then_some(())
    }
}
