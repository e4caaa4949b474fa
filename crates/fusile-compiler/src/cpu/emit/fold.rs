//! The loops of folds. Those that have the same loops run together, and read their data once.

use super::{Emitter, shuffle};
use crate::nest::{Expr, ExprId, Var};
use crate::order::BLOCK;
use crate::schedule::{Accumulator, Merge, flatten, regroup};
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::Binary;

/// Folds that run together. Their states are laid end to end.
pub struct FoldGroup<'a> {
    pub members: Vec<Accumulator<'a>>,
    pub roots: Vec<ExprId>,
}

impl<'a> FoldGroup<'a> {
    pub fn new(members: Vec<Accumulator<'a>>) -> FoldGroup<'a> {
        let roots = members.iter().flat_map(|x| x.fold.state.iter().copied()).collect();
        FoldGroup { members, roots }
    }

    /// Each member's state before any element.
    pub fn start(&self, emitter: &Emitter, lanes: usize) -> Vec<Values> {
        self.members.iter().map(|member| member.start(emitter.math, lanes)).collect()
    }

    /// Each member's state for stepping through a block.
    pub fn enter(&self, emitter: &Emitter, totals: &[Values]) -> Vec<Values> {
        self.members.iter().zip(totals).map(|(x, total)| x.enter(emitter.math, total)).collect()
    }

    /// Takes in the part `range` of the loop over `var`, all within one block.
    pub fn steps(
        &self,
        emitter: &mut Emitter<'a>,
        var: Var,
        range: [Value; 2],
        states: &[Values],
    ) -> Vec<Values> {
        let next = emitter.run(var, range, &self.roots, flatten(states), &mut |emitter, state| {
            emitter.hoist(&self.roots);
            let mask = emitter
                .lanes
                .filter(|lanes| lanes.var == var)
                .and_then(|lanes| emitter.active(lanes));
            let next = self.members.iter().zip(regroup(&state, states)).flat_map(|(x, state)| {
                x.step(emitter.math, |id| emitter.known.element(id), &state, mask)
            });
            emitter.own_state(var, &state, next.collect())
        });
        regroup(&next, states)
    }

    /// Each member's total, with that of a block added.
    pub fn leave(&self, emitter: &Emitter, totals: &[Values], blocks: &[Values]) -> Vec<Values> {
        let states = self.members.iter().zip(totals.iter().zip(blocks));
        states.map(|(x, (total, block))| x.leave(emitter.math, total, block)).collect()
    }

    /// Folds in one block: the part `range` of the loop over `var`.
    pub fn block(
        &self,
        emitter: &mut Emitter<'a>,
        var: Var,
        range: [Value; 2],
        totals: &[Values],
    ) -> Vec<Values> {
        let entered = self.enter(emitter, totals);
        let blocks = self.steps(emitter, var, range, &entered);
        self.leave(emitter, totals, &blocks)
    }

    pub fn needs_blocks(&self) -> bool {
        self.members.iter().any(Accumulator::needs_blocks)
    }
}

impl<'a> Emitter<'a> {
    /// Emits the fold `first`, with those of `ready` that can run alongside it.
    pub(super) fn folds(&mut self, first: ExprId, ready: &[ExprId]) {
        let (code, nest) = (self.code, self.nest);
        let is_across = |id| self.lanes_of(nest.free(id)).is_some();
        let is_sibling = |&&id: &&ExprId| {
            matches!(nest[id], Expr::Fold(_))
                && nest[id].loops() == nest[first].loops()
                && is_across(id) == is_across(first)
                && !self.known.has(id)
        };
        let siblings: Vec<ExprId> = ready
            .iter()
            .filter(is_sibling)
            .take(self.context.tuning.folds_together)
            .copied()
            .collect();
        let outside = self.lanes;
        self.lanes = self.lanes_of(nest.free(first));

        // Whichever loop fills the lanes goes innermost.
        let mut outer = nest[first].loops().to_vec();
        let vector = outer.iter().position(|&var| self.width(var) > 1);
        let inner = outer.remove(vector.unwrap_or(outer.len() - 1));
        let width = self.width(inner);
        let len = BLOCK * width as i64;
        let is_one_block = self.context.is_large
            && outer.is_empty()
            && !nest.sizes.less(len.into(), nest.span(inner));
        let group = FoldGroup::new(
            siblings.iter().map(|&id| Accumulator::new(nest, id, !is_one_block)).collect(),
        );

        self.hoist(&group.roots);
        let start = group.start(self, self.lanes.map_or(width, |lanes| lanes.width));
        let totals =
            self.scalar_nested(&outer, &group.roots, flatten(&start), &mut |emitter, state| {
                let range = emitter.range(inner);
                let block = |emitter: &mut Self, range, state: Values| {
                    flatten(&group.block(emitter, inner, range, &regroup(&state, &start)))
                };
                if !group.needs_blocks() {
                    return block(emitter, range, state);
                }
                emitter
                    .stepped(range, len, state, |emitter, at, state| {
                        block(
                            emitter,
                            [at, code.binary(Binary::Min, code.add(at, code.index(len)), range[1])],
                            state,
                        )
                    })
                    .1
            });
        for (member, total) in group.members.iter().zip(regroup(&totals, &start)) {
            let across_lanes = |mut state: Values, merge: &Merge| {
                while width > 1 && code.type_of(state[0]).lanes > 1 {
                    let half = |half: usize| {
                        state.iter().map(|&x| shuffle::halves(code, x)[half]).collect::<Values>()
                    };
                    state = merge(&half(0), &half(1));
                }
                state
            };
            let result = member.finish(self.math, &total, across_lanes);
            self.known.insert(member.id, result);
        }
        self.lanes = outside;
    }
}
