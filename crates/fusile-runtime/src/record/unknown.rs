//! What comes of reading a symbolic value.

use crate::Error;
use crate::embedding::Line;
use crate::node::Node;
use std::cell::Cell;
use std::sync::Arc;

thread_local! {
    /// How many traces this thread has open.
    pub static OPEN_TRACES: Cell<usize> = const { Cell::new(0) };
    /// What may find a traced value's data, once this thread has taken a derivative.
    pub static REVEAL: Cell<Option<Reveal>> = const { Cell::new(None) };
}

type Reveal = fn(&Arc<Node>) -> Result<(), Error>;

/// Gives data to those of `roots` that are symbolic, or else says why they can have none.
#[inline]
pub fn reveal(roots: &[&Arc<Node>]) -> Result<(), Error> {
    let mut symbolic = roots.iter().filter(|root| root.summary.is_symbolic && !root.is_computed());
    symbolic
        .try_for_each(|root| REVEAL.get().map_or_else(|| Err(unknown(root)), |reveal| reveal(root)))
}

/// The error for reading a symbolic value.
#[cold]
pub fn unknown(node: &Node) -> Error {
    if !node.summary.is_traced {
        return Error::Symbolic;
    }
    if OPEN_TRACES.get() == 0 {
        return Error::Trace(
            "a traced value has left its function or its thread. Return it instead.".into(),
        );
    }
    let line = Line::current().map(|line| format!("{}: ", Line::list([line]))).unwrap_or_default();
    Error::Trace(format!(
        "{line}a traced value is not known until the function is replayed, so it can decide no branch and no \
         shape, and cannot leave Fusile. Use where, control.cond or control.while_loop, or pass the number as an int."
    ))
}
