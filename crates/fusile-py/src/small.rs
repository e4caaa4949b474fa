//! Small steps, straight from Python's objects to the library's [plain cases](Plain).
//!
//! NumPy takes about 200 ns over such a step, so here nothing is cloned, converted or locked on the way. A
//! function that gives nothing has done nothing, and its caller takes the general path.

use crate::array::{Access, Array, NdArray, Value};
use crate::error::Result;
use crate::number::{element, scalar};
use fusile::internal::{self, Function, Lazy, Lens, Plain, RecordedInput, Scalar, Statistic};
use pyo3::prelude::*;

type Any<'py> = Bound<'py, PyAny>;

/// `object`, if it is an array whose shape is known.
#[inline(always)]
fn formed<'a>(object: &'a Any) -> Option<&'a Array> {
    let array = object.cast_exact::<NdArray>().ok()?.as_super().get();
    array.is_formed().then_some(array)
}

/// The elements of `array`, if they are computed and no other library may be writing them.
///
/// # Safety
/// Until they are dropped, this thread stays attached, runs no Python, and does not write to `array`.
#[inline(always)]
unsafe fn lent(array: &Array) -> Option<(&Lazy, &internal::View)> {
    // SAFETY: as the caller promises.
    Some((
        unsafe { array.slot.peek() }.filter(|base| base.is_computed())?,
        array.lens.plain_view()?,
    ))
}

/// The object for a row-major `result`.
#[inline(always)]
pub fn wrap(py: Python<'_>, result: Lazy) -> Result<Value<'_>> {
    match result.known_scalar() {
        Some(known) => scalar::result(py, known),
        None => Ok(Array::plain(result).wrap_isolated(py)?.into_any()),
    }
}

/// `function` of `operands`, if NumPy would give it in row-major order.
#[inline(always)]
pub fn apply<const N: usize>(function: Function, operands: [&Any; N]) -> Option<Lazy> {
    const BLANK: Plain = Plain::Known(internal::Known::Weak(fusile::Number::Bool(false)));
    let (arrays, mut plain) = (operands.map(formed), [BLANK; N]);
    // Converting a scalar could run Python, so those come first.
    for at in (0..N).filter(|&at| arrays[at].is_none()) {
        plain[at] = Plain::Known(element::known(operands[at])?);
    }
    for (plain, array) in plain.iter_mut().zip(arrays) {
        let Some(array) = array else { continue };
        // SAFETY: a plain case only computes.
        let (base, view) = unsafe { lent(array) }.filter(|_| array.votes_for_rows())?;
        *plain = Plain::Array(base, view);
    }
    function.at_once(&plain)
}

/// What `compute` makes of two arrays.
#[inline(always)]
fn combine(
    arrays: [&Array; 2],
    compute: impl FnOnce(RecordedInput, RecordedInput) -> Option<Lazy>,
) -> Option<Lazy> {
    // SAFETY: the callers only compute.
    let input = |array| unsafe { lent(array) }.map(|(base, view)| RecordedInput::View(base, view));
    compute(input(arrays[0])?, input(arrays[1])?)
}

/// `left @ right`.
#[inline]
pub fn matmul(left: &Any, right: &Any) -> Option<Lazy> {
    combine([formed(left)?, formed(right)?], internal::matmul_at_once)
}

/// `statistic` of all of `x`.
#[inline]
pub fn reduce(statistic: Statistic, x: &Any) -> Option<Scalar> {
    // SAFETY: a fold only computes.
    let (base, view) = unsafe { lent(formed(x)?) }?;
    statistic.at_once(RecordedInput::View(base, view))
}

/// `array[key]`, for a key that is one array.
#[inline]
pub fn take(array: &Array, key: &Any) -> Option<Lazy> {
    combine([array, formed(key).filter(|_| array.is_formed())?], Lazy::take_at_once)
}

/// `target[key] = value`, likewise.
#[inline]
pub fn put(target: &Array, key: &Any, value: &Any) -> Option<()> {
    let key = formed(key).filter(|key| target.is_formed() && key.slot != target.slot)?;
    // SAFETY: a write only computes, and these are of other slots.
    let (value, key) =
        unsafe { (plain_beside(target, value)?.input(target.lens.dtype())?, lent(key)?) };
    let view = writable_view(target, &target.lens)?;
    target
        .slot
        .change_at_once(0, |base| base.put_at_once(view, RecordedInput::View(key.0, key.1), value))
}

/// `object` as an operand of a write to `target`, unless it is of the same slot.
///
/// # Safety
/// As for [`lent`].
#[inline(always)]
unsafe fn plain_beside<'a>(target: &Array, object: &'a Any) -> Option<Plain<'a>> {
    let Some(array) = formed(object) else { return element::known(object).map(Plain::Known) };
    // SAFETY: as the caller promises.
    let (base, view) = unsafe { lent(array) }.filter(|_| array.slot != target.slot)?;
    Some(Plain::Array(base, view))
}

/// The view of `lens`, which is that of `target` or a narrower one, if elements can simply be stored there.
#[inline(always)]
fn writable_view<'a>(target: &Array, lens: &'a Lens) -> Option<&'a internal::View> {
    lens.plain_view().filter(|_| target.access == Access::Writable && !lens.repeats())
}

/// Writes `value` through `lens`, which is that of `target` or a narrower one.
#[inline(always)]
fn store(target: &Array, lens: &Lens, value: RecordedInput) -> Option<()> {
    let view = writable_view(target, lens)
        .filter(|_| internal::broadcasts_to(value.shape(), lens.shape()))?;
    target
        .slot
        .change_at_once(lens.shape().iter().product(), |base| base.store_at_once(view, None, value))
}

/// `target[...] = value`, through `lens`.
#[inline]
pub fn assign(target: &Array, lens: &Lens, value: &Any) -> Option<()> {
    let Some(array) = formed(value) else {
        return store(
            target,
            lens,
            RecordedInput::Scalar(element::known(value)?.cast(lens.dtype())?),
        );
    };
    // `a[i:j] += b` ends by assigning the view, which has been written already, to itself.
    if array.slot == target.slot && array.lens == *lens && target.access == Access::Writable {
        return Some(());
    }
    // SAFETY: storing only computes, and what is of the same slot is first copied.
    let (base, view) = unsafe { lent(array) }?;
    if array.slot != target.slot {
        return store(target, lens, RecordedInput::View(base, view));
    }
    let copy = Function::Core(internal::Elementwise::Cast(base.dtype()))
        .at_once(&[Plain::Array(base, view)])?;
    store(target, lens, RecordedInput::Whole(&copy))
}

/// `target = function(target, other)`.
#[inline]
pub fn update(function: Function, target: &Any, other: &Any) -> Option<()> {
    let array = formed(target)?;
    if !array.lens.is_whole() && update_in_place(function, array, other).is_some() {
        return Some(());
    }
    let result = apply(function, [target, other])?;
    if result.dtype() != array.lens.dtype() || !result.shape().iter().eq(array.extents()) {
        return None;
    }
    if !array.lens.is_whole() || array.access != Access::Writable {
        return store(array, &array.lens, RecordedInput::Whole(&result));
    }
    // The old version may be the last holder of a Python object, so it is dropped with the slot free.
    array.slot.change_at_once(array.count(), |base| Some(std::mem::replace(base, result))).map(drop)
}

#[inline]
fn update_in_place(function: Function, target: &Array, other: &Any) -> Option<()> {
    // SAFETY: a plain case only computes, and this is of another slot.
    let (other, view) =
        (unsafe { plain_beside(target, other) }?, writable_view(target, &target.lens)?);
    target.slot.change_at_once(target.count(), |base| function.update_at_once(base, view, &other))
}
