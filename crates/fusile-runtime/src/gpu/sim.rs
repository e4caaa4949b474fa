//! A GPU that exists only in the [simulator](fusile_ir::kernel::simulate). Each command is done at
//! once, so a fault is the error of the launch that has it.

use super::backend::{Arguments, Backend, Resource, Slot};
use crate::stats::{self, Counter};
use crate::{Error, lock};
use fusile_compiler::{Gpu, Target};
use fusile_ir::kernel::Kernel;
use fusile_ir::kernel::simulate::{Fault, Hardware, Memory, Simulator, address};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// A simulated device of `target`.
pub fn open(target: Target) -> Box<dyn Backend> {
    open_like(target.name(), Gpu::of(target))
}

/// A simulated device with any limits, called `name` in its errors.
pub fn open_like(name: &'static str, gpu: Gpu) -> Box<dyn Backend> {
    let Gpu { subgroup, threads, shared_bytes, argument_bytes, abilities, .. } = gpu;
    let hardware = Hardware {
        name: gpu.target.name(),
        subgroup,
        threads,
        shared_bytes,
        argument_bytes,
        has_float64: abilities.has_float64,
        converts_float16: abilities.converts_float16,
        fuses: abilities.fuses,
        rounds_quotients: abilities.rounds_quotients,
    };
    Box::new(Simulated { name, gpu, hardware, queue: Simulator::new(hardware).into() })
}

struct Simulated {
    name: &'static str,
    gpu: Gpu,
    hardware: Hardware,
    /// Only its holder locks more than one buffer.
    queue: Mutex<Simulator>,
}

fn memory(buffer: &Resource) -> &Mutex<Memory> {
    buffer.downcast_ref().expect("a simulated buffer")
}

impl Simulated {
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
        simulator.launch(kernel, groups, &block, buffers.collect())?;
        stats::count(Counter::BankConflicts, simulator.bank_conflicts());
        Ok(())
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
