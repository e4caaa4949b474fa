//! The devices that arrays can live on, and their names.

use crate::{Error, jit, num_threads};
use fusile_compiler::counted;
use std::fmt;
use std::str::FromStr;

/// Where arrays live and kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's processors.
    #[default]
    Cpu,
}

const GPU_FAMILIES: [&str; 5] = ["vulkan", "metal", "cuda", "rocm", "sim"];

impl Device {
    /// The device that `FUSILE_DEVICE` names, or else the CPU.
    pub fn from_environment() -> Result<Device, Error> {
        match std::env::var("FUSILE_DEVICE") {
            Ok(name) if !name.is_empty() => {
                name.parse().map_err(|error| Error::Device(format!("FUSILE_DEVICE: {error}")))
            }
            _ => Ok(Device::Cpu),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Device, Error> {
        let family = name.split_once(':').map_or(name, |(family, _)| family);
        let reason = match family {
            "cpu" if matches!(name, "cpu" | "cpu:0") => return Ok(Device::Cpu),
            "cpu" => "there is one CPU device",
            _ if GPU_FAMILIES.contains(&family) => "this version of Fusile has no GPU devices",
            _ => "no device has that name",
        };
        Err(Error::Device(format!("cannot use device '{name}': {reason}. Use 'cpu'.")))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Device::Cpu => f.pad("cpu"),
        }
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

/// Looks at every device.
pub fn devices() -> Vec<DeviceReport> {
    let describe_cpu = || {
        let (class, threads) = (jit::host(), counted(num_threads()?, "thread"));
        Ok(format!(
            "{threads}, {}-bit vectors, every dtype; {}",
            8 * class.vector_bytes,
            jit::describe()?
        ))
    };
    vec![DeviceReport { device: Device::Cpu, status: describe_cpu() }]
}
