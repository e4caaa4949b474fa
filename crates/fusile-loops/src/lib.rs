//! The precompiled loops that Fusile's interpreter is made of. Each gives the bits that a kernel would.
//!
//! Elementwise functions and reductions are printed from their definitions when this crate is built.
//! The loops take untyped addresses, so that their callers are compiled once and not for each dtype.
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

mod copy;
mod direct;
mod fold;
mod map;
mod product;
mod search;
mod sum;
pub mod vector;

pub use copy::{Block, compress, copy, gather, scatter};
pub use direct::Direct;
pub use fold::Fold;
pub use map::{Map, evaluate};
pub use product::{Matrix, Product, copy_matrix};
pub use search::Search;
pub use sum::{Rows, Sums};

#[allow(warnings, clippy::all, reason = "it is generated")]
mod formulas {
    use crate::map::Function;
    use crate::{Direct, Fold, Map};
    use fusile_ir::DType::{self, *};
    use fusile_ir::{Elementwise, Reduction};
    use std::hint::select_unpredictable as select;

    include!(concat!(env!("OUT_DIR"), "/formulas.rs"));
}
