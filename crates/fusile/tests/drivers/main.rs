//! The GPU emitters and their drivers, given kernels that are built by hand and whole programs.
//!
//! SPIR-V runs on the driver that `scripts/vulkan` provides, MSL as C++, and LLVM's modules on
//! the test double that `scripts/doubles` provides.

mod assembly;
mod harness;
mod headers;
mod maths;
mod matrix_cores;
mod msl;
mod primitives;
mod queue;
mod stand_in;
mod threads;
mod vendors;
mod vulkan;
mod vulkan_process;
