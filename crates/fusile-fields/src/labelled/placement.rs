//! Which elements of a labelled array make a field, and fetching just those.

use super::matching::Comparison;
use super::{Label, Role};
use crate::region::{Region, WHOLE, Window};
use crate::{Axis, Center, Grid, Location, Reduced};
use fusile::{Array, Result};
use std::ops::Range;

/// Where a labelled array lies on a grid.
pub(crate) struct Placement {
    /// It is reduced along an axis that the array does not have.
    pub location: [Location; 3],
    pub window: Window,
    /// The dimension that lies along each axis.
    dimensions: [Option<usize>; 3],
    /// The indices to take from each dimension, in the grid's order.
    picks: Vec<Vec<usize>>,
}

impl Placement {
    /// For the points of `grid` at `location`.
    pub fn at(
        labels: &[Label],
        grid: &Grid,
        location: [Location; 3],
        window: &Window,
    ) -> Result<Placement> {
        let mut placement =
            Placement { location, window: window.clone(), ..Placement::of(labels, grid)? };
        for (axis, dimension) in placement.spatial() {
            let (label, at) = (&labels[dimension], location[axis]);
            if label.len == 1 {
                continue;
            }
            if at == Reduced {
                let Label { name, len, .. } = label;
                fail!(Shape, "'{name}' has {len} points along {axis}, where one value is needed");
            }
            let span = window[axis].clone().unwrap_or(0..grid[axis].points(at) as isize);
            placement.picks[dimension] = Comparison::new(label, grid, axis)?.require(at, &span)?;
        }
        Ok(placement)
    }

    /// At the location of `grid` whose points the array has.
    pub fn on(labels: &[Label], grid: &Grid) -> Result<Placement> {
        let mut placement = Placement::of(labels, grid)?;
        for (axis, dimension) in placement.spatial() {
            if !grid.varies(axis, Center) {
                continue;
            }
            let (label, comparison) =
                (&labels[dimension], Comparison::new(&labels[dimension], grid, axis));
            let found = comparison.and_then(|comparison| {
                match label.is_window.then(|| comparison.window()).flatten() {
                    Some((at, span, picks)) => Ok((at, Some(span), picks)),
                    None => comparison.whole().map(|(at, picks)| (at, None, picks)),
                }
            });
            let (at, span, picks) = match found {
                // A single level, as in `sst(time, zlev, lat, lon)`, stands for the whole axis.
                Err(_) if label.len == 1 => continue,
                found => found?,
            };
            placement.location[axis] = at;
            placement.window[axis] =
                span.filter(|span| *span != (0..grid[axis].points(at) as isize));
            placement.picks[dimension] = picks;
        }
        Ok(placement)
    }

    /// With one element of every dimension, and each dimension that can have more assigned to its axis.
    fn of(labels: &[Label], grid: &Grid) -> Result<Placement> {
        let dimensions = axes_of(labels, grid.radius().is_some())?;
        for axis in Axis::ALL.into_iter().filter(|&axis| !grid.varies(axis, Center)) {
            if let Some(Label { name, len: len @ 2.., .. }) = dimensions[axis].map(|at| &labels[at])
            {
                fail!(Shape, "'{name}' has {len} points along {axis}, where the grid is flat");
            }
        }
        let first = |label: &Label| if let Role::Fixed(index) = label.role { index } else { 0 };
        let picks = labels.iter().map(|label| vec![first(label)]).collect();
        Ok(Placement { location: [Reduced; 3], window: WHOLE, dimensions, picks })
    }

    fn spatial(&self) -> impl Iterator<Item = (Axis, usize)> + use<> {
        Axis::ALL.into_iter().zip(self.dimensions).filter_map(|(axis, at)| Some((axis, at?)))
    }

    /// It, for only this `part` of `all` its points.
    pub fn within(&self, all: &Region, part: &Region) -> Placement {
        let mut picks = self.picks.clone();
        for (axis, at) in
            self.spatial().filter(|&(axis, at)| self.picks[at].len() == all[axis].len())
        {
            picks[at] = picks[at][part[axis].start.abs_diff(all[axis].start)..][..part[axis].len()]
                .to_vec();
        }
        Placement { picks, window: self.window.clone(), ..*self }
    }

    /// Whether it leaves out some of the array's points.
    pub fn crops(&self, labels: &[Label]) -> bool {
        self.spatial().any(|(axis, at)| self.picks[at].len() < labels[at].distinct_points(axis))
    }

    /// The field's values, indexed `[x, y, z]`. `read` gives a box of the array, and is asked for no
    /// element that is not needed.
    pub fn gather(&self, read: impl Fn(&[Range<usize>]) -> Result<Array>) -> Result<Array> {
        if self.picks.iter().any(Vec::is_empty) {
            return Ok(Array::scalar(0f32));
        }
        let mut needed = self.picks.clone();
        for indices in &mut needed {
            indices.sort_unstable();
            indices.dedup();
        }
        let mut array = joined(&needed, &[], &read)?;
        for (dimension, (picks, needed)) in self.picks.iter().zip(&needed).enumerate() {
            if picks != needed {
                let place = |pick: &usize| needed.partition_point(|index| index < pick) as i32;
                let order: Vec<i32> = picks.iter().map(place).collect();
                let order = Array::try_from_slice([order.len()], &order)?;
                array =
                    array.try_take(&order.try_to_device(array.device())?, dimension as isize)?;
            }
        }
        let spatial: Vec<usize> = self.dimensions.into_iter().flatten().collect();
        let shape = self.dimensions.map(|at| at.map_or(1, |at| self.picks[at].len()));
        array.try_move_axes(spatial.clone(), Vec::from_iter(0..spatial.len()))?.try_reshape(shape)
    }
}

/// The elements at the ascending `indices` of each dimension, within `outer` along the first few.
/// Each run of consecutive indices is one box, so a range that wraps round the globe takes two.
fn joined(
    indices: &[Vec<usize>],
    outer: &[Range<usize>],
    read: &impl Fn(&[Range<usize>]) -> Result<Array>,
) -> Result<Array> {
    let Some(own) = indices.get(outer.len()) else { return read(outer) };
    let runs = own.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
    let parts = runs.map(|run| joined(indices, &[outer, &[run]].concat(), read));
    match &parts.collect::<Result<Vec<_>>>()?[..] {
        [only] => Ok(only.clone()),
        parts => fusile::try_concat(parts, outer.len() as isize),
    }
}

/// The dimension that lies along each axis. All the others must come down to one element.
pub(super) fn axes_of(labels: &[Label], on_sphere: bool) -> Result<[Option<usize>; 3]> {
    let mut dimensions = [None::<usize>; 3];
    for (at, label) in labels.iter().enumerate() {
        let Label { name, len, .. } = label;
        match (label.role, &label.curvilinear) {
            (Role::Fixed(_), _) => {}
            _ if *len == 0 => fail!(Shape, "the dimension '{name}' is empty"),
            (_, Some(coordinate)) if on_sphere && *len > 1 => fail!(
                Value,
                "the points are not on lines of longitude and latitude, since '{coordinate}' is not \
                 an axis but varies with the others along '{name}'. Regrid the data first."
            ),
            (Role::Space(axis), _) => match dimensions[axis].map(|other| &labels[other]) {
                Some(other) if other.len > 1 && *len > 1 => fail!(
                    Value,
                    "the dimensions '{}' and '{name}' both lie along {axis}. {CURE}",
                    other.name
                ),
                Some(_) if *len == 1 => {}
                _ => dimensions[axis] = Some(at),
            },
            _ if *len == 1 => {}
            (Role::Time, _) => {
                fail!(Shape, "'{name}' has {len} times, and a field has one. {CURE}")
            }
            (Role::Unknown, _) => fail!(
                Value,
                "cannot tell which axis the dimension '{name}', of {len} points, lies along: neither \
                 its name nor a CF attribute (axis, units, standard_name) says. {CURE}"
            ),
        }
    }
    Ok(dimensions)
}

const CURE: &str = "Say which axis it is, or select one index of it: for a file with `dimensions=` (in \
                    Rust, a `Request`), and for a DataArray with `rename` or `isel`.";
