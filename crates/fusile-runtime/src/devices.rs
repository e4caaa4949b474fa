//! Finds devices: by name, by default, and all that there are.

use crate::device::{Device, target_named, unusable};
use crate::gpu::{self, Accelerator, Finding};
use crate::{Error, host, jit, num_threads};
use fusile_compiler::counted;
use std::str::FromStr;
use std::sync::OnceLock;

static DEFAULT: OnceLock<Result<Device, Error>> = OnceLock::new();

/// Where new arrays go: the device that `FUSILE_DEVICE` names, or else the CPU.
#[inline]
pub fn default_device() -> Result<Device, Error> {
    let from_environment = || match std::env::var("FUSILE_DEVICE") {
        Ok(name) if !name.is_empty() => {
            name.parse().map_err(|error| Error::Device(format!("FUSILE_DEVICE: {error}")))
        }
        _ => Ok(Device::Cpu),
    };
    DEFAULT.get_or_init(from_environment).clone()
}

/// Overrides `FUSILE_DEVICE`, which is possible only before there are arrays.
pub fn set_default_device(device: Device) -> Result<(), Error> {
    if *DEFAULT.get_or_init(|| Ok(device)) == Ok(device) {
        return Ok(());
    }
    Err(Error::Device(format!("cannot make '{device}' the default device once there are arrays")))
}

/// Refuses a device that cannot be used.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Device, Error> {
        let own = gpu::own_number(name).to_string();
        let (family, which) = name.split_once(':').unwrap_or((name, &own));
        let device = match (family, which.parse::<u8>()) {
            ("sim", _) if name == family => Err("name a target, as in 'sim:sm_80'".into()),
            ("sim", _) => target_named(which).map(Device::Sim).map_err(|error| error.to_string()),
            ("cpu", Ok(0)) => Ok(Device::Cpu),
            ("cpu", _) => Err("there is one CPU device".into()),
            ("vulkan", Ok(number)) => Ok(Device::Vulkan(number)),
            ("metal", Ok(number)) => Ok(Device::Metal(number)),
            ("cuda", Ok(number)) => Ok(Device::Cuda(number)),
            ("rocm", Ok(number)) => Ok(Device::Rocm(number)),
            ("vulkan" | "metal" | "cuda" | "rocm", _) => {
                Err(format!("'{which}' is not a device's number"))
            }
            _ => Err("no device has that name".into()),
        };
        let device = device.map_err(|reason| unusable(name, reason))?;
        device.open().map(|_| device)
    }
}

/// One device, as [`devices`] lists it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceReport {
    /// The device.
    pub device: Device,
    /// What it is and what it supports, or why it cannot be used.
    pub status: Result<String, Error>,
}

impl DeviceReport {
    /// Runs known-answer tests on the device, if it is a real GPU that can be used.
    pub fn check(&self) -> Result<Vec<Finding>, Error> {
        match self.device {
            Device::Cpu | Device::Sim(_) => Ok(Vec::new()),
            _ if self.status.is_err() => Ok(Vec::new()),
            device => gpu::findings(&*gpu::open(device)?.backend),
        }
    }
}

/// Looks at every device. A family that has none is listed once, with the reason.
pub fn devices() -> Vec<DeviceReport> {
    let describe_cpu = || {
        let (class, threads) = (host::cpu(), counted(num_threads()?, "thread"));
        let compiler = match jit::absence() {
            Some(reason) => format!("interpreted only, which is slower: {reason}"),
            None => jit::describe()?,
        };
        Ok(format!("{threads}, {}-bit vectors, every dtype; {compiler}", 8 * class.vector_bytes))
    };
    let cpu = DeviceReport { device: Device::Cpu, status: describe_cpu() };
    let report =
        |device| DeviceReport { device, status: gpu::open(device).map(Accelerator::describe) };
    [cpu].into_iter().chain(gpu::candidates().map(report)).collect()
}
