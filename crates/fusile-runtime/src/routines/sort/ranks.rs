//! Gives elements of any dtype integers that compare as they do.
//!
//! Unlike a [codec's](super::codec) keys, ranks are equal for equal elements: the two zeros share
//! one, as do all NaNs. A complex number has two *levels* of rank, and the second breaks ties.

use super::codec::{Codec, fraction_mask};
use super::workspace::convert;
use crate::routines::Operand;
use crate::routines::word::{Word, with_word};
use bytemuck::cast_slice;
use fusile_ir::DType;

/// The ranks of an array's elements.
#[derive(Clone, Copy)]
pub struct Ranks<'a> {
    bytes: &'a [u8],
    dtype: DType,
    descending: bool,
}

impl<'a> Ranks<'a> {
    pub fn new(x: &Operand<'a>, descending: bool) -> Ranks<'a> {
        Ranks { bytes: x.bytes, dtype: x.dtype, descending }
    }

    pub fn len(self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub fn levels(self) -> usize {
        if self.dtype.is_complex() { 2 } else { 1 }
    }

    /// Those of the elements from `start` on.
    pub fn after(self, start: usize) -> Ranks<'a> {
        Ranks { bytes: &self.bytes[start * self.dtype.size()..], ..self }
    }

    /// Fills `ranks` with those of the first elements.
    pub fn load(self, level: usize, ranks: &mut [i64]) {
        with_word!(self.dtype.real().size(), W => {
            let ranker = Ranker::<W>::new(self.dtype.real(), self.descending);
            if self.dtype.is_complex() {
                convert(cast_slice(self.bytes), ranks, move |z| ranker.complex(z, level));
            } else {
                convert(cast_slice(self.bytes), ranks, move |x| ranker.real(x));
            }
        });
    }

    /// Replaces each position by the rank of the element there.
    pub fn look_up(self, level: usize, positions: &mut [i64]) {
        with_word!(self.dtype.real().size(), W => {
            let ranker = Ranker::<W>::new(self.dtype.real(), self.descending);
            if self.dtype.is_complex() {
                let elements = cast_slice(self.bytes);
                (positions.iter_mut()).for_each(|at| *at = ranker.complex(elements[*at as usize], level));
            } else {
                let elements = cast_slice(self.bytes);
                positions.iter_mut().for_each(|at| *at = ranker.real(elements[*at as usize]));
            }
        });
    }
}

/// Gives one element its rank.
#[derive(Clone, Copy)]
pub struct Ranker<W> {
    /// For integers.
    codec: Codec<W>,
    /// All ones if the order is descending.
    reversal: W,
    infinity: W,
    /// The step between the ranks past infinity's. Ranks that end in zeros pack into fewer bits.
    beyond: W,
}

impl<W: Word> Ranker<W> {
    pub fn new(dtype: DType, descending: bool) -> Ranker<W> {
        let fraction = fraction_mask(dtype);
        Ranker {
            codec: Codec::new(dtype, descending),
            reversal: if descending { !W::ZERO } else { W::ZERO },
            infinity: W::MAX & !W::truncate(fraction),
            beyond: W::truncate(fraction / 4 + 1),
        }
    }

    #[inline(always)]
    fn real(self, x: W) -> i64 {
        if self.codec.is_float() { self.float(x) } else { self.integer(x) }
    }

    #[inline(always)]
    pub fn integer(self, x: W) -> i64 {
        self.codec.encode(x).signed()
    }

    #[inline(always)]
    pub fn float(self, x: W) -> i64 {
        let negation = x.sign_mask() ^ self.reversal;
        let signed = ((x & W::MAX) ^ negation).minus(negation);
        if self.is_nan(x) { self.infinity.plus(self.beyond) } else { signed }.signed()
    }

    /// NumPy's order ends with those whose imaginary part is NaN, then the real part, then both.
    #[inline(always)]
    pub fn complex(self, [re, im]: [W; 2], level: usize) -> i64 {
        match (level, 2 * i64::from(self.is_nan(re)) + i64::from(self.is_nan(im))) {
            (0, 0) | (1, 1) => self.float(re),
            (0, class) => self.infinity.signed() + class * self.beyond.signed(),
            _ => self.float(im),
        }
    }

    #[inline(always)]
    fn is_nan(self, x: W) -> bool {
        x & W::MAX > self.infinity
    }
}
