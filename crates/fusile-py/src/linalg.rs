//! The functions behind `fusile.linalg`. Other Python threads run during a large decomposition.

use crate::arguments::{Integers, reduced_axes};
use crate::array::{Array, Value};
use crate::error::Result;
use crate::import::ArrayLike;
use fusile::internal::{Lazy, embedding::unlocked};
use fusile::linalg::{self, Eigen, LeastSquares, LogDeterminant, MatrixNorm, Qr, Svd};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// The one argument of a function that is not an array.
#[derive(FromPyObject)]
enum Setting {
    Flag(bool),
    Integer(i64),
    Real(f64),
    Name(String),
}

impl Setting {
    fn real(&self) -> Option<f64> {
        match *self {
            Setting::Integer(integer) => Some(integer as f64),
            Setting::Real(real) => Some(real),
            Setting::Flag(_) | Setting::Name(_) => None,
        }
    }

    fn norm(&self, name: &str) -> Result<MatrixNorm> {
        Ok(match (self, self.real()) {
            (_, Some(order)) => MatrixNorm::Order(order),
            (Setting::Name(name), _) if matches!(&name[..], "fro" | "f") => MatrixNorm::Frobenius,
            (Setting::Name(name), _) if name == "nuc" => MatrixNorm::Nuclear,
            _ => raise!(PyValueError, "{name}: the order must be a number, 'fro' or 'nuc'"),
        })
    }
}

/// The results of the function with this name.
#[pyfunction(name = "_linalg")]
#[pyo3(signature = (name, *operands, option = None))]
fn call<'py>(
    name: &str,
    operands: &Bound<'py, PyTuple>,
    option: Option<Setting>,
) -> Result<Vec<Value<'py>>> {
    let (py, operands) = (operands.py(), operands.extract::<Vec<ArrayLike>>()?);
    let values: Vec<_> = operands.iter().map(|operand| operand.value()).collect();
    let results = match values.iter().all(|value| Lazy::is_small(value.len())) {
        true => dispatch(name, &values, option),
        false => unlocked(|| dispatch(name, &values, option)),
    }?;
    results.into_iter().map(|result| Array::plain_result(result).wrap(py)).collect()
}

fn dispatch(
    name: &str,
    operands: &[fusile::Array],
    option: Option<Setting>,
) -> Result<Vec<fusile::Array>> {
    use Setting::{Flag, Integer};
    let one = |result: fusile::Result<fusile::Array>| result.map(|x| vec![x]);
    let eigen = |Eigen { values, vectors }| vec![values, vectors];
    let results = match (name, operands, option) {
        ("cholesky", [a], _) => one(linalg::try_cholesky(a)),
        ("cond", [a], Some(norm)) => one(linalg::try_cond(a, norm.norm(name)?)),
        ("cross", [a, b], Some(Integer(axis))) => one(linalg::try_cross(a, b, axis as isize)),
        ("det", [a], _) => one(linalg::try_det(a)),
        ("eig", [a], _) => linalg::try_eig(a).map(eigen),
        ("eigh", [a], _) => linalg::try_eigh(a).map(eigen),
        ("eigvals", [a], _) => one(linalg::try_eigvals(a)),
        ("eigvalsh", [a], _) => one(linalg::try_eigvalsh(a)),
        ("inv", [a], _) => one(linalg::try_inv(a)),
        ("lstsq", [a, b], tolerance) => linalg::try_lstsq(a, b, tolerance.and_then(|x| x.real()))
            .map(|LeastSquares { solution, residuals, rank, singular_values }| {
                vec![solution, residuals, fusile::Array::scalar(rank as i32), singular_values]
            }),
        ("matrix_norm", [a], Some(norm)) => one(linalg::try_matrix_norm(a, norm.norm(name)?)),
        ("matrix_power", [a], Some(Integer(n))) => one(linalg::try_matrix_power(a, n)),
        ("matrix_rank", [a, rest @ ..], _) => one(linalg::try_matrix_rank(a, rest.first())),
        ("multi_dot", factors, _) => one(linalg::try_multi_dot(factors)),
        ("pinv", [a, rest @ ..], _) => one(linalg::try_pinv(a, rest.first())),
        ("qr", [a], Some(Flag(full))) => linalg::try_qr(a, full).map(|Qr { q, r }| vec![q, r]),
        ("qr", [a], None) => one(linalg::try_qr_triangle(a)),
        ("slogdet", [a], _) => {
            linalg::try_slogdet(a).map(|LogDeterminant { sign, logarithm }| vec![sign, logarithm])
        }
        ("solve", [a, b], _) => one(linalg::try_solve(a, b)),
        ("svd", [a], Some(Flag(full))) => {
            linalg::try_svd(a, full).map(|Svd { u, s, vh }| vec![u, s, vh])
        }
        ("svdvals", [a], _) => one(linalg::try_svdvals(a)),
        _ => raise!(PyTypeError, "{name}: an argument has the wrong type"),
    };
    Ok(results?)
}

#[pyfunction(name = "_vector_norm")]
#[pyo3(signature = (x, order, along, keep))]
fn vector_norm<'py>(
    x: ArrayLike<'py>,
    order: f64,
    along: Option<Integers>,
    keep: bool,
) -> Result<Value<'py>> {
    let is_plain = order == 2.0 && along.is_none() && !keep && x.ndim() == 1;
    if let Some(norm) = is_plain.then(|| crate::small::norm(&x.0)).flatten() {
        return crate::small::wrap(x.0.py(), norm);
    }
    let axes = reduced_axes(along.as_ref(), keep);
    Array::plain_result(linalg::try_vector_norm(&x.value(), order, axes)?).wrap(x.0.py())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, call, vector_norm);
    Ok(())
}
