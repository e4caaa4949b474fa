//! The elementwise functions, as users call them.

use super::Function::{self, *};
use super::{apply, cast, clip};
use crate::{Array, DType, IntoOperand};
use fusile_ir::Elementwise::*;

impl Array {
    /// The elements as `dtype`. Integers wrap; floats truncate and saturate as integers, where NaN
    /// gives 0; complex numbers lose their imaginary part.
    pub fn astype(&self, dtype: DType) -> Array {
        if dtype == self.dtype() { self.clone() } else { Array::whole(cast(self.value(), dtype)) }
    }

    fallible! {
        /// The elements limited to the range from `min` to `max`. NaN stays NaN.
        fn clip / try_clip(&self, min: impl IntoOperand, max: impl IntoOperand) -> Array =
            clip(self, Some(min.operand()), Some(max.operand()));
    }
}

fallible! {
    /// `a` where `condition` is true, and `b` elsewhere.
    ///
    /// ```
    /// use fusile::{array, where_};
    ///
    /// let x = array![-2.0, 3.0];
    /// assert_eq!(where_(x.greater(0), &x, 0.5 * &x), array![-1.0, 3.0]);
    /// ```
    fn where_ / try_where(condition: impl IntoOperand, a: impl IntoOperand, b: impl IntoOperand)
        -> Array = apply(Core(Where), &[condition.operand(), a.operand(), b.operand()]);
}

macro_rules! methods {
    (
        total { $($total:ident = $total_function:expr, $total_doc:literal;)* }
        unary { $($unary:ident / $try_unary:ident = $unary_function:expr, $unary_doc:literal;)* }
        binary { $($binary:ident / $try_binary:ident = $function:expr, $doc:literal;)* }
    ) => {
        /// Elementwise functions, with NumPy's promotion and broadcasting. Those of real analysis
        /// turn integers into the narrowest float that holds them, and are within 3.5 ULP.
        impl Array {
            $(
                #[doc = $total_doc]
                pub fn $total(&self) -> Array {
                    self.total($total_function)
                }
            )*
            fallible! {
                $(
                    #[doc = $unary_doc]
                    fn $unary / $try_unary(&self) -> Array = apply($unary_function, &[self.operand()]);
                )*
                $(
                    #[doc = $doc]
                    fn $binary / $try_binary(&self, other: impl IntoOperand) -> Array =
                        apply($function, &[self.operand(), other.operand()]);
                )*
            }
        }
    };
}

impl Array {
    fn total(&self, function: Function) -> Array {
        apply(function, &[self.operand()]).expect("it is defined on every dtype")
    }
}

methods! {
    total {
        abs = Core(Abs), "The absolute value, which is real.";
        square = Square, "`x * x`.";
        reciprocal = Reciprocal, "`1 / x`, truncated for integers.";
        sqrt = Core(Sqrt), "The square root.";
        exp = Core(Exp), "`e` to the power `x`.";
        expm1 = Core(Expm1), "`exp(x) - 1`, accurate near zero.";
        log = Core(Log), "The natural logarithm.";
        log1p = Core(Log1p), "`log(1 + x)`, accurate near zero.";
        log2 = Core(Log2), "The base-2 logarithm.";
        log10 = Core(Log10), "The base-10 logarithm.";
        sin = Core(Sin), "The sine.";
        cos = Core(Cos), "The cosine.";
        tan = Core(Tan), "The tangent.";
        asin = Core(Asin), "The inverse sine.";
        acos = Core(Acos), "The inverse cosine.";
        atan = Core(Atan), "The inverse tangent.";
        sinh = Core(Sinh), "The hyperbolic sine.";
        cosh = Core(Cosh), "The hyperbolic cosine.";
        tanh = Core(Tanh), "The hyperbolic tangent.";
        asinh = Core(Asinh), "The inverse hyperbolic sine.";
        acosh = Core(Acosh), "The inverse hyperbolic cosine.";
        atanh = Core(Atanh), "The inverse hyperbolic tangent.";
        round = Core(Round), "The nearest integer, with ties going to the even one.";
        isnan = Core(IsNan), "Whether each element is NaN.";
        isinf = Core(IsInf), "Whether each element is infinite.";
        isfinite = Core(IsFinite), "Whether each element is neither infinite nor NaN.";
        logical_not = LogicalNot, "Whether each element is zero.";
    }
    unary {
        sign / try_sign = Core(Sign), "-1, 0 or 1, or `z / |z|`. Not defined on bools.";
        signbit / try_signbit = Core(Signbit), "Whether each real element's sign bit is set.";
        floor / try_floor = Core(Floor), "Each real element, rounded down.";
        ceil / try_ceil = Core(Ceil), "Each real element, rounded up.";
        trunc / try_trunc = Core(Trunc), "Each real element, rounded toward zero.";
    }
    binary {
        pow / try_pow = Core(Pow), "`self` to the power `other`.";
        floor_divide / try_floor_divide = Core(FloorDivide),
            "The quotient, rounded down. An integer divided by zero gives zero.";
        maximum / try_maximum = Core(Maximum), "The greater of each pair, or NaN if either is.";
        minimum / try_minimum = Core(Minimum), "The lesser of each pair, or NaN if either is.";
        atan2 / try_atan2 = Core(Atan2), "The angle of the point `(other, self)`.";
        hypot / try_hypot = Core(Hypot), "`sqrt(self² + other²)`, without overflow.";
        copysign / try_copysign = Core(Copysign), "`self` with the sign of `other`.";
        nextafter / try_nextafter = Core(NextAfter), "The float next to `self`, toward `other`.";
        logaddexp / try_logaddexp = Core(LogAddExp), "`log(exp(self) + exp(other))`, without overflow.";
        equal / try_equal = Core(Equal), "`self == other` at each position.";
        not_equal / try_not_equal = Core(NotEqual), "`self != other` at each position.";
        less / try_less = Core(Less), "`self < other` at each position.";
        less_equal / try_less_equal = Core(LessEqual), "`self <= other` at each position.";
        greater / try_greater = Greater, "`self > other` at each position.";
        greater_equal / try_greater_equal = GreaterEqual, "`self >= other` at each position.";
        logical_and / try_logical_and = LogicalAnd, "Whether both of each pair are non-zero.";
        logical_or / try_logical_or = LogicalOr, "Whether either of each pair is non-zero.";
        logical_xor / try_logical_xor = LogicalXor, "Whether exactly one of each pair is non-zero.";
    }
}
