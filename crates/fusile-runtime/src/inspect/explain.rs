//! A plan in words, and as assembly.

use super::plan;
use crate::evaluate::{Walk, bytes, lines_of, loop_of};
use crate::kernels::compiling;
use crate::launch::number_of;
use crate::policy::Machine;
use crate::record::{Lazy, device_for};
use crate::session::Session;
use crate::{Error, jit, threads};
use fusile_compiler::{Argument, Buffer, Forecast, Gpu, KernelCost, Pass, Step, counted, dump};
use fusile_ir::Scalar;
use fusile_ir::graph::Symbols;
use fusile_ir::kernel::simulate::address;
use fusile_ir::kernel::{Kernel, verify};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::fmt;

const UNCOMPILED: &str = "kernels that are not in the cache will be interpreted, which is slower";

const SHARING: &str = "sharing stopped a fusion: work that reads or writes memory which another \
    library can write is done at its line.\nDrop the other library's arrays, or work on a copy.";

/// A plan, in words: its kernels, why each ends where it does, and how it is run.
///
/// Print it with `{}`, or with `{:#}` to see the graph, the loop nests after each pass, and
/// each kernel's code as well.
#[derive(Clone)]
pub struct Explanation {
    pub(crate) kernels: usize,
    pub(crate) text: String,
    pub(crate) code: String,
}

impl Explanation {
    /// How many kernels the plan launches.
    pub fn kernels(&self) -> usize {
        self.kernels
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())?;
        if f.alternate() { f.write_str(&self.code) } else { Ok(()) }
    }
}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

/// How `roots` would be computed together.
pub fn explain(roots: &[&Lazy]) -> Result<Explanation, Error> {
    let device = device_for(roots)?;
    let gpu = device.open()?.map(|gpu| gpu.gpu()).transpose()?;
    let (is_cut_by_sharing, machine) = (is_cut_by_sharing(roots), Machine::host()?);
    let (snapshot, plan, symbols) = plan(roots, gpu, device)?;
    // The passes of a sort launch the same few kernels again and again.
    let mut usages = FxHashMap::default();
    for pass in plan.steps.iter().flat_map(|step| &step.passes) {
        if let (Some(gpu), Entry::Vacant(entry)) = (&gpu, usages.entry(&pass.kernel)) {
            entry.insert(describe_usage(gpu, &pass.kernel)?);
        }
    }
    let cost = |step: &Step, pass: &Pass| {
        let bytes = |buffer| match buffer {
            Buffer::Node(node) => bytes(&snapshot.graph[node], &symbols),
            Buffer::Partial(at) => step.partials[at].evaluate(&symbols.0) as usize,
        };
        let number = |argument| number_of(argument, &symbols.0, &snapshot.scalars, bytes);
        let numbers: Vec<f64> = pass.arguments.iter().map(number).collect();
        if let Some(gpu) = &gpu {
            let groups = pass.units.evaluate(&symbols.0);
            let forecast = forecast(gpu, pass, &numbers, (&symbols, &snapshot.scalars));
            return describe_launch(gpu, &pass.kernel, groups) + &usages[&pass.kernel] + &forecast;
        }
        let cost = KernelCost::of(&pass.kernel, Session::current().config().cpu());
        threads::describe(&loop_of(pass, &symbols).work(&cost, &numbers), &machine)
    };
    let evaluator = &Session::current().evaluator;
    let (processor, tuning) = (evaluator.processor(gpu), evaluator.config.tuning());
    let stages = || dump(&snapshot.graph, &snapshot.symbols, &processor, tuning);
    let (mut text, mut code) = (String::new(), format!("\n\n{}", compiling(stages)?.trim_end()));
    plan.explain(
        &mut text,
        &snapshot.graph,
        &symbols,
        (device, gpu.map(|x| x.target)),
        cost,
        |nodes| lines_of(&snapshot.bindings, nodes),
    )
    .expect("a string takes any text");
    if let Some(reason) = gpu.is_none().then(jit::absence).flatten() {
        text = format!("{}\n{UNCOMPILED}: {reason}", text.trim_end());
    }
    if is_cut_by_sharing {
        text = format!("{}\n{SHARING}", text.trim_end());
    }
    for (number, step) in plan.steps.iter().enumerate() {
        code.extend(
            step.passes.iter().map(|pass| format!("\n\nkernel {}: {}", number + 1, pass.kernel)),
        );
    }
    Ok(Explanation { kernels: plan.steps.len(), text, code })
}

/// Whether `roots`, or what they read, was computed or read at its line because of shared memory.
fn is_cut_by_sharing(roots: &[&Lazy]) -> bool {
    let roots: Vec<_> = roots.iter().map(|root| &*root.0).collect();
    let walk = Walk::from(&roots);
    let mut nodes = roots.iter().copied().chain(walk.visits.iter().map(|visit| &visit.node));
    nodes.any(|node| node.is_cut_by_sharing())
}

/// The line that says how `groups` workgroups of `kernel` are launched.
fn describe_launch(gpu: &Gpu, kernel: &Kernel, groups: i64) -> String {
    let workgroup = kernel.workgroup.as_ref().expect("it is for a GPU");
    let spilled = kernel.slots.len() - gpu.slots_by_value(kernel.slots.len());
    format!(
        "  launch    {} of {} threads, sharing {} bytes; {} argument bytes spilled\n",
        counted(groups as usize, "workgroup"),
        workgroup.threads,
        workgroup.shared_bytes(),
        8 * spilled
    )
}

/// The line that says how long `pass` would take. Among the `numbers` of its slots are its buffers' bytes.
fn forecast(
    gpu: &Gpu,
    pass: &Pass,
    numbers: &[f64],
    (symbols, scalars): (&Symbols, &[Scalar]),
) -> String {
    let mut buffers: Vec<(Buffer, f64)> = Vec::new();
    let word = |(argument, &bytes): (&Argument, &f64)| match *argument {
        Argument::Buffer { buffer, ref offset } => {
            let known = buffers.iter().position(|known| known.0 == buffer);
            buffers.extend(known.is_none().then_some((buffer, bytes)));
            address(known.unwrap_or(buffers.len() - 1), offset.evaluate(&symbols.0))
        }
        Argument::Scalar { number, part } => scalars[number].parts()[part],
        Argument::Size(ref size) => size.evaluate(&symbols.0) as u64,
    };
    let block: Vec<u64> = pass.arguments.iter().zip(numbers).map(word).collect();
    let (groups, bytes) =
        (pass.units.evaluate(&symbols.0) as u64, buffers.iter().map(|x| x.1).sum());
    let Some(Forecast { seconds, bound, counts }) =
        Forecast::of(&pass.kernel, gpu, groups, &block, bytes)
    else {
        return String::new();
    };
    format!(
        "  estimate  {} on {}, bound by {bound}; a workgroup issues {} instructions and moves {} sectors, \
         with {} bytes in flight a thread\n",
        crate::profile::Nanoseconds(seconds * 1e9),
        gpu.target.rates().model,
        counts.instructions,
        counts.sectors,
        counts.loaded_bytes / counts.round_trips.max(1)
    )
}

/// The line that says what `kernel` takes of a core, if it can be assembled here.
fn describe_usage(gpu: &Gpu, kernel: &Kernel) -> Result<String, Error> {
    if gpu.target.vendor().is_none() {
        return Ok(String::new());
    }
    verify(kernel).map_err(Error::Compiler)?;
    let Some(usage) = jit::usage(&jit::assemble(kernel, gpu.target)?, gpu.target)? else {
        return Ok(
            "  takes     registers that only NVIDIA's ptxas can count: set FUSILE_PTXAS\n".into()
        );
    };
    let [waves, most] = usage.occupancy(gpu, kernel.workgroup.as_ref().expect("it is for a GPU"));
    Ok(format!(
        "  takes     {}, {}, {} scratch bytes; occupancy {waves} of {most} waves\n",
        counted(usage.registers, "register"),
        counted(usage.spills, "spill"),
        usage.scratch_bytes
    ))
}

/// The assembly of each pass that would compute `roots`: for their GPU, which LLVM compiles for, or
/// else for the CPU that the session names.
pub fn assembly(roots: &[&Lazy]) -> Result<Vec<String>, Error> {
    let device = device_for(roots)?;
    let gpu = device.open()?.map(|gpu| gpu.gpu()).transpose()?;
    let (_snapshot, plan, _) = plan(roots, gpu, device)?;
    let print = |Pass { kernel, .. }: &Pass| {
        verify(kernel).map_err(Error::Compiler)?;
        match gpu {
            Some(gpu) => jit::gpu_assembly(kernel, gpu.target),
            None => jit::assembly(kernel, Session::current().config().cpu()),
        }
    };
    plan.steps.iter().flat_map(|step| &step.passes).map(print).collect()
}
