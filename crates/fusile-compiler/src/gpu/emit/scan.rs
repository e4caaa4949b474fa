//! Scans. A team takes its line a **stretch** at a time, one element for each thread.
//!
//! Within a stretch the steps are Sklansky's, as in a CPU's register, so that a scan of numbers
//! that are not negative never falls. The loads of several stretches come before the first is scanned.

use super::Emitter;
use crate::gpu::Context;
use crate::nest::{Expr, ExprId, Nest, Var, Vars};
use crate::order::BLOCK;
use crate::schedule::{Running, flatten, regroup, weight};
use crate::size::Size;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

/// Combines an earlier state and a later one.
pub type Combine<'c> = dyn Fn(&[Value], &[Value]) -> Values + 'c;

/// A thread's place in one stretch.
pub struct Stretch {
    position: (Var, Value),
    pub is_active: Value,
    /// What its loads gave, or zeros if it is not active.
    loaded: Vec<(ExprId, Values)>,
}

/// The loads that vary along `var`.
fn loads_along(nest: &Nest, var: Var) -> Vec<ExprId> {
    let mut loads = nest.surface(&nest.roots());
    loads.retain(|&id| matches!(nest[id], Expr::Load { .. }) && nest.free(id).contains(var));
    loads
}

/// How many stretches along `var`, of at `most` so many, a thread loads at once to have `bytes` in flight.
pub fn read_ahead(nest: &Nest, var: Var, bytes: f64, most: f64, context: Context) -> usize {
    let tuning = context.tuning;
    let each: usize = loads_along(nest, var).iter().map(|&id| nest.dtype(id).size()).sum();
    let instructions = weight(nest, &nest.roots()) + tuning.fusion.scan_instructions;
    let most = most.min(tuning.pack_instructions / instructions).max(1.0) as usize;
    let wanted = if each == 0 { 1 } else { (bytes / each as f64).ceil() as usize };
    wanted.next_power_of_two().min(1 << most.ilog2())
}

impl Emitter<'_> {
    /// A team of `size` for each line along `var`. Returns how many workgroups that takes.
    pub(super) fn scan(&mut self, var: Var, ids: &[ExprId], size: usize) -> Size {
        let (code, nest, math, context) = (self.code, self.nest, self.math, self.context);
        let lines: Vars = nest.loops.iter().copied().filter(|&other| other != var).collect();
        let scans: Vec<Running> = ids.iter().map(|&id| Running::new(nest, id, true)).collect();
        let starts: Vec<Values> = scans.iter().map(|scan| scan.start(math, 1)).collect();
        self.note("scan".into());
        let most = if self.is_large { nest.size_class(&[var]) / size as f64 } else { 1.0 };
        let together = read_ahead(nest, var, context.tuning.bytes_in_flight, most, context);
        self.for_each_row(&lines, size, |emitter, is_real| {
            emitter.prepare_row();
            // Teams in one subgroup must go round together, although the last run is shorter.
            let (most, range) = (emitter.arguments.size(nest.span(var)), emitter.range(var));
            let block = code.index(BLOCK * size as i64);
            code.count([code.index(0), most], block, &flatten(&starts), |first, state| {
                let ends = [first, code.binary(Binary::Min, code.add(first, block), most)];
                let state =
                    code.count(ends, emitter.constant(together * size), state, |at, state| {
                        let stretches = emitter.fetch_stretches(var, range, at, together, is_real);
                        stretches.iter().fold(state.into(), |state, stretch| {
                            emitter.in_stretch(stretch, |emitter| {
                                emitter.advance(
                                    size,
                                    stretch,
                                    ids,
                                    &scans,
                                    regroup(&state, &starts),
                                )
                            })
                        })
                    });
                scans
                    .iter()
                    .zip(regroup(&state, &starts))
                    .flat_map(|(scan, state)| scan.settled(math, &state))
                    .collect()
            });
        })
    }

    /// Makes the team's loads for `count` stretches, from `first` on in the [range](Self::range) of `var`.
    pub(super) fn fetch_stretches(
        &mut self,
        var: Var,
        [start, len]: [Value; 2],
        first: Value,
        count: usize,
        is_real: Value,
    ) -> Vec<Stretch> {
        let (code, team, loads) = (self.code, self.team, loads_along(self.nest, var));
        let zeros: Vec<Values> = loads.iter().map(|&id| self.zeros(self.nest.dtype(id))).collect();
        let fetch = |number| {
            let at = code.add(code.add(first, team.member), self.constant(number * team.size));
            let is_active = self.both(is_real, self.is_less(at, len));
            let position = (var, code.add(start, at));
            let parts = self.when(is_active, &flatten(&zeros), |emitter| {
                emitter.bindings.push(position);
                loads.iter().flat_map(|&id| emitter.load(id).parts()).collect()
            });
            let loaded = loads.iter().copied().zip(regroup(&parts, &zeros)).collect();
            Stretch { position, is_active, loaded }
        };
        (0..count).map(fetch).collect()
    }

    /// Runs `write` at the thread's place in `stretch`.
    pub(super) fn in_stretch<T>(
        &mut self,
        stretch: &Stretch,
        write: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|emitter| {
            emitter.bindings.push(stretch.position);
            stretch.loaded.iter().for_each(|(id, parts)| emitter.known.insert(*id, parts.clone()));
            write(emitter)
        })
    }

    /// The lifted element of each of the `scans`, or its identity unless `is_active`.
    pub(super) fn elements(&mut self, is_active: Value, scans: &[Running]) -> Vec<Values> {
        let identities: Vec<Values> =
            scans.iter().map(|scan| scan.identity(self.math, 1)).collect();
        let elements = self.when(is_active, &flatten(&identities), |emitter| {
            scans.iter().flat_map(|scan| &scan.element).flat_map(|&x| emitter.evaluate(x)).collect()
        });
        regroup(&elements, &identities)
    }

    /// Scans and stores one stretch of a team of `size`, and returns the scans' next states.
    fn advance(
        &mut self,
        size: usize,
        &Stretch { is_active, .. }: &Stretch,
        ids: &[ExprId],
        scans: &[Running],
        states: Vec<Values>,
    ) -> Values {
        let (math, mut next) = (self.math, Values::new());
        for (at, element) in self.elements(is_active, scans).into_iter().enumerate() {
            let [prefix, all] = self.prefixes(size, &|a, b| scans[at].combine(math, a, b), element);
            let (here, state) = scans[at].advance(math, &states[at], &prefix, &all);
            self.known.insert(ids[at], here);
            next.extend(state);
        }
        self.only_if(is_active, Self::store);
        next
    }

    /// The fold of the elements of a team of `size` up to this thread's, and that of them all.
    pub(super) fn prefixes(
        &self,
        size: usize,
        combine: &Combine,
        mut prefix: Values,
    ) -> [Values; 2] {
        let (code, [_, lane]) =
            (self.code, self.split(self.code.thread()[1], self.context.gpu.subgroup));
        let of = |parts: &[Value], lane| -> Values {
            parts.iter().map(|&part| code.exchange(part, lane)).collect()
        };
        let masked = |op, bits: i64| code.binary(op, lane, code.index(bits));
        for half in (0..size.ilog2()).map(|step| 1 << step) {
            let last_of_lower =
                code.binary(Binary::Or, masked(Binary::And, -2 * half), code.index(half - 1));
            let longer = combine(&of(&prefix, last_of_lower), &prefix);
            let is_upper = code.compare(Comparison::Ne, masked(Binary::And, half), code.index(0));
            prefix = longer
                .into_iter()
                .zip(prefix)
                .map(|(new, old)| code.select(is_upper, new, old))
                .collect();
        }
        let all = if size == 1 {
            prefix.clone()
        } else {
            of(&prefix, masked(Binary::Or, size as i64 - 1))
        };
        [prefix, all]
    }
}
