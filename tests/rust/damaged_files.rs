//! Seeded damage to files, for the crates' fuzz tests.

#[path = "mutation.rs"]
mod mutation;

use std::os::unix::fs::FileExt;
use std::path::Path;

/// Calls `check` with so many mutants of `samples`, each as a file. They get `words`, single bytes,
/// and numbers at the edges of each width in either byte order.
pub fn fuzz(cases: u64, samples: &[Vec<u8>], words: &[&str], check: impl Fn(&Path) -> bool) {
    let mut words: Vec<Vec<u8>> = words.iter().map(|word| word.as_bytes().into()).collect();
    words.extend((0..=255).step_by(5).chain(1..13).map(|byte| vec![byte]));
    for width in [2, 4, 8] {
        let most = u64::MAX >> (64 - 8 * width);
        let (nan, infinity) = (f64::NAN.to_bits(), f64::INFINITY.to_bits());
        for number in [0, 1, 2, 6, most / 4, most / 2, most / 2 + 1, most, nan, infinity] {
            words.push(number.to_le_bytes()[..width].into());
            words.push(number.to_be_bytes()[8 - width..].into());
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    mutation::fuzz(
        cases,
        samples,
        &words,
        |bytes| bytes.escape_ascii().to_string(),
        |bytes| {
            file.as_file().write_all_at(bytes, 0).unwrap();
            file.as_file().set_len(bytes.len() as u64).unwrap();
            check(file.path())
        },
    );
}
