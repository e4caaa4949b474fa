//! The vocabulary that Fusile's compiler and runtime share.
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

#![forbid(unsafe_code)]

mod decomposition;
mod dtype;
pub mod elementwise;
mod format;
pub mod graph;
pub mod kernel;
pub mod launch;
mod pick;
pub mod primitive;
pub mod program;
mod reduction;
mod roots;
mod routine;
mod scalar;
mod shape;
mod term;
mod view;

pub use decomposition::{Basis, Decomposition, Failure};
pub use dtype::{DType, Kind};
pub use elementwise::Elementwise;
pub use format::Format;
pub use pick::{Pick, Picks};
pub use reduction::{Reduction, State};
pub use roots::Roots;
pub use routine::{Fourier, Routine};
pub use scalar::Scalar;
pub use shape::{
    AxisOrder, AxisSet, MAX_RANK, Shape, Strides, copied, element_count, even_step, for_each_index,
    in_bytes,
};
pub use term::Algebra;
pub use view::{
    Coordinate, Course, Cursor, IndexMap, Slicer, View, WINDOW_RANK, Window, position, span,
};
