//! Kernels that are ready to run, shared among all the plans that have them.

use crate::cache::Cache;
use crate::routines::team;
use crate::stats::{self, Counter};
use crate::{Error, background, jit, lock, num_threads};
use fusile_compiler::{Cpu, Estimate, KernelCost};
use fusile_ir::kernel::{Kernel, verify};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

pub struct Runnable {
    pub kernel: Arc<Kernel>,
    /// With none, it is run a statement at a time.
    pub code: Option<jit::Code>,
    pub cost: KernelCost,
    /// The bits of an `f64`: how many times its guessed cycles the last launch took.
    pub correction: AtomicU64,
    /// The slots' numbers and the units of the last launch, and what they cost.
    last: Mutex<(Vec<f64>, i64, Estimate)>,
}

impl Runnable {
    fn new(kernel: Arc<Kernel>, cpu: &Cpu, code: Option<jit::Code>) -> Arc<Runnable> {
        let (cost, correction) = (KernelCost::of(&kernel, cpu), 1f64.to_bits().into());
        Arc::new(Runnable { kernel, code, cost, correction, last: Mutex::default() })
    }

    /// What all `units` cost. A launch is mostly like the one before, and a brief one would notice the formula.
    #[inline]
    pub fn estimate(&self, numbers: &[f64], units: i64) -> Estimate {
        let estimate = || self.cost.estimate(numbers, 0..units);
        let Ok(mut last) = self.last.try_lock() else { return estimate() };
        if (&last.0[..], last.1) != (numbers, units) {
            numbers.clone_into(&mut last.0);
            (last.1, last.2) = (units, estimate());
        }
        last.2
    }
}

/// A generation holds kernels with this many values in all, counting at least `LEAST_WEIGHT` for each.
pub const CAPACITY: usize = 256 << 10;
const LEAST_WEIGHT: usize = 256;

type Compiled = Cache<(Arc<Kernel>, Cpu), Option<Arc<Runnable>>>;

static COMPILED: Mutex<Compiled> = Mutex::new(Cache::new(CAPACITY));

/// What `kernel` counts for in a cache.
pub fn weight(kernel: &Kernel) -> usize {
    kernel.entry.types.len().max(LEAST_WEIGHT)
}

/// How kernels are made ready.
#[derive(Clone, Copy, PartialEq)]
pub enum Preparation {
    /// They are compiled side by side.
    Compiled,
    /// They are compiled one by one, for as long as nothing is waiting for the [background].
    InBackground,
    /// They are left to run a statement at a time.
    Interpreted,
}

/// Verifies `kernels`, and makes ready those that are new.
pub fn prepare(
    kernels: Vec<Kernel>,
    cpu: &Cpu,
    how: Preparation,
) -> Result<Vec<Arc<Runnable>>, Error> {
    kernels.iter().try_for_each(verify).map_err(Error::Compiler)?;
    if how == Preparation::Interpreted {
        return Ok(kernels.into_iter().map(|x| Runnable::new(x.into(), cpu, None)).collect());
    }
    let keys: Vec<_> = kernels.into_iter().map(|kernel| (Arc::new(kernel), *cpu)).collect();
    let (mut ready, mut missing) = (FxHashMap::default(), Vec::new());
    for key in &keys {
        ready.entry(key).or_insert_with(|| {
            let known = lock(&COMPILED).read(key, |_| weight(&key.0), |known| known.clone());
            missing.extend(known.is_none().then_some(key));
            known
        });
    }

    missing.sort_by_key(|key| Reverse(weight(&key.0)));
    let threads = if how == Preparation::Compiled {
        jit::room_for(missing.len().min(num_threads()?))
    } else {
        1
    };
    let compiled = team::map(threads, missing.iter().enumerate(), |(number, &key)| {
        if how == Preparation::InBackground && number > 0 && background::is_awaited() {
            return Err(Error::Interrupted);
        }
        let (code, is_new) = jit::compile(&key.0, cpu)?;
        let runnable = Some(Runnable::new(key.0.clone(), cpu, Some(code)));
        lock(&COMPILED).grow(key.clone(), weight(&key.0)).clone_from(&runnable);
        Ok((runnable, is_new))
    });
    for (key, outcome) in missing.into_iter().zip(compiled) {
        let (runnable, is_new) = outcome?;
        stats::count(Counter::Compiles, is_new.into());
        ready.insert(key, runnable);
    }
    Ok(keys.iter().map(|key| ready[key].clone().expect("it was found or compiled")).collect())
}

/// Runs part of the compiler. That is pure, so a panic in it has broken nothing, and is an error.
pub fn compiling<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied());
        Error::Compiler(message.unwrap_or("planning failed").into())
    })
}
