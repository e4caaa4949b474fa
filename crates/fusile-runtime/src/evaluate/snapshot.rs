//! The pending work behind some roots, as a graph and the things that its numbers stand for.

use super::walk::{Claim, Visit, Walk};
use crate::embedding::Line;
use crate::lock;
use crate::node::{self, Call, Storage};
use fusile_compiler::decompose::{Decomposed, Origin, decompose};
use fusile_compiler::{Gpu, Tuning};
use fusile_ir::graph::{Graph, Interest, Node, NodeId, Op, Param, Symbols};
use fusile_ir::{AxisOrder, DType, Elementwise, Roots, Routine, Scalar, Shape};
use smallvec::SmallVec;
use std::sync::Arc;

/// What a node of the graph stands for.
#[derive(Default)]
pub struct Binding {
    /// Its elements, while the plan needs them.
    pub memory: Option<Storage>,
    /// The value, if it is pending.
    pub pending: Option<Arc<node::Node>>,
    pub line: Option<&'static Line>,
    /// Its number in a traced program, if it came from one.
    pub traced: Option<u32>,
}

/// The user's lines that recorded these `nodes`, in words.
pub fn lines_of(bindings: &[Binding], nodes: impl IntoIterator<Item = NodeId>) -> String {
    Line::list(nodes.into_iter().filter_map(|id| bindings[id.index()].line))
}

impl Binding {
    /// Gives the value its elements, unless it is to stay pending, or stands for none.
    #[inline]
    pub fn complete(&mut self, interest: Interest, memory: Storage, order: &AxisOrder) {
        if let Some(node) = self.pending.take().filter(|_| interest != Interest::Held) {
            node.complete(memory.into_data(node.dtype, order.clone()));
            if interest == Interest::Wanted && !node.has_handles() {
                node.note_orphaned();
            }
        }
    }
}

#[derive(Default)]
pub struct Snapshot {
    pub graph: Graph,
    pub symbols: Symbols,
    pub scalars: SmallVec<[Scalar; 8]>,
    pub bindings: Vec<Binding>,
    /// The total number of elements, over all nodes.
    pub elements: usize,
    _claim: Option<Claim>,
}

/// The dtype and the shape of an array.
pub type Type<'a> = (DType, &'a [usize]);

fn type_of(node: &node::Node) -> Type<'_> {
    (node.dtype, &node.shape)
}

impl Snapshot {
    /// Claims the pending nodes of `walk`.
    #[inline(always)]
    pub fn take(walk: Walk) -> Snapshot {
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
        for at in walk.pending_in_order() {
            let visit = &visits[at];
            let links = lock(&visit.node.links);
            let pending = links.pending.as_ref().expect("it is claimed");
            let mut arrays = visit.operands.iter();
            operands.clear();
            for operand in &pending.operands {
                // Inputs are numbered as they are first read, which is the same every time round a loop.
                operands.push(match operand.known_scalar() {
                    Some(value) => snapshot.add_scalar(value),
                    None => {
                        let at = *arrays.next().expect("the walk visited it");
                        *ids[at].get_or_insert_with(|| snapshot.add_input(&visits[at]))
                    }
                });
            }
            let (like, interest) = (type_of(&visit.node), visit.interest());
            snapshot.elements = snapshot.elements.saturating_add(visit.node.size());
            let id = match &pending.op {
                &node::Op::Elementwise(op) => {
                    snapshot.add(like, || Op::Elementwise(op), &operands, interest)
                }
                node::Op::Call(call) => {
                    let visit_of = |node: Option<&Arc<node::Node>>| walk.visit_of(node?);
                    let has_other_readers = |number: usize| {
                        visit_of(pending.operands[number].node())
                            .is_some_and(|at| visits[at].readers > 1)
                    };
                    let later: SmallVec<[_; 4]> =
                        call.later.iter().map(|x| visit_of(x.2.upgrade().as_ref())).collect();
                    let interests = later
                        .iter()
                        .map(|at| at.map_or(Interest::None, |at| visits[at].interest()));
                    let interests = [interest].into_iter().chain(interests);
                    let id = snapshot.add_call(
                        call,
                        like,
                        (&mut operands, &has_other_readers),
                        interests,
                    );
                    for (result, at) in snapshot.graph.results(id).skip(1).zip(later) {
                        at.into_iter().for_each(|at| ids[at] = Some(result));
                    }
                    id
                }
                // Its call has added it.
                node::Op::Result => continue,
                op => {
                    let op = snapshot.op(op);
                    snapshot.add(like, || op, &operands, interest)
                }
            };
            (ids[at], snapshot.bindings[id.index()].line) = (Some(id), pending.line);
        }
        snapshot.graph.hold_operands();
        let (claim, visits) = walk.claim();
        for (Visit { node, .. }, id) in visits.into_iter().zip(&ids) {
            if !node.is_computed() {
                snapshot.bindings[id.expect("it was pending").index()].pending = Some(node);
            }
        }
        snapshot._claim = Some(claim);
        snapshot
    }

    /// The user's line that recorded its last node.
    pub fn last_line(&self) -> Option<&'static Line> {
        self.bindings.iter().rev().find_map(|binding| binding.line)
    }

    /// Rewrites the work that `gpu`, or else an exported library, has no code for. Returns the tables that the graph now has
    /// as inputs, which are yet to be bound.
    pub fn decompose(&mut self, gpu: Option<&Gpu>, tuning: &Tuning) -> Vec<(NodeId, Roots, DType)> {
        let mut scalars = self.scalars.to_vec();
        let outcome = decompose(&self.graph, &mut self.symbols, &mut scalars, gpu, tuning);
        let Some(Decomposed { graph, origins }) = outcome else { return Vec::new() };
        let (mut old, mut tables) = (std::mem::take(&mut self.bindings), Vec::new());
        for (id, origin) in graph.ids().zip(origins) {
            self.bindings.push(match origin {
                Origin::Node(node) => std::mem::take(&mut old[node.index()]),
                Origin::Table(roots) => {
                    tables.push((id, roots, graph[id].dtype));
                    Binding::default()
                }
                Origin::Expansion => Binding::default(),
            });
        }
        (self.graph, self.scalars) = (graph, scalars.into());
        tables
    }

    /// The node is filled in where it lies, since moving one that has just been written stalls the processor.
    #[inline(always)]
    pub fn add(
        &mut self,
        (dtype, shape): Type,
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
        (node.op, node.dtype, node.interest) = (op(), dtype, interest);
        operands.iter().for_each(|&operand| node.operands.push(operand));
        shape.iter().for_each(|&extent| node.shape.push(self.symbols.param(extent as i64)));
        id
    }

    pub fn add_scalar(&mut self, value: Scalar) -> NodeId {
        let number = self.scalars.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.scalars.push(value);
            self.scalars.len() - 1
        });
        self.add((value.dtype(), &[]), || Op::Scalar(number as u32), &[], Interest::None)
    }

    fn add_input(&mut self, visit: &Visit) -> NodeId {
        let data = visit.node.data.get().expect("it is computed");
        let is_held = visit.is_root || visit.is_held() || data.is_shared();
        let interest = if is_held { Interest::Held } else { Interest::None };
        let (memory, order) = Storage::of(data).expect("it is no scalar");
        self.elements = self.elements.saturating_add(visit.node.size());
        let id = self.add(type_of(&visit.node), || Op::Input(order.clone()), &[], interest);
        self.bindings[id.index()].memory = Some(memory);
        id
    }

    /// Adds a call and all its results, and returns the first, which is `like` this. Besides its operands it is
    /// told whether each has other readers in the graph.
    pub fn add_call(
        &mut self,
        Call { routine, sizes, later }: &Call,
        like: Type,
        (operands, has_other_readers): (&mut [NodeId], &dyn Fn(usize) -> bool),
        mut interests: impl Iterator<Item = Interest>,
    ) -> NodeId {
        self.conform(routine, operands, has_other_readers);
        let call =
            self.add(like, || Op::Iota, operands, interests.next().expect("it has a result"));
        for ((number, (dtype, shape, _)), interest) in (1..).zip(later).zip(interests) {
            self.add((*dtype, shape), || Op::Result(number), &[call], interest);
        }
        // The planner asks nothing about these sizes, so each has a symbol of its own, whatever its value.
        let param = |&size: &i64| {
            self.symbols.0.push(size);
            Param { symbol: Some(self.symbols.0.len() as u32 - 1), plus: 0 }
        };
        let sizes = sizes.iter().map(param).collect();
        self.graph.nodes[call.index()].op = Op::Call(routine.clone(), sizes);
        call
    }

    /// Replaces by a copy each of the `operands` that `routine` cannot take as it is.
    fn conform(
        &mut self,
        routine: &Routine,
        operands: &mut [NodeId],
        has_other_readers: &dyn Fn(usize) -> bool,
    ) {
        for (number, id) in operands.iter_mut().enumerate() {
            let is_read_elsewhere =
                || self.graph[*id].interest != Interest::None || has_other_readers(number);
            let needs_copy = match routine {
                Routine::User(launch) => {
                    // Only what was traced has axes.
                    launch.donors.contains(&Some(number as u16)) && is_read_elsewhere()
                        || self.graph[*id].shape.len() > 1 && !self.is_plain_buffer(*id)
                }
                _ => !self.is_plain_buffer(*id),
            };
            if needs_copy {
                let dtype = self.graph[*id].dtype;
                let shape: Shape =
                    self.graph[*id].shape.iter().map(|&x| self.symbols.value(x) as usize).collect();
                *id = self.add(
                    (dtype, &shape),
                    || Op::Elementwise(Elementwise::Cast(dtype)),
                    &[*id],
                    Interest::None,
                );
            }
        }
    }

    /// Whether the planner can give `id` a row-major buffer, in which any bools are 0 or 1. Another
    /// library's need not be.
    fn is_plain_buffer(&self, mut id: NodeId) -> bool {
        while let Op::Update(_) = self.graph[id].op {
            id = self.graph[id].operands[0];
        }
        let (node, memory) = (&self.graph[id], &self.bindings[id.index()].memory);
        let is_foreign = memory.as_ref().is_none_or(Storage::is_foreign);
        match &node.op {
            Op::Input(_) if is_foreign && node.dtype == DType::Bool => false,
            Op::Input(order) => {
                order.iter().filter(|&axis| self.symbols.value(node.shape[axis]) > 1).is_sorted()
            }
            op => !matches!(op, Op::Scalar(_)),
        }
    }

    /// `op` with its numbers taken out. It is no call.
    pub fn op(&mut self, op: &node::Op) -> Op {
        match op {
            node::Op::Iota => Op::Iota,
            node::Op::View(view) => Op::View(view.parameterise(&mut self.symbols)),
            node::Op::Reduce(op, axes) => Op::Reduce(*op, *axes),
            node::Op::Scan(op, axis) => Op::Scan(*op, *axis),
            node::Op::Product(format) => Op::Product(*format),
            node::Op::Concat(axis) => Op::Concat(*axis),
            node::Op::Update(view) => Op::Update(view.parameterise(&mut self.symbols)),
            node::Op::Gather(picks) => Op::Gather(picks.clone()),
            node::Op::Deferred(_) => unreachable!("nothing reads a deferral"),
            &node::Op::Elementwise(op) => Op::Elementwise(op),
            node::Op::Call(_) | node::Op::Result => {
                unreachable!("it is added in its own way")
            }
        }
    }
}
