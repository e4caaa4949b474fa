//! The basic operations that every target has, and their exact meaning.
//!
//! A value here is a real dtype and its bits, zero-extended to 64. The kernel interpreter and the
//! immediate path both compute with these functions, so they define what emitters must match.
//! Half floats are storage only: they can be converted, selected and bitcast, nothing else.

use crate::{DType, Kind};
use half::{bf16, f16};

/// An operation on one value, giving the same dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Flips a float's sign bit, or negates an integer, wrapping.
    Neg,
    /// Clears a float's sign bit.
    Abs,
    /// Flips every bit of an integer or a bool.
    Not,
    /// The correctly rounded square root.
    Sqrt,
    /// Rounds a float down.
    Floor,
    /// Rounds a float up.
    Ceil,
    /// Rounds a float toward zero.
    Trunc,
    /// Rounds a float to the nearest integer, ties to even.
    RoundEven,
    /// How many bits of a `UInt32` are set.
    CountOnes,
}

/// An operation on two values of one dtype, giving that dtype. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`. Integers truncate; `b` must not be 0, nor -1 when `a` is the minimum.
    Div,
    /// The remainder of an integer `Div`, under the same conditions.
    Rem,
    /// `if a < b { a } else { b }`, so `b` when either is NaN.
    Min,
    /// `if a > b { a } else { b }`, so `b` when either is NaN.
    Max,
    /// Bitwise and of integers or bools.
    And,
    /// Bitwise or of integers or bools.
    Or,
    /// Bitwise exclusive or of integers or bools.
    Xor,
    /// `a << b`, with `b` taken modulo the width.
    Shl,
    /// `a >> b`, arithmetic when signed, with `b` taken modulo the width.
    Shr,
}

/// A comparison of two values of one dtype. Only `Ne` holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `a == b`.
    Eq,
    /// `a != b`.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
}

impl Unary {
    /// Whether it is defined on `dtype`.
    pub fn accepts(self, dtype: DType) -> bool {
        match self {
            Unary::Neg => dtype.is_integer() || is_computable_float(dtype),
            Unary::Not => dtype.is_integer() || dtype == DType::Bool,
            Unary::CountOnes => dtype == DType::UInt32,
            _ => is_computable_float(dtype),
        }
    }

    /// Computes it.
    #[inline(always)]
    pub fn apply(self, dtype: DType, a: u64) -> u64 {
        macro_rules! float {
            ($a:expr) => {
                u64::from(
                    match self {
                        Unary::Neg => -$a,
                        Unary::Abs => $a.abs(),
                        Unary::Sqrt => $a.sqrt(),
                        Unary::Floor => $a.floor(),
                        Unary::Ceil => $a.ceil(),
                        Unary::Trunc => $a.trunc(),
                        Unary::RoundEven => $a.round_ties_even(),
                        Unary::Not | Unary::CountOnes => unreachable!("{self:?} of a float"),
                    }
                    .to_bits(),
                )
            };
        }
        debug_assert!(self.accepts(dtype), "{self:?} of {dtype}");
        match (dtype, self) {
            (DType::Float32, _) => float!(f32::from_bits(a as u32)),
            (DType::Float64, _) => float!(f64::from_bits(a)),
            (_, Unary::Neg) => truncate(dtype, a.wrapping_neg()),
            (_, Unary::CountOnes) => a.count_ones().into(),
            _ => truncate(dtype, !a),
        }
    }
}

impl Binary {
    /// Whether it is defined on `dtype`.
    pub fn accepts(self, dtype: DType) -> bool {
        dtype.is_integer()
            || match self {
                Binary::And | Binary::Or | Binary::Xor => dtype == DType::Bool,
                Binary::Rem | Binary::Shl | Binary::Shr => false,
                _ => is_computable_float(dtype),
            }
    }

    /// Computes it.
    ///
    /// # Panics
    /// On an integer division that hardware would trap on.
    #[inline(always)]
    pub fn apply(self, dtype: DType, a: u64, b: u64) -> u64 {
        macro_rules! float {
            ($a:expr, $b:expr) => {
                u64::from(
                    match self {
                        Binary::Add => $a + $b,
                        Binary::Sub => $a - $b,
                        Binary::Mul => $a * $b,
                        Binary::Div => $a / $b,
                        _ => unreachable!("{self:?} of floats"),
                    }
                    .to_bits(),
                )
            };
        }
        debug_assert!(self.accepts(dtype), "{self:?} of {dtype}");
        let count = b as u32 % dtype.bits();
        let bits = match (self, dtype) {
            (Binary::Min, _) => return if Comparison::Lt.apply(dtype, a, b) { a } else { b },
            (Binary::Max, _) => return if Comparison::Lt.apply(dtype, b, a) { a } else { b },
            (_, DType::Float32) => float!(f32::from_bits(a as u32), f32::from_bits(b as u32)),
            (_, DType::Float64) => float!(f64::from_bits(a), f64::from_bits(b)),
            (Binary::Add, _) => a.wrapping_add(b),
            (Binary::Sub, _) => a.wrapping_sub(b),
            (Binary::Mul, _) => a.wrapping_mul(b),
            (Binary::Div | Binary::Rem, _) if dtype.is_signed() => {
                let (a, b) = (sign_extend(dtype, a), sign_extend(dtype, b));
                assert!(b != -1 || a != i64::MIN >> (64 - dtype.bits()), "division overflows");
                (if self == Binary::Div { a / b } else { a % b }) as u64
            }
            (Binary::Div, _) => a / b,
            (Binary::Rem, _) => a % b,
            (Binary::And, _) => a & b,
            (Binary::Or, _) => a | b,
            (Binary::Xor, _) => a ^ b,
            (Binary::Shl, _) => a << count,
            (Binary::Shr, _) if dtype.is_signed() => (sign_extend(dtype, a) >> count) as u64,
            (Binary::Shr, _) => a >> count,
        };
        truncate(dtype, bits)
    }
}

impl Comparison {
    /// Whether it is defined on `dtype`.
    pub fn accepts(self, dtype: DType) -> bool {
        !dtype.is_half() && !dtype.is_complex()
    }

    /// Computes it.
    #[inline(always)]
    pub fn apply(self, dtype: DType, a: u64, b: u64) -> bool {
        debug_assert!(self.accepts(dtype), "{self:?} of {dtype}");
        match dtype.kind() {
            Kind::Float => self.holds(float_value(dtype, a), float_value(dtype, b)),
            Kind::Signed => self.holds(sign_extend(dtype, a), sign_extend(dtype, b)),
            _ => self.holds(a, b),
        }
    }

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Comparison::Eq => a == b,
            Comparison::Ne => a != b,
            Comparison::Lt => a < b,
            Comparison::Le => a <= b,
        }
    }
}

/// Whether `dtype` is `Float32` or `Float64`.
#[inline]
pub fn is_computable_float(dtype: DType) -> bool {
    matches!(dtype, DType::Float32 | DType::Float64)
}

/// `a * b + c` with one rounding.
#[inline(always)]
pub fn fma(dtype: DType, a: u64, b: u64, c: u64) -> u64 {
    if dtype == DType::Float32 {
        let [a, b, c] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
        a.mul_add(b, c).to_bits().into()
    } else {
        f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits()
    }
}

/// Whether kernels may convert between these in one instruction: any two real dtypes, except that
/// `Float16` converts only to and from `Float32`, `BFloat16` not at all, and nothing to `Bool`.
pub fn converts(from: DType, to: DType) -> bool {
    match (from, to) {
        (DType::Float16, DType::Float32) | (DType::Float32, DType::Float16) => true,
        _ => to != DType::Bool && [from, to].iter().all(|d| !d.is_half() && !d.is_complex()),
    }
}

/// Converts between real dtypes: integers wrap and floats round once, to nearest even.
///
/// A float outside an integer's range saturates here, but is an arbitrary value in a kernel.
#[inline(always)]
pub fn convert(from: DType, to: DType, bits: u64) -> u64 {
    if !from.is_float() {
        let wide: i128 =
            if from.is_signed() { sign_extend(from, bits).into() } else { bits.into() };
        return match to {
            DType::Bool => u64::from(bits != 0),
            DType::Float32 => (wide as f32).to_bits().into(),
            // Rounding to `f64` first would round twice, so its last 12 bits only mark the next.
            DType::BFloat16 if wide.unsigned_abs() >> 53 != 0 => {
                float_bits(to, ((wide | ((wide & 0xfff) + 0xfff)) & !0xfff) as f64)
            }
            _ if to.is_float() => float_bits(to, wide as f64),
            _ => truncate(to, wide as u64),
        };
    }
    let value = float_value(from, bits);
    let spare = 64 - to.bits();
    match to.kind() {
        Kind::Bool => u64::from(value != 0.0),
        Kind::Unsigned => (value as u64).min(u64::MAX >> spare),
        Kind::Signed => {
            truncate(to, (value as i64).clamp(i64::MIN >> spare, i64::MAX >> spare) as u64)
        }
        _ => float_bits(to, value),
    }
}

/// The value of a real float's bits.
#[inline(always)]
pub fn float_value(dtype: DType, bits: u64) -> f64 {
    match dtype {
        DType::Float16 => f16::from_bits(bits as u16).to_f64(),
        DType::BFloat16 => bf16::from_bits(bits as u16).to_f64(),
        DType::Float32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the real float nearest to `value`.
#[inline(always)]
pub fn float_bits(dtype: DType, value: f64) -> u64 {
    match dtype {
        DType::Float16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        DType::BFloat16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
        DType::Float32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// Narrows so that a second, coarser rounding gives what one rounding would have.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// Clears the bits that `dtype` does not have.
#[inline(always)]
pub fn truncate(dtype: DType, bits: u64) -> u64 {
    if dtype == DType::Bool { bits & 1 } else { bits & (u64::MAX >> (64 - dtype.bits())) }
}

/// The value of a signed integer's bits.
#[inline(always)]
pub fn sign_extend(dtype: DType, bits: u64) -> i64 {
    let spare = 64 - dtype.bits();
    (bits << spare) as i64 >> spare
}

/// Reads a value in native byte order from the start of `bytes`.
#[inline]
pub fn read(dtype: DType, bytes: &[u8]) -> u64 {
    fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
        *bytes.first_chunk().expect("a whole element")
    }
    match dtype.size() {
        1 if dtype == DType::Bool => u64::from(bytes[0] != 0),
        1 => bytes[0].into(),
        2 => u16::from_ne_bytes(first(bytes)).into(),
        4 => u32::from_ne_bytes(first(bytes)).into(),
        _ => u64::from_ne_bytes(first(bytes)),
    }
}

/// Writes a value in native byte order to the start of `bytes`.
#[inline]
pub fn write(dtype: DType, bits: u64, bytes: &mut [u8]) {
    match dtype.size() {
        1 => bytes[0] = bits as u8,
        2 => bytes[..2].copy_from_slice(&(bits as u16).to_ne_bytes()),
        4 => bytes[..4].copy_from_slice(&(bits as u32).to_ne_bytes()),
        _ => bytes[..8].copy_from_slice(&bits.to_ne_bytes()),
    }
}
