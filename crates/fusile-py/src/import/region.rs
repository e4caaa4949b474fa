//! Another library's elements, where they lie.

use crate::array::Array;
use crate::error::Result;
use crate::layout;
use fusile::DType;
use fusile::internal::{self, AxisOrder, Shape, Strides};
use std::ops::Range;

#[derive(Clone, PartialEq)]
pub struct Region {
    /// That of the element at index zero.
    pub address: usize,
    pub dtype: DType,
    pub shape: Shape,
    /// In bytes.
    pub strides: Strides,
    /// Whether its bytes are in the other order.
    pub is_swapped: bool,
    pub is_writable: bool,
}

impl Region {
    /// A read-only one. With no `strides` it is row-major.
    pub fn new(address: usize, dtype: DType, shape: Shape, strides: Option<Strides>) -> Region {
        let strides = strides.unwrap_or_else(|| {
            let steps = AxisOrder::row_major(shape.len()).strides(&shape);
            steps.iter().map(|step| step * dtype.size() as isize).collect()
        });
        Region { address, dtype, shape, strides, is_swapped: false, is_writable: false }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The extent and the stride of each axis that has several elements, the shortest stride first.
    fn moving_axes(&self) -> Vec<(usize, isize)> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        let mut axes: Vec<_> = axes.filter(|axis| axis.0 > 1).collect();
        axes.sort_by_key(|axis| axis.1.abs());
        axes
    }

    /// The addresses from its lowest byte to its highest.
    pub fn span(&self) -> Range<usize> {
        let mut span = self.address..self.address;
        if self.len() > 0 {
            span.end += self.dtype.size();
            for (extent, stride) in self.moving_axes() {
                let reach = (extent - 1) * stride.unsigned_abs();
                if stride < 0 { span.start -= reach } else { span.end += reach }
            }
        }
        span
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
            .then(|| layout::by_size(&self.strides))
    }

    /// Whether a kernel can read it as it is.
    ///
    /// # Safety
    /// Its span is readable.
    pub unsafe fn suits_kernels(&self) -> bool {
        let (size, span) = (self.dtype.size(), self.span());
        // SAFETY: as the caller promises.
        let bytes = || unsafe { std::slice::from_raw_parts(pointer(span.start), span.len()) };
        !self.is_swapped
            && self.len() > 0
            && self.address.is_multiple_of(self.dtype.real().size())
            && self.moving_axes().iter().all(|axis| axis.1.unsigned_abs().is_multiple_of(size))
            && (self.dtype != DType::Bool || bytes().iter().fold(0, |all, byte| all | byte) <= 1)
    }

    /// A new array of its elements.
    ///
    /// # Safety
    /// They are readable.
    pub unsafe fn copy(&self) -> Result<Array> {
        let (dtype, order) = (self.dtype, layout::by_size(&self.strides));
        let axes: Vec<_> =
            order.iter().map(|axis| (self.shape[axis], self.strides[axis])).collect();
        let value = internal::from_bytes("asarray", dtype, &self.shape, order.clone(), |bytes| {
            if !bytes.is_empty() {
                // SAFETY: as the caller promises.
                unsafe { gather(pointer(self.address), &axes, dtype.size(), bytes) };
            }
            if self.is_swapped {
                bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
            }
            Ok(())
        })?;
        Ok(Array::new(value, order))
    }
}

pub fn pointer(address: usize) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address)
}

/// Fills `target` with elements of `size` bytes, along `axes`: pairs of an extent and a stride.
///
/// # Safety
/// Each element that `axes` reach from `source` must be readable.
unsafe fn gather(source: *const u8, axes: &[(usize, isize)], size: usize, target: &mut [u8]) {
    let dense = |run: usize, &(extent, stride): &(usize, isize)| {
        (extent == 1 || stride == run as isize).then_some(run * extent)
    };
    // SAFETY: every read is of elements that `axes` reach.
    unsafe {
        match axes {
            _ if axes.iter().try_rfold(size, dense).is_some() => {
                source.copy_to_nonoverlapping(target.as_mut_ptr(), target.len());
            }
            [(_, stride)] if size == 4 => gather_row::<4>(source, *stride, target),
            [(_, stride)] if size == 8 => gather_row::<8>(source, *stride, target),
            [(extent, stride), inner @ ..] => {
                for (at, part) in target.chunks_exact_mut(target.len() / extent).enumerate() {
                    gather(source.offset(at as isize * stride), inner, size, part);
                }
            }
            [] => unreachable!("one element is dense"),
        }
    }
}

/// [`gather`] along one axis, with no call for each element.
unsafe fn gather_row<const SIZE: usize>(source: *const u8, stride: isize, target: &mut [u8]) {
    for (at, element) in target.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        // SAFETY: the caller vouches for this element, and bytes need no alignment.
        *element = unsafe { source.offset(at as isize * stride).cast::<[u8; SIZE]>().read() };
    }
}
