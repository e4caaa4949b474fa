//! Chooses whether a node is inlined, tiled or stored, by comparing what each would cost.
//!
//! | Placement | When |
//! |---|---|
//! | inline | repeating it costs less than a trip through memory |
//! | row tile | all uses fall in one row of one kernel, as with softmax's exponentials or the means of a middle axis |
//! | band tile | all uses are a stencil's shifts along the kernel's outermost loop; this is how time steps fuse |
//! | stored | otherwise, or when the kernel is [full](Fuser::is_full) |
//!
//! A stored node joins another kernel of its shape if they share an input. The kernel after a full one
//! overwrites its result, so the sum of thousands of arrays needs one buffer.

use super::tiles::TileShape;
use super::uses::Use;
use super::{Effect, Fuser};
use crate::cost;
use crate::nest::{SHORT, VarSet};
use crate::plan::Reason;
use fusile_ir::AxisSet;
use fusile_ir::graph::{Interest, NodeId, Op};

pub enum Placement {
    Inline,
    Tile(TileShape),
    Store(Reason),
}

impl Fuser<'_, '_> {
    pub(super) fn place(&self, node: NodeId) -> Placement {
        let uses = self.uses(node);
        match self.graph[node].op {
            Op::Input(_) | Op::Scalar(_) => return Placement::Inline,
            _ if self.graph[node].interest == Interest::Wanted => {
                return Placement::Store(Reason::Wanted);
            }
            _ => {}
        }
        if let Some(&reason) = self.forced.get(&node) {
            return Placement::Store(reason);
        }
        if uses.is_empty() {
            return Placement::Inline;
        }
        if self.transformed_len(node).is_some() {
            return self.place_transform(node, &uses);
        }
        if let Some(reason) = self.obstacle(node, &uses) {
            let slab = (reason == Reason::AcrossMemory).then(|| self.slab(node, &uses)).flatten();
            return slab.map_or(Placement::Store(reason), Placement::Tile);
        }
        if let Some(axis) = self.scanned_axis(node) {
            return self.place_scan(node, axis, &uses);
        }
        if matches!(self.graph[node].op, Op::View(_) | Op::Iota | Op::Product(_)) {
            return Placement::Inline;
        }

        let effort = self.survey.efforts[node.index()];
        let volume = self.survey.volumes[node.index()];
        let evaluations: f64 = uses.iter().map(|this| self.evaluations(this)).sum();
        let mut kernels: Vec<usize> = uses.iter().map(|this| this.kernel).collect();
        kernels.sort_unstable();
        kernels.dedup();
        let passes = (kernels.len() as f64).min(evaluations / volume).max(1.0);

        let exposed =
            (effort.instructions + self.unsettled_choices(node, &uses) - cost::HIDDEN).max(0.0);
        let repeats = (evaluations / volume - 1.0).max(0.0);
        let mut inlined = repeats * exposed + (passes - 1.0) * effort.loads * self.tuning.traffic;
        if uses.len() > self.tuning.inlined_uses || self.multiplies_pieces(node, &uses) {
            inlined = f64::INFINITY;
        }
        // Memory for an outer product is not just slow, but may not be there at all.
        let inflation = volume / self.survey.footprints[node.index()];
        let is_scarce =
            inflation > self.tuning.scarce_inflation && volume > self.tuning.uncached_elements;
        let scarcity = if is_scarce { self.tuning.scarce_inflation } else { 1.0 };
        let stored = scarcity * (2.0 + passes) * self.tuning.traffic + cost::LAUNCH / volume;

        // A tile is filled by a loop of its own, which must treat the edges of any pieces again.
        let edges = if self.survey.choices[node.index()] > 0.0 { cost::PIECEWISE } else { 0.0 };
        let through_tile = 2.0 * cost::LOAD + 2.0 + edges;
        let tiled = self
            .tile_shape(node, &uses)
            .map(|shape| (shape.repeats * effort.instructions + through_tile, shape));
        match tiled {
            Some((tiled, shape)) if tiled < inlined.min(stored) => Placement::Tile(shape),
            _ if stored < inlined => Placement::Store(Reason::Reused),
            _ => Placement::Inline,
        }
    }

    /// A row tile for the reduction `node`, if its users then find what it reduced still in cache.
    fn slab(&self, node: NodeId, uses: &[&Use]) -> Option<TileShape> {
        let (shape, tiles) = (self.tile_shape(node, uses)?, self.tuning.tiles?);
        let (rows, operand) = (shape.rows()?, self.graph[node].operands[0].index());
        let Op::Reduce(_, axes) = self.graph[node].op else { return None };
        let (survey, len) = (self.survey, self.survey.volumes[operand] / rows);
        let spans = survey.layouts[operand].strides.iter().zip(&survey.shapes[operand]).enumerate();
        let is_compact = spans
            .filter(|&(axis, _)| axes.contains(axis))
            .all(|(_, (stride, &extent))| stride * self.sizes.estimate(extent) <= 2.0 * len);
        let has_runs = is_compact || survey.volumes[node.index()] / rows >= tiles.slab_run;
        (has_runs && len <= tiles.outer_elements && rows >= self.tuning.parallel_rows)
            .then_some(shape)
    }

    /// What a concatenation costs besides, if it is read in windows. No box of the loops then lies in
    /// one piece, so every piece is loaded everywhere, under a mask.
    fn unsettled_choices(&self, node: NodeId, uses: &[&Use]) -> f64 {
        let Op::Concat(axis) = self.graph[node].op else { return 0.0 };
        let slides = |this: &&Use| this.index[axis].terms.len() > 1;
        f64::from(uses.iter().any(slides))
            * cost::PIECEWISE
            * self.graph[node].operands.len() as f64
    }

    /// Whether `node` is work on large pieces that is read from within other pieces, as in `a = a + roll(a, k)`
    /// done twice. Their edges would multiply, until no box of the loops lay in one piece.
    fn multiplies_pieces(&self, node: NodeId, uses: &[&Use]) -> bool {
        matches!(self.graph[node].op, Op::Elementwise(_))
            && self.survey.choices[node.index()] >= cost::PIECEWISE
            && uses.iter().filter(|this| this.conditional).count() > 1
    }

    fn uses(&self, node: NodeId) -> Vec<&Use> {
        self.uses_of[node.index()].iter().map(|id| &self.uses[id.0]).collect()
    }

    /// Whether `node` is written a part at a time, so that no kernel can compute it piecewise.
    pub(super) fn is_scattered(&self, node: NodeId) -> bool {
        match self.graph[node].op {
            Op::Update(_) => self.writes[&node] != super::Write::Piecewise,
            Op::Concat(axis) => {
                let parts = self.graph[node].operands.len();
                // Thin parts of the fastest axis would each take a whole pass over the result.
                let is_thin = self.survey.orders[node.index()].iter().next_back() == Some(axis)
                    && self.sizes.estimate(self.shape(node)[axis])
                        < (SHORT as usize * parts) as f64;
                parts
                    > if is_thin {
                        self.tuning.kernel_buffers
                    } else {
                        self.tuning.concatenated_parts
                    }
            }
            _ => false,
        }
    }

    /// What rules out computing `node` inside the kernels that use it.
    fn obstacle(&self, node: NodeId, uses: &[&Use]) -> Option<Reason> {
        let op = &self.graph[node].op;
        if let Op::Call(..) | Op::Result(_) = op {
            return Some(Reason::RoutineResult);
        }
        if self.is_scattered(node) {
            return Some(if matches!(op, Op::Update(_)) {
                Reason::Written
            } else {
                Reason::ManyParts
            });
        }
        if let Some(write) = self.survey.overwritten_by[node.index()]
            && let Some(&overwriter) = self.overwriters.get(&write)
            && uses.iter().any(|this| this.kernel < overwriter)
            && self.survey.volumes[node.index()] < self.survey.volumes[write.index()]
        {
            return Some(Reason::SourceOverwritten);
        }
        let is_leaf =
            |x: &NodeId| matches!(self.graph[*x].op, Op::Input(_) | Op::Scalar(_) | Op::View(_));
        let is_small = self.survey.efforts[node.index()].instructions <= cost::HIDDEN
            && self.graph[node].operands.iter().all(is_leaf);
        let is_free = matches!(op, Op::View(_))
            || is_small
                && !matches!(op, Op::Reduce(..) | Op::Scan(..) | Op::Product(_) | Op::Gather(_));
        if !is_free && uses.iter().any(|this| self.is_full(this.kernel)) {
            return Some(Reason::KernelFull);
        }
        let is_deep = |this: &&Use| {
            this.index
                .iter()
                .any(|x| self.nest(this.kernel).division_depth(x) > self.tuning.nested_divisions)
        };
        if uses.iter().any(is_deep) {
            return Some(Reason::KernelFull);
        }
        if matches!(op, Op::Reduce(op, _) if op.has_fixed_order()) && uses.len() > 1 {
            return Some(Reason::InTurn);
        }
        if matches!(op, Op::Product(_)) && uses.len() > 1 {
            return Some(Reason::Blocked);
        }
        uses.iter().find_map(|this| self.loop_obstacle(this))
    }

    /// What keeps a node that has loops of its own from being computed at `this`.
    fn loop_obstacle(&self, this: &Use) -> Option<Reason> {
        match self.graph[this.node].op {
            Op::Product(format) => {
                self.matrix_loops(this, format).is_none().then_some(Reason::Blocked)
            }
            Op::Reduce(..) if self.is_unrolled(this.node) => None,
            Op::Reduce(..) if self.drafts[this.kernel].cuts_rows() => Some(Reason::RowsAreCut),
            // In a band it could not be cut into the blocks that its order asks for.
            Op::Reduce(..)
                if !self.drafts[this.kernel].bands.is_empty() && self.graph.rounds(this.node) =>
            {
                Some(Reason::RowsAreCut)
            }
            Op::Reduce(_, axes) => self.fold_obstacle(this, axes),
            _ => None,
        }
    }

    /// A reduction inside another's loop, or hoisted out of its user's, runs on one thread and
    /// along its own axes. That is good only if it is short or one of many, and follows memory.
    fn fold_obstacle(&self, this: &Use, axes: AxisSet) -> Option<Reason> {
        let (nest, scope) = (self.nest(this.kernel), self.trimmed_scope(this));
        let is_outermost = VarSet::of(&this.scope).is_within(VarSet::of(&nest.loops));
        if is_outermost && scope == this.scope && !this.conditional {
            return None;
        }
        // Neither lanes nor threads can share one in a fixed order, so they need all its results side by side.
        if matches!(self.graph[this.node].op, Op::Reduce(op, _) if op.has_fixed_order()) {
            return Some(Reason::InTurn);
        }
        let operand = self.graph[this.node].operands[0].index();
        let len = self.survey.volumes[operand] / self.survey.volumes[this.node.index()];
        let rows: f64 = scope.iter().map(|&var| self.sizes.estimate(nest.extent(var))).product();
        if len > self.tuning.long_fold && rows < self.tuning.parallel_rows {
            return Some(Reason::NeededWhole);
        }
        let strides = &self.survey.layouts[operand].strides;
        let fastest = self.survey.orders[operand].iter().rfind(|&axis| strides[axis] > 0.0);
        let in_cache = self.survey.footprints[operand] < self.tuning.cached_elements;
        let is_hoisted = scope != this.scope;
        (is_hoisted && !in_cache && fastest.is_some_and(|axis| !axes.contains(axis)))
            .then_some(Reason::AcrossMemory)
    }

    pub(super) fn is_full(&self, kernel: usize) -> bool {
        let draft = &self.drafts[kernel];
        draft.weight > self.tuning.kernel_instructions
            || draft.buffers.len() + draft.stores.len() > self.tuning.kernel_buffers
            || draft.fused.nest.var_count() > self.tuning.kernel_loops
    }

    /// Roughly how many times `this` would be computed.
    fn evaluations(&self, this: &Use) -> f64 {
        let nest = self.nest(this.kernel);
        let vars: VarSet = this.index.iter().map(|index| nest.vars_of(index)).collect();
        let trips = |var| {
            let is_short = nest.extent(var).constant().is_some_and(|extent| extent <= SHORT);
            // The schedule unrolls such a loop, and the copies share what does not depend on it.
            let is_shared = is_short && nest.loops.contains(&var) && !vars.contains(var);
            if is_shared { 1.0 } else { self.sizes.estimate(nest.extent(var)) }
        };
        this.share * self.trimmed_scope(this).into_iter().map(trips).product::<f64>()
    }

    /// A kernel that can store `node` along with its own outputs, and gains by it.
    pub(super) fn find_sibling(&self, node: NodeId) -> Option<usize> {
        let (uses, survey) = (self.uses(node), self.survey);
        let earliest_user = uses.iter().map(|this| this.kernel).max().unwrap_or(0);
        // Waiting past a write in place could change what the node reads.
        let candidates = (earliest_user..self.drafts.len()).rev().take(self.tuning.siblings_tried);
        candidates.take_while(|&kernel| self.drafts[kernel].fused.effect == Effect::Fills).find(
            |&kernel| {
                let draft = &self.drafts[kernel];
                let mut own = uses.iter().filter(|this| this.kernel == kernel).peekable();
                let outputs = || draft.fused.outputs.iter().map(|output| output.0.index());
                let shares_input =
                    outputs().any(|x| survey.inputs[x] & survey.inputs[node.index()] != 0);
                let alike = |x: usize| {
                    survey.shapes[x] == self.shape(node)
                        && survey.orders[x] == survey.orders[node.index()]
                };
                let suits = |this: &Use| {
                    this.index == draft.index
                        && this.guard.is_empty()
                        && self.loop_obstacle(this).is_none()
                        && (self.scanned_axis(node).is_none() || self.order(this).is_some())
                };
                outputs().all(alike)
                    && !self.is_full(kernel)
                    && (shares_input || own.peek().is_some())
                    && own.all(|this| suits(this))
                    && suits(&Use::unconditional(
                        node,
                        kernel,
                        draft.index.clone(),
                        draft.scope.clone(),
                    ))
            },
        )
    }
}
