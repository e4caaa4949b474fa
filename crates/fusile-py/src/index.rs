//! Indexing, assignment and iteration.

use crate::array::{Array, NdArray, Object};
use crate::error::Result;
use crate::import::Input;
use crate::layout;
use fusile::Index;
use fusile::internal::Lens;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use pyo3::{ffi, prelude::*};
use smallvec::SmallVec;

/// What stands between the brackets.
#[derive(Default)]
struct Key {
    indices: SmallVec<[Index; 4]>,
    /// A position was an array with no axes, with which NumPy selects a copy.
    copies: bool,
}

impl Key {
    fn parse(key: &Bound<PyAny>) -> Result<Key> {
        let mut parsed = Key::default();
        match key.cast::<PyTuple>() {
            Ok(items) => items.iter_borrowed().try_for_each(|item| parsed.push(&item))?,
            Err(_) => parsed.push(key)?,
        }
        Ok(parsed)
    }

    fn push(&mut self, item: &Bound<PyAny>) -> Result<()> {
        let index = if let Ok(slice) = item.cast::<PySlice>() {
            range(slice)?
        } else if item.is_none() {
            Index::NewAxis
        } else if item.is_instance_of::<PyEllipsis>() {
            Index::Ellipsis
        } else {
            self.copies |= !item.is_instance_of::<PyInt>() && item.hasattr("__setitem__")?;
            Index::At(position(item)?)
        };
        self.indices.push(index);
        Ok(())
    }

    fn select(&self, array: &Array) -> Result<Lens> {
        Ok(array.lens.clone().slice(&self.indices)?)
    }
}

fn range(slice: &Bound<PySlice>) -> PyResult<Index> {
    let (mut start, mut stop, mut step) = (0, 0, 0);
    // SAFETY: the object is a slice, and the three places are ours to have written.
    if unsafe { ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut stop, &mut step) } != 0 {
        return Err(PyErr::fetch(slice.py()));
    }
    Ok(match (start, stop, step) {
        (0, isize::MAX, 1) => Index::from(..),
        _ => Index::Range { start: Some(start), stop: Some(stop), step },
    })
}

fn position(item: &Bound<PyAny>) -> Result<isize> {
    let is_bool = item.is_instance_of::<PyBool>();
    match item.extract() {
        Ok(position) if !is_bool => return Ok(position),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(item.py()) => {
            raise!(PyIndexError, "index {item} is out of range")
        }
        Err(error) if !error.is_instance_of::<pyo3::exceptions::PyTypeError>(item.py()) => {
            return Err(error.into());
        }
        _ => {}
    }
    let selects = match item.getattr_opt("dtype")? {
        Some(dtype) => "biu".contains(&dtype.getattr("kind")?.extract::<String>()?),
        None => is_bool || item.is_instance_of::<PyList>() || item.is_instance_of::<PyTuple>(),
    };
    if selects {
        raise!(
            PyNotImplementedError,
            "Fusile cannot index by integer arrays or masks. Use slices, or where() for a mask."
        );
    }
    raise!(
        PyIndexError,
        "an index must be an integer, a slice, ... or None, not a {}",
        item.get_type().name()?
    )
}

#[pymethods]
impl Array {
    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> Result<Object<'py>> {
        let (py, key) = (key.py(), Key::parse(key)?);
        let lens = key.select(self)?;
        if lens.shape().is_empty() && !key.indices.contains(&Index::Ellipsis) {
            return Array::scalar(self.through(lens)).wrap(py);
        }
        let view = self.view(lens);
        if key.copies || view.access == crate::array::Access::Scalar {
            return Array::new(view.value(), layout::like(&view)).wrap(py);
        }
        view.wrap(py)
    }
}

#[pymethods]
impl NdArray {
    fn __setitem__(slf: &Bound<Self>, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<()> {
        let array = slf.as_super().get();
        array.set(&Key::parse(key)?.select(array)?, value)
    }

    fn __len__(slf: &Bound<Self>) -> Result<usize> {
        match slf.as_super().get().extents().first() {
            Some(&extent) => Ok(extent),
            None => raise!(PyTypeError, "an array with no axes has no length"),
        }
    }

    fn __contains__(slf: &Bound<Self>, value: &Bound<PyAny>) -> Result<bool> {
        let found = slf
            .as_super()
            .get()
            .value()
            .try_equal(Input::of(value, None)?.operand())?
            .try_any(..)?;
        Ok(slf.py().detach(|| found.try_item())?)
    }

    /// Sets every element to `value`.
    fn fill(slf: &Bound<Self>, value: &Bound<PyAny>) -> Result<()> {
        let array = slf.as_super().get();
        let value = Input::of(value, Some(array.element_type()))?;
        if let Some(value) = value.array().filter(|value| value.ndim() > 0) {
            raise!(
                PyValueError,
                "fill: needs a scalar, not an array of shape {:?}",
                value.extents()
            );
        }
        array.assign(slf.py(), &array.lens, &value)
    }
}

impl Array {
    /// Writes whatever `value` is through `lens`.
    pub fn set(&self, lens: &Lens, value: &Bound<PyAny>) -> Result<()> {
        self.assign(value.py(), lens, &Input::of(value, Some(lens.dtype()))?)
    }
}

#[pymethods]
impl Array {
    fn __iter__<'py>(slf: &Object<'py>) -> Result<Bound<'py, PyAny>> {
        if slf.get().ndim() == 0 {
            raise!(PyTypeError, "cannot iterate over an array with no axes");
        }
        // Each part is about to be read, which is cheaper done all at once.
        let value = slf.get().value();
        slf.py().detach(move || fusile::try_eval(&[value]))?;
        // SAFETY: the object is alive, and the call gives a new reference or sets an exception.
        Ok(unsafe { Bound::from_owned_ptr_or_err(slf.py(), ffi::PySeqIter_New(slf.as_ptr())) }?)
    }
}
