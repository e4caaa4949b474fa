//! What an interpreter that embeds the runtime needs of it: its lock, its signals, its forks and its lines.

use crate::Error;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long work goes on between two looks at whether it should stop.
const PATIENCE: Duration = Duration::from_millis(40);

/// The interpreter's side.
pub struct Hooks {
    /// Calls its argument with the interpreter's lock released, whether or not this thread has it.
    pub unlocked: fn(&mut (dyn FnMut() + Send)),
    /// Whether this thread should stop. It may run signal handlers, and those may evaluate.
    pub is_interrupted: fn() -> bool,
    /// The line of the user's that this thread is at, if it has the lock.
    pub line: fn() -> Option<&'static Line>,
}

/// A line of the user's program.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    /// The name of its file.
    pub file: String,
    /// Its number, from 1.
    pub number: u32,
}

impl Line {
    /// The one that this thread is at, or was at when it released the interpreter's lock.
    #[inline]
    pub(crate) fn current() -> Option<&'static Line> {
        let hooks = HOOKS.get()?;
        if IS_UNLOCKED.get() { LAST_LINE.get() } else { (hooks.line)() }
    }

    /// Such as "wave.py:3-5, 9; grid.py:12".
    pub(crate) fn list<'a>(lines: impl IntoIterator<Item = &'a Line>) -> String {
        let lines = Vec::from_iter(BTreeSet::from_iter(lines));
        let run = |run: &[&Line]| match run {
            [first, .., last] => format!("{}-{}", first.number, last.number),
            _ => run[0].number.to_string(),
        };
        let file = |own: &[&Line]| {
            let runs: Vec<String> =
                own.chunk_by(|a, b| a.number + 1 == b.number).map(run).collect();
            format!("{}:{}", own[0].file, runs.join(", "))
        };
        lines.chunk_by(|a, b| a.file == b.file).map(file).collect::<Vec<_>>().join("; ")
    }
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// How many threads are in a [`Section`], and how many are about to fork.
static IN_SECTIONS: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_UNLOCKED: Cell<bool> = const { Cell::new(false) };
    static LAST_LINE: Cell<Option<&'static Line>> = const { Cell::new(None) };
    static SECTION_DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Puts [`IS_UNLOCKED`] back, also after a panic.
struct Restore(bool);

impl Drop for Restore {
    fn drop(&mut self) {
        IS_UNLOCKED.set(self.0);
    }
}

/// Names the folders that hold the interpreter's packages, where GPUs' libraries are looked for too.
pub fn look_for_libraries_in(packages: Vec<std::path::PathBuf>) {
    crate::os::libraries::PACKAGES.get_or_init(|| packages);
}

/// Installs the hooks, unless some are installed. It is for the thread that will end the process.
pub fn install(hooks: Hooks) {
    crate::background::await_at_end_of_thread();
    HOOKS.get_or_init(|| hooks);
}

/// Does `work`, which may be slow, while the interpreter's other threads run.
pub fn unlocked<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let _section = Section::enter();
    release_lock(work)
}

fn release_lock<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(hooks) = HOOKS.get().filter(|_| !IS_UNLOCKED.replace(true)) else { return work() };
    LAST_LINE.set((hooks.line)());
    let (mut work, mut result, _restore) = (Some(work), None, Restore(false));
    (hooks.unlocked)(&mut || result = work.take().map(|work| work()));
    result.expect("the hook calls its argument")
}

/// Work that holds locks or half-written buffers. A forked child would never see it end, so a fork
/// waits for the sections of other threads, and no new one begins meanwhile.
pub struct Section(PhantomData<*const ()>);

impl Section {
    /// Begins one. Unless it lies within another, the thread must hold no lock of Fusile's.
    #[inline]
    pub fn enter() -> Section {
        if SECTION_DEPTH.replace(SECTION_DEPTH.get() + 1) == 0 {
            IN_SECTIONS.fetch_add(1, SeqCst);
            while FORKING.load(SeqCst) > 0 {
                IN_SECTIONS.fetch_sub(1, SeqCst);
                wait_until(|| FORKING.load(SeqCst) == 0);
                IN_SECTIONS.fetch_add(1, SeqCst);
            }
        }
        Section(PhantomData)
    }
}

impl Drop for Section {
    #[inline]
    fn drop(&mut self) {
        if SECTION_DEPTH.replace(SECTION_DEPTH.get() - 1) == 1 {
            IN_SECTIONS.fetch_sub(1, SeqCst);
        }
    }
}

#[cold]
fn wait_until(is_done: impl Fn() -> bool + Sync) {
    while !is_done() {
        release_lock(|| std::thread::sleep(Duration::from_micros(200)));
    }
}

/// Waits until this thread can fork. [`after_fork`] must follow, in the parent and in the child.
pub fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    let own = SECTION_DEPTH.get().min(1);
    wait_until(|| IN_SECTIONS.load(SeqCst) == own);
}

/// Lets sections begin again.
pub fn after_fork(is_child: bool) {
    if is_child {
        FORKING.store(0, SeqCst);
        IN_SECTIONS.store(SECTION_DEPTH.get().min(1), SeqCst);
    } else {
        FORKING.fetch_sub(1, SeqCst);
    }
}

/// Looks now and then at whether an evaluation should stop.
#[derive(Default)]
pub(crate) struct Watch {
    last_look: Option<Instant>,
}

impl Watch {
    /// It is for the thread that asked for the evaluation.
    pub fn check(&mut self) -> Result<(), Error> {
        let Some(hooks) = HOOKS.get() else { return Ok(()) };
        let now = Instant::now();
        if now - *self.last_look.get_or_insert(now) < PATIENCE {
            return Ok(());
        }
        // A signal handler has the interpreter's lock again.
        let _restore = Restore(IS_UNLOCKED.replace(false));
        let is_interrupted = (hooks.is_interrupted)();
        self.last_look = Some(Instant::now());
        if is_interrupted { Err(Error::Interrupted) } else { Ok(()) }
    }
}
