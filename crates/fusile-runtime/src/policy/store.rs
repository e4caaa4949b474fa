//! The rates in force, and the file that keeps them for later processes.
//!
//! The file is named after the machine, and holds one line of numbers. Whatever is wrong with it is
//! only a reason to measure again.

use super::rates::Rates;
use crate::disk;
use crate::host::{self, available_threads};
use rustc_hash::FxBuildHasher;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::Read;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Changes whenever the numbers change their meaning, or how they are measured.
const FORMAT: &str = "fusile-rates-2";

/// No machine's rate is more than this many times from the usual one.
const MOST_SURPRISE: f64 = 16.0;

struct Known {
    rates: Rates,
    /// Whether they should be measured when there is time.
    is_due: bool,
}

/// No lock guards it, since a launch must not wait, nor a forked child inherit one that is held.
static KNOWN: AtomicPtr<Known> = AtomicPtr::new(null_mut());

#[inline]
fn known() -> &'static Known {
    // SAFETY: it is null, or points at a value that is never changed or freed.
    unsafe { KNOWN.load(Acquire).as_ref() }.unwrap_or_else(load)
}

fn publish(known: Known) -> &'static Known {
    let known = Box::leak(Box::new(known));
    KNOWN.store(known, Release);
    known
}

#[cold]
fn load() -> &'static Known {
    if std::env::var_os("FUSILE_CALIBRATE").is_some_and(|value| value == "0") {
        return publish(Known { rates: usual(), is_due: false });
    }
    let stored = path().and_then(|path| parse(&fs::read_to_string(path).ok()?));
    publish(Known { rates: stored.unwrap_or_else(usual), is_due: stored.is_none() })
}

fn usual() -> Rates {
    Rates::usual(available_threads())
}

#[inline]
pub fn rates() -> Rates {
    known().rates
}

pub fn is_due() -> bool {
    known().is_due
}

/// Puts `rates` in force, and saves them if it can.
pub fn keep(mut rates: Rates) {
    for (rate, usual) in numbers(&mut rates).zip(numbers(&mut usual())) {
        *rate = rate.max(*usual / MOST_SURPRISE).min(*usual * MOST_SURPRISE);
    }
    publish(Known { rates, is_due: false });
    let Some(path) = path() else { return };
    let _ = disk::replace(&path, print(rates).as_bytes());
}

fn numbers(rates: &mut Rates) -> impl Iterator<Item = &mut f64> {
    let Rates { cycle, spinning_wake, parked_wake, bandwidth, memory_bandwidth } = rates;
    [cycle, spinning_wake, parked_wake, memory_bandwidth].into_iter().chain(bandwidth)
}

fn print(mut rates: Rates) -> String {
    numbers(&mut rates).fold(FORMAT.to_string(), |line, rate| format!("{line} {rate}")) + "\n"
}

fn parse(text: &str) -> Option<Rates> {
    let mut words = text.strip_prefix(FORMAT)?.strip_suffix('\n')?.split_whitespace();
    let mut rates = usual();
    for rate in numbers(&mut rates) {
        let plausible = *rate / MOST_SURPRISE..=*rate * MOST_SURPRISE;
        *rate = words.next()?.parse().ok().filter(|stored| plausible.contains(stored))?;
    }
    words.next().is_none().then_some(rates)
}

fn path() -> Option<PathBuf> {
    let directory = disk::cache_directory()?;
    let machine = FxBuildHasher.hash_one((processor(), host::cpu(), available_threads()));
    Some(directory.join(format!("rates-{machine:016x}")))
}

/// What Linux says of the first processor's make. Machines may share a home directory.
fn processor() -> Vec<String> {
    const KEYS: [&str; 6] =
        ["vendor_id", "cpu family", "model", "cache size", "CPU implementer", "CPU part"];
    let mut text = String::new();
    // Describing every processor takes a large machine milliseconds.
    let _ = File::open("/proc/cpuinfo").and_then(|file| file.take(1024).read_to_string(&mut text));
    let is_telling = |line: &&str| KEYS.iter().any(|key| line.starts_with(key));
    text.lines().filter(is_telling).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_and_plausible_file_is_believed() {
        let rates = Rates { cycle: 0.271, ..usual() };
        let text = print(rates);
        assert_eq!(parse(&text), Some(rates));
        assert!((0..text.len()).all(|end| parse(&text[..end]).is_none()));
        for wrong in ["0", "-0.271", "NaN", "inf", "1e9", "0.271 0.271", "fast"] {
            assert_eq!(parse(&text.replace("0.271", wrong)), None, "{wrong}");
        }
        assert_eq!(parse(&text.replace(FORMAT, "fusile-rates-0")), None);
    }
}
