//! The host's class of processor, and how many of its threads Fusile may use.

use crate::Error;
use fusile_compiler::Cpu;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Above any real machine, and low enough that starting them all is harmless.
pub(crate) const MOST_THREADS: usize = 1024;

/// 0 until it is first needed.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Whether the program has set it.
static IS_SET: AtomicBool = AtomicBool::new(false);

/// How many ranks of a job run on this process's cores.
static SHARERS: AtomicUsize = AtomicUsize::new(1);

/// The class of this machine's processor.
pub fn cpu() -> Cpu {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        match () {
            _ if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") => {
                Cpu::X86_64_V4
            }
            _ if has!("avx2") && has!("fma") && has!("f16c") => Cpu::X86_64_V3,
            _ => Cpu::X86_64,
        }
    }
    #[cfg(target_arch = "aarch64")]
    Cpu::AARCH64
}

/// The processor's model and features, as LLVM would find them, where they can be read without it.
pub fn fingerprint() -> Option<Vec<u32>> {
    #[cfg(target_arch = "x86_64")]
    {
        // SAFETY: every x86-64 processor has the instruction.
        #[allow(unused_unsafe, reason = "newer compilers know that")]
        let ask = |(leaf, part)| unsafe { std::arch::x86_64::__cpuid_count(leaf, part) };
        let [basic, extended, more, amd] = [(1, 0), (7, 0), (7, 1), (0x8000_0001, 0)].map(ask);
        // The registers left out differ from one core to the next.
        Some(vec![
            basic.eax,
            basic.ecx,
            basic.edx,
            extended.ebx,
            extended.ecx,
            extended.edx,
            more.eax,
            more.edx,
            amd.ecx,
            amd.edx,
        ])
    }
    #[cfg(target_arch = "aarch64")]
    None
}

/// Sets how many threads run a kernel, the caller's included.
pub fn set_num_threads(count: usize) -> Result<(), Error> {
    if !(1..=MOST_THREADS).contains(&count) {
        return Err(Error::Setting(format!(
            "the number of threads must be from 1 to {MOST_THREADS}, not {count}"
        )));
    }
    IS_SET.store(true, Relaxed);
    THREADS.store(count, Relaxed);
    Ok(())
}

/// Has the number of threads allow for so many `ranks` on this process's cores, unless it has been set.
pub(crate) fn share_cores(ranks: usize) {
    SHARERS.fetch_max(ranks, Relaxed);
    if !IS_SET.load(Relaxed) {
        THREADS.store(0, Relaxed);
    }
}

/// How many threads run a kernel, the caller's included. Unless it has been set, that is
/// `FUSILE_NUM_THREADS`, or else as many as the affinity mask, the CPU quota and `OMP_NUM_THREADS`
/// allow. Ranks that may run on the same cores divide them.
pub fn num_threads() -> Result<usize, Error> {
    if THREADS.load(Relaxed) == 0 {
        let count = match std::env::var("FUSILE_NUM_THREADS") {
            Ok(text) if !text.is_empty() => text
                .trim()
                .parse()
                .ok()
                .filter(|n| (1..=MOST_THREADS).contains(n))
                .ok_or_else(|| {
                    Error::Setting(format!(
                        "FUSILE_NUM_THREADS must be a number from 1 to {MOST_THREADS}, not '{text}'"
                    ))
                })?,
            _ => {
                let share = available_threads() / SHARERS.load(Relaxed);
                share.clamp(1, openmp_limit().unwrap_or(MOST_THREADS))
            }
        };
        // Losing the race means that someone has just set it.
        let _ = THREADS.compare_exchange(0, count, Relaxed, Relaxed);
    }
    Ok(THREADS.load(Relaxed))
}

/// Dask, joblib and the like give each of their processes its share of the cores this way. The
/// variable is not Fusile's, so a value that makes no sense is ignored.
fn openmp_limit() -> Option<usize> {
    let levels = std::env::var("OMP_NUM_THREADS").ok()?;
    levels.split(',').next()?.trim().parse().ok().map(NonZero::get)
}

/// How many threads the affinity mask and the CPU quota let run at once.
pub(crate) fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS)
}
