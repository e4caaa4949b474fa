//! Elementwise functions with a signature of their own: a setting, or two results.

use super::{Function, apply};
use crate::{Array, DType, IntoOperand, Kind, Result, bf16, f16, try_where};
use fusile_ir::Elementwise;

impl Array {
    fallible! {
        /// Each element rounded to so many `decimals`, with ties going to the even one. A negative
        /// count rounds to tens, hundreds and so on.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![0.125, 2.71].around(2), array![0.12, 2.71]);
        /// assert_eq!(array![149, 250].around(-2), array![100, 200]);
        /// ```
        fn around / try_around(&self, decimals: i32) -> Array = around(self, decimals);
        /// The fractional and the whole part of each real element, both with its sign.
        fn modf / try_modf(&self) -> (Array, Array) = modf(self);
        /// The argument of each complex number, in radians.
        fn angle / try_angle(&self) -> Array = angle(self);
        /// The elements with `nan` for NaN, and `high` and `low` for the infinities. Those are by
        /// default the dtype's greatest and least finite values.
        ///
        /// ```
        /// # use fusile::array;
        /// let x = array![f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        /// assert_eq!(x.nan_to_num(0, None::<f32>, Some(-1)), array![0.0, f32::MAX, -1.0]);
        /// ```
        fn nan_to_num / try_nan_to_num(
            &self, nan: impl IntoOperand, high: Option<impl IntoOperand>, low: Option<impl IntoOperand>
        ) -> Array = nan_to_num(self, nan, high, low);
    }
}

/// `function` of `x`, or of each of its parts if it is complex.
pub(crate) fn by_parts(x: &Array, function: impl Fn(&Array) -> Result<Array>) -> Result<Array> {
    if !x.dtype().is_complex() {
        return function(x);
    }
    let parts = [function(&x.real())?.into(), function(&x.imag())?.into()];
    apply(Function::Core(Elementwise::Complex), &parts)
}

fn around(x: &Array, decimals: i32) -> Result<Array> {
    let dtype = x.dtype();
    if decimals == 0 || decimals > 0 && dtype.is_integer() {
        return Ok(x.round());
    }
    if dtype == DType::Bool || decimals.unsigned_abs() > f64::MAX_10_EXP.unsigned_abs() {
        fail!(Value, "around: {dtype} cannot be rounded to {decimals} decimals");
    }
    let scale = 10f64.powf(decimals.abs().into());
    by_parts(x, |x| {
        let rounded = match decimals > 0 {
            true => x.try_mul(scale)?.round().try_div(scale)?,
            false => x.try_div(scale)?.round().try_mul(scale)?,
        };
        Ok(rounded.astype(x.dtype()))
    })
}

fn modf(x: &Array) -> Result<(Array, Array)> {
    if x.dtype().is_complex() {
        fail!(
            Type,
            "modf: not defined on {}. Apply it to the real and imaginary parts.",
            x.dtype()
        );
    }
    let x = if x.dtype().is_float() { x } else { &x.astype(x.dtype().promote(DType::Float16)) };
    let whole = x.try_trunc()?;
    Ok((try_where(x.isinf(), 0, x.try_sub(&whole)?)?.try_copysign(x)?, whole))
}

fn angle(z: &Array) -> Result<Array> {
    let imaginary = if z.dtype().is_complex() { z.imag().into() } else { 0.operand() };
    apply(Function::Core(Elementwise::Atan2), &[imaginary, z.real().into()])
}

fn nan_to_num(
    x: &Array,
    nan: impl IntoOperand,
    high: Option<impl IntoOperand>,
    low: Option<impl IntoOperand>,
) -> Result<Array> {
    if x.dtype().kind() < Kind::Float {
        return Ok(x.clone());
    }
    let greatest = match x.dtype().real() {
        DType::Float16 => f16::MAX.into(),
        DType::BFloat16 => bf16::MAX.into(),
        DType::Float32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    let least = -greatest;
    let high = high.as_ref().map_or(greatest.operand(), IntoOperand::operand);
    let low = low.as_ref().map_or(least.operand(), IntoOperand::operand);
    by_parts(x, |x| {
        let finite = try_where(x.try_isposinf()?, high.operand(), x)?;
        let finite = try_where(x.try_isneginf()?, low.operand(), finite)?;
        Ok(try_where(x.isnan(), nan.operand(), finite)?.astype(x.dtype()))
    })
}
