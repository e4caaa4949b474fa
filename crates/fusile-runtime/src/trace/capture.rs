//! Opens a trace, and reads back what was recorded in it.
//!
//! Array operations are found by walking back from the results. Checks, loops and branches are no nodes: the open
//! trace lists them, and their results are placeholders.

use super::program::{Complaint, Instruction, Operand, Operation, Program, Value};
use super::variable::{self, Variable};
use crate::embedding::Line;
use crate::node::{Edge, Handle, Home, Node, Op};
use crate::record::{Lazy, OPEN_TRACES, evaluate};
use crate::{Device, Error};
use fusile_ir::{DType, Scalar, Shape};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};

/// An instruction that is no node.
struct Effect {
    /// Its place among the nodes.
    version: u64,
    operation: Operation,
    operands: Vec<Lazy>,
    results: Vec<Lazy>,
    line: Option<&'static Line>,
}

thread_local! {
    /// Those of each open trace, the innermost last.
    static EFFECTS: RefCell<Vec<Vec<Effect>>> = const { RefCell::new(Vec::new()) };
}

/// Whether this thread has a trace open.
#[inline]
pub fn is_tracing() -> bool {
    OPEN_TRACES.get() > 0
}

/// A version that is later than all this thread's others.
fn now() -> u64 {
    Lazy::symbol(DType::Bool).version()
}

/// Adds `operation` to the innermost trace, and returns its results, which have these `types`.
pub(super) fn add_effect(
    operation: Operation,
    operands: Vec<Lazy>,
    types: &[(DType, Shape)],
) -> Vec<Lazy> {
    let (version, home) = (now(), Lazy::home_of(&operands.iter().collect::<Vec<_>>()));
    let result = |(dtype, shape): &(DType, Shape)| Lazy::placeholder(*dtype, shape, home);
    let results: Vec<Lazy> = types.iter().map(result).collect();
    let effect =
        Effect { version, operation, operands, results: results.clone(), line: Line::current() };
    EFFECTS.with_borrow_mut(|open| open.last_mut().expect("a trace is open").push(effect));
    results
}

/// Fails with what `complain` makes of the `evidence`, unless `holds`. All are numbers. If one is traced, each
/// replay does that instead, before any later work.
pub fn require(
    holds: &Lazy,
    evidence: &[Lazy],
    complain: impl Fn(&[Scalar]) -> Error + Send + Sync + 'static,
) -> Result<(), Error> {
    check(Arc::new(complain), [std::slice::from_ref(holds), evidence].concat())
}

pub(super) fn check(complaint: Complaint, operands: Vec<Lazy>) -> Result<(), Error> {
    // In the body of a loop or a branch, even a known failure may never be reached.
    if is_tracing() {
        add_effect(Operation::Check(complaint), operands, &[]);
        return Ok(());
    }
    evaluate(&operands.iter().collect::<Vec<_>>())?;
    let read = |x: &Lazy| Ok(Scalar::read(x.dtype(), x.dense()?.memory.bytes()));
    match read(&operands[0])?.integer() {
        Some(0) => {
            Err(complaint(&operands[1..].iter().map(read).collect::<Result<Vec<_>, Error>>()?))
        }
        _ => Ok(()),
    }
}

/// A program, and what it read from outside its trace: the variables, and then the values, are its last parameters.
#[derive(Clone)]
pub struct Closure {
    pub(super) program: Arc<Program>,
    /// Each with whether it is written. Their new values are the program's last results.
    pub(super) variables: Vec<(Variable, bool)>,
    pub(super) captured: Vec<Lazy>,
    /// The device of all its work, if any has one.
    pub(super) home: Home,
}

/// An open trace of this thread's. Traces nest, and end in the opposite order.
pub struct Trace {
    start: u64,
    parameters: Vec<Lazy>,
    _is_local: PhantomData<*const ()>,
}

impl Drop for Trace {
    fn drop(&mut self) {
        OPEN_TRACES.set(OPEN_TRACES.get() - 1);
        drop(EFFECTS.with_borrow_mut(Vec::pop));
        variable::close_scope();
    }
}

impl Trace {
    /// Opens one for the body of a loop, a branch or a map.
    pub fn begin() -> Trace {
        Trace::open(false)
    }

    /// Opens one for a whole function, which may set [variables](Variable). No other is open.
    pub fn of_function() -> Trace {
        Trace::open(true)
    }

    fn open(is_function: bool) -> Trace {
        variable::open_scope(is_function);
        OPEN_TRACES.set(OPEN_TRACES.get() + 1);
        EFFECTS.with_borrow_mut(|open| open.push(Vec::new()));
        Trace { start: now(), parameters: Vec::new(), _is_local: PhantomData }
    }

    /// A placeholder for the next parameter. One with no elements is simply an empty array.
    pub fn parameter(&mut self, dtype: DType, shape: &[usize], device: Option<Device>) -> Lazy {
        let placeholder = Lazy::placeholder(dtype, shape, device.map_or(Home::Anywhere, Home::On));
        self.parameters.push(placeholder.clone());
        match shape.contains(&0) {
            true => Lazy::filled(Scalar::from_i64(dtype, 0), shape).adopted_by(device),
            false => placeholder,
        }
    }

    /// A [parameter](Self::parameter) like `model`.
    pub fn parameter_like(&mut self, model: &Lazy) -> Result<Lazy, Error> {
        Ok(self.parameter(model.dtype(), model.shape(), model.device()?))
    }

    /// Ends it, with the program that gives `results`.
    pub fn finish(mut self, results: &[Lazy]) -> Closure {
        let bindings = variable::bindings();
        self.parameters.extend(bindings.iter().map(|binding| binding.placeholder.clone()));
        let written = bindings.iter().filter_map(|binding| binding.written.as_ref());
        let results: Vec<Lazy> = results.iter().chain(written).cloned().collect();
        let effects =
            EFFECTS.with_borrow_mut(|open| std::mem::take(open.last_mut().expect("it is open")));
        let given = self.parameters.iter().chain(effects.iter().flat_map(|effect| &effect.results));
        let roots = results.iter().chain(effects.iter().flat_map(|effect| &effect.operands));
        let found = Found::behind(roots, given.map(Lazy::version).collect(), self.start);

        let mut writer = Writer::default();
        self.parameters.iter().chain(&found.captured).for_each(|value| writer.define(&value.0));
        writer.program.parameters = writer.program.types.len();
        let mut effects = effects.iter().peekable();
        for entry in &found.entries {
            while let Some(effect) = effects.next_if(|effect| effect.version < entry.node.version) {
                writer.add_effect(effect);
            }
            writer.add_entry(entry);
        }
        effects.for_each(|effect| writer.add_effect(effect));
        writer.program.results =
            results.iter().map(|x| writer.operand(&Edge::Node((*x.0).clone()))).collect();
        let homes = found.entries.iter().map(|entry| entry.node.home);
        let home = Home::common(homes.chain(results.iter().map(|result| result.0.home)));
        let variables = bindings.into_iter().map(|x| (x.variable, x.written.is_some())).collect();
        Closure { program: writer.program.into(), variables, captured: found.captured, home }
    }
}

/// A node that was recorded in the trace, as it was when the walk met it.
struct Entry {
    node: Arc<Node>,
    op: Op,
    operands: Vec<Edge>,
    line: Option<&'static Line>,
}

struct Found {
    /// Oldest first.
    entries: Vec<Entry>,
    captured: Vec<Lazy>,
}

impl Found {
    /// Walks back as far as the versions that are `seen`, what is computed, and what is older than `start`.
    fn behind<'a>(
        roots: impl Iterator<Item = &'a Lazy>,
        mut seen: FxHashSet<u64>,
        start: u64,
    ) -> Found {
        let mut found = Found { entries: Vec::new(), captured: Vec::new() };
        let mut waiting: Vec<Arc<Node>> = roots.map(|root| (*root.0).clone()).collect();
        while let Some(node) = waiting.pop() {
            if node.known_scalar().is_some() || !seen.insert(node.version) {
                continue;
            }
            let copy =
                node.look(|pending| (pending.op.clone(), pending.operands.to_vec(), pending.line));
            match copy.filter(|_| node.version > start) {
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
