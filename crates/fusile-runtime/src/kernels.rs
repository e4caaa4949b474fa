//! Kernels that are ready to run, shared among all the plans that have them.

use crate::cache::Cache;

use crate::{Error, jit, lock};
use fusile_compiler::{Cpu, KernelCost};
use fusile_ir::kernel::{Kernel, verify};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

pub struct Runnable {
    pub form: Form,
    pub cost: KernelCost,
    /// The bits of an `f64`: how many times its guessed cycles the last launch took.
    pub correction: AtomicU64,
}

pub enum Form {
    Compiled(jit::Code),
    Interpreted(Kernel),
}

impl Runnable {
    fn new(cost: KernelCost, form: Form) -> Arc<Runnable> {
        Arc::new(Runnable { form, cost, correction: 1f64.to_bits().into() })
    }
}

/// A generation holds kernels with this many values in all, counting at least `LEAST_WEIGHT` for each.
pub const CAPACITY: usize = 256 << 10;
const LEAST_WEIGHT: usize = 256;

type Compiled = Cache<(Kernel, Cpu), Option<Arc<Runnable>>>;

static COMPILED: Mutex<Compiled> = Mutex::new(Cache::new(CAPACITY));

/// What `kernel` counts for in a cache.
pub fn weight(kernel: &Kernel) -> usize {
    kernel.entry.types.len().max(LEAST_WEIGHT)
}

/// Verifies `kernel`, and compiles it unless that is done already or it is to be interpreted.
pub fn prepare(kernel: Kernel, cpu: &Cpu, interpret: bool) -> Result<Arc<Runnable>, Error> {
    verify(&kernel).map_err(Error::Compiler)?;
    if interpret {
        return Ok(Runnable::new(KernelCost::of(&kernel, cpu), Form::Interpreted(kernel)));
    }
    let weight = weight(&kernel);
    let key = (kernel, *cpu);
    if let Some(known) = lock(&COMPILED).read(&key, |_| weight, |known| known.clone()) {
        return Ok(known);
    }
    let runnable =
        Runnable::new(KernelCost::of(&key.0, cpu), Form::Compiled(jit::compile(&key.0, cpu)?));

    *lock(&COMPILED).grow(key, weight) = Some(runnable.clone());
    Ok(runnable)
}

/// Runs part of the compiler. That is pure, so a panic in it has broken nothing, and is an error.
pub fn compiling<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied());
        Error::Compiler(message.unwrap_or("planning failed").into())
    })
}
