//! GPUs: their drivers, and what the rest of the runtime needs of any of them.

pub mod backend;
pub mod sim;
pub mod vulkan;
