//! What the planner knows of the machine, as plain data.

mod cpu;
mod family;
pub mod fragment;
mod gpu;
mod library;
mod matrix_cores;
mod rates;

pub use cpu::{Architecture, Cpu};
pub use family::{Target, Vendor};
pub use gpu::Gpu;
pub use library::{Catalogue, Function, Lapack, Libraries};
pub use matrix_cores::{BLOCK_BYTES, MatrixCore};
pub use rates::Rates;

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    /// A CPU's cores.
    Cpu(Cpu),
    /// A GPU.
    Gpu(Gpu),
}
