//! Reverse mode through a loop, in memory that grows as the square root of its rounds.
//!
//! The state is saved every so many rounds. On the way back each such stretch is run again from its start, and saves
//! its own states at the next finer *tier*. The finest has every round, for the body's rules. Only those carried
//! values are saved, or even computed again, on which the rules depend.

use super::arrays::{filled, or_zeros};
use super::schedule::{STORED_BYTES, Schedule};
use super::site::{Site, Tangents};
use super::tape::Tape;
use crate::control::{loop_over, row, with_row};
use crate::{Array, Error, Result};
use fusile_ir::Shape;
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Instruction, Level, Program, repeat};
use std::sync::Arc;

/// The tiers for a number of rounds that only a replay knows. Beyond their reach, time grows as its square.
const UNKNOWN: [Tier; 3] = [
    Tier { slots: 16, stride: 256 },
    Tier { slots: 16, stride: 16 },
    Tier { slots: 16, stride: 1 },
];

/// Room for so many states, which are `stride` rounds apart.
#[derive(Clone, Copy)]
struct Tier {
    slots: usize,
    stride: usize,
}

/// A value for each parameter of the body that is needed.
type State = Vec<Option<Lazy>>;

pub struct Loop<'a> {
    body: &'a Arc<Program>,
    schedule: Arc<Schedule>,
    /// Whether the body's rules read each carried value.
    is_read: Vec<bool>,
    /// Whether they do, or it has a bearing on a later round's that they do.
    is_live: Vec<bool>,
}

fn among<T: Clone>(all: &[T], flags: &[bool]) -> impl Iterator<Item = T> {
    all.iter().zip(flags).filter(|pair| *pair.1).map(|pair| pair.0.clone())
}

/// The state that has `values` where `flags` are set.
fn state(values: impl IntoIterator<Item = Lazy>, flags: &[bool]) -> State {
    let mut values = values.into_iter();
    flags.iter().map(|&is| is.then(|| values.next()).flatten()).collect()
}

fn present(state: &State, flags: &[bool]) -> Vec<Lazy> {
    among(state, flags).map(|value| value.expect("it is live")).collect()
}

/// What is `carried`, after `body` has replaced it for each number below `count`.
fn times(
    count: Array,
    carried: Vec<Lazy>,
    body: impl FnOnce(Array, Vec<Lazy>) -> Result<Vec<Lazy>>,
) -> Result<Vec<Lazy>> {
    loop_over::<Error>(
        "grad",
        [Array::scalar(0i64), count],
        |index, all| body(Array::whole(index), all),
        carried,
    )
}

fn stretches(rounds: &Array, stride: usize) -> Array {
    (rounds + (stride - 1)).floor_divide(stride)
}

/// Whether each value of `program` has a bearing on the results that are `wanted`, or on another rank.
fn bearing(program: &Program, wanted: &[bool]) -> Vec<bool> {
    let mut has_one = vec![false; program.types.len()];
    among(&program.results, wanted)
        .filter_map(|x| x.value())
        .for_each(|x| has_one[x as usize] = true);
    for instruction in program.instructions.iter().rev() {
        if bears(instruction, &has_one) {
            instruction.values().for_each(|value| has_one[value as usize] = true);
        }
    }
    has_one
}

fn bears(instruction: &Instruction, has_bearing: &[bool]) -> bool {
    instruction.results.clone().any(|result| has_bearing[result as usize])
        || instruction.communicates()
}

impl<'a> Loop<'a> {
    /// The loop of `body`, of whose operands these are active.
    pub fn new(body: &'a Arc<Program>, is_active: &[bool], level: Level) -> Loop<'a> {
        let (is_active, end) =
            (body.activity_in_rounds(is_active[1..].to_vec(), level), body.results.len());
        let schedule = Arc::new(Schedule::of(body, is_active, 1..end, level, false));
        let is_read: Vec<bool> = (0..end - 1).map(|number| schedule.reads(number)).collect();
        Loop { body, schedule, is_live: Loop::closed(body, false, is_read.clone()), is_read }
    }

    /// The carried values that have a bearing on those that are `wanted`, and if it `is_counted` on the last round.
    fn closed(body: &Program, is_counted: bool, mut wanted: Vec<bool>) -> Vec<bool> {
        loop {
            let (before, found) =
                (wanted.clone(), bearing(body, &[&[is_counted], &wanted[..]].concat()));
            wanted.iter_mut().zip(found).for_each(|(is, found)| *is |= found);
            if wanted == before {
                return wanted;
            }
        }
    }

    /// The body's results that are `wanted`, with none of its checks.
    fn round(&self, state: State, captured: &[Lazy], wanted: &[bool]) -> Result<Vec<Lazy>> {
        let (body, has_bearing) = (self.body, bearing(self.body, wanted));
        let arguments = state.into_iter().chain(captured.iter().cloned().map(Some)).collect();
        let results = body.interpret(
            arguments,
            |number| Some(Lazy::scalar(number)),
            |instruction, operands| {
                if !bears(instruction, &has_bearing) {
                    return Ok::<_, Error>(vec![None; instruction.results.len()]);
                }
                Ok(body
                    .record_one(instruction, operands.into_iter().flatten().collect())?
                    .into_iter()
                    .map(Some)
                    .collect())
            },
        )?;
        Ok(present(&results, wanted))
    }

    /// The `live` values after one more round.
    fn step(&self, live: Vec<Lazy>, captured: &[Lazy]) -> Result<Vec<Lazy>> {
        self.round(state(live, &self.is_live), captured, &[&[false], &self.is_live[..]].concat())
    }

    fn advance(&self, live: Vec<Lazy>, captured: &[Lazy], rounds: Array) -> Result<Vec<Lazy>> {
        times(rounds, live, |_, live| self.step(live, captured))
    }

    fn tiers(&self, rounds: usize) -> Vec<Tier> {
        let types = among(&self.body.types, &self.is_read);
        let bytes: usize =
            types.map(|(dtype, shape)| dtype.size() * shape.iter().product::<usize>()).sum();
        // Ranks have other sizes, but must repeat the same rounds.
        let fits =
            rounds.saturating_mul(bytes) <= STORED_BYTES && !self.body.has_exchange(&mut |_| true);
        let stride = if fits { 1 } else { rounds.isqrt().max(1) };
        let coarse = Tier { slots: rounds.div_ceil(stride).max(1), stride };
        [coarse]
            .into_iter()
            .chain((stride > 1).then_some(Tier { slots: stride, stride: 1 }))
            .collect()
    }

    /// Which carried values `tier` saves.
    fn saved(&self, tier: Tier) -> &[bool] {
        if tier.stride == 1 { &self.is_read } else { &self.is_live }
    }

    /// A stack for each of those.
    fn room(&self, tier: Tier) -> Vec<Lazy> {
        let stack = |(dtype, shape): (_, Shape)| {
            filled(0.0, (dtype, &[&[tier.slots], &shape[..]].concat())).value()
        };
        among(&self.body.types, self.saved(tier)).map(stack).collect()
    }

    /// Goes through so many `rounds` by `step`, from the `first` values, which are those that are `flagged`. Returns
    /// the last, and the `stacks` with the states of `tier`.
    fn save(
        &self,
        (tier, stacks): (Tier, Vec<Lazy>),
        (first, flagged): (Vec<Lazy>, &[bool]),
        rounds: &Array,
        step: impl FnOnce(Vec<Lazy>) -> Result<Vec<Lazy>>,
    ) -> Result<(Vec<Lazy>, Vec<Lazy>)> {
        let count = first.len();
        let mut last = times(
            stretches(rounds, tier.stride),
            [first, stacks].concat(),
            |stretch, mut values| {
                let (stacks, saved) = (
                    values.split_off(count),
                    present(&state(values.clone(), flagged), self.saved(tier)),
                );
                let stacks: Vec<Lazy> = stacks
                    .iter()
                    .zip(&saved)
                    .map(|(stack, x)| with_row(stack, &stretch.value(), x))
                    .collect();
                let next = match tier.stride {
                    1 => step(values)?,
                    stride => {
                        times((rounds - stretch * stride).minimum(stride), values, |_, values| {
                            step(values)
                        })?
                    }
                };
                Ok([next, stacks].concat())
            },
        )?;
        let stacks = last.split_off(count);
        Ok((last, stacks))
    }

    /// Its results for `operands`, after so many `rounds`, and the states of its first tier.
    pub fn run(&self, mut operands: Vec<Lazy>, rounds: usize) -> Result<(Vec<Lazy>, Vec<Lazy>)> {
        let (tier, all) = (self.tiers(rounds)[0], vec![true; self.is_read.len()]);
        let captured = operands.split_off(1 + all.len());
        let step = |carried| Ok(self.body.record([carried, captured].concat())?.split_off(1));
        self.save(
            (tier, self.room(tier)),
            (operands.split_off(1), &all),
            &Array::scalar(rounds as i64),
            step,
        )
    }

    /// How many rounds it takes, on `operands`.
    fn count(&self, operands: &[Lazy]) -> Result<Array> {
        let flags = Loop::closed(self.body, true, vec![false; self.is_read.len()]);
        let (first, captured) = operands[1..].split_at(flags.len());
        let carried = among(first, &flags).chain([Array::scalar(0i64).value()]).collect();
        let mut last = repeat(&operands[0], carried, None, |mut values| {
            let done = Array::whole(values.pop().expect("the count is last")) + 1;
            let next =
                self.round(state(values, &flags), captured, &[&[true], &flags[..]].concat())?;
            Ok::<_, Error>([next, vec![done.value()]].concat())
        })?;
        Ok(Array::whole(last.pop().expect("the count is last")))
    }

    /// The cotangents of the operands at `site`, given those of its results, and perhaps what [`run`](Self::run) saved.
    pub fn pull(
        &self,
        site: &Site,
        rounds: Option<usize>,
        saved: Option<Vec<Lazy>>,
        mut cotangents: Tangents,
    ) -> Result<Tangents> {
        let (operands, is_active) =
            (site.operands_from(0), &self.schedule.is_active[..self.body.parameters]);
        let (first, captured) = operands[1..].split_at(self.is_read.len());
        let first: Vec<Lazy> = among(first, &self.is_live).collect();
        cotangents.resize(is_active.len(), None);
        let sums = cotangents
            .into_iter()
            .enumerate()
            .map(|(at, x)| or_zeros(x, site.operand_type(1 + at)).value());
        let sums: Vec<Lazy> = among(&sums.collect::<Vec<_>>(), is_active).collect();

        let count = rounds
            .map_or_else(|| self.count(&operands), |rounds| Ok(Array::scalar(rounds as i64)))?;
        let known = (!count.base.is_traced()).then(|| count.try_item::<i64>()).transpose()?;
        let tiers = known.map_or(UNKNOWN.to_vec(), |rounds| self.tiers(rounds as usize));
        let rooms =
            |tiers: &[Tier]| tiers.iter().flat_map(|&tier| self.room(tier)).collect::<Vec<Lazy>>();
        let last = match saved {
            Some(stacks) => {
                self.rewind(&tiers, &stacks, captured, &count, [rooms(&tiers[1..]), sums].concat())?
            }
            None if known.is_some() => {
                self.unwind(&tiers, first, captured, &count, [rooms(&tiers), sums].concat())?
            }
            None => {
                let (reach, carried) =
                    (tiers[0].slots * tiers[0].stride, [rooms(&tiers), sums].concat());
                times(stretches(&count, reach), carried, |back, carried| {
                    let start = (stretches(&count, reach) - 1 - back) * reach;
                    self.unwind(
                        &tiers,
                        self.advance(first, captured, start.clone())?,
                        captured,
                        &(&count - start).minimum(reach),
                        carried,
                    )
                })?
            }
        };
        let sums = last[last.len() - among(is_active, is_active).count()..].to_vec();
        Ok([None]
            .into_iter()
            .chain(state(sums, is_active).into_iter().map(|sum| sum.map(Array::whole)))
            .collect())
    }

    /// Goes back through so many `rounds` that start from the `live` values. It carries the stacks of the `tiers`, and
    /// then the cotangents of the active parameters.
    fn unwind(
        &self,
        tiers: &[Tier],
        live: Vec<Lazy>,
        captured: &[Lazy],
        rounds: &Array,
        mut carried: Vec<Lazy>,
    ) -> Result<Vec<Lazy>> {
        let rest = carried.split_off(self.saved(tiers[0]).iter().filter(|&&is| is).count());
        // The last stretch is not run, since no state after it is saved.
        let until = if tiers[0].stride == 1 {
            rounds.clone()
        } else {
            (rounds - 1).floor_divide(tiers[0].stride) * tiers[0].stride + 1
        };
        let (_, stacks) = self.save(
            (tiers[0], carried),
            (live, &self.is_live),
            &until.minimum(rounds),
            |live| self.step(live, captured),
        )?;
        let rest = self.rewind(tiers, &stacks, captured, rounds, rest)?;
        Ok([stacks, rest].concat())
    }

    /// The same, once the `stacks` of the first tier are full. It does not carry those.
    fn rewind(
        &self,
        tiers: &[Tier],
        stacks: &[Lazy],
        captured: &[Lazy],
        rounds: &Array,
        carried: Vec<Lazy>,
    ) -> Result<Vec<Lazy>> {
        let (stride, count) = (tiers[0].stride, stretches(rounds, tiers[0].stride));
        times(count.clone(), carried, |back, carried| {
            let stretch = count - 1 - back;
            let saved = stacks.iter().map(|stack| row(stack, &stretch.value())).collect();
            match stride {
                1 => self.pull_round(saved, captured, carried),
                _ => self.unwind(
                    &tiers[1..],
                    saved,
                    captured,
                    &(rounds - stretch * stride).minimum(stride),
                    carried,
                ),
            }
        })
    }

    /// The cotangents before a round, given the carried values that its rules `read` and the `sums` after it.
    fn pull_round(&self, read: Vec<Lazy>, captured: &[Lazy], sums: Vec<Lazy>) -> Result<Vec<Lazy>> {
        let (is_active, carried) =
            (&self.schedule.is_active[..self.body.parameters], self.is_read.len());
        let arguments =
            state(read, &self.is_read).into_iter().chain(captured.iter().cloned().map(Some));
        let (tape, _) = Tape::record(self.body, &self.schedule, arguments.collect())?;
        let mut sums: Tangents =
            state(sums, is_active).into_iter().map(|sum| sum.map(Array::whole)).collect();
        // Those of captured values go on adding up.
        let of_results =
            [None].into_iter().chain(sums[..carried].iter_mut().map(Option::take)).collect();
        let pulled = tape.pull(of_results, sums)?.into_iter().zip(&self.body.types);
        let all: Vec<Lazy> =
            pulled.map(|(x, (dtype, shape))| or_zeros(x, (*dtype, shape)).value()).collect();
        Ok(among(&all, is_active).collect())
    }
}
