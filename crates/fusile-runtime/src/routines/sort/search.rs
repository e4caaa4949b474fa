//! Binary searches, many at once.
//!
//! A group of searches goes in step, with no branch to mispredict, and their misses of the cache
//! overlap. They start just after the last group's answers if they can, or else where a [`Guide`] says.

use super::guide::Guide;
use super::ranks::Ranker;
use crate::Error;
use crate::routines::Operand;
use crate::routines::team::{self, PIECE};
use crate::routines::word::{Word, with_word};
use fusile_ir::DType;
use std::hint::select_unpredictable;

const GROUP: usize = 32;

/// Fills `counts` with how many elements of `sorted` come before each of the `queries`.
pub fn search(
    sorted: &Operand,
    queries: &Operand,
    after_equals: bool,
    counts: &mut [i64],
    threads: usize,
) -> Result<(), Error> {
    let (dtype, search) = (sorted.dtype, Search { sorted, queries, after_equals, threads });
    with_word!(dtype.real().size(), W => {
        let ranker = Ranker::<W>::new(dtype.real(), false);
        if dtype.is_complex() {
            let both = move |z| (i128::from(ranker.complex(z, 0)) << 64) + i128::from(ranker.complex(z, 1));
            search.run(counts, both, move |z| ranker.complex(z, 0) as f64)
        } else if dtype.is_float() {
            let value = move |x: W| match dtype {
                DType::Float64 => f64::from_bits(x.unsigned()),
                DType::Float32 => f32::from_bits(x.unsigned() as u32).into(),
                _ => ranker.float(x) as f64,
            };
            search.run(counts, move |x| ranker.float(x), value)
        } else {
            let is_signed = dtype.is_signed();
            let value = move |x: W| if is_signed { x.signed() as f64 } else { x.unsigned() as f64 };
            search.run(counts, move |x| ranker.integer(x), value)
        }
    })
}

struct Search<'a> {
    sorted: &'a Operand<'a>,
    queries: &'a Operand<'a>,
    after_equals: bool,
    threads: usize,
}

impl Search<'_> {
    /// `rank` orders the elements exactly, and `value` places them roughly.
    fn run<T: bytemuck::Pod + Sync, R: Ord + Copy + Default>(
        &self,
        counts: &mut [i64],
        rank: impl Fn(T) -> R + Copy + Sync,
        value: impl Fn(T) -> f64 + Copy + Sync,
    ) -> Result<(), Error> {
        let (sorted, piece) = (self.sorted.elements(), PIECE / 16);
        let seem_in_order =
            self.queries.elements().iter().take(GROUP).is_sorted_by_key(|&x| rank(x));
        let guide = if seem_in_order { None } else { Guide::new(sorted, counts.len(), value)? };
        let is_before =
            |x, wanted| if self.after_equals { rank(x) <= wanted } else { rank(x) < wanted };
        let pieces = counts.chunks_mut(piece).zip(self.queries.elements().chunks(piece));
        team::share(self.threads, pieces, |(counts, queries)| {
            let mut last = 0;
            for (counts, queries) in counts.chunks_mut(GROUP).zip(queries.chunks(GROUP)) {
                let mut wanted = [R::default(); GROUP];
                wanted.iter_mut().zip(queries).for_each(|(wanted, &query)| *wanted = rank(query));
                let wanted = &wanted[..queries.len()];
                let reach = match (reach_after(last, sorted, wanted, is_before), &guide) {
                    (Some(reach), _) => {
                        counts.fill(last as i64);
                        reach
                    }
                    (None, Some(guide)) => guide.start(counts, queries.iter().map(|&x| value(x))),
                    (None, None) => {
                        counts.fill(0);
                        sorted.len()
                    }
                };
                match self.after_equals {
                    true => descend(sorted, wanted, counts, reach, move |x, y| rank(x) <= y),
                    false => descend(sorted, wanted, counts, reach, move |x, y| rank(x) < y),
                }
                last = counts[counts.len() - 1] as usize;
            }
        });
        Ok(())
    }
}

/// Queries are often in order. If all of a group's answers lie just after the `last`, this is how far.
fn reach_after<T: Copy, R: Copy>(
    last: usize,
    sorted: &[T],
    wanted: &[R],
    is_before: impl Fn(T, R) -> bool,
) -> Option<usize> {
    let covers_all = |&reach: &usize| {
        wanted.iter().all(|&x| {
            (last == 0 || is_before(sorted[last - 1], x))
                && sorted.get(last + reach).is_none_or(|&y| !is_before(y, x))
        })
    };
    [1, 2 * GROUP].map(|reach| reach.min(sorted.len() - last)).into_iter().find(covers_all)
}

/// Raises each count to its answer, which is at most `reach` more.
fn descend<T: Copy, R: Copy>(
    sorted: &[T],
    wanted: &[R],
    counts: &mut [i64],
    reach: usize,
    is_before: impl Fn(T, R) -> bool,
) {
    let mut possible = reach + 1;
    while possible > 1 {
        // A little off centre, or a length near a power of two would put all probes in one cache set.
        let step = possible / 2 - possible / 128;
        for (count, &wanted) in counts.iter_mut().zip(wanted) {
            let passes = is_before(sorted[*count as usize + step - 1], wanted);
            *count += select_unpredictable(passes, step as i64, 0);
        }
        possible -= step;
    }
}
