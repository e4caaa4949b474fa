//! What each kind of GPU driver must provide.

use crate::Error;
use fusile_compiler::Gpu;
use fusile_ir::kernel::Kernel;
use std::any::Any;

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

    /// Waits for all commands.
    fn finish(&self) -> Result<(), Error>;
}

/// The columns and rows of a grid that has at least `groups` workgroups, and fewer than 65,535 more.
pub fn grid(groups: u64) -> Result<[u32; 2], Error> {
    const LONGEST_AXIS: u64 = 65_535;
    match groups.div_ceil(LONGEST_AXIS).max(1) {
        rows @ ..=LONGEST_AXIS => Ok([groups.div_ceil(rows) as u32, rows as u32]),
        _ => Err(Error::Device(format!("no GPU can launch {groups} workgroups at once"))),
    }
}
