//! A table that tells roughly where a number belongs in a sorted vector, so that a search starts near.
//!
//! It cuts the vector's range into equal intervals, and counts the elements before each. Evenly
//! spread elements leave a search a step or two. Crowded ones leave it no more than it had.

use crate::{Error, Memory};
use bytemuck::{cast_slice, cast_slice_mut};

/// A shorter vector takes about as few steps without.
const SHORTEST: usize = 8;

pub struct Guide {
    intervals: Intervals,
    /// How many elements come before each interval, and before the end, as `u32`.
    before: Memory,
}

#[derive(Clone, Copy)]
struct Intervals {
    start: f64,
    in_a_unit: f64,
    last: f64,
}

impl Intervals {
    /// The one that holds `x`. It never falls as `x` grows, and is the last for NaN.
    #[inline(always)]
    fn of(self, x: f64) -> usize {
        ((x - self.start) * self.in_a_unit).min(self.last) as u32 as usize
    }
}

impl Guide {
    /// One for `sorted`, if so many `queries` repay it. `value` must not fall as elements grow.
    pub fn new<T: Copy>(
        sorted: &[T],
        queries: usize,
        value: impl Fn(T) -> f64,
    ) -> Result<Option<Guide>, Error> {
        if !(SHORTEST..=queries.min(i32::MAX as usize)).contains(&sorted.len()) {
            return Ok(None);
        }
        let mut finite = sorted.iter().map(|&x| value(x)).filter(|x| x.is_finite());
        let (Some(start), Some(end)) = (finite.next(), finite.next_back()) else { return Ok(None) };
        let len = 2 * sorted.len();
        let intervals =
            Intervals { start, in_a_unit: len as f64 / (end - start), last: len as f64 - 1.0 };
        if !intervals.in_a_unit.is_normal() {
            return Ok(None);
        }

        let mut memory = Memory::new((len + 1) * size_of::<u32>())?;
        let counts: &mut [u32] = cast_slice_mut(memory.bytes_mut());
        counts.fill(0);
        sorted.iter().for_each(|&x| counts[intervals.of(value(x)) + 1] += 1);
        (1..=len).for_each(|at| counts[at] += counts[at - 1]);
        Ok(Some(Guide { intervals, before: memory }))
    }

    /// Sets `counts` to where the searches for `values` start. Returns how far they must go at most,
    /// which takes none past the end.
    #[inline]
    pub fn start(&self, counts: &mut [i64], values: impl Iterator<Item = f64>) -> usize {
        let (before, mut reach): (&[u32], u32) = (cast_slice(self.before.bytes()), 0);
        for (count, at) in counts.iter_mut().zip(values.map(|x| self.intervals.of(x))) {
            (*count, reach) = (before[at].into(), reach.max(before[at + 1] - before[at]));
        }
        let latest = i64::from(before[before.len() - 1] - reach);
        counts.iter_mut().for_each(|count| *count = latest.min(*count));
        reach as usize
    }
}
