//! Scans. An element needs all those before it, so a scan is computed only by a loop that visits
//! them in order: that of a [row tile](super::tiles), or one of its user's own.
//!
//! A scan is always inclusive and forward. An exclusive one scans its operand joined to the identity, and
//! a reversed one is flipped on both sides. One of up to [`SHORT`] elements is written out.

use super::Fuser;
use super::placement::Placement;
use super::uses::{Recipe, Use};
use crate::nest::SHORT;
use crate::nest::{Atom, Index, Var, VarSet};
use crate::plan::Reason;
use crate::size::Size;
use fusile_ir::Reduction;
use fusile_ir::graph::{Node, NodeId, Op};

/// The loop of a kernel that its scans follow.
#[derive(PartialEq)]
pub struct ScanLoop {
    along: Index,
    /// The scans' [height](super::survey::Survey::heights). Being equal in it, none depends on another.
    height: usize,
    /// The size of the scans' numbers, which decides how many a vector takes at once.
    size: usize,
    /// Whether the scans may be cut into runs. A sum beside a product that may not would have other bits.
    regroups: bool,
    /// Whether other loops run inside it.
    pub is_outer: bool,
}

impl Fuser<'_, '_> {
    /// The axis of `node`, if it is a scan that is too long to be written out.
    pub(super) fn scanned_axis(&self, node: NodeId) -> Option<usize> {
        let Op::Scan(_, axis) = self.graph[node].op else { return None };
        self.shape(node)[axis].constant().is_none_or(|len| len > SHORT).then_some(axis)
    }

    pub(super) fn place_scan(&self, node: NodeId, axis: usize, uses: &[&Use]) -> Placement {
        let follows_memory =
            self.survey.orders[node.index()].iter().rfind(|&k| self.shape(node)[k] != Size::ONE)
                == Some(axis);
        match (uses, self.tile_shape(node, uses)) {
            ([only], _) if self.order(only).is_some() => Placement::Inline,
            (_, Some(shape))
                if follows_memory
                    && shape.is_line(axis, self.shape(node))
                    && !self.may_need_runs(node, axis) =>
            {
                Placement::Tile(shape)
            }
            _ => Placement::Store(Reason::InOrder),
        }
    }

    /// How the kernel's loops step through `this`, a use of a scan, if they visit each element
    /// once, in order and from the first.
    pub(super) fn order(&self, this: &Use) -> Option<ScanLoop> {
        let (draft, nest) = (&self.drafts[this.kernel], self.nest(this.kernel));
        let axis = self.scanned_axis(this.node)?;
        let along = &this.index[axis];
        let [(Atom::Var(var), Size::Constant(1 | -1))] = along.terms[..] else { return None };
        let others = this.index.iter().enumerate().filter(|other| other.0 != axis);
        let others: VarSet = others.map(|(_, index)| nest.vars_of(index)).collect();
        let Node { op: Op::Scan(op, _), dtype, .. } = self.graph[this.node] else { return None };
        let order = ScanLoop {
            along: along.clone(),
            height: self.survey.heights[this.node.index()],
            size: dtype.real().size(),
            regroups: op.regroups(dtype),
            is_outer: nest.loops.last() != Some(&var),
        };
        let fits = !this.conditional
            && this.scope == nest.loops
            && nest.loops.contains(&var)
            && others == VarSet::of(&nest.loops) - VarSet::of(&[var])
            && self.sizes.equal(nest.range(along, &[])[0], 0)
            && draft.matrix.is_none()
            && draft.lines.is_none()
            && self.keeps_order(this, axis, var)
            && (!order.is_outer || draft.fold_loops.is_empty())
            && draft.order.as_ref().is_none_or(|known| *known == order);
        fits.then_some(order)
    }

    /// Whether the kernel of `this`, a scan along `axis` that follows `var`, would take its sums in the
    /// [order](crate::order) that a kernel of its own would.
    fn keeps_order(&self, this: &Use, axis: usize, var: Var) -> bool {
        let (sizes, nest, shape) = (self.sizes, self.nest(this.kernel), self.shape(this.node));
        let faster = self.survey.orders[this.node.index()].iter().rev().take_while(|&k| k != axis);
        let own = [sizes.product(shape.iter().copied()), sizes.product(faster.map(|k| shape[k]))];
        let inside = nest.loops.rsplit(|&other| other == var).next().expect("there is one piece");
        let is_small = || sizes.class(own[0]) < self.tuning.long_fold;
        !self.graph.rounds(this.node)
            || inside.is_empty() == (own[1] == Size::ONE)
                && (is_small()
                    || sizes.equal(own[0], nest.count(&nest.loops))
                        && sizes.equal(own[1], nest.count(inside)))
    }

    /// Whether `node`, a scan along memory, has so few lines that they may have to be cut into runs.
    fn may_need_runs(&self, node: NodeId, axis: usize) -> bool {
        let (sizes, shape) = (self.sizes, self.shape(node));
        let volume = sizes.class(sizes.product(shape.iter().copied()));
        self.graph.rounds(node)
            && volume > self.tuning.long_fold
            && volume / sizes.class(shape[axis]) < self.tuning.few_scan_lines
    }

    pub(super) fn scan(&mut self, this: &Use, op: Reduction, axis: usize) -> Recipe {
        let (operand, along) = (self.graph[this.node].operands[0], this.index[axis].clone());
        let len = self.shape(this.node)[axis];
        if let Some(len @ ..=SHORT) = len.constant() {
            self.drafts[this.kernel].weight += 2.0 * len as f64;
            let term = |at| {
                let mut term = this.of(operand, this.index.clone());
                term.index[axis] = Index::fixed(at);
                self.demand(term)
            };
            return Recipe::Prefixes { op, terms: (0..len).map(term).collect(), along };
        }
        let (order, volume) = (self.order(this), self.survey.volumes[this.node.index()]);
        let draft = &mut self.drafts[this.kernel];
        draft.order = order.or(draft.order.take());
        draft.weight += self.tuning.scan_instructions;

        let mut value = this.of(operand, this.index.clone());
        // Threads share a lone long scan by going over it twice.
        if volume > self.tuning.long_fold && volume <= self.sizes.estimate(len) {
            value.share *= 2.0;
        }
        if volume > self.tuning.long_fold && self.divides(&value, axis) {
            self.forced.entry(operand).or_insert(Reason::ScanOperand);
        }
        Recipe::Scan { op, along, value: self.demand(value) }
    }

    /// Whether `this` is a view whose steps along `axis` take a division each. Elsewhere the
    /// schedule would split the loop to avoid that, but a scan's must stay whole.
    fn divides(&mut self, this: &Use, axis: usize) -> bool {
        let Op::View(maps) = &self.graph[this.node].op else { return false };
        let source = self.view_source(this, self.graph[this.node].operands[0], maps);
        let address = self.address(this.kernel, source.node, &source.index);
        let nest = self.nest(this.kernel);
        this.index[axis]
            .terms
            .iter()
            .any(|term| matches!(term.0, Atom::Var(var) if nest.stride(&address, var).is_none()))
    }
}
