//! Infinities, NaN, signed zeros, and results that must be exact.

use crate::reference::{self, UNARY};
use crate::{COMPLEXES, FLOATS, complex, real, rounded, same, samples};
use fusile_ir::DType::*;
use fusile_ir::Elementwise::*;
use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// The same where `want` is special, and otherwise close.
fn agrees(got: f64, want: f64) -> bool {
    same(got, want)
        || (want != 0.0 && want.is_finite() && (got - want).abs() <= 1e-6 * want.abs() + 2e-45)
}

#[test]
fn real_functions_follow_c_at_the_landmarks() {
    for dtype in FLOATS {
        let landmarks = samples::landmarks(dtype);
        for op in UNARY.into_iter().chain([Pow, Atan2, Hypot, LogAddExp]) {
            for pair in landmarks.iter().flat_map(|&x| landmarks.iter().map(move |&y| [x, y])) {
                let got = real(op, dtype, &pair[..op.arity()]);
                let want = rounded(dtype, reference::double(op, pair));
                assert!(agrees(got, want), "{op:?} of {pair:?} in {dtype} is {got}, not {want}");
            }
        }
    }
}

#[test]
fn landmarks_are_correctly_rounded() {
    for dtype in FLOATS {
        for (op, x, want) in [
            (Exp, 0.0, 1.0),
            (Cos, 0.0, 1.0),
            (Cos, PI, -1.0),
            (Cos, 2.0 * PI, 1.0),
            (Sin, FRAC_PI_2, 1.0),
            (Cosh, 0.0, 1.0),
            (Tanh, 100.0, 1.0),
            (Tanh, -INF, -1.0),
            (Expm1, -INF, -1.0),
            (Asin, 1.0, FRAC_PI_2),
            (Acos, 0.0, FRAC_PI_2),
            (Acos, -1.0, PI),
            (Atan, 1.0, FRAC_PI_4),
            (Atan, INF, FRAC_PI_2),
        ] {
            assert_eq!(real(op, dtype, &[x]), rounded(dtype, want), "{op:?}({x}) in {dtype}");
        }
    }
    assert_eq!(real(Log, Float64, &[E]), 1.0);
}

#[test]
fn powers_of_two_and_ten_are_exact() {
    for (dtype, exponents, tens) in [(Float32, -149..128, 10), (Float64, -1074..1024, 22)] {
        for k in exponents {
            let power = libm::ldexp(1.0, k);
            assert_eq!(real(Pow, dtype, &[2.0, k.into()]), power);
            assert_eq!(real(Log2, dtype, &[power]), f64::from(k));
        }
        for k in 0..=tens {
            assert_eq!(real(Log10, dtype, &[10u128.pow(k) as f64]), f64::from(k));
        }
    }
}

#[test]
fn every_power_that_a_float_can_hold_is_exact() {
    let mut rng = fastrand::Rng::with_seed(1);
    for dtype in FLOATS {
        for base in -1000..1000i128 {
            for (k, power) in (0..60).map_while(|k| Some((k, base.checked_pow(k)?))) {
                if rounded(dtype, power as f64) as i128 == power {
                    let got = real(Pow, dtype, &[base as f64, k.into()]);
                    assert_eq!(got, power as f64, "{base}**{k} in {dtype}");
                }
            }
            assert_eq!(real(Pow, dtype, &[(base * base) as f64, 0.5]), base.abs() as f64);
        }
        for x in (0..20_000).map(|_| samples::float(&mut rng, dtype)) {
            assert_eq!(real(Pow, dtype, &[x, 1.0]), x);
        }
    }
}

#[test]
fn bounded_functions_never_pass_one() {
    for dtype in FLOATS {
        let step = if dtype == Float32 { 2e-7 } else { 1e-12 };
        for i in -5000..5000 {
            let offset = f64::from(i) * step;
            assert!(real(Sin, dtype, &[FRAC_PI_2 + offset]) <= 1.0);
            assert!(real(Cos, dtype, &[PI + offset]) >= -1.0);
            assert!(real(Tanh, dtype, &[f64::from(i) / 200.0]).abs() <= 1.0);
        }
    }
}

/// From C's Annex G and the Array API standard. Each case also stands for its conjugate.
#[test]
fn complex_functions_follow_annex_g() {
    let cases = [
        (Sqrt, [-0.0, 0.0], [0.0, 0.0]),
        (Sqrt, [-4.0, 0.0], [0.0, 2.0]),
        (Sqrt, [NAN, INF], [INF, INF]),
        (Sqrt, [-INF, 1.0], [0.0, INF]),
        (Sqrt, [INF, 1.0], [INF, 0.0]),
        (Sqrt, [INF, NAN], [INF, NAN]),
        (Sqrt, [-INF, NAN], [NAN, INF]),
        (Sqrt, [NAN, 1.0], [NAN, NAN]),
        (Exp, [0.0, 0.0], [1.0, 0.0]),
        (Exp, [1.0, INF], [NAN, NAN]),
        (Exp, [INF, 0.0], [INF, 0.0]),
        (Exp, [-INF, 2.0], [-0.0, 0.0]),
        (Exp, [INF, 2.0], [-INF, INF]),
        (Exp, [-INF, INF], [0.0, 0.0]),
        (Exp, [INF, NAN], [INF, NAN]),
        (Exp, [NAN, 0.0], [NAN, 0.0]),
        (Expm1, [0.0, 0.0], [0.0, 0.0]),
        (Expm1, [INF, 0.0], [INF, 0.0]),
        (Expm1, [-INF, 2.0], [-1.0, 0.0]),
        (Expm1, [-INF, INF], [-1.0, 0.0]),
        (Expm1, [INF, INF], [INF, NAN]),
        (Expm1, [NAN, 0.0], [NAN, 0.0]),
        (Log, [-0.0, 0.0], [-INF, PI]),
        (Log, [0.0, 0.0], [-INF, 0.0]),
        (Log, [-1.0, 0.0], [0.0, PI]),
        (Log, [1.0, INF], [INF, FRAC_PI_2]),
        (Log, [-INF, INF], [INF, 3.0 * FRAC_PI_4]),
        (Log, [NAN, INF], [INF, NAN]),
        (Log, [1.0, NAN], [NAN, NAN]),
        (Log1p, [-1.0, 0.0], [-INF, 0.0]),
        (Log1p, [-INF, 1.0], [INF, PI]),
        (Log1p, [1e-30, 0.0], [1e-30, 0.0]),
        (Log10, [1000.0, 0.0], [3.0, 0.0]),
        (Sinh, [0.0, 0.0], [0.0, 0.0]),
        (Sinh, [0.0, INF], [0.0, NAN]),
        (Sinh, [1.0, INF], [NAN, NAN]),
        (Sinh, [INF, 0.0], [INF, 0.0]),
        (Sinh, [INF, 2.0], [-INF, INF]),
        (Sinh, [INF, NAN], [INF, NAN]),
        (Sinh, [NAN, 0.0], [NAN, 0.0]),
        (Cosh, [0.0, 0.0], [1.0, 0.0]),
        (Cosh, [0.0, INF], [NAN, 0.0]),
        (Cosh, [INF, 0.0], [INF, 0.0]),
        (Cosh, [-INF, 0.0], [INF, -0.0]),
        (Cosh, [INF, 2.0], [-INF, INF]),
        (Cosh, [INF, INF], [INF, NAN]),
        (Cosh, [NAN, 0.0], [NAN, 0.0]),
        (Tanh, [0.0, 0.0], [0.0, 0.0]),
        (Tanh, [0.0, INF], [0.0, NAN]),
        (Tanh, [1.0, INF], [NAN, NAN]),
        (Tanh, [INF, 1.0], [1.0, 0.0]),
        (Tanh, [1e30, 2.0], [1.0, -0.0]),
        (Tanh, [-INF, INF], [-1.0, 0.0]),
        (Tanh, [NAN, 0.0], [NAN, 0.0]),
        (Asinh, [0.0, 0.0], [0.0, 0.0]),
        (Asinh, [1.0, INF], [INF, FRAC_PI_2]),
        (Asinh, [INF, 1.0], [INF, 0.0]),
        (Asinh, [INF, INF], [INF, FRAC_PI_4]),
        (Asinh, [INF, NAN], [INF, NAN]),
        (Asinh, [NAN, 0.0], [NAN, 0.0]),
        (Asinh, [NAN, INF], [INF, NAN]),
        (Asinh, [-0.0, 2.0], [-1.316_957_896_924_816_6, FRAC_PI_2]),
        (Asin, [2.0, 0.0], [FRAC_PI_2, 1.316_957_896_924_816_6]),
        (Acos, [0.0, 0.0], [FRAC_PI_2, -0.0]),
        (Acos, [0.0, NAN], [FRAC_PI_2, NAN]),
        (Acos, [1.0, INF], [FRAC_PI_2, -INF]),
        (Acos, [-INF, 1.0], [PI, -INF]),
        (Acos, [INF, 1.0], [0.0, -INF]),
        (Acos, [-INF, INF], [3.0 * FRAC_PI_4, -INF]),
        (Acos, [NAN, INF], [NAN, -INF]),
        (Acosh, [0.0, 0.0], [0.0, FRAC_PI_2]),
        (Acosh, [-2.0, 0.0], [1.316_957_896_924_816_6, PI]),
        (Acosh, [-INF, 1.0], [INF, PI]),
        (Acosh, [INF, NAN], [INF, NAN]),
        (Acosh, [1.0, NAN], [NAN, NAN]),
        (Atanh, [0.0, 0.0], [0.0, 0.0]),
        (Atanh, [0.0, NAN], [0.0, NAN]),
        (Atanh, [1.0, 0.0], [INF, 0.0]),
        (Atanh, [2.0, 0.0], [0.549_306_144_334_054_9, FRAC_PI_2]),
        (Atanh, [1.0, 1e-30], [34.885_349_985_190_66, FRAC_PI_4]),
        (Atanh, [1.0, NAN], [NAN, NAN]),
        (Atanh, [1.0, INF], [0.0, FRAC_PI_2]),
        (Atanh, [-INF, 1.0], [-0.0, FRAC_PI_2]),
        (Atanh, [INF, NAN], [0.0, NAN]),
        (Atanh, [NAN, INF], [0.0, FRAC_PI_2]),
        (Atanh, [NAN, 1.0], [NAN, NAN]),
        (Sign, [INF, 1.0], [1.0, 0.0]),
        (Sign, [3.0, 4.0], [0.6, 0.8]),
        (Sign, [NAN, 1.0], [NAN, NAN]),
    ];
    for dtype in COMPLEXES {
        for (op, [x, y], [re, im]) in cases {
            for sign in [1.0, -1.0] {
                let got = complex(op, dtype, &[[x, y * sign]]);
                // NaN has no sign to pass on, and NumPy's `sign` gives +0.
                let signless =
                    x.is_nan() || y.is_nan() || !y.is_finite() && op == Cosh || op == Sign;
                let im_agrees = agrees(got[1], im * sign) || signless && agrees(got[1], -im * sign);
                assert!(agrees(got[0], re) && im_agrees, "{op:?}({x}, {y}) in {dtype} is {got:?}");
            }
        }
    }
}

#[test]
fn complex_powers() {
    for dtype in COMPLEXES {
        for (z, w, want) in [
            ([1.0, 2.0], [3.0, 0.0], [-11.0, -2.0]),
            ([1.0, 1.0], [-2.0, 0.0], [0.0, -0.5]),
            ([0.0, 1.0], [0.0, 1.0], [(-FRAC_PI_2).exp(), 0.0]),
            ([3.0, 4.0], [0.5, 0.0], [2.0, 1.0]),
            ([INF, 1.0], [1.0, 0.0], [INF, 1.0]),
            ([NAN, NAN], [0.0, 0.0], [1.0, 0.0]),
            ([0.0, 0.0], [2.5, 1.0], [0.0, 0.0]),
            ([0.0, 0.0], [-1.0, 0.0], [NAN, NAN]),
        ] {
            let got = complex(Pow, dtype, &[z, w]);
            assert!(agrees(got[0], want[0]) && agrees(got[1], want[1]), "{z:?}**{w:?} is {got:?}");
        }
    }
}
