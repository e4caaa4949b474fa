//! Running totals of the work done.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

macro_rules! totals {
    ($($(#[$about:meta])* $field:ident $(= $counter:ident)?,)*) => {
        /// Totals since the process started.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$about])* pub $field: u64,)*
        }

        impl Stats {
            /// Each total with its name.
            pub fn entries(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($field), self.$field)),*].into_iter()
            }

            fn gather(total: impl Fn(Counter) -> u64) -> Stats {
                let (live_bytes, peak_bytes) = (live_bytes(), peak_bytes());
                Stats { $($($field: total(Counter::$counter),)?)* live_bytes, peak_bytes }
            }
        }

        #[derive(Clone, Copy)]
        pub(crate) enum Counter {
            $($($counter,)?)*
            /// It wraps, in a thread that frees what another allocated.
            LiveBytes,
        }
    };
}

totals! {
    /// Kernels compiled to machine code. One of the CPU's that was found on disk is not counted.
    compiles = Compiles,
    /// The time spent on fusing, scheduling and compiling, in nanoseconds.
    compile_nanoseconds = CompileNanoseconds,
    /// Kernels run. An evaluation in the interpreter counts as one.
    launches = Launches,
    /// Evaluations that ran in the interpreter.
    interpreted = Interpreted,
    /// Graphs that were fused and scheduled because no cached plan fitted.
    plans = Plans,
    /// Array buffers handed out, fresh or reused.
    allocations = Allocations,
    /// The bytes in those buffers.
    allocated_bytes = AllocatedBytes,
    /// The bytes in buffers that are in use now.
    live_bytes,
    /// The most that `live_bytes` has been.
    peak_bytes,
    /// The bytes of arrays that were copied to GPUs.
    uploaded_bytes = UploadedBytes,
    /// The bytes of arrays that were copied from GPUs.
    downloaded_bytes = DownloadedBytes,
    /// Launches that GPUs were given. A kernel such as a sort takes several.
    gpu_launches = GpuLaunches,
    /// Graphs and command buffers that were queued, each with several of those.
    gpu_recordings = GpuRecordings,
    /// Calls to the libraries of GPUs' vendors.
    library_calls = LibraryCalls,
    /// Decompositions of a GPU's matrices that were done on the host.
    host_visits = HostVisits,
    /// Exchanges among ranks that this one has taken part in.
    exchanges = Exchanges,
    /// The messages that it sent in them.
    messages = Messages,
    /// The bytes in those messages.
    sent_bytes = SentBytes,
    /// The cycles that simulated GPUs lost to bank conflicts in their workgroups' memory.
    bank_conflicts = BankConflicts,
    /// The instructions that they issued, once for each lane of a subgroup.
    simulated_instructions = Instructions,
    /// Their threads' loads from buffers, whatever the width.
    simulated_loads = Loads,
    /// The bytes in those loads.
    simulated_loaded_bytes = LoadedBytes,
    /// How often a thread stalled for its loads so far. The bytes for each stall are its bytes in flight.
    simulated_round_trips = RoundTrips,
    /// The 32-byte sectors that each of their workgroups read, and those that it wrote.
    simulated_sectors = Sectors,
}

/// One thread's totals. Only that thread writes them, so counting takes no atomic instruction. When the
/// thread ends, another carries on with them.
struct Tally {
    totals: [AtomicU64; Counter::LiveBytes as usize + 1],
    is_claimed: AtomicBool,
    next: OnceLock<&'static Tally>,
}

static FIRST: Tally = Tally::new();
static PEAK_BYTES: AtomicU64 = AtomicU64::new(0);

impl Tally {
    const fn new() -> Tally {
        Tally {
            totals: [const { AtomicU64::new(0) }; _],
            is_claimed: AtomicBool::new(false),
            next: OnceLock::new(),
        }
    }

    #[inline]
    fn get(&self, counter: Counter) -> u64 {
        self.totals[counter as usize].load(Relaxed)
    }

    #[inline]
    fn add(&self, counter: Counter, amount: u64) {
        self.totals[counter as usize].store(self.get(counter).wrapping_add(amount), Relaxed);
    }
}

struct Claim(&'static Tally);

impl Claim {
    #[cold]
    fn new() -> Claim {
        let mut tally = &FIRST;
        while tally.is_claimed.swap(true, Acquire) {
            tally = tally.next.get_or_init(|| Box::leak(Box::new(Tally::new())));
        }
        Claim(tally)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.is_claimed.store(false, Release);
    }
}

#[inline(always)]
fn with_own_tally<T>(work: impl FnOnce(&Tally) -> T) -> T {
    thread_local!(static OWN: Claim = Claim::new());
    match OWN.try_with(|own| own.0) {
        Ok(tally) => work(tally),
        Err(_) => work(Claim::new().0),
    }
}

#[inline]
fn total(counter: Counter) -> u64 {
    let tallies = std::iter::successors(Some(&FIRST), |tally| tally.next.get().copied());
    tallies.map(|tally| tally.get(counter)).fold(0, u64::wrapping_add)
}

/// The tallies are not read at one instant, so a release may be seen without its allocation.
#[inline]
fn live_bytes() -> u64 {
    (total(Counter::LiveBytes) as i64).max(0) as u64
}

pub(crate) fn count(counter: Counter, amount: u64) {
    with_own_tally(|tally| tally.add(counter, amount));
}

/// Runs `work`, and counts its time as compiling.
pub(crate) fn count_compiling<T>(work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    count(Counter::CompileNanoseconds, start.elapsed().as_nanos() as u64);
    result
}

/// Counts a small buffer that was kept from before. It takes no more memory, so the peak is not looked at.
#[inline(always)]
pub(crate) fn count_reuse(bytes: usize) {
    with_own_tally(|tally| {
        tally.add(Counter::Allocations, 1);
        tally.add(Counter::AllocatedBytes, bytes as u64);
        tally.add(Counter::LiveBytes, bytes as u64);
    });
}

#[inline]
pub(crate) fn count_allocation(bytes: usize) {
    count_reuse(bytes);
    peak_bytes();
}

#[inline]
fn peak_bytes() -> u64 {
    let (live, peak) = (live_bytes(), PEAK_BYTES.load(Relaxed));
    if live > peak { PEAK_BYTES.fetch_max(live, Relaxed).max(live) } else { peak }
}

#[inline]
pub(crate) fn count_release(bytes: usize) {
    with_own_tally(|tally| tally.add(Counter::LiveBytes, (bytes as u64).wrapping_neg()));
}

/// The totals of the whole process.
pub fn stats() -> Stats {
    Stats::gather(total)
}

/// Totals that only the calling thread adds to, whose differences tests running side by side can rely
/// on. The live and peak bytes are still the whole process's.
pub fn thread_stats() -> Stats {
    with_own_tally(|tally| Stats::gather(|counter| tally.get(counter)))
}
