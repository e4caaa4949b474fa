//! Writes rows at indices, or merges them with what is there.
//!
//! No two threads touch one row, so there are no atomics, and each row meets its values in their
//! order. A large target is cut into ranges, and each thread picks out the indices in its own. A small
//! one is merged into in blocks, whose number follows from the sizes alone.

use super::team;
use super::word::{Word, with_word};
use super::{Operand, Output};
use crate::{Error, Memory};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fusile_ir::program::Combine;
use fusile_ir::{DType, element_count};
use fusile_loops::{vector::prefetch_one, vectorised};
use std::hint::select_unpredictable;
use std::ops::{Add, BitOr};

/// A target below this size is in cache, where picking out an index costs as much as using it.
const CACHED_BYTES: usize = 1 << 20;

/// How many rows of a larger one are on their way from memory.
const AHEAD: usize = 32;

/// Every thread reads all the indices. For narrow rows, fewer threads than this do not make up for
/// that, and more do not add to what they gain.
const FEWEST_PICKERS: usize = 4;
const MOST_PICKERS: usize = 8;

/// A block of a sum has at least this many values, and this many for each element of the target.
const BLOCK: usize = 64 << 10;
const BLOCK_AN_ELEMENT: usize = 8;
const MOST_BLOCKS: usize = 64;

pub fn scatter(
    [target, indices, values]: [&Operand; 3],
    axes: usize,
    combine: Option<Combine>,
    output: Output,
    threads: usize,
) -> Result<(), Error> {
    let part = output.dtype.real();
    let width = element_count(&output.shape[axes..]) * output.dtype.size() / part.size();
    let job = Job { target, indices: indices.elements(), values, width, output, threads };
    match combine {
        None => with_word!(part.size(), W => job.run(None, |_, new: W| new)),
        Some(Combine::Add) => job.add(part),
        Some(Combine::Max) => job.keep_extreme(true),
        Some(Combine::Min) => job.keep_extreme(false),
        Some(other) => unreachable!("a CPU has no scatter for {other:?}"),
    }
}

/// The greater or the lesser of two floats, or one that is NaN.
#[inline(always)]
fn extreme<T: Copy + PartialOrd>(is_max: bool, old: T, new: T) -> T {
    let (is_beyond, is_nan) =
        (if is_max { new > old } else { new < old }, new.partial_cmp(&new).is_none());
    select_unpredictable(is_beyond | is_nan, new, old)
}

struct Job<'a> {
    target: &'a Operand<'a>,
    indices: &'a [i64],
    values: &'a Operand<'a>,
    /// The real numbers in a row.
    width: usize,
    output: Output<'a>,
    threads: usize,
}

impl Job<'_> {
    fn add(self, part: DType) -> Result<(), Error> {
        match part {
            DType::Bool => self.run(Some(0), u8::bitor),
            DType::Float32 => self.run(Some(-0.0), f32::add),
            DType::Float64 => self.run(Some(-0.0), f64::add),
            _ => {
                assert!(part.is_integer(), "cannot add to {part}");
                with_word!(part.size(), W => self.run(Some(W::ZERO), W::plus))
            }
        }
    }

    fn keep_extreme(self, is_max: bool) -> Result<(), Error> {
        let neutral = if is_max { f32::NEG_INFINITY } else { f32::INFINITY };
        match self.output.dtype {
            DType::Float32 => self.run(Some(neutral), move |a, b| extreme(is_max, a, b)),
            DType::Float64 => self.run(Some(f64::from(neutral)), move |a, b| extreme(is_max, a, b)),
            dtype => with_word!(dtype.size(), W => {
                assert!(dtype.is_integer() || dtype == DType::Bool, "cannot compare {dtype}");
                // With these bits flipped, the one to keep is the greater signed word.
                let unsigned = if dtype.is_signed() { W::ZERO } else { W::MIN };
                let flip = if is_max { unsigned } else { !unsigned };
                self.run(Some(W::MIN ^ flip), move |a: W, b: W| (a ^ flip).max(b ^ flip) ^ flip)
            }),
        }
    }

    /// If `combine` may be regrouped, it has a `neutral` value.
    fn run<T: Pod + Send + Sync>(
        self,
        neutral: Option<T>,
        combine: impl Fn(T, T) -> T + Copy + Sync,
    ) -> Result<(), Error> {
        let Job { indices, width, threads, .. } = self;
        let (values, target): (&[T], &mut [T]) =
            (self.values.elements(), cast_slice_mut(self.output.bytes));
        let step = if values.len() == width { 0 } else { width };
        let updates = Updates { indices, values, step, width, rows: target.len() / width };
        let work = indices.len() * width;
        if !self.output.holds_first {
            team::copy(
                team::threads_for(target.len() / 8, threads),
                self.target.elements(),
                target,
            );
        }

        let blocks = (work / BLOCK.max(BLOCK_AN_ELEMENT * target.len())).min(MOST_BLOCKS);
        if let Some(neutral) = neutral.filter(|_| blocks > 1) {
            // Whole cache lines, so that threads share none.
            let (len, stride) = (target.len(), target.len().next_multiple_of(128));
            let mut partials = Memory::new(blocks * stride * size_of::<T>())?;
            let sums = cast_slice_mut(partials.bytes_mut()).chunks_mut(stride).enumerate();
            team::share(threads, sums, |(block, sums)| {
                sums.fill(neutral);
                let edge = |block| indices.len() * block / blocks;
                updates.between(edge(block), edge(block + 1)).apply(&mut sums[..len], combine);
            });
            for sums in cast_slice(partials.bytes()).chunks(stride) {
                combine_rows(target, sums, combine);
            }
            return Ok(());
        }

        let pickers = match width * size_of::<T>() {
            64.. => threads,
            _ if size_of_val(target) < CACHED_BYTES || threads < FEWEST_PICKERS => 1,
            _ => threads.min(MOST_PICKERS),
        };
        match team::threads_for(work, pickers) {
            1 => updates.apply(target, combine),
            pickers => {
                let rows = updates.rows.div_ceil(pickers);
                team::share(pickers, target.chunks_mut(rows * width).enumerate(), |(at, range)| {
                    updates.apply_within(at * rows, range, combine);
                });
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Updates<'a, T> {
    indices: &'a [i64],
    values: &'a [T],
    /// From one index's values to the next one's.
    step: usize,
    width: usize,
    /// How many the whole target has.
    rows: usize,
}

impl<T: Copy> Updates<'_, T> {
    fn between(self, start: usize, end: usize) -> Self {
        let values = &self.values[start * self.step..];
        Updates { indices: &self.indices[start..end], values, ..self }
    }

    #[inline(always)]
    fn row(self, index: i64) -> usize {
        (index + (index.sign_mask() & self.rows as i64)) as usize
    }

    fn apply(self, target: &mut [T], combine: impl Fn(T, T) -> T + Copy) {
        let is_distant = size_of_val(target) >= CACHED_BYTES;
        match (self.width, self.step) {
            (1, 0) if !is_distant => {
                let value = self.values[0];
                for &index in self.indices {
                    target[self.row(index)] = combine(target[self.row(index)], value);
                }
            }
            (1, _) if !is_distant => {
                for (&index, &value) in self.indices.iter().zip(self.values) {
                    target[self.row(index)] = combine(target[self.row(index)], value);
                }
            }
            _ => {
                for (number, &index) in self.indices.iter().enumerate() {
                    if let Some(&later) = self.indices.get(number + AHEAD) {
                        prefetch_one(&target[self.row(later) * self.width]);
                    }
                    self.apply_one(number, self.row(index), target, combine);
                }
            }
        }
    }

    /// Applies those that fall in `range`, which holds the rows from `first` on.
    fn apply_within(self, first: usize, range: &mut [T], combine: impl Fn(T, T) -> T + Copy) {
        let rows = range.len() / self.width;
        let place = move |index| self.row(index).wrapping_sub(first);
        // A bit for each index of a batch that is in the range. Those of the next are on their way.
        let pick = |batch: &[i64], range: &[T]| {
            let picked = vectorised! {
                let mut picked = 0u64;
                for (bit, &index) in batch.iter().enumerate() {
                    picked |= u64::from(place(index) < rows) << bit;
                }
                picked
            };
            each_bit(picked, |bit| prefetch_one(&range[place(batch[bit]) * self.width]));
            picked
        };
        let (mut start, mut picked) = (0, 0);
        for (number, batch) in self.indices.chunks(64).chain([&[][..]]).enumerate() {
            let next = pick(batch, range);
            each_bit(picked, |bit| {
                self.apply_one(start + bit, place(self.indices[start + bit]), range, combine);
            });
            (start, picked) = (64 * number, next);
        }
    }

    /// Applies the values of the index with this `number`.
    #[inline(always)]
    fn apply_one(self, number: usize, row: usize, target: &mut [T], combine: impl Fn(T, T) -> T) {
        let Updates { values, step, width, .. } = self;
        if width == 1 {
            target[row] = combine(target[row], values[number * step]);
        } else {
            combine_rows(&mut target[row * width..][..width], &values[number * step..], combine);
        }
    }
}

#[inline(always)]
fn each_bit(mut bits: u64, mut visit: impl FnMut(usize)) {
    while bits != 0 {
        visit(bits.trailing_zeros() as usize);
        bits &= bits - 1;
    }
}

#[inline(always)]
fn combine_rows<T: Copy>(row: &mut [T], values: &[T], combine: impl Fn(T, T) -> T) {
    row.iter_mut().zip(values).for_each(|(old, &new)| *old = combine(*old, new));
}
