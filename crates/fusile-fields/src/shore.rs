//! Where water meets land.
//!
//! A point is dry, on a shore, or in open water, by the cells around it. An expression may have any value
//! at a dry point, NaN too, because nothing reads one: a stencil that would takes a *ghost* instead, and
//! reductions and results leave it out.
//!
//! One dry cell can border several wet ones, so a ghost cannot be kept in it as a halo would be. It
//! belongs to the wet point, and says what that sees to one side. By default it is a mirror image, which
//! lets nothing cross and exerts no stress. The ghost of an expression is that expression of its
//! fields' ghosts, so conditions reach through it as those at walls do.

use crate::boundary::{Condition, Rule, Side};
use crate::field::Kind;
use crate::grid::chart::{Chart, DRY, OPEN};
use crate::location::with;
use crate::region::{self, Patch, Region, Span, Window};
use crate::{Axis, Center, Face, Field, Location, Metric, Operand, Operation, Reduced, Topology};
use fusile::{Array, DType, Result};
use rustc_hash::FxHashMap;

/// A part of the surface of the land.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shore {
    /// What faces up.
    Floor,
    /// What faces sideways, or down.
    Coast,
}

impl Shore {
    /// The shore that is met to this side of a wet point.
    pub(crate) fn at(axis: Axis, side: Side) -> Shore {
        if (axis, side) == (Axis::Z, Side::Low) { Shore::Floor } else { Shore::Coast }
    }
}

/// A stored field's conditions on each [`Shore`], with their data at its own points.
#[derive(Clone, Default)]
pub(crate) struct Shores([Option<(Rule, Vec<Field>)>; 2]);

impl Shores {
    pub fn new(like: &Field, given: &[Option<Condition>; 2]) -> Result<Shores> {
        let mut shores = Shores::default();
        for shore in [Shore::Floor, Shore::Coast] {
            let Some(Condition { rule, data }) = &given[shore as usize] else { continue };
            if rule.is_for_faces() {
                fail!(Value, "nothing flows through land, so a {shore:?} takes no normal flow");
            }
            let place = |datum: &Operand| match shore {
                Shore::Floor => crate::boundary::on_wall(like, Axis::Z, datum.clone()),
                Shore::Coast => like.bring(datum.clone()),
            };
            let data = data.iter().map(place).collect::<Result<_>>()?;
            shores.0[shore as usize] = like.grid().has_land().then_some((*rule, data));
        }
        Ok(shores)
    }

    pub fn have_ghosts(&self) -> bool {
        self.0.iter().flatten().any(|(rule, _)| *rule != Rule::Flux)
    }

    pub fn get(&self, axis: Axis, side: Side) -> Option<(Rule, &[Field])> {
        self.0[Shore::at(axis, side) as usize].as_ref().map(|(rule, data)| (*rule, &data[..]))
    }
}

/// Along each reduced axis of a new node, the cells that it stands for.
pub(crate) fn cells_behind(kind: &Kind, location: [Location; 3], operands: &[Field]) -> Window {
    Axis::ALL.map(|axis| {
        let around = |points: Span| {
            let (cells, below) = (operands[0].grid()[axis].cells(), operands[0].location()[axis]);
            let clamp = |cell: isize| cell.clamp(0, cells as isize - 1);
            Some(clamp(points.start + below.below())..clamp(points.end - 1) + 1)
        };
        match *kind {
            _ if location[axis] != Reduced => None,
            Kind::Section(along, index) if along == axis && operands[0].varies(axis) => {
                around(index..index + 1)
            }
            Kind::Fold(..) if operands[0].varies(axis) => {
                around(operands[0].0.window[axis].clone()?)
            }
            // Of two levels the lower has less water.
            _ => operands
                .iter()
                .filter_map(|x| x.footprint().cells[axis].clone())
                .min_by_key(|x| x.end),
        }
    })
}

impl Field {
    /// Whether each of its points is in the water or on a shore. At the others a field's values are 0.
    pub fn touches_water(&self) -> Field {
        self.wetness().greater(f64::from(DRY))
    }

    /// Whether each of its points has water on all sides.
    pub(crate) fn is_open(&self) -> Field {
        self.wetness().equal(f64::from(OPEN))
    }

    /// It, times the wet fraction of the height of each point's cell.
    pub(crate) fn times_thickness(&self) -> Field {
        self.thickness().map_or_else(|| self.clone(), |thickness| self * thickness)
    }

    /// It, over that fraction.
    pub(crate) fn over_thickness(&self) -> Field {
        self.thickness().map_or_else(|| self.clone(), |thickness| self / thickness)
    }

    /// That fraction, unless all cells are full.
    fn thickness(&self) -> Option<Field> {
        let is_cut = self.grid().has_partial_cells() && self.location()[Axis::Z] == Center;
        is_cut.then(|| self.beside(Kind::Chart(Chart::Thickness), Vec::new()))
    }

    /// Whether the neighbour of each point to one `side` is drier than itself.
    pub(crate) fn is_beside_shore(&self, axis: Axis, side: Side) -> Result<Field> {
        let step = with([0; 3], axis, side.outward());
        Ok(self.wetness().shifted(step, self.location())?.less(self.wetness()))
    }

    fn wetness(&self) -> Field {
        self.beside(Kind::Chart(Chart::Wetness), Vec::new())
    }

    /// The array of its [wetness](Chart::Wetness) over `region`, unless all points are open.
    pub(crate) fn wetness_over(&self, region: &Region) -> Result<Option<Patch>> {
        self.grid().chart(Chart::Wetness, &self.footprint(), region)
    }

    /// Its `values`, with zeros at the points that are less wet than `least`.
    pub(crate) fn drained(&self, values: Patch, least: u8) -> Result<Patch> {
        let Some(wetness) = self.wetness_over(&values.region)? else { return Ok(values) };
        let zero = match values.array.dtype() {
            DType::Bool => Array::scalar(false),
            _ => self.grid().scalar(0.0),
        };
        let array = fusile::try_where(wetness.array.try_greater_equal(least)?, values.array, zero)?;
        Ok(Patch { array, ..values })
    }

    /// Its low and high ghosts along `axis`, or none if both are mirror images.
    pub(crate) fn ghosts(&self, axis: Axis) -> Vec<Field> {
        let high = self.ghost(axis, Side::High);
        let is_alike = Shore::at(axis, Side::Low) == Shore::at(axis, Side::High);
        let both = [if is_alike { high.clone() } else { self.ghost(axis, Side::Low) }, high];
        if both.iter().all(|ghost| ghost.0.id == self.0.id) { Vec::new() } else { both.into() }
    }

    /// What each of its points would see to one `side`, if there were land there.
    fn ghost(&self, axis: Axis, side: Side) -> Field {
        let carried = |field: &Field| match &field.0.kind {
            _ if !field.0.has_ghosts || field.location()[axis] != Center => None,
            Kind::Apply { operation, .. } => {
                Some(Kind::Apply { operation: operation.clone(), chains: false })
            }
            _ if field.0.operands.first().is_none_or(|x| x.location()[axis] != Center) => None,
            Kind::Window => Some(Kind::Window),
            Kind::Interpolate { .. } => Some(Kind::Interpolate { is_pinned: true }),
            &Kind::Difference { axis, is_derivative } => {
                Some(Kind::Difference { axis, is_derivative })
            }
            _ => None,
        };
        let mut ghosts: FxHashMap<u64, Field> = FxHashMap::default();
        for field in self.walk(|x| if carried(x).is_some() { &x.0.operands[..] } else { &[] }) {
            let ghost = |x: &Field| ghosts.get(&x.0.id).unwrap_or(x).clone();
            let condition = field.store().and_then(|store| store.shores.get(axis, side));
            let new = match (carried(field), condition) {
                (Some(kind), _)
                    if field.0.operands.iter().any(|x| ghosts.contains_key(&x.0.id)) =>
                {
                    field.beside(kind, field.0.operands.iter().map(ghost).collect())
                }
                (_, Some((rule, data)))
                    if rule != Rule::Flux && field.location()[axis] == Center =>
                {
                    field.extrapolated(axis, rule, data)
                }
                _ => continue,
            };
            ghosts.insert(field.0.id, new);
        }
        ghosts.remove(&self.0.id).unwrap_or_else(|| self.clone())
    }

    /// A stored field's ghost, one cell's width away, as it is beyond a wall.
    fn extrapolated(&self, axis: Axis, rule: Rule, data: &[Field]) -> Field {
        let width = self.metric(Metric::Spacing(axis));
        let width = if axis == Axis::Z { width.over_thickness() } else { width };
        match (rule, data) {
            (Rule::Value, [value]) => 2.0 * value - self,
            (Rule::Gradient, [gradient]) => self - width * gradient,
            (Rule::Mixed, [a, b]) => self - &width * (b - self * a) / (1.0 - 0.5 * &width * a),
            _ => unreachable!("other conditions have mirror images"),
        }
    }

    /// For each unit of the volume of each point's cell, the area of its side that `is_exposed`.
    pub(crate) fn exposed_area(&self, axis: Axis, side: Side, is_exposed: &Field) -> Result<Field> {
        if axis == Axis::Z {
            return Ok(is_exposed.choose(1.0 / self.metric(Metric::Spacing(axis)), 0));
        }
        // A cell's side is as high as the cell, whatever is beyond it.
        let faces = Field::blank(self.grid(), with(self.location(), axis, Face), region::WHOLE);
        let length = faces.metric(Metric::Spacing(axis.across()));
        let length = length.shifted(with([0; 3], axis, side as isize), self.location())?;
        Ok(is_exposed.choose(length / Metric::Area(Axis::Z), 0))
    }

    /// The sides on which its cells may meet a wall or land.
    pub(crate) fn sides(&self) -> impl Iterator<Item = (Axis, Side)> {
        let axes =
            Axis::ALL.into_iter().filter(|&k| self.varies(k) && self.location()[k] == Center);
        axes.flat_map(|axis| Side::BOTH.map(|side| (axis, side)))
    }
}

/// The tendency of a `velocity` that rubs against a `shore`, and against the walls that face the same way
/// but the top. The stress there is `coefficient` times the velocity: a constant for linear drag, or one times
/// the speed for quadratic drag.
pub fn drag(velocity: &Field, coefficient: impl Into<Operand>, shore: Shore) -> Result<Field> {
    let grid = velocity.grid();
    let mut area = Field::constant(grid, grid.scalar(0.0));
    for (axis, side) in velocity.sides().filter(|&(axis, side)| Shore::at(axis, side) == shore) {
        let mut is_exposed = velocity.is_beside_shore(axis, side)?;
        if grid[axis].topology() == Topology::Bounded && (axis, side) != (Axis::Z, Side::High) {
            let cell = side as isize * (grid[axis].cells() as isize - 1);
            is_exposed = is_exposed | velocity.is_within(axis, cell..cell + 1);
        }
        area = area + velocity.exposed_area(axis, side, &is_exposed)?;
    }
    let stress = Operation::MULTIPLY.apply([velocity, &velocity.bring(coefficient.into())?])?;
    (-(stress * area)).interpolate(velocity.location())
}
