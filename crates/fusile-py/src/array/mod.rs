//! Python's array: a slot that its views share, and a lens on it.
//!
//! A write replaces the value in the slot, so every view sees it, and every expression that has
//! already read the old value keeps that.

mod known;
mod slot;

pub use slot::{Contents, Sharing, Slot, lock};

use crate::error::{Result, numpy_exception};
use crate::selected::Selected;
use crate::{dtype::PyDType, layout};
use fusile::internal::{self, AxisOrder, Lazy, Lens, Operand, Scalar, Strides};
use fusile::{DType, Device, Selection};
use known::Known;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyWeakrefReference};
use std::sync::{Arc, Mutex};

pyo3::create_exception!(
    fusile,
    CopyWarning,
    pyo3::exceptions::PyUserWarning,
    "A write went to Fusile's copy of an array, where NumPy would have written to the original."
);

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
    Known(Known),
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

/// Whatever looks at a selection's form gives it one. That computes the mask, so the common ways in
/// call [`Array::form`] first, where a failure can be an ordinary exception.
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
        Array(State::Known(Known::new(scalar)))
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

    pub fn scalar(value: fusile::Array) -> Array {
        Array::result(value, AxisOrder::row_major(0))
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
            let order = AxisOrder::row_major(lens.shape().len());
            return Array::result(self.through(lens), order);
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
    pub fn wrap_operand(self, py: Python<'_>) -> Result<Object<'_>> {
        Ok(match self.0 {
            State::Known(..) | State::Formed(Form { access: Access::Scalar, .. }) => {
                Bound::new(py, self)?
            }
            _ => Bound::new(py, PyClassInitializer::from(self).add_subclass(NdArray))?.into_super(),
        })
    }

    pub fn home(&self) -> Device {
        self.selection()
            .map_or_else(|| self.value().device(), |selection| selection.values().device())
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

    /// Writes `value` through `lens`, which is its own or a narrower one.
    pub fn assign(&self, py: Python, lens: &Lens, value: &crate::import::Input) -> Result<()> {
        self.check_writable()?;
        value.form()?;
        // `a[i:j] += b` ends by assigning the view, which has been written already, to itself.
        if value.array().is_some_and(|x| Arc::ptr_eq(&x.slot, &self.slot) && x.lens == *lens) {
            return Ok(());
        }
        let operand = value.operand();
        if let Operand::Array(array) = &operand {
            warn_if_imaginary_is_lost(py, array.dtype(), lens.dtype())?;
        }
        let elements = internal::fit(lens, &operand)?;
        // If it is a view of this slot, holding it would stop a write in place.
        drop(operand);
        self.store(py, lens, elements)
    }

    pub fn check_writable(&self) -> Result<()> {
        match self.access {
            Access::Writable => Ok(()),
            Access::Scalar => raise!(PyTypeError, "a scalar cannot be written to"),
            Access::ReadOnly => raise!(
                PyValueError,
                "the destination is read-only, as broadcasts, diagonals and views of read-only memory are. Write to a copy of it."
            ),
        }
    }

    /// Its slot's contents, which its views share.
    pub fn contents(&self) -> &Mutex<Contents> {
        &self.slot.contents
    }

    pub fn store(&self, py: Python, lens: &Lens, elements: Lazy) -> Result<()> {
        self.change(py, |base| internal::store(base, lens, elements))
    }

    /// Has `write` make a new version of what the slot holds.
    pub fn change(
        &self,
        py: Python,
        write: impl FnOnce(&mut Lazy) -> fusile::Result<()>,
    ) -> Result<()> {
        self.warn_if_copy(py)?;
        Ok(lock(&self.slot.contents).change(write)?)
    }

    /// Warns, before the first write, if NumPy would have had another array see it.
    pub fn warn_if_copy(&self, py: Python) -> Result<()> {
        let source = lock(&self.slot.contents).source.take();
        if source.is_some_and(|source| source.bind(py).upgrade().is_some()) {
            let message =
                c"this array is a copy that asarray made, so its source will not see the \
                write. Pass copy=True to say that a copy is what you want.";
            PyErr::warn(py, &py.get_type::<CopyWarning>(), message, 1)?;
        }
        Ok(())
    }
}

pub fn warn_if_imaginary_is_lost(py: Python, from: DType, to: DType) -> PyResult<()> {
    if !from.is_complex() || to.is_complex() || to == DType::Bool {
        return Ok(());
    }
    let message = c"casting complex values to real discards the imaginary part";
    PyErr::warn(py, numpy_exception(py, "ComplexWarning")?.as_any(), message, 1)
}

#[pymethods]
impl Array {
    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.form(py)?.lens.shape())
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDType>> {
        PyDType::object(py, self.element_type())
    }

    /// How many axes it has.
    #[getter]
    pub fn ndim(&self) -> usize {
        if let State::Known(..) = self.0 {
            return 0;
        }
        self.selection().map_or_else(|| self.extents().len(), |selection| selection.ndim())
    }

    /// How many elements it has.
    #[getter]
    pub fn size(&self) -> usize {
        self.extents().iter().product()
    }

    /// The bytes in one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.element_type().size()
    }

    /// The bytes in all its elements, were they stored.
    #[getter]
    fn nbytes(&self) -> usize {
        self.size() * self.itemsize()
    }

    /// The strides in bytes that NumPy would give it, and 0 along an axis that is never stepped.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, layout::byte_strides(self))
    }

    /// The name of its device.
    #[getter]
    fn device(&self) -> String {
        self.home().to_string()
    }

    /// The array on `device`: itself if it is there, and otherwise a copy.
    #[pyo3(signature = (device, /, *, stream = None))]
    fn to_device<'py>(
        slf: Object<'py>,
        device: &str,
        stream: Option<&Bound<PyAny>>,
    ) -> Result<Object<'py>> {
        if stream.is_some() {
            raise!(PyValueError, "to_device: Fusile has no streams to choose among");
        }
        Array::on(slf, crate::arguments::device(Some(device))?)
    }

    #[pyo3(signature = (*, api_version = None))]
    fn __array_namespace__<'py>(
        &self,
        py: Python<'py>,
        api_version: Option<&str>,
    ) -> Result<Bound<'py, PyModule>> {
        const VERSIONS: [&str; 5] = ["2021.12", "2022.12", "2023.12", "2024.12", "2025.12"];
        if let Some(version) = api_version.filter(|version| !VERSIONS.contains(version)) {
            raise!(PyValueError, "version {version} of the Array API is not one of {VERSIONS:?}");
        }
        Ok(py.import("fusile")?)
    }
}
