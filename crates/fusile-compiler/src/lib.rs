//! Fusile's compiler: pure functions from a graph of array operations to target code.
//!
//! [`plan`] fuses a graph into loop nests, schedules each as kernel IR, and assigns buffers; [`dump`]
//! shows it doing so. [`llvm`], [`spirv`] and [`msl`] print a kernel. Nothing here touches memory,
//! threads, the environment or a code generator.
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

#![forbid(unsafe_code)]

mod buffers;
mod cost;
mod cpu;
pub mod decompose;
mod explain;
pub mod footprint;
mod fuse;
mod gpu;
mod layout;
pub mod llvm;
pub mod msl;
mod nest;
mod order;
mod pair;
mod plan;
mod planner;
mod record;
mod scalar_fold;
mod schedule;
mod size;
pub mod spirv;
mod target;
mod tuning;
pub mod user;

pub use cost::{Estimate, KernelCost, OperationCounts, cycles};
pub use cpu::put;
pub use explain::counted;
pub use gpu::{Forecast, LaunchCost, Probe, Usage, probes};
pub use layout::{Layout, Layouts};
pub use nest::{Buffer, SHORT};
pub use order::{BLOCK, FoldLoops, Orders, ProductLoops, Runs, ScanLoops};
pub use plan::{Account, Allocation, Argument, Call, Command, LibraryCall, Pass, Plan, Step};
pub use planner::{dump, plan};
pub use scalar_fold::ScalarFold;
pub use size::{Guards, Polynomial};
pub use target::{Architecture, Cpu, Gpu, MatrixCore, Processor, Rates, Target, Vendor};
pub use target::{Catalogue, Function, Lapack, Libraries};
pub use tuning::Tuning;
