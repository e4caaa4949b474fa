//! Schedules a fused kernel for a GPU.

mod target;

pub use target::{Gpu, Target};
