//! Shares a node's cores among its ranks, whether or not their launcher has bound them.

use crate::host;
use crate::os::process::{AFFINITY_WORDS, affinity};

/// A rank's node, and then a bit for each core on which it may run.
#[derive(Clone, Copy)]
pub struct Claim(pub [u64; 1 + AFFINITY_WORDS]);

impl Claim {
    /// That of this process.
    pub fn of(node: u64) -> Claim {
        let cores = affinity();
        Claim(std::array::from_fn(|at| at.checked_sub(1).map_or(node, |at| cores[at])))
    }

    pub fn node(&self) -> u64 {
        self.0[0]
    }

    /// Leaves this process its share of the cores that it has in common with any of `all`, which include it.
    pub fn take_share(&self, all: &[Claim]) {
        let meets = |other: &&Claim| {
            self.node() == other.node()
                && self.0[1..].iter().zip(&other.0[1..]).any(|(a, b)| a & b != 0)
        };
        host::share_cores(all.iter().filter(meets).count());
    }
}
