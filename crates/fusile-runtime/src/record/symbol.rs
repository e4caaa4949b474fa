//! Stand-ins for the values inside a user's kernel or a traced function.
//!
//! A symbol is a value that is never computed. Operations on it are recorded like any others, so a
//! kernel's body has the arrays' own functions and promotion, and is read back from the record.

use super::{Input, Lazy, header};
use crate::node::{Edge, Handle, Home, Node, Op};
use fusile_ir::{DType, Elementwise};

impl Lazy {
    /// A new symbol. Later values have greater versions.
    pub fn symbol(dtype: DType) -> Lazy {
        Lazy(header(dtype, &[], Home::Anywhere).symbolic(false))
    }

    /// A new symbol that stands for an array of a traced function's.
    pub(crate) fn placeholder(dtype: DType, shape: &[usize], home: Home) -> Lazy {
        Lazy(header(dtype, shape, home).symbolic(true))
    }

    /// Whether it depends on a traced function's arguments.
    #[inline]
    pub fn is_traced(&self) -> bool {
        self.0.summary.is_traced && !self.is_computed()
    }

    /// Whether it stands for one of the language's own numbers, and so takes the dtype of the arrays that it meets.
    #[inline]
    pub fn is_weak(&self) -> bool {
        self.0.summary.is_weak
    }

    /// The same symbolic number, which [is weak](Self::is_weak) or not.
    pub fn with_weakness(&self, is_weak: bool) -> Lazy {
        let (dtype, same) = (self.dtype(), Op::Elementwise(Elementwise::Cast(self.dtype())));
        let mut copy = Lazy::pending(same, dtype, self.shape(), self.0.home, &[Input::Whole(self)]);
        copy.0.get_mut().expect("a symbolic node is on no list").summary.is_weak = is_weak;
        self.bounds().into_iter().for_each(|bounds| copy.set_bounds(bounds));
        copy
    }

    /// Whether it is a symbol, or depends on one.
    #[inline]
    pub fn is_symbolic(&self) -> bool {
        self.0.summary.is_symbolic && !self.is_computed()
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
