//! Counts the cycles that accesses to a workgroup's memory lose to bank conflicts.
//!
//! On NVIDIA's and AMD's GPUs that memory is 32 banks of 4-byte words. A subgroup is served in
//! turns, each for as many consecutive lanes as could fill the banks. A bank gives one word a cycle,
//! to however many lanes want it. AMD groups the lanes of a 16-byte read otherwise, which is not
//! modelled; its matrix instructions are fed by narrower ones.

const BANKS: usize = 32;

/// For `threads` that each access `bytes` from `start(thread)`, which is aligned to that.
pub fn conflicts(
    threads: &[u8],
    bytes: usize,
    subgroup: usize,
    start: impl Fn(u8) -> usize,
) -> u64 {
    // An aligned access takes a whole run of banks, so the runs can stand for them.
    let shift = bytes.max(4).ilog2();
    let runs = (4 * BANKS) >> shift;
    let turn = |thread: &u8| thread >> runs.min(subgroup).ilog2();
    let lost = |threads: &[u8]| {
        let taken =
            threads.iter().fold(0u32, |taken, &x| taken | 1 << ((start(x) >> shift) & (runs - 1)));
        if taken.count_ones() as usize == threads.len() {
            return 0;
        }
        let mut wanted: Vec<usize> = threads.iter().map(|&thread| start(thread) >> shift).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let mut cycles = [0; BANKS];
        wanted.iter().for_each(|piece| cycles[piece & (runs - 1)] += 1);
        cycles.into_iter().fold(1, u64::max) - 1
    };
    threads.chunk_by(|a, b| turn(a) == turn(b)).map(lost).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strides_conflict_as_the_vendors_say() {
        let warp: Vec<u8> = (0..32).collect();
        let lost = |bytes, stride| conflicts(&warp, bytes, 32, |x| usize::from(x) * stride);
        assert_eq!([0, 4, 8, 128, 132].map(|stride| lost(4, stride)), [0, 0, 1, 31, 0]);
        assert_eq!([16, 64, 80, 128].map(|stride| lost(16, stride)), [0, 12, 0, 28]);
        assert_eq!(lost(1, 1), 0);
    }
}
