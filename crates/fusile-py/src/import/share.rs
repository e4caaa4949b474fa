//! Arrays that stay in another library's memory.

use crate::array::{Access, Array, Borrower, Slot};
use crate::error::Result;
use crate::export::Exported;
use crate::region::{Region, pointer};
use fusile::Device;
use fusile::internal::{AxisOrder, Lens, Loan, Owner, Strides, View};
use numpy::npyffi::NPY_ARRAY_OWNDATA;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::types::{PyBytes, PyMemoryView};
use pyo3::{ffi, prelude::*};
use std::ptr::NonNull;
use std::sync::Arc;

/// The objects whose memory a slot lies in.
pub struct Sources(pub Vec<Py<PyAny>>);

/// Whether nothing but `owner` can reach the memory that it keeps.
pub fn is_sole_holder(owner: &Owner) -> bool {
    match owner.downcast_ref::<Sources>() {
        Some(Sources(sources)) => {
            Python::attach(|py| sources.iter().all(|source| is_held_once(source.bind(py))))
        }
        None => Loan::is_own(owner),
    }
}

/// Whether no other process can reach the memory that `owner` keeps.
pub fn is_private(py: Python, owner: &Owner) -> bool {
    owner
        .downcast_ref::<Sources>()
        .is_none_or(|Sources(all)| all.iter().all(|x| is_allocated(x.bind(py))))
}

/// Whether `object` is NumPy's array, in memory that NumPy or Fusile has allocated.
fn is_allocated(object: &Bound<PyAny>) -> bool {
    let Ok(array) = object.cast::<PyUntypedArray>() else {
        return object.is_instance_of::<Exported>();
    };
    // SAFETY: the array is alive, and keeps its base so.
    let base =
        unsafe { Borrowed::from_ptr_or_opt(object.py(), (*array.as_array_ptr()).fields.base) };
    base.is_none_or(|base| is_allocated(&base))
}

/// Whether `object` and each base behind it have one reference, and the last owns its bytes. A
/// mapped file never is: writes must go on reaching it.
fn is_held_once(object: &Bound<PyAny>) -> bool {
    // SAFETY: the object is alive, and keeps its base so.
    unsafe {
        if ffi::Py_REFCNT(object.as_ptr()) > 1 {
            return false;
        }
        let Ok(array) = object.cast::<PyUntypedArray>() else {
            return object.is_exact_instance_of::<PyBytes>();
        };
        let fields = &(*array.as_array_ptr()).fields;
        fields.weakreflist.is_null()
            && match Borrowed::from_ptr_or_opt(object.py(), fields.base) {
                Some(base) => is_held_once(&base),
                None => fields.flags & NPY_ARRAY_OWNDATA != 0,
            }
    }
}

/// The array that `source` is an export of, if it shows just that.
fn round_trip(source: &Bound<PyUntypedArray>, region: &Region) -> PyResult<Option<Array>> {
    let mut keeper = source.clone().into_any();
    loop {
        keeper = if let Ok(array) = keeper.cast::<PyUntypedArray>() {
            // SAFETY: the array is alive, and keeps its base so.
            match unsafe {
                Bound::from_borrowed_ptr_or_opt(array.py(), (*array.as_array_ptr()).fields.base)
            } {
                Some(base) => base,
                None => return Ok(None),
            }
        } else if keeper.is_exact_instance_of::<PyMemoryView>() {
            keeper.getattr("obj")?
        } else {
            return Ok(keeper.cast::<Exported>().ok().and_then(|x| x.get().array_in(region)));
        }
    }
}

/// An array in the memory of NumPy's `source`, which `region` describes and [can be shared](Region::can_be_shared).
pub fn alias(source: &Bound<PyUntypedArray>, region: &Region) -> Result<Array> {
    // A fused function's result has left its GPU, and goes back as any of NumPy's arrays does.
    let is_on_gpu = fusile::internal::default_device()? != fusile::Device::Cpu;
    match round_trip(source, region)?.filter(|x| !(is_on_gpu && x.home() == fusile::Device::Cpu)) {
        Some(array) => Ok(array),
        // SAFETY: NumPy's array keeps its elements where they are.
        None => unsafe { alone(region, source.clone().into_any().unbind()) },
    }
}

/// An array in `region`, which [can be shared](Region::can_be_shared).
///
/// # Safety
/// `source` keeps the region as it is described.
pub unsafe fn alone(region: &Region, source: Py<PyAny>) -> Result<Array> {
    // SAFETY: as the caller promises.
    unsafe {
        if region.len() > 0 {
            return Ok(together(&[region], vec![source], None)?.remove(0));
        }
        region.copy().map(|empty| if region.is_writable { empty } else { empty.read_only() })
    }
}

/// Whether `regions`, which have elements and [can be shared](Region::can_be_shared), can be views of one slot.
pub fn can_be_together(regions: &[&Region]) -> bool {
    let Region { address, dtype, .. } = *regions[0];
    regions
        .iter()
        .all(|x| x.dtype == dtype && x.address.abs_diff(address).is_multiple_of(dtype.size()))
}

/// Views of one slot, which spans all of `regions`. They [can be that](can_be_together).
///
/// # Safety
/// `sources` keep the regions as they are described, and the spans of those leave no gap.
pub unsafe fn together(
    regions: &[&Region],
    sources: Vec<Py<PyAny>>,
    borrower: Option<Borrower>,
) -> Result<Vec<Array>> {
    let (first, size) = (regions[0], regions[0].dtype.size());
    let spans = regions.iter().map(|region| region.span());
    let mut span =
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).expect("there is one");
    let is_remote = first.device != Device::Cpu;
    if is_remote {
        // A GPU's allocations are aligned further still, so the elements before are in the same one.
        span.start -= span.start % Loan::REMOTE_ALIGNMENT;
    }
    // The planner does better with an array that has its own axes than with a view of a vector.
    let own_axes = first
        .dense_order()
        .filter(|_| span.start == first.address && regions.iter().all(|&region| region == first));
    let view = |region: &Region| {
        if own_axes.is_some() {
            return View::whole(&region.shape);
        }
        let steps: Strides = region.strides.iter().map(|stride| stride / size as isize).collect();
        let offset = ((region.address - span.start) / size) as isize;
        View::strided(span.len() / size, offset, &region.shape, &steps)
    };
    let mut writable: Vec<View> =
        regions.iter().filter(|region| region.is_writable).map(|region| view(region)).collect();
    writable.dedup();
    let (base, order) = (view(first), own_axes.clone().unwrap_or(AxisOrder::row_major(1)));
    let start = NonNull::new(pointer(span.start)).expect("elements have an address");
    let array = (first.dtype, base.base_shape(), order.clone());
    // SAFETY: the base is the regions' spans, which are aligned, and only writable ones are written.
    let loan = unsafe { Loan::new(start, Arc::new(Sources(sources)), array, writable) };
    let loan = if is_remote {
        // SAFETY: the region says whose memory it is, and its start has been aligned.
        unsafe { loan.on(first.device) }.map_err(fusile::Error::from)?
    } else {
        loan
    };
    let slot = Slot::shared(loan, order, borrower);
    let array = |region: &&Region| {
        let access = if region.is_writable { Access::Writable } else { Access::ReadOnly };
        let lens = Lens::through(first.dtype, view(region), region.may_repeat());
        let make = if regions.len() == 1 { Array::owning } else { Array::of_slot };
        make(slot.clone(), lens, access)
    };
    Ok(regions.iter().map(array).collect())
}

/// An array of `region`, which is in a GPU's memory. It is a copy if `copy` says so, or must be one.
///
/// # Safety
/// `source` keeps the region as it is described.
pub unsafe fn remote(region: Region, source: Py<PyAny>, copy: Option<bool>) -> Result<Array> {
    let must_copy = !region.can_be_shared();
    let copies = must_copy || copy == Some(true);
    let region = Region { is_writable: region.is_writable && !copies, ..region };
    if !region.can_be_shared() || must_copy && copy == Some(false) {
        raise!(
            PyBufferError,
            "only aligned elements that do not overlap can be shared on a GPU. Copy the array with its own library."
        );
    }
    // SAFETY: as the caller promises.
    let mut array = unsafe { alone(&region, source) }?;
    if copies {
        array = Array::new(array.value(), crate::layout::like(&array));
        array.slot.isolate()?;
    }
    array.settle(Some(region.device))?;
    Ok(if must_copy && copy.is_none() { array.read_only() } else { array })
}
