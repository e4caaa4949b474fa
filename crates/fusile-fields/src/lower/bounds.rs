//! Bounds inference, as in Halide.
//!
//! One sweep from the result finds the box of points at which each node is read. A second records each node once, over
//! its box, and its readers take slices.

use crate::Field;
use crate::region::{self, Patch, Region};
use fusile::{Array, Result};
use rustc_hash::FxHashMap;

/// A node that is needed.
pub struct Step<'a> {
    pub field: &'a Field,
    pub region: Region,
    /// The points of each operand that it reads, if any.
    pub reads: Vec<Option<Region>>,
}

impl<'a> Step<'a> {
    /// The operands that it reads, each with its position and its points.
    pub fn operands(&self) -> impl Iterator<Item = (usize, &'a Field, &Region)> {
        let pairs = self.field.0.operands.iter().zip(&self.reads).enumerate();
        pairs.filter_map(|(at, (operand, read))| Some((at, operand, read.as_ref()?)))
    }
}

/// The steps for `region` of the last of `nodes`, which come after their operands. They are in the opposite order.
pub fn infer<'a>(
    nodes: &[&'a Field],
    region: &Region,
    reads: impl Fn(&Field, &Region) -> Result<Vec<Option<Region>>>,
) -> Result<Vec<Step<'a>>> {
    let mut wanted = FxHashMap::from_iter([(nodes[nodes.len() - 1].0.id, region.clone())]);
    let mut steps = Vec::with_capacity(nodes.len());
    for &field in nodes.iter().rev() {
        // Its readers came first, unless it is only in branches that no point takes.
        let Some(region) = wanted.remove(&field.0.id) else { continue };
        field.check_window(&region)?;
        let step = Step { field, reads: reads(field, &region)?, region };
        for (_, operand, read) in step.operands() {
            let all = wanted.entry(operand.0.id).or_insert_with(|| read.clone());
            *all = region::around(all, read);
        }
        steps.push(step);
    }
    Ok(steps)
}

/// The values of the first of `steps`, given how to `record` each from its operands'.
pub fn run(
    steps: &[Step],
    mut record: impl FnMut(&Step, Vec<Patch>) -> Result<Patch>,
) -> Result<Patch> {
    let mut patches = Patches::new(steps);
    for step @ Step { field, region, reads } in steps.iter().rev() {
        let unread = || Patch { array: Array::scalar(false), region: region.clone() };
        let operands = field.0.operands.iter().zip(reads);
        let operands = operands
            .map(|(operand, read)| read.as_ref().map_or_else(unread, |x| patches.read(operand, x)));
        let patch = record(step, operands.collect())?;
        patches.insert(field, patch);
    }
    Ok(patches.read(steps[0].field, &steps[0].region))
}

/// The nodes' values, each kept until its last reader has it. Fusile may evaluate a long expression
/// as it goes, and would then store whatever is still held.
struct Patches(FxHashMap<u64, (usize, Option<Patch>)>);

impl Patches {
    /// For `steps`, of which the first is the result.
    fn new(steps: &[Step]) -> Patches {
        let mut patches = Patches(FxHashMap::default());
        let read = steps.iter().flat_map(Step::operands).map(|(_, operand, _)| operand);
        read.chain([steps[0].field])
            .for_each(|field| patches.0.entry(field.0.id).or_default().0 += 1);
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
