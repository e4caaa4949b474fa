//! Arrays from whatever Python has: numbers, nested sequences, buffers and other libraries' arrays.

pub mod borrowed;
mod cuda_interface;
mod dlpack;
mod nested;
mod share;

pub use share::{Sources, alias, can_be_together, is_private, is_sole_holder, together};

use crate::array::{Array, NdArray, Object, warn_if_imaginary_is_lost};
use crate::error::Result;
use crate::layout::Order;
use crate::number::{self, scalar};
use crate::region::Region;
use crate::{dtype, layout};
use fusile::internal::{self, Operand};
use fusile::{DType, Number};
use numpy::PyUntypedArray;
use pyo3::prelude::*;

/// An operand of up to so many bytes is copied, which is quicker than sharing it.
const COPIED_BYTES: usize = 4096;

/// What an object is to an array library.
pub enum Source<'py> {
    Ours(Object<'py>),
    /// NumPy's array, or what NumPy makes of the object.
    NumPys(Bound<'py, PyUntypedArray>),
    /// A number, or a list or a tuple.
    Items,
}

impl<'py> Source<'py> {
    /// An object that makes its own array is asked for `dtype`, if one is given.
    pub fn of(object: &Bound<'py, PyAny>, dtype: Option<DType>) -> Result<Source<'py>> {
        let py = object.py();
        Ok(if let Ok(array) = object.cast::<Array>() {
            Source::Ours(array.clone())
        } else if let Ok(array) = object.cast::<PyUntypedArray>() {
            Source::NumPys(array.clone())
        } else if nested::is_plain(object)? {
            Source::Items
        } else if let Some(array) = on_gpu(object)? {
            Source::Ours(array)
        } else {
            let dtype = dtype.map(|dtype| dtype::descr(py, dtype)).transpose()?;
            Source::of(
                &py.import("fusile._numpy")?.call_method1("as_array", (object, dtype))?,
                None,
            )?
        })
    }
}

/// An array in the memory of `object`, if that is another library's array on a GPU.
pub fn on_gpu<'py>(object: &Bound<'py, PyAny>) -> Result<Option<Object<'py>>> {
    if object.is_instance_of::<Array>()
        || object.is_instance_of::<PyUntypedArray>()
        || nested::is_plain(object)?
    {
        return Ok(None);
    }
    // DLPack goes first, since it has every dtype, and ROCm's PyTorch passes for CUDA in the other protocol.
    match dlpack::gpu_of(object) {
        Some(_) => dlpack::from_dlpack(object, None, None).map(Some),
        None => cuda_interface::import(object),
    }
}

/// The elements of `object`, as `dtype` if one is given, in an array that is only to be read.
pub fn convert(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Array> {
    let array = match Source::of(object, dtype)? {
        Source::Ours(array) => {
            let array = array.get().formed()?;
            Array::new(array.value(), layout::like(array))
        }
        Source::NumPys(source) => match Region::of(&source).and_then(worth_sharing) {
            Some(region) => alias(&source, &region)?,
            None => copy(&source, dtype)?,
        },
        Source::Items => return from_items(object, dtype),
    };
    cast(object.py(), array, dtype)
}

/// An operand's `region`, unless it is better copied. A broadcast never is: its copy would be
/// larger, and would have another say in the result's layout.
fn worth_sharing(region: Region) -> Option<Region> {
    let repeats = region.may_repeat();
    let region = Region { is_writable: region.is_writable && !repeats, ..region };
    let is_large = region.len() * region.dtype.size() > COPIED_BYTES;
    ((repeats || is_large) && region.can_be_shared()).then_some(region)
}

/// A copy of NumPy's `source`. If Fusile lacks its dtype, NumPy first converts it to `dtype`, or else
/// to this machine's byte order.
pub fn copy(source: &Bound<PyUntypedArray>, dtype: Option<DType>) -> Result<Array> {
    if let Some(region) = Region::of(source) {
        // SAFETY: NumPy's array keeps its elements where they are.
        return unsafe { region.copy() };
    }
    let (py, given) = (source.py(), source.getattr("dtype")?);
    let wanted = match dtype {
        Some(dtype) => dtype::descr(py, dtype)?.clone().into_any(),
        None if given.getattr("isnative")?.is_truthy()? => given,
        None => given.call_method1("newbyteorder", ("=",))?,
    };
    let dtype::Spec(dtype) = wanted.extract()?;
    let converted =
        py.import("numpy")?.call_method1("asarray", (source, dtype::descr(py, dtype)?))?;
    match Region::of(converted.cast().map_err(PyErr::from)?) {
        // SAFETY: as above.
        Some(region) => unsafe { region.copy() },
        None => leave_to_numpy!("an array can have at most {} axes", internal::MAX_RANK),
    }
}

/// [`convert`], for what is no array.
pub fn from_items(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Array> {
    Ok(Array::row_major(nested::read(object, dtype)?))
}

pub fn cast(py: Python, array: Array, dtype: Option<DType>) -> Result<Array> {
    let Some(dtype) = dtype.filter(|&dtype| dtype != array.element_type()) else {
        return Ok(array);
    };
    warn_if_imaginary_is_lost(py, array.element_type(), dtype)?;
    Ok(Array::new(array.value().astype(dtype), layout::like(&array)))
}

/// An argument that is made an array, if it is not one.
pub struct ArrayLike<'py>(pub Object<'py>);

impl<'py> FromPyObject<'_, 'py> for ArrayLike<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let MaybeSelected(array) = object.extract()?;
        array.form()?;
        Ok(array)
    }
}

/// An [`ArrayLike`], for a function that has no need to count a selection.
pub struct MaybeSelected<'py>(pub ArrayLike<'py>);

impl<'py> FromPyObject<'_, 'py> for MaybeSelected<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(MaybeSelected(ArrayLike(match object.cast::<Array>() {
            Ok(array) => array.to_owned(),
            Err(_) => match scalar::from_numpy(&object) {
                Some(scalar) => Array::scalar(scalar).wrap_operand(object.py())?,
                None => crate::create::converted(&object, None, None, Order::Kept)?,
            },
        })))
    }
}

impl std::ops::Deref for ArrayLike<'_> {
    type Target = Array;

    fn deref(&self) -> &Array {
        self.0.get()
    }
}

/// An operand: an array, or one of Python's own numbers, which is weak.
pub enum Input<'py> {
    Array(Object<'py>),
    Weak(Number),
}

impl<'py> Input<'py> {
    /// `object` as an operand. A sequence takes `dtype`, if one is given.
    pub fn of(object: &Bound<'py, PyAny>, dtype: Option<DType>) -> Result<Input<'py>> {
        if let Ok(array) = object.cast_exact::<NdArray>() {
            return Ok(Input::Array(array.clone().into_super()));
        }
        if let Some(number) = number::weak(object)? {
            return Ok(Input::Weak(number));
        }
        Ok(Input::Array(match object.cast::<Array>() {
            Ok(array) => array.clone(),
            Err(_) => match scalar::from_numpy(object) {
                Some(scalar) => Array::scalar(scalar),
                None => convert(object, dtype)?,
            }
            .wrap_operand(object.py())?,
        }))
    }

    pub fn array(&self) -> Option<&Array> {
        match self {
            Input::Array(array) => Some(array.get()),
            Input::Weak(_) => None,
        }
    }

    /// Gives it a [form](Array::form), if it is an array.
    pub fn form(&self) -> Result<()> {
        match self {
            Input::Array(array) => array.get().form().map(drop),
            Input::Weak(_) => Ok(()),
        }
    }

    pub fn operand(&self) -> Operand<'static> {
        match self {
            Input::Array(array) => array.get().value().into(),
            Input::Weak(number) => Operand::Weak(*number),
        }
    }

    /// Its value, if it has one element.
    pub fn number(&self) -> Result<Number> {
        Ok(match self {
            Input::Array(array) => internal::to_number(array.get().only()?),
            Input::Weak(number) => *number,
        })
    }
}

/// As an argument, it has a [form](Array::form).
impl<'py> FromPyObject<'_, 'py> for Input<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let input = Input::of(&object, None)?;
        input.form()?;
        Ok(input)
    }
}

/// `object` as an array. Unlike `asarray`, it leaves a scalar or a selection as it is.
#[pyfunction]
#[pyo3(signature = (object, device = None))]
fn _array_like<'py>(object: MaybeSelected<'py>, device: Option<&str>) -> Result<Object<'py>> {
    object.0.settle(crate::arguments::device(device)?)?;
    Ok(object.0.0)
}

/// Fusile's array in the memory of NumPy's `source`, or `source` itself if there can be none.
#[pyfunction]
#[pyo3(signature = (source, device = None))]
fn _adopt<'py>(
    source: Bound<'py, PyUntypedArray>,
    device: Option<&str>,
) -> Result<Bound<'py, PyAny>> {
    let Some(region) = Region::of(&source).filter(Region::can_be_shared) else {
        return Ok(source.into_any());
    };
    let array = alias(&source, &region)?;
    array.settle(crate::arguments::device(device)?)?;
    array.wrap(source.py())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    use dlpack::from_dlpack;
    add_functions!(module, from_dlpack, _array_like, _adopt);
    module.add_class::<borrowed::Borrowed>()
}
