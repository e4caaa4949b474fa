//! The operations whose every bit is prescribed.

use crate::{COMPLEXES, FLOATS, complex, real, rounded, same, samples};
use fastrand::Rng;
use fusile_ir::DType::{self, *};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::Scalar;
use fusile_maths::evaluate;

#[test]
fn every_operation_gives_its_declared_dtype_for_any_bits() {
    let mut rng = Rng::with_seed(1);
    for op in Elementwise::ALL.into_iter().chain(DType::ALL.map(Cast)) {
        for dtype in DType::ALL.into_iter().filter(|&dtype| op.accepts(dtype)) {
            for _ in 0..50 {
                let dtypes = [if op == Where { Bool } else { dtype }, dtype, dtype];
                let operands = dtypes.map(|dtype| samples::any_bits(&mut rng, dtype));
                assert_eq!(evaluate(op, &operands[..op.arity()]).dtype(), op.result(dtype));
            }
        }
    }
}

#[test]
fn integers_agree_with_wide_arithmetic() {
    let mut rng = Rng::with_seed(1);
    for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_integer()) {
        let width = i128::from(dtype.bits());
        let edges = [0, 7, 15, 24, 31, 32, 50, 51, 53, 63].map(|shift| 1i64 << shift);
        let edges = edges.into_iter().flat_map(|n| [n, n.wrapping_sub(1), n.wrapping_neg()]);
        let random = (0..100).map(|_| rng.i64(..) >> rng.u32(..64));
        let values: Vec<_> = edges.chain(random).map(|n| Scalar::from_i64(dtype, n)).collect();
        for pair in values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])) {
            let [a, b] = pair.map(|n| n.integer().unwrap());
            let quotient = if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) };
            let power = match u32::try_from(b) {
                Ok(b) => Some(a.wrapping_pow(b)),
                _ if b < 0 => Some(if a.abs() == 1 { a.pow(b as u32 & 1) } else { 0 }),
                _ => None,
            };
            let count = if (0..width).contains(&b) { b } else { width };
            let cases = [
                (FloorDivide, quotient),
                (Remainder, if b == 0 { 0 } else { a - quotient * b }),
                (ShiftLeft, a << count),
                (ShiftRight, a >> count),
                (Abs, a.abs()),
                (Sign, a.signum()),
            ];
            for (op, want) in cases.into_iter().chain(power.map(|power| (Pow, power))) {
                let want = Scalar::from_i64(dtype, want as i64);
                assert_eq!(evaluate(op, &pair[..op.arity()]), want, "{op:?} of {pair:?}");
            }
        }
    }
}

/// Python's `divmod` for floats, as NumPy has it, rounding each step to `dtype`.
fn divmod(dtype: DType, a: f64, b: f64) -> [f64; 2] {
    let round = |x| rounded(dtype, x);
    let mut remainder = a % b;
    if b == 0.0 || a.is_infinite() {
        return [a / b, remainder];
    }
    let mut quotient = round(round(a - remainder) / b);
    if remainder == 0.0 {
        remainder = 0f64.copysign(b);
    } else if (remainder < 0.0) != (b < 0.0) {
        (remainder, quotient) = (round(remainder + b), round(quotient - 1.0));
    }
    let whole = quotient.floor() + f64::from(quotient - quotient.floor() > 0.5);
    [if quotient == 0.0 { 0f64.copysign(a / b) } else { whole }, remainder]
}

#[test]
fn floored_division_of_floats_is_exact() {
    let mut rng = Rng::with_seed(1);
    for dtype in FLOATS {
        let mut values = samples::landmarks(dtype);
        values.extend((0..200).map(|_| samples::float(&mut rng, dtype)));
        for [a, b] in values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])) {
            for (op, want) in [FloorDivide, Remainder].into_iter().zip(divmod(dtype, a, b)) {
                let got = real(op, dtype, &[a, b]);
                assert!(
                    same(got, want),
                    "{op:?} of {a:e}, {b:e} in {dtype} is {got:e}, not {want:e}"
                );
            }
        }
    }
}

#[test]
fn extremes_keep_nan() {
    for op in [Maximum, Minimum] {
        for pair in [[f64::NAN, 1.0], [1.0, f64::NAN]] {
            for dtype in [Float16, BFloat16, Float32, Float64] {
                assert!(real(op, dtype, &pair).is_nan());
            }
            assert!(complex(op, Complex64, &pair.map(|im| [0.0, im]))[1].is_nan());
        }
    }
}

#[test]
fn next_after_steps_in_each_format() {
    for (dtype, digits, least) in
        [(Float16, 10, -24), (BFloat16, 7, -133), (Float32, 23, -149), (Float64, 52, -1074)]
    {
        let (epsilon, least) = (libm::ldexp(1.0, -digits), libm::ldexp(1.0, least));
        for (from, toward, want) in [
            (1.0, 2.0, 1.0 + epsilon),
            (-1.0, 0.0, epsilon / 2.0 - 1.0),
            (-1.0, -2.0, -1.0 - epsilon),
            (0.0, -1.0, -least),
            (-least, 1.0, -0.0),
            (0.0, -0.0, -0.0),
            (1.0, f64::NAN, f64::NAN),
            (f64::NAN, 1.0, f64::NAN),
        ] {
            assert!(same(real(NextAfter, dtype, &[from, toward]), want), "{from} in {dtype}");
        }
    }
}

#[test]
fn complex_numbers_divide_and_order_as_in_numpy() {
    for dtype in COMPLEXES {
        let huge = if dtype == Complex64 { 2f64.powi(100) } else { 2f64.powi(1000) };
        assert_eq!(complex(Divide, dtype, &[[-5.0, 10.0], [1.0, 2.0]]).map(f64::round), [3.0, 4.0]);
        assert_eq!(complex(Divide, dtype, &[[huge, 0.0], [huge, huge]]), [0.5, -0.5]);
        assert_eq!(
            complex(Divide, dtype, &[[1.0, -1.0], [0.0, 0.0]]),
            [1.0, -1.0].map(|x| x / 0.0)
        );
        for (z, w, less) in [
            ([1.0, 9.0], [2.0, 0.0], 1.0),
            ([1.0, 1.0], [1.0, 2.0], 1.0),
            ([1.0, 2.0], [1.0, 2.0], 0.0),
            ([1.0, f64::NAN], [2.0, 0.0], 0.0),
        ] {
            assert_eq!(complex(Less, dtype, &[z, w])[0], less, "{z:?} < {w:?}");
        }
    }
}
