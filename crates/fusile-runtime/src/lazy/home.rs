//! The device that a value belongs to, and moving it to another.

use super::Lazy;
use super::node::{Data, Dense, Node, Op};
use crate::device::lacks;
use crate::{Device, Error, evaluate};
use fusile_ir::{DType, Elementwise};
use std::sync::Arc;

/// It is fixed when the value is recorded, and says where its kernels run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// Wherever it is needed. So are numbers, and the arrays that operations make for their own use.
    Anywhere,
    On(Device),
    /// It mixes two devices' values, and can never be computed.
    Torn([Device; 2]),
    /// It needs a dtype that its device lacks, and can never be computed either.
    Beyond(Device, DType),
}

impl Home {
    /// That of a function of `operands`.
    #[inline]
    pub fn of(operands: &[&Lazy]) -> Home {
        operands.iter().fold(Home::Anywhere, |home, operand| match (home, operand.0.home) {
            (Home::On(ours), Home::On(theirs)) if ours != theirs => Home::Torn([ours, theirs]),
            (Home::Torn(_) | Home::Beyond(..), _) | (_, Home::Anywhere) => home,
            (_, theirs) => theirs,
        })
    }

    /// That of a function of `operands` that gives a `dtype`, with those that have no device made fit for it.
    #[inline]
    pub fn of_result(dtype: DType, operands: &[&Lazy]) -> Home {
        let home = Home::of(operands);
        let Some(device) = home.gpu() else { return home };
        for operand in operands
            .iter()
            .filter(|operand| operand.0.home == Home::Anywhere && !operand.is_symbolic())
        {
            // A failure is met again when the result is read.
            let _ = evaluate::prepare_for(device, operand);
        }
        home.holding(dtype)
    }

    #[inline]
    fn gpu(self) -> Option<Device> {
        match self {
            Home::On(device) if device != Device::Cpu => Some(device),
            _ => None,
        }
    }

    #[inline]
    fn holding(self, dtype: DType) -> Home {
        match self {
            Home::On(device) if !device.supports(dtype) => Home::Beyond(device, dtype),
            _ => self,
        }
    }

    #[inline]
    fn device(self) -> Result<Option<Device>, Error> {
        match self {
            Home::Anywhere => Ok(None),
            Home::On(device) => Ok(Some(device)),
            Home::Beyond(device, dtype) => Err(lacks(device, dtype)),
            Home::Torn([a, b]) => Err(Error::Device(format!(
                "cannot mix an array on '{a}' with one on '{b}'. Move one with to_device."
            ))),
        }
    }
}

impl Lazy {
    /// Its device, unless it goes wherever it is needed. It is an error if it mixes two, or
    /// needs a dtype that its device lacks.
    #[inline]
    pub fn device(&self) -> Result<Option<Device>, Error> {
        self.0.home.device()
    }

    /// The [device](Self::device) that a function of `operands` would have.
    #[inline]
    pub fn common_device(operands: &[&Lazy]) -> Result<Option<Device>, Error> {
        Home::of(operands).device()
    }

    /// Whether its elements can be read with no kernel and no copy.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        matches!(self.0.data.get(), Some(Data::Scalar(_) | Data::Dense(_)))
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
        let _ = home.gpu().map(|device| evaluate::prepare_for(device, self));
        // A kernel's copy stays on the GPU, where the host's buffer would be sent anew for each use.
        let is_copied = home.gpu().is_some()
            && self.is_on_host()
            && self.known_scalar().is_none()
            && self.size() > 0;
        if let Some(node) = Arc::get_mut(&mut self.0).filter(|_| !is_copied) {
            node.home = home;
            return;
        }
        let shape = self.shape().into();
        *self = match self.0.data.get().filter(|_| !is_copied) {
            Some(data) => Node::computed(dtype, shape, home, data.clone()),
            None => Node::pending(
                dtype,
                shape,
                home,
                Op::Elementwise(Elementwise::Cast(dtype)),
                &[self],
            ),
        };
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
            evaluate::prepare_for(device, self)?;
            if !self.is_computed() || gpu.is_none() && self.is_on_host() {
                self.give(home);
                return Ok(());
            }
        }
        let Dense { memory, order } = self.dense()?;
        let data = match gpu {
            Some(gpu) if !self.shape().is_empty() && self.size() > 0 => {
                Data::Remote(gpu.upload(memory.bytes())?.into(), order)
            }
            _ => Data::of(self.dtype(), memory, order),
        };
        *self = Node::computed(self.dtype(), self.shape().into(), home, data);
        Ok(())
    }
}
