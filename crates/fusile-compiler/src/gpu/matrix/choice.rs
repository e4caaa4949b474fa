//! Chooses an instruction and a [tile](Blocking) for a kernel's products.
//!
//! The model takes the busiest of a core's matrix units, schedulers and link to the cache, within a
//! budget of registers. Of two tiles with one rate it takes the smaller, unless the schedulers are
//! the limit.

use super::blocking::Blocking;
use super::staging::{Fetch, Source, Staging};
use crate::gpu::Context;
use crate::gpu::usage::SCHEDULERS;
use crate::target::{BLOCK_BYTES, Gpu, MatrixCore};
use crate::tuning::GpuTuning;
use fusile_ir::DType;
use fusile_ir::kernel::Role;

/// The sides that a tile may have.
const LENS: [usize; 3] = [32, 64, 128];

impl Blocking {
    /// The best on any of `cores`, for products that have these `sources`, and a stack of `count` results
    /// with about these `extents`.
    pub fn choose(
        cores: &[&'static MatrixCore],
        sources: &[[Source; 2]],
        (count, extents): (f64, [f64; 2]),
        index: DType,
        Context { gpu, tuning, .. }: Context,
    ) -> Option<Blocking> {
        let time = |blocking: &Blocking| {
            let tiles = [0, 1].map(|side| (extents[side] / blocking.lens[side] as f64).ceil());
            let rounds = (count * tiles[0] * tiles[1] * tuning.core_threads
                / tuning.resident_threads)
                .max(1.0);
            rounds * sources.iter().map(|pair| blocking.cycles(pair, tuning)).sum::<f64>()
        };
        let tiles = LENS.into_iter().flat_map(|rows| LENS.map(|columns| [rows, columns]));
        let all = cores.iter().flat_map(|core| {
            tiles.clone().filter_map(|lens| Blocking::new(core, lens, index, gpu))
        });
        // Of equals, the first is taken.
        let fitting = all.filter(|x| x.fits(sources, gpu, tuning));
        fitting.min_by(|a, b| time(a).total_cmp(&time(b)))
    }

    /// The size of each of the buffers that blocks pass through.
    pub fn buffer_bytes(&self, sources: &[[Source; 2]]) -> usize {
        let bytes = |pair: &[Source; 2]| self.stagings(pair).iter().map(|x| x.tile.bytes).sum();
        sources.iter().map(bytes).max().unwrap_or(0)
    }

    /// How many buffers there are. A block that waits in registers can be only one ahead.
    pub fn stages(&self, sources: &[[Source; 2]], Context { gpu, tuning, .. }: Context) -> usize {
        let mut stagings = sources.iter().flat_map(|pair| self.stagings(pair));
        match stagings.all(|staging| staging.fetch == Fetch::Background) {
            true => (gpu.shared_bytes / self.buffer_bytes(sources)).min(tuning.product_stages),
            false => 2,
        }
    }

    /// The slabs take the buffers' place.
    pub fn shared_bytes(&self, sources: &[[Source; 2]], stages: usize) -> usize {
        (stages * self.buffer_bytes(sources)).max(sources.len() * self.slab().bytes)
    }

    pub fn stagings(&self, sources: &[Source; 2]) -> [Staging; 2] {
        [0, 1].map(|side| Staging::new(self, side, &sources[side]))
    }

    fn fits(&self, sources: &[[Source; 2]], gpu: &Gpu, tuning: &GpuTuning) -> bool {
        let sums = self.core.instruction.fragment(Role::Sums).bytes() / 4;
        let sums = sums * self.repeats(0) * self.repeats(1) * sources.len();
        let in_flight = |pair| self.stagings(pair).iter().map(|x| self.registers(x)).sum();
        let in_flight: usize = sources.iter().map(in_flight).max().unwrap_or(0);
        sums + in_flight <= tuning.product_registers
            && self.shared_bytes(sources, 2) <= gpu.shared_bytes
    }

    /// What a thread's part of a block takes on its way, with an index for each of its loads.
    fn registers(&self, staging: &Staging) -> usize {
        let (runs, index) = (staging.runs.len(), self.index.size() / 4);
        match staging.fetch {
            Fetch::Background => 0,
            Fetch::Words | Fetch::Runs => runs * ((staging.run * self.size()).div_ceil(4) + index),
            Fetch::Elements => runs * staging.run * (self.size().div_ceil(4) + index),
        }
    }

    /// What one block takes of a core: of its matrix units, its schedulers or its link to the cache,
    /// whichever is busiest.
    fn cycles(&self, sources: &[Source; 2], tuning: &GpuTuning) -> f64 {
        let (instruction, depth) = (&self.core.instruction, self.depth() as f64);
        let [rows, columns] = self.lens.map(|len| len as f64);
        let multiplying = 2.0 * rows * columns * depth / self.core.rate as f64;
        let moving = (rows + columns) * BLOCK_BYTES as f64 / tuning.cache_bytes_a_cycle;

        let products = rows * columns * depth / instruction.shape.iter().product::<usize>() as f64;
        let factors = (rows * sources[0].weight + columns * sources[1].weight) * depth;
        // A scheduler starts 16 lanes a cycle.
        let lanes = instruction.lanes as f64 * products + factors;
        multiplying.max(moving).max(lanes / (16 * SCHEDULERS) as f64)
            + tuning.exposed_fetch * moving
    }
}
