//! Indexing, assignment and iteration.

use crate::array::{Array, NdArray, Object, Value, warn_if_imaginary_is_lost};
use crate::error::{Error, Result, Unsupported};
use crate::import::{self, Input};
use crate::number::scalar;
use crate::{dtype, errstate, layout, small};
use fusile::internal::{self, Lens, Operand, Write};
use fusile::{DType, Index, Selection, Subscript};
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PyRange, PySlice, PyTuple};
use pyo3::{ffi, prelude::*};
use smallvec::SmallVec;

/// What stands between the brackets.
#[derive(Default)]
struct Key {
    /// All but the arrays.
    indices: SmallVec<[Index; 4]>,
    /// Each with its place among all the items.
    arrays: Vec<(usize, fusile::Array)>,
    /// An item was an array and no scalar, with which NumPy selects a copy.
    copies: bool,
}

impl Key {
    /// Becomes `key`. It is filled where it lies, since moving it would stall the processor.
    #[inline(always)]
    fn parse(&mut self, key: &Bound<PyAny>) -> Result<&Key> {
        match key.cast::<PyTuple>() {
            Ok(items) => items.iter_borrowed().try_for_each(|item| self.push(&item))?,
            Err(_) => self.push(key)?,
        }
        Ok(self)
    }

    #[inline(always)]
    fn push(&mut self, item: &Bound<PyAny>) -> Result<()> {
        if let Ok(slice) = item.cast::<PySlice>() {
            self.indices.push(range(slice)?);
        } else if item.is_exact_instance_of::<PyInt>()
            && let Ok(position) = item.extract()
        {
            self.indices.push(Index::At(position));
        } else {
            self.push_rare(item)?;
        }
        Ok(())
    }

    fn push_rare(&mut self, item: &Bound<PyAny>) -> Result<()> {
        let index = if item.is_none() {
            Index::NewAxis
        } else if item.is_instance_of::<PyEllipsis>() {
            Index::Ellipsis
        } else if let Some(position) = position(item)? {
            self.copies |= !scalar::is_numpys(item)
                && item.hasattr(pyo3::intern!(item.py(), "__setitem__"))?;
            Index::At(position)
        } else {
            let is_integer = |x: &Object| x.get().element_type().is_integer();
            self.copies |= !item.cast_exact::<Array>().is_ok_and(is_integer);
            self.arrays.push((self.indices.len() + self.arrays.len(), index_array(item)?));
            return Ok(());
        };
        self.indices.push(index);
        Ok(())
    }

    /// The view that it selects, if it has no arrays.
    #[inline(always)]
    fn select(&self, array: &Array) -> Result<Lens> {
        Ok(array.lens.slice(&self.indices)?)
    }

    fn subscripts(&self) -> Vec<Subscript> {
        let mut all: Vec<Subscript> = self.indices.iter().map(|&index| index.into()).collect();
        self.arrays.iter().for_each(|(place, array)| all.insert(*place, array.into()));
        all
    }

    /// The mask, if that is all there is to it.
    fn lone_mask(&self) -> Option<&fusile::Array> {
        let takes_all = |index: &Index| *index == Index::Ellipsis;
        match &self.arrays[..] {
            [(0, mask)] if self.indices.len() < 2 && self.indices.iter().all(takes_all) => {
                Some(mask).filter(|mask| mask.dtype() == DType::Bool && mask.ndim() > 0)
            }
            _ => None,
        }
    }
}

#[inline(always)]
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

/// Its value, if it is one integer.
fn position(item: &Bound<PyAny>) -> Result<Option<isize>> {
    let py = item.py();
    if !item.is_exact_instance_of::<PyInt>() {
        let has_axes = item.cast::<Array>().is_ok_and(|array| array.get().ndim() > 0);
        if has_axes || item.is_instance_of::<PyBool>() {
            return Ok(None);
        }
    }
    match item.extract() {
        Ok(position) => Ok(Some(position)),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => Ok(None),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(py) => {
            raise!(PyIndexError, "index {item} is out of range")
        }
        Err(error) => Err(error.into()),
    }
}

/// `key` as an array, if it is a list.
#[inline(always)]
fn listed<'py>(key: &Bound<'py, PyAny>) -> Result<Option<Value<'py>>> {
    if !key.is_exact_instance_of::<PyList>() {
        return Ok(None);
    }
    Ok(Some(Array::row_major(integers(key)?).wrap_operand(key.py())?.into_any()))
}

/// `item` as an array in a key.
fn index_array(item: &Bound<PyAny>) -> Result<fusile::Array> {
    let is_sequence = item.is_instance_of::<PyList>()
        || item.is_instance_of::<PyTuple>()
        || item.is_instance_of::<PyRange>();
    if is_sequence || item.is_instance_of::<PyBool>() || item.hasattr("__array__")? {
        return integers(item);
    }
    raise!(
        PyIndexError,
        "an index must be an integer, a slice, ..., None or an array of integers or bools, not a {}",
        item.get_type().name()?
    )
}

/// `object` as an array. An empty sequence, which has no dtype to go by, holds integers.
pub fn integers(object: &Bound<PyAny>) -> Result<fusile::Array> {
    if let Ok(array) = object.cast::<Array>() {
        return Ok(array.get().formed()?.value());
    }
    let array = match import::convert(object, None) {
        Err(Error(error)) if error.is_instance_of::<Unsupported>(object.py()) => {
            raise!(PyIndexError, "arrays used as indices must be of integer (or boolean) type")
        }
        converted => converted?.value(),
    };
    Ok(if array.is_empty() && !object.hasattr("dtype")? {
        array.astype(DType::Int64)
    } else {
        array
    })
}

/// `value` as an operand to assign to elements of `dtype`. A scalar is checked as a Python number is,
/// where an array would wrap: NaN is no integer.
fn assigned<'py>(value: &Bound<'py, PyAny>, dtype: DType) -> Result<Input<'py>> {
    let (py, input) = (value.py(), Input::of(value, Some(dtype))?);
    let is_narrowed = |x: &&Array| {
        let common =
            internal::result_type([x.element_type(), dtype].into_iter(), std::iter::empty());
        x.is_scalar() && dtype.is_integer() && common != dtype
    };
    let Some(narrowed) = input.array().filter(is_narrowed) else { return Ok(input) };
    if narrowed.base().is_traced() {
        // NumPy wraps its own scalars into unsigned integers.
        if narrowed.base().is_weak() || dtype.kind() == fusile::Kind::Signed {
            internal::require_fit(&narrowed.value().real(), dtype)?;
        }
        return Ok(input);
    }
    let narrowed = narrowed.only()?;
    let element = py.import("numpy")?.call_method1("zeros", ((), dtype::descr(py, dtype)?))?;
    element.set_item((), scalar::to_numpy(py, narrowed)?)?;
    Input::of(&element, None)
}

#[pymethods]
impl Array {
    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> Result<Value<'py>> {
        small::get(self, key).unwrap_or_else(|| self.get_item(key))
    }
}

impl Array {
    #[inline(never)]
    fn get_item<'py>(&self, key: &Bound<'py, PyAny>) -> Result<Value<'py>> {
        if let Some(element) = self.get_element(key) {
            return scalar::result(key.py(), element);
        }
        if let Some(listed) = listed(key)? {
            return self.__getitem__(&listed);
        }
        let (py, mut parsed) = (key.py(), Key::default());
        let key = parsed.parse(key)?;
        self.form()?;
        if let Some(mask) = key.lone_mask().filter(|mask| mask.ndim() <= self.ndim()) {
            let selection = self.value().try_select(mask)?;
            if !selection.is_better_gathered() {
                return Array::selected(selection).wrap(py);
            }
        }
        if !key.arrays.is_empty() {
            let selected = self.value().try_get(key.subscripts())?;
            if !key.copies && selected.ndim() > 0 {
                return self.traced_view(key.subscripts(), selected).wrap(py);
            }
            return Array::row_major(selected).wrap(py);
        }
        let lens = key.select(self)?;
        if lens.shape().is_empty() && !key.indices.contains(&Index::Ellipsis) {
            return Array::plain_result(self.through(lens)).wrap(py);
        }
        if key.copies || self.access == crate::array::Access::Scalar {
            let view = self.view(lens);
            return Array::new(view.value(), layout::like(&view)).wrap(py);
        }
        self.wrap_view(py, lens)
    }
}

#[pymethods]
impl NdArray {
    fn __setitem__(slf: &Bound<Self>, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<()> {
        let array = slf.as_super().get();
        if small::set(array, key, value).or_else(|| array.set_element(key, value)).is_some() {
            return Ok(());
        }
        // NumPy too says this before anything about the key or the value.
        array.check_writable()?;
        match array.set_item(key, value) {
            Err(Error(error)) if error.is_instance_of::<Unsupported>(slf.py()) => {
                let operators = slf.py().import("fusile._operators")?;
                Ok(operators.call_method1("operate", ("setitem", (slf, key, value))).map(drop)?)
            }
            result => result,
        }
    }

    fn __len__(slf: &Bound<Self>) -> Result<usize> {
        match slf.as_super().get().form()?.lens.shape().first() {
            Some(&extent) => Ok(extent),
            None => raise!(PyTypeError, "an array with no axes has no length"),
        }
    }

    fn __contains__(slf: &Bound<Self>, value: &Bound<PyAny>) -> PyResult<bool> {
        slf.rich_compare(value, pyo3::pyclass::CompareOp::Eq)?.call_method0("any")?.is_truthy()
    }

    /// Sets every element to `value`.
    fn fill(slf: &Bound<Self>, value: &Bound<PyAny>) -> Result<()> {
        let array = slf.as_super().get().formed()?;
        let value = assigned(value, array.element_type())?;
        value.form()?;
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
    #[inline(never)]
    fn set_item(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<()> {
        let (py, listed, dtype) = (key.py(), listed(key)?, self.form()?.lens.dtype());
        let is_cast = || value.cast::<Array>().ok().is_none_or(|x| x.get().element_type() != dtype);
        if is_cast() && errstate::is_trapping(py)? {
            leave_to_numpy!("only NumPy detects floating-point errors");
        }
        if listed.as_ref().is_some_and(|key| small::set(self, key, value).is_some()) {
            return Ok(());
        }
        let mut parsed = Key::default();
        let key = parsed.parse(listed.as_ref().unwrap_or(key))?;
        if key.arrays.is_empty() {
            return self.set(&key.select(self)?, value);
        }
        self.check_writable()?;
        let value = Input::of(value, Some(dtype))?;
        let selection = value.array().and_then(Array::selection);
        let is_by_mask =
            |x: &Selection| key.lone_mask().is_some_and(|mask| x.is_by(mask, self.extents()));
        match selection.filter(is_by_mask) {
            Some(selection) => {
                self.refuse_inexact_write()?;
                warn_if_imaginary_is_lost(py, selection.values().dtype(), dtype)?;
                self.change_some(|base| selection.write(&self.lens)?.to(base))
            }
            None => {
                self.write(py, &value, |lens, value| Write::set(lens, &key.subscripts(), value))
            }
        }
    }

    /// Writes whatever `value` is through `lens`.
    pub fn set(&self, lens: &Lens, value: &Bound<PyAny>) -> Result<()> {
        self.assign(value.py(), lens, &assigned(value, lens.dtype())?)
    }

    /// A ufunc's `at`, by the write that `prepare` gives.
    pub fn merge_at(
        &self,
        key: &Bound<PyAny>,
        value: &Bound<PyAny>,
        prepare: impl Fn(&Lens, &[Subscript], &Operand) -> fusile::Result<Write> + Send + Sync,
    ) -> Result<()> {
        let (py, key) = (key.py(), Key::default().parse(key)?.subscripts());
        self.write(py, &Input::of(value, None)?, |lens, value| prepare(lens, &key, value))
    }

    /// Makes the write of `value` that `prepare` gives for its lens.
    pub fn write(
        &self,
        py: Python,
        value: &Input,
        prepare: impl FnOnce(&Lens, &Operand) -> fusile::Result<Write>,
    ) -> Result<()> {
        let lens = &self.form()?.lens;
        self.check_writable()?;
        self.refuse_inexact_write()?;
        value.form()?;
        let value = value.operand();
        let write = prepare(lens, &value)?;
        if let Some(dtype) = value.dtype() {
            warn_if_imaginary_is_lost(py, dtype, lens.dtype())?;
        }
        self.change_some(|base| write.to(base))
    }
}

#[pymethods]
impl Array {
    fn __iter__(slf: &Object) -> Result<Parts> {
        if slf.get().ndim() == 0 {
            raise!(PyTypeError, "cannot iterate over an array with no axes");
        }
        // Each part is about to be read, which is cheaper done all at once.
        fusile::try_eval(&[slf.get().formed()?.value()])?;
        Ok(Parts { positions: 0..slf.get().extents()[0], array: slf.clone().unbind() })
    }
}

/// An array's parts along its first axis.
#[pyclass(name = "_Parts", module = "fusile._core")]
struct Parts {
    array: Py<Array>,
    positions: std::ops::Range<usize>,
}

#[pymethods]
impl Parts {
    fn __iter__(slf: Bound<Self>) -> Bound<Self> {
        slf
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> Result<Option<Value<'py>>> {
        let array = self.array.get();
        let part =
            |at| small::part(py, array, at).unwrap_or_else(|| array.get_item(&PyInt::new(py, at)));
        self.positions.next().map(part).transpose()
    }
}
