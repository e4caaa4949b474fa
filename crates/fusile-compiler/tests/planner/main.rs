//! The planner on graphs that are written as text: its passes, its verifier and its reductions.

mod graphs;
mod parse;
mod passes;
mod reductions;
mod run;
