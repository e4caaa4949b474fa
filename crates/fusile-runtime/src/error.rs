//! What can go wrong while evaluating.

/// A failure of the runtime. The arrays involved stay as they were, and can be read again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused an allocation.
    #[error("out of memory: could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The size asked for.
        bytes: usize,
    },
    /// A device is unknown or cannot be used; the text says why, and what to do.
    #[error("{0}")]
    Device(String),
    /// A setting has a value that makes no sense.
    #[error("{0}")]
    Setting(String),
    /// A value of a user's kernel was read while the kernel was being built.
    #[error(
        "a value inside a kernel is not known until the kernel runs. Branch and loop with the \
         kernel's own statements, cast with astype, and index only arrays that are its parameters."
    )]
    Symbolic,
    /// A traced function did what a replay could not repeat; the text says what, and the cure.
    #[error("{0}")]
    Trace(String),
    /// A traced number does not fit the dtype that it must take.
    #[error("{0}")]
    Overflow(String),
    /// A file could not be written.
    #[error("{0}")]
    Io(String),
    /// A matrix has no such decomposition.
    #[error("{0}")]
    LinAlg(String),
    /// A user's kernel or a traced function used an index that is out of range.
    #[error("{0}")]
    Index(String),
    /// A launch of a user's kernel was refused; the text says why, and what to do.
    #[error("{0}")]
    Refused(String),
    /// The ranks of a job disagree, or one has failed.
    #[error("{0}")]
    Ranks(String),
    /// The user asked for an evaluation to stop.
    #[error("interrupted")]
    Interrupted,
    /// A fault in Fusile's compiler, not in the user's program.
    #[error("internal compiler error (please report it): {0}")]
    Compiler(String),
}
