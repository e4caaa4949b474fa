//! Finds a grid's points among those of one dimension, or says how the two differ.

use super::Label;
use super::label::Positions;
use crate::region::Span;
use crate::{Axis, Center, Dimension, Face, Grid, Location};
use fusile::Result;

/// How far a position among `points` may be from where it should be, given the `spacing` there.
///
/// Packing and printing move it by a small share of the spacing. Single precision moves it by a share
/// of its size, which on a fine grid is more, and it may have been widened since.
pub(crate) fn tolerance(points: &[f64], spacing: f64) -> f64 {
    let size =
        [points.first(), points.last()].into_iter().flatten().fold(0.0, |a, b| b.abs().max(a));
    (2.0 * f64::from(f32::EPSILON) * size).max(1e-3 * spacing).min(0.1 * spacing)
}

/// The points of one dimension, beside one axis of a grid.
pub(super) struct Comparison<'a> {
    label: &'a Label,
    axis: Axis,
    cells: &'a Dimension,
    /// Whether positions that are 360 apart are the same.
    is_longitude: bool,
    is_depth: bool,
    /// Its points, and then the middles of their bounds. With no coordinate there are neither.
    readings: Vec<Ascending>,
}

/// Positions in ascending order, and the index that each had.
struct Ascending {
    positions: Vec<f64>,
    indices: Vec<usize>,
}

enum Mismatch {
    Length,
    Lacks(f64),
    HasMoreBetween(f64, f64),
}

impl Ascending {
    fn of(given: &[f64]) -> Ascending {
        let mut indices: Vec<usize> = (0..given.len()).collect();
        indices.sort_by(|&a, &b| given[a].total_cmp(&given[b]));
        Ascending { positions: indices.iter().map(|&index| given[index]).collect(), indices }
    }

    fn rank_of(&self, position: f64, spacing: f64) -> Option<usize> {
        let slack = tolerance(&self.positions, spacing);
        let rank = self.positions.partition_point(|&own| own < position - slack);
        (*self.positions.get(rank)? <= position + slack).then_some(rank)
    }
}

impl<'a> Comparison<'a> {
    pub fn new(label: &'a Label, grid: &'a Grid, axis: Axis) -> Result<Comparison<'a>> {
        Comparison::with_cells(label, axis, &grid[axis], grid.radius().is_some())
    }

    pub fn with_cells(
        label: &'a Label,
        axis: Axis,
        cells: &'a Dimension,
        on_sphere: bool,
    ) -> Result<Comparison<'a>> {
        let is_longitude = on_sphere && axis == Axis::X;
        let mut comparison =
            Comparison { label, axis, cells, is_longitude, is_depth: false, readings: Vec::new() };
        let Some(Positions { points, bounds, is_depth }) = label.positions(axis)? else {
            return Ok(comparison);
        };
        let points = Ascending::of(&points);
        if let Some(pair) = points.positions.windows(2).find(|pair| pair[0] == pair[1]) {
            fail!(Value, "'{}' has more than one point at {axis} = {}", label.name, pair[0]);
        }
        let middles = bounds.map(|all| Vec::from_iter(all.iter().map(|[a, b]| a.midpoint(*b))));
        comparison.readings.push(points);
        comparison.readings.extend(middles.as_deref().map(Ascending::of));
        Ok(Comparison { is_depth, ..comparison })
    }

    /// The dimension's index of each of the grid's points in `span`, or an error that compares them.
    pub fn require(&self, location: Location, span: &Span) -> Result<Vec<usize>> {
        self.find(location, span).or_else(|mismatch| self.refuse(location, span, mismatch))
    }

    /// Where the dimension has all of the grid's points, and its index of each.
    pub fn whole(&self) -> Result<(Location, Vec<usize>)> {
        let [likely, other] = self.locations();
        let all = |location| 0..self.cells.points(location) as isize;
        match (self.find(likely, &all(likely)), self.find(other, &all(other))) {
            (Ok(indices), _) => Ok((likely, indices)),
            (_, Ok(indices)) => Ok((other, indices)),
            (Err(mismatch), _) => self.refuse(likely, &all(likely), mismatch),
        }
    }

    /// Which of the grid's points the dimension's are, halos included, and its index of each.
    pub fn window(&self) -> Option<(Location, Span, Vec<usize>)> {
        let (points, count) = (self.readings.first()?, self.cells.cells() as isize);
        self.locations().into_iter().find_map(|location| {
            let is_first = |&index: &isize| {
                let spacing = self.cells.spacing(location, index);
                points.rank_of(self.cells.coordinate(location, index), spacing) == Some(0)
            };
            let first = (-count..=2 * count).find(is_first)?;
            let span = first..first + self.label.len as isize;
            let indices = self.find(location, &span).ok()?;
            Some((location, span, indices))
        })
    }

    fn locations(&self) -> [Location; 2] {
        if self.label.is_staggered { [Face, Center] } else { [Center, Face] }
    }

    fn find(&self, location: Location, span: &Span) -> Result<Vec<usize>, Mismatch> {
        let mut attempts =
            self.readings.iter().map(|reading| self.find_in(reading, location, span));
        match attempts.next() {
            Some(first) => first.or_else(|mismatch| attempts.find_map(Result::ok).ok_or(mismatch)),
            None if self.label.len == span.len() => Ok((0..span.len()).collect()),
            None => Err(Mismatch::Length),
        }
    }

    fn find_in(&self, own: &Ascending, at: Location, span: &Span) -> Result<Vec<usize>, Mismatch> {
        let laps: &[f64] = if self.is_longitude { &[0.0, 1.0, -1.0, 2.0, -2.0] } else { &[0.0] };
        let (mut indices, mut previous) = (Vec::new(), None);
        for index in span.clone() {
            let (position, spacing) =
                (self.cells.coordinate(at, index), self.cells.spacing(at, index));
            let in_lap = |&lap: &f64| Some((lap, own.rank_of(position + 360.0 * lap, spacing)?));
            let (lap, rank) = laps.iter().find_map(in_lap).ok_or(Mismatch::Lacks(position))?;
            // Taking every other point of a finer grid would be regridding too.
            if previous.is_some_and(|(last_lap, last)| last_lap == lap && rank != last + 1) {
                return Err(Mismatch::HasMoreBetween(
                    self.cells.coordinate(at, index - 1),
                    position,
                ));
            }
            indices.push(own.indices[rank]);
            previous = Some((lap, rank));
        }
        Ok(indices)
    }

    fn refuse<T>(&self, location: Location, span: &Span, mismatch: Mismatch) -> Result<T> {
        let Comparison { label: Label { name, len, .. }, axis, cells, .. } = *self;
        let [kind, other_kind] = match location {
            Face => ["faces", "centres"],
            _ => ["centres", "faces"],
        };
        let needed = extent(span.len(), |n| cells.coordinate(location, span.start + n as isize));
        let all_others = 0..cells.points(location.flipped()) as isize;
        let difference = match mismatch {
            Mismatch::Length => fail!(
                Shape,
                "'{name}' has {len} points and no coordinate, but the grid's {kind} along {axis} are {needed}"
            ),
            _ if self.find(location.flipped(), &all_others).is_ok() => fail!(
                Value,
                "'{name}' has the grid's {other_kind} along {axis}, but its {kind} are needed here. \
                 Make a field at the {other_kind} first, which can be interpolated."
            ),
            Mismatch::Lacks(position) => format!("none at {}", brief(position)),
            Mismatch::HasMoreBetween(a, b) => format!("more between {} and {}", brief(a), brief(b)),
        };
        let own = extent(*len, |n| self.readings[0].positions[n]);
        let sign = if self.is_depth { ", as it is positive down and z is up" } else { "" };
        fail!(
            Value,
            "the points of '{name}' are not the grid's along {axis}: it has {difference}. Its points \
             are {own}{sign}. The grid's {kind} are {needed}. Nothing is regridded: interpolate the \
             data first, or use a grid that has its points."
        )
    }
}

/// A summary of `count` ascending positions.
fn extent(count: usize, position: impl Fn(usize) -> f64) -> String {
    match count {
        0 => "none".into(),
        1 => format!("1, at {}", brief(position(0))),
        _ => {
            let [first, second, last] = [0, 1, count - 1].map(|n| brief(position(n)));
            format!("{count}: {first}, {second} ... {last}")
        }
    }
}

/// `position` with few enough digits to read, unless rounding would hide its fraction.
fn brief(position: f64) -> String {
    if position.abs() < 1e4 { (position as f32).to_string() } else { position.to_string() }
}
