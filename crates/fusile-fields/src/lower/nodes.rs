//! What each kind of node reads, and the array operations that it is.

use crate::deal::Dealer;
use crate::elementwise::Logic;
use crate::field::Kind;
use crate::fold::Fold;
use crate::grid::chart::{Chart, OPEN, SHORE};
use crate::halo::Halo;
use crate::location::with;
use crate::region::{self, Patch, Region};
use crate::{Axis, Field, Metric, reduce, stencil};
use fusile::{Array, DType, Padding, Result};
use rustc_hash::FxHashMap;

impl Field {
    pub(super) fn check_window(&self, region: &Region) -> Result<()> {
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
    pub(super) fn reads(&self, region: &Region, is_stale: bool) -> Result<Vec<Option<Region>>> {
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
            &Kind::Fold(_, axes) => folded(&operands[0], axes, region),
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

    /// Its values over at least `region`, given what it [reads](Self::reads). Of a node that is
    /// [collective](Self::is_collective), both are this rank's part.
    pub(super) fn record(&self, region: &Region, mut operands: Vec<Patch>) -> Result<Patch> {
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
                let chosen = operation.evaluate(self, region, &arrays)?;
                // A branch that is not read still has a say in the dtype.
                if chosen.dtype() == DType::Bool { chosen.astype(self.dtype()?) } else { chosen }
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
            &Kind::Section(axis, index) => {
                let (source, all) =
                    (&self.0.operands[0], with(region.clone(), axis, index..index + 1));
                return source.dealer().section(
                    axis,
                    source.drained(operands.remove(0), SHORE)?,
                    &all,
                );
            }
            &Kind::Fold(fold, axes) => {
                let terms = &self.0.operands[0];
                let dealer = Dealer { label: self.0.digest, ..terms.dealer() };
                return dealer.fold(fold, axes, operands.remove(0), &folded(terms, axes, region));
            }
            &Kind::Cumulate { axis, is_reversed } => {
                return reduce::cumulate(self, axis, is_reversed, region, &operands[0]);
            }
            Kind::Whole(function) => {
                let whole = |(operand, patch): (&Field, Patch)| {
                    let whole = operand
                        .dealer()
                        .whole(&operand.drained(patch, SHORE)?, &operand.indices())?;
                    whole.full()?.try_to_device(grid.device())
                };
                let arrays =
                    self.0.operands.iter().zip(operands).map(whole).collect::<Result<Vec<_>>>()?;
                let all = Patch {
                    array: self.fit(&function(&arrays)?, &self.indices())?,
                    region: self.indices(),
                };
                return Ok(all.part(&self.dealer().part(region)));
            }
            Kind::Stored(_) => unreachable!("it is read from its store"),
        };
        Ok(Patch { array, region: region.clone() })
    }

    /// Whether a point of it depends on points that may be on any rank.
    pub(super) fn is_collective(&self) -> bool {
        let divides = |axis| self.0.operands[0].dealer().divides(axis);
        match self.0.kind {
            Kind::Section(axis, _) | Kind::Cumulate { axis, .. } => divides(axis),
            Kind::Fold(fold, axes) => {
                fold != Fold::Size && Axis::ALL.into_iter().any(|k| axes[k] && divides(k))
            }
            Kind::Whole(_) => true,
            _ => false,
        }
    }

    /// How far the two ends of what it reads of its operand `at` are from those of its own points, along an axis over which
    /// it is not collective. Tests of indices and walls may leave less.
    pub(super) fn reach(&self, at: usize) -> Region {
        let (operands, here) = (&self.0.operands, [0..0, 0..0, 0..0]);
        match &self.0.kind {
            Kind::Interpolate { .. } | Kind::Difference { .. } => {
                operands[0].around(self.location(), &here)
            }
            Kind::Shift(offsets) => offsets.map(|offset| offset..offset),
            Kind::Reconstruct(stencil) if at == 0 => stencil.widest(&operands[0], &here),
            _ => here,
        }
    }

    /// The dtype of its values, which is found on one point that has no data.
    pub(super) fn dtype(&self) -> Result<DType> {
        let passes_dtype = |field: &Field| match field.0.kind {
            Kind::Interpolate { .. } => {
                field.0.operands[0].staggered(field.location()).next().is_none()
            }
            Kind::Apply { .. }
            | Kind::Sampled { .. }
            | Kind::Shift(_)
            | Kind::Window
            | Kind::Section(..) => true,
            _ => false,
        };
        let mut samples: FxHashMap<u64, Array> = FxHashMap::default();
        for field in self.walk(|x| if passes_dtype(x) { &x.0.operands[..] } else { &[] }) {
            let operands =
                || Vec::from_iter(field.0.operands.iter().map(|x| samples[&x.0.id].clone()));
            let (real, point) =
                (self.grid().scalar(0.0), field.indices().map(|span| span.start..span.start + 1));
            let sample = match &field.0.kind {
                Kind::Apply { operation, .. } => operation.evaluate(field, &point, &operands())?,
                Kind::Sampled { formula, .. } => formula.evaluate(field, &point, &operands())?,
                _ if passes_dtype(field) => operands().remove(0),
                Kind::Constant(value) => value.clone(),
                Kind::Stored(store) => {
                    store.held().map_or(real.clone(), |held| real.astype(held.dtype()))
                }
                Kind::Within(..) | Kind::Fold(Fold::All | Fold::Any, _) => Array::scalar(false),
                _ => real,
            };
            samples.insert(field.0.id, sample);
        }
        Ok(samples[&self.0.id].dtype())
    }
}

/// The `terms` that go into `region` of their fold along `axes`.
fn folded(terms: &Field, axes: [bool; 3], region: &Region) -> Region {
    let all = terms.indices();
    Axis::ALL.map(|axis| if axes[axis] { &all } else { region }[axis].clone())
}
