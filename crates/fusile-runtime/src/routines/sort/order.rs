//! A stable argsort, as a sort of words that hold an element's rank above its position.
//!
//! Only the bits in which ranks differ are kept. If even those do not fit, the lowest are dropped.
//! Then each run of words that agree in the rest is packed and sorted again, by its own ranks.

use super::codec::Codec;
use super::partition::{self, Job};
use super::ranks::Ranks;
use super::rows::Sorter;
use super::workspace::{Workspace, capacity};
use crate::Error;
use crate::routines::team::{self, PIECE};
use crate::routines::word::{Word, width};
use fusile_loops::vectorised;

/// Fills each row of `positions` with those of its elements, in the order of their `ranks`.
pub fn order(ranks: Ranks, positions: &mut [i64], len: usize, threads: usize) -> Result<(), Error> {
    let mut sorter = Sorter::new::<i64>(positions.len() / len, len, threads)?;
    let (words, threads) = (positions, team::threads_for(ranks.len(), threads));
    let spreads = team::map(threads, words.chunks_mut(PIECE).enumerate(), |(number, words)| {
        ranks.after(number * PIECE).load(0, words);
        Spread::of(words)
    });
    let spread = spreads.into_iter().reduce(Spread::union).expect("there are elements");
    let packing = Packing::new(spread, width(len as u64 - 1));
    team::share(threads, words.chunks_mut(PIECE).enumerate(), |(number, words)| {
        let first = number * PIECE % len;
        let (end_of_row, rows) = words.split_at_mut(words.len().min(len - first));
        packing.pack_row(end_of_row, first);
        rows.chunks_mut(len).for_each(|row| packing.pack_row(row, 0));
    });

    sorter.sort(None, words, len, Codec::IDENTITY);

    if let Some(level) = packing.next_level(0, ranks) {
        let (mut workspaces, scratch) = sorter.parts();
        let pieces = whole_runs(words, scratch, len, packing);
        team::share_with(&mut workspaces, pieces, |workspace, (mut start, mut words, scratch)| {
            while !words.is_empty() {
                let count = words.len().min(len - start % len);
                let mut ties = Ties { ranks: ranks.after(start - start % len), workspace, scratch };
                let part = words.split_off_mut(..count).expect("there are as many");
                ties.break_all(part, packing, level);
                start += count;
            }
        });
    }
    team::share(threads, words.chunks_mut(PIECE), |words| {
        words.iter_mut().for_each(|word| *word = packing.position(*word));
    });
    Ok(())
}

/// Cuts sorted `words` only between runs. Each piece comes with its start, and its share of `scratch`.
fn whole_runs<'a>(
    mut words: &'a mut [i64],
    mut scratch: &'a mut [i64],
    len: usize,
    packing: Packing,
) -> impl Iterator<Item = (usize, &'a mut [i64], &'a mut [i64])> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, least) = (end, words.len().min(PIECE));
        let last = words[least.checked_sub(1)?];
        let rest_of_row = &words[least..(start + least).next_multiple_of(len) - start];
        let count = least + rest_of_row.partition_point(|&word| packing.ties(word, last));
        end += count;
        Some((
            start,
            words.split_off_mut(..count)?,
            scratch.split_off_mut(..count).unwrap_or_default(),
        ))
    })
}

/// What it takes to break the ties in one row.
struct Ties<'a, 'w> {
    ranks: Ranks<'a>,
    workspace: &'a mut Workspace<'w>,
    scratch: &'a mut [i64],
}

impl Ties<'_, '_> {
    fn break_all(&mut self, words: &mut [i64], packing: Packing, level: usize) {
        for run in words.chunk_by_mut(|&a, &b| packing.ties(a, b)).filter(|run| run.len() > 1) {
            self.break_run(run, packing, level);
        }
    }

    fn break_run(&mut self, run: &mut [i64], old: Packing, level: usize) {
        let mut spread = None::<Spread>;
        self.visit(run, old, level, |_, ranks| {
            spread = Some(spread.iter().fold(Spread::of(ranks), |all, &more| all.union(more)));
        });
        let spread = spread.expect("a run has elements");
        let packing = Packing::new(spread, old.position_bits);
        if spread.least < spread.greatest {
            self.visit(run, old, level, |words, ranks| {
                for (word, &rank) in words.iter_mut().zip(ranks) {
                    *word = packing.pack(rank, old.position(*word));
                }
            });
            self.sort(run);
        }
        if let Some(level) = packing.next_level(level, self.ranks) {
            self.break_all(run, packing, level);
        }
    }

    /// Calls `visit` with a few words of `run` at a time, and the ranks of their elements.
    fn visit(
        &self,
        run: &mut [i64],
        packing: Packing,
        level: usize,
        mut visit: impl FnMut(&mut [i64], &[i64]),
    ) {
        let mut ranks = [0; 32];
        for words in run.chunks_mut(ranks.len()) {
            let ranks = &mut ranks[..words.len()];
            ranks.iter_mut().zip(&*words).for_each(|(rank, &word)| *rank = packing.position(word));
            self.ranks.look_up(level, ranks);
            visit(words, ranks);
        }
    }

    fn sort(&mut self, run: &mut [i64]) {
        if run.len() <= capacity::<i64>() {
            return self.workspace.sort(run, Codec::IDENTITY);
        }
        let job = Job { source: None, scratch: &mut self.scratch[..run.len()], sorted: run };
        partition::sort(vec![job], std::slice::from_mut(self.workspace), Codec::IDENTITY);
    }
}

/// How some ranks differ.
#[derive(Clone, Copy)]
struct Spread {
    least: i64,
    greatest: i64,
    /// The bits in which any differs from another.
    varying: i64,
}

impl Spread {
    fn of(ranks: &[i64]) -> Spread {
        let first = ranks[0];
        vectorised! {
            let (mut least, mut greatest, mut varying) = (first, first, 0);
            for &rank in ranks {
                (least, greatest) = (least.min(rank), greatest.max(rank));
                varying |= rank ^ first;
            }
            Spread { least, greatest, varying }
        }
    }

    fn union(self, other: Spread) -> Spread {
        Spread {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            varying: self.varying | other.varying | (self.least ^ other.least),
        }
    }
}

#[derive(Clone, Copy)]
struct Packing {
    least: i64,
    /// How many low bits of a rank are left out, and whether any of them varies.
    dropped: u32,
    is_lossy: bool,
    position_bits: u32,
}

impl Packing {
    fn new(Spread { least, greatest, varying }: Spread, position_bits: u32) -> Packing {
        let constant = varying.trailing_zeros().min(63);
        let excess = width(greatest.above(least)).saturating_sub(63 - position_bits);
        Packing { least, dropped: excess.max(constant), is_lossy: excess > constant, position_bits }
    }

    #[inline(always)]
    fn pack(self, rank: i64, position: i64) -> i64 {
        (rank.above(self.least) >> self.dropped << self.position_bits) as i64 | position
    }

    /// Packs the ranks at consecutive positions.
    fn pack_row(self, ranks: &mut [i64], first: usize) {
        vectorised! {
            for (at, rank) in ranks.iter_mut().enumerate() {
                *rank = self.pack(*rank, (first + at) as i64);
            }
        }
    }

    #[inline(always)]
    fn position(self, word: i64) -> i64 {
        word & ((1 << self.position_bits) - 1)
    }

    #[inline(always)]
    fn ties(self, a: i64, b: i64) -> bool {
        (a ^ b) >> self.position_bits == 0
    }

    /// Where words that were packed from `level` and that tie may yet differ.
    fn next_level(self, level: usize, ranks: Ranks) -> Option<usize> {
        Some(level + usize::from(!self.is_lossy)).filter(|&level| level < ranks.levels())
    }
}
