//! Opens and ends the blocks of branches and loops, and keeps their values from escaping.

use super::{Tracer, now};
use crate::operand::Operand;
use crate::{Array, DType, Result};
use fusile_ir::Elementwise;
use fusile_ir::program::{Block, Expr, Statement, ValueId};
use fusile_runtime::Lazy;
use std::collections::HashMap;

/// Deeper nesting is a mistake, and lowering it would take the stack.
const MOST_NESTING: usize = 64;

/// What an open block is the body of.
pub enum Header {
    Prologue,
    Parallel,
    If(ValueId),
    For(ValueId),
    WhileTest,
    While(Block, ValueId),
}

pub struct Open {
    pub header: Header,
    pub statements: Block,
    /// The version of the first value made in it.
    pub since: u64,
    /// Tells it from other blocks. A while loop's test and body share one.
    pub name: u64,
    /// The value that each version stands for, of those that it defines.
    pub known: HashMap<u64, ValueId>,
    /// The condition of the branch that has just ended, if nothing has followed it.
    pub last_branch: Option<ValueId>,
}

impl Tracer {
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

    pub(super) fn begin(&mut self, header: Header) -> Result<usize> {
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

    pub(super) fn push(&mut self, header: Header) {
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

    pub(super) fn pop(&mut self, token: usize) -> Result<Open> {
        if token < 2 || token + 1 != self.open.len() {
            return self.left_early();
        }
        let block = self.open.pop().expect("just checked");
        self.ended.retain(|inner| inner.start < block.since);
        self.ended.push(block.since..now());
        Ok(block)
    }

    pub(super) fn check_alive(&self, version: u64) -> Result<()> {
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
}
