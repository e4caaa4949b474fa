//! Element types and NumPy 2's rules for promoting them.

use std::fmt;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    /// One byte, 0 or 1.
    Bool,
    /// `i8`.
    Int8,
    /// `i16`.
    Int16,
    /// `i32`.
    Int32,
    /// `i64`.
    Int64,
    /// `u8`.
    UInt8,
    /// `u16`.
    UInt16,
    /// `u32`.
    UInt32,
    /// `u64`.
    UInt64,
    /// IEEE 754 half precision.
    Float16,
    /// The upper half of an `f32`.
    BFloat16,
    /// `f32`.
    Float32,
    /// `f64`.
    Float64,
    /// Two `f32`, the real part first.
    Complex64,
    /// Two `f64`, the real part first.
    Complex128,
}

/// A family of dtypes, in the order that promotion climbs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// Truth values.
    Bool,
    /// Unsigned integers.
    Unsigned,
    /// Signed integers.
    Signed,
    /// Real floating point.
    Float,
    /// Complex floating point.
    Complex,
}

use DType::*;

impl DType {
    /// Every dtype.
    pub const ALL: [DType; 15] = [
        Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, BFloat16, Float32,
        Float64, Complex64, Complex128,
    ];

    /// NumPy's name, such as `"float32"`.
    pub const fn name(self) -> &'static str {
        match self {
            Bool => "bool",
            Int8 => "int8",
            Int16 => "int16",
            Int32 => "int32",
            Int64 => "int64",
            UInt8 => "uint8",
            UInt16 => "uint16",
            UInt32 => "uint32",
            UInt64 => "uint64",
            Float16 => "float16",
            BFloat16 => "bfloat16",
            Float32 => "float32",
            Float64 => "float64",
            Complex64 => "complex64",
            Complex128 => "complex128",
        }
    }

    /// The dtype with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// The family it belongs to.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self {
            Bool => Kind::Bool,
            Int8 | Int16 | Int32 | Int64 => Kind::Signed,
            UInt8 | UInt16 | UInt32 | UInt64 => Kind::Unsigned,
            Float16 | BFloat16 | Float32 | Float64 => Kind::Float,
            Complex64 | Complex128 => Kind::Complex,
        }
    }

    /// Bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Bool | Int8 | UInt8 => 1,
            Int16 | UInt16 | Float16 | BFloat16 => 2,
            Int32 | UInt32 | Float32 => 4,
            Int64 | UInt64 | Float64 | Complex64 => 8,
            Complex128 => 16,
        }
    }

    /// Bits in one element.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    /// Whether it is a signed or unsigned integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether it is a signed integer.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self.kind(), Kind::Signed)
    }

    /// Whether it is real floating point.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether it is `Float16` or `BFloat16`, which are computed in `Float32` and rounded back.
    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Float16 | BFloat16)
    }

    /// Whether it is complex.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), Kind::Complex)
    }

    /// The dtype of a complex number's parts; any other dtype is its own.
    #[inline]
    pub const fn real(self) -> DType {
        match self {
            Complex64 => Float32,
            Complex128 => Float64,
            other => other,
        }
    }

    /// The dtype of this kind and [size](Self::size), if there is one. Of the two 2-byte floats it
    /// is `Float16`.
    pub fn of(kind: Kind, size: usize) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.kind() == kind && dtype.size() == size)
    }

    /// The dtype in which values of both meet, as `numpy.promote_types` gives it.
    ///
    /// `BFloat16` holds what `Float16` does of the integers, and the two meet in `Float32`.
    #[inline]
    pub fn promote(self, other: DType) -> DType {
        if self == other {
            return self;
        }
        let rank = |dtype: DType| (dtype.kind(), dtype.size());
        let (low, high) = if rank(self) <= rank(other) { (self, other) } else { (other, self) };
        let needed = match (low.kind(), high.kind()) {
            (Kind::Float, Kind::Float) if high.is_half() => return Float32,
            (Kind::Unsigned, Kind::Signed) => 2 * low.size(),
            (Kind::Unsigned | Kind::Signed, Kind::Float) => (2 * low.size()).min(8),
            (Kind::Unsigned | Kind::Signed, Kind::Complex) => (4 * low.size()).min(16),
            (Kind::Float, Kind::Complex) => 2 * low.size(),
            _ => 0,
        };
        if needed <= high.size() { high } else { DType::of(high.kind(), needed).unwrap_or(Float64) }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn promotion_is_numpys() {
        for (a, b, want) in [
            (Bool, Int8, Int8),
            (UInt8, Int8, Int16),
            (UInt32, Int64, Int64),
            (UInt64, Int8, Float64),
            (Int8, Float16, Float16),
            (UInt8, BFloat16, BFloat16),
            (Int16, Float16, Float32),
            (Int32, Float32, Float64),
            (Float16, BFloat16, Float32),
            (Int16, Complex64, Complex64),
            (Int32, Complex64, Complex128),
            (Float64, Complex64, Complex128),
        ] {
            assert_eq!((a.promote(b), b.promote(a)), (want, want), "{a} with {b}");
        }
    }
}
