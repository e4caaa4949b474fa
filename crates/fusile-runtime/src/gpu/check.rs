//! Known-answer tests of a device, its driver and the compilers between.
//!
//! Each [probe](fusile_compiler::probes) runs on the device and on the simulator, and must leave the same bytes.
//! The brief ones run before a device's first plan, and their verdict is kept on disk.

use super::backend::{Backend, Resource, Slot};
use super::sim;
use crate::routines::team;
use crate::{Device, Error, disk, jit, kernels, num_threads};
use fusile_compiler::{Argument, Buffer, Gpu, Probe, probes};

/// The outcome of one known-answer test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was tested.
    pub name: String,
    /// What went wrong, if anything did.
    pub fault: Option<String>,
}

/// All that could change the verdict on `backend`.
fn identity(backend: &dyn Backend) -> Result<String, Error> {
    let gpu = backend.gpu();
    let compiler = gpu.target.vendor().map(|_| jit::describe()).transpose()?.unwrap_or_default();
    Ok(format!("{}\n{compiler}\n{gpu:?}", backend.describe()))
}

/// What `backend` promises, less any matrix instruction that fails. Any other failure is an error.
pub fn trusted(device: Device, backend: &dyn Backend) -> Result<Gpu, Error> {
    let gpu = backend.gpu();
    // A byte for each matrix instruction, which is 1 if it works.
    let verdict = disk::kept_or_made("known answers", &identity(backend)?, || {
        let (probes, mut verdict) = (probes(&gpu, false), Vec::new());
        for (probe, outcome) in probes.iter().zip(run_all(backend, &probes)?) {
            match (probe.core, outcome) {
                (_, Err(error @ Error::OutOfMemory { .. })) | (None, Err(error)) => {
                    return Err(error);
                }
                (Some(_), outcome) => verdict.push(u8::from(outcome == Ok(None))),
                (None, Ok(None)) => {}
                (None, Ok(Some(fault))) => {
                    return Err(Error::Device(format!(
                        "'{device}' ({}) fails a test of {}: {fault}. Its results could not be trusted. \
                         Try another driver, and please report what `fusile devices --check` prints.",
                        backend.describe(),
                        probe.name
                    )));
                }
            }
        }
        Ok(verdict)
    })?;
    let working = gpu.matrix_cores.iter().zip(verdict).filter(|core| core.1 == 1);
    // A device is checked once, and its kernels name these for the life of the process.
    Ok(Gpu { matrix_cores: working.map(|core| core.0.clone()).collect::<Vec<_>>().leak(), ..gpu })
}

/// The outcome of each thorough test.
pub fn findings(backend: &dyn Backend) -> Result<Vec<Finding>, Error> {
    let probes = probes(&backend.gpu(), true);
    let finding = |(probe, outcome): (&Probe, Outcome)| Finding {
        name: probe.name.clone(),
        fault: outcome.unwrap_or_else(|error| Some(error.to_string())),
    };
    Ok(probes.iter().zip(run_all(backend, &probes)?).map(finding).collect())
}

/// How a probe's answer is wrong, if it could run and is.
type Outcome = Result<Option<String>, Error>;

fn run_all(backend: &dyn Backend, probes: &[Probe]) -> Result<Vec<Outcome>, Error> {
    let compare = |probe: &Probe| {
        let [got, wanted] = [run(backend, probe)?, run(&sim::reference(backend.gpu()), probe)?];
        let pairs = got.iter().zip(&wanted).enumerate().filter(|pair| pair.1.0 != pair.1.1);
        let wrong: Vec<_> = pairs.collect();
        Ok(wrong.first().map(|(at, (got, wanted))| {
            format!("{} bytes are wrong; byte {at} is {got:#04x}, not {wanted:#04x}", wrong.len())
        }))
    };
    Ok(team::map(jit::room_for(num_threads()?), probes.iter(), compare))
}

/// The bytes of all its buffers after it has run.
fn run(backend: &dyn Backend, probe: &Probe) -> Result<Vec<u8>, Error> {
    let buffers = probe.buffers.iter().map(|bytes| backend.upload(bytes));
    let buffers: Vec<Box<Resource>> = buffers.collect::<Result<_, _>>()?;
    let slot = |argument: &Argument| match *argument {
        Argument::Buffer { buffer: Buffer::Partial(number), ref offset } => {
            Slot::Buffer(&*buffers[number], offset.evaluate(&[]))
        }
        Argument::Size(ref size) => Slot::Scalar(size.evaluate(&[]) as u64),
        _ => unreachable!("a probe has no graph"),
    };
    for pass in &probe.passes {
        let code = kernels::compiling(|| backend.compile(&pass.kernel))??;
        let slots: Vec<Slot> = pass.arguments.iter().map(slot).collect();
        // SAFETY: the slots are the pass's own, and the buffers have the sizes that it was planned for.
        unsafe { backend.launch(&*code, pass.units.evaluate(&[]) as u64, &slots) }?;
    }
    let mut after = probe.buffers.clone();
    buffers
        .iter()
        .zip(&mut after)
        .try_for_each(|(buffer, bytes)| backend.read(&**buffer, bytes))?;
    Ok(after.concat())
}
