//! What a user's kernel is specialised on. It holds no extent, stride or scalar, so a kernel has few.

use crate::footprint::{ArrayUse, Footprint, Given, SiteUse, Version};
use crate::{Cpu, Processor, Tuning, cost};
use fusile_ir::program::{Expr, Program, Site};
use fusile_ir::{AxisSet, DType, Strides, element_count};
use fusile_maths::parts;
use smallvec::SmallVec;

/// Each loop around an access is taken to repeat it this often.
const TRIPS: f64 = 8.0;

/// This many of a GPU's threads fill one transaction with memory.
const COALESCED: usize = 8;

/// Logging and sorting a store costs a GPU about as much as filling and merging this many elements.
const LOGGED: usize = 8;

/// How the values that several iterations store to one array get there, in an order that the launch
/// alone decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merging {
    /// Each block of iterations has a copy of the array, and the copies are merged afterwards. A GPU
    /// has a block in each thread, so only a small array can be copied.
    Copies,
    /// Each store is an entry in a log, which is then scattered. Each site has an entry for each
    /// iteration, and one that it does not use is for the position past the array's end.
    Log,
    /// The same for stores in loops, whose entries a trial run counts.
    CountedLog,
}

/// The facts about a launch that its code relies on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// The axis of the parallel loop that fills the lanes, or along which a GPU's threads are neighbours.
    pub vector_axis: usize,
    /// How many lanes there are.
    pub width: usize,
    /// The dtype of offsets.
    pub(super) index: DType,
    pub(super) arrays: SmallVec<[ArrayFacts; 8]>,
    /// For each site, the axes to check and the version to reach.
    pub(super) sites: SmallVec<[(AxisSet, Version); 8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ArrayFacts {
    /// The axis along which it is contiguous. A shared array's new version has another layout.
    pub unit_axis: Option<u8>,
    pub merging: Option<Merging>,
    /// Whether it is in a buffer, as a scalar may be too.
    pub is_in_memory: bool,
}

impl Variant {
    /// For a launch with this footprint, and these strides of its parameters.
    pub fn of<'a>(
        program: &Program,
        given: &[Given],
        footprint: &Footprint,
        strides: impl Fn(usize) -> &'a Strides,
        (processor, tuning): (&Processor, &Tuning),
    ) -> Variant {
        let (width, together) = match processor {
            Processor::Cpu(cpu) => [width(program, footprint, cpu); 2].into(),
            Processor::Gpu(_) => (1, COALESCED),
        };
        let cost = |axis: usize| {
            let each = program.sites.iter().zip(&footprint.sites).map(|(site, usage)| {
                let steps = usage
                    .indices
                    .iter()
                    .zip(strides(site.array))
                    .map(|(x, &by)| x.steps[axis] as f64 * by as f64);
                let price = if [0.0, 1.0].contains(&steps.sum()) { 1.0 } else { cost::SCATTERING };
                price * TRIPS.powi(site.loops.len() as i32)
            });
            let extent = footprint.extents[axis] as f64;
            (each.sum::<f64>() + program.values.len() as f64 / 4.0)
                * (together as f64 / extent).max(1.0)
        };
        let axes = (0..footprint.extents.len()).rev();
        let vector_axis =
            axes.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).expect("there is an axis");

        let facts = |(array, usage): (usize, &ArrayUse)| ArrayFacts {
            unit_axis: strides(array).iter().position(|&by| by == 1).map(|axis| axis as u8),
            is_in_memory: given[array].scalar().is_none(),
            merging: usage.is_shared.then(|| match processor {
                Processor::Cpu(_) => Merging::Copies,
                Processor::Gpu(_) => merging(program, given, footprint, array, tuning),
            }),
        };
        let arrays: SmallVec<[ArrayFacts; 8]> =
            footprint.arrays.iter().enumerate().map(facts).collect();
        let fits = |array: usize| {
            let shape = given[array].shape();
            let reach: f64 = shape
                .iter()
                .zip(strides(array))
                .map(|(&len, by)| len as f64 * by.abs() as f64)
                .sum();
            let merged = match arrays[array].merging {
                None => 0.0,
                Some(Merging::Copies) => {
                    element_count(shape) as f64 * footprint.iterations() as f64
                }
                Some(Merging::Log) => program.sites.len() as f64 * footprint.iterations() as f64,
                Some(Merging::CountedLog) => f64::INFINITY,
            };
            reach.max(merged) * (parts(program.parameters[array].dtype) as f64)
                < tuning.gpu.narrow_index as f64
        };
        let is_narrow = matches!(processor, Processor::Gpu(_))
            && footprint.iterations() < tuning.gpu.narrow_index
            && (0..given.len()).all(fits);
        Variant {
            vector_axis,
            width,
            index: if is_narrow { DType::Int32 } else { DType::Int64 },
            arrays,
            sites: footprint.sites.iter().map(|site| (site.doubtful, site.version)).collect(),
        }
    }

    /// How stores reach an array parameter, if iterations share it.
    pub fn merging(&self, array: usize) -> Option<Merging> {
        self.arrays[array].merging
    }

    /// The arrays whose stores reach them in this way.
    pub fn merged_by(&self, merging: Merging) -> impl Iterator<Item = usize> {
        (0..self.arrays.len()).filter(move |&array| self.merging(array) == Some(merging))
    }

    /// Whether its iterations fall into blocks, with [copies](Merging::Copies) of their own.
    pub fn has_copies(&self) -> bool {
        self.merged_by(Merging::Copies).next().is_some()
    }

    /// How many threads a GPU's launch has.
    pub fn threads(
        &self,
        program: &Program,
        given: &[Given],
        footprint: &Footprint,
        tuning: &Tuning,
    ) -> usize {
        let affordable = |array| {
            affordable_copies(program, given, footprint, array, tuning)
                .min(tuning.gpu.resident_threads as usize)
        };
        self.merged_by(Merging::Copies)
            .map(affordable)
            .fold(footprint.iterations() as usize, usize::min)
    }

    /// Whether an index may turn out to be out of range.
    pub fn can_fail(&self) -> bool {
        self.sites.iter().any(|site| site.0.iter().next().is_some())
    }
}

/// A GPU copies an array if that leaves it a good part of the threads that it could use.
fn merging(
    program: &Program,
    given: &[Given],
    footprint: &Footprint,
    array: usize,
    tuning: &Tuning,
) -> Merging {
    let enough = (footprint.iterations() as usize).min(tuning.gpu.resident_threads as usize / 16);
    match () {
        _ if affordable_copies(program, given, footprint, array, tuning) >= enough => {
            Merging::Copies
        }
        _ if is_stored_in_a_loop(program, array) => Merging::CountedLog,
        _ => Merging::Log,
    }
}

/// No more than cost what a log would. Only the memory limits them if loops hide how long that is.
fn affordable_copies(
    program: &Program,
    given: &[Given],
    footprint: &Footprint,
    array: usize,
    tuning: &Tuning,
) -> usize {
    let elements = match is_stored_in_a_loop(program, array) {
        true => tuning.gpu.copied_bytes / program.parameters[array].dtype.size(),
        false => LOGGED.saturating_mul(footprint.iterations() as usize),
    };
    elements / element_count(given[array].shape()).max(1)
}

fn is_stored_in_a_loop(program: &Program, array: usize) -> bool {
    program.stores_to(array).any(|site| !program.sites[site].loops.is_empty())
}

/// As many lanes as fill a register with the widest data, or two where a loop waits on its own results.
/// But there is one, if the kernel does little else than reach elements at indices that are data.
fn width(program: &Program, footprint: &Footprint, cpu: &Cpu) -> usize {
    let is_random = |(site, usage): &(&Site, &SiteUse)| {
        let is_unforeseen = |axis: usize| usage.indices[axis].steps.iter().all(|&step| step == 0);
        usage.doubtful.iter().any(is_unforeseen)
            || footprint.arrays[site.array].is_shared && !site.indices.is_empty()
    };
    let arithmetic = program.values.iter().map(|(expr, _)| match expr {
        Expr::Apply(op, operands) => cost::of(*op, program.values[operands[operands.len() - 1]].1),
        _ => 0.0,
    });
    let random = program.sites.iter().zip(&footprint.sites).filter(is_random).count();
    if random > 0 && random as f64 * cost::SCATTERING > arithmetic.sum() {
        return 1;
    }

    let is_data = |(expr, dtype): &&(Expr, DType)| match expr {
        Expr::Load(_) | Expr::Local(_) => true,
        Expr::Apply(..) => *dtype != DType::Int64,
        _ => false,
    };
    let stored = program.sites.iter().map(|site| program.parameters[site.array].dtype);
    let dtypes = program.values.iter().filter(is_data).map(|value| value.1).chain(stored);
    let widest = dtypes.map(|dtype| dtype.real().size().max(4)).max().unwrap_or(8);
    (1 + usize::from(program.locals > 0)) * cpu.vector_bytes / widest
}
