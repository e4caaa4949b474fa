//! The complex square root.

use super::{Parts, select};
use crate::Machine;
use crate::format::INFINITY;
use crate::pow::scale_for_squaring;

/// The larger part is `√((|x| + |z|) / 2)`, and the other follows from `2 re im = y`.
pub fn sqrt<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let scale = scale_for_squaring(x.abs().max(y.abs()));
    let (a, b) = (x.abs() * scale, y * scale);
    let modulus = a.fma(a, b * b).sqrt();
    // The scale is an even power of two, so halving its exponent and negating gives `1 / √scale`.
    let one = x.like(1.0).bits();
    let unscale = (one + (one >> 1) - (scale.bits() >> 1)).float();
    let larger = (((a + modulus) * 0.5).sqrt() * unscale).unless(x.is_infinite(), INFINITY);
    let smaller = (y.abs() / (larger + larger)).unless(larger.eq(0.0), 0.0);
    let [re, im] = select(x.lt(0.0), [smaller, larger], [larger, smaller]);
    select(y.is_infinite(), [y.abs(), y], [re, im.copysign(y)])
}
