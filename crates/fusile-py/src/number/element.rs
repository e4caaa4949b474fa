//! The short ways for a loop over single elements, where NumPy takes some tens of nanoseconds a step.

use super::weak;
use crate::array::{Access, Array, NdArray, lock};
use fusile::DType;
use fusile::internal::Elementwise::*;
use fusile::internal::{Function, Known, Scalar, Shape};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};

fn double(value: f64) -> Scalar {
    Scalar::from_parts(DType::Float64, [value.to_bits(), 0])
}

fn truth(holds: bool) -> Scalar {
    Scalar::from_parts(DType::Bool, [holds.into(), 0])
}

/// Its value, if it is a scalar that needs no computing.
#[inline]
pub fn known(object: &Bound<PyAny>) -> Option<Known> {
    if let Ok(array) = object.cast_exact::<Array>() {
        return array.get().as_known().map(Known::Strong);
    }

    let numpys = || Some(Known::Strong(double(object.cast::<PyFloat>().ok()?.value())));
    weak(object).ok()?.map(Known::Weak).or_else(numpys)
}

/// `left function right`, if both are known, and one is Fusile's.
#[inline]
pub fn operate(function: Function, left: &Bound<PyAny>, right: &Bound<PyAny>) -> Option<Scalar> {
    if left.is_exact_instance_of::<NdArray>() || right.is_exact_instance_of::<NdArray>() {
        return None;
    }
    in_double(function, left, right)
        .or_else(|| in_integer(function, left, right))
        .or_else(|| function.of_known([known(left)?, known(right)?]))
}

/// Its value, if that is known and leaves a `Float64` as it is.
#[inline(always)]
pub fn real(object: &Bound<PyAny>) -> Option<f64> {
    if let Ok(array) = object.cast_exact::<Array>() {
        let scalar = array.get().as_known().filter(|x| x.dtype() == DType::Float64)?;
        Some(f64::from_bits(scalar.parts()[0]))
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(float.value())
    } else {
        Some(object.cast_exact::<PyInt>().ok()?.extract::<i64>().ok()? as f64)
    }
}

/// The commonest cases, which are the hardware's own.
#[inline]
fn in_double(function: Function, left: &Bound<PyAny>, right: &Bound<PyAny>) -> Option<Scalar> {
    let (a, b) = (real(left)?, real(right)?);

    Some(match function {
        Function::Core(Add) => double(a + b),
        Function::Core(Subtract) => double(a - b),
        Function::Core(Multiply) => double(a * b),
        Function::Core(Divide) => double(a / b),
        Function::Core(Less) => truth(a < b),
        Function::Greater => truth(a > b),
        _ => return None,
    })
}

/// Likewise for `Int64`.
#[inline]
fn in_integer(function: Function, left: &Bound<PyAny>, right: &Bound<PyAny>) -> Option<Scalar> {
    let integer = |object: &Bound<PyAny>| match object.cast_exact::<Array>() {
        Ok(array) => {
            Some(array.get().as_known().filter(|x| x.dtype() == DType::Int64)?.parts()[0] as i64)
        }
        Err(_) => object.cast_exact::<PyInt>().ok()?.extract().ok(),
    };
    let (a, b) = (integer(left)?, integer(right)?);
    let whole = |value: i64| Scalar::from_parts(DType::Int64, [value as u64, 0]);
    Some(match function {
        Function::Core(Add) => whole(a.wrapping_add(b)),
        Function::Core(Subtract) => whole(a.wrapping_sub(b)),
        Function::Core(Multiply) => whole(a.wrapping_mul(b)),
        Function::Core(Equal) => truth(a == b),
        Function::Core(Less) => truth(a < b),
        Function::Greater => truth(a > b),
        _ => return None,
    })
}

impl Array {
    /// The index of the one element that `key` names, if it is all integers and in range.
    #[inline]
    fn locate(&self, key: &Bound<PyAny>) -> Option<Shape> {
        let position = |item: &Bound<PyAny>, extent: usize| {
            let at: isize = match item.cast_exact::<PyInt>() {
                Ok(integer) => integer.extract().ok()?,
                Err(_) => {
                    let scalar = item.cast_exact::<Array>().ok()?.get().as_known()?;
                    scalar.integer().filter(|_| scalar.dtype() != DType::Bool)?.try_into().ok()?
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
        lock(self.contents()).value.element(self.lens.plain_view()?, &index)
    }

    /// `self[key] = value`, if that is one known element, and can simply be stored.
    #[inline]
    pub fn set_element(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Option<()> {
        let index = self.locate(key).filter(|_| self.access == Access::Writable)?;
        let (view, dtype) = (self.lens.plain_view()?, self.lens.dtype());
        let double = real(value).filter(|_| dtype == DType::Float64).map(double);
        let value = double.or_else(|| known(value)?.cast(dtype))?;
        let mut contents = lock(self.contents());
        (contents.source.is_none() && contents.value.set_element(view, &index, value)).then_some(())
    }
}
