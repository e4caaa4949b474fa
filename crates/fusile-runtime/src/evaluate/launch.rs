//! Fills in one pass's argument block, and runs its kernel.

use crate::kernels::Runnable;
use crate::threads::Split;
use crate::{Error, Memory};
use fusile_compiler::{Argument, Buffer, Pass};
use fusile_ir::Scalar;
use fusile_ir::graph::Symbols;
use fusile_ir::kernel::{Binding, interpret};
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::Arc;

enum Slot<'a> {
    Scalar(u64),
    Buffer(&'a Memory, i64),
}

/// A pass that can no longer fail for want of memory.
pub struct Launch<'a> {
    kernel: &'a Runnable,
    slots: SmallVec<[Slot<'a>; 16]>,
    units: i64,
    split: Split,
    /// For all the threads, one after another.
    scratch: Option<Memory>,
    scratch_bytes: usize,
}

impl<'a> Launch<'a> {
    pub fn new(
        pass: &'a Pass<Arc<Runnable>>,
        Symbols(symbols): &Symbols,
        scalars: &[Scalar],
        memory: &impl Fn(Buffer) -> &'a Memory,
        threads: usize,
    ) -> Result<Launch<'a>, Error> {
        let slot = |argument: &Argument| match argument {
            Argument::Buffer { buffer, offset } => {
                Slot::Buffer(memory(*buffer), offset.evaluate(symbols))
            }
            Argument::Scalar { number, part } => Slot::Scalar(scalars[*number].parts()[*part]),
            Argument::Size(size) => Slot::Scalar(size.evaluate(symbols) as u64),
        };
        let (units, scratch_bytes) =
            (pass.units.evaluate(symbols), pass.scratch_bytes.evaluate(symbols) as usize);
        let split = Split::new(units, pass.grain, pass.instructions, threads);
        let scratch = (scratch_bytes > 0)
            .then(|| Memory::scratch(scratch_bytes * split.threads))
            .transpose()?;
        Ok(Launch {
            kernel: &pass.kernel,
            slots: pass.arguments.iter().map(slot).collect(),
            units,
            split,
            scratch,
            scratch_bytes,
        })
    }

    /// # Safety
    /// The kernel stays within its buffers, and nothing else is using those that it writes.
    pub unsafe fn run(self) -> Result<(), Error> {
        let code = match self.kernel {
            Runnable::Compiled(code) => code,
            // SAFETY: as the caller promises.
            Runnable::Interpreted(kernel) => return unsafe { self.interpret(kernel) },
        };
        let address = |memory: &Memory| memory.raw().as_ptr().expose_provenance() as u64;
        let bits = |slot: &Slot| match *slot {
            Slot::Scalar(bits) => bits,
            Slot::Buffer(memory, offset) => address(memory).wrapping_add_signed(offset),
        };
        let block: SmallVec<[u64; 16]> = self.slots.iter().map(bits).collect();
        let (scratch, stride) =
            (self.scratch.as_ref().map_or(0, address) as usize, self.scratch_bytes);
        self.split.run(|thread, units| {
            let scratch = std::ptr::with_exposed_provenance_mut(scratch + thread * stride);
            // SAFETY: the block has the kernel's layout, units are independent, and each thread has its own scratch.
            unsafe { (code.entry)(block.as_ptr(), scratch, units.start, units.end) }
        });
        Ok(())
    }

    /// # Safety
    /// Nothing else is using the buffers that the kernel writes.
    unsafe fn interpret(&self, kernel: &fusile_ir::kernel::Kernel) -> Result<(), Error> {
        let binding = |slot: &Slot| match *slot {
            Slot::Scalar(bits) => Binding::Scalar(bits),
            Slot::Buffer(memory, offset) => {
                // SAFETY: a cell has a byte's layout, and the buffer outlives this call.
                let cells = unsafe { &*(memory.raw().as_ptr() as *const [Cell<u8>]) };
                Binding::Buffer(cells, offset)
            }
        };
        let bindings: Vec<Binding> = self.slots.iter().map(binding).collect();
        // Uneven tasks in reverse order expose any that depends on another, or on where it starts.
        let cuts = [self.units, self.units * 2 / 3, self.units / 4, 0];
        let task = |cut: &[i64]| interpret(kernel, &bindings, self.scratch_bytes, cut[1]..cut[0]);
        cuts.windows(2).filter(|cut| cut[1] < cut[0]).try_for_each(task).map_err(Error::Compiler)
    }
}
