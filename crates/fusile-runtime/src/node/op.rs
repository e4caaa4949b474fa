//! What a pending node computes, and from what.

use super::Node;
use fusile_ir::{
    AxisSet, DType, Elementwise, Format, Picks, Reduction, Routine, Scalar, Shape, View,
};
use std::sync::{Arc, Weak};

/// A [graph's operation](fusile_ir::graph::Op), with its numbers still in it.
#[derive(Clone)]
pub enum Op {
    /// The numbers from 0.
    Iota,
    /// A function at each position. Any operand may have no axes.
    Elementwise(Elementwise),
    /// What the view selects.
    View(Box<View>),
    /// A fold of these axes.
    Reduce(Reduction, AxisSet),
    /// A running fold along an axis.
    Scan(Reduction, usize),
    /// The matrix products of two stacks.
    Product(Format),
    /// The operands, joined along an axis.
    Concat(usize),
    /// The first operand, with the second written through the view.
    Update(Box<View>),
    /// Elements of the first operand, at the indices in the others.
    Gather(Picks),
    /// A routine's first result.
    Call(Box<Call>),
    /// A later result of the call that is its operand.
    Result,
    /// No value at all. It holds its operands for work that its owner has yet to record.
    Deferred(Weak<dyn Deferral>),
}

/// A call of a routine.
#[derive(Clone)]
pub struct Call {
    /// What is called.
    pub routine: Routine,
    /// The integers that the routine takes besides its arrays' shapes.
    pub sizes: Vec<i64>,
    /// The results after the first. One that the program has dropped is computed all the same.
    pub(crate) later: Vec<(DType, Shape, Weak<Node>)>,
}

/// Work that a front end has put off recording, such as a gather whose length is not yet needed.
pub trait Deferral: Send + Sync {
    /// Records it now, and lets go of the values that were held for it.
    fn record(&self);
}

/// An operand of a pending node.
#[derive(Clone)]
pub enum Edge {
    /// A scalar that was already known, and so needs no node.
    Scalar(Scalar),
    Node(Arc<Node>),
}

impl Edge {
    #[inline]
    pub fn to(node: &Arc<Node>) -> Edge {
        node.known_scalar().map_or_else(|| Edge::Node(node.clone()), Edge::Scalar)
    }

    #[inline]
    pub fn node(&self) -> Option<&Arc<Node>> {
        let Edge::Node(node) = self else { return None };
        Some(node)
    }

    /// Its element, if it has no axes and is computed by now.
    #[inline]
    pub fn known_scalar(&self) -> Option<Scalar> {
        match self {
            Edge::Scalar(value) => Some(*value),
            Edge::Node(node) => node.known_scalar(),
        }
    }
}
