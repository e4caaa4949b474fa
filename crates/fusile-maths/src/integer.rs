//! Operations on integers and bools. None of them traps.

use super::Machine;
use super::num::{Num, patch, repeat};
use fusile_ir::DType::*;
use fusile_ir::Elementwise::{self, *};
use fusile_ir::primitive::Unary;

pub fn unary<M: Machine>(op: Elementwise, x: Num<M>) -> Num<M> {
    match op {
        Abs if x.dtype().is_signed() => x.max(-x),
        Abs => x,
        Negative => -x,
        Sign if x.dtype().is_signed() => x.min(1).max(-1),
        Sign => x.min(1),
        Invert => !x,
        BitwiseCount => count_ones(magnitude(x)).convert(UInt8),
        _ => unreachable!("{op:?} of {}", x.dtype()),
    }
}

pub fn binary<'m, M: Machine>(op: Elementwise, a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let width = i64::from(a.dtype().bits());
    match op {
        Add | Maximum if a.dtype() == Bool => a | b,
        Multiply | Minimum if a.dtype() == Bool => a & b,
        Less if a.dtype() == Bool => !a & b,
        LessEqual if a.dtype() == Bool => !a | b,
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        FloorDivide => divide(a, b)[0],
        Remainder => divide(a, b)[1],
        Pow => power(a, b),
        Gcd => euclid(magnitude(a), magnitude(b)).bitcast(a.dtype()),
        Lcm => least_common_multiple(magnitude(a), magnitude(b)).bitcast(a.dtype()),
        Maximum => a.max(b),
        Minimum => a.min(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => b.bits().lt(width).select(a << b, 0),
        ShiftRight if a.dtype().is_signed() => a >> b.bits().min(width - 1).signed(),
        ShiftRight => b.lt(width).select(a >> b, 0),
        Equal => a.eq(b),
        NotEqual => a.ne(b),
        Less => a.lt(b),
        LessEqual => a.le(b),
        _ => unreachable!("{op:?} of {}", a.dtype()),
    }
}

/// The floored quotient and the remainder; both are 0 for a divisor of 0.
///
/// No vector unit divides integers, but all divide floats, which is exact enough while the operands
/// fit the significand.
fn divide<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> [Num<'m, M>; 2] {
    let (dtype, by_zero, abilities) = (a.dtype(), b.eq(0), a.machine.abilities());
    let (dividend, divisor) = (a.unless(by_zero, 0), b.unless(by_zero, 1));
    match dtype.size() {
        _ if abilities.divides_integers || !abilities.has_float64 => divide_wide(dividend, divisor),
        8 => divide_64(dividend, divisor),
        size => {
            let [x, y] = [a, divisor].map(|n| n.convert(if size == 4 { Float64 } else { Float32 }));
            // A divisor that stays the same is thus divided by only once, outside the loop.
            let reciprocal = (y.like(1.0) / y).unless(by_zero, 0.0);
            // This moves the fractions that can occur to either side of the floor, and clear of ties.
            let bias = (y.like(1.0).times_sign_of(y) - y) * 0.5;
            let rounded = (x + bias).fma(reciprocal, x.shifter());
            let quotient = rounded.bits().convert(dtype);
            [quotient, dividend - quotient * b]
        }
    }
}

fn divide_64<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> [Num<'m, M>; 2] {
    let shifter = a.constant(Float64, a.shifter().to_bits());
    let offset = shifter.bitcast(a.dtype());
    let [x, y] = [a, b].map(|n| (n + offset).float() - shifter);
    let quotient = (x / y).floor();
    let [quotient, remainder] =
        [quotient, (-quotient).fma(y, x)].map(|n| (n + shifter).bitcast(a.dtype()) - offset);
    let spread = if a.dtype().is_signed() { (a + (1 << 50)) | (b + (1 << 50)) } else { a | b };
    patch!(if (spread.bits() >> 51).ne(0) => divide_wide(a, b), else [quotient, remainder])
}

/// The floored quotient and the remainder of any integers, for a divisor that is not 0.
fn divide_wide<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> [Num<'m, M>; 2] {
    // Idle lanes may hold anything.
    let b = b.unless(b.eq(0), 1);
    if !a.dtype().is_signed() {
        let quotient = a / b;
        return [quotient, a - quotient * b];
    }
    let truncated = (a / b.unless(b.eq(-1), 1)).unless(b.eq(-1), -a);
    let remainder = a - truncated * b;
    let rounded_up = remainder.ne(0) & (remainder ^ b).lt(0);
    [truncated.unless(rounded_up, truncated - 1), remainder.unless(rounded_up, remainder + b)]
}

/// The absolute value as an unsigned integer, which holds that of the most negative one too.
fn magnitude<M: Machine>(x: Num<M>) -> Num<M> {
    unary(Abs, x).bits()
}

/// The greatest common divisor of unsigned integers.
fn euclid<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    repeat([a, b], |[_, b]| b.ne(0), |[a, b]| [b, divide(a, b)[1]])[0]
}

/// How many bits of an unsigned integer are set. The primitive counts 32 at a time.
fn count_ones<'m, M: Machine>(x: Num<'m, M>) -> Num<'m, M> {
    let count = |word: Num<'m, M>| word.convert(UInt32).unary(Unary::CountOnes);
    if x.dtype() == UInt64 { count(x) + count(x >> 32) } else { count(x) }
}

/// Of unsigned integers. Dividing first keeps a result that fits from overflowing on the way.
fn least_common_multiple<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    divide(a, euclid(a, b))[0] * b
}

/// By squaring. A negative power is truncated toward zero, which only 1 and -1 survive.
fn power<'m, M: Machine>(base: Num<'m, M>, exponent: Num<'m, M>) -> Num<'m, M> {
    let (mut start, mut exponent) = (base.like(1), exponent);
    if base.dtype().is_signed() {
        let negative = exponent.lt(0);
        start = start.unless(negative & base.ne(1) & base.ne(-1), 0);
        exponent = exponent.unless(negative, exponent & 1);
    }
    repeat(
        [start, base, exponent.bits()],
        |[_, _, exponent]| exponent.ne(0),
        |[product, square, exponent]| {
            [product.unless((exponent & 1).ne(0), product * square), square * square, exponent >> 1]
        },
    )[0]
}
