//! The table for CPUs.

use super::CODE_BUDGET;
use super::fusion::FusionTuning;
use crate::cost::{LANE_ACCESS, TRAFFIC};

table! {
    /// What the CPU's schedule weighs, in the order of its passes.
    CpuTuning {
        fusion: FusionTuning = FusionTuning::USUAL,
        /// Iterations from which work repays specialised code, tiles and threads. `chain_1k` is below
        /// it, and `damped_50k` above.
        large: f64 = 32768.0,
        /// Elements that stay in the second-level cache, beside a few other arrays.
        cached_elements: f64 = 32768.0,

        /// Elements in a row of `x.sum()` that repays restarting the lanes. Shorter ones are merged.
        long_row: i64 = 128,
        /// Elements in a tile of a sum's operand, as for `(x - row).sum()`: the first-level cache.
        operand_tile: i64 = 2048,

        /// The side and the depth from which half of `w @ w.T` saves more than mirroring it costs.
        least_mirrored: [f64; 2] = [24.0, 128.0],
        /// Elements in a matrix that `a @ x + x @ a` reads only once. Within the last-level cache, two
        /// passes are faster.
        ridden_elements: f64 = 3145728.0,
        /// Blocks of its rows, at least, since threads then share nothing else.
        ridden_blocks: f64 = 8.0,

        /// Instructions that unrolling may leave, as it writes out `gravity`'s three coordinates.
        unrolled_instructions: f64 = CODE_BUDGET,
        /// Stores that unrolling may leave.
        unrolled_stores: usize = 16,
        /// Rows of a matrix-vector product that are summed at once, to hide the latency of adding.
        jammed_rows: i64 = 4,
        /// Rows and columns from which that pays.
        least_jammed_shape: [f64; 2] = [182.0, 1024.0],
        /// Operations that may lie between a choice of rows and its loads, as a wall's condition does.
        redirected_depth: usize = 4,

        /// Blocks of a long fold, or runs of a long scan, that keep a large machine evenly busy.
        parallel_pieces: f64 = 64.0,
        /// Elements in a block of a fold, at least, so that partial results stay few beside the data.
        shortest_fold_block: f64 = 128.0,
        /// Results of a product that one task takes together, when its sum is split.
        split_product_results: f64 = 16384.0,

        /// Elements in a block of a scan along memory, or the fewest columns in a strip across it.
        scan_block: i64 = 512,
        /// Elements in a line that is scanned whole, so that a transposed operand can be staged.
        whole_scan_line: f64 = 16384.0,

        /// Bytes of the right factor that a patch of `matmul_float32` keeps in the first-level cache.
        product_panel_bytes: i64 = 16384,
        /// Rows in the usual tile of a product's result. A block of their `float64` factor stays in the
        /// second-level cache.
        product_tile_rows: f64 = 192.0,
        /// Tiles that keep the threads evenly busy. Tiles are halved until there are this many.
        product_tiles: f64 = 16.0,
        /// Patches that a row of the left factor must meet to be worth packing.
        few_patches: f64 = 4.0,
        /// Elements of a right factor that is packed once for all tasks, for each tile of rows that reads
        /// it. That saves about a tenth of the time, and a larger copy would not repay its trip to memory.
        shared_factor_elements: f64 = 2097152.0,
        /// Steps of the summed axis in one round of the micro-kernel.
        product_unrolling: i64 = 4,

        /// Instructions to start a list of loops and to leave it.
        loop_entry: f64 = 10.0,
        /// Instructions that one step of a fold takes, since it waits for the one before.
        fold_step: f64 = 4.0,
        /// Instructions to combine a vector's lanes into one, which little else can overlap.
        horizontal_fold: f64 = 30.0,
        /// Instructions for each lane of an access with a large stride.
        scattered_lane: f64 = LANE_ACCESS,
        /// Instructions for a load through a tile, for each block that is transposed in registers.
        transposed_load: f64 = 8.0,
        /// The part of a vector that a loop's ragged end costs, beyond its size class.
        ragged_end: f64 = 0.75,
        /// Elements in a tile that each lane has a copy of, all in the first-level cache.
        lane_tile_elements: f64 = 64.0,
        /// The factor by which vectorising an outer loop must win, since its code is less simple.
        clear_gain: f64 = 1.1,
        /// The factor by which lanes around a long fold must win, to be worth taking rows in blocks.
        slight_gain: f64 = 1.02,

        /// Instructions in a loop that is cheap to compile for two registers at a time.
        light_loop: f64 = CODE_BUDGET / 3.0,
        /// Instructions in a loop that waits for arithmetic rather than for memory.
        busy_loop: f64 = 2.0 * TRAFFIC,
        /// Instructions in a chain that outlasts what a core looks ahead over, as `gelu`'s does.
        long_chain: f64 = 60.0,
        /// Instructions, over the whole launch, that repay compiling interleaved copies of a loop.
        repaying_work: f64 = 13107200.0,
        /// Vectors in a loop, at least, for its edges not to outweigh interleaving.
        interleaved_vectors: usize = 8,

        /// Results in a tile of folds, such as `column_error`'s running sums.
        fold_tile: i64 = 2048,
        /// Rows that a sweep reads at once, which is as many as the prefetcher follows.
        swept_rows: i64 = 8,
        /// Bytes in a row so short that a whole block of them stays in the first-level cache.
        short_row_bytes: f64 = 512.0,
        /// Folds that share a loop. More would not keep their states in registers.
        folds_together: usize = 8,
        /// Elements in a square tile of `transposed`.
        square_elements: f64 = 65536.0,
        /// Elements in a strip of whole rows that is transposed.
        strip_elements: f64 = 262144.0,
        /// Elements in the rows of `a.T.reshape(-1)[1:]` that go through a tile. The lines of shorter
        /// rows stay in cache anyway, and longer ones would not fit.
        reshaped_row: [f64; 2] = [129.0, 32768.0],

        /// Units of work that threads are offered, by flattening outer loops.
        task_units: f64 = 256.0,
        /// Branch-free versions of a piecewise loop, such as a padded stencil's.
        regions: usize = 8,
        /// Instructions in all those versions together, unless there is only one.
        region_instructions: f64 = CODE_BUDGET * 5.0 / 3.0,
        /// The share of the iterations that earns a version.
        region_share: f64 = 1.0 / 32.0,
        /// Iterations along each axis that earn a version, whatever its share.
        thick_region: f64 = 128.0,
        /// Vectors in a row so short that a masked one at each end slows it.
        few_vectors: f64 = 64.0,
        /// Elements at a row's end that are best taken one at a time.
        scalar_edge: i64 = 3,
        /// Instructions in a whole row, below which its last vector gets a copy of the code.
        brief_row: f64 = CODE_BUDGET / 2.0,
        /// Instructions that a loop inside such a row counts for.
        inner_loop: f64 = 75.0,
        /// Instructions in a loop that hides the cost of cheap masks, and so is compiled only once.
        masked_loop: f64 = CODE_BUDGET / 6.0,

        /// Bytes in a result that is written past the cache, as `chain`'s is.
        streamed_bytes: f64 = 16777216.0,
        /// Bytes in a row that is worth streaming.
        streamed_row_bytes: f64 = 1024.0,
        /// The same, if its ends share cache lines with the next rows.
        ragged_streamed_row_bytes: f64 = 8192.0,
        /// Elements in an operand that comes from memory, and so is prefetched.
        prefetched_elements: f64 = 1048576.0,
        /// Instructions in a loop that the processor's own prefetcher falls behind, as in `haversine`.
        prefetching_loop: f64 = 4.0 * TRAFFIC,
        /// Bytes by which such a loop looks ahead.
        prefetch_bytes: usize = 1024,
        /// Rows by which the packing of a factor looks ahead.
        prefetch_rows: i64 = 4,
    }
}

impl CpuTuning {
    pub const MINIATURE: CpuTuning = CpuTuning {
        fusion: FusionTuning::MINIATURE,
        large: 32.0,
        cached_elements: 256.0,
        long_row: 16,
        operand_tile: 64,
        least_mirrored: [9.0, 9.0],
        ridden_elements: 256.0,
        ridden_blocks: 2.0,
        least_jammed_shape: [16.0, 8.0],
        shortest_fold_block: 32.0,
        split_product_results: 128.0,
        scan_block: 16,
        whole_scan_line: 128.0,
        product_panel_bytes: 128,
        product_tile_rows: 23.0,
        repaying_work: 12800.0,
        fold_tile: 16,
        square_elements: 512.0,
        strip_elements: 2048.0,
        reshaped_row: [2.0, 256.0],
        streamed_bytes: 512.0,
        streamed_row_bytes: 128.0,
        ragged_streamed_row_bytes: 128.0,
        prefetched_elements: 32.0,
        ..CpuTuning::USUAL
    };
}
