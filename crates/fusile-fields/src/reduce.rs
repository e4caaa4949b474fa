//! Statistics and integrals along axes. Their results are expressions like any other.

use crate::field::Kind;
use crate::fold::{Fold, running_sums};
use crate::grid::Measure;
use crate::location::with;
use crate::region::{self, Patch, Region, Span};
use crate::{Axis, Field, Location, Operand, Operation, Topology};
use fusile::Result;
use std::ops::RangeFull;

/// What a reduction makes of its points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Statistic {
    /// The sum of each value times the length, area or volume that its point has in the water.
    Integral,
    /// The integral, over that of 1. It is NaN if there are no points.
    Average,
    /// The plain sum.
    Sum,
    /// The plain mean.
    Mean,
    /// The product.
    Prod,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Whether all are true.
    All,
    /// Whether any is true.
    Any,
}

/// The points that a reduction takes: those along an [`Axis`], an array of axes, or `..` for all,
/// and perhaps [only](Self::only) some of them.
#[derive(Clone)]
pub struct Over {
    axes: [bool; 3],
    condition: Option<Operand>,
    fill: Option<f64>,
}

impl Over {
    /// Only the points where `condition` is true. If it is at another location, as a land mask is
    /// for a velocity, it must be true on all sides of a point.
    pub fn only(self, condition: impl Into<Operand>) -> Over {
        Over { condition: Some(condition.into()), ..self }
    }

    /// With `fill` as the term of each point that the condition leaves out.
    pub fn otherwise(self, fill: f64) -> Over {
        Over { fill: Some(fill), ..self }
    }
}

impl From<&[Axis]> for Over {
    fn from(axes: &[Axis]) -> Over {
        Over { axes: Axis::ALL.map(|axis| axes.contains(&axis)), condition: None, fill: None }
    }
}

impl<const N: usize> From<[Axis; N]> for Over {
    fn from(axes: [Axis; N]) -> Over {
        axes[..].into()
    }
}

impl From<Axis> for Over {
    fn from(axis: Axis) -> Over {
        [axis].into()
    }
}

impl From<RangeFull> for Over {
    fn from(_: RangeFull) -> Over {
        Axis::ALL.into()
    }
}

impl Field {
    /// The [`Statistic::Integral`].
    pub fn integral(&self, over: impl Into<Over>) -> Result<Field> {
        self.reduce(Statistic::Integral, over)
    }

    /// The [`Statistic::Average`].
    pub fn average(&self, over: impl Into<Over>) -> Result<Field> {
        self.reduce(Statistic::Average, over)
    }

    /// A statistic along some axes, which become [`Reduced`](crate::Reduced). Land is left out.
    pub fn reduce(&self, statistic: Statistic, over: impl Into<Over>) -> Result<Field> {
        use Statistic::*;
        let over = over.into();
        let axes =
            Axis::ALL.map(|axis| over.axes[axis] && self.location()[axis] != Location::Reduced);
        let fold = match statistic {
            Integral | Average | Sum | Mean => Fold::Sum,
            Prod => Fold::Prod,
            Min => Fold::Min,
            Max => Fold::Max,
            All => Fold::All,
            Any => Fold::Any,
        };
        let neutral = fold.neutral();
        let selected = self.selection(over.condition)?;
        let is_wet = self.grid().has_land().then(|| self.touches_water());
        let total = |terms: &Field, fill: f64| {
            let terms = terms.masked(selected.as_ref(), fill)?.masked(is_wet.as_ref(), neutral)?;
            let is_size = fold == Fold::Sum && matches!(terms.0.kind, Kind::Measure(_));
            let fold = if is_size { Fold::Size } else { fold };
            let location =
                Axis::ALL.map(|k| if axes[k] { Location::Reduced } else { self.location()[k] });
            Ok::<_, fusile::Error>(terms.then(
                Kind::Fold(fold, axes),
                location,
                terms.0.window.clone(),
            ))
        };

        let is_weighted = matches!(statistic, Integral | Average);
        let weight =
            self.measure(Measure { axes: axes.map(|x| x && is_weighted), is_clipped: true });
        let terms = if is_weighted { self * &weight } else { self.clone() };
        let result = total(&terms, over.fill.unwrap_or(neutral))?;
        if !matches!(statistic, Average | Mean) {
            return Ok(result);
        }
        Operation::DIVIDE.apply([&result, &total(&weight, 0.0)?])?.interpolate(result.location())
    }

    /// The plain sum of its products with `other`.
    pub fn dot(&self, other: &Field) -> Result<Field> {
        Operation::MULTIPLY.apply([self, other])?.reduce(Statistic::Sum, ..)
    }

    /// The square root of the plain sum of its squares.
    pub fn norm(&self) -> Result<Field> {
        Ok(self.dot(self)?.sqrt())
    }

    /// The integral along one bounded axis up to each point between this field's own, from the
    /// first such point, or down from the last if it is `reversed`.
    pub fn cumulative_integral(&self, over: impl Into<Over>, reversed: bool) -> Result<Field> {
        let Over { axes, condition, fill } = over.into();
        let [axis] = Axis::ALL.into_iter().filter(|&axis| axes[axis]).collect::<Vec<_>>()[..]
        else {
            fail!(Value, "cumulative_integral: takes exactly one axis");
        };
        if self.grid()[axis].topology() != Topology::Bounded || !self.varies(axis) {
            fail!(
                Value,
                "cumulative_integral: needs a bounded axis that the field has a location on, and \
                 {axis} is not one"
            );
        }
        let terms = self * self.measure(Measure { axes, is_clipped: false });
        let terms = terms.masked(self.selection(condition)?.as_ref(), fill.unwrap_or(0.0))?;
        // A face on a shore is not between two centres, just as one on a wall is not.
        let is_face = self.location()[axis] == Location::Face;
        let counts = || if is_face { self.is_open() } else { self.touches_water() };
        let terms = terms.masked(self.grid().has_land().then(counts).as_ref(), 0.0)?;
        let location = with(self.location(), axis, self.location()[axis].flipped());
        let mut window = terms.0.window.clone();
        if let Some(span) = &mut window[axis] {
            *span = region::moved(&(span.start..span.end + 1), self.location()[axis].below());
        }
        Ok(terms.then(Kind::Cumulate { axis, is_reversed: reversed }, location, window))
    }

    fn masked(&self, selected: Option<&Field>, fill: f64) -> Result<Field> {
        match selected {
            Some(selected) => {
                Operation::WHERE.apply([selected.into(), self.into(), Operand::from(fill)])
            }
            None => Ok(self.clone()),
        }
    }

    /// The size of each point's whole cell along those of these `axes` where it has a location.
    pub(crate) fn measure_along(&self, axes: [bool; 3]) -> Field {
        let axes = Axis::ALL.map(|axis| axes[axis] && self.location()[axis] != Location::Reduced);
        self.measure(Measure { axes, is_clipped: false })
    }

    fn measure(&self, measure: Measure) -> Field {
        self.beside(Kind::Measure(measure), Vec::new())
    }

    /// Whether `condition` holds at each of its points.
    fn selection(&self, condition: Option<Operand>) -> Result<Option<Field>> {
        let Some(condition) = condition else { return Ok(None) };
        let condition = condition.place(self.grid(), self.location(), &self.0.window)?;
        condition.check_grid("condition", self.grid())?;
        let is_there = Axis::ALL
            .map(|k| !condition.varies(k) || condition.location()[k] == self.location()[k]);
        let selected = if is_there == [true; 3] {
            condition
        } else {
            (!condition).interpolate(self.location())?.equal(0)
        };
        selected.shifted([0; 3], self.location()).map(Some)
    }
}

/// The points of `field`, a cumulative integral along `axis`, from where it is zero to all of `wanted`.
fn run(field: &Field, axis: Axis, wanted: &Region) -> Span {
    region::hull(&field.indices()[axis], &wanted[axis])
}

/// The terms that `wanted` of that field needs: those between the points of its run.
pub(crate) fn cumulated(field: &Field, axis: Axis, wanted: &Region) -> Region {
    let (run, terms) = (run(field, axis, wanted), field.0.operands[0].location()[axis]);
    with(wanted.clone(), axis, region::moved(&(run.start..run.end - 1), -terms.below()))
}

pub(crate) fn cumulate(
    field: &Field,
    axis: Axis,
    is_reversed: bool,
    wanted: &Region,
    terms: &Patch,
) -> Result<Patch> {
    let (run, own) = (run(field, axis, wanted), field.indices()[axis].clone());
    let (zero, first) =
        if is_reversed { (own.end - 1, run.end - 1) } else { (own.start, run.start) };
    let sums = |terms: &Patch| {
        let sums = Patch {
            array: running_sums(terms, axis, is_reversed)?,
            region: with(terms.region.clone(), axis, run.clone()),
        };
        let there = sums.along(axis, wanted[axis].clone()).array;
        if zero == first {
            Ok(there)
        } else {
            there.try_sub(sums.along(axis, zero..zero + 1).array)
        }
    };
    field.dealer().on_lines(axis, (terms, &cumulated(field, axis, wanted)), &wanted[axis], sums)
}
