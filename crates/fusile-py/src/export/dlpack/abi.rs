//! DLPack's structures and codes.

use fusile::{DType, Device, Kind};
use std::ffi::c_void;

pub const CPU: (i32, i32) = (1, 0);
/// The kinds of device whose memory is the host's: the CPU, CUDA's and ROCm's pinned memory, and CUDA's
/// managed memory.
const ON_HOST: [i32; 4] = [1, 3, 11, 13];
pub const READ_ONLY: u64 = 1;
pub const IS_COPIED: u64 = 2;

/// `DLTensor`.
#[repr(C)]
pub struct Tensor {
    pub data: *const u8,
    pub device: [i32; 2],
    pub ndim: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

pub type Deleter = unsafe extern "C" fn(*mut c_void);

/// `DLManagedTensor`.
#[repr(C)]
pub struct Legacy {
    pub tensor: Tensor,
    pub context: usize,
    pub deleter: Option<Deleter>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub struct Versioned {
    pub version: [u32; 2],
    pub context: usize,
    pub deleter: Option<Deleter>,
    pub flags: u64,
    pub tensor: Tensor,
}

/// The kind and the number of `device`. The last kind is for those that DLPack has no name for.
pub fn device_code(device: Device) -> (i32, i32) {
    match device {
        Device::Cpu => CPU,
        Device::Cuda(number) => (2, number.into()),
        Device::Vulkan(number) => (7, number.into()),
        Device::Metal(number) => (8, number.into()),
        Device::Rocm(number) => (10, number.into()),
        _ => (12, 0),
    }
}

/// The device with this `code`, if Fusile can share its memory.
pub fn sharing_device(code: (i32, i32)) -> Option<Device> {
    if ON_HOST.contains(&code.0) {
        return Some(Device::Cpu);
    }
    let number = code.1.try_into().ok()?;
    [Device::Cuda(number), Device::Rocm(number)].into_iter().find(|&gpu| device_code(gpu) == code)
}

pub fn type_code(dtype: DType) -> u8 {
    match dtype.kind() {
        Kind::Signed => 0,
        Kind::Unsigned => 1,
        Kind::Float if dtype == DType::BFloat16 => 4,
        Kind::Float => 2,
        Kind::Complex => 5,
        Kind::Bool => 6,
    }
}
