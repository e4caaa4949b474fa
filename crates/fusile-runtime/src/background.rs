//! One thread for work that nothing waits for. It starts when there is a job, and ends when there is none.
//!
//! A job holds locks and is inside LLVM, so neither a fork nor the end of the process may come in the middle
//! of one. Both *pause* the thread, which waits for the job under way. LLVM's own destructors run before any
//! handler that Fusile could add for the end of the process. But a thread's destructors run before those, so
//! each thread that submits a job pauses once as it ends, and withdraws those that have not begun.

use crate::{lock, os, require_room};
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once, Weak};
use std::thread;
use std::time::Duration;

/// With more waiting, the thread would never catch up, and whoever has a new job can ask again.
const MOST_JOBS: usize = 64;

/// Planning recurses over expressions.
const STACK_BYTES: usize = 8 << 20;

/// Besides its stack, the C library reserves 64 MiB of addresses for a thread.
const ROOM_TO_START: usize = 192 << 20;

const NAP: Duration = Duration::from_micros(200);

struct Job {
    work: Box<dyn FnOnce() + Send>,
    /// The address of its thread's [`Submitter`].
    submitter: usize,
    _alive: Arc<()>,
}

static JOBS: Mutex<VecDeque<Job>> = Mutex::new(VecDeque::new());

/// Whether the thread is running, or about to.
static IS_SERVING: AtomicBool = AtomicBool::new(false);
/// Not 0 while it is taking a job or doing one. A thread that is ending may overlap the next.
static BUSY: AtomicUsize = AtomicUsize::new(0);
static PAUSES: AtomicUsize = AtomicUsize::new(0);

struct Submitter(#[expect(dead_code, reason = "it gives each an address of its own")] u8);

thread_local! {
    static SUBMITTER: Submitter = const { Submitter(0) };
    static IS_THE_THREAD: Cell<bool> = const { Cell::new(false) };
}

impl Drop for Submitter {
    fn drop(&mut self) {
        pause();
        lock(&JOBS).retain(|job| job.submitter != std::ptr::from_mut(self).addr());
        resume();
    }
}

/// Tells whether a job is still to finish. The default one stands for none.
#[derive(Default)]
pub struct Ticket(Weak<()>);

impl Ticket {
    pub fn is_open(&self) -> bool {
        // A forked child has the jobs, but not the thread.
        self.0.strong_count() > 0 && serve()
    }
}

/// Has the calling thread wait for the job under way when it ends.
pub fn await_at_end_of_thread() -> Option<usize> {
    SUBMITTER.try_with(|submitter| std::ptr::from_ref(submitter).addr()).ok()
}

/// Queues `work`, unless there is no room for it or no thread to do it. It must not panic.
pub fn submit(work: impl FnOnce() + Send + 'static) -> Ticket {
    static WATCH_FORKS: Once = Once::new();
    // SAFETY: the child's handler only stores to atomics.
    WATCH_FORKS.call_once(|| unsafe { os::process::around_forks([pause, resume, start_afresh]) });
    let (alive, mut jobs) = (Arc::new(()), lock(&JOBS));
    let ticket = Ticket(Arc::downgrade(&alive));
    if let Some(submitter) = await_at_end_of_thread().filter(|_| jobs.len() < MOST_JOBS && serve())
    {
        jobs.push_back(Job { work: Box::new(work), submitter, _alive: alive });
    }
    ticket
}

/// Whether another thread is waiting for the job under way, which should then stop where it can.
pub fn is_awaited() -> bool {
    PAUSES.load(SeqCst) > 0
}

/// Whether the thread has work, and so is using a core.
#[inline]
pub fn is_working() -> bool {
    IS_SERVING.load(SeqCst)
}

/// Waits until every job is done.
pub fn wait_until_idle() {
    while is_working() {
        thread::sleep(NAP);
    }
}

/// Starts the thread if it is not running. Returns whether it now is.
fn serve() -> bool {
    if !IS_SERVING.swap(true, SeqCst) {
        let builder = thread::Builder::new().name("fusile-compiler".into()).stack_size(STACK_BYTES);
        if require_room(1, ROOM_TO_START).is_err() || builder.spawn(do_jobs).is_err() {
            IS_SERVING.store(false, SeqCst);
            return false;
        }
    }
    true
}

fn do_jobs() {
    IS_THE_THREAD.set(true);
    loop {
        BUSY.fetch_add(1, SeqCst);
        if is_awaited() {
            BUSY.fetch_sub(1, SeqCst);
            thread::sleep(NAP);
            continue;
        }
        let mut jobs = lock(&JOBS);
        let Some(job) = jobs.pop_front() else {
            IS_SERVING.store(false, SeqCst);
            drop(jobs);
            BUSY.fetch_sub(1, SeqCst);
            return;
        };
        drop(jobs);
        (job.work)();
        BUSY.fetch_sub(1, SeqCst);
    }
}

extern "C" fn pause() {
    PAUSES.fetch_add(1, SeqCst);
    // A job may start a program, such as a linker.
    while BUSY.load(SeqCst) > 0 && !IS_THE_THREAD.get() {
        thread::sleep(NAP);
    }
}

extern "C" fn resume() {
    PAUSES.fetch_sub(1, SeqCst);
}

extern "C" fn start_afresh() {
    PAUSES.store(0, SeqCst);
    BUSY.store(0, SeqCst);
    IS_SERVING.store(false, SeqCst);
}
