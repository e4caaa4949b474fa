//! Fusile's runtime: recording, evaluation, memory, threads, the JIT and the GPUs' drivers.
//!
//! Its modules depend one way, which `tools/layers.py` checks. From the top:
//!
//! | Modules | Job |
//! |---|---|
//! | `user`, `loan` | users' kernels, and shared memory |
//! | `trace` | functions as programs: replayed, batched, and with loops |
//! | `inspect` | `explain` and `emit` |
//! | `record` | the only door from an array to a node, and every choice of when to compute |
//! | `session` | a configuration and its caches |
//! | `immediate`, `evaluate` | small work at once, and the rest interpreted or by a plan |
//! | `ranks` | messages between the processes of a job |
//! | `node` | values and their versions |
//! | `interpret` | array operations with no compiler |
//! | `launch`, `kernels`, `routines`, `gpu` | running code |
//! | `threads`, `background`, `policy`, `profile`, `jit`, `memory`, `disk`, `os` | the machine |
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("Fusile needs a Unix system on x86-64 or 64-bit Arm");

mod background;
mod cache;
mod config;
mod device;
mod devices;
mod disk;
pub mod embedding;
mod error;
mod evaluate;
pub mod gpu;
mod host;
mod immediate;
mod inspect;
mod interpret;
mod jit;
mod kernels;
mod launch;
mod loan;
mod memory;
mod node;
mod os;
pub mod policy;
mod profile;
pub mod ranks;
mod record;
mod routines;
mod session;
mod stats;
pub mod testing;
mod threads;
pub mod trace;
mod user;

pub use device::{Device, target_named};
pub use devices::{DeviceReport, default_device, devices, set_default_device};
pub use disk::{replace_file, replace_through};
pub use error::Error;
pub use fusile_compiler::Target;
pub use gpu::Finding;
pub use host::{num_threads, set_num_threads};
pub use immediate::{Element, Pane};
pub use inspect::{EmittedKernel, Explanation, emit, explain};
pub use interpret::count_flags;
pub use loan::{Loan, Streams};
pub use memory::{Memory, Owner, require_room};
pub use node::{Deferral, Dense};
pub use os::signals::clean_up_on_signals;
pub use profile::{Profile, ProfileEvent, Profiler, fall_back};
pub use record::{Deferred, Input, Lazy, Reduced, Shown, compute_element, evaluate, wait_for};
pub use stats::{Stats, stats};
pub use user::{UserKernel, UserOperand};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. No lock here guards an invariant that a panic could leave half made, so a
/// poisoned one is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether no other `Arc` shares ownership with this one.
#[inline]
fn is_unique<T>(shared: &Arc<T>) -> bool {
    Arc::strong_count(shared) == 1
}
