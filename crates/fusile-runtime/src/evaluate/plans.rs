//! The plan cache. A graph has a few plans, and each says by its guards which sizes it is for.
//!
//! The key is the graph before fusion, with which nodes are still held. So a warm evaluation hashes
//! the graph, checks some guards, and evaluates the polynomials of the kernels' arguments.

use super::Evaluator;
use super::snapshot::Snapshot;
use super::step::Ready;
use crate::cache::Cache;
use crate::device::lacks;
use crate::embedding::unlocked;
use crate::gpu::Accelerator;
use crate::stats::{self, Counter};
use crate::{Device, Error, kernels, lock, require_room};
use fusile_compiler::{Gpu, Plan};
use fusile_ir::DType;
use fusile_ir::graph::{Graph, Symbols};
use fusile_ir::kernel::Kernel;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

const MOST_PLANS_A_GRAPH: usize = 64;

/// A generation holds plans with this many nodes in all, counting `OVERHEAD` more for each.
const CAPACITY: usize = 64 << 10;
const OVERHEAD: usize = 64;

/// Planning takes up to about so many bytes for each node, and cannot fail for the lack of them.
const BYTES_A_NODE: usize = 24 << 10;

/// The plans of one graph. The latest used comes first.
type Candidates = Vec<(Device, Arc<Plan<Ready>>)>;

pub struct Plans(Mutex<Cache<Graph, Candidates>>);

impl Plans {
    pub const fn new() -> Plans {
        Plans(Mutex::new(Cache::new(CAPACITY)))
    }
}

impl Evaluator {
    /// A plan for `gpu` or else the CPU, and the values of the plan's symbols.
    pub(super) fn find_plan(
        &self,
        snapshot: &Snapshot,
        gpu: Option<&Accelerator>,
    ) -> Result<(Arc<Plan<Ready>>, Symbols), Error> {
        let (graph, device) = (&snapshot.graph, gpu.map_or(Device::Cpu, |gpu| gpu.device));
        let weight = graph.nodes.len() + OVERHEAD;
        let fitting = |plans: &mut Candidates| {
            let mut own = plans.iter().enumerate().filter(|(_, known)| known.0 == device);
            let (at, symbols) =
                own.find_map(|(at, (_, plan))| Some((at, plan.guards.check(&snapshot.symbols)?)))?;
            plans[..=at].rotate_right(1);
            Some((plans[0].1.clone(), symbols))
        };
        if let Some(found) = lock(&self.plans.0).read(graph, |plans| plans.len() * weight, fitting)
        {
            return Ok(found);
        }

        let compile = || {
            let (plan, symbols) = self.plan(snapshot, gpu.map(|gpu| gpu.backend.gpu()), device)?;
            Ok::<_, Error>((Arc::new(plan.try_map(|kernels| self.prepare(kernels, gpu))?), symbols))
        };
        let (plan, symbols) = unlocked(|| stats::count_compiling(compile))?;
        stats::count(Counter::Plans, 1);
        let mut cache = lock(&self.plans.0);
        let plans = cache.grow(graph.clone(), weight);
        plans.insert(0, (device, plan.clone()));
        plans.truncate(MOST_PLANS_A_GRAPH);
        Ok((plan, symbols))
    }

    /// A new plan for `gpu` or else the CPU, which errors call `name`, and the values of its symbols.
    pub fn plan(
        &self,
        Snapshot { graph, symbols, .. }: &Snapshot,
        gpu: Option<Gpu>,
        name: impl Display,
    ) -> Result<(Plan, Symbols), Error> {
        require_room(graph.nodes.len(), BYTES_A_NODE)?;
        if gpu.is_some_and(|gpu| !gpu.abilities.has_float64)
            && let Some(node) = graph.nodes.iter().find(|node| node.dtype.real() == DType::Float64)
        {
            return Err(lacks(name, node.dtype));
        }
        let (processor, tuning) = (self.processor(gpu), self.config.tuning());
        let plan =
            kernels::compiling(|| fusile_compiler::plan(graph, symbols, &processor, tuning))?;
        let symbols = plan
            .guards
            .check(symbols)
            .ok_or_else(|| Error::Compiler("a new plan fails its own guards".into()))?;
        Ok((plan, symbols))
    }

    fn prepare(
        &self,
        kernels: Vec<Kernel>,
        gpu: Option<&Accelerator>,
    ) -> Result<Vec<Ready>, Error> {
        match gpu {
            Some(gpu) => kernels.into_iter().map(|x| gpu.prepare(x).map(Ready::Gpu)).collect(),
            None => kernels::prepare(kernels, &self.config.cpu(), self.config.interpret)
                .map(|all| all.into_iter().map(Ready::Cpu).collect()),
        }
    }
}
