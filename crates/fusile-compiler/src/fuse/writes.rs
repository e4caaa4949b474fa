//! Chooses how each write to part of an array is carried out.
//!
//! The graph is pure: a write yields a new version of its base. The cheapest way to get it is to
//! write into the old version's buffer, which is safe when nothing needs that version afterwards,
//! and no iteration reads an element that another one writes.

use super::survey::Survey;
use super::uses::Use;
use super::{Effect, Fuser};
use crate::nest::Index;
use crate::plan::Reason;
use crate::size::{Size, Sizes};
use crate::tuning::FusionTuning;
use fusile_ir::graph::{Graph, Interest, Map, NodeId, Op, Param};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    /// The value is computed straight into the base's buffer.
    InPlace,
    /// The value is computed into a temporary, which is copied into the base's buffer.
    Staged,
    /// The new version is an ordinary expression: the value here, and the base there.
    Piecewise,
    /// The base is copied, and the value is computed into the copy.
    Copied,
}

/// Whether a position in the base tells, by subtraction alone, which element of the view lies there.
pub fn is_invertible(maps: &[Map]) -> bool {
    let [map] = maps else { return false };
    let mut seen = vec![false; map.shape.len()];
    map.coordinates.iter().all(|coordinate| {
        coordinate.span == 1
            && match coordinate.steps[..] {
                [] => true,
                [(axis, Param { symbol: None, plus: 1 | -1 })] => {
                    !std::mem::replace(&mut seen[axis], true)
                }
                _ => false,
            }
    })
}

/// In place, unless the base has yet to be computed and most of it would be thrown away.
pub fn first_guess(
    graph: &Graph,
    survey: &Survey,
    sizes: &Sizes,
    tuning: &FusionTuning,
) -> FxHashMap<NodeId, Write> {
    let mut writes = FxHashMap::default();
    for id in graph.ids() {
        let Op::Update(maps) = &graph[id].op else { continue };
        let base = graph[id].operands[0];
        let has_buffer = matches!(graph[base].op, Op::Input(_) | Op::Update(_));
        let piecewise = !has_buffer
            && is_invertible(maps)
            && survey.written(id, maps, sizes) >= tuning.mostly_written;
        writes.insert(id, if piecewise { Write::Piecewise } else { Write::InPlace });
    }
    writes
}

impl Fuser<'_, '_> {
    /// Makes the kernel that writes `node`'s value through `maps`, and the one that copies its base if need be.
    pub(super) fn scatter(&mut self, node: NodeId, maps: &[Map], reason: Reason) {
        let [base, value] = self.graph[node].operands[..] else { unreachable!("two operands") };
        let (sizes, write) = (self.sizes, self.writes[&node]);
        let shape: Vec<Size> = maps[maps.len() - 1].shape.iter().map(|&x| sizes.param(x)).collect();
        let layout = self.survey.layouts[node.index()].clone();
        let estimate = |param| sizes.estimate(sizes.param(param));
        let order = maps.iter().fold(layout, |layout, map| layout.through(map, estimate)).order();
        let effect =
            if write == Write::Copied { Effect::Contributes } else { Effect::Overwrites(base) };
        let kernel = self.open_kernel(&shape, &order, effect);
        let element =
            Use::unconditional(node, kernel, self.drafts[kernel].index.clone(), Default::default());
        let position = self.view_source(&element, node, maps).index;
        self.output(kernel, (node, reason), position, value);

        if write == Write::Copied {
            let order = &self.survey.orders[node.index()];
            let copy = self.open_kernel(self.shape(node), order, Effect::Contributes);
            self.output(copy, (node, reason), self.drafts[copy].index.clone(), base);
            return;
        }
        self.overwriters.insert(node, kernel);
        self.forced.insert(base, Reason::Overwritten);
        if write == Write::Staged {
            self.forced.insert(value, Reason::OverlapsItsTarget);
        }
    }

    /// Makes a kernel for each part of a concatenation, which writes it to its place.
    pub(super) fn store_parts(&mut self, node: NodeId, axis: usize, reason: Reason) {
        let order = &self.survey.orders[node.index()];
        let mut start = Size::ZERO;
        for &part in &self.graph[node].operands {
            let kernel = self.open_kernel(self.shape(part), order, Effect::Contributes);
            let mut position = self.drafts[kernel].index.clone();
            position[axis] = self.nest(kernel).shifted(&position[axis], start);
            self.output(kernel, (node, reason), position, part);
            start = self.sizes.add(start, self.shape(part)[axis]);
        }
    }

    /// A safer way for each write that cannot be done as it was planned.
    pub(super) fn remedies(&mut self) -> Vec<(NodeId, Write)> {
        let mut overwriters: Vec<(NodeId, usize)> =
            self.overwriters.iter().map(|(&x, &k)| (x, k)).collect();
        // Of several writes to one version, only the last can have its buffer.
        overwriters.sort_unstable_by_key(|&(_, kernel)| kernel);
        let mut claimed = FxHashSet::default();
        let mut remedy = |node: NodeId, kernel: usize| {
            let Op::Update(maps) = &self.graph[node].op else { unreachable!("it is a write") };
            let [base, value] = self.graph[node].operands[..] else { unreachable!("two operands") };
            let out_of_place = if is_invertible(maps) { Write::Piecewise } else { Write::Copied };
            let readers: Vec<Use> =
                self.uses_of[base.index()].iter().map(|id| self.uses[id.0].clone()).collect();
            if self.graph[base].interest != Interest::None
                || !claimed.insert(base)
                || readers.iter().any(|reader| reader.kernel < kernel)
            {
                return Some(out_of_place);
            }
            let written = self.drafts[kernel].stores[0].1.clone();
            if !readers
                .iter()
                .any(|x| x.kernel == kernel && self.collide(kernel, base, &x.index, &written))
            {
                return None;
            }
            let is_mostly_new =
                self.survey.written(node, maps, self.sizes) >= self.tuning.mostly_written;
            let can_stage = self.writes[&node] == Write::InPlace && value != base;
            Some(if can_stage && !(is_mostly_new && is_invertible(maps)) {
                Write::Staged
            } else {
                out_of_place
            })
        };
        overwriters
            .into_iter()
            .filter_map(|(node, kernel)| Some((node, remedy(node, kernel)?)))
            .collect()
    }

    /// Whether one iteration of `kernel` might read an element of `base` that another writes.
    fn collide(&mut self, kernel: usize, base: NodeId, read: &[Index], written: &[Index]) -> bool {
        let addresses = [read, written].map(|index| self.address(kernel, base, index));
        let nest = self.nest(kernel);
        let mut pairs = read.iter().zip(written).chain([(&addresses[0], &addresses[1])]);
        addresses[0] != addresses[1]
            && !pairs.any(|(read, written)| nest.never_equal(read, written))
    }
}
