//! Turns a plan's steps into commands, and its buffers into places.

use super::frame::Frame;
use super::{Assembler, Stored};
use crate::Error;
use crate::evaluate::{Fitted, Ready, Snapshot, bytes, loop_of};
use crate::kernels::Form;
use crate::launch::number_of;
use crate::policy::{Choice, Machine};
use crate::session::Session;
use crate::trace::arena::{NOWHERE, Place, SMALL};
use crate::trace::executable::{Brief, Command, MOST_SLOTS, Segment};
use fusile_compiler::{Argument, Buffer, Plan, Step};
use fusile_ir::graph::{Interest, NodeId, Op};
use fusile_ir::{AxisOrder, DType, View, element_count};
use std::ops::Range;
use std::sync::Arc;

/// A launch of fewer nanoseconds than this is never shared among threads.
const BRIEF: f64 = 3000.0;

impl Assembler {
    pub(super) fn plan(&self, snapshot: &mut Snapshot) -> Result<Fitted, Error> {
        Session::current().evaluator.plan_for(snapshot, self.executable.gpu)
    }

    /// Whether `plan` puts in a lent array's buffer what is no version of that array. A failure would then lose it.
    pub(super) fn misuses_a_loan(
        &self,
        frame: &Frame,
        snapshot: &Snapshot,
        plan: &Plan<Ready>,
    ) -> bool {
        let traced = |node: NodeId| snapshot.bindings[node.index()].traced;
        let stored = |node| frame.stored[traced(node)? as usize].as_ref();
        let mut loans: Vec<(NodeId, usize)> = (snapshot.graph.ids())
            .filter_map(|node| {
                Some((
                    node,
                    self.lent.iter().position(|&x| Some(x) == stored(node).map(|x| x.place))?,
                ))
            })
            .collect();
        plan.steps.iter().flat_map(|step| &step.allocates).any(|allocation| {
            let Some(&(donor, loan)) = loans.iter().find(|loan| Some(loan.0) == allocation.reuses)
            else {
                return false;
            };
            loans.push((allocation.node, loan));
            let Some((new, old)) = traced(allocation.node).zip(traced(donor)) else { return true };
            // The program's first results are the lent arrays' last versions.
            !(frame.succeeds(new, old) || frame.program.results[loan].value() == Some(new))
        })
    }

    /// Adds the commands of a graph of the values of `frame`.
    pub(super) fn segment(
        &mut self,
        frame: &mut Frame,
        snapshot: Snapshot,
        fitted: Fitted,
    ) -> Result<(), Error> {
        let values: Vec<_> = snapshot.bindings.iter().map(|binding| binding.traced).collect();
        let stored =
            |value: &Option<u32>| frame.stored[(*value)? as usize].as_ref().map(|x| x.place);
        let mut origins: Vec<usize> = (0..values.len()).collect();
        for allocation in fitted.0.steps.iter().flat_map(|step| &step.allocates) {
            origins[allocation.node.index()] =
                origins[allocation.reuses.unwrap_or(allocation.node).index()];
        }
        for (node, stored) in self.steps(snapshot, fitted, values.iter().map(stored).collect())? {
            let value = values[node.index()].expect("only the program's values are wanted");
            frame.stored[value as usize] = Some(stored);
            values[origins[node.index()]]
                .into_iter()
                .for_each(|origin| frame.inherit(value, origin));
        }
        values.into_iter().flatten().for_each(|value| self.forget_if_unread(frame, value));
        Ok(())
    }

    /// A row-major copy of an array of this type, in a place of its own.
    pub(super) fn copy(
        &mut self,
        source: &Stored,
        (dtype, shape): (DType, &[usize]),
    ) -> Result<Stored, Error> {
        let (mut snapshot, len) = (Snapshot::default(), element_count(shape));
        let order = AxisOrder::row_major(shape.len());
        if len == 0 {
            return Ok(Stored { place: self.acquire(0), order });
        }
        let input =
            snapshot.add((dtype, shape), || Op::Input(source.order.clone()), &[], Interest::Held);
        let flat =
            View::whole(shape).reshape(&[len]).spelt_out().parameterise(&mut snapshot.symbols);
        snapshot.add((dtype, &[len]), || Op::View(flat), &[input], Interest::Wanted);
        let fitted = self.plan(&mut snapshot)?;
        let (_, copy) = self.steps(snapshot, fitted, vec![Some(source.place), None])?.remove(0);
        Ok(Stored { order, ..copy })
    }

    /// Adds a plan's steps, given the `places` of its inputs. Returns the nodes that are wanted.
    fn steps(
        &mut self,
        mut snapshot: Snapshot,
        (plan, symbols): Fitted,
        mut places: Vec<Option<Place>>,
    ) -> Result<Vec<(NodeId, Stored)>, Error> {
        let graph = std::mem::take(&mut snapshot.graph);
        let graph = self.graphs.get(&graph).cloned().unwrap_or_else(|| Arc::new(graph));
        self.graphs.insert(graph.clone());
        for node in graph.ids() {
            if let Some(table) = snapshot.bindings[node.index()].memory.take() {
                places[node.index()] = Some(self.constant(table, bytes(&graph[node], &symbols))?);
            }
        }
        places.iter().flatten().for_each(|&place| _ = self.hold(place));
        let nodes = snapshot
            .bindings
            .iter()
            .zip(&places)
            .map(|(x, place)| (place.unwrap_or(NOWHERE), x.line))
            .collect();
        let scalars = snapshot.scalars[..].into();
        let (mut segment, mut wanted) =
            (Segment { graph, plan: plan.clone(), symbols, scalars, nodes }, Vec::new());

        for (number, step) in (0..).zip(&plan.steps) {
            for allocation in &step.allocates {
                let (node, graph) = (allocation.node, &segment.graph);
                let place = match allocation.reuses {
                    Some(donor) => self.hold(segment.nodes[donor.index()].0),
                    None => self.acquire(bytes(&graph[node], &segment.symbols)),
                };
                (places[node.index()], segment.nodes[node.index()].0) = (Some(place), place);
                if graph[node].interest == Interest::Wanted {
                    wanted.push((
                        node,
                        Stored { place: self.hold(place), order: allocation.order.clone() },
                    ));
                }
            }
            let brief = self.brief_launches(&segment, step)?.unwrap_or_default();
            let segment = self.executable.segments.len() as u32;
            self.executable.commands.push(Command::Step { segment, step: number, brief });
            step.releases
                .iter()
                .filter_map(|node| places[node.index()].take())
                .for_each(|place| self.release(place));
        }
        places.into_iter().flatten().for_each(|place| self.release(place));
        self.executable.segments.push(segment);
        Ok(wanted)
    }

    /// Adds the launches of `step`, if all are compiled for the CPU and brief.
    fn brief_launches(
        &mut self,
        segment: &Segment,
        step: &Step<Ready>,
    ) -> Result<Option<Range<u32>>, Error> {
        let (symbols, machine) = (&segment.symbols.0, Machine::host()?);
        let size = |buffer| match buffer {
            Buffer::Node(node) => bytes(&segment.graph[node], &segment.symbols),
            Buffer::Partial(number) => step.partials[number].evaluate(symbols) as usize,
        };
        let entry = |pass: &fusile_compiler::Pass<Ready>| {
            let Ready::Cpu(kernel) = &pass.kernel else { return None };
            let Form::Compiled(code) = &kernel.form else { return None };
            let number = |argument| number_of(argument, symbols, &segment.scalars, size);
            let (numbers, shape) = (
                pass.arguments.iter().map(number).collect::<Vec<_>>(),
                loop_of(pass, &segment.symbols),
            );
            let work = shape.work(&kernel.cost, &numbers);
            let is_brief = !work.is_data_dependent()
                && machine.predict(&work, Choice::SERIAL).nanoseconds < BRIEF;
            (is_brief && numbers.len() <= MOST_SLOTS && shape.scratch_bytes <= SMALL)
                .then_some((code.entry, shape))
        };
        let sizes: Vec<usize> =
            (0..step.partials.len()).map(|number| size(Buffer::Partial(number))).collect();
        let entries: Option<Vec<_>> = step.passes.iter().map(entry).collect();
        let Some(entries) =
            entries.filter(|_| step.call.is_none() && sizes.iter().all(|&x| x <= SMALL))
        else {
            return Ok(None);
        };

        let partials: Vec<Place> = sizes.into_iter().map(|bytes| self.acquire(bytes)).collect();
        let first = self.executable.launches.len() as u32;
        for (pass, (entry, shape)) in step.passes.iter().zip(entries) {
            let slot = |argument: &Argument| match *argument {
                Argument::Buffer { buffer: Buffer::Node(node), ref offset } => {
                    (segment.nodes[node.index()].0, offset.evaluate(symbols) as u64)
                }
                Argument::Buffer { buffer: Buffer::Partial(number), ref offset } => {
                    (partials[number], offset.evaluate(symbols) as u64)
                }
                Argument::Scalar { number, part } => {
                    (NOWHERE, segment.scalars[number].parts()[part])
                }
                Argument::Size(ref size) => (NOWHERE, size.evaluate(symbols) as u64),
            };
            let start = self.executable.slots.len() as u32;
            self.executable.slots.extend(pass.arguments.iter().map(slot));
            let scratch =
                if shape.scratch_bytes > 0 { self.acquire(SMALL) } else { self.hold(NOWHERE) };
            let slots = start..self.executable.slots.len() as u32;
            self.executable.launches.push(Brief { entry, slots, units: shape.units, scratch });
            self.release(scratch);
        }
        partials.into_iter().for_each(|place| self.release(place));
        Ok(Some(first..self.executable.launches.len() as u32))
    }
}
