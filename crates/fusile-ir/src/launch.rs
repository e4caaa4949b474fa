//! A user's kernel as a routine: its code, and how a call's arrays reach its argument block.

use crate::kernel::Kernel;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A user's program, lowered for one processor. It is equal only to itself, so a graph that calls
/// it is cheap to hash.
#[derive(Debug)]
pub struct Lowered {
    /// The name that the user gave it.
    pub name: String,
    /// Its code.
    pub kernel: Kernel,
    /// A task runs best when its first unit of work is a multiple of this.
    pub grain: i64,
    /// Whether it checks any index.
    pub can_fail: bool,
    /// How its iterations are spread, for `explain`.
    pub notes: String,
}

impl PartialEq for Lowered {
    fn eq(&self, other: &Lowered) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Lowered {}

impl Hash for Lowered {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// A launch of a user's kernel. Its operands are vectors and scalars, and its results are vectors.
///
/// The call has one size for each slot, and then one for the number of units of work.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    /// What runs.
    pub code: Arc<Lowered>,
    /// What fills each slot of its argument block.
    pub slots: SmallVec<[Source; 16]>,
    /// For each result, the operand whose buffer it takes over, contents and all. Nothing else may
    /// read that operand. The kernel writes every element of a result that has none.
    pub donors: SmallVec<[Option<u16>; 4]>,
}

/// What fills one slot of a [`Launch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The slot's size.
    Size,
    /// The real (0) or the imaginary (1) part of the scalar operand with this number.
    Scalar(u16, u8),
    /// The address of the operand with this number, plus the slot's size in bytes.
    Operand(u16),
    /// The address of the result with this number, plus the slot's size in bytes.
    Result(u16),
}
