//! Shapes, axes and devices, as Python spells them.

use crate::error::Result;
use fusile::{Axes, Device};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyTuple};
use smallvec::{SmallVec, smallvec};

/// Far more than any array has axes. An iterable that is given by mistake may never end.
const MOST_INTEGERS: usize = 1024;

/// One integer, or a sequence of them.
pub struct Integers(SmallVec<[isize; 4]>);

impl std::ops::Deref for Integers {
    type Target = [isize];

    fn deref(&self) -> &[isize] {
        &self.0
    }
}

impl FromPyObject<'_, '_> for Integers {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Integers> {
        if let Some(items) =
            object.cast_exact::<PyTuple>().ok().filter(|x| x.len() <= MOST_INTEGERS)
        {
            let mut integers = SmallVec::new();
            for item in items.iter_borrowed() {
                integers.push(integer(&item)?);
            }
            return Ok(Integers(integers));
        }
        if !object.is_instance_of::<PyInt>()
            && let Ok(items) = object.try_iter()
        {
            let items = items.take(MOST_INTEGERS + 1).map(|item| integer(&item?));
            let integers = Integers(items.collect::<PyResult<_>>()?);
            if integers.len() > MOST_INTEGERS {
                raise!(
                    PyValueError,
                    "a shape or a list of axes cannot have over {MOST_INTEGERS} items"
                );
            }
            return Ok(integers);
        }
        Ok(Integers(smallvec![integer(&object)?]))
    }
}

/// NumPy knows which of its functions take a bool for an integer, or one of any size.
fn integer(object: &Bound<PyAny>) -> PyResult<isize> {
    match object.extract::<isize>() {
        Ok(_) if object.is_exact_instance_of::<PyBool>() => {
            leave_to_numpy!("it needs an integer, not a bool")
        }
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
            leave_to_numpy!("an extent, an axis or a shift is too large for 64 bits")
        }
        result => result,
    }
}

impl Integers {
    /// Both `f(2, 3)` and `f((2, 3))`.
    pub fn spread(arguments: &Bound<PyTuple>) -> PyResult<Integers> {
        if arguments.len() == 1 { arguments.get_item(0)?.extract() } else { arguments.extract() }
    }
}

/// Whether it is one of Python's own numbers, which take the dtype of the arrays they meet.
pub fn is_weak(object: &Bound<PyAny>) -> bool {
    object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyComplex>()
}

/// Refuses an axis of an array that has none. Some of NumPy's functions let 0 and -1 pass.
pub fn require_axes(rank: usize, names_an_axis: bool) -> Result<()> {
    if rank == 0 && names_an_axis {
        leave_to_numpy!("an array with no axes has no axis to name");
    }
    Ok(())
}

/// `None` means every axis.
pub fn axes(axis: Option<&Integers>) -> Axes {
    axis.map_or(Axes::from(..), |axes| Axes::from(&axes[..]))
}

/// [`axes`], for a reduction that may keep them.
pub fn reduced_axes(axis: Option<&Integers>, keepdims: bool) -> Axes {
    if keepdims { fusile::keepdims(axes(axis)) } else { axes(axis) }
}

/// The device with this name, if there is a name.
pub fn device(name: Option<&str>) -> Result<Option<Device>> {
    Ok(name.map(str::parse).transpose().map_err(fusile::Error::from)?)
}

/// `object`, if its class is `T` itself. PyO3's cast would make an error for any other, which takes two calls.
#[inline(always)]
pub fn exactly<'a, 'py, T: pyo3::PyTypeInfo>(
    object: &'a Bound<'py, PyAny>,
) -> Option<&'a Bound<'py, T>> {
    // SAFETY: it has that class.
    object.is_exact_instance_of::<T>().then(|| unsafe { object.cast_unchecked() })
}
