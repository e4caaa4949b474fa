//! The terms that turn a horizontal flow: its own vorticity, the planet's, and a sphere's curvature.

use super::{Scheme, components, off_the_walls, reconstruct, transport, volume};
use crate::location::with;
use crate::{Axis, Center, Face, Field, Formula, Metric, Operand, dx, dy, vorticity};
use fusile::Result;

/// How fast the Earth turns, in radians a second.
pub const EARTH_ROTATION: f64 = 7.292115e-5;

/// The Coriolis parameter at each latitude of a sphere that turns at `rotation` radians a second.
pub fn coriolis_parameter(rotation: f64) -> Formula {
    Formula::with(&[], move |[_, latitude, _], _| {
        latitude.try_mul(1f64.to_radians())?.sin().try_mul(2.0 * rotation)
    })
}

/// The tendencies `[f v, -f u]` of a flow on a rotating planet. They do no work, whatever the land is.
///
/// `f` is a number, a formula such as [`coriolis_parameter`], or any other operand.
pub fn coriolis(u: &Field, v: &Field, f: impl Into<Operand>) -> Result<[Field; 2]> {
    let velocity = components("coriolis", u.grid(), [u, v])?;
    // Two components meet at the cells' centres, where no land is in the way.
    let centres = Field::blank(u.grid(), with(u.location(), Axis::X, Center), crate::region::WHOLE);
    let f = centres.bring(f.into())?.interpolate(centres.location())?.over_thickness();
    let tendency = |own: Axis, other: Axis, sign: f64| {
        let (target, across) = (&velocity[own as usize], &velocity[other as usize]);
        let transport = (across * across.metric(Metric::Spacing(own))).times_thickness();
        let turned =
            (transport.interpolate(centres.location())? * &f).interpolate(target.location())?;
        let width = target.metric(Metric::Area(Axis::Z)) / Metric::Spacing(other);
        off_the_walls(&(turned * (sign / width)), target.location())
    };
    Ok([tendency(Axis::X, Axis::Y, 1.0)?, tendency(Axis::Y, Axis::X, -1.0)?])
}

/// The tendencies of `u` and `v` as they carry themselves, in the form that holds on any surface:
/// `-ζ k × u - ∇K - w ∂u/∂z`, where ζ is the vorticity and K the kinetic energy.
///
/// `velocity` is `[u, v, w]` or `[u, v]`. The `scheme` carries the vorticity, and the velocity along `z`. With the
/// centred one of order 2, this is Sadourny's, which conserves enstrophy.
pub fn vector_invariant(
    velocity: impl IntoIterator<Item = impl Into<Operand>>,
    scheme: Scheme,
) -> Result<[Field; 2]> {
    let velocity: Vec<Operand> = velocity.into_iter().map(Into::into).collect();
    let (Some(u), Some(v)) =
        (velocity.first().and_then(Operand::field), velocity.get(1).and_then(Operand::field))
    else {
        fail!(Type, "vector_invariant: needs two fields, u and v");
    };
    let w = components("vector_invariant", u.grid(), velocity.iter().cloned())?.into_iter().nth(2);
    let (spin, centres) = (vorticity(u, v)?, with(u.location(), Axis::X, Center));
    let energy = 0.5 * (u.pow(2).interpolate(centres)? + v.pow(2).interpolate(centres)?);

    let tendency = |own: &Field, axis: Axis, (other, across): (&Field, Axis), sign: f64| {
        let width = |x: &Field| x.metric(Metric::Spacing(axis));
        let flow = (other * width(other)).interpolate(centres)?.interpolate(own.location())?
            * (1.0 / width(own));
        let carried = match spin.varies(across) {
            true => reconstruct(&spin, across, &flow, scheme)?,
            false => spin.interpolate(own.location())?,
        };
        let slope = if axis == Axis::X { dx(&energy) } else { dy(&energy) };
        let mut tendency = sign * flow * carried - slope;
        if let Some(w) = w.as_ref().filter(|_| own.varies(Axis::Z)) {
            // The flux form, less what comes only from the vertical flow's divergence.
            let transport = transport(w, Axis::Z, own)?;
            let flux = &transport * reconstruct(own, Axis::Z, &transport, scheme)?;
            let net = flux.difference(Axis::Z)? - own * transport.difference(Axis::Z)?;
            tendency = tendency - net * (1.0 / volume(own));
        }
        off_the_walls(&tendency, own.location())
    };
    Ok([tendency(u, Axis::X, (v, Axis::Y), 1.0)?, tendency(v, Axis::Y, (u, Axis::X), -1.0)?])
}

/// What a sphere's curvature adds to the tendency of `carried` in flux form, if that is a horizontal velocity.
pub(super) fn curvature(carried: &Field, velocity: &[Field]) -> Result<Option<Field>> {
    let Some(radius) = carried.grid().radius() else { return Ok(None) };
    let (other, sign) = match carried.location() {
        [Face, Center, _] => (&velocity[1], 1.0),
        [Center, Face, _] => (&velocity[0], -1.0),
        _ => return Ok(None),
    };
    let turning = Formula::with(&[], move |[_, latitude, _], _| {
        latitude.try_mul(1f64.to_radians())?.tan().try_mul(sign / radius)
    });
    let [u, other] = [&velocity[0], other].map(|x| x.interpolate(carried.location()));
    Ok(Some(u? * other? * turning))
}
