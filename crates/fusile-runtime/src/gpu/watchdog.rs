//! Keeps each submission short, on a GPU whose system takes a long one for a hang.
//!
//! That would lose every array on the device. So the time of each launch is [estimated](LaunchCost) for a
//! slow GPU, a submission ends before it holds too much, and a launch that is too long alone is cut into
//! pieces of whole workgroups.

use super::backend::{Backend, Resource, Slot};
use crate::{Error, kernels, lock};
use fusile_compiler::{Gpu, LaunchCost};
use fusile_ir::kernel::Kernel;
use std::sync::{Mutex, OnceLock};

/// The share of the watchdog's patience that a submission may take, since estimates are rough.
const SHARE: f64 = 0.25;

pub struct Pacer {
    /// The watchdog's patience, in seconds.
    patience: f64,
    /// The seconds of work that may be in the open submission.
    open: Mutex<f64>,
}

/// What pacing needs of one kernel.
pub struct Pace {
    cost: LaunchCost,
    kernel: Kernel,
    /// Its form [for pieces](Kernel::for_pieces), once a launch has needed that.
    pieces: OnceLock<Box<Resource>>,
}

impl Pace {
    pub fn of(kernel: &Kernel, gpu: &Gpu) -> Pace {
        Pace { cost: LaunchCost::of(kernel, gpu), kernel: kernel.clone(), pieces: OnceLock::new() }
    }

    /// The seconds that each workgroup adds to a launch with these `slots`, and those that any one takes.
    pub fn seconds(&self, slots: &[Slot]) -> [f64; 2] {
        self.cost.seconds(|at| if let Slot::Scalar(bits) = slots[at] { bits } else { 0 })
    }

    fn pieces(&self, backend: &dyn Backend) -> Result<&Resource, Error> {
        if self.pieces.get().is_none() {
            let _ = self
                .pieces
                .set(kernels::compiling(|| backend.compile(&self.kernel.for_pieces()))??);
        }
        Ok(&**self.pieces.get().expect("it was just compiled"))
    }
}

impl Pacer {
    pub fn new(patience: f64) -> Pacer {
        Pacer { patience, open: Mutex::new(0.0) }
    }

    /// The seconds of work that one submission may have.
    pub fn allowed(&self) -> f64 {
        SHARE * self.patience
    }

    /// Has `queue` add so many `seconds` of work to a submission that has room for them.
    pub fn admit(
        &self,
        backend: &dyn Backend,
        seconds: f64,
        queue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let open = &mut *lock(&self.open);
        if *open + seconds > self.allowed() {
            backend.submit()?;
            *open = 0.0;
        }
        *open += seconds;
        queue()
    }

    /// Has `queue` launch `groups` workgroups of a kernel, whole or in pieces.
    pub fn launch(
        &self,
        backend: &dyn Backend,
        (whole, pace): (&Resource, &Pace),
        groups: u64,
        slots: &[Slot],
        queue: impl Fn(&Resource, u64, &[Slot]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let [each, least] = pace.seconds(slots);
        if least > self.patience {
            return Err(Error::Device(format!(
                "one thread of a kernel would run for at least {least:.0} s, and this GPU's watchdog would \
                 give up the device and its arrays. Move this work to the CPU, with to_device."
            )));
        }
        let paced = |code, count: u64, slots: &[Slot]| {
            self.admit(backend, count as f64 * each, || queue(code, count, slots))
        };
        let most = ((self.allowed() / each) as u64).max(1);
        if groups <= most {
            return paced(whole, groups, slots);
        }
        let (code, len) = (pace.pieces(backend)?, groups.div_ceil(groups.div_ceil(most)));
        (0..groups).step_by(len as usize).try_for_each(|first| {
            let end = groups.min(first + len);
            paced(code, end - first, &[slots, &[first, end, groups].map(Slot::Scalar)].concat())
        })
    }
}
