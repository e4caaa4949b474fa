//! The plan cache. A graph has a few plans, and each says by its guards which sizes it is for.

use crate::cache::Cache;
use crate::device::lacks;
use crate::gpu::Accelerator;
use crate::gpu::backend::Resource;
use crate::kernels::{self, Runnable};
use crate::stats::{self, Counter};
use crate::testing::{Options, options};
use crate::{Device, Error, lock};
use fusile_compiler::{Gpu, Plan, Processor};
use fusile_ir::graph::{Graph, Op, Symbols};
use fusile_ir::kernel::Kernel;
use fusile_ir::{DType, Routine};

use std::fmt::Display;
use std::sync::{Arc, Mutex};

pub type ReadyPlan = Plan<Ready>;

/// A kernel that can be launched.
pub enum Ready {
    Host(Arc<Runnable>),
    Gpu(Arc<Resource>),
}

impl Ready {
    /// Each of `kernels` for `gpu`, or else for the CPU.
    pub fn all(kernels: Vec<Kernel>, gpu: Option<&Accelerator>) -> Result<Vec<Ready>, Error> {
        match gpu {
            Some(gpu) => kernels.into_iter().map(|x| gpu.prepare(x).map(Ready::Gpu)).collect(),
            None => kernels::prepare(kernels, &options().target().0, options().interpret)
                .map(|all| all.into_iter().map(Ready::Host).collect()),
        }
    }
}

/// The latest used comes first.
type Plans = Vec<((Options, Device), Arc<ReadyPlan>)>;

const MOST_PLANS_A_GRAPH: usize = 64;

/// A generation holds plans with this many nodes in all, counting `OVERHEAD` more for each.
const CAPACITY: usize = 64 << 10;
const OVERHEAD: usize = 64;

static PLANS: Mutex<Cache<Graph, Plans>> = Mutex::new(Cache::new(CAPACITY));

/// A plan for `graph` on `gpu` or else the CPU, and the values of the plan's symbols.
pub fn find(
    graph: &Graph,
    symbols: &Symbols,
    gpu: Option<&Accelerator>,
) -> Result<(Arc<ReadyPlan>, Symbols), Error> {
    let (options, weight) = (options(), graph.nodes.len() + OVERHEAD);
    let key = (options, gpu.map_or(Device::Cpu, |gpu| gpu.device));
    let fitting = |plans: &mut Plans| {
        let candidates = plans.iter().enumerate().filter(|(_, known)| known.0 == key);
        let (at, symbols) = candidates
            .into_iter()
            .find_map(|(at, (_, plan))| Some((at, plan.guards.check(symbols)?)))?;
        plans[..=at].rotate_right(1);
        Some((plans[0].1.clone(), symbols))
    };
    if let Some(found) = lock(&PLANS).read(graph, |plans| plans.len() * weight, fitting) {
        return Ok(found);
    }

    let compile = || {
        let (plan, symbols) = make(graph, symbols, gpu.map(|gpu| (gpu.backend.gpu(), gpu.device)))?;
        Ok::<_, Error>((Arc::new(plan.try_map(|kernels| Ready::all(kernels, gpu))?), symbols))
    };
    let (plan, symbols) = crate::embedding::unlocked(|| stats::count_compiling(compile))?;
    stats::count(Counter::Plans, 1);
    let mut cache = lock(&PLANS);
    let plans = cache.grow(graph.clone(), weight);
    plans.insert(0, (key, plan.clone()));
    plans.truncate(MOST_PLANS_A_GRAPH);
    Ok((plan, symbols))
}

/// A new plan for a GPU, which errors call by its name, or else for the CPU; and the values of its symbols.
pub fn make(
    graph: &Graph,
    symbols: &Symbols,
    gpu: Option<(Gpu, impl Display)>,
) -> Result<(Plan, Symbols), Error> {
    /// Planning takes up to about so many bytes for each node, and cannot fail for the lack of them.
    const BYTES_A_NODE: usize = 24 << 10;
    crate::require_room(graph.nodes.len(), BYTES_A_NODE)?;
    let (cpu, tuning) = options().target();
    if let Some((_, name)) = gpu.as_ref().filter(|gpu| !gpu.0.abilities.has_float64)
        && let Some(node) = graph.nodes.iter().find(|node| node.dtype.real() == DType::Float64)
    {
        return Err(lacks(name, node.dtype));
    }
    if let Some((_, name)) = &gpu
        && graph.nodes.iter().any(|node| matches!(node.op, Op::Call(Routine::Fourier(..), _)))
    {
        return Err(Error::Device(format!(
            "a Fourier transform that was recorded for the CPU has no kernels for '{name}'. \
             Transform an array that is on a GPU, or on a simulated one."
        )));
    }
    let processor = gpu.map_or(Processor::Cpu(cpu), |gpu| Processor::Gpu(gpu.0));
    let plan = kernels::compiling(|| fusile_compiler::plan(graph, symbols, &processor, tuning))?;
    let symbols = plan
        .guards
        .check(symbols)
        .ok_or_else(|| Error::Compiler("a new plan fails its own guards".into()))?;
    Ok((plan, symbols))
}
