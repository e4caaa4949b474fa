//! The grid that an array's coordinates imply.
//!
//! A file gives points, but a grid is cells, whose centres lie midway between their faces. So each
//! axis takes the first of a few readings that has the very points of the file. The last one, that
//! the points are faces, always does.

use super::Label;
use super::label::Positions;
use super::matching::{Comparison, tolerance};
use super::placement::axes_of;
use crate::{Axis, Center, Dimension, Face, Grid, Location, Topology};
use fusile::Result;

/// A grid with the points of `labels`: a sphere if they have longitude or latitude, or else a box.
pub(crate) fn implied_grid(labels: &[Label]) -> Result<Grid> {
    let has_no_positions = |label: &Label| matches!(label.positions(Axis::X), Ok(None));
    let needs_sphere = labels.iter().any(|x| x.curvilinear.is_some() && has_no_positions(x));
    let along = axes_of(labels, needs_sphere)?.map(|at| Some(&labels[at?]).filter(|x| x.len > 1));
    let is_sphere = along.iter().flatten().next().is_some_and(|x| x.geographic_axis().is_some())
        && along[..2].iter().flatten().all(|label| label.geographic_axis().is_some());
    let [x, y, z] = Axis::ALL.map(|axis| match along[axis] {
        Some(label) => cells_of(label, axis, is_sphere),
        None => Ok(Dimension::flat()),
    });
    let cells = [x?, y?, z?];
    if is_sphere {
        Grid::latitude_longitude(cells, Grid::EARTH_RADIUS)
    } else {
        Grid::rectilinear(cells)
    }
}

fn cells_of(label: &Label, axis: Axis, on_sphere: bool) -> Result<Dimension> {
    let Some(positions) = label.positions(axis)? else {
        fail!(
            Value,
            "the dimension '{}' has no coordinate to make a grid from. Pass a grid.",
            label.name
        );
    };
    let is_longitude = on_sphere && axis == Axis::X;
    let noise = rounding_error(&positions.points);
    let Positions { points, bounds, is_depth } = positions.ascending(is_longitude);
    let limits = match axis {
        Axis::Y if on_sphere => -90.0..=90.0,
        Axis::Z if is_depth => f64::MIN..=0.0,
        _ => f64::MIN..=f64::MAX,
    };
    let is_within = |faces: &Vec<f64>| {
        let slack = tolerance(faces, faces[1] - faces[0]);
        limits.contains(&(faces[0] + slack)) && limits.contains(&(faces[faces.len() - 1] - slack))
    };
    let may_be_centres =
        |faces: Option<Vec<f64>>| faces.filter(|x| !label.is_staggered && is_within(x));
    let readings = [
        (Center, bounds.as_deref().filter(|_| !label.is_staggered).and_then(faces_of_bounds)),
        (Center, may_be_centres(even_faces_around(&points))),
        (Center, may_be_centres(layers_around(&points).filter(|_| axis == Axis::Z))),
    ];
    let mut candidates = readings.into_iter().filter_map(|(at, faces)| Some((at, faces?)));
    let fitted = |(at, faces): (Location, Vec<f64>)| {
        cells_between(faces, is_longitude, noise).into_iter().find(|cells| {
            let all = 0..cells.points(at) as isize;
            Comparison::with_cells(label, axis, cells, on_sphere)
                .is_ok_and(|x| x.require(at, &all).is_ok())
        })
    };
    let found =
        candidates.find_map(fitted).or_else(|| fitted((Face, closed(points, is_longitude))));
    let Some(cells) = found else {
        fail!(Value, "the points of '{}' are not all distinct", label.name)
    };
    Ok(cells)
}

impl Label {
    /// How many of its points are different places.
    pub(super) fn distinct_points(&self, axis: Axis) -> usize {
        let positions = self.positions(axis).ok().flatten();
        let is_longitude = self.geographic_axis() == Some(Axis::X);
        positions.map_or(self.len, |positions| positions.ascending(is_longitude).points.len())
    }
}

impl Positions {
    /// In ascending order. Longitudes go round at most once, and start after their widest gap.
    fn ascending(self, is_longitude: bool) -> Positions {
        let mut order: Vec<(f64, usize)> = self.points.iter().copied().zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        if let (true, Some(&(first, _))) = (is_longitude, order.first()) {
            let finest = order.windows(2).map(|pair| pair[1].0 - pair[0].0).fold(360.0, f64::min);
            let lap = first + 360.0 - tolerance(&[360.0], finest);
            order.retain(|point| point.0 < lap);
            let gap = |at: usize| order.get(at).map_or(first + 360.0, |x| x.0) - order[at - 1].0;
            let widest = (1..order.len()).max_by(|&a, &b| gap(a).total_cmp(&gap(b)));
            if let Some(cut) = widest.filter(|&at| gap(at) > 2.0 * gap(order.len())) {
                let (moved, by) =
                    if first < 0.0 { (0..cut, 360.0) } else { (cut..order.len(), -360.0) };
                order[moved].iter_mut().for_each(|point| point.0 += by);
                order.rotate_left(cut);
            }
        }
        let bounds = self.bounds.map(|bounds| {
            let moved =
                |&(point, at): &(f64, usize)| bounds[at].map(|end| end + (point - self.points[at]));
            order.iter().map(moved).collect()
        });
        Positions { points: order.into_iter().map(|point| point.0).collect(), bounds, ..self }
    }
}

/// The faces of cells that follow each other with no gap.
fn faces_of_bounds(bounds: &[[f64; 2]]) -> Option<Vec<f64>> {
    let faces: Vec<f64> = bounds.iter().map(|cell| cell[0]).chain([bounds.last()?[1]]).collect();
    let meets = |(&[low, high], next): (&[f64; 2], &f64)| {
        low < high && (high - next).abs() <= tolerance(&faces, high - low)
    };
    bounds.iter().zip(&faces[1..]).all(meets).then_some(faces)
}

/// The faces of equal cells, of which the first and the last of `points` are centres.
fn even_faces_around(points: &[f64]) -> Option<Vec<f64>> {
    let [first, .., last] = points else { return None };
    let step = (last - first) / (points.len() - 1) as f64;
    Some((0..=points.len()).map(|n| first + (n as f64 - 0.5) * step).collect())
}

/// The faces of layers that start at height 0 and grow thicker away from it, as a model's do.
fn layers_around(points: &[f64]) -> Option<Vec<f64>> {
    let is_below = *points.last()? < 0.0;
    let mut outwards = points.to_vec();
    if is_below {
        outwards.reverse();
    }
    let (mut faces, mut thickness) = (vec![0.0], 0.0);
    for centre in outwards {
        let inner = faces[faces.len() - 1];
        let next = 2.0 * if is_below { inner - centre } else { centre - inner };
        if next <= 0.0 || next < thickness - tolerance(points, thickness) {
            return None;
        }
        faces.push(2.0 * centre - inner);
        thickness = next;
    }
    faces.sort_by(f64::total_cmp);
    Some(faces)
}

/// `faces`, with the first once more if they are longitudes that lack only one cell of a circle.
fn closed(mut faces: Vec<f64>, is_longitude: bool) -> Vec<f64> {
    let widest = faces.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    if is_longitude && faces[0] + 360.0 - faces[faces.len() - 1] < 1.5 * widest {
        faces.push(faces[0] + 360.0);
    }
    faces
}

/// Equal cells between the ends of `faces`, and then those between all of them. The ends are freed
/// of `noise`.
fn cells_between(mut faces: Vec<f64>, is_longitude: bool, noise: f64) -> Vec<Dimension> {
    let &[first, second, ..] = &faces[..] else { return Vec::new() };
    let (cells, slack) = (faces.len() - 1, tolerance(&faces, second - first));
    let [start, end] = [first, faces[cells]].map(|end| shortest_near(end, noise.min(slack)));
    let (topology, end) = match is_longitude && (end - start - 360.0).abs() <= 2.0 * slack {
        true => (Topology::Periodic, start + 360.0),
        false => (Topology::Bounded, end),
    };
    (faces[0], faces[cells]) = (start, end);
    vec![Dimension::regular(topology, cells, start..end), Dimension::stretched(topology, faces)]
}

/// How far storing `points` may have moved them, in the precision that they seem to have had.
fn rounding_error(points: &[f64]) -> f64 {
    let is_single = points.iter().all(|&point| f64::from(point as f32) == point);
    let epsilon = if is_single { f32::EPSILON.into() } else { 4.0 * f64::EPSILON };
    epsilon * points.iter().fold(0.0, |largest, point| point.abs().max(largest))
}

/// The number with the fewest decimals within `noise` of `value`, which is what its writer meant.
fn shortest_near(value: f64, noise: f64) -> f64 {
    let mut rounded =
        (0..16).map(|n| 10f64.powi(n)).map(|scale| (value * scale).round() / scale + 0.0);
    rounded.find(|short| (short - value).abs() <= noise).unwrap_or(value)
}
