//! Random programs must give the same bits compiled, interpreted, and computed eagerly with no fusion.
//!
//! `FUSILE_SEEDS=a..b` runs other seeds; with a single one, its statements and plans are printed.

mod program;

use fusile_ir::Scalar;
use fusile_runtime::testing::{Config, Fence, Immediate, Tier, configure, runnable_cpus};
use program::{Floats, Program};
use std::ops::Range;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let parse = |text: String| {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    std::env::var("FUSILE_SEEDS").ok().and_then(parse).unwrap_or(usual)
}

/// NaN payloads, and which zero is the least, are left open.
fn is_same(a: Scalar, b: Scalar, floats: Floats) -> bool {
    let same = |x: f64, y: f64| {
        x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan() || floats == Floats::Whole && x == y
    };
    a == b || a.integer().is_none() && same(a.re(), b.re()) && same(a.im(), b.im())
}

/// Runs each seed's program under both sets of options.
fn compare(
    usual: Range<u64>,
    floats: Floats,
    most_elements: usize,
    options: impl Fn(u64) -> [Config; 2],
) {
    let seeds = seeds(usual);
    let is_verbose = seeds.end - seeds.start == 1;
    for seed in seeds {
        let [want, got] = options(seed).map(|options| {
            configure(options);
            let run = || Program::new(seed, floats, most_elements, is_verbose).run();
            std::panic::catch_unwind(run)
                .unwrap_or_else(|_| panic!("seed {seed} failed with {options:?}"))
        });
        for (number, (want, got)) in want.iter().zip(&got).enumerate() {
            if let Some(at) = want.iter().zip(got).position(|(&a, &b)| !is_same(a, b, floats)) {
                panic!(
                    "seed {seed}, read {number}, element {at}: {:?} is not {:?}",
                    got[at], want[at]
                );
            }
        }
    }
}

fn eager() -> Config {
    Config { immediate: Immediate::Always, ..Config::default() }
}

fn kernels(seed: u64, cpus: &[&'static str]) -> Config {
    let cpu = Some(cpus[seed as usize / 4 % cpus.len()]);
    let immediate = if seed.is_multiple_of(5) { Immediate::Small } else { Immediate::Never };
    Config {
        immediate,
        tier: None,
        interpret: false,
        cpu,
        miniature: !seed.is_multiple_of(4),
        fence: fence(seed),
    }
}

/// Two programs in three have their buffers against forbidden pages.
fn fence(seed: u64) -> Option<Fence> {
    [None, Some(Fence::Before), Some(Fence::After)][seed as usize / 7 % 3]
}

fn schedules_keep_the_meaning(seeds: Range<u64>) {
    let cpus = ["x86-64-v4", "x86-64-v3", "aarch64"];
    compare(seeds, Floats::Whole, 3000, |seed| {
        [eager(), Config { interpret: true, ..kernels(seed, &cpus) }]
    });
}

fn compiled_code_agrees(seeds: Range<u64>) {
    let cpus = runnable_cpus();
    compare(seeds, Floats::Any, 2000, |seed| {
        [true, false].map(|interpret| Config { interpret, ..kernels(seed, &cpus) })
    });
}

fn tiers_agree(seeds: Range<u64>) {
    let cpus = ["x86-64-v4", "x86-64-v3", "x86-64", "aarch64"];
    compare(seeds, Floats::Any, 3000, |seed| {
        let tiers = [Tier::Compiled, if seed % 3 == 0 { Tier::Random } else { Tier::Interpreted }];
        tiers.map(|tier| Config { tier: Some(tier), interpret: true, ..kernels(seed, &cpus) })
    });
}

fn large_tiers_agree(seeds: Range<u64>) {
    compare(seeds, Floats::Any, 300_000, |seed| {
        [Tier::Compiled, Tier::Interpreted].map(|tier| Config {
            tier: Some(tier),
            fence: fence(seed),
            ..Config::default()
        })
    });
}

fn large_arrays_agree(seeds: Range<u64>) {
    compare(seeds, Floats::Whole, 150_000, |seed| {
        [eager(), Config { tier: Some(Tier::Random), fence: fence(seed), ..Config::default() }]
    });
}

#[test]
fn interpreted_kernels_agree_with_eager_evaluation() {
    schedules_keep_the_meaning(0..600);
}

#[test]
fn compiled_kernels_agree_with_interpreted_ones() {
    compiled_code_agrees(0..100);
}

#[test]
fn threaded_kernels_agree_with_eager_evaluation() {
    large_arrays_agree(0..16);
}

#[test]
fn the_interpreter_has_the_bits_of_kernels() {
    tiers_agree(0..300);
}

#[test]
fn the_threaded_interpreter_has_the_bits_of_kernels() {
    large_tiers_agree(0..20);
}

#[test]
#[ignore = "long"]
fn many_more_programs_agree() {
    schedules_keep_the_meaning(600..30_000);
    compiled_code_agrees(100..3000);
    large_arrays_agree(16..500);
    tiers_agree(300..20_000);
    large_tiers_agree(20..500);
}
