//! Exact multiply-add, division and square root, for machines that lack the [ability](super::Abilities).
//!
//! [`Num`](super::num::Num) turns to these by itself, so no formula knows which machine it is on, and
//! all get the same bits. Each works on operands scaled to where nothing can overflow or underflow.

mod fused;
mod quotient;
mod scale;

pub use fused::fma;
pub use quotient::{divide, sqrt};
