//! Turns an expression into array operations, which Fusile then fuses.
//!
//! [Bounds inference](bounds) finds how far each stored field must reach, and then each [node](nodes) is recorded once.
//! What to inline and what to store is Fusile's choice.
//!
//! On a split grid each rank records only its part, in [stages](stage). This is the one moment at which ranks exchange
//! values, so they do it in the order of the program's lines.

mod bounds;
mod copies;
mod nodes;
mod stage;

pub(crate) use copies::Copies;

use crate::deal::Periods;
use crate::grid::chart::SHORE;
use crate::halo::Halo;
use crate::region::{Patch, Region};
use crate::storage::{Stamp, Store};
use crate::{Axis, Field};
use bounds::Step;
use fusile::{Array, Padding, Result};
use rustc_hash::FxHashMap;
use stage::{Source, Sources, Stage};

/// Lowering takes up to about so many bytes for each node.
const BYTES_A_NODE: usize = 2048;

impl Field {
    /// Its values now, as a lazy array of its [shape](Self::shape), indexed `[x, y, z]`.
    ///
    /// Computed fields that it reads are brought up to date first. It fails if a stencil reaches
    /// farther past a wall than the conditions there define. Under land they are 0. On a
    /// [split](crate::Grid::split) grid every rank calls this, and gets them all.
    pub fn values(&self) -> Result<Array> {
        self.finished(self.dealer().whole(&self.own_values()?, &self.indices())?)
    }

    /// Its [values](Self::values) on the first rank, and nothing on the others, which must call this too.
    pub fn gather(&self) -> Result<Option<Array>> {
        let (all, none) = (self.indices(), [0..0, 0..0, 0..0]);
        let values = self.dealer().fetch(&self.own_values()?, &all, |rank| {
            if rank == 0 { &all } else { &none }.clone()
        })?;
        (self.grid().rank() == 0).then(|| self.finished(values)).transpose()
    }

    /// Its [values](Self::values) at just the [points](Self::part_indices) that this rank holds. Every rank calls this.
    pub fn part(&self) -> Result<Array> {
        self.finished(self.own_values()?)
    }

    /// A stored field that has its present values, which stay as lazy as they are.
    pub fn snapshot(&self) -> Result<Field> {
        Field::holding_part(self.grid(), self.location(), self.0.window.clone(), &self.part()?)
    }

    fn own_values(&self) -> Result<Patch> {
        let values = self.lower(&self.indices())?;
        if self.store().is_some() { Ok(values) } else { self.drained(values, SHORE) }
    }

    fn finished(&self, values: Patch) -> Result<Array> {
        values.full()?.copy().try_to_device(self.grid().device())
    }

    /// This rank's part of its values over `region`.
    pub(crate) fn lower(&self, region: &Region) -> Result<Patch> {
        let mut lowering = Lowering::new(self, region)?;
        let values = match self.grid().is_split() {
            true => Stage::begin(self, region, &lowering.sources()?)?.values(),
            false => lowering.whole(),
        };
        lowering.finish(values?)
    }

    /// What this rank stores, if the field of `halo` is set to it.
    pub(crate) fn lower_for(&self, halo: Halo) -> Result<Array> {
        if !self.grid().is_split() {
            return halo.close(self.lower(&halo.free())?);
        }
        let mut lowering = Lowering::new(self, &halo.free())?;
        let stored = Stage::begin(self, &halo.free(), &lowering.sources()?)?.stored_by(halo)?;
        lowering.finish(stored)
    }
}

struct Lowering<'a> {
    steps: Vec<Step<'a>>,
    /// The values of each stored field that is yet to be read, or the stamp to compute them under.
    states: FxHashMap<u64, Result<Array, Stamp>>,
    stale: Vec<&'a Store>,
}

impl<'a> Lowering<'a> {
    fn new(root: &'a Field, region: &Region) -> Result<Lowering<'a>> {
        let mut states = FxHashMap::default();
        let nodes = root.walk(|field| {
            let Some(store) = field.store() else { return &field.0.operands[..] };
            let state = states.entry(field.0.id).or_insert(store.current(field));
            let is_settled = store.is_computed() && state.is_ok();
            &field.0.operands[..field.0.operands.len() - usize::from(is_settled)]
        });
        crate::room::require(nodes.len(), BYTES_A_NODE)?;
        let is_stale = |field: &Field| states.get(&field.0.id).is_some_and(Result::is_err);
        let stale = nodes.iter().filter(|x| is_stale(x)).filter_map(|x| x.store()).collect();
        let steps =
            bounds::infer(&nodes, region, |field, region| field.reads(region, is_stale(field)))?;
        Ok(Lowering { steps, states, stale })
    }

    /// The result, on a grid that is not split.
    fn whole(&mut self) -> Result<Patch> {
        bounds::run(&self.steps, |Step { field, region, .. }, mut operands| {
            let Some(store) = field.store() else { return field.record(region, operands) };
            let (halo, state) = (Halo { field, store }, self.states.remove(&field.0.id));
            let stored =
                settled(halo, state, || halo.close(operands.pop().expect("its source was read")))?;
            halo.extend(stored, &operands, &halo.walled(region)?)?
                .padded(region, [Padding::Wrap; 3])
        })
    }

    /// This rank's part of each stored field and of each collective node. Their operands are stages of their own.
    fn sources(&mut self) -> Result<Sources> {
        let mut sources = Sources::default();
        for step @ Step { field, region, .. } in
            self.steps.iter().rev().filter(|step| stage::is_source(step.field))
        {
            let mut stages =
                step.operands().map(|(_, operand, read)| Stage::begin(operand, read, &sources));
            let source = match field.store() {
                Some(store) => {
                    let (halo, state) = (Halo { field, store }, self.states.remove(&field.0.id));
                    let data = stages
                        .by_ref()
                        .take(field.0.operands.len() - usize::from(store.is_computed()));
                    let data = data.map(|stage| stage?.values()).collect::<Result<Vec<_>>>()?;
                    let stored = settled(halo, state, || {
                        stages.next().expect("its source is read")?.stored_by(halo)
                    })?;
                    let all = halo.walled(region)?;
                    let own = halo.extend(stored.clone(), &data, &all)?;
                    Source {
                        own,
                        periods: periods(halo),
                        is_lasting: halo.is_self_contained(&all),
                        all,
                        base: stored,
                    }
                }
                None => {
                    let own = field.record(
                        region,
                        stages.map(|stage| stage?.values()).collect::<Result<_>>()?,
                    )?;
                    Source {
                        base: own.array.clone(),
                        own,
                        all: region.clone(),
                        periods: [None; 3],
                        is_lasting: false,
                    }
                }
            };
            sources.insert(field.0.id, source);
        }
        Ok(sources)
    }

    /// `result`, once the computed fields that were stale have their values.
    fn finish<T>(self, result: T) -> Result<T> {
        fusile::try_eval(&Vec::from_iter(self.stale.into_iter().filter_map(Store::held)))
            .map(|()| result)
    }
}

/// What the field of `halo` stores. If its `state` is stale, that is what it comes to `compute` now.
fn settled(
    halo: Halo,
    state: Option<Result<Array, Stamp>>,
    compute: impl FnOnce() -> Result<Array>,
) -> Result<Array> {
    state.expect("the walk met it").or_else(|stamp| {
        let values = compute()?;
        halo.store.keep_computed(&values, stamp).map(|()| values)
    })
}

fn periods(halo: Halo) -> Periods {
    let wraps = |axis: Axis| {
        halo.wraps(axis) && halo.field.varies(axis) && halo.field.0.window[axis].is_none()
    };
    Axis::ALL.map(|axis| wraps(axis).then(|| halo.field.grid()[axis].cells() as isize))
}
