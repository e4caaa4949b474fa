//! Branches and loops, on which the lanes may disagree.

use super::{Local, Lowering, Mapping, int, plain};
use fusile_ir::Elementwise;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::program::{Block, Expr, Statement, ValueId};
use fusile_maths::Element;

/// No loop could finish more trips, and a counter that stops here cannot wrap.
const MOST_TRIPS: i64 = 1 << 62;

/// The locals that `block` changes, and that were declared outside it.
fn changed_locals(block: &Block) -> Vec<usize> {
    let (mut changed, mut declared, mut blocks) = (Vec::new(), Vec::new(), vec![block]);
    while let Some(block) = blocks.pop() {
        for statement in block {
            match statement {
                Statement::Declare(local, _) => declared.push(*local),
                Statement::Set(local, _) => changed.push(*local),
                Statement::If(_, body)
                | Statement::For(_, body)
                | Statement::While { body, .. } => blocks.push(body),
                Statement::Define(_) | Statement::Store(..) => {}
            }
        }
    }
    changed.sort_unstable();
    changed.dedup();
    changed.retain(|local| !declared.contains(local));
    changed
}

impl<P> Lowering<'_, P>
where
    Self: Mapping,
{
    pub fn statements(&mut self, block: &Block) {
        for statement in block {
            match *statement {
                Statement::Define(id) => self.define(id),
                Statement::Declare(local, id) => {
                    let value = Element::from_parts(&self.widen(self.element(id)));
                    self.locals[local] = Some(Local { value, mask: self.mask });
                }
                Statement::Set(local, id) => self.set(local, id),
                Statement::Store(site, id) => self.store(site, self.element(id)),
                Statement::If(condition, ref body) => self.branch(condition, body),
                Statement::For(counter, ref body) => self.counted_loop(counter, body),
                Statement::While { ref test, condition, ref body } => {
                    self.open_loop(test, condition, body)
                }
            }
        }
    }

    fn set(&mut self, number: usize, id: ValueId) {
        let (local, new) = (self.locals[number].expect("it is declared"), self.element(id));
        let value = match self.mask.filter(|_| self.mask != local.mask) {
            Some(mask) => self.apply(Elementwise::Where, &[Element::Real(mask), new, local.value]),
            None => new,
        };
        self.locals[number] =
            Some(Local { value: Element::from_parts(&self.widen(value)), ..local });
    }

    /// The active lanes in which `condition` holds.
    pub(super) fn narrowed(&self, condition: Value) -> Value {
        let condition = self.code.splat(condition, self.width);
        self.mask.map_or(condition, |mask| self.code.binary(Binary::And, mask, condition))
    }

    /// The locals whose values leave `block`.
    fn carried(&self, block: &Block) -> Vec<usize> {
        changed_locals(block).into_iter().chain(self.program.locals..self.locals.len()).collect()
    }

    fn state(&self, locals: &[usize]) -> Values {
        locals
            .iter()
            .flat_map(|&local| self.locals[local].expect("it is declared").value.parts())
            .collect()
    }

    fn restore(&mut self, locals: &[usize], mut state: &[Value]) {
        for &local in locals {
            let value = &mut self.locals[local].as_mut().expect("it is declared").value;
            *value = Element::from_parts(
                state.split_off(..value.parts().len()).expect("a value for each"),
            );
        }
    }

    /// Runs `write` with only the lanes of `mask` active.
    fn masked<T>(&mut self, mask: Option<Value>, write: impl FnOnce(&mut Self) -> T) -> T {
        let outside = std::mem::replace(&mut self.mask, mask);
        let result = write(self);
        self.mask = outside;
        result
    }

    fn branch(&mut self, condition: ValueId, body: &Block) {
        let (code, locals, condition) =
            (self.code, self.carried(body), self.element(condition).real());
        let arm = |this: &mut Self, is_taken, mask| {
            let after = code.when(is_taken, false, &this.state(&locals), || {
                this.masked(mask, |this| this.statements(body));
                this.state(&locals)
            });
            this.restore(&locals, &after);
        };
        if self.is_uniform(condition) {
            return arm(self, condition, self.mask);
        }
        let (mask, is_store) =
            (self.narrowed(condition), |x: &Statement| matches!(x, Statement::Store(..)));
        let is_straight = body.iter().all(|x| {
            is_store(x)
                || matches!(x, Statement::Define(_) | Statement::Declare(..) | Statement::Set(..))
        });
        if self.has_cheap_masks() || !is_straight || !body.iter().any(is_store) {
            return arm(self, code.any(mask), Some(mask));
        }
        // A masked store is so slow that the block is worth a second version, for when all lanes take it.
        let is_partial = code.any(code.unary(Unary::Not, mask));
        arm(self, code.binary(Binary::And, code.any(mask), is_partial), Some(mask));
        arm(self, code.unary(Unary::Not, is_partial), None);
    }

    /// All lanes count the distance from their own starts together, so a counter is as even as its start.
    fn counted_loop(&mut self, counter: ValueId, body: &Block) {
        let (code, locals) = (self.code, self.carried(body));
        let Expr::Counter { start, end, step } = self.program.values[counter].0 else {
            unreachable!("it is a counter")
        };
        let [low, high] =
            (if step > 0 { [start, end] } else { [end, start] }).map(|x| self.element(x).real());
        let is_entered = code.compare(Comparison::Lt, low, high);
        let is_entered =
            if self.is_uniform(is_entered) { is_entered } else { self.narrowed(is_entered) };
        let distance = code.select(is_entered, code.sub(high, low), int(code, 0));
        let farthest = code.binary(Binary::Min, self.greatest(distance), int(code, MOST_TRIPS));

        let initial: Values = [int(code, 0)].into_iter().chain(self.state(&locals)).collect();
        let test = |state: &[Value]| code.compare(Comparison::Lt, state[0], farthest);
        let after = code.repeat(&initial, test, |state| {
            let (gone, way) = (state[0], if step > 0 { Binary::Add } else { Binary::Sub });
            self.restore(&locals, &state[1..]);
            self.values[counter] = Some(self.integer(way, self.datum(start), plain(gone)));
            let mask = if self.is_uniform(distance) {
                self.mask
            } else {
                Some(code.compare(Comparison::Lt, gone, distance))
            };
            self.masked(mask, |this| this.statements(body));
            [code.add(gone, int(code, i64::from(step).abs()))]
                .into_iter()
                .chain(self.state(&locals))
                .collect()
        });
        self.restore(&locals, &after[1..]);
    }

    fn open_loop(&mut self, test: &Block, condition: ValueId, body: &Block) {
        let (code, locals) = (self.code, self.carried(body));
        let next_state = |this: &mut Self| -> Values {
            this.statements(test);
            let mut goes_on = this.narrowed(this.element(condition).real());
            // After a failure, loads give nonsense, on which the loop might never end.
            if this.variant.can_fail() {
                goes_on = code.binary(Binary::And, goes_on, this.is_unfailed());
            }
            [goes_on].into_iter().chain(this.state(&locals)).collect()
        };
        let after = code.repeat(
            &next_state(self),
            |state| code.any(state[0]),
            |state| {
                self.restore(&locals, &state[1..]);
                self.masked(Some(state[0]), |this| {
                    this.statements(body);
                    next_state(this)
                })
            },
        );
        self.restore(&locals, &after[1..]);
    }
}
