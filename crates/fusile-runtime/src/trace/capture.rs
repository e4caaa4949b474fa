//! The traces that a thread has open.

use super::marker::{Level, Marker};
use super::program::{Complaint, Operation, Program};
use super::read_back::{Effect, Found};
use super::variable::{self, Scope, Variable};
use super::witness::{Pass, Witnesses};
use crate::embedding::Line;
use crate::node::{Home, Node};
use crate::record::{Lazy, OPEN_TRACES, REVEAL, evaluate, unknown};
use crate::{Device, Error};
use fusile_ir::{DType, Scalar, Shape};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

struct Open {
    effects: Vec<Effect>,
    derivative: Option<Derivative>,
}

struct Derivative {
    level: Level,
    witnesses: Witnesses,
    /// Whether it is within a function that has a rule of its own.
    is_overruled: bool,
}

thread_local! {
    /// The innermost is last.
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

fn push(trace: Open) {
    OPEN_TRACES.set(OPEN_TRACES.get() + 1);
    OPEN.with_borrow_mut(|open| open.push(trace));
}

fn pop() -> Open {
    OPEN_TRACES.set(OPEN_TRACES.get() - 1);
    OPEN.with_borrow_mut(Vec::pop).expect("a trace is open")
}

fn innermost<T>(use_it: impl FnOnce(&mut Open) -> T) -> T {
    OPEN.with_borrow_mut(|open| use_it(open.last_mut().expect("a trace is open")))
}

/// The first thing that `find` makes of an open derivative, going outwards.
fn find_derivative<T>(find: impl FnMut(&mut Derivative) -> Option<T>) -> Option<T> {
    OPEN.with_borrow_mut(|open| {
        open.iter_mut().rev().filter_map(|x| x.derivative.as_mut()).find_map(find)
    })
}

/// Whether this thread has a trace open.
#[inline]
pub fn is_tracing() -> bool {
    OPEN_TRACES.get() > 0
}

/// Whether this thread is tracing for a derivative that has not been [overruled](overrule).
pub fn is_differentiating() -> bool {
    find_derivative(|x| (!x.is_overruled).then_some(())).is_some()
}

/// The open derivatives that have been.
pub(super) fn overruled_levels() -> Vec<Level> {
    let mut levels = Vec::new();
    find_derivative(|x| {
        levels.extend(x.is_overruled.then_some(x.level));
        None::<()>
    });
    levels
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
    add_effect_on(Lazy::home_of(&operands.iter().collect::<Vec<_>>()), operation, operands, types)
}

/// [`add_effect`], with the `home` of the results.
pub(super) fn add_effect_on(
    home: Home,
    operation: Operation,
    operands: Vec<Lazy>,
    types: &[(DType, Shape)],
) -> Vec<Lazy> {
    let version = now();
    let result = |(dtype, shape): &(DType, Shape)| Lazy::placeholder(*dtype, shape, home);
    let results: Vec<Lazy> = types.iter().map(result).collect();
    let effect =
        Effect { version, operation, operands, results: results.clone(), line: Line::current() };
    innermost(|trace| trace.effects.push(effect));
    results
}

/// The first `count` of `operands`, after `marker`.
pub fn mark(marker: Marker, mut operands: Vec<Lazy>, count: usize) -> Vec<Lazy> {
    let is_idle = count > 0 && !operands.iter().any(Lazy::is_traced);
    if is_idle || find_derivative(|x| marker.concerns(x.level).then_some(())).is_none() {
        operands.truncate(count);
        return operands;
    }
    let types: Vec<_> = operands[..count].iter().map(|x| (x.dtype(), x.shape().into())).collect();
    add_effect(Operation::Mark(marker), operands, &types)
}

/// Has `forward` run a function for the innermost derivative, which is to follow that function's own rule. Meanwhile
/// such functions are for the next derivative outwards. If there is none, `forward` is not called.
pub fn overrule<T>(forward: impl FnOnce(Level) -> T) -> Option<T> {
    let level =
        find_derivative(|x| (!std::mem::replace(&mut x.is_overruled, true)).then_some(x.level))?;
    let result = forward(level);
    find_derivative(|x| (x.level == level).then(|| x.is_overruled = false));
    Some(result)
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
    let may_be_unreached = OPEN.with_borrow(|open| open.iter().any(|x| x.derivative.is_none()));
    if may_be_unreached || is_tracing() && operands.iter().any(Lazy::is_traced) {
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

/// Gives a traced `node` its data, if it is a derivative's and has no derivative to lose.
fn reveal(node: &Arc<Node>) -> Result<(), Error> {
    if !is_tracing() || innermost(|trace| trace.derivative.is_none()) {
        return Err(unknown(node));
    }
    let mut trace = pop();
    let witnesses = &mut trace.derivative.as_mut().expect("it is one").witnesses;
    let Pass { program, arguments, results } = witnesses.pass(node, &trace.effects);
    let outcome = program.record(arguments).and_then(|values| {
        let (value, is_active) = (values[0].clone(), results[0].1);
        results
            .into_iter()
            .zip(values)
            .skip(1)
            .for_each(|(result, value)| witnesses.keep(result, value));
        if is_active { Err(lost_derivative()) } else { evaluate(&[&value]).map(|()| value) }
    });
    push(trace);
    let data = outcome?.0.data.get().expect("it has been computed").clone();
    if !node.is_computed() {
        node.complete(data);
    }
    Ok(())
}

fn lost_derivative() -> Error {
    let line = Line::current().map(|line| format!("{}: ", Line::list([line]))).unwrap_or_default();
    Error::Trace(format!(
        "{line}this value would lose its derivative by becoming a plain number, by leaving Fusile or its device, or in a \
         function that only NumPy has. Use stop_gradient if it is to be a constant, or give a rule with custom_vjp."
    ))
}

/// A program, and what it read from outside its trace: the variables, and then the values, are its last parameters.
#[derive(Clone)]
pub struct Closure {
    /// What it does.
    pub program: Arc<Program>,
    /// Each with whether it is written. Their new values are the program's last results.
    pub(super) variables: Vec<(Variable, bool)>,
    /// The values from outside.
    pub captured: Vec<Lazy>,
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
        drop(pop());
        variable::close_scope();
    }
}

impl Trace {
    /// Opens one for the body of a loop, a branch or a map.
    pub fn begin() -> Trace {
        Trace::open(Scope::Body)
    }

    /// Opens one for a whole function, which may set [variables](Variable). No other is open.
    pub fn of_function() -> Trace {
        Trace::open(Scope::Function(Vec::new()))
    }

    /// Opens one for a function that is to be differentiated at `primals`, and gives its parameters. The function can
    /// read any value that has no derivative, unless the primals are themselves unknown.
    pub fn of_derivative(primals: &[Lazy]) -> (Trace, Vec<Lazy>) {
        let mut trace = Trace::open(Scope::Derivative(Vec::new()));
        let (level, mut parameters) = (trace.level(), Vec::new());
        let mut witnesses = Witnesses::new(level);
        for primal in primals {
            parameters.push(trace.parameter_on(primal.dtype(), primal.shape(), primal.0.home));
            let placeholder = trace.parameters.last().expect("it was just added");
            witnesses.keep(((*placeholder.0).clone(), true, 0), primal.clone());
        }
        innermost(|open| {
            open.derivative = Some(Derivative { level, witnesses, is_overruled: false })
        });
        REVEAL.set(Some(reveal));
        (trace, parameters)
    }

    fn open(scope: Scope) -> Trace {
        variable::open_scope(scope);
        push(Open { effects: Vec::new(), derivative: None });
        Trace { start: now(), parameters: Vec::new(), _is_local: PhantomData }
    }

    /// What tells a derivative of its program from any other.
    pub fn level(&self) -> Level {
        Level(self.start)
    }

    /// A placeholder for the next parameter. One with no elements is simply an empty array.
    pub fn parameter(&mut self, dtype: DType, shape: &[usize], device: Option<Device>) -> Lazy {
        self.parameter_on(dtype, shape, device.map_or(Home::Anywhere, Home::On))
    }

    /// A [parameter](Self::parameter) like `model`.
    pub fn parameter_like(&mut self, model: &Lazy) -> Lazy {
        self.parameter_on(model.dtype(), model.shape(), model.0.home)
    }

    fn parameter_on(&mut self, dtype: DType, shape: &[usize], home: Home) -> Lazy {
        let placeholder = Lazy::placeholder(dtype, shape, home);
        self.parameters.push(placeholder.clone());
        match shape.contains(&0) {
            true => Lazy::filled(Scalar::from_i64(dtype, 0), shape).beside(&placeholder),
            false => placeholder,
        }
    }

    /// The variables to which this derivative's function has given traced values, and those values. They will have
    /// their old ones again when the trace ends.
    pub fn changed_variables(&self) -> Vec<(Variable, Lazy)> {
        variable::changes()
    }

    /// Ends it, with the program that gives `results`.
    pub fn finish(mut self, results: &[Lazy]) -> Closure {
        let bindings = variable::bindings();
        self.parameters.extend(bindings.iter().map(|binding| binding.placeholder.clone()));
        let written = bindings.iter().filter_map(|binding| binding.written.as_ref());
        let results: Vec<Lazy> = results.iter().chain(written).cloned().collect();
        let effects = innermost(|trace| std::mem::take(&mut trace.effects));
        let found =
            Found::behind(&results, &effects, &self.parameters, |node| node.version < self.start);
        let program = found.program(&results, &effects, &self.parameters).into();
        let homes = found.entries.iter().map(|entry| entry.node.home);
        let home = Home::common(homes.chain(results.iter().map(|result| result.0.home)));
        let variables = bindings.into_iter().map(|x| (x.variable, x.written.is_some())).collect();
        Closure { program, variables, captured: found.captured, home }
    }
}
