//! Elementwise functions of contiguous operands.

use crate::{Direct, formulas};
use fusile_ir::{DType, Elementwise, Scalar};
use std::mem::MaybeUninit;
use std::slice;

/// A function of up to three operands, as they lie in memory. Those that it lacks are `()`.
pub trait Function {
    type A: Copy;
    type B: Copy;
    type C: Copy;
    type Result: Copy;

    /// Roughly the instructions in its usual form.
    const INSTRUCTIONS: usize;
    /// Whether any operands are rare.
    const IS_PARTIAL: bool;

    /// Its value, with no branch. If the operands are rare it says so instead.
    fn usual(a: Self::A, b: Self::B, c: Self::C, is_rare: &mut bool) -> Self::Result;

    /// Its value at any operands.
    fn exact(a: Self::A, b: Self::B, c: Self::C) -> Self::Result;
}

/// The loop of one function on one dtype.
#[derive(Clone, Copy)]
pub struct Map {
    run: unsafe fn(usize, *mut u8, [*const u8; 3]),
    /// Roughly the instructions that it takes for a vector, its loads included.
    pub instructions: usize,
    /// Its loops for operands that are not contiguous, if it is cheap and common.
    pub direct: Option<Direct>,
}

impl Map {
    /// The loop of `op` on operands of `dtype`. Half floats have only casts, `Where` and `NextAfter`.
    #[inline]
    pub fn find(op: Elementwise, dtype: DType) -> Option<&'static Map> {
        formulas::map(op, dtype)
    }

    pub(crate) const fn of<F: Function>() -> Map {
        Map { run: run::<F>, instructions: F::INSTRUCTIONS, direct: None }
    }

    pub(crate) const fn with(self, direct: Direct) -> Map {
        Map { direct: Some(direct), ..self }
    }

    /// Computes `len` elements. Operands that the function lacks are ignored.
    ///
    /// # Safety
    /// No address is null. Each that is used is of so many aligned elements, and `result` overlaps no other.
    #[inline]
    pub unsafe fn run(&self, len: usize, result: *mut u8, operands: [*const u8; 3]) {
        // SAFETY: as the caller promises.
        unsafe { (self.run)(len, result, operands) }
    }
}

/// `op` of scalars that it accepts, if it has a [loop](Map::find).
#[inline]
pub fn evaluate(op: Elementwise, operands: &[Scalar]) -> Option<Scalar> {
    let dtype = operands[operands.len() - 1].dtype();
    let (map, mut result) = (Map::find(op, dtype)?, [0u64; 2]);
    let elements = [0, 1, 2].map(|at| operands.get(at).map_or([0; 2], |operand| operand.words()));
    // SAFETY: two words are bytes too, and hold an aligned element of any dtype.
    unsafe {
        map.run(1, result.as_mut_ptr().cast(), elements.each_ref().map(|x| x.as_ptr().cast()));
        Some(Scalar::read(op.result(dtype), slice::from_raw_parts(result.as_ptr().cast(), 16)))
    }
}

unsafe fn run<F: Function>(len: usize, result: *mut u8, [a, b, c]: [*const u8; 3]) {
    // SAFETY: as the caller of `Map::run` promises. Any address but null will do for `()`.
    let (result, a, b, c) = unsafe {
        (
            slice::from_raw_parts_mut(result.cast(), len),
            slice::from_raw_parts(a.cast(), len),
            slice::from_raw_parts(b.cast(), len),
            slice::from_raw_parts(c.cast(), len),
        )
    };
    #[cfg(target_arch = "x86_64")]
    if !crate::vector::has_avx2() {
        return one_by_one(F::exact, result, a, b, c, None);
    }
    // SAFETY: the host has the features that it is compiled for.
    unsafe { in_vectors::<F>(result, a, b, c) }
}

/// The slices are arguments of their own, so that the compiler knows that they do not overlap.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi2,popcnt"))]
#[inline(never)]
unsafe fn in_vectors<F: Function>(
    result: &mut [MaybeUninit<F::Result>],
    a: &[F::A],
    b: &[F::B],
    c: &[F::C],
) {
    const BATCH: usize = 256;
    let mut are_rare = [false; BATCH];
    let mut start = 0;
    while start < result.len() {
        let end = if F::IS_PARTIAL { result.len().min(start + BATCH) } else { result.len() };
        let (result, a, b, c) =
            (&mut result[start..end], &a[start..end], &b[start..end], &c[start..end]);
        let mut is_any_rare = false;
        for at in 0..result.len() {
            let mut is_rare = false;
            result[at].write(F::usual(a[at], b[at], c[at], &mut is_rare));
            if F::IS_PARTIAL {
                are_rare[at] = is_rare;
                is_any_rare |= is_rare;
            }
        }
        if is_any_rare {
            one_by_one(F::exact, result, a, b, c, Some(&are_rare));
        }
        start = end;
    }
}

/// Computes the elements that are `chosen`, or else all. Functions with the same types share it.
#[cold]
#[inline(never)]
fn one_by_one<A: Copy, B: Copy, C: Copy, R>(
    function: fn(A, B, C) -> R,
    result: &mut [MaybeUninit<R>],
    a: &[A],
    b: &[B],
    c: &[C],
    chosen: Option<&[bool]>,
) {
    for at in (0..result.len()).filter(|&at| chosen.is_none_or(|chosen| chosen[at])) {
        result[at].write(function(a[at], b[at], c[at]));
    }
}
