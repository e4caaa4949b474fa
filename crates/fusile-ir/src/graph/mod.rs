//! Recorded work, with its numbers taken out.
//!
//! A [`Graph`] is what the planner reads and what plans are cached by. Buffers and scalars are
//! numbered, and extents, offsets and steps are [`Param`]s, so one graph stands for every
//! evaluation of the same program.

mod print;
mod verify;

use crate::{
    AxisOrder, AxisSet, Coordinate, DType, Elementwise, Format, Picks, Reduction, Routine,
};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

/// A node's position in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The position, to index side tables with.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An extent, offset or step: a small constant, or a symbol plus one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// The symbol's number.
    pub symbol: Option<u32>,
    /// The constant.
    pub plus: i32,
}

/// Every evaluation hashes its graph, at a cost for each word.
impl Hash for Param {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(
            u64::from(self.symbol.unwrap_or(u32::MAX)) << 32 | u64::from(self.plus as u32),
        );
    }
}

/// The values of a graph's symbols in one evaluation.
///
/// Numbers that lie close together share a symbol. That is how the planner learns that two extents
/// are equal, or that `u[2:]` and `u[1:-1]` are neighbours, whatever the size of `u`.
#[derive(Clone, Debug, Default)]
pub struct Symbols(pub SmallVec<[i64; 8]>);

impl Symbols {
    /// The largest constant in a [`Param`].
    pub const REACH: i64 = 8;

    /// What `param` stands for.
    #[inline]
    pub fn value(&self, param: Param) -> i64 {
        param.symbol.map_or(0, |symbol| self.0[symbol as usize]) + i64::from(param.plus)
    }

    /// Expresses `value`, adding a symbol if none is near.
    #[inline]
    pub fn param(&mut self, value: i64) -> Param {
        let near = |symbol: &i64| value.abs_diff(*symbol) <= Symbols::REACH as u64;
        if near(&0) {
            return Param { symbol: None, plus: value as i32 };
        }
        let symbol = self.0.iter().position(near).unwrap_or_else(|| {
            self.0.push(value);
            self.0.len() - 1
        });
        Param { symbol: Some(symbol as u32), plus: (value - self.0[symbol]) as i32 }
    }
}

/// An [`IndexMap`](crate::IndexMap) over parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    /// The view's shape.
    pub shape: SmallVec<[Param; 4]>,
    /// Together they cover the source's axes, in order.
    pub coordinates: SmallVec<[Coordinate<Param>; 3]>,
}

/// What a node computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A dense buffer that is already computed.
    Input(AxisOrder),
    /// The scalar argument with this number. Equal scalars share one.
    Scalar(u32),
    /// Each element's position along the only axis.
    Iota,
    /// A function of the operands at each position. An operand with no axes is broadcast.
    Elementwise(Elementwise),
    /// The operand, read through maps. The first reads the operand, and the last is this node.
    View(Vec<Map>),
    /// The operand, folded along some axes.
    Reduce(Reduction, AxisSet),
    /// The fold of the operand's elements along an axis, up to and including each.
    Scan(Reduction, usize),
    /// The matrix products of two equal stacks of matrices, which are the last two axes. Their
    /// elements are first cast to the result's dtype.
    Product(Format),
    /// The operands, joined along an axis.
    Concat(usize),
    /// The first operand, with the second written through maps.
    Update(Vec<Map>),
    /// Elements of the first operand, at `Int64` indices that the others hold.
    Gather(Picks),
    /// A routine's first result, and the sizes that the routine takes besides its arrays' shapes.
    /// No operand has a buffer that is not row-major, and only a user's kernel has scalar operands.
    Call(Routine, Box<[Param]>),
    /// The result with this number, from 1, of the call that is its operand. All of a call's results
    /// follow it directly, in order, and one step computes them together.
    Result(usize),
}

/// Who cares about a node once the evaluation is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    /// Nobody: if it has a buffer, that may be overwritten after its last use.
    None,
    /// Someone may read it later. If it is pending it stays so, and its operands are held too.
    Held,
    /// It must end up in a buffer.
    Wanted,
}

/// One array in the graph. None is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// The dtype of its elements.
    pub dtype: DType,
    /// The extent of each axis.
    pub shape: SmallVec<[Param; 4]>,
    /// Earlier nodes.
    pub operands: SmallVec<[NodeId; 4]>,
    /// What must become of it.
    pub interest: Interest,
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let kind = (self.dtype as u64) << 2 | self.interest as u64;
        state.write_u64(
            self.operands.iter().fold(kind, |word, id| word.rotate_left(12) ^ u64::from(id.0)),
        );
        self.op.hash(state);
        // The shape of elementwise work follows from its operands'.
        if !matches!(self.op, Op::Elementwise(_)) {
            self.shape.iter().for_each(|extent| extent.hash(state));
        }
    }
}

/// The nodes of one evaluation. Pending ones come in the order that the program made them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// The nodes. Each reads only earlier ones.
    pub nodes: Vec<Node>,
}

impl Graph {
    /// Every node, operands first.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// Settles what an evaluation leaves behind, so that it is the same however the graph is computed. A held
    /// node stays pending, and so its operands are held. But a write or a call is worth no second run.
    pub fn hold_operands(&mut self) {
        for at in (0..self.nodes.len()).rev() {
            let (earlier, [node, ..]) = self.nodes.split_at_mut(at) else {
                unreachable!("it is there")
            };
            match (node.interest, &node.op) {
                (Interest::Held, Op::Update(_) | Op::Call(..) | Op::Result(_)) => {
                    node.interest = Interest::Wanted
                }
                (Interest::Held, _) => {
                    for operand in &node.operands {
                        let interest = &mut earlier[operand.index()].interest;
                        *interest =
                            if *interest == Interest::None { Interest::Held } else { *interest };
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether `id` is a fold or a scan whose bits depend on the order in which it takes its elements.
    pub fn rounds(&self, id: NodeId) -> bool {
        let (Op::Reduce(op, _) | Op::Scan(op, _)) = self[id].op else { return false };
        let operand = &self[self[id].operands[0]];
        // No sum of flags or narrow integers as `Float64` rounds, as in their mean.
        let is_narrow = |dtype: DType| dtype.size() <= 2 && !dtype.is_float();
        let is_exact = matches!(self[id].op, Op::Reduce(Reduction::Sum, _))
            && operand.op == Op::Elementwise(Elementwise::Cast(DType::Float64))
            && is_narrow(self[operand.operands[0]].dtype);
        op.rounds(operand.dtype) && !is_exact
    }

    /// The results of `call`, in order. The first is the call itself, and the rest follow it directly.
    pub fn results(&self, call: NodeId) -> impl Iterator<Item = NodeId> {
        let later = self.nodes[call.index() + 1..].iter();
        let count = later.take_while(|node| matches!(node.op, Op::Result(_))).count();
        (call.0..=call.0 + count as u32).map(NodeId)
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
