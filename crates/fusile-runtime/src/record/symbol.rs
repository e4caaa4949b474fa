//! Stand-ins for the values inside a user's kernel.
//!
//! A symbol is a scalar that is never computed. Operations on it are recorded like any others, so a
//! kernel's body has the arrays' own functions and promotion, and is read back from the record.

use super::{Lazy, header};
use crate::node::{Edge, Handle, Home, Node, Op};
use fusile_ir::{DType, Elementwise};

impl Lazy {
    /// A new symbol. Later values have greater versions.
    pub fn symbol(dtype: DType) -> Lazy {
        Lazy(header(dtype, &[], Home::Anywhere).symbolic())
    }

    /// Whether it is a symbol, or depends on one.
    #[inline]
    pub fn is_symbolic(&self) -> bool {
        self.0.summary.is_symbolic
    }

    /// The function and the operands that it is pending on, if it is elementwise. An operand that was
    /// a known scalar is a new value each time.
    pub fn as_elementwise(&self) -> Option<(Elementwise, Vec<Lazy>)> {
        let op = self.0.look(|pending| match pending.op {
            Op::Elementwise(op) => Some(op),
            _ => None,
        });
        Some((op??, Lazy::operands_of(&self.0)))
    }

    /// The operands of `node`, or none if it is computed.
    pub(crate) fn operands_of(node: &Node) -> Vec<Lazy> {
        let value = |edge: &Edge| match edge {
            Edge::Scalar(value) => Lazy::scalar(*value),
            Edge::Node(node) => Lazy(Handle::to(node)),
        };
        node.look(|pending| pending.operands.iter().map(value).collect()).unwrap_or_default()
    }
}
