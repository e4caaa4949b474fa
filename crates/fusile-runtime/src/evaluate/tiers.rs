//! Chooses between the interpreter and compiled code, for a graph on the CPU.
//!
//! Compiling costs tens of milliseconds and most graphs never take that long in all, so a graph is
//! interpreted until it has earned a plan. That is rent against buying, judged by estimates and not by the
//! clock:
//!
//! - If one run would outlast compiling, it is compiled first.
//! - With a core to spare, compiling costs the program little. It starts in the [background] as soon as the
//!   graph has [recurred for a while](HOT), and the first evaluation after that finds the plan.
//! - With one thread, it is compiled once it has been interpreted for as long as compiling takes.
//!
//! So a program whose graphs keep changing compiles nothing, whatever changes in them.

use super::Evaluator;
use super::plans::{Fitted, Heat};
use super::script::Script;
use super::snapshot::Snapshot;
use crate::config::Tier;
use crate::embedding::unlocked;
use crate::kernels::Preparation;
use crate::profile::Phase;
use crate::{Device, Error, background, jit, num_threads};
use std::hash::{BuildHasher, RandomState};

/// The nanoseconds to plan and compile a graph: to load LLVM and for a first kernel, and for each node.
const TO_COMPILE: [f64; 2] = [20e6, 0.4e6];

/// The nanoseconds in the interpreter after which a graph is compiled in the background.
const HOT: f64 = 1e6;

/// What runs a graph.
pub enum Engine {
    Plan(Fitted),
    Script(Box<Script>),
}

impl Evaluator {
    #[inline]
    pub(super) fn engine_for(&'static self, snapshot: &Snapshot) -> Result<Engine, Error> {
        let tier = match self.config.tier()? {
            Tier::Random if RandomState::new().hash_one(()) & 1 == 0 => Tier::Compiled,
            Tier::Random => Tier::Interpreted,
            tier => tier,
        };
        let cached = || self.plans.find(&snapshot.graph, &snapshot.symbols, Device::Cpu);
        if let Some(plan) = (tier != Tier::Interpreted).then(cached).flatten() {
            return Ok(Engine::Plan(plan));
        }
        let script = || Script::of(snapshot, self.config.orders()).map(Box::new);
        match (tier != Tier::Compiled).then(script).flatten() {
            Some(script) if tier == Tier::Interpreted || !self.is_due(snapshot, &script)? => {
                return Ok(Engine::Script(script));
            }
            _ => {}
        }
        let add_plan = |how| {
            unlocked(|| {
                self.add_plan((&snapshot.graph, &snapshot.symbols), snapshot.last_line(), None, how)
            })
        };
        let how =
            if self.config.interpret { Preparation::Interpreted } else { Preparation::Compiled };
        match cached().map_or_else(|| add_plan(how), Ok) {
            // There is no LLVM, or no memory for it.
            Err(error @ (Error::Device(_) | Error::OutOfMemory { .. })) => {
                self.plans.with_heat(&snapshot.graph, |heat| heat.has_failed = true);
                match script() {
                    Some(script) => Ok(Engine::Script(script)),
                    None if jit::absence().is_some() => {
                        add_plan(Preparation::Interpreted).map(Engine::Plan)
                    }
                    None => Err(error),
                }
            }
            outcome => outcome.map(Engine::Plan),
        }
    }

    /// Notes a run of `script`, and returns whether its graph should be compiled now instead.
    fn is_due(&'static self, snapshot: &Snapshot, script: &Script) -> Result<bool, Error> {
        let Snapshot { graph, symbols, .. } = snapshot;
        let (threads, to_compile) =
            (num_threads()?, TO_COMPILE[0] + TO_COMPILE[1] * graph.nodes.len() as f64);
        let nanoseconds = script.nanoseconds / (threads as f64).sqrt();
        Ok(self.plans.with_heat(graph, |heat: &mut Heat| {
            // Most graphs never run again, and compiling one would take a core from its only run.
            let has_recurred = heat.nanoseconds > 0.0;
            heat.nanoseconds += nanoseconds;
            if heat.has_failed || heat.job.is_open() {
                return false;
            }
            if nanoseconds >= to_compile || threads == 1 {
                return heat.nanoseconds >= to_compile;
            }
            if has_recurred && heat.nanoseconds >= HOT {
                let (graph, symbols, line) = (graph.clone(), symbols.clone(), snapshot.last_line());
                heat.job = background::submit(move || {
                    let _phase = Phase::Background.enter();
                    let outcome =
                        self.add_plan((&graph, &symbols), line, None, Preparation::InBackground);
                    let has_failed = outcome.is_err_and(|error| error != Error::Interrupted);
                    self.plans.with_heat(&graph, |heat| heat.has_failed = has_failed);
                });
            }
            false
        }))
    }
}
