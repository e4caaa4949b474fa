//! Computes pending values: [walks](walk) them, decides which to [keep](keep), finds a [plan](plans)
//! for their [graph](snapshot), and [runs](execute) it.

mod emit;
mod execute;
mod explain;
mod host;
mod keep;
mod plans;
mod queue;
mod snapshot;
mod walk;

pub use emit::{EmittedKernel, emit};
pub use explain::{Explanation, assembly, explain};
pub use keep::{LAUNCH_ELEMENTS, Occasion, is_orphan, leads_only_to_small};
pub use plans::Ready;

use crate::embedding::{Section, unlocked};
use crate::{Device, Error, Lazy, default_device};
use fusile_ir::DType;
use snapshot::Snapshot;
use walk::{Visit, Walk};

/// Work on so few elements keeps the interpreter's lock, which could take far longer to get back.
const BRIEF: usize = 16 << 10;

/// Computes `roots` together, or has GPUs start to. After a failure, what was not computed is
/// still pending.
pub fn evaluate(roots: &[&Lazy]) -> Result<(), Error> {
    match evaluate_for(Occasion::Read, roots) {
        Err(Error::OutOfMemory { .. }) => evaluate_for(Occasion::Scarcity, roots),
        result => result,
    }
}

/// Computes the pending work that reads `value`, if that is cheaper than giving it a copy.
pub(crate) fn release(value: &Lazy) -> Result<(), Error> {
    let results = keep::results_of(value, |_| false).unwrap_or_default();
    if results.iter().map(Lazy::bytes).sum::<usize>() > value.bytes() {
        return Ok(());
    }
    evaluate(&results.iter().collect::<Vec<_>>())
}

/// Waits until the GPUs of `roots` have done all that they were given.
pub fn wait_for(roots: &[&Lazy]) -> Result<(), Error> {
    for root in roots.iter().filter(|root| !root.is_on_host()) {
        device_for(&[root])?
            .open()?
            .iter()
            .try_for_each(|gpu| unlocked(|| gpu.backend.finish()))?;
    }
    Ok(())
}

/// The device that computes with `arrays`.
pub(crate) fn device_for(arrays: &[&Lazy]) -> Result<Device, Error> {
    Lazy::common_device(arrays)?.map_or_else(default_device, Ok)
}

pub(crate) fn evaluate_for(occasion: Occasion, roots: &[&Lazy]) -> Result<(), Error> {
    let mut wanted = None;
    for root in roots {
        root.device()?;
        wanted = wanted.or((!root.is_computed()).then_some(root));
    }
    let Some(first) = wanted else { return Ok(()) };
    let (device, is_there) = (device_for(&[first])?, |root: &&Lazy| root.0.home == first.0.home);
    if !roots.iter().all(is_there) {
        let (here, elsewhere): (Vec<&Lazy>, Vec<&Lazy>) = roots.iter().copied().partition(is_there);
        return evaluate_for(occasion, &here).and_then(|()| evaluate_for(occasion, &elsewhere));
    }
    evaluate_on(device, occasion, roots)
}

/// Computes `value`, which has no device, on the CPU if it needs a dtype that `device` lacks.
pub(crate) fn prepare_for(device: Device, value: &Lazy) -> Result<(), Error> {
    let is_beyond = |visit: &Visit| !device.supports(visit.node.dtype());
    if value.is_computed()
        || device.supports(DType::Float64)
        || !Walk::from(&[value]).visits.iter().any(is_beyond)
    {
        return Ok(());
    }
    evaluate_on(Device::Cpu, Occasion::Read, &[value])
}

#[inline]
fn evaluate_on(device: Device, occasion: Occasion, roots: &[&Lazy]) -> Result<(), Error> {
    let _section = Section::enter();
    let mut snapshot = Snapshot::take(occasion, roots)?;
    if snapshot.graph.nodes.is_empty() {
        // Another thread has just computed them.
        return Ok(());
    }
    let is_brief = device == Device::Cpu && snapshot.elements <= BRIEF;
    let mut run = || {
        let gpu = device.open()?;
        let (plan, symbols) = plans::find(&snapshot.graph, &snapshot.symbols, gpu)?;
        execute::run(&plan, &symbols, &mut snapshot, gpu)
    };
    if is_brief { run() } else { unlocked(run) }
}

/// Shows `look` each computed array behind `root`. It must not evaluate anything.
pub(crate) fn for_each_buffer(root: &Lazy, look: impl FnMut(&Lazy)) {
    let walk = Walk::from(&[root]);
    walk.visits.iter().map(|visit| &visit.node).filter(|node| node.is_computed()).for_each(look);
}
