//! Creation functions, copies and casts.

use crate::arguments::{self, Integers};
use crate::array::{Access, Array, Object};
use crate::dtype::{Spec, chosen};
use crate::error::Result;
use crate::import::{self, ArrayLike, Input, MaybeSelected};
use crate::layout;
use fusile::internal::{self, Scalar};
use fusile::{DType, Device, Number};
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

/// An array with the elements of `obj`. Another library's are copied, unless `copy` is false.
#[pyfunction]
#[pyo3(signature = (obj, /, dtype = None, *, device = None, copy = None, order = "K"))]
pub fn asarray<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    device: Option<&str>,
    copy: Option<bool>,
    order: &str,
) -> Result<Object<'py>> {
    let own = obj.cast::<Array>().ok().map(|array| array.get().home());
    let device = arguments::device(device)?;
    if copy == Some(false) && own.zip(device).is_some_and(|(own, device)| own != device) {
        raise!(PyValueError, "asarray: moving to another device needs a copy");
    }
    let dtype = chosen(dtype);
    let array = match obj.cast::<Array>() {
        Ok(array) => {
            converted(Array::fit_for(array.clone(), dtype, device)?.as_any(), dtype, copy, order)?
        }
        Err(_) => converted(obj, dtype, copy, order)?,
    };
    array.get().settle(device)?;
    Array::on(array, device)
}

/// [`asarray`], with no device if `obj` has none.
pub fn converted<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    copy: Option<bool>,
    order: &str,
) -> Result<Object<'py>> {
    let py = obj.py();
    let suits = |array: &Array| -> Result<bool> {
        let layout = layout::named(order, array.ndim(), Some(array))?;
        Ok(dtype.is_none_or(|dtype| dtype == array.element_type())
            && (matches!(order, "K" | "A") || layout::is_dense(array, &layout)))
    };
    match obj.cast::<Array>() {
        Ok(array) if copy != Some(true) && suits(array.get().formed()?)? => {
            return match array.get().access {
                Access::Scalar => Array::row_major(array.get().value()).wrap(py),
                _ => Ok(array.clone()),
            };
        }
        Ok(_) if copy == Some(false) => {
            raise!(PyValueError, "asarray: this conversion needs a copy")
        }
        Err(_) if copy == Some(false) => {
            return converted(import::shared(obj)?.wrap(py)?.as_any(), dtype, copy, order);
        }
        _ => {}
    }
    let array = match import::existing(obj)? {
        Some(array) if copy.is_none() && suits(&array)? => {
            if let Some(source) = owner(obj)? {
                array.remember_source(source);
            }
            return array.wrap_operand(py);
        }
        Some(array) => import::cast(py, array, dtype)?,
        None if matches!(order, "K" | "C") => {
            return import::from_items(obj, dtype)?.wrap_operand(py);
        }
        None => import::from_items(obj, dtype)?,
    };
    Array::new(array.value(), layout::named(order, array.ndim(), Some(&array))?).wrap_operand(py)
}

/// What keeps the memory of `source` alive, if it can be written to and referred to weakly.
fn owner(source: &Bound<PyAny>) -> PyResult<Option<Py<PyWeakrefReference>>> {
    if !source.hasattr("__setitem__")? {
        return Ok(None);
    }
    let base = source.getattr_opt("base")?.filter(|base| base.get_type().is(source.get_type()));
    Ok(PyWeakrefReference::new(base.as_ref().unwrap_or(source)).ok().map(Bound::unbind))
}

/// A new array with the elements of `obj`.
#[pyfunction]
#[pyo3(signature = (obj, /, dtype = None, *, device = None, copy = Some(true), order = "K"))]
fn array<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    device: Option<&str>,
    copy: Option<bool>,
    order: &str,
) -> Result<Object<'py>> {
    asarray(obj, dtype, device, copy, order)
}

/// The elements of `x` as `dtype`.
#[pyfunction]
#[pyo3(signature = (x, dtype, /, *, copy = true, device = None))]
fn astype<'py>(
    x: MaybeSelected<'py>,
    dtype: Spec,
    copy: bool,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let device = arguments::device(device)?;
    if device.is_some() {
        x.0.settle(Some(Device::Cpu))?;
    }
    let x = Array::fit_for(x.0.0, Some(dtype.0), device)?;
    Array::on(Array::astype(x, dtype, "K", copy)?, device)
}

impl Array {
    /// `array` if it is on `device` or there is none, and otherwise a copy there.
    pub fn on(array: Object, device: Option<Device>) -> Result<Object> {
        let (py, this) = (array.py(), array.get());
        let Some(device) = device.filter(|&device| device != this.home()) else { return Ok(array) };
        let value = this.formed()?.value();
        this.sibling(py, py.detach(|| internal::place(value, device))?, "K")
    }

    /// `array`, moved to `device` now if it cannot be cast to `dtype` where it is.
    fn fit_for(array: Object, dtype: Option<DType>, device: Option<Device>) -> Result<Object> {
        let must_move = dtype.is_some_and(|dtype| !array.get().home().supports(dtype));
        Array::on(array, device.filter(|_| must_move))
    }

    /// A new array of `value`, which is a scalar if this is.
    fn sibling<'py>(
        &self,
        py: Python<'py>,
        value: fusile::Array,
        order: &str,
    ) -> Result<Object<'py>> {
        match self.access {
            Access::Scalar => Array::plain_result(value),
            _ => Array::new(value, layout::named(order, self.ndim(), Some(self))?),
        }
        .wrap(py)
    }
}

#[pymethods]
impl Array {
    /// Its elements as `dtype`.
    #[pyo3(signature = (dtype, order = "K", *, copy = true))]
    fn astype<'py>(slf: Object<'py>, dtype: Spec, order: &str, copy: bool) -> Result<Object<'py>> {
        let (py, array) = (slf.py(), slf.get());
        if !copy && dtype.0 == array.element_type() && order == "K" {
            return Ok(slf);
        }
        crate::array::warn_if_imaginary_is_lost(py, array.element_type(), dtype.0)?;
        if let Some(selection) = array.selection().filter(|_| order == "K") {
            let values = selection.values().astype(dtype.0);
            return Array::selected(selection.with_values(values)).wrap(py);
        }
        array.sibling(py, array.formed()?.value().astype(dtype.0), order)
    }

    /// An array with the same elements, which no write to this one reaches.
    #[pyo3(signature = (order = "C"))]
    fn copy<'py>(&self, py: Python<'py>, order: &str) -> Result<Object<'py>> {
        self.sibling(py, self.formed()?.value(), order)
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.copy(py, "K")
    }

    fn __deepcopy__<'py>(&self, memo: &Bound<'py, PyAny>) -> Result<Object<'py>> {
        self.copy(memo.py(), "K")
    }
}

fn filled<'py>(
    py: Python<'py>,
    value: fusile::Array,
    order: &str,
    prototype: Option<&Array>,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let order = layout::named(order, value.ndim(), prototype)?;
    let value = match arguments::device(device)?.or(prototype.map(Array::home)) {
        Some(device) => internal::place(value, device)?,
        None => value,
    };
    Array::new(value, order).wrap(py)
}

macro_rules! constants {
    ($($name:ident, $like:ident = $value:literal, $what:literal;)*) => {$(
        #[doc = concat!("An array of ", $what, ".")]
        #[pyfunction]
        #[pyo3(signature = (shape, dtype = None, order = "C", *, device = None))]
        fn $name<'py>(py: Python<'py>, shape: Integers, dtype: Option<Spec>, order: &str, device: Option<&str>) -> Result<Object<'py>> {
            let dtype = chosen(dtype).unwrap_or(DType::Float64);
            filled(py, internal::filled(stringify!($name), &shape[..], Scalar::from_i64(dtype, $value))?, order, None, device)
        }

        #[doc = concat!("An array of ", $what, ", with the shape and dtype of `x`.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, dtype = None, order = "K", *, device = None))]
        fn $like<'py>(x: ArrayLike<'py>, dtype: Option<Spec>, order: &str, device: Option<&str>) -> Result<Object<'py>> {
            let dtype = chosen(dtype).unwrap_or(x.element_type());
            filled(x.0.py(), internal::filled(stringify!($like), x.extents(), Scalar::from_i64(dtype, $value))?, order, Some(&x), device)
        }
    )*};
}

constants! {
    zeros, zeros_like = 0, "zeros";
    ones, ones_like = 1, "ones";
    empty, empty_like = 0, "elements to be overwritten";
}

/// An array with `fill_value` everywhere.
#[pyfunction]
#[pyo3(signature = (shape, fill_value, dtype = None, order = "C", *, device = None))]
fn full<'py>(
    shape: Integers,
    fill_value: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    order: &str,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let value = import::convert(fill_value, chosen(dtype))?.value();
    filled(fill_value.py(), value.try_broadcast_to(&shape[..])?, order, None, device)
}

/// An array with `fill_value` everywhere, and the shape and dtype of `x`.
#[pyfunction]
#[pyo3(signature = (x, /, fill_value, dtype = None, order = "K", *, device = None))]
fn full_like<'py>(
    x: ArrayLike<'py>,
    fill_value: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    order: &str,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let value = import::convert(fill_value, chosen(dtype).or(Some(x.element_type())))?.value();
    filled(x.0.py(), value.try_broadcast_to(x.extents())?, order, Some(&x), device)
}

/// The values from `start` up to but not including `stop`, `step` apart.
#[pyfunction]
#[pyo3(signature = (start, /, stop = None, step = None, dtype = None, *, device = None))]
fn arange<'py>(
    py: Python<'py>,
    start: Input,
    stop: Option<Input>,
    step: Option<Input>,
    dtype: Option<Spec>,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let step = step.map_or(Ok(Number::from(1)), |step| step.number())?;
    let numbers = match stop {
        Some(stop) => [start.number()?, stop.number()?, step],
        None => [0.into(), start.number()?, step],
    };
    filled(py, internal::arange(numbers, chosen(dtype))?, "C", None, device)
}

/// `num` evenly spaced values from `start` to `stop`.
#[pyfunction]
#[pyo3(signature = (start, stop, /, num = 50, endpoint = true, *, dtype = None, device = None))]
fn linspace<'py>(
    py: Python<'py>,
    start: Input,
    stop: Input,
    num: isize,
    endpoint: bool,
    dtype: Option<Spec>,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let strong = [&start, &stop].into_iter().filter_map(Input::array).map(Array::element_type);
    let ends = [start.number()?, stop.number()?];
    let natural = internal::result_type(strong, ends.into_iter().chain([0.0.into()]));
    let dtype = chosen(dtype).unwrap_or(natural);
    filled(
        py,
        internal::linspace(ends, count("linspace", num)?, endpoint, Some(dtype))?,
        "C",
        None,
        device,
    )
}

/// A matrix with ones on the diagonal `k` above the main one, and zeros elsewhere.
#[pyfunction]
#[pyo3(signature = (n_rows, n_cols = None, /, k = 0, dtype = None, *, device = None))]
fn eye<'py>(
    py: Python<'py>,
    n_rows: isize,
    n_cols: Option<isize>,
    k: isize,
    dtype: Option<Spec>,
    device: Option<&str>,
) -> Result<Object<'py>> {
    let shape = [count("eye", n_rows)?, count("eye", n_cols.unwrap_or(n_rows))?];
    filled(py, internal::eye(shape, k, chosen(dtype).unwrap_or(DType::Float64))?, "C", None, device)
}

fn count(operation: &str, value: isize) -> Result<usize> {
    match value.try_into() {
        Ok(count) => Ok(count),
        Err(_) => raise!(PyValueError, "{operation}: an extent cannot be {value}"),
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, asarray, array, astype, arange, linspace, eye);
    add_functions!(module, zeros, ones, empty, full, zeros_like, ones_like, empty_like, full_like);
    Ok(())
}
