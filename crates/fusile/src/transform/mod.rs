//! Functions of functions: [`jit`], [`vmap`], and the loops and branches of [`control`].

pub mod control;
mod jit;
mod vmap;

pub use jit::{Jit, jit};
pub use vmap::{try_vmap, vmap};
