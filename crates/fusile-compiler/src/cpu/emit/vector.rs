//! Vector loops, in a version for each of their [regions](super::regions). Their ends
//! [overlap](super::overlap) where that is possible, and are masked elsewhere.

use super::loops::{Iteration, join, split};

use super::{Emitter, Lanes, Share};
use crate::cpu::weight;
use crate::nest::{Expr, ExprId, Method, Span, Var};
use fusile_ir::kernel::{Hint, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

impl<'a> Emitter<'a> {
    pub(super) fn vector_loop(
        &mut self,
        lanes: Lanes,
        range: [Value; 2],
        roots: &[ExprId],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (nest, extent) = (self.nest, self.nest.extent(lanes.var));
        let mut regions = self.regions(lanes.var, roots);
        let is_short = nest.sizes.less(extent, lanes.width as i64);
        if !is_short && self.may_overlap(lanes.var, roots) {
            if regions == [Vec::new()] {
                return self.overlapping(lanes, range, extent, roots, state, iteration);
            }
            let mut boxes: Vec<Vec<Span>> = regions.clone();
            boxes.iter_mut().for_each(|spans| spans.retain(|span| span.var != lanes.var));
            boxes.dedup();
            if state.is_empty()
                && self.only_stores(lanes.var, roots)
                && let Some(stretches) = self.stretches(lanes, roots, boxes.len())
            {
                self.by_stretches(lanes, range, roots, (&boxes, &stretches), iteration);
                return state;
            }
        }
        let is_heavy =
            self.context.cpu.cheap_masks && weight(nest, roots) > self.context.tuning.masked_loop;
        if is_short || is_heavy && !self.streams_along(lanes.var) {
            regions.clear();
        }
        self.by_regions(lanes, range, &regions, state, iteration)
    }

    /// The method of the tile whose loop `var` is, if any.
    pub(super) fn method(&self, var: Var) -> Option<Method> {
        self.nest.reachable(&self.nest.roots()).into_iter().find_map(|id| match &self.nest[id] {
            Expr::Tile(tile) if tile.vars.contains(&var) => Some(tile.method),
            _ => None,
        })
    }

    /// Whether an iteration over `var` has no loops or running results, and so may as well be scalar.
    fn only_stores(&self, var: Var, roots: &[ExprId]) -> bool {
        let is_plain = |id: ExprId| self.known.has(id) || self.nest[id].loops().is_empty();
        matches!(self.method(var), None | Some(Method::Direct))
            && self.nest.walk(roots, |id| self.needs(id)).into_iter().all(is_plain)
    }

    /// Inside each of the outer loops' `boxes`, all the `stretches` in turn. Elsewhere, masked vectors.
    fn by_stretches(
        &mut self,
        lanes: Lanes,
        range @ [start, end]: [Value; 2],
        roots: &[ExprId],
        (boxes, stretches): (&[Vec<Span>], &[Span]),
        iteration: &mut Iteration<'_, 'a>,
    ) {
        let (code, none) = (self.code, Values::new);
        let Some((spans, others)) = boxes.split_first() else {
            self.by_regions(lanes, range, &[], none(), iteration);
            return;
        };
        let is_inside = self.is_within(spans, lanes.var, start);
        let mut version = |is_inside: bool| {
            if !is_inside {
                return self.by_stretches(lanes, range, roots, (others, stretches), iteration);
            }
            for stretch in stretches {
                self.scoped(|emitter| {
                    emitter.spans.extend(spans.iter().chain([stretch]));
                    let [first, after] =
                        [stretch.start, stretch.end].map(|x| emitter.arguments.size(x));
                    let range = [
                        code.binary(Binary::Max, start, first),
                        code.binary(Binary::Min, end, after),
                    ];
                    match emitter.is_sliver(stretch) {
                        true => emitter.scalar_loop(lanes.var, range, none(), iteration),
                        false => {
                            emitter.overlapping(lanes, range, stretch.end, roots, none(), iteration)
                        }
                    }
                });
            }
        };
        match is_inside {
            Some(is_inside) => code.either(is_inside, version),
            None => version(true),
        }
    }

    /// Whole vectors in each [region](super::regions), and one masked version for all the rest.
    fn by_regions(
        &mut self,
        lanes: Lanes,
        [start, end]: [Value; 2],
        regions: &[Vec<Span>],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let code = self.code;
        let is_uniform = regions == [Vec::new()] && !self.streams_along(lanes.var);
        // A fold with an order has its last elements in the lanes that an overlapping vector gives them.
        let extent = self.nest.extent(lanes.var);
        let moves_back = self.nest.ordered_vars().contains(lanes.var)
            && !self.nest.sizes.less(extent, lanes.width as i64);
        let latest = moves_back
            .then(|| code.sub(self.arguments.size(extent), code.index(lanes.width as i64)));
        let mut round = |emitter: &mut Self, mut at: Value, mut state: Values| {
            for region in regions {
                let stop = emitter.region_end(region, lanes, [at, end]);
                (at, state) = emitter.scoped(|emitter| {
                    emitter.spans.extend(region);
                    let last = code.sub(stop, code.index(lanes.width as i64 - 1));
                    emitter.stepped([at, last], lanes.width as i64, state, |emitter, at, state| {
                        emitter.vector(lanes, at, state, iteration)
                    })
                });
            }
            let mut partial = |emitter: &mut Self, state| {
                let next = emitter.partial_end(lanes, [at, end]);
                let first = latest.map_or(at, |latest| code.binary(Binary::Min, at, latest));
                let share = Share::Only {
                    start: latest.map(|_| code.sub(at, first)),
                    end: code.sub(next, first),
                };
                (
                    next,
                    emitter.scoped(|x| x.vector(Lanes { share, ..lanes }, first, state, iteration)),
                )
            };
            if regions.is_empty() {
                return partial(emitter, state);
            }
            let is_left = code.compare(Comparison::Lt, at, end);
            split(
                &code.when(is_left, false, &join((at, state.clone())), || {
                    join(partial(emitter, state))
                }),
            )
        };
        if is_uniform {
            round(self, start, state).1
        } else {
            self.advancing([start, end], state, round).1
        }
    }

    /// Where a vector from `at` that is not whole ends.
    pub(super) fn partial_end(&mut self, lanes: Lanes, [at, end]: [Value; 2]) -> Value {
        let code = self.code;
        let room = self.lanes_to_alignment(lanes, at).unwrap_or(code.index(lanes.width as i64));
        code.binary(Binary::Min, code.add(at, room), end)
    }

    /// One iteration of a vector loop.
    pub(super) fn vector(
        &mut self,
        lanes: Lanes,
        at: Value,
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        self.bindings.push((lanes.var, at));
        self.lanes = Some(lanes);
        iteration(self, state)
    }

    /// How far whole vectors can run from `at` within `region`: nowhere, unless `at` is in it.
    pub(super) fn region_end(
        &mut self,
        region: &[Span],
        lanes: Lanes,
        [at, mut end]: [Value; 2],
    ) -> Value {
        let code = self.code;
        let is_aligned = self
            .lanes_to_alignment(lanes, at)
            .map(|room| code.compare(Comparison::Eq, room, code.index(self.alignment(lanes))))
            .map(|is_aligned| code.hint(is_aligned, Hint::Usually(1)));
        for span in region.iter().filter(|span| span.var == lanes.var) {
            end = code.binary(Binary::Min, end, self.arguments.size(span.end));
        }
        let is_inside = self.is_within(region, lanes.var, at);
        self.both(is_aligned, is_inside).map_or(end, |inside| code.select(inside, end, at))
    }

    /// Whether the open loops are within `spans`, and the loop over `var` has reached its own by `at`.
    fn is_within(&mut self, spans: &[Span], var: Var, at: Value) -> Option<Value> {
        let (code, mut inside) = (self.code, None);
        for span in spans {
            let value = if span.var == var { at } else { self.binding(span.var) };
            let [first, after] = [span.start, span.end].map(|edge| self.arguments.size(edge));
            inside = self.both(inside, Some(code.compare(Comparison::Le, first, value)));
            if span.var != var {
                inside = self.both(inside, Some(code.compare(Comparison::Lt, value, after)));
            }
        }
        inside
    }
}
