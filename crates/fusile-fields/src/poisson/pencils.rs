//! Deals a solver's array out anew, so that each rank has whole lines along the axis that is to be transformed.
//!
//! The ranks stay a grid, each of whose two directions divides one of the array's axes. To make an axis whole, its
//! direction moves to another. So a transposition is among the ranks of one row or one column.

use crate::deal::Dealer;
use crate::fold::Fold;
use crate::region::{self, Patch, Region};
use crate::{Axis, Center, Grid};
use fusile::ranks::label;
use fusile::{Array, Result};

/// The directions of the grid of ranks.
const DIRECTIONS: [Axis; 2] = [Axis::X, Axis::Y];

/// Which points of an array each rank has.
#[derive(Clone)]
pub struct Layout {
    grid: Grid,
    shape: [usize; 3],
    /// The axis that each direction divides.
    axes: [Axis; 2],
}

impl Layout {
    /// That of a field at the centres.
    pub fn of(grid: &Grid) -> Layout {
        Layout { grid: grid.clone(), shape: grid.size(), axes: DIRECTIONS }
    }

    /// The nearest to it in which `axis` is whole, and then has this length.
    pub fn along(&self, axis: Axis, len: usize) -> Layout {
        let mut next = self.clone();
        for direction in (0..2).filter(|&at| self.axes[at] == axis) {
            let [ranks, others] =
                [direction, 1 - direction].map(|at| self.grid.ranks_along(DIRECTIONS[at]));
            let taken = (others > 1).then_some(next.axes[1 - direction]);
            // A free axis is best, unless it is too short to go round.
            let merit = |&other: &Axis| {
                (Some(other) != taken && self.shape[other] >= ranks, self.shape[other])
            };
            next.axes[direction] = Axis::ALL
                .into_iter()
                .filter(|&k| k != axis)
                .max_by_key(merit)
                .expect("there are others");
        }
        next.shape[axis] = len;
        next
    }

    /// This rank's points.
    pub fn part(&self) -> Region {
        self.part_of(self.grid.rank())
    }

    fn part_of(&self, rank: usize) -> Region {
        let mut part = self.shape.map(|len| 0..len as isize);
        for (direction, axis) in DIRECTIONS.into_iter().zip(self.axes) {
            let place = self.grid.place(rank, direction);
            part[axis] = match axis == direction && part[axis].len() == self.grid[axis].cells() {
                true => self.grid.span_at(axis, place, &part[axis]),
                false => region::nth_of(&part[axis], place, self.grid.ranks_along(direction)),
            };
        }
        part
    }
}

/// This rank's part of an array.
pub struct Pencils {
    pub layout: Layout,
    pub values: Array,
}

impl Pencils {
    /// What `transform` makes of its lines along `axis`, which then have `len` points.
    pub fn transformed(
        self,
        axis: Axis,
        len: usize,
        transform: impl FnOnce(&Array) -> Result<Array>,
    ) -> Result<Pencils> {
        let lines = self.layout.along(axis, self.layout.shape[axis]);
        Ok(Pencils { layout: lines.along(axis, len), values: transform(&self.dealt_as(&lines)?)? })
    }

    /// This rank's part in another `layout` of the same shape.
    pub fn dealt_as(self, layout: &Layout) -> Result<Array> {
        let own = Patch { array: self.values, region: self.layout.part() };
        dealer(&layout.grid)
            .redeal(&own, |rank| self.layout.part_of(rank), |rank| layout.part_of(rank))?
            .full()
    }
}

fn dealer(grid: &Grid) -> Dealer<'_> {
    Dealer {
        grid,
        location: [Center; 3],
        label: label(("Poisson", grid.is_split().then(|| grid.digest()))),
    }
}

/// The `fold` of every rank's `values`, with the same bits on all.
pub fn total(grid: &Grid, fold: Fold, values: &Array) -> Result<Array> {
    total_along(grid, fold, [true; 3], values)?.try_reshape([0; 0])
}

/// The same along some `axes`, which include `x` and `y`.
pub fn total_along(grid: &Grid, fold: Fold, axes: [bool; 3], values: &Array) -> Result<Array> {
    let region = Axis::ALL.map(|axis| 0..values.shape()[axis as usize] as isize);
    Ok(dealer(grid)
        .fold_by_parts(
            fold,
            axes,
            &Patch { array: values.clone(), region: region.clone() },
            &region,
        )?
        .array)
}
