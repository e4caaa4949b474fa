//! Computes pending nodes: [walks](walk) them, takes a [snapshot] of them as a graph, finds its
//! [plan](plans), and [executes](execute) that. Until a graph [has earned](tiers) a plan for the CPU, a
//! [script] interprets it.
//!
//! Which nodes to compute, and when, is for the caller to say.

mod cpu_step;
mod environment;
mod execute;
mod gpu_step;
mod novelty;
mod plans;
mod script;
mod snapshot;
mod step;
mod tables;
mod tiers;
mod walk;

pub use cpu_step::loop_of;
pub use environment::{Buffers, Environment, Ready, bytes};
pub use plans::Fitted;
pub use snapshot::{Snapshot, lines_of};
pub use step::run_step;
pub use walk::{Visit, Walk, is_being_computed, wait_for_other_threads};

use crate::cache::Cache;
use crate::config::Config;
use crate::embedding::{Line, unlocked};
use crate::gpu::Accelerator;
use crate::kernels::Preparation;
use crate::{Device, Error, jit};
use fusile_compiler::{Gpu, Processor};
use fusile_ir::graph::Graph;
use std::sync::Mutex;
use tiers::Engine;

/// Work on so few elements keeps the interpreter's lock, which could take far longer to get back.
const BRIEF: usize = 16 << 10;

/// A configuration, and the caches whose contents depend on it.
pub struct Evaluator {
    pub config: Config,
    plans: plans::Plans,
    /// The graph that was last planned for each line, to tell a profile what has changed.
    latest: Mutex<Cache<&'static Line, Option<Graph>>>,
    pub tables: tables::Tables,
}

impl Evaluator {
    pub const fn new(config: Config) -> Evaluator {
        Evaluator {
            config,
            plans: plans::Plans::new(),
            latest: Mutex::new(Cache::new(plans::CAPACITY)),
            tables: tables::Tables::new(),
        }
    }

    /// What plans are made for: `gpu`, or else the CPU.
    pub fn processor(&self, gpu: Option<Gpu>) -> Processor {
        gpu.map_or_else(|| Processor::Cpu(*self.config.cpu()), Processor::Gpu)
    }

    /// [Decomposes](Snapshot::decompose) a graph, and binds its tables.
    pub fn decompose(
        &self,
        snapshot: &mut Snapshot,
        gpu: Option<&'static Accelerator>,
    ) -> Result<(), Error> {
        let device = gpu.map_or(Device::Cpu, |gpu| gpu.device);
        let gpu = gpu.map(Accelerator::gpu).transpose()?;
        for (input, roots, dtype) in snapshot.decompose(gpu.as_ref(), self.config.tuning()) {
            snapshot.bindings[input.index()].memory = Some(self.tables.get(roots, dtype, device)?);
        }
        Ok(())
    }

    /// How the CPU's kernels are made ready, when they cannot wait.
    pub fn preparation(&self) -> Preparation {
        let interprets = self.config.interpret || jit::absence().is_some();
        if interprets { Preparation::Interpreted } else { Preparation::Compiled }
    }

    /// A plan for `gpu` or else the CPU, however cold its graph. That is first given the device's form.
    pub fn plan_for(
        &self,
        snapshot: &mut Snapshot,
        gpu: Option<&'static Accelerator>,
    ) -> Result<Fitted, Error> {
        let device = gpu.map_or(Device::Cpu, |gpu| gpu.device);
        if gpu.is_some() {
            self.decompose(snapshot, gpu)?;
        }
        let (graph, symbols) = (&snapshot.graph, &snapshot.symbols);
        let add_plan = || {
            let how = gpu.map_or_else(|| self.preparation(), |_| Preparation::Compiled);
            self.add_plan((graph, symbols), snapshot.last_line(), gpu, how)
        };
        self.plans.find(graph, symbols, device).map_or_else(add_plan, Ok)
    }

    /// Computes the roots of `walk` on `device`, or has a GPU start to. After a failure, what was
    /// not computed is still pending.
    #[inline]
    pub fn run(&'static self, walk: Walk, device: Device) -> Result<(), Error> {
        let mut snapshot = Snapshot::take(walk);
        if snapshot.graph.nodes.is_empty() {
            // Another thread has just computed them.
            return Ok(());
        }
        let is_brief = device == Device::Cpu && snapshot.elements <= BRIEF;
        let mut run = || {
            let Some(gpu) = device.open()? else {
                return match self.engine_for(&snapshot)? {
                    Engine::Plan((plan, symbols)) => {
                        execute::run(&plan, &symbols, &mut snapshot, None)
                    }
                    Engine::Script(script) => script.run(&mut snapshot),
                };
            };
            let (plan, symbols) = self.plan_for(&mut snapshot, Some(gpu))?;
            execute::run(&plan, &symbols, &mut snapshot, Some(gpu))
        };
        if is_brief { run() } else { unlocked(run) }
    }
}
