//! Makes a sort of floats stable. The only equal floats that can be told apart are the two zeros,
//! so their signs are noted beforehand, and given back in that order.

use super::codec::Codec;
use crate::routines::team::{self, PIECE};
use crate::routines::word::Word;
use fusile_loops::vectorised;

/// For each piece of the elements, how many zeros it has, and a bit for each that is negative.
pub struct ZeroSigns(Vec<(usize, Vec<u64>)>);

impl ZeroSigns {
    /// The signs of the zeros among `elements`, unless all are positive.
    pub fn note<W: Word>(elements: &[W], threads: usize) -> Option<ZeroSigns> {
        let threads = team::threads_for(elements.len() / 8, threads);
        let has_negative = |piece: &[W]| {
            vectorised! { piece.iter().fold(false, |found, &element| found | (element == W::MIN)) }
        };
        let signs = |piece: &[W]| {
            let (mut count, mut bits) = (0, [0; PIECE / 64]);
            for &element in piece {
                bits[count / 64] |= u64::from(element == W::MIN) << (count % 64);
                count += usize::from(element & W::MAX == W::ZERO);
            }
            (count, bits[..count.div_ceil(64)].to_vec())
        };
        let is_needed = team::map(threads, elements.chunks(PIECE), has_negative).contains(&true);
        is_needed.then(|| ZeroSigns(team::map(threads, elements.chunks(PIECE), signs)))
    }

    /// Gives them to the zeros in the rows of `sorted`.
    pub fn restore<W: Word>(&self, sorted: &mut [W], len: usize, codec: Codec<W>) {
        let mut signs = (self.0.iter())
            .flat_map(|(count, bits)| (0..*count).map(|at| bits[at / 64] >> (at % 64) & 1));
        let first = codec.encode(W::ZERO).min(codec.encode(W::MIN));
        for row in sorted.chunks_mut(len) {
            let start = row.partition_point(|&element| codec.encode(element) < first);
            let zeros = row[start..].iter_mut().take_while(|element| **element & W::MAX == W::ZERO);
            for (zero, sign) in zeros.zip(&mut signs) {
                *zero = W::truncate(sign.wrapping_neg()) & W::MIN;
            }
        }
    }
}
