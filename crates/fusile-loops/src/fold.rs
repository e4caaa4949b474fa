//! Folds and scans, down the rows of a block whose columns each have a state.
//!
//! That one shape serves every order. A column is one result of `x.sum(axis=0)`, or one of the lanes that
//! the elements of `x.sum()` are dealt round.

use crate::map::Function;
use crate::{Map, formulas, vectorised};
use fusile_ir::{DType, Reduction};
use std::hint::select_unpredictable as select;
use std::marker::PhantomData;

/// The loops of one reduction on one dtype.
#[derive(Clone, Copy)]
pub struct Fold {
    /// The bytes in a state.
    pub state_size: usize,
    /// What makes states of elements, and what makes results of states, unless all are the same.
    pub ends: Option<[Map; 2]>,
    accumulate: unsafe fn(*mut u8, *const u8, usize, usize),
    scan: unsafe fn(*mut u8, usize, usize),
}

impl Fold {
    /// The loops that take elements in order. There are none for searches or half floats.
    #[inline]
    pub fn find(op: Reduction, dtype: DType) -> Option<&'static Fold> {
        formulas::fold(op, dtype)
    }

    /// The same, but an extreme of floats does not depend on the order: it takes -0.0 as less than 0.0.
    #[inline]
    pub fn in_any_order(op: Reduction, dtype: DType) -> Option<&'static Fold> {
        Some(match (op, dtype) {
            (Reduction::Min, DType::Float32) => &const { Fold::of::<Least<f32>, 16, 8>() },
            (Reduction::Min, DType::Float64) => &const { Fold::of::<Least<f64>, 8, 4>() },
            (Reduction::Max, DType::Float32) => &const { Fold::of::<Greatest<f32>, 16, 8>() },
            (Reduction::Max, DType::Float64) => &const { Fold::of::<Greatest<f64>, 8, 4>() },
            _ => return Fold::find(op, dtype),
        })
    }

    /// `WIDE` states fill two vectors, and `NARROW` ones fill one.
    pub(crate) const fn of<F: Combination, const WIDE: usize, const NARROW: usize>() -> Fold {
        Fold {
            state_size: size_of::<F::State>(),
            ends: None,
            accumulate: accumulate::<F, WIDE, NARROW>,
            scan: scan::<F>,
        }
    }

    pub(crate) const fn between(self, ends: [Map; 2]) -> Fold {
        Fold { ends: Some(ends), ..self }
    }

    /// Combines each of `width` `states` with those in its column of `block`, from the first of `rows`.
    ///
    /// # Safety
    /// Both are contiguous and aligned, have those sizes, and do not overlap.
    #[inline]
    pub unsafe fn accumulate(&self, states: *mut u8, block: *const u8, rows: usize, width: usize) {
        // SAFETY: as the caller promises.
        unsafe { (self.accumulate)(states, block, rows, width) }
    }

    /// Combines each state of `block`, from its second row on, with the one above it.
    ///
    /// # Safety
    /// It is contiguous and aligned, and has `rows` of `width` states, at least one of each.
    #[inline]
    pub unsafe fn scan(&self, block: *mut u8, rows: usize, width: usize) {
        // SAFETY: as the caller promises.
        unsafe { (self.scan)(block, rows, width) }
    }
}

/// How two states make one.
pub trait Combination {
    type State: Copy;

    fn combine(a: Self::State, b: Self::State) -> Self::State;
}

impl<S: Copy, F: Function<A = S, B = S, C = (), Result = S>> Combination for F {
    type State = S;

    #[inline(always)]
    fn combine(a: S, b: S) -> S {
        if F::IS_PARTIAL { F::exact(a, b, ()) } else { F::usual(a, b, (), &mut false) }
    }
}

struct Least<T>(PhantomData<T>);
struct Greatest<T>(PhantomData<T>);

macro_rules! extremes {
    ($($extreme:ident<$float:ident>: $beats:tt, $merges_signs:tt;)*) => {$(
        impl Combination for $extreme<$float> {
            type State = $float;

            #[inline(always)]
            fn combine(a: $float, b: $float) -> $float {
                // These differ only if the two are zeros, or one is NaN.
                let [ours, theirs] = [select(b $beats a, b, a), select(a $beats b, a, b)];
                let merged = $float::from_bits(ours.to_bits() $merges_signs theirs.to_bits());
                select(a.is_nan() | b.is_nan(), $float::NAN, merged)
            }
        }
    )*};
}

extremes! {
    Least<f32>: <, |;
    Least<f64>: <, |;
    Greatest<f32>: >, &;
    Greatest<f64>: >, &;
}

unsafe fn accumulate<F: Combination, const WIDE: usize, const NARROW: usize>(
    states: *mut u8,
    block: *const u8,
    rows: usize,
    width: usize,
) {
    let (states, block) = (states.cast::<F::State>(), block.cast::<F::State>());
    vectorised! {
        // SAFETY: as the caller of `Fold::accumulate` promises.
        unsafe {
            let done = strips::<F, WIDE>(states, block, rows, width, 0);
            let done = strips::<F, NARROW>(states, block, rows, width, done);
            strips::<F, 1>(states, block, rows, width, done);
        }
    }
}

/// Takes the columns from `column` on, `N` at a time with their states in registers. Returns the first
/// that is left.
#[inline(always)]
unsafe fn strips<F: Combination, const N: usize>(
    states: *mut F::State,
    block: *const F::State,
    rows: usize,
    width: usize,
    mut column: usize,
) -> usize {
    while column + N <= width {
        // SAFETY: the strip lies within the width.
        unsafe {
            let place = states.add(column).cast::<[F::State; N]>();
            let mut strip = place.read();
            for row in 0..rows {
                let next = block.add(row * width + column);
                for (lane, state) in strip.iter_mut().enumerate() {
                    *state = F::combine(*state, next.add(lane).read());
                }
            }
            place.write(strip);
        }
        column += N;
    }
    column
}

unsafe fn scan<F: Combination>(block: *mut u8, rows: usize, width: usize) {
    // SAFETY: as the caller of `Fold::scan` promises.
    let block = unsafe { std::slice::from_raw_parts_mut(block.cast::<F::State>(), rows * width) };
    if width == 1 {
        let mut state = block[0];
        for next in &mut block[1..] {
            state = F::combine(state, *next);
            *next = state;
        }
        return;
    }
    for at in width..block.len() {
        block[at] = F::combine(block[at - width], block[at]);
    }
}
