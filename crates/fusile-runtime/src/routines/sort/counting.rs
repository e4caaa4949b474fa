//! Sorts long rows of 8- or 16-bit words by counting each value.

use super::codec::Codec;
use super::workspace::capacity;
use crate::routines::team::{self, PIECE};
use crate::routines::word::Word;
use crate::{Error, Memory};
use bytemuck::cast_slice_mut;

pub fn suits<W>(len: usize) -> bool {
    match size_of::<W>() {
        1 => len > 512,
        2 => len > capacity::<W>(),
        _ => false,
    }
}

/// Sorts each row of `source`, or else of `sorted`, into `sorted`.
pub fn sort<W: Word>(
    source: Option<&[W]>,
    sorted: &mut [W],
    len: usize,
    codec: Codec<W>,
    threads: usize,
) -> Result<(), Error> {
    let values = (!W::ZERO).unsigned() as usize + 1;
    let threads =
        team::threads_for(sorted.len() / 2, threads.min(sorted.len().div_ceil(4 * values)));
    let mut memory = Memory::new(threads * values * size_of::<usize>())?;
    let mut tallies: Vec<_> = cast_slice_mut(memory.bytes_mut()).chunks_mut(values).collect();
    let is_few = sorted.len() / len < 2 * threads;
    let mut sources = source.map(|source| source.chunks(len));
    let rows = sorted.chunks_mut(len).map(|row| (sources.as_mut().and_then(Iterator::next), row));
    if is_few {
        rows.for_each(|(source, row)| sort_row(source, row, &mut tallies, codec));
    } else {
        team::share_with(&mut tallies, rows, |tally, (source, row)| {
            sort_row(source, row, std::slice::from_mut(tally), codec);
        });
    }
    Ok(())
}

/// With a thread for each of `tallies`.
fn sort_row<W: Word>(
    source: Option<&[W]>,
    mut sorted: &mut [W],
    tallies: &mut [&mut [usize]],
    codec: Codec<W>,
) {
    let values = tallies[0].len();
    tallies.iter_mut().for_each(|tally| tally.fill(0));
    team::share_with(tallies, source.unwrap_or(sorted).chunks(PIECE), |tally, piece| {
        // A run of one value would make each count wait for the one before.
        if piece.iter().all(|&element| element == piece[0]) {
            return tally[piece[0].unsigned() as usize] += piece.len();
        }
        piece.iter().for_each(|element| tally[element.unsigned() as usize] += 1);
    });
    for rank in 0..values {
        let element = codec.decode(W::MIN.plus(W::truncate(rank as u64)));
        let count = tallies.iter().map(|tally| tally[element.unsigned() as usize]).sum();
        sorted.split_off_mut(..count).expect("each was counted once").fill(element);
    }
}
