//! Fills in a kernel's argument block, and runs it as the policy chooses.

use crate::embedding::Watch;
use crate::kernels::Runnable;
use crate::policy::{Choice, Machine, Work};
use crate::threads::Split;
use crate::{Error, Memory};
use fusile_compiler::{Argument, Buffer, Estimate, KernelCost};
use fusile_ir::kernel::{Binding, Kernel, interpret};
use fusile_ir::{DType, Scalar, primitive};
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// A thread looks for signals after a slice of work this long: some hundredths of a second.
const CYCLES_A_SLICE: f64 = 5e7;

/// Something that does as [`interpret`] does.
pub type Interpreter = fn(&Kernel, &[Binding], usize, Range<i64>) -> Result<(), String>;

thread_local! {
    static INTERPRETER: Cell<Interpreter> = const { Cell::new(interpret) };
}

/// Replaces what runs the calling thread's interpreted kernels, and returns the old one.
pub fn set_interpreter(interpreter: Interpreter) -> Interpreter {
    INTERPRETER.replace(interpreter)
}

/// What fills one slot.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    /// The bits of a real dtype.
    Scalar(DType, u64),
    /// A buffer, and the offset in bytes that accesses are relative to.
    Buffer(&'a Memory, i64),
}

/// What a scalar is to the cost model, which ignores floats.
pub fn scalar_number(dtype: DType, bits: u64) -> f64 {
    match dtype {
        _ if dtype.is_float() => 0.0,
        _ if dtype.is_signed() => primitive::sign_extend(dtype, bits) as f64,
        _ => bits as f64,
    }
}

/// A kernel's parallel loop.
#[derive(Clone, Copy)]
pub struct Loop {
    pub units: i64,
    /// A task runs best when its first unit is a multiple of this.
    pub grain: i64,
    /// For each task.
    pub scratch_bytes: usize,
}

impl Loop {
    /// What it costs, given each slot's [number](KernelCost).
    pub fn work<'a>(&self, cost: &'a KernelCost, numbers: &'a [f64]) -> Work<'a> {
        self.work_at(cost.estimate(numbers, 0..self.units), cost, numbers)
    }

    /// The same, where the `estimate` is known.
    #[inline]
    fn work_at<'a>(
        &self,
        estimate: Estimate,
        cost: &'a KernelCost,
        numbers: &'a [f64],
    ) -> Work<'a> {
        Work {
            iterations: self.units as u64,
            grain: self.grain as u64,
            estimate,
            formula: Some((cost, numbers)),
        }
    }
}

/// What a slot is to the cost model.
pub fn number_of(
    argument: &Argument,
    symbols: &[i64],
    scalars: &[Scalar],
    bytes: impl Fn(Buffer) -> usize,
) -> f64 {
    match *argument {
        Argument::Buffer { buffer, .. } => bytes(buffer) as f64,
        Argument::Scalar { number, part } => {
            scalar_number(scalars[number].dtype().real(), scalars[number].parts()[part])
        }
        Argument::Size(ref size) => size.evaluate(symbols) as f64,
    }
}

/// A launch that can no longer fail for want of memory.
pub struct Launch<'a> {
    kernel: &'a Runnable,
    slots: SmallVec<[Slot<'a>; 16]>,
    shape: Loop,
    split: Split,
    guess: Option<Box<Guess>>,
    /// How many units make a slice.
    slice: i64,
    /// For all the threads, one after another.
    scratch: Option<Memory>,
}

impl<'a> Launch<'a> {
    pub fn new(
        kernel: &'a Runnable,
        slots: SmallVec<[Slot<'a>; 16]>,
        shape: Loop,
    ) -> Result<Launch<'a>, Error> {
        let number = |slot: &Slot| match *slot {
            Slot::Scalar(dtype, bits) => scalar_number(dtype, bits),
            Slot::Buffer(memory, _) => memory.raw().len() as f64,
        };
        let numbers: SmallVec<[f64; 16]> = slots.iter().map(number).collect();
        let estimate = kernel.estimate(&numbers, shape.units);
        let (mut work, machine) =
            (shape.work_at(estimate, &kernel.cost, &numbers), Machine::host()?);
        let guess = work.is_data_dependent().then(|| {
            let guessed = work.estimate;
            work.estimate.cycles *= f64::from_bits(kernel.correction.load(Relaxed));
            let expected = machine.predict(&work, Choice::SERIAL).nanoseconds;
            Box::new(Guess {
                work: Work { formula: None, estimate: guessed, ..work },
                machine,
                expected,
            })
        });
        let split = Split::new(&work, &machine);
        let threads = if guess.is_some() { machine.workers() } else { split.threads };
        let scratch =
            (shape.scratch_bytes > 0).then(|| Memory::scratch(shape.scratch_bytes * threads));
        let slices = (work.estimate.cycles / CYCLES_A_SLICE).max(1.0);
        let slice =
            ((shape.units as f64 / slices) as u64).max(1).next_multiple_of(work.grain) as i64;
        Ok(Launch { kernel, slots, shape, split, guess, slice, scratch: scratch.transpose()? })
    }

    /// Given a `watch`, it may stop part of the way.
    ///
    /// # Safety
    /// The kernel stays within its buffers, and nothing else is using those that it writes.
    pub unsafe fn run(self, watch: Option<&mut Watch>) -> Result<(), Error> {
        let Some(code) = &self.kernel.code else {
            // SAFETY: as the caller promises.
            return unsafe { self.interpret(&self.kernel.kernel) };
        };
        let address = |memory: &Memory| memory.raw().as_ptr().expose_provenance() as u64;
        let bits = |slot: &Slot| match *slot {
            Slot::Scalar(_, bits) => bits,
            Slot::Buffer(memory, offset) => address(memory).wrapping_add_signed(offset),
        };
        let block: SmallVec<[u64; 16]> = self.slots.iter().map(bits).collect();
        let (block, entry) = (&block[..], code.entry);
        let (scratch, stride) =
            (self.scratch.as_ref().map_or(0, address) as usize, self.shape.scratch_bytes);
        let task = move |thread: usize, units: Range<i64>| {
            let scratch = std::ptr::with_exposed_provenance_mut(scratch + thread * stride);
            // SAFETY: the block has the kernel's layout, units are independent, and each thread has its own scratch.
            unsafe { entry(block.as_ptr(), scratch, units.start, units.end) }
        };
        match &self.guess {
            None => match watch.filter(|_| self.slice < self.shape.units) {
                Some(watch) => return self.split.run_watched(self.slice, watch, task),
                None => self.split.run(task),
            },
            Some(guess) => {
                self.kernel.correction.store(guess.run(self.split, task).to_bits(), Relaxed)
            }
        }
        Ok(())
    }

    /// # Safety
    /// Nothing else is using the buffers that the kernel writes.
    unsafe fn interpret(&self, kernel: &Kernel) -> Result<(), Error> {
        let binding = |slot: &Slot| match *slot {
            Slot::Scalar(_, bits) => Binding::Scalar(bits),
            Slot::Buffer(memory, offset) => {
                // SAFETY: a cell has a byte's layout, and the buffer outlives this call.
                let cells = unsafe { &*(memory.raw().as_ptr() as *const [Cell<u8>]) };
                Binding::Buffer(cells, offset)
            }
        };
        let bindings: Vec<Binding> = self.slots.iter().map(binding).collect();
        // Uneven tasks in reverse order expose any that depends on another, or on where it starts.
        let Loop { units, scratch_bytes, .. } = self.shape;
        let cuts = [units, units * 2 / 3, units / 4, 0];
        let interpret = INTERPRETER.get();
        let task = |cut: &[i64]| interpret(kernel, &bindings, scratch_bytes, cut[1]..cut[0]);
        cuts.windows(2).filter(|cut| cut[1] < cut[0]).try_for_each(task).map_err(Error::Compiler)
    }
}

/// A launch whose trip counts depend on data. It is timed, so that the next is better judged.
struct Guess {
    /// With the cycles that the formula guessed.
    work: Work<'static>,
    machine: Machine,
    /// The nanoseconds that one thread was expected to take.
    expected: f64,
}

impl Guess {
    /// Returns how many times its guessed cycles the work took.
    fn run(&self, split: Split, task: impl Fn(usize, Range<i64>) + Sync) -> f64 {
        let (start, rest) = (Instant::now(), Cell::new(None));
        let elapsed = || start.elapsed().as_nanos() as f64;
        let (units, grain) = (self.work.iterations, self.work.grain);
        let mut busy = 0.0;
        if split.threads > 1 || self.machine.workers() == 1 {
            split.run(&task);
            busy = (elapsed() - self.machine.wake_time()).max(0.0) * split.threads as f64;
        } else {
            // What was thought too short to share may not be, so the clock is read on the way.
            let patience = self.expected + self.machine.parked().wake_time();
            split.run_alone(|| {
                let mut done = 0;
                for end in
                    [64, 16, 4, 1].map(|part| (units / part).next_multiple_of(grain).min(units))
                {
                    if end > done {
                        task(0, std::mem::replace(&mut done, end) as i64..end as i64);
                        busy = elapsed();
                    }
                    if busy > patience && done < units {
                        return rest.set(Some(done));
                    }
                }
            });
        }
        if let Some(done) = rest.get() {
            let left = (units - done) as f64 / done as f64 * busy;
            let mut work = Work { iterations: units - done, ..self.work };
            work.estimate.cycles = left / self.machine.cycle_time();
            Split::new(&work, &self.machine).starting_at(done as i64).run(task);
            busy += left;
        }
        (busy / self.machine.cycle_time() / self.work.cycles()).max(1e-3)
    }
}
