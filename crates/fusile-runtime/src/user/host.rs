//! Runs a user's kernel on the CPU's threads.

use super::UserOperand;
use super::call::{Call, Filling, failure_bytes};
use crate::kernels::Runnable;
use crate::launch::{Launch, Loop, Slot, scalar_number};
use crate::policy::Machine;
use crate::{Error, Memory, profile, threads};
use fusile_compiler::user::{Argument, Lowered, Merging, Variant};
use fusile_compiler::{Cpu, KernelCost, counted};
use smallvec::SmallVec;

/// Enough blocks to keep a large machine evenly busy.
const MOST_BLOCKS: f64 = 64.0;

/// A block's work is at least this many cycles, and this many for each byte of its copies. The rates
/// are fixed, because the blocks decide the order of sums.
const CYCLES_A_BLOCK: f64 = 16_000.0;
const CYCLES_A_COPIED_BYTE: f64 = 2.0;

/// The most that all the blocks' copies take together.
const MOST_COPIED_BYTES: f64 = (256 << 20) as f64;

impl Call<'_> {
    pub fn run_on_host<K>(
        &mut self,
        code: &Runnable,
        lowered: &Lowered<K>,
        variant: &Variant,
        operands: &[UserOperand],
    ) -> Result<(), Error> {
        let shape = self.divide(variant, &lowered.arguments, &code.cost);
        self.make_writable(operands, variant)?;
        let failures = Memory::cleared_scratch(failure_bytes(&lowered.checks))?;
        let slots = lowered.arguments.iter().map(|&argument| match self.filling(argument) {
            Filling::Scalar(dtype, bits) => Slot::Scalar(dtype, bits),
            Filling::Buffer(storage, offset) => Slot::Buffer(storage.host(), offset),
            Filling::Failures => Slot::Buffer(&failures, 0),
        });
        profile::name(|| self.program.name.clone());
        // SAFETY: each index is proved or checked to be in range, and no two iterations' stores meet.
        // Only buffers that nothing else can see are written.
        unsafe { Launch::new(code, slots.collect(), shape)?.run(None) }?;
        self.check(&lowered.checks, &failures)
    }

    /// How the iterations would be spread, and the lines that say what that takes.
    pub fn describe_on_host(
        &mut self,
        cpu: &Cpu,
        lowered: &Lowered,
        variant: &Variant,
    ) -> Result<[String; 2], Error> {
        let cost = KernelCost::of(&lowered.kernel, cpu);
        let shape = self.divide(variant, &lowered.arguments, &cost);
        let numbers = self.numbers(&lowered.arguments);
        let work = shape.work(&cost, &numbers);
        Ok([counted(variant.width, "lane"), threads::describe(&work, &Machine::host()?)])
    }

    /// Chooses the blocks, if there are to be any, and returns the kernel's loop.
    fn divide(&mut self, variant: &Variant, arguments: &[Argument], cost: &KernelCost) -> Loop {
        let iterations = self.footprint.iterations();
        if !variant.has_copies() {
            return Loop { units: iterations, grain: variant.width as i64, scratch_bytes: 0 };
        }
        let shared = variant.merged_by(Merging::Copies);
        let bytes = shared
            .map(|array| self.block_stride(array) * self.program.parameters[array].dtype.size())
            .sum::<usize>() as f64;
        let cycles = cost.estimate(&self.numbers(arguments), 0..1).cycles;
        let repaid = cycles / CYCLES_A_BLOCK.max(CYCLES_A_COPIED_BYTE * bytes);
        self.blocks = repaid.min(MOST_COPIED_BYTES / bytes).clamp(1.0, MOST_BLOCKS) as i64;
        self.blocks = (iterations as u64).div_ceil(self.block_len() as u64) as i64;
        Loop { units: self.blocks, grain: 1, scratch_bytes: 0 }
    }

    /// What the cost model is told of each slot.
    fn numbers(&self, arguments: &[Argument]) -> SmallVec<[f64; 16]> {
        let number = |&argument: &Argument| match (self.scalar(argument), argument) {
            (Some((dtype, bits)), _) => scalar_number(dtype, bits),
            (_, Argument::Origin(array, _)) => {
                (self.arrays[array].old.len * self.program.parameters[array].dtype.size()) as f64
            }
            _ => 0.0,
        };
        arguments.iter().map(number).collect()
    }
}
