//! The table of elementwise functions: each one once.
//!
//! From it come [`Elementwise`](super::Elementwise), the methods of arrays and fields, Python's
//! ufuncs with their stub, and the command's vocabulary. `docs/adding-an-operation.md` says how to
//! add a row.

/// Calls the macro `$consumer` with the table. A row is
///
/// ```text
/// /// Its documentation, in every language.
/// Variant: name / try_name(operands) | synonym | synonym = rules;
/// ```
///
/// The name is the Array API's, or else NumPy's or SciPy's, and is also that of Rust's method. A function that
/// takes every dtype has no `try_name`. A name in quotes has no method, since an operator, a view
/// or a free function stands for it. The [`Rules`](super::Rules) say which dtypes it takes and gives.
///
/// A *primitive* function is a node of the graph, and `fusile_maths` defines it. A *composed*
/// one is recorded as primitives, and `fusile::elementwise::composed` defines it.
#[macro_export]
macro_rules! elementwise_table {
    ($consumer:ident) => {
        $consumer! {
            primitive {
                /// The absolute value, which is real. The most negative integer is its own.
                Abs: abs(x) | absolute = on(NUMBERS).or_else(Itself).giving(Output::Real);
                /// `-x`.
                Negative: "negative"(x) = on(NUMBERS).for_bools("logical_not");
                /// -1, 0 or 1, or `x / abs(x)` for a complex number. NaN stays NaN.
                Sign: sign / try_sign(x) = on(NUMBERS);
                /// Whether each real element's sign bit is set.
                Signbit: signbit / try_signbit(x) = floating(FLOATS).giving(BOOL);
                /// The square root.
                Sqrt: sqrt(x) = transcendental(INEXACT);
                /// `e` to the power `x`.
                Exp: exp(x) = transcendental(INEXACT);
                /// `exp(x) - 1`, accurate near zero.
                Expm1: expm1(x) = transcendental(INEXACT);
                /// The natural logarithm.
                Log: log(x) = transcendental(INEXACT);
                /// `log(1 + x)`, accurate near zero.
                Log1p: log1p(x) = transcendental(INEXACT);
                /// The base-2 logarithm.
                Log2: log2(x) = transcendental(INEXACT);
                /// The base-10 logarithm.
                Log10: log10(x) = transcendental(INEXACT);
                /// The sine.
                Sin: sin(x) = transcendental(INEXACT);
                /// The cosine.
                Cos: cos(x) = transcendental(INEXACT);
                /// The tangent.
                Tan: tan(x) = transcendental(INEXACT);
                /// The inverse sine.
                Asin: asin(x) | arcsin = transcendental(INEXACT);
                /// The inverse cosine.
                Acos: acos(x) | arccos = transcendental(INEXACT);
                /// The inverse tangent.
                Atan: atan(x) | arctan = transcendental(INEXACT);
                /// The hyperbolic sine.
                Sinh: sinh(x) = transcendental(INEXACT);
                /// The hyperbolic cosine.
                Cosh: cosh(x) = transcendental(INEXACT);
                /// The hyperbolic tangent.
                Tanh: tanh(x) = transcendental(INEXACT);
                /// The inverse hyperbolic sine.
                Asinh: asinh(x) | arcsinh = transcendental(INEXACT);
                /// The inverse hyperbolic cosine.
                Acosh: acosh(x) | arccosh = transcendental(INEXACT);
                /// The inverse hyperbolic tangent.
                Atanh: atanh(x) | arctanh = transcendental(INEXACT);
                /// The error function.
                Erf: erf / try_erf(x) = special(FLOATS);
                /// `1 - erf(x)`, accurate where that is small.
                Erfc: erfc / try_erfc(x) = special(FLOATS);
                /// The inverse of `erf`.
                Erfinv: erfinv / try_erfinv(x) = special(FLOATS);
                /// The probability that a standard normal variable is below `x`.
                Ndtr: ndtr / try_ndtr(x) = special(FLOATS);
                /// The gamma function, which is NaN at the negative integers.
                Gamma: gamma / try_gamma(x) = special(FLOATS);
                /// `log(abs(gamma(x)))`, without overflow.
                Gammaln: gammaln / try_gammaln(x) = special(FLOATS);
                /// The derivative of `gammaln`.
                Digamma: digamma / try_digamma(x) | psi = special(FLOATS);
                /// The logistic function, `1 / (1 + exp(-x))`.
                Expit: expit / try_expit(x) = special(FLOATS);
                /// `log(x / (1 - x))`, the inverse of `expit`.
                Logit: logit / try_logit(x) = special(FLOATS);
                /// The modified Bessel function of the first kind and of order 0.
                I0: i0 / try_i0(x) = special(FLOATS);
                /// The modified Bessel function of the first kind and of order 1.
                I1: i1 / try_i1(x) = special(FLOATS);
                /// The Bessel function of the first kind and of order 0.
                J0: j0 / try_j0(x) = special(FLOATS);
                /// The Bessel function of the first kind and of order 1.
                J1: j1 / try_j1(x) = special(FLOATS);
                /// Each real element, rounded down.
                Floor: floor / try_floor(x) = on(FLOATS).or_else(Itself);
                /// Each real element, rounded up.
                Ceil: ceil / try_ceil(x) = on(FLOATS).or_else(Itself);
                /// Each real element, rounded toward zero.
                Trunc: trunc / try_trunc(x) = on(FLOATS).or_else(Itself);
                /// The nearest integer to each part, with ties going to the even one.
                Round: round(x) = on(INEXACT).promoting(BoolsTo(Float16)).or_else(Itself).exposed(Plain);
                /// Whether each element is NaN.
                IsNan: isnan(x) = on(INEXACT).or_else(Constant(0)).giving(BOOL);
                /// Whether each element is infinite.
                IsInf: isinf(x) = on(INEXACT).or_else(Constant(0)).giving(BOOL);
                /// Whether each element is neither infinite nor NaN.
                IsFinite: isfinite(x) = on(INEXACT).or_else(Constant(1)).giving(BOOL);
                /// `~x`, which for bools is `logical_not`.
                Invert: "bitwise_invert"(x) | invert | bitwise_not = on(EXACT);
                /// The complex conjugate.
                Conj: "conj"(x) | conjugate = arithmetic(COMPLEX).or_else(Itself);
                /// The real part.
                Real: "real"(x) = on(COMPLEX).or_else(Itself).giving(Output::Real).exposed(Plain);
                /// The imaginary part.
                Imag: "imag"(x) = on(COMPLEX).or_else(Constant(0)).giving(Output::Real).exposed(Plain);
                /// `x1 + x2`, which for bools is `logical_or`.
                Add: "add"(x1, x2) = on(ANY).identity(0.0);
                /// `x1 - x2`.
                Subtract: "subtract"(x1, x2) = on(NUMBERS).for_bools("logical_xor");
                /// `x1 * x2`, which for bools is `logical_and`.
                Multiply: "multiply"(x1, x2) = on(ANY).identity(1.0);
                /// `x1 / x2`, which for integers is a float.
                Divide: "divide"(x1, x2) | true_divide = on(INEXACT).promoting(ExactToFloat64);
                /// `x1 / x2`, rounded down. An integer divided by zero gives zero.
                FloorDivide: floor_divide / try_floor_divide(x1, x2) = division(REALS);
                /// `x1 % x2`, which has the sign of `x2`. An integer divided by zero leaves zero.
                Remainder: "remainder"(x1, x2) | mod = division(REALS);
                /// `x1` to the power `x2`.
                Pow: pow / try_pow(x1, x2) | power = arithmetic(NUMBERS).costing(Transcendental);
                /// The angle of the point `(x2, x1)`.
                Atan2: atan2 / try_atan2(x1, x2) | arctan2 = transcendental(FLOATS);
                /// `sqrt(x1 * x1 + x2 * x2)`, without overflow.
                Hypot: hypot / try_hypot(x1, x2) = transcendental(FLOATS).identity(0.0);
                /// `x1` with the sign of `x2`.
                Copysign: copysign / try_copysign(x1, x2) = floating(FLOATS);
                /// The float next to `x1`, toward `x2`.
                NextAfter: nextafter / try_nextafter(x1, x2) = floating(FLOATS);
                /// `log(exp(x1) + exp(x2))`, without overflow.
                LogAddExp: logaddexp / try_logaddexp(x1, x2) =
                    transcendental(FLOATS).identity(f64::NEG_INFINITY);
                /// The greater of each pair, or NaN if either is. Complex numbers go by their real
                /// parts first.
                Maximum: maximum / try_maximum(x1, x2) = on(ANY);
                /// The lesser of each pair, or NaN if either is.
                Minimum: minimum / try_minimum(x1, x2) = on(ANY);
                /// `x1 & x2`.
                And: "bitwise_and"(x1, x2) = on(EXACT).identity(-1.0).associative();
                /// `x1 | x2`.
                Or: "bitwise_or"(x1, x2) = on(EXACT).identity(0.0).associative();
                /// `x1 ^ x2`.
                Xor: "bitwise_xor"(x1, x2) = on(EXACT).identity(0.0).associative();
                /// `x1 << x2`, which is 0 if `x2` is negative or past the width.
                ShiftLeft: "bitwise_left_shift"(x1, x2) | left_shift = arithmetic(INTEGERS);
                /// `x1 >> x2`, which leaves only the sign if `x2` is negative or past the width.
                ShiftRight: "bitwise_right_shift"(x1, x2) | right_shift = arithmetic(INTEGERS);
                /// The greatest common divisor of two integers.
                Gcd: gcd / try_gcd(x1, x2) = on(INTEGERS).identity(0.0).costing(IntegerDivision);
                /// How many bits of an integer's absolute value are set.
                BitwiseCount: bitwise_count / try_bitwise_count(x) =
                    arithmetic(INTEGERS).giving(Output::Fixed(UInt8));
                /// The least common multiple of two integers. It wraps, as a product does.
                Lcm: lcm / try_lcm(x1, x2) = on(INTEGERS).costing(IntegerDivision);
                /// `x1 == x2` at each position.
                Equal: equal / try_equal(x1, x2) = on(ANY).giving(BOOL);
                /// `x1 != x2` at each position.
                NotEqual: not_equal / try_not_equal(x1, x2) = on(ANY).giving(BOOL);
                /// `x1 < x2` at each position.
                Less: less / try_less(x1, x2) = on(ANY).giving(BOOL);
                /// `x1 <= x2` at each position.
                LessEqual: less_equal / try_less_equal(x1, x2) = on(ANY).giving(BOOL);
                /// The complex number with these two parts.
                Complex: "complex"(re, im) =
                    on(PARTS).promoting(AtLeast(Float32)).giving(Output::Complex).exposed(Internal);
                /// `x1 * x2`, but 0 if either is, even beside an infinity or a NaN. It is the product of the chain rule.
                Scale: "scale"(x1, x2) = on(INEXACT).exposed(Internal);
                /// `x` where `condition` is true, and `y` elsewhere.
                Where: "where"(condition, x, y) = on(ANY).promoting_only(1..3).exposed(Plain);
            }
            composed {
                /// `x1 > x2` at each position.
                Greater: greater / try_greater(x1, x2) = on(ANY).giving(BOOL);
                /// `x1 >= x2` at each position.
                GreaterEqual: greater_equal / try_greater_equal(x1, x2) = on(ANY).giving(BOOL);
                /// Whether both of each pair are non-zero.
                LogicalAnd: logical_and / try_logical_and(x1, x2) = LOGICAL.identity(1.0).associative();
                /// Whether either of each pair is non-zero.
                LogicalOr: logical_or / try_logical_or(x1, x2) = LOGICAL.identity(0.0).associative();
                /// Whether exactly one of each pair is non-zero.
                LogicalXor: logical_xor / try_logical_xor(x1, x2) = LOGICAL.identity(0.0).associative();
                /// Whether each element is zero.
                LogicalNot: logical_not(x) = LOGICAL;
                /// `+x`.
                Positive: "positive"(x) = on(NUMBERS);
                /// `1 / x`, truncated for integers.
                Reciprocal: reciprocal(x) = arithmetic(NUMBERS);
                /// `x * x`.
                Square: square(x) = arithmetic(NUMBERS);
                /// 2 to the power `x`.
                Exp2: exp2(x) = floating(INEXACT);
                /// The real cube root.
                Cbrt: cbrt / try_cbrt(x) = floating(FLOATS);
                /// The absolute value of a real number, as a float.
                Fabs: fabs / try_fabs(x) = floating(FLOATS);
                /// The nearest integer, as a float. Ties go to the even one.
                Rint: rint(x) = floating(INEXACT);
                /// Degrees as radians.
                DegToRad: deg2rad / try_deg2rad(x) | radians = floating(FLOATS);
                /// Radians as degrees.
                RadToDeg: rad2deg / try_rad2deg(x) | degrees = floating(FLOATS);
                /// `sin(pi * x) / (pi * x)`, and 1 at 0.
                Sinc: sinc(x) = on(INEXACT).promoting(ExactToFloat64).exposed(Plain);
                /// Whether each real element is plus infinity.
                IsPosInf: isposinf / try_isposinf(x) =
                    on(FLOATS).or_else(Constant(0)).giving(BOOL).exposed(Plain);
                /// Whether each real element is minus infinity.
                IsNegInf: isneginf / try_isneginf(x) =
                    on(FLOATS).or_else(Constant(0)).giving(BOOL).exposed(Plain);
                /// `x1` to the power `x2`, in double precision.
                FloatPower: float_power / try_float_power(x1, x2) = on(INEXACT).promoting(AtLeast(Float64));
                /// `x1` times 2 to the integer power `x2`, rounded once.
                Ldexp: ldexp / try_ldexp(x1, x2) = floating(FLOATS).promoting_only(0..1);
                /// The greater of each pair, passing over a NaN.
                Fmax: fmax / try_fmax(x1, x2) = on(ANY).associative();
                /// The lesser of each pair, passing over a NaN.
                Fmin: fmin / try_fmin(x1, x2) = on(ANY).associative();
                /// The remainder that has the sign of `x1`, as in C.
                Fmod: fmod / try_fmod(x1, x2) = arithmetic(REALS);
                /// 0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero.
                Heaviside: heaviside / try_heaviside(x1, x2) = floating(FLOATS);
                /// `log2(exp2(x1) + exp2(x2))`, without overflow.
                LogAddExp2: logaddexp2 / try_logaddexp2(x1, x2) =
                    floating(FLOATS).identity(f64::NEG_INFINITY).associative();
                /// `x1 * log(x2)`, but 0 where `x1` is 0 and `x2` is not NaN.
                Xlogy: xlogy / try_xlogy(x1, x2) = special(INEXACT);
            }
        }
    };
}
