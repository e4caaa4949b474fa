//! Python's operators.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3's slots take the edition of the macro around them")]

use crate::array::{Array, NdArray, Object, Value};
use crate::elementwise::{call, check_exponents};
use crate::error::{Error, Result, Unsupported};
use crate::function::{is_ordinary, refuse_traps};
use crate::import::Input;
use crate::small;
use fusile::DType;
use fusile::internal::Elementwise::*;
use fusile::internal::Function::{self, Core, Greater, GreaterEqual, Positive, Square};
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

/// `function` of two operands, by the shortest way that there is.
pub fn apply<'py>(function: Function, left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    match small::apply(function, [left, right]) {
        Some(result) => Array::wrap_plain(left.py(), result),
        None => call(left.py(), function, [Input::of(left, None)?, Input::of(right, None)?]),
    }
}

/// The same for one operand.
pub fn apply_unary<'py>(function: Function, x: &Any<'py>) -> Result<Any<'py>> {
    match small::apply(function, [x]) {
        Some(result) => Array::wrap_plain(x.py(), result),
        None => call(x.py(), function, [Input::of(x, None)?]),
    }
}

fn binary<'py>(function: Function, left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    let repeats = |count: &Any, items: &Any| {
        count.is_exact_instance_of::<Array>()
            && (items.is_instance_of::<PyList>() || items.is_instance_of::<PyTuple>())
    };
    if function == Core(Multiply) && (repeats(left, right) || repeats(right, left)) {
        return Ok(left.py().NotImplemented().into_bound(left.py()));
    }
    or_in_numpy(|| function.name().into(), [left, right], || apply(function, left, right))
}

fn unary(function: Function, x: Object) -> Result<Value> {
    or_in_numpy(|| function.name().into(), [x.as_any()], || apply_unary(function, &x))
}

fn divmod<'py>(left: &Any<'py>, right: &Any<'py>) -> Result<Any<'py>> {
    let part = |op| apply(Core(op), left, right);
    let both = || Ok(PyTuple::new(left.py(), [part(FloorDivide)?, part(Remainder)?])?.into_any());
    or_in_numpy(|| "divmod".into(), [left, right], both)
}

fn in_place(function: Function, target: &Bound<NdArray>, other: &Any) -> Result<()> {
    let ours = || update(function, target, other).map(|()| target.clone().into_any());
    or_in_numpy(|| format!("i{}", function.name()), [target.as_any(), other], ours).map(drop)
}

fn update(function: Function, object: &Bound<NdArray>, other: &Any) -> Result<()> {
    let target = object.as_super().get();
    if small::update(function, object, other).is_some() {
        return Ok(());
    }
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
