//! Scans. A team takes its line a stretch at a time, one element for each thread.
//!
//! Within a stretch the steps are Sklansky's, as in a CPU's register, so that a scan of numbers
//! that are not negative never falls. The loads of several stretches come before the first is scanned.

use super::Emitter;
use super::rows::Team;
use crate::nest::{Expr, ExprId, Var, Vars};
use crate::order::BLOCK;
use crate::schedule::{Running, flatten, regroup, weight};
use crate::size::Size;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

impl Emitter<'_> {
    /// A team of `size` for each line along `var`. Returns how many workgroups that takes.
    pub(super) fn scan(&mut self, var: Var, ids: &[ExprId], size: usize) -> Size {
        let (code, nest, math) = (self.code, self.nest, self.math);
        let lines: Vars = nest.loops.iter().copied().filter(|&other| other != var).collect();
        let scans: Vec<Running> = ids.iter().map(|&id| Running::new(nest, id, true)).collect();
        let starts: Vec<Values> = scans.iter().map(|scan| scan.start(math, 1)).collect();
        self.note("scan".into());
        let (loads, together) = self.read_ahead(var, size);
        self.for_each_row(&lines, size, |emitter, is_real| {
            let team = emitter.team;
            emitter.prepare_row();
            // Teams in one subgroup must go round together, although the last run is shorter.
            let (most, [start, len]) = (emitter.arguments.size(nest.span(var)), emitter.range(var));
            let block = code.index(BLOCK * size as i64);
            code.count([code.index(0), most], block, &flatten(&starts), |first, state| {
                let range = [first, code.binary(Binary::Min, code.add(first, block), most)];
                let state =
                    code.count(range, emitter.constant(together * size), state, |at, state| {
                        let fetch = |number| {
                            let at = code
                                .add(code.add(at, team.member), emitter.constant(number * size));
                            let is_active = emitter.both(is_real, emitter.is_less(at, len));
                            let position = (var, code.add(start, at));
                            (position, is_active, emitter.load_if(is_active, position, &loads))
                        };
                        let stretches: Vec<_> = (0..together).map(fetch).collect();
                        stretches.into_iter().fold(
                            state.into(),
                            |state, (position, is_active, loaded)| {
                                emitter.scoped(|emitter| {
                                    emitter.bindings.push(position);
                                    loads
                                        .iter()
                                        .zip(loaded)
                                        .for_each(|(&id, x)| emitter.known.insert(id, x));
                                    emitter.stretch(
                                        team,
                                        is_active,
                                        ids,
                                        &scans,
                                        regroup(&state, &starts),
                                    )
                                })
                            },
                        )
                    });
                scans
                    .iter()
                    .zip(regroup(&state, &starts))
                    .flat_map(|(scan, state)| scan.settled(math, &state))
                    .collect()
            });
        })
    }

    /// The loads that vary along `var`, and how many stretches of `size` make them at once.
    fn read_ahead(&self, var: Var, size: usize) -> (Vec<ExprId>, usize) {
        let (nest, tuning, mut loads) =
            (self.nest, self.context.tuning, self.nest.surface(&self.nest.roots()));
        loads.retain(|&id| matches!(nest[id], Expr::Load { .. }) && nest.free(id).contains(var));
        let bytes: usize = loads.iter().map(|&id| nest.dtype(id).size()).sum();
        let instructions = weight(nest, &nest.roots()) + tuning.fusion.scan_instructions;
        let most =
            (tuning.pack_instructions / instructions).min(nest.size_class(&[var]) / size as f64);
        let wanted =
            ((tuning.bytes_in_flight / bytes.max(1) as f64).ceil() as usize).next_power_of_two();
        let is_worthwhile = self.is_large && bytes > 0;
        (loads, if is_worthwhile { wanted.min(1 << (most.max(1.0) as usize).ilog2()) } else { 1 })
    }

    /// What each of the `loads` gives at a `position`, or zero unless `is_active`.
    fn load_if(
        &mut self,
        is_active: Value,
        position: (Var, Value),
        loads: &[ExprId],
    ) -> Vec<Values> {
        let zeros: Vec<Values> = loads.iter().map(|&id| self.zeros(self.nest.dtype(id))).collect();
        let parts = self.when(is_active, &flatten(&zeros), |emitter| {
            emitter.bindings.push(position);
            loads.iter().flat_map(|&id| emitter.load(id).parts()).collect()
        });
        regroup(&parts, &zeros)
    }

    /// Scans and stores one stretch, and returns the scans' next states.
    fn stretch(
        &mut self,
        team: Team,
        is_active: Value,
        ids: &[ExprId],
        scans: &[Running],
        states: Vec<Values>,
    ) -> Values {
        let identities: Vec<Values> =
            scans.iter().map(|scan| scan.identity(self.math, 1)).collect();
        let elements = self.when(is_active, &flatten(&identities), |emitter| {
            scans.iter().flat_map(|scan| &scan.element).flat_map(|&x| emitter.evaluate(x)).collect()
        });
        let mut next = Values::new();
        for (at, element) in regroup(&elements, &identities).into_iter().enumerate() {
            let [prefix, all] = self.prefixes(team, &scans[at], element);
            let (here, state) = scans[at].advance(self.math, &states[at], &prefix, &all);
            self.known.insert(ids[at], here);
            next.extend(state);
        }
        self.only_if(is_active, Self::store);
        next
    }

    /// The fold of the team's elements up to this thread's, and that of them all.
    fn prefixes(&self, team: Team, scan: &Running, mut prefix: Values) -> [Values; 2] {
        let (code, [_, lane]) =
            (self.code, self.split(self.code.thread()[1], self.context.gpu.subgroup));
        let of = |parts: &[Value], lane| -> Values {
            parts.iter().map(|&part| code.exchange(part, lane)).collect()
        };
        let masked = |op, bits: i64| code.binary(op, lane, code.index(bits));
        for half in (0..team.size.ilog2()).map(|step| 1 << step) {
            let last_of_lower =
                code.binary(Binary::Or, masked(Binary::And, -2 * half), code.index(half - 1));
            let longer = scan.combine(self.math, &of(&prefix, last_of_lower), &prefix);
            let is_upper = code.compare(Comparison::Ne, masked(Binary::And, half), code.index(0));
            prefix = longer
                .into_iter()
                .zip(prefix)
                .map(|(new, old)| code.select(is_upper, new, old))
                .collect();
        }
        let all = if team.size == 1 {
            prefix.clone()
        } else {
            of(&prefix, masked(Binary::Or, team.size as i64 - 1))
        };
        [prefix, all]
    }
}
