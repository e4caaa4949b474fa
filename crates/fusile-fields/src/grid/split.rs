//! Which rank has which cells.
//!
//! The ranks form a grid of their own, in `x` and `y`. A rank has the points with the indices of its cells, and those
//! at an end also have all that lies beyond it. Along an axis where a field is reduced, every rank has a copy.

use super::{Description, Grid};
use crate::region::Span;
use crate::{Axis, Topology};
use fusile::Result;
use fusile::ranks::{Communicator, label};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Beyond every index, and far from overflow.
const ENDLESS: isize = isize::MAX / 4;

/// How a grid's cells are shared out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partition {
    /// As evenly as can be, and so that the least is exchanged.
    Best,
    /// As evenly as can be, among so many ranks along `x` and along `y`.
    Ranks([usize; 2]),
    /// So many cells for each rank along `x`, and along `y`.
    Cells([Vec<usize>; 2]),
}

pub(super) struct Split {
    communicator: Communicator,
    /// Along `x` and `y`, the first cell of each rank but the first.
    pub cuts: [Vec<isize>; 2],
    /// How many stored fields the program has made on it.
    fields: AtomicU64,
}

impl PartialEq for Split {
    fn eq(&self, other: &Split) -> bool {
        (&self.communicator, &self.cuts) == (&other.communicator, &other.cuts)
    }
}

impl Grid {
    /// The same cells, shared out among the ranks of `communicator`.
    ///
    /// Every rank calls this, and from then on makes, sets and reads the same fields in the same order. Each holds and
    /// computes only its own part of them, and all get the results that one process would.
    pub fn split(&self, communicator: &Communicator, partition: Partition) -> Result<Grid> {
        let (size, [x, y, _]) = (communicator.size(), self.size());
        let even =
            |cells: usize, ranks: usize| Vec::from_iter((0..ranks).map(|at| (cells + at) / ranks));
        let counts = match partition {
            Partition::Best => {
                let ranks = self.best_ranks(size)?;
                [even(x, ranks[0]), even(y, ranks[1])]
            }
            Partition::Ranks(ranks) if ranks[0].checked_mul(ranks[1]) != Some(size) => {
                fail!(
                    Value,
                    "grid: a partition of {} by {} does not suit {size} ranks",
                    ranks[0],
                    ranks[1]
                )
            }
            Partition::Ranks(ranks) => [even(x, ranks[0]), even(y, ranks[1])],
            Partition::Cells(counts) => counts,
        };
        let fits = |counts: &[usize], cells| {
            !counts.contains(&0)
                && counts.iter().try_fold(0, |sum: usize, &x| sum.checked_add(x)) == Some(cells)
        };
        if counts[0].len() * counts[1].len() != size || !fits(&counts[0], x) || !fits(&counts[1], y)
        {
            fail!(
                Value,
                "grid: the partition {counts:?} does not give each of {size} ranks some of {x} by {y} cells"
            );
        }
        let cuts = counts.map(|counts| {
            (1..counts.len()).map(|at| counts[..at].iter().sum::<usize>() as isize).collect()
        });
        let split = Split { communicator: communicator.clone(), cuts, fields: 0.into() };
        let grid = Grid::of(Description {
            split: (size > 1).then(|| Arc::new(split)),
            ..self.0.description.clone()
        });

        let own = grid.digest().to_le_bytes();
        let all = communicator.gather_bytes(label("grid"), &own)?;
        if let Some(other) = all.iter().position(|digest| *digest != own) {
            let rank = communicator.rank();
            fail!(
                Ranks,
                "grid: ranks {rank} and {other} disagree about a grid. That of rank {rank} is {grid:?}"
            );
        }
        Ok(grid)
    }

    /// The ranks that it is split among, if there are several.
    pub fn communicator(&self) -> Option<&Communicator> {
        Some(&self.0.description.split.as_ref()?.communicator)
    }

    /// How many cells each rank has along `x`, and along `y`. The ranks are numbered with `y` the faster.
    pub fn partition(&self) -> [Vec<usize>; 2] {
        [Axis::X, Axis::Y].map(|axis| {
            let cells = 0..self[axis].cells() as isize;
            Vec::from_iter(self.spans(axis, &cells).iter().map(Span::len))
        })
    }

    /// The numbers of ranks along `x` and `y` whose borders are shortest. A cut across `x` wins a tie, since what
    /// crosses it lies together in memory.
    fn best_ranks(&self, size: usize) -> Result<[usize; 2]> {
        let [x, y, _] = self.size();
        let borders = |axis: Axis, ranks: usize| match self[axis].topology() {
            Topology::Periodic if ranks > 1 => ranks,
            _ => ranks - 1,
        };
        let shapes = (1..=size)
            .filter(|&across| size.is_multiple_of(across))
            .map(|across| [size / across, across]);
        let fitting = shapes.filter(|&[along, across]| along <= x && across <= y);
        match fitting.min_by_key(|&[along, across]| {
            borders(Axis::X, along) * y + borders(Axis::Y, across) * x
        }) {
            Some(ranks) => Ok(ranks),
            None => fail!(
                Value,
                "grid: {x} by {y} cells cannot be split in x and y among {size} ranks. Use fewer."
            ),
        }
    }

    /// The same cells, all on this rank.
    pub(crate) fn unsplit(&self) -> Grid {
        Grid::of(Description { split: None, ..self.0.description.clone() })
    }

    pub(crate) fn is_split(&self) -> bool {
        self.communicator().is_some()
    }

    pub(crate) fn rank(&self) -> usize {
        self.communicator().map_or(0, Communicator::rank)
    }

    pub(crate) fn ranks(&self) -> std::ops::Range<usize> {
        0..self.communicator().map_or(1, Communicator::size)
    }

    fn cuts(&self, axis: Axis) -> &[isize] {
        let split = self.0.description.split.as_ref();
        split.and_then(|split| split.cuts.get(axis as usize)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn ranks_along(&self, axis: Axis) -> usize {
        self.cuts(axis).len() + 1
    }

    pub(crate) fn is_split_along(&self, axis: Axis) -> bool {
        !self.cuts(axis).is_empty()
    }

    /// Where `rank` stands among the ranks along `axis`.
    pub(crate) fn place(&self, rank: usize, axis: Axis) -> usize {
        [rank / self.ranks_along(Axis::Y), rank % self.ranks_along(Axis::Y), 0][axis]
    }

    /// The part of `span` that the ranks at this `place` along `axis` have.
    pub(crate) fn span_at(&self, axis: Axis, place: usize, span: &Span) -> Span {
        let cuts = self.cuts(axis);
        let territory = place.checked_sub(1).map_or(-ENDLESS, |at| cuts[at])
            ..*cuts.get(place).unwrap_or(&ENDLESS);
        let [_, part, _] = crate::region::thirds(span, &territory);
        part
    }

    /// That part for each place.
    pub(crate) fn spans(&self, axis: Axis, span: &Span) -> Vec<Span> {
        (0..self.ranks_along(axis)).map(|place| self.span_at(axis, place, span)).collect()
    }

    /// A number for a new stored field, which is the same on every rank.
    pub(crate) fn next_field(&self) -> u64 {
        self.0.description.split.as_ref().map_or(0, |split| split.fields.fetch_add(1, Relaxed))
    }

    /// A hash of all that ranks must agree on. Their devices may differ.
    pub(crate) fn digest(&self) -> u64 {
        let Description { dimensions, radius, dtype, land, split, .. } = &self.0.description;
        let cuts = split.as_ref().map(|split| &split.cuts);
        *self
            .0
            .digest
            .get_or_init(|| label((format!("{dimensions:?} {radius:?} {dtype}"), land, cuts)))
    }
}
