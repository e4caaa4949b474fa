//! Vector calculus. On a sphere it goes through the areas and lengths of cells, so that the theorems
//! of Gauss and Stokes hold exactly. In a box those cancel, and plain derivatives remain, unless
//! cells are cut by a sea floor.

use crate::field::Kind;
use crate::{Axis, Face, Field, Metric, Operation};
use fusile::Result;

/// The divergence of the vector `[u, v, w]`. Each component lies on the faces, along its own axis,
/// of the cells where the result does.
///
/// Nothing crosses a shore into the cells' centres, but a flux that is made of the gradient that a condition there gives.
pub fn divergence(u: &Field, v: &Field, w: &Field) -> Result<Field> {
    divergence_of(&[u, v, w])
}

/// The same for `[u, v]`.
pub fn horizontal_divergence(u: &Field, v: &Field) -> Result<Field> {
    divergence_of(&[u, v])
}

fn divergence_of(components: &[&Field]) -> Result<Field> {
    let varying = components.iter().zip(Axis::ALL).filter(|(flux, axis)| flux.varies(*axis));
    let terms = varying.map(|(flux, axis)| match follows_from_condition(flux, axis) {
        true => loss(flux, axis),
        false => loss(&sealed(flux, axis), axis),
    });
    match terms.collect::<Result<Vec<_>>>()? {
        terms if terms.is_empty() => components[0].derivative(Axis::X),
        terms => {
            let total = combine("divergence", Operation::ADD, terms)?;
            total.over_thickness().interpolate(total.location())
        }
    }
}

/// Whether `flux` is made of a difference along `axis` that a shore's condition decides there.
fn follows_from_condition(flux: &Field, axis: Axis) -> bool {
    let has_ghosts = |x: &&Field| {
        matches!(x.0.kind, Kind::Difference { axis: along, .. } if along == axis)
            && x.0.operands.len() > 1
    };
    flux.grid().has_land() && flux.walk(|x| &x.0.operands).iter().any(has_ghosts)
}

/// A `flux` along `axis`, with none through the shores of whole cells. The cells of a velocity reach halfway
/// along a shore, so theirs stays.
pub(crate) fn sealed(flux: &Field, axis: Axis) -> Field {
    let is_across =
        Axis::ALL.map(|k| !flux.varies(k) || (flux.location()[k] == Face) == (k == axis));
    // A stored velocity is zero there already.
    match flux.grid().has_land() && is_across == [true; 3] && flux.variable().is_none() {
        true => flux.is_open().choose(flux, 0),
        false => flux.clone(),
    }
}

/// The vertical vorticity of `[u, v]`, which for velocities on faces is at the cells' vertical edges.
pub fn vorticity(u: &Field, v: &Field) -> Result<Field> {
    combine("vorticity", Operation::SUBTRACT, vec![change(v, Axis::X)?, change(u, Axis::Y)?])
}

/// The divergence of the gradient, at the field's own location.
pub fn laplacian(field: &Field) -> Result<Field> {
    let [x, y, z] = Axis::ALL.map(|axis| field.derivative(axis));
    divergence(&x?, &y?, &z?)?.interpolate(field.location())
}

/// What a flux along `axis` takes from each cell, for each unit of its volume.
pub(crate) fn outflow(flux: &Field, axis: Axis) -> Result<Field> {
    Ok(loss(flux, axis)?.over_thickness())
}

/// The same, for each unit of the volume that the cell would have if it were full.
fn loss(flux: &Field, axis: Axis) -> Result<Field> {
    change(&if axis == Axis::Z { flux.clone() } else { flux.times_thickness() }, axis)
}

/// The derivative along `axis`, but of what crosses the whole width of a cell, which on a sphere changes.
fn change(field: &Field, axis: Axis) -> Result<Field> {
    if field.grid().radius().is_none() || axis == Axis::Z {
        return field.derivative(axis);
    }
    let difference = (field * field.metric(Metric::Spacing(axis.across()))).difference(axis)?;
    Ok(&difference * (1.0 / difference.metric(Metric::Area(Axis::Z))))
}

/// `operation` of terms that must need no interpolation.
pub(crate) fn combine(name: &str, operation: Operation, terms: Vec<Field>) -> Result<Field> {
    let result = operation.apply(&terms)?;
    let location = result.location();
    let is_astray = |term: &&Field| {
        Axis::ALL
            .into_iter()
            .any(|axis| term.varies(axis) && term.location()[axis] != location[axis])
    };
    if let Some(term) = terms.iter().find(is_astray) {
        fail!(
            Value,
            "{name}: one component's term is at {location:?} and another's at {:?}. Interpolate \
             each component to the faces along its own axis.",
            term.location()
        );
    }
    result.interpolate(location)
}
