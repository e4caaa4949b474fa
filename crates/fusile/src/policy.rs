//! How parallel loops are split among threads.
//!
//! Each kernel's cost is a formula over its arguments. At every launch a [`Policy`] sees that cost
//! as [`Work`], and the [`Machine`]'s rates, and makes a [`Choice`]. The default needs no tuning, and
//! no choice can change a result.
//!
//! ```
//! use fusile::policy::{Choice, DefaultPolicy, Machine, Policy, Work, set_policy};
//!
//! /// Leaves half of the cores to others.
//! struct Modest;
//!
//! impl Policy for Modest {
//!     fn choose(&self, work: &Work, machine: &Machine) -> Choice {
//!         let usual = DefaultPolicy.choose(work, machine);
//!         Choice::new(usual.workers.min(machine.workers().div_ceil(2)), usual.task_size)
//!     }
//! }
//!
//! let heavy = Work::new(1_000_000, 1e9, 8e6);
//! assert_eq!(Modest.choose(&heavy, &Machine::simulated(16)).workers, 8);
//! set_policy(Modest);
//! ```

pub use fusile_runtime::policy::{
    Bound, Choice, DefaultPolicy, FixedTaskSize, Machine, OperationCounts, Policy, Prediction,
    ReferencePolicy, Work, calibrate, set_policy,
};
