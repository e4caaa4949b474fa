//! The machine that computes at once, one element at a time.

use super::Machine;
use fusile_ir::DType;
use fusile_ir::primitive::{self, Binary, Comparison, Unary};

/// Performs each operation as it is asked for, giving the bits that a kernel would.
pub struct Direct;

/// A real dtype and its bits.
#[derive(Clone, Copy, Debug)]
pub struct Word(pub DType, pub u64);

impl Machine for Direct {
    type Value = Word;

    #[inline(always)]
    fn dtype(&self, value: Word) -> DType {
        value.0
    }

    #[inline(always)]
    fn constant(&self, dtype: DType, bits: u64) -> Word {
        Word(dtype, primitive::truncate(dtype, bits))
    }

    #[inline]
    fn unary(&self, op: Unary, a: Word) -> Word {
        Word(a.0, op.apply(a.0, a.1))
    }

    #[inline]
    fn binary(&self, op: Binary, a: Word, b: Word) -> Word {
        debug_assert_eq!(a.0, b.0);
        Word(a.0, op.apply(a.0, a.1, b.1))
    }

    #[inline]
    fn compare(&self, op: Comparison, a: Word, b: Word) -> Word {
        debug_assert_eq!(a.0, b.0);
        Word(DType::Bool, op.apply(a.0, a.1, b.1).into())
    }

    #[inline]
    fn fma(&self, a: Word, b: Word, c: Word) -> Word {
        debug_assert!(primitive::is_computable_float(a.0) && a.0 == b.0 && a.0 == c.0);
        Word(a.0, primitive::fma(a.0, a.1, b.1, c.1))
    }

    #[inline]
    fn select(&self, condition: Word, a: Word, b: Word) -> Word {
        debug_assert!(condition.0 == DType::Bool && a.0 == b.0);
        if condition.1 != 0 { a } else { b }
    }

    #[inline]
    fn convert(&self, to: DType, a: Word) -> Word {
        debug_assert!(primitive::converts(a.0, to), "{} to {to}", a.0);
        Word(to, primitive::convert(a.0, to, a.1))
    }

    #[inline]
    fn bitcast(&self, to: DType, a: Word) -> Word {
        debug_assert!(to.size() == a.0.size() && to != DType::Bool && a.0 != DType::Bool);
        Word(to, a.1)
    }

    fn lookup(&self, table: &'static [u64], index: Word) -> Word {
        debug_assert_eq!(index.0, DType::Int64);
        Word(DType::UInt64, table[index.1 as usize])
    }

    fn patch<const A: usize, const N: usize>(
        &self,
        condition: Word,
        usual: [Word; N],
        _name: &'static str,
        arguments: [Word; A],
        rare: fn(&Self, [Word; A]) -> [Word; N],
    ) -> [Word; N] {
        if condition.1 != 0 { rare(self, arguments) } else { usual }
    }

    fn repeat<const N: usize>(
        &self,
        mut state: [Word; N],
        condition: impl Fn([Word; N]) -> Word,
        step: impl Fn([Word; N]) -> [Word; N],
    ) -> [Word; N] {
        while condition(state).1 != 0 {
            state = step(state);
        }
        state
    }
}
