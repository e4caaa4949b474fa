//! Folds and running sums along axes, with the same bits however a grid is split.
//!
//! An array's own sum groups its terms by the array's size, which for a rank's part is not the whole grid's. Here an axis
//! is cut into blocks at fixed indices, each block is added up in turn, and so on with the blocks' sums. A block that
//! straddles a border goes to the rank that has its first term.

use crate::deal::Dealer;
use crate::location::with;
use crate::region::{self, Patch, Region, Span};
use crate::{Axis, Location};
use fusile::internal::{running_sum_in_turn, sum_in_turn};
use fusile::{Array, Result, keepdims};

/// The terms in a block of a sum. More would round worse, and send more.
const SUM_BLOCK: isize = 32;

/// The factors in a block of a product. So few are multiplied in turn in an array of any size.
const PRODUCT_BLOCK: isize = 8;

#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Fold {
    Sum,
    /// The sum of the cells' sizes on a grid with no land, which each rank works out alone from its short tables.
    Size,
    Prod,
    Min,
    Max,
    All,
    Any,
}

impl Fold {
    /// The term that changes nothing.
    pub fn neutral(self) -> f64 {
        match self {
            Fold::Sum | Fold::Size | Fold::Any => 0.0,
            Fold::Prod | Fold::All => 1.0,
            Fold::Min => f64::INFINITY,
            Fold::Max => f64::NEG_INFINITY,
        }
    }

    /// That of an array, in whichever order suits its size.
    fn of(self, values: &Array, axes: [bool; 3]) -> Result<Array> {
        let axes = keepdims(Vec::from_iter((0..3).filter(|&axis| axes[axis])));
        match self {
            Fold::Sum | Fold::Size => values.try_sum(axes),
            Fold::Prod => values.try_prod(axes),
            Fold::Min => values.try_min(axes),
            Fold::Max => values.try_max(axes),
            Fold::All => values.try_all(axes),
            Fold::Any => values.try_any(axes),
        }
    }

    /// That of each whole block along `axis`, and then of what is left.
    fn of_blocks(self, terms: &Patch, axis: Axis, block: isize) -> Result<Array> {
        let Span { start, end } = terms.region[axis];
        let cut = end - (end - start) % block;
        let folds = [(start..cut, block), (cut..end, end - cut)]
            .into_iter()
            .filter(|x| !x.0.is_empty())
            .map(|(span, len)| {
                let (part, at) = (terms.along(axis, span), axis as usize);
                let mut shape = region::shape(&part.region).to_vec();
                shape.splice(at..=at, [shape[at] / len as usize, len as usize]);
                let blocks = part.full()?.try_reshape(&shape[..])?;
                if self == Fold::Prod {
                    blocks.try_prod(at + 1)
                } else {
                    Ok(sum_in_turn(&blocks, at + 1))
                }
            });
        match &folds.collect::<Result<Vec<_>>>()?[..] {
            [] => terms.full(),
            folds => fusile::try_concat(folds, axis as isize),
        }
    }
}

impl Dealer<'_> {
    /// The `fold` along `axes` of the values over `all`, given this rank's `terms`.
    pub fn fold(
        mut self,
        fold: Fold,
        axes: [bool; 3],
        mut terms: Patch,
        all: &Region,
    ) -> Result<Patch> {
        terms.array = terms.array.astype(self.grid.dtype());
        if !matches!(fold, Fold::Sum | Fold::Size | Fold::Prod) {
            return self.fold_by_parts(fold, axes, &terms, all);
        }
        let mut all = all.clone();
        for axis in Axis::ALL.into_iter().filter(|&axis| axes[axis]) {
            let is_uniform = terms.array.shape().get(axis as usize).is_none_or(|&len| len == 1);
            terms = match fold {
                Fold::Size if is_uniform => Patch {
                    array: terms.array.try_mul(all[axis].len() as f64)?,
                    region: with(terms.region, axis, 0..1),
                },
                Fold::Size => self.reduced(axis).fold_by_blocks(fold, axis, terms, &all)?,
                _ => self.fold_by_blocks(fold, axis, terms, &all)?,
            };
            (self, all[axis]) = (self.reduced(axis), 0..1);
        }
        Ok(terms)
    }

    /// The same, by folding each rank's part first. So the bits of a sum depend on the split.
    pub fn fold_by_parts(
        mut self,
        fold: Fold,
        axes: [bool; 3],
        terms: &Patch,
        all: &Region,
    ) -> Result<Patch> {
        let folded = |region: &Region| {
            Axis::ALL.map(|axis| if axes[axis] { 0..1 } else { region[axis].clone() })
        };
        let (region, all) = (folded(&terms.region), folded(all));
        let values = match region::is_empty(&terms.region) {
            true => {
                Patch { array: self.grid.scalar(fold.neutral()), region: region.clone() }.full()?
            }
            false => terms.full()?,
        };
        let mut array = fold.of(&values, axes)?;
        let axes_of_ranks =
            Vec::from_iter(Axis::ALL.into_iter().filter(|&k| axes[k] && self.divides(k)));
        // Each rank has its own partial result, as one point of an axis that has one for each.
        let (grid, mut places) = (self.grid, axes_of_ranks.clone());
        for axis in axes_of_ranks {
            let held = |rank| {
                let place = |axis| grid.place(rank, axis) as isize;
                let others = Axis::ALL
                    .map(|k| if axes[k] { 0..1 } else { self.part_of(rank, &all)[k].clone() });
                places
                    .iter()
                    .fold(others, |region, &axis| with(region, axis, place(axis)..place(axis) + 1))
            };
            let wanted = |rank| with(held(rank), axis, 0..grid.ranks_along(axis) as isize);
            let partials =
                self.redeal(&Patch { array, region: held(grid.rank()) }, held, wanted)?;
            array = fold.of(&partials.full()?, with([false; 3], axis, true))?;
            places.remove(0);
            self = self.reduced(axis);
        }
        Ok(Patch { array, region })
    }

    fn fold_by_blocks(
        self,
        fold: Fold,
        axis: Axis,
        mut terms: Patch,
        all: &Region,
    ) -> Result<Patch> {
        let (grid, block) = (self.grid, if fold == Fold::Prod { PRODUCT_BLOCK } else { SUM_BLOCK });
        let from_zero = |span: &Span| region::moved(span, -all[axis].start);
        let (mut len, mut spans) = (
            all[axis].len() as isize,
            Vec::from_iter(grid.spans(axis, &all[axis]).iter().map(from_zero)),
        );
        terms.region[axis] = from_zero(&terms.region[axis]);
        let blocks_before = |index: isize| (index + block - 1) / block;
        while len > 1 {
            if self.divides(axis) {
                let box_of = |rank, span| with(self.part_of(rank, all), axis, span);
                let held = |rank| box_of(rank, spans[grid.place(rank, axis)].clone());
                let edge = |index| len.min(block * blocks_before(index));
                // All need the last sum, so all take the last block.
                let wanted = |rank| match &spans[grid.place(rank, axis)] {
                    _ if len <= block => box_of(rank, 0..len),
                    span => box_of(rank, edge(span.start)..edge(span.end)),
                };
                terms = self.redeal(&terms, held, wanted)?;
            }
            let blocks = |span: &Span| blocks_before(span.start)..blocks_before(span.end);
            let array = fold.of_blocks(&terms, axis, block)?;
            terms = Patch {
                array,
                region: with(terms.region.clone(), axis, blocks(&terms.region[axis])),
            };
            (len, spans) = (blocks_before(len), spans.iter().map(blocks).collect());
        }
        match all[axis].len() {
            1 => self.section(
                axis,
                Patch { region: with(terms.region, axis, self.part(all)[axis].clone()), ..terms },
                all,
            ),
            _ => Ok(terms),
        }
    }

    /// The values over `all`, which has one point along `axis`, for every rank along that.
    pub fn section(self, axis: Axis, mut values: Patch, all: &Region) -> Result<Patch> {
        if self.divides(axis) {
            values = self.fetch(&values, all, |rank| {
                with(self.part_of(rank, all), axis, all[axis].clone())
            })?;
        }
        Ok(Patch { region: with(values.region, axis, 0..1), ..values })
    }

    /// What `work` makes of whole lines along `axis`, given this rank's part of the `terms` over `all`. It gives
    /// lines over `results`, of which this rank gets its part.
    pub fn on_lines(
        self,
        axis: Axis,
        (terms, all): (&Patch, &Region),
        results: &Span,
        work: impl FnOnce(&Patch) -> Result<Array>,
    ) -> Result<Patch> {
        let of_results = |region: Region| with(region, axis, results.clone());
        if !self.divides(axis) {
            return Ok(Patch { array: work(terms)?, region: of_results(terms.region.clone()) });
        }
        // The ranks along the axis share out their lines.
        let lines = |rank| {
            let (mut part, ranks) = (self.part_of(rank, all), self.grid.ranks_along(axis));
            let across = if part[Axis::Z].len() >= ranks { Axis::Z } else { axis.across() };
            part[across] = region::nth_of(&part[across], self.grid.place(rank, axis), ranks);
            with(part, axis, all[axis].clone())
        };
        let own = self.fetch(terms, all, lines)?;
        let done = Patch { array: work(&own)?, region: of_results(own.region) };
        self.redeal(
            &done,
            |rank| of_results(lines(rank)),
            |rank| self.part_of(rank, &of_results(all.clone())),
        )
    }

    fn reduced(self, axis: Axis) -> Self {
        Dealer { location: with(self.location, axis, Location::Reduced), ..self }
    }
}

/// The sums of `terms` along `axis`: of none, of one and so on, from the first or else from the last.
pub(crate) fn running_sums(terms: &Patch, axis: Axis, is_reversed: bool) -> Result<Array> {
    let turned = |x: Array| if is_reversed { x.try_flip(axis as isize) } else { Ok(x) };
    let sums = running_sum_in_turn(&turned(terms.full()?)?, axis as usize);
    turned(sums.try_pad(&with([(0, 0); 3], axis, (1, 0)), fusile::Padding::Constant(0.into()))?)
}
