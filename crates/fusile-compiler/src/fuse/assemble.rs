//! Turns the uses into expressions, operands first.

use super::uses::{Recipe, Use, UseId};
use super::{Fused, Fuser};
use crate::nest::{
    Bound, Buffer, Condition, Expr, ExprId, Fold, Index, Method, Scan, Source, Store, Tile,
};
use crate::size::Size;
use fusile_ir::{DType, Elementwise, Reduction};

impl<'a> Fuser<'a, '_> {
    /// The finished kernels, in the order that they run.
    pub(super) fn assemble(mut self) -> Vec<Fused<'a>> {
        let mut exprs: Vec<Option<ExprId>> = vec![None; self.uses.len()];
        for uses in std::mem::take(&mut self.uses_of) {
            // A tile's definition is the node's last use, and the others read it.
            for id in uses.into_iter().rev() {
                let this = self.uses[id.0].clone();
                exprs[id.0] =
                    Some(self.express(&this, |id| exprs[id.0].expect("operands come first")));
            }
        }
        for kernel in 0..self.drafts.len() {
            for (node, position, value) in std::mem::take(&mut self.drafts[kernel].stores) {
                let address = self.address(kernel, node, &position);
                let value = exprs[value.0].expect("every use has its expression");
                self.nest_mut(kernel).stores.push(Store {
                    buffer: Buffer::Node(node),
                    address,
                    value,
                });
            }
        }
        self.drafts.into_iter().rev().map(|draft| draft.fused).collect()
    }

    fn express(&mut self, this: &Use, expr: impl Fn(UseId) -> ExprId) -> ExprId {
        let dtype = self.graph[this.node].dtype;
        let nest = &mut self.drafts[this.kernel].fused.nest;
        match &this.recipe {
            Recipe::Read => {
                let (address, guard) =
                    (self.address(this.kernel, this.node, &this.index), self.guard(this));
                self.nest_mut(this.kernel).load(
                    Source::Buffer(Buffer::Node(this.node)),
                    address,
                    guard,
                    dtype,
                )
            }
            Recipe::ReadTile(number) => {
                let tiling = &self.tiles[*number];
                let [written, read] =
                    [&self.uses[tiling.definition.0].index, &this.index].map(|index| {
                        nest.add_scaled(nest.address(index, &tiling.strides), &tiling.origin, 1)
                    });
                let (vars, values) = (tiling.vars.clone(), vec![expr(tiling.definition)]);
                let is_scan = matches!(self.uses[tiling.definition.0].recipe, Recipe::Scan { .. });
                let tile = Tile {
                    vars,
                    values,
                    address: written,
                    len: tiling.len,
                    method: if is_scan { Method::Scan } else { Method::Direct },
                };
                let tile = nest.add(Expr::Tile(tile), dtype);
                let guard = self.guard(this);
                self.nest_mut(this.kernel).load(Source::Tile(tile, 0), read, guard, dtype)
            }
            Recipe::Gather { read, indexed } => self.express_gather(this, *read, indexed, expr),
            Recipe::Scalar(number) => nest.add(Expr::Scalar(*number), dtype),
            Recipe::Position(index) => nest.add(Expr::Position(index.clone()), dtype),
            Recipe::Apply(op, operands) => {
                nest.apply(*op, &operands.iter().copied().map(expr).collect::<Vec<_>>())
            }
            Recipe::Chain(op, terms) => {
                let is_square = |&term: &UseId| matches!(&nest[expr(term)], Expr::Apply(Elementwise::Multiply, x) if x[0] == x[1]);
                // NumPy's sums start from +0.0, which shows only when every term is -0.0.
                let may_differ =
                    dtype.is_complex() || dtype.is_float() && !terms.iter().any(is_square);
                let start = (*op == Elementwise::Add && may_differ).then(|| nest.zero(dtype));
                let terms = start.into_iter().chain(terms.iter().copied().map(expr));
                terms.reduce(|a, b| nest.apply(*op, &[a, b])).expect("not empty")
            }
            Recipe::Pieces(pieces) => {
                let pieces =
                    pieces.iter().rev().map(|(condition, piece)| (condition.clone(), expr(*piece)));
                let chosen = pieces.reduce(|(_, rest), (condition, piece)| {
                    (Condition::new(), nest.choose(Some(condition), [piece, rest]))
                });
                // With no piece in range, this use itself lies in a piece that is never chosen.
                chosen.map_or_else(|| nest.zero(dtype), |x| x.1)
            }
            &Recipe::Scan { op, ref along, value } => {
                nest.add(Expr::Scan(Scan { op, along: along.clone(), value: expr(value) }), dtype)
            }
            Recipe::Prefixes { step, terms, along } => {
                let (mut chain, mut chosen) = (expr(terms[0]), expr(terms[0]));
                for (at, &term) in (1..).zip(&terms[1..]) {
                    chain = nest.apply(*step, &[chain, expr(term)]);
                    let is_reached = nest.condition([Bound(nest.shifted(along, -at))]);
                    chosen = nest.choose(is_reached, [chain, chosen]);
                }
                chosen
            }
            Recipe::Product(format, inner, factors) => {
                let factors = factors.map(expr).map(|factor| match format.dtype() == dtype {
                    true => factor,
                    false => nest.apply(Elementwise::Cast(dtype), &[factor]),
                });
                let (vars, value) =
                    ([*inner][..].into(), nest.apply(Elementwise::Multiply, &factors));
                let fold = Fold {
                    op: Reduction::Sum,
                    vars,
                    value,
                    position: None,
                    product: Some(*format),
                };
                nest.add(Expr::Fold(fold), dtype)
            }
            Recipe::Fold { op, vars, value, position } => {
                let position = op
                    .finds_position()
                    .then(|| nest.add(Expr::Position(position.clone()), DType::Int64));
                let value = expr(*value);
                let fold = Expr::Fold(Fold {
                    op: *op,
                    vars: vars.clone(),
                    value,
                    position,
                    product: None,
                });
                let fold = nest.add(fold, nest.dtype(value));
                if position.is_some() { nest.add(Expr::Found(fold), dtype) } else { fold }
            }
        }
    }

    /// Where `this` is in range, or `None` if it never is.
    pub(super) fn guard(&self, this: &Use) -> Option<Condition> {
        let nest = self.nest(this.kernel);
        let within = |(index, &extent): (&Index, &Size)| nest.within(index, extent);
        let axes = this.index.iter().zip(self.shape(this.node)).filter(|_| this.conditional);
        nest.condition(axes.flat_map(within).chain(this.guard.iter().cloned()))
    }
}
