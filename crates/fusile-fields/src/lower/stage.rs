//! A rank's part of a stencil: one exchange, and then work that needs no other rank.
//!
//! A stage is an expression as far as its *sources*, which are stored fields and collective nodes. How far it reads
//! around a point is the same everywhere, so each rank knows what all the others lack. They get the strips on each
//! side of their parts as deep as those are read, and a corner only if that is.

use super::bounds::{self, Step};
use crate::boundary::Rule;
use crate::deal::{Delivery, Periods};
use crate::halo::Halo;
use crate::region::{self, Patch, Region};
use crate::{Axis, Field};
use fusile::internal::trace::{is_differentiating, is_tracing};
use fusile::ranks::label;
use fusile::{Array, Padding, Result};
use rustc_hash::FxHashMap;

/// Values over a box, of which each rank has its part.
pub struct Source {
    pub own: Patch,
    pub all: Region,
    pub periods: Periods,
    /// The array that `own` is made from.
    pub base: Array,
    /// Whether it is a stored field, whose copies hold for as long as that array does.
    pub is_lasting: bool,
}

/// By the node's identity.
pub type Sources = FxHashMap<u64, Source>;

pub fn is_source(field: &Field) -> bool {
    field.store().is_some() || field.is_collective()
}

fn reads(field: &Field, region: &Region) -> Result<Vec<Option<Region>>> {
    if is_source(field) { Ok(Vec::new()) } else { field.reads(region, false) }
}

/// One source, as a stage reads it.
struct Input<'a> {
    field: &'a Field,
    source: &'a Source,
    /// For each of its readers, the [reach](Field::reach) from the stage's own points, and all that any rank reads.
    readings: Vec<(Region, Region)>,
    /// What this rank has of it, with its own part first.
    pieces: Vec<Patch>,
    /// The boxes that each rank is being sent.
    awaited: Vec<Vec<Region>>,
}

pub struct Stage<'a> {
    nodes: Vec<&'a Field>,
    /// This rank's points.
    part: Region,
    inputs: Vec<Input<'a>>,
    delivery: Option<Delivery>,
}

impl<'a> Stage<'a> {
    /// Starts the exchange for `root` over `all`.
    pub fn begin(root: &'a Field, all: &Region, sources: &'a Sources) -> Result<Stage<'a>> {
        let (grid, dealer) = (root.grid(), root.dealer());
        let nodes = root.walk(|field| if is_source(field) { &[] } else { &field.0.operands[..] });
        let (mut inputs, mut shipments) =
            (Input::all(&bounds::infer(&nodes, all, reads)?, sources), Vec::new());
        for input in &mut inputs {
            let Input { field, source, .. } = *input;
            let mut lacks = Vec::from_iter(
                grid.ranks().map(|rank| input.lacks(rank, &dealer.part_of(rank, all))),
            );
            if let Some(store) =
                field.store().filter(|_| source.is_lasting && lacks.iter().any(|x| !x.is_empty()))
            {
                input
                    .pieces
                    .extend(store.copies.deduct(store.stamp(field, &source.base), &mut lacks));
            }
            if lacks.iter().any(|boxes| !boxes.is_empty()) {
                let held = |rank| field.dealer().part_of(rank, &source.all);
                shipments.push(field.dealer().shipment(&source.own, &held, source.periods, &lacks));
                input.awaited = lacks;
            }
        }
        // Otherwise what is sent would be computed twice.
        let sent = inputs.iter().filter(|input| !input.awaited.is_empty());
        fusile::try_eval(&Vec::from_iter(sent.map(|input| &input.source.base)))?;
        let start = || Delivery::start(grid, label((dealer.label, all)), shipments);
        let delivery =
            inputs.iter().any(|input| !input.awaited.is_empty()).then(start).transpose()?;
        Ok(Stage { nodes, part: dealer.part(all), inputs, delivery })
    }

    /// This rank's part of the result.
    pub fn values(mut self) -> Result<Patch> {
        self.receive()?;
        self.over(&self.part)
    }

    /// What this rank stores of the result, in the field of `halo`.
    ///
    /// While the messages travel it computes the interior, and then writes the edges around that. Recording those apart
    /// takes longer than a message does within a node, so there it pays only for a replay.
    pub fn stored_by(mut self, halo: Halo) -> Result<Array> {
        let ranks = halo.field.grid().communicator().expect("it is split");
        let is_far =
            self.delivery.iter().flat_map(|x| &x.senders).any(|&rank| !ranks.is_near(rank));
        let pays = is_far || self.delivery.is_some() && is_tracing() && !is_differentiating();
        let copies_an_edge =
            Axis::ALL.into_iter().any(|axis| halo.rules(axis).contains(&Some(Rule::Outflow)));
        let interior = self
            .inputs
            .iter()
            .fold(self.part.clone(), |interior, input| input.within_reach(interior));
        if !pays || copies_an_edge || region::is_empty(&interior) {
            return halo.close(self.values()?);
        }
        let mut stored = halo.close(Patch::joined(&[self.over(&interior)?], &self.part)?)?;
        fusile::try_eval(&[&stored])?;
        self.receive()?;
        for edge in region::without(&self.part, &interior) {
            let values = halo.drained(self.over(&edge)?)?.array;
            stored
                .try_slice_mut(region::indices(&edge, &halo.field.part_indices()))?
                .try_assign(values)?;
        }
        Ok(stored)
    }

    fn receive(&mut self) -> Result<()> {
        let Some(delivery) = self.delivery.take() else { return Ok(()) };
        for (input, pieces) in
            self.inputs.iter_mut().filter(|x| !x.awaited.is_empty()).zip(delivery.wait()?)
        {
            if let Some(store) = input.field.store().filter(|_| input.source.is_lasting) {
                store.copies.add(std::mem::take(&mut input.awaited), &pieces);
            }
            input.pieces.extend(pieces);
        }
        Ok(())
    }

    /// The result over some of this rank's points.
    fn over(&self, region: &Region) -> Result<Patch> {
        if region::is_empty(region) {
            let nothing = Array::scalar(false).astype(self.nodes[self.nodes.len() - 1].dtype()?);
            return Ok(Patch { array: nothing, region: region.clone() });
        }
        bounds::run(
            &bounds::infer(&self.nodes, region, reads)?,
            |Step { field, region, .. }, operands| match self
                .inputs
                .binary_search_by(|input| field.0.id.cmp(&input.field.0.id))
            {
                Ok(at) => {
                    let input = &self.inputs[at];
                    Patch::joined(&input.pieces, &input.unwrapped(region))?
                        .padded(region, [Padding::Wrap; 3])
                }
                Err(_) => field.record(region, operands),
            },
        )
    }
}

impl<'a> Input<'a> {
    /// Those of a stage that has these `steps`, in their order.
    fn all(steps: &[Step<'a>], sources: &'a Sources) -> Vec<Input<'a>> {
        let mut readings = FxHashMap::from_iter([(
            steps[0].field.0.id,
            vec![([0..0, 0..0, 0..0], steps[0].region.clone())],
        )]);
        let mut inputs = Vec::new();
        for step @ &Step { field, .. } in steps {
            let own = readings.remove(&field.0.id).expect("its readers came first");
            let reach = own
                .iter()
                .fold(own[0].0.clone(), |reach, reading| region::around(&reach, &reading.0));
            for (at, operand, read) in step.operands() {
                readings
                    .entry(operand.0.id)
                    .or_default()
                    .push((widened(&reach, &field.reach(at)), read.clone()));
            }
            if is_source(field) {
                let source = &sources[&field.0.id];
                inputs.push(Input {
                    field,
                    source,
                    readings: own,
                    pieces: vec![source.own.clone()],
                    awaited: Vec::new(),
                });
            }
        }
        inputs
    }

    /// The boxes that are read for these `points` of the stage.
    fn boxes(&self, points: &Region) -> impl Iterator<Item = (&Region, Region)> {
        let readings = self.readings.iter().filter(|_| !region::is_empty(points));
        let boxes = readings.map(|(reach, all)| {
            let (near, all) = (widened(points, reach), self.unwrapped(all));
            let divides = |axis| self.field.dealer().divides(axis);
            (
                reach,
                Axis::ALL.map(|k| {
                    if divides(k) { region::overlap(&near[k], &all[k]) } else { all[k].clone() }
                }),
            )
        });
        boxes.filter(|reading| !region::is_empty(&reading.1))
    }

    /// What is read for the `points` of `rank`, in each side and each corner around its part.
    fn lacks(&self, rank: usize, points: &Region) -> Vec<Region> {
        let (boxes, held) = (
            Vec::from_iter(self.boxes(points).map(|x| x.1)),
            self.field.dealer().part_of(rank, &self.source.all),
        );
        let Some([x, y, z]) = boxes.iter().cloned().reduce(|a, b| region::around(&a, &b)) else {
            return Vec::new();
        };
        let (columns, rows) =
            (region::thirds(&x, &held[Axis::X]), region::thirds(&y, &held[Axis::Y]));
        let cells =
            columns.iter().flat_map(|x| rows.iter().map(|y| [x.clone(), y.clone(), z.clone()]));
        let read_in = |cell: Region| {
            let parts = boxes.iter().map(|read| region::common(read, &cell));
            parts.filter(|part| !region::is_empty(part)).reduce(|a, b| region::around(&a, &b))
        };
        cells.filter(|cell| !region::contains(&held, cell)).filter_map(read_in).collect()
    }

    /// Those of the stage's `points` that read no more than this rank's own part.
    fn within_reach(&self, points: Region) -> Region {
        let (held, mut inner) = (&self.source.own.region, points.clone());
        for (reach, read) in self.boxes(&points) {
            for axis in Axis::ALL {
                if read[axis].start < held[axis].start {
                    inner[axis].start = inner[axis].start.max(held[axis].start - reach[axis].start);
                }
                if read[axis].end > held[axis].end {
                    inner[axis].end = inner[axis].end.min(held[axis].end - reach[axis].end);
                }
            }
        }
        inner
    }

    /// `region`, with one period of any axis that it wraps around within this rank.
    fn unwrapped(&self, region: &Region) -> Region {
        let Source { all, periods, .. } = self.source;
        let wraps = |k: Axis| {
            periods[k].is_some()
                && !self.field.dealer().divides(k)
                && !region::covers(&all[k], &region[k])
        };
        Axis::ALL.map(|axis| if wraps(axis) { all } else { region }[axis].clone())
    }
}

/// `region`, with each end moved by that of `reach`.
fn widened(region: &Region, reach: &Region) -> Region {
    Axis::ALL.map(|axis| region[axis].start + reach[axis].start..region[axis].end + reach[axis].end)
}
