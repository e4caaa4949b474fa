//! Gives elements unsigned *ranks* that compare as they should be sorted.
//!
//! Equal elements have equal ranks: the two zeros share one, as do all NaNs. Ranks are worked out
//! from the bits whenever they are needed, so the elements themselves are moved untouched.

use super::code::{Array, Val};
use fusile_ir::{DType, Kind, primitive};

/// How elements are compared.
#[derive(Clone, Copy)]
pub struct Order {
    pub dtype: DType,
    pub descending: bool,
}

/// The unsigned integer that holds the bits of a `dtype`, or of one of its parts.
pub fn bits_of(dtype: DType) -> DType {
    DType::of(Kind::Unsigned, dtype.real().size()).expect("one of each size")
}

/// [`maths::parts`](fusile_maths::parts), as a factor of an index.
pub fn parts(dtype: DType) -> i64 {
    fusile_maths::parts(dtype) as i64
}

impl Order {
    /// What a part or a rank is held in. No GPU computes faster on fewer than 32 bits.
    pub fn word(self) -> DType {
        if self.dtype.real().size() == 8 { DType::UInt64 } else { DType::UInt32 }
    }

    /// The parts of an element of `array`, as words. They are zero unless `mask` holds.
    pub fn load<'a>(self, array: Array<'a>, mask: Val<'a>, at: Val<'a>) -> Vec<Val<'a>> {
        let count = parts(self.dtype);
        (0..count).map(|part| array.get_if(mask, at * count + part).convert(self.word())).collect()
    }

    pub fn store<'a>(self, array: Array<'a>, mask: Val<'a>, at: Val<'a>, element: &[Val<'a>]) {
        let count = parts(self.dtype);
        (0..).zip(element).for_each(|(part, &word)| array.set_if(mask, at * count + part, word));
    }

    /// A rank for each part, with as many bits as it has. A later one breaks the ties of an earlier.
    pub fn ranks<'a>(self, element: &[Val<'a>]) -> Vec<Val<'a>> {
        let part = self.dtype.real();
        let sign = element[0].constant(self.word(), 1 << (part.bits() - 1));
        if matches!(part.kind(), Kind::Bool | Kind::Unsigned | Kind::Signed) {
            let rank = if part.is_signed() { element[0] ^ sign } else { element[0] };
            return vec![if self.descending { rank ^ (sign | (sign - 1)) } else { rank }];
        }
        let infinity = sign.constant(self.word(), primitive::float_bits(part, f64::INFINITY));
        let is_nan = |x: Val<'a>| (x & (sign - 1)).gt(infinity);
        let rank = |x: Val<'a>| {
            let is_early = if self.descending { x.lt(sign) } else { x.ge(sign) };
            let magnitude = x & (sign - 1);
            is_early
                .select(sign - magnitude, sign + magnitude)
                .unless(is_nan(x), sign + infinity + 1)
        };
        let &[re, im] = element else { return vec![rank(element[0])] };
        // NumPy's order ends with those whose imaginary part is NaN, then the real part, then both.
        let class = is_nan(re).convert(self.word()) * 2 + is_nan(im).convert(self.word());
        vec![
            rank(re).unless(class.ne(0), sign + infinity + class),
            rank(im).unless(class.eq(1), rank(re)),
        ]
    }
}

/// Whether the ranks `a` come before `b`. If they are equal, it is `tie`.
pub fn precedes<'a>(a: &[Val<'a>], b: &[Val<'a>], tie: Val<'a>) -> Val<'a> {
    a.iter().zip(b).rfold(tie, |tie, (&a, &b)| a.lt(b) | (a.eq(b) & tie))
}
