//! The recorder: the only door from an array to a node, and the owner of every choice of when to compute.
//!
//! | Question | Answer | Where |
//! |---|---|---|
//! | Now or later? | now, if it is small work on computed data | [`operations`], [`write`], [`at_once`] |
//! | And what a mask selects? | now, on the CPU | [`compress`] |
//! | Would a pending operand make small steps into kernels? | then compute it | [`contagion`] |
//! | Is too much pending behind this value? | by its own chain alone | [`backlog`] |
//! | Does pending work keep too much memory alive? | by the session's ledger | [`hoarding`] |
//! | Could another library change what this reads? | then copy that, or compute now | [`isolate`] |
//! | What else should this evaluation store? | whatever would cost more later | [`keep`] |
//!
//! Callers have already checked shapes and promoted dtypes, and the functions here only assert as much.

mod at_once;
mod backlog;
mod compress;
mod contagion;
mod deferred;
mod hoarding;
mod isolate;
mod keep;
mod operations;
mod place;
mod same;
mod settle;
mod symbol;
mod unknown;
mod write;

pub use at_once::Reduced;
pub use deferred::Deferred;
pub use keep::Occasion;
pub use operations::{Input, Shown, compute_element};
pub use settle::{device_for, evaluate, release, wait_for, walk_for};
pub(crate) use unknown::{OPEN_TRACES, REVEAL, unknown};

use crate::immediate::Budget;
use crate::lock;
use crate::node::{Data, Handle, Header, Home};
use crate::session::Session;
use fusile_ir::{DType, Scalar};
use std::fmt;

/// One version of an array, which may not have been computed yet. Cloning it is O(1).
#[derive(Clone)]
pub struct Lazy(pub(crate) Handle);

/// The header of a node that this thread makes.
#[inline]
fn header(dtype: DType, shape: &[usize], home: Home) -> Header<'_> {
    Header { dtype, shape, home, ledger: &Session::current().ledger }
}

/// How much this thread may compute at once.
#[inline]
fn budget() -> Budget {
    Budget::of(Session::current().config())
}

impl Lazy {
    #[inline(always)]
    pub(crate) fn computed(dtype: DType, shape: &[usize], home: Home, data: Data) -> Lazy {
        Lazy(header(dtype, shape, home).computed(data))
    }

    /// An array with no axes.
    #[inline]
    pub fn scalar(value: Scalar) -> Lazy {
        Lazy::computed(value.dtype(), &[], Home::Anywhere, Data::Scalar(value))
    }

    /// The dtype of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// A number that two values share only when one is a clone of the other, unwritten since.
    #[inline]
    pub fn version(&self) -> u64 {
        self.0.version
    }

    /// Whether its elements exist yet.
    #[inline]
    pub fn is_computed(&self) -> bool {
        self.0.is_computed()
    }

    /// Whether its elements can be read with no kernel and no copy.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        matches!(self.0.data.get(), Some(Data::Scalar(_) | Data::Dense(_)))
    }

    /// Whether it belongs to the CPU, and reads nothing that another library may write.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.0.home == Home::CPU && !self.0.reads_shared()
    }

    /// Its element, if it has no axes and is already computed.
    #[inline]
    pub fn known_scalar(&self) -> Option<Scalar> {
        self.0.known_scalar()
    }

    /// The least and the greatest that its integers can be, if someone has [said](Self::set_bounds).
    pub fn bounds(&self) -> Option<[i64; 2]> {
        lock(&self.0.links).bounds
    }

    /// Notes that none of its integers is less than the first or greater than the second.
    pub fn set_bounds(&self, bounds: [i64; 2]) {
        lock(&self.0.links).bounds = Some(bounds);
    }

    /// Whether it is computed, and nothing else can see its buffer.
    pub(crate) fn owns_its_buffer(&self) -> bool {
        self.0.is_sole_holder() && self.0.data.get().is_some_and(|data| !data.is_shared())
    }
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lazy(#{} {}{:?})", self.version(), self.dtype(), self.shape())
    }
}
