//! Plans how a block of a factor goes through the workgroup's memory into fragments.
//!
//! Threads fetch **runs** along the axis that is contiguous at the source, and write **pieces** along
//! the tile's fast axis. Those are the same axis, unless fragments could not be read that way; then
//! each thread takes runs from four steps of the sum, and transposes them in its registers.

use super::banks::Tile;
use super::blocking::{Blocking, COOPERATIVE_GAP};
use crate::target::fragment::{DEPTH, Layout, SIDE, Step, along, offsets};

/// The most that a thread moves at once.
const WIDEST: usize = 16;

/// The elements in a transposed piece.
const TRANSPOSED: usize = 4;

/// How runs are obtained, from the slowest way to the fastest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Fetch {
    /// Each element is computed alone, since a run may pass the factor's end.
    Elements,
    /// A run is computed together.
    Runs,
    /// A run is loaded as it is.
    Words,
    /// A run is copied as it is, and never enters a register.
    Background,
}

/// What is known of a factor.
#[derive(Clone, Copy)]
pub struct Source {
    /// [`SIDE`] or [`DEPTH`], whichever reads memory better.
    pub axis: usize,
    /// The longest run that is worth fetching, and the best way to do so.
    pub run: usize,
    pub fetch: Fetch,
    /// The instructions for each element.
    pub weight: f64,
}

/// How a wave reads its fragments of a block.
pub struct Reading {
    /// Whether it is by `LoadTiles`.
    pub in_tiles: bool,
    /// What each thread gets from one load, and where they start. A cooperative matrix is one load.
    pub bytes: usize,
    pub loads: Vec<Step>,
    /// For each step of the sum, the load that has each register of the fragments along the side, and
    /// which of its words that is.
    pub steps: Vec<Vec<[usize; 2]>>,
    /// The bits of a thread's number.
    pub threads: Vec<Step>,
}

pub struct Staging {
    pub tile: Tile,
    /// The axes along which runs lie, and pieces.
    pub axes: [usize; 2],
    pub fetch: Fetch,
    /// The bits of a thread's number, as it fetches and writes.
    pub threads: Vec<Step>,
    /// The elements in a run, and where a thread's start.
    pub run: usize,
    pub runs: Vec<Step>,
    /// The same for pieces.
    pub piece: usize,
    pub pieces: Vec<Step>,
    pub reading: Reading,
}

impl Staging {
    pub fn new(blocking: &Blocking, side: usize, source: &Source) -> Staging {
        let (size, extents) = (blocking.size(), [blocking.lens[side], blocking.depth()]);
        let layout = blocking.core.layouts.as_ref().map(|layouts| &layouts[side]);
        let reads_across = layout.is_none() || size >= 4 || size == 2 && blocking.moves_tiles;
        let (axis, fast) = (source.axis, if reads_across { source.axis } else { DEPTH });
        let reading = Reading::new(blocking, side, layout, fast);

        let share = extents[SIDE] * extents[DEPTH] / blocking.threads;
        let (run, own, others);
        if axis == fast {
            run = source.run.min(share);
            own = along(axis, 1..run);
            others =
                [along(axis, run..extents[axis]), along(1 - axis, 1..extents[1 - axis])].concat();
        } else {
            // Neighbours first complete what a reader takes at once, and then coalesce their fetches.
            run = source.run.min(share / TRANSPOSED);
            own = [along(DEPTH, 1..TRANSPOSED), along(SIDE, 1..run)].concat();
            let read = reading.bytes / size;
            let (near, far) = (along(DEPTH, TRANSPOSED..read), along(DEPTH, read..extents[DEPTH]));
            others = [near, along(SIDE, run..extents[SIDE]), far].concat();
        }
        let (threads, repeats) = others.split_at(blocking.threads.ilog2() as usize);

        let mut piece = if axis == fast { run } else { TRANSPOSED };
        let mut tile = Tile::new(extents, size, fast, layout.map_or(COOPERATIVE_GAP, |_| 0));
        if layout.is_some() {
            // A swizzle would tear a piece that is longer than what readers take from one line.
            let read = tile.turn(reading.bytes, &reading.threads);
            piece = piece.min((1 << read.trailing_ones()) / size);
            let written = tile.turn(piece * size, threads);
            tile = tile.swizzled([read, written]);
        }
        let starts = |axis: usize, len: usize| {
            let bits = own.iter().chain(repeats).filter(|step| !(1..len).contains(&step[axis]));
            offsets(&bits.copied().collect::<Vec<Step>>())
        };
        let is_copy = source.fetch == Fetch::Words && axis == fast && piece * size == WIDEST;
        Staging {
            tile,
            axes: [axis, fast],
            fetch: if is_copy && blocking.moves_tiles { Fetch::Background } else { source.fetch },
            threads: threads.into(),
            run,
            runs: starts(axis, run),
            piece,
            pieces: starts(fast, piece),
            reading,
        }
    }
}

impl Reading {
    fn new(blocking: &Blocking, side: usize, layout: Option<&Layout>, fast: usize) -> Reading {
        let (size, step) = (blocking.size(), blocking.core.instruction.shape[2]);
        let (packed, word) = (4usize.div_ceil(size), size.max(4));
        let own = layout.map_or(&[][..], |layout| &layout.elements[packed.ilog2() as usize..]);
        let in_step = [own, &along(SIDE, blocking.period(side)..blocking.lens[side])].concat();
        let registers = [&in_step[..], &along(DEPTH, step..blocking.depth())].concat();

        // The bits of a register's number that one load covers, and those of a lane's.
        let in_tiles =
            layout.is_some() && blocking.loads_tiles() && (size == 2 || size <= 4 && fast == DEPTH);
        let (together, lanes) = match layout {
            None => (Vec::new(), Vec::new()),
            // Eight lanes give the lines of a tile, and a tile fills one register.
            Some(_) if in_tiles => {
                (registers[..2].to_vec(), [&along(1 - fast, 1..8), &registers[..2]].concat())
            }
            Some(layout) => {
                let contiguous = along(fast, packed..WIDEST / size).into_iter();
                (
                    contiguous.take_while(|step| registers.contains(step)).collect(),
                    layout.lanes.clone(),
                )
            }
        };
        let apart: Vec<Step> =
            registers.iter().copied().filter(|x| !together.contains(x)).collect();
        let (loaded, words) = (offsets(&[&together[..], &apart].concat()), 1 << together.len());
        let source = |at: &Step| {
            let number = loaded.iter().position(|other| other == at).expect("it is loaded");
            [number / words, number % words]
        };
        let steps = offsets(&registers)
            .chunks(1 << in_step.len())
            .map(|x| x.iter().map(source).collect())
            .collect();
        let waves = blocking.thread_bits(None).into_iter().map(|step| [step[side], 0]);
        let threads = lanes.iter().copied().chain(waves.skip(lanes.len())).collect();
        Reading { in_tiles, bytes: words * word, loads: offsets(&apart), steps, threads }
    }
}
