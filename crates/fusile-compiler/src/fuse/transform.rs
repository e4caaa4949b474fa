//! Fourier transforms that a GPU's workgroup does in its own memory.
//!
//! Such a transform is a [tile](super::tiles) that holds one line. Its operand is computed as the tile is filled,
//! and a kernel that takes the result a line at a time reads it there. So `ifft(fft(x) * h)` is one kernel.

use super::placement::Placement;
use super::tiles::TileShape;
use super::uses::{Recipe, Use};
use super::{Effect, Fuser};
use crate::gpu::tile_bytes;
use crate::nest::{Index, VarSet};
use crate::plan::Reason;
use fusile_ir::graph::{NodeId, Op};
use fusile_ir::{AxisOrder, Routine};

/// The lines lie along the middle of three axes.
const FIXED: [bool; 3] = [true, false, true];

impl Fuser<'_, '_> {
    /// The length of the lines of `node`, if it is such a transform.
    pub(super) fn transformed_len(&self, node: NodeId) -> Option<usize> {
        let Op::Call(Routine::ShortFourier(len), _) = self.graph[node].op else { return None };
        Some(len.into())
    }

    fn line_bytes(&self, node: NodeId) -> usize {
        tile_bytes(self.transformed_len(node).expect("it is a transform"), self.graph[node].dtype)
    }

    pub(super) fn place_transform(&self, node: NodeId, uses: &[&Use]) -> Placement {
        self.line_tile(node, uses).map_or(Placement::Store(Reason::WholeLines), Placement::Tile)
    }

    /// The tile that serves `uses`, if their kernel's outer loops pick each line once and it has no other plans for them.
    fn line_tile(&self, node: NodeId, uses: &[&Use]) -> Option<TileShape> {
        let (first, draft) = (&uses[0].index, &self.drafts[uses[0].kernel]);
        let nest = &draft.fused.nest;
        let picks = nest.vars_of(&first[0]) | nest.vars_of(&first[2]);
        let depth =
            (0..=nest.loops.len()).find(|&depth| VarSet::of(&nest.loops[..depth]) == picks)?;
        let agrees = |this: &&Use| {
            this.kernel == uses[0].kernel
                && [0, 2].iter().all(|&axis| this.index[axis] == first[axis])
                && !nest.vars_of(&this.index[1]).meets(picks)
                // Outside its piece only the position within a line may be out of range, which its load tests.
                && this.guard.is_empty()
                && (!this.conditional || [0, 2].iter().all(|&axis| self.is_in_range(this, axis)))
        };
        let (lines, shape) = (&nest.loops[..depth], self.shape(node));
        let fits = uses.iter().all(agrees)
            && !self.sizes.less(self.sizes.mul(shape[0], shape[2]), nest.count(lines))
            && (draft.fold_loops.is_empty() && draft.matrix.is_none() && draft.order.is_none())
            && draft.lines.is_none_or(|known| known.0 == depth)
            && draft.lines.map_or(0, |known| known.1) + self.line_bytes(node)
                <= self.tuning.workgroup_bytes
            && !self.is_full(uses[0].kernel);
        fits.then(|| TileShape::of_row(lines.into(), FIXED.into()))
    }

    fn is_in_range(&self, this: &Use, axis: usize) -> bool {
        let nest = self.nest(this.kernel);
        let bounds = nest.within(&this.index[axis], self.shape(this.node)[axis]);
        bounds.iter().all(|bound| nest.decide(bound, &[]) == Some(true))
    }

    /// Makes a kernel that stores `node` a line at a time.
    pub(super) fn store_transform(&mut self, node: NodeId, reason: Reason) {
        let lines_last = AxisOrder::by_strides(&[3, 1, 2]);
        let kernel = self.open_kernel(self.shape(node), &lines_last, Effect::Fills);
        let (index, loops) = (self.drafts[kernel].index.clone(), &self.drafts[kernel].scope);
        let shape = TileShape::of_row(loops[..loops.len() - 1].into(), FIXED.into());
        let reader = self.output(kernel, (node, reason), index, node);
        self.tile(node, shape, &[reader]);
    }

    /// Expands `this`, the definition of a tile.
    pub(super) fn transform(&mut self, this: &Use, len: usize) -> Recipe {
        let [signal, roots] = self.graph[this.node].operands[..] else {
            unreachable!("two operands")
        };
        let bytes = self.line_bytes(this.node);
        let draft = &mut self.drafts[this.kernel];
        draft.lines = Some((this.scope.len() - 1, draft.lines.map_or(0, |known| known.1) + bytes));
        draft.weight += self.tuning.product_instructions;
        let position: Vec<Index> = this.index[1..2].into();
        let this = Use { conditional: false, ..this.clone() };
        let values = [this.of(signal, this.index.clone()), this.of(roots, position)];
        Recipe::Transform(len, values.map(|value| self.demand(value)))
    }
}
