//! Multiply-add with one rounding, from operations that each round.
//!
//! After Boldo and Melquiond, "Emulation of a FMA and correctly-rounded sums" (2008): the small parts
//! of the exact result are added with rounding to odd, which cannot make or break a tie later.

use super::scale::{compose, decompose};
use crate::Machine;
use crate::format::two_to;
use crate::num::Num;
use crate::pair::Pair;
use fusile_ir::DType::{Float32, Float64};

/// `a * b + c`. It is long, and a polynomial has many, so it is a subroutine.
pub fn fma<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>, c: Num<'m, M>) -> Num<'m, M> {
    a.with(a.machine.outline("fma", [a.value, b.value, c.value], |machine, operands| {
        let [a, b, c] = operands.map(|value| Num { machine, value });
        let can_widen = a.dtype() == Float32 && machine.abilities().has_float64;
        if can_widen { through_float64(a, b, c) } else { scaled(a, b, c) }.value
    }))
}

fn through_float64<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>, c: Num<'m, M>) -> Num<'m, M> {
    let [a, b, c] = [a, b, c].map(|x| x.convert(Float64));
    sum_to_odd(a * b, c).convert(Float32)
}

fn scaled<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>, c: Num<'m, M>) -> Num<'m, M> {
    let [[x, x_exponent], [y, y_exponent], [z, z_exponent]] = [a, b, c].map(decompose);
    let (exponent, precision) = (x_exponent + y_exponent, a.fraction_bits() + 1);
    // An addend far below the product's last bit tells only by its sign.
    let lead = (z_exponent - exponent).max(-2 * precision - 4);
    let product = product(x, y);
    let large = Pair::sum(product.high, z * (lead + a.bias()).as_exponent());
    let total = Pair::sum(large.high, sum_to_odd(large.low, product.low));

    let are_factors_finite = a.is_finite() & b.is_finite();
    compose(total.high, total.low, exponent)
        .unless(total.high.eq(0.0), 0.0)
        .unless(lead.gt(precision + 3) | !c.is_finite(), c)
        .unless(c.eq(0.0), a * b)
        .unless(a.eq(0.0) | b.eq(0.0) | !are_factors_finite, a * b + c)
}

/// Dekker's exact product, from halves whose products need no rounding.
fn product<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Pair<'m, M> {
    let [[a_high, a_low], [b_high, b_low]] = [a, b].map(|x| {
        let raised = x * (two_to(x.by_width(12, 27)) + 1.0);
        let high = raised - (raised - x);
        [high, x - high]
    });
    let high = a * b;
    Pair { high, low: (a_high * b_high - high) + a_high * b_low + a_low * b_high + a_low * b_low }
}

/// `a + b` if that is exact, and otherwise whichever of its neighbours has an odd last bit.
fn sum_to_odd<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let Pair { high, low } = Pair::sum(a, b);
    let flag = |condition: Num<'m, M>| condition.convert(high.bits().dtype());
    let toward_zero = high.bits() - flag(low.times_sign_of(high).lt(0.0));
    (toward_zero | flag(low.abs().gt(0.0))).float()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Direct, Word};
    use fusile_ir::primitive::{float_bits, float_value, truncate};

    #[test]
    fn it_has_the_bits_of_a_fused_multiply_add() {
        let rng = &mut fastrand::Rng::with_seed(3);
        for dtype in [Float32, Float64] {
            let num = |bits| Num { machine: &Direct, value: Word(dtype, truncate(dtype, bits)) };
            let special = [0.0, 1.0, f64::INFINITY, f64::NAN].map(|x| float_bits(dtype, x));
            let exponent_field = special[2];
            for _ in 0..200_000 {
                // Long runs of equal bits make ties, and put exponents at their ends.
                let [a, b, c] = [(); 3].map(|()| {
                    let (any, few) =
                        (rng.u64(..), rng.u64(..) & rng.u64(..) & rng.u64(..) & rng.u64(..));
                    let sign = any & 1 << (dtype.bits() - 1);
                    let moderate = few & !exponent_field | special[1];
                    let mixed = few | any & exponent_field;
                    num([any, few, !few, moderate, mixed, special[rng.usize(..4)]][rng.usize(..6)]
                        ^ sign)
                });
                let cancelling = ((-(a * b)).bits() + rng.i64(-2..3)).float();
                let overlapping = c.significand() * (a * b).binade() * two_to(rng.i64(-110..60));
                for c in [c, cancelling, overlapping] {
                    let value = |x: Num<Direct>| float_value(dtype, x.value.1);
                    let exact = value(a.fma(b, c));
                    for got in [fma(a, b, c), scaled(a, b, c)].map(value) {
                        let is_same =
                            got.to_bits() == exact.to_bits() || got.is_nan() && exact.is_nan();
                        assert!(is_same, "{:?}: {exact:e}, not {got:e}", [a, b, c].map(value));
                    }
                }
            }
        }
    }
}
