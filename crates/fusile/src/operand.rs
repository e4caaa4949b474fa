//! What an operation takes, arrays and weak numbers, and the dtype in which they meet.

use crate::{Array, Complex, DType, Kind, Result, bf16, f16};
use fusile_ir::Scalar;
use std::borrow::Cow;
use std::fmt;

/// A number of the language's own, of any primitive type.
///
/// As in NumPy 2 it is weak: it takes the dtype of the arrays that it meets unless it is of a higher
/// [`Kind`], and then it gives `Int64`, `Float64` or a complex dtype. For a number with a dtype of
/// its own, use [`Array::scalar`].
///
/// ```
/// use fusile::{DType, array};
///
/// assert_eq!((array![1f32] * 2.5f64).dtype(), DType::Float32);
/// assert_eq!((array![1u8] * 2.5f32).dtype(), DType::Float64);
/// assert!(array![1u8].try_add(300).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Integer(i128),
    /// An integer beyond `i128`, rounded. Only Python has them.
    #[doc(hidden)]
    Huge(f64),
    /// A real number.
    Float(f64),
    /// A complex number.
    Complex(Complex<f64>),
}

macro_rules! numbers {
    ($($variant:ident: $($type:ty),* => $convert:expr;)*) => {$($(
        impl From<$type> for Number {
            fn from(value: $type) -> Number {
                Number::$variant($convert(value))
            }
        }
    )*)*};
}

numbers! {
    Bool: bool => bool::from;
    Integer: i8, i16, i32, i64, i128, u8, u16, u32, u64 => i128::from;
    Integer: isize, usize => |n| n as i128;
    Float: f16, bf16, f32, f64 => f64::from;
    Complex: Complex<f32> => |z: Complex<f32>| Complex::new(z.re.into(), z.im.into());
    Complex: Complex<f64> => |z| z;
}

impl Number {
    /// The dtype that it has when nothing else gives it one.
    pub(crate) fn default_dtype(self) -> DType {
        match self {
            Number::Bool(_) => DType::Bool,
            Number::Integer(_) | Number::Huge(_) => DType::Int64,
            Number::Float(_) => DType::Float64,
            Number::Complex(_) => DType::Complex128,
        }
    }

    /// The dtype in which it meets an array of `dtype`.
    #[inline]
    pub(crate) fn promote(&self, dtype: DType) -> DType {
        match (self, dtype.kind()) {
            (Number::Complex(_), Kind::Float) => dtype.promote(DType::Complex64),
            (_, Kind::Bool)
            | (Number::Float(_) | Number::Complex(_), Kind::Signed | Kind::Unsigned) => {
                self.default_dtype()
            }
            _ => dtype,
        }
    }

    pub(crate) fn rounded(self) -> Complex<f64> {
        match self {
            Number::Bool(truth) => f64::from(truth).into(),
            Number::Integer(integer) => (integer as f64).into(),
            Number::Huge(real) | Number::Float(real) => real.into(),
            Number::Complex(complex) => complex,
        }
    }

    /// Its whole part, saturated.
    #[inline]
    pub(crate) fn truncated(self) -> i128 {
        match self {
            Number::Integer(integer) => integer,
            _ => self.rounded().re as i128,
        }
    }

    /// Whether its whole part is in the range of the integer `dtype`.
    #[inline]
    pub(crate) fn fits(self, dtype: DType) -> bool {
        let least = if dtype.is_signed() { -1 << (dtype.bits() - 1) } else { 0 };
        (least..least + (1 << dtype.bits())).contains(&self.truncated())
    }

    /// It as an element. A float may round or lose its fraction, but nothing wraps.
    pub(crate) fn to_scalar(self, operation: &str, dtype: DType) -> Result<Scalar> {
        let part = |value| Scalar::from_f64(dtype.real(), value).parts()[0];
        Ok(match (dtype.kind(), self) {
            (Kind::Bool, _) => Scalar::from_i64(dtype, (self.rounded() != Complex::ZERO).into()),
            (Kind::Complex, _) => {
                let Complex { re, im } = self.rounded();
                Scalar::from_parts(dtype, [part(re), part(im)])
            }
            (_, Number::Complex(_)) => {
                fail!(Type, "{operation}: cannot convert {self} to {dtype}. Take its real part.")
            }
            (Kind::Float, _) => Scalar::from_f64(dtype, self.rounded().re),
            (_, Number::Float(real)) if real.is_nan() => {
                fail!(Value, "{operation}: cannot convert NaN to {dtype}")
            }
            _ if self.fits(dtype) => Scalar::from_parts(dtype, [self.truncated() as u64, 0]),
            _ => fail!(
                Overflow,
                "{operation}: {self} is out of range for {dtype}. Use a wider dtype."
            ),
        })
    }

    /// The exact value of `scalar`.
    pub(crate) fn of(scalar: Scalar) -> Number {
        match (scalar.dtype().kind(), scalar.integer()) {
            (Kind::Bool, truth) => Number::Bool(truth != Some(0)),
            (_, Some(integer)) => Number::Integer(integer),
            (Kind::Complex, _) => Number::Complex(Complex::new(scalar.re(), scalar.im())),
            _ => Number::Float(scalar.re()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Bool(truth) => write!(f, "{truth}"),
            Number::Integer(integer) => write!(f, "{integer}"),
            Number::Huge(real) | Number::Float(real) => write!(f, "{real:?}"),
            Number::Complex(complex) => write!(f, "{complex}"),
        }
    }
}

/// An array or a weak number.
#[derive(Clone, Debug)]
pub enum Operand<'a> {
    /// An array.
    Array(Cow<'a, Array>),
    /// A number.
    Weak(Number),
}

/// What an elementwise operation takes: an [`Array`], owned or borrowed, or a [`Number`].
pub trait IntoOperand {
    #[doc(hidden)]
    fn operand(&self) -> Operand<'_>;
}

impl IntoOperand for Array {
    fn operand(&self) -> Operand<'_> {
        Operand::Array(Cow::Borrowed(self))
    }
}

impl IntoOperand for &Array {
    fn operand(&self) -> Operand<'_> {
        Operand::Array(Cow::Borrowed(self))
    }
}

impl<T: Copy + Into<Number>> IntoOperand for T {
    fn operand(&self) -> Operand<'_> {
        Operand::Weak((*self).into())
    }
}

impl IntoOperand for Operand<'_> {
    fn operand(&self) -> Operand<'_> {
        match self {
            Operand::Array(array) => array.operand(),
            Operand::Weak(number) => Operand::Weak(*number),
        }
    }
}

impl From<Array> for Operand<'_> {
    fn from(array: Array) -> Self {
        Operand::Array(Cow::Owned(array))
    }
}

impl Operand<'_> {
    /// Its shape; a number has no axes.
    pub fn shape(&self) -> &[usize] {
        match self {
            Operand::Array(array) => array.shape(),
            Operand::Weak(_) => &[],
        }
    }

    /// Its dtype, unless it is weak.
    pub fn dtype(&self) -> Option<DType> {
        match self {
            Operand::Array(array) => Some(array.dtype()),
            Operand::Weak(_) => None,
        }
    }

    /// The same operand, with no borrow.
    pub(crate) fn into_owned(self) -> Operand<'static> {
        match self {
            Operand::Array(array) => array.into_owned().into(),
            Operand::Weak(number) => Operand::Weak(number),
        }
    }

    /// Its value, if it is weak.
    pub fn weak(&self) -> Option<Number> {
        match self {
            Operand::Array(_) => None,
            Operand::Weak(number) => Some(*number),
        }
    }
}

/// The dtype in which arrays of `strong` dtypes and `weak` numbers meet; `Bool` if there are none.
#[inline(always)]
pub fn result_type(
    strong: impl Iterator<Item = DType> + Clone,
    weak: impl Iterator<Item = Number>,
) -> DType {
    // Promotion is not associative: `Int8` and `UInt8` need `Int16`, yet `Float16` holds both.
    let highest = strong.clone().max_by_key(|dtype| dtype.kind()).unwrap_or(DType::Bool);
    weak.fold(strong.fold(highest, DType::promote), |dtype, number| number.promote(dtype))
}

pub(crate) fn common_dtype(operands: &[Operand]) -> DType {
    result_type(
        operands.iter().filter_map(Operand::dtype),
        operands.iter().filter_map(Operand::weak),
    )
}
