//! Python's array: a slot that its views share, and a lens on it.
//!
//! A write replaces the value in the slot, so every view sees it, and every expression that has
//! already read the old value keeps that.

mod attached;
mod attributes;
mod lens;
mod reform;
mod slot;
pub mod traced_view;
mod wrap;
mod write;

pub use attached::{Guard, Latch, Shared};
pub use slot::{Borrower, Contents, Slot, Writing, lock};
pub use wrap::register;
pub use write::warn_if_imaginary_is_lost;

use crate::selected::Selected;
use fusile::internal::{self, AxisOrder, Lazy, Lens, Scalar, Strides, Window};
use fusile::{DType, Device, Selection};
use lens::LazyLens;
use pyo3::prelude::*;
use reform::Reforms;
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Writable,
    /// A broadcast or a diagonal, or a view of one.
    ReadOnly,
    /// What NumPy returns as a scalar.
    Scalar,
}

/// An array whose elements may not have been computed yet.
///
/// An `Array` itself is an immutable scalar, on a GPU or inside a fused function; elsewhere scalars
/// are NumPy's own. Every other array is an `ndarray`, the subclass that can be written to.
#[pyclass(frozen, subclass, module = "fusile")]
pub struct Array {
    state: State,
    reforms: Reforms,
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are formed, and a slice must allocate only its object"
)]
enum State {
    Formed(Form),
    /// `x[mask]`, or a function of such, whose length nothing has needed yet.
    Selected(Arc<Selected>),
}

/// What an array is once its shape is known.
pub struct Form {
    pub slot: Shared<Slot>,
    pub lens: LazyLens,
    pub access: Access,
    /// Whether the slot was made for it, so that its object is the slot's owner.
    is_first: bool,
    /// What `eval` computed for a view that no strides describe, and the version that it read.
    pub gathered: Mutex<Option<(u64, Lazy)>>,
}

/// An array with NumPy's views, assignment and in-place operators.
#[pyclass(frozen, extends = Array, sequence, weakref, name = "ndarray", module = "fusile")]
pub struct NdArray;

pub type Object<'py> = Bound<'py, Array>;

/// What the user gets: an [`Object`], or one of NumPy's scalars.
pub type Value<'py> = Bound<'py, PyAny>;

/// Whatever looks at a selection's form gives it one. That computes the mask, so every way in from
/// Python calls [`Array::form`] first, where a failure can be an ordinary exception.
impl std::ops::Deref for Array {
    type Target = Form;

    #[inline]
    fn deref(&self) -> &Form {
        match (self.reforms.latest(), &self.state) {
            (Some(form), _) | (_, State::Formed(form)) => form,
            (_, State::Selected(selected)) => {
                selected.form().unwrap_or_else(|error| panic!("{error}"))
            }
        }
    }
}

impl Form {
    #[inline]
    fn of(slot: Shared<Slot>, lens: Lens, access: Access, is_first: bool) -> Form {
        Form { slot, lens: LazyLens::new(lens), access, is_first, gathered: Mutex::default() }
    }

    /// What it shows, if a window can say and NumPy would have its slot in row-major order.
    #[inline(always)]
    pub fn window(&self) -> Option<&Window> {
        self.lens.window_if(|| self.slot.order.is_row_major())
    }

    pub fn new(value: fusile::Array, order: AxisOrder, access: Access) -> Form {
        let (mut value, mut lens) = internal::disassemble(value);
        if !lens.is_whole() {
            value = lens.read(&value);
            lens = Lens::whole(&value);
        }
        if value.is_weak() && access != Access::Scalar {
            value = value.with_weakness(false);
        }
        Form::of(Slot::new(value, order), lens, access, true)
    }
}

impl Drop for Form {
    #[inline]
    fn drop(&mut self) {
        if self.is_first {
            self.slot.owner.set(std::ptr::null_mut());
        }
    }
}

impl Array {
    #[inline]
    fn of(form: Form) -> Array {
        Array { state: State::Formed(form), reforms: Reforms::default() }
    }

    /// A new array that shares nothing, which NumPy would lay out in `order`.
    pub fn new(value: fusile::Array, order: AxisOrder) -> Array {
        Array::of(Form::new(value, order, Access::Writable))
    }

    pub fn row_major(value: fusile::Array) -> Array {
        let order = AxisOrder::row_major(value.ndim());
        Array::new(value, order)
    }

    /// A new array as ufuncs and reductions return it: a scalar if it has no axes.
    pub fn result(value: fusile::Array, order: AxisOrder) -> Array {
        let access = if value.ndim() == 0 { Access::Scalar } else { Access::Writable };
        Array::of(Form::new(value, order, access))
    }

    /// A [result](Self::result) in row-major order.
    pub fn plain_result(value: fusile::Array) -> Array {
        let order = AxisOrder::row_major(value.ndim());
        Array::result(value, order)
    }

    /// A scalar that has no device.
    pub fn scalar(scalar: Scalar) -> Array {
        Array::plain_result(internal::from_scalar(scalar))
    }

    /// What `lens` shows of `slot`.
    #[inline]
    pub fn of_slot(slot: Shared<Slot>, lens: Lens, access: Access) -> Array {
        Array::of(Form::of(slot, lens, access, false))
    }

    /// [`of_slot`](Self::of_slot), for a slot that no other array has.
    pub fn owning(slot: Shared<Slot>, lens: Lens, access: Access) -> Array {
        Array::of(Form::of(slot, lens, access, true))
    }

    #[inline]
    pub fn is_scalar(&self) -> bool {
        matches!(self.state, State::Formed(Form { access: Access::Scalar, .. }))
    }

    /// Its value, if it is a scalar that is known and belongs to no GPU.
    #[inline]
    pub fn as_known(&self) -> Option<Scalar> {
        let value = self.is_scalar().then(|| self.base())?;
        value.known_scalar().filter(|_| matches!(value.device(), Ok(None | Some(Device::Cpu))))
    }

    pub fn read_only(self) -> Array {
        self.read_only_view(self.lens.clone())
    }

    pub fn selected(selection: Selection) -> Array {
        let state = State::Selected(Selected::new(selection));
        Array { state, reforms: Reforms::default() }
    }

    /// Its state as a selection, if it started as one.
    #[inline]
    pub fn as_selected(&self) -> Option<&Selected> {
        match &self.state {
            State::Selected(selected) if self.reforms.latest().is_none() => Some(selected),
            _ => None,
        }
    }

    /// Another view of the same slot. A scalar has no views, so it gives a copy.
    #[inline]
    pub fn view(&self, lens: Lens) -> Array {
        if self.access == Access::Scalar {
            return Array::plain_result(self.through(lens));
        }
        Array::of_slot(self.slot.clone(), lens, self.access)
    }

    pub fn read_only_view(&self, lens: Lens) -> Array {
        Array::of_slot(self.slot.clone(), lens, Access::ReadOnly)
    }

    pub fn home(&self) -> Device {
        self.selection()
            .map_or_else(|| self.value().device(), |selection| selection.values().device())
    }

    /// What the slot holds now.
    pub fn base(&self) -> Lazy {
        self.slot.read()
    }

    /// Its elements as they are now. Only a slot may keep what is made of them: see [`Slot::read`].
    pub fn value(&self) -> fusile::Array {
        self.through(self.lens.clone())
    }

    /// Its elements as they are now, for anything to keep.
    pub fn isolated(&self) -> fusile::Result<fusile::Array> {
        let base = self.base();
        if !base.reads_shared() {
            return Ok(internal::assemble(base, self.lens.clone()));
        }
        let copy = self.lens.read(&base);
        copy.isolate()?;
        Ok(internal::assemble(copy.clone(), Lens::whole(&copy)))
    }

    pub fn through(&self, lens: Lens) -> fusile::Array {
        internal::assemble(self.base(), lens)
    }

    #[inline]
    pub fn extents(&self) -> &[usize] {
        self.lens.shape()
    }

    pub fn count(&self) -> usize {
        self.extents().iter().product()
    }

    pub fn element_type(&self) -> DType {
        self.selection().map_or_else(|| self.lens.dtype(), |selection| selection.values().dtype())
    }

    /// The strides that NumPy would give `lens` on this slot, in the slot's elements, if it could
    /// make such a view.
    pub fn strides_of(&self, lens: &Lens) -> Option<Strides> {
        let view = lens.view();
        Some(view.strides_over(&self.slot.order.strides(view.base_shape()))?.1)
    }

    /// Its [strides](Self::strides_of), with 0 for axes of extent 1.
    pub fn steps(&self) -> Strides {
        self.strides_of(&self.lens).expect("a reshape that has no strides makes a new slot")
    }

    /// Whether it is so plainly in row-major order that its strides need no working out.
    pub fn is_plain(&self) -> bool {
        self.extents().len() < 2 || (self.lens.is_whole() && self.slot.order.is_row_major())
    }

    /// Whether it plainly has no objection to a function of it being in row-major order.
    #[inline]
    pub fn votes_for_rows(&self) -> bool {
        self.extents().len() < 2
            || (self.lens.view().keeps_order() && self.slot.order.is_row_major())
    }
}
