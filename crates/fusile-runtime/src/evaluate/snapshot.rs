//! The pending work behind some roots, as a graph and the things that its numbers stand for.

use super::keep::{self, Occasion};
use super::walk::{Claim, Visit, Walk};
use crate::lazy::node;
use crate::storage::Storage;
use crate::{Error, Lazy, lock};
use fusile_ir::graph::{Graph, Interest, Map, Node, NodeId, Op, Symbols};
use fusile_ir::{Coordinate, DType, Elementwise, Scalar, View};
use smallvec::SmallVec;

/// What a node of the graph stands for.
#[derive(Default)]
pub struct Binding {
    /// Its elements, while the plan needs them.
    pub memory: Option<Storage>,
    /// The value, if it is pending.
    pub pending: Option<Lazy>,
}

pub struct Snapshot {
    pub graph: Graph,
    pub symbols: Symbols,
    pub scalars: SmallVec<[Scalar; 8]>,
    pub bindings: Vec<Binding>,
    /// How many its nodes have in all.
    pub elements: usize,
    _claim: Option<Claim>,
}

impl Snapshot {
    #[inline(always)]
    pub fn take(occasion: Occasion, roots: &[&Lazy]) -> Result<Snapshot, Error> {
        if roots.iter().any(|root| root.is_symbolic()) {
            return Err(Error::Symbolic);
        }
        let mut walk = Walk::from(roots);
        if occasion != Occasion::Explain {
            keep::map_zeros(&walk)?;
        }
        keep::add_roots(&mut walk, occasion);
        let visits = &walk.visits;
        let mut snapshot = Snapshot {
            graph: Graph { nodes: Vec::with_capacity(2 * visits.len()) },
            symbols: Symbols::default(),
            scalars: SmallVec::new(),
            bindings: Vec::with_capacity(2 * visits.len()),
            elements: 0,
            _claim: None,
        };
        let mut ids: SmallVec<[Option<NodeId>; 16]> = SmallVec::from_elem(None, visits.len());
        let mut operands = SmallVec::<[NodeId; 4]>::new();
        for &at in &keep::pending_in_order(&walk) {
            let visit = &visits[at];
            let links = lock(&visit.node.0.links);
            let pending = links.pending.as_ref().expect("it is claimed");
            let mut arrays = visit.operands.iter();
            operands.clear();
            for operand in &pending.operands {
                // Inputs are numbered as they are first read, which is the same every time round a loop.
                operands.push(match operand.known_scalar() {
                    Some(value) => snapshot.add_scalar(operand, value),
                    None => {
                        let at = *arrays.next().expect("the walk visited it");
                        *ids[at].get_or_insert_with(|| snapshot.add_input(&visits[at]))
                    }
                });
            }
            if let node::Op::Call(_) = pending.op {
                for (id, operand) in operands.iter_mut().zip(&pending.operands) {
                    *id = snapshot.in_row_major(*id, operand);
                }
            }
            snapshot.elements = snapshot.elements.saturating_add(visit.node.size());
            let interest = if visit.is_root { Interest::Wanted } else { interest(visit.is_held()) };
            let id = match pending.op {
                node::Op::Elementwise(op) => {
                    snapshot.add(&visit.node, || Op::Elementwise(op), &operands, interest)
                }
                _ => {
                    let op = snapshot.op(&pending.op);
                    snapshot.add(&visit.node, || op, &operands, interest)
                }
            };
            ids[at] = Some(id);
        }
        let (claim, visits) = walk.claim();
        for (Visit { node, .. }, id) in visits.into_iter().zip(&ids) {
            if !node.is_computed() {
                snapshot.bindings[id.expect("it was pending").index()].pending = Some(node);
            }
        }
        snapshot._claim = Some(claim);
        Ok(snapshot)
    }

    /// The node is filled in where it lies, since moving one that has just been written stalls the processor.
    #[inline(always)]
    fn add(
        &mut self,
        like: &Lazy,
        op: impl FnOnce() -> Op,
        operands: &[NodeId],
        interest: Interest,
    ) -> NodeId {
        const BLANK: Node = Node {
            op: Op::Iota,
            dtype: DType::Bool,
            shape: SmallVec::new_const(),
            operands: SmallVec::new_const(),
            interest: Interest::None,
        };
        let id = NodeId(self.bindings.len() as u32);
        self.bindings.push(Binding::default());
        self.graph.nodes.push(BLANK);
        let node = &mut self.graph.nodes[id.index()];
        (node.op, node.dtype, node.interest) = (op(), like.dtype(), interest);
        operands.iter().for_each(|&operand| node.operands.push(operand));
        like.shape().iter().for_each(|&extent| node.shape.push(self.symbols.param(extent as i64)));
        id
    }

    fn add_scalar(&mut self, like: &Lazy, value: Scalar) -> NodeId {
        let number = self.scalars.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.scalars.push(value);
            self.scalars.len() - 1
        });
        self.add(like, || Op::Scalar(number as u32), &[], Interest::None)
    }

    fn add_input(&mut self, visit: &Visit) -> NodeId {
        let (memory, order) =
            visit.node.0.data.get().and_then(Storage::of).expect("it is a computed array");
        let interest = interest(visit.is_held() || memory.holders() > 2);
        self.elements = self.elements.saturating_add(visit.node.size());
        let id = self.add(&visit.node, || Op::Input(order.clone()), &[], interest);
        self.bindings[id.index()].memory = Some(memory);
        id
    }

    /// The node `id`, or a copy of it if the planner could not give it a row-major buffer, or if it
    /// has another library's bools: a routine needs each to be 0 or 1.
    fn in_row_major(&mut self, id: NodeId, like: &Lazy) -> NodeId {
        let mut owner = id;
        while let Op::Update(_) = self.graph[owner].op {
            owner = self.graph[owner].operands[0];
        }
        let memory = &self.bindings[owner.index()].memory;
        let is_foreign = matches!(memory, Some(Storage::Host(memory)) if memory.is_foreign());
        match &self.graph[owner].op {
            Op::Input(_) if is_foreign && like.dtype() == DType::Bool => {}
            Op::Input(order) if !order.iter().filter(|&k| like.shape()[k] > 1).is_sorted() => {}
            Op::Scalar(_) => {}
            _ => return id,
        }
        self.add(like, || Op::Elementwise(Elementwise::Cast(like.dtype())), &[id], Interest::None)
    }

    fn op(&mut self, op: &node::Op) -> Op {
        match op {
            node::Op::Iota => Op::Iota,
            node::Op::Elementwise(op) => Op::Elementwise(*op),
            node::Op::View(view) => Op::View(self.maps(view)),
            node::Op::Reduce(op, axes) => Op::Reduce(*op, *axes),
            node::Op::Scan(op, axis) => Op::Scan(*op, *axis),
            node::Op::Product(format) => Op::Product(*format),
            node::Op::Concat(axis) => Op::Concat(*axis),
            node::Op::Update(view) => Op::Update(self.maps(view)),
            node::Op::Gather(picks) => Op::Gather(picks.clone()),
            node::Op::Call(routine) => Op::Call(routine.clone(), Box::default()),
        }
    }

    fn maps(&mut self, view: &View) -> Vec<Map> {
        let mut param = |value: isize| self.symbols.param(value as i64);
        let map = |map: &fusile_ir::IndexMap| Map {
            shape: map.shape.iter().map(|&extent| param(extent as isize)).collect(),
            coordinates: (map.coordinates.iter())
                .map(|Coordinate { span, offset, steps }| Coordinate {
                    span: *span,
                    offset: param(*offset),
                    steps: steps.iter().map(|&(axis, step)| (axis, param(step))).collect(),
                })
                .collect(),
        };
        view.maps().iter().map(map).collect()
    }
}

fn interest(is_held: bool) -> Interest {
    if is_held { Interest::Held } else { Interest::None }
}
