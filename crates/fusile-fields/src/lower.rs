//! Turns an expression into array operations, which Fusile then fuses.
//!
//! This is bounds inference, as in Halide. One sweep from the result finds the box of points at which
//! each node is read, and so how far each stored field must reach. A second records each node once,
//! over its box, and its readers take slices. What to inline and what to store is Fusile's choice.

use crate::elementwise::Logic;
use crate::field::Kind;
use crate::grid::chart::{Chart, OPEN, SHORE};
use crate::halo::Halo;
use crate::location::with;
use crate::region::{self, Patch, Region};
use crate::storage::{Stamp, Store};
use crate::{Axis, Field, Metric, reduce, stencil};
use fusile::{Array, Padding, Result};
use rustc_hash::FxHashMap;

/// Lowering takes up to about so many bytes for each node.
const BYTES_A_NODE: usize = 2048;

impl Field {
    /// Its values now, as a lazy array of its [shape](Self::shape), indexed `[x, y, z]`.
    ///
    /// Computed fields that it reads are brought up to date first. It fails if a stencil reaches
    /// farther past a wall than the conditions there define. Under land they are 0.
    pub fn values(&self) -> Result<Array> {
        let mut values = self.lower(&self.indices())?;
        if self.store().is_none() {
            values = self.drained(values, SHORE)?;
        }
        values.full()?.copy().try_to_device(self.grid().device())
    }

    pub(crate) fn lower(&self, region: &Region) -> Result<Patch> {
        let mut stored = FxHashMap::default();
        let order = self.walk(|field| {
            let Some(store) = field.store() else { return &field.0.operands[..] };
            let state = stored.entry(field.0.id).or_insert(store.current(field));
            let is_settled = store.is_computed() && state.is_ok();
            &field.0.operands[..field.0.operands.len() - usize::from(is_settled)]
        });
        crate::room::require(order.len(), BYTES_A_NODE)?;
        let is_stale = |field: &Field| stored.get(&field.0.id).is_some_and(Result::is_err);
        let stale: Vec<&Store> =
            order.iter().filter(|x| is_stale(x)).filter_map(|x| x.store()).collect();

        let mut wanted = FxHashMap::from_iter([(self.0.id, region.clone())]);
        let mut steps = Vec::with_capacity(order.len());
        for field in order.into_iter().rev() {
            // Its readers came first, unless it is only in branches that no point takes.
            let Some(region) = wanted.remove(&field.0.id) else { continue };
            field.check_window(&region)?;
            let reads = field.reads(&region, is_stale(field))?;
            for (operand, read) in field.0.operands.iter().zip(&reads) {
                let Some(read) = read else { continue };
                let all = wanted.entry(operand.0.id).or_insert_with(|| read.clone());
                *all = Axis::ALL.map(|axis| region::hull(&all[axis], &read[axis]));
            }
            steps.push((field, region, reads));
        }

        let mut patches = Patches::new(&steps);
        for (field, region, reads) in steps.iter().rev() {
            let operands = field.0.operands.iter().zip(reads);
            let unread = || Patch { array: Array::scalar(false), region: region.clone() };
            let operands = operands
                .map(|(operand, read)| {
                    read.as_ref().map_or_else(unread, |x| patches.read(operand, x))
                })
                .collect();
            let patch = match field.store() {
                Some(store) => {
                    let state = stored.remove(&field.0.id).expect("the walk met it");
                    read_store(Halo { field, store }, state, region, operands)?
                }
                None => field.record(region, operands)?,
            };
            patches.insert(field, patch);
        }
        let result = patches.read(self, region);
        fusile::try_eval(&stale.into_iter().filter_map(Store::held).collect::<Vec<_>>())?;
        Ok(result)
    }

    fn check_window(&self, region: &Region) -> Result<()> {
        for axis in Axis::ALL {
            if let Some(window) =
                self.0.window[axis].as_ref().filter(|own| !region::covers(own, &region[axis]))
            {
                let (title, wanted) = (self.title(), &region[axis]);
                fail!(
                    Index,
                    "{title} is needed over {wanted:?} along {axis}, but its window is {window:?}"
                );
            }
        }
        Ok(())
    }

    /// The points of each operand that its own over `region` depend on, if any.
    fn reads(&self, region: &Region, is_stale: bool) -> Result<Vec<Option<Region>>> {
        let operands = &self.0.operands;
        let read = match &self.0.kind {
            Kind::Stored(store) => {
                let (halo, data) = (
                    Halo { field: self, store },
                    operands.len() - usize::from(store.is_computed()),
                );
                let walled = halo.walled(region)?;
                let data = operands[..data].iter().map(|datum| datum.seen_from(&walled));
                return Ok(data.chain(is_stale.then(|| halo.free())).map(Some).collect());
            }
            Kind::Whole(_) => return Ok(operands.iter().map(Field::indices).map(Some).collect()),
            Kind::Apply { operation, .. } if operation.logic() == Some(Logic::Where) => {
                let [a, b] = [true, false].map(|truth| operands[0].possible(truth, region));
                let reads = operands.iter().zip([Some(region.clone()), a, b]);
                return Ok(reads.map(|(operand, read)| Some(operand.seen_from(&read?))).collect());
            }
            Kind::Reconstruct(stencil) => return Ok(stencil.reads(operands, region)),
            Kind::Interpolate { .. } | Kind::Difference { .. } => {
                operands[0].around(self.location(), region)
            }
            Kind::Shift(offsets) => {
                Axis::ALL.map(|axis| region::moved(&region[axis], offsets[axis]))
            }
            &Kind::Section(axis, index) => with(region.clone(), axis, index..index + 1),
            Kind::Fold(_, axes) => {
                let all = operands[0].indices();
                Axis::ALL.map(|axis| if axes[axis] { &all } else { region }[axis].clone())
            }
            &Kind::Cumulate { axis, .. } => reduce::cumulated(self, axis, region),
            Kind::Constant(_)
            | Kind::Sampled { .. }
            | Kind::Measure(_)
            | Kind::Chart(_)
            | Kind::Within(..)
            | Kind::Apply { .. }
            | Kind::Window => region.clone(),
        };
        Ok(operands.iter().map(|operand| Some(operand.seen_from(&read))).collect())
    }

    /// Its values over at least `region`, given what it [reads](Self::reads).
    fn record(&self, region: &Region, mut operands: Vec<Patch>) -> Result<Patch> {
        let (grid, location) = (self.grid(), self.location());
        let arrays = || operands.iter().map(|patch| patch.array.clone()).collect::<Vec<_>>();
        let array = match &self.0.kind {
            Kind::Constant(value) => value.clone(),
            Kind::Sampled { formula, .. } => formula.evaluate(self, region, &arrays())?,
            Kind::Measure(measure) => grid.measure(*measure, &self.footprint(), region)?,
            &Kind::Chart(chart) => match grid.chart(chart, &self.footprint(), region)? {
                Some(patch) => patch.array.astype(grid.dtype()),
                None => grid.scalar(if chart == Chart::Wetness { OPEN.into() } else { 1.0 }),
            },
            Kind::Within(axis, span) => {
                let index = grid.metric(Metric::Index(*axis), location, region)?;
                index
                    .try_greater_equal(span.start as f64)?
                    .try_logical_and(index.try_less(span.end as f64)?)?
            }
            Kind::Apply { operation, .. } if operation.logic() == Some(Logic::Where) => {
                let filled = |x: Patch| Ok(x.padded(region, [Padding::Edge; 3])?.array);
                let arrays = operands.into_iter().map(filled).collect::<Result<Vec<_>>>()?;
                operation.evaluate(self, region, &arrays)?
            }
            Kind::Reconstruct(stencil) => stencil.record(&self.0.operands[0], region, operands)?,
            Kind::Apply { operation, .. } => operation.evaluate(self, region, &arrays())?,
            Kind::Interpolate { .. } => stencil::interpolate(self, operands)?,
            &Kind::Difference { axis, .. } if !self.varies(axis) => grid.scalar(0.0),
            &Kind::Difference { axis, is_derivative } => {
                stencil::difference(self, (axis, is_derivative), region, operands)?
            }
            Kind::Shift(_) | Kind::Window => operands.remove(0).array,
            // It broadcasts to levels at which its land is water.
            Kind::Section(..) => self.0.operands[0].drained(operands.remove(0), SHORE)?.array,
            &Kind::Fold(fold, axes) => reduce::fold(fold, axes, self, &operands[0])?,
            &Kind::Cumulate { axis, is_reversed } => {
                return reduce::cumulate(self, axis, is_reversed, region, &operands[0]);
            }
            Kind::Whole(function) => {
                let whole = |(operand, patch): (&Field, Patch)| {
                    operand.drained(patch, SHORE)?.full()?.try_to_device(grid.device())
                };
                let arrays =
                    self.0.operands.iter().zip(operands).map(whole).collect::<Result<Vec<_>>>()?;
                let region = self.indices();
                return Ok(Patch { array: self.fit(&function(&arrays)?, &region)?, region });
            }
            Kind::Stored(_) => unreachable!("it is read from its store"),
        };
        Ok(Patch { array, region: region.clone() })
    }
}

fn read_store(
    halo: Halo,
    state: Result<Array, Stamp>,
    region: &Region,
    mut operands: Vec<Patch>,
) -> Result<Patch> {
    let values = state.or_else(|stamp| {
        let values = halo.close(operands.pop().expect("its source was read"))?;
        halo.store.keep_computed(&values, stamp)?;
        Ok::<_, fusile::Error>(values)
    })?;
    halo.extend(values, &operands, region)
}

/// The nodes' values, each kept until its last reader has it. Fusile may evaluate a long expression
/// as it goes, and would then store whatever is still held.
struct Patches(FxHashMap<u64, (usize, Option<Patch>)>);

impl Patches {
    /// For `steps`, of which the first is the result.
    fn new(steps: &[(&Field, Region, Vec<Option<Region>>)]) -> Patches {
        let mut patches = Patches(FxHashMap::default());
        let pairs = steps.iter().flat_map(|(field, _, reads)| field.0.operands.iter().zip(reads));
        let read = pairs.filter_map(|(operand, read)| read.as_ref().and(Some(operand)));
        read.chain([steps[0].0]).for_each(|field| patches.0.entry(field.0.id).or_default().0 += 1);
        patches
    }

    fn insert(&mut self, field: &Field, patch: Patch) {
        self.0.entry(field.0.id).or_default().1 = Some(patch);
    }

    fn read(&mut self, field: &Field, region: &Region) -> Patch {
        let (readers, patch) = self.0.entry(field.0.id).or_default();
        let part = patch.as_ref().expect("operands come first").part(region);
        *readers -= 1;
        patch.take_if(|_| *readers == 0);
        part
    }
}
