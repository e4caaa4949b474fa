//! Matrix products, and the other products that sum over axes.

use crate::arguments::Integers;
use crate::array::{Array, NdArray, Object, Value};
use crate::dtype::{Spec, chosen};
use crate::error::Result;
use crate::import::ArrayLike;
use crate::operators::or_in_numpy;
use crate::small;
use fusile::internal;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

type Any<'py> = Bound<'py, PyAny>;

/// The matrix product over the last two axes. With `dtype`, it is accumulated and returned in that.
/// With `tf32`, a GPU that has that format may round `float32` operands to its 11 significant bits.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, dtype = None, tf32 = false))]
fn matmul<'py>(
    x1: ArrayLike<'py>,
    x2: ArrayLike,
    dtype: Option<Spec>,
    tf32: bool,
) -> Result<Value<'py>> {
    let product = internal::matmul(&x1.value(), &x2.value(), chosen(dtype), tf32)?;
    let order = crate::layout::product(product.ndim(), [&x1, &x2]);
    Array::result(product, order).wrap(x1.0.py())
}

/// The sum of products over the last axis of `a` and the last but one of `b`, or its only one.
#[pyfunction]
#[pyo3(signature = (a, b, /))]
fn dot<'py>(a: ArrayLike<'py>, b: ArrayLike) -> Result<Value<'py>> {
    if let Some(product) = small::matmul(&a.0, &b.0) {
        return small::wrap(a.0.py(), product);
    }
    Array::plain_result(a.value().try_dot(&b.value())?).wrap(a.0.py())
}

/// The inner products of the vectors along `axis`, those of `x1` being conjugated.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, axis = -1))]
fn vecdot<'py>(x1: ArrayLike<'py>, x2: ArrayLike, axis: isize) -> Result<Value<'py>> {
    Array::plain_result(x1.value().try_vecdot(&x2.value(), axis)?).wrap(x1.0.py())
}

/// The matrix of the products of each element of `x1` with each of `x2`.
#[pyfunction]
#[pyo3(signature = (x1, x2, /))]
fn outer<'py>(x1: ArrayLike<'py>, x2: ArrayLike) -> Result<Value<'py>> {
    Array::plain_result(x1.value().try_outer(&x2.value())?).wrap(x1.0.py())
}

/// The sum of products over the last `axes` axes of `x1` and the first of `x2`, or over a pair of
/// lists of axes.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, axes = None), text_signature = "(x1, x2, /, axes=2)")]
fn tensordot<'py>(x1: ArrayLike<'py>, x2: ArrayLike, axes: Option<&Any>) -> Result<Value<'py>> {
    let (a, b) = (x1.value(), x2.value());
    let product = match axes.map(|axes| (axes, axes.extract::<[Integers; 2]>())) {
        Some((_, Ok([ours, theirs]))) => a.try_tensordot(&b, &ours[..], &theirs[..]),
        Some((count, Err(_))) => internal::tensordot_adjacent(&a, &b, count.extract()?),
        None => internal::tensordot_adjacent(&a, &b, 2),
    };
    // Here alone NumPy gives an array with no axes rather than a scalar.
    Array::row_major(product?).wrap(x1.0.py())
}

/// The sum of products that `subscripts` describes. The order of contraction is always optimised.
/// With one operand and no sum, it is a view.
#[pyfunction]
#[pyo3(signature = (subscripts, /, *operands, dtype = None, optimize = None))]
fn einsum<'py>(
    subscripts: &str,
    operands: &Bound<'py, PyTuple>,
    dtype: Option<Spec>,
    #[allow(unused_variables, reason = "NumPy's programs pass it")] optimize: Option<&Any>,
) -> Result<Value<'py>> {
    let (py, operands) = (operands.py(), operands.extract::<Vec<ArrayLike>>()?);
    if let ([x], None) = (&operands[..], &dtype)
        && x.ndim() > 0
        && let Some(lens) = internal::einsum_view(subscripts, x.lens.clone())?
    {
        return x.view(lens).wrap(py);
    }
    let arrays: Vec<fusile::Array> = operands.iter().map(|x| x.value()).collect();
    Array::plain_result(internal::einsum_as(subscripts, &arrays, chosen(dtype))?).wrap(py)
}

fn operator<'py>(left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    let ours = || match small::matmul(left, right) {
        Some(product) => small::wrap(left.py(), product),
        None => matmul(left.extract()?, right.extract()?, None, false),
    };
    or_in_numpy(|| "matmul".into(), [left, right], ours)
}

#[pymethods]
impl Array {
    fn __matmul__<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<Any<'py>> {
        operator(slf, other)
    }

    fn __rmatmul__<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<Any<'py>> {
        operator(other, slf)
    }
}

#[pymethods]
impl NdArray {
    fn __imatmul__(slf: &Bound<Self>, other: &Any) -> Result<()> {
        let ours = || {
            let (target, other) = (slf.as_super().get().formed()?, other.extract::<ArrayLike>()?);
            target.check_writable()?;
            let product = internal::matmul(&target.value(), &other.value(), None, false)?;
            target.store(&target.lens, internal::replacing("matmul", target.value(), product)?)?;
            Ok(slf.clone().into_any())
        };
        or_in_numpy(|| "imatmul".into(), [slf.as_any(), other], ours).map(drop)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, matmul, dot, vecdot, outer, tensordot, einsum);
    Ok(())
}
