//! Binds a step's kernels to places, where they are to be launched with no more ado.

use super::Assembler;
use crate::Error;
use crate::evaluate::{Ready, bytes, loop_of};
use crate::kernels::{self, Runnable};
use crate::launch::{Loop, number_of};
use crate::policy::{Choice, Machine};
use crate::trace::arena::{NOWHERE, Place, SMALL};
use crate::trace::executable::{Command, Launch, MOST_SLOTS, Segment};
use fusile_compiler::{Argument, Buffer, Call, Pass, Step, put};
use fusile_ir::{DType, Routine};
use std::sync::Arc;

/// A launch of fewer nanoseconds than this is never shared among threads.
const BRIEF: f64 = 3000.0;

/// A scatter of up to so many bytes is brief.
const BRIEF_SCATTER: usize = 4096;

impl Assembler {
    /// Adds the command for the step with this `number`, of the next segment.
    pub(super) fn step(&mut self, segment: &Segment, number: u32) -> Result<(), Error> {
        let (step, first) = (&segment.plan.steps[number as usize], self.executable.launches.len());
        let partials = match &step.call {
            _ if self.executable.gpu.is_some() => Vec::new(),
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
                && (numbers.len() <= MOST_SLOTS && shape.scratch_bytes <= SMALL);
            (is_brief || self.stands_alone).then(|| (kernel.clone(), shape, nanoseconds))
        };
        let sizes = (0..step.partials.len()).map(|number| size(Buffer::Partial(number)));
        let judged: Option<Vec<_>> = step.passes.iter().map(judge).collect();
        let Some(judged) = judged else { return Ok(Vec::new()) };

        let partials: Vec<Place> = sizes.map(|bytes| self.acquire(bytes)).collect();
        for (pass, (kernel, shape, nanoseconds)) in step.passes.iter().zip(judged) {
            let slot = |argument: &Argument| match *argument {
                Argument::Buffer { buffer: Buffer::Node(node), ref offset } => {
                    (segment.place(node), offset.evaluate(symbols) as u64)
                }
                Argument::Buffer { buffer: Buffer::Partial(number), ref offset } => {
                    (partials[number], offset.evaluate(symbols) as u64)
                }
                Argument::Scalar { number, part } => {
                    (NOWHERE, segment.scalars[number].parts()[part])
                }
                Argument::Size(ref size) => (NOWHERE, size.evaluate(symbols) as u64),
            };
            self.launch(kernel, pass.arguments.iter().map(slot), shape, nanoseconds);
        }
        Ok(partials)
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
        let scratch = if needs_scratch { self.acquire(SMALL) } else { self.hold(NOWHERE) };
        self.executable.launches.push(Launch { kernel, slots, shape, nanoseconds, scratch });
        self.release(scratch);
    }
}
