//! Runs a verified GPU kernel on the host, and reports what a real GPU would let pass in silence:
//! races, stray accesses, reads of undefined memory, and threads that part at a barrier.
//!
//! Workgroups run one after another, and a workgroup's threads in lockstep, a statement at a time.
//! That is one legal order of many, so accesses are judged by what orders them, and never by
//! the order in which they happened to run.
//!
//! It also [counts](Counts) what decides a real GPU's speed.

mod arithmetic;
mod banks;
mod counts;
mod fragments;
pub mod matrix;
mod memory;
mod races;
mod threads;

pub use counts::{Counts, SECTOR};
pub use memory::Memory;

use super::{Block, Function, Kernel, Op, Pure, Slot, Statement};
use crate::{DType, primitive};
use memory::{Memories, Pointer};
use threads::{MOST_THREADS, Registers, Threads};

/// The limits and the flaws of a simulated GPU.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// Its name in the vendors' [list](matrix::listings) of matrix instructions.
    pub name: &'static str,
    /// The threads in a subgroup.
    pub subgroup: usize,
    /// The most threads in a workgroup.
    pub threads: usize,
    /// The most memory that a workgroup may share.
    pub shared_bytes: usize,
    /// The most of an argument block that can be passed by value.
    pub argument_bytes: usize,
    /// Whether it has `Float64`.
    pub has_float64: bool,
    /// Whether it converts to and from `Float16`.
    pub converts_float16: bool,
    /// Whether its multiply-add rounds once, for `Float32` and for `Float64`.
    pub fuses: [bool; 2],
    /// If not, most quotients and square roots are off by a unit in the last place.
    pub rounds_quotients: bool,
}

/// Why a simulation stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The host refused this many bytes.
    OutOfMemory(usize),
    /// A rule was broken; the text says which, and where.
    Broken(String),
}

/// A simulated GPU.
pub struct Simulator {
    hardware: Hardware,
    registers: Registers,
    launches: u64,
}

/// The low bits of an address are a signed offset, and the others number a buffer.
const OFFSET_BITS: u32 = 46;

/// What to put in a slot for the byte at `offset` from the start of one of a launch's buffers.
pub fn address(buffer: usize, offset: i64) -> u64 {
    ((buffer as u64) << OFFSET_BITS).wrapping_add_signed(offset)
}

fn pointer(address: u64) -> Pointer {
    let origin = (address << (64 - OFFSET_BITS)) as i64 >> (64 - OFFSET_BITS);
    Pointer { memory: (address.wrapping_add_signed(-origin) >> OFFSET_BITS) as usize, origin }
}

impl Simulator {
    /// A GPU like this.
    pub fn new(hardware: Hardware) -> Simulator {
        assert!(hardware.threads <= MOST_THREADS && hardware.subgroup <= 64);
        Simulator { hardware, registers: Registers::default(), launches: 0 }
    }

    /// Runs at least `groups` workgroups of a kernel that the hardware [admits](Hardware::admit),
    /// and counts what those do.
    ///
    /// `by_value` is the argument block. If the kernel has more slots than that, its last word is
    /// the [`address`] of the rest.
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        groups: u64,
        by_value: &[u64],
        buffers: Vec<&mut Memory>,
    ) -> Result<Counts, Fault> {
        let block = self.whole_block(kernel, by_value, &buffers)?;
        let memories = Memories::new(kernel, &block, buffers, self.hardware.subgroup)?;
        let mut threads =
            Threads::new(kernel, &self.hardware, &block, memories, &mut self.registers);
        self.launches += 1;
        // A real grid is rounded up, at times by far.
        let launched = groups + 1 + self.launches % 2;
        let farthest = groups + u64::from(u16::MAX) - 1;
        for group in scrambled(launched, self.launches).chain([farthest]) {
            let before = *threads.counts();
            threads.run_group(group)?;
            if group >= groups {
                *threads.counts() = before;
            }
        }
        Ok(*threads.counts())
    }

    /// Counts what the workgroup `group` would do if all memory held zeros, with nothing checked. Each
    /// buffer in the whole argument `block` is an [`address`]. It gives up on one that runs for too long.
    pub fn sample(&mut self, kernel: &Kernel, group: u64, block: &[u64]) -> Option<Counts> {
        let block = &truncated(kernel, block);
        let memories = Memories::absent(kernel, block, self.hardware.subgroup);
        let mut threads =
            Threads::new(kernel, &self.hardware, block, memories, &mut self.registers);
        threads.run_group(group).ok().map(|()| *threads.counts())
    }

    fn whole_block(
        &self,
        kernel: &Kernel,
        by_value: &[u64],
        buffers: &[&mut Memory],
    ) -> Result<Vec<u64>, Fault> {
        let (passed, limit) = (8 * by_value.len(), self.hardware.argument_bytes);
        if passed > limit {
            return Err(Fault::Broken(format!("{passed} bytes of arguments, where {limit} fit")));
        }
        let mut block = by_value.to_vec();
        if block.len() < kernel.slots.len() {
            let spilled = pointer(block.pop().expect("room for an address"));
            let mut rest = vec![0; kernel.slots.len() - block.len()];
            buffers[spilled.memory].read(bytemuck::cast_slice_mut(&mut rest))?;
            block.extend(rest);
        }
        Ok(truncated(kernel, &block))
    }
}

/// An argument block, without the bits that its narrower scalars do not use.
fn truncated(kernel: &Kernel, block: &[u64]) -> Vec<u64> {
    let used = |(&word, slot): (&u64, &Slot)| match *slot {
        Slot::Scalar(dtype) => primitive::truncate(dtype, word),
        Slot::Buffer => word,
    };
    block.iter().zip(&kernel.slots).map(used).collect()
}

/// Each number below `count` once, in an order that depends on `seed`.
fn scrambled(count: u64, seed: u64) -> impl Iterator<Item = u64> {
    // An odd step visits every residue of a power of two.
    let (span, step) =
        (count.next_power_of_two(), 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(2 * seed + 1));
    (0..span)
        .map(move |n| n.wrapping_mul(step).wrapping_add(seed) % span)
        .filter(move |&n| n < count)
}

impl Hardware {
    /// Says what `kernel` needs that the hardware lacks, if anything.
    pub fn admit(&self, kernel: &Kernel) -> Result<(), Fault> {
        let refuse = |reason: String| Err(Fault::Broken(reason));
        let Some(workgroup) = &kernel.workgroup else {
            return refuse("the kernel is for a CPU".into());
        };
        let (threads, shared) = (workgroup.threads, workgroup.shared_bytes());
        if !(1..=self.threads).contains(&threads) || threads % self.subgroup != 0 {
            let (most, width) = (self.threads, self.subgroup);
            return refuse(format!("{threads} threads, where {most} fit, in subgroups of {width}"));
        }
        if shared > self.shared_bytes {
            return refuse(format!("{shared} shared bytes, where {} fit", self.shared_bytes));
        }
        for function in kernel.subroutines.iter().chain([&kernel.entry]) {
            for statement in statements(&function.body) {
                let has = |dtype| {
                    let mut values =
                        statement.op.operands().into_iter().chain(statement.results.clone());
                    values.any(|value| function.type_of(value).dtype == dtype)
                };
                let converts = matches!(statement.op, Op::Pure(Pure::Convert(_)));
                if !self.has_float64 && has(DType::Float64)
                    || !self.converts_float16 && converts && has(DType::Float16)
                    || self.lacks(&statement.op)
                {
                    return refuse(format!(
                        "no such instruction: {}",
                        function.headline(statement)
                    ));
                }
            }
        }
        Ok(())
    }

    fn lacks(&self, op: &Op) -> bool {
        match *op {
            Op::Matrix(instruction, _) if instruction.intrinsic.is_none() => {
                instruction.lanes != self.subgroup
            }
            Op::Matrix(instruction, _) => !matrix::listings()
                .iter()
                .any(|x| (x.target, &x.instruction) == (self.name, instruction)),
            Op::LoadTiles(..) | Op::Copy(..) | Op::AwaitCopies(_) => !self.name.starts_with("sm_"),
            _ => false,
        }
    }
}

/// The statements of `block`, nested ones included.
pub(super) fn statements(block: &Block) -> Vec<&Statement> {
    let (mut found, mut blocks) = (Vec::new(), vec![block]);
    while let Some(block) = blocks.pop() {
        for statement in &block.statements {
            found.push(statement);
            if let Op::If { arms: [a, b], .. } | Op::Loop { test: a, body: b, .. } = &statement.op {
                blocks.extend([a, b]);
            }
        }
    }
    found
}

/// What one thread did wrong.
struct Misstep {
    thread: u8,
    problem: String,
}

impl Misstep {
    fn at(self, function: &Function, statement: &Statement, group: u64) -> Fault {
        let (Misstep { thread, problem }, statement) = (self, function.headline(statement));
        Fault::Broken(format!(
            "{problem}, at `{statement}` in thread {thread} of workgroup {group}"
        ))
    }
}
