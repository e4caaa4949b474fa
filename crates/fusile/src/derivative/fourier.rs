//! The transposes of the Fourier and cosine transforms.

use super::arrays::Type;
use crate::{Array, where_};
use fusile_ir::{Fourier, Routine};
use fusile_runtime::Lazy;

/// The cotangent of the operand of a transform along `axis`, which has this type.
pub fn pull(kind: Fourier, axis: u8, (dtype, shape): Type, cotangent: Array) -> Array {
    let transform = |kind, lines: Array| {
        Array::whole(Lazy::call(Routine::Fourier(kind, axis), dtype, shape, &[&lines.value()]))
    };
    let (at, rank) = (usize::from(axis), shape.len());
    let [ours, theirs] = [shape[at], cotangent.shape()[at]];
    let frequencies = |len| {
        Array::whole(Lazy::iota(len)).viewed(|x| (1..rank - at).fold(x, |x, k| x.insert_axis(k)))
    };
    // Half a spectrum has one term for each pair of frequencies, but for those that are their own mirror images.
    let is_alone = |k: Array| k.equal(0) | (2 * k).equal(ours.max(theirs));
    let times_where = |mask: Array, factor: f64, x: Array| where_(mask, factor * &x, x);
    match kind {
        Fourier::Forward | Fourier::Backward => transform(kind, cotangent),
        Fourier::FromReal => transform(
            Fourier::ToReal,
            times_where(!is_alone(frequencies(theirs)), 0.5, cotangent.conj()),
        ),
        Fourier::ToReal => times_where(
            !is_alone(frequencies(ours)),
            2.0,
            transform(Fourier::FromReal, cotangent).conj(),
        ),
        Fourier::Cosine2 => {
            transform(Fourier::Cosine3, times_where(frequencies(ours).equal(0), 2.0, cotangent))
        }
        Fourier::Cosine3 => {
            times_where(frequencies(ours).equal(0), 0.5, transform(Fourier::Cosine2, cotangent))
        }
    }
}
