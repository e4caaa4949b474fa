//! A reduction with a compound state, on each path that a fold or a scan can take.

use crate::run::run;
use fusile_compiler::{Cpu, Gpu, Processor, SHORT, ScalarFold, Target, Tuning};
use fusile_ir::{DType, Reduction, Scalar};

/// NumPy's `logaddexp`.
fn log_add_exp(a: f64, b: f64) -> f64 {
    if a == b { a + std::f64::consts::LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

fn prefixes(line: impl Iterator<Item = f64>) -> Vec<f64> {
    let step = |total: &mut f64, x| {
        *total = log_add_exp(*total, x);
        Some(*total)
    };
    line.scan(f64::NEG_INFINITY, step).collect()
}

/// Numbers whose exponentials overflow, and a few of `special`.
fn sample(len: usize, special: f64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|at| if at % 211 == 5 { special } else { 1000.0 + 9.0 * rng.f64() }).collect()
}

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], case: &str) {
    assert_eq!(got.len(), want.len(), "{case}");
    for (at, (&got, &want)) in got.iter().zip(want).enumerate() {
        let is_close = want.is_finite() && (got - want).abs() <= 1e-14 * want.abs();
        assert!(
            is_close || got == want || got.is_nan() && want.is_nan(),
            "{got} is not {want} at {at} of {case}"
        );
    }
}

/// Reduces and scans each axis of a matrix, on a CPU and on a GPU.
fn check([rows, columns]: [usize; 2], input: &[f64], tuning: &Tuning) {
    let down: Vec<Vec<f64>> =
        (0..columns).map(|j| prefixes(input[j..].iter().copied().step_by(columns))).collect();
    let along: Vec<Vec<f64>> =
        input.chunks(columns).map(|row| prefixes(row.iter().copied())).collect();
    let lasts = |lines: &[Vec<f64>]| lines.iter().map(|line| line[line.len() - 1]).collect();
    let matrix = format!("float64[{rows}, {columns}]");
    let cases: [(String, Vec<f64>); 5] = [
        (format!("float64[{columns}] = reduce(%0) {{logsumexp}} {{0}}"), lasts(&down)),
        (format!("float64[{rows}] = reduce(%0) {{logsumexp}} {{1}}"), lasts(&along)),
        (
            "float64[] = reduce(%0) {logsumexp} {0, 1}".into(),
            lasts(&[prefixes(input.iter().copied())]),
        ),
        (
            format!("{matrix} = scan(%0) {{logsumexp}} {{0}}"),
            (0..input.len()).map(|at| down[at % columns][at / columns]).collect(),
        ),
        (format!("{matrix} = scan(%0) {{logsumexp}} {{1}}"), along.concat()),
    ];
    for processor in [Processor::Cpu(Cpu::X86_64_V3), Processor::Gpu(Gpu::of(Target::Sm80))] {
        for (node, want) in &cases {
            let graph = format!("%0: {matrix} = input {{0, 1}} held\n%1: {node} wanted");
            assert_close(&run(&graph, input, &processor, tuning), want, &graph);
        }
    }
}

#[test]
fn log_sum_exp_is_right_written_out_in_loops_and_in_blocks() {
    for shape in [[3, 5], [2, 700], [600, 3], [37, 41], [300, 12]] {
        let input = sample(shape[0] * shape[1], f64::NEG_INFINITY);
        check(shape, &input, &Tuning::MINIATURE);
    }
    check([37, 41], &sample(37 * 41, f64::NEG_INFINITY), &Tuning::USUAL);
}

#[test]
fn log_sum_exp_keeps_infinities_and_nans() {
    for special in [f64::INFINITY, f64::NAN] {
        check([3, 300], &sample(900, special), &Tuning::MINIATURE);
    }
    check([3, 40], &[f64::NEG_INFINITY; 120], &Tuning::MINIATURE);
}

#[test]
fn log_sum_exp_keeps_a_sum_that_is_tiny_beside_its_greatest_term() {
    let mut input = [-50.0; 40];
    input[0] = 0.0;
    let graph =
        "%0: float64[40] = input {0} held\n%1: float64[] = reduce(%0) {logsumexp} {0} wanted";
    let got = run(graph, &input, &Processor::Cpu(Cpu::X86_64_V3), &Tuning::USUAL);
    assert_close(&got, &[39.0 * (-50f64).exp()], graph);
}

#[test]
fn a_scan_that_is_read_twice_keeps_its_state_in_a_row_tile() {
    let graph = "%0: float64[5, 40] = input {0, 1} held
                 %1: float64[5, 40] = scan(%0) {logsumexp} {1}
                 %2: float64[5, 40] = view(%1) {[5, 40] -> i0, 39 + -1*i1}
                 %3: float64[5, 40] = add(%1, %2) wanted";
    let input = sample(200, 990.0);
    let lines = input.chunks(40).map(|row| prefixes(row.iter().copied()));
    let want: Vec<f64> = lines.flat_map(|x| (0..40).map(move |at| x[at] + x[39 - at])).collect();
    assert_close(
        &run(graph, &input, &Processor::Cpu(Cpu::X86_64_V3), &Tuning::USUAL),
        &want,
        graph,
    );
}

#[test]
fn a_short_fold_of_scalars_has_a_kernels_bits() {
    let input = sample(SHORT as usize, 0.1);
    let cpu = Processor::Cpu(Cpu::X86_64_V3);
    for op in Reduction::ALL.into_iter().filter(|op| !op.finds_position()) {
        let mut fold = ScalarFold::new(op);
        let push = |&x: &f64| {
            fold.push(Scalar::from_f64(DType::Float64, x));
            fold.prefix().re()
        };
        let prefixes: Vec<f64> = input.iter().map(push).collect();
        let graph = |shape, kind| {
            format!(
                "%0: float64[8] = input {{0}} held\n%1: float64[{shape}] = {kind}(%0) {{{}}} {{0}} wanted",
                op.name()
            )
        };
        assert_eq!(run(&graph("8", "scan"), &input, &cpu, &Tuning::USUAL), prefixes);
        assert_eq!(run(&graph("", "reduce"), &input, &cpu, &Tuning::USUAL), [fold.total().re()]);
    }
}
