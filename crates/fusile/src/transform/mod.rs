//! Functions of functions: [`jit`], [`vmap`], an exported [`Library`], and the loops and branches of [`control`].

pub mod control;
mod jit;
mod library;
mod variable;
mod vmap;

pub use jit::{Jit, jit};
pub use library::Library;
pub use variable::Variable;
pub use vmap::{map_any, try_vmap, vmap};
