//! Writes array operations into a graph, at known extents.

use crate::Gpu;
use crate::tuning::GpuTuning;
use fusile_ir::graph::{Graph, Interest, Node, NodeId, Op, Param, Symbols};
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Reduction, Roots, Routine, Scalar, Shape, View,
};
use std::cell::RefCell;

/// What a node of a rewritten graph stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// This node of the old graph.
    Node(NodeId),
    /// An input that holds these roots of unity.
    Table(Roots),
    /// A step on the way to a call's result.
    Expansion,
}

pub struct Builder<'a> {
    state: RefCell<State<'a>>,
    pub gpu: Option<&'a Gpu>,
    pub tuning: &'a GpuTuning,
}

struct State<'a> {
    graph: Graph,
    origins: Vec<Origin>,
    symbols: &'a mut Symbols,
    scalars: &'a mut Vec<Scalar>,
}

/// A view of a node. Views compose, and become a node only when something computes with them.
#[derive(Clone)]
pub struct Array<'b, 'a> {
    pub builder: &'b Builder<'a>,
    base: NodeId,
    view: View,
    pub dtype: DType,
}

impl<'a> Builder<'a> {
    pub fn new(
        (symbols, scalars): (&'a mut Symbols, &'a mut Vec<Scalar>),
        gpu: Option<&'a Gpu>,
        tuning: &'a GpuTuning,
    ) -> Builder<'a> {
        let state = State { graph: Graph::default(), origins: Vec::new(), symbols, scalars };
        Builder { state: state.into(), gpu, tuning }
    }

    pub fn finish(self) -> (Graph, Vec<Origin>) {
        let State { graph, origins, .. } = self.state.into_inner();
        (graph, origins)
    }

    pub fn push(&self, node: Node, origin: Origin) -> NodeId {
        let State { graph, origins, .. } = &mut *self.state.borrow_mut();
        graph.nodes.push(node);
        origins.push(origin);
        NodeId(origins.len() as u32 - 1)
    }

    pub fn extents(&self, shape: &[Param]) -> Shape {
        shape.iter().map(|&extent| self.state.borrow().symbols.value(extent) as usize).collect()
    }

    /// All of the node `base`.
    pub fn array(&self, base: NodeId) -> Array<'_, 'a> {
        let node = &self.state.borrow().graph[base];
        Array {
            builder: self,
            base,
            view: View::whole(&self.extents(&node.shape)),
            dtype: node.dtype,
        }
    }

    fn node(&self, op: Op, dtype: DType, shape: &[usize], operands: &[NodeId]) -> Node {
        let symbols = &mut self.state.borrow_mut().symbols;
        let shape = shape.iter().map(|&extent| symbols.param(extent as i64)).collect();
        Node { op, dtype, shape, operands: operands.into(), interest: Interest::None }
    }

    fn add(&self, op: Op, dtype: DType, shape: &[usize], operands: &[NodeId]) -> Array<'_, 'a> {
        self.array(self.push(self.node(op, dtype, shape, operands), Origin::Expansion))
    }
}

impl<'b, 'a> Array<'b, 'a> {
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// Makes it take the place of the old graph's node `old`. It is not used again.
    pub fn stand_for(self, old: NodeId, interest: Interest) -> NodeId {
        let is_new = self.builder.state.borrow().origins[self.base.index()] == Origin::Expansion;
        let id = if is_new || !self.view.is_whole() { self.id() } else { self.copy().base };
        let State { graph, origins, .. } = &mut *self.builder.state.borrow_mut();
        (graph.nodes[id.index()].interest, origins[id.index()]) = (interest, Origin::Node(old));
        id
    }

    fn copy(&self) -> Self {
        let same = Op::Elementwise(Elementwise::Cast(self.dtype));
        self.builder.add(same, self.dtype, self.shape(), &[self.id()])
    }

    fn id(&self) -> NodeId {
        if self.view.is_whole() {
            return self.base;
        }
        let maps = self.view.parameterise(self.builder.state.borrow_mut().symbols);
        self.builder.add(Op::View(maps), self.dtype, self.shape(), &[self.base]).base
    }

    /// A scalar of its own dtype.
    pub fn constant(&self, value: f64) -> Self {
        let number = {
            let scalars = &mut self.builder.state.borrow_mut().scalars;
            scalars.push(Scalar::from_f64(self.dtype, value));
            scalars.len() as u32 - 1
        };
        self.builder.add(Op::Scalar(number), self.dtype, &[], &[])
    }

    /// A table of `roots` in its own precision, with this `shape`.
    pub fn table(&self, roots: Roots, shape: &[usize]) -> Self {
        let (builder, dtype) = (self.builder, self.dtype.promote(DType::Complex64));
        let input = builder.node(Op::Input(AxisOrder::row_major(1)), dtype, &[roots.count()], &[]);
        let id = builder.push(Node { interest: Interest::Held, ..input }, Origin::Table(roots));
        builder.array(id).reshape(shape)
    }

    pub fn viewed(&self, change: impl FnOnce(View) -> View) -> Self {
        Array { view: change(self.view.clone()), ..*self }
    }

    pub fn reshape(&self, shape: &[usize]) -> Self {
        self.viewed(|view| view.reshape(shape))
    }

    pub fn map(&self, op: Elementwise) -> Self {
        if op == Elementwise::Cast(self.dtype) {
            return self.clone();
        }
        self.builder.add(Op::Elementwise(op), op.result(self.dtype), self.shape(), &[self.id()])
    }

    /// `op` of it and the `others`, which have no more axes. They all broadcast.
    pub fn with(&self, op: Elementwise, others: &[&Self]) -> Self {
        let mut shape = Shape::from_slice(self.shape());
        for other in others {
            for (ours, &theirs) in shape.iter_mut().rev().zip(other.shape().iter().rev()) {
                *ours = theirs.max(*ours);
            }
        }
        let operand = |x: &Self| match x.shape() {
            [] => x.id(),
            _ => x.viewed(|view| view.broadcast(&shape)).id(),
        };
        let operands: Vec<NodeId> = [&self].into_iter().chain(others).map(|x| operand(x)).collect();
        let dtype = op.result(others[others.len() - 1].dtype);
        self.builder.add(Op::Elementwise(op), dtype, &shape, &operands)
    }

    pub fn times(&self, other: &Self) -> Self {
        self.with(Elementwise::Multiply, &[other])
    }

    /// Each element's position along `axis`, as an `Int64`.
    pub fn positions(&self, axis: usize) -> Self {
        let mut shape = Shape::from_elem(1, self.shape().len());
        shape[axis] = self.shape()[axis];
        self.builder.add(Op::Iota, DType::Int64, &[shape[axis]], &[]).reshape(&shape)
    }

    pub fn scan(&self, op: Reduction, axis: usize) -> Self {
        self.builder.add(Op::Scan(op, axis), self.dtype, self.shape(), &[self.id()])
    }

    /// What `routine` gives for it and any `other` operand, which has this `dtype` and `shape`.
    pub fn call(
        &self,
        routine: Routine,
        other: Option<&Self>,
        dtype: DType,
        shape: &[usize],
    ) -> Self {
        let operands: Vec<NodeId> = [self].into_iter().chain(other).map(Array::id).collect();
        self.builder.add(Op::Call(routine, [].into()), dtype, shape, &operands)
    }

    pub fn sum(&self, axis: usize) -> Self {
        let axes = AxisSet::from_iter([axis]);
        let shape: Shape = axes.omit(self.shape()).collect();
        self.builder.add(Op::Reduce(Reduction::Sum, axes), self.dtype, &shape, &[self.id()])
    }

    /// It and then `other` along `axis`. Only `other` may be empty.
    pub fn join(&self, axis: usize, other: &Self) -> Self {
        if other.shape()[axis] == 0 {
            return self.clone();
        }
        let mut shape = Shape::from_slice(self.shape());
        shape[axis] += other.shape()[axis];
        self.builder.add(Op::Concat(axis), self.dtype, &shape, &[self.id(), other.id()])
    }
}
