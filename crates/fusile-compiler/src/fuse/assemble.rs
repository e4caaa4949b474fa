//! Turns the uses into expressions, operands first.

use super::uses::{Recipe, Use, UseId};
use super::{Fused, Fuser};
use crate::nest::{
    Bound, Buffer, Condition, Expr, ExprId, Fold, Index, Method, Nest, Scan, Source, Store, Tile,
};
use crate::size::Size;
use fusile_ir::{DType, Elementwise, Reduction, State};

impl<'a> Fuser<'a, '_> {
    /// The expression of each use.
    pub(super) fn express_all(&mut self) -> Vec<ExprId> {
        let mut exprs: Vec<Option<ExprId>> = vec![None; self.uses.len()];
        for uses in std::mem::take(&mut self.uses_of) {
            // A tile's definition is the node's last use, and the others read it.
            for id in uses.into_iter().rev() {
                let this = self.uses[id.0].clone();
                exprs[id.0] =
                    Some(self.express(&this, |id| exprs[id.0].expect("operands come first")));
            }
        }
        exprs.into_iter().map(|expr| expr.expect("every use is a node's")).collect()
    }

    /// The finished kernels, in the order that they run.
    pub(super) fn assemble(mut self, exprs: &[ExprId]) -> Vec<Fused<'a>> {
        for kernel in 0..self.drafts.len() {
            for (node, position, value) in std::mem::take(&mut self.drafts[kernel].stores) {
                let address = self.address(kernel, node, &position);
                let value = exprs[value.0];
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
                let (vars, len, value) = (tiling.vars.clone(), tiling.len, expr(tiling.definition));
                let scan = match self.uses[tiling.definition.0].recipe {
                    Recipe::Scan { op, .. } => Some(op),
                    _ => None,
                };
                // A scan's tile holds its state, which each reader finishes.
                let is_scan = |id: &ExprId| scan.is_some() && matches!(nest[*id], Expr::Scan(_));
                let (values, method) = match nest.reachable(&[value]).into_iter().rfind(is_scan) {
                    Some(outermost) => (nest.fields(outermost).to_vec(), Method::Scan),
                    None => match self.uses[tiling.definition.0].recipe {
                        Recipe::Transform(len, both) => {
                            (both.map(&expr).into(), Method::Fourier(len))
                        }
                        _ => (vec![value], Method::Direct),
                    },
                };
                let tile = Tile { vars, values, address: written, len, method };
                let guard = self.guard(this);
                let nest = self.nest_mut(this.kernel);
                let loads = nest.read_tile(tile, &read, guard);
                scan.map_or(loads[0], |op| op.finish(nest, &loads))
            }
            Recipe::Gather { read, indexed } => self.express_gather(this, *read, indexed, expr),
            // Only its tile reads this.
            Recipe::Transform(_, [element, _]) => expr(*element),
            Recipe::Scalar(number) => nest.add(Expr::Scalar(*number), dtype),
            Recipe::Position(index) => nest.add(Expr::Position(index.clone()), dtype),
            Recipe::Apply(op, operands) => {
                nest.apply(*op, &operands.iter().copied().map(expr).collect::<Vec<_>>())
            }
            Recipe::Chain(op, terms) => chain(nest, *op, terms.iter().copied().map(expr).collect()),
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
                let state = op.lift(nest, expr(value), None);
                let state = nest.add_stateful(Expr::Scan(Scan { op, along: along.clone(), state }));
                op.finish(nest, &state)
            }
            Recipe::Prefixes { op, terms, along } => {
                prefix(nest, *op, terms.iter().copied().map(expr).collect(), along)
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
                    state: [value][..].into(),
                    product: Some(*format),
                    order: None,
                };
                nest.add(Expr::Fold(fold), dtype)
            }
            Recipe::Fold { op, vars, value, position, order } => {
                let position = op
                    .finds_position()
                    .then(|| nest.add(Expr::Position(position.clone()), DType::Int64));
                let state = op.lift(nest, expr(*value), position);
                let fold =
                    Fold { op: *op, vars: vars.clone(), state, product: None, order: *order };
                let state = nest.add_stateful(Expr::Fold(fold));
                op.finish(nest, &state)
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

/// The fold of `terms`, written out in order.
fn chain(nest: &mut Nest, op: Reduction, mut terms: Vec<ExprId>) -> ExprId {
    let dtype = nest.dtype(terms[0]);
    let is_square = |&term: &ExprId| matches!(&nest[term], Expr::Apply(Elementwise::Multiply, x) if x[0] == x[1]);
    // NumPy's sums start from +0.0, which shows only when every term is -0.0.
    let may_differ = dtype.is_complex() || dtype.is_float() && !terms.iter().any(is_square);
    if op == Reduction::Sum && may_differ {
        terms.insert(0, nest.zero(dtype));
    }
    let states: Vec<State<ExprId>> = terms.into_iter().map(|x| op.lift(nest, x, None)).collect();
    let whole = states.into_iter().reduce(|a, b| op.append(nest, &a, &b));
    op.finish(nest, &whole.expect("it has a term"))
}

/// The fold of `terms` up to the one at `along`, written out in order.
fn prefix(nest: &mut Nest, op: Reduction, terms: Vec<ExprId>, along: &Index) -> ExprId {
    let mut running = op.lift(nest, terms[0], None);
    let mut chosen = running.clone();
    for (at, &term) in (1..).zip(&terms[1..]) {
        let next = op.lift(nest, term, None);
        running = op.append(nest, &running, &next);
        let is_reached = nest.condition([Bound(nest.shifted(along, -at))]);
        for (chosen, &running) in chosen.iter_mut().zip(&running) {
            *chosen = nest.choose(is_reached.clone(), [running, *chosen]);
        }
    }
    op.finish(nest, &chosen)
}
