//! Plans matrix products for the instructions that multiply whole fragments.
//!
//! One schedule serves every such instruction, of which it knows only a
//! [description](crate::MatrixCore). A workgroup takes a [tile](blocking) of the result, and each of
//! its four waves keeps a part of that in registers. For each **block** of the summed axis:
//!
//! 1. Threads [fetch](staging) the next block along its contiguous axis: by `cp.async` on NVIDIA if
//!    the factor is a plain load, and otherwise into registers, computing whatever is fused into it.
//! 2. Waves read fragments of the present block, by `ldmatrix` where there is that, and multiply them.
//! 3. Threads write what they fetched to the other buffer, transposed if fragments could not be read
//!    as it lies.
//!
//! The pipeline has up to four stages if both factors go by `cp.async`, and otherwise two. It uses neither
//! Hopper's `wgmma` nor its bulk copies. A thin product
//! is split like any long fold. Every extent here is a power of two, so which thread has which
//! element is a matter of [which bit means what](crate::target::fragment).

mod banks;
mod blocking;
mod choice;
mod staging;

pub use banks::Tile;
pub use blocking::Blocking;
pub use staging::{Fetch, Source, Staging};
