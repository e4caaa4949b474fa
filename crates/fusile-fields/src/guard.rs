//! Tests of indices, which let a stencil narrow near a wall.
//!
//! In `test.choose(wide, narrow)`, each branch is needed only where it can be chosen. Bounds inference
//! learns that here, so the wide one may reach beyond a wall from points that never use it.

use crate::elementwise::Logic;
use crate::field::Kind;
use crate::location::with;
use crate::region::{self, Region, WHOLE};
use crate::{Axis, Field, Grid, Location};
use std::ops::Range;

/// A test that nests deeper than this is taken to say nothing, so that the stack is safe.
const DEEPEST: usize = 16;

impl Field {
    /// Whether the index along `axis` of each point at `location` is one of `indices`. Where such tests, alone
    /// or joined by `&`, `|` and `!`, rule out a branch of [`choose`](Self::choose), it is not read.
    ///
    /// ```
    /// use fusile::array;
    /// use fusile_fields::{Axis::X, Center, Dimension, Field, Grid};
    ///
    /// let grid = Grid::rectilinear([Dimension::bounded(4, 0.0..4.0), Dimension::flat(), Dimension::flat()])?;
    /// let c = Field::new(&grid, [Center; 3], array![1.0, 2.0, 4.0, 8.0])?;
    /// let has_room = Field::index_within(&grid, [Center; 3], X, 2..4);
    /// let lagged = has_room.choose(c.shifted([-2, 0, 0], [Center; 3])?, &c);
    /// assert_eq!(lagged.values()?.to_vec::<f64>(), [1.0, 2.0, 1.0, 2.0]);
    /// # Ok::<(), fusile::Error>(())
    /// ```
    pub fn index_within(
        grid: &Grid,
        location: [Location; 3],
        axis: Axis,
        indices: Range<isize>,
    ) -> Field {
        Field::node(Kind::Within(axis, indices), grid, location, WHOLE, Vec::new())
    }

    pub(crate) fn is_within(&self, axis: Axis, indices: Range<isize>) -> Field {
        Field::index_within(self.grid(), self.location(), axis, indices)
    }

    /// A box that has every point of `region` at which it may be `truth`, unless there is none.
    pub(crate) fn possible(&self, truth: bool, region: &Region) -> Option<Region> {
        self.narrow(truth, region.clone(), DEEPEST)
    }

    fn narrow(&self, truth: bool, region: Region, depth: usize) -> Option<Region> {
        let operand =
            |at: usize, truth, region| self.0.operands[at].narrow(truth, region, depth - 1);
        let logic = match &self.0.kind {
            Kind::Within(axis, span) if self.varies(*axis) => {
                let part = |span| {
                    let span = region::overlap(&region[*axis], &span);
                    (!span.is_empty()).then(|| with(region.clone(), *axis, span))
                };
                return match truth {
                    true => part(span.clone()),
                    false => either(part(isize::MIN..span.start), part(span.end..isize::MAX)),
                };
            }
            Kind::Apply { operation, .. } if depth > 0 => operation.logic(),
            _ => None,
        };
        match (logic, truth) {
            (Some(Logic::Not), _) => operand(0, !truth, region),
            (Some(Logic::And), true) | (Some(Logic::Or), false) => {
                operand(1, truth, operand(0, truth, region)?)
            }
            (Some(Logic::And | Logic::Or), _) => {
                either(operand(0, truth, region.clone()), operand(1, truth, region))
            }
            _ => Some(region),
        }
    }
}

fn either(a: Option<Region>, b: Option<Region>) -> Option<Region> {
    a.into_iter().chain(b).reduce(|a, b| region::around(&a, &b))
}
