//! Seeded damage to valid input, for the crates' fuzz tests.

use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Calls `check` with so many mutants of `samples`, into which `words` are also put. It says whether
/// one was accepted. Some must be and some not, or the mutants try too little.
pub fn fuzz<T: Copy>(
    cases: u64,
    samples: &[Vec<T>],
    words: &[Vec<T>],
    show: impl Fn(&[T]) -> String,
    mut check: impl FnMut(&[T]) -> bool,
) {
    let mut accepted = 0;
    for seed in 0..cases {
        let mut rng = Rng::with_seed(seed);
        let mut input = rng.choice(samples).expect("a sample").clone();
        for _ in 0..=rng.u8(..8).trailing_zeros().min(3) {
            mutate(&mut rng, &mut input, samples, words);
        }
        match catch_unwind(AssertUnwindSafe(|| check(&input))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => panic!("seed {seed} fails: {}", show(&input)),
        }
    }
    println!("{accepted} of {cases} mutants were accepted");
    assert!((cases / 100..cases - cases / 100).contains(&accepted), "{accepted} of {cases}");
}

fn mutate<T: Copy>(rng: &mut Rng, input: &mut Vec<T>, samples: &[Vec<T>], words: &[Vec<T>]) {
    let stretch = |rng: &mut Rng, len: usize| {
        let (start, longest) = (rng.usize(..=len), 1 << rng.u8(..6));
        start..len.min(start + rng.usize(1..=longest))
    };
    let (here, word) = (stretch(rng, input.len()), rng.choice(words).expect("a word"));
    let other = rng.choice(samples).expect("a sample");
    let overwritten = |start: usize| start..input.len().min(start + word.len());
    let (range, items) = match rng.u8(..16) {
        0 => (here.start..input.len(), &[][..]),
        1 | 2 => (here, &[][..]),
        3 | 4 => (here.start..here.start, &word[..]),
        5 => (here, &word[..]),
        6 => (here.start..here.start, &other[stretch(rng, other.len())]),
        7 => (here, &other[stretch(rng, other.len())]),
        // Binary formats keep their numbers at multiples of four.
        8..12 => (overwritten(here.start / 4 * 4), &word[..]),
        _ => (overwritten(here.start), &word[..]),
    };
    input.splice(range, items.iter().copied());
}
