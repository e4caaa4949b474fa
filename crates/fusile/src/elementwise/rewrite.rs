//! Cheaper forms of powers and quotients, for a right operand that is a known scalar.
//!
//! Scalars reach kernels as arguments, so the compiler never sees their values: this is the last
//! place that can.

use super::{binary, constant};
use crate::{Kind, Result};
use fusile_ir::Elementwise::{self, Divide, FloorDivide, Multiply, Pow, PowHalves, Sqrt};
use fusile_ir::Scalar;
use fusile_runtime::Lazy;

/// NumPy has the same shortcuts from -1 to 2. The others err by under 3.5 ULP.
pub(super) fn power(base: Lazy, exponent: Lazy) -> Result<Lazy> {
    let Some(known) = exponent.known_scalar().filter(|known| known.im() == 0.0) else {
        return Ok(binary(Pow, &base, &exponent));
    };
    if base.dtype().kind() < Kind::Float && known.re() < 0.0 {
        fail!(Value, "pow: cannot raise integers to a negative power. Cast them to a float first.");
    }
    Ok(match known.re() {
        -1.0 => reciprocal(&base),
        0.0 => constant(base.dtype(), 1, base.shape()),
        0.5 => Lazy::elementwise(Sqrt, &[&base]),
        1.0 => base,
        2.0 => square(&base),
        3.0 => binary(Multiply, &square(&base), &base),
        4.0 => square(&square(&base)),
        n if base.dtype().is_float()
            && 2.0 * n.abs() <= Elementwise::MOST_HALVES.into()
            && (2.0 * n).fract() == 0.0 =>
        {
            Lazy::elementwise(PowHalves((2.0 * n) as i8), &[&base])
        }
        _ => binary(Pow, &base, &exponent),
    })
}

pub(super) fn square(x: &Lazy) -> Lazy {
    binary(Multiply, x, x)
}

/// `1 / x`, truncated toward zero for integers.
pub(super) fn reciprocal(x: &Lazy) -> Lazy {
    let number = |value| constant(x.dtype(), value, &[]);
    match x.dtype().kind() {
        Kind::Float | Kind::Complex => binary(Divide, &number(1), x),
        Kind::Signed => binary(Pow, x, &number(-1)),
        Kind::Bool | Kind::Unsigned => binary(FloorDivide, &number(1), x),
    }
}

pub(super) fn divide(dividend: &Lazy, divisor: &Lazy) -> Lazy {
    match divisor.known_scalar().and_then(exact_reciprocal) {
        Some(reciprocal) => binary(Multiply, dividend, &Lazy::scalar(reciprocal)),
        None => binary(Divide, dividend, divisor),
    }
}

/// `1 / x`, if `x` is a power of two and the reciprocal is normal. A product with it then has the
/// quotient's bits.
pub(super) fn exact_reciprocal(x: Scalar) -> Option<Scalar> {
    const FRACTION: u64 = (1 << (f64::MANTISSA_DIGITS - 1)) - 1;
    let (dtype, value) = (x.dtype(), x.re());
    if !dtype.is_float() || !value.is_normal() || value.to_bits() & FRACTION != 0 {
        return None;
    }
    let reciprocal = Scalar::from_f64(dtype, value.recip());
    // Halves are multiplied in `Float32`.
    let normal = if dtype.size() == 8 {
        value.recip().is_normal()
    } else {
        (value.recip() as f32).is_normal()
    };
    (normal && reciprocal.re() == value.recip()).then_some(reciprocal)
}
