//! The anatomy of a float: its sign, exponent and fraction as bits.

use super::Machine;
use super::num::Num;
use fusile_ir::DType;

pub const INFINITY: f64 = f64::INFINITY;
pub const NAN: f64 = f64::NAN;

/// `2^exponent`, for the exponent of a normal `f64`.
pub const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl<M: Machine> Num<'_, M> {
    /// The first for a 32-bit value, the second for a 64-bit one.
    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.dtype().size() == DType::Float32.size() { single } else { double }
    }

    /// How many bits of a float are its fraction.
    pub fn fraction_bits(self) -> i64 {
        self.by_width(23, 52)
    }

    /// What is added to a float's exponent to store it, which is also the greatest exponent.
    pub fn bias(self) -> i64 {
        self.by_width(127, 1023)
    }

    /// The least positive normal float.
    pub fn min_normal(self) -> f64 {
        two_to(1 - self.bias())
    }

    /// Adding this to a small float rounds it to an integer, and leaves that integer in the sum's
    /// low bits. It stands in for conversions, which AVX2 lacks at 64 bits.
    pub fn shifter(self) -> f64 {
        1.5 * two_to(self.fraction_bits())
    }

    /// Whether it is NaN.
    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// Whether it is either infinity.
    pub fn is_infinite(self) -> Self {
        self.abs().eq(INFINITY)
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> Self {
        self.abs().lt(INFINITY)
    }

    /// Whether the sign bit is set, also of a zero or a NaN.
    pub fn is_sign_negative(self) -> Self {
        self.signed().lt(0)
    }

    /// The sign bit alone, in place.
    pub fn sign_bit(self) -> Self {
        self.bits() & (1 << (self.dtype().bits() - 1))
    }

    /// Negates where `sign_bit`, which has no other bit, is set.
    pub fn flip_sign(self, sign_bit: Self) -> Self {
        (self.bits() ^ sign_bit).bitcast(self.dtype())
    }

    /// Negates where `other` is negative: `copysign` of a value known to be positive.
    pub fn times_sign_of(self, other: Self) -> Self {
        self.flip_sign(other.sign_bit())
    }

    /// Its magnitude, with the sign of `other`.
    pub fn copysign(self, other: Self) -> Self {
        self.abs().times_sign_of(other)
    }

    /// The greatest power of two that a normal float's magnitude reaches; 0 for a subnormal.
    pub fn binade(self) -> Self {
        (self.bits() & self.like(INFINITY).bits()).float()
    }

    /// A normal float's magnitude, scaled into `[1, 2)`.
    pub fn significand(self) -> Self {
        (self.fraction_field() | self.like(1.0).bits()).float()
    }

    /// The bits below the exponent, as an integer.
    pub fn fraction_field(self) -> Self {
        self.bits() & ((1 << self.fraction_bits()) - 1)
    }

    /// The power of two whose biased exponent is this integer's low bits.
    pub fn as_exponent(self) -> Self {
        (self << self.fraction_bits()).float()
    }

    /// `self - offset` as a float, for an integer that fits the fraction.
    pub fn small_integer_to_float(self, offset: f64) -> Self {
        let unit_spacing = two_to(self.fraction_bits());
        (self | self.float().like(unit_spacing).bits()).float() - (unit_spacing + offset)
    }

    /// The lesser of the two. NaN stays NaN.
    pub fn at_most(self, high: f64) -> Self {
        self.like(high).min(self)
    }

    /// The nearest value in the range. NaN stays NaN.
    pub fn clamp(self, (low, high): (f64, f64)) -> Self {
        self.like(low).max(self.at_most(high))
    }
}
