//! The value of a field between two of its points, from the means of the cells around.
//!
//! Every stencil is written as a correction to the point just upwind, in the differences of neighbours. So a
//! constant stays exactly constant. The coefficients are those for equal cells.

use crate::grid::chart::Chart;
use crate::location::with;
use crate::region::{self, Patch, Region};
use crate::{Axis, Center, Face, Field, Metric, Topology};
use fusile::{Array, Padding, Result, try_where};

/// Adding this changes no bit, so a point far from any wall has the value that it has on a grid with none.
const NOTHING: f64 = -0.0;

/// How [advection](crate::advection) finds the value that crosses a face. Where a wall or land leaves no room
/// for its stencil, its order drops by two at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scheme {
    family: Family,
    /// How many points it may read on each side.
    reach: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Family {
    Centered,
    Upwind,
    Weno,
}

impl Scheme {
    /// A symmetric one of order 2 or 4, which damps nothing and so makes ripples at a front.
    pub fn centered(order: usize) -> Result<Scheme> {
        Scheme::new(Family::Centered, order, &[2, 4])
    }

    /// One of order 1, 3 or 5 that leans upwind, and damps the shortest waves.
    pub fn upwind(order: usize) -> Result<Scheme> {
        Scheme::new(Family::Upwind, order, &[1, 3, 5])
    }

    /// WENO-Z of order 3, 5 or 7, which is upwind where the field is smooth and does not read across a front.
    pub fn weno(order: usize) -> Result<Scheme> {
        Scheme::new(Family::Weno, order, &[3, 5, 7])
    }

    fn new(family: Family, order: usize, orders: &[usize]) -> Result<Scheme> {
        if !orders.contains(&order) {
            fail!(Value, "{family:?} advection has the orders {orders:?}, and not {order}");
        }
        Ok(Scheme { family, reach: order.div_ceil(2) })
    }

    /// What it adds to the point just upwind, given the `2 * reach - 1` differences in the direction of the flow.
    fn correction(self, differences: &[Array]) -> Result<Option<Array>> {
        let (weights, divisor): (&[i32], _) = match (self.family, self.reach) {
            (Family::Centered, 1) => (&[1], 2.0),
            (Family::Centered, _) => (&[1, 6, -1], 12.0),
            (_, 1) => return Ok(None),
            (Family::Upwind, 2) => (&[1, 2], 6.0),
            (Family::Upwind, _) => (&[-2, 11, 24, -3], 60.0),
            (Family::Weno, _) => return super::weno::correction(differences).map(Some),
        };
        combination(weights, differences)?.try_mul(1.0 / divisor).map(Some)
    }
}

/// The sum of the first `terms`, each times its weight.
pub(super) fn combination(weights: &[i32], terms: &[Array]) -> Result<Array> {
    let mut sum: Option<Array> = None;
    for (&weight, term) in weights.iter().zip(terms).filter(|(weight, _)| **weight != 0) {
        sum = Some(match (sum, weight) {
            (None, 1) => term.clone(),
            (None, _) => term.try_mul(weight)?,
            (Some(sum), 1) => sum.try_add(term)?,
            (Some(sum), -1) => sum.try_sub(term)?,
            (Some(sum), _) => sum.try_add(term.try_mul(weight)?)?,
        });
    }
    Ok(sum.expect("some weight is not zero"))
}

/// A scheme along one axis, as a node whose operands are the field and the flow between its points.
pub(crate) struct Reconstruction {
    pub scheme: Scheme,
    pub axis: Axis,
}

impl Reconstruction {
    /// The points of `field` that the widest stencil would read.
    pub fn widest(&self, field: &Field, region: &Region) -> Region {
        let (span, reach) = (&region[self.axis], self.scheme.reach as isize);
        let below = field.location()[self.axis].flipped().below();
        let span = region::moved(&(span.start + 1 - reach..span.end + reach), below);
        field.seen_from(&with(region.clone(), self.axis, span))
    }

    pub fn reads(&self, operands: &[Field], region: &Region) -> Vec<Option<Region>> {
        let (field, axis) = (&operands[0], self.axis);
        let mut read = self.widest(field, region);
        if field.grid()[axis].topology() == Topology::Bounded {
            let (own, ghosts) =
                (field.interior(axis), isize::from(field.location()[axis] == Center));
            read[axis] = region::overlap(&read[axis], &(own.start - ghosts..own.end + ghosts));
        }
        vec![Some(read), Some(operands[1].seen_from(region))]
    }

    pub fn record(&self, field: &Field, region: &Region, operands: Vec<Patch>) -> Result<Array> {
        let [mut values, flow] = <[Patch; 2]>::try_from(operands).ok().expect("it has two");
        let (axis, Scheme { family, reach }) = (self.axis, self.scheme);
        values.array = values.array.astype(field.grid().dtype());
        let widest = self.widest(field, region);
        let values = values.padded(&widest, [Padding::Edge; 3])?;
        let first = widest[axis].start..widest[axis].start + region[axis].len() as isize;
        let point = |at: usize| values.along(axis, region::moved(&first, at as isize)).array;

        let is_forward = flow.array.try_greater(0)?;
        let along_flow = |at: usize| match family {
            Family::Centered => Ok(point(at)),
            _ => try_where(&is_forward, point(at), point(2 * reach - 1 - at)),
        };
        let points = (0..2 * reach).map(along_flow).collect::<Result<Vec<_>>>()?;
        let differences = points.windows(2).map(|pair| pair[1].try_sub(&pair[0]));
        let differences = differences.collect::<Result<Vec<_>>>()?;
        let of_reach = |own: usize| {
            Scheme { family, reach: own }.correction(&differences[reach - own..reach + own - 1])
        };

        let Some(room) = field.grid().chart(Chart::Reach(axis), &field.footprint(), region)? else {
            let upwind = &points[reach - 1];
            return of_reach(reach)?.map_or(Ok(upwind.clone()), |x| upwind.try_add(x));
        };
        // On a wall, what enters has the wall's value: halfway to the point beyond it.
        let mut correction = differences[reach - 1].try_mul(0.5)?;
        if family != Family::Centered {
            correction = match self.enters(field, &is_forward, region)? {
                Some(enters) => try_where(enters, correction, NOTHING)?,
                None => field.grid().scalar(NOTHING),
            };
        }
        for own in 2..=reach {
            let wider = of_reach(own)?.expect("only the first order has none");
            correction = try_where(room.array.try_greater_equal(own as u8)?, wider, correction)?;
        }
        points[reach - 1].try_add(correction)
    }

    /// Whether the flow comes in through a wall at each point of `region`, if `field` has points beyond any.
    fn enters(&self, field: &Field, is_forward: &Array, region: &Region) -> Result<Option<Array>> {
        let (grid, axis) = (field.grid(), self.axis);
        if (grid[axis].topology(), field.location()[axis]) != (Topology::Bounded, Center) {
            return Ok(None);
        }
        let face = grid.metric(Metric::Index(axis), with(field.location(), axis, Face), region)?;
        let [low, high] = [0, grid[axis].cells()].map(|wall| face.try_equal(wall as f64));
        try_where(is_forward, low?, high?).map(Some)
    }
}
