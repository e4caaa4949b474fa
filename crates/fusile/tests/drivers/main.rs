//! The GPU emitters and their drivers, given kernels that are built by hand and whole programs.
//!
//! SPIR-V runs on the driver that `scripts/vulkan` provides, and MSL as C++.

mod harness;
mod maths;
mod msl;
mod primitives;
mod stand_in;
mod threads;
mod vulkan;
mod vulkan_process;
