//! Gives values their devices, and moves them to others.

use super::keep::Occasion;
use super::operations::Input;
use super::{Lazy, settle};
use crate::evaluate::Walk;
use crate::node::{Data, Dense, Home, Op};
use crate::{Device, Error};
use fusile_ir::{DType, Elementwise};

impl Lazy {
    /// The home of a function of `operands`.
    #[inline]
    pub(crate) fn home_of(operands: &[&Lazy]) -> Home {
        Home::common(operands.iter().map(|operand| operand.0.home))
    }

    /// Its device, unless it goes wherever it is needed. It is an error if it mixes two, or
    /// needs a dtype that its device lacks.
    #[inline]
    pub fn device(&self) -> Result<Option<Device>, Error> {
        self.0.home.device()
    }

    /// The [device](Self::device) that a function of `operands` would have.
    #[inline]
    pub fn common_device(operands: &[&Lazy]) -> Result<Option<Device>, Error> {
        Lazy::home_of(operands).device()
    }

    /// The same value, on `device` if it had none. Nothing is copied until a kernel needs it.
    #[inline]
    pub fn adopted_by(self, device: Option<Device>) -> Lazy {
        self.given(device.map_or(Home::Anywhere, Home::On))
    }

    /// The same value, on the device of `other` if it had none.
    pub fn beside(self, other: &Lazy) -> Lazy {
        self.given(other.0.home)
    }

    #[inline]
    pub(super) fn given(mut self, home: Home) -> Lazy {
        if self.0.home == Home::Anywhere && home != Home::Anywhere && !self.is_symbolic() {
            self.give(home);
        }
        self
    }

    fn give(&mut self, home: Home) {
        let (dtype, home) = (self.dtype(), home.holding(self.dtype()));
        // A failure is met again when it is read.
        let _ = home.gpu().map(|device| self.fit_for(device));
        // A kernel's copy stays on the GPU, where the host's buffer would be sent anew for each use.
        let is_copied = home.gpu().is_some() && self.0.host_buffer().is_some() && self.0.size() > 0;
        if let Some(node) = self.0.get_mut().filter(|_| !is_copied) {
            node.home = home;
            return;
        }
        let (bounds, same) = (self.bounds(), Op::Elementwise(Elementwise::Cast(dtype)));
        *self = match self.0.data.get().filter(|_| !is_copied) {
            Some(data) => Lazy::computed(dtype, self.shape(), home, data.clone()),
            None => Lazy::pending(same, dtype, self.shape(), home, &[Input::Whole(self)]),
        };
        bounds.into_iter().for_each(|bounds| self.set_bounds(bounds));
    }

    /// Computes it on the CPU, if it has no device and needs a dtype that `device` lacks.
    pub(super) fn fit_for(&self, device: Device) -> Result<(), Error> {
        let is_exempt = self.0.home != Home::Anywhere || self.is_computed() || self.is_symbolic();
        if is_exempt
            || device.supports(DType::Float64)
            || Walk::from(&[&self.0]).visits.iter().all(|visit| device.supports(visit.node.dtype))
        {
            return Ok(());
        }
        settle::settle_on(Device::Cpu, Occasion::Read, &[&self.0])
    }

    /// Becomes the same elements on `device`. If it has another, they are computed there and copied.
    pub fn move_to(&mut self, device: Device) -> Result<(), Error> {
        let from = self.device()?;
        if from == Some(device) {
            return Ok(());
        }
        let (gpu, home) = (device.open()?, Home::On(device));
        device.require(self.dtype())?;
        if from.is_none() {
            // A range of `Float32` is worked out in `Float64`, and a cast may start from it.
            self.fit_for(device)?;
            if !self.is_computed() || gpu.is_none() && self.is_on_host() {
                self.give(home);
                return Ok(());
            }
        }
        let Dense { memory, order } = self.dense()?;
        let data = match gpu {
            Some(gpu) if !self.shape().is_empty() && self.0.size() > 0 => {
                Data::Remote(gpu.upload(memory.bytes())?.into(), order)
            }
            _ => Data::of(self.dtype(), memory, order),
        };
        *self = Lazy::computed(self.dtype(), self.shape(), home, data);
        Ok(())
    }
}
