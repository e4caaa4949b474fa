//! Arrays that are formulas. They take no memory until something needs them stored.

use crate::device::placed;
use crate::elementwise::{Function, apply};
use crate::shape::{check_shape, shape_from};
use crate::{Array, DType, Element, Integers, IntoOperand, Kind, Number, Result, try_where};
use fusile_ir::{Elementwise, Scalar};
use fusile_runtime::Lazy;

impl Array {
    fallible! {
        /// An array of zeros.
        fn zeros / try_zeros(shape: impl Integers, dtype: DType) -> Array =
            placed(filled("zeros", shape, Scalar::from_i64(dtype, 0)));
        /// An array of ones.
        fn ones / try_ones(shape: impl Integers, dtype: DType) -> Array =
            placed(filled("ones", shape, Scalar::from_i64(dtype, 1)));
        /// An array with `value` everywhere, of `value`'s type.
        fn full / try_full(shape: impl Integers, value: impl Element) -> Array =
            placed(filled("full", shape, crate::convert::to_scalar(value)));
        /// The values from `start` up to but not including `stop`, `step` apart: `Int64` if all three
        /// are integers, and otherwise `Float64`.
        ///
        /// ```
        /// # use fusile::{Array, array};
        /// assert_eq!(Array::arange(0, 7, 3), array![0, 3, 6]);
        /// assert_eq!(Array::linspace(0, 1, 3), array![0.0, 0.5, 1.0]);
        /// ```
        fn arange / try_arange(start: impl Into<Number>, stop: impl Into<Number>, step: impl Into<Number>)
            -> Array = placed(arange([start.into(), stop.into(), step.into()], None));
        /// `count` evenly spaced values, the first `start` and the last `stop`.
        fn linspace / try_linspace(start: impl Into<Number>, stop: impl Into<Number>, count: usize)
            -> Array = placed(linspace([start.into(), stop.into()], count, true, None));
        /// The identity matrix.
        fn eye / try_eye(size: usize, dtype: DType) -> Array = placed(eye([size, size], 0, dtype));
    }
}

/// An array with `value` everywhere, and no device yet.
pub fn filled(operation: &str, shape: impl Integers, value: Scalar) -> Result<Array> {
    Ok(Array::splat(value, &shape_from(operation, &shape.list())?))
}

fn iota(operation: &str, len: usize) -> Result<Array> {
    check_shape(operation, &[len])?;
    Ok(Array::whole(Lazy::iota(len)))
}

/// `numpy.arange`. Like it, this rounds the first two values to `dtype` and steps by their difference.
pub fn arange(numbers: [Number; 3], dtype: Option<DType>) -> Result<Array> {
    let [start, stop, step] = numbers;
    let common = numbers.iter().fold(DType::Int64, |common, x| common.promote(x.default_dtype()));
    let dtype = dtype.unwrap_or(common);
    if common.is_complex() || dtype == DType::Bool {
        fail!(Type, "arange: needs real numbers, and a dtype other than bool");
    }
    if step.rounded().re == 0.0 {
        fail!(Value, "arange: the step cannot be zero");
    }
    let (len, next) = if common.is_integer() {
        let [start, stop, step] = numbers.map(Number::truncated);
        let ahead = (stop > start) == (step > 0);
        let len = if ahead { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
        (len.try_into().unwrap_or(usize::MAX), Number::Integer(start.saturating_add(step)))
    } else {
        let [from, to, by] = numbers.map(|number| number.rounded().re);
        let steps = (to - from) / by;
        if steps.is_nan() {
            fail!(Value, "arange: cannot count from {start} to {stop} in steps of {step}");
        }
        let underflowed = steps == 0.0 && to != from && steps.is_sign_positive();
        (steps.ceil() as usize + usize::from(underflowed), Number::Float(from + by))
    };
    let index = iota("arange", len)?;
    if len == 0 {
        return Ok(index.astype(dtype));
    }
    let first = start.to_scalar("arange", dtype)?;
    let second = if len > 1 { next.to_scalar("arange", dtype)? } else { first };
    if dtype.is_integer() {
        let [first, second] = [first, second].map(|value| value.parts()[0] as i64);
        let scaled = match second.wrapping_sub(first) {
            1 => index,
            step => index.try_mul(step)?,
        };
        return Ok(if first == 0 { scaled } else { scaled.try_add(first)? }.astype(dtype));
    }
    let work = dtype.real().promote(DType::Float32);
    let round = |value| Scalar::from_f64(work, value).re();
    let delta = round(second.re() - first.re());
    let mut values = index.astype(work).try_mul(delta)?.try_add(first.re())?;
    for (position, value) in [(0.0, first.re()), (1.0, second.re())] {
        if round(position * delta + first.re()).to_bits() != value.to_bits() {
            values = try_where(index.try_equal(position as i64)?, value, values)?;
        }
    }
    Ok(values.astype(dtype))
}

/// `numpy.linspace`.
pub fn linspace(
    ends: [Number; 2],
    count: usize,
    endpoint: bool,
    dtype: Option<DType>,
) -> Result<Array> {
    let index = iota("linspace", count)?;
    let intervals = count.saturating_sub(endpoint.into()).max(1) as f64;
    let ramp = |start: f64, stop: f64| {
        let (steps, length) = (index.astype(DType::Float64), stop - start);
        let offsets = match length / intervals {
            // A subnormal length must be divided last.
            0.0 => steps.try_div(intervals)?.try_mul(length)?,
            step => steps.try_mul(step)?,
        };
        let values = offsets.try_add(start)?;
        if endpoint && count > 1 {
            try_where(index.try_equal(count - 1)?, stop, values)
        } else {
            Ok(values)
        }
    };
    let [start, stop] = ends.map(Number::rounded);
    let mut values = ramp(start.re, stop.re)?;
    if ends.iter().any(|end| end.default_dtype().is_complex()) {
        let parts = [values.into(), ramp(start.im, stop.im)?.into()];
        values = apply(Function::Core(Elementwise::Complex), &parts)?;
    }
    Ok(match dtype {
        Some(dtype) if matches!(dtype.kind(), Kind::Signed | Kind::Unsigned) => {
            apply(Function::Core(Elementwise::Floor), &[values.operand()])?.astype(dtype)
        }
        Some(dtype) => values.astype(dtype),
        None => values,
    })
}

/// A matrix with ones on the diagonal that lies `offset` above the main one, and zeros elsewhere.
pub fn eye(shape: [usize; 2], offset: isize, dtype: DType) -> Result<Array> {
    check_shape("eye", &shape)?;
    let ones_at = match offset {
        0 => iota("eye", shape[0])?,
        _ => iota("eye", shape[0])?.try_add(offset.min(shape[1] as isize))?,
    };
    Ok(iota("eye", shape[1])?.try_equal(ones_at.try_expand_dims(1)?)?.astype(dtype))
}
