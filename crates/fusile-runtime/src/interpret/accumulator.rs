//! The running states of a fold, side by side: its lanes, or those of neighbouring results.

use super::share::Scratch;
use fusile_compiler::BLOCK;
use fusile_ir::{DType, Reduction};
use fusile_loops::{Block, Fold, Rows, Sums, copy};

/// What all the accumulators of one fold have in common.
#[derive(Clone, Copy)]
pub struct Monoid {
    pub fold: &'static Fold,
    /// The bytes of the state of no elements.
    identity: [u64; 2],
    /// If it is a sum of floats, its loops and the reals in a state.
    compensation: Option<(&'static Sums, usize)>,
}

impl Monoid {
    #[inline]
    pub fn of(op: Reduction, dtype: DType) -> Option<Monoid> {
        let (fold, mut identity) = (Fold::in_any_order(op, dtype)?, [0u64; 2]);
        let sums = Sums::find(dtype).filter(|_| op == Reduction::Sum);
        if op != Reduction::Sum {
            let fields =
                bytemuck::bytes_of_mut(&mut identity)[..fold.state_size].chunks_mut(dtype.size());
            fields
                .enumerate()
                .for_each(|(field, bytes)| op.field_identity(field, dtype).write(bytes));
        }
        Some(Monoid {
            fold,
            identity,
            compensation: sums.map(|sums| (sums, fusile_maths::parts(dtype))),
        })
    }

    /// The scratch memory for an accumulator of up to `width` states.
    #[inline]
    pub fn scratch_bytes(&self, width: usize) -> usize {
        3 * Scratch::room_for(width * self.fold.state_size)
    }

    /// How many rows make a block.
    #[inline]
    pub fn block(&self) -> usize {
        if self.compensation.is_some() { BLOCK as usize } else { usize::MAX / super::tile::TILE }
    }
}

/// A sum of floats is taken in blocks, which are added with Kahan's compensation, as a kernel does it.
///
/// Its methods are unsafe since they take addresses. Each must have as many aligned states as is said.
pub struct Accumulator<'a> {
    monoid: &'a Monoid,
    width: usize,
    /// The states, or for a sum those of the present block.
    states: *mut u8,
    /// The sums of the earlier blocks, and what rounding has lost from them.
    totals: [*mut u8; 2],
    blocks: usize,
}

impl<'a> Accumulator<'a> {
    /// For up to `width` states.
    #[inline]
    pub fn new(monoid: &'a Monoid, width: usize, scratch: &mut Scratch) -> Accumulator<'a> {
        let [states, totals, lost] = [(); 3].map(|()| scratch.take(width * monoid.fold.state_size));
        Accumulator { monoid, width: 0, states, totals: [totals, lost], blocks: 0 }
    }

    /// Starts anew, with so many states.
    #[inline]
    pub unsafe fn reset(&mut self, width: usize) {
        (self.width, self.blocks) = (width, 0);
        // SAFETY: it has room for them.
        unsafe { self.clear(self.states) }
    }

    #[inline]
    unsafe fn clear(&self, states: *mut u8) {
        let size = self.monoid.fold.state_size;
        let identity =
            Block { start: self.monoid.identity.as_ptr().cast_mut().cast(), step: 0, pitch: 0 };
        // SAFETY: as the caller promises.
        unsafe {
            copy(
                size,
                [1, self.width],
                &identity,
                &Block { start: states, step: size as isize, pitch: 0 },
            )
        }
    }

    /// Must come before each [block](Monoid::block) of rows.
    #[inline]
    pub unsafe fn begin_block(&mut self) {
        if let Some((sums, parts)) = self.monoid.compensation {
            // SAFETY: each place has room for the states, and is cleared before it is read.
            unsafe {
                if self.blocks == 1 {
                    self.totals.iter().for_each(|&place| self.clear(place));
                }
                if self.blocks > 0 {
                    sums.compensate(
                        [self.totals[0], self.totals[1], self.states],
                        parts * self.width,
                    );
                }
            }
            self.blocks += 1;
        }
    }

    /// Deals `len` states round its own. If they end a row that `fills_a_vector`, those left over go to the last
    /// of its own, since a kernel's last vector overlaps the one before.
    #[inline]
    pub unsafe fn add(&mut self, states: *const u8, len: usize, fills_a_vector: bool) {
        let (fold, rows) = (self.monoid.fold, if len == self.width { 1 } else { len / self.width });
        let (whole, rest) = (rows * self.width, len - rows * self.width);
        // SAFETY: as the caller promises.
        unsafe {
            fold.accumulate(self.states, states, rows, self.width);
            if rest > 0 {
                let skipped = if fills_a_vector { self.width - rest } else { 0 };
                fold.accumulate(
                    self.states.add(skipped * fold.state_size),
                    states.add(whole * fold.state_size),
                    1,
                    rest,
                );
            }
        }
    }

    /// The state of `len` terms that are dealt round `lanes`, if it is a sum of reals and `find` says where the
    /// terms and any weights are. That has a loop of its own, which keeps its lanes in registers.
    #[inline(always)]
    pub unsafe fn sum_row(
        &mut self,
        [len, lanes]: [usize; 2],
        find: impl FnOnce() -> Option<(Block, Option<Block>)>,
    ) -> Option<*const u8> {
        let (sums, 1) = self.monoid.compensation? else { return None };
        let (terms, weights) = find()?;
        let row = Rows { shape: [1, len], terms, weights, block: BLOCK as usize };
        // SAFETY: as the caller promises.
        unsafe { sums.total(self.states, &row, lanes) };
        Some(self.states)
    }

    /// Takes in so many rows where they lie, and returns true, if it is a sum of reals and `find` says that they
    /// and any weights are contiguous, or that one of the two is the same along a row.
    #[inline(always)]
    pub unsafe fn add_rows(
        &mut self,
        count: usize,
        find: impl FnOnce() -> Option<(Block, Option<Block>)>,
    ) -> bool {
        let (Some((sums, 1)), size) =
            (self.monoid.compensation, self.monoid.fold.state_size as isize)
        else {
            return false;
        };
        let (terms, weights) = match find() {
            Some((terms, by))
                if terms.step == size && by.is_none_or(|by| [0, size].contains(&by.step)) =>
            {
                (terms, by)
            }
            Some((by, Some(terms))) if (by.step, terms.step) == (0, size) => (terms, Some(by)),
            _ => return false,
        };
        // SAFETY: as the caller promises.
        unsafe {
            sums.add_rows(
                self.states,
                &Rows { shape: [count, self.width], terms, weights, block: count },
            )
        };
        true
    }

    /// Starts anew, and takes in `rows` of so many states that lie a `pitch` of states apart.
    pub unsafe fn fold_rows(&mut self, first: *const u8, [rows, width]: [usize; 2], pitch: usize) {
        // SAFETY: as the caller promises.
        unsafe {
            self.reset(width);
            for row in 0..rows {
                if row % self.monoid.block() == 0 {
                    self.begin_block();
                }
                self.add(first.add(row * pitch * self.monoid.fold.state_size), width, true);
            }
        }
    }

    /// Its states. It must be reset before it takes more.
    #[inline]
    pub unsafe fn finish(&mut self) -> *mut u8 {
        if self.blocks < 2 {
            return self.states;
        }
        // SAFETY: each place has its states by now.
        unsafe {
            self.begin_block();
            self.monoid.fold.accumulate(self.totals[0], self.totals[1], 1, self.width);
        }
        self.totals[0]
    }

    /// The one state of all its lanes, which are combined by halves.
    #[inline]
    pub unsafe fn finish_lanes(&mut self) -> *mut u8 {
        // SAFETY: the halves lie within the states.
        unsafe {
            let (fold, states) = (self.monoid.fold, self.finish());
            for half in (0..self.width.ilog2()).rev().map(|level| 1 << level) {
                fold.accumulate(states, states.add(half * fold.state_size), 1, half);
            }
            states
        }
    }
}
