//! Writing to an array, or to any view of it.

use super::{Index, Lens};
use crate::elementwise::{Function, apply, cast};
use crate::operand::Operand;
use crate::shape::broadcasts_to;
use crate::{Array, DType, IntoOperand, Number, Result};
use fusile_runtime::Lazy;

/// A view that writes to the array that it borrows.
///
/// It narrows with the same methods that take views of an [`Array`], and has the assigning
/// operators. Any nesting of views is written in one kernel.
///
/// ```
/// use fusile::{Array, array, s};
///
/// let mut a = Array::arange(0, 6, 1).reshape([2, 3]);
/// let mut outer_columns = a.view_mut().t().flip(0).slice(s![..;2]);
/// outer_columns += 10;
/// assert_eq!(a, array![[10, 1, 12], [13, 4, 15]]);
/// ```
pub struct ViewMut<'a> {
    pub(crate) base: &'a mut Lazy,
    pub(crate) lens: Lens,
}

impl Array {
    /// All of it, to write to.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        // An array that is a view of another is a value all the same, and may repeat elements.
        if !self.lens.is_whole() {
            *self = self.copy();
        }
        ViewMut { lens: Lens::whole(&self.base), base: &mut self.base }
    }

    fallible! {
        /// The elements that [`s!`](crate::s) selects, to write to.
        fn slice_mut / try_slice_mut(&mut self, indices: impl AsRef<[Index]>) -> ViewMut<'_> =
            self.view_mut().try_slice(indices);
        /// Sets every element to `value`.
        fn fill / try_fill(&mut self, value: impl Into<Number>) -> () =
            self.view_mut().try_fill(value);
        /// Sets its elements to those of `value`, broadcast to its shape and cast to its dtype.
        fn assign / try_assign(&mut self, value: impl IntoOperand) -> () =
            self.view_mut().try_assign(value);
    }
}

impl ViewMut<'_> {
    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.lens.dtype()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.lens.shape()
    }

    /// Its elements as they are now.
    pub fn to_array(&self) -> Array {
        Array::whole(self.lens.read(self.base))
    }

    /// Borrows it again, so that it outlives a narrower view.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut { base: self.base, lens: self.lens.clone() }
    }

    fallible! {
        /// Sets every element to `value`.
        fn fill / try_fill(&mut self, value: impl Into<Number>) -> () =
            self.try_assign(value.into());
        /// Sets its elements to those of `value`, broadcast to its shape and cast to its dtype.
        fn assign / try_assign(&mut self, value: impl IntoOperand) -> () = {
            let elements = fit(&self.lens, &value.operand());
            // If it is a view of the same array, holding it would stop a write in place.
            drop(value);
            elements.and_then(|elements| store(self.base, &self.lens, elements))
        };
    }

    /// `self = function(self, other)`.
    pub(crate) fn update(&mut self, function: Function, other: impl IntoOperand) -> Result<()> {
        let old = Array { base: self.base.clone(), lens: self.lens.clone() };
        let elements = updated(function, old, other)?;
        store(self.base, &self.lens, elements)
    }
}

/// `value` as [`store`] takes it for `lens`.
pub fn fit(lens: &Lens, value: &Operand) -> Result<Lazy> {
    fit_to(lens.shape(), lens.dtype(), value)
}

/// `value` as `dtype`, broadcast to the shape `to` unless it has no axes.
pub(crate) fn fit_to(to: &[usize], dtype: DType, value: &Operand) -> Result<Lazy> {
    let value = match value {
        Operand::Weak(number) => return Ok(Lazy::scalar(number.to_scalar("assign", dtype)?)),
        Operand::Array(array) => array,
    };
    let from = value.shape();
    let (extra, rest) = from.split_at(from.len().saturating_sub(to.len()));
    if extra.iter().any(|&extent| extent != 1) || !broadcasts_to(rest, to) {
        fail!(
            Shape,
            "assign: cannot broadcast a value of shape {from:?} into {to:?}. \
             Counting from the last axis, its extents must be equal to those or 1."
        );
    }
    let elements = match extra {
        [] => value.lens.read_broadcast(&value.base, to),
        _ => value.lens.clone().reshape(rest)?.read_broadcast(&value.base, to),
    };
    Ok(cast(elements, dtype))
}

/// `function(old, other)` as [`store`] takes it in place of `old`, under NumPy's `same_kind` rule.
pub fn updated(function: Function, old: Array, other: impl IntoOperand) -> Result<Lazy> {
    let new = apply(function, &[old.operand(), other.operand()])?;
    replacing(function.name(), old, new)
}

/// `new`, the result of the operation `name`, as [`store`] takes it in place of `old`.
pub fn replacing(name: &str, old: Array, new: Array) -> Result<Lazy> {
    if new.dtype().kind() > old.dtype().kind() {
        let (result, target) = (new.dtype(), old.dtype());
        fail!(
            Type,
            "{name}: cannot store a {result} result in place in an array of {target}. \
             Make a new array, or cast the result with astype and assign that."
        );
    }
    if new.shape() != old.shape() {
        let (result, target) = (new.shape(), old.shape());
        fail!(
            Shape,
            "{name}: cannot store a result of shape {result:?} in place in {target:?}. \
             Make a new array instead."
        );
    }
    Ok(cast(new.value(), old.dtype()))
}

/// Writes what [`fit`] or [`updated`] gave to the part of `base` that `lens` shows.
pub fn store(base: &mut Lazy, lens: &Lens, elements: Lazy) -> Result<()> {
    lens.write("assign", base, elements)
}
