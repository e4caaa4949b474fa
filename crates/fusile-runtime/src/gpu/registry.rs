//! Opens each GPU once.

use super::backend::Backend;
use super::vendor::{CUDA, ROCM};
use super::{Accelerator, metal, sim, vulkan};
use crate::device::{REGISTERED, lacks, local_rank, unusable};
use crate::{Device, Error, lock};
use fusile_compiler::Target;
use fusile_ir::DType;
use std::sync::Mutex;

static OPEN: Mutex<Vec<&'static Accelerator>> = Mutex::new(Vec::new());

/// `device`, which is not the CPU, or the reason that it is absent.
pub fn open(device: Device) -> Result<&'static Accelerator, Error> {
    let mut open = lock(&OPEN);
    if let Some(known) = open.iter().find(|known| known.device == device) {
        return Ok(known);
    }
    let backend = match device {
        Device::Vulkan(number) => vulkan::open(number.into())?,
        Device::Metal(number) => metal::open(number.into())?,
        Device::Cuda(number) => CUDA.open(number.into())?,
        Device::Rocm(number) => ROCM.open(number.into())?,
        Device::Sim(target) => sim::open(target),
        _ => return Err(Error::Device("there is no such GPU".into())),
    };
    open.push(Accelerator::new(device, backend));
    Ok(open[open.len() - 1])
}

impl Device {
    /// Whether its kernels can compute in `dtype`.
    #[inline]
    pub fn supports(self, dtype: DType) -> bool {
        self == Device::Cpu
            || dtype.real() != DType::Float64
            || open(self).is_ok_and(|gpu| gpu.backend.gpu().abilities.has_float64)
    }

    /// Refuses a dtype that it does not support.
    pub(crate) fn require(self, dtype: DType) -> Result<(), Error> {
        if self.supports(dtype) { Ok(()) } else { Err(lacks(self, dtype)) }
    }

    /// The GPU, opened if need be, unless this is the CPU.
    #[inline]
    pub(crate) fn open(self) -> Result<Option<&'static Accelerator>, Error> {
        match self {
            Device::Cpu => Ok(None),
            _ => open(self).map(Some).map_err(|reason| unusable(self, reason)),
        }
    }
}

/// Every GPU that there seems to be, and the first of each family that has none.
pub fn candidates() -> impl Iterator<Item = Device> {
    let numbers = |count: Result<usize, Error>| (0..=u8::MAX).take(count.unwrap_or(0).max(1));
    numbers(vulkan::count())
        .map(Device::Vulkan)
        .chain(numbers(metal::count()).map(Device::Metal))
        .chain(numbers(CUDA.count()).map(Device::Cuda))
        .chain(numbers(ROCM.count()).map(Device::Rocm))
        .chain(Target::ALL.iter().copied().map(Device::Sim))
}

/// The number of the GPU that the name of a `family` stands for. Under a launcher the ranks of a node take its GPUs
/// in turn, and any other process has the first.
pub fn own_number(family: &str) -> u8 {
    let count = || match family {
        "cuda" => CUDA.count(),
        "rocm" => ROCM.count(),
        // Vulkan and Metal list unlike devices, of which the best is first.
        _ => Ok(1),
    };
    local_rank().map_or(0, |rank| rank % count().unwrap_or(1).max(1)) as u8
}

/// Makes a device of a test's own `backend`.
pub fn register_backend(name: &'static str, backend: Box<dyn Backend>) -> Device {
    let (mut open, mut names) = (lock(&OPEN), lock(&REGISTERED));
    let device = Device::Registered(names.len().try_into().expect("tests register few"));
    names.push(name);
    open.push(Accelerator::new(device, backend));
    device
}
