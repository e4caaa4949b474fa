//! Deals rows out to [teams](crate::gpu::teams), and a row's loops to its team's threads.

use super::points::Repeat;
use super::{Emitter, Iteration};
use crate::nest::{ExprId, Var};
use crate::order::BLOCK;
use crate::size::Size;
use fusile_ir::kernel::{Builder, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

/// Consecutive threads that work on one row.
#[derive(Clone, Copy)]
pub struct Team {
    /// A power of two. If it shares a fold or a scan, it is at most a subgroup or else the whole workgroup.
    pub size: usize,
    /// This thread's position among them.
    pub member: Value,
}

impl Team {
    pub fn alone(code: &Builder) -> Team {
        Team { size: 1, member: code.index(0) }
    }
}

/// Loops that a team shares out.
pub struct Sweep<'s> {
    pub vars: &'s [Var],
    /// What each iteration needs.
    pub roots: &'s [ExprId],
    /// Whether each ends in the nest's stores.
    pub stores: bool,
    /// The fold whose [order](crate::nest::FoldOrder) settles which thread takes which iteration.
    pub ordered: Option<ExprId>,
}

/// Emits a thread's next few iterations. It is given the state, and the loop that runs them.
pub type Block<'b, 'a> = dyn Fn(&mut Emitter<'a>, &[Value], &mut Iteration<'_, 'a>) -> Values + 'b;

impl<'a> Emitter<'a> {
    /// A team of `size` for each value of the first `depth` loops.
    pub(super) fn fused_rows(&mut self, depth: usize, size: usize) -> Size {
        let (nest, roots) = (self.nest, self.nest.roots());
        let (outer, inner) = nest.loops.split_at(depth);
        self.for_each_row(outer, size, |emitter, is_real| {
            let team = emitter.team;
            emitter.prepare_row();
            if inner.is_empty() {
                let leads = emitter.code.compare(Comparison::Eq, team.member, emitter.constant(0));
                return emitter.only_if(emitter.both(is_real, leads), Self::store);
            }
            emitter.only_if(is_real, |emitter| {
                let sweep = Sweep { vars: inner, roots: &roots, stores: true, ordered: None };
                emitter.sweep(&sweep, team, &[], None, &mut Self::storing);
            });
        })
    }

    pub(super) fn storing(&mut self, _: &[Value]) -> Values {
        self.store();
        Values::new()
    }

    pub(super) fn count(&self, vars: &[Var]) -> Size {
        self.nest.sizes.product(vars.iter().map(|&var| self.nest.extent(var)))
    }

    /// Runs `row` in each team of `size`, with `vars` bound, and returns how many workgroups that
    /// takes. Teams after the last row repeat it, so as to meet the others at every exchange, and
    /// `row` is told whether its own is real.
    pub(super) fn for_each_row(
        &mut self,
        vars: &[Var],
        size: usize,
        row: impl FnOnce(&mut Self, Value),
    ) -> Size {
        let (code, gpu, [group, thread]) = (self.code, self.context.gpu, self.code.thread());
        self.note(match size {
            1 => "a thread for each row".into(),
            _ if size == gpu.threads => "a workgroup for each row".into(),
            _ if size == gpu.subgroup => "a subgroup for each row".into(),
            _ => format!("{size} threads for each row"),
        });
        let (extents, teams) = (self.extents(vars), gpu.threads / size);
        let (rows, first) = (self.product(&extents), code.mul(group, self.constant(teams)));
        let [team, member] = self.split(thread, size);
        // Vulkan lets threads meet again after a loop only if their whole workgroup came to it.
        self.only_if(self.is_less(first, rows), |emitter| {
            let number = code.add(first, team);
            let clamped = code.binary(Binary::Min, number, code.sub(rows, code.index(1)));
            emitter
                .bindings
                .extend(vars.iter().copied().zip(emitter.math.unravel(clamped, &extents)));
            emitter.team = Team { size, member };
            row(emitter, emitter.is_less(number, rows));
        });
        self.nest.sizes.div_ceil(self.count(vars), teams as i64)
    }

    /// Emits what is the same all along a row, before any thread can write over what that reads.
    pub(super) fn prepare_row(&mut self) {
        self.hoist(&self.nest.roots());
        if self.context.is_in_place {
            self.code.barrier();
        }
    }

    /// Runs this thread's share of the iterations. The innermost loops are dealt round the team, so
    /// that neighbouring threads take neighbouring elements. `block` wraps each [`BLOCK`] of them.
    pub(super) fn sweep(
        &mut self,
        sweep: &Sweep,
        team: Team,
        state: &[Value],
        block: Option<&Block<'_, 'a>>,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (code, nest, vars) = (self.code, self.nest, sweep.vars);
        self.hoist(sweep.roots);
        let fills_team = team.size == 1 || nest.size_class(&vars[1..]) >= 2.0 * team.size as f64;
        if vars.len() > 1 && fills_team {
            let [start, len] = self.range(vars[0]);
            return code.count([start, code.add(start, len)], code.index(1), state, |at, state| {
                self.scoped(|emitter| {
                    emitter.bindings.push((vars[0], at));
                    emitter.sweep(
                        &Sweep { vars: &vars[1..], ..*sweep },
                        team,
                        state,
                        block,
                        iteration,
                    )
                })
            });
        }

        let ranges: Vec<[Value; 2]> = vars.iter().map(|&var| self.range(var)).collect();
        let total = self.product(&ranges.iter().map(|range| range[1]).collect::<Vec<_>>());
        let share = nest.size_class(&vars[..1]) / team.size as f64;
        let packing = (vars.len() == 1).then(|| {
            let packing = match sweep.ordered {
                Some(fold) => self.ordered_packing(fold, sweep.roots, share),
                None => self.packing(vars[0], sweep.roots, sweep.stores, share),
            };
            // A whole number of rounds make a block.
            let (count, step) = (BLOCK as usize / packing.width, team.size * packing.width);
            self.repeated(packing, &[Repeat { var: vars[0], count, step }], share)
        });
        let (width, points) = packing.as_ref().map_or((1, 1), |x| (x.width, x.points()));
        let end = code.add(ranges[0][0], total);
        let mut run = |emitter: &mut Self, range: [Value; 2], state: &[Value]| {
            code.count(range, emitter.constant(team.size * points), state, |at, state| {
                emitter.scoped(|emitter| {
                    emitter.bind(vars, &ranges, at);
                    match &packing {
                        Some(packing) => emitter.pack(packing, &|_| end, state, iteration),
                        None => iteration(emitter, state),
                    }
                })
            })
        };
        let first = code.mul(team.member, self.constant(width));
        let Some(block) = block else { return run(self, [first, total], state) };
        let len = code.index(BLOCK * team.size as i64);
        code.count([first, total], len, state, |at, state| {
            let range = [at, code.binary(Binary::Min, code.add(at, len), total)];
            block(self, state, &mut |emitter, state| run(emitter, range, state))
        })
    }
}
