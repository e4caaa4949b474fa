//! Conditions at walls.

use crate::location::with;
use crate::{Axis, Field, Location, Operand, Operation, Topology};
use fusile::Result;

/// One of the two walls of a bounded axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Where the coordinate is least.
    Low,
    /// Where it is greatest.
    High,
}

impl Side {
    pub(crate) const BOTH: [Side; 2] = [Side::Low, Side::High];

    /// The step along the axis that leads to it.
    pub(crate) fn outward(self) -> isize {
        if self == Side::Low { -1 } else { 1 }
    }
}

/// What holds at a wall. Its data are numbers, arrays over the wall, formulas, or fields that are
/// reduced along the wall's axis. Fluxes and gradients are positive along that axis at both walls.
///
/// A field on faces takes only a normal flow or an outflow, and by default nothing. A field on centres
/// takes the others, and by default has no flux. So does a [`Shore`](crate::Shore), where fluxes and
/// gradients are positive into the water.
#[derive(Clone)]
pub struct Condition {
    pub(crate) rule: Rule,
    pub(crate) data: Vec<Operand>,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Rule {
    Value,
    Gradient,
    Mixed,
    Flux,
    NormalFlow,
    Outflow,
    /// The value is the mean of the nearest circle of latitude.
    Pole,
}

impl Rule {
    pub fn is_for_faces(self) -> bool {
        matches!(self, Rule::NormalFlow | Rule::Outflow)
    }
}

impl Condition {
    /// The field has this value on the wall.
    pub fn value(value: impl Into<Operand>) -> Condition {
        Condition { rule: Rule::Value, data: vec![value.into()] }
    }

    /// Its derivative across the wall has this value.
    pub fn gradient(gradient: impl Into<Operand>) -> Condition {
        Condition { rule: Rule::Gradient, data: vec![gradient.into()] }
    }

    /// Its derivative, plus `a` times its value, is `b`.
    pub fn mixed(a: impl Into<Operand>, b: impl Into<Operand>) -> Condition {
        Condition { rule: Rule::Mixed, data: vec![a.into(), b.into()] }
    }

    /// This much of it crosses the wall. Stencils see no gradient, and
    /// [`flux_tendency`](Field::flux_tendency) gives the effect.
    pub fn flux(flux: impl Into<Operand>) -> Condition {
        Condition { rule: Rule::Flux, data: vec![flux.into()] }
    }

    /// Its points on the wall have this value, whatever it is set to. Zero makes the wall solid.
    pub fn normal_flow(flow: impl Into<Operand>) -> Condition {
        Condition { rule: Rule::NormalFlow, data: vec![flow.into()] }
    }

    /// Setting it gives its points on the wall the values of their neighbours inside.
    /// [Projection](crate::Poisson::project) then adds whatever makes as much leave as enters.
    pub fn outflow() -> Condition {
        Condition { rule: Rule::Outflow, data: Vec::new() }
    }
}

/// A condition of a stored field, whose data are some of that field's operands.
#[derive(Clone, Hash)]
pub(crate) struct Wall {
    pub rule: Rule,
    pub data: std::ops::Range<usize>,
}

/// By axis, and then by side.
pub(crate) type Walls = [[Option<Wall>; 2]; 3];

/// The walls of a field with the points of `like`, and their data.
pub(crate) fn walls(
    like: &Field,
    given: &[[Option<Condition>; 2]; 3],
) -> Result<(Walls, Vec<Field>)> {
    let (mut walls, mut data) = (Walls::default(), Vec::new());
    for axis in Axis::ALL {
        for side in Side::BOTH {
            let first = data.len();
            let rule = match &given[axis][side as usize] {
                Some(condition) => {
                    check(like, axis, condition.rule)?;
                    for datum in &condition.data {
                        data.push(on_wall(like, axis, datum.clone())?);
                    }
                    Some(condition.rule)
                }
                None => default_rule(like, axis, side),
            };
            walls[axis][side as usize] = rule.map(|rule| Wall { rule, data: first..data.len() });
        }
    }
    Ok((walls, data))
}

fn default_rule(field: &Field, axis: Axis, side: Side) -> Option<Rule> {
    let (grid, window) = (field.grid(), &field.0.window);
    let ends = grid[axis].interval();
    let is_pole = (axis == Axis::Y && grid.radius().is_some() && window[Axis::X].is_none())
        && [-ends.start, ends.end][side as usize] == 90.0;
    let needs_one =
        (grid[axis].topology(), field.location()[axis]) == (Topology::Bounded, Location::Center);
    (needs_one && window[axis].is_none()).then_some(if is_pole { Rule::Pole } else { Rule::Flux })
}

fn check(field: &Field, axis: Axis, rule: Rule) -> Result<()> {
    let problem = match (field.grid()[axis].topology(), field.location()[axis], rule) {
        (Topology::Periodic, ..) => "that axis is periodic, so it has no walls",
        (Topology::Flat, ..) => "that axis is flat, so it has no walls",
        (_, Location::Reduced, _) => "the field has no location there",
        _ if field.0.window[axis].is_some() => "the field has a window there",
        (_, Location::Face, Rule::Outflow) if field.grid()[axis].cells() == 1 => {
            "an outflow needs a face inside the wall"
        }
        (_, Location::Face, _) if rule.is_for_faces() => return Ok(()),
        (_, Location::Face, _) => "a field on faces takes only a normal flow or an outflow",
        _ if rule.is_for_faces() => "a normal flow is for a field on faces. Give a value instead",
        _ => return Ok(()),
    };
    fail!(Value, "cannot put this boundary condition along {axis}: {problem}")
}

/// `datum` at the points where `field` meets a wall of `axis`.
pub(crate) fn on_wall(field: &Field, axis: Axis, datum: Operand) -> Result<Field> {
    let location = with(field.location(), axis, Location::Reduced);
    let datum = datum.place(field.grid(), location, &field.0.window)?;
    datum.check_grid("boundary condition", field.grid())?;
    match &datum.0.window[axis] {
        Some(layer) if layer.len() == 1 => datum.section(axis, layer.start)?.toward(location),
        _ if datum.varies(axis) => datum.interpolate(location),
        _ => datum.toward(location),
    }
    .and_then(|datum| datum.check_not_reduced(location).map(|()| datum))
}

impl Field {
    /// The rate at which its [flux conditions](Condition::flux) change it, to add to its tendency.
    /// That is zero but in the cells at their walls and shores.
    pub fn flux_tendency(&self) -> Result<Field> {
        let Some(store) = self.store() else {
            fail!(Value, "flux_tendency: an expression has no boundary conditions of its own");
        };
        let mut tendency = Field::constant(self.grid(), self.grid().scalar(0.0));
        for axis in Axis::ALL {
            for (wall, face) in
                store.walls[axis].iter().zip([0, self.grid()[axis].cells() as isize])
            {
                let Some(Wall { rule: Rule::Flux, data }) = wall else { continue };
                let [flux] = &self.0.operands[data.clone()] else { continue };
                let is_wall = self.difference(axis)?.is_within(axis, face..face + 1);
                let outflow = crate::calculus::outflow(&is_wall.choose(flux, 0), axis)?;
                tendency = Operation::SUBTRACT.apply([tendency, outflow])?;
            }
        }
        for (axis, side) in self.sides() {
            let Some((Rule::Flux, [flux])) = store.shores.get(axis, side) else { continue };
            let is_exposed = self.is_beside_shore(axis, side)?;
            let gain =
                Operation::MULTIPLY.apply([&self.exposed_area(axis, side, &is_exposed)?, flux])?;
            tendency = Operation::ADD.apply([tendency, is_exposed.choose(gain, 0)])?;
        }
        tendency.interpolate(self.location())
    }
}
