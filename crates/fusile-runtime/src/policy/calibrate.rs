//! Measures the machine's rates, in about a fifth of a second.
//!
//! Nothing waits for it: a worker does it once the process has been idle for a while, and gives up
//! if work arrives. Other processes can only make a sample slower, so the best of several counts.
//! A sample that outlasts a time slice is the median of many parts, since on a busy machine every
//! such sample is interrupted.

use super::rates::{Rates, WORKING_SETS};
use super::store;
use crate::host::available_threads;
use std::hint::{black_box, spin_loop};
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

/// More threads than this add little to any memory's bandwidth, and would fit it in their caches.
const MOST_THREADS: usize = 32;

/// Reading this many bytes takes a small part of a time slice, and many ticks of the clock.
const PIECE: usize = 256 << 10;

/// What posting a job, dealing out its tasks and waiting for them takes, apart from cache misses.
const BOOKKEEPING_NS: f64 = 550.0;

/// Measures this machine now, rather than when the process is next idle, and keeps the result for
/// later processes. Returns false if there was no memory or no thread to measure with.
pub fn calibrate() -> bool {
    calibrate_unless(|| false)
}

pub fn is_calibration_due() -> bool {
    store::is_due()
}

/// Like [`calibrate`], but gives up as soon as `is_disturbed`.
pub fn calibrate_unless(is_disturbed: impl Fn() -> bool) -> bool {
    Bench(&is_disturbed).rates().map(store::keep).is_some()
}

struct Bench<'a>(&'a dyn Fn() -> bool);

impl Bench<'_> {
    fn rates(&self) -> Option<Rates> {
        let threads = available_threads().min(MOST_THREADS);
        let largest = WORKING_SETS[WORKING_SETS.len() - 1];
        // It runs unasked, so it must not take memory that the program is short of.
        crate::require_room(threads + 4, largest).ok()?;
        let memory = self.memory(largest)?;
        let mut rates = Rates::usual(threads);
        rates.cycle = self.best(8, || Some(cycle_time()))?;
        for (bandwidth, &size) in rates.bandwidth.iter_mut().zip(&WORKING_SETS) {
            *bandwidth = 1.0 / self.best(4, || Some(read_time(&memory[..size])))?;
        }
        rates.memory_bandwidth = 1.0 / self.best(4, || shared_read_time(&memory, threads))?;
        if threads > 1 {
            // Sharing a loop also sends about eight cache lines from core to core, one after another.
            rates.spinning_wake = BOOKKEEPING_NS + 4.0 * self.best(3, || round_trip(200, None))?;
            rates.parked_wake = self.best(3, || round_trip(9, Some(Duration::from_micros(400))))?;
        }
        Some(rates)
    }

    /// The least of some samples.
    fn best(&self, samples: usize, mut sample: impl FnMut() -> Option<f64>) -> Option<f64> {
        (0..samples)
            .try_fold(f64::INFINITY, |best, _| Some(best.min(sample().filter(|_| !self.0())?)))
    }

    /// Bytes whose pages exist.
    fn memory(&self, len: usize) -> Option<Vec<u8>> {
        let mut memory = Vec::new();
        memory.try_reserve_exact(len).ok()?;
        while memory.len() < len && !self.0() {
            memory.resize(len.min(memory.len() + (1 << 20)), 1);
        }
        (memory.len() == len).then_some(memory)
    }
}

fn nanoseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

/// The time of an addition that waits for the one before, which is one cycle on every processor.
fn cycle_time() -> f64 {
    const ROUNDS: usize = 1000;
    let chain = || {
        // SAFETY: it only adds, in a register of its own. In assembly no optimisation level can alter it.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(".rept 256", "add {0}, {0}", ".endr", inout(reg) 1u64 => _, options(nomem, nostack));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(".rept 256", "add {0}, {0}, {0}", ".endr", inout(reg) 1u64 => _, options(nomem, nostack));
        }
    };
    nanoseconds(|| (0..ROUNDS).for_each(|_| chain())) / (256 * ROUNDS) as f64
}

fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<f64> = times.collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The time for each byte, when the equal halves of `memory` are compared again and again. The C
/// library does that, with the widest vectors, however this crate was optimised.
fn read_time(memory: &[u8]) -> f64 {
    let half = memory.len() / 2;
    let pieces = || memory[..half].chunks(PIECE / 2).zip(memory[half..2 * half].chunks(PIECE / 2));
    let repeats = (PIECE / memory.len()).max(1);
    let time = |(left, right): (&[u8], &[u8])| {
        let compare = |_| _ = black_box(black_box(left) == right);
        nanoseconds(|| (0..repeats).for_each(compare)) / (repeats * 2 * left.len()) as f64
    };
    let rounds = ((4 << 20) / (repeats * memory.len())).max(1);
    median((0..rounds).flat_map(|_| pieces()).map(time))
}

fn shared_read_time(memory: &[u8], threads: usize) -> Option<f64> {
    let (len, started) = (memory.len(), AtomicU32::new(0));
    let parts: Vec<&[u8]> = memory.chunks(len.div_ceil(threads)).collect();
    let all_started = |count: usize| {
        started.fetch_add(count as u32, SeqCst);
        while (started.load(SeqCst) as usize) < threads {
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        let spawn = |part| {
            let read = move || {
                all_started(1);
                read_time(part)
            };
            thread::Builder::new()
                .spawn_scoped(scope, read)
                .inspect_err(|_| all_started(threads))
                .ok()
        };
        let handles: Vec<_> = parts.into_iter().map(spawn).collect::<Option<_>>()?;
        let slowest =
            handles.into_iter().try_fold(0.0, |most, x| Some(x.join().ok()?.max(most)))?;
        Some(slowest / threads as f64)
    })
}

/// The median time for another thread to answer. It parks, if it is given a `rest` before each call.
fn round_trip(calls: u32, rest: Option<Duration>) -> Option<f64> {
    let (turn, ready) = (AtomicU32::new(0), Barrier::new(2));
    let wait_for = |value, pause: fn()| {
        for spins in 1u32.. {
            if turn.load(SeqCst) == value {
                break;
            }
            // The other thread may need this very core.
            if spins % 4096 == 0 { thread::yield_now() } else { pause() }
        }
    };
    thread::scope(|scope| {
        let answer = || {
            ready.wait();
            for call in 0..calls {
                wait_for(2 * call + 1, if rest.is_some() { thread::park } else { spin_loop });
                turn.store(2 * call + 2, SeqCst);
            }
        };
        let other = thread::Builder::new().spawn_scoped(scope, answer).ok()?;
        ready.wait();
        let call = |call| {
            rest.into_iter().for_each(thread::sleep);
            nanoseconds(|| {
                turn.store(2 * call + 1, SeqCst);
                other.thread().unpark();
                wait_for(2 * call + 2, spin_loop);
            })
        };
        Some(median((0..calls).map(call)))
    })
}
