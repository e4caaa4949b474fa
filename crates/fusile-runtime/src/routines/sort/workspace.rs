//! Sorts what fits in a core's cache, by way of the [network](super::bitonic) for 32-bit keys.
//!
//! Narrower keys are widened. Of a 64-bit key the network sees only the leading bits of its place
//! in the range, above its position. Those tell almost all keys apart, and one scan then finds the
//! runs that share them and are out of order, and sorts each by the leading bits of its own range.

use super::bitonic::{self, padded};
use super::codec::Codec;
use crate::routines::word::{Word, width};
use bytemuck::cast_slice_mut;
use fusile_loops::vectorised;

/// Below this, comparing one pair at a time is faster.
const FEWEST: usize = 20;

/// One thread's working memory.
pub struct Workspace<'a> {
    /// Aligned to a cache line.
    pub bytes: &'a mut [u8],
}

/// The most words that a workspace sorts. Beyond it, the network's growth outweighs a partition.
pub const fn capacity<W>() -> usize {
    if size_of::<W>() == 8 { 16 << 10 } else { 64 << 10 }
}

/// The bytes that sorting `len` words takes.
pub fn bytes_for<W>(len: usize) -> usize {
    padded(len) * if size_of::<W>() == 8 { 16 } else { 8 }
}

impl Workspace<'_> {
    pub fn sort<W: Word>(&mut self, elements: &mut [W], codec: Codec<W>) {
        if elements.len() < FEWEST {
            elements.sort_unstable_by_key(|&element| codec.encode(element));
        } else if codec.is_sorted(elements) {
        } else if size_of::<W>() < 8 {
            let (keys, sorted, _) = self.split::<W>(elements.len());
            convert(elements, keys, move |element| codec.encode(element).signed() as i32);
            bitonic::sort(keys, elements.len(), sorted);
            convert(sorted, elements, move |key| codec.decode(W::truncate(key as u64)));
        } else {
            self.sort_wide(elements, codec);
        }
    }

    fn split<W: Word>(&mut self, len: usize) -> (&mut [i32], &mut [i32], &mut [W]) {
        let (narrow, rest) = self.bytes.split_at_mut(8 * padded(len));
        let (keys, sorted) = cast_slice_mut(narrow).split_at_mut(padded(len));
        (keys, sorted, cast_slice_mut(rest))
    }

    fn sort_wide<W: Word>(&mut self, elements: &mut [W], codec: Codec<W>) {
        let len = elements.len();
        let (tags, sorted, keys) = self.split(len);
        let keys = &mut keys[..len];
        convert(elements, keys, move |element| codec.encode(element));
        let (least, greatest) = extremes(keys);
        let position_bits = width(len as u64 - 1);
        let prefix_bits = 31 - position_bits;
        // Floats tend to be spread evenly by value, whereas most of their keys' range is near zero.
        let value = move |key: W| f64::from_bits(codec.decode(key).unsigned());
        let origin = value(least);
        let scale = f64::from((1 << prefix_bits) - 1) / (value(greatest) - origin);
        if codec.is_float() && scale.is_normal() {
            const ROUNDER: f64 = (1u64 << 52) as f64;
            let prefix = move |key| ((value(key) - origin) * scale + ROUNDER).to_bits() as i32;
            tag(keys, tags, position_bits, prefix);
        } else {
            let ignored = width(greatest.above(least)).saturating_sub(prefix_bits);
            tag(keys, tags, position_bits, move |key| (key.above(least) >> ignored) as i32);
        }
        bitonic::sort(tags, len, sorted);

        // The tags are spent, and their place notes where a key is less than the one before.
        let (descents, mut count, mut previous) = (tags, 0, W::MIN);
        for (at, (element, &tag)) in elements.iter_mut().zip(&*sorted).enumerate() {
            let key = keys[tag as usize & ((1 << position_bits) - 1)];
            if key < previous {
                descents[count] = at as i32;
                count += 1;
            }
            (*element, previous) = (key, key);
        }
        let (mut done, mut long_runs) = (0, Vec::new());
        for at in descents[..count].iter().map(|&at| at as usize) {
            if at < done {
                continue;
            }
            let is_in_run = |tag: &&i32| (**tag ^ sorted[at]) >> position_bits == 0;
            let start = at - sorted[..at].iter().rev().take_while(is_in_run).count();
            done = at + sorted[at..len].iter().take_while(is_in_run).count();
            match &mut elements[start..done] {
                [a, b] => std::mem::swap(a, b),
                run if run.len() < FEWEST => run.sort_unstable(),
                _ => long_runs.push(start..done),
            }
        }
        for run in long_runs {
            self.sort_wide(&mut elements[run], Codec::IDENTITY);
        }
        vectorised! {
            for key in elements {
                *key = codec.decode(*key);
            }
        }
    }
}

/// Puts each key's `prefix` above its position.
#[inline]
fn tag<W: Word>(keys: &[W], tags: &mut [i32], position_bits: u32, prefix: impl Fn(W) -> i32) {
    vectorised! {
        for (position, (tag, &key)) in tags.iter_mut().zip(keys).enumerate() {
            *tag = prefix(key) << position_bits | position as i32;
        }
    }
}

/// Fills as much of `to` as `from` reaches.
#[inline]
pub fn convert<A: Copy, B>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    vectorised! {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = convert(from);
        }
    }
}

/// The least and the greatest.
pub fn extremes<W: Word>(keys: &[W]) -> (W, W) {
    vectorised! {
        let (mut least, mut greatest) = (W::MAX, W::MIN);
        for &key in keys {
            (least, greatest) = (least.min(key), greatest.max(key));
        }
        (least, greatest)
    }
}
