//! GPUs: their drivers, and what the rest of the runtime needs of any of them.

mod accelerator;
pub mod backend;
mod batch;
pub mod metal;
mod process;
mod registry;
pub mod sim;
mod spare;
pub mod vendor;
pub mod vulkan;

pub(crate) use accelerator::{Accelerator, Buffer};
pub use registry::register_backend;
pub(crate) use registry::{candidates, open};
