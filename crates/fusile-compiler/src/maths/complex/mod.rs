//! Operations on complex numbers.

use super::Machine;
use super::num::Num;
use fusile_ir::Elementwise::{self, *};

/// The real and imaginary parts.
pub type Parts<'m, M> = [Num<'m, M>; 2];

/// The operations that take one complex number to a real or a bool.
pub fn measure<M: Machine>(op: Elementwise, [x, y]: Parts<M>) -> Num<M> {
    match op {
        Real => x,
        Imag => y,
        IsNan => x.is_nan() | y.is_nan(),
        IsInf => x.is_infinite() | y.is_infinite(),
        IsFinite => x.is_finite() & y.is_finite(),
        _ => todo!("{op:?} of a complex number"),
    }
}

pub fn unary<M: Machine>(op: Elementwise, z: Parts<M>) -> Parts<M> {
    let [x, y] = z;
    match op {
        Negative => [-x, -y],
        Conj => [x, -y],
        Round => z.map(Num::round),
        _ => todo!("{op:?} of a complex number"),
    }
}

pub fn binary<'m, M: Machine>(op: Elementwise, z: Parts<'m, M>, w: Parts<'m, M>) -> Parts<'m, M> {
    match op {
        Add => [z[0] + w[0], z[1] + w[1]],
        Subtract => [z[0] - w[0], z[1] - w[1]],
        Multiply => multiply(z, w),
        Divide => divide(z, w),
        Maximum => select(measure(IsNan, z) | compare(LessEqual, w, z), z, w),
        Minimum => select(measure(IsNan, z) | compare(LessEqual, z, w), z, w),
        _ => todo!("{op:?} of complex numbers"),
    }
}

/// NumPy's order: by real part, then imaginary. A NaN in any part leaves the two unordered.
pub fn compare<'m, M: Machine>(
    op: Elementwise,
    [a, b]: Parts<'m, M>,
    [c, d]: Parts<'m, M>,
) -> Num<'m, M> {
    let decided_by_real = || a.lt(c) & b.eq(b) & d.eq(d);
    match op {
        Equal => a.eq(c) & b.eq(d),
        NotEqual => a.ne(c) | b.ne(d),
        Less => decided_by_real() | (a.eq(c) & b.lt(d)),
        LessEqual => decided_by_real() | (a.eq(c) & b.le(d)),
        _ => unreachable!("{op:?} is not a comparison"),
    }
}

pub fn select<'m, M: Machine>(
    condition: Num<'m, M>,
    then: Parts<'m, M>,
    otherwise: Parts<'m, M>,
) -> Parts<'m, M> {
    [0, 1].map(|part| condition.select(then[part], otherwise[part]))
}

fn multiply<'m, M: Machine>([a, b]: Parts<'m, M>, [c, d]: Parts<'m, M>) -> Parts<'m, M> {
    [a * c - b * d, a * d + b * c]
}

/// Smith's method, rounding where NumPy does.
fn divide<'m, M: Machine>([a, b]: Parts<'m, M>, [c, d]: Parts<'m, M>) -> Parts<'m, M> {
    let mostly_real = c.abs().ge(d.abs());
    let [major, minor] = select(mostly_real, [c, d], [d, c]);
    let ratio = minor / major;
    let scale = 1.0 / (major + minor * ratio);
    let scaled =
        select(mostly_real, [a + b * ratio, b - a * ratio], [a * ratio + b, b * ratio - a]);
    let by_zero = [a, b].map(|part| part * f64::INFINITY);
    select(c.eq(0.0) & d.eq(0.0), by_zero, scaled.map(|part| part * scale))
}
