//! One launch of a user's kernel: what it reaches, where that lies, and the arguments that say so.

use super::UserOperand;
use super::merge::{Contributions, block_stride};
use super::strided::Strided;
use super::venue::Venue;
use crate::storage::Storage;
use crate::testing::options;
use crate::{Error, Lazy, Memory, evaluate};
use fusile_compiler::Processor;
use fusile_compiler::footprint::{Footprint, Given, Refusal, Version};
use fusile_compiler::user::{Argument, Merging, Variant};
use fusile_ir::program::Program;
use fusile_ir::{DType, View, element_count, primitive};
use smallvec::SmallVec;

pub struct Call<'a> {
    pub program: &'a Program,
    pub venue: Venue,
    pub given: SmallVec<[Given<'a>; 8]>,
    pub footprint: Footprint,
    pub arrays: Vec<Versions>,
    /// How many copies there are of each array that has [them](Merging::Copies).
    pub blocks: i64,
    /// Whether this is the trial run that [counts](Merging::CountedLog) the logs' entries.
    pub is_counting: bool,
}

/// Where one parameter's elements are.
#[derive(Default)]
pub struct Versions {
    pub old: Strided,
    new: Option<Strided>,
    contributions: Option<Contributions>,
    /// How many entries its log has, if it has one, their positions, and where each iteration's end.
    pub entries: usize,
    positions: Option<Storage>,
    pub ends: Option<Storage>,
}

impl Versions {
    fn get(&self, version: Version) -> &Strided {
        self.new.as_ref().filter(|_| version == Version::New).unwrap_or(&self.old)
    }
}

/// What goes in a slot.
pub enum Filling<'a> {
    Scalar(DType, u64),
    /// With an offset in bytes.
    Buffer(&'a Storage, i64),
    Failures,
}

impl<'a> Call<'a> {
    /// Computes the operands, unless there are no iterations.
    pub fn new(
        program: &'a Program,
        operands: &[UserOperand<'a>],
    ) -> Result<Option<Call<'a>>, Error> {
        let given: SmallVec<[Given; 8]> = operands.iter().map(UserOperand::given).collect();
        let arrays =
            || operands.iter().enumerate().filter_map(|(at, operand)| Some((at, operand.array()?)));
        let venue =
            Venue::of(&arrays().map(|(_, (base, _))| base).collect::<SmallVec<[&Lazy; 8]>>())?;
        if let Some(gpu) = venue.gpu {
            let dtypes = program.values.iter().map(|value| value.1);
            dtypes
                .chain(program.parameters.iter().map(|x| x.dtype))
                .try_for_each(|x| gpu.device.require(x))?;
        }
        let footprint =
            Footprint::of(program, &given).map_err(|refusal| refuse(program, refusal))?;
        if footprint.iterations() == 0 {
            return Ok(None);
        }
        let is_needed = |at: usize, base: &Lazy, view: &View| {
            let is_replaced = footprint.arrays[at].is_replaced && view.is_whole();
            program.sites_of(at).next().is_some() && (base.is_computed() || !is_replaced)
        };
        let needed = arrays().filter(|&(at, (base, view))| is_needed(at, base, view));
        evaluate(&needed.map(|(_, (base, _))| base).collect::<SmallVec<[&Lazy; 8]>>())?;

        let mut versions: Vec<Versions> = operands.iter().map(|_| Versions::default()).collect();
        for (at, (base, view)) in arrays() {
            versions[at].old = if is_needed(at, base, view) {
                Strided::of(base, view, venue)?
            } else {
                Strided::replacing(base)
            };
        }
        Ok(Some(Call {
            program,
            venue,
            given,
            footprint,
            arrays: versions,
            blocks: 1,
            is_counting: false,
        }))
    }

    pub fn processor(&self) -> Processor {
        self.venue.gpu.map_or_else(
            || Processor::Cpu(options().target().0),
            |gpu| Processor::Gpu(gpu.backend.gpu()),
        )
    }

    pub fn variant(&self) -> Variant {
        let strides = |array: usize| &self.arrays[array].old.strides;
        Variant::of(
            self.program,
            &self.given,
            &self.footprint,
            strides,
            (&self.processor(), options().target().1),
        )
    }

    pub fn block_stride(&self, array: usize) -> usize {
        block_stride(self.program.parameters[array].dtype, self.given[array].shape(), self.venue)
    }

    pub fn block_len(&self) -> i64 {
        (self.footprint.iterations() as u64).div_ceil(self.blocks as u64) as i64
    }

    /// Gives each array that is stored to a new version to write.
    pub fn make_writable(
        &mut self,
        operands: &[UserOperand],
        variant: &Variant,
    ) -> Result<(), Error> {
        let (venue, is_tentative) = (self.venue, variant.can_fail() || self.is_counting);
        for (at, operand) in operands.iter().enumerate() {
            let (Some(combine), Some((base, view))) = (self.program.stores(at), operand.array())
            else {
                continue;
            };
            let (array, dtype, shape) = (&mut self.arrays[at], base.dtype(), view.shape());
            (array.new, array.contributions) = (None, None);
            let (contributions, new) = match combine.zip(variant.merging(at)) {
                Some((combine, Merging::Copies)) if self.blocks > 1 => {
                    let (copies, first) =
                        Contributions::copies(combine, dtype, shape, self.blocks as usize, venue)?;
                    (Some(copies), first)
                }
                Some((combine, Merging::Log | Merging::CountedLog)) => {
                    // SAFETY: a launch that is committed has written every entry.
                    let (log, values, positions) =
                        unsafe { Contributions::log(combine, dtype, shape, array.entries, venue) }?;
                    array.positions = Some(positions);
                    (Some(log), values)
                }
                _ => {
                    let mut sites = self.program.sites_of(at);
                    let reads_old =
                        sites.any(|(site, _)| self.footprint.sites[site].version != Version::New);
                    let is_replaced = self.footprint.arrays[at].is_replaced
                        && element_count(shape) == base.size();
                    (None, array.old.writable(base, is_tentative || reads_old, is_replaced, venue)?)
                }
            };
            (array.new, array.contributions) = (Some(new), contributions);
        }
        Ok(())
    }

    /// The dtype and the bits of an argument, unless it is a buffer.
    pub fn scalar(&self, argument: Argument) -> Option<(DType, u64)> {
        let region = |array: usize, axis: usize| &self.footprint.arrays[array].region[axis];
        let integer = match argument {
            Argument::Origin(..)
            | Argument::LogPositions(_)
            | Argument::LogEnds(_)
            | Argument::Failures => return None,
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
            Argument::Blocks => self.blocks,
            Argument::BlockStride(array) => self.block_stride(array) as i64,
            Argument::IsCounting => self.is_counting.into(),
        };
        Some((DType::Int64, integer as u64))
    }

    /// Once the arrays are [writable](Self::make_writable).
    pub fn filling(&self, argument: Argument) -> Filling<'_> {
        let (storage, offset) = match (self.scalar(argument), argument) {
            (Some((dtype, bits)), _) => return Filling::Scalar(dtype, bits),
            (_, Argument::Origin(array, version)) => {
                let Strided { storage, offset, .. } = self.arrays[array].get(version);
                (storage, *offset as i64 * self.program.parameters[array].dtype.size() as i64)
            }
            (_, Argument::LogPositions(array)) => (&self.arrays[array].positions, 0),
            (_, Argument::LogEnds(array)) => (&self.arrays[array].ends, 0),
            _ => return Filling::Failures,
        };
        Filling::Buffer(storage.as_ref().expect("it is reached"), offset)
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

    /// Makes what the launch wrote the operands' new versions.
    pub fn commit(self, operands: &mut [UserOperand]) {
        for (operand, Versions { old, new, contributions, .. }) in
            operands.iter_mut().zip(self.arrays)
        {
            let UserOperand::Output(base, view) = operand else { continue };
            drop(old);
            match (contributions, new) {
                (Some(contributions), _) => contributions.commit(base, view),
                (None, Some(new)) => new.commit(base, view, self.venue),
                (None, None) => {}
            }
        }
    }
}

/// The size of [`Argument::Failures`].
pub fn failure_bytes(checks: &[[usize; 2]]) -> usize {
    8 * (1 + 2 * checks.len())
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
