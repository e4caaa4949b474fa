//! The part of a target's table that decides what is fused.

use super::CODE_BUDGET;
use crate::cost;
use crate::size::SHORT;

table! {
    /// What fusion weighs. The usual values are a CPU's.
    FusionTuning {
        /// Instructions that moving an element to or from memory costs.
        traffic: f64 = cost::TRAFFIC,
        /// Instructions in a full kernel: `jacobi_40_steps` would otherwise be one. The rest of the
        /// budget is left for unrolling.
        kernel_instructions: f64 = CODE_BUDGET * 3.0 / 4.0,
        /// Buffers in a full kernel, as in `sum(arrays)`. More streams would overrun the prefetcher.
        kernel_buffers: usize = 24,
        /// Loop variables in a full kernel, which leaves the schedule room for its own.
        kernel_loops: usize = 48,
        /// Instructions that a fold's loop and its accumulator add to a kernel.
        fold_instructions: f64 = 40.0,
        /// Instructions that a scan's steps and its running result add.
        scan_instructions: f64 = 80.0,
        /// Instructions that a product's micro-kernel and packing add.
        product_instructions: f64 = 300.0,
        /// Distinct positions at which a node is still inlined. A stencil of a stencil of a stencil
        /// has more.
        inlined_uses: usize = 32,
        /// Divisions, one after another, in an index of `x.T.reshape(a).T.reshape(b)` and so on. Each
        /// costs every element as much as a pass over memory would.
        nested_divisions: usize = 3,
        /// Parts of a concatenation that one kernel chooses among. With more, each has a kernel.
        concatenated_parts: usize = 8,
        /// Earlier kernels that are tried for a node to join, as `x.min()` joins `x.max()`.
        siblings_tried: usize = 16,
        /// The share of an array from which writing part of it, as `u[1:-1] = ...` does, costs about
        /// as much as writing all of it.
        mostly_written: f64 = 0.5,
        /// Independent rows that keep a large machine busy.
        parallel_rows: f64 = 64.0,
        /// Elements in a fold or a scan that is too long for one thread, as in `x - x.mean()`.
        long_fold: f64 = 32768.0,
        /// Independent lines below which a scan such as `scan_int64` repays reading its data twice.
        few_scan_lines: f64 = 4.0,
        /// Elements that stay in cache while `x - x.mean(axis=0)` reads them across memory order.
        cached_elements: f64 = 32768.0,
        /// Elements in an array that has left the cache before it is read again.
        uncached_elements: f64 = 4194304.0,
        /// Contiguous elements, as in `x.sum(axis=1)` of 16 columns, that are too few to deal round the
        /// lanes and combine again.
        sequential_run: i64 = 16,
        /// How many times larger than its data an operand is, if its results share that data.
        shared_data: f64 = 4.0,
        /// How many times larger than its operands an outer product such as `gravity`'s must be for
        /// its memory to count as scarce, and how many times dearer storing it then is.
        scarce_inflation: f64 = 16.0,
        /// Iterations that a loop of `(a @ b).reshape(...)` needs to be a side of a product's tile.
        shortest_product_side: f64 = 32.0,
        /// Rows or columns that each packed element of a factor serves, in `dense_layer`.
        product_reuse: f64 = 128.0,
        /// The bytes of a GPU workgroup's memory, in which the lines of `ifft(fft(x) * h)` are transformed.
        workgroup_bytes: usize = 0,
        /// The sizes of tiles, if threads have a cache to keep them in.
        tiles: Option<TileTuning> = Some(TileTuning::USUAL),
    }
}

table! {
    /// The sizes of the [tiles](crate::fuse) that fusion makes.
    TileTuning {
        /// Elements in a row tile, such as `softmax`'s exponentials: the second-level cache.
        row_elements: f64 = 65536.0,
        /// Elements in a band tile of a stencil, of which several share the second-level cache.
        band_elements: f64 = 32768.0,
        /// Elements in a band or a slab that stands in for memory: a core's share of the last level.
        outer_elements: f64 = 262144.0,
        /// Rows in a band of a one-dimensional stencil.
        band_rows: f64 = 4096.0,
        /// How many times as tall as its margins a band is, since they are computed twice.
        band_to_margin: i64 = 4,
        /// Bands in a kernel's outermost loop, at least, for threads to share.
        least_bands: f64 = 8.0,
        /// Band tiles in one kernel, which is how many steps of `jacobi_40_steps` fuse.
        band_tiles: usize = 3,
        /// Contiguous elements in a slab of `x - x.mean(axis=1)`. With fewer, much of each cache line
        /// is another slab's.
        slab_run: f64 = 64.0,
    }
}

impl FusionTuning {
    pub const MINIATURE: FusionTuning = FusionTuning {
        long_fold: 32.0,
        cached_elements: 32.0,
        uncached_elements: 128.0,
        tiles: Some(TileTuning {
            row_elements: 512.0,
            band_elements: 256.0,
            outer_elements: 2048.0,
            band_rows: 32.0,
            ..TileTuning::USUAL
        }),
        ..FusionTuning::USUAL
    };

    /// A GPU's threads have no cache of their own to keep tiles in, and far more arithmetic for each
    /// byte. So `softmax` computes its exponentials twice, and a stencil is inlined or stored. Even short
    /// rows are shared among threads, so that their loads are coalesced.
    pub const fn for_gpu(self) -> FusionTuning {
        FusionTuning { traffic: 3.0 * self.traffic, tiles: None, sequential_run: SHORT, ..self }
    }
}
