//! A GPU that exists only in the [simulator](fusile_ir::kernel::simulate). Each command is done at
//! once, so a fault is the error of the launch that has it.

use super::backend::{Arguments, Backend, Resource, Slot};
use crate::stats::{self, Counter};
use crate::{Error, lock};
use fusile_compiler::{Gpu, Target};
use fusile_ir::kernel::Kernel;
use fusile_ir::kernel::simulate::{Counts, Fault, Hardware, Memory, Simulator, address};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// A simulated device of `target`.
pub fn open(target: Target) -> Box<dyn Backend> {
    open_like(target.name(), Gpu::of(target))
}

/// A simulated device with any limits, called `name` in its errors.
pub fn open_like(name: &'static str, gpu: Gpu) -> Box<dyn Backend> {
    Box::new(Simulated::new(name, gpu, count))
}

/// One that gives the answers which a real device must match, and adds nothing to the statistics.
pub(super) fn reference(gpu: Gpu) -> impl Backend {
    Simulated::new(gpu.target.name(), gpu, |_| ())
}

fn count(counts: Counts) {
    stats::count(Counter::BankConflicts, counts.bank_conflicts);
    stats::count(Counter::Instructions, counts.instructions);
    stats::count(Counter::Loads, counts.loads);
    stats::count(Counter::LoadedBytes, counts.loaded_bytes);
    stats::count(Counter::RoundTrips, counts.round_trips);
    stats::count(Counter::Sectors, counts.sectors);
}

struct Simulated {
    name: &'static str,
    gpu: Gpu,
    hardware: Hardware,
    report: fn(Counts),
    /// Only its holder locks more than one buffer.
    queue: Mutex<Simulator>,
}

fn memory(buffer: &Resource) -> &Mutex<Memory> {
    buffer.downcast_ref().expect("a simulated buffer")
}

impl Simulated {
    fn new(name: &'static str, gpu: Gpu, report: fn(Counts)) -> Simulated {
        let hardware = gpu.hardware();
        Simulated { name, gpu, hardware, report, queue: Simulator::new(hardware).into() }
    }

    fn error(&self, fault: Fault) -> Error {
        match fault {
            Fault::OutOfMemory(bytes) => Error::OutOfMemory { bytes },
            Fault::Broken(rule) => Error::Compiler(format!("sim:{} found: {rule}", self.name)),
        }
    }

    fn simulate(&self, kernel: &Kernel, groups: u64, slots: &[Slot]) -> Result<(), Fault> {
        let simulator = &mut *lock(&self.queue);
        let (mut buffers, mut numbers) = (Vec::new(), FxHashMap::default());
        let Arguments { by_value: mut block, spill } =
            Arguments::pack(&self.gpu, slots, |buffer| {
                let number =
                    numbers.entry(std::ptr::from_ref(memory(buffer))).or_insert_with(|| {
                        buffers.push(lock(memory(buffer)));
                        buffers.len() - 1
                    });
                address(*number, 0)
            });
        let mut spilled = Memory::new(8 * spill.len())?;
        spilled.write(bytemuck::cast_slice(&spill));
        block.extend((!spill.is_empty()).then(|| address(buffers.len(), 0)));
        let buffers = buffers.iter_mut().map(|buffer| &mut **buffer).chain([&mut spilled]);
        simulator.launch(kernel, groups, &block, buffers.collect()).map(self.report)
    }
}

impl Backend for Simulated {
    fn gpu(&self) -> Gpu {
        self.gpu
    }

    fn describe(&self) -> String {
        format!("{}, simulated on the CPU", self.name)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Resource>, Error> {
        Ok(Box::new(Mutex::new(Memory::new(bytes).map_err(|fault| self.error(fault))?)))
    }

    fn write(&self, buffer: &Resource, bytes: &[u8]) -> Result<(), Error> {
        lock(memory(buffer)).write(bytes);
        Ok(())
    }

    fn read(&self, buffer: &Resource, bytes: &mut [u8]) -> Result<(), Error> {
        lock(memory(buffer)).read(bytes).map_err(|fault| self.error(fault))
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Resource>, Error> {
        self.hardware.admit(kernel).map_err(|fault| self.error(fault))?;
        Ok(Box::new(kernel.clone()))
    }

    unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        let kernel = code.downcast_ref().expect("a simulated kernel");
        self.simulate(kernel, groups, slots).map_err(|fault| self.error(fault))
    }

    fn finish(&self) -> Result<(), Error> {
        Ok(())
    }
}
