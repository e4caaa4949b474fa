//! Arrays that stay in another library's memory.

use super::region::{Region, pointer};
use super::{as_buffer, buffer};
use crate::array::{Access, Array, Sharing, Slot};
use crate::error::Result;
use fusile::internal::{AxisOrder, Lens, Loan, Strides, View};
use pyo3::prelude::*;
use std::ptr::NonNull;
use std::sync::Arc;

/// An array in the memory of `object`, whose writes land there at once.
pub fn shared(object: &Bound<PyAny>) -> Result<Array> {
    let name = object.get_type().name()?;
    let found = match buffer::hold(object, None)? {
        None if object.hasattr("__array_interface__")? => Some(hold(object)?),
        None if object.hasattr("__dlpack__")? => Some(super::dlpack::hold(object, None, None)?),
        found => found,
    };
    let Some((region, owner)) = found else {
        raise!(PyValueError, "asarray: a {name} has no memory to share. Leave out copy=False.");
    };
    // SAFETY: the owner keeps the region there.
    match unsafe { alone(&region, owner) }? {
        Some(array) => Ok(array),
        None => raise!(PyValueError, "asarray: {UNFIT} Leave out copy=False."),
    }
}

pub const UNFIT: &str = "only aligned elements in this machine's byte order can be shared.";

/// Where the elements of a NumPy array are, and what keeps them there.
pub fn hold(array: &Bound<PyAny>) -> Result<(Region, Py<PyAny>)> {
    if let Some(found) = buffer::hold(array, None)? {
        return Ok(found);
    }
    let (bits, dtype) = as_buffer(array)?;
    Ok(buffer::hold(&bits, Some(dtype.0))?.expect("NumPy exports every dtype that Fusile has"))
}

/// An array in `region`, if it can be there.
///
/// # Safety
/// `owner` keeps the region as it is described.
pub unsafe fn alone(region: &Region, owner: Py<PyAny>) -> Result<Option<Array>> {
    // SAFETY: as the caller promises.
    unsafe {
        if region.len() == 0 {
            return region.copy().map(Some);
        }
        Ok(together(&[region], vec![owner], false).and_then(|mut arrays| arrays.pop()))
    }
}

/// Views of one slot, which spans all of `regions`, if they can be that.
///
/// # Safety
/// `owners` keep the regions as they are described, and the spans of those leave no gap.
pub unsafe fn together(
    regions: &[&Region],
    owners: Vec<Py<PyAny>>,
    is_deferred: bool,
) -> Option<Vec<Array>> {
    let (first, size) = (regions[0], regions[0].dtype.size());
    let start = regions.iter().map(|region| region.span().start).min()?;
    let len = (regions.iter().map(|region| region.span().end).max()? - start) / size;
    let fits = |region: &&Region| {
        region.dtype == first.dtype
            && (region.address - start).is_multiple_of(size)
            // SAFETY: as the caller promises.
            && unsafe { region.suits_kernels() }
    };
    if !regions.iter().all(fits) {
        return None;
    }
    // The planner does better with an array that has its own axes than with a view of a vector.
    let own_axes = first.dense_order().filter(|_| regions.iter().all(|&region| region == first));
    let view = |region: &Region| {
        if own_axes.is_some() {
            return View::whole(&region.shape);
        }
        let steps: Strides = region.strides.iter().map(|stride| stride / size as isize).collect();
        View::strided(len, ((region.address - start) / size) as isize, &region.shape, &steps)
    };
    let is_writable = |region: &Region| region.is_writable && !region.may_repeat();
    let mut writable: Vec<View> =
        regions.iter().filter(|region| is_writable(region)).map(|region| view(region)).collect();
    writable.dedup();
    let (base, order) = (view(first), own_axes.clone().unwrap_or(AxisOrder::row_major(1)));
    let array = (first.dtype, base.base_shape(), order.clone());
    // SAFETY: the base is the regions' spans, which are aligned, and only writable ones are written.
    let (loan, value) =
        unsafe { Loan::new(NonNull::new(pointer(start))?, Arc::new(owners), array, writable) };
    if is_deferred {
        loan.open();
    }
    let slot = Slot::shared(value.clone(), order, Sharing { loan, is_deferred });
    let array = |region: &&Region| {
        let access = if is_writable(region) { Access::Writable } else { Access::ReadOnly };
        Array::of_slot(
            slot.clone(),
            Lens::through(&value, view(region), region.may_repeat()),
            access,
        )
    };
    Some(regions.iter().map(array).collect())
}
