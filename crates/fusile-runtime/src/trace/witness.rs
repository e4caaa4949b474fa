//! The values behind a derivative's placeholders, on which its function may branch.
//!
//! The trace goes on symbolically. When the function asks for a value, what has been traced since it last asked is
//! recorded again on *witnesses*: the real arguments, and the earlier values that may yet be read.

use super::marker::Level;
use super::program::Program;
use super::read_back::{Effect, Found};
use crate::node::{Edge, Handle, Node, Op};
use crate::record::Lazy;
use rustc_hash::FxHashMap;
use std::sync::Arc;

struct Witness {
    node: Arc<Node>,
    value: Lazy,
    is_active: bool,
    /// How many of the node's readers have had their own witnesses.
    served: usize,
}

pub struct Witnesses {
    level: Level,
    /// By the node's version.
    known: FxHashMap<u64, Witness>,
    /// How many of the trace's effects have been recorded again.
    done: usize,
}

/// The work that a value needs. It is recorded outside the trace, and then [kept](Witnesses::keep).
pub struct Pass {
    pub program: Program,
    pub arguments: Vec<Lazy>,
    /// For each result, its node, whether it is active, and how many readers that has in the program. The value that
    /// was asked for is first.
    pub results: Vec<(Arc<Node>, bool, usize)>,
}

impl Witnesses {
    pub fn new(level: Level) -> Witnesses {
        Witnesses { level, known: FxHashMap::default(), done: 0 }
    }

    pub fn keep(&mut self, (node, is_active, served): (Arc<Node>, bool, usize), value: Lazy) {
        self.known.entry(node.version).or_insert(Witness { node, value, is_active, served });
    }

    /// The pass that gives `root`, after all the trace's `effects`.
    pub fn pass(&mut self, root: &Arc<Node>, effects: &[Effect]) -> Pass {
        let effects = &effects[std::mem::replace(&mut self.done, effects.len())..];
        let mut results = vec![Lazy(Handle::to(root))];
        let is_outside =
            |node: &Node| node.version < self.level.0 || self.known.contains_key(&node.version);
        let found = Found::behind(&results, effects, &[], is_outside);

        let mut served = FxHashMap::<u64, usize>::default();
        for operand in found.entries.iter().flat_map(|entry| &entry.operands).filter_map(Edge::node)
        {
            *served.entry(operand.version).or_default() += 1;
        }
        let served = |node: &Node| served.get(&node.version).map_or(0, |&count| count);
        for entry in
            found.entries.iter().filter(|entry| entry.node.is_held_beyond(served(&entry.node)))
        {
            results.push(Lazy(Handle::to(&entry.node)));
            // A call is not repeated for its later results.
            if let Op::Call(call) = &entry.op {
                results.extend(
                    call.later.iter().filter_map(|x| Some(Lazy(Handle::to(&x.2.upgrade()?)))),
                );
            }
        }
        results.extend(effects.iter().flat_map(|effect| effect.results.clone()));

        let program = found.program(&results, effects, &[]);
        let argument = |captured: Lazy| match self.known.get_mut(&captured.version()) {
            Some(witness) => {
                witness.served += served(&witness.node);
                (witness.value.clone(), witness.is_active)
            }
            None => (captured, false),
        };
        let (arguments, is_active) = found.captured.into_iter().map(argument).unzip();
        let is_active = program.active_results(is_active, self.level);
        let results = results
            .into_iter()
            .zip(is_active)
            .map(|(x, is)| ((*x.0).clone(), is, served(&x.0)))
            .collect();
        self.known.retain(|_, witness| witness.node.is_held_beyond(witness.served));
        Pass { program, arguments, results }
    }
}
