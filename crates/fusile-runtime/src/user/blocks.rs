//! How many blocks a CPU makes of the iterations, when each block needs copies of shared arrays.

/// Enough blocks to keep a large machine evenly busy.
const MOST_BLOCKS: f64 = 64.0;

/// A block's work is at least this many cycles, and this many for each byte of its copies. The rates
/// are fixed, because the blocks decide the order of sums.
const CYCLES_A_BLOCK: f64 = 16_000.0;
const CYCLES_A_COPIED_BYTE: f64 = 2.0;

/// The most that all the blocks' copies take together.
const MOST_COPIED_BYTES: f64 = (256 << 20) as f64;

/// For `iterations` that take `cycles` in all, where one block's copies take `bytes`. None is empty.
pub fn count(iterations: i64, cycles: f64, bytes: f64) -> i64 {
    let repaid = cycles / CYCLES_A_BLOCK.max(CYCLES_A_COPIED_BYTE * bytes);
    let most = repaid.min(MOST_COPIED_BYTES / bytes).clamp(1.0, MOST_BLOCKS) as i64;
    (iterations as u64).div_ceil(len(iterations, most) as u64) as i64
}

/// The iterations in each of so many `blocks`.
pub fn len(iterations: i64, blocks: i64) -> i64 {
    (iterations as u64).div_ceil(blocks as u64) as i64
}
