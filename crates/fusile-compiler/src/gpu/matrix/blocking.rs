//! Chooses an instruction, a workgroup's tile of the result, and each wave's part of that.

use super::cores::MatrixCore;
use super::layout::{Step, Tile, along};
use super::staging::{Fetch, Source, Staging};
use crate::gpu::usage::SCHEDULERS;
use crate::gpu::{Context, Gpu};

use fusile_ir::DType;
use fusile_ir::kernel::Role;

/// A block has this much of each row or column, which is two whole sectors of the cache.
pub const BLOCK_BYTES: usize = 64;

/// The sides that a tile may have.
const LENS: [usize; 3] = [32, 64, 128];

/// Of a thread's 255 or so registers, those that are not needed for fragments and addresses.
const MOST_REGISTERS: usize = 160;

/// What one core gets from the second-level cache in a cycle.
const CACHE_BYTES: f64 = 32.0;

/// The share of a fetch that even a busy core is taken to wait for.
const EXPOSED: f64 = 0.25;

/// The threads that keep one core busy.
const CORE_THREADS: f64 = 1024.0;

/// Against bank conflicts, where the lanes' accesses are unknown.
pub const COOPERATIVE_GAP: usize = 16;

/// How a kernel's products are shared out.
#[derive(Clone, Copy)]
pub struct Blocking {
    pub core: &'static MatrixCore,
    pub threads: usize,
    /// The rows and columns of a workgroup's tile.
    pub lens: [usize; 2],
    /// The waves along each side. They take the fragments there in turn.
    waves: [usize; 2],
    /// Whether there are `LoadTiles` and `Copy`.
    pub moves_tiles: bool,
    /// The dtype of the kernel's indices.
    index: DType,
}

impl Blocking {
    /// The best on any of `cores`, for products that have these `sources`, and a stack of `count` results
    /// with about these `extents`.
    pub fn choose(
        cores: &[&'static MatrixCore],
        sources: &[[Source; 2]],
        (count, extents): (f64, [f64; 2]),
        index: DType,
        Context { gpu, thresholds, .. }: Context,
    ) -> Option<Blocking> {
        let time = |blocking: &Blocking| {
            let tiles = [0, 1].map(|side| (extents[side] / blocking.lens[side] as f64).ceil());
            let rounds = (count * tiles[0] * tiles[1] * CORE_THREADS / thresholds.crowd).max(1.0);
            rounds * sources.iter().map(|pair| blocking.cycles(pair)).sum::<f64>()
        };
        let tiles = LENS.into_iter().flat_map(|rows| LENS.map(|columns| [rows, columns]));
        let all = cores.iter().flat_map(|core| {
            tiles.clone().filter_map(|lens| Blocking::new(core, lens, index, gpu))
        });
        // Of equals, the first is taken.
        let fitting = all.filter(|x| x.fits(sources, gpu));
        fitting.min_by(|a, b| time(a).total_cmp(&time(b)))
    }

    fn new(
        core: &'static MatrixCore,
        lens: [usize; 2],
        index: DType,
        gpu: &Gpu,
    ) -> Option<Blocking> {
        // With no more waves than keep the schedulers busy, each gets the most from what it reads.
        // Multiply-adds have longer waits to hide.
        let least = if core.is_plain() { gpu.threads } else { 128 };
        let threads = (SCHEDULERS * gpu.subgroup).clamp(least, gpu.threads);
        let (shape, mut waves) = (core.instruction.shape, [1, 1]);
        while waves[0] * waves[1] * gpu.subgroup < threads {
            let divisible =
                [0, 1].into_iter().filter(|&side| lens[side] > waves[side] * shape[side]);
            waves[divisible.max_by_key(|&side| lens[side] / waves[side])?] *= 2;
        }
        let blocking =
            Blocking { core, threads, lens, waves, moves_tiles: gpu.moves_tiles(), index };
        [0, 1].iter().all(|&side| blocking.repeats(side) > 0).then_some(blocking)
    }

    /// The size of a factor's element.
    pub fn size(&self) -> usize {
        self.core.instruction.factors.dtype().size()
    }

    /// Whether its fragments suit `LoadTiles`, and there is that.
    pub fn loads_tiles(&self) -> bool {
        self.moves_tiles && !self.core.is_plain()
    }

    /// The length of a block.
    pub fn depth(&self) -> usize {
        BLOCK_BYTES / self.size()
    }

    /// From one of a wave's fragments to its next along `side`.
    pub fn period(&self, side: usize) -> usize {
        self.waves[side] * self.core.instruction.shape[side]
    }

    /// A wave's fragments along `side`.
    pub fn repeats(&self, side: usize) -> usize {
        self.lens[side] / self.period(side)
    }

    /// The bits of a thread's number as steps in the tile, with these for its lane.
    pub fn thread_bits(&self, lanes: Option<&[Step]>) -> Vec<Step> {
        let instruction = &self.core.instruction;
        let unknown = vec![[0, 0]; instruction.lanes.ilog2() as usize];
        let [rows, columns] =
            [0, 1].map(|side| along(side, instruction.shape[side]..self.period(side)));
        [lanes.unwrap_or(&unknown), &columns, &rows].concat()
    }

    /// Where one row of fragments waits for the rest of the kernel, which reads it row by row.
    pub fn slab(&self) -> Tile {
        let (extents, size) = ([self.period(0), self.lens[1]], self.core.instruction.word().size());
        let Some([_, _, sums]) = &self.core.layouts else {
            return Tile::new(extents, size, 1, COOPERATIVE_GAP);
        };
        let slab = Tile::new(extents, size, 1, 0);
        let threads = [self.thread_bits(Some(&sums.lanes)), along(1, 1..extents[1])];
        let turns = threads.map(|threads| slab.turn(size, &threads));
        slab.swizzled(turns)
    }

    /// The size of each of the two buffers that blocks pass through.
    pub fn buffer_bytes(&self, sources: &[[Source; 2]]) -> usize {
        let bytes = |pair: &[Source; 2]| self.stagings(pair).iter().map(|x| x.tile.bytes).sum();
        sources.iter().map(bytes).max().unwrap_or(0)
    }

    /// The slabs take the buffers' place.
    pub fn shared_bytes(&self, sources: &[[Source; 2]]) -> usize {
        (2 * self.buffer_bytes(sources)).max(sources.len() * self.slab().bytes)
    }

    pub fn stagings(&self, sources: &[Source; 2]) -> [Staging; 2] {
        [0, 1].map(|side| Staging::new(self, side, &sources[side]))
    }

    fn fits(&self, sources: &[[Source; 2]], gpu: &Gpu) -> bool {
        let sums = self.core.instruction.fragment(Role::Sums).bytes() / 4;
        let sums = sums * self.repeats(0) * self.repeats(1) * sources.len();
        let in_flight = |pair| self.stagings(pair).iter().map(|x| self.registers(x)).sum();
        let in_flight: usize = sources.iter().map(in_flight).max().unwrap_or(0);
        sums + in_flight <= MOST_REGISTERS && self.shared_bytes(sources) <= gpu.shared_bytes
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
    fn cycles(&self, sources: &[Source; 2]) -> f64 {
        let (instruction, depth) = (&self.core.instruction, self.depth() as f64);
        let [rows, columns] = self.lens.map(|len| len as f64);
        let multiplying = 2.0 * rows * columns * depth / self.core.rate as f64;
        let moving = (rows + columns) * BLOCK_BYTES as f64 / CACHE_BYTES;

        let products = rows * columns * depth / instruction.shape.iter().product::<usize>() as f64;
        let factors = (rows * sources[0].weight + columns * sources[1].weight) * depth;
        // A scheduler starts 16 lanes a cycle.
        let lanes = instruction.lanes as f64 * products + factors;
        multiplying.max(moving).max(lanes / (16 * SCHEDULERS) as f64) + EXPOSED * moving
    }
}
