//! Workers that spin briefly after a job, and then park.
//!
//! Kernels of a few microseconds are common, and waking a parked thread costs far more. The caller
//! works too, and waits only for workers that have joined in, so a slow wake-up delays nothing.
//!
//! A job has numbered seats. The caller has seat 0, and whoever takes seat `s` wakes the workers of
//! seats `2s + 1` and `2s + 2`, so waking fans out as a tree. Each caller posts its job on a board of
//! its own, and offers its seats first to the workers that earlier jobs did not ask for.

use crate::host::MOST_THREADS;
use crate::{lock, os, policy, require_room, stats};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Mutex, Once, OnceLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Long enough to span the recording of the next statement.
pub const SPIN: Duration = Duration::from_micros(200);

/// With more callers than this at once, the rest run alone.
const BOARDS: usize = 64;

/// A worker is started only if this much is free. Besides its stack, the C library reserves 64 MiB
/// of addresses for it, and a thread that runs out while it starts ends the process.
const ROOM_TO_START: usize = 192 << 20;

/// After this long with nothing launched, the machine is calibrated, if it never has been.
const LULL: Duration = Duration::from_millis(250);
const CALIBRATION_ATTEMPTS: usize = 8;

struct Job<'a> {
    seats: usize,
    /// The worker of seat 1. The others follow it, round the first `workers`.
    first: usize,
    workers: usize,
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Send + std::any::Any>>>,
}

#[derive(Default)]
#[repr(align(128))]
struct Board {
    job: AtomicPtr<Job<'static>>,
    /// Counts its jobs, so that a worker can tell a new one from one that it has served.
    serial: AtomicU64,
    /// The seats of its job, or 0 if it is free.
    seats: AtomicUsize,
    /// The job's `first` and `workers`, for those who have not entered.
    first: AtomicUsize,
    workers: AtomicUsize,
    /// How many workers may be looking at the job.
    inside: AtomicUsize,
}

struct Pool {
    boards: [Board; BOARDS],
    /// How many boards have ever been used.
    boards_used: AtomicUsize,
    workers: Box<[OnceLock<Thread>]>,
    started: AtomicUsize,
    /// Held while workers are started. It turns true when one cannot be, and then no more are tried.
    is_exhausted: Mutex<bool>,
    is_first_parked: AtomicBool,
}

static POOL: AtomicPtr<Pool> = AtomicPtr::new(null_mut());

/// A forked child has none of the workers, so it starts afresh.
extern "C" fn forget_pool() {
    POOL.store(null_mut(), SeqCst);
}

fn existing() -> Option<&'static Pool> {
    // SAFETY: pools are never freed.
    unsafe { POOL.load(SeqCst).as_ref() }
}

fn pool() -> &'static Pool {
    static WATCH_FORKS: Once = Once::new();
    existing().unwrap_or_else(|| {
        WATCH_FORKS.call_once(|| {
            // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
            unsafe { os::process::in_forked_children(forget_pool) };
        });
        // The loser of a race leaks an empty pool.
        let _ =
            POOL.compare_exchange(null_mut(), Box::into_raw(Box::new(Pool::new())), SeqCst, SeqCst);
        pool()
    })
}

/// Whether the first worker would join a job at once.
#[inline]
pub fn is_awake() -> bool {
    existing().is_some_and(|pool| !pool.is_first_parked.load(Relaxed))
}

/// Calls `work(0)` here, and meanwhile offers each number from 1 up to `seats` to one of the workers
/// that `threads` allows. So `work(0)` must be able to do everything.
pub fn broadcast(seats: usize, threads: usize, work: &(dyn Fn(usize) + Sync)) {
    pool().broadcast(seats, threads, work)
}

/// Returns whether `is_done` became true within [`SPIN`].
fn spin_until(mut is_done: impl FnMut() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
    }
}

/// The seats whose workers the one in `seat` wakes.
fn children(seat: usize, seats: usize) -> std::ops::Range<usize> {
    2 * seat + 1..seats.min(2 * seat + 3)
}

/// The seat that is offered to `worker`, by a job whose seats begin with `first` of `workers`.
fn seat_of(worker: usize, first: usize, workers: usize) -> usize {
    match worker {
        _ if worker >= workers => usize::MAX,
        _ if worker >= first => worker - first + 1,
        _ => worker + workers - first + 1,
    }
}

impl Pool {
    fn new() -> Pool {
        Pool {
            boards: std::array::from_fn(|_| Board::default()),
            boards_used: 0.into(),
            workers: (1..MOST_THREADS).map(|_| OnceLock::new()).collect(),
            started: 0.into(),
            is_exhausted: false.into(),
            is_first_parked: false.into(),
        }
    }

    fn broadcast(&'static self, seats: usize, threads: usize, work: &(dyn Fn(usize) + Sync)) {
        let mut asked_for = 0;
        let mut take = |board: &Board| {
            let taken = board.seats.compare_exchange(0, seats, SeqCst, Relaxed);
            taken.map_err(|theirs| asked_for += theirs - 1).is_ok()
        };
        let Some(number) = self.boards.iter().position(&mut take) else { return work(0) };
        if number >= self.boards_used.load(Relaxed) {
            self.boards_used.fetch_max(number + 1, SeqCst);
        }
        let workers = self.start_workers((asked_for + seats).min(threads) - 1);
        let first = asked_for.checked_rem(workers).unwrap_or(0);
        let job =
            Job { seats: seats.min(workers + 1), first, workers, work, panic: Mutex::new(None) };

        let board = &self.boards[number];
        board.first.store(first, Relaxed);
        board.workers.store(workers, Relaxed);
        board.serial.store(board.serial.load(Relaxed) + 1, Relaxed);
        board.job.store((&raw const job).cast_mut().cast(), SeqCst);
        self.sit(&job, 0);

        board.job.store(null_mut(), SeqCst);
        while !spin_until(|| board.inside.load(SeqCst) == 0) {
            thread::yield_now();
        }
        board.seats.store(0, SeqCst);
        if let Ok(Some(panic)) = job.panic.into_inner() {
            resume_unwind(panic);
        }
    }

    /// Does the work of one seat. A panic is kept for the caller.
    fn sit(&self, job: &Job, seat: usize) {
        for child in children(seat, job.seats) {
            self.workers[(job.first + child - 1) % job.workers]
                .get()
                .expect("it has started")
                .unpark();
        }
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.work)(seat))) {
            *lock(&job.panic) = Some(panic);
        }
    }

    /// Returns how many of the `wanted` workers there are.
    fn start_workers(&'static self, wanted: usize) -> usize {
        if self.started.load(SeqCst) < wanted {
            let mut is_exhausted = lock(&self.is_exhausted);
            for number in self.started.load(SeqCst)..wanted {
                if *is_exhausted || require_room(1, ROOM_TO_START).is_err() {
                    break;
                }
                let builder = thread::Builder::new().name(format!("fusile-{}", number + 1));
                let (announce, arrival) = mpsc::sync_channel(0);
                let Ok(worker) = builder.spawn(move || {
                    _ = announce.send(());
                    self.serve(number)
                }) else {
                    *is_exhausted = true;
                    break;
                };
                // A worker takes its addresses only once it runs, and later checks for room must see that.
                _ = arrival.recv();
                self.workers[number].get_or_init(|| worker.thread().clone());
                self.started.store(number + 1, SeqCst);
            }
        }
        self.started.load(SeqCst).min(wanted)
    }

    fn serve(&self, worker: usize) {
        let mut served = [0; BOARDS];
        let mut attempts = if worker == 0 { CALIBRATION_ATTEMPTS } else { 0 };
        loop {
            if spin_until(|| self.help(worker, &mut served)) {
                continue;
            }
            let mark = |is_parked| {
                if worker == 0 {
                    self.is_first_parked.store(is_parked, Relaxed);
                }
            };
            mark(true);
            if attempts > 0 && policy::is_calibration_due() {
                attempts -= usize::from(self.calibrate_in_a_lull());
            } else {
                thread::park();
            }
            mark(false);
        }
    }

    /// Takes this worker's seat in a job that it has not yet served, if there is one.
    fn help(&self, worker: usize, served: &mut [u64; BOARDS]) -> bool {
        let mut boards = self.boards[..self.boards_used.load(SeqCst)].iter().zip(served);
        let is_offered = |(board, served): &(&Board, &mut u64)| {
            !board.job.load(SeqCst).is_null()
                && board.serial.load(Relaxed) != **served
                && seat_of(worker, board.first.load(Relaxed), board.workers.load(Relaxed))
                    < board.seats.load(Relaxed)
        };
        let Some((board, served)) = boards.find(is_offered) else { return false };
        board.inside.fetch_add(1, SeqCst);
        // SAFETY: the caller clears the pointer and then waits for `inside` to be 0, so a job that is
        // seen after entering lives until this worker leaves.
        if let Some(job) = unsafe { board.job.load(SeqCst).as_ref() } {
            *served = board.serial.load(Relaxed);
            let seat = seat_of(worker, job.first, job.workers);
            if seat < job.seats {
                self.sit(job, seat);
            }
        }
        board.inside.fetch_sub(1, SeqCst);
        true
    }

    /// Parks, and calibrates if nothing happens meanwhile. Returns whether it tried.
    fn calibrate_in_a_lull(&self) -> bool {
        let activity = || {
            (
                stats().launches,
                self.boards[0].serial.load(Relaxed),
                self.boards[0].seats.load(Relaxed),
            )
        };
        let (before, start) = (activity(), Instant::now());
        thread::park_timeout(LULL);
        let is_disturbed = || activity() != (before.0, before.1, 0);
        let is_lull = start.elapsed() >= LULL && !is_disturbed();
        if is_lull {
            policy::calibrate_unless(is_disturbed);
        }
        is_lull
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    fn private_pool() -> &'static Pool {
        Box::leak(Box::new(Pool::new()))
    }

    #[test]
    fn every_seat_is_filled_also_when_the_workers_have_parked() {
        let (pool, everyone) = (private_pool(), Barrier::new(11));
        for rest in [Duration::ZERO, 50 * SPIN, Duration::ZERO] {
            thread::sleep(rest);
            let seats = Mutex::new(Vec::new());
            pool.broadcast(11, 16, &|seat| {
                lock(&seats).push(seat);
                everyone.wait();
            });
            let mut seats = seats.into_inner().unwrap();
            seats.sort_unstable();
            assert_eq!(seats, Vec::from_iter(0..11));
        }
        assert_eq!(pool.started.load(SeqCst), 10);
    }

    #[test]
    fn waking_is_a_tree() {
        let mut depths = vec![0; 256];
        for seat in 0..256 {
            assert!(children(seat, 256).len() <= 2);
            children(seat, 256).for_each(|child| depths[child] += depths[seat] + 1);
        }
        assert!(depths[1..].iter().all(|depth| (1..=8).contains(depth)));
    }

    #[test]
    fn several_callers_are_helped_at_once() {
        let (pool, everyone) = (private_pool(), Barrier::new(9));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| pool.broadcast(3, 7, &|_| _ = everyone.wait()));
            }
        });
        assert_eq!(pool.started.load(SeqCst), 6);
    }

    #[test]
    fn a_panic_in_a_worker_reaches_the_caller_and_spares_the_pool() {
        let (pool, both) = (private_pool(), Barrier::new(2));
        let run = |fails: bool| {
            let work = |seat| {
                both.wait();
                assert!(!fails || seat == 0);
            };
            catch_unwind(AssertUnwindSafe(|| pool.broadcast(2, 2, &work))).is_ok()
        };
        assert_eq!([run(true), run(false)], [false, true]);
    }
}
