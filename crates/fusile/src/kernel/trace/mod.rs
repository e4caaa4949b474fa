//! Writes a [`Program`], one statement at a time.

mod blocks;
mod values;

use crate::operand::Operand;
use crate::{Array, DType, Result};
use blocks::{Header, Open};
use fusile_ir::program::{Action, Combine, Expr, Parameter, Program, Site, Statement};
use fusile_ir::{Elementwise, MAX_RANK};
use fusile_runtime::Lazy;
use smallvec::SmallVec;

use std::ops::Range;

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
}
