//! Lists of positions, whose length the caller has found by counting.
//!
//! Each piece of the operand counts its own share first, and so knows where in the result to write.

use super::team::{self, PIECE};
use fusile_loops::vectorised;

/// The positions of the `flags` that are 1. The others are 0.
pub fn nonzero(flags: &[u8], positions: &mut [i64], threads: usize) {
    let count = |flags: &[u8]| {
        vectorised! {
            let mut count = 0;
            for &flag in flags {
                count += u16::from(flag);
            }
            usize::from(count)
        }
    };
    expand(flags, positions, threads, count, |first, flags, positions| {
        vectorised! {
            let mut next = positions.iter_mut();
            for (first, flags) in (first..).step_by(64).zip(flags.chunks(64)) {
                let mut bits = to_bits(flags);
                for position in next.by_ref().take(bits.count_ones() as usize) {
                    *position = first + i64::from(bits.trailing_zeros());
                    bits &= bits - 1;
                }
            }
        }
    });
}

/// A bit for each of up to 64 flags, the first lowest.
#[inline(always)]
fn to_bits(flags: &[u8]) -> u64 {
    // The product lines up the low bits of all eight bytes in the top one.
    let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let (eights, rest) = flags.as_chunks();
    let last = rest.iter().rfold(0, |bits, &flag| bits << 1 | u64::from(flag));
    eights.iter().rfold(last, |bits, &eight| bits << 8 | gather(eight))
}

/// Each position in `counts`, as many times as its count.
pub fn repeat(counts: &[i64], positions: &mut [i64], threads: usize) {
    let total = |counts: &[i64]| counts.iter().sum::<i64>() as usize;
    expand(counts, positions, threads, total, |first, counts, mut positions| {
        for (position, &count) in (first..).zip(counts) {
            // Writing too many, for later positions to replace, saves a branch on small counts.
            match positions.first_chunk_mut::<8>() {
                Some(several) if count <= 8 => *several = [position; 8],
                _ => positions[..count as usize].fill(position),
            }
            positions = &mut positions[count as usize..];
        }
    });
}

/// Has each piece of `source`, with the position at which it starts, `fill` what it `count`s.
fn expand<T: Sync>(
    source: &[T],
    positions: &mut [i64],
    threads: usize,
    count: impl Fn(&[T]) -> usize + Sync,
    fill: impl Fn(i64, &[T], &mut [i64]) + Sync,
) {
    let threads = team::threads_for(source.len(), threads);
    let counts = team::map(threads, source.chunks(PIECE), count);
    let shares = source.chunks(PIECE).zip(team::cut(positions, counts.into_iter())).enumerate();
    team::share(threads, shares, |(number, (piece, positions))| {
        fill((number * PIECE) as i64, piece, positions);
    });
}
