//! Python's operators.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3's slots take the edition of the macro around them")]

use crate::array::{Array, NdArray, Object, Value};
use crate::elementwise::{call, check_exponents};
use crate::error::{Error, Result, Unsupported};
use crate::errstate::is_quiet;
use crate::function::{is_ordinary, refuse_traps};
use crate::import::Input;
use crate::small;
use fusile::internal::Elementwise::*;
use fusile::internal::Function::{self, Core, Greater, GreaterEqual, Positive, Square};
use fusile::{DType, Number};
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

type Any<'py> = Bound<'py, PyAny>;

/// What `ours` gives, or if that is unsupported, what NumPy's operator does. It goes by the `name`
/// of its ufunc, which for one in place has an "i" in front.
#[inline]
pub fn or_in_numpy<'py, const N: usize>(
    name: impl FnOnce() -> String,
    operands: [&Any<'py>; N],
    ours: impl FnOnce() -> Result<Any<'py>>,
) -> Result<Any<'py>> {
    let py = operands[0].py();
    let admit = || -> Result<()> {
        if let Some(other) = operands.into_iter().find(|operand| !is_ordinary(operand)) {
            leave_to_numpy!("a {} has its own operators", other.get_type().name()?);
        }
        Ok(refuse_traps(py)?)
    };
    match admit().and_then(|()| ours()) {
        Err(Error(error)) if error.is_instance_of::<Unsupported>(py) => {
            let arguments = (name(), PyTuple::new(py, operands)?);
            Ok(py.import("fusile._operators")?.call_method1("operate", arguments)?)
        }
        result => result,
    }
}

/// `function` of two operands, if it is a [plain case](small) and NumPy would trap nothing.
#[inline(never)]
pub fn plain_binary<'py>(
    function: Function,
    left: &Any<'py>,
    right: &Any<'py>,
) -> Option<Result<Any<'py>>> {
    let result =
        if is_quiet(left.py()) { small::binary(function, left, right)? } else { return None };
    Some(Array::wrap_plain(left.py(), result))
}

/// The same for one operand.
#[inline(never)]
pub fn plain_unary<'py>(function: Function, x: &Any<'py>) -> Option<Result<Any<'py>>> {
    let result = if is_quiet(x.py()) { small::unary(function, x)? } else { return None };
    Some(Array::wrap_plain(x.py(), result))
}

/// `function` of any `operands` that Fusile takes.
#[inline(never)]
pub fn apply<'py, const N: usize>(
    function: Function,
    operands: [&Any<'py>; N],
) -> Result<Any<'py>> {
    let mut inputs = [const { Input::Weak(Number::Bool(false)) }; N];
    for (input, operand) in inputs.iter_mut().zip(operands) {
        *input = Input::of(operand, None)?;
    }
    call(operands[0].py(), function, inputs)
}

/// [`apply`], for an operator. Of Python's own numbers it gives another, though some are traced.
#[inline]
fn operate<'py, const N: usize>(function: Function, operands: [&Any<'py>; N]) -> Result<Any<'py>> {
    let result = apply(function, operands)?;
    let is_weak = |operand: &Any| match operand.cast_exact::<Array>() {
        Ok(scalar) => scalar.get().base().is_weak(),
        Err(_) => matches!(crate::number::weak(operand), Ok(Some(_))),
    };
    match result.cast_exact::<Array>() {
        Ok(scalar) if operands.into_iter().all(is_weak) => {
            crate::transform::weak(result.py(), &scalar.get().base())
        }
        _ => Ok(result),
    }
}

#[inline(always)]
fn binary<'py>(function: Function, left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    plain_binary(function, left, right).unwrap_or_else(|| any_binary(function, left, right))
}

#[inline(never)]
fn any_binary<'py>(function: Function, left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    let repeats = |count: &Any, items: &Any| {
        count.is_exact_instance_of::<Array>()
            && (items.is_instance_of::<PyList>() || items.is_instance_of::<PyTuple>())
    };
    if function == Core(Multiply) && (repeats(left, right) || repeats(right, left)) {
        return Ok(left.py().NotImplemented().into_bound(left.py()));
    }
    or_in_numpy(|| function.name().into(), [left, right], || operate(function, [left, right]))
}

fn unary(function: Function, x: Object) -> Result<Value> {
    let general =
        || or_in_numpy(|| function.name().into(), [x.as_any()], || operate(function, [&x]));
    plain_unary(function, &x).unwrap_or_else(general)
}

fn divmod<'py>(left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    let part = |op| apply(Core(op), [left, right]);
    let both = || Ok(PyTuple::new(left.py(), [part(FloorDivide)?, part(Remainder)?])?.into_any());
    or_in_numpy(|| "divmod".into(), [left, right], both)
}

fn in_place(function: Function, target: &Bound<NdArray>, other: &Any) -> Result<()> {
    if is_quiet(target.py()) && small::update(function, target, other).is_some() {
        return Ok(());
    }
    any_in_place(function, target, other)
}

#[inline(never)]
fn any_in_place(function: Function, target: &Bound<NdArray>, other: &Any) -> Result<()> {
    let ours = || update(function, target, other).map(|()| target.clone().into_any());
    or_in_numpy(|| format!("i{}", function.name()), [target.as_any(), other], ours).map(drop)
}

fn update(function: Function, object: &Bound<NdArray>, other: &Any) -> Result<()> {
    let target = object.as_super().get();
    let inputs = [Input::Array(object.as_super().clone()), Input::of(other, None)?];
    check_exponents(function, &inputs)?;
    let [_, other] = inputs;
    if target.as_selected().map_or(Ok(false), |selected| selected.update(function, &other))? {
        return Ok(());
    }
    other.form()?;
    target.update(other.operand(), |old, other| fusile::internal::updated(function, old, other))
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
        // NumPy's operator squares, and for bools that gives another dtype than `pow` does.
        let is_two = || other.is_exact_instance_of::<PyInt>() && other.eq(2).unwrap_or(false);
        if !slf.get().is_scalar() && is_two() && slf.get().element_type() == DType::Bool {
            return unary(Square, slf.clone());
        }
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

    fn __divmod__<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<Any<'py>> {
        divmod(slf, other)
    }

    fn __rdivmod__<'py>(slf: &Object<'py>, other: &Any<'py>) -> Result<Any<'py>> {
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

    fn __neg__(slf: Object) -> Result<Value> {
        unary(Core(Negative), slf)
    }

    fn __pos__(slf: Object) -> Result<Value> {
        unary(Positive, slf)
    }

    fn __abs__(slf: Object) -> Result<Value> {
        unary(Core(Abs), slf)
    }

    fn __invert__(slf: Object) -> Result<Value> {
        unary(Core(Invert), slf)
    }
}

#[pymethods]
impl NdArray {
    fn __ipow__(slf: &Bound<Self>, other: &Any, _modulus: Option<&Any>) -> Result<()> {
        in_place(Core(Pow), slf, other)
    }
}
