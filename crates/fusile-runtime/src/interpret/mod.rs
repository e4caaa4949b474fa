//! Array operations with no compiler, from precompiled loops.
//!
//! Elementwise work is an [`Expression`], which is computed a tile at a time so that its intermediates
//! stay in the first-level cache, as numexpr does it. An expression is stored, or is the operand of a
//! [`Folding`]. [Scans](Scanning), [products](multiply) and [gathers](gather) work on memory.
//!
//! Every result has the bits that a kernel would give it. The loops are printed from the kernels' own
//! formulas, and floats are summed in the order that the compiler's [`Orders`] name.
//!
//! Nothing here knows of nodes. Small work comes here at the call, and recorded work until it is compiled.
//!
//! [`Orders`]: fusile_compiler::Orders

mod accumulator;
mod compress;
mod expression;
mod fold;
mod gather;
mod grid;
mod import;
mod line;
mod pick;
mod product;
mod scan;
mod share;
mod strided;
mod tile;

pub use compress::{Compression, count_flags};
pub use expression::{Expression, Overlap, Value, cycles};
pub use fold::Folding;
pub use gather::gather;
pub use grid::{Grid, Track};
pub use line::{Line, map_lines, update_line};
pub use pick::Picks;
pub use product::{multiply, product_cycles};
pub use scan::Scanning;
pub use share::Sharing;
pub use strided::{Strided, copy_block};
