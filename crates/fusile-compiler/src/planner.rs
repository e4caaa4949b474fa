//! The compiler from top to bottom: fusion, buffer assignment, and a schedule for each kernel.

use crate::fuse::{self, Effect};
use crate::nest::Buffer;
use crate::plan::{Account, Call, Plan, Step};
use crate::schedule::Schedule;
use crate::size::Sizes;
use crate::{Processor, Tuning, buffers, cpu, gpu, user};
use fusile_ir::Routine;
use fusile_ir::graph::{Graph, Symbols};

/// Plans `graph`, for symbols like these.
pub fn plan(graph: &Graph, symbols: &Symbols, processor: &Processor, tuning: &Tuning) -> Plan {
    let sizes = Sizes::new(symbols);
    let fusion = fuse::fuse(graph, &sizes, tuning.fusion(processor));
    let lifetimes = buffers::assign(graph, &fusion);
    let steps = fusion.kernels.into_iter().zip(lifetimes).map(|(kernel, lifetimes)| {
        let is_in_place = lifetimes.allocates.iter().any(|x| x.reuses.is_some());
        let fresh = lifetimes
            .allocates
            .iter()
            .filter(|x| x.reuses.is_none() && kernel.effect == Effect::Fills);
        let fresh: Vec<Buffer> = fresh.map(|allocation| Buffer::Node(allocation.node)).collect();
        let account = Account::of(&kernel, graph);
        let (schedule, call) = match (processor, kernel.call) {
            (_, Some(ref call @ Call { routine: Routine::User(ref launch), .. })) => {
                (user::schedule(launch, call, graph, &sizes), None)
            }
            (Processor::Cpu(cpu), None) => {
                (cpu::schedule(kernel.nest, &fresh, cpu, &tuning.cpu), None)
            }
            (Processor::Cpu(_), call) => (Schedule::default(), call),
            (Processor::Gpu(gpu), call) => {
                let context = gpu::Context {
                    gpu,
                    tuning: &tuning.gpu,
                    graph,
                    shapes: &fusion.shapes,
                    is_in_place,
                };
                (gpu::schedule_step(kernel.nest, call.as_ref(), context), None)
            }
        };
        Step {
            allocates: lifetimes.allocates,
            partials: schedule.partials.into_iter().map(|bytes| sizes.polynomial(bytes)).collect(),
            passes: schedule.passes,
            call,
            completes: lifetimes.completes,
            releases: lifetimes.releases,
            account,
        }
    });
    Plan { steps: steps.collect(), guards: sizes.guards() }
}
