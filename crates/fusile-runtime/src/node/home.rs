//! The device that a value belongs to.

use crate::device::lacks;
use crate::{Device, Error};
use fusile_ir::DType;

/// Where a value's kernels run. It is fixed when the value is recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// Wherever it is needed. So are numbers, and the arrays that operations make for their own use.
    Anywhere,
    On(Device),
    /// It mixes two devices' values, and can never be computed.
    Mixed([Device; 2]),
    /// It needs a dtype that its device lacks, and can never be computed either.
    Unsupported(Device, DType),
}

impl Home {
    pub const CPU: Home = Home::On(Device::Cpu);

    /// The home of a function of values that have these homes.
    #[inline]
    pub fn common(homes: impl IntoIterator<Item = Home>) -> Home {
        homes.into_iter().fold(Home::Anywhere, |home, next| match (home, next) {
            (Home::On(ours), Home::On(theirs)) if ours != theirs => Home::Mixed([ours, theirs]),
            (Home::Mixed(_) | Home::Unsupported(..), _) | (_, Home::Anywhere) => home,
            (_, theirs) => theirs,
        })
    }

    /// Whether it is the CPU and not anywhere, if it is either.
    #[inline(always)]
    pub fn is_cpu(self) -> Option<bool> {
        match self {
            Home::On(Device::Cpu) => Some(true),
            Home::Anywhere => Some(false),
            _ => None,
        }
    }

    #[inline]
    pub fn gpu(self) -> Option<Device> {
        match self {
            Home::On(device) if device != Device::Cpu => Some(device),
            _ => None,
        }
    }

    /// The same home, for a value of `dtype`.
    #[inline]
    pub fn holding(self, dtype: DType) -> Home {
        match self {
            Home::On(device) if !device.supports(dtype) => Home::Unsupported(device, dtype),
            _ => self,
        }
    }

    /// Its device, unless it is anywhere.
    #[inline]
    pub fn device(self) -> Result<Option<Device>, Error> {
        match self {
            Home::Anywhere => Ok(None),
            Home::On(device) => Ok(Some(device)),
            Home::Unsupported(device, dtype) => Err(lacks(device, dtype)),
            Home::Mixed([a, b]) => Err(Error::Device(format!(
                "cannot mix an array on '{a}' with one on '{b}'. Move one with to_device."
            ))),
        }
    }
}
