//! The plan cache. A graph has a few plans, and each says by its guards which sizes it is for.
//!
//! The key is the graph before fusion, with which nodes are still held. So a warm evaluation hashes
//! the graph, checks some guards, and evaluates the polynomials of the kernels' arguments.

use super::environment::Ready;
use super::{Evaluator, novelty};
use crate::background::Ticket;
use crate::cache::Cache;
use crate::device::lacks;
use crate::embedding::Line;
use crate::gpu::Accelerator;
use crate::kernels::Preparation;
use crate::profile::{self, Note, Phase};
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
pub const CAPACITY: usize = 64 << 10;
const OVERHEAD: usize = 64;

/// Planning takes up to about so many bytes for each node, and cannot fail for the lack of them.
const BYTES_A_NODE: usize = 24 << 10;

/// A plan that is ready to run, and the values of its symbols.
pub type Fitted = (Arc<Plan<Ready>>, Symbols);

/// What is known of one graph.
#[derive(Default)]
struct Entry {
    /// The latest used comes first.
    plans: Vec<(Device, Arc<Plan<Ready>>)>,
    heat: Heat,
}

/// How a graph has fared in the interpreter, since it last got a plan.
#[derive(Default)]
pub struct Heat {
    pub nanoseconds: f64,
    /// The job that is making it one.
    pub job: Ticket,
    /// Whether making one has failed, as it does with no LLVM.
    pub has_failed: bool,
}

pub struct Plans(Mutex<Cache<Graph, Entry>>);

fn weight(graph: &Graph) -> usize {
    graph.nodes.len() + OVERHEAD
}

impl Plans {
    pub const fn new() -> Plans {
        Plans(Mutex::new(Cache::new(CAPACITY)))
    }

    fn read<T>(&self, graph: &Graph, read: impl FnOnce(&mut Entry) -> Option<T>) -> Option<T> {
        lock(&self.0).read(graph, |entry| entry.plans.len().max(1) * weight(graph), read)
    }

    /// A plan for `device` whose guards hold.
    #[inline]
    pub fn find(&self, graph: &Graph, symbols: &Symbols, device: Device) -> Option<Fitted> {
        self.read(graph, |Entry { plans, .. }| {
            let mut own = plans.iter().enumerate().filter(|(_, known)| known.0 == device);
            let (at, symbols) =
                own.find_map(|(at, (_, plan))| Some((at, plan.guards.check(symbols)?)))?;
            plans[..=at].rotate_right(1);
            Some((plans[0].1.clone(), symbols))
        })
    }

    /// What `change` makes of the heat of `graph`.
    pub fn with_heat<T>(&self, graph: &Graph, mut change: impl FnMut(&mut Heat) -> T) -> T {
        let known = self.read(graph, |entry| Some(change(&mut entry.heat)));
        known.unwrap_or_else(|| change(&mut lock(&self.0).grow(graph.clone(), weight(graph)).heat))
    }
}

impl Evaluator {
    /// Makes a plan for `gpu` or else the CPU, and caches it. The graph ends at `line`.
    pub(super) fn add_plan(
        &self,
        (graph, symbols): (&Graph, &Symbols),
        line: Option<&'static Line>,
        gpu: Option<&'static Accelerator>,
        how: Preparation,
    ) -> Result<Fitted, Error> {
        let device = gpu.map_or(Device::Cpu, |gpu| gpu.device);
        let (plan, symbols) = stats::count_compiling(|| {
            let (plan, symbols) =
                self.plan((graph, symbols), gpu.map(Accelerator::gpu).transpose()?, device)?;
            Ok::<_, Error>((
                Arc::new(plan.try_map(|kernels| self.prepare(kernels, gpu, how))?),
                symbols,
            ))
        })?;
        stats::count(Counter::Plans, 1);
        let earlier = line
            .and_then(|line| lock(&self.latest).grow(line, weight(graph)).replace(graph.clone()));
        let mut cache = lock(&self.plans.0);
        let Entry { plans, heat } = cache.grow(graph.clone(), weight(graph));
        profile::note(Note::Plan, line, || match plans.iter().any(|plan| plan.0 == device) {
            true => "its sizes are beyond those that its earlier plans were made for".into(),
            false => novelty::describe(graph, earlier.as_ref()),
        });
        plans.insert(0, (device, plan.clone()));
        plans.truncate(MOST_PLANS_A_GRAPH);
        heat.nanoseconds = 0.0;
        Ok((plan, symbols))
    }

    /// A new plan for `gpu` or else the CPU, which errors call `name`, and the values of its symbols.
    pub fn plan(
        &self,
        (graph, symbols): (&Graph, &Symbols),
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
        how: Preparation,
    ) -> Result<Vec<Ready>, Error> {
        let _phase = Phase::Compiling.enter();
        match gpu {
            Some(gpu) => Ok(gpu.prepare(&kernels)?.into_iter().map(Ready::Gpu).collect()),
            None => kernels::prepare(kernels, self.config.cpu(), how)
                .map(|all| all.into_iter().map(Ready::Cpu).collect()),
        }
    }
}
