//! Conversions between real dtypes.

use super::Machine;
use super::format::two_to;
use super::num::Num;
use fusile_ir::DType::{self, *};

/// Integers wrap, floats round once, and a float saturates as an integer, with NaN giving 0.
pub fn cast<M: Machine>(x: Num<M>, to: DType) -> Num<M> {
    let from = x.dtype();
    match to {
        _ if from == to => x,
        _ if from.is_half() => cast(widen(x), to),
        Bool => x.ne(x.constant(from, 0)),
        Float16 | BFloat16 if from == Float64 => narrow(round_to_odd(x), to),
        // An integer that `f32` rounds is far past the greatest `Float16`.
        BFloat16 if from.is_integer() && from.size() > 2 => narrow(integer_to_odd(x), to),
        Float16 | BFloat16 => narrow(x.convert(Float32), to),
        _ if from.is_float() && to.is_integer() => saturate(x, to),
        _ => x.convert(to),
    }
}

fn saturate<M: Machine>(x: Num<M>, to: DType) -> Num<M> {
    let digits = i64::from(to.bits()) - i64::from(to.is_signed());
    let past_max = two_to(digits);
    let above_min =
        if to.is_signed() { x.unless(x.is_nan(), 0.0).max(-past_max) } else { x.max(0.0) };
    if digits <= x.fraction_bits() {
        return above_min.min(past_max - 1.0).convert(to);
    }
    let last_in_range = past_max - two_to(digits - x.fraction_bits() - 1);
    let max = (u64::MAX >> (64 - digits)) as i64;
    above_min.min(last_in_range).convert(to).unless(x.ge(past_max), max)
}

/// Narrows `f64` to `f32` so that a second, coarser rounding gives what one rounding would have.
fn round_to_odd<M: Machine>(x: Num<M>) -> Num<M> {
    let nearest = x.convert(Float32);
    let back = nearest.convert(Float64);
    let toward_zero = nearest.bits() - back.abs().gt(x.abs()).convert(UInt32);
    (toward_zero | back.ne(x).convert(UInt32)).float()
}

/// The same for an integer: the bits that `f32` has no room for only mark the last that it keeps.
fn integer_to_odd<M: Machine>(x: Num<M>) -> Num<M> {
    let magnitude = if x.dtype().is_signed() { x.max(-x).bits() } else { x };
    let exponent = (magnitude.convert(Float32).signed() >> 23) - 127;
    let lost = (magnitude.like(1) << (exponent - 23).max(0).convert(magnitude.dtype())) - 1;
    let odd = ((magnitude | ((magnitude & lost) + lost)) & !lost).convert(Float32);
    odd.unless(x.lt(0), -odd)
}

/// How much greater the bias of `f32` is than that of `Float16`, in `f32`'s exponent field.
const REBIAS: i64 = (127 - 15) << 23;

/// A half float as `f32`, exactly. Any other dtype is left alone.
pub fn widen<M: Machine>(x: Num<M>) -> Num<M> {
    match x.dtype() {
        BFloat16 => (x.bits().convert(UInt32) << 16).float(),
        Float16 if x.machine.abilities().converts_float16 => x.convert(Float32),
        Float16 => decode_float16(x),
        _ => x,
    }
}

/// Rounds `f32` to a half float, ties to even.
fn narrow<M: Machine>(x: Num<M>, to: DType) -> Num<M> {
    match to {
        Float16 if x.machine.abilities().converts_float16 => x.convert(to),
        Float16 => encode_float16(x),
        _ => {
            let quiet_nan = (x.bits() >> 16) | 0x40;
            round_off(x.bits(), 16).unless(x.is_nan(), quiet_nan).convert(UInt16).bitcast(to)
        }
    }
}

fn decode_float16<M: Machine>(x: Num<M>) -> Num<M> {
    let bits = x.bits().convert(Int32);
    let magnitude = bits & 0x7fff;
    let normal = (magnitude << 13) + REBIAS;
    let wide = normal.unless(magnitude.ge(0x7c00), normal + REBIAS);
    let wide = wide.unless(magnitude.gt(0x7c00), wide | (1 << 22)).float();
    let wide = wide.unless(magnitude.lt(0x400), magnitude.convert(Float32) * two_to(-24));
    wide.times_sign_of(bits << 16)
}

fn encode_float16<M: Machine>(x: Num<M>) -> Num<M> {
    let magnitude = x.abs();
    // The spacing of floats above one half is that of subnormal halves.
    let subnormal = (magnitude + 0.5).bits() - x.like(0.5).bits();
    let half = round_off(magnitude.bits() - REBIAS, 13)
        .unless(magnitude.lt(two_to(-14)), subnormal)
        .unless(magnitude.ge(two_to(16)), 0x7c00)
        .unless(x.is_nan(), ((x.bits() >> 13) & 0x3ff) | 0x7e00);
    (half | (x.sign_bit() >> 16)).convert(UInt16).bitcast(Float16)
}

/// Shifts out the low `count` bits, rounding to nearest even.
fn round_off<M: Machine>(bits: Num<M>, count: i64) -> Num<M> {
    (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Direct, Word};

    #[test]
    fn float16_by_integer_operations_has_the_bits_of_a_conversion() {
        for bits in 0..1 << 16 {
            let half = Num { machine: &Direct, value: Word(Float16, bits) };
            let wide = half.convert(Float32);
            assert_eq!(decode_float16(half).value.1, wide.value.1, "{bits:#x}");
            // Either side of this half and of the tie above it, then anywhere in `f32`.
            let tie = (wide + (half.bits() + 1).float().convert(Float32)) * 0.5;
            let anywhere = (half.bits().convert(UInt32) << 16).float();
            for x in [wide, tie, anywhere] {
                for x in [-1, 0, 1].map(|step| (x.bits() + step).float()) {
                    assert_eq!(encode_float16(x).value.1, x.convert(Float16).value.1, "{bits:#x}");
                }
            }
        }
    }
}
