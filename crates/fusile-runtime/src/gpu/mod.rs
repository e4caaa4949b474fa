//! GPUs: their drivers, and what the rest of the runtime needs of any of them.

mod accelerator;
pub mod backend;
mod registry;
pub mod sim;
pub mod vulkan;

pub(crate) use accelerator::{Accelerator, Buffer, check_dtype};
pub use registry::register_backend;
pub(crate) use registry::{candidates, open, registered_name};
