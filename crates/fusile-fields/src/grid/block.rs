//! Arrays on the host, from which [charts](super::chart) are drawn. Fusile's own would be traced with the rest of a step.

use crate::Axis;
use crate::location::with;
use crate::room::{list_for, listed};
use fusile::Result;

/// Entries in row-major order. It broadcasts along the axes where it has one.
pub struct Block<T> {
    pub shape: [usize; 3],
    pub entries: Vec<T>,
}

impl<T: Copy + PartialEq> Block<T> {
    pub fn map<U>(&self, function: impl Fn(T) -> U) -> Result<Block<U>> {
        Ok(Block { shape: self.shape, entries: listed(self.entries.iter().map(|&x| function(x)))? })
    }

    /// The block that has a layer along `axis` for each pair of this one's, and in it `merge` of its index and their entries.
    pub fn paired(
        &self,
        axis: Axis,
        pairs: &[[usize; 2]],
        merge: impl Fn(usize, T, T) -> T,
    ) -> Result<Block<T>> {
        let (shape, run) = (with(self.shape, axis, pairs.len()), self.stride(axis));
        let mut entries = list_for(shape.iter().product())?;
        for slab in self.slabs(axis) {
            for (index, pair) in pairs.iter().enumerate() {
                let [a, b] = pair.map(|layer| layer.min(self.shape[axis] - 1) * run);
                entries.extend((0..run).map(|at| merge(index, slab[a + at], slab[b + at])));
            }
        }
        Ok(Block { shape, entries })
    }

    /// Some `layers` along `axis`, merged into one.
    pub fn merged(
        &self,
        axis: Axis,
        layers: std::ops::Range<usize>,
        merge: impl Fn(T, T) -> T,
    ) -> Result<Block<T>> {
        let (shape, run) = (with(self.shape, axis, 1), self.stride(axis));
        let mut entries = list_for(shape.iter().product())?;
        for slab in self.slabs(axis) {
            let line = |at| layers.clone().map(|layer| slab[layer * run + at]).reduce(&merge);
            entries.extend((0..run).filter_map(line));
        }
        Ok(Block { shape, entries })
    }

    /// It, with one entry along the axes over which it is constant.
    pub fn shrunk(mut self) -> Result<Block<T>> {
        for axis in Axis::ALL {
            let run = self.stride(axis);
            if self.slabs(axis).all(|slab| slab[run..] == slab[..slab.len() - run]) {
                self = self.merged(axis, 0..1, |first, _| first)?;
            }
        }
        Ok(self)
    }

    fn stride(&self, axis: Axis) -> usize {
        self.shape[axis as usize + 1..].iter().product()
    }

    /// The runs of entries over which the indices before `axis` stay the same.
    fn slabs(&self, axis: Axis) -> impl Iterator<Item = &[T]> {
        self.entries.chunks(self.shape[axis] * self.stride(axis))
    }
}
