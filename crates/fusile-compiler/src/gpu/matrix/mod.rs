//! Plans matrix products for the instructions that multiply whole fragments.
//!
//! One schedule serves every such instruction, of which it knows only a [description](cores), and
//! plain multiply-adds that are described as one. A
//! workgroup takes a [tile](blocking) of the result, and each of its waves keeps a part of that in
//! registers. For each **block** of the summed axis the threads [stage](staging) both factors in the
//! workgroup's memory, while the waves multiply the block before.
//!
//! Every extent here is a power of two, so which thread has which element is a matter of
//! [which bit means what](layout).

mod blocking;
mod cores;
mod layout;
mod staging;

pub use blocking::{BLOCK_BYTES, Blocking};
pub use cores::MatrixCore;
pub use layout::{DEPTH, SIDE, Step, Tile, offsets};
pub use staging::{Fetch, Source, Staging};
