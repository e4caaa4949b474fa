//! Turns random bits into numbers.

use super::threefry::halves;
use crate::{Array, DType, Result};
use std::f64::consts::PI;

/// An array of blocks, as their 32-bit halves.
pub struct Blocks {
    pub high: Array,
    pub low: Array,
}

impl Blocks {
    fn wide(&self) -> [Array; 2] {
        [&self.high, &self.low].map(|half| half.astype(DType::UInt64))
    }

    pub fn whole(&self) -> Result<Array> {
        let [high, low] = self.wide();
        high.try_shl(32)?.try_bitor(low)
    }

    /// The leading 64 of the 96 bits of each block's product with `factor`, which has 32.
    pub fn times_word(&self, factor: u64) -> Result<Array> {
        let [high, low] = self.wide();
        high.try_mul(factor)?.try_add(low.try_mul(factor)?.try_shr(32)?)
    }

    /// The leading 64 of the 128 bits of each block's product with `factor`.
    pub fn times(&self, factor: u64) -> Result<Array> {
        let ([high, low], [upper, lower]) = (self.wide(), halves(factor).map(u64::from));
        let below = self.times_word(lower)?;
        let middle = low.try_mul(upper)?.try_add(below.try_bitand(u32::MAX)?)?;
        high.try_mul(upper)?.try_add(below.try_shr(32)?)?.try_add(middle.try_shr(32)?)
    }

    pub fn bits(&self, dtype: DType) -> Result<Array> {
        match dtype {
            DType::UInt64 => self.whole(),
            DType::UInt32 | DType::UInt16 | DType::UInt8 => {
                Ok(self.high.try_shr(32 - dtype.bits())?.astype(dtype))
            }
            _ => fail!(Type, "bits: needs an unsigned dtype, not {dtype}"),
        }
    }

    pub fn uniform(&self, dtype: DType) -> Result<Array> {
        let digits = match dtype {
            DType::Float64 => {
                let last = self.high.try_shl(31)?.try_bitor(self.low.try_shr(1)?)?;
                return fraction(&self.high, 31, dtype)?
                    .try_add(fraction(&last, 22, dtype)?.try_mul(0.5f64.powi(31))?);
            }
            DType::Float32 => 24,
            DType::Float16 => 11,
            DType::BFloat16 => 8,
            _ => fail!(Type, "uniform: needs a real floating-point dtype, not {dtype}"),
        };
        Ok(fraction(&self.high, digits, DType::Float32)?.astype(dtype))
    }

    /// Box and Muller's transform, with 40 bits for the radius and 24 for the angle.
    pub fn normal(&self, dtype: DType) -> Result<Array> {
        if !dtype.is_float() {
            fail!(Type, "normal: needs a real floating-point dtype, not {dtype}");
        }
        let work = dtype.promote(DType::Float32);
        let next = self.high.try_shl(24)?.try_bitor(self.low.try_shr(8)?)?;
        let finer =
            fraction(&next, 16, work)?.try_mul(0.5f64.powi(24))?.try_add(0.5f64.powi(41))?;
        let radius = fraction(&self.high, 24, work)?.try_add(finer)?.log().try_mul(-2)?.sqrt();
        let turns = fraction(&self.low.try_shl(8)?, 24, work)?.try_sub(0.5 - 0.5f64.powi(25))?;
        Ok(radius.try_mul(turns.try_mul(PI)?.sin())?.astype(dtype))
    }
}

/// The leading `digits` of each of `words`, at most 31, after the binary point.
fn fraction(words: &Array, digits: i32, dtype: DType) -> Result<Array> {
    // Signed words are the cheaper to convert.
    words.try_shr(32 - digits)?.astype(DType::Int32).astype(dtype).try_mul(0.5f64.powi(digits))
}
