//! What a step of a plan does, and why, kept for [`explain`](crate::Plan::explain).

use fusile_ir::graph::NodeId;
use std::borrow::Cow;
use std::fmt;

/// What a kernel does, and why it ends where it does.
#[derive(Default)]
pub struct Account {
    pub(crate) outputs: Vec<(NodeId, Reason)>,
    pub(crate) reads: Vec<NodeId>,
    /// The name of each kind of operation, and how many the kernel has.
    pub(crate) operations: Vec<(Cow<'static, str>, usize)>,
    /// The passes of the schedule that changed its nest.
    pub(crate) rewrites: Vec<&'static str>,
}

/// Why a node has a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Wanted,
    Reused,
    KernelFull,
    NeededWhole,
    AcrossMemory,
    ManyParts,
    Written,
    Overwritten,
    OverlapsItsTarget,
    SourceOverwritten,
    Blocked,
    RepeatingFactor,
    InOrder,
    InTurn,
    ScanOperand,
    RowsAreCut,
    WholeLines,
    Gathered,
    RoutineOperand,
    RoutineResult,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::Wanted => "it is a result",
            Reason::Reused => "computing it at each use would cost more than storing it",
            Reason::KernelFull => "the kernel that uses it is full",
            Reason::NeededWhole => "it is a long reduction that every task of its user needs",
            Reason::AcrossMemory => "its user's loops would reduce it across memory order",
            Reason::ManyParts => "it has too many parts to choose among",
            Reason::Written => "part of it is written, and the rest left alone",
            Reason::Overwritten => "part of it is then overwritten",
            Reason::OverlapsItsTarget => "it reads elements that it is then written over",
            Reason::SourceOverwritten => "what it reads is overwritten before it is used",
            Reason::Blocked => "it is a matrix product that its users do not read a tile at a time",
            Reason::RepeatingFactor => {
                "it is a broadcast, which would change the order of a product's sums"
            }
            Reason::InTurn => {
                "it is a sum in a fixed order, whose results are best computed side by side"
            }
            Reason::InOrder => "it is a scan that its users do not read in order",
            Reason::ScanOperand => "a scan would read it across memory order",
            Reason::RowsAreCut => "its user takes rows a piece at a time",
            Reason::WholeLines => "it is a transform that its users do not read a line at a time",
            Reason::Gathered => "it is read at indices that are data",
            Reason::RoutineOperand => "a routine needs all of it",
            Reason::RoutineResult => "a routine makes all of it at once",
        })
    }
}
