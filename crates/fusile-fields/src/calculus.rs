//! Vector calculus. On a sphere it goes through the areas and lengths of cells, so that the theorems
//! of Gauss and Stokes hold exactly. In a box those cancel, and plain derivatives remain.

use crate::{Axis, Field, Metric, Operation};
use fusile::Result;

/// The divergence of the vector `[u, v, w]`. Each component lies on the faces, along its own axis,
/// of the cells where the result does.
pub fn divergence(u: &Field, v: &Field, w: &Field) -> Result<Field> {
    let components = [u, v, w];
    let varying = Axis::ALL.into_iter().filter(|&axis| components[axis].varies(axis));
    let terms = varying.map(|axis| outflow(components[axis], axis)).collect::<Result<Vec<_>>>()?;
    if terms.is_empty() {
        u.derivative(Axis::X)
    } else {
        combine("divergence", Operation::ADD, terms)
    }
}

/// The vertical vorticity of `[u, v]`, which for velocities on faces is at the cells' vertical edges.
pub fn vorticity(u: &Field, v: &Field) -> Result<Field> {
    let circulation = |field: &Field, along, across| {
        change(field, across, Metric::Spacing(along), Metric::Area(Axis::Z))
    };
    let terms = vec![circulation(v, Axis::Y, Axis::X)?, circulation(u, Axis::X, Axis::Y)?];
    combine("vorticity", Operation::SUBTRACT, terms)
}

/// The divergence of the gradient, at the field's own location.
pub fn laplacian(field: &Field) -> Result<Field> {
    let [x, y, z] = Axis::ALL.map(|axis| field.derivative(axis));
    divergence(&x?, &y?, &z?)?.interpolate(field.location())
}

/// What a flux along `axis` takes from each cell, for each unit of its volume.
pub(crate) fn outflow(flux: &Field, axis: Axis) -> Result<Field> {
    change(flux, axis, Metric::Area(axis), Metric::Volume)
}

/// The difference along `axis` of `field` times `weight`, over `size`, which is `weight` times a spacing.
fn change(field: &Field, axis: Axis, weight: Metric, size: Metric) -> Result<Field> {
    if field.grid().radius().is_none() || axis == Axis::Z {
        return field.derivative(axis);
    }
    let weighted = Operation::MULTIPLY.apply([field, &field.metric(weight)])?;
    let difference = weighted.difference(axis)?;
    Operation::DIVIDE.apply([&difference, &difference.metric(size)])
}

/// `operation` of terms that must need no interpolation.
fn combine(name: &str, operation: Operation, terms: Vec<Field>) -> Result<Field> {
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
