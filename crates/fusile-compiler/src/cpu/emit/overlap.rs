//! Vector loops with no masks: the last vector is moved back, so that it overlaps the one before.
//!
//! Masks are slow on most processors, and a second copy of a loop's body doubles its time to compile.
//! Here one copy can serve. Only an effect that must not happen twice is [kept](super::lanes) to the
//! lanes that are new. Others may land on a neighbouring task's elements, with the bits that it writes.

use super::loops::Iteration;
use super::{Emitter, Lanes, Share};
use crate::cpu::instructions;
use crate::nest::{Expr, ExprId, Method, Source, Var};
use crate::size::Size;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

impl<'a> Emitter<'a> {
    /// Whether `roots` can be computed for values of `var` that are another iteration's.
    pub(super) fn may_overlap(&self, var: Var, roots: &[ExprId]) -> bool {
        let (nest, is_windowed) = (self.nest, self.nest.window(var).is_some());
        let is_harmless = |id: ExprId| match &nest[id] {
            // Just outside its window a tile holds anything, and so does an overwritten buffer.
            Expr::Gather { offset, .. } if nest.free(*offset).contains(var) => {
                !is_windowed && !self.is_in_place
            }
            Expr::Load { source: Source::Tile(..), address, .. } if is_windowed => {
                matches!(nest.stride(address, var), Some(Size::ZERO | Size::ONE))
            }
            _ => true,
        };
        self.method(var) != Some(Method::Scan) && nest.reachable(roots).into_iter().all(is_harmless)
    }

    /// A loop whose vectors may overlap, but all lie before `limit`.
    pub(super) fn overlapping(
        &mut self,
        lanes: Lanes,
        range: [Value; 2],
        limit: Size,
        roots: &[ExprId],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (code, vectors) = (self.code, self.nest.trips(lanes.var) / lanes.width as f64);
        let latest = code.sub(self.arguments.size(limit), code.index(lanes.width as i64));
        let is_brief = self.context.is_large
            && !self.streams_along(lanes.var)
            && vectors * self.own_weight(roots) < self.context.tuning.brief_row;
        let run = if is_brief { Self::with_last_apart } else { Self::in_rounds };
        run(self, lanes, range, latest, state, iteration)
    }

    /// Roughly the instructions that are still to be run for `roots`.
    fn own_weight(&self, roots: &[ExprId]) -> f64 {
        let nest = self.nest;
        let each = |id: ExprId| match nest[id].loops() {
            _ if self.known.has(id) => 0.0,
            [] => instructions(nest, id),
            _ => self.context.tuning.inner_loop,
        };
        nest.walk(roots, |id| self.needs(id)).into_iter().map(each).sum()
    }

    /// Whole vectors, and then a copy of their code for one that overlaps. None starts after `latest`.
    fn with_last_apart(
        &mut self,
        lanes: Lanes,
        [start, end]: [Value; 2],
        latest: Value,
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (code, width) = (self.code, lanes.width as i64);
        let whole = [start, code.sub(end, code.index(width - 1))];
        let state = self
            .stepped(whole, width, state, |x, at, state| x.vector(lanes, at, state, iteration))
            .1;
        // Unlike the loop's last counter, this can be hoisted, along with its masks.
        let left = code.binary(Binary::And, code.sub(end, start), code.index(width - 1));
        let is_left = code.compare(
            Comparison::Lt,
            code.index(0),
            code.binary(Binary::Min, left, code.sub(end, start)),
        );
        code.when(is_left, false, &state.clone(), || {
            let at = code.sub(end, left);
            let first = code.binary(Binary::Min, at, latest);
            let share =
                Share::Overlapping { is_whole: None, own: [at, end].map(|x| code.sub(x, first)) };
            self.scoped(|x| x.vector(Lanes { share, ..lanes }, first, state, iteration))
        })
    }

    /// Each round is a run of whole vectors, or one vector that is not whole, by the same code.
    fn in_rounds(
        &mut self,
        lanes: Lanes,
        [start, end]: [Value; 2],
        latest: Value,
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (code, width) = (self.code, lanes.width as i64);
        let round = |emitter: &mut Self, at, state| {
            let whole_stop =
                code.sub(emitter.region_end(&[], lanes, [at, end]), code.index(width - 1));
            let is_whole = code.compare(Comparison::Lt, at, whole_stop);
            let (first, partial_end) =
                (code.binary(Binary::Min, at, latest), emitter.partial_end(lanes, [at, end]));
            let own = [at, partial_end].map(|x| code.sub(x, first));
            let lanes =
                Lanes { share: Share::Overlapping { is_whole: Some(is_whole), own }, ..lanes };
            let stop = code.binary(Binary::Max, whole_stop, code.add(first, code.index(1)));
            let (next, state) = emitter.stepped([first, stop], width, state, |x, at, state| {
                x.vector(lanes, at, state, iteration)
            });
            (code.select(is_whole, next, partial_end), state)
        };
        self.advancing([start, end], state, round).1
    }
}
