//! Recognises a short expression that was written twice, as the mask is in `x[x < 0] = -x[x < 0]`.

use super::Lazy;
use crate::node::{Edge, Edges, Node, Op};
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
        matches(&Edge::to(&self.0), &Edge::to(&other.0), DEPTH)
    }
}

fn matches(a: &Edge, b: &Edge, depth: usize) -> bool {
    if a.known_scalar().is_some() {
        return a.known_scalar() == b.known_scalar();
    }
    let (Some(a), Some(b)) = (a.node(), b.node()) else { return false };
    a.version == b.version
        || last_step(a).zip(last_step(b)).is_some_and(|((step, operands), (same, others))| {
            depth > 0
                && step == same
                && operands.iter().zip(&others).all(|(a, b)| matches(a, b, depth - 1))
        })
}

fn last_step(node: &Node) -> Option<(Step, Edges)> {
    node.look(|pending| {
        let step = match &pending.op {
            Op::Elementwise(op) => Step::Elementwise(*op),
            Op::View(view) => Step::View(View::clone(view)),
            _ => return None,
        };
        Some((step, pending.operands.clone()))
    })?
}
