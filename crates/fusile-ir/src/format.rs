//! What the factors of a matrix product are made of.

use crate::DType;

/// The numbers that a matrix product multiplies, which may be narrower than those it adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Exactly these.
    Of(DType),
    /// `Float32`, of which a GPU may keep only 11 significant bits.
    Tf32,
}

impl Format {
    /// How they are stored.
    pub fn dtype(self) -> DType {
        match self {
            Format::Of(dtype) => dtype,
            Format::Tf32 => DType::Float32,
        }
    }
}
