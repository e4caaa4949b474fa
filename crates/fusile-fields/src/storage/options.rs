//! A stored field's name, conditions and window.

use crate::boundary::{Condition, Side};
use crate::region::Window;
use crate::{Axis, Field, Location, Shore, Topology};
use fusile::Result;
use std::ops::Range;

/// What a stored field has besides its values.
///
/// ```
/// use fusile_fields::{Axis::Z, Condition, Options, Side};
///
/// let heated = Options::named("temperature")
///     .wall(Z, Side::Low, Condition::value(1.0))
///     .wall(Z, Side::High, Condition::flux(0.01));
/// ```
#[derive(Clone, Default)]
pub struct Options {
    pub(super) name: Option<String>,
    pub(super) walls: [[Option<Condition>; 2]; 3],
    pub(super) shores: [Option<Condition>; 2],
    window: Window,
}

impl Options {
    /// With a name, which errors use.
    pub fn named(name: &str) -> Options {
        Options { name: Some(name.into()), ..Options::default() }
    }

    /// With `condition` at one wall of `axis`.
    pub fn wall(mut self, axis: Axis, side: Side, condition: Condition) -> Options {
        self.walls[axis][side as usize] = Some(condition);
        self
    }

    /// With `condition` at both walls of `axis`.
    pub fn walls(self, axis: Axis, condition: Condition) -> Options {
        self.wall(axis, Side::Low, condition.clone()).wall(axis, Side::High, condition)
    }

    /// With `condition` where the water meets land. The floor and the lower wall of [`Axis::Z`] are both the
    /// bottom, so each takes the other's condition if it is given none.
    pub fn shore(mut self, shore: Shore, condition: Condition) -> Options {
        self.shores[shore as usize] = Some(condition);
        self
    }

    /// With only the points at these whole-grid `indices` along `axis`.
    pub fn window(mut self, axis: Axis, indices: Range<isize>) -> Options {
        self.window[axis] = Some(indices);
        self
    }

    /// It, with one condition for all of the bottom of a field that is `like` this, unless it has two.
    pub(super) fn with_one_bottom(mut self, like: &Field) -> Options {
        let (floor, wall) = (&mut self.shores[Shore::Floor as usize], &mut self.walls[Axis::Z][0]);
        let has_wall = like.grid()[Axis::Z].topology() == Topology::Bounded;
        if has_wall
            && like.location()[Axis::Z] == Location::Center
            && like.0.window[Axis::Z].is_none()
        {
            (*floor, *wall) = (floor.clone().or(wall.clone()), wall.clone().or(floor.clone()));
        }
        self
    }

    pub(super) fn crop(&self, field: &Field) -> Result<Field> {
        Axis::ALL.into_iter().try_fold(field.clone(), |field, axis| match &self.window[axis] {
            Some(indices) => field.window(axis, indices.clone()),
            None => Ok(field),
        })
    }
}
