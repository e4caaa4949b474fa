//! How close each policy comes to the best split of a loop, and the cost model to its time.
//!
//! A time is that of the parallel loops alone, as the profiler has it. The best split is found by
//! trying serial and every power-of-two task size, from the largest down to where tasks are clearly too
//! small. The three fastest then take turns with the policies, so that luck in the search does not count.
//!
//! Arguments name the bodies to run. Every case also goes to `target/policy.csv`.

mod bodies;

use bodies::{BODIES, Case};
use fusile::Profiler;
use fusile::policy::{DefaultPolicy, FixedTaskSize, ReferencePolicy, set_policy};
use std::fmt::Write;
use std::time::{Duration, Instant};

const SIZES: [usize; 12] = [
    10,
    100,
    1000,
    4000,
    16_000,
    64_000,
    250_000,
    1_000_000,
    4_000_000,
    16_000_000,
    40_000_000,
    100_000_000,
];
const ROUNDS: usize = 7;
const SAMPLE: Duration = Duration::from_millis(2);

/// The task size that MLIR's `async-parallel-for` has by default.
const USUAL_FIXED_SIZE: u64 = 1000;

#[derive(Clone, Copy)]
enum Contender {
    Default,
    Reference,
    Fixed(u64),
    /// The body as a plain Rust loop: on one thread, in rayon's own splits, or in so many tasks.
    Rust(Option<usize>),
}

const SERIAL: Contender = Contender::Fixed(u64::MAX);

#[derive(Clone, Copy, Default)]
struct Sample {
    nanoseconds: f64,
    predicted: f64,
    iterations: u64,
    workers: usize,
    is_guess: bool,
}

fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
    samples[samples.len() / 2]
}

fn once(case: &mut Case, contender: Contender) -> Sample {
    if let Contender::Rust(tasks) = contender {
        let start = Instant::now();
        (case.rust)(tasks);
        return Sample { nanoseconds: start.elapsed().as_nanos() as f64, ..Sample::default() };
    }
    let profiler = Profiler::start();
    (case.fusile)();
    profiler.finish().events().iter().fold(Sample::default(), |sum, event| Sample {
        nanoseconds: sum.nanoseconds + event.measured.as_nanos() as f64,
        predicted: sum.predicted + event.predicted.expect("it ran on the CPU").nanoseconds,
        iterations: sum.iterations.max(event.iterations),
        workers: sum.workers.max(event.workers),
        is_guess: sum.is_guess || event.is_data_dependent,
    })
}

fn sample(case: &mut Case, contender: Contender) -> Sample {
    match contender {
        Contender::Default => set_policy(DefaultPolicy),
        Contender::Reference => set_policy(ReferencePolicy),
        Contender::Fixed(size) => set_policy(FixedTaskSize(size)),
        Contender::Rust(_) => {}
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.is_empty() || start.elapsed() < SAMPLE {
        samples.push(once(case, contender));
    }
    median(samples)
}

fn in_turns(case: &mut Case, contenders: &[Contender], rounds: usize) -> Vec<Sample> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..rounds {
        for at in (0..contenders.len()).map(|at| (at + round) % contenders.len()) {
            samples[at].push(sample(case, contenders[at]));
        }
    }
    samples.into_iter().map(median).collect()
}

/// The forced choices that may be the best.
fn finalists(case: &mut Case) -> Vec<Contender> {
    sample(case, Contender::Default);
    let serial = sample(case, SERIAL);
    let mut tried = vec![(serial.nanoseconds, SERIAL)];
    let sizes = (0..63).rev().map(|power| 1 << power).filter(|&size| size < serial.iterations);
    for contender in sizes.map(Contender::Fixed) {
        let time = sample(case, contender).nanoseconds;
        if tried.len() > 3 && time > 2.0 * serial.nanoseconds {
            break;
        }
        tried.push((time, contender));
    }
    tried.sort_by(|a, b| a.0.total_cmp(&b.0));
    tried.into_iter().take(3).map(|x| x.1).collect()
}

fn least(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.nanoseconds).fold(f64::INFINITY, f64::min)
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|x| !x.starts_with('-')).collect();
    assert!(fusile::policy::calibrate(), "the machine could not be calibrated");
    let names = ["default", "fixed", "reference", "rayon"];
    let mut csv = format!("body,size,best_ns,{},predicted,rayon_ns\n", names.join(","));
    let (mut ratios, mut predictions) = (Vec::new(), Vec::new());
    println!(
        "body                 size     best µs  workers  default    fixed  reference    rayon  predicted   rayon µs"
    );

    for (name, make) in
        BODIES.iter().filter(|x| chosen.is_empty() || chosen.iter().any(|c| c == x.0))
    {
        for size in SIZES {
            let mut case = make(size);
            let mut contenders =
                vec![Contender::Default, Contender::Fixed(USUAL_FIXED_SIZE), Contender::Reference];
            contenders.extend(finalists(&mut case));
            let ours = in_turns(&mut case, &contenders, ROUNDS);
            let theirs =
                in_turns(&mut case, &[None, Some(1), Some(2), Some(64)].map(Contender::Rust), 3);

            let (best, rayon) = (least(&ours[3..]), theirs[0].nanoseconds);
            let [default, fixed, reference] = [0, 1, 2].map(|at| ours[at].nanoseconds / best);
            let (splitting, predicted) =
                (rayon / least(&theirs), ours[0].predicted / ours[0].nanoseconds);
            let mark = if ours[0].is_guess { '?' } else { ' ' };
            println!(
                "{name:15} {size:9} {:11.2} {:8} {default:8.2} {fixed:8.2} {reference:10.2} {splitting:8.2} {predicted:9.2}{mark} {:10.2}",
                best / 1e3,
                ours[0].workers,
                rayon / 1e3,
            );
            writeln!(
                csv,
                "{name},{size},{best},{default},{fixed},{reference},{splitting},{predicted},{rayon}"
            )
            .unwrap();
            ratios.push([default, fixed, reference, splitting]);
            predictions.extend((!ours[0].is_guess).then_some(predicted));
        }
    }

    println!("\nTime over that of the best forced choice, in {} cases:", ratios.len());
    for (at, name) in names.iter().enumerate() {
        let mean = (ratios.iter().map(|x| x[at].ln()).sum::<f64>() / ratios.len() as f64).exp();
        let worst = ratios.iter().map(|x| x[at]).fold(0.0, f64::max);
        println!("  {name:10} geometric mean {mean:6.3}, worst {worst:7.2}");
    }
    let close = predictions.iter().filter(|ratio| (0.5..=2.0).contains(*ratio)).count();
    println!(
        "Predicted within 2x in {close} of the {} cases with known trip counts",
        predictions.len()
    );
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/../policy.csv"), csv).unwrap();
}
