//! Creation functions, copies and casts.

use crate::arguments::{self, Integers};
use crate::array::{Access, Array, Object, Value};
use crate::dtype::{Spec, chosen};
use crate::error::Result;
use crate::import::{self, ArrayLike, Input, MaybeSelected, Source};
use crate::layout::{self, Order};
use crate::operators::plain_unary;
use crate::region::Region;
use crate::small;
use fusile::internal::{self, Elementwise, Function, Lazy, Scalar, Window, embedding::unlocked};
use fusile::{DType, Device, Number};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// An array with the elements of `obj`, in its memory if no conversion is needed.
#[pyfunction]
#[pyo3(signature = (obj, /, dtype = None, *, device = None, copy = None, order = None))]
pub fn asarray<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    device: Option<&str>,
    copy: Option<bool>,
    order: Option<Order>,
) -> Result<Object<'py>> {
    let (dtype, order) = (chosen(dtype), order.unwrap_or(Order::Kept));
    let shared = import::on_gpu(obj)?;
    let (own, device) = (shared.as_ref().or(obj.cast().ok()), arguments::device(device)?);
    let home = own.map_or(Device::Cpu, |array| array.get().home());
    let moves = device.is_some_and(|device| device != home);
    if moves && copy == Some(false) {
        raise!(PyValueError, "asarray: moving to another device needs a copy");
    }
    let array = match (own, obj.cast::<PyUntypedArray>()) {
        (Some(array), _) => {
            converted(Array::fit_for(array.clone(), dtype, device)?.as_any(), dtype, copy, order)?
        }
        // A GPU has one byte order.
        (_, Ok(source)) if moves => converted(
            import::copy(source, dtype)?.wrap_operand(obj.py())?.as_any(),
            dtype,
            None,
            order,
        )?,
        _ => converted(obj, dtype, copy.or(moves.then_some(true)), order)?,
    };
    array.get().settle(device.or((copy == Some(false)).then_some(home)))?;
    Array::on(array, device)
}

/// [`asarray`], with no device if `obj` has none.
pub fn converted<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    copy: Option<bool>,
    order: Order,
) -> Result<Object<'py>> {
    let py = obj.py();
    let suits = |array: &Array| {
        dtype.is_none_or(|dtype| dtype == array.element_type())
            && (matches!(order, Order::Kept | Order::Either)
                || layout::is_dense(array, &order.of(array.ndim(), None)))
    };
    let (array, is_new) = match Source::of(obj, dtype)? {
        Source::Ours(array) => {
            let own = array.get().formed()?;
            if copy != Some(true) && !own.is_scalar() && suits(own) {
                return Ok(array);
            }
            (own.read_only_view(own.lens.clone()), false)
        }
        Source::NumPys(source) => match Region::of(&source) {
            Some(region) if copy != Some(true) && region.can_be_shared() => {
                let alias = import::alias(&source, &region)?;
                if suits(&alias) {
                    return alias.wrap_operand(py);
                }
                (alias, false)
            }
            Some(_) if copy == Some(true) => (import::copy(&source, dtype)?, true),
            _ => leave_to_numpy!(
                "only NumPy can hold this array of {}. Convert it with astype to a plain dtype, in a copy.",
                source.dtype()
            ),
        },
        Source::Items => (import::from_items(obj, dtype)?, true),
    };
    if copy == Some(false) {
        raise!(
            PyValueError,
            "asarray: Unable to avoid copy in this conversion. Leave out copy=False."
        );
    }
    if is_new && suits(&array) && order != Order::Either {
        return array.wrap_operand(py);
    }
    let layout = order.of(array.ndim(), Some(&array));
    Array::new(import::cast(py, array, dtype)?.value(), layout).wrap_operand(py)
}

/// A new array with the elements of `obj`.
#[pyfunction]
#[pyo3(signature = (obj, /, dtype = None, *, device = None, copy = Some(true), order = None))]
fn array<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    device: Option<&str>,
    copy: Option<bool>,
    order: Option<Order>,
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
) -> Result<Value<'py>> {
    let device = arguments::device(device)?;
    if device.is_some() {
        x.0.settle(Some(Device::Cpu))?;
    }
    let x = Array::fit_for(x.0.0, Some(dtype.0), device)?;
    Array::finished(Array::on(Array::cast(x, dtype.0, Order::Kept, copy)?, device)?)
}

impl Array {
    /// `array` if it is on `device` or there is none, and otherwise a copy there.
    pub fn on(array: Object, device: Option<Device>) -> Result<Object> {
        let (py, this) = (array.py(), array.get());
        let Some(device) = device.filter(|&device| device != this.home()) else { return Ok(array) };
        let value = this.formed()?.value();
        this.sibling(unlocked(|| internal::place(value, device))?, Order::Kept).wrap_operand(py)
    }

    /// What the user gets for `array`, which may be a scalar.
    pub fn finished(array: Object) -> Result<Value> {
        if array.get().is_scalar() {
            return Array::plain_result(array.get().value()).wrap(array.py());
        }
        array.get().settle(None)?;
        Ok(array.into_any())
    }

    /// `array`, moved to `device` now if it cannot be cast to `dtype` where it is.
    fn fit_for(array: Object, dtype: Option<DType>, device: Option<Device>) -> Result<Object> {
        let must_move = dtype.is_some_and(|dtype| !array.get().home().supports(dtype));
        Array::on(array, device.filter(|_| must_move))
    }

    /// A new array of `value`, which is a scalar if this is.
    fn sibling(&self, value: fusile::Array, order: Order) -> Array {
        match self.access {
            Access::Scalar => Array::plain_result(value),
            _ => Array::new(value, order.of(self.ndim(), Some(self))),
        }
    }

    fn cast(slf: Object, dtype: DType, order: Order, copy: bool) -> Result<Object> {
        let (py, array) = (slf.py(), slf.get());
        let is_laid_out = || -> Result<bool> {
            let dense =
                |order: Order| layout::is_dense(array, &order.of(array.ndim(), Some(array)));
            Ok(order == Order::Kept || array.form().map(|_| dense(order))?)
        };
        if !copy && dtype == array.element_type() && is_laid_out()? {
            return Ok(slf);
        }
        crate::array::warn_if_imaginary_is_lost(py, array.element_type(), dtype)?;
        if let Some(selection) = array.selection().filter(|_| order == Order::Kept) {
            let values = selection.values().astype(dtype);
            return Array::selected(selection.with_values(values)).wrap_operand(py);
        }
        array.sibling(array.formed()?.value().astype(dtype), order).wrap_operand(py)
    }
}

#[pymethods]
impl Array {
    /// Its elements as `dtype`.
    #[pyo3(signature = (dtype, order = None, *, copy = true))]
    fn astype(slf: Object, dtype: Spec, order: Option<Order>, copy: bool) -> Result<Value> {
        let own = slf.get().element_type();
        let is_plain = order.is_none() && dtype.0 != own && !own.is_complex();
        if let Some(cast) = is_plain
            .then(|| plain_unary(Function::Core(Elementwise::Cast(dtype.0)), &slf))
            .flatten()
        {
            return cast;
        }
        Array::finished(Array::cast(slf, dtype.0, order.unwrap_or(Order::Kept), copy)?)
    }

    /// An array with the same elements, which no write to this one reaches.
    #[pyo3(signature = (order = None))]
    fn copy<'py>(&self, py: Python<'py>, order: Option<Order>) -> Result<Value<'py>> {
        self.sibling(self.formed()?.value(), order.unwrap_or(Order::Rows)).wrap(py)
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        self.copy(py, Some(Order::Kept))
    }

    fn __deepcopy__<'py>(&self, memo: &Bound<'py, PyAny>) -> Result<Value<'py>> {
        self.__copy__(memo.py())
    }
}

/// A new array of `value`. With no `order` it lies as its `prototype` does, or else in rows.
fn filled<'py>(
    py: Python<'py>,
    value: fusile::Array,
    order: Option<Order>,
    prototype: Option<&Array>,
    device: Option<&str>,
) -> Result<Value<'py>> {
    if prototype.is_none() && matches!(order, Some(Order::Either | Order::Kept)) {
        raise!(PyValueError, "only 'C' or 'F' order is permitted");
    }
    let order = order.unwrap_or(Order::Kept).of(value.ndim(), prototype);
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
        #[pyo3(signature = (shape, dtype = None, order = None, *, device = None))]
        fn $name<'py>(py: Python<'py>, shape: Integers, dtype: Option<Spec>, order: Option<Order>, device: Option<&str>) -> Result<Value<'py>> {
            let dtype = chosen(dtype).unwrap_or(DType::Float64);
            let value = Scalar::from_i64(dtype, $value);
            if order.is_none() && device.is_none() && let Some(small) = small::fill(value, &shape) {
                return Array::wrap_plain(py, small);
            }
            filled(py, internal::filled(stringify!($name), &shape[..], value)?, order, None, device)
        }

        #[doc = concat!("An array of ", $what, ", with the shape and dtype of `x`.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, dtype = None, order = None, *, device = None))]
        fn $like<'py>(x: ArrayLike<'py>, dtype: Option<Spec>, order: Option<Order>, device: Option<&str>) -> Result<Value<'py>> {
            let value = Scalar::from_i64(chosen(dtype).unwrap_or(x.element_type()), $value);
            let is_plain = (order, device, x.home()) == (None, None, Device::Cpu) && x.window().is_some_and(Window::keeps_order);
            match is_plain.then(|| Lazy::fill_at_once(value, x.extents())).flatten() {
                Some(small) => Array::wrap_plain(x.0.py(), small),
                None => filled(x.0.py(), internal::filled(stringify!($like), x.extents(), value)?, order, Some(&x), device),
            }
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
#[pyo3(signature = (shape, fill_value, dtype = None, order = None, *, device = None))]
fn full<'py>(
    shape: Integers,
    fill_value: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    order: Option<Order>,
    device: Option<&str>,
) -> Result<Value<'py>> {
    let value = import::convert(fill_value, chosen(dtype))?.value();
    filled(fill_value.py(), value.try_broadcast_to(&shape[..])?, order, None, device)
}

/// An array with `fill_value` everywhere, and the shape and dtype of `x`.
#[pyfunction]
#[pyo3(signature = (x, /, fill_value, dtype = None, order = None, *, device = None))]
fn full_like<'py>(
    x: ArrayLike<'py>,
    fill_value: &Bound<'py, PyAny>,
    dtype: Option<Spec>,
    order: Option<Order>,
    device: Option<&str>,
) -> Result<Value<'py>> {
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
) -> Result<Value<'py>> {
    let step = step.map_or(Ok(Number::from(1)), |step| step.number())?;
    if step == Number::from(0) || step == Number::from(0.0) {
        leave_to_numpy!("the step cannot be zero");
    }
    let numbers = match stop {
        Some(stop) => [start.number()?, stop.number()?, step],
        None => [0.into(), start.number()?, step],
    };
    filled(py, internal::arange(numbers, chosen(dtype))?, None, None, device)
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
) -> Result<Value<'py>> {
    let strong = [&start, &stop].into_iter().filter_map(Input::array).map(Array::element_type);
    let ends = [start.number()?, stop.number()?];
    let natural = internal::result_type(strong, ends.into_iter().chain([0.0.into()]));
    let dtype = chosen(dtype).unwrap_or(natural);
    filled(
        py,
        internal::linspace(ends, count("linspace", num)?, endpoint, Some(dtype))?,
        None,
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
) -> Result<Value<'py>> {
    let shape = [count("eye", n_rows)?, count("eye", n_cols.unwrap_or(n_rows))?];
    filled(
        py,
        internal::eye(shape, k, chosen(dtype).unwrap_or(DType::Float64))?,
        None,
        None,
        device,
    )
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
