//! How a gather reads its source.

/// Where a gather reads along one axis of its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    /// At the result's own index along this axis, which has the same extent.
    Along(u8),
    /// At the element of the next index operand. A negative one counts from the end, and one that
    /// is out of range reads some element of the axis.
    Indexed,
}

/// A [`Pick`] for each axis of the source.
pub type Picks = smallvec::SmallVec<[Pick; 8]>;
