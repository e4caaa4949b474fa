//! Binary searches, many at once.
//!
//! Every search of one vector takes the same number of steps. So a group of them goes in step, with
//! no branch to mispredict, and their misses of the cache overlap.

use super::ranks::Ranker;
use crate::routines::Operand;
use crate::routines::team::{self, PIECE};
use crate::routines::word::with_word;
use std::hint::select_unpredictable;

const GROUP: usize = 32;

/// Fills `counts` with how many elements of `sorted` come before each of the `queries`.
pub fn search(
    sorted: &Operand,
    queries: &Operand,
    after_equals: bool,
    counts: &mut [i64],
    threads: usize,
) {
    let (dtype, search) = (sorted.dtype, Search { sorted, queries, after_equals, threads });
    with_word!(dtype.real().size(), W => {
        let ranker = Ranker::<W>::new(dtype.real(), false);
        if dtype.is_complex() {
            let both = move |z| (i128::from(ranker.complex(z, 0)) << 64) + i128::from(ranker.complex(z, 1));
            search.run(counts, both);
        } else if dtype.is_float() {
            search.run(counts, move |x| ranker.float(x));
        } else {
            search.run(counts, move |x| ranker.integer(x));
        }
    });
}

struct Search<'a> {
    sorted: &'a Operand<'a>,
    queries: &'a Operand<'a>,
    after_equals: bool,
    threads: usize,
}

impl Search<'_> {
    fn run<T: bytemuck::Pod + Sync, R: Ord + Copy + Default>(
        &self,
        counts: &mut [i64],
        rank: impl Fn(T) -> R + Copy + Sync,
    ) {
        let (sorted, piece) = (self.sorted.elements(), PIECE / 16);
        let pieces = counts.chunks_mut(piece).zip(self.queries.elements().chunks(piece));
        team::share(self.threads, pieces, |(counts, queries)| {
            let mut last = 0;
            for (counts, queries) in counts.chunks_mut(GROUP).zip(queries.chunks(GROUP)) {
                let mut wanted = [R::default(); GROUP];
                wanted.iter_mut().zip(queries).for_each(|(wanted, &query)| *wanted = rank(query));
                let wanted = &wanted[..queries.len()];
                match self.after_equals {
                    true => follow(sorted, wanted, counts, &mut last, move |x, wanted| {
                        rank(x) <= wanted
                    }),
                    false => {
                        follow(sorted, wanted, counts, &mut last, move |x, wanted| rank(x) < wanted)
                    }
                }
            }
        });
    }
}

/// Queries are often in order. If all of a group's answers lie just after the `last`, only that
/// stretch is searched.
fn follow<T: Copy, R: Copy>(
    sorted: &[T],
    wanted: &[R],
    counts: &mut [i64],
    last: &mut usize,
    is_before: impl Fn(T, R) -> bool,
) {
    let is_within = |end: usize| {
        wanted.iter().all(|&x| {
            (*last == 0 || is_before(sorted[*last - 1], x))
                && sorted.get(end).is_none_or(|&y| !is_before(y, x))
        })
    };
    let near = [1, 2 * GROUP]
        .map(|reach| sorted.len().min(*last + reach))
        .into_iter()
        .find(|&end| is_within(end));
    let stretch = near.map_or(0..sorted.len(), |end| *last..end);
    descend(&sorted[stretch.clone()], wanted, counts, is_before);
    counts.iter_mut().for_each(|count| *count += stretch.start as i64);
    *last = counts[counts.len() - 1] as usize;
}

fn descend<T: Copy, R: Copy>(
    sorted: &[T],
    wanted: &[R],
    counts: &mut [i64],
    is_before: impl Fn(T, R) -> bool,
) {
    counts.fill(0);
    // Each answer is one of this many, from its count so far.
    let mut possible = sorted.len() + 1;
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
