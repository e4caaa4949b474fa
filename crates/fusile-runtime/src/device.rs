//! The devices that arrays can live on, and their names.

use crate::gpu::{self, Accelerator};
use crate::{Error, jit, num_threads};
use fusile_compiler::{Target, counted};
use fusile_ir::DType;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

/// Where arrays live and kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's processors.
    #[default]
    Cpu,
    /// A GPU, through Vulkan. The best one is number 0.
    Vulkan(u8),
    /// A GPU of a Mac's, by number.
    Metal(u8),
    /// One of NVIDIA's GPUs, by CUDA's number for it.
    Cuda(u8),
    /// One of AMD's GPUs, by HIP's number for it.
    Rocm(u8),
    /// A GPU that is simulated on the CPU, slowly, with every access checked.
    Sim(Target),
    /// One that a test has [registered](crate::testing::register_backend).
    #[doc(hidden)]
    Registered(u8),
}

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

/// The target with this name.
pub fn target_named(name: &str) -> Result<Target, Error> {
    Target::ALL.iter().copied().find(|target| target.name() == name).ok_or_else(|| {
        let names: Vec<&str> = Target::ALL.iter().map(|target| target.name()).collect();
        Error::Device(format!("no target is called '{name}'. There are {}", names.join(", ")))
    })
}

fn unusable(name: impl fmt::Display, reason: impl fmt::Display) -> Error {
    let reason = reason.to_string();
    Error::Device(format!(
        "cannot use device '{name}': {}. Use 'cpu', or see `fusile devices`.",
        reason.trim_end_matches('.')
    ))
}

/// The error for a dtype of 64-bit floats on the device or target called `name`, which has none.
pub(crate) fn lacks(name: impl fmt::Display, dtype: DType) -> Error {
    let narrow = if dtype.is_complex() { DType::Complex64 } else { DType::Float32 };
    Error::Device(format!(
        "'{name}' has no {dtype}. Use {narrow}, or move the work with to_device('cpu')."
    ))
}

impl Device {
    /// Whether its kernels can compute in `dtype`.
    #[inline]
    pub fn supports(self, dtype: DType) -> bool {
        self == Device::Cpu
            || dtype.real() != DType::Float64
            || gpu::open(self).is_ok_and(|gpu| gpu.backend.gpu().abilities.has_float64)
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
            _ => gpu::open(self).map(Some).map_err(|reason| unusable(self, reason)),
        }
    }
}

/// Refuses a device that cannot be used.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Device, Error> {
        let (family, which) = name.split_once(':').unwrap_or((name, "0"));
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

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbered = |family: &str, number| match number {
            0 => family.into(),
            _ => format!("{family}:{number}"),
        };
        f.pad(&match *self {
            Device::Cpu => "cpu".into(),
            Device::Vulkan(number) => numbered("vulkan", number),
            Device::Metal(number) => numbered("metal", number),
            Device::Cuda(number) => numbered("cuda", number),
            Device::Rocm(number) => numbered("rocm", number),
            Device::Sim(target) => format!("sim:{target}"),
            Device::Registered(number) => gpu::registered_name(number).into(),
        })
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

/// Looks at every device. A family that has none is listed once, with the reason.
pub fn devices() -> Vec<DeviceReport> {
    let describe_cpu = || {
        let (class, threads) = (jit::host(), counted(num_threads()?, "thread"));
        Ok(format!(
            "{threads}, {}-bit vectors, every dtype; {}",
            8 * class.vector_bytes,
            jit::describe()?
        ))
    };
    let cpu = DeviceReport { device: Device::Cpu, status: describe_cpu() };
    let report =
        |device| DeviceReport { device, status: gpu::open(device).map(Accelerator::describe) };
    [cpu].into_iter().chain(gpu::candidates().map(report)).collect()
}
