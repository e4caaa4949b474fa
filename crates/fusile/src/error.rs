//! Errors, and the twin forms of every function that can fail.

use std::fmt;

/// The result of a `try_` function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Its text names the operation, the cause and, if there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes do not fit each other, or a shape is impossible.
    Shape,
    /// An axis does not exist.
    Axis,
    /// An index is out of range, or there are too many.
    Index,
    /// The operation is not defined on this dtype.
    Type,
    /// An argument has a value that makes no sense.
    Value,
    /// A number does not fit the dtype that it must take.
    Overflow,
    /// A matrix is not square, is singular, or for some other reason cannot be decomposed.
    LinAlg,
    /// The system refused an allocation.
    Memory,
    /// A device is unknown or cannot be used.
    Device,
    /// A file could not be read or written.
    Io,
    /// A file's contents are not what they should be.
    Format,
    /// The user asked for an evaluation to stop, which only Python's can.
    Interrupted,
    /// A traced function did what a replay could not repeat, such as branching on a traced value.
    Trace,
    /// The ranks of a job disagree, or one has failed.
    Ranks,
    /// A fault in Fusile itself.
    Internal,
}

impl Error {
    /// An error of a library that is built on Fusile.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error { kind, message: message.to_string().into() }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<fusile_runtime::Error> for Error {
    fn from(error: fusile_runtime::Error) -> Error {
        use fusile_runtime::Error::*;
        let kind = match error {
            OutOfMemory { .. } => ErrorKind::Memory,
            Device(_) => ErrorKind::Device,
            Setting(_) | Refused(_) => ErrorKind::Value,
            Trace(_) => ErrorKind::Trace,
            Overflow(_) => ErrorKind::Overflow,
            LinAlg(_) => ErrorKind::LinAlg,
            Ranks(_) => ErrorKind::Ranks,
            Io(_) => ErrorKind::Io,
            Symbolic => ErrorKind::Type,
            Index(_) => ErrorKind::Index,
            Interrupted => ErrorKind::Interrupted,
            _ => ErrorKind::Internal,
        };
        Error::new(kind, error)
    }
}

/// Returns an error of this [`ErrorKind`], with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+)))
    };
}

#[inline]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// Defines each function twice from an expression that gives a [`Result`]: once to panic at the
/// caller's line, and once to return the error.
macro_rules! fallible {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident / $try_name:ident $(<$generic:ident: $bound:path>)? $({$($count:ident),+})? $([$lifetime:lifetime])? ($($parameter:tt)*)
            -> $output:ty = $body:expr;
    )*) => {$(
        $(#[$attribute])*
        #[doc = concat!("\n\n# Panics\n\nWhen `", stringify!($try_name), "` would return an error.")]
        #[track_caller]
        pub fn $name$(<$generic: $bound>)?$(<$(const $count: usize),+>)?$(<$lifetime>)?($($parameter)*) -> $output {
            $crate::error::or_panic($body)
        }

        #[doc = concat!("`", stringify!($name), "`, returning an error where that would panic.")]
        pub fn $try_name$(<$generic: $bound>)?$(<$(const $count: usize),+>)?$(<$lifetime>)?($($parameter)*) -> $crate::Result<$output> {
            $body
        }
    )*};
}
