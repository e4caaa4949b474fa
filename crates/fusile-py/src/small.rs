//! Small steps, straight from Python's objects to the library's [plain cases](Plain).
//!
//! NumPy takes about 200 ns over such a step, so here nothing is cloned, converted or locked on the way. A
//! function that gives nothing has changed no value, and its caller takes the general path.

use crate::array::{Access, Array, Form, NdArray, Value};
use crate::error::Result;
use crate::errstate::is_quiet;
use crate::number::{element, scalar};
use fusile::internal::{
    self, AxisSet, Cursor, Element, Elementwise, Function, Held, Known, Lazy, Pane, Plain, Reduced,
    Scalar, Slicer, Statistic, WINDOW_RANK, Window,
};
use fusile::{DType, Number};
use pyo3::types::{PyEllipsis, PySlice, PyTuple};
use pyo3::{ffi, prelude::*};
use std::ops::Range;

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
    unsafe { array.slot.peek() }?.pane(array.window()?)
}

/// [`lent`], if they are few enough for a small step.
#[inline(always)]
unsafe fn lent_if_small(array: &Form) -> Option<Pane<'_>> {
    // SAFETY: as the caller promises.
    if Lazy::is_small(array.window()?.count()) { unsafe { lent(array) } } else { None }
}

/// The object for the `result` of a fold or a product.
#[inline(always)]
pub fn wrap(py: Python<'_>, result: Reduced) -> Result<Value<'_>> {
    match result {
        Reduced::Scalar(known) => scalar::result(py, known),
        Reduced::Array(value) => Array::wrap_plain(py, value),
    }
}

/// `function` of one operand, if NumPy would give it in row-major order.
#[inline(always)]
pub fn unary(function: Function, x: &Any) -> Option<Lazy> {
    let x = formed(x)?;
    // SAFETY: a plain case only computes.
    match unsafe { lent_if_small(x) } {
        Some(x) => function.at_once([Plain::Array(x)]),
        None => later(function, [Ok(x)]),
    }
}

/// The same of two.
#[inline(always)]
pub fn binary(function: Function, left: &Any, right: &Any) -> Option<Lazy> {
    let known;
    // SAFETY: a plain case only computes. Converting a scalar could run Python, so that comes first.
    let operands = unsafe {
        match (formed(left), formed(right)) {
            (Some(a), Some(b)) => match lent_if_small(a).and_then(|a| Some([a, lent_if_small(b)?]))
            {
                Some([a, b]) => return function.at_once([Plain::Array(a), Plain::Array(b)]),
                None => [Ok(a), Ok(b)],
            },
            (Some(a), None) => {
                known = element::known(right)?;
                match lent_if_small(a) {
                    Some(a) => return function.at_once([Plain::Array(a), Plain::Known(&known)]),
                    None => [Ok(a), Err(&known)],
                }
            }
            (None, Some(b)) => {
                known = element::known(left)?;
                match lent_if_small(b) {
                    Some(b) => return function.at_once([Plain::Known(&known), Plain::Array(b)]),
                    None => [Err(&known), Ok(b)],
                }
            }
            (None, None) => return None,
        }
    };
    later(function, operands)
}

/// `where(condition, x, y)`, likewise.
pub fn choose(operands: [&Any; 3]) -> Option<Lazy> {
    let (known, mut plain) = (operands.map(element::known), [Plain::NONE; 3]);
    for ((plain, known), operand) in plain.iter_mut().zip(&known).zip(operands) {
        // SAFETY: a plain case only computes.
        *plain = known
            .as_ref()
            .map(Plain::Known)
            .or_else(|| unsafe { lent(formed(operand)?) }.map(Plain::Array))?;
    }
    Function::Core(Elementwise::Where).at_once(plain)
}

/// Records `function` of arrays and scalars. That may evaluate, so the arrays are held and not lent.
#[inline(never)]
fn later<const N: usize>(
    function: Function,
    operands: [std::result::Result<&Form, &Known>; N],
) -> Option<Lazy> {
    let (mut bases, mut held) =
        ([const { None }; N], [Held::Known(&Known::Weak(Number::Bool(false))); N]);
    for ((held, base), operand) in held.iter_mut().zip(&mut bases).zip(operands) {
        *held = match operand {
            Ok(array) => {
                // SAFETY: the reference is not kept.
                let version = unsafe { array.slot.peek() }.filter(|base| base.is_settled())?;
                Held::Array(base.insert(version.clone()), array.window()?)
            }
            Err(known) => Held::Known(known),
        };
    }
    function.later(held)
}

/// `left @ right`.
#[inline]
pub fn matmul(left: &Any, right: &Any) -> Option<Reduced> {
    // SAFETY: a product only computes.
    unsafe { internal::matmul_at_once(lent(formed(left)?)?, lent(formed(right)?)?) }
}

/// `statistic` of `x`, over the axes that `choose` gives for its rank.
#[inline]
pub fn reduce(
    statistic: Statistic,
    x: &Any,
    choose: impl FnOnce(usize) -> Option<AxisSet>,
) -> Option<Reduced> {
    let x = formed(x).filter(|x| x.window().is_some_and(Window::keeps_order))?;
    let axes = choose(x.lens.shape().len())?;
    // SAFETY: a fold only computes.
    statistic.at_once(unsafe { lent(x) }?, axes)
}

/// The items between the brackets that have yet to be taken.
struct Key<'a, 'py> {
    whole: &'a Any<'py>,
    is_tuple: bool,
    left: Range<usize>,
}

impl<'a, 'py> Key<'a, 'py> {
    #[inline(always)]
    fn of(whole: &'a Any<'py>) -> Key<'a, 'py> {
        let items = whole.cast_exact::<PyTuple>().ok();
        Key { whole, is_tuple: items.is_some(), left: 0..items.map_or(1, |items| items.len()) }
    }

    #[inline(always)]
    fn item(&self, number: usize) -> Borrowed<'a, 'py, PyAny> {
        let whole = self.whole.as_ptr();
        // SAFETY: a tuple has each item that is left, and keeps it alive.
        unsafe {
            let item =
                if self.is_tuple { ffi::PyTuple_GetItem(whole, number as isize) } else { whole };
            Borrowed::from_ptr(self.whole.py(), item)
        }
    }

    /// Takes its leading integers, if they are in range.
    #[inline(always)]
    fn locate<'w>(&mut self, window: &'w Window) -> Option<Cursor<'w>> {
        let mut cursor = window.cursor();
        while !self.left.is_empty()
            && let Some(position) = element::position(&self.item(self.left.start))
        {
            cursor.at(position)?;
            self.left.start += 1;
        }
        Some(cursor)
    }

    /// Takes the rest, if it has no array and is valid.
    #[inline(always)]
    fn slice<'s>(mut self, slicer: &'s mut Slicer) -> Option<&'s Window> {
        let mut has_ellipsis = false;
        while let Some(number) = self.left.next() {
            let item = self.item(number);
            if advance(slicer, &item).is_none() {
                (!has_ellipsis && item.is_instance_of::<PyEllipsis>()).then_some(())?;
                slicer.all_but(
                    self.left.clone().filter(|&number| !self.item(number).is_none()).count(),
                )?;
                has_ellipsis = true;
            }
        }
        slicer.finish()
    }
}

#[inline(always)]
fn advance(slicer: &mut Slicer, item: &Any) -> Option<()> {
    if !item.is_exact_instance_of::<PySlice>() {
        return if item.is_none() {
            slicer.new_axis()
        } else {
            slicer.at(element::position(item)?)
        };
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
        return take(array, key).map(|taken| Array::wrap_plain(py, taken));
    }
    let mut key = Key::of(key);
    let cursor = key.locate(array.window()?)?;
    if let Some(position) = cursor.element().filter(|_| key.left.is_empty()) {
        // SAFETY: the reference is not kept.
        return Some(scalar::result(py, unsafe { array.slot.peek() }?.element_at_once(position)?));
    }
    view(py, array, key.slice(&mut cursor.slicer())?)
}

#[inline(never)]
fn take(array: &Form, key: &Form) -> Option<Lazy> {
    // SAFETY: taking only computes.
    unsafe { Lazy::take_at_once(lent(array)?, lent(key)?) }
}

/// The view of what `window` shows of the slot of `array`.
#[inline(always)]
pub fn view<'py>(py: Python<'py>, array: &Form, window: &Window) -> Option<Result<Value<'py>>> {
    let dtype = array.lens.dtype();
    // SAFETY: the reference is not kept.
    let is_plain = unsafe { array.slot.peek() }?.is_settled()
        && array.access != Access::Scalar
        && (dtype != DType::Bool || window.count() > 0);
    if !is_plain {
        return None;
    }
    Some(Array::wrap_window(py, array.slot.clone(), (window, dtype), array.access, false))
}

/// `array[key] = value`.
#[inline(always)]
pub fn set(array: &Array, key: &Any, value: &Any) -> Option<()> {
    let target = array.known_form().filter(|form| form.access == Access::Writable)?;
    if let Some(key) = formed(key) {
        return put(target, key, value);
    }
    let mut key = Key::of(key);
    let cursor = key.locate(target.window()?)?;
    if let Some(position) = cursor.element().filter(|_| key.left.is_empty()) {
        let element = element::known(value)?.cast(target.lens.dtype())?;
        return target.slot.change_at_once(
            1,
            #[inline(always)]
            |base| base.set_element_at_once(position, element),
        );
    }
    assign(target, key.slice(&mut cursor.slicer())?, value)
}

/// Writes `value` through `window`, which is that of the writable `target` or a narrower one.
#[inline(never)]
fn assign(target: &Form, window: &Window, value: &Any) -> Option<()> {
    let (copy, element);
    let value = match formed(value) {
        // `a[i:j] += b` ends by assigning the view, which has been written already, to itself.
        Some(array) if array.slot == target.slot && array.window() == Some(window) => {
            return Some(());
        }
        Some(array) if array.slot == target.slot => {
            copy = duplicate(array)?;
            copy.0.pane(&copy.1)?
        }
        // SAFETY: storing only computes, and this is of another slot.
        Some(array) => unsafe { lent(array) }?,
        None => {
            element = Element::of(element::known(value)?.cast(target.lens.dtype())?);
            is_quiet(value.py()).then(|| element.pane())?
        }
    };
    target.slot.change_at_once(window.count(), |base| base.store_at_once(window, None, value))
}

/// A copy of `array`, and the window on all of that.
#[inline(never)]
fn duplicate(array: &Form) -> Option<(Lazy, Window)> {
    let same = Function::Core(Elementwise::Cast(array.lens.dtype()));
    // SAFETY: a plain case only computes.
    let copy = same.at_once([Plain::Array(unsafe { lent(array) }?)])?;
    let whole = Window::whole(copy.shape())?;
    Some((copy, whole))
}

/// What `write` makes of `object` as an operand of a write to `target`.
#[inline(always)]
fn with_operand(
    target: &Form,
    object: &Any,
    write: impl FnOnce(Plain) -> Option<()>,
) -> Option<()> {
    let (copy, known);
    write(match formed(object) {
        Some(array) if array.slot == target.slot => {
            copy = duplicate(array)?;
            Plain::Array(copy.0.pane(&copy.1)?)
        }
        // SAFETY: a write only computes, and this is of another slot.
        Some(array) => Plain::Array(unsafe { lent(array) }?),
        None => {
            known = element::known(object)?;
            Plain::Known(&known)
        }
    })
}

/// `target[key] = value`, for a key that is one array.
#[inline(never)]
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
        target
            .slot
            .change_at_once(window.count(), |base| function.update_at_once(base, window, other))
    })
}

/// The array of `shape` with `value` everywhere.
#[inline]
pub fn fill(value: Scalar, shape: &[isize]) -> Option<Lazy> {
    Lazy::fill_at_once(value, extents(shape, &mut Default::default())?)
}

/// `array.reshape(shape)`, if it shows all of its slot in order.
#[inline]
pub fn reshape<'py>(py: Python<'py>, array: &Array, shape: &[isize]) -> Option<Result<Value<'py>>> {
    let (array, room) = (array.known_form()?, &mut Default::default());
    let (window, extents) = (array.window()?, extents(shape, room)?);
    if let Some(unknown) = extents.iter().position(|&extent| extent == usize::MAX) {
        extents[unknown] = 1;
        let others =
            extents.iter().try_fold(1, |count: usize, &extent| count.checked_mul(extent))?;
        extents[unknown] = window.count().checked_div(others)?;
    }
    view(py, array, &window.reshaped(extents)?)
}

/// A short `shape` as extents, among which a negative one is too long for any array.
#[inline]
fn extents<'a>(shape: &[isize], room: &'a mut [usize; WINDOW_RANK]) -> Option<&'a mut [usize]> {
    let extents = room.get_mut(..shape.len())?;
    extents.iter_mut().zip(shape).for_each(|(extent, &given)| *extent = given as usize);
    Some(extents)
}
