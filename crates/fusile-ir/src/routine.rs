//! Operations that no loop nest can express, and that each device implements in its own way.

/// A function of whole arrays. Its operands and its result lie in row-major order, and none is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// The positions of the true elements of a bool vector. The result has one element for each.
    Nonzero,
}

impl Routine {
    /// Its name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Routine::Nonzero => "nonzero",
        }
    }

    /// Whether it can turn its first operand into its result, in the same buffer.
    pub fn works_in_place(&self) -> bool {
        match self {
            Routine::Nonzero => false,
        }
    }
}
