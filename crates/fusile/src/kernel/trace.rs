//! Writes a [`Program`], one statement at a time.
//!
//! The values of a body are arrays with no axes, built on [symbols](Lazy::symbol). When a statement
//! uses one, the operations behind it are read back, and each is put outside the loops that it does
//! not depend on.

use crate::elementwise::cast;
use crate::operand::Operand;
use crate::{Array, DType, Result};
use fusile_ir::program::{
    Action, Block, Combine, Expr, Parameter, Program, Site, Statement, ValueId,
};
use fusile_ir::{Elementwise, MAX_RANK, Scalar};
use fusile_runtime::Lazy;
use smallvec::SmallVec;
use std::collections::HashMap;
use std::ops::Range;

/// Deeper nesting is a mistake, and lowering it would take the stack.
const MOST_NESTING: usize = 64;

/// What an open block is the body of.
enum Header {
    Prologue,
    Parallel,
    If(ValueId),
    For(ValueId),
    WhileTest,
    While(Block, ValueId),
}

struct Open {
    header: Header,
    statements: Block,
    /// The version of the first value made in it.
    since: u64,
    /// Tells it from other blocks. A while loop's test and body share one.
    name: u64,
    /// The value that each version stands for, of those that it defines.
    known: HashMap<u64, ValueId>,
    /// The condition of the branch that has just ended, if nothing has followed it.
    last_branch: Option<ValueId>,
}

/// A local, as the program names it.
#[derive(Clone, Copy)]
pub struct LocalId {
    number: usize,
    dtype: DType,
    version: u64,
}

/// A kernel that is being written.
pub struct Tracer {
    program: Program,
    open: Vec<Open>,
    /// How many blocks were open around the one that defines each value.
    depths: Vec<usize>,
    /// The versions of the values that were made in blocks that have ended.
    ended: Vec<Range<u64>>,
}

fn now() -> u64 {
    Lazy::symbol(DType::Bool).version()
}

fn natural_dtype(operand: &Operand) -> DType {
    match operand {
        Operand::Array(array) => array.dtype(),
        Operand::Weak(number) => number.default_dtype(),
    }
}

impl Tracer {
    /// An empty kernel.
    pub fn new(name: &str) -> Tracer {
        let program = Program { name: name.into(), ..Program::default() };
        let mut tracer =
            Tracer { program, open: Vec::new(), depths: Vec::new(), ended: Vec::new() };
        tracer.push(Header::Prologue);
        tracer
    }

    /// The program, once every block has ended.
    pub fn finish(mut self) -> Result<Program> {
        let name = &self.program.name;
        match self.open.len() {
            1 => fail!(Value, "{name}: a kernel needs a parallel loop"),
            2 => {}
            _ => return self.left_early(),
        }
        self.program.body = self.open.pop().expect("there are two").statements;
        self.program.prologue = self.open.pop().expect("there are two").statements;
        Ok(self.program)
    }

    fn left_early<T>(&self) -> Result<T> {
        fail!(
            Value,
            "{}: a loop was left early. Use a while loop, whose condition says when to stop.",
            self.program.name
        )
    }

    fn parameter(&mut self, name: &str, dtype: DType, rank: Option<usize>) -> usize {
        self.program.parameters.push(Parameter { name: name.into(), dtype, rank });
        self.program.parameters.len() - 1
    }

    /// Adds a scalar parameter, and returns its value.
    pub fn scalar(&mut self, name: &str, dtype: DType) -> Result<Array> {
        self.before_loop()?;
        let number = self.parameter(name, dtype, None);
        Ok(self.symbol(Expr::Scalar(number), dtype))
    }

    /// Adds an array parameter, and returns its number and its extents.
    pub fn array(&mut self, name: &str, dtype: DType, rank: usize) -> Result<(usize, Vec<Array>)> {
        self.before_loop()?;
        if rank > MAX_RANK {
            fail!(
                Shape,
                "{}: {name} has {rank} axes, and the most is {MAX_RANK}",
                self.program.name
            );
        }
        let number = self.parameter(name, dtype, Some(rank));
        Ok((
            number,
            (0..rank).map(|axis| self.symbol(Expr::Extent(number, axis), DType::Int64)).collect(),
        ))
    }

    /// Starts the parallel loop, which lasts to the end of the kernel, and returns its indices.
    pub fn parallel(&mut self, extents: &[Operand]) -> Result<Vec<Array>> {
        self.before_loop()?;
        if !(1..=MAX_RANK).contains(&extents.len()) {
            fail!(
                Shape,
                "{}: a parallel loop has from 1 to {MAX_RANK} axes, not {}",
                self.program.name,
                extents.len()
            );
        }
        self.program.extents =
            extents.iter().map(|x| self.integer("an extent", x)).collect::<Result<_>>()?;
        self.push(Header::Parallel);
        Ok((0..extents.len()).map(|axis| self.symbol(Expr::Index(axis), DType::Int64)).collect())
    }

    fn before_loop(&self) -> Result<()> {
        if self.open.len() > 1 {
            fail!(
                Value,
                "{}: a kernel has its parameters, and then one parallel loop",
                self.program.name
            );
        }
        Ok(())
    }

    /// Adds `statement` to the innermost block.
    fn append(&mut self, statement: Statement) -> Result<()> {
        self.in_loop()?;
        let block = self.open.last_mut().expect("the prologue stays open");
        if matches!(block.header, Header::WhileTest) {
            fail!(
                Value,
                "{}: the condition of a while loop can only read and compute",
                self.program.name
            );
        }
        block.statements.push(statement);
        block.last_branch = None;
        Ok(())
    }

    fn in_loop(&self) -> Result<()> {
        if self.open.len() < 2 {
            fail!(
                Value,
                "{}: start the parallel loop before any load, store, local or branch",
                self.program.name
            );
        }
        Ok(())
    }

    /// Makes a local that starts as `value`, and has its dtype unless one is given.
    pub fn local(&mut self, value: &Operand, dtype: Option<DType>) -> Result<LocalId> {
        let dtype = dtype.unwrap_or(natural_dtype(value));
        let (number, first) = (self.program.locals, self.value(value, dtype)?);
        self.append(Statement::Declare(number, first))?;
        self.program.locals += 1;
        Ok(LocalId { number, dtype, version: now() })
    }

    /// What `local` holds now.
    pub fn get(&mut self, local: LocalId) -> Result<Array> {
        self.check_alive(local.version)?;
        Ok(self.symbol(Expr::Local(local.number), local.dtype))
    }

    /// Changes `local`. A float does not go into an integer, nor a complex number into a float.
    pub fn set(&mut self, local: LocalId, value: &Operand) -> Result<()> {
        self.check_alive(local.version)?;
        let given = natural_dtype(value);
        if given.kind() > local.dtype.kind() && !(given.is_integer() && local.dtype.is_integer()) {
            let (name, dtype) = (&self.program.name, local.dtype);
            fail!(
                Type,
                "{name}: cannot put a {given} in a local of {dtype}. Cast it, or start the local as a {given}."
            );
        }
        let value = self.value(value, local.dtype)?;
        self.append(Statement::Set(local.number, value))
    }

    /// The element of `array` at `indices`.
    pub fn load(&mut self, array: usize, indices: &[Operand]) -> Result<Array> {
        let site = self.site(array, indices, Action::Load)?;
        Ok(self.symbol(Expr::Load(site), self.program.parameters[array].dtype))
    }

    /// Stores `value`, cast to the array's dtype, or merges it with the element.
    pub fn store(
        &mut self,
        array: usize,
        indices: &[Operand],
        value: &Operand,
        combine: Option<Combine>,
    ) -> Result<()> {
        let Parameter { ref name, dtype, .. } = self.program.parameters[array];
        if self.program.stores(array).is_some_and(|earlier| earlier != combine) {
            fail!(
                Value,
                "{}: all stores to {name} must be plain, or all must combine in the same way",
                self.program.name
            );
        }
        let value = self.value(value, dtype)?;
        let site = self.site(array, indices, Action::Store(combine))?;
        self.append(Statement::Store(site, value))
    }

    fn site(&mut self, array: usize, indices: &[Operand], action: Action) -> Result<usize> {
        self.in_loop()?;
        let Parameter { ref name, rank, .. } = self.program.parameters[array];
        if let Some(rank) = rank.filter(|&rank| rank != indices.len()) {
            fail!(
                Index,
                "{}: {name} has {rank} axes, and needs an index for each, not {}",
                self.program.name,
                indices.len()
            );
        }
        let mut values = SmallVec::new();
        for (axis, index) in indices.iter().enumerate() {
            let mut value = self.integer("an index", index)?;
            if index.weak().is_some_and(|number| number.truncated() < 0) {
                let extent =
                    self.program.values.iter().position(|x| x.0 == Expr::Extent(array, axis));
                value = self.apply(
                    Elementwise::Add,
                    [value, extent.expect("it was declared")][..].into(),
                    DType::Int64,
                );
            }
            values.push(value);
        }
        let (mut loops, mut conditions) = (SmallVec::new(), SmallVec::new());
        for block in &self.open[2..] {
            match block.header {
                Header::If(condition) => conditions.push(condition),
                _ => loops.push(block.name as usize),
            }
        }
        self.program.sites.push(Site { array, indices: values, action, loops, conditions });
        Ok(self.program.sites.len() - 1)
    }

    /// Starts a block that runs where `condition` is true. Each `begin` returns what [`end`](Self::end) takes.
    pub fn begin_if(&mut self, condition: &Operand) -> Result<usize> {
        let condition = self.value(condition, DType::Bool)?;
        self.begin(Header::If(condition))
    }

    /// Starts a block that runs where the one that has just ended did not.
    pub fn begin_else(&mut self) -> Result<usize> {
        let Some(taken) = self.open.last().and_then(|block| block.last_branch) else {
            fail!(Value, "{}: an else must come straight after an if", self.program.name);
        };
        let skipped = self.apply(Elementwise::Invert, [taken][..].into(), DType::Bool);
        self.begin(Header::If(skipped))
    }

    /// Starts a loop from `start` up or down to `end`, and returns its counter too.
    pub fn begin_for(
        &mut self,
        start: &Operand,
        end: &Operand,
        step: i64,
    ) -> Result<(usize, Array)> {
        let Some(step) = i32::try_from(step).ok().filter(|&step| step != 0) else {
            fail!(
                Value,
                "{}: a loop's step must fit in 32 bits and not be 0, but it is {step}",
                self.program.name
            );
        };
        let (start, end) =
            (self.integer("a loop's start", start)?, self.integer("a loop's end", end)?);
        let token = self.begin(Header::For(self.program.values.len()))?;
        let (counter, symbol) = (
            self.add(Expr::Counter { start, end, step }, DType::Int64, token),
            Lazy::symbol(DType::Int64),
        );
        self.open[token].known.insert(symbol.version(), counter);
        Ok((token, Array::whole(symbol)))
    }

    /// Starts the condition of a while loop.
    pub fn begin_while(&mut self) -> Result<usize> {
        self.begin(Header::WhileTest)
    }

    /// Ends the condition of a while loop, and starts its body.
    pub fn begin_while_body(&mut self, token: usize, condition: &Operand) -> Result<()> {
        let condition = self.value(condition, DType::Bool)?;
        let test = self.pop(token)?;
        let (header, since) = (Header::While(test.statements, condition), test.since);
        self.push(header);
        self.open[token].name = since;
        Ok(())
    }

    /// Ends the block that `token` began.
    pub fn end(&mut self, token: usize) -> Result<()> {
        let Open { header, statements: body, .. } = self.pop(token)?;
        let branch = if let Header::If(condition) = header { Some(condition) } else { None };
        self.append(match header {
            Header::If(condition) => Statement::If(condition, body),
            Header::For(counter) => Statement::For(counter, body),
            Header::While(test, condition) => Statement::While { test, condition, body },
            _ => return self.left_early(),
        })?;
        self.open[token - 1].last_branch = branch;
        Ok(())
    }

    fn begin(&mut self, header: Header) -> Result<usize> {
        self.in_loop()?;
        if self.open.len() > MOST_NESTING {
            fail!(
                Value,
                "{}: loops and branches nest at most {MOST_NESTING} deep",
                self.program.name
            );
        }
        self.push(header);
        Ok(self.open.len() - 1)
    }

    fn push(&mut self, header: Header) {
        let since = now();
        self.open.push(Open {
            header,
            statements: Block::new(),
            since,
            name: since,
            known: HashMap::new(),
            last_branch: None,
        });
    }

    fn pop(&mut self, token: usize) -> Result<Open> {
        if token < 2 || token + 1 != self.open.len() {
            return self.left_early();
        }
        let block = self.open.pop().expect("just checked");
        self.ended.retain(|inner| inner.start < block.since);
        self.ended.push(block.since..now());
        Ok(block)
    }

    fn check_alive(&self, version: u64) -> Result<()> {
        if version < self.open[0].since || self.ended.iter().any(|block| block.contains(&version)) {
            fail!(
                Value,
                "{}: a value is used outside the loop, branch or kernel that made it. \
                 To carry one out of a loop or a branch, or round a loop, keep it in a local.",
                self.program.name
            );
        }
        Ok(())
    }

    fn add(&mut self, expr: Expr, dtype: DType, depth: usize) -> ValueId {
        self.program.values.push((expr, dtype));
        self.depths.push(depth);
        self.depths.len() - 1
    }

    fn define(&mut self, expr: Expr, dtype: DType, depth: usize) -> ValueId {
        let id = self.add(expr, dtype, depth);
        self.open[depth].statements.push(Statement::Define(id));
        id
    }

    /// Defines `expr` here, and returns its value.
    fn symbol(&mut self, expr: Expr, dtype: DType) -> Array {
        let (symbol, depth) = (Lazy::symbol(dtype), self.open.len() - 1);
        let id = self.define(expr, dtype, depth);
        self.open[depth].known.insert(symbol.version(), id);
        Array::whole(symbol)
    }

    /// Defines it outside the loops that it does not depend on, but inside every branch.
    fn apply(
        &mut self,
        op: Elementwise,
        operands: SmallVec<[ValueId; 3]>,
        dtype: DType,
    ) -> ValueId {
        let branch = self.open.iter().rposition(|block| matches!(block.header, Header::If(_)));
        let depth = operands.iter().map(|&x| self.depths[x]).chain(branch).max().unwrap_or(0);
        self.define(Expr::Apply(op, operands), dtype, depth)
    }

    fn constant(&mut self, value: Scalar) -> ValueId {
        self.define(Expr::Constant(value), value.dtype(), 0)
    }

    fn integer(&mut self, role: &str, operand: &Operand) -> Result<ValueId> {
        let dtype = natural_dtype(operand);
        if !dtype.is_integer() {
            fail!(Type, "{}: {role} must be an integer, not a {dtype}", self.program.name);
        }
        self.value(operand, DType::Int64)
    }

    /// The value of `operand` as `dtype`.
    fn value(&mut self, operand: &Operand, dtype: DType) -> Result<ValueId> {
        let root = match operand {
            Operand::Weak(number) => {
                return Ok(self.constant(number.to_scalar(&self.program.name, dtype)?));
            }
            Operand::Array(array) => cast(array.value(), dtype),
        };
        let mut stack = vec![root.clone()];
        while let Some(top) = stack.last().cloned() {
            if self.known(&top).is_none() {
                let Some(id) = self.translate(&top, &mut stack)? else { continue };
                self.open[self.depths[id]].known.insert(top.version(), id);
            }
            stack.pop();
        }
        if root.is_symbolic() {
            self.check_alive(root.version())?;
        }
        Ok(self.known(&root).expect("it has just been read"))
    }

    fn known(&self, value: &Lazy) -> Option<ValueId> {
        self.open.iter().find_map(|block| block.known.get(&value.version())).copied()
    }

    /// Defines `value`, or else adds the operands that must come first to `stack`.
    fn translate(&mut self, value: &Lazy, stack: &mut Vec<Lazy>) -> Result<Option<ValueId>> {
        let name = &self.program.name;
        if !value.shape().is_empty() {
            fail!(
                Shape,
                "{name}: a value in a kernel is one number, not an array of shape {:?}. Pass the array as a parameter, and index it.",
                value.shape()
            );
        }
        if !value.is_symbolic() {
            let value = crate::export::item(&Array::whole(value.clone()))?;
            return Ok(Some(self.constant(value)));
        }
        self.check_alive(value.version())?;
        let Some((op, operands)) = value.as_elementwise() else {
            fail!(Type, "{name}: only elementwise functions can be used on a kernel's own values");
        };
        operands
            .iter()
            .filter(|x| x.is_symbolic())
            .try_for_each(|x| self.check_alive(x.version()))?;

        stack.extend(operands.iter().filter(|operand| self.known(operand).is_none()).cloned());
        let ids: Option<SmallVec<[ValueId; 3]>> = operands.iter().map(|x| self.known(x)).collect();

        Ok(ids.map(|ids| self.apply(op, ids, value.dtype())))
    }
}
