//! Recognises a short expression that was written twice, as the mask is in `x[x < 0] = -x[x < 0]`.

use super::Lazy;
use super::node::{Op, Operands};
use crate::lock;
use fusile_ir::{Elementwise, View};

/// How many operations deep to look.
const DEPTH: usize = 5;

#[derive(PartialEq)]
enum Step {
    Elementwise(Elementwise),
    View(View),
}

impl Lazy {
    /// Whether it is plain, without computing anything, that both have the same elements.
    pub fn is_same_as(&self, other: &Lazy) -> bool {
        self.matches(other, DEPTH)
    }

    fn matches(&self, other: &Lazy, depth: usize) -> bool {
        if self.version() == other.version()
            || self.known_scalar().is_some_and(|value| Some(value) == other.known_scalar())
        {
            return true;
        }
        let (Some((step, operands)), Some((same, others))) = (self.last_step(), other.last_step())
        else {
            return false;
        };
        depth > 0
            && step == same
            && operands.iter().zip(&others).all(|(a, b)| a.matches(b, depth - 1))
    }

    fn last_step(&self) -> Option<(Step, Operands)> {
        let links = lock(&self.0.links);
        let pending = links.pending.as_ref()?;
        let step = match &pending.op {
            Op::Elementwise(op) => Step::Elementwise(*op),
            Op::View(view) => Step::View(View::clone(view)),
            _ => return None,
        };
        Some((step, pending.operands.clone()))
    }
}
