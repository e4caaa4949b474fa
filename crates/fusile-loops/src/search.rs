//! `argmin` and `argmax`, down the rows of a block as [folds](crate::Fold) go.

use crate::vectorised;
use fusile_ir::{DType, Reduction};
use std::hint::select_unpredictable as select;
use std::slice;

/// The loop of one search on one dtype.
#[derive(Clone, Copy)]
pub struct Search(unsafe fn(*mut u8, &mut [i64], *const u8, usize, i64));

impl Search {
    /// There is none for half floats or complex numbers. Bools must be 0 or 1.
    pub fn find(op: Reduction, dtype: DType) -> Option<Search> {
        fn of<T: PartialOrd + Copy>(op: Reduction) -> Option<Search> {
            match op {
                Reduction::ArgMin => Some(Search(search::<T, false>)),
                Reduction::ArgMax => Some(Search(search::<T, true>)),
                _ => None,
            }
        }
        match dtype {
            DType::Bool | DType::UInt8 => of::<u8>(op),
            DType::UInt16 => of::<u16>(op),
            DType::UInt32 => of::<u32>(op),
            DType::UInt64 => of::<u64>(op),
            DType::Int8 => of::<i8>(op),
            DType::Int16 => of::<i16>(op),
            DType::Int32 => of::<i32>(op),
            DType::Int64 => of::<i64>(op),
            DType::Float32 => of::<f32>(op),
            DType::Float64 => of::<f64>(op),
            _ => None,
        }
    }

    /// Updates the `best` element of each column and its position from `rows` more, which are at the
    /// positions from `first` on.
    ///
    /// # Safety
    /// `best` has an element for each position and `block` has `rows` times as many. Both are aligned.
    #[inline]
    pub unsafe fn run(
        self,
        (best, positions): (*mut u8, &mut [i64]),
        block: *const u8,
        rows: usize,
        first: i64,
    ) {
        // SAFETY: as the caller promises.
        unsafe { (self.0)(best, positions, block, rows, first) }
    }
}

/// The first NaN wins, and otherwise the first of the best.
#[inline(always)]
#[expect(clippy::eq_op, reason = "it tests for NaN in any type")]
fn beats<T: PartialOrd, const GREATEST: bool>(next: T, best: T) -> bool {
    let holds = if GREATEST { next <= best } else { best <= next };
    !holds & (best == best)
}

unsafe fn search<T: PartialOrd + Copy, const GREATEST: bool>(
    best: *mut u8,
    positions: &mut [i64],
    block: *const u8,
    rows: usize,
    first: i64,
) {
    /// Few stretches of a long line have a new best, so each is first tested in vectors.
    const STRETCH: usize = 32;
    let width = positions.len();
    // SAFETY: as the caller of `Search::run` promises.
    let (best, block) = unsafe {
        let block = slice::from_raw_parts(block.cast::<T>(), rows * width);
        (slice::from_raw_parts_mut(best.cast::<T>(), width), block)
    };
    vectorised! {
        if let ([best], [position]) = (&mut *best, &mut *positions) {
            for (stretch, first) in block.chunks(STRETCH).zip((first..).step_by(STRETCH)) {
                let (mut leader, mut found) = (*best, *position);
                if stretch.iter().fold(false, |any, &next| any | beats::<T, GREATEST>(next, leader)) {
                    for (&next, at) in stretch.iter().zip(first..) {
                        (leader, found) = select(beats::<T, GREATEST>(next, leader), (next, at), (leader, found));
                    }
                    (*best, *position) = (leader, found);
                }
            }
            return;
        }
        for (row, at) in block.chunks_exact(width).zip(first..) {
            for ((&next, best), position) in row.iter().zip(&mut *best).zip(&mut *positions) {
                let wins = beats::<T, GREATEST>(next, *best);
                (*best, *position) = (select(wins, next, *best), select(wins, at, *position));
            }
        }
    }
}
