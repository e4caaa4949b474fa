//! Loans of a GPU's memory, and the streams that order their uses.
//!
//! Fusile's stream and the driver's default one wait for each other, and other libraries work in that one unless
//! their user chooses otherwise. So, as on the host, each side sees what the other's earlier lines wrote.

use super::{Loan, lie_alike};
use crate::gpu::backend::Native;
use crate::gpu::{Accelerator, vendor};
use crate::memory::Owner;
use crate::node::{Data, Home};
use crate::record::Lazy;
use crate::{Device, Error};
use fusile_ir::{AxisOrder, View};
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::sync::Arc;

/// Another library's memory, which it may reuse as soon as it has it back.
struct Foreign {
    gpu: &'static Accelerator,
    _owner: Owner,
}

impl Drop for Foreign {
    fn drop(&mut self) {
        // A lost device has no commands left to wait for.
        let _ = self.gpu.backend.finish();
    }
}

fn open(device: Device) -> Result<&'static Accelerator, Error> {
    let gpu = device.open()?.ok_or_else(|| Error::Device("the CPU has no streams".into()))?;
    gpu.sharing().map(|_| gpu)
}

impl Loan {
    /// The alignment that a GPU's kernels assume of a buffer.
    pub const REMOTE_ALIGNMENT: usize = 16;

    /// Makes a [new](Self::new) loan one of the memory of `device`.
    ///
    /// # Safety
    /// Its addresses are that device's, and the first is [aligned](Self::REMOTE_ALIGNMENT).
    pub unsafe fn on(self, device: Device) -> Result<Loan, Error> {
        let gpu = open(device)?;
        let ticket = Arc::new(Arc::new(Foreign { gpu, _owner: self.owner().clone() }) as Owner);
        Ok(Loan { gpu: Some(gpu), home: Home::On(device), ticket, ..self })
    }

    /// [`of`](Self::of), for a computed `value`.
    pub(super) fn of_remote(
        value: &Lazy,
        order: AxisOrder,
        gpu: &'static Accelerator,
    ) -> Result<Loan, Error> {
        let (sharing, shape) = (gpu.sharing()?, value.shape());
        let own = match value.0.data.get() {
            Some(Data::Remote(buffer, stored))
                if value.owns_its_buffer() && !buffer.is_foreign() =>
            {
                lie_alike(shape, stored, &order).then(|| buffer.clone())
            }
            _ => None,
        };
        let is_filled = own.is_some();
        let buffer = own.map_or_else(|| gpu.allocate(value.0.bytes()).map(Arc::new), Ok)?;
        let start = with_exposed_provenance_mut(sharing.address(&*buffer.resource));
        let (start, all) =
            (NonNull::new(start).expect("it has an address"), vec![View::whole(shape)]);
        // SAFETY: the buffer is its own owner, and only the loan will reach it.
        let loan = unsafe { Loan::new(start, buffer, (value.dtype(), shape, order), all) };
        let mut loan = Loan { gpu: Some(gpu), home: Home::On(gpu.device), ..loan };
        if !is_filled {
            loan.land(&mut value.clone())?;
            loan.tenant = None;
        }
        Ok(loan)
    }
}

/// Orders Fusile's work on a GPU with that in other libraries' streams.
pub struct Streams(&'static dyn Native);

impl Streams {
    /// Those of `device`, which must be one of CUDA's or ROCm's.
    pub fn of(device: Device) -> Result<Streams, Error> {
        open(device)?.sharing().map(Streams)
    }

    /// The CUDA device whose memory has this `address`.
    pub fn cuda_device_of(address: usize) -> Result<Device, Error> {
        vendor::CUDA.device_of(address).map(Device::Cuda)
    }

    /// The handle of Fusile's own.
    pub fn own(&self) -> Result<usize, Error> {
        self.0.stream()
    }

    /// Makes later work in `other` wait for Fusile's so far.
    ///
    /// # Safety
    /// It is a stream of the device.
    pub unsafe fn lead(&self, other: usize) -> Result<(), Error> {
        // SAFETY: as the caller promises.
        unsafe { self.0.order([self.own()?, other]) }
    }

    /// Makes Fusile's later work wait for what is in `other` so far.
    ///
    /// # Safety
    /// It is a stream of the device.
    pub unsafe fn follow(&self, other: usize) -> Result<(), Error> {
        // SAFETY: as the caller promises.
        unsafe { self.0.order([other, self.own()?]) }
    }
}
