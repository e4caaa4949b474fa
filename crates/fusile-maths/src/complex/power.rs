//! Complex powers and signs.

use super::{Parts, divide, exponential, inverse, multiply, select};
use crate::Machine;
use crate::format::NAN;
use crate::log::log;
use crate::num::{Num, repeat};
use crate::pow::scale_for_squaring;
use fusile_ir::DType::Int32;

/// `z / |z|`. As in NumPy, it is 0 at 0, and a lone infinite part gives its axis.
pub fn sign<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let scale = scale_for_squaring(x.abs().max(y.abs()));
    let (a, b) = (x * scale, y * scale);
    let modulus = a.fma(a, b * b).sqrt();
    let on_axis =
        [x, y].map(|part| part.is_infinite().select(x.like(1.0).times_sign_of(part), 0.0));
    let known = (x.is_infinite() ^ y.is_infinite()) | modulus.eq(0.0);
    select(known, on_axis, [a / modulus, b / modulus])
}

/// As NumPy: small whole powers by multiplication, and the rest as `exp(w log(z))`.
pub fn pow<'m, M: Machine>(z: Parts<'m, M>, w: Parts<'m, M>) -> Parts<'m, M> {
    let [u, v] = w;
    let [zero, one] = [0.0, 1.0].map(|re| [u.like(re), u.like(0.0)]);
    let whole = v.eq(0.0) & u.trunc().eq(u) & u.abs().lt(100.0);
    let product = whole_power(z, whole.select(u.abs(), 0.0).convert(Int32));
    let power = select(
        whole,
        select(u.lt(0.0), divide(one, product), product),
        exponential::exp(multiply(w, inverse::log(z, log, 1.0))),
    );
    let of_zero = select(u.gt(0.0), zero, [u.like(NAN); 2]);
    select(u.eq(0.0) & v.eq(0.0), one, select(z[0].eq(0.0) & z[1].eq(0.0), of_zero, power))
}

/// `z^n` for a positive `n`. It never multiplies by 1, which would turn an infinite part into NaN.
fn whole_power<'m, M: Machine>([x, y]: Parts<'m, M>, n: Num<'m, M>) -> Parts<'m, M> {
    let [re, im, ..] = repeat(
        [x, y, x, y, n - 1],
        |[.., rest]| rest.gt(0),
        |[re, im, x, y, rest]| {
            let [re, im] = select((rest & 1).ne(0), multiply([re, im], [x, y]), [re, im]);
            let [x, y] = multiply([x, y], [x, y]);
            [re, im, x, y, rest >> 1]
        },
    );
    [re, im]
}
