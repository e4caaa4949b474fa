//! Fusile's runtime: lazy values, memory, threads, caches and the JIT.
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("Fusile needs a Unix system on x86-64 or 64-bit Arm");

mod cache;
mod device;
mod disk;
pub mod embedding;
mod error;
mod evaluate;
pub mod gpu;
mod immediate;
mod jit;
mod kernels;
mod launch;
mod lazy;
mod memory;
pub mod policy;
mod profile;
mod routines;
mod stats;
mod storage;
pub mod testing;
mod threads;
mod user;

pub use device::{Device, DeviceReport, default_device, devices, set_default_device, target_named};
pub use disk::{clean_up_on_signals, replace_file, replace_through};
pub use error::Error;
pub use evaluate::{EmittedKernel, Explanation, emit, evaluate, explain, wait_for};
pub use fusile_compiler::Target;
pub use immediate::{Row, compute_element, compute_rows};
pub use lazy::{Dense, Lazy, Loan};
pub use memory::{Memory, Owner, require_room};
pub use profile::{Profile, ProfileEvent, Profiler};
pub use routines::batch::Batch;
pub use stats::{Stats, stats};
pub use threads::{num_threads, set_num_threads};
pub use user::{UserKernel, UserOperand};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. No lock here guards an invariant that a panic could leave half made, so a
/// poisoned one is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
