//! Finds the first few elements of long rows without sorting the rest.
//!
//! Candidates collect until there are twice as many as are wanted, and the better half then sets a
//! bar that almost every later block fails at a glance. Blocks are visited in a scattered order, or
//! sorted data would keep clearing the bar.

use super::ranks::Ranks;
use super::workspace::extremes;
use crate::routines::team::{self, PIECE};
use crate::{Error, require_room};

const BLOCK: usize = 128;

/// A rank and a position, which compare as a stable sort does.
type Candidate = (i64, i64);

/// Whether it beats sorting whole rows.
pub fn suits(ranks: Ranks, len: usize, kept: usize) -> bool {
    ranks.levels() == 1 && len >= 64 * kept
}

/// Fills each row of `positions` with those of the `kept` least of `len` ranks, in order.
pub fn first(
    ranks: Ranks,
    positions: &mut [i64],
    len: usize,
    kept: usize,
    threads: usize,
) -> Result<(), Error> {
    let threads = team::threads_for(ranks.len() / 2, threads);
    require_room(3 * kept * threads.min(ranks.len() / (64 * kept)), size_of::<Candidate>())?;
    let finish = |mut candidates: Vec<Candidate>, positions: &mut [i64]| {
        candidates.sort_unstable();
        positions.iter_mut().zip(candidates).for_each(|(position, best)| *position = best.1);
    };
    let rows_a_batch = PIECE.div_ceil(len);
    if positions.len() / kept >= threads * rows_a_batch {
        let batches = positions.chunks_mut(rows_a_batch * kept).enumerate();
        team::share(threads, batches, |(batch, positions)| {
            for (row, positions) in (batch * rows_a_batch..).zip(positions.chunks_mut(kept)) {
                finish(sift(ranks.after(row * len), 0, len, kept), positions);
            }
        });
        return Ok(());
    }
    let parts = team::threads_for(len, threads.min(len / (64 * kept)));
    for (row, positions) in positions.chunks_mut(kept).enumerate() {
        let edge = |part| len * part / parts;
        let sift = |part| sift(ranks.after(row * len), edge(part), edge(part + 1), kept);
        finish(team::map(parts, 0..parts, sift).concat(), positions);
    }
    Ok(())
}

/// The `kept` least from `start` up to `end`, in no order.
fn sift(ranks: Ranks, start: usize, end: usize, kept: usize) -> Vec<Candidate> {
    let (mut candidates, mut bar) = (Vec::with_capacity(2 * kept + 8), (i64::MAX, i64::MAX));
    let cull = |candidates: &mut Vec<Candidate>| {
        let worst = *candidates.select_nth_unstable(kept - 1).1;
        candidates.truncate(kept);
        worst
    };
    // Stretches are long enough to stream from memory. Their numbers count with the bits reversed.
    let stretch = (end - start).div_ceil(256).next_multiple_of(BLOCK);
    let bits = (end - start).div_ceil(stretch).next_power_of_two().ilog2();
    let numbers = (0..1u32 << bits).map(|n| n.reverse_bits().unbounded_shr(32 - bits) as usize);
    let stretches = numbers.map(|n| start + n * stretch..end.min(start + (n + 1) * stretch));
    let mut block = [0; BLOCK];
    for first in stretches.flat_map(|stretch| stretch.step_by(BLOCK)) {
        let block = &mut block[..BLOCK.min(end - first)];
        ranks.after(first).load(0, block);
        if (extremes(block).0, first as i64) > bar {
            continue;
        }
        for candidate in block.iter().copied().zip(first as i64..) {
            if candidate < bar {
                candidates.push(candidate);
                if candidates.len() == 2 * kept + 8 {
                    bar = cull(&mut candidates);
                }
            }
        }
    }
    cull(&mut candidates);
    candidates
}
