//! The loops, each for Fusile and as plain Rust. A size is roughly the trips of the innermost loop.

use fusile::kernel::Kernel;
use fusile::{Array, DType, arguments, eval, s};
use rayon::prelude::*;
use std::hint::black_box;

/// One body at one size. The two forms have been checked against each other.
pub struct Case {
    pub fusile: Box<dyn FnMut() -> Array>,
    /// Takes the number of tasks, or `None` for rayon's own splits.
    pub rust: Box<dyn FnMut(Option<usize>) -> Option<f32>>,
}

type Make = fn(usize) -> Case;

pub const BODIES: [(&str, Make); 8] = [
    ("copy", |n| elementwise(n + 1, n, |x| x.slice(s![1..]).copy(), |x, i| x[i + 1])),
    ("arithmetic", |n| {
        elementwise(n, n, |x| (x * x + 2) * x - 3, |x, i| (x[i] * x[i] + 2.0) * x[i] - 3.0)
    }),
    ("transcendental", |n| {
        elementwise(n, n, |x| x.sin() * x.exp(), |x, i| x[i].sin() * x[i].exp())
    }),
    ("strided", |n| {
        elementwise(n, n.div_ceil(10), |x| x.slice(s![..;10]) * 2, |x, i| x[10 * i] * 2.0)
    }),
    ("reduction", reduction),
    ("nested", nested),
    ("triangular", triangular),
    ("mandelbrot", mandelbrot),
];

fn input(len: usize) -> (Array, Vec<f32>) {
    // Tiny work would otherwise be done with no kernel, and so have no loop to time.
    use fusile::internal::testing::{Config, Immediate, configure};
    configure(Config { immediate: Immediate::Never, ..Config::default() });
    let values: Vec<f32> = (0..len).map(|i| (i % 1009) as f32 / 1009.0).collect();
    (Array::from_slice(len, &values), values)
}

fn case(
    len: usize,
    mut fusile: impl FnMut() -> Array + 'static,
    element: impl Fn(usize) -> f32 + Sync + 'static,
) -> Case {
    let got: Vec<f32> = fusile().reshape(-1).to_vec();
    for at in (0..len).step_by(len / 1000 + 1) {
        assert!(
            (got[at] - element(at)).abs() <= 1e-4 * (1.0 + got[at].abs()),
            "element {at} of {len}"
        );
    }
    let mut out = got;
    let rust = move |tasks: Option<usize>| {
        let fill =
            |start: usize, part: &mut [f32]| (start..).zip(part).for_each(|(i, x)| *x = element(i));
        match tasks.map(|tasks| len.div_ceil(tasks)) {
            None => out.par_iter_mut().enumerate().for_each(|(i, x)| *x = element(i)),
            Some(size) if size == len => fill(0, &mut out),
            Some(size) => {
                out.par_chunks_mut(size).enumerate().for_each(|(at, part)| fill(at * size, part))
            }
        }
        black_box(&out).first().copied()
    };
    Case { fusile: Box::new(fusile), rust: Box::new(rust) }
}

fn computed(array: Array) -> Array {
    eval(&[&array]);
    array
}

fn elementwise(
    read: usize,
    len: usize,
    whole: fn(&Array) -> Array,
    element: impl Fn(&[f32], usize) -> f32 + Sync + 'static,
) -> Case {
    let (x, values) = input(read);
    case(len, move || computed(whole(&x)), move |i| element(&values, i))
}

fn reduction(n: usize) -> Case {
    let (x, values) = input(n);
    let exact: f64 = values.iter().map(|&x| f64::from(x)).sum();
    assert!((f64::from(x.sum(..).item::<f32>()) - exact).abs() <= 1e-5 * exact);
    let rust = move |tasks: Option<usize>| {
        black_box(Some(match tasks {
            None => values.par_iter().sum(),
            Some(1) => values.iter().sum(),
            Some(tasks) => {
                values.par_chunks(n.div_ceil(tasks)).map(|part| part.iter().sum::<f32>()).sum()
            }
        }))
    };
    Case { fusile: Box::new(move || computed(x.sum(..))), rust: Box::new(rust) }
}

/// A polynomial of a degree that only the launch knows, at few points.
fn nested(n: usize) -> Case {
    let kernel = Kernel::new("horner", |k| {
        let [out, x, coefficients] =
            ["out", "x", "coefficients"].map(|name| k.array(name, DType::Float32, 1));
        let [i] = k.parallel([out.extent(0)]);
        let (at, sum) = (x.load(&i), k.local(Array::scalar(0f32)));
        k.for_(0, coefficients.extent(0), |j| sum.set(sum.get() * &at + coefficients.load(&j)));
        out.store(&i, sum.get());
    });
    let points = n.isqrt();
    let ((x, xs), (coefficients, cs)) = (input(points), input(n / points));
    let run = move || {
        let mut out = Array::zeros(points, DType::Float32);
        kernel.run(arguments![&mut out, &x, &coefficients]);
        out
    };
    case(points, run, move |i| cs.iter().fold(0.0, |sum, c| sum * xs[i] + c))
}

/// Each point's squared distances to those before it.
fn triangular(n: usize) -> Case {
    let kernel = Kernel::new("pairs", |k| {
        let [out, x] = ["out", "x"].map(|name| k.array(name, DType::Float32, 1));
        let [i] = k.parallel([out.extent(0)]);
        let (own, sum) = (x.load(&i), k.local(Array::scalar(0f32)));
        k.for_(0, &i, |j| sum.set(sum.get() + (&own - x.load(&j)).square()));
        out.store(&i, sum.get());
    });
    let points = (2 * n).isqrt();
    let (x, xs) = input(points);
    let run = move || {
        let mut out = Array::zeros(points, DType::Float32);
        kernel.run(arguments![&mut out, &x]);
        out
    };
    case(points, run, move |i| xs[..i].iter().map(|x| (xs[i] - x).powi(2)).sum())
}

/// The steps until each point of a picture escapes, in `f64`. They average a quarter of the limit.
fn mandelbrot(n: usize) -> Case {
    const LIMIT: i32 = 200;
    let kernel = Kernel::new("mandelbrot", |k| {
        let (out, pitch, limit) = (
            k.array("out", DType::Float32, 2),
            k.scalar("pitch", DType::Float64),
            k.scalar("limit", DType::Int32),
        );
        let [i, j] = k.parallel([out.extent(0), out.extent(1)]);
        let (re, im) = (&j * &pitch - 2.0, &i * &pitch - 1.0);
        let (x, y, steps) = (k.local(0.0), k.local(0.0), k.local(0));
        k.while_(
            || (x.get().square() + y.get().square()).less_equal(4) & steps.get().less(&limit),
            || {
                let (a, b) = (x.get(), y.get());
                x.set(a.square() - b.square() + &re);
                y.set(2 * a * b + &im);
                steps.set(steps.get() + 1);
            },
        );
        out.store([i, j], steps.get());
    });
    let side = (4 * n / LIMIT as usize).isqrt().max(1);
    let pitch = 2.5 / side as f64;
    let run = move || {
        let mut out = Array::zeros([side, side], DType::Float32);
        kernel.run(arguments![&mut out, pitch, LIMIT]);
        out
    };
    case(side * side, run, move |at| {
        let (re, im) = ((at % side) as f64 * pitch - 2.0, (at / side) as f64 * pitch - 1.0);
        let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
        while x * x + y * y <= 4.0 && steps < LIMIT {
            (x, y, steps) = (x * x - y * y + re, 2.0 * x * y + im, steps + 1);
        }
        steps as f32
    })
}
