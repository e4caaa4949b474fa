//! Turns a choice between rows of one buffer into a choice of address.
//!
//! A stencil that wraps round an outer axis, or is mirrored at its end, reads one row or another. As
//! pieces, both are loaded under masks wherever the choice is not settled, and the dead one still
//! misses the cache. As an address, the choice is made once for each row, outside the vector loop, and
//! those edges need no code of their own.

use super::Context;
use crate::nest::{Bound, Buffer, Condition, Expr, ExprId, Index, Nest, Source, Var};
use crate::size::Size;
use fusile_ir::graph::NodeId;
use fusile_ir::{DType, Elementwise};

pub(super) fn redirect_rows(nest: &mut Nest, context: Context) {
    let Some(&inner) = nest.loops.last() else { return };
    // Folds and tiles are scheduled by the patterns of their plain loads.
    if nest.reachable(&nest.roots()).iter().any(|&id| !nest[id].loops().is_empty()) {
        return;
    }
    nest.transform(|nest, id| match nest[id].clone() {
        Expr::Select(condition, arms) => match &condition[..] {
            [bound] if !nest.vars_of(&bound.0).contains(inner) => Choice { nest, bound, inner }
                .merge(arms, context.tuning.redirected_depth)
                .unwrap_or(id),
            _ => id,
        },
        _ => id,
    });
}

/// A choice that is the same all along the `inner` loop.
struct Choice<'c, 'a> {
    nest: &'c mut Nest<'a>,
    /// Where the first arm is chosen.
    bound: &'c Bound,
    inner: Var,
}

/// A load, which may have been redirected already.
struct Read {
    node: NodeId,
    address: Index,
    offset: ExprId,
    guard: Condition,
}

impl Choice<'_, '_> {
    /// One expression for both `arms`, if they differ only in the rows that they read.
    fn merge(&mut self, arms @ [a, b]: [ExprId; 2], depth: usize) -> Option<ExprId> {
        if a == b {
            return Some(a);
        }
        let (depth, dtype) = (depth.checked_sub(1)?, self.nest.dtype(a));
        match (self.nest[a].clone(), self.nest[b].clone()) {
            _ if dtype != self.nest.dtype(b) || dtype.is_complex() => None,
            (Expr::Select(condition, a), Expr::Select(same, b)) if condition == same => {
                let arms = [self.merge([a[0], b[0]], depth)?, self.merge([a[1], b[1]], depth)?];
                Some(self.nest.choose(Some(condition), arms))
            }
            (Expr::Apply(op, a), Expr::Apply(same, b)) if op == same => {
                let operands = a.into_iter().zip(b).map(|(a, b)| self.merge([a, b], depth));
                let operands = operands.collect::<Option<Vec<_>>>()?;
                Some(self.nest.apply(op, &operands))
            }
            _ => {
                let [a, b] = arms.map(|arm| self.read(arm));
                self.merge_reads(a?, b?, dtype)
            }
        }
    }

    fn merge_reads(&mut self, a: Read, b: Read, dtype: DType) -> Option<ExprId> {
        let nest = &mut *self.nest;
        let apart = nest.add_scaled(a.address, &b.address, -1);
        let opposite = Bound(nest.add_scaled(Index::fixed(-1), &self.bound.0, -1));
        let guard: Condition = a.guard.iter().filter(|x| b.guard.contains(x)).cloned().collect();
        let is_safe = |own: &Condition, given: &Bound| {
            let follows = |bound: &Bound| nest.gap(&given.0, &bound.0).is_some_and(|gap| gap >= 0);
            own.iter().all(|bound| guard.contains(bound) || follows(bound))
        };
        if a.node != b.node
            || nest.vars_of(&apart).contains(self.inner)
            || !(is_safe(&a.guard, self.bound) && is_safe(&b.guard, &opposite))
        {
            return None;
        }
        let apart = nest.add(Expr::Position(apart), DType::Int64);
        let elsewhere = nest.apply(Elementwise::Add, &[apart, a.offset]);
        let offset = nest.choose(Some(vec![self.bound.clone()]), [elsewhere, b.offset]);
        Some(nest.add(Expr::Gather { node: b.node, address: b.address, offset, guard }, dtype))
    }

    /// `id` as a read of a row, or of one element for the whole row.
    fn read(&mut self, id: ExprId) -> Option<Read> {
        let read = match self.nest[id].clone() {
            Expr::Load { source: Source::Buffer(Buffer::Node(node)), address, guard } => {
                Read { node, address, offset: self.nest.zero(DType::Int64), guard }
            }
            Expr::Gather { node, address, offset, guard } => Read { node, address, offset, guard },
            _ => return None,
        };
        let stride = self.nest.stride(&read.address, self.inner)?;
        let is_row = [Size::ZERO, Size::ONE].contains(&stride);
        (is_row && !self.nest.free(read.offset).contains(self.inner)).then_some(read)
    }
}
