//! Sorts a long row of few distinct values by tallying them. Other rows are given up on within
//! their first few hundred elements.

use super::codec::Codec;
use crate::routines::team::{self, PIECE};
use crate::routines::word::Word;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MOST_VALUES: usize = 256;

/// So many that few values share a slot.
const SLOTS: usize = 16 * MOST_VALUES;

/// A hash table of values and their counts. A slot is free if its count is 0.
struct Tally<W> {
    slots: Box<[(W, usize)]>,
    distinct: usize,
}

impl<W: Word> Tally<W> {
    fn new() -> Tally<W> {
        Tally { slots: vec![(W::ZERO, 0); SLOTS].into(), distinct: 0 }
    }

    /// Returns false if there turn out to be too many values.
    fn add(&mut self, elements: &[W]) -> bool {
        let slots = &mut self.slots[..SLOTS];
        for &element in elements {
            let bits = element.unsigned();
            let hash = (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let mut at = (hash >> (64 - SLOTS.ilog2())) as usize;
            while slots[at].0 != element || slots[at].1 == 0 {
                if slots[at].1 == 0 {
                    if self.distinct == MOST_VALUES {
                        return false;
                    }
                    self.distinct += 1;
                    slots[at].0 = element;
                    break;
                }
                at = (at + 1) % SLOTS;
            }
            slots[at].1 += 1;
        }
        true
    }
}

/// Sorts `source`, or else `sorted`, into `sorted` if it has few values, and says whether it had.
pub fn sort<W: Word>(
    source: Option<&[W]>,
    sorted: &mut [W],
    codec: Codec<W>,
    threads: usize,
) -> bool {
    let elements = source.unwrap_or(sorted);
    let (first, rest) = elements.split_at(elements.len().min(PIECE));
    let mut tallies = vec![Tally::new()];
    if !tallies[0].add(first) {
        return false;
    }
    tallies.resize_with(threads, Tally::new);
    let is_few = AtomicBool::new(true);
    let pieces = rest.chunks(PIECE).take_while(|_| is_few.load(Relaxed));
    team::share_with(&mut tallies, pieces, |tally, piece| {
        is_few.fetch_and(tally.add(piece), Relaxed);
    });
    if !is_few.into_inner() {
        return false;
    }
    let slots = tallies.iter().flat_map(|tally| &tally.slots);
    let mut runs: Vec<(W, usize)> = slots.copied().filter(|run| run.1 > 0).collect();
    runs.sort_unstable_by_key(|run| codec.encode(run.0));
    let places = team::cut(sorted, runs.iter().map(|run| run.1)).zip(&runs);
    team::share(threads, places, |(place, run)| place.fill(run.0));
    true
}
