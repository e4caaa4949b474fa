//! One launch of a user's kernel: what it reaches, where that lies, and the arguments that say so.

use super::UserOperand;
use super::storage::{Copies, Storage};
use crate::launch::{Loop, Slot, scalar_number};
use crate::testing::options;
use crate::{Error, Lazy, Memory, evaluate};
use fusile_compiler::KernelCost;
use fusile_compiler::footprint::{Footprint, Given, Refusal, Version};
use fusile_compiler::user::{Argument, Variant};
use fusile_ir::program::Program;
use fusile_ir::{DType, View, element_count, primitive};
use smallvec::SmallVec;

/// Enough blocks to keep a large machine evenly busy.
const MOST_BLOCKS: f64 = 64.0;

/// A block's work is at least this many cycles, and this many for each byte of its copies. The rates
/// are fixed, because the blocks decide the order of sums.
const CYCLES_A_BLOCK: f64 = 16_000.0;
const CYCLES_A_COPIED_BYTE: f64 = 2.0;

/// The most that all the blocks' copies take together.
const MOST_COPIED_BYTES: f64 = (256 << 20) as f64;

pub struct Call<'a> {
    program: &'a Program,
    given: SmallVec<[Given<'a>; 8]>,
    footprint: Footprint,
    arrays: Vec<Versions>,
    blocks: i64,
}

/// Where one parameter's elements are.
#[derive(Default)]
pub struct Versions {
    old: Storage,
    new: Option<Storage>,
    copies: Option<Copies>,
}

impl Versions {
    fn get(&self, version: Version) -> &Storage {
        self.new.as_ref().filter(|_| version == Version::New).unwrap_or(&self.old)
    }

    /// Makes what the launch wrote the elements that `view` shows of `base`.
    pub fn commit(self, base: &mut Lazy, view: &View) {
        drop(self.old);
        match (self.copies, self.new) {
            (Some(copies), _) => copies.commit(base, view),
            (None, Some(new)) => new.commit(base, view),
            (None, None) => {}
        }
    }
}

impl<'a> Call<'a> {
    /// Computes the operands, unless there are no iterations.
    pub fn new(
        program: &'a Program,
        operands: &[UserOperand<'a>],
    ) -> Result<Option<Call<'a>>, Error> {
        let given: SmallVec<[Given; 8]> = operands.iter().map(UserOperand::given).collect();
        let footprint =
            Footprint::of(program, &given).map_err(|refusal| refuse(program, refusal))?;
        if footprint.iterations() == 0 {
            return Ok(None);
        }
        let is_needed = |at: usize, base: &Lazy, view: &View| {
            let is_replaced = footprint.arrays[at].is_replaced && view.is_whole();
            program.sites_of(at).next().is_some() && (base.is_computed() || !is_replaced)
        };
        let arrays =
            || operands.iter().enumerate().filter_map(|(at, operand)| Some((at, operand.array()?)));
        let needed = arrays().filter(|&(at, (base, view))| is_needed(at, base, view));
        evaluate(&needed.map(|(_, (base, _))| base).collect::<SmallVec<[&Lazy; 8]>>())?;

        let mut versions: Vec<Versions> = operands.iter().map(|_| Versions::default()).collect();
        for (at, (base, view)) in arrays() {
            versions[at].old = if is_needed(at, base, view) {
                Storage::of(base, view)?
            } else {
                Storage::replacing(base)
            };
        }
        Ok(Some(Call { program, given, footprint, arrays: versions, blocks: 1 }))
    }

    pub fn variant(&self) -> Variant {
        let strides = |array: usize| &self.arrays[array].old.strides;
        Variant::of(self.program, &self.footprint, strides, &options().target().0)
    }

    fn copy_stride(&self, array: usize) -> usize {
        Copies::stride(self.program.parameters[array].dtype, self.given[array].shape())
    }

    /// Chooses the blocks, if there are to be any, and returns the kernel's loop.
    pub fn divide(&mut self, variant: &Variant, arguments: &[Argument], cost: &KernelCost) -> Loop {
        let iterations = self.footprint.iterations();
        if !variant.has_blocks() {
            return Loop { units: iterations, grain: variant.width as i64, scratch_bytes: 0 };
        }
        let shared = (0..self.given.len()).filter(|&array| self.footprint.arrays[array].is_shared);
        let bytes = shared
            .map(|array| self.copy_stride(array) * self.program.parameters[array].dtype.size())
            .sum::<usize>() as f64;
        let cycles = cost.estimate(&self.numbers(arguments), 0..1).cycles;
        let repaid = cycles / CYCLES_A_BLOCK.max(CYCLES_A_COPIED_BYTE * bytes);
        self.blocks = repaid.min(MOST_COPIED_BYTES / bytes).clamp(1.0, MOST_BLOCKS) as i64;
        self.blocks = (iterations as u64).div_ceil(self.block_len() as u64) as i64;
        Loop { units: self.blocks, grain: 1, scratch_bytes: 0 }
    }

    fn block_len(&self) -> i64 {
        (self.footprint.iterations() as u64).div_ceil(self.blocks as u64) as i64
    }

    /// Gives each array that is stored to a new version to write.
    pub fn make_writable(&mut self, operands: &[UserOperand], can_fail: bool) -> Result<(), Error> {
        for (at, operand) in operands.iter().enumerate() {
            let (Some(combine), Some((base, view))) = (self.program.stores(at), operand.array())
            else {
                continue;
            };
            let (usage, array) = (&self.footprint.arrays[at], &mut self.arrays[at]);
            array.new = Some(match combine.filter(|_| usage.is_shared && self.blocks > 1) {
                Some(combine) => {
                    let (copies, storage) =
                        Copies::new(combine, base.dtype(), view.shape(), self.blocks as usize)?;
                    array.copies = Some(copies);
                    storage
                }
                None => {
                    let reads_old = self
                        .program
                        .sites_of(at)
                        .any(|(site, _)| self.footprint.sites[site].version != Version::New);
                    let is_replaced =
                        usage.is_replaced && element_count(view.shape()) == base.size();
                    array.old.writable(base, can_fail || reads_old, is_replaced)?
                }
            });
        }
        Ok(())
    }

    /// The dtype and the bits of an argument, unless it is a buffer.
    fn scalar(&self, argument: Argument) -> Option<(DType, u64)> {
        let region = |array: usize, axis: usize| &self.footprint.arrays[array].region[axis];
        let integer = match argument {
            Argument::Origin(..) | Argument::Failures => return None,
            Argument::Scalar(number, part) => {
                let value = self.given[number].scalar()?;
                return Some((value.dtype().real(), value.parts()[part]));
            }
            Argument::Extent(array, axis) => self.given[array].shape()[axis] as i64,
            Argument::Stride(array, version, axis) => {
                self.arrays[array].get(version).strides[axis] as i64
            }
            Argument::RegionStep(array, axis, along) => region(array, axis).steps[along],
            Argument::RegionEnd(array, axis, false) => region(array, axis).low,
            Argument::RegionEnd(array, axis, true) => region(array, axis).high,
            Argument::BlockLen => self.block_len(),
            Argument::BlockStride(array) => self.copy_stride(array) as i64,
        };
        Some((DType::Int64, integer as u64))
    }

    pub fn slot<'b>(&'b self, argument: Argument, failures: &'b Memory) -> Slot<'b> {
        match (self.scalar(argument), argument) {
            (Some((dtype, bits)), _) => Slot::Scalar(dtype, bits),
            (_, Argument::Origin(array, version)) => {
                let (storage, size) =
                    (self.arrays[array].get(version), self.program.parameters[array].dtype.size());
                Slot::Buffer(
                    storage.memory.as_ref().expect("it is reached"),
                    storage.offset as i64 * size as i64,
                )
            }
            _ => Slot::Buffer(failures, 0),
        }
    }

    /// What the cost model is told of each slot.
    pub fn numbers(&self, arguments: &[Argument]) -> SmallVec<[f64; 16]> {
        let number = |&argument: &Argument| match (self.scalar(argument), argument) {
            (Some((dtype, bits)), _) => scalar_number(dtype, bits),
            (_, Argument::Origin(array, _)) => {
                let own = element_count(self.given[array].shape())
                    * self.program.parameters[array].dtype.size();
                self.arrays[array].old.memory.as_ref().map_or(own, |memory| memory.raw().len())
                    as f64
            }
            _ => 0.0,
        };
        arguments.iter().map(number).collect()
    }

    /// The error for the first of `checks` that failed, if one did.
    pub fn check(&self, checks: &[[usize; 2]], failures: &Memory) -> Result<(), Error> {
        let word =
            |number: usize| primitive::read(DType::Int64, &failures.bytes()[8 * number..]) as i64;
        let Some(failed) = (0..checks.len()).find(|check| word(2 * check + 1) != 0) else {
            return Ok(());
        };
        let ([array, axis], index) = (checks[failed], word(2 * failed + 2));
        Err(Error::Index(format!(
            "{}: index {index} is out of range for axis {axis} of {}, whose shape is {:?}. Nothing was written.",
            self.program.name,
            self.program.parameters[array].name,
            self.given[array].shape(),
        )))
    }

    pub fn finish(self) -> Vec<Versions> {
        self.arrays
    }
}

fn refuse(program: &Program, refusal: Refusal) -> Error {
    let name = &program.name;
    Error::Refused(match refusal {
        Refusal::TooManyIterations => {
            format!("{name}: the parallel loop has 2^62 iterations or more")
        }
        Refusal::Race { array, axis } => format!(
            "{name}: iterations that differ along axis {axis} of the parallel loop may store to the same element \
             of {}. Index it with the loop's own indices, or store with a combining operation such as add.",
            program.parameters[array].name
        ),
    })
}
