//! What a program tells the derivatives that are being taken of it.

use crate::Error;
use crate::record::Lazy;
use std::sync::Arc;

/// Names one derivative, of several that nest.
#[derive(Clone, Copy, PartialEq)]
pub struct Level(pub(super) u64);

/// The cotangents of a function's inputs, from its residuals and then the cotangents of its outputs.
pub type Rule = Arc<dyn Fn(Vec<Lazy>) -> Result<Vec<Lazy>, Error> + Send + Sync>;

/// An instruction that changes no value. It is recorded only while a derivative that it concerns is open.
#[derive(Clone)]
pub enum Marker {
    /// The start or the end of work that is to be done again, and not stored.
    Checkpoint {
        /// Whether it is the start.
        opens: bool,
    },
    /// Its result has the derivative of its second operand, or none if there is no such operand.
    Proxy,
    /// Its results are constants to one derivative.
    Detach(Level),
    /// Its operands are a function's outputs, its inputs, and the residuals of its own rule.
    Custom {
        /// The derivative that follows the rule.
        level: Level,
        /// How many of those there are.
        inputs: usize,
        /// What that follows.
        rule: Rule,
    },
}

impl Marker {
    pub(super) fn concerns(&self, derivative: Level) -> bool {
        match self {
            Marker::Detach(level) | Marker::Custom { level, .. } => *level == derivative,
            Marker::Checkpoint { .. } | Marker::Proxy => true,
        }
    }
}
