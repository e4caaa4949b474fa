//! Makes a program of what a trace has recorded.
//!
//! Array operations are found by walking back from the results. Checks, loops, branches and markers are no nodes: the
//! trace lists them, and their results are placeholders.

use super::program::{Instruction, Operand, Operation, Program, Value};
use crate::embedding::Line;
use crate::node::{Edge, Handle, Node, Op};
use crate::record::Lazy;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Weak};

/// An instruction that is no node.
pub struct Effect {
    /// Its place among the nodes.
    pub version: u64,
    pub operation: Operation,
    pub operands: Vec<Lazy>,
    pub results: Vec<Lazy>,
    pub line: Option<&'static Line>,
}

/// A node that was recorded in the trace, as it was when the walk met it.
pub struct Entry {
    pub node: Arc<Node>,
    pub op: Op,
    pub operands: Vec<Edge>,
    line: Option<&'static Line>,
}

pub struct Found {
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub captured: Vec<Lazy>,
}

impl Found {
    /// Walks back from `results` and `effects`, as far as `parameters`, what is computed, and what `is_outside`.
    pub fn behind(
        results: &[Lazy],
        effects: &[Effect],
        parameters: &[Lazy],
        is_outside: impl Fn(&Node) -> bool,
    ) -> Found {
        let given = parameters.iter().chain(effects.iter().flat_map(|effect| &effect.results));
        let mut seen: FxHashSet<u64> = given.map(Lazy::version).collect();
        let roots = results.iter().chain(effects.iter().flat_map(|effect| &effect.operands));
        let mut found = Found { entries: Vec::new(), captured: Vec::new() };
        let mut waiting: Vec<Arc<Node>> = roots.map(|root| (*root.0).clone()).collect();
        while let Some(node) = waiting.pop() {
            if node.known_scalar().is_some() || !seen.insert(node.version) {
                continue;
            }
            let copy =
                node.look(|pending| (pending.op.clone(), pending.operands.to_vec(), pending.line));
            match copy.filter(|_| !is_outside(&node)) {
                Some((op, operands, line)) => {
                    waiting.extend(operands.iter().filter_map(Edge::node).cloned());
                    found.entries.push(Entry { node, op, operands, line });
                }
                None => found.captured.push(Lazy(Handle::to(&node))),
            }
        }
        found.entries.sort_unstable_by_key(|entry| entry.node.version);
        found
    }

    /// The program of all that, whose last parameters are what was captured.
    pub fn program(&self, results: &[Lazy], effects: &[Effect], parameters: &[Lazy]) -> Program {
        let mut writer = Writer::default();
        parameters.iter().chain(&self.captured).for_each(|value| writer.define(&value.0));
        writer.program.parameters = writer.program.types.len();
        let mut effects = effects.iter().peekable();
        for entry in &self.entries {
            while let Some(effect) = effects.next_if(|effect| effect.version < entry.node.version) {
                writer.add_effect(effect);
            }
            writer.add_entry(entry);
        }
        effects.for_each(|effect| writer.add_effect(effect));
        writer.program.results =
            results.iter().map(|x| writer.operand(&Edge::Node((*x.0).clone()))).collect();
        writer.program
    }
}

#[derive(Default)]
struct Writer {
    program: Program,
    /// By the node's version.
    values: FxHashMap<u64, Value>,
}

impl Writer {
    fn next(&self) -> Value {
        self.program.types.len() as Value
    }

    fn define(&mut self, node: &Node) {
        self.values.insert(node.version, self.next());
        self.program.types.push((node.dtype, node.shape.clone()));
    }

    fn operand(&self, edge: &Edge) -> Operand {
        let value = edge.node().and_then(|node| self.values.get(&node.version));
        value.map_or_else(
            || Operand::Scalar(edge.known_scalar().expect("the walk met it")),
            |&x| Operand::Value(x),
        )
    }

    fn add_effect(&mut self, Effect { operation, operands, results, line, .. }: &Effect) {
        let operands = operands.iter().map(|x| self.operand(&Edge::Node((*x.0).clone()))).collect();
        let first = self.next();
        results.iter().for_each(|result| self.define(&result.0));
        let (operation, results) = (operation.clone(), first..self.next());
        self.program.instructions.push(Instruction { operation, operands, results, line: *line });
    }

    fn add_entry(&mut self, Entry { node, op, operands, line }: &Entry) {
        let (mut op, first) = (op.clone(), self.next());
        match &mut op {
            // Its call has defined it.
            Op::Result => return,
            Op::Call(call) => {
                self.define(node);
                for (dtype, shape, result) in &mut call.later {
                    match std::mem::replace(result, Weak::new()).upgrade() {
                        Some(result) => self.define(&result),
                        None => self.program.types.push((*dtype, shape.clone())),
                    }
                }
            }
            _ => self.define(node),
        }
        let (operands, results) =
            (operands.iter().map(|edge| self.operand(edge)).collect(), first..self.next());
        let operation = Operation::Array(op);
        self.program.instructions.push(Instruction { operation, operands, results, line: *line });
    }
}
