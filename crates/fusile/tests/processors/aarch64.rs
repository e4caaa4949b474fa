//! AArch64 code gives the interpreter's bits.

use crate::random::{Floats, Program};
use crate::work::{KINDS, results};
use crate::{emulator, scheduled_for, through};
use fusile::internal::Scalar;
use fusile::internal::testing::{Config, Fence, Foreign};
use fusile_compiler::Cpu;
use fusile_ir::kernel::interpret;
use std::ops::Range;

/// With NEON alone, with SVE, with SVE2, and Apple's.
const PROCESSORS: [&str; 4] = ["neoverse-n1", "neoverse-v1", "neoverse-v2", "apple-m1"];

/// NaN payloads are left open.
fn is_same(a: Scalar, b: Scalar) -> bool {
    let same = |x: f64, y: f64| x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan();
    a == b || a.integer().is_none() && same(a.re(), b.re()) && same(a.im(), b.im())
}

/// Runs `work` both ways. The `turn` picks the processor and the options.
fn compare(name: &str, turn: usize, work: impl Fn() -> Vec<Vec<Scalar>>) {
    let processor = PROCESSORS[turn % PROCESSORS.len()];
    emulator::start(Foreign { cpu: Cpu::AARCH64, triple: "aarch64-unknown-linux-gnu", processor });
    let fence = Some([Fence::Before, Fence::After, Fence::After][turn % 3]);
    let options = Config { fence, ..scheduled_for(Cpu::AARCH64, turn % 5 > 1) };
    println!("{name} on {processor}, with {options:?}");
    let [want, got] = [interpret, emulator::emulate].map(|how| through(how, options, &work));
    for (number, (want, got)) in want.iter().zip(&got).enumerate() {
        if let Some(at) = want.iter().zip(got).position(|(&a, &b)| !is_same(a, b)) {
            panic!("{name}, array {number}, element {at}: {:?} is not {:?}", got[at], want[at]);
        }
    }
}

fn each_kind_of_work(rounds: Range<usize>) {
    for round in rounds {
        let cases = KINDS.iter().flat_map(|kind| kind.2.iter().map(move |&dtype| (kind, dtype)));
        for (turn, ((name, work, _), dtype)) in (round..).zip(cases) {
            compare(&format!("{name} in {dtype}"), turn, || results(*work, dtype));
            assert!(emulator::kernels_run() > 0);
        }
    }
}

fn random_programs(seeds: Range<usize>) {
    let mut kernels = 0;
    for seed in seeds.clone() {
        let program = || Program::new(seed as u64, Floats::Any, 2000, false).run();
        compare(&format!("seed {seed}"), seed, program);
        kernels += emulator::kernels_run();
    }
    println!("{kernels} kernels ran");
    assert!(kernels > seeds.len());
}

#[test]
fn each_kind_of_work_agrees() {
    each_kind_of_work(0..1);
}

#[test]
fn random_programs_agree() {
    random_programs(0..20);
}

#[test]
#[ignore = "long"]
fn all_agrees_on_each_processor() {
    each_kind_of_work(1..PROCESSORS.len());
    random_programs(20..1000);
}
