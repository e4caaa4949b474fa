//! Workers that spin briefly after a job, and then park.
//!
//! Kernels of tens of microseconds are common, and waking a parked thread costs as much. The caller
//! works too, and waits only for workers that have joined in, so a slow wake-up delays nothing.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Mutex, Once};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Long enough to span the recording of the next statement.
const SPIN: Duration = Duration::from_micros(200);

struct Job<'a> {
    threads: usize,
    work: &'a (dyn Fn(usize) + Sync),
}

#[derive(Default)]
struct Pool {
    /// Locked by the caller whose job is open.
    workers: Mutex<Vec<Thread>>,
    job: AtomicPtr<Job<'static>>,
    jobs_opened: AtomicU64,
    /// How many threads the latest job wanted.
    wanted: AtomicUsize,
    /// How many workers may be looking at the job.
    inside: AtomicUsize,
    /// Set when a worker could not be started, after which no more are tried.
    exhausted: AtomicBool,
}

static POOL: AtomicPtr<Pool> = AtomicPtr::new(null_mut());

/// A forked child has none of the workers, so it starts afresh.
extern "C" fn forget_pool() {
    POOL.store(null_mut(), SeqCst);
}

fn pool() -> &'static Pool {
    static WATCH_FORKS: Once = Once::new();
    if POOL.load(SeqCst).is_null() {
        WATCH_FORKS.call_once(|| {
            // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
            unsafe { libc::pthread_atfork(None, None, Some(forget_pool)) };
        });
        // The loser of a race leaks an empty pool.
        let _ = POOL.compare_exchange(null_mut(), Box::into_raw(Box::default()), SeqCst, SeqCst);
    }
    // SAFETY: it is set, and pools are never freed.
    unsafe { &*POOL.load(SeqCst) }
}

/// Calls `work(0)` here, and meanwhile offers each number from 1 up to `threads` to a worker.
/// So `work(0)` must be able to do everything.
pub fn broadcast(threads: usize, work: &(dyn Fn(usize) + Sync)) {
    let pool = pool();
    // While another caller has the workers, the cores are busy anyway.
    let Ok(mut workers) = pool.workers.try_lock() else { return work(0) };
    while workers.len() + 1 < threads && !pool.exhausted.load(Relaxed) {
        let number = workers.len() + 1;
        match thread::Builder::new()
            .name(format!("fusile-{number}"))
            .spawn(move || pool.serve(number))
        {
            Ok(worker) => workers.push(worker.thread().clone()),
            Err(_) => pool.exhausted.store(true, Relaxed),
        }
    }

    let job = Job { threads, work };
    let _open = OpenJob(pool);
    pool.job.store((&raw const job).cast_mut().cast(), SeqCst);
    pool.wanted.store(threads, Relaxed);
    pool.jobs_opened.fetch_add(1, SeqCst);
    workers.iter().take(threads - 1).for_each(Thread::unpark);
    work(0);
}

/// On drop, even by a panic, waits until no worker can see the job.
struct OpenJob(&'static Pool);

impl Drop for OpenJob {
    fn drop(&mut self) {
        self.0.job.store(null_mut(), SeqCst);
        while !spin_until(|| self.0.inside.load(SeqCst) == 0) {
            thread::yield_now();
        }
    }
}

/// Returns whether `is_done` became true within [`SPIN`].
fn spin_until(is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        for _ in 0..32 {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
    }
    false
}

impl Pool {
    fn serve(&self, number: usize) {
        let mut seen = 0;
        loop {
            let is_called =
                || self.jobs_opened.load(SeqCst) != seen && number < self.wanted.load(Relaxed);
            if !spin_until(is_called) {
                while !is_called() {
                    thread::park();
                }
            }
            seen = self.jobs_opened.load(SeqCst);
            self.inside.fetch_add(1, SeqCst);
            // SAFETY: the caller clears the pointer and then waits for `inside` to be 0, so a job
            // that is seen after entering lives until this worker leaves.
            let job = unsafe { self.job.load(SeqCst).as_ref() };
            if let Some(job) = job.filter(|job| number < job.threads) {
                (job.work)(number);
            }
            self.inside.fetch_sub(1, SeqCst);
        }
    }
}
