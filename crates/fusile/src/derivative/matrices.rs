//! The decompositions. Most have only a forward rule, which reverse mode transposes.
//!
//! A vector that is not unique turns as little as it can. Between values that are repeated it has no derivative, and
//! gets NaN.

use super::arrays::{filled, or_zeros, sum_of};
use super::folds::products_of_the_others;
use super::site::{Needs, Site, Tangents};
use crate::control::choose;
use crate::linalg::stack::factorise;
use crate::{Array, DType, Error, Result, concat, where_};
use fusile_ir::Basis::{self, Reduced};
use fusile_ir::Decomposition::{self, *};

pub fn needs(method: Decomposition, is_active: &[bool]) -> Needs {
    let (has_vectors, results) = match method {
        Solve => return Needs { operands: vec![true, false], results: is_active[0] },
        Cholesky | Inverse => (true, true),
        Determinant => (false, true),
        Qr(basis) | Svd(basis) => (basis != Basis::None, basis != Basis::None),
        Eigh { vectors } | Eig { vectors } => (vectors, vectors),
    };
    Needs { operands: vec![!has_vectors], results }
}

/// Those of a matrix that has none are NaN, and no error.
fn factors<const N: usize>(
    method: Decomposition,
    a: &Array,
    b: Option<&Array>,
) -> Result<[Array; N]> {
    Ok(factorise(method.name(), method, a, b)?.unchecked)
}

fn inverse(a: &Array) -> Result<Array> {
    factors(Inverse, a, None).map(|[inverse]| inverse)
}

/// The factors at `site`, which are found again by `fuller` if its vectors were left out.
fn with_vectors<const N: usize>(site: &Site, fuller: Decomposition) -> Result<[Array; N]> {
    match &site.operands[0] {
        Some(a) => factors(fuller, a, None),
        None => Ok(std::array::from_fn(|at| site.result(at).clone())),
    }
}

fn side(a: &Array) -> usize {
    a.shape()[a.ndim() - 1]
}

fn is_diagonal(a: &Array) -> Array {
    Array::eye(side(a), DType::Bool)
}

fn diagonal(a: &Array) -> Array {
    a.diagonal(0, -2, -1)
}

fn columns(a: &Array, range: std::ops::Range<usize>) -> Array {
    a.part(a.ndim() - 1, range)
}

/// The Hermitian matrix that has the lower triangle of `a`.
fn hermitian(a: &Array) -> Array {
    a.tril(-1) + a.tril(-1).adjoint() + where_(is_diagonal(a), a.real(), 0.0)
}

/// What cannot be told from zero, beside the greatest of `values`.
fn rounding(values: &Array) -> Array {
    let epsilon =
        if values.dtype().real() == DType::Float64 { f64::EPSILON } else { f32::EPSILON.into() };
    8.0 * epsilon * side(values) as f64 * values.abs().max(crate::keepdims(-1))
}

/// Which pairs of `values` are repeated, and `1 / (values[j] - values[i])`. That is 0 on the diagonal, and NaN for those.
fn inverse_gaps(values: &Array) -> (Array, Array) {
    let gaps = values.expand_dims(-2) - values.expand_dims(-1);
    let is_repeated = gaps.abs().less_equal(rounding(values).expand_dims(-1)) & !is_diagonal(&gaps);
    let inverses = where_(is_diagonal(&gaps), 0.0, 1.0 / where_(&is_repeated, f64::NAN, gaps));
    (is_repeated, inverses)
}

/// `tangent`, of the first columns of `basis`, with that of any others.
fn completed(tangent: Array, basis: &Array) -> Array {
    let (used, all) = (side(&tangent), side(basis));
    if used == all {
        return tangent;
    }
    let others =
        -columns(basis, 0..used).matmul(&tangent.adjoint().matmul(&columns(basis, used..all)));
    concat(&[tangent, others], -1)
}

/// The tangent of each factor.
pub fn push(method: Decomposition, site: &Site, mut tangents: Tangents) -> Result<Vec<Array>> {
    if method == Solve {
        let moved = tangents[0].take().map(|da| -da.matmul(site.result(0)));
        return factors(Solve, site.operand(0), sum_of([moved, tangents[1].take()]).as_ref())
            .map(|[dx]| vec![dx]);
    }
    let da = &tangents.remove(0).expect("its only operand is active");
    Ok(match method {
        Solve => unreachable!("it has two operands"),
        Inverse => vec![-site.result(0).matmul(da).matmul(site.result(0))],
        Cholesky => {
            let (l, undone) = (site.result(0), inverse(site.result(0))?);
            let m = undone.matmul(&hermitian(da)).matmul(&undone.adjoint());
            vec![l.matmul(&where_(is_diagonal(&m), 0.5 * &m, m.tril(0))).tril(0)]
        }
        Determinant => push_determinant(site, da)?,
        Qr(_) => push_qr(with_vectors(site, Qr(Reduced))?, da)?,
        Svd(_) => push_svd(with_vectors(site, Svd(Reduced))?, da),
        Eigh { .. } => {
            let [values, v] = with_vectors(site, Eigh { vectors: true })?;
            let m = v.adjoint().matmul(&hermitian(da)).matmul(&v);
            vec![diagonal(&m).real(), v.matmul(&m.scaled(&inverse_gaps(&values).1))]
        }
        Eig { .. } => {
            let [values, v] = with_vectors(site, Eig { vectors: true })?;
            let m = inverse(&v)?.matmul(da).matmul(&v);
            let turned = v.matmul(&m.scaled(&inverse_gaps(&values).1));
            let stretch = (v.conj() * &turned).sum(crate::keepdims(-2));
            vec![diagonal(&m), turned - v * stretch]
        }
    })
}

fn push_determinant(site: &Site, da: &Array) -> Result<Vec<Array>> {
    let (a, determinant, sign) = (site.operand(0), site.result(0), site.result(1));
    let slopes = inverse(a)?.matrix_transpose();
    let as_matrix = |x: &Array| x.expand_dims([-2, -1]);
    // A singular matrix has cofactors, but no inverse.
    let by_svd = || {
        let [s, u, vh] = factors(Svd(Reduced), a, None)?;
        let [[turn], [turn_back]] =
            [factors(Determinant, &u, None)?, factors(Determinant, &vh, None)?];
        let others = products_of_the_others(&s, [s.ndim() - 1].into_iter().collect());
        Ok(vec![
            (as_matrix(&(turn * turn_back)) * (u * others.expand_dims(-2)).matmul(&vh).conj())
                .value(),
        ])
    };
    let by_inverse = || Ok(vec![(as_matrix(determinant) * &slopes).value()]);
    let cofactors =
        Array::whole(choose::<Error>(&sign.equal(0).any(..), by_svd, by_inverse)?.remove(0));
    let logarithm = da.scaled(&slopes).sum([-2, -1]);
    let turn = sign * (&logarithm - logarithm.conj()) / 2.0;
    let of_sign = if a.dtype().is_complex() { turn } else { filled(0.0, sign.type_()) };
    Ok(vec![da.scaled(&cofactors).sum([-2, -1]), of_sign, logarithm.real()])
}

fn push_qr([all_r, all_q]: [Array; 2], da: &Array) -> Result<Vec<Array>> {
    let (rows, k) = (all_r.ndim() - 2, side(&all_q).min(side(&all_r)));
    let (r, q) = (all_r.part(rows, 0..k), columns(&all_q, 0..k));
    let b = columns(da, 0..k).matmul(&inverse(&columns(&r, 0..k))?);
    let c = q.adjoint().matmul(&b);
    let turn = c.tril(-1) - c.tril(-1).adjoint() + where_(is_diagonal(&c), &c - c.real(), 0.0);
    let dr = (q.adjoint().matmul(da) - turn.matmul(&r)).triu(0);
    Ok(vec![
        dr.padded(rows, [0, side(&all_q) - k], 0.0),
        completed(q.matmul(&(turn - c)) + b, &all_q),
    ])
}

fn push_svd([s, all_u, all_vh]: [Array; 3], da: &Array) -> Vec<Array> {
    let (k, all_v) = (side(&s), all_vh.adjoint());
    let (u, v) = (columns(&all_u, 0..k), columns(&all_v, 0..k));
    let p = u.adjoint().matmul(da).matmul(&v);
    let together = (&p + p.adjoint()).scaled(&(0.5 * inverse_gaps(&s).1));
    let apart = (&p - p.adjoint()).scaled(&(0.5 / (s.expand_dims(-2) + s.expand_dims(-1))));
    // On the longer side, the vectors also leave the space that they span.
    let turned = |own: &Array, turn: Array, image: Array, inside: Array| match own.shape()
        [own.ndim() - 2]
        > k
    {
        true => {
            own.matmul(&turn) + (image - own.matmul(&inside)).scaled(&(1.0 / s.expand_dims(-2)))
        }
        false => own.matmul(&turn),
    };
    let du = turned(&u, &together + &apart, da.matmul(&v), p.clone());
    let dv = turned(&v, together - apart, da.adjoint().matmul(&u), p.adjoint());
    vec![diagonal(&p).real(), completed(du, &all_u), completed(dv, &all_v).adjoint()]
}

pub fn pull_solve(site: &Site, cotangent: Array) -> Result<Tangents> {
    let [of_b] = factors(Solve, &site.operand(0).matrix_transpose(), Some(&cotangent))?;
    let of_a = site.is_active[0].then(|| -of_b.matmul(&site.result(0).matrix_transpose()));
    Ok(vec![of_a, Some(of_b)])
}

/// The cotangent of a Hermitian matrix, given that of its `vectors` and perhaps of its `values`.
///
/// Where values are repeated, the transpose of the forward rule would be NaN. But a function of only the space that
/// their vectors span has a derivative, to which turns within that space add nothing.
pub fn pull_eigh(site: &Site, values: Option<Array>, vectors: Array) -> Array {
    let (v, values) = (site.result(1), or_zeros(values, site.result_type(0)));
    let (s, (is_repeated, inverses)) =
        (v.matrix_transpose().matmul(&vectors), inverse_gaps(site.result(0)));
    let (turn, noise) = (&s - s.adjoint(), rounding(&s.abs().max(-1)).expand_dims(-1));
    // A function of both, as a matrix's exponential is, may have lost a term to 0 / 0.
    let [own, other] = [-1, -2].map(|axis| values.expand_dims(axis));
    let is_mixed = s.abs().greater(&noise) & own.not_equal(0.0)
        | (&own - other).abs().greater(rounding(&values).expand_dims(-1));
    let is_harmless = is_repeated & turn.abs().less_equal(noise) & !is_mixed;
    let across = where_(is_harmless, 0.0, 0.5 * turn * inverses);
    let whole =
        v.conj().matmul(&where_(is_diagonal(&s), own, across)).matmul(&v.matrix_transpose());
    where_(is_diagonal(&s), whole.real(), 2.0 * whole.tril(0))
}
