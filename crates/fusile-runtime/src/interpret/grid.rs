//! One function of a few strided operands, with no expression built for it.

use super::line::Room;
use fusile_ir::WINDOW_RANK;
use fusile_loops::{Block, Map, copy};

/// From this length rows are read where they lie. Shorter ones are first copied together.
const LONG_ROW: usize = 24;

/// A row shorter than this does not repay starting a loop.
const SHORT_ROW: usize = 8;

/// Where an array lies under a grid.
#[derive(Clone, Copy)]
pub struct Track<'a> {
    pub start: *mut u8,
    /// The bytes in an element.
    pub size: usize,
    /// In elements, for the last axes of the grid's shape.
    pub strides: &'a [isize],
}

/// Loops over the axes of a result and its operands, of which it merges those that all step through evenly.
pub struct Grid {
    /// The result comes first.
    arrays: usize,
    starts: [*mut u8; 4],
    sizes: [usize; 4],
    /// The innermost comes first. Each has an extent, and the stride of each array in bytes.
    loops: [(usize, [isize; 4]); WINDOW_RANK],
    depth: usize,
}

impl Grid {
    /// For a result of `shape`, which is not empty, and up to three operands after it.
    #[inline(always)]
    pub fn over(shape: &[usize], tracks: &[Track]) -> Grid {
        let mut grid = Grid {
            arrays: tracks.len(),
            starts: [tracks[0].start; 4],
            sizes: [1; 4],
            loops: [(1, [0; 4]); WINDOW_RANK],
            depth: 0,
        };
        for (at, track) in tracks.iter().enumerate() {
            (grid.starts[at], grid.sizes[at]) = (track.start, track.size);
        }
        for (back, &extent) in shape.iter().rev().enumerate().filter(|&(_, &extent)| extent > 1) {
            let mut strides = [0; 4];
            for (stride, track) in strides.iter_mut().zip(tracks) {
                *stride =
                    track.strides.iter().nth_back(back).map_or(0, |own| own * track.size as isize);
            }
            match grid.loops[..grid.depth].last_mut() {
                Some((len, steps)) if steps.map(|step| step * *len as isize) == strides => {
                    *len *= extent
                }
                _ => (grid.loops[grid.depth], grid.depth) = ((extent, strides), grid.depth + 1),
            }
        }
        grid
    }

    /// Calls `visit` with the start of each array's part under the two innermost loops.
    #[inline(always)]
    fn for_each_block(&self, mut visit: impl FnMut([*mut u8; 4])) {
        let (outer, mut index, mut starts) =
            (&self.loops[2..self.depth.max(2)], [0; WINDOW_RANK], self.starts);
        'blocks: loop {
            visit(starts);
            for (&(extent, strides), at) in outer.iter().zip(&mut index) {
                let by = if *at + 1 < extent { 1 } else { -(*at as isize) };
                *at = at.wrapping_add_signed(by);
                starts =
                    std::array::from_fn(|array| starts[array].wrapping_offset(by * strides[array]));
                if by == 1 {
                    continue 'blocks;
                }
            }
            return;
        }
    }

    #[inline(always)]
    fn block(&self, array: usize, start: *mut u8) -> Block {
        Block { start, step: self.loops[0].1[array], pitch: self.loops[1].1[array] }
    }

    /// Copies the one operand to the result.
    ///
    /// # Safety
    /// Both have their elements, which have one size. The result repeats none, and overlaps nothing.
    pub unsafe fn copy(&self) {
        let shape = [self.loops[1].0, self.loops[0].0];
        // SAFETY: as the caller promises.
        self.for_each_block(|[to, from, ..]| unsafe {
            copy(self.sizes[0], shape, &self.block(1, from), &self.block(0, to))
        });
    }

    /// Sets the result to `map` of the operands. If it `updates`, the first of those is the result itself.
    ///
    /// # Safety
    /// All have their elements, of the function's dtypes. The result repeats none, and overlaps nothing else.
    pub unsafe fn map(&self, map: &Map, updates: bool) {
        if let Some(direct) = map.direct {
            // Very short rows go down their columns instead.
            let [inner, outer] =
                if self.loops[0].0 < SHORT_ROW.min(self.loops[1].0) { [1, 0] } else { [0, 1] };
            let ((len, steps), (rows, pitches)) = (self.loops[inner], self.loops[outer]);
            return self.for_each_block(|starts| {
                let block = |array: usize| Block {
                    start: starts[array],
                    step: steps[array],
                    pitch: pitches[array],
                };
                // SAFETY: as the caller promises.
                unsafe { direct.run([rows, len], &[block(0), block(1), block(2)]) }
            });
        }
        let ((len, steps), (rows, pitches), sizes) = (self.loops[0], self.loops[1], self.sizes);
        let most = size_of::<Room>() >> sizes.into_iter().fold(1, usize::max).ilog2();
        let height = if len >= LONG_ROW { 1 } else { rows.min(most / len) };
        let is_in_place: [bool; 4] = std::array::from_fn(|array| {
            let size = sizes[array] as isize;
            steps[array] == size && (height == 1 || pitches[array] == size * len as isize)
        });
        let mut rooms = [Room::EMPTY; 4];
        let rooms = rooms.each_mut().map(Room::start);
        // What each room was last filled from. A broadcast operand is often there already.
        let mut held = [(std::ptr::null_mut(), [0; 2]); 4];
        let mut tile = |starts: [*mut u8; 4], shape: [usize; 2]| {
            let packed = |array: usize| {
                let step = sizes[array] as isize;
                Block { start: rooms[array], step, pitch: step * shape[1] as isize }
            };
            let mut tiles = starts;
            // SAFETY: as the caller promises, and a room holds a tile.
            unsafe {
                for array in (1..self.arrays).filter(|&array| !is_in_place[array]) {
                    if held[array] != (starts[array], shape) {
                        copy(
                            sizes[array],
                            shape,
                            &self.block(array, starts[array]),
                            &packed(array),
                        );
                    }
                    (tiles[array], held[array]) = (rooms[array], (starts[array], shape));
                }
                let result = if is_in_place[0] && !updates { starts[0] } else { rooms[0] };
                map.run(
                    shape[0] * shape[1],
                    result,
                    [tiles[1], tiles[2], tiles[3]].map(<*mut u8>::cast_const),
                );
                if result == rooms[0] {
                    copy(sizes[0], shape, &packed(0), &self.block(0, starts[0]));
                }
            }
        };
        self.for_each_block(|starts| {
            let mut row = 0;
            while row < rows {
                let mut column = 0;
                while column < len {
                    let offset = |array: usize| {
                        row as isize * pitches[array] + column as isize * steps[array]
                    };
                    tile(
                        std::array::from_fn(|array| starts[array].wrapping_offset(offset(array))),
                        [height.min(rows - row), most.min(len - column)],
                    );
                    column += most;
                }
                row += height;
            }
        });
    }
}
