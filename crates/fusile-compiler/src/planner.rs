//! The compiler from top to bottom: fusion, buffer assignment, and a schedule for each kernel.

use crate::buffers::Lifetimes;
use crate::fuse::{self, Effect};
use crate::nest::Buffer;
use crate::plan::{Account, Call, Plan, Step};
use crate::schedule::Schedule;
use crate::size::Sizes;
use crate::{Processor, Tuning, buffers, cpu, gpu, pair, user};
use fusile_ir::Routine;
use fusile_ir::graph::{Graph, Symbols};

/// Plans `graph`, for symbols like these.
///
/// # Panics
/// Under debug assertions, if the graph is [malformed](Graph::verify), or a pass breaks a nest.
pub fn plan(graph: &Graph, symbols: &Symbols, processor: &Processor, tuning: &Tuning) -> Plan {
    compile(graph, symbols, processor, tuning, None)
}

/// How [`plan`] gets there: the graph, and then each kernel's nest after fusion and after each pass
/// that changes it.
pub fn dump(graph: &Graph, symbols: &Symbols, processor: &Processor, tuning: &Tuning) -> String {
    let mut text = format!("graph:\n{}", graph.display(symbols));
    compile(graph, symbols, processor, tuning, Some(&mut text));
    text
}

fn compile(
    graph: &Graph,
    symbols: &Symbols,
    processor: &Processor,
    tuning: &Tuning,
    mut dump: Option<&mut String>,
) -> Plan {
    if cfg!(debug_assertions)
        && let Err(fault) = graph.verify(symbols)
    {
        panic!("the graph is malformed: {fault}\n{}", graph.display(symbols));
    }
    let sizes = Sizes::new(symbols);
    let mut fusion = fuse::fuse(graph, &sizes, &tuning.fusion(processor));
    let rides = match processor {
        Processor::Cpu(_) => pair::pair_kernels(&mut fusion.kernels, &tuning.cpu),
        Processor::Gpu(_) => vec![false; fusion.kernels.len()],
    };
    let lifetimes = buffers::assign(graph, &fusion);

    let mut kernels = fusion.kernels.into_iter().zip(lifetimes).zip(rides);
    let steps = std::iter::from_fn(|| {
        let (mut lifetimes, mut account) = (Lifetimes::default(), Account::default());
        let mut out = Schedule { dump: dump.as_deref_mut(), ..Schedule::default() };
        let (mut nests, mut fresh) = (Vec::new(), Vec::new());
        let kernel = loop {
            let ((kernel, own), is_rider) = kernels.next()?;
            let fills = kernel.effect == Effect::Fills;
            let filled = own.allocates.iter().filter(|x| fills && x.reuses.is_none());
            fresh.extend(filled.map(|x| Buffer::Node(x.node)));
            lifetimes.extend(own);
            account.add(&kernel, graph);
            out.inspect("fuse", kernel.call.is_none().then_some(&kernel.nest));
            if !is_rider {
                break kernel;
            }
            nests.push(kernel.nest);
        };
        let Lifetimes { allocates, completes, releases } = lifetimes;
        let mut cpu_call = None;
        match (processor, kernel.call) {
            (_, Some(ref call @ Call { routine: Routine::User(ref launch), .. })) => {
                out.passes.push(user::schedule(launch, call, graph, &sizes));
            }
            (Processor::Cpu(_), Some(call)) => cpu_call = Some(call),
            (Processor::Cpu(cpu), None) => {
                nests.push(kernel.nest);
                cpu::schedule(nests, &fresh, cpu, &tuning.cpu, &mut out);
            }
            (Processor::Gpu(gpu), call) => {
                let is_in_place = allocates.iter().any(|x| x.reuses.is_some());
                let (tuning, shapes) = (&tuning.gpu, &fusion.shapes);
                let context = gpu::Context { gpu, tuning, graph, shapes, is_in_place };
                match call {
                    Some(call) if gpu::visits_host(&call, &sizes, context) => cpu_call = Some(call),
                    Some(call) => gpu::schedule_call(&call, &sizes, &mut out, context),
                    None => gpu::schedule(kernel.nest, &mut out, context),
                }
            }
        }
        Some(Step {
            allocates,
            partials: out.partials.into_iter().map(|bytes| sizes.polynomial(bytes)).collect(),
            passes: out.passes,
            library_calls: out.library_calls,
            call: cpu_call,
            completes,
            releases,
            account: Account { rewrites: out.rewrites, ..account },
        })
    });
    Plan { steps: steps.collect(), guards: sizes.guards() }
}
