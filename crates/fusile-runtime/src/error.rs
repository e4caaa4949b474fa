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
    /// A fault in Fusile's compiler, not in the user's program.
    #[error("internal compiler error (please report it): {0}")]
    Compiler(String),
}
