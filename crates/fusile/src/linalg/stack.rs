//! Records one decomposition of every matrix of a stack.

use crate::device::default_device;
use crate::elementwise::cast;
use crate::export::item;
use crate::shape::check_shape;
use crate::{Array, DType, Device, Error, ErrorKind, Kind, Result};
use fusile_ir::{Decomposition, Failure, Routine, Scalar, Shape};
use fusile_runtime::Lazy;
use fusile_runtime::trace::require;

/// The shape of a stack, and of each matrix in it.
pub fn matrices<'a>(name: &str, a: &'a Array) -> Result<(&'a [usize], [usize; 2])> {
    match a.shape().split_last_chunk() {
        Some((stack, &shape)) => Ok((stack, shape)),
        None => fail!(LinAlg, "{name}: needs at least two axes, not the shape {:?}", a.shape()),
    }
}

/// The shape of a stack of square matrices, and their side.
pub fn square<'a>(name: &str, a: &'a Array) -> Result<(&'a [usize], usize)> {
    match matrices(name, a)? {
        (stack, [rows, columns]) if rows == columns => Ok((stack, rows)),
        _ => fail!(LinAlg, "{name}: the last two axes of {:?} must be square", a.shape()),
    }
}

/// `dtype`, or `Float64` for integers.
pub fn inexact(dtype: DType) -> DType {
    if dtype.kind() < Kind::Float { DType::Float64 } else { dtype }
}

/// The dtype of the factors of `a`, and of a solution for `b`.
pub fn result_dtype(name: &str, a: &Array, b: Option<&Array>) -> Result<DType> {
    let dtypes = [a, b.unwrap_or(a)].map(|x| inexact(x.dtype()));
    if let Some(half) = dtypes.iter().find(|dtype| dtype.is_half()) {
        fail!(Type, "{name}: {half} matrices cannot be decomposed. Cast them to float32.");
    }
    Ok(dtypes[0].promote(dtypes[1]))
}

/// The dtype in which `device` decomposes matrices of `dtype`: in double precision, if it has that.
pub fn widest(dtype: DType, device: Device) -> DType {
    let wide = dtype.promote(DType::Float64);
    if device.supports(wide) { wide } else { dtype }
}

/// The first factors of `method`. If it can fail it is computed now, so that the error reaches its cause.
pub fn decompose<const N: usize>(
    name: &str,
    method: Decomposition,
    a: &Array,
) -> Result<[Array; N]> {
    factorise(name, method, a, None)?.checked(name, method)
}

/// Some of a decomposition's factors. Those of a matrix that has none are NaN.
pub struct Factors<const N: usize> {
    pub unchecked: [Array; N],
    status: Array,
}

impl<const N: usize> Factors<N> {
    /// The factors, unless some matrix has none.
    pub fn checked(self, name: &str, method: Decomposition) -> Result<[Array; N]> {
        if method.can_fail() && self.status.base.is_traced() {
            let (name, holds) = (name.to_owned(), self.status.try_equal(0)?.value());
            require(&holds, &[self.status.value()], move |status| {
                let failure =
                    Failure::of_status(status[0].parts()[0] as u8).expect("it has failed");
                fusile_runtime::Error::LinAlg(explained(&name, method, failure).to_string())
            })?;
            return Ok(self.unchecked);
        }
        let status = if method.can_fail() { item(&self.status)?.parts()[0] as u8 } else { 0 };
        Failure::of_status(status).map_or(Ok(self.unchecked), |x| Err(explained(name, method, x)))
    }
}

/// Records `method`, whose second operand `b` has the same stack as `a`.
pub fn factorise<const N: usize>(
    name: &str,
    method: Decomposition,
    a: &Array,
    b: Option<&Array>,
) -> Result<Factors<N>> {
    if !matches!(method, Decomposition::Qr(_) | Decomposition::Svd(_)) {
        square(name, a)?;
    }
    let ((stack, shape), dtype) = (matrices(name, a)?, result_dtype(name, a, b)?);
    let device = crate::device::common(name, [&a.base, &b.unwrap_or(a).base])?;
    let device = device.map_or_else(default_device, Ok)?;
    let (wide, sides) = (widest(dtype, device), b.map_or(0, |b| b.shape()[b.ndim() - 1]));
    let mut types = method.factors(wide, shape, sides);
    for (_, shape) in &mut types {
        shape.insert_from_slice(0, stack);
        check_shape(name, shape)?;
    }
    let is_empty = types.iter().all(|(_, shape)| shape.contains(&0));
    types.push((DType::UInt8, Shape::new()));

    let mut results = if is_empty {
        types
            .iter()
            .map(|(dtype, shape)| Array::splat(Scalar::from_i64(*dtype, 0), shape).base)
            .collect()
    } else {
        let operands: Vec<Lazy> = [a].into_iter().chain(b).map(|x| cast(x.value(), wide)).collect();
        Lazy::call_all(Routine::Decomposition(method), &types, &operands.iter().collect::<Vec<_>>())
    };
    let status = Array::whole(results.pop().expect("the status is last"));
    let mut factors = results.into_iter().map(|factor| {
        let narrow = if factor.dtype().is_complex() {
            dtype.promote(DType::Complex64)
        } else {
            dtype.real()
        };
        Array::whole(cast(factor, narrow).adopted_by(Some(device)))
    });
    let unchecked =
        std::array::from_fn(|_| factors.next().expect("the method has so many factors"));
    Ok(Factors { unchecked, status })
}

/// Each text starts with NumPy's, which programs match.
fn explained(name: &str, method: Decomposition, failure: Failure) -> Error {
    let reason = match (failure, method) {
        (Failure::Singular, _) => "Singular matrix. For a least-squares answer, use lstsq or pinv.",
        (Failure::NotPositiveDefinite, _) => "Matrix is not positive definite",
        (Failure::NotFinite, _) => "Array must not contain infs or NaNs",
        (Failure::NoConvergence, Decomposition::Svd(_)) => {
            "SVD did not converge. Does it hold a NaN?"
        }
        (Failure::NoConvergence, _) => "Eigenvalues did not converge",
    };
    Error::new(ErrorKind::LinAlg, format_args!("{name}: {reason}"))
}
