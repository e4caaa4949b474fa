//! The derivative of each primitive elementwise function. A new one does not compile until it has an arm here.
//!
//! At a kink it is the mean of the slopes on both sides. For complex numbers a cotangent `c` stands for the form
//! `real(c * tangent)`, so one factor serves in both directions.

use super::arrays::{filled, sum_of};
use super::site::{Needs, Site, Tangents};
use crate::{Array, Complex, where_};
use fusile_ir::Elementwise::{self, *};
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E, PI};

/// What one operand's tangent `t` adds to the result's. If that is real, it takes the real part.
enum Partial {
    /// Nothing.
    Flat,
    /// `t` itself.
    Same,
    /// `factor * t`.
    Times(Array),
    /// `a * t + b * conj(t)`, or just the second term.
    Mixed(Option<Array>, Array),
    /// `t` where a mask is as the bool says.
    Masked(Array, bool),
}

use Partial::{Flat, Masked, Mixed, Same, Times};

pub fn needs(op: Elementwise, is_active: &[bool]) -> Needs {
    let (operands, results) = match op {
        Add | Subtract | Negative | Conj | Real | Imag | Elementwise::Complex | Cast(_) => {
            (vec![false; op.arity()], false)
        }
        Multiply | Scale => (vec![is_active[1], is_active[0]], false),
        Divide => (vec![false, true], is_active[1]),
        Where => (vec![true, false, false], false),
        Sqrt | Exp | Expm1 | Tan | Tanh | Expit | Erfinv => (vec![false], true),
        Pow => (vec![true; 2], is_active[1]),
        _ => (vec![true; op.arity()], matches!(op, Sign | Gamma | I1 | J1 | Hypot)),
    };
    Needs { operands, results }
}

/// That of `op` with respect to its operand `at`.
fn partial(op: Elementwise, at: usize, site: &Site) -> Partial {
    let (x, other, y) = (|| site.operand(at), || site.operand(1 - at), || site.result(0));
    let dtype = site.operand_type(at).0;
    let number = |value| filled(value, (dtype, &[]));
    let imaginary = |value| number(value) * Complex::new(0.0, 1.0);
    let across_unit = || (1.0 - x()) * (1.0 + x());
    Times(match op {
        Add | Real | Cast(_) => return Same,
        Subtract | Elementwise::Complex | Remainder | NextAfter if at == 0 => return Same,
        Where => return Masked(site.operand(0).clone(), at == 1),
        Conj => return Mixed(None, number(1.0)),
        Sign => {
            let half = 0.5 / x().abs();
            return Mixed(Some(half.clone()), -(y() * y()).scaled(&half));
        }
        Negative | Subtract => number(-1.0),
        Imag => imaginary(-1.0),
        Elementwise::Complex => imaginary(1.0),
        Abs => x().sign().conj(),
        Multiply | Scale => other().clone(),
        Divide if at == 0 => 1.0 / other(),
        Divide => -y() * (1.0 / x()),
        Remainder => -other().floor_divide(x()),
        Pow if at == 0 => other().scaled(&x().pow(other() - 1.0)),
        Pow => y().scaled(&other().log()),
        PowHalves(halves) => f64::from(halves) / 2.0 * x().pow(f64::from(halves) / 2.0 - 1.0),
        Sqrt => 0.5 / y(),
        Hypot => x().scaled(&(1.0 / y())),
        Exp => y().clone(),
        Expm1 => y() + 1.0,
        Log => 1.0 / x(),
        Log1p => 1.0 / (1.0 + x()),
        Log2 => LOG2_E / x(),
        Log10 => LOG10_E / x(),
        // Between equal infinities the gap is NaN.
        LogAddExp => where_(x().isinf() & x().equal(other()), 0.0, x() - other()).expit(),
        Sin => x().cos(),
        Cos => -x().sin(),
        Tan => 1.0 + y() * y(),
        Asin => 1.0 / across_unit().sqrt(),
        Acos => -1.0 / across_unit().sqrt(),
        Atan => 1.0 / (1.0 + x() * x()),
        Atan2 => {
            let radius = x().hypot(other());
            [1.0, -1.0][at] * (other() / &radius) / radius
        }
        Sinh => x().cosh(),
        Cosh => x().sinh(),
        Tanh => (1.0 - y()) * (1.0 + y()),
        Asinh if dtype.is_complex() => 1.0 / (1.0 + x() * x()).sqrt(),
        Asinh => 1.0 / x().hypot(1.0),
        Acosh => 1.0 / ((x() - 1.0).sqrt() * (x() + 1.0).sqrt()),
        Atanh => 1.0 / across_unit(),
        Erf => FRAC_2_SQRT_PI * (-(x() * x())).exp(),
        Erfc => -FRAC_2_SQRT_PI * (-(x() * x())).exp(),
        Erfinv => (y() * y()).exp() / FRAC_2_SQRT_PI,
        Ndtr => (-0.5 * x() * x()).exp() / (2.0 * PI).sqrt(),
        Gamma => y() * x().digamma(),
        Gammaln => x().digamma(),
        Digamma => trigamma(x()),
        Expit => y() * (1.0 - y()),
        Logit => 1.0 / (x() * (1.0 - x())),
        I0 => x().i1(),
        J0 => -x().j1(),
        I1 => x().i0() - over_argument(y(), x(), 1.0),
        J1 => x().j0() - over_argument(y(), x(), -1.0),
        Maximum | Minimum => {
            let wins = if op == Maximum { x().greater(other()) } else { x().less(other()) };
            where_(x().equal(other()), 0.5, wins.astype(dtype.real()))
        }
        Copysign if at == 0 => x().sign() * number(1.0).copysign(other()),
        // These are constant between their jumps.
        Copysign | NextAfter | Floor | Ceil | Trunc | Round | FloorDivide => return Flat,
        // These give integers or bools.
        Signbit | IsNan | IsInf | IsFinite | Equal | NotEqual | Less | LessEqual => return Flat,
        Invert | And | Or | Xor | ShiftLeft | ShiftRight | Gcd | Lcm | BitwiseCount => return Flat,
    })
}

/// `y / x` for a Bessel function `y` of order 1, whose series alternates if `sign` is negative. Near 0 the quotient's
/// own derivatives would cancel.
fn over_argument(y: &Array, x: &Array, sign: f64) -> Array {
    let quarter = sign / 4.0 * x * x;
    let term = |rest: Array, k: i32| 1.0 + rest * &quarter / f64::from(k * (k + 1));
    let series = (1..=5).rev().fold(filled(1.0, (x.dtype(), &[])), term);
    where_(x.abs().less(0.1), 0.5 * series, y / x)
}

/// The derivative of `digamma`: by reflection, a recurrence, and the asymptotic series.
fn trigamma(argument: &Array) -> Array {
    const STEPS: i32 = 10;
    const BERNOULLI: [f64; 7] =
        [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];
    let x = argument.astype(crate::reduce::accumulator(argument.dtype()));
    let is_reflected = x.less(0.5);
    let near = where_(&is_reflected, 1.0 - &x, &x);
    let inverse = 1.0 / (&near + f64::from(STEPS));
    let series = BERNOULLI
        .iter()
        .rev()
        .fold(filled(0.0, (x.dtype(), &[])), |rest, &b| (rest + b) * inverse.square());
    let far = &inverse * (1.0 + 0.5 * &inverse + series);
    let direct =
        (0..STEPS).rev().fold(far, |sum, step| sum + 1.0 / (&near + f64::from(step)).square());
    let pole = PI / (PI * (&x - x.round())).sin();
    where_(is_reflected, pole.square() - &direct, direct).astype(argument.dtype())
}

impl Partial {
    /// What it makes of a tangent, or if `is_transposed` of a cotangent.
    fn of(self, t: &Array, is_transposed: bool) -> Option<Array> {
        match self {
            Flat => None,
            Same => Some(t.clone()),
            Times(factor) => Some(t.scaled(&factor)),
            Mixed(a, b) => {
                let b = if is_transposed { b.conj() } else { b };
                sum_of([a.map(|a| t.scaled(&a)), Some(t.conj().scaled(&b))])
            }
            Masked(mask, true) => Some(where_(mask, t, 0.0)),
            Masked(mask, false) => Some(where_(mask, 0.0, t)),
        }
    }
}

pub fn push(op: Elementwise, site: &Site, tangents: Tangents) -> Option<Array> {
    let (dtype, shape) = site.result_type(0);
    let term = |(at, tangent): (usize, &Option<Array>)| {
        tangent.as_ref().and_then(|tangent| partial(op, at, site).of(tangent, false))
    };
    Some(sum_of(tangents.iter().enumerate().map(term))?.fitted(dtype).broadcast_to(shape))
}

pub fn pull(op: Elementwise, site: &Site, cotangent: &Array) -> Tangents {
    let term = |at: usize| {
        let term = site.is_active[at].then(|| partial(op, at, site))?.of(cotangent, true)?;
        Some(term.gathered_for(site.operand_type(at)))
    };
    (0..op.arity()).map(term).collect()
}
