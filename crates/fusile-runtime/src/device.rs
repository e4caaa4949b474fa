//! The devices that arrays can live on, and their names.

use crate::{Error, lock};
use fusile_compiler::Target;
use fusile_ir::DType;
use std::fmt;
use std::sync::{LazyLock, Mutex};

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

/// The name of each [registered](Device::Registered) device.
pub(crate) static REGISTERED: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

/// The target with this name.
pub fn target_named(name: &str) -> Result<Target, Error> {
    Target::ALL.iter().copied().find(|target| target.name() == name).ok_or_else(|| {
        let names: Vec<&str> = Target::ALL.iter().map(|target| target.name()).collect();
        Error::Device(format!("no target is called '{name}'. There are {}", names.join(", ")))
    })
}

/// Which of a job's ranks on this node this process is, if a launcher has said.
pub(crate) fn local_rank() -> Option<usize> {
    const NAMES: [&str; 4] =
        ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"];
    static RANK: LazyLock<Option<usize>> =
        LazyLock::new(|| NAMES.into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok()));
    *RANK
}

/// The error for a device that cannot be used.
pub(crate) fn unusable(name: impl fmt::Display, reason: impl fmt::Display) -> Error {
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

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbered = |family: &str, number| match number {
            // To a later rank of a node, the bare name may mean another GPU.
            0 if local_rank().unwrap_or(0) == 0 => family.into(),
            _ => format!("{family}:{number}"),
        };
        f.pad(&match *self {
            Device::Cpu => "cpu".into(),
            Device::Vulkan(number) => numbered("vulkan", number),
            Device::Metal(number) => numbered("metal", number),
            Device::Cuda(number) => numbered("cuda", number),
            Device::Rocm(number) => numbered("rocm", number),
            Device::Sim(target) => format!("sim:{target}"),
            Device::Registered(number) => {
                lock(&REGISTERED).get(usize::from(number)).map_or("unregistered", |x| x).into()
            }
        })
    }
}
