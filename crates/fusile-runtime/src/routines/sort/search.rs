//! Binary searches, many at once.
//!
//! Every search of one vector takes the same number of steps. So a group of them goes in step, with
//! no branch to mispredict, and their misses of the cache overlap.

use super::ranks::Ranks;
use crate::routines::Operand;
use crate::routines::team::{self, PIECE};
use crate::routines::vector::vectorised;

const GROUP: usize = 64;

/// Fills `counts` with how many elements of `sorted` come before each of the `queries`.
pub fn search(
    sorted: &Operand,
    queries: &Operand,
    after_equals: bool,
    counts: &mut [i64],
    threads: usize,
) {
    let (sorted, queries) = (Ranks::new(sorted, false), Ranks::new(queries, false));
    let (piece, steps) = (PIECE / 16, sorted.len().ilog2() as usize + 1);
    let threads = team::threads_for(counts.len() * steps, threads);
    team::share(threads, counts.chunks_mut(piece).enumerate(), |(number, counts)| {
        for (start, counts) in (number * piece..).step_by(GROUP).zip(counts.chunks_mut(GROUP)) {
            search_group(sorted, queries.after(start), after_equals, counts);
        }
    });
}

fn search_group(sorted: Ranks, queries: Ranks, after_equals: bool, counts: &mut [i64]) {
    let (len, levels) = (counts.len(), sorted.levels());
    let (mut wanted, mut found) = ([[0; GROUP]; 2], [0; GROUP]);
    (0..levels).for_each(|level| queries.load(level, &mut wanted[level][..len]));
    counts.fill(0);
    // Each answer is one of this many, from its count so far.
    let mut possible = sorted.len() as i64 + 1;
    while possible > 1 {
        let half = possible / 2;
        let mut is_before = [i64::from(after_equals); GROUP];
        for level in (0..levels).rev() {
            found.iter_mut().zip(&*counts).for_each(|(probe, count)| *probe = count + half - 1);
            sorted.look_up(level, &mut found[..len]);
            let (is_before, found, wanted) = (&mut is_before[..len], &found, &wanted[level]);
            vectorised! {
                for ((is_before, found), wanted) in is_before.iter_mut().zip(found).zip(wanted) {
                    *is_before = i64::from(found < wanted) | (i64::from(found == wanted) & *is_before);
                }
            }
        }
        counts.iter_mut().zip(is_before).for_each(|(count, is_before)| *count += half & -is_before);
        possible -= half;
    }
}
