//! Opens each GPU once.

use super::backend::Backend;
use super::vendor::{CUDA, ROCM};
use super::{Accelerator, metal, sim, vulkan};
use crate::{Device, Error, lock};
use fusile_compiler::Target;
use std::sync::Mutex;

static OPEN: Mutex<Vec<&'static Accelerator>> = Mutex::new(Vec::new());
static REGISTERED: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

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

/// Makes a device of a test's own `backend`.
pub fn register_backend(name: &'static str, backend: Box<dyn Backend>) -> Device {
    let (mut open, mut names) = (lock(&OPEN), lock(&REGISTERED));
    let device = Device::Registered(names.len().try_into().expect("tests register few"));
    names.push(name);
    open.push(Accelerator::new(device, backend));
    device
}

pub fn registered_name(number: u8) -> &'static str {
    lock(&REGISTERED).get(usize::from(number)).unwrap_or(&"unregistered")
}
