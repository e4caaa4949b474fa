//! Where the elements of a matrix instruction's operand lie, among threads and registers.

use std::ops::Range;

/// An offset in a matrix. A list of them spreads elements over the numbers of threads or registers:
/// each bit of such a number, lowest first, moves that far if it is set.
pub type Step = [usize; 2];

/// A factor's axis that follows the result's rows, or its columns.
pub const SIDE: usize = 0;
/// A factor's axis that is summed.
pub const DEPTH: usize = 1;

/// The powers of two in `range`, as steps along `axis`.
pub fn along(axis: usize, range: Range<usize>) -> Vec<Step> {
    let step = |bit: u32| [0, 1].map(|own| usize::from(own == axis) << bit);
    (range.start.ilog2()..range.end.ilog2()).map(step).collect()
}

/// The offset of each number that has these bits, in order.
pub fn offsets(bits: &[Step]) -> Vec<Step> {
    bits.iter().fold(vec![[0, 0]], |lower, step| {
        let upper = lower.iter().map(|at| [at[0] + step[0], at[1] + step[1]]);
        lower.iter().copied().chain(upper).collect()
    })
}

/// How a wave holds a fragment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The bits of an element's number in its lane.
    pub elements: Vec<Step>,
    pub lanes: Vec<Step>,
}
