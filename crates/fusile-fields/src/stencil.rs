//! Reading a field at other points than one's own: differences, interpolation, shifts and windows.

use crate::field::Kind;
use crate::grid::chart::{Chart, DRY};
use crate::location::with;
use crate::region::{self, Patch, Region, Span, Window};
use crate::{Axis, Field, Location};
use fusile::{Array, Result, try_where};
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
        self.stencil(Kind::Interpolate { is_pinned: true }, location)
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
        self.stencil(Kind::Interpolate { is_pinned: false }, location)
    }

    fn subtract_neighbours(&self, axis: Axis, is_derivative: bool) -> Result<Field> {
        let location = with(self.location(), axis, self.location()[axis].flipped());
        self.stencil(Kind::Difference { axis, is_derivative }, location)
    }

    fn stencil(&self, kind: Kind, location: [Location; 3]) -> Result<Field> {
        let (window, mut operands) = (self.window_at(location)?, vec![self.clone()]);
        match self.staggered(location).collect::<Vec<_>>()[..] {
            _ if !self.0.has_ghosts => {}
            [axis] if location[axis] == Location::Face => operands.extend(self.ghosts(axis)),
            // An axis at a time, so that a corner has the ghost of a ghost, as it has between walls.
            [axis, _, ..] => {
                return self
                    .toward(with(self.location(), axis, location[axis]))?
                    .stencil(kind, location);
            }
            _ => {}
        }
        Ok(Field::node(kind, self.grid(), location, window, operands))
    }

    /// The axes along which points at `location` lie between its own.
    pub(crate) fn staggered(&self, location: [Location; 3]) -> impl Iterator<Item = Axis> {
        Axis::ALL
            .into_iter()
            .filter(move |&axis| self.varies(axis) && self.location()[axis] != location[axis])
    }

    /// The points at `location` whose neighbours are all in its window.
    pub(crate) fn window_at(&self, location: [Location; 3]) -> Result<Window> {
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

    pub(crate) fn check_not_reduced(&self, location: [Location; 3]) -> Result<()> {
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

/// The values of `field`, an interpolation, given its operands' [around](Field::around) it.
pub(crate) fn interpolate(field: &Field, mut operands: Vec<Patch>) -> Result<Array> {
    let (grid, source) = (field.grid(), &field.0.operands[0]);
    let mut axes: Vec<Axis> = source.staggered(field.location()).collect();
    if axes.is_empty() {
        return Ok(operands.remove(0).array);
    }
    operands.iter_mut().for_each(|patch| patch.array = patch.array.astype(grid.dtype()));
    if axes.len() == 3 {
        // This is the order in which Oceananigans rounds.
        axes.reverse();
    }
    let (mut sums, mut footprint) = (operands.remove(0), source.footprint());
    for &axis in &axes {
        let is_face = field.location()[axis] == Location::Face;
        let wetness =
            if is_face { grid.chart(Chart::Wetness, &footprint, &sums.region)? } else { None };
        let is_dry = wetness.map(|x| x.neighbours(axis).map(|x| x.array.equal(DRY)));
        let [low, high] = neighbours(&sums, axis, is_dry.as_ref(), &operands)?;
        // A face has the index of the cell above it, and a cell that of the face below.
        sums = Patch {
            array: low.try_add(high)?,
            ..sums.neighbours(axis)[usize::from(is_face)].clone()
        };
        footprint.location[axis] = field.location()[axis];
    }
    sums.array.try_mul(0.5f64.powi(axes.len() as i32))
}

/// Likewise for a difference. It is one-sided also between open water and a shore, or else a flow would rub
/// against the zeros at each step of a coast.
pub(crate) fn difference(
    field: &Field,
    (axis, is_derivative): (Axis, bool),
    region: &Region,
    mut operands: Vec<Patch>,
) -> Result<Array> {
    let (grid, source) = (field.grid(), &field.0.operands[0]);
    operands.iter_mut().for_each(|patch| patch.array = patch.array.astype(grid.dtype()));
    let (values, ghosts) = (&operands[0], &operands[1..]);
    let wetness = match field.location()[axis] {
        Location::Face => source.wetness_over(&values.region)?,
        _ => None,
    };
    let inverse = || grid.inverse_spacing(axis, field.location(), region);
    let mut inverse = is_derivative.then(inverse).transpose()?;
    let [low, high] = values.neighbours(axis).map(|x| x.array);
    let difference = match wetness.map(|x| x.neighbours(axis).map(|x| x.array)) {
        None => high.try_sub(low)?,
        Some([a, b]) if ghosts.is_empty() => try_where(a.equal(b), high.try_sub(low)?, 0.0)?,
        Some([a, b]) => {
            let is_drier = [a.less(&b), b.less(&a)];
            if let Some(inverse) = inverse.as_mut().filter(|_| !grid[axis].is_regular()) {
                // A ghost is as far away as its own cell is wide.
                let array = grid.inverse_spacing(axis, source.location(), &values.region)?;
                let [low, high] =
                    Patch { array, ..values.clone() }.neighbours(axis).map(|x| x.array);
                *inverse = try_where(&is_drier[0], high, try_where(&is_drier[1], low, &*inverse)?)?;
            }
            let [low, high] = neighbours(values, axis, Some(&is_drier), ghosts)?;
            high.try_sub(low)?
        }
    };
    inverse.into_iter().try_fold(difference, |difference, inverse| difference.try_mul(inverse))
}

/// The `values` below and above each gap along `axis`. Where one `is_land`, the other's ghost stands for it.
fn neighbours(
    values: &Patch,
    axis: Axis,
    is_land: Option<&[Array; 2]>,
    ghosts: &[Patch],
) -> Result<[Array; 2]> {
    let [low, high] = values.neighbours(axis).map(|x| x.array);
    let Some(is_land) = is_land else { return Ok([low, high]) };
    let seen =
        |side: usize| ghosts.get(side).unwrap_or(values).neighbours(axis)[1 - side].array.clone();
    Ok([try_where(&is_land[0], seen(0), low)?, try_where(&is_land[1], seen(1), high)?])
}
