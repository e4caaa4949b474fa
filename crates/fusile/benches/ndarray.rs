//! Fusile's Rust API beside `ndarray`, in one run: `cargo bench -p fusile`.
//!
//! Each workload is written three ways: with `ndarray`'s operators, as its experts would (fused by
//! hand with `Zip`, on `rayon`, into a preallocated result), and with Fusile's operators, recorded
//! anew at every call. All three results are checked against each other before any is timed.

use fusile::{Array, eval, keepdims, s};
use ndarray::parallel::prelude::*;
use ndarray::{Array2, Axis, Zip};
use std::hint::black_box;
use std::time::{Duration, Instant};

type Matrix = Array2<f32>;

const SIDE: usize = 4096;
const ROUNDS: usize = 3;
const BUDGET: Duration = Duration::from_millis(250);

struct Workload {
    name: &'static str,
    operators: fn(&Matrix, &Matrix) -> Matrix,
    by_hand: fn(&mut Matrix, &Matrix, &Matrix),
    fusile: fn(&Array, &Array) -> Array,
}

const WORKLOADS: [Workload; 6] = [
    Workload {
        name: "arithmetic",
        operators: |a, b| 2.0 * a + 3.0 * b * a - b,
        by_hand: |out, a, b| {
            Zip::from(out).and(a).and(b).par_for_each(|out, a, b| *out = 2.0 * a + 3.0 * b * a - b)
        },
        fusile: |a, b| 2 * a + 3 * b * a - b,
    },
    Workload {
        name: "damped wave",
        operators: |a, b| (-a * b).exp() * a.sin(),
        by_hand: |out, a, b| {
            Zip::from(out).and(a).and(b).par_for_each(|out, a, b| *out = (-a * b).exp() * a.sin())
        },
        fusile: |a, b| (-a * b).exp() * a.sin(),
    },
    Workload {
        name: "transposed",
        operators: |a, b| a + 2.0 * &b.t(),
        by_hand: |out, a, b| {
            Zip::from(out).and(a).and(b.t()).par_for_each(|out, a, b| *out = a + 2.0 * b)
        },
        fusile: |a, b| a + 2 * b.t(),
    },
    Workload {
        name: "stencil",
        operators: |a, _| {
            let [north, south, west, east] = neighbours(a);
            (&north + &south + west + east) * 0.25
        },
        by_hand: |out, a, _| {
            let [north, south, west, east] = neighbours(a);
            let zipped = Zip::from(out).and(north).and(south).and(west).and(east);
            zipped.par_for_each(|out, n, s, w, e| *out = (n + s + w + e) * 0.25);
        },
        fusile: |a, _| {
            let vertical = a.slice(s![..-2, 1..-1]) + a.slice(s![2.., 1..-1]);
            (vertical + a.slice(s![1..-1, ..-2]) + a.slice(s![1..-1, 2..])) * 0.25
        },
    },
    Workload {
        name: "softmax",
        operators: |a, _| {
            let greatest = a.fold_axis(Axis(1), f32::MIN, |x, y| x.max(*y));
            let e = (a - greatest.insert_axis(Axis(1))).exp();
            &e / e.sum_axis(Axis(1)).insert_axis(Axis(1))
        },
        by_hand: |out, a, _| {
            Zip::from(out.rows_mut()).and(a.rows()).par_for_each(|mut out, row| {
                let greatest = row.fold(f32::MIN, |x, y| x.max(*y));
                out.zip_mut_with(&row, |out, x| *out = (x - greatest).exp());
                out /= out.sum();
            });
        },
        fusile: |a, _| {
            let e = (a - a.max(keepdims(1))).exp();
            &e / e.sum(keepdims(1))
        },
    },
    Workload {
        name: "column error",
        operators: |a, b| (a - b).pow2().sum_axis(Axis(0)).insert_axis(Axis(0)),
        by_hand: |out, a, b| {
            let [a, b] = [a, b].map(|x| x.axis_chunks_iter(Axis(0), 256).into_par_iter());
            let partials = a.zip(b).map(|(a, b)| {
                let mut sums = Matrix::zeros((1, SIDE));
                Zip::from(a.rows()).and(b.rows()).for_each(|a, b| {
                    Zip::from(sums.row_mut(0))
                        .and(a)
                        .and(b)
                        .for_each(|sum, a, b| *sum += (a - b) * (a - b));
                });
                sums
            });
            out.assign(&partials.reduce(|| Matrix::zeros((1, SIDE)), |x, y| x + y));
        },
        fusile: |a, b| (a - b).pow(2).sum(keepdims(0)),
    },
];

fn neighbours(a: &Matrix) -> [ndarray::ArrayView2<'_, f32>; 4] {
    [(0, 1), (2, 1), (1, 0), (1, 2)]
        .map(|(i, j)| a.slice(ndarray::s![i..i + SIDE - 2, j..j + SIDE - 2]))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn milliseconds(call: &mut dyn FnMut()) -> f64 {
    // The previous contender's threads stop spinning.
    std::thread::sleep(Duration::from_millis(50));
    let (deadline, mut times) = (Instant::now() + BUDGET, Vec::new());
    while times.len() < 3 || Instant::now() < deadline {
        let start = Instant::now();
        call();
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    median(times)
}

fn main() {
    let [a, b] = [0.618_034, 0.414_214].map(|step: f64| {
        Matrix::from_shape_fn((SIDE, SIDE), |(i, j)| {
            (((i * SIDE + j) as f64 * step).fract() + 0.25) as f32
        })
    });
    let (x, y) = (Array::from(&a), Array::from(&b));
    println!(
        "{:14}{:>12}{:>12}{:>12}{:>12}",
        "milliseconds", "operators", "Zip + rayon", "fusile", "speedup"
    );
    for workload in WORKLOADS {
        let want = (workload.operators)(&a, &b);
        let mut out = Matrix::zeros(want.dim());
        (workload.by_hand)(&mut out, &a, &b);
        for got in [out.clone().into_dyn(), (workload.fusile)(&x, &y).to_ndarray()] {
            let is_close = |(got, want): (&f32, &f32)| (got - want).abs() <= 1e-4 * want.abs();
            assert!(
                got.shape() == want.shape() && got.iter().zip(&want).all(is_close),
                "{} differs",
                workload.name
            );
        }

        let mut contenders: [&mut dyn FnMut(); 3] = [
            &mut || drop(black_box((workload.operators)(&a, &b))),
            &mut || (workload.by_hand)(black_box(&mut out), &a, &b),
            &mut || eval(&[(workload.fusile)(&x, &y)]),
        ];
        let rounds: Vec<[f64; 3]> =
            (0..ROUNDS).map(|_| contenders.each_mut().map(|call| milliseconds(call))).collect();
        let [operators, by_hand, ours] =
            [0, 1, 2].map(|k| median(rounds.iter().map(|round| round[k]).collect()));
        println!(
            "{:14}{operators:12.2}{by_hand:12.2}{ours:12.2}{:11.2}x",
            workload.name,
            operators.min(by_hand) / ours
        );
    }
}
