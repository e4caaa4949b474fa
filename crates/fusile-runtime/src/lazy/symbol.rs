//! Stand-ins for the values inside a user's kernel.
//!
//! A symbol is a scalar that is never computed. Operations on it are recorded like any others, so a
//! kernel's body has the arrays' own functions and promotion, and is read back from the record.

use super::Lazy;
use super::backlog::Backlog;
use super::home::Home;
use super::node::{Node, Op};
use crate::lock;
use fusile_ir::{DType, Elementwise, Shape};
use std::sync::OnceLock;

impl Lazy {
    /// A new symbol. Later values have greater versions.
    pub fn symbol(dtype: DType) -> Lazy {
        let mut backlog = Backlog::default();
        backlog.is_symbolic = true;
        Node::without_operands(dtype, Shape::new(), Home::Anywhere, OnceLock::new(), backlog)
    }

    /// Whether it is a symbol, or depends on one.
    #[inline]
    pub fn is_symbolic(&self) -> bool {
        self.0.backlog.is_symbolic
    }

    /// The function and the operands that it is pending on, if it is elementwise.
    pub fn as_elementwise(&self) -> Option<(Elementwise, Vec<Lazy>)> {
        let links = lock(&self.0.links);
        let pending = links.pending.as_ref()?;
        let Op::Elementwise(op) = pending.op else { return None };
        Some((op, pending.operands.to_vec()))
    }
}
