//! An open GPU, and the kernels that have been compiled for it.

use super::backend::{Backend, Resource, Slot};
use super::check;
use super::watchdog::{Pace, Pacer};
use crate::cache::Cache;
use crate::routines::team;
use crate::stats::{self, Counter};
use crate::{Device, Error, jit, kernels, lock, num_threads, profile};
use fusile_compiler::{Catalogue, Function, Gpu, Libraries};
use fusile_ir::kernel::{Kernel, verify};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, OnceLock};

/// Once open, it stays so for the life of the process.
pub struct Accelerator {
    pub device: Device,
    pub backend: Box<dyn Backend>,
    checked: OnceLock<Gpu>,
    checking: Mutex<()>,
    compiled: Mutex<Cache<Kernel, Option<Arc<Code>>>>,
    /// Present if it has a watchdog.
    pub(super) pacer: Option<Pacer>,
}

/// A compiled kernel.
pub struct Code {
    pub(super) whole: Box<Resource>,
    pub(super) pace: Option<Pace>,
}

impl Accelerator {
    pub fn new(device: Device, backend: Box<dyn Backend>) -> &'static Accelerator {
        let (pacer, compiled) =
            (backend.watchdog().map(Pacer::new), Cache::new(kernels::CAPACITY).into());
        let (checked, checking) = Default::default();
        Box::leak(Box::new(Accelerator { device, backend, checked, checking, compiled, pacer }))
    }

    /// What it is and what it supports, for people.
    pub fn describe(&self) -> String {
        let Gpu { subgroup, argument_bytes, abilities, keeps_subnormals, .. } = self.backend.gpu();
        let dtypes = if abilities.has_float64 { "every dtype" } else { "no float64 or complex128" };
        let subnormals =
            if keeps_subnormals == [true; 2] { "" } else { "; may flush subnormals to zero" };
        format!(
            "{}; subgroups of {subgroup}, {argument_bytes} argument bytes by value, {dtypes}{subnormals}",
            self.backend.describe()
        )
    }

    /// What its plans may rely on. Nothing is planned for a real device until it has passed its [check].
    pub fn gpu(&'static self) -> Result<Gpu, Error> {
        if let Some(&gpu) = self.checked.get() {
            return Ok(gpu);
        }
        let _turn = lock(&self.checking);
        if let Some(&gpu) = self.checked.get() {
            return Ok(gpu);
        }
        let gpu = match self.device {
            Device::Sim(_) | Device::Registered(_) => self.backend.gpu(),
            device => check::trusted(device, &*self.backend)?,
        };
        let libraries = Libraries(self.backend.native().map(|_| self as _));
        Ok(*self.checked.get_or_init(|| Gpu { libraries, ..gpu }))
    }

    /// Compiles those of `kernels` that are new, side by side.
    pub fn prepare(&self, kernels: &[Kernel]) -> Result<Vec<Arc<Code>>, Error> {
        let (mut ready, mut missing) = (FxHashMap::default(), Vec::new());
        for kernel in kernels {
            ready.entry(kernel).or_insert_with(|| {
                let known =
                    lock(&self.compiled).read(kernel, |_| kernels::weight(kernel), |x| x.clone());
                missing.extend(known.is_none().then_some(kernel));
                known
            });
        }
        let threads = jit::room_for(missing.len().min(num_threads()?));
        let compiled = team::map(threads, missing.iter(), |kernel| self.compile(kernel));
        for (kernel, code) in missing.into_iter().zip(compiled) {
            let code = Some(Arc::new(code?));
            stats::count(Counter::Compiles, 1);
            lock(&self.compiled).grow(kernel.clone(), kernels::weight(kernel)).clone_from(&code);
            ready.insert(kernel, code);
        }
        Ok(kernels.iter().map(|x| ready[x].clone().expect("it was found or compiled")).collect())
    }

    fn compile(&self, kernel: &Kernel) -> Result<Code, Error> {
        verify(kernel).map_err(Error::Compiler)?;
        kernels::compiling(|| {
            let pace = self.pacer.as_ref().map(|_| Pace::of(kernel, &self.backend.gpu()));
            Ok(Code { whole: self.backend.compile(kernel)?, pace })
        })?
    }

    /// Queues a kernel, in pieces if its watchdog would not wait for the whole.
    ///
    /// # Safety
    /// As for [`Backend::launch`].
    pub unsafe fn launch(&self, code: &Code, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        // SAFETY: a piece has the kernel's own slots, and those that keep it to some of the workgroups.
        let queue =
            |code: &Resource, groups, slots: &[Slot]| unsafe { self.queue(code, groups, slots) };
        match (&self.pacer, &code.pace) {
            (Some(pacer), Some(pace)) => {
                pacer.launch(&*self.backend, (&*code.whole, pace), groups, slots, queue)
            }
            _ => queue(&*code.whole, groups, slots),
        }
    }

    /// Queues one launch, which is timed if a profile is being made.
    ///
    /// # Safety
    /// As for [`Backend::launch`].
    unsafe fn queue(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        stats::count(Counter::GpuLaunches, 1);
        if !profile::is_on() {
            // SAFETY: the contract is the same.
            return unsafe { self.backend.launch(code, groups, slots) };
        }
        // SAFETY: likewise.
        if let Some(timing) = unsafe { self.backend.launch_timed(code, groups, slots) }? {
            profile::note_launch(self.device, groups, timing);
        }
        Ok(())
    }

    /// Queues a function of its libraries.
    ///
    /// # Safety
    /// As for [`Native::call`](super::backend::Native::call).
    pub unsafe fn call(&self, function: Function, slots: &[Slot]) -> Result<(), Error> {
        stats::count(Counter::LibraryCalls, 1);
        // SAFETY: the contract is the same.
        unsafe { self.backend.native().expect("it has offered the function").call(function, slots) }
    }
}

impl Catalogue for Accelerator {
    fn offers(&self, function: Function) -> bool {
        self.backend.native().is_some_and(|native| native.offers(function))
    }
}
