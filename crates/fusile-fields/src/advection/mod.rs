//! What a flow carries: tracers, and its own momentum.

mod momentum;
mod scheme;
mod weno;

pub use momentum::{EARTH_ROTATION, coriolis, coriolis_parameter, vector_invariant};
pub(crate) use scheme::Reconstruction;
pub use scheme::Scheme;

use crate::calculus::{combine, sealed};
use crate::field::Kind;
use crate::location::with;
use crate::region::WHOLE;
use crate::{Axis, Center, Face, Field, Grid, Location, Operand, Operation, Topology};
use fusile::Result;

/// The tendency of `carried` in a flow: minus the divergence of its flux.
///
/// `velocity` is `[u, v, w]` or `[u, v]`. What enters through a wall has the value that the condition of
/// `carried` gives it there, and nothing crosses a shore. If `carried` is a component of velocity, this is the
/// flux form of momentum advection, with a sphere's terms for curvature.
///
/// ```
/// use fusile::array;
/// use fusile_fields::{Center, Dimension, Field, Grid, Scheme, advection};
///
/// let grid = Grid::rectilinear([Dimension::periodic(3, 0.0..3.0), Dimension::flat(), Dimension::flat()])?;
/// let dye = Field::new(&grid, [Center; 3], array![0.0, 1.0, 0.0])?;
/// let tendency = advection(&dye, [2.0, 0.0], Scheme::upwind(1)?)?;
/// assert_eq!(tendency.values()?.to_vec::<f64>(), [0.0, -2.0, 2.0]);
/// # Ok::<(), fusile::Error>(())
/// ```
pub fn advection(
    carried: &Field,
    velocity: impl IntoIterator<Item = impl Into<Operand>>,
    scheme: Scheme,
) -> Result<Field> {
    let velocity = components("advection", carried.grid(), velocity)?;
    let carried = &spread(carried, &velocity)?;
    let mut outflows = Vec::new();
    for (component, axis) in velocity.iter().zip(Axis::ALL).filter(|(_, k)| carried.varies(*k)) {
        let transport = transport(component, axis, carried)?;
        let flux = &transport * reconstruct(carried, axis, &transport, scheme)?;
        outflows.push(flux.difference(axis)?);
    }
    if outflows.is_empty() {
        outflows.push(Field::constant(carried.grid(), carried.grid().scalar(0.0)));
    }
    let net = combine("advection", Operation::ADD, outflows)?;
    let mut tendency = net * (-1.0 / volume(carried));
    if let Some(curvature) = momentum::curvature(carried, &velocity)? {
        tendency = tendency + curvature;
    }
    off_the_walls(&tendency, carried.location())
}

/// `field`, repeated in every cell along the axes where it is reduced and a `velocity` varies.
fn spread(field: &Field, velocity: &[Field]) -> Result<Field> {
    let cells =
        |axis| if velocity.iter().any(|x| x.varies(axis)) { Center } else { Location::Reduced };
    let location = Axis::ALL.map(|axis| field.location()[axis].or(cells(axis)));
    if location == field.location() { Ok(field.clone()) } else { field.interpolate(location) }
}

/// The components of `velocity`, each on the faces across its own axis.
fn components(
    operation: &str,
    grid: &Grid,
    velocity: impl IntoIterator<Item = impl Into<Operand>>,
) -> Result<Vec<Field>> {
    let given: Vec<Operand> = velocity.into_iter().map(Into::into).collect();
    if !matches!(given.len(), 2 | 3) {
        fail!(Value, "{operation}: a velocity is (u, v) or (u, v, w), not {} fields", given.len());
    }
    let place = |(component, axis): (Operand, Axis)| {
        let location = with([Center; 3], axis, Face);
        let component = component.place(grid, location, &WHOLE)?;
        component.check_grid(operation, grid)?;
        if component.staggered(location).next().is_some() {
            fail!(
                Value,
                "{operation}: the velocity along {axis} must be at {location:?}, not {:?}. Give (u, v, w) in \
                 that order, and interpolate any that lies elsewhere.",
                component.location()
            );
        }
        Ok(component)
    };
    given.into_iter().zip(Axis::ALL).map(place).collect()
}

/// The volume that crosses each side of the cells of `carried` along `axis` in a unit of time. A velocity's
/// cells take the mean of those around, so they too gain and lose nothing where the flow has no divergence.
fn transport(component: &Field, axis: Axis, carried: &Field) -> Result<Field> {
    let own = carried.location();
    let whole = own.map(|x| if x == Face { Center } else { x });
    let faces = component
        .interpolate(Axis::ALL.map(|k| with(whole, axis, Face)[k].or(component.location()[k])))?;
    let area = faces.measure_along(with([true; 3], axis, false));
    sealed(&(faces * area), axis).toward(with(own, axis, own[axis].flipped()))
}

/// The volume of each cell of `field`, or its area or length if it has no location along some axes.
fn volume(field: &Field) -> Field {
    field.measure_along([true; 3])
}

/// The values of `field` between its points along `axis`, from upwind of the `flow` there.
fn reconstruct(field: &Field, axis: Axis, flow: &Field, scheme: Scheme) -> Result<Field> {
    let location = with(field.location(), axis, field.location()[axis].flipped());
    // Stencils are not one-sided at a shore, where the flow is zero, so what they read must be finite.
    let field = match (field.grid().has_land(), field.store()) {
        (true, None) => field.touches_water().choose(field, 0),
        _ => field.clone(),
    };
    let (kind, window) =
        (Kind::Reconstruct(Reconstruction { scheme, axis }), field.window_at(location)?);
    Ok(Field::node(kind, flow.grid(), location, window, vec![field, flow.clone()]))
}

/// A `tendency` at `location`, with zeros on walls and shores, where a velocity is given and not computed.
fn off_the_walls(tendency: &Field, location: [Location; 3]) -> Result<Field> {
    let location = Axis::ALL.map(|axis| location[axis].or(tendency.location()[axis]));
    let (grid, mut tendency) = (tendency.grid(), tendency.interpolate(location)?);
    for axis in Axis::ALL.into_iter().filter(|&axis| location[axis] == Face) {
        if grid[axis].topology() == Topology::Bounded {
            tendency =
                tendency.is_within(axis, 1..grid[axis].cells() as isize).choose(&tendency, 0);
        }
        if grid.has_land() {
            tendency = tendency.is_open().choose(&tendency, 0);
        }
    }
    tendency.interpolate(location)
}
