//! Random numbers that are a function of a key and a position.
//!
//! An array of them is a formula, as `arange` is. So it takes no memory, fuses into the kernel that
//! uses it, and is the same on any device and with any number of threads.
//!
//! ```
//! use fusile::{DType::Float32, random::Key};
//!
//! let [x, y] = Key::new(7).split().map(|key| key.uniform(100_000, Float32));
//! let pi = 4.0 * (x.square() + y.square()).less(1).mean(..);
//! assert!((pi.item::<f64>() - std::f64::consts::PI).abs() < 0.02);
//! ```

mod blocks;
mod threefry;

use crate::convert::from_bytes;
use crate::device::{default_device, place};
use crate::shape::shape_from;
use crate::{Array, DType, Device, Integers, Number, Result, s};
use blocks::Blocks;
use fusile_ir::{AxisOrder, element_count};
use fusile_runtime::Lazy;
use std::ops::Range;
use threefry::{encrypt, halves, schedule};

/// Keeps the keys of a stream's children apart from its numbers.
const CHILDREN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A place in a stream of 2⁶⁴ blocks of 64 random bits, which is Threefry-2×32-20 of their positions.
///
/// Each element that is drawn takes one block, in row-major order. Drawing does not change the key:
/// for other numbers, take a [`child`](Self::child) or move [`at`](Self::at) another position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    seed: u64,
    position: u64,
    device: Option<Device>,
}

impl Key {
    /// The start of the stream for `seed`.
    pub fn new(seed: u64) -> Key {
        Key { seed, position: 0, device: None }
    }

    /// What names its stream.
    pub fn seed(self) -> u64 {
        self.seed
    }

    /// The position of the first block that it draws.
    pub fn position(self) -> u64 {
        self.position
    }

    /// The same stream, from `position`.
    pub fn at(self, position: u64) -> Key {
        Key { position, ..self }
    }

    /// The same key, whose arrays go to `device` and not to the default one.
    pub fn on(self, device: Device) -> Key {
        Key { device: Some(device), ..self }
    }

    /// The start of a stream that is independent of this one, and of those for other numbers.
    pub fn child(self, number: u64) -> Key {
        let block = |key, counter| {
            let [high, low] =
                encrypt(&schedule(key), halves(counter)).expect("plain words cannot fail");
            u64::from(high) << 32 | u64::from(low)
        };
        Key { seed: block(block(self.seed ^ CHILDREN, self.position), number), position: 0, ..self }
    }

    /// Its first `N` children.
    pub fn split<const N: usize>(self) -> [Key; N] {
        std::array::from_fn(|number| self.child(number as u64))
    }

    fallible! {
        /// The leading bits of each block, as an unsigned `dtype`.
        fn bits / try_bits(self, shape: impl Integers, dtype: DType) -> Array =
            self.blocks("bits", &shape.list()).and_then(|blocks| blocks.bits(dtype));
        /// Floats from 0 up to but not including 1, evenly spaced as finely as `dtype` allows.
        fn uniform / try_uniform(self, shape: impl Integers, dtype: DType) -> Array =
            self.blocks("uniform", &shape.list()).and_then(|blocks| blocks.uniform(dtype));
        /// Floats of the standard normal distribution, within about 7.5 of zero.
        fn normal / try_normal(self, shape: impl Integers, dtype: DType) -> Array =
            self.blocks("normal", &shape.list()).and_then(|blocks| blocks.normal(dtype));
        /// Integers in `range`, whose chances differ by at most one part in 2³².
        fn integers / try_integers(self, range: Range<i128>, shape: impl Integers, dtype: DType) -> Array =
            self.within(range, &shape.list(), dtype);
    }

    fn blocks(self, name: &str, shape: &[isize]) -> Result<Blocks> {
        let shape = shape_from(name, shape)?;
        let index = Array::whole(Lazy::iota(element_count(&shape))).try_reshape(&shape[..])?;
        let index = place(index, self.device.map_or_else(default_device, Ok)?)?;

        // The key lies in a buffer. Scalars that happen to be equal share an argument, so as scalars
        // some keys would need kernels of their own.
        let words = [&schedule(self.seed)[..], &halves(self.position)].concat();
        let words =
            from_bytes(name, DType::UInt32, &[words.len()], AxisOrder::row_major(1), |to| {
                to.copy_from_slice(bytemuck::cast_slice(&words));
                Ok(())
            })?;
        let word = |at| words.slice(s![at]).broadcast_to(&shape[..]);
        let [schedule @ .., high, low] = std::array::from_fn::<_, 14, _>(word);

        let counter = index.astype(DType::UInt32).try_add(&low)?;
        let mut high = counter.try_less(&low)?.try_add(high)?;
        if index.len() > u32::MAX as usize {
            high = high.try_add(index.try_shr(32)?.astype(DType::UInt32))?;
        }
        encrypt(&schedule, [high, counter]).map(|[high, low]| Blocks { high, low })
    }

    fn within(self, range: Range<i128>, shape: &[isize], dtype: DType) -> Result<Array> {
        if !dtype.is_integer() {
            fail!(Type, "integers: needs an integer dtype, not {dtype}");
        }
        let fits = |end| Number::Integer(end).fits(dtype);
        if range.is_empty() || !fits(range.start) || !fits(range.end - 1) {
            fail!(Value, "integers: the range {range:?} is empty, or does not fit {dtype}");
        }
        // A block is a fraction of 2⁶⁴, and its product with the span is rounded down.
        let blocks = self.blocks("integers", shape)?;
        let offsets = match u64::try_from(range.end - range.start) {
            Ok(span @ ..=0xffff_ffff) => blocks.times_word(span)?.try_shr(32)?,
            Ok(span) => {
                // Another 64 bits of the fraction may carry into the result.
                let finer = Key { seed: self.at(0).child(u64::MAX).seed, ..self };
                let extra = finer.blocks("integers", shape)?.times(span)?;
                let carries = blocks.whole()?.try_mul(span)?.try_add(&extra)?.try_less(&extra)?;
                blocks.times(span)?.try_add(carries)?
            }
            Err(_) => blocks.whole()?,
        };
        Ok(offsets.try_add(range.start as u64)?.astype(dtype))
    }
}
