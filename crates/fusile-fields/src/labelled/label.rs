//! What each dimension of an array is, and where its points lie in the grid's own terms.

use super::matching::tolerance;
use super::{Coordinate, Role};
use crate::Axis;
use fusile::Result;

/// One dimension of an array.
#[derive(Clone)]
pub(crate) struct Label {
    pub name: String,
    pub len: usize,
    pub role: Role,
    /// Its positions, unless it has no coordinate or is time.
    coordinate: Option<Coordinate>,
    /// Whether it says that it is on faces.
    pub is_staggered: bool,
    /// Whether it may have just some of the grid's points, or some of a halo.
    pub is_window: bool,
    /// A longitude or a latitude that varies along this dimension and is no axis of the array.
    pub(super) curvilinear: Option<String>,
}

/// A dimension's positions along an axis, with height for depth.
pub(super) struct Positions {
    pub points: Vec<f64>,
    pub bounds: Option<Vec<[f64; 2]>>,
    pub is_depth: bool,
}

impl Label {
    /// The labels of `dimensions`. For a sphere, longitude and latitude count before other coordinates.
    pub fn all(
        dimensions: &[(String, usize)],
        coordinates: &[Coordinate],
        for_sphere: bool,
    ) -> Result<Vec<Label>> {
        let coordinates = coordinates.iter().filter_map(|x| simplified(x, dimensions).transpose());
        let coordinates = coordinates.collect::<Result<Vec<_>>>()?;
        dimensions
            .iter()
            .map(|(name, len)| Label::of(name, *len, &coordinates, for_sphere))
            .collect()
    }

    fn of(name: &str, len: usize, coordinates: &[Coordinate], for_sphere: bool) -> Result<Label> {
        let is_along = |x: &&Coordinate| x.dimensions.iter().any(|own| own == name);
        let along: Vec<&Coordinate> = coordinates.iter().filter(is_along).collect();
        let own = along.iter().copied().find(|x| x.name == name && x.dimensions.len() == 1);
        let bare = Coordinate::new(name, []);
        let role = own.unwrap_or(&bare).role()?;
        let mut label = Label {
            name: name.into(),
            len,
            role,
            coordinate: own.filter(|_| role != Role::Time).cloned(),
            is_staggered: own.unwrap_or(&bare).is_staggered(),
            is_window: false,
            curvilinear: None,
        };
        if role != Role::Time && label.geographic_axis().is_none() {
            label.consult(&along, for_sphere)?;
        }
        Ok(label)
    }

    /// Takes its role and its positions from an auxiliary coordinate `along` it, such as `nav_lon(x)`
    /// or `depth(level)`, if that says more than its own.
    fn consult(&mut self, along: &[&Coordinate], for_sphere: bool) -> Result<()> {
        let role = self.role;
        let lacks_positions = self.coordinate.is_none() || role == Role::Unknown;
        let agrees = |own| matches!(own, Role::Space(_)) && [own, Role::Unknown].contains(&role);
        let fills_in = |x: &&Coordinate| {
            lacks_positions && x.dimensions.len() == 1 && x.role().is_ok_and(agrees)
        };
        let mut geographic = along.to_vec();
        geographic.retain(|x| role != Role::Space(Axis::Z) && x.geographic_axis().is_some());
        let auxiliary = match geographic[..] {
            [] => along.iter().copied().find(fills_in),
            [only] if only.dimensions.len() == 1 => {
                Some(only).filter(|x| for_sphere || fills_in(x))
            }
            _ => {
                let widest = geographic.iter().max_by_key(|x| x.dimensions.len());
                self.curvilinear = widest.map(|coordinate| coordinate.name.clone());
                None
            }
        };
        if let Some(auxiliary) = auxiliary {
            (self.role, self.coordinate) = (auxiliary.role()?, Some(auxiliary.clone()));
        }
        Ok(())
    }

    /// Makes it a depth, whatever its coordinate says.
    pub fn point_down(&mut self) {
        self.role = Role::Space(Axis::Z);
        self.coordinate = self.coordinate.take().map(|own| own.attribute("positive", "down"));
    }

    /// The axis of a sphere that it lies along, if it is true longitude or latitude.
    pub(super) fn geographic_axis(&self) -> Option<Axis> {
        self.coordinate.as_ref()?.geographic_axis()
    }

    /// Where its points lie along `axis`, if it has a coordinate.
    pub(super) fn positions(&self, axis: Axis) -> Result<Option<Positions>> {
        let Some(coordinate) = &self.coordinate else { return Ok(None) };
        if let Some(at) = coordinate.values.iter().position(|value| !value.is_finite()) {
            fail!(Value, "the coordinate '{}' has no value at index {at}", coordinate.name);
        }
        let is_depth = axis == Axis::Z && coordinate.is_downward();
        let upward = |value: f64| if is_depth { 0.0 - value } else { value };
        let edge = |edge: f64, point: f64| match self.geographic_axis() {
            Some(Axis::X) => edge - 360.0 * ((edge - point) / 360.0).round(),
            Some(_) => edge.clamp(-90.0, 90.0),
            None => upward(edge),
        };
        let cell = |(ends, &point): (&[f64; 2], &f64)| {
            let [a, b] = ends.map(|end| edge(end, point));
            [a.min(b), a.max(b)]
        };
        let bounds = coordinate
            .bounds
            .as_ref()
            .filter(|all| all.as_flattened().iter().all(|x| x.is_finite()));
        Ok(Some(Positions {
            points: coordinate.values.iter().copied().map(upward).collect(),
            bounds: bounds.map(|bounds| bounds.iter().zip(&coordinate.values).map(cell).collect()),
            is_depth,
        }))
    }
}

/// `coordinate`, if it lies along `dimensions`, and along just one if it is constant along the rest.
/// Models for curvilinear grids write a regular one's longitude as `lon(y, x)`.
fn simplified(
    coordinate: &Coordinate,
    dimensions: &[(String, usize)],
) -> Result<Option<Coordinate>> {
    let len = |name: &String| Some(dimensions.iter().find(|known| known.0 == *name)?.1);
    let Some(shape) = coordinate.dimensions.iter().map(len).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let (values, count) =
        (&coordinate.values, shape.iter().copied().fold(1, usize::saturating_mul));
    let bounds = coordinate.bounds.as_ref().map_or(count, Vec::len);
    if coordinate.role().ok() != Some(Role::Time) && [values.len(), bounds] != [count; 2] {
        fail!(Shape, "the coordinate '{}' does not have the shape {shape:?}", coordinate.name);
    }
    if shape.len() < 2 || values.is_empty() {
        return Ok(Some(coordinate.clone()));
    }
    let line_along = |at: usize| {
        let stride: usize = shape[at + 1..].iter().product();
        let line: Vec<f64> = values.iter().step_by(stride).take(shape[at]).copied().collect();
        let slack = tolerance(&line, (line.get(1)? - line[0]).abs());
        let is_on_line =
            |(n, value): (usize, &f64)| (value - line[n / stride % line.len()]).abs() <= slack;
        values.iter().enumerate().all(is_on_line).then(|| {
            let mut simple = coordinate.clone().along([&coordinate.dimensions[at]]);
            (simple.values, simple.bounds) = (line.clone(), None);
            simple
        })
    };
    Ok((0..shape.len()).find_map(line_along).or_else(|| Some(coordinate.clone())))
}
