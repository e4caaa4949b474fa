//! The NumPy arrays that a fused function reaches, for as long as it runs.

use super::share;
use crate::array::{Array, Borrower, Object, Shared, Slot, lock};
use crate::error::Result;
use crate::region::{self, Region};
use fusile::Device;
use fusile::internal::{self, Lazy};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An array that is sparser than this in its span is shared rather than borrowed. A write to it that
/// could not be done in place would copy the whole span.
const SPARSEST: usize = 16;

/// Every slot that a running fused function has borrowed, and its addresses. No two overlap.
static ON_LOAN: Mutex<Vec<(Range<usize>, Shared<Slot>)>> = Mutex::new(Vec::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub fn is_any() -> bool {
    COUNT.load(Relaxed) > 0
}

fn update(change: impl FnOnce(&mut Vec<(Range<usize>, Shared<Slot>)>)) {
    let mut on_loan = lock(&ON_LOAN);
    change(&mut on_loan);
    COUNT.store(on_loan.len(), Relaxed);
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Ends the loans that overlap `span`, since it is being reached by a route that they do not cover.
/// Returns whether there were any.
pub fn recall(span: Range<usize>, except: Option<&Slot>) -> bool {
    let is_meant = |(theirs, slot): &&(Range<usize>, Shared<Slot>)| {
        overlap(theirs, &span) && except.is_none_or(|own| !std::ptr::eq(own, &**slot))
    };
    let slots: Vec<_> = lock(&ON_LOAN).iter().filter(is_meant).map(|x| x.1.clone()).collect();
    // After a failure the function's own end tries again, and raises it.
    slots.iter().for_each(|slot| _ = give_back(slot));
    !slots.is_empty()
}

fn give_back(slot: &Shared<Slot>) -> fusile::Result<()> {
    let landed = slot.give_back();
    update(|on_loan| on_loan.retain(|entry| entry.1 != *slot));
    landed
}

fn span_of(array: &Bound<PyUntypedArray>) -> Range<usize> {
    // SAFETY: the array is alive.
    let address = unsafe { (*array.as_array_ptr()).fields.data }.addr();
    region::span(address, array.dtype().itemsize(), array.shape(), array.strides())
}

/// The numbers of `spans`, in groups that overlap, and the span of each group.
pub fn overlapping(spans: &[Range<usize>]) -> Vec<(Vec<usize>, Range<usize>)> {
    let mut order: Vec<usize> = (0..spans.len()).filter(|&at| !spans[at].is_empty()).collect();
    order.sort_by_key(|&at| spans[at].start);
    let mut groups: Vec<(Vec<usize>, Range<usize>)> = Vec::new();
    for at in order {
        match groups.last_mut().filter(|group| spans[at].start < group.1.end) {
            Some((members, span)) => {
                members.push(at);
                span.end = span.end.max(spans[at].end);
            }
            None => groups.push((vec![at], spans[at].clone())),
        }
    }
    groups
}

#[pyclass(frozen, name = "_Borrowed", module = "fusile._core")]
pub struct Borrowed {
    /// What stands for each source, in order. One that Fusile cannot hold stands for itself.
    #[pyo3(get)]
    arrays: Vec<Py<PyAny>>,
    slots: Vec<Shared<Slot>>,
}

#[pymethods]
impl Borrowed {
    /// Borrows `sources`, except that those are only shared which overlap what the function can reach
    /// as NumPy's: the `exposed` arrays, and the sources that Fusile cannot hold.
    #[new]
    fn new(
        py: Python,
        sources: Vec<Bound<PyUntypedArray>>,
        exposed: Vec<Bound<PyUntypedArray>>,
        has_rivals: bool,
    ) -> Result<Borrowed> {
        let device = internal::default_device()?;
        let borrower = Borrower { device, has_rivals: has_rivals && device == Device::Cpu };
        let regions: Vec<_> =
            sources.iter().map(|x| Region::of(x).filter(Region::can_be_shared)).collect();
        let spans: Vec<_> = sources.iter().chain(&exposed).map(span_of).collect();
        let mut arrays: Vec<_> = sources.iter().map(|x| x.clone().into_any().unbind()).collect();
        let mut loans = Vec::new();
        for (group, span) in overlapping(&spans) {
            let region = |&at: &usize| Some((at, regions.get(at)?.as_ref()?));
            let (places, members): (Vec<usize>, Vec<&Region>) =
                group.iter().filter_map(region).unzip();
            let bytes: usize = members.iter().map(|x| x.len() * x.dtype.size()).sum();
            let views = if members.len() == group.len()
                && share::can_be_together(&members)
                && span.len() <= SPARSEST * bytes
                && !recall(span.clone(), None)
            {
                let keepers = places.iter().map(|&at| arrays[at].clone_ref(py)).collect();
                // SAFETY: the sources keep the regions, and a group's spans overlap.
                let views = unsafe { share::together(&members, keepers, Some(borrower)) }?;
                loans.push((span, views[0].slot.clone()));
                views
            } else {
                let alias = |(&at, region): (&usize, &&Region)| share::alias(&sources[at], region);
                places.iter().zip(&members).map(alias).collect::<Result<Vec<Array>>>()?
            };
            for (at, view) in places.into_iter().zip(views) {
                arrays[at] = view.wrap(py)?.unbind();
            }
        }
        let slots = loans.iter().map(|loan| loan.1.clone()).collect();
        update(|on_loan| on_loan.extend(loans));
        Ok(Borrowed { arrays, slots })
    }

    /// Computes `results` and the writes to the borrowed arrays together, and gives the memory back.
    fn finish(&self, results: Vec<Object>) -> Result<()> {
        let computed = self.compute(&results);
        // Each is given back, whatever becomes of the others.
        let landed: Vec<_> = self.slots.iter().map(give_back).collect();
        computed?;
        Ok(landed.into_iter().collect::<fusile::Result<()>>()?)
    }
}

impl Borrowed {
    fn compute(&self, results: &[Object]) -> Result<()> {
        let mut values: Vec<Lazy> = self.slots.iter().filter_map(|slot| slot.aimed()).collect();
        for result in results {
            values.extend(result.get().form()?.slot.pending());
        }
        values.retain(|value| !value.is_computed());
        let values: Vec<&Lazy> = values.iter().collect();
        Ok(internal::evaluate(&values).map_err(fusile::Error::from)?)
    }
}
