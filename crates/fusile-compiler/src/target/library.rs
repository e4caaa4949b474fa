//! The vendors' libraries, as the planner sees them.

use super::family::Vendor;
use fusile_ir::{Basis, DType, Format, Fourier};
use std::fmt;
use std::hash::{Hash, Hasher};

/// What a library can be asked to do. Matrices are column-major, and each call is for a stack of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// `C = A B`. Its buffers are `A`, `B` and `C`. Its sizes are `m`, `n` and `k`, the count, each matrix's
    /// leading dimension, and the elements from each to the next of its stack.
    Product {
        /// What `A` and `B` hold.
        factors: Format,
        /// What `C` holds. Sums are kept in single precision at least.
        result: DType,
        /// Whether `A` is stored as its transpose, and whether `B` is.
        transposed: [bool; 2],
    },
    /// A transform of dense lines, with this real dtype: forward, backward or from real numbers. Its
    /// buffers are the signal and the result, and its sizes a line's length and the count.
    Fourier(Fourier, DType),
    /// One of LAPACK's routines, on dense matrices of `Float64` or `Complex128`. Its last buffer has an
    /// `Int32` for each, which is not 0 after a failure. Its sizes are `m`, `n`, `k` and the count.
    Lapack(Lapack, DType),
}

/// LAPACK's routines, each with its other buffers. The first is `m` by `n`, and is overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lapack {
    /// `getrf`: the matrix, and its pivots.
    Lu,
    /// `getrs`: the right sides, the LU factors, and their pivots.
    Solve,
    /// `potrf`, of the lower triangle.
    Cholesky,
    /// `geqrf`: the matrix, and its `k` reflections' scales.
    Qr,
    /// `orgqr`: the `k` reflections, which become `Q`, and their scales.
    Reflections,
    /// `syevd`, of the lower triangle: the matrix, which becomes the vectors if the flag is set, and the values.
    Eigh(bool),
    /// `gesvd`, where `n` is at most `m`: the matrix, `s`, `U` with `k` columns, and `Vᴴ`.
    Svd(Basis),
}

impl Function {
    /// The library that has it.
    pub fn library(self, vendor: Vendor) -> &'static str {
        let names = match self {
            Function::Product { .. } => ["cuBLASLt", "hipBLASLt"],
            Function::Fourier(..) => ["cuFFT", "hipFFT"],
            Function::Lapack(..) => ["cuSOLVER", "hipSOLVER"],
        };
        names[usize::from(vendor == Vendor::Amd)]
    }

    /// Its usual name.
    pub fn name(self) -> &'static str {
        match self {
            Function::Product { .. } => "matmul",
            Function::Fourier(..) => "transform",
            Function::Lapack(Lapack::Lu, _) => "getrf",
            Function::Lapack(Lapack::Solve, _) => "getrs",
            Function::Lapack(Lapack::Cholesky, _) => "potrf",
            Function::Lapack(Lapack::Qr, _) => "geqrf",
            Function::Lapack(Lapack::Reflections, _) => "orgqr",
            Function::Lapack(Lapack::Eigh(_), _) => "syevd",
            Function::Lapack(Lapack::Svd(_), _) => "gesvd",
        }
    }
}

/// Says which functions one device has. A library takes long to load, so this is asked only about work
/// that would go to it. The answer never changes, and so plans stay functions of their inputs.
pub trait Catalogue: Sync {
    /// Whether `function` can be called.
    fn offers(&self, function: Function) -> bool;
}

/// A device's [`Catalogue`], if it has one. It is equal only to itself.
#[derive(Clone, Copy, Default)]
pub struct Libraries(pub Option<&'static dyn Catalogue>);

impl Libraries {
    pub(crate) fn offer(self, function: Function) -> bool {
        self.0.is_some_and(|catalogue| catalogue.offers(function))
    }

    fn identity(self) -> Option<*const ()> {
        self.0.map(|catalogue| std::ptr::from_ref(catalogue).cast())
    }
}

impl PartialEq for Libraries {
    fn eq(&self, other: &Libraries) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Libraries {}

impl Hash for Libraries {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Libraries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "some" } else { "none" })
    }
}
