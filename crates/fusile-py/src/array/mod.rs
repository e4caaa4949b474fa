//! Python's array: a slot that its views share, and a lens on it.
//!
//! A write replaces the value in the slot, so every view sees it, and every expression that has
//! already read the old value keeps that.

mod attributes;
mod known;
mod slot;
mod write;

pub use slot::{Contents, Sharing, Slot, lock};
pub use write::{CopyWarning, warn_if_imaginary_is_lost};

use crate::error::Result;
use crate::selected::Selected;
use fusile::internal::{self, AxisOrder, Lazy, Lens, Scalar, Strides};
use fusile::{DType, Device, Selection};
use known::ScalarCell;
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;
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
/// Where NumPy gives a scalar, Fusile gives an immutable `Array` with no axes. Every other array is
/// an `ndarray`, the subclass that can be written to.
#[pyclass(frozen, subclass, module = "fusile")]
pub struct Array(State);

enum State {
    Formed(Form),
    /// `x[mask]`, or a function of such, whose length nothing has needed yet.
    Selected(Box<Selected>),
    /// A scalar that is known, on the CPU. Loops over elements make many, and few need a form.
    Known(ScalarCell),
}

/// What an array is once its shape is known.
pub struct Form {
    pub slot: Arc<Slot>,
    pub lens: Lens,
    pub access: Access,
    /// What `eval` computed for a view that no strides describe, and the version that it read.
    pub gathered: Mutex<Option<(u64, Lazy)>>,
}

/// An array with NumPy's views, assignment and in-place operators.
#[pyclass(frozen, extends = Array, freelist = 32, sequence, weakref, name = "ndarray", module = "fusile")]
pub struct NdArray;

pub type Object<'py> = Bound<'py, Array>;

/// Whatever looks at a selection's form gives it one. That computes the mask, so every way in from
/// Python calls [`Array::form`] first, where a failure can be an ordinary exception.
impl std::ops::Deref for Array {
    type Target = Form;

    #[inline]
    fn deref(&self) -> &Form {
        match &self.0 {
            State::Formed(form) => form,
            State::Known(known) => known.form(),
            State::Selected(selected) => selected.form().unwrap_or_else(|error| panic!("{error}")),
        }
    }
}

impl Form {
    #[inline]
    fn whole(value: Lazy, lens: Lens, order: AxisOrder, access: Access) -> Form {
        Form { slot: Slot::new(value, order), lens, access, gathered: Mutex::default() }
    }

    pub fn new(value: fusile::Array, order: AxisOrder, access: Access) -> Form {
        let (mut value, mut lens) = internal::disassemble(value);
        if !lens.is_whole() {
            value = lens.read(&value);
            lens = Lens::whole(&value);
        }
        Form::whole(value, lens, order, access)
    }
}

impl Array {
    /// A new array that shares nothing, which NumPy would lay out in `order`.
    pub fn new(value: fusile::Array, order: AxisOrder) -> Array {
        Array(State::Formed(Form::new(value, order, Access::Writable)))
    }

    /// The row-major array that `value` is all of.
    #[inline]
    pub fn plain(value: Lazy) -> Array {
        let (lens, order) = (Lens::whole(&value), AxisOrder::row_major(value.shape().len()));
        Array(State::Formed(Form::whole(value, lens, order, Access::Writable)))
    }

    /// Its value, if it has axes and is [plain](Self::plain).
    #[inline]
    pub fn as_plain(&self) -> Option<Lazy> {
        let State::Formed(Form { slot, lens, .. }) = &self.0 else { return None };
        (lens.is_whole() && !lens.shape().is_empty() && slot.order.iter().is_sorted())
            .then(|| lock(&slot.contents).value.clone())
    }

    pub fn row_major(value: fusile::Array) -> Array {
        let order = AxisOrder::row_major(value.ndim());
        Array::new(value, order)
    }

    /// A new array as ufuncs and reductions return it: a scalar if it has no axes.
    pub fn result(value: fusile::Array, order: AxisOrder) -> Array {
        let access = if value.ndim() == 0 { Access::Scalar } else { Access::Writable };
        match internal::known_on_cpu(&value) {
            Some(scalar) => Array::known(scalar),
            None => Array(State::Formed(Form::new(value, order, access))),
        }
    }

    #[inline]
    pub fn known(scalar: Scalar) -> Array {
        Array(State::Known(ScalarCell::new(scalar)))
    }

    /// What `lens` shows of `slot`.
    pub fn of_slot(slot: Arc<Slot>, lens: Lens, access: Access) -> Array {
        Array(State::Formed(Form { slot, lens, access, gathered: Mutex::default() }))
    }

    /// Its value, if it is a scalar that has been computed on the CPU.
    #[inline]
    pub fn as_known(&self) -> Option<Scalar> {
        match &self.0 {
            State::Known(known) => Some(known.get()),
            State::Formed(Form { access: Access::Scalar, .. }) => {
                internal::known_on_cpu(&self.value())
            }
            _ => None,
        }
    }

    /// A [result](Self::result) in row-major order.
    pub fn plain_result(value: fusile::Array) -> Array {
        let order = AxisOrder::row_major(value.ndim());
        Array::result(value, order)
    }

    pub fn read_only(self) -> Array {
        self.read_only_view(self.lens.clone())
    }

    pub fn selected(selection: Selection) -> Array {
        Array(State::Selected(Box::new(Selected::new(selection))))
    }

    /// Its state as a selection, if it started as one.
    #[inline]
    pub fn as_selected(&self) -> Option<&Selected> {
        match &self.0 {
            State::Selected(selected) => Some(selected),
            _ => None,
        }
    }

    /// Another view of the same slot. A scalar has no views, so it gives a copy.
    pub fn view(&self, lens: Lens) -> Array {
        if self.access == Access::Scalar {
            return Array::plain_result(self.through(lens));
        }
        Array::of_slot(self.slot.clone(), lens, self.access)
    }

    pub fn read_only_view(&self, lens: Lens) -> Array {
        Array::of_slot(self.slot.clone(), lens, Access::ReadOnly)
    }

    /// Gives it `device` or else the default one, unless it has one. Refuses it if it mixes two.
    #[inline]
    pub fn settle(&self, device: Option<Device>) -> fusile::Result<()> {
        let State::Formed(form) = &self.0 else { return Ok(()) };
        let value = &mut lock(&form.slot.contents).value;
        if value.device()?.is_none() && !value.is_symbolic() {
            value.move_to(device.map_or_else(internal::default_device, Ok)?)?;
        }
        Ok(())
    }

    /// The object that the user gets. If no operand gave it a device, it goes to the default one.
    pub fn wrap(self, py: Python<'_>) -> Result<Object<'_>> {
        self.settle(None)?;
        self.wrap_operand(py)
    }

    /// The object for a converted operand, which goes to the device of the arrays that it meets.
    #[inline]
    pub fn wrap_operand(self, py: Python<'_>) -> Result<Object<'_>> {
        let object = match self.0 {
            State::Known(..) | State::Formed(Form { access: Access::Scalar, .. }) => {
                Bound::new(py, self)?
            }
            _ => Bound::new(py, PyClassInitializer::from(self).add_subclass(NdArray))?.into_super(),
        };
        crate::allocator::check_reserve().map(|()| object)
    }

    pub fn home(&self) -> Device {
        self.selection()
            .map_or_else(|| self.value().device(), |selection| selection.values().device())
    }

    /// Its slot's contents, which its views share.
    pub fn contents(&self) -> &Mutex<Contents> {
        &self.slot.contents
    }

    /// What the slot holds now.
    pub fn base(&self) -> Lazy {
        lock(&self.slot.contents).value.clone()
    }

    /// Its elements as they are now.
    pub fn value(&self) -> fusile::Array {
        self.through(self.lens.clone())
    }

    pub fn through(&self, lens: Lens) -> fusile::Array {
        internal::assemble(self.base(), lens)
    }

    pub fn extents(&self) -> &[usize] {
        self.lens.shape()
    }

    pub fn count(&self) -> usize {
        self.extents().iter().product()
    }

    pub fn element_type(&self) -> DType {
        if let State::Known(known) = &self.0 {
            return known.get().dtype();
        }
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
        self.extents().len() < 2 || (self.lens.is_whole() && self.slot.order.iter().is_sorted())
    }

    pub fn remember_source(&self, source: Py<PyWeakrefReference>) {
        lock(&self.slot.contents).source = Some(source);
    }
}
