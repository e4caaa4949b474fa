//! The pending work behind some roots, as a graph and the things that its numbers stand for.

use super::keep::{self, Occasion};
use super::walk::{Claim, Visit, Walk};
use crate::lazy::node::{self, Data};
use crate::{Lazy, Memory, lock};
use fusile_ir::graph::{Graph, Interest, Map, Node, NodeId, Op, Symbols};
use fusile_ir::{Coordinate, Scalar, View};
use smallvec::SmallVec;
use std::sync::{Arc, Weak};

/// What a node of the graph stands for.
#[derive(Default)]
pub enum Binding {
    #[default]
    None,
    Input(Arc<Memory>),
    /// The reference is weak so that an intermediate's buffer goes as soon as its readers are done.
    Pending(Weak<node::Node>),
}

pub struct Snapshot {
    pub graph: Graph,
    pub symbols: Symbols,
    pub scalars: SmallVec<[Scalar; 8]>,
    pub bindings: Vec<Binding>,
    /// Roots that were added on the way, which no caller is keeping alive.
    _roots: SmallVec<[Lazy; 2]>,
    _claim: Option<Claim>,
}

impl Snapshot {
    pub fn take(occasion: Occasion, roots: &[&Lazy]) -> Snapshot {
        let mut walk = Walk::from(roots);
        keep::add_roots(&mut walk, occasion);
        let visits = &walk.visits;
        let mut snapshot = Snapshot {
            graph: Graph { nodes: Vec::with_capacity(2 * visits.len()) },
            symbols: Symbols::default(),
            scalars: SmallVec::new(),
            bindings: Vec::with_capacity(2 * visits.len()),
            _roots: visits
                .iter()
                .filter(|visit| visit.is_root)
                .map(|visit| visit.node.clone())
                .collect(),
            _claim: None,
        };
        let mut ids: SmallVec<[Option<NodeId>; 32]> = SmallVec::from_elem(None, visits.len());
        for at in keep::pending_in_order(&walk) {
            let visit = &visits[at];
            let links = lock(&visit.node.0.links);
            let pending = links.pending.as_ref().expect("it is claimed");
            let mut arrays = visit.operands.iter();
            // Inputs are numbered as they are first read, which is the same every time round a loop.
            let mut operand = |operand: &Lazy| match operand.known_scalar() {
                Some(value) => snapshot.add_scalar(value),
                None => {
                    let at = *arrays.next().expect("the walk visited it");
                    *ids[at].get_or_insert_with(|| snapshot.add_input(&visits[at]))
                }
            };
            let operands = pending.operands.iter().map(&mut operand).collect();
            let op = snapshot.op(&pending.op);
            let interest = if visit.is_root { Interest::Wanted } else { interest(visit.is_held()) };
            ids[at] = Some(snapshot.add(
                &visit.node,
                op,
                operands,
                interest,
                Binding::Pending(Arc::downgrade(&visit.node.0)),
            ));
        }
        Snapshot { _claim: Some(walk.claim()), ..snapshot }
    }

    fn add(
        &mut self,
        like: &Lazy,
        op: Op,
        operands: SmallVec<[NodeId; 4]>,
        interest: Interest,
        binding: Binding,
    ) -> NodeId {
        let shape = like.shape().iter().map(|&extent| self.symbols.param(extent as i64)).collect();
        self.push(Node { op, dtype: like.dtype(), shape, operands, interest }, binding)
    }

    fn push(&mut self, node: Node, binding: Binding) -> NodeId {
        self.graph.nodes.push(node);
        self.bindings.push(binding);
        NodeId(self.bindings.len() as u32 - 1)
    }

    fn add_scalar(&mut self, value: Scalar) -> NodeId {
        let number = self.scalars.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.scalars.push(value);
            self.scalars.len() - 1
        });
        let (op, dtype) = (Op::Scalar(number as u32), value.dtype());
        self.push(
            Node {
                op,
                dtype,
                shape: SmallVec::new(),
                operands: SmallVec::new(),
                interest: Interest::None,
            },
            Binding::None,
        )
    }

    fn add_input(&mut self, visit: &Visit) -> NodeId {
        let Some(Data::Dense(dense)) = visit.node.0.data.get() else {
            unreachable!("it is a computed array")
        };
        let interest = interest(visit.is_held() || Arc::strong_count(&dense.memory) > 1);
        let (op, binding) = (Op::Input(dense.order.clone()), Binding::Input(dense.memory.clone()));
        self.add(&visit.node, op, SmallVec::new(), interest, binding)
    }

    fn op(&mut self, op: &node::Op) -> Op {
        match op {
            node::Op::Iota => Op::Iota,
            node::Op::Elementwise(op) => Op::Elementwise(*op),
            node::Op::View(view) => Op::View(self.maps(view)),
            node::Op::Reduce(op, axes) => Op::Reduce(*op, *axes),
            node::Op::Concat(axis) => Op::Concat(*axis),
            node::Op::Update(view) => Op::Update(self.maps(view)),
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
