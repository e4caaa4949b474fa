//! How often a loop goes round, and how long a trip takes.

use super::tally::{Meter, Tally};
use super::{Counter, Deriver};
use crate::cost::formula::{Operator::*, Term, Terms};
use crate::cost::price;
use fusile_ir::kernel::{Block, Op, Pure, Value};
use fusile_ir::primitive::{Binary, Comparison};
use rustc_hash::FxHashMap;

const GUESSED_TRIPS: f64 = 16.0;

impl<'a> Deriver<'a> {
    pub(super) fn repeat(
        &mut self,
        tally: &mut Tally,
        [state, initial, results]: [&[Value]; 3],
        test: &'a Block,
        body: &'a Block,
    ) {
        let range =
            limit(state, test).and_then(|end| Some([self.value(initial[0])?, self.value(end)?]));
        let step = range.and_then(|_| self.even_step(state[0], body));
        let counted = range.zip(step).map(|(range, step)| trips(&mut self.terms, range, step));
        if let Some([start, end]) = range {
            let terms = &mut self.terms;
            let length = match counted.zip(step) {
                Some((trips, step)) => {
                    let steps = terms.with(Sub, trips, 1.0);
                    terms.apply(Mul, steps, step)
                }
                None => terms.apply(Sub, end, start),
            };
            let half = terms.with(Mul, length, 0.5);
            self.values[state[0].index()] = Some(terms.apply(Add, start, half));
        }

        self.counters.extend(
            step.map(|step| Counter { slopes: [(state[0], Some(step))].into_iter().collect() }),
        );
        let (mut trip, once) = (self.block(test), self.terms.number(1.0));
        trip.include(self.block(body), once, &mut self.terms);
        self.counters.truncate(self.counters.len() - usize::from(step.is_some()));
        trip.add(Meter::Cycles, once, price::BRANCH);
        let busy = trip.multiple(Meter::Cycles, once);
        let is_innermost = body.statements.iter().all(|x| !matches!(x.op, Op::Loop { .. }));
        if is_innermost {
            trip.add(Meter::Cycles, once, (self.waiting(state, body, busy) - busy).max(0.0));
        }

        // A loop whose steps vary is taken to make them all like the middle one, and so not a whole number.
        let step = step.or_else(|| {
            let (at, next) = (self.value(*state.first()?)?, self.value(body.yields[0])?);
            let step = self.terms.apply(Sub, next, at);
            Some(self.terms.with(Max, step, 1.0))
        });
        let Some((range, step)) = range.zip(step) else {
            tally.add(Meter::Guesses, once, 1.0);
            let guess = self.terms.number(GUESSED_TRIPS);
            return tally.include(trip, guess, &mut self.terms);
        };
        let terms = &mut self.terms;
        let trips = counted.unwrap_or_else(|| {
            let length = terms.apply(Sub, range[1], range[0]);
            let trips = terms.apply(Div, length, step);
            terms.with(Max, trips, 0.0)
        });
        tally.include(trip, trips, terms);
        let covered = terms.apply(Mul, trips, step);
        self.values[results[0].index()] = Some(terms.apply(Add, range[0], covered));
    }

    /// What `body` adds to `counter`, if that is fixed before the loop.
    fn even_step(&self, counter: Value, body: &Block) -> Option<Term> {
        match body.statements.iter().find(|x| x.results[..] == body.yields[..1])?.op {
            Op::Pure(Pure::Binary(Binary::Add, [from, step])) if from == counter => {
                self.value(step)
            }
            _ => None,
        }
    }

    /// The cycles that must pass between trips, each of which keeps the core `busy` for so many.
    fn waiting(&self, state: &[Value], body: &Block, busy: f64) -> f64 {
        let latencies: Vec<f64> = (body.statements.iter())
            .map(|statement| price::statement(statement, self.function, self.cpu).latency)
            .collect();
        // When each value is ready, of those that wait for `start`, or of all.
        let ready = |start: Option<Value>| {
            let mut ready = FxHashMap::from_iter(start.map(|start| (start, 0.0)));
            for (statement, latency) in body.statements.iter().zip(&latencies) {
                let mut operands = statement.op.operands();
                if let Op::If { arms, .. } = &statement.op {
                    operands = arms[1].yields.clone();
                }
                let waits = operands.iter().filter_map(|x| ready.get(x).copied());
                if let Some(waited) = waits.chain(start.is_none().then_some(0.0)).reduce(f64::max) {
                    ready
                        .extend(statement.results.iter().map(|&result| (result, waited + latency)));
                }
            }
            ready
        };
        // A trip needs the state from the one before. Otherwise trips overlap, as far as the core looks ahead.
        let round_trip = |(&start, next)| ready(Some(start)).get(next).copied().unwrap_or(0.0);
        let overlapping = (price::WINDOW / busy).max(1.0);
        let longest_chain = ready(None).into_values().fold(0.0, f64::max);
        state.iter().zip(&body.yields).map(round_trip).fold(longest_chain / overlapping, f64::max)
    }
}

/// What the first of `state` must stay below, if that is all that `test` asks.
fn limit(state: &[Value], test: &Block) -> Option<Value> {
    match test.statements.last()?.op {
        Op::Pure(Pure::Compare(Comparison::Lt, [counter, end]))
            if state.first() == Some(&counter) =>
        {
            Some(end)
        }
        _ => None,
    }
}

fn trips(terms: &mut Terms, [start, end]: [Term; 2], step: Term) -> Term {
    let length = terms.apply(Sub, end, start);
    let slack = terms.with(Sub, step, 1.0);
    let padded = terms.apply(Add, length, slack);
    let trips =
        if terms.known(step) == Some(1.0) { length } else { terms.apply(Quotient, padded, step) };
    terms.with(Max, trips, 0.0)
}
