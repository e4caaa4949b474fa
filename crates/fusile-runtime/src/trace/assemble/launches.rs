//! Binds a step's kernels to places, where they are to be launched with no more ado.

use super::Assembler;
use crate::Error;
use crate::evaluate::{Ready, bytes, loop_of};
use crate::kernels::{self, Runnable};
use crate::launch::{Loop, number_of};
use crate::policy::{Choice, Machine};
use crate::trace::arena::{NOWHERE, Place, SMALL};
use crate::trace::executable::{Command, Dispatch, Launch, MOST_SLOTS, Run, Segment};
use fusile_compiler::{Argument, Buffer, Call, Pass, Step, put};
use fusile_ir::{DType, Routine};
use std::sync::Arc;

/// A launch of fewer nanoseconds than this would gain less from threads than it takes to choose and wake them.
const BRIEF: f64 = 6000.0;

/// The most working memory that a brief kernel has. An arena keeps it.
const BRIEF_SCRATCH: usize = 2 << 20;

/// A scatter of up to so many bytes is brief.
const BRIEF_SCATTER: usize = 4096;

/// A GPU's run has about so many launches at most, which bounds the time that a driver takes to record it.
const LONGEST_RUN: usize = 2048;

/// The arguments of `pass`, each as an offset from a place's address.
fn slots(
    segment: &Segment,
    pass: &Pass<Ready>,
    partials: &[Place],
) -> impl Iterator<Item = (Place, u64)> {
    let symbols = &segment.symbols.0;
    pass.arguments.iter().map(move |argument| match *argument {
        Argument::Buffer { buffer: Buffer::Node(node), ref offset } => {
            (segment.place(node), offset.evaluate(symbols) as u64)
        }
        Argument::Buffer { buffer: Buffer::Partial(number), ref offset } => {
            (partials[number], offset.evaluate(symbols) as u64)
        }
        Argument::Scalar { number, part } => (NOWHERE, segment.scalars[number].parts()[part]),
        Argument::Size(ref size) => (NOWHERE, size.evaluate(symbols) as u64),
    })
}

impl Assembler {
    /// Adds the command for the step with this `number`, of the next segment.
    pub(super) fn step(&mut self, segment: &Segment, number: u32) -> Result<(), Error> {
        let (step, first) = (&segment.plan.steps[number as usize], self.executable.launches.len());
        let partials = match &step.call {
            _ if self.executable.gpu.is_some() => self.dispatches(segment, step),
            Some(call) => self.scatter(segment, call).map(|()| Vec::new())?,
            None => self.passes(segment, step)?,
        };
        let launches = first as u32..self.executable.launches.len() as u32;
        let segment = self.executable.segments.len() as u32;
        self.executable.commands.push(Command::Step { segment, step: number, launches });
        partials.into_iter().for_each(|place| self.release(place));
        Ok(())
    }

    /// Adds the launches of `step`, unless one needs more than a call. Returns the places of its partial results.
    fn passes(&mut self, segment: &Segment, step: &Step<Ready>) -> Result<Vec<Place>, Error> {
        let (symbols, machine) = (&segment.symbols.0, Machine::host()?);
        let size = |buffer| match buffer {
            Buffer::Node(node) => bytes(&segment.graph[node], &segment.symbols),
            Buffer::Partial(number) => step.partials[number].evaluate(symbols) as usize,
        };
        let judge = |pass: &Pass<Ready>| {
            let Ready::Cpu(kernel) = &pass.kernel else { unreachable!("it is the CPU's plan") };
            let number = |argument| number_of(argument, symbols, &segment.scalars, size);
            let numbers: Vec<f64> = pass.arguments.iter().map(number).collect();
            let shape = loop_of(pass, &segment.symbols);
            let work = shape.work(&kernel.cost, &numbers);
            let nanoseconds = machine.predict(&work, Choice::SERIAL).nanoseconds;
            let is_brief = kernel.code.is_some()
                && (nanoseconds < BRIEF && !work.is_data_dependent())
                && (numbers.len() <= MOST_SLOTS && shape.scratch_bytes <= BRIEF_SCRATCH);
            (is_brief || self.stands_alone).then(|| (kernel.clone(), shape, nanoseconds))
        };
        let sizes = (0..step.partials.len()).map(|number| size(Buffer::Partial(number)));
        let judged: Option<Vec<_>> = step.passes.iter().map(judge).collect();
        let Some(judged) = judged else { return Ok(Vec::new()) };

        let partials: Vec<Place> = sizes.map(|bytes| self.acquire(bytes)).collect();
        for (pass, (kernel, shape, nanoseconds)) in step.passes.iter().zip(judged) {
            self.launch(kernel, slots(segment, pass, &partials), shape, nanoseconds);
        }
        Ok(partials)
    }

    /// Adds a GPU's `step` to a run, unless it needs more than launches. Returns the places of its partial results.
    fn dispatches(&mut self, segment: &Segment, step: &Step<Ready>) -> Vec<Place> {
        let (symbols, gpu) =
            (&segment.symbols.0, self.executable.gpu.expect("it is a GPU's").backend.gpu());
        let spills =
            |pass: &Pass<Ready>| gpu.slots_by_value(pass.arguments.len()) < pass.arguments.len();
        if step.call.is_some()
            || step.commands().count() > step.passes.len()
            || step.passes.iter().any(spills)
        {
            return Vec::new();
        }
        let partials: Vec<Place> = step
            .partials
            .iter()
            .map(|bytes| self.acquire((bytes.evaluate(symbols) as usize).max(1)))
            .collect();
        let (at, executable) = (self.executable.commands.len(), &mut self.executable);
        let goes_on = |run: &mut Run| run.commands.end == at && run.dispatches.len() < LONGEST_RUN;
        let mut run = executable.runs.pop_if(goes_on).unwrap_or(Run {
            commands: at..at,
            dispatches: Vec::new(),
            places: Default::default(),
        });
        run.commands.end += 1;
        for pass in &step.passes {
            let Ready::Gpu(code) = &pass.kernel else { unreachable!("it is a GPU's plan") };
            let first = executable.slots.len();
            executable.slots.extend(slots(segment, pass, &partials));
            run.places.extend(
                executable.slots[first..].iter().map(|slot| slot.0).filter(|&x| x != NOWHERE),
            );
            let (groups, slots) =
                (pass.units.evaluate(symbols) as u64, first as u32..executable.slots.len() as u32);
            run.dispatches.push(Dispatch { code: code.clone(), groups, slots });
        }
        executable.runs.push(run);
        partials
    }

    /// Adds a launch for `call`, if that writes a few rows in place, as `x[i] = y` does in a loop.
    fn scatter(&mut self, segment: &Segment, call: &Call) -> Result<(), Error> {
        let (&Routine::Scatter { axes, combine: None }, &[target, indices, values]) =
            (&call.routine, &call.operands[..])
        else {
            return Ok(());
        };
        let size = |node| bytes(&segment.graph[node], &segment.symbols);
        let rows: usize = segment.shape(target)[..axes.into()].iter().product();
        let (count, row) = (size(indices) / size_of::<i64>(), size(target) / rows);
        if count * row > BRIEF_SCATTER || segment.place(target) != segment.place(call.results[0]) {
            return Ok(());
        }
        let words = [DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64];
        let word = words[segment.graph[target].dtype.real().size().ilog2() as usize];
        let (cpu, how) = (self.session.config().cpu(), self.session.evaluator.preparation());
        let kernel = kernels::prepare(vec![put(word)], cpu, how)?.remove(0);
        if kernel.code.is_some() {
            let (width, is_for_all) = (row / word.size(), size(values) == row);
            let buffers = [target, indices, values].map(|node| (segment.place(node), 0));
            let sizes = [count, rows, width, if is_for_all { 0 } else { width }];
            let slots = buffers.into_iter().chain(sizes.map(|size| (NOWHERE, size as u64)));
            self.launch(kernel, slots, Loop { units: 1, grain: 1, scratch_bytes: 0 }, 0.0);
        }
        Ok(())
    }

    fn launch(
        &mut self,
        kernel: Arc<Runnable>,
        slots: impl Iterator<Item = (Place, u64)>,
        shape: Loop,
        nanoseconds: f64,
    ) {
        let start = self.executable.slots.len() as u32;
        self.executable.slots.extend(slots);
        let slots = start..self.executable.slots.len() as u32;
        let needs_scratch = shape.scratch_bytes > 0 && !self.stands_alone;
        let scratch = if needs_scratch { self.scratch(shape.scratch_bytes) } else { NOWHERE };
        self.executable.launches.push(Launch { kernel, slots, shape, nanoseconds, scratch });
    }

    /// The one place in which brief kernels work, with room for so many `bytes`.
    fn scratch(&mut self, bytes: usize) -> Place {
        if self.scratch == NOWHERE {
            self.scratch = self.outside(SMALL);
            self.executable.kept.push(self.scratch);
        }
        let size = &mut self.executable.sizes[self.scratch as usize];
        *size = bytes.max(*size);
        self.scratch
    }
}
