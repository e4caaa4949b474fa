//! Assignments, and operators in place.

use super::key::Key;
use super::{Any, formed, lent};
use crate::array::{Access, Array, Form};
use crate::errstate::is_quiet;
use crate::number::element;
use fusile::internal::{Element, Elementwise, Function, Lazy, Plain, Window};

/// `array[key] = value`.
#[inline(always)]
pub fn set(array: &Array, key: &Any, value: &Any) -> Option<()> {
    let target = array.known_form().filter(|form| form.access == Access::Writable)?;
    if let Some(key) = formed(key) {
        return put(target, key, value);
    }
    let mut key = Key::of(key);
    let cursor = key.locate(target.window()?)?;
    if let Some(position) = cursor.element().filter(|_| key.is_spent()) {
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
