//! What a user's kernel is specialised on. It holds no extent, stride or scalar, so a kernel has few.

use crate::footprint::{ArrayUse, Footprint, SiteUse, Version};
use crate::{Cpu, cost};
use fusile_ir::program::{Expr, Program, Site};
use fusile_ir::{AxisSet, DType, Strides};
use smallvec::SmallVec;

/// What a scattered access costs, against a whole vector's.
const SCATTERED: f64 = 6.0;

/// Each loop around an access is taken to repeat it this often.
const TRIPS: f64 = 8.0;

/// The facts about a launch that its code relies on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// The axis of the parallel loop that fills the lanes.
    pub vector_axis: usize,
    /// How many lanes there are.
    pub width: usize,
    pub(super) arrays: SmallVec<[ArrayFacts; 8]>,
    /// For each site, the axes to check and the version to reach.
    pub(super) sites: SmallVec<[(AxisSet, Version); 8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ArrayFacts {
    /// The axis along which it is contiguous. A shared array's new version has another layout.
    pub unit_axis: Option<u8>,
    pub is_shared: bool,
}

impl Variant {
    /// For a launch with this footprint, and these strides of its parameters.
    pub fn of<'a>(
        program: &Program,
        footprint: &Footprint,
        strides: impl Fn(usize) -> &'a Strides,
        cpu: &Cpu,
    ) -> Variant {
        let width = width(program, footprint, cpu);
        let cost = |axis: usize| {
            let each = program.sites.iter().zip(&footprint.sites).map(|(site, usage)| {
                let steps = usage
                    .indices
                    .iter()
                    .zip(strides(site.array))
                    .map(|(x, &by)| x.steps[axis] as f64 * by as f64);
                let price = if [0.0, 1.0].contains(&steps.sum()) { 1.0 } else { SCATTERED };
                price * TRIPS.powi(site.loops.len() as i32)
            });
            let extent = footprint.extents[axis] as f64;
            (each.sum::<f64>() + program.values.len() as f64 / 4.0)
                * (width as f64 / extent).max(1.0)
        };
        let axes = (0..footprint.extents.len()).rev();
        let vector_axis =
            axes.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).expect("there is an axis");

        let facts = |(array, usage): (usize, &ArrayUse)| ArrayFacts {
            unit_axis: strides(array).iter().position(|&by| by == 1).map(|axis| axis as u8),
            is_shared: usage.is_shared,
        };
        Variant {
            vector_axis,
            width,
            arrays: footprint.arrays.iter().enumerate().map(facts).collect(),
            sites: footprint.sites.iter().map(|site| (site.doubtful, site.version)).collect(),
        }
    }

    /// Whether its units are blocks of iterations, each with its own copy of every shared array.
    pub fn has_blocks(&self) -> bool {
        self.arrays.iter().any(|array| array.is_shared)
    }

    /// Whether an index may turn out to be out of range.
    pub fn can_fail(&self) -> bool {
        self.sites.iter().any(|site| site.0.iter().next().is_some())
    }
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
    if random > 0 && random as f64 * SCATTERED > arithmetic.sum() {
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
