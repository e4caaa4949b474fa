//! A running product of floats as scans that may be regrouped.
//!
//! Taken in order, a product that reaches zero or infinity stays there, and no group of its factors can
//! get there sooner. [`ScaledProd`] gives every product up to the first that is so. From there on only the
//! sign changes, unless a zero meets an infinity.

use super::builder::Array;
use fusile_ir::Elementwise::*;
use fusile_ir::Reduction::{Max, Min, Prod, ScaledProd};
use fusile_ir::{DType, Kind};

/// The longest line whose positions, doubled, fit the narrowest integers used.
const LONGEST: usize = 1 << 29;

/// Whether the lines of `shape` along `axis` are too few and too long for one thread each.
pub fn needs_regrouping(shape: &[usize], axis: usize, large: f64) -> bool {
    let (len, lines) = (shape[axis], shape.iter().product::<usize>() / shape[axis]);
    len as f64 >= large / 8.0 && len <= LONGEST && lines < len
}

pub fn running_product<'b, 'a>(x: Array<'b, 'a>, axis: usize) -> Array<'b, 'a> {
    let (product, [zero, infinity]) =
        (x.scan(ScaledProd, axis), [0.0, f64::INFINITY].map(|value| x.constant(value)));
    let vanishes = product.with(Equal, &[&zero]);
    let is_ordinary = product.map(IsFinite).with(And, &[&vanishes.map(Invert)]);

    // Scans share a kernel if their numbers have one size.
    let integer = Cast(DType::of(Kind::Signed, x.dtype.size()).expect("there is one of each size"));
    let doubled = x.positions(axis).map(integer);
    let ([one, never], doubled) = (
        [1.0, 2.0 * LONGEST as f64].map(|value| doubled.constant(value)),
        doubled.with(Add, &[&doubled]),
    );
    // Twice the position of the first product that is not ordinary, plus one if that is zero.
    let key = vanishes.map(integer).with(Add, &[&doubled]);
    let first = is_ordinary.with(Where, &[&never, &key]).scan(Min, axis);

    let magnitude = x.map(Abs);
    let [vanished, overflowed] =
        [(Max, zero), (Min, infinity)].map(|(op, stuck)| magnitude.scan(op, axis).times(&stuck));
    let stuck =
        first.with(And, &[&one]).with(Equal, &[&one]).with(Where, &[&vanished, &overflowed]);
    let sign = x.map(Signbit).with(Where, &[&one.constant(-1.0), &one]).scan(Prod, axis);
    first.with(Equal, &[&never]).with(Where, &[&product, &stuck.times(&sign.map(Cast(x.dtype)))])
}
