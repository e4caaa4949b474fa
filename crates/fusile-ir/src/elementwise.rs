//! The functions of single elements, with NumPy's meaning.

use crate::{DType, Kind};

/// A function of the elements at one position. Promotion has already happened: its operands share
/// one dtype, apart from `Where`'s condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    /// `|x|`; real for a complex operand, and wrapping for the most negative integer.
    Abs,
    /// `-x`.
    Negative,
    /// -1, 0 or 1; NaN for NaN, and `x / |x|` for a complex operand.
    Sign,
    /// Whether the sign bit is set.
    Signbit,
    /// The square root.
    Sqrt,
    /// `e` to the power `x`.
    Exp,
    /// `exp(x) - 1`.
    Expm1,
    /// The natural logarithm.
    Log,
    /// `log(1 + x)`.
    Log1p,
    /// The base-2 logarithm.
    Log2,
    /// The base-10 logarithm.
    Log10,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The hyperbolic tangent.
    Tanh,
    /// The inverse hyperbolic sine.
    Asinh,
    /// The inverse hyperbolic cosine.
    Acosh,
    /// The inverse hyperbolic tangent.
    Atanh,
    /// A real float to the power of so many halves, which are not 0.
    PowHalves(i8),
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds toward zero.
    Trunc,
    /// Rounds each part to the nearest integer, ties to even.
    Round,
    /// Whether a part is NaN.
    IsNan,
    /// Whether a part is infinite.
    IsInf,
    /// Whether every part is finite.
    IsFinite,
    /// Flips every bit; on bools, logical not.
    Invert,
    /// The complex conjugate.
    Conj,
    /// The real part.
    Real,
    /// The imaginary part.
    Imag,
    /// Converts to this dtype. Floats saturate as integers, and NaN gives 0.
    Cast(DType),
    /// `a + b`; on bools, or.
    Add,
    /// `a - b`.
    Subtract,
    /// `a * b`; on bools, and.
    Multiply,
    /// `a / b`.
    Divide,
    /// `a // b`; 0 for an integer divided by 0.
    FloorDivide,
    /// `a % b` with the sign of `b`; 0 for an integer divided by 0.
    Remainder,
    /// `a ** b`. An integer to a negative power is truncated toward zero.
    Pow,
    /// The angle of the point `(b, a)`.
    Atan2,
    /// `sqrt(a² + b²)` without overflow.
    Hypot,
    /// `a` with the sign of `b`.
    Copysign,
    /// The float next to `a` in the direction of `b`.
    NextAfter,
    /// `log(exp(a) + exp(b))` without overflow.
    LogAddExp,
    /// The greater, or NaN if either is. Complex numbers order by real part, then imaginary.
    Maximum,
    /// The lesser, or NaN if either is.
    Minimum,
    /// `a & b`.
    And,
    /// Bitwise or.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a << b`; 0 when `b` is negative or past the width.
    ShiftLeft,
    /// `a >> b`; the sign of `a` when `b` is negative or past the width.
    ShiftRight,
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// The complex number with these two parts.
    Complex,
    /// `if a { b } else { c }`, where `a` is a bool.
    Where,
}

use Elementwise::*;

impl Elementwise {
    /// Every operation that has no parameter.
    pub const ALL: [Elementwise; 59] = [
        Abs,
        Negative,
        Sign,
        Signbit,
        Sqrt,
        Exp,
        Expm1,
        Log,
        Log1p,
        Log2,
        Log10,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Sinh,
        Cosh,
        Tanh,
        Asinh,
        Acosh,
        Atanh,
        Floor,
        Ceil,
        Trunc,
        Round,
        IsNan,
        IsInf,
        IsFinite,
        Invert,
        Conj,
        Real,
        Imag,
        Add,
        Subtract,
        Multiply,
        Divide,
        FloorDivide,
        Remainder,
        Pow,
        Atan2,
        Hypot,
        Copysign,
        NextAfter,
        LogAddExp,
        Maximum,
        Minimum,
        And,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
        Equal,
        NotEqual,
        Less,
        LessEqual,
        Complex,
        Where,
    ];

    /// The Array API's name.
    pub fn name(self) -> &'static str {
        match self {
            Abs => "abs",
            Negative => "negative",
            Sign => "sign",
            Signbit => "signbit",
            Sqrt => "sqrt",
            Exp => "exp",
            Expm1 => "expm1",
            Log => "log",
            Log1p => "log1p",
            Log2 => "log2",
            Log10 => "log10",
            Sin => "sin",
            Cos => "cos",
            Tan => "tan",
            Asin => "asin",
            Acos => "acos",
            Atan => "atan",
            Sinh => "sinh",
            Cosh => "cosh",
            Tanh => "tanh",
            Asinh => "asinh",
            Acosh => "acosh",
            Atanh => "atanh",
            Floor => "floor",
            Ceil => "ceil",
            Trunc => "trunc",
            Round => "round",
            IsNan => "isnan",
            IsInf => "isinf",
            IsFinite => "isfinite",
            Invert => "bitwise_invert",
            Conj => "conj",
            Real => "real",
            Imag => "imag",
            Cast(_) => "astype",
            Add => "add",
            Subtract => "subtract",
            Multiply => "multiply",
            Divide => "divide",
            FloorDivide => "floor_divide",
            Remainder => "remainder",
            Pow | PowHalves(_) => "pow",
            Atan2 => "atan2",
            Hypot => "hypot",
            Copysign => "copysign",
            NextAfter => "nextafter",
            LogAddExp => "logaddexp",
            Maximum => "maximum",
            Minimum => "minimum",
            And => "bitwise_and",
            Or => "bitwise_or",
            Xor => "bitwise_xor",
            ShiftLeft => "bitwise_left_shift",
            ShiftRight => "bitwise_right_shift",
            Equal => "equal",
            NotEqual => "not_equal",
            Less => "less",
            LessEqual => "less_equal",
            Complex => "complex",
            Where => "where",
        }
    }

    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self {
            Where => 3,
            Add | Subtract | Multiply | Divide | FloorDivide | Remainder | Pow | Atan2 | Hypot
            | Copysign | NextAfter | LogAddExp | Maximum | Minimum | And | Or | Xor | ShiftLeft
            | ShiftRight | Equal | NotEqual | Less | LessEqual | Complex => 2,
            _ => 1,
        }
    }

    /// Whether it is defined on operands of `dtype`.
    pub fn accepts(self, dtype: DType) -> bool {
        let kind = dtype.kind();
        match self {
            Cast(_) | Add | Multiply | Maximum | Minimum | Equal | NotEqual | Less | LessEqual
            | Where => true,
            Abs | Negative | Sign | Subtract | Pow => kind != Kind::Bool,
            FloorDivide | Remainder => dtype.is_integer() || dtype.is_float(),
            Invert | And | Or | Xor => kind < Kind::Float,
            ShiftLeft | ShiftRight => dtype.is_integer(),
            Signbit | Floor | Ceil | Trunc | Atan2 | Hypot | Copysign | NextAfter | LogAddExp => {
                dtype.is_float()
            }
            PowHalves(_) => dtype.is_float(),
            Complex => dtype.is_float() && !dtype.is_half(),
            Conj | Real | Imag => dtype.is_complex(),
            _ => kind >= Kind::Float,
        }
    }

    /// The dtype of its result, for operands of `dtype`.
    pub fn result(self, dtype: DType) -> DType {
        match self {
            Cast(to) => to,
            Signbit | IsNan | IsInf | IsFinite | Equal | NotEqual | Less | LessEqual => DType::Bool,
            Abs | Real | Imag => dtype.real(),
            Complex => dtype.promote(DType::Complex64),
            _ => dtype,
        }
    }
}
