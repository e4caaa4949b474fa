//! Sorting and searching.
//!
//! Everything here is built on one sort of [rows] of signed words, which picks a method by length:
//!
//! | Rows | Method |
//! |---|---|
//! | many and short | a [network] across rows |
//! | up to 65,536 | a [bitonic] network in one thread's [workspace] |
//! | longer | a [partition] into buckets of some thousands, or [counting] if the words are narrow |
//! | longer, of [few] values | a tally |

mod bitonic;
mod codec;
mod counting;
mod few;
mod guide;
mod lanes;
mod model;
mod network;
mod order;
mod partition;
mod ranks;
mod rows;
mod search;
mod top;
mod workspace;
mod zeros;

use super::word::{Word, with_word};
use super::{Operand, Output};
use crate::{Error, Memory};
use bytemuck::{cast_slice, cast_slice_mut};
use codec::Codec;
use ranks::Ranks;
use rows::Sorter;
use zeros::ZeroSigns;

pub use search::search;

pub fn sort(
    x: &Operand,
    descending: bool,
    stable: bool,
    output: Output,
    threads: usize,
) -> Result<(), Error> {
    with_word!(x.dtype.size(), W => {
        let source = (!output.holds_first).then(|| x.elements());
        let (sorted, len) = (cast_slice_mut(output.bytes), x.row_len());
        let codec = Codec::<W>::new(x.dtype, descending);
        let zeros = (stable && codec.is_float())
            .then(|| ZeroSigns::note(source.unwrap_or(sorted), threads))
            .flatten();
        sort_words(source, sorted, len, codec, threads)?;
        zeros.iter().for_each(|zeros| zeros.restore(sorted, len, codec));
    });
    Ok(())
}

fn sort_words<W: Word>(
    source: Option<&[W]>,
    sorted: &mut [W],
    len: usize,
    codec: Codec<W>,
    threads: usize,
) -> Result<(), Error> {
    if counting::suits::<W>(len) {
        return counting::sort(source, sorted, len, codec, threads);
    }
    Sorter::new::<W>(sorted.len() / len, len, threads)?.sort(source, sorted, len, codec);
    Ok(())
}

pub fn argsort(x: &Operand, descending: bool, output: Output, threads: usize) -> Result<(), Error> {
    let (len, kept) = (x.row_len(), output.shape[output.shape.len() - 1]);
    let (ranks, positions) = (Ranks::new(x, descending), cast_slice_mut(output.bytes));
    if kept == len {
        return order::order(ranks, positions, len, threads);
    }
    if top::suits(ranks, len, kept) {
        return top::first(ranks, positions, len, kept, threads);
    }
    let mut all = Memory::new(ranks.len() * size_of::<i64>())?;
    order::order(ranks, cast_slice_mut(all.bytes_mut()), len, threads)?;
    for (first, row) in positions.chunks_mut(kept).zip(cast_slice(all.bytes()).chunks(len)) {
        first.copy_from_slice(&row[..kept]);
    }
    Ok(())
}
