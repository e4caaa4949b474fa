//! Running totals of the work done.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// Totals since the process started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernels compiled to machine code. One of the CPU's that was found on disk is not counted.
    pub compiles: u64,
    /// The time spent on fusing, scheduling and compiling, in nanoseconds.
    pub compile_nanoseconds: u64,
    /// Kernels run. An evaluation in the interpreter counts as one.
    pub launches: u64,
    /// Evaluations that ran in the interpreter.
    pub interpreted: u64,
    /// Graphs that were fused and scheduled because no cached plan fitted.
    pub plans: u64,
    /// Array buffers handed out, fresh or reused.
    pub allocations: u64,
    /// The bytes in those buffers.
    pub allocated_bytes: u64,
    /// The bytes in buffers that are in use now.
    pub live_bytes: u64,
    /// The most that `live_bytes` has been.
    pub peak_bytes: u64,
    /// The bytes of arrays that were copied to GPUs.
    pub uploaded_bytes: u64,
    /// The bytes of arrays that were copied from GPUs.
    pub downloaded_bytes: u64,
    /// The cycles that simulated GPUs lost to bank conflicts in their workgroups' memory.
    pub bank_conflicts: u64,
}

impl Stats {
    /// Each total with its name.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("compiles", self.compiles),
            ("compile_nanoseconds", self.compile_nanoseconds),
            ("launches", self.launches),
            ("interpreted", self.interpreted),
            ("plans", self.plans),
            ("allocations", self.allocations),
            ("allocated_bytes", self.allocated_bytes),
            ("live_bytes", self.live_bytes),
            ("peak_bytes", self.peak_bytes),
            ("uploaded_bytes", self.uploaded_bytes),
            ("downloaded_bytes", self.downloaded_bytes),
            ("bank_conflicts", self.bank_conflicts),
        ]
        .into_iter()
    }

    fn gather(total: impl Fn(usize) -> u64) -> Stats {
        Stats {
            compiles: total(Counter::Compiles as usize),
            compile_nanoseconds: total(Counter::CompileNanoseconds as usize),
            launches: total(Counter::Launches as usize),
            interpreted: total(Counter::Interpreted as usize),
            plans: total(Counter::Plans as usize),
            allocations: total(Counter::Allocations as usize),
            allocated_bytes: total(Counter::AllocatedBytes as usize),
            live_bytes: LIVE_BYTES.load(Relaxed),
            peak_bytes: PEAK_BYTES.load(Relaxed),
            uploaded_bytes: total(Counter::UploadedBytes as usize),
            downloaded_bytes: total(Counter::DownloadedBytes as usize),
            bank_conflicts: total(Counter::BankConflicts as usize),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Compiles,
    CompileNanoseconds,
    Launches,
    Interpreted,
    Plans,
    Allocations,
    UploadedBytes,
    DownloadedBytes,
    BankConflicts,
    AllocatedBytes,
}

const COUNTERS: usize = Counter::AllocatedBytes as usize + 1;
static TOTALS: [AtomicU64; COUNTERS] = [const { AtomicU64::new(0) }; COUNTERS];
static LIVE_BYTES: AtomicU64 = AtomicU64::new(0);
static PEAK_BYTES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD_TOTALS: [Cell<u64>; COUNTERS] = const { [const { Cell::new(0) }; COUNTERS] };
}

pub(crate) fn count(counter: Counter, amount: u64) {
    TOTALS[counter as usize].fetch_add(amount, Relaxed);
    THREAD_TOTALS.with(|totals| totals[counter as usize].update(|total| total + amount));
}

/// Runs `work`, and counts its time as compiling.
pub(crate) fn count_compiling<T>(work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    count(Counter::CompileNanoseconds, start.elapsed().as_nanos() as u64);
    result
}

pub(crate) fn count_allocation(bytes: usize) {
    count(Counter::Allocations, 1);
    count(Counter::AllocatedBytes, bytes as u64);
    let live = LIVE_BYTES.fetch_add(bytes as u64, Relaxed) + bytes as u64;
    if live > PEAK_BYTES.load(Relaxed) {
        PEAK_BYTES.fetch_max(live, Relaxed);
    }
}

pub(crate) fn count_release(bytes: usize) {
    LIVE_BYTES.fetch_sub(bytes as u64, Relaxed);
}

/// The totals of the whole process.
pub fn stats() -> Stats {
    Stats::gather(|counter| TOTALS[counter].load(Relaxed))
}

/// The calling thread's share of the totals, which tests running side by side can rely on. The
/// live and peak bytes are still the whole process's.
pub fn thread_stats() -> Stats {
    THREAD_TOTALS.with(|totals| Stats::gather(|counter| totals[counter].get()))
}
