//! Records where the time goes, each loop's predicted time beside its measured one, and why plans were made.

mod launches;
mod phases;
mod report;

pub use launches::Timing;
pub(crate) use launches::note_launch;
pub use phases::Phase;
pub(crate) use report::{Bytes, Nanoseconds};

use crate::embedding::Line;
use crate::policy::{Choice, Machine, Prediction, Work};
use crate::{Device, lock};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// One run of one parallel loop, or one launch on a GPU that can time it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileEvent {
    /// What its kernel computes.
    pub name: Arc<str>,
    /// The lines of Python that asked for that, such as `wave.py:3-5, 9`. It is empty in Rust.
    pub lines: Arc<str>,
    /// Where it ran.
    pub device: Device,
    /// How many iterations it had: on a GPU, workgroups.
    pub iterations: u64,
    /// How many of the host's threads were asked to share them.
    pub workers: usize,
    /// How many tasks they were cut into.
    pub tasks: u64,
    /// What the cost model expected. There is none for a GPU.
    pub predicted: Option<Prediction>,
    /// Whether the model had to guess at trip counts.
    pub is_data_dependent: bool,
    /// How long it took.
    pub measured: Duration,
    start: Instant,
    spans: Vec<Shift>,
}

/// A thread's number in the trace, and when it was at work on a loop.
type Shift = (u64, Range<Instant>);

/// The loops that ran while a [`Profiler`] did. Print it for a table, with a row for each kernel.
#[derive(Clone, Debug)]
pub struct Profile {
    start: Instant,
    events: Vec<ProfileEvent>,
    elapsed: Duration,
    phases: [Duration; Phase::NAMES.len()],
    notes: Vec<(Note, String)>,
}

/// Something that a user may want to avoid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// A graph was planned and compiled.
    Plan,
    /// A function ran in NumPy.
    Fallback,
}

impl Profile {
    /// Every run of a loop, in the order that they ended on each device.
    pub fn events(&self) -> &[ProfileEvent] {
        &self.events
    }

    /// The time that all threads spent on each kind of work.
    pub fn times(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        Phase::NAMES.into_iter().zip(self.phases)
    }

    /// Why each graph that was planned and compiled had no plan already.
    pub fn compilations(&self) -> impl Iterator<Item = &str> {
        self.noted(Note::Plan)
    }

    fn noted(&self, kind: Note) -> impl Iterator<Item = &str> {
        self.notes.iter().filter(move |note| note.0 == kind).map(|note| &*note.1)
    }
}

/// Records the loops that any thread of the process runs, until it is finished or dropped.
#[derive(Debug)]
pub struct Profiler {
    start: Instant,
    phases: [Duration; Phase::NAMES.len()],
}

static PROFILERS: AtomicUsize = AtomicUsize::new(0);
static EVENTS: Mutex<Vec<ProfileEvent>> = Mutex::new(Vec::new());
static NOTES: Mutex<Vec<(Instant, Note, String)>> = Mutex::new(Vec::new());

impl Profiler {
    /// Starts recording.
    pub fn start() -> Profiler {
        let _events = lock(&EVENTS);
        PROFILERS.fetch_add(1, Relaxed);
        Profiler { start: Instant::now(), phases: phases::totals() }
    }

    /// Stops recording, and waits for the kernels that GPUs are timing. Work that is still pending
    /// is not in the profile.
    pub fn finish(self) -> Profile {
        launches::collect();
        let events =
            lock(&EVENTS).iter().filter(|event| event.start >= self.start).cloned().collect();
        let notes = lock(&NOTES)
            .iter()
            .filter(|note| note.0 >= self.start)
            .map(|note| (note.1, note.2.clone()))
            .collect();
        let mut phases = phases::totals();
        phases.iter_mut().zip(self.phases).for_each(|(total, before)| *total -= before);
        Profile { start: self.start, events, elapsed: self.start.elapsed(), phases, notes }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let mut events = lock(&EVENTS);
        if PROFILERS.fetch_sub(1, Relaxed) == 1 {
            (*events, *lock(&NOTES)) = (Vec::new(), Vec::new());
            drop(events);
            launches::forget();
        }
    }
}

thread_local! {
    static NAME: RefCell<(Arc<str>, Arc<str>)> = RefCell::default();
    static THREAD: u64 = {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        THREADS.fetch_add(1, Relaxed)
    };
}

#[inline]
pub(crate) fn is_on() -> bool {
    PROFILERS.load(Relaxed) > 0
}

/// Gives the loops that this thread runs next their name and their lines.
#[inline]
pub(crate) fn name(describe: impl FnOnce() -> (String, String)) {
    if is_on() {
        let (name, lines) = describe();
        NAME.set((name.into(), lines.into()));
    }
}

/// Notes what happened at `line`.
pub(crate) fn note(kind: Note, line: Option<&Line>, describe: impl FnOnce() -> String) {
    if is_on() {
        let place = line.map_or(String::new(), |line| Line::list([line]) + ": ");
        lock(&NOTES).push((Instant::now(), kind, place + &describe()));
    }
}

/// Does `work`, which is that of another library's function of this `name`, and for which arrays may have left a GPU.
pub fn fall_back<T>(name: &str, visits_host: bool, work: impl FnOnce() -> T) -> T {
    crate::stats::count(crate::stats::Counter::HostVisits, visits_host.into());
    note(Note::Fallback, is_on().then(Line::current).flatten(), || name.into());
    let _phase = Phase::Fallbacks.enter();
    work()
}

/// What is known of a loop before it runs.
#[derive(Clone, Copy)]
pub(crate) struct Recording {
    iterations: u64,
    workers: usize,
    tasks: u64,
    predicted: Prediction,
    is_data_dependent: bool,
}

/// Runs one thread's part of a loop.
type Span<'a> = dyn Fn(usize, &dyn Fn()) + Sync + 'a;

impl Recording {
    #[inline]
    pub fn of(work: &Work, choice: Choice, machine: &Machine) -> Option<Recording> {
        is_on().then(|| Recording {
            iterations: work.iterations(),
            workers: choice.workers,
            tasks: choice.tasks(work),
            predicted: machine.predict(work, choice),
            is_data_dependent: work.is_data_dependent(),
        })
    }

    /// Times `run`, which passes each thread's part through the function that it is given.
    pub fn time(self, run: impl FnOnce(&Span)) {
        let Recording { iterations, workers, tasks, predicted, is_data_dependent } = self;
        let spans: Vec<Mutex<Option<Shift>>> = (0..workers).map(|_| None.into()).collect();
        let span = |seat: usize, work: &dyn Fn()| {
            let start = Instant::now();
            work();
            *lock(&spans[seat]) = Some((THREAD.with(|number| *number), start..Instant::now()));
        };
        let start = Instant::now();
        run(&span);
        let measured = start.elapsed();

        let mut spans: Vec<_> = spans.iter().filter_map(|span| lock(span).take()).collect();
        if spans.is_empty() {
            spans.push((THREAD.with(|number| *number), start..start + measured));
        }
        let (name, lines) = NAME.with_borrow(Clone::clone);
        let mut events = lock(&EVENTS);
        if is_on() {
            events.push(ProfileEvent {
                name,
                lines,
                device: Device::Cpu,
                iterations,
                workers,
                tasks,
                predicted: Some(predicted),
                is_data_dependent,
                measured,
                start,
                spans,
            });
        }
    }
}
