//! A stored field's values beyond its own points.
//!
//! No halo is kept in memory, so none can be stale. The values are joined piecewise to what the
//! conditions make of them, and Fusile folds that into the kernel that reads it, whose interior is
//! free of branches. Walls go first, each over the layers of those before it, and then periodic axes wrap
//! the lot. So every corner is defined. On a split grid a rank extends its own part, and its neighbours get
//! [copies](crate::lower).

use crate::boundary::{Rule, Side, Wall};
use crate::field::Kind;
use crate::fold::Fold;
use crate::grid::chart::{OPEN, SHORE};
use crate::location::with;
use crate::region::{self, Patch, Region};
use crate::storage::Store;
use crate::{Axis, Field, Location, Metric, Topology};
use fusile::{Array, Result};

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

    /// What this rank stores, given its part of the values at the [free](Self::free) points. A flow that may change is
    /// left for the time of reading.
    pub fn close(self, mut values: Patch) -> Result<Array> {
        let (dealer, own, mut all) = (self.field.dealer(), self.field.part_indices(), self.free());
        for axis in Axis::ALL
            .into_iter()
            .filter(|&axis| self.rules(axis).into_iter().flatten().any(Rule::is_for_faces))
        {
            values.array = values.array.astype(self.field.grid().dtype());
            let [low, high] = Side::BOTH.map(|side| {
                let layer = match self.rules(axis)[side as usize]? {
                    Rule::Outflow => {
                        let last =
                            if side == Side::Low { all[axis].start } else { all[axis].end - 1 };
                        let span =
                            |rank| last..last + isize::from(self.is_at_wall(rank, axis, side));
                        let wanted = |rank| with(dealer.part_of(rank, &all), axis, span(rank));
                        dealer.fetch(&values, &all, wanted).map(|layer| layer.array)
                    }
                    _ => Ok(self
                        .constant(self.flows(axis)[side as usize]?)
                        .cloned()
                        .unwrap_or(dealer.grid.scalar(0.0))),
                };
                layer
                    .map(|layer| self.is_at_wall(dealer.grid.rank(), axis, side).then_some(layer))
                    .transpose()
            });
            values = values.between(axis, [low.transpose()?, high.transpose()?])?;
            (values.region[axis], all[axis]) =
                (own[axis].clone(), self.field.indices()[axis].clone());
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

    /// This rank's part of its values at the [walled](Self::walled) points, given that of what it stores and of the data
    /// of its walls.
    pub fn extend(self, stored: Array, data: &[Patch], walled: &Region) -> Result<Patch> {
        let (grid, mut all) = (self.field.grid(), self.field.indices());
        let mut values = Patch { array: stored, region: self.field.part_indices() };
        for axis in Axis::ALL.into_iter().filter(|&axis| self.has_changing_flow(axis)) {
            let layers = Side::BOTH.map(|side| {
                let flow = self.flows(axis)[side as usize]
                    .filter(|_| self.is_at_wall(grid.rank(), axis, side));
                Some(data[flow?].part(&values.region).array)
            });
            let [_, inside, _] = region::thirds(&values.region[axis], &self.settable()[axis]);
            values = self.drained(values.along(axis, inside).between(axis, layers)?)?;
        }
        for axis in Axis::ALL {
            let walls = self.reached(axis, walled);
            if walls.iter().flatten().any(|wall| !matches!(wall.rule, Rule::Flux | Rule::Pole)) {
                values.array = values.array.astype(grid.dtype());
            }
            let [low, high] = Side::BOTH.map(|side| {
                let is_here = self.is_at_wall(grid.rank(), axis, side);
                // Every rank takes part in the mean around a pole.
                let wall = walls[side as usize].filter(|wall| is_here || wall.rule == Rule::Pole);
                let layer = wall.map(|wall| self.beyond((&values, &all), (axis, side), wall, data));
                layer.transpose().map(|layer| layer.filter(|_| is_here))
            });
            (values, all[axis]) = (values.between(axis, [low?, high?])?, walled[axis].clone());
        }
        Ok(values)
    }

    /// Whether its values at the `walled` points follow from what it stores alone.
    pub fn is_self_contained(self, walled: &Region) -> bool {
        let is_fixed = |wall: &&Wall| {
            wall.rule == Rule::Flux || wall.data.clone().all(|x| self.constant(x).is_some())
        };
        Axis::ALL.into_iter().all(|k| {
            !self.has_changing_flow(k) && self.reached(k, walled).iter().flatten().all(is_fixed)
        })
    }

    /// The layer of centres just outside `wall`, given this rank's part of the `values` over `all`.
    fn beyond(
        self,
        (values, all): (&Patch, &Region),
        (axis, side): (Axis, Side),
        wall: &Wall,
        data: &[Patch],
    ) -> Result<Array> {
        let (grid, cells) = (self.field.grid(), all[axis].end);
        let (cell, face) = if side == Side::Low { (0, 0) } else { (cells - 1, cells) };
        let row = with(all.clone(), axis, cell..cell + 1);
        let inside = values.part(&self.field.dealer().part(&row));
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
                let (dealer, row) =
                    (self.field.dealer(), with(row, Axis::X, self.field.interior(Axis::X)));
                let total = |terms| {
                    Ok::<_, fusile::Error>(
                        dealer.fold(Fold::Sum, [true, false, false], terms, &row)?.array,
                    )
                };
                let circle = inside.part(&dealer.part(&row));
                let ones = Patch { array: grid.scalar(1.0), region: circle.region.clone() };
                let count = total(self.field.drained(ones, SHORE)?)?;
                let mean = total(circle)?.try_div(count.try_maximum(1.0)?)?;
                mean.try_mul(2.0)?.try_sub(near)
            }
            Rule::NormalFlow | Rule::Outflow => unreachable!("faces have no points beyond a wall"),
        }
    }

    /// The walls of `axis` beyond which `walled` has points.
    fn reached(&self, axis: Axis, walled: &Region) -> [Option<&Wall>; 2] {
        let own = &self.field.indices()[axis];
        let is_reached = [walled[axis].start < own.start, walled[axis].end > own.end];
        [0, 1].map(|side| self.store.walls[axis][side].as_ref().filter(|_| is_reached[side]))
    }

    fn is_at_wall(self, rank: usize, axis: Axis, side: Side) -> bool {
        let grid = self.field.grid();
        grid.place(rank, axis) == side as usize * (grid.ranks_along(axis) - 1)
    }

    fn has_changing_flow(self, axis: Axis) -> bool {
        self.flows(axis).into_iter().flatten().any(|flow| self.constant(flow).is_none())
    }

    pub fn wraps(self, axis: Axis) -> bool {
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
