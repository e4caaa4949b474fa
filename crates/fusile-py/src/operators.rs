//! Python's operators.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3's slots take the edition of the macro around them")]

use crate::arithmetic;
use crate::array::{Array, NdArray, Object};
use crate::elementwise::call;
use crate::error::{Error, Result};
use crate::import::Input;
use crate::number::element;
use fusile::internal::Elementwise::*;
use fusile::internal::Function::{self, Core, Greater, GreaterEqual, Positive};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

type Any<'py> = Bound<'py, PyAny>;

/// `left function right`, or `NotImplemented` if one is nothing like an array, so that Python asks it.
fn binary<'py>(function: Function, left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    let py = left.py();
    if let Some(result) = element::operate(function, left, right) {
        return Ok(Array::wrap_known(py, result)?.into_any());
    }
    let operands = [left, right];
    if let Some(op) = arithmetic::operation(function)
        && let Some(result) =
            arithmetic::record(op, operands).or_else(|| arithmetic::compute(op, operands))
    {
        return Ok(Array::plain(result).wrap_operand(py)?.into_any());
    }
    if defers(function, left, right) || defers(function, right, left) {
        return Ok(py.NotImplemented().into_bound(py));
    }
    match Input::of(left, None).and_then(|left| Ok([left, Input::of(right, None)?])) {
        Ok(inputs) => Ok(call(py, function, inputs)?.into_any()),
        Err(Error(error)) if error.is_instance_of::<PyTypeError>(py) => {
            Ok(py.NotImplemented().into_bound(py))
        }
        Err(error) => Err(error),
    }
}

/// Whether `other` is to be asked instead, as NumPy would: a sequence that a scalar repeats, or
/// something that means more than its elements, as a masked array does.
#[inline]
fn defers(function: Function, ours: &Any, other: &Any) -> bool {
    if other.is_exact_instance_of::<NdArray>()
        || other.is_instance_of::<PyFloat>()
        || other.is_instance_of::<PyInt>()
        || other.is_exact_instance_of::<Array>()
    {
        return false;
    }
    if other.is_instance_of::<PyList>() || other.is_instance_of::<PyTuple>() {
        return function == Core(Multiply) && ours.is_exact_instance_of::<Array>();
    }
    let priority = other.getattr_opt("__array_priority__").ok().flatten();
    priority
        .and_then(|priority| priority.extract::<f64>().ok())
        .is_some_and(|priority| priority > 1.0)
}

fn divmod<'py>(left: &Any<'py>, right: &Any<'py>) -> Result<(Object<'py>, Object<'py>)> {
    let part = |op| call(left.py(), Core(op), [Input::of(left, None)?, Input::of(right, None)?]);
    Ok((part(FloorDivide)?, part(Remainder)?))
}

fn in_place(function: Function, target: &Bound<NdArray>, other: &Any) -> Result<()> {
    let result = arithmetic::operation(function)
        .and_then(|op| arithmetic::compute(op, [target.as_any(), other]));
    let (py, target) = (target.py(), target.as_super().get());
    if let Some(result) = result {
        return target.check_writable().and_then(|()| target.store(py, &target.lens, result));
    }
    let other = Input::of(other, None)?;
    if target.as_selected().map_or(Ok(false), |selected| selected.update(function, &other))? {
        return Ok(());
    }
    target.form()?;
    other.form()?;
    target.check_writable()?;
    let elements = fusile::internal::updated(function, target.value(), other.operand())?;
    target.store(py, &target.lens, elements)
}

macro_rules! operators {
    ($($op:ident: $plain:ident $reflected:ident $in_place:ident;)*) => {
        #[pymethods]
        impl Array {$(
            fn $plain<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<Any<'py>> {
                binary(Core($op), slf, other)
            }

            fn $reflected<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<Any<'py>> {
                binary(Core($op), other, slf)
            }
        )*}

        // A scalar has none of these, so Python rebinds its name to the plain operator's result.
        #[pymethods]
        impl NdArray {$(
            fn $in_place(slf: &Bound<Self>, other: &Any) -> Result<()> {
                in_place(Core($op), slf, other)
            }
        )*}
    };
}

operators! {
    Add: __add__ __radd__ __iadd__;
    Subtract: __sub__ __rsub__ __isub__;
    Multiply: __mul__ __rmul__ __imul__;
    Divide: __truediv__ __rtruediv__ __itruediv__;
    FloorDivide: __floordiv__ __rfloordiv__ __ifloordiv__;
    Remainder: __mod__ __rmod__ __imod__;
    And: __and__ __rand__ __iand__;
    Or: __or__ __ror__ __ior__;
    Xor: __xor__ __rxor__ __ixor__;
    ShiftLeft: __lshift__ __rlshift__ __ilshift__;
    ShiftRight: __rshift__ __rrshift__ __irshift__;
}

fn refuse_modulus(modulus: Option<&Any>) -> Result<()> {
    if modulus.is_some() {
        raise!(PyTypeError, "pow: arrays take no modulus");
    }
    Ok(())
}

#[pymethods]
impl Array {
    fn __pow__<'py>(
        slf: &Object<'py>,
        other: &Any<'py>,
        modulus: Option<&Any>,
    ) -> Result<Any<'py>> {
        refuse_modulus(modulus)?;
        binary(Core(Pow), slf, other)
    }

    fn __rpow__<'py>(
        slf: &Object<'py>,
        other: &Any<'py>,
        modulus: Option<&Any>,
    ) -> Result<Any<'py>> {
        refuse_modulus(modulus)?;
        binary(Core(Pow), other, slf)
    }

    fn __divmod__<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<(Object<'py>, Object<'py>)> {
        divmod(slf, other)
    }

    fn __rdivmod__<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<(Object<'py>, Object<'py>)> {
        divmod(other, slf)
    }

    fn __richcmp__<'py>(slf: &Object<'py>, other: &Any<'py>, op: CompareOp) -> Result<Any<'py>> {
        let function = match op {
            CompareOp::Eq => Core(Equal),
            CompareOp::Ne => Core(NotEqual),
            CompareOp::Lt => Core(Less),
            CompareOp::Le => Core(LessEqual),
            CompareOp::Gt => Greater,
            CompareOp::Ge => GreaterEqual,
        };
        // No element is `None`, and NumPy says so of each.
        if other.is_none() && matches!(op, CompareOp::Eq | CompareOp::Ne) {
            return binary(function, slf, &PyFloat::new(slf.py(), f64::NAN));
        }
        binary(function, slf, other)
    }

    fn __neg__(slf: Object) -> Result<Object> {
        call(slf.py(), Core(Negative), [Input::Array(slf)])
    }

    fn __pos__(slf: Object) -> Result<Object> {
        call(slf.py(), Positive, [Input::Array(slf)])
    }

    fn __abs__(slf: Object) -> Result<Object> {
        call(slf.py(), Core(Abs), [Input::Array(slf)])
    }

    fn __invert__(slf: Object) -> Result<Object> {
        call(slf.py(), Core(Invert), [Input::Array(slf)])
    }
}

#[pymethods]
impl NdArray {
    fn __ipow__(slf: &Bound<Self>, other: &Any, _modulus: Option<&Any>) -> Result<()> {
        in_place(Core(Pow), slf, other)
    }
}
