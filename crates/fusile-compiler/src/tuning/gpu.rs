//! The table for GPUs. Its values are estimates for a card such as the A100.

use super::CODE_BUDGET;
use super::fusion::FusionTuning;

table! {
    /// What the GPUs' schedule weighs.
    GpuTuning {
        fusion: FusionTuning = FusionTuning::USUAL.for_gpu(),
        /// Iterations from which work repays specialised code and extra passes.
        large: f64 = 32768.0,
        /// Threads that keep a large GPU busy. `x.sum()` is cut into blocks until so many have work.
        resident_threads: f64 = 131072.0,
        /// Threads that keep one of its cores busy.
        core_threads: f64 = 1024.0,
        /// The bound on every position, under which indices are `Int32` with room to overshoot.
        narrow_index: i64 = 1 << 30,

        /// Elements in a row of `x.sum()` that keeps a workgroup's packs full. Shorter ones are merged.
        long_row: i64 = 4096,
        /// Elements in a round of a workgroup's packs, of which a block of such a row is a multiple.
        block_multiple: i64 = 1024,
        /// Elements that a block of a fold or a run of a scan gives each of its threads, at least.
        thread_elements: f64 = 16.0,
        /// Elements in a fold that is cheap for one thread, whichever way it lies.
        brief_fold: f64 = 32.0,
        /// Neighbouring elements that neighbouring threads should read, as in `column_error`.
        coalesced_elements: f64 = 16.0,
        /// Elements for each thread of a subgroup, past which a row of `softmax` gets a workgroup.
        lane_elements: f64 = 32.0,
        /// Folds that share a loop. More would not keep their states in registers.
        folds_together: usize = 8,
        /// Instructions in a pack of elements, past which memory is not what its thread waits for.
        pack_instructions: f64 = CODE_BUDGET * 2.0 / 3.0,
        /// Bytes that a thread should ask for before it waits. By Little's law, a core's threads then
        /// cover the memory's latency.
        bytes_in_flight: f64 = 32.0,
        /// Points that one thread of `strain` takes at most, so as to share their loads.
        stencil_points: usize = 8,
        /// Cells that a thread of `strain` takes one after another, at most, so that its core's cache has their halos.
        brick_layers: usize = 8,
        /// Threads that a kernel must keep, when each takes more points.
        least_threads: f64 = 16384.0,
        /// Points in the longest transform that a workgroup takes whole, as in `fft` of 1,024.
        longest_short_transform: usize = 4096,

        /// Rows and columns from which a product repays fragments, with no matrix instruction.
        plain_product_side: f64 = 128.0,
        /// Of a thread's 255 or so registers, those that a product's sums and fetches may take.
        product_registers: usize = 160,
        /// Bytes that one core gets from the second-level cache in a cycle.
        cache_bytes_a_cycle: f64 = 32.0,
        /// The share of a factor's fetch that even a busy core is taken to wait for.
        exposed_fetch: f64 = 0.25,
        /// Instructions that keep one element of a factor inside it, and put it in a word.
        clamping_instructions: f64 = 3.0,
        /// Rows and columns from which copying a factor of odd size repays the wide loads that it allows.
        padded_product_side: f64 = 256.0,
        /// Blocks of a product's factors that may be in a workgroup's memory at once.
        product_stages: usize = 4,

        /// Columns of a matrix that are factored together, before a product updates the rest.
        panel: i64 = 32,
        /// The side from which a vendor's library gets a product or a decomposition, each matrix of
        /// which then fills the GPU or its launch.
        library_side: f64 = 256.0,

        /// Bytes that threads may take for their copies of an array that a user's kernel adds into.
        copied_bytes: usize = 256 << 20,
    }
}

impl GpuTuning {
    pub const MINIATURE: GpuTuning = GpuTuning {
        fusion: FusionTuning::MINIATURE.for_gpu(),
        large: 32.0,
        resident_threads: 4096.0,
        narrow_index: 256,
        long_row: 64,
        block_multiple: 16,
        thread_elements: 1.0 / 64.0,
        brief_fold: 8.0,
        least_threads: 2.0,
        longest_short_transform: 64,
        padded_product_side: 128.0,
        panel: 4,
        library_side: 16.0,
        copied_bytes: 1024,
        ..GpuTuning::USUAL
    };
}
