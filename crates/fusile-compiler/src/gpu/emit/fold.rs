//! Folds. Each thread of a team takes its share, and they then merge what they have.

use super::rows::{Block, Sweep, Team};
use super::{Emitter, Iteration};
use crate::gpu::teams;
use crate::nest::{Expr, ExprId};
use crate::order::BLOCK;
use crate::schedule::{Accumulator, Merge, flatten, regroup};
use fusile_ir::kernel::{Access, Place, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

impl<'a> Emitter<'a> {
    /// Emits the fold `first`, with those of `ready` that have the same loops.
    pub(super) fn folds(&mut self, first: ExprId, ready: &[ExprId]) {
        let (nest, math, team, vars) = (self.nest, self.math, self.team, self.nest[first].loops());
        let is_sibling = |&&id: &&ExprId| {
            matches!(nest[id], Expr::Fold(_)) && nest[id].loops() == vars && !self.known.has(id)
        };
        let siblings: Vec<ExprId> = ready
            .iter()
            .filter(is_sibling)
            .take(self.context.tuning.folds_together)
            .copied()
            .collect();
        let ordered = siblings.iter().copied().find(|&id| nest.order(id).is_some());
        let size = ordered.and_then(|id| teams::for_order(nest, id, self.context));
        let team = size
            .filter(|&size| size < team.size)
            .map_or(team, |size| Team { size, member: self.split(team.member, size)[1] });
        let in_blocks = nest.size_class(vars) > (BLOCK * team.size as i64) as f64;
        let folds: Vec<Accumulator> =
            siblings.iter().map(|&id| Accumulator::new(nest, id, in_blocks)).collect();
        let roots: Vec<ExprId> = folds.iter().flat_map(|x| nest[x.id].operands()).collect();

        let starts: Vec<Values> = folds.iter().map(|x| x.start(math, 1)).collect();
        let entered: Vec<Values> =
            folds.iter().zip(&starts).map(|(x, start)| x.enter(math, start)).collect();
        let block: &Block = &|emitter, totals, run: &mut Iteration<'_, 'a>| {
            let totals = regroup(totals, &starts);
            let state: Values =
                folds.iter().zip(&totals).flat_map(|(x, total)| x.enter(math, total)).collect();
            let blocks = regroup(&run(emitter, &state), &entered);
            folds
                .iter()
                .zip(totals)
                .zip(blocks)
                .flat_map(|((x, total), block)| x.leave(math, &total, &block))
                .collect()
        };
        let block = folds.iter().any(Accumulator::needs_blocks).then_some(block);
        let sweep = Sweep {
            vars,
            roots: &roots,
            stores: false,
            ordered: ordered.filter(|_| team.size > 1),
        };
        let totals = self.sweep(&sweep, team, &flatten(&starts), block, &mut |emitter, state| {
            emitter.hoist(&roots);
            let states = folds.iter().zip(regroup(state, &entered));
            states
                .flat_map(|(x, state)| x.step(math, |id| emitter.known.element(id), &state, None))
                .collect()
        });
        for (fold, total) in folds.iter().zip(regroup(&totals, &starts)) {
            let result = fold.finish(math, &total, |state, merge| self.merged(team, state, merge));
            self.known.insert(fold.id, result);
        }
    }

    /// The whole team's state, with the same bits in each of its threads.
    fn merged(&mut self, team: Team, mut state: Values, merge: &Merge) -> Values {
        let (code, subgroup) = (self.code, self.context.gpu.subgroup);
        let [number, lane] = self.split(code.thread()[1], subgroup);
        for distance in (0..team.size.min(subgroup).ilog2()).map(|step| code.index(1 << step)) {
            let partner = code.binary(Binary::Xor, lane, distance);
            let theirs: Values = state.iter().map(|&part| code.exchange(part, partner)).collect();
            // Both merge in the same order, which matters to zeros of both signs and to NaNs.
            let is_lower = self.is_less(lane, partner);
            let pick = |a: &[Value], b: &[Value]| -> Values {
                a.iter().zip(b).map(|(&a, &b)| code.select(is_lower, a, b)).collect()
            };
            state = merge(&pick(&state, &theirs), &pick(&theirs, &state));
        }
        let subgroups = team.size / subgroup;
        if subgroups < 2 {
            return state;
        }

        let places: Vec<Place> = state
            .iter()
            .enumerate()
            .map(|(at, &part)| self.merge_array(at, part, subgroups))
            .collect();
        let slots = |index| {
            places
                .iter()
                .zip(&state)
                .map(move |(&place, &part)| (Access { place, index, mask: None }, part))
        };
        let of = |index| {
            slots(index).map(|(slot, like)| code.load(code.type_of(like), slot)).collect::<Values>()
        };
        code.only_if(code.compare(Comparison::Eq, lane, code.index(0)), || {
            slots(number).for_each(|(slot, part)| code.store(slot, part));
        });
        code.barrier();
        let others = [code.index(1), self.constant(subgroups)];
        let all =
            code.count(others, code.index(1), &of(code.index(0)), |at, all| merge(all, &of(at)));
        code.barrier();
        all
    }

    fn merge_array(&mut self, position: usize, part: Value, len: usize) -> Place {
        let key = (position, self.code.type_of(part).dtype);
        self.merge_arrays.iter().find(|known| known.0 == key).map(|known| known.1).unwrap_or_else(
            || {
                let place = self.code.shared(key.1, len);
                self.merge_arrays.push((key, place));
                place
            },
        )
    }
}
