//! Powers, chains, traces and cross products, all of them ordinary array operations.

use super::stack::{matrices, square};
use crate::arguments::resolve_axis;
use crate::create::eye;
use crate::{Array, Result, try_concat};
use std::borrow::Borrow;

fallible! {
    /// Each matrix to an integer power, by repeated squaring. A negative one needs [`inv`](super::inv).
    fn matrix_power / try_matrix_power(a: &Array, exponent: i64) -> Array = power(a, exponent);
    /// The product of two or more matrices, in the order that takes the fewest operations. The first
    /// and the last may be vectors.
    fn multi_dot / try_multi_dot(factors: &[impl Borrow<Array>]) -> Array =
        chain(&factors.iter().map(Borrow::borrow).collect::<Vec<_>>());
    /// The sum of the diagonal that lies `offset` above each matrix's main one.
    fn trace / try_trace(a: &Array, offset: isize) -> Array =
        matrices("trace", a).and_then(|_| a.try_diagonal(offset, -2, -1)?.try_sum(-1));
    /// The cross products of the vectors along `axis`, which has three elements.
    fn cross / try_cross(a: &Array, b: &Array, axis: isize) -> Array = cross_along(a, b, axis);
}

fn power(a: &Array, exponent: i64) -> Result<Array> {
    let side = square("matrix_power", a)?.1;
    let mut base = if exponent < 0 { super::try_inv(a)? } else { a.copy() };
    let (mut bits, mut product) = (exponent.unsigned_abs(), None::<Array>);
    while bits > 0 {
        if bits % 2 == 1 {
            product = Some(product.map_or_else(|| Ok(base.clone()), |x| x.try_matmul(&base))?);
        }
        bits /= 2;
        if bits > 0 {
            base = base.try_matmul(&base)?;
        }
    }
    product.map_or_else(
        || {
            let identity = eye([side, side], 0, a.dtype())?.try_broadcast_to(a.shape())?;
            Ok(Array::whole(identity.value().beside(&a.base)))
        },
        Ok,
    )
}

fn chain(factors: &[&Array]) -> Result<Array> {
    let count = match factors {
        [] | [_] => fail!(Value, "multi_dot: needs at least two arrays"),
        [a, b] => return a.try_dot(b),
        _ => factors.len(),
    };
    let sides = |(at, factor): (usize, &&Array)| match *factor.shape() {
        [rows, columns] => Ok([rows as f64, columns as f64]),
        [len] if at == 0 => Ok([1.0, len as f64]),
        [len] if at == count - 1 => Ok([len as f64, 1.0]),
        ref shape => {
            fail!(LinAlg, "multi_dot: array {at} must be a matrix, not of shape {shape:?}")
        }
    };
    let sides = factors.iter().enumerate().map(sides).collect::<Result<Vec<_>>>()?;

    fusile_runtime::require_room(count.saturating_mul(count), size_of::<(f64, usize)>())?;
    // For the factors from `first` to `last`: their least cost, and the last of their left half.
    let mut best = vec![vec![(0.0, 0); count]; count];
    for (first, last) in
        (1..count).flat_map(|more| (more..count).map(move |last| (last - more, last)))
    {
        let cost = |cut: usize| {
            let work = sides[first][0] * sides[cut][1] * sides[last][1];
            (work + best[first][cut].0 + best[cut + 1][last].0, cut)
        };
        best[first][last] =
            (first..last).map(cost).min_by(|x, y| x.0.total_cmp(&y.0)).expect("there is a cut");
    }

    // The runs of factors in prefix order. Backwards, that has both halves of a run before it.
    let (mut runs, mut pending) = (Vec::new(), vec![(0, count - 1)]);
    while let Some((first, last)) = pending.pop() {
        runs.push((first, last));
        if first < last {
            let cut = best[first][last].1;
            pending.extend([(cut + 1, last), (first, cut)]);
        }
    }
    let mut products: Vec<Array> = Vec::new();
    for (first, last) in runs.into_iter().rev() {
        let mut half = || products.pop().expect("it came before");
        let product =
            if first == last { factors[first].clone() } else { half().try_matmul(&half())? };
        products.push(product);
    }
    Ok(products.remove(0))
}

fn cross_along(a: &Array, b: &Array, axis: isize) -> Result<Array> {
    let components = |x: &Array| {
        let x = x.try_move_axes(resolve_axis("cross", axis, x.ndim())?, -1)?;
        match x.shape()[x.ndim() - 1] {
            3 => Ok([0, 1, 2].map(|at| x.stretch(x.ndim() - 1, at, 1))),
            len => fail!(Shape, "cross: needs vectors of 3 elements along axis {axis}, not {len}"),
        }
    };
    let (a, b) = (components(a)?, components(b)?);
    let minor = |i: usize, j: usize| a[i].try_mul(&b[j])?.try_sub(a[j].try_mul(&b[i])?);
    try_concat(&[minor(1, 2)?, minor(2, 0)?, minor(0, 1)?], -1)?.try_move_axes(-1, axis)
}
