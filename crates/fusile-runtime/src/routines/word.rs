//! An element's bits. Routines that only move or order elements are compiled once for each width.

use std::ops::{BitAnd, BitOr, BitXor, Not};

/// A signed integer, since vector instructions compare those at every width.
pub trait Word:
    bytemuck::Pod
    + Ord
    + Send
    + Sync
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    const ZERO: Self;
    const MIN: Self;
    const MAX: Self;

    /// The low bits of `bits`.
    fn truncate(bits: u64) -> Self;
    fn signed(self) -> i64;
    fn unsigned(self) -> u64;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    /// All ones if it is negative, and otherwise zero.
    fn sign_mask(self) -> Self;
    /// The high 32 bits of `self << shift`, with zeros after those of a narrower word.
    fn leading(self, shift: u32) -> u32;

    /// How far above `least` it is.
    #[inline(always)]
    fn above(self, least: Self) -> u64 {
        self.minus(least).unsigned()
    }
}

macro_rules! words {
    ($($word:ty: $unsigned:ty),*) => {$(
        impl Word for $word {
            const ZERO: $word = 0;
            const MIN: $word = <$word>::MIN;
            const MAX: $word = <$word>::MAX;

            #[inline(always)]
            fn truncate(bits: u64) -> $word {
                bits as $word
            }
            #[inline(always)]
            fn signed(self) -> i64 {
                self.into()
            }
            #[inline(always)]
            fn unsigned(self) -> u64 {
                (self as $unsigned).into()
            }
            #[inline(always)]
            fn plus(self, other: $word) -> $word {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn minus(self, other: $word) -> $word {
                self.wrapping_sub(other)
            }
            #[inline(always)]
            fn sign_mask(self) -> $word {
                self >> (<$word>::BITS - 1)
            }
            #[inline(always)]
            fn leading(self, shift: u32) -> u32 {
                (self.wrapping_shl(shift).unsigned() << (64 - <$word>::BITS) >> 32) as u32
            }
        }
    )*};
}
words!(i8: u8, i16: u16, i32: u32, i64: u64);

/// Evaluates `body` with `W` as the [`Word`] of this many bytes.
macro_rules! with_word {
    ($bytes:expr, $W:ident => $body:expr) => {
        with_word!(@ $bytes, $W, $body, 1: i8, 2: i16, 4: i32, 8: i64)
    };
    (@ $bytes:expr, $W:ident, $body:expr, $($size:literal: $word:ty),*) => {
        match $bytes {
            $($size => {
                type $W = $word;
                $body
            })*
            bytes => unreachable!("no word has {bytes} bytes"),
        }
    };
}
pub(super) use with_word;

/// How many bits `value` needs.
#[inline]
pub fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}
