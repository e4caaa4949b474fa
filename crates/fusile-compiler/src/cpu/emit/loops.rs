//! Loops: over a task's share of the work, and over a list of variables.

use super::{Emitter, Lanes};
use crate::cpu::rider::Rider;
use crate::nest::{ExprId, Var, VarSet};
use crate::size::Size;
use fusile_ir::kernel::{Hint, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

/// Emits one iteration, given the loop's state, and returns the next state.
pub type Iteration<'b, 'a> = dyn FnMut(&mut Emitter<'a>, Values) -> Values + 'b;

impl<'a> Emitter<'a> {
    /// Emits the kernel's entry. Returns how many units of work there are, and what a task's first
    /// should be a multiple of.
    pub(super) fn tasks(&mut self) -> (Size, i64) {
        let (code, nest) = (self.code, self.nest);
        let roots = nest.roots();
        let store = &mut |emitter: &mut Self, state| {
            emitter.store();
            state
        };
        let (shared, inner) = nest.loops.split_at(self.parallel_depth());
        let Some((&last, outer)) = shared.split_last() else {
            self.nested(inner, &roots, Values::new(), store);
            return (Size::ONE, 1);
        };

        self.hoist(&roots);
        let [first, end] = code.units();
        let mut run = |emitter: &mut Self, range| {
            emitter.run(last, range, &roots, Values::new(), &mut |x, state| {
                x.nested(inner, &roots, state, store)
            });
        };
        if outer.is_empty() {
            run(self, [first, end]);
        } else {
            code.repeat(
                &[first],
                |at| code.compare(Comparison::Lt, at[0], end),
                |at| {
                    let mut position = self.unravel(at[0], shared);
                    let start = position.pop().expect("there is a last loop").1;
                    let start = code.hint(start, Hint::Usually(0));
                    let len = code.sub(self.arguments.size(nest.extent(last)), start);
                    let len = code.binary(Binary::Min, len, code.sub(end, at[0]));
                    self.bindings.extend(position);
                    run(self, [start, code.add(start, len)]);
                    Values::from_elem(code.add(at[0], len), 1)
                },
            );
        }
        // No two tasks of a vector loop should share a vector or a cache line.
        let narrowest = roots.iter().map(|&root| nest.dtype(root).size()).min().unwrap_or(1);
        let grain = nest.vector_lanes(last).map_or(1, |width| width.max(64 / narrowest) as i64);
        (nest.sizes.product(shared.iter().map(|&var| nest.extent(var))), grain)
    }

    /// Runs the [rider](crate::cpu::rider), if there is one, for these rows of the sweep.
    pub(super) fn ride(&mut self, rows: [Value; 2]) {
        let (code, Some(Rider { nest, rows: step })) = (self.code, self.rider) else { return };
        let mut rider = Emitter::new(nest, self.context, code);
        // The two share one block of arguments and one scratch memory.
        std::mem::swap(&mut rider.arguments, &mut self.arguments);
        (rider.scratch_lines, rider.streamed) = (self.scratch_lines, Vec::new());
        let (range, roots) =
            (rows.map(|row| code.binary(Binary::Div, row, code.index(step))), nest.roots());
        rider.run(nest.loops[0], range, &roots, Values::new(), &mut |rider, none| {
            rider.nested(&nest.loops[1..], &roots, none, &mut |rider, none| {
                rider.store();
                none
            })
        });
        (self.arguments, self.scratch_lines) = (rider.arguments, rider.scratch_lines);
    }

    /// How many of the outer loops are shared among threads.
    fn parallel_depth(&self) -> usize {
        let nest = self.nest;
        let hoisted: Vec<VarSet> = nest
            .reachable(&nest.roots())
            .into_iter()
            .filter(|&id| !nest[id].loops().is_empty())
            .map(|id| nest.free(id))
            .collect();
        let is_last = |depth: usize| {
            let (outer, var) = (&nest.loops[..depth], nest.loops[depth - 1]);
            // A task that began inside this loop would repeat what is hoisted to it.
            let owns_work =
                hoisted.iter().any(|free| free.contains(var) && free.is_within(VarSet::of(outer)));
            !self.context.is_large
                || owns_work
                || nest.volume(outer) >= self.context.tuning.task_units
                || nest.vector_lanes(var).is_some()
                || nest.loops.get(depth).is_none_or(|&next| nest.window(next).is_some())
        };
        let independent = nest.loops.iter().take_while(|&&var| Some(var) != nest.serial).count();
        (1..=independent).find(|&depth| is_last(depth)).unwrap_or(independent)
    }

    /// The values of `vars` at position `flat` of their loops.
    fn unravel(&mut self, mut flat: Value, vars: &[Var]) -> Vec<(Var, Value)> {
        let mut position = Vec::new();
        for &var in vars[1..].iter().rev() {
            let extent = self.arguments.size(self.nest.extent(var));
            position.push((var, self.code.binary(Binary::Rem, flat, extent)));
            flat = self.code.binary(Binary::Div, flat, extent);
        }
        position.push((vars[0], flat));
        position.reverse();
        position
    }

    /// Where the loop over `var` starts and ends.
    pub(super) fn range(&mut self, var: Var) -> [Value; 2] {
        let (code, extent) = (self.code, self.arguments.size(self.nest.extent(var)));
        let Some(window) = self.nest.window(var) else { return [code.index(0), extent] };
        let len = self.arguments.size(window.len);
        let start = code.mul(self.binding(window.block), len);
        let end = code.add(start, code.add(len, code.index(window.reach[1])));
        let start = code.add(start, code.index(window.reach[0]));
        let start = if window.reach[0] < 0 {
            code.binary(Binary::Max, start, code.index(0))
        } else {
            start
        };
        let end = code.binary(Binary::Min, end, extent);
        match self.nest.triangle {
            Some([row, column]) if self.nest.window(column) == Some(window) => {
                [start, code.binary(Binary::Min, end, self.range(row)[1])]
            }
            _ => [start, end],
        }
    }

    /// Runs `iteration` inside loops over `vars`, with `roots` emitted.
    pub(super) fn nested(
        &mut self,
        vars: &[Var],
        roots: &[ExprId],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let Some((&var, inner)) = vars.split_first() else {
            self.hoist(roots);
            return iteration(self, state);
        };
        let (code, range) = (self.code, self.range(var));
        let mut run = |emitter: &mut Self, state| {
            emitter.run(var, range, roots, state, &mut |emitter, state| {
                emitter.nested(inner, roots, state, iteration)
            })
        };
        match self.nest.triangle {
            // A tile that lies wholly above the diagonal has no columns.
            Some([row, column]) if var == row => {
                let [start, end] = self.range(column);
                code.when(code.compare(Comparison::Lt, start, end), false, &state, || {
                    self.scoped(|emitter| run(emitter, state.clone()))
                })
            }
            _ => run(self, state),
        }
    }

    /// Like [`nested`](Self::nested), but none of the loops fills the lanes.
    pub(super) fn scalar_nested(
        &mut self,
        vars: &[Var],
        roots: &[ExprId],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        self.hoist(roots);
        let Some((&var, inner)) = vars.split_first() else { return iteration(self, state) };
        let range = self.range(var);
        self.scalar_loop(var, range, state, &mut |emitter, state| {
            emitter.scalar_nested(inner, roots, state, iteration)
        })
    }

    /// The lanes that the loop over `var` would fill here.
    pub(super) fn width(&self, var: Var) -> usize {
        self.nest.vector_lanes(var).filter(|_| self.lanes.is_none()).unwrap_or(1)
    }

    /// One loop, over part of `var`'s range.
    pub(super) fn run(
        &mut self,
        var: Var,
        range: [Value; 2],
        roots: &[ExprId],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        self.hoist(roots);
        match self.width(var) {
            1 => self.scalar_loop(var, range, state, iteration),
            width => self.vector_loop(Lanes::all(var, width), range, roots, state, iteration),
        }
    }

    pub(super) fn scalar_loop(
        &mut self,
        var: Var,
        range: [Value; 2],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        self.stepped(range, 1, state, |emitter, at, state| {
            emitter.bindings.push((var, at));
            iteration(emitter, state)
        })
        .1
    }

    /// `for at in (start..end).step_by(step)`. Returns the first `at` that is not run, and the state.
    pub(super) fn stepped(
        &mut self,
        [start, end]: [Value; 2],
        step: i64,
        state: Values,
        body: impl FnOnce(&mut Self, Value, Values) -> Values,
    ) -> (Value, Values) {
        let code = self.code;
        self.advancing([start, end], state, |emitter, at, state| {
            (code.add(at, code.index(step)), body(emitter, at, state))
        })
    }

    /// `while at < end`, where `body` returns the next `at`.
    pub(super) fn advancing(
        &mut self,
        [start, end]: [Value; 2],
        state: Values,
        body: impl FnOnce(&mut Self, Value, Values) -> (Value, Values),
    ) -> (Value, Values) {
        let code = self.code;
        split(&code.repeat(
            &join((start, state)),
            |x| code.compare(Comparison::Lt, x[0], end),
            |x| join(self.scoped(|emitter| body(emitter, x[0], x[1..].into()))),
        ))
    }
}

pub(super) fn join((at, state): (Value, Values)) -> Values {
    [at].into_iter().chain(state).collect()
}

pub(super) fn split(joined: &[Value]) -> (Value, Values) {
    (joined[0], joined[1..].into())
}
