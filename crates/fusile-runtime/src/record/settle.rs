//! Has the evaluator compute values: on their device, and along with what is worth [keeping](keep).

use super::Lazy;
use super::keep::{self, Occasion};
use crate::embedding::{Section, unlocked};
use crate::evaluate::Walk;
use crate::node::{Data, Dense, Node};
use crate::profile::Phase;
use crate::session::Session;
use crate::{Device, Error, Memory, default_device};
use fusile_ir::AxisOrder;
use smallvec::SmallVec;
use std::sync::Arc;

fn nodes<'a>(values: &[&'a Lazy]) -> SmallVec<[&'a Arc<Node>; 4]> {
    values.iter().map(|value| &*value.0).collect()
}

/// Computes `roots` together, or has GPUs start to. After a failure, what was not computed is
/// still pending.
#[inline]
pub fn evaluate(roots: &[&Lazy]) -> Result<(), Error> {
    if roots.iter().all(|root| root.is_computed()) {
        return roots.iter().try_for_each(|root| root.device().map(drop));
    }
    read(&nodes(roots))
}

fn read(roots: &[&Arc<Node>]) -> Result<(), Error> {
    super::unknown::reveal(roots)?;
    match settle(Occasion::Read, roots) {
        Err(Error::OutOfMemory { .. }) => settle(Occasion::Scarcity, roots),
        result => result,
    }
}

/// Computes `roots`, which nobody has asked for. After a failure they are still pending, and fail
/// again when someone reads them.
pub fn unasked(occasion: Occasion, roots: &[&Arc<Node>]) {
    let _ = settle(occasion, roots);
}

/// Computes the pending work that reads `value`, if that is cheaper than giving it a copy.
pub fn release(value: &Lazy) -> Result<(), Error> {
    let results = keep::results_of(&value.0, |_| false).unwrap_or_default();
    if results.iter().map(|result| result.bytes()).sum::<usize>() > value.0.bytes() {
        return Ok(());
    }
    read(&results.iter().collect::<Vec<_>>())
}

/// Waits until the GPUs of `roots` have done all that they were given.
pub fn wait_for(roots: &[&Lazy]) -> Result<(), Error> {
    for root in roots.iter().filter(|root| !root.is_on_host()) {
        let gpu = device_for(&[root])?.open()?;
        gpu.iter().try_for_each(|gpu| unlocked(|| gpu.backend.finish()))?;
    }
    Ok(())
}

/// The device that computes with `arrays`.
#[inline]
pub fn device_for(arrays: &[&Lazy]) -> Result<Device, Error> {
    Lazy::common_device(arrays)?.map_or_else(default_device, Ok)
}

/// The walk of all that evaluating `roots` would compute.
pub fn walk_for(occasion: Occasion, roots: &[&Lazy]) -> Result<Walk, Error> {
    keep::walk(occasion, &nodes(roots))
}

fn settle(occasion: Occasion, roots: &[&Arc<Node>]) -> Result<(), Error> {
    roots.iter().try_for_each(|root| root.home.device().map(drop))?;
    let Some(first) = roots.iter().find(|root| !root.is_computed()) else { return Ok(()) };
    let is_there = |root: &&Arc<Node>| root.home == first.home;
    if !roots.iter().all(is_there) {
        let (here, elsewhere): (Vec<_>, Vec<_>) = roots.iter().copied().partition(is_there);
        return settle(occasion, &here).and_then(|()| settle(occasion, &elsewhere));
    }
    settle_on(first.home.device()?.map_or_else(default_device, Ok)?, occasion, roots)
}

#[inline]
pub fn settle_on(device: Device, occasion: Occasion, roots: &[&Arc<Node>]) -> Result<(), Error> {
    let (_section, _phase) = (Section::enter(), Phase::Planning.enter());
    Session::current().evaluator.run(keep::walk(occasion, roots)?, device)
}

impl Lazy {
    /// Its elements, computed and copied from a GPU if need be, in whichever order suited their
    /// kernel. A reshape to one axis gives row-major order.
    pub fn dense(&self) -> Result<Dense, Error> {
        evaluate(&[self])?;
        match self.0.data.get().expect("just evaluated") {
            Data::Dense(dense) => Ok(dense.clone()),
            Data::Remote(buffer, order) => {
                Ok(Dense { memory: unlocked(|| buffer.download())?.into(), order: order.clone() })
            }
            Data::Scalar(value) => {
                let mut memory = Memory::new(value.dtype().size())?;
                value.write(memory.bytes_mut());
                Ok(Dense { memory: Arc::new(memory), order: AxisOrder::row_major(0) })
            }
        }
    }
}
