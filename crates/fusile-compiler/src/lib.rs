//! Fusile's compiler: pure functions from a graph of array operations to target code.
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

#![forbid(unsafe_code)]

pub mod maths;
