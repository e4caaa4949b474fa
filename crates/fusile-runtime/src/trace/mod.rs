//! Functions as programs.
//!
//! A function is called once with placeholders, and what it records on them is [read back](read_back) as a
//! [`Program`]. That is a list of the recorder's own operations, apart from the lazy nodes, and holds no buffer.
//!
//! | To | A program is | In |
//! |---|---|---|
//! | replay it | cut into graphs, whose plans are bound to one arena | [`segments`], [`assemble`], [`executable`], [`replay`] |
//! | map it over an axis | recorded again, on stacks | [`batch`] |
//! | differentiate it | recorded again beside its derivative, by the `fusile` crate | [`again`], [`activity`], [`marker`], [`witness`] |
//! | loop or branch | the body of one instruction of another | [`control`] |
//! | run it on many ranks | one for each, with the same exchanges | [`exchange`] |
//! | export it | assembled likewise, and printed as tables for a player in C | [`library`] |

mod activity;
mod again;
mod arena;
mod assemble;
mod batch;
mod capture;
mod company;
mod control;
mod exchange;
mod executable;
mod library;
mod marker;
mod program;
mod read_back;
mod replay;
mod segments;
mod variable;
mod witness;
mod writes;

pub use crate::Error;
pub use crate::node::{Call, Op};
pub use batch::Batched;
pub use capture::{Closure, Trace, is_differentiating, is_tracing, mark, overrule, require};
pub use control::{branch, repeat};
pub use exchange::{Arrival, unwatched, watched};
pub use library::{Library, Port};
pub use marker::{Level, Marker, Rule};
pub use program::{Exchange, Instruction, Operand, Operation, Program, Value};
pub use replay::Replay;
pub use segments::cuts;
pub use variable::{Variable, innermost_trace};
