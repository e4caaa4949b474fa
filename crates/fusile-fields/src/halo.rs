//! A stored field's values beyond its own points.
//!
//! No halo is kept in memory, so none can be stale. The values are joined piecewise to what the
//! conditions make of them, and Fusile folds that into the kernel that reads it, whose interior is
//! free of branches. Walls go first, each over the layers of those before it, and then periodic axes wrap
//! the lot. So every corner is defined.

use crate::boundary::{Rule, Side, Wall};
use crate::field::Kind;
use crate::grid::chart::{OPEN, SHORE};
use crate::location::with;
use crate::region::{self, Patch, Region};
use crate::storage::Store;
use crate::{Axis, Field, Location, Metric, Topology};
use fusile::{Array, Padding, Result, keepdims};

/// A stored field, with its walls.
#[derive(Clone, Copy)]
pub(crate) struct Halo<'a> {
    pub field: &'a Field,
    pub store: &'a Store,
}

impl Halo<'_> {
    /// Its own points, and those beyond walls that `wanted` reaches. Fails if any is undefined.
    pub fn walled(self, wanted: &Region) -> Result<Region> {
        let (field, mut region) = (self.field, self.field.indices());
        for axis in Axis::ALL.into_iter().filter(|&axis| !self.wraps(axis)) {
            let (own, wanted) = (&region[axis], &wanted[axis]);
            let depth = (own.start - wanted.start).max(wanted.end - own.end);
            if depth > isize::from(field.location()[axis] == Location::Center) {
                let defined = match field.location()[axis] {
                    Location::Face => "It lies on faces, so it has no points there",
                    _ => "A boundary condition defines only one",
                };
                fail!(
                    Value,
                    "a stencil reads {} {depth} point{} beyond a wall along {axis}. {defined}. Take a \
                     window clear of the wall, or make the inner expression a computed field, which \
                     has conditions of its own.",
                    field.title(),
                    if depth == 1 { "" } else { "s" }
                );
            }
            region[axis] = region::hull(own, wanted);
        }
        Ok(region)
    }

    /// Its own points, less those that a normal flow or an outflow decides.
    pub fn free(self) -> Region {
        self.inside(Rule::is_for_faces)
    }

    /// The points that a window can set, which may be those of an outflow.
    pub fn settable(self) -> Region {
        self.inside(|rule| rule == Rule::NormalFlow)
    }

    fn inside(self, decides: fn(Rule) -> bool) -> Region {
        let mut region = self.field.indices();
        for axis in Axis::ALL {
            let [low, high] = self.rules(axis).map(|rule| isize::from(rule.is_some_and(decides)));
            region[axis] = region[axis].start + low..region[axis].end - high;
        }
        region
    }

    /// What to store, given the values at its [free](Self::free) points. A flow that may change is
    /// left for the time of reading.
    pub fn close(self, mut values: Patch) -> Result<Array> {
        for axis in Axis::ALL {
            let [low, high] = Side::BOTH.map(|side| {
                let (flow, span) = (self.flows(axis)[side as usize], &values.region[axis]);
                let last = if side == Side::Low { span.start } else { span.end - 1 };
                match self.rules(axis)[side as usize] {
                    Some(Rule::Outflow) => Some(values.along(axis, last..last + 1).array),
                    _ => {
                        Some(self.constant(flow?).cloned().unwrap_or(self.field.grid().scalar(0.0)))
                    }
                }
            });
            values = values.between(axis, [low, high])?;
        }
        self.drained(values)?.full()?.copy().try_to_device(self.field.grid().device())
    }

    /// `values`, with zeros under land. A field that can be set and that lies on the faces across one axis is
    /// a velocity, and nothing flows through a shore.
    pub fn drained(self, values: Patch) -> Result<Patch> {
        let location = self.field.location();
        let faces = Axis::ALL.map(|k| self.field.varies(k) && location[k] == Location::Face);
        let is_velocity = faces.iter().filter(|&&x| x).count() == 1 && !self.store.is_computed();
        self.field.drained(values, if is_velocity { OPEN } else { SHORE })
    }

    /// Its values over at least `wanted`, given what it stores and the data of its walls.
    pub fn extend(self, stored: Array, data: &[Patch], wanted: &Region) -> Result<Patch> {
        let mut values = Patch { array: stored, region: self.field.indices() };
        for axis in Axis::ALL {
            let flows = self.flows(axis);
            if flows.into_iter().flatten().any(|flow| self.constant(flow).is_none()) {
                let layers = flows.map(|flow| Some(data[flow?].part(&values.region).array));
                values = values.along(axis, self.settable()[axis].clone()).between(axis, layers)?;
                values = self.drained(values)?;
            }
        }
        for axis in Axis::ALL {
            let (own, wanted) = (&values.region[axis], &wanted[axis]);
            let is_reached = [wanted.start < own.start, wanted.end > own.end];
            let [low, high] = Side::BOTH.map(|side| {
                let wall = self.store.walls[axis][side as usize].as_ref();
                let wall = wall.filter(|_| is_reached[side as usize]);
                wall.map(|wall| self.beyond(&values, (axis, side), wall, data)).transpose()
            });
            values = values.between(axis, [low?, high?])?;
        }
        let region = Axis::ALL.map(|axis| region::hull(&values.region[axis], &wanted[axis]));
        let widths = Axis::ALL.map(|axis| {
            let (own, all) = (&values.region[axis], &region[axis]);
            (own.start.abs_diff(all.start), own.end.abs_diff(all.end))
        });
        Ok(Patch { array: values.array.try_pad(&widths, Padding::Wrap)?, region })
    }

    /// The layer of centres just outside `wall`.
    fn beyond(
        self,
        values: &Patch,
        (axis, side): (Axis, Side),
        wall: &Wall,
        data: &[Patch],
    ) -> Result<Array> {
        let (grid, cells) = (self.field.grid(), values.region[axis].end);
        let (cell, face) = if side == Side::Low { (0, 0) } else { (cells - 1, cells) };
        let inside = values.along(axis, cell..cell + 1);
        let datum = |at: usize| data[wall.data.start + at].part(&inside.region).array;
        let step = || {
            let on_wall = with(inside.region.clone(), axis, face..face + 1);
            let location = with(self.field.location(), axis, Location::Face);
            grid.metric(Metric::Spacing(axis), location, &on_wall)?.try_mul(side.outward() as f64)
        };
        let near = &inside.array;
        match wall.rule {
            Rule::Flux => Ok(near.clone()),
            Rule::Value => datum(0).try_mul(2.0)?.try_sub(near),
            Rule::Gradient => near.try_add(datum(0).try_mul(step()?)?),
            Rule::Mixed => {
                let (a, b, step) = (datum(0), datum(1), step()?);
                let damping = a.try_mul(&step)?.try_mul(0.5)?.try_add(1.0)?;
                near.try_add(b.try_sub(a.try_mul(near)?)?.try_div(damping)?.try_mul(step)?)
            }
            Rule::Pole if near.dtype() == fusile::DType::Bool => Ok(near.clone()),
            Rule::Pole => {
                let circle = inside.along(Axis::X, self.field.interior(Axis::X));
                let ones = Patch { array: grid.scalar(1.0), region: circle.region.clone() };
                let count = self.field.drained(ones, SHORE)?.full()?.try_sum(keepdims(0))?;
                let mean = circle.full()?.try_sum(keepdims(0))?.try_div(count.try_maximum(1.0)?)?;
                mean.try_mul(2.0)?.try_sub(near)
            }
            Rule::NormalFlow | Rule::Outflow => unreachable!("faces have no points beyond a wall"),
        }
    }

    fn wraps(self, axis: Axis) -> bool {
        self.field.grid()[axis].topology() == Topology::Periodic
    }

    pub fn rules(self, axis: Axis) -> [Option<Rule>; 2] {
        self.store.walls[axis].each_ref().map(|wall| Some(wall.as_ref()?.rule))
    }

    /// Which operand gives the normal flow at each wall of `axis`.
    fn flows(self, axis: Axis) -> [Option<usize>; 2] {
        self.store.walls[axis].each_ref().map(|wall| {
            wall.as_ref().filter(|wall| wall.rule == Rule::NormalFlow).map(|wall| wall.data.start)
        })
    }

    fn constant(&self, operand: usize) -> Option<&Array> {
        match &self.field.0.operands[operand].0.kind {
            Kind::Constant(value) => Some(value),
            _ => None,
        }
    }
}
