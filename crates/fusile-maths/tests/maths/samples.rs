//! Seeded arguments that cover the whole domain and crowd the hard spots.

use crate::rounded;
use fastrand::Rng;
use fusile_ir::{DType, Scalar};
use std::f64::consts::FRAC_PI_2;

/// Any bits at all.
pub fn any_bits(rng: &mut Rng, dtype: DType) -> Scalar {
    Scalar::from_parts(dtype, [rng.u64(..), rng.u64(..)])
}

/// A finite float of `dtype`.
pub fn float(rng: &mut Rng, dtype: DType) -> f64 {
    let digits = if dtype == DType::Float32 { 24.0 } else { 53.0 };
    let magnitude = match rng.u8(..8) {
        0 | 1 => any_bits(rng, dtype).re(),
        2 => rng.f64(),
        3 => 4.0 * rng.f64(),
        4 => (-8.0 + 18.0 * rng.f64()).exp2(),
        5 => (40.0 * rng.f64()).exp2(),
        6 => 1.0 + sign(rng) * (-digits * rng.f64()).exp2(),
        _ => (40.0 * rng.f64().powi(2)).exp2().round() * FRAC_PI_2,
    };
    let x = rounded(dtype, sign(rng) * magnitude);
    if x.is_finite() { x } else { float(rng, dtype) }
}

/// A base and an exponent whose power lies anywhere from underflow to overflow.
pub fn power(rng: &mut Rng, dtype: DType) -> [f64; 2] {
    let range = if dtype == DType::Float32 { 105.0 } else { 750.0 };
    let x = float(rng, dtype);
    let y = sign(rng) * rng.f64() * range / x.abs().ln();
    let y = rounded(dtype, if x < 0.0 { y.round() } else { y });
    if y.is_finite() { [x, y] } else { power(rng, dtype) }
}

/// Two floats: unrelated, of like size, or on the unit circle.
pub fn point(rng: &mut Rng, dtype: DType) -> [f64; 2] {
    let x = float(rng, dtype);
    let point = match rng.u8(..8) {
        0 => [x.cos(), x.sin()],
        1..=3 => [x, x * sign(rng) * rng.f64()],
        _ => [x, float(rng, dtype)],
    };
    let [x, y] = point.map(|part| rounded(dtype, part));
    if rng.bool() { [x, y] } else { [y, x] }
}

/// The values at which functions have rules of their own, in both signs.
pub fn landmarks(dtype: DType) -> Vec<f64> {
    let limits = if dtype == DType::Float32 {
        [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX].map(f64::from)
    } else {
        [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX]
    };
    let magnitudes = [0.0, 0.5, 1.0, 2.0, 3.0, 2.5, 1000.0, f64::INFINITY, f64::NAN];
    magnitudes.into_iter().chain(limits).flat_map(|x| [x, -x]).collect()
}

fn sign(rng: &mut Rng) -> f64 {
    if rng.bool() { 1.0 } else { -1.0 }
}
