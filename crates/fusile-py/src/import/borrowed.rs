//! The NumPy arguments of a fused function, for as long as it runs.

use super::region::Region;
use super::share;
use crate::array::{Access, Array, Object, Slot, lock};
use crate::error::Result;
use fusile::Device;
use fusile::internal::{self, Lazy};
use pyo3::prelude::*;
use std::sync::Arc;

/// An array that is sparser than this in its span is copied. It is read no faster where it is,
/// and a write that could not be done in place would copy the whole span.
const SPARSEST: usize = 16;

#[pyclass(frozen, name = "_Borrowed", module = "fusile._core")]
pub struct Borrowed {
    /// One for each source, in order.
    #[pyo3(get)]
    arrays: Vec<Py<Array>>,
    slots: Vec<Arc<Slot>>,
    copies: Vec<Copy>,
}

/// An argument that could not be shared, and is copied back if it changes.
struct Copy {
    at: usize,
    source: Py<PyAny>,
    version: u64,
}

/// The numbers of `regions`, in groups whose spans overlap.
fn overlapping(regions: &[Region]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..regions.len()).collect();
    order.sort_by_key(|&at| (regions[at].len() > 0, regions[at].span().start));
    let (mut groups, mut end) = (Vec::<Vec<usize>>::new(), 0);
    for at in order {
        let span = regions[at].span();
        match groups.last_mut().filter(|_| span.start < end) {
            Some(group) => group.push(at),
            None => groups.push(vec![at]),
        }
        end = if span.is_empty() { end } else { end.max(span.end) };
    }
    groups
}

#[pymethods]
impl Borrowed {
    #[new]
    fn new(py: Python, sources: Vec<Bound<PyAny>>) -> Result<Borrowed> {
        let held = sources.iter().map(share::hold).collect::<Result<Vec<_>>>()?;
        let (regions, owners): (Vec<Region>, Vec<Py<PyAny>>) = held.into_iter().unzip();
        let device = internal::default_device()?;
        let (mut arrays, mut slots, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for group in overlapping(&regions) {
            let members: Vec<&Region> = group.iter().map(|&at| &regions[at]).collect();
            let keepers = group.iter().map(|&at| owners[at].clone_ref(py)).collect();
            let is_sparse =
                matches!(members[..], [x] if x.span().len() > SPARSEST * x.len() * x.dtype.size());
            // SAFETY: the owners keep the regions, and a group's spans overlap.
            let shared = (!is_sparse).then(|| unsafe { share::together(&members, keepers, true) });
            if let Some(views) = shared.flatten() {
                lock(views[0].contents()).bring(device)?;
                slots.push(views[0].slot.clone());
                arrays.extend(group.iter().copied().zip(views));
                continue;
            }
            for (&at, region) in group.iter().zip(&members) {
                // SAFETY: its owner is alive.
                let mut copy = unsafe { region.copy() }?;
                copy.settle(Some(device))?;
                // Copies of overlapping arguments would not see each other's writes.
                if !region.is_writable || region.may_repeat() || group.len() > 1 {
                    copy = copy.read_only();
                }
                let (source, version) = (sources[at].clone().unbind(), copy.base().version());
                copies.push(Copy { at, source, version });
                arrays.push((at, copy));
            }
        }
        arrays.sort_by_key(|entry| entry.0);
        let wrap = |(_, array): (usize, Array)| Ok(array.wrap(py)?.unbind());
        Ok(Borrowed { arrays: arrays.into_iter().map(wrap).collect::<Result<_>>()?, slots, copies })
    }

    /// Computes `results` and the writes to the arguments together, and gives the memory back.
    fn finish(&self, py: Python, results: Vec<Object>) -> Result<()> {
        let computed = self.compute(&results);
        // Each is given back, whatever becomes of the others.
        let landed: Vec<_> =
            self.slots.iter().map(|slot| lock(&slot.contents).give_back()).collect();
        computed?;
        landed.into_iter().collect::<fusile::Result<()>>()?;
        for Copy { at, source, version } in &self.copies {
            let array = self.arrays[*at].bind(py);
            if array.get().access == Access::Writable && array.get().base().version() != *version {
                let elements =
                    Array::on(array.clone(), Some(Device::Cpu))?.call_method0("__array__")?;
                source.bind(py).set_item(py.Ellipsis(), elements)?;
            }
        }
        Ok(())
    }
}

impl Borrowed {
    fn compute(&self, results: &[Object]) -> Result<()> {
        let mut values: Vec<Lazy> = Vec::new();
        for result in results {
            values.push(result.get().formed()?.base());
        }
        values.extend(self.slots.iter().map(|slot| lock(&slot.contents).aimed()));
        values.retain(|value| !value.is_computed());
        let values: Vec<&Lazy> = values.iter().collect();
        Ok(internal::evaluate(&values).map_err(fusile::Error::from)?)
    }
}
