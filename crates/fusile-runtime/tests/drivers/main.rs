//! GPU backends, given kernels that are built by hand. `scripts/vulkan` provides the driver.

mod harness;
mod primitives;
mod threads;
mod vulkan;
