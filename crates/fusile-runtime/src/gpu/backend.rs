//! What each kind of GPU driver must provide.

use crate::Error;
use crate::memory::Lease;
use fusile_compiler::{Function, Gpu, counted};
use fusile_ir::kernel::Kernel;
use std::any::Any;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

pub use crate::profile::Timing;

/// Memory or code that belongs to a backend, which alone knows its type. It may be dropped while
/// work that uses it is still queued.
pub type Resource = dyn Any + Send + Sync;

/// What fills one slot of an argument block.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    /// A scalar's bits.
    Scalar(u64),
    /// A buffer, and the offset in bytes that accesses are relative to. It may lie outside the buffer.
    Buffer(&'a Resource, i64),
}

/// One launch of a recording. All its slots travel by value.
pub struct Launch<'a> {
    /// What [`Backend::compile`] gave.
    pub code: &'a Resource,
    /// How many workgroups it has at least.
    pub groups: u64,
    /// Its argument block.
    pub slots: Vec<Slot<'a>>,
}

/// An argument block, as a device receives it.
pub struct Arguments {
    /// If there is a spill, its address must be added to these.
    pub by_value: Vec<u64>,
    /// What must travel in a buffer.
    pub spill: Vec<u64>,
}

impl Arguments {
    /// Packs `slots` for `gpu`, on which each buffer has this `address`.
    pub fn pack<'a>(
        gpu: &Gpu,
        slots: &[Slot<'a>],
        mut address: impl FnMut(&'a Resource) -> u64,
    ) -> Arguments {
        let word = |slot: &Slot<'a>| match *slot {
            Slot::Scalar(bits) => bits,
            Slot::Buffer(buffer, offset) => address(buffer).wrapping_add_signed(offset),
        };
        let mut by_value: Vec<u64> = slots.iter().map(word).collect();
        let spill = by_value.split_off(gpu.slots_by_value(slots.len()));
        Arguments { by_value, spill }
    }

    /// The bytes that must travel in a buffer, if any must.
    pub fn spilled_bytes(&self) -> Option<&[u8]> {
        (!self.spill.is_empty()).then(|| bytemuck::cast_slice(&self.spill))
    }
}

impl<'a> Slot<'a> {
    /// Its buffer, if it holds one.
    pub fn buffer(&self) -> Option<&'a Resource> {
        match *self {
            Slot::Scalar(_) => None,
            Slot::Buffer(buffer, _) => Some(buffer),
        }
    }
}

/// One open device. It has one queue, whose commands take effect in order, whichever threads give them.
pub trait Backend: Send + Sync {
    /// What kernels for it may rely on.
    fn gpu(&self) -> Gpu;

    /// The hardware and its driver, for people.
    fn describe(&self) -> String;

    /// A buffer of undefined bytes, at least one, aligned to 16.
    fn allocate(&self, bytes: usize) -> Result<Box<Resource>, Error>;

    /// Fills the start of `buffer`, after all earlier commands. It need not wait for them.
    fn write(&self, buffer: &Resource, bytes: &[u8]) -> Result<(), Error>;

    /// A new buffer that holds `bytes`.
    fn upload(&self, bytes: &[u8]) -> Result<Box<Resource>, Error> {
        let buffer = self.allocate(bytes.len())?;
        self.write(&*buffer, bytes).map(|()| buffer)
    }

    /// Waits for earlier commands, and copies the start of `buffer`.
    fn read(&self, buffer: &Resource, bytes: &mut [u8]) -> Result<(), Error>;

    /// Compiles a verified kernel that was scheduled for [`gpu`](Self::gpu).
    fn compile(&self, kernel: &Kernel) -> Result<Box<Resource>, Error>;

    /// Queues at least `groups` workgroups of `code`, and does not wait for them. `slots` is the whole
    /// argument block, however [much of it](Gpu::slots_by_value) must travel in a buffer.
    ///
    /// # Safety
    /// `slots` has the kernel's layout, and the kernel stays within those buffers.
    unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error>;

    /// Launches, and has the device time the kernel if it can.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn launch_timed(
        &self,
        code: &Resource,
        groups: u64,
        slots: &[Slot],
    ) -> Result<Option<Box<dyn Timing>>, Error> {
        // SAFETY: the contract is the same.
        unsafe { self.launch(code, groups, slots) }.map(|()| None)
    }

    /// Waits for all commands.
    fn finish(&self) -> Result<(), Error>;

    /// The seconds after which the system may take one submission for a hang, and give up the device.
    fn watchdog(&self) -> Option<f64> {
        None
    }

    /// Makes the commands so far a submission, apart from later ones.
    fn submit(&self) -> Result<(), Error> {
        Ok(())
    }

    /// What it has if it can queue several launches as one.
    fn recorder(&self) -> Option<&dyn Recorder> {
        None
    }

    /// What it has if its driver is the vendor's own.
    fn native(&self) -> Option<&dyn Native> {
        None
    }
}

/// Makes CUDA's and HIP's graphs, and Vulkan's secondary command buffers.
pub trait Recorder {
    /// Where `buffer` starts. A recording knows no more of it than that.
    fn start(&self, buffer: &Resource) -> u64;

    /// A recording of `launches`. It queues nothing.
    fn record(&self, launches: &[Launch]) -> Result<Box<Resource>, Error>;

    /// Queues a `recording` of so many `groups` in all.
    ///
    /// # Safety
    /// Its code is alive, `buffers` are at all its addresses, and each launch is as [`Backend::launch`] needs.
    unsafe fn play(
        &self,
        recording: &Resource,
        groups: u64,
        buffers: &[&Resource],
    ) -> Result<(), Error>;
}

/// What CUDA and HIP add: libraries, and memory that other libraries can address.
pub trait Native {
    /// Whether an installed library has `function`, and works.
    fn offers(&self, function: Function) -> bool;

    /// Queues a function that is [offered](Self::offers).
    ///
    /// # Safety
    /// `slots` are its buffers and its sizes, and those agree.
    unsafe fn call(&self, function: Function, slots: &[Slot]) -> Result<(), Error>;

    /// Where `buffer` starts.
    fn address(&self, buffer: &Resource) -> usize;

    /// A buffer that is wherever the bytes of `lease` are.
    fn leased(&self, lease: Arc<Lease>) -> Box<Resource>;

    /// Queues a copy to the start of `buffer`.
    ///
    /// # Safety
    /// The `source` is this device's memory until the copy has run, and fits.
    unsafe fn copy(&self, source: Range<usize>, buffer: &Resource) -> Result<(), Error>;

    /// The handle of its stream.
    fn stream(&self) -> Result<usize, Error>;

    /// Makes later work in the second of two streams wait for the work so far in the first.
    ///
    /// # Safety
    /// Both are streams of this device.
    unsafe fn order(&self, streams: [usize; 2]) -> Result<(), Error>;
}

/// The columns and rows of a grid that has at least `groups` workgroups, and fewer than 65,535 more.
pub fn grid(groups: u64) -> Result<[u32; 2], Error> {
    const LONGEST_AXIS: u64 = 65_535;
    match groups.div_ceil(LONGEST_AXIS).max(1) {
        rows @ ..=LONGEST_AXIS => Ok([groups.div_ceil(rows) as u32, rows as u32]),
        _ => Err(Error::Device(format!("no GPU can launch {groups} workgroups at once"))),
    }
}

/// The error for device `index` of a `family`, whose `driver` has only `count`.
pub(super) fn no_such_device(family: &str, index: usize, driver: &str, count: usize) -> Error {
    let known = counted(count, "device");
    Error::Device(format!("there is no {family}:{index}: {driver} has {known}"))
}

/// The error of a device whose buffers can no longer be trusted.
pub(super) fn lost(device: &str, why: impl Display) -> Error {
    Error::Device(format!(
        "{device} is lost ({why}), and its arrays with it. A driver gives up a device after a \
         fault, or when one kernel runs for too long. Restart the program to use it again."
    ))
}
