//! One element of any dtype, held as its exact bits.

use crate::primitive::{self, float_value};
use crate::{DType, Kind};
use std::fmt;

/// One element. Two scalars are equal when their bits are, so NaN equals itself and `0.0` is not
/// `-0.0`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    parts: [u64; 2],
}

impl Scalar {
    /// The scalar whose real and imaginary parts have these bits, zero-extended. The second is
    /// ignored unless `dtype` is complex.
    #[inline]
    pub fn from_parts(dtype: DType, [re, im]: [u64; 2]) -> Scalar {
        let part = |bits| primitive::truncate(dtype.real(), bits);
        Scalar { dtype, parts: [part(re), if dtype.is_complex() { part(im) } else { 0 }] }
    }

    /// `value` as a `dtype`: integers wrap, floats round, and anything but 0 is true.
    pub fn from_i64(dtype: DType, value: i64) -> Scalar {
        let bits = primitive::convert(DType::Int64, dtype.real(), value as u64);
        Scalar::from_parts(dtype, [bits, 0])
    }

    /// `value` as a `dtype`: floats round, integers truncate and saturate, and anything but 0 is true.
    pub fn from_f64(dtype: DType, value: f64) -> Scalar {
        let bits = primitive::convert(DType::Float64, dtype.real(), value.to_bits());
        Scalar::from_parts(dtype, [bits, 0])
    }

    /// Reads one element in native byte order from the start of `bytes`.
    #[inline(always)]
    pub fn read(dtype: DType, bytes: &[u8]) -> Scalar {
        let part = dtype.real();
        let im = if dtype.is_complex() { primitive::read(part, &bytes[part.size()..]) } else { 0 };
        Scalar { dtype, parts: [primitive::read(part, bytes), im] }
    }

    /// Writes the element in native byte order to the start of `bytes`.
    #[inline(always)]
    pub fn write(self, bytes: &mut [u8]) {
        let part = self.dtype.real();
        primitive::write(part, self.parts[0], bytes);
        if self.dtype.is_complex() {
            primitive::write(part, self.parts[1], &mut bytes[part.size()..]);
        }
    }

    /// The bytes that it has in memory, and zeros after them, as words that are aligned for it.
    #[inline]
    pub fn words(self) -> [u64; 2] {
        const { assert!(cfg!(target_endian = "little")) };
        let [re, im] = self.parts;
        if self.dtype == DType::Complex64 { [re | im << 32, 0] } else { [re, im] }
    }

    /// Its dtype.
    #[inline]
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The bits of its real and imaginary parts, zero-extended.
    #[inline]
    pub fn parts(self) -> [u64; 2] {
        self.parts
    }

    /// The exact value of an integer or a bool.
    pub fn integer(self) -> Option<i128> {
        match self.dtype.kind() {
            Kind::Bool | Kind::Unsigned => Some(self.parts[0].into()),
            Kind::Signed => Some(primitive::sign_extend(self.dtype, self.parts[0]).into()),
            Kind::Float | Kind::Complex => None,
        }
    }

    /// The real part, rounded if it is a large integer.
    pub fn re(self) -> f64 {
        self.integer().map_or_else(|| float_value(self.dtype.real(), self.parts[0]), |n| n as f64)
    }

    /// The imaginary part.
    pub fn im(self) -> f64 {
        if self.dtype.is_complex() { float_value(self.dtype.real(), self.parts[1]) } else { 0.0 }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.integer() {
            Some(integer) => write!(f, "{integer}"),
            None if self.dtype.is_complex() => write!(f, "({:?}{:+?}j)", self.re(), self.im()),
            None => write!(f, "{:?}", self.re()),
        }?;
        write!(f, ":{}", self.dtype)
    }
}
