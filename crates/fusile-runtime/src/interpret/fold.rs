//! Reductions of an expression.
//!
//! A fold goes either **along** each result's elements, dealing them round some lanes, or **across** a
//! tile of results, taking in one element of each at a time. The expression's loops are arranged so that
//! what is taken in next is at the next positions.

use super::accumulator::{Accumulator, Monoid};
use super::expression::{Cursor, Expression};
use super::share::{Effort, Scratch, Sharing};
use super::strided::{Loops, Strided};
use super::tile::{TILE, chunks};
use crate::{Error, Memory};
use fusile_compiler::{FoldLoops, Layout, Orders, SHORT};
use fusile_ir::{AxisOrder, AxisSet, DType, Elementwise, Reduction, Shape};
use fusile_loops::{Block, Fold, Map, Search};
use smallvec::smallvec;
use std::ops::Range;

/// Beginning and ending a row costs about as much as copying so many of its elements one by one.
const SHORT_ROW: usize = 128;

/// How one reduction is carried out.
pub struct Folding {
    op: Reduction,
    /// That of the elements, which is never a half float.
    dtype: DType,
    method: Method,
    loops: FoldLoops,
    is_along: bool,
    results: usize,
    /// The elements in each result, counting its [copies](FoldLoops::copies) as one.
    len: usize,
}

#[derive(Clone, Copy)]
enum Method {
    /// The copies are combined by the second, which may take them in order.
    Fold(Monoid, &'static Fold),
    Search(Search),
}

fn widened(dtype: DType) -> DType {
    if dtype.is_half() { DType::Float32 } else { dtype }
}

impl Folding {
    /// Whether there are loops for `op` on `dtype`.
    pub fn exists(op: Reduction, dtype: DType) -> bool {
        !(op.finds_position() && dtype.is_complex())
    }

    /// The fold by `op`, which [exists](Self::exists), of the `axes` of an operand of `shape`. That has
    /// the first of `orders`, with any `data` as the compiler takes it, and the result has the second.
    /// Also returns the expression to make the operand in.
    #[inline]
    pub fn new(
        (op, dtype): (Reduction, DType),
        (shape, axes): (&[usize], AxisSet),
        [operand_order, result_order]: [&AxisOrder; 2],
        data: Option<(&Layout, f64)>,
        orders: Orders,
    ) -> (Folding, Expression) {
        let (dtype, mut kept, mut count) = (widened(dtype), Shape::new(), 1);
        for (axis, &extent) in shape.iter().enumerate() {
            if axes.contains(axis) { count *= extent } else { kept.push(axis) }
        }
        let (is_short, results) =
            (count <= SHORT as usize, kept.iter().map(|&axis| shape[axis]).product());
        let one_by_one = || FoldLoops { copies: 1, extents: smallvec![count], lanes: 1, cut: None };
        let mut loops = match is_short {
            true => FoldLoops { copies: count, extents: smallvec![1], lanes: 1, cut: None },
            // Where any order will do, many short rows are best taken side by side.
            false if !op.rounds(dtype) && count <= SHORT_ROW && results >= SHORT as usize => {
                one_by_one()
            }
            false => orders.fold((op, dtype), (shape, axes), operand_order, data),
        };
        let (is_along, search) =
            (loops.lanes > 1, op.finds_position().then(|| Search::find(op, dtype)));
        let method = match search {
            Some(search) => {
                loops = one_by_one();
                Method::Search(search.expect("it exists"))
            }
            None => {
                let monoid = Monoid::of(op, dtype).expect("it exists");
                Method::Fold(
                    monoid,
                    Fold::find(op, dtype).filter(|_| is_short).unwrap_or(monoid.fold),
                )
            }
        };

        let mut folded = Loops::default();
        match is_short || search.is_some() {
            true => folded.wrap(shape, axes.iter()),
            false => folded.wrap(shape, operand_order.iter().filter(|&axis| axes.contains(axis))),
        }
        let written_out = if loops.copies == 1 {
            0
        } else if is_short {
            folded.0.len()
        } else {
            1
        };
        let (copies, looped) = folded.0.split_at(written_out);
        let mut all = Loops::default();
        looped.iter().filter(|_| is_along).for_each(|&own| all.0.push(own));
        all.wrap(shape, result_order.iter().map(|axis| kept[axis]));
        looped.iter().filter(|_| !is_along).chain(copies).for_each(|&own| all.0.push(own));

        let len = loops.extents.iter().product();
        (Folding { op, dtype, method, loops, is_along, results, len }, Expression::under(all))
    }

    /// Folds `operand` into `result`.
    ///
    /// # Safety
    /// `result` is dense and has the order that was given, and nothing else is using it.
    #[inline]
    pub unsafe fn run(
        &self,
        operand: &mut Expression,
        result: &Strided,
        sharing: &mut Sharing,
    ) -> Result<(), Error> {
        let is_half = operand.dtype().is_half();
        if is_half {
            operand.apply(Elementwise::Cast(self.dtype), &[operand.result()]);
        }
        let (width, pieces) = (
            self.width(),
            self.loops.cut.map_or(1, |(at, len)| self.loops.extents[at].div_ceil(len)),
        );
        let groups = if width == self.results { 1 } else { self.results.div_ceil(width) };
        let mut effort = operand.finish(pieces * groups, sharing);
        effort.cycles +=
            (self.results * self.len * self.loops.copies * self.dtype.size()) as f64 / 16.0;
        let operand = &*operand;
        let (monoid, in_order) = match self.method {
            Method::Fold(ref monoid, in_order) => (monoid, in_order),
            Method::Search(search) => {
                // SAFETY: as the caller promises.
                return unsafe { self.search(search, operand, result, effort, sharing) };
            }
        };

        let (size, states) = (monoid.fold.state_size, width.max(self.loops.lanes));
        let finish = match &monoid.fold.ends {
            Some([_, finish]) => Some(finish),
            None => Map::find(Elementwise::Cast(result.dtype), self.dtype).filter(|_| is_half),
        };
        // SAFETY: as the caller promises.
        let put = |states: *const u8, results: &Range<usize>| unsafe {
            let place = result.moved_by(results.start);
            match finish {
                Some(finish) => finish.run(results.len(), place, [states; 3]),
                None => place.copy_from_nonoverlapping(states, results.len() * size),
            }
        };
        // Even a single piece is folded again, since multiplying by 1+0j can change a zero's sign.
        let partials =
            self.loops.cut.map(|_| Memory::scratch(pieces * self.results * size)).transpose()?;
        let partial = |piece: usize, result: usize| {
            Some(
                partials
                    .as_ref()?
                    .raw()
                    .as_ptr()
                    .cast::<u8>()
                    .wrapping_add((piece * self.results + result) * size),
            )
        };
        let term_bytes = if self.loops.copies > 1 || in_order.ends.is_some() {
            TILE.min(self.results * self.len) * size
        } else {
            0
        };
        effort.scratch_bytes += monoid.scratch_bytes(states) + 2 * Scratch::room_for(term_bytes);
        // SAFETY: the scratch has room, and tasks write different results.
        sharing.run(&effort, &|mut scratch, units| unsafe {
            let (cursor, rooms) =
                (Cursor::new(operand, &mut scratch), [(); 2].map(|()| scratch.take(term_bytes)));
            let mut terms = Terms { folding: self, fold: in_order, cursor, rooms };
            let mut accumulator = Accumulator::new(monoid, states, &mut scratch);
            for unit in units {
                let (piece, group) =
                    if pieces == 1 { (0, unit) } else { (unit / groups, unit % groups) };
                let results = self.group(group);
                let states = self.fold(piece, &results, monoid, &mut terms, &mut accumulator);
                match partial(piece, results.start) {
                    Some(place) => place.copy_from_nonoverlapping(states, results.len() * size),
                    None => put(states, &results),
                }
            }
        })?;
        if partials.is_none() {
            return Ok(());
        }
        // SAFETY: every partial result has been written.
        Sharing::Alone.run(&Effort { units: groups, ..effort }, &|mut scratch, groups| unsafe {
            let mut accumulator = Accumulator::new(monoid, states, &mut scratch);
            for results in groups.map(|group| self.group(group)) {
                let first = partial(0, results.start).expect("it is cut");
                accumulator.fold_rows(first, [pieces, results.len()], self.results);
                put(accumulator.finish(), &results);
            }
        })
    }

    /// How many results are taken together.
    #[inline]
    fn width(&self) -> usize {
        if self.is_along { 1 } else { self.results.min(TILE) }
    }

    #[inline]
    fn group(&self, number: usize) -> Range<usize> {
        number * self.width()..self.results.min((number + 1) * self.width())
    }

    /// Calls `visit` with the positions of the `elements` of these `results`, at most a tile at a time, and
    /// with the first of the elements among them.
    #[inline(always)]
    fn for_each_tile(
        &self,
        results: &Range<usize>,
        elements: Range<usize>,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let (first, pitch) = if self.is_along {
            (results.start * self.len, 1)
        } else {
            (results.start, self.results)
        };
        let rows = match () {
            _ if results.len() != pitch => 1,
            _ if elements.len() * pitch <= TILE => elements.len(),
            _ => TILE / pitch,
        };
        let mut at = elements.start;
        while at < elements.end {
            let (start, rows) = (first + at * pitch, rows.min(elements.end - at));
            visit(start..start + rows * results.len(), at);
            at += rows;
        }
    }

    /// The states of `results` over one `piece` of their elements.
    #[inline(always)]
    unsafe fn fold(
        &self,
        piece: usize,
        results: &Range<usize>,
        monoid: &Monoid,
        terms: &mut Terms,
        accumulator: &mut Accumulator,
    ) -> *const u8 {
        let FoldLoops { ref extents, lanes, cut, .. } = self.loops;
        let (row, block) = (extents[extents.len() - 1], monoid.block() * lanes);
        // The piece has a part of this length in each period of the elements.
        let (period, part) = cut.map_or((self.len, self.len), |(at, len)| {
            let inner: usize = extents[at + 1..].iter().product();
            (extents[at] * inner, len * inner)
        });
        // SAFETY: the positions lie within the expression, and the accumulator has room.
        unsafe {
            // A short fold starts from its first element, except that a sum starts from 0.
            if self.len == 1 && self.op != Reduction::Sum {
                return terms.fetch(results.clone());
            }
            let own = piece * part..row.min((piece + 1) * part);
            if self.is_along && row == self.len && own.len() >= lanes.min(row) {
                let positions = results.start * row + own.start..results.start * row + own.end;
                if let Some(sum) = accumulator.sum_row([own.len(), lanes], || terms.row(positions))
                {
                    return sum;
                }
            }
            accumulator.reset(results.len() * lanes);
            for period in chunks(0..self.len, period) {
                let part =
                    period.start + piece * part..period.end.min(period.start + (piece + 1) * part);
                for block in chunks(part, row).flat_map(|row| chunks(row, block)) {
                    accumulator.begin_block();
                    if accumulator.add_rows(block.len(), || terms.rows(results, &block)) {
                        continue;
                    }
                    self.for_each_tile(results, block, |tile, _| {
                        accumulator.add(terms.fetch(tile.clone()), tile.len(), row >= lanes)
                    });
                }
            }
            if self.is_along { accumulator.finish_lanes() } else { accumulator.finish() }
        }
    }

    unsafe fn search(
        &self,
        search: Search,
        operand: &Expression,
        result: &Strided,
        mut effort: Effort,
        sharing: &mut Sharing,
    ) -> Result<(), Error> {
        let (size, worst) = (self.dtype.size(), self.op.identity(self.dtype));
        effort.scratch_bytes += Scratch::room_for(self.width() * size);
        // SAFETY: the scratch has room, and tasks write different results.
        sharing.run(&effort, &|mut scratch, groups| unsafe {
            let (mut cursor, best) =
                (Cursor::new(operand, &mut scratch), scratch.take(self.width() * size));
            for results in groups.map(|group| self.group(group)) {
                let positions = result.moved_by(results.start).cast::<i64>();
                positions.write_bytes(0, results.len());
                best.write_bytes(0, results.len() * size);
                let bytes = std::slice::from_raw_parts_mut(best, results.len() * size);
                bytes.chunks_exact_mut(size).for_each(|slot| worst.write(slot));
                self.for_each_tile(&results, 0..self.len, |tile, first| {
                    let found = (best, std::slice::from_raw_parts_mut(positions, results.len()));
                    let rows = tile.len() / results.len();
                    search.run(found, cursor.fetch(tile, self.reads_on()), rows, first as i64);
                });
            }
        })
    }

    /// Whether each tile that is fetched follows the one before.
    #[inline]
    fn reads_on(&self) -> bool {
        self.loops.copies == 1 && (self.is_along || self.results <= TILE)
    }
}

/// A fold's elements as states, each with its copies combined.
struct Terms<'a> {
    folding: &'a Folding,
    fold: &'static Fold,
    cursor: Cursor<'a>,
    /// For a tile of terms, and for one of lifted elements.
    rooms: [*mut u8; 2],
}

impl Terms<'_> {
    /// Those at `positions` as one row, perhaps of two factors: where they lie, or else computed if they fit a tile.
    #[inline(always)]
    unsafe fn row(&mut self, positions: Range<usize>) -> Option<(Block, Option<Block>)> {
        let in_place = self
            .cursor
            .expression
            .factors(|array| array.row(&positions))
            .filter(|_| self.folding.loops.copies == 1);
        if in_place.is_some() || positions.len() > TILE {
            return in_place;
        }
        // SAFETY: as the caller promises.
        let start = unsafe { self.fetch(positions) }.cast_mut();
        Some((Block { start, step: self.fold.state_size as isize, pitch: 0 }, None))
    }

    /// Where the `elements` of some `results` lie, perhaps as two factors, if those are taken across.
    #[inline(always)]
    fn rows(
        &self,
        results: &Range<usize>,
        elements: &Range<usize>,
    ) -> Option<(Block, Option<Block>)> {
        let Folding { is_along: false, results: apart, loops: FoldLoops { copies: 1, .. }, .. } =
            *self.folding
        else {
            return None;
        };
        let first = results.start + elements.start * apart;
        self.cursor.expression.factors(|array| array.rows(&(first..first + results.len()), apart))
    }

    #[inline(always)]
    unsafe fn fetch(&mut self, tile: Range<usize>) -> *const u8 {
        let (Terms { folding, fold, rooms: [terms, lifted], .. }, len) = (&*self, tile.len());
        let (folding, fold, terms, lifted) = (*folding, *fold, *terms, *lifted);
        // SAFETY: each copy has the same positions after the one before, and the rooms hold a tile.
        unsafe {
            let mut copy = |number: usize| {
                let start = tile.start + number * folding.results * folding.len;
                let elements = self.cursor.fetch(start..start + len, folding.reads_on());
                let Some([lift, _]) = &fold.ends else { return elements };
                lift.run(len, lifted, [elements; 3]);
                lifted.cast_const()
            };
            let first = copy(0);
            if folding.loops.copies == 1 {
                return first;
            }
            terms.copy_from_nonoverlapping(first, len * fold.state_size);
            (1..folding.loops.copies)
                .for_each(|number| fold.accumulate(terms, copy(number), 1, len));
            terms
        }
    }
}
