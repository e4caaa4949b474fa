//! The worst error of each maths function, in units in the last place (ULP).

use crate::reference::{self, Big, UNARY, big};
use crate::{COMPLEXES, FLOATS, complex, real, rounded, same, samples};
use fastrand::Rng;
use fusile_ir::DType::{self, *};
use fusile_ir::Elementwise::{self, *};

const REAL_BOUND: f64 = 3.5;
const COMPLEX_BOUND: f64 = 6.0;
const BINARY: [Elementwise; 4] = [Pow, Atan2, Hypot, LogAddExp];

#[test]
fn real_functions_are_within_bound() {
    for op in UNARY.into_iter().chain(BINARY) {
        sweep_real(op, Float32, 20_000);
        sweep_real(op, Float64, 2_000);
    }
}

#[test]
fn complex_functions_are_within_bound() {
    for op in UNARY.into_iter().chain([Abs, Sign]) {
        for dtype in COMPLEXES {
            sweep_complex(op, dtype, 50);
        }
    }
}

#[test]
fn angles_closest_to_a_multiple_of_half_pi_are_reduced() {
    let closest_single = [16367173.0 * 2f64.powi(72), 252.898_208_618_164_06];
    let closest_double = [6381956970095103.0 * 2f64.powi(797), 45.553_093_477_052];
    for (dtype, angles) in FLOATS.into_iter().zip([closest_single, closest_double]) {
        for x in angles {
            assert!(libm::cos(x).abs() < 1e-8, "{x} is not close");
            for (op, x) in [(Cos, x), (Tan, x), (Sin, 2.0 * x), (Sin, -2.0 * x)] {
                let error = real_error(op, dtype, [x, 0.0]);
                assert!(error <= REAL_BOUND, "{op:?}({x}) in {dtype} is off by {error} ULP");
            }
        }
    }
}

#[test]
#[ignore = "takes minutes; prints the table of docs/accuracy.md"]
fn table() {
    println!("| function | float32 | float64 | complex64 | complex128 |\n|---|--:|--:|--:|--:|");
    for op in UNARY.into_iter().chain(BINARY).chain([Abs, Sign]) {
        let reals = [(Float32, 2_000_000), (Float64, 50_000)].map(|(dtype, count)| {
            (!matches!(op, Abs | Sign)).then(|| sweep_real(op, dtype, count))
        });
        let complexes =
            COMPLEXES.map(|dtype| (op.arity() == 1).then(|| sweep_complex(op, dtype, 2_000)));
        let cell = |error: Option<f64>| error.map_or(String::new(), |error| format!("{error:.2}"));
        println!(
            "| `{}` | {} | {} |",
            op.name(),
            reals.map(cell).join(" | "),
            complexes.map(cell).join(" | ")
        );
    }
}

/// The functions with the least margin, where their errors peak.
#[test]
#[ignore = "takes minutes"]
fn every_float32_in_the_hardest_ranges_is_within_bound() {
    let angles = [0.25..8f32, 131_072.0..524_288.0];
    let angles = angles.into_iter().flat_map(|range| [Sin, Cos, Tan].map(|op| (op, range.clone())));
    for (op, range) in angles.chain([(Asin, 0.25..1.0), (Sinh, 0.25..2.0), (Tanh, 0.125..2.0)]) {
        let floats = (range.start.to_bits()..range.end.to_bits()).map(f32::from_bits);
        let worst = floats.map(|x| real_error(op, Float32, [x.into(), 0.0])).fold(0.0, f64::max);
        println!("{op:?} in {range:?}: {worst:.2} ULP");
        assert!(worst <= REAL_BOUND);
    }
}

fn sweep_real(op: Elementwise, dtype: DType, count: usize) -> f64 {
    let sample = if op == Pow { samples::power } else { samples::point };
    sweep(op, dtype, count, sample, real_error, REAL_BOUND)
}

fn sweep_complex(op: Elementwise, dtype: DType, count: usize) -> f64 {
    sweep(op, dtype, count, samples::point, complex_error, COMPLEX_BOUND)
}

fn sweep(
    op: Elementwise,
    dtype: DType,
    count: usize,
    sample: fn(&mut Rng, DType) -> [f64; 2],
    error: fn(Elementwise, DType, [f64; 2]) -> f64,
    bound: f64,
) -> f64 {
    let mut rng = Rng::with_seed(1);
    (0..count).fold(0.0, |worst, _| {
        let arguments = sample(&mut rng, dtype.real());
        let error = error(op, dtype, arguments);
        assert!(error <= bound, "{op:?} of {arguments:?} in {dtype} is off by {error} ULP");
        error.max(worst)
    })
}

fn real_error(op: Elementwise, dtype: DType, arguments: [f64; 2]) -> f64 {
    let got = real(op, dtype, &arguments[..op.arity()]);
    let want = reference::double(op, arguments);
    if !rounded(dtype, want).is_finite() || !got.is_finite() {
        return if same(got, rounded(dtype, want)) { 0.0 } else { f64::INFINITY };
    }
    // `logaddexp` ends in a sum that may cancel, so the unit is that of its larger term.
    let larger = arguments[0].max(arguments[1]);
    let size = if op == LogAddExp { want.max(-larger).max(want - larger) } else { want };
    if dtype == Float32 || want == 0.0 {
        (got - want).abs() / spacing(dtype, size)
    } else {
        distance(got, reference::precise(op, arguments), spacing(dtype, size))
    }
}

/// The greater of the parts' errors, in ULP of the larger part.
fn complex_error(op: Elementwise, dtype: DType, z: [f64; 2]) -> f64 {
    let on_axis = z.contains(&0.0);
    let Some(want) = (!on_axis).then(|| reference::precise_complex(op, z)).flatten() else {
        return 0.0;
    };
    let got = complex(op, dtype, &[z]);
    let nearest = want.clone().map(|part| rounded(dtype.real(), part.to_f64().value()));
    let size = nearest[0].abs().max(nearest[1].abs());
    let part_error = |i: usize| match (got[i].is_finite(), nearest[i].is_finite()) {
        (true, true) => {
            let size = if size.is_finite() { size } else { nearest[i] };
            distance(got[i], want[i].clone(), spacing(dtype.real(), size))
        }
        _ if got[i] == nearest[i] => 0.0,
        _ => f64::INFINITY,
    };
    part_error(0).max(part_error(1))
}

fn distance(got: f64, want: Big, unit: f64) -> f64 {
    ((big(got) - want) / big(unit)).to_f64().value().abs()
}

/// The gap between the floats of `dtype` around `x`.
fn spacing(dtype: DType, x: f64) -> f64 {
    let (digits, least) = if dtype == Float32 { (23, -149) } else { (52, -1074) };
    libm::ldexp(1.0, libm::ilogb(x).saturating_sub(digits).max(least))
}
