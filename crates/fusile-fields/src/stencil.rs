//! Reading a field at other points than one's own: differences, interpolation, shifts and windows.

use crate::field::Kind;
use crate::location::with;
use crate::region::{self, Patch, Region, Span, Window};
use crate::{Axis, Field, Location};
use fusile::{Array, Result};
use std::ops::Range;

/// No grid has more cells, so no sum of a few indices overflows.
const FARTHEST: usize = i32::MAX as usize;

impl Field {
    /// The derivative along `axis`, which lies between this field's points.
    pub fn derivative(&self, axis: Axis) -> Result<Field> {
        self.subtract_neighbours(axis, true)
    }

    /// The differences of neighbours along `axis`, which lie between them.
    pub fn difference(&self, axis: Axis) -> Result<Field> {
        self.subtract_neighbours(axis, false)
    }

    /// Its values at `location`: along each axis where that differs, the mean of two neighbours.
    /// Unlike [`at`](Self::at), it leaves the expression's inside alone.
    pub fn interpolate(&self, location: [Location; 3]) -> Result<Field> {
        self.check_not_reduced(location)?;
        let window = self.window_at(location)?;
        Ok(self.then(Kind::Interpolate { is_pinned: true }, location, window))
    }

    /// The part of it with these whole-grid `indices` along `axis`, which may reach into the halo.
    /// A window on a stored field shares its storage.
    pub fn window(&self, axis: Axis, indices: Range<isize>) -> Result<Field> {
        self.check_indices("window", axis, &indices)?;
        Ok(self.then(
            Kind::Window,
            self.location(),
            with(self.0.window.clone(), axis, Some(indices)),
        ))
    }

    /// Its values at one `index` along `axis`, which is then reduced.
    pub fn section(&self, axis: Axis, index: isize) -> Result<Field> {
        self.check_indices("section", axis, &(index..index.saturating_add(1)))?;
        let location = with(self.location(), axis, Location::Reduced);
        Ok(self.then(Kind::Section(axis, index), location, self.0.window.clone()))
    }

    /// The field at `location` whose value at `[i, j, k]` is this one's at `[i, j, k] + offsets`.
    /// Nothing is interpolated, so any stencil can be written with these.
    ///
    /// ```
    /// use fusile::array;
    /// use fusile_fields::{Center, Dimension, Face, Field, Grid};
    ///
    /// let grid = Grid::rectilinear([Dimension::periodic(3, 0.0..3.0), Dimension::flat(), Dimension::flat()])?;
    /// let c = Field::new(&grid, [Center; 3], array![1.0, 2.0, 4.0])?;
    /// let u = Field::new(&grid, [Face, Center, Center], array![1.0, -1.0, 1.0])?;
    /// let cell = |i| c.shifted([i, 0, 0], u.location());
    /// let upwind = u.greater(0).choose(cell(-1)?, cell(0)?);
    /// assert_eq!(upwind.values()?.to_vec::<f64>(), [4.0, 2.0, 2.0]);
    /// # Ok::<(), fusile::Error>(())
    /// ```
    pub fn shifted(&self, offsets: [isize; 3], location: [Location; 3]) -> Result<Field> {
        self.check_not_reduced(location)?;
        if offsets.iter().any(|offset| offset.unsigned_abs() > FARTHEST) {
            fail!(Index, "shifted: the offsets {offsets:?} reach farther than any grid");
        }
        let window = Axis::ALL
            .map(|axis| Some(region::moved(self.0.window[axis].as_ref()?, -offsets[axis])));
        Ok(self.then(Kind::Shift(offsets), location, window))
    }

    /// It, interpolated along the axes where both it and `location` have a place.
    pub(crate) fn toward(&self, location: [Location; 3]) -> Result<Field> {
        let location = Axis::ALL.map(|axis| match self.location()[axis] {
            Location::Reduced => Location::Reduced,
            own => location[axis].or(own),
        });
        if location == self.location() {
            return Ok(self.clone());
        }
        Ok(self.then(Kind::Interpolate { is_pinned: false }, location, self.window_at(location)?))
    }

    fn subtract_neighbours(&self, axis: Axis, is_derivative: bool) -> Result<Field> {
        let location = with(self.location(), axis, self.location()[axis].flipped());
        Ok(self.then(Kind::Difference { axis, is_derivative }, location, self.window_at(location)?))
    }

    /// The axes along which points at `location` lie between its own.
    fn staggered(&self, location: [Location; 3]) -> impl Iterator<Item = Axis> {
        Axis::ALL
            .into_iter()
            .filter(move |&axis| self.varies(axis) && self.location()[axis] != location[axis])
    }

    /// The points at `location` whose neighbours are all in its window.
    fn window_at(&self, location: [Location; 3]) -> Result<Window> {
        let mut window = self.0.window.clone();
        for axis in self.staggered(location) {
            let Some(span) = &mut window[axis] else { continue };
            if span.len() < 2 {
                fail!(
                    Index,
                    "the window {span:?} along {axis} of {} has no two neighbours",
                    self.title()
                );
            }
            *span = region::moved(&(span.start..span.end - 1), -location[axis].below());
        }
        Ok(window)
    }

    /// Its points that lie around those of `region` at `location`.
    pub(crate) fn around(&self, location: [Location; 3], region: &Region) -> Region {
        let mut around = region.clone();
        for axis in self.staggered(location) {
            let Span { start, end } = region[axis];
            around[axis] = region::moved(&(start..end + 1), location[axis].below());
        }
        around
    }

    fn check_not_reduced(&self, location: [Location; 3]) -> Result<()> {
        match self.staggered(location).find(|&axis| location[axis] == Location::Reduced) {
            Some(axis) => fail!(
                Value,
                "{} varies along {axis}, so it needs a location there. Average it, or take a section.",
                self.title()
            ),
            None => Ok(()),
        }
    }

    pub(crate) fn check_indices(&self, operation: &str, axis: Axis, indices: &Span) -> Result<()> {
        // One lap of a periodic axis is as far as a halo can be of use.
        let cells = self.grid()[axis].cells() as isize;
        let reach = if self.varies(axis) { -cells..2 * cells + 1 } else { 0..1 };
        let limits = self.0.window[axis].as_ref().unwrap_or(&reach);
        if indices.is_empty() || !region::covers(limits, indices) {
            fail!(
                Index,
                "{operation}: {indices:?} along {axis} must be a part of {limits:?}, and not an empty one"
            );
        }
        Ok(())
    }
}

/// The two overlapping runs of `patch` that are one point shorter along `axis`.
fn neighbours(patch: &Patch, axis: Axis) -> [Patch; 2] {
    let Span { start, end } = patch.region[axis];
    [start..end - 1, start + 1..end].map(|span| patch.along(axis, span))
}

/// The values of `field`, an interpolation, given those [around](Field::around) it.
pub(crate) fn interpolate(field: &Field, mut patch: Patch) -> Result<Array> {
    let mut axes: Vec<Axis> = field.0.operands[0].staggered(field.location()).collect();
    match axes.len() {
        0 => return Ok(patch.array),
        // This is the order in which Oceananigans rounds.
        3 => axes.reverse(),
        _ => {}
    }
    patch.array = patch.array.astype(field.grid().dtype());
    for &axis in &axes {
        let [low, high] = neighbours(&patch, axis);
        patch = Patch { array: low.array.try_add(high.array)?, ..low };
    }
    patch.array.try_mul(0.5f64.powi(axes.len() as i32))
}

pub(crate) fn difference(field: &Field, axis: Axis, mut patch: Patch) -> Result<Array> {
    patch.array = patch.array.astype(field.grid().dtype());
    let [low, high] = neighbours(&patch, axis);
    high.array.try_sub(low.array)
}
