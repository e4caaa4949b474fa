//! A workgroup's tile of a product's result, and each wave's part of that.

use super::banks::Tile;
use crate::gpu::usage::SCHEDULERS;
use crate::target::fragment::{Step, along};
use crate::target::{BLOCK_BYTES, Gpu, MatrixCore};
use fusile_ir::DType;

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
    pub index: DType,
}

impl Blocking {
    pub(super) fn new(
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
}
