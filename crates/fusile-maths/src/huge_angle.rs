//! Payne and Hanek's reduction of angles of any size.
//!
//! An angle is `m 2^e` for an integer `m`. In `m 2^e / π` modulo 2, the bits of 1/π before the
//! `e`th add only even integers, and those far after it add nothing that shows. So `m` is multiplied
//! by a window of those bits in wrapping integer arithmetic. No float comes closer to a multiple of
//! π/2 than 2^-30 (`f32`) or 2^-61 (`f64`), so products of 64 and 128 bits leave enough.

use super::Machine;
use super::coefficients::{INVERSE_PI, PI};
use super::format::two_to;
use super::num::Num;
use super::pair::Pair;
use fusile_ir::DType::{Float32, Int64, UInt64};

/// The `r` within π/2 of 0 for which `sin(r) = sin(x + phase π)`. The phase is 0, or else ½ with a
/// positive `x`.
pub fn reduce_by_pi<'m, M: Machine>(x: Num<'m, M>, phase: Num<'m, M>) -> Num<'m, M> {
    let [high, low] = over_pi(x, 0);
    let [r, parity] = nearest(x, [high + (phase.ne(0.0).convert(UInt64) << 62), low]);
    r.flip_sign(parity)
}

/// `x - n π/2` for the nearest `n`, and the parity of `n` as a sign bit.
pub fn reduce_by_half_pi<M: Machine>(x: Num<M>) -> [Num<M>; 2] {
    let [r, parity] = nearest(x, over_pi(x, 1));
    [r * 0.5, parity]
}

/// `2^doublings |x| / π` modulo 2, in two words of fixed point whose top bit is the units.
fn over_pi<M: Machine>(x: Num<M>, doublings: i64) -> [Num<M>; 2] {
    let digits = x.fraction_bits();
    let m = (x.fraction_field() | (1 << digits)).convert(UInt64);
    let biased = (x.abs().bits() >> digits).convert(Int64);
    let position = (biased + (63 + doublings - x.bias() - digits)).max(0).bits();
    let (first, offset) = ((position >> 6).signed(), position & 63);
    let word = |i: i64| x.with(x.machine.lookup(&INVERSE_PI, (first + i).value));
    let window = |i| (word(i) << offset) | ((word(i + 1) >> 1) >> (offset ^ 63));
    if x.dtype() == Float32 {
        return [m * window(0) + ((m * (window(1) >> 32)) >> 32), m.like(0)];
    }
    let middle = m * window(1);
    let low = middle + multiply_high(m, window(2));
    [m * window(0) + multiply_high(m, window(1)) + low.lt(middle).convert(UInt64), low]
}

/// The upper word of a product.
fn multiply_high<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    const HALF: i64 = 0xffff_ffff;
    let [[a_high, a_low], [b_high, b_low]] = [a, b].map(|word| [word >> 32, word & HALF]);
    let first = a_high * b_low + ((a_low * b_low) >> 32);
    let second = a_low * b_high + (first & HALF);
    a_high * b_high + (first >> 32) + (second >> 32)
}

/// π times the distance from a fixed-point number to the nearest integer, with the sign of `x`
/// applied, and that integer's parity as a sign bit.
fn nearest<'m, M: Machine>(x: Num<'m, M>, [high, low]: [Num<'m, M>; 2]) -> [Num<'m, M>; 2] {
    let unsigned = x.bits().dtype();
    let high = high + (1 << 62);
    let parity = (high >> 63).convert(unsigned) << i64::from(unsigned.bits() - 1);

    // Three pieces of the fraction, each short enough to convert exactly.
    let width = x.by_width(21, 42);
    let pieces = if x.dtype() == Float32 {
        [high >> 42, high >> 21, high]
    } else {
        [high >> 21, (high << 21) | (low >> 43), low >> 1]
    };
    let [first, second, third] = [1, 2, 3].map(|place| {
        let piece = (pieces[place as usize - 1] & ((1 << width) - 1)).convert(unsigned);
        piece.small_integer_to_float(0.0) * two_to(-width * place)
    });
    let distance = Pair::ordered_sum(first - 0.5, second).plus_low(third);
    let r = (distance * Pair::constant(&PI, x)).rounded();
    let nan_if_infinite = x * 0.0;
    [r.times_sign_of(x) + nan_if_infinite, parity]
}
