//! The logistic function and its inverse.

use crate::Machine;
use crate::exp::exp;
use crate::format::two_to;
use crate::log::log1p;
use crate::num::Num;
use std::f64::consts::LN_2;

/// The exponential is never above 1, so it cannot overflow before the result underflows.
pub fn expit<M: Machine>(x: Num<M>) -> Num<M> {
    let small = exp(-x.abs());
    x.lt(0.0).select(small, 1.0) / (small + 1.0)
}

/// As `log1p` of the odds less 1, which does not cancel near a half.
pub fn logit<M: Machine>(p: Num<M>) -> Num<M> {
    let lesser = (1.0 - p).min(p) + 0.0;
    // The odds against a subnormal would overflow.
    let is_subnormal = lesser.abs().lt(p.min_normal());
    let divisor = lesser.unless(is_subnormal, lesser * two_to(64));
    let size =
        log1p(lesser.fma(-2.0, 1.0) / divisor) + is_subnormal.select(p.like(64.0 * LN_2), 0.0);
    size.unless(p.lt(0.5), -size)
}
