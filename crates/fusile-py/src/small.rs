//! Small steps, straight from Python's objects to the library's [plain cases](Plain).
//!
//! NumPy takes about 200 ns over such a step, so here nothing is cloned, converted or locked on the way. A
//! function that gives nothing has changed no value, and its caller takes the general path.

use crate::array::{Access, Array, Form, NdArray, Value};
use crate::error::Result;
use crate::errstate::is_trapping;
use crate::number::{element, scalar};
use fusile::DType;
use fusile::internal::{self, AxisSet, Element, Function, Lazy, Pane, Plain, Reduced, Slicer, Statistic, Window};
use pyo3::types::{PyEllipsis, PySlice, PyTuple};
use pyo3::{ffi, prelude::*};

type Any<'py> = Bound<'py, PyAny>;

/// The form of `object`, if it is an array whose shape is known.
#[inline(always)]
fn formed<'a>(object: &'a Any) -> Option<&'a Form> {
    object.cast_exact::<NdArray>().ok()?.as_super().get().known_form()
}

/// The elements of `array`, if they are computed and no other library may be writing them.
///
/// # Safety
/// Until they are dropped, this thread stays attached, runs no Python, and does not write to `array`.
#[inline(always)]
unsafe fn lent(array: &Form) -> Option<Pane<'_>> {
    // SAFETY: as the caller promises.
    unsafe { array.slot.peek() }.filter(|base| base.is_computed())?.pane(array.window()?)
}

/// The object for the `result` of a fold or a product.
#[inline(always)]
pub fn wrap(py: Python<'_>, result: Reduced) -> Result<Value<'_>> {
    match result {
        Reduced::Scalar(known) => scalar::result(py, known),
        Reduced::Array(value) => Array::wrap_plain(py, value),
    }
}

/// `function` of `operands`, if NumPy would give it in row-major order.
#[inline(always)]
pub fn apply<const N: usize>(function: Function, operands: [&Any; N]) -> Option<Lazy> {
    let (arrays, mut plain) = (operands.map(formed), [Plain::NONE; N]);
    // Converting a scalar could run Python, so those come first.
    for at in (0..N).filter(|&at| arrays[at].is_none()) {
        plain[at] = Plain::Known(element::known(operands[at])?);
    }
    for (plain, array) in plain.iter_mut().zip(arrays) {
        if let Some(array) = array {
            // SAFETY: a plain case only computes.
            *plain = Plain::Array(unsafe { lent(array) }?);
        }
    }
    function.at_once(&plain)
}

/// `left @ right`.
#[inline]
pub fn matmul(left: &Any, right: &Any) -> Option<Reduced> {
    // SAFETY: a product only computes.
    unsafe { internal::matmul_at_once(lent(formed(left)?)?, lent(formed(right)?)?) }
}

/// `statistic` of `x`, over the axes that `choose` gives for its rank.
#[inline]
pub fn reduce(statistic: Statistic, x: &Any, choose: impl FnOnce(usize) -> Option<AxisSet>) -> Option<Reduced> {
    let x = formed(x).filter(|x| x.window().is_some_and(Window::keeps_order))?;
    let axes = choose(x.lens.shape().len())?;
    // SAFETY: a fold only computes.
    statistic.at_once(unsafe { lent(x) }?, axes)
}

/// Takes what `key` selects, if it has no array and is valid. Returns whether it has an ellipsis.
#[inline(always)]
fn slice(slicer: &mut Slicer, key: &Any) -> Option<bool> {
    let Ok(items) = key.cast_exact::<PyTuple>() else {
        return if key.is_instance_of::<PyEllipsis>() { Some(true) } else { advance(slicer, key).map(|()| false) };
    };
    let mut has_ellipsis = false;
    for (number, item) in items.iter_borrowed().enumerate() {
        if advance(slicer, &item).is_none() {
            (!has_ellipsis && item.is_instance_of::<PyEllipsis>()).then_some(())?;
            slicer.all_but(items.iter_borrowed().skip(number + 1).filter(|x| !x.is_none()).count())?;
            has_ellipsis = true;
        }
    }
    Some(has_ellipsis)
}

#[inline(always)]
fn advance(slicer: &mut Slicer, item: &Any) -> Option<()> {
    if !item.is_exact_instance_of::<PySlice>() {
        return if item.is_none() { slicer.new_axis() } else { slicer.at(element::position(item)?) };
    }
    let (mut start, mut stop, mut step) = (0, 0, 0);
    // SAFETY: the object is a slice, and the three places are ours to have written.
    if unsafe { ffi::PySlice_Unpack(item.as_ptr(), &mut start, &mut stop, &mut step) } != 0 {
        // The general path raises it again.
        return PyErr::take(item.py()).and(None);
    }
    slicer.range(start, stop, step)
}

/// `array[key]`.
#[inline(always)]
pub fn get<'py>(array: &Array, key: &Any<'py>) -> Option<Result<Value<'py>>> {
    let (py, array) = (key.py(), array.known_form()?);
    if let Some(key) = formed(key) {
        // SAFETY: taking only computes.
        return Some(Array::wrap_plain(py, unsafe { Lazy::take_at_once(lent(array)?, lent(key)?) }?));
    }
    let mut slicer = array.window()?.slicer();
    let (has_ellipsis, window) = (slice(&mut slicer, key)?, slicer.finish()?);
    if window.shape().is_empty() && !has_ellipsis {
        // SAFETY: the reference is not kept.
        return Some(scalar::result(py, unsafe { array.slot.peek() }?.element_at_once(window)?));
    }
    view(py, array, window)
}

/// The view of what `window` shows of the slot of `array`.
#[inline(always)]
pub fn view<'py>(py: Python<'py>, array: &Form, window: &Window) -> Option<Result<Value<'py>>> {
    let dtype = array.lens.dtype();
    // SAFETY: the reference is not kept.
    let is_plain = unsafe { array.slot.peek() }?.is_settled()
        && array.access != Access::Scalar
        && (dtype != DType::Bool || window.count() > 0);
    is_plain.then(#[inline(always)] || Array::wrap_window(py, array.slot.clone(), (window, dtype), array.access, false))
}

/// `array[key] = value`.
#[inline(always)]
pub fn set(array: &Array, key: &Any, value: &Any) -> Option<()> {
    let target = array.known_form().filter(|form| form.access == Access::Writable)?;
    if let Some(key) = formed(key) {
        return put(target, key, value);
    }
    let mut slicer = target.window()?.slicer();
    slice(&mut slicer, key)?;
    assign(target, slicer.finish()?, value)
}

/// Writes `value` through `window`, which is that of the writable `target` or a narrower one.
#[inline(always)]
pub fn assign(target: &Form, window: &Window, value: &Any) -> Option<()> {
    let (copy, element);
    let value = match formed(value) {
        // `a[i:j] += b` ends by assigning the view, which has been written already, to itself.
        Some(array) if array.slot == target.slot && array.window() == Some(window) => return Some(()),
        Some(array) if array.slot == target.slot => {
            copy = duplicate(array)?;
            copy.0.pane(&copy.1)?
        }
        // SAFETY: storing only computes, and this is of another slot.
        Some(array) => unsafe { lent(array) }?,
        None => {
            let known = element::known(value)?.cast(target.lens.dtype())?;
            if window.shape().is_empty() {
                return target.slot.change_at_once(1, |base| base.set_element_at_once(window, known));
            }
            element = Element::of(known);
            is_quiet(value.py()).then(|| element.pane())?
        }
    };
    target.slot.change_at_once(window.count(), |base| base.store_at_once(window, None, value))
}

/// Whether NumPy would do nothing about a floating-point error, as in a cast.
#[inline(always)]
fn is_quiet(py: Python) -> bool {
    matches!(is_trapping(py), Ok(false))
}

/// A copy of `array`, and the window on all of that.
#[inline(never)]
fn duplicate(array: &Form) -> Option<(Lazy, Window)> {
    let same = Function::Core(internal::Elementwise::Cast(array.lens.dtype()));
    // SAFETY: a plain case only computes.
    let copy = same.at_once(&[Plain::Array(unsafe { lent(array) }?)])?;
    let whole = Window::whole(copy.shape())?;
    Some((copy, whole))
}

/// What `write` makes of `object` as an operand of a write to `target`.
#[inline(always)]
fn with_operand(target: &Form, object: &Any, write: impl FnOnce(&Plain) -> Option<()>) -> Option<()> {
    let copy;
    write(&match formed(object) {
        Some(array) if array.slot == target.slot => {
            copy = duplicate(array)?;
            Plain::Array(copy.0.pane(&copy.1)?)
        }
        // SAFETY: a write only computes, and this is of another slot.
        Some(array) => Plain::Array(unsafe { lent(array) }?),
        None => Plain::Known(element::known(object)?),
    })
}

/// `target[key] = value`, for a key that is one array.
fn put(target: &Form, key: &Form, value: &Any) -> Option<()> {
    let window = target.window().filter(|_| key.slot != target.slot && is_quiet(value.py()))?;
    with_operand(target, value, |value| {
        let mut room = Element::NONE;
        // SAFETY: a write only computes, and the key is of another slot.
        let (key, value) = (unsafe { lent(key) }?, value.pane(target.lens.dtype(), &mut room)?);
        target.slot.change_at_once(0, |base| base.put_at_once(window, key, value))
    })
}

/// `target = function(target, other)`.
#[inline]
pub fn update(function: Function, target: &Any, other: &Any) -> Option<()> {
    let target = formed(target).filter(|form| form.access == Access::Writable)?;
    let window = target.window().filter(|window| Lazy::is_small(window.count()))?;
    with_operand(target, other, |other| {
        target.slot.change_at_once(window.count(), |base| function.update_at_once(base, window, other))
    })
}
