//! Vector loops, and what they do where a whole vector does not fit.
//!
//! Masks are slow on most processors, and a second copy of a loop's body doubles its time to compile.
//! So wherever it can, a loop's last vector **overlaps** the one before, and is computed by the same code.
//! Only an effect that must not happen twice is then kept to the lanes that are new.

use super::Emitter;
use super::loops::{Iteration, join, split};
use super::regions::is_sliver;
use crate::cpu::{instructions, weight};
use crate::nest::{Expr, ExprId, Method, Source, Span, Var};
use crate::size::Size;
use fusile_ir::kernel::{Hint, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};

/// A loop this heavy hides the cost of cheap masks, and is not worth compiling twice.
const HEAVY: f64 = 200.0;

/// A loop of fewer instructions than this in all would notice its rounds, and is cheap to compile twice.
const BRIEF: f64 = 600.0;

/// The vector loop that is being emitted.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub var: Var,
    pub width: usize,
    pub share: Share,
}

/// Which lanes are this iteration's.
#[derive(Clone, Copy)]
pub enum Share {
    All,
    /// Those before `end`, and from any `start`. The rest must not touch memory.
    Only {
        start: Option<Value>,
        end: Value,
    },
    /// Those in `own`, unless it turns out that it `is_whole`. The rest may be loaded and computed.
    Overlapping {
        is_whole: Option<Value>,
        own: [Value; 2],
    },
}

impl Share {
    fn within([start, end]: [Value; 2]) -> Share {
        Share::Only { start: Some(start), end }
    }
}

impl Lanes {
    pub fn all(var: Var, width: usize) -> Lanes {
        Lanes { var, width, share: Share::All }
    }

    /// Only the lanes before `end`.
    pub fn before(self, end: Value) -> Lanes {
        Lanes { share: Share::Only { start: None, end }, ..self }
    }

    pub fn is_masked(&self) -> bool {
        matches!(self.share, Share::Only { .. })
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn vector_loop(
        &mut self,
        lanes: Lanes,
        range: [Value; 2],
        roots: &[ExprId],
        state: Values,
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let nest = self.nest;
        let mut regions = self.regions(lanes.var, roots);
        let is_short = nest.sizes.less(nest.extent(lanes.var), lanes.width as i64);
        if !is_short && self.may_overlap(lanes.var, roots) {
            if regions == [Vec::new()] {
                return self.overlapping(
                    lanes,
                    range,
                    nest.extent(lanes.var),
                    roots,
                    state,
                    iteration,
                );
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
        let is_heavy = self.context.cpu.cheap_masks && weight(nest, roots) > HEAVY;
        if is_short || is_heavy && !self.streams_along(lanes.var) {
            regions.clear();
        }
        self.by_regions(lanes, range, &regions, state, iteration)
    }

    /// Whether `roots` can be computed for values of `var` that are another iteration's.
    fn may_overlap(&self, var: Var, roots: &[ExprId]) -> bool {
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

    /// That of the tile whose loop `var` is, if any.
    fn method(&self, var: Var) -> Option<Method> {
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
                    match is_sliver(emitter.nest, stretch) {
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

    /// A loop whose vectors may overlap, but all lie before `limit`.
    fn overlapping(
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
            && vectors * self.own_weight(roots) < BRIEF;
        let run = if is_brief { Self::with_last_apart } else { Self::in_rounds };
        run(self, lanes, range, latest, state, iteration)
    }

    /// Roughly the instructions that are still to be run for `roots`, with each inner loop as a long one.
    fn own_weight(&self, roots: &[ExprId]) -> f64 {
        let nest = self.nest;
        let left =
            nest.walk(roots, |id| self.needs(id)).into_iter().filter(|&id| !self.known.has(id));
        left.map(
            |id| if nest[id].loops().is_empty() { instructions(nest, id) } else { BRIEF / 8.0 },
        )
        .sum()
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
                let lanes = lanes.before(code.sub(next, at));
                (next, emitter.scoped(|x| x.vector(lanes, at, state, iteration)))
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
    fn partial_end(&mut self, lanes: Lanes, [at, end]: [Value; 2]) -> Value {
        let code = self.code;
        let room = self.lanes_to_alignment(lanes, at).unwrap_or(code.index(lanes.width as i64));
        code.binary(Binary::Min, code.add(at, room), end)
    }

    /// The active lanes, unless all are.
    pub(super) fn active(&self, lanes: Lanes) -> Option<Value> {
        self.active_fields(lanes, 1, 0)
    }

    /// Where each lane has so many `fields`, which of a vector of them, from `skip` on, are active.
    pub(super) fn active_fields(&self, lanes: Lanes, fields: i64, skip: i64) -> Option<Value> {
        let (code, Share::Only { start, end }) = (self.code, lanes.share) else { return None };
        let before = |edge| {
            let count = code.sub(code.mul(edge, code.index(fields)), code.index(skip));
            self.lanes_before(count, lanes.width)
        };
        self.both(start.map(|start| code.unary(Unary::Not, before(start))), Some(before(end)))
    }

    /// Runs `write`, which stores, and is told whether the vector is whole. Lanes that overlap
    /// `may_repeat` a store only if they computed what their owners do.
    pub(super) fn storing(&mut self, may_repeat: bool, mut write: impl FnMut(&mut Self, bool)) {
        let Some(lanes @ Lanes { share: Share::Overlapping { is_whole, own }, .. }) = self.lanes
        else {
            return write(self, true);
        };
        let may_repeat = may_repeat && self.nest.window(lanes.var).is_none();
        if may_repeat && !self.streams_along(lanes.var) {
            return write(self, true);
        }
        let mut version = |emitter: &mut Self, is_whole, own: [Value; 2]| {
            let share = if is_whole || may_repeat { Share::All } else { Share::within(own) };
            emitter.scoped(|emitter| {
                emitter.lanes = Some(Lanes { share, ..lanes });
                write(emitter, is_whole)
            })
        };
        let (code, Some(is_whole)) = (self.code, is_whole) else {
            return version(self, false, own);
        };
        code.either(is_whole, |is_whole| version(self, is_whole, own.map(|x| code.pin(x))))
    }

    /// The state after an iteration of the loop over `var`: `new`, but `old` in lanes that overlap.
    pub(super) fn own_state(&self, var: Var, old: &[Value], new: Values) -> Values {
        let (code, lanes) = (self.code, self.lanes.filter(|lanes| lanes.var == var));
        let Some(lanes @ Lanes { share: Share::Overlapping { is_whole, own }, .. }) = lanes else {
            return new;
        };
        let kept = |own| {
            let mask =
                self.active(Lanes { share: Share::within(own), ..lanes }).expect("it is masked");
            new.iter().zip(old).map(|(&new, &old)| code.select(mask, new, old)).collect()
        };
        let Some(is_whole) = is_whole else { return kept(own) };
        code.when(code.unary(Unary::Not, is_whole), false, &new, || kept(own.map(|x| code.pin(x))))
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
    fn region_end(&mut self, region: &[Span], lanes: Lanes, [at, mut end]: [Value; 2]) -> Value {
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
