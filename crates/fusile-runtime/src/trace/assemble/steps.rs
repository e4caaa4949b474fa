//! Turns a plan's steps into commands, and its buffers into places.

use super::frame::Frame;
use super::{Assembler, Stored};
use crate::Error;
use crate::evaluate::{Fitted, Ready, Snapshot, bytes};
use crate::trace::arena::{NOWHERE, Place};
use crate::trace::executable::Segment;
use fusile_compiler::Plan;
use fusile_ir::graph::{Graph, Interest, NodeId, Op};
use fusile_ir::{AxisOrder, DType, Routine, View, element_count};
use std::sync::Arc;

impl Assembler {
    pub(super) fn plan(&self, snapshot: &mut Snapshot) -> Result<Fitted, Error> {
        if self.stands_alone {
            self.session.evaluator.decompose(snapshot, None)?;
        }
        self.session.evaluator.plan_for(snapshot, self.executable.gpu)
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
            can_fail(&snapshot.graph, allocation.node)
                || !(frame.succeeds(new, old) || frame.program.results[loan].value() == Some(new))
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
                let is_partial =
                    matches!(graph[node].op, Op::Update(_) | Op::Call(Routine::Scatter { .. }, _))
                        && graph[node].operands.first().copied() == allocation.reuses;
                self.rewritten.extend(Some(place).filter(|x| !is_partial && self.lent.contains(x)));
                (places[node.index()], segment.nodes[node.index()].0) = (Some(place), place);
                if graph[node].interest == Interest::Wanted {
                    wanted.push((
                        node,
                        Stored { place: self.hold(place), order: allocation.order.clone() },
                    ));
                }
            }
            self.step(&segment, number)?;
            step.releases
                .iter()
                .filter_map(|node| places[node.index()].take())
                .for_each(|place| self.release(place));
        }
        places.into_iter().flatten().for_each(|place| self.release(place));
        self.executable.segments.push(segment);
        Ok(wanted)
    }
}

/// Whether `node` is a result of a user's kernel that checks its indices, and so may stop part of the way.
fn can_fail(graph: &Graph, node: NodeId) -> bool {
    match &graph[node].op {
        Op::Result(_) => can_fail(graph, graph[node].operands[0]),
        op => matches!(op, Op::Call(Routine::User(launch), _) if launch.code.can_fail),
    }
}
