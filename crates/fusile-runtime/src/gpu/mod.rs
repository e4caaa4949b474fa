//! GPUs: their drivers, and what the rest of the runtime needs of any of them.

mod accelerator;
pub mod backend;
mod batch;
mod buffer;
mod check;
pub mod metal;
mod process;
mod recording;
mod registry;
pub mod sim;
mod spare;
pub mod vendor;
pub mod vulkan;
mod watchdog;

pub(crate) use accelerator::{Accelerator, Code};
pub(crate) use buffer::Buffer;
pub use check::Finding;
pub(crate) use check::findings;
pub(crate) use recording::{Dispatch, Recordings};
pub use registry::register_backend;
pub(crate) use registry::{candidates, open, own_number};
