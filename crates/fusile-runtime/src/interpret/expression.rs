//! Elementwise work on arrays of one shape, computed a tile at a time.

use super::share::{Effort, Scratch, Sharing};
use super::strided::{Loops, Strided, Walker};
use super::tile::TILE;
use crate::Error;
use fusile_ir::{AxisOrder, DType, Elementwise};
use fusile_loops::{Block, Direct, Map, copy};
use smallvec::SmallVec;
use std::ops::Range;

/// One step's result.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Value(u32);

enum Action {
    Load(Walker),
    /// The same bytes at every position. They fill their register once.
    Uniform([u64; 2]),
    /// The addresses of an array's elements, which stand for numbers.
    Count(Walker),
    /// Operands that the function lacks repeat its first.
    Apply(&'static Map, [Value; 3]),
}

struct Step {
    action: Action,
    dtype: DType,
    /// Where its tile goes, unless that is read in place.
    register: u32,
}

/// Steps in order. The last gives the result.
pub struct Expression {
    loops: Loops,
    count: usize,
    steps: SmallVec<[Step; 4]>,
    registers: usize,
    /// The bytes in its widest element, and the most elements that it computes at once.
    widest: usize,
    tile: usize,
    register_bytes: usize,
    /// Tiles end at multiples of this, so that long rows are read where they lie.
    row: usize,
}

/// How an expression reads the memory that it is about to be stored in.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Overlap {
    None,
    /// Each element is read only at the position where it is written.
    Aligned,
    Shifted,
}

/// Roughly the cycles that `op` takes for each element of `dtype`.
pub fn cycles(op: Elementwise, dtype: DType) -> f64 {
    let dtype = if dtype.is_half() { DType::Float32 } else { dtype };
    Map::find(op, dtype).map_or(1.0, |map| cycles_of(map, dtype))
}

/// Two vectors of 32 bytes a cycle, with a store besides.
fn cycles_of(map: &Map, dtype: DType) -> f64 {
    ((map.instructions + 1) * dtype.real().size()) as f64 / 64.0
}

impl Expression {
    /// With no steps yet, for a `shape` that is gone through in `order`.
    #[inline]
    pub fn over(shape: &[usize], order: &AxisOrder) -> Expression {
        let mut loops = Loops::default();
        loops.wrap(shape, order.iter());
        Expression::under(loops)
    }

    #[inline]
    pub(super) fn under(loops: Loops) -> Expression {
        let count = loops.count();
        Expression {
            loops,
            count,
            steps: SmallVec::new(),
            registers: 0,
            widest: 1,
            tile: TILE,
            register_bytes: 0,
            row: count,
        }
    }

    #[inline(always)]
    fn push(&mut self, action: Action, dtype: DType) -> Value {
        let register = self.steps.len() as u32;
        self.steps.push(Step { action, dtype, register });
        self.widest = self.widest.max(dtype.size());
        Value(register)
    }

    /// The elements of `array`.
    ///
    /// # Safety
    /// It has the expression's shape or no axes, and is readable from now until the expression has run.
    #[inline]
    pub unsafe fn load(&mut self, array: &Strided) -> Value {
        let walker = Walker::new(array, &self.loops.0);
        if walker.is_uniform() {
            let mut element = [0; 2];
            // SAFETY: as the caller promises, and no element has more than two words.
            unsafe {
                array.start.copy_to_nonoverlapping(element.as_mut_ptr().cast(), array.dtype.size())
            };
            return self.push(Action::Uniform(element), array.dtype);
        }
        self.row = self.row.min(walker.long_row().unwrap_or(usize::MAX));
        self.push(Action::Load(walker), array.dtype)
    }

    /// The `Int64` numbers that `array` has for addresses.
    pub fn count(&mut self, array: &Strided) -> Value {
        self.push(Action::Count(Walker::new(array, &self.loops.0)), DType::Int64)
    }

    /// `op` of `operands`, whose dtypes it accepts.
    #[inline]
    pub fn apply(&mut self, op: Elementwise, operands: &[Value]) -> Value {
        let dtype = self.steps[operands[operands.len() - 1].0 as usize].dtype;
        let Some(map) = Map::find(op, dtype) else {
            return self.apply_to_halves(op, dtype, operands);
        };
        let operands = [0, 1, 2].map(|at| *operands.get(at).unwrap_or(&operands[0]));
        self.push(Action::Apply(map, operands), op.result(dtype))
    }

    #[cold]
    fn apply_to_halves(&mut self, op: Elementwise, dtype: DType, operands: &[Value]) -> Value {
        assert!(dtype.is_half(), "{op:?} has no loop for {dtype}");
        let widen = |&half| self.apply(Elementwise::Cast(DType::Float32), &[half]);
        let wide: SmallVec<[Value; 2]> = operands.iter().map(widen).collect();
        let result = self.apply(op, &wide);
        self.apply(Elementwise::Cast(op.result(dtype)), &[result])
    }

    /// The last step's result.
    #[inline]
    pub(super) fn result(&self) -> Value {
        Value(self.steps.len() as u32 - 1)
    }

    /// The dtype of its result.
    #[inline]
    pub(super) fn dtype(&self) -> DType {
        self.steps[self.steps.len() - 1].dtype
    }

    /// What `locate` finds of its array, or of its two factors, if it does no more than load or multiply them.
    #[inline]
    pub(super) fn factors(
        &self,
        locate: impl Fn(&Walker) -> Option<Block>,
    ) -> Option<(Block, Option<Block>)> {
        let row = |step: &Step| match &step.action {
            Action::Load(walker) => locate(walker),
            _ => None,
        };
        match &self.steps[..] {
            [terms] => Some((row(terms)?, None)),
            [a, b, Step { action: Action::Apply(map, [Value(0), Value(1), _]), dtype, .. }]
                if std::ptr::eq(*map, Map::find(Elementwise::Multiply, *dtype)?) =>
            {
                Some((row(a)?, Some(row(b)?)))
            }
            _ => None,
        }
    }

    /// How it reads `target`, which has its shape.
    pub fn overlap(&self, target: &Strided) -> Overlap {
        let target = Walker::new(target, &self.loops.0);
        let written = target.span();
        let of_step = |step: &Step| match &step.action {
            Action::Load(read) if *read == target => Overlap::Aligned,
            Action::Load(read)
                if read.span().start < written.end && written.start < read.span().end =>
            {
                Overlap::Shifted
            }
            _ => Overlap::None,
        };
        self.steps.iter().map(of_step).max().unwrap_or(Overlap::None)
    }

    /// Writes its elements to `target`, which it `reads` in the [aligned](Overlap::Aligned) way or not at all.
    ///
    /// # Safety
    /// `target` has its shape and dtype, repeats no element, and is used by nothing else.
    #[inline]
    pub unsafe fn store(
        &mut self,
        target: &Strided,
        reads: bool,
        sharing: &mut Sharing,
    ) -> Result<(), Error> {
        let target = Walker::new(target, &self.loops.0);
        self.row = self.row.min(target.long_row().unwrap_or(usize::MAX));
        // Narrow elements go so fast that a tile must be as many bytes as one of words.
        self.tile = TILE << size_of::<u64>().ilog2().saturating_sub(self.widest.ilog2());
        let effort = self.finish(self.count.div_ceil(self.tile), sharing);
        let direct = self.as_direct(&target, reads);
        sharing.run(&effort, &|mut scratch, tiles| {
            // SAFETY: the scratch has room, and tasks write different elements.
            unsafe {
                let (mut at, end) =
                    (tiles.start * self.tile, self.count.min(tiles.end * self.tile));
                if let Some(direct) = &direct {
                    return direct.run(&target, at..end);
                }
                let mut cursor = Cursor::new(self, &mut scratch);
                while at < end {
                    let tile = at..end.min(self.end_of_tile(at));
                    let place = target.contiguous(&tile);
                    let values = cursor.compute(&tile, place.filter(|_| !reads));
                    if place != Some(values.cast_mut()) {
                        target.write(&tile, values);
                    }
                    at = tile.end;
                }
            }
        })
    }

    /// Its one function, if that can go from where its operands lie to `target`, which it `reads` or not.
    #[inline]
    fn as_direct(&self, target: &Walker, reads: bool) -> Option<DirectStep<'_>> {
        let (Step { action: Action::Apply(map, [a, b, _]), .. }, leaves) =
            self.steps.split_last()?
        else {
            return None;
        };
        let (function, mut row) = (map.direct?, target.row_len());
        let operands = [a, b].map(|operand| &leaves[operand.0 as usize].action);
        for (at, operand) in operands.into_iter().enumerate() {
            match operand {
                Action::Load(walker) if !reads || (walker == target) == (at == 0) => {
                    row = row.min(walker.row_len())
                }
                Action::Uniform(_) => {}
                _ => return None,
            }
        }
        (row >= DirectStep::SHORTEST_ROW).then_some(DirectStep { function, operands, row })
    }

    #[inline]
    fn end_of_tile(&self, start: usize) -> usize {
        let end_of_row =
            if start < self.row { self.row } else { (start + 1).next_multiple_of(self.row) };
        end_of_row.min(start + self.tile)
    }

    /// Readies it to run, and returns what that takes in so many `units`.
    #[inline]
    pub(super) fn finish(&mut self, units: usize, sharing: &Sharing) -> Effort {
        // Another library's bools need not be 0 or 1, and every function mends them.
        if let Some(Step {
            action: Action::Load(_) | Action::Uniform(_), dtype: DType::Bool, ..
        }) = self.steps.last()
        {
            self.apply(Elementwise::Cast(DType::Bool), &[self.result()]);
        }
        self.registers =
            if self.steps.spilled() { self.share_registers() } else { self.steps.len() };
        self.register_bytes = self.count.min(self.tile) * self.widest;
        let scratch_bytes = self.registers * Scratch::room_for(self.register_bytes);
        let mut effort = Effort { units, cycles: 0.0, bytes: 0.0, scratch_bytes };
        if let Sharing::Threads(_) = sharing {
            for Step { action, dtype, .. } in &self.steps {
                let (cycles, bytes) = match action {
                    Action::Apply(map, _) => (cycles_of(map, *dtype), 0),
                    Action::Load(walker) if walker.contiguous(&(0..2)).is_some() => {
                        (0.1, dtype.size())
                    }
                    Action::Load(_) | Action::Count(_) => (1.0, dtype.size()),
                    Action::Uniform(_) => (0.0, 0),
                };
                effort.cycles += cycles * self.count as f64;
                effort.bytes += (bytes * self.count) as f64;
            }
        }
        effort
    }

    /// Has each step take over the register of one that is no longer read. Returns how many are left.
    fn share_registers(&mut self) -> usize {
        let mut last_read = vec![usize::MAX; self.steps.len()];
        for (at, step) in self.steps.iter().enumerate() {
            if let Action::Apply(_, operands) = step.action {
                operands.iter().for_each(|operand| last_read[operand.0 as usize] = at);
            }
        }
        let (mut free, mut count) = (Vec::new(), 0);
        for at in 0..self.steps.len() {
            let is_uniform = |step: &Step| matches!(step.action, Action::Uniform(_));
            let spare = if is_uniform(&self.steps[at]) { None } else { free.pop() };
            self.steps[at].register = spare.unwrap_or(count);
            count += u32::from(spare.is_none());
            let Action::Apply(_, operands) = self.steps[at].action else { continue };
            for operand in operands.map(|operand| operand.0 as usize) {
                if last_read[operand] == at && !is_uniform(&self.steps[operand]) {
                    last_read[operand] = usize::MAX;
                    free.push(self.steps[operand].register);
                }
            }
        }
        count as usize
    }
}

/// An expression that needs no registers, and so no tiles.
struct DirectStep<'a> {
    function: Direct,
    operands: [&'a Action; 2],
    /// Each array steps evenly through every run of so many positions.
    row: usize,
}

impl DirectStep<'_> {
    /// Shorter rows are better copied together.
    const SHORTEST_ROW: usize = 64;

    /// # Safety
    /// As for [`Expression::store`].
    unsafe fn run(&self, target: &Walker, Range { mut start, end }: Range<usize>) {
        while start < end {
            let part = start..end.min((start + 1).next_multiple_of(self.row));
            let row = |walker: &Walker| walker.row(&part).expect("it lies in one");
            let [a, b] = self.operands.map(|operand| match operand {
                Action::Load(walker) => row(walker),
                Action::Uniform(element) => {
                    Block { start: element.as_ptr().cast_mut().cast(), step: 0, pitch: 0 }
                }
                _ => unreachable!("it is in memory"),
            });
            // SAFETY: as the caller promises.
            unsafe { self.function.run([1, part.len()], &[row(target), a, b]) };
            start = part.end;
        }
    }
}

/// One task's progress through an expression.
pub struct Cursor<'a> {
    pub(super) expression: &'a Expression,
    registers: *mut u8,
    /// Where each step's part of the latest tile is.
    tiles: SmallVec<[*const u8; 8]>,
    /// The positions of the tile that was last [fetched](Self::fetch).
    fetched: Range<usize>,
}

impl<'a> Cursor<'a> {
    /// # Safety
    /// The expression is [finished](Expression::finish), and `scratch` has the room that it asked for.
    #[inline(always)]
    pub unsafe fn new(expression: &'a Expression, scratch: &mut Scratch) -> Cursor<'a> {
        let registers = scratch.take(expression.register_bytes);
        (1..expression.registers).for_each(|_| _ = scratch.take(expression.register_bytes));
        let mut cursor = Cursor { expression, registers, tiles: SmallVec::new(), fetched: 0..0 };
        for step in &expression.steps {
            let register = cursor.register(step);
            if let Action::Uniform(element) = &step.action {
                let from = Block { start: element.as_ptr().cast_mut().cast(), step: 0, pitch: 0 };
                let to = Block { start: register, step: step.dtype.size() as isize, pitch: 0 };
                // SAFETY: a register has room for a tile.
                unsafe {
                    copy(step.dtype.size(), [1, expression.count.min(expression.tile)], &from, &to)
                };
            }
            cursor.tiles.push(register);
        }
        cursor
    }

    #[inline(always)]
    fn register(&self, step: &Step) -> *mut u8 {
        self.registers.wrapping_add(
            step.register as usize * Scratch::room_for(self.expression.register_bytes),
        )
    }

    /// Computes a `tile` of positions, and returns where its elements are. That may be the `place` offered.
    ///
    /// # Safety
    /// The tile is within the expression and not too long. The place has room for it, and is not read.
    #[inline(always)]
    unsafe fn compute(&mut self, tile: &Range<usize>, place: Option<*mut u8>) -> *const u8 {
        let (steps, last) = (&self.expression.steps[..], self.expression.steps.len() - 1);
        for (at, step) in steps.iter().enumerate() {
            let room = place.filter(|_| at == last).unwrap_or(self.register(step));
            let tiles = &mut self.tiles[..];
            // SAFETY: as the caller promises, and no step has the register of one of its operands.
            tiles[at] = unsafe {
                match &step.action {
                    Action::Uniform(_) => continue,
                    Action::Load(walker) => walker.read(tile, room),
                    Action::Count(walker) => {
                        walker.addresses(
                            tile,
                            std::slice::from_raw_parts_mut(room.cast(), tile.len()),
                        );
                        room
                    }
                    Action::Apply(map, operands) => {
                        map.run(
                            tile.len(),
                            room,
                            operands.map(|operand| tiles[operand.0 as usize]),
                        );
                        room
                    }
                }
            };
        }
        self.tiles[last]
    }

    /// The elements at `positions`, which last until the next call. If it `reads_on` it computes those after
    /// them too, so that many short requests share a tile.
    ///
    /// # Safety
    /// They are within the expression, and no more than a tile.
    #[inline]
    pub unsafe fn fetch(&mut self, positions: Range<usize>, reads_on: bool) -> *const u8 {
        let (expression, last) = (self.expression, self.expression.steps.len() - 1);
        if positions.start < self.fetched.start || self.fetched.end < positions.end {
            self.fetched = match () {
                _ if expression.count <= TILE => 0..expression.count,
                _ if reads_on => {
                    positions.start..expression.end_of_tile(positions.start).max(positions.end)
                }
                _ => positions.clone(),
            };
            // SAFETY: as the caller promises.
            unsafe { self.compute(&self.fetched.clone(), None) };
        }
        self.tiles[last].wrapping_add(
            (positions.start - self.fetched.start) * expression.steps[last].dtype.size(),
        )
    }
}
