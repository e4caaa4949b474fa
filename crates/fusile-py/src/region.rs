//! Elements where they lie in memory, as NumPy and DLPack describe them.

use crate::array::Array;
use crate::dtype;
use crate::error::Result;
use fusile::internal::{self, AxisOrder, Lazy, Lens, Memory, Shape, Strides};
use fusile::{DType, Device};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use std::ops::Range;

#[derive(Clone, PartialEq)]
pub struct Region {
    /// That of the element at index zero.
    pub address: usize,
    pub dtype: DType,
    pub shape: Shape,
    /// In bytes. That of an axis which is never stepped is the row-major one, as consumers expect.
    pub strides: Strides,
    pub is_writable: bool,
    /// Whose addresses they are.
    pub device: Device,
}

impl Region {
    /// A read-only one on the host. With no `strides` it is row-major.
    pub fn new(address: usize, dtype: DType, shape: &[usize], strides: Option<&[isize]>) -> Region {
        let usual = AxisOrder::row_major(shape.len()).strides(shape);
        let stride = |axis: usize| match strides.filter(|_| shape[axis] > 1) {
            Some(strides) => strides[axis],
            None => usual[axis] * dtype.size() as isize,
        };
        let strides = (0..shape.len()).map(stride).collect();
        Region {
            address,
            dtype,
            shape: shape.into(),
            strides,
            is_writable: false,
            device: Device::Cpu,
        }
    }

    /// That of NumPy's `array`, if Fusile has its dtype and can have its shape.
    pub fn of(array: &Bound<PyUntypedArray>) -> Option<Region> {
        let dtype = dtype::held(&array.dtype())?;
        internal::check_shape("", array.shape()).ok()?;
        // SAFETY: the array is alive.
        let fields = unsafe { &(*array.as_array_ptr()).fields };
        let address = fields.data.expose_provenance();
        let region = Region::new(address, dtype, array.shape(), Some(array.strides()));
        Some(Region { is_writable: fields.flags & NPY_ARRAY_WRITEABLE != 0, ..region })
    }

    /// NumPy's array of these elements.
    ///
    /// # Safety
    /// `keeper` keeps them as they are described.
    pub unsafe fn to_numpy<'py>(&self, keeper: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = keeper.py();
        let mut shape: Strides = self.shape.iter().map(|&extent| extent as isize).collect();
        let (mut strides, descr) = (self.strides.clone(), dtype::descr(py, self.dtype)?.clone());
        // SAFETY: NumPy copies the shape and the strides, and takes the references that it is given.
        unsafe {
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                get_type_object(py, NpyTypes::PyArray_Type),
                descr.into_dtype_ptr(),
                shape.len() as i32,
                shape.as_mut_ptr(),
                strides.as_mut_ptr(),
                pointer(self.address).cast(),
                if self.is_writable { NPY_ARRAY_WRITEABLE } else { 0 },
                std::ptr::null_mut(),
            );
            let array = Bound::from_owned_ptr_or_err(py, array)?;
            match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), keeper.into_ptr()) {
                0 => Ok(array),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The extent and the stride of each axis that has several elements, the shortest stride first.
    fn moving_axes(&self) -> smallvec::SmallVec<[(usize, isize); 4]> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        let mut axes: smallvec::SmallVec<_> = axes.filter(|axis| axis.0 > 1).collect();
        axes.sort_by_key(|axis: &(usize, isize)| axis.1.abs());
        axes
    }

    /// The addresses from its lowest byte to its highest.
    pub fn span(&self) -> Range<usize> {
        span(self.address, self.dtype.size(), &self.shape, &self.strides)
    }

    /// Whether two of its indices may name one element, as those of a broadcast do.
    pub fn may_repeat(&self) -> bool {
        let step_over = |span: usize, (extent, stride): (usize, isize)| {
            (stride.unsigned_abs() >= span).then(|| span + (extent - 1) * stride.unsigned_abs())
        };
        self.moving_axes().into_iter().try_fold(self.dtype.size(), step_over).is_none()
    }

    /// The order in which it fills its span, if it does so with no gaps and no axis reversed.
    pub fn dense_order(&self) -> Option<AxisOrder> {
        let is_dense = self.span() == (self.address..self.address + self.len() * self.dtype.size());
        (is_dense && !self.may_repeat() && !self.shape.is_empty())
            .then(|| AxisOrder::by_strides(&self.strides))
    }

    /// Whether an array can lie in it and do all that NumPy's could. Kernels need whole, aligned
    /// elements, and cannot write to one element twice.
    pub fn can_be_shared(&self) -> bool {
        let size = self.dtype.size();
        let alignment = if self.device == Device::Cpu { self.dtype.real().size() } else { size };
        self.len() == 0
            || self.address.is_multiple_of(alignment)
                && self.moving_axes().iter().all(|axis| axis.1.unsigned_abs().is_multiple_of(size))
                && !(self.is_writable && self.may_repeat())
    }

    /// A new array of its elements.
    ///
    /// # Safety
    /// They are readable on the host.
    pub unsafe fn copy(&self) -> Result<Array> {
        let Region { dtype, shape, strides, .. } = self;
        let (first, order) = (pointer(self.address), AxisOrder::by_strides(strides));
        // SAFETY: as the caller promises.
        let gathered = unsafe { Memory::gather(first, dtype.size(), (shape, strides), &order) };
        let memory = gathered.map_err(fusile::Error::from)?;
        let value =
            Lazy::from_memory(*dtype, shape, order.clone(), memory.with_bools_mended(*dtype));
        let lens = Lens::whole(&value);
        Ok(Array::new(internal::assemble(value, lens), order))
    }
}

/// The addresses of the elements of `size` bytes that lie at these byte `strides` from `address`.
pub fn span(address: usize, size: usize, shape: &[usize], strides: &[isize]) -> Range<usize> {
    let mut span = address..address;
    if !shape.contains(&0) {
        span.end += size;
        for (extent, stride) in shape.iter().zip(strides) {
            let reach = (extent - 1) * stride.unsigned_abs();
            if *stride < 0 { span.start -= reach } else { span.end += reach }
        }
    }
    span
}

pub fn pointer(address: usize) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address)
}
