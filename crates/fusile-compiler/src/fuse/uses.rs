//! A use is one kernel's need for a node's element at one symbolic position. Expanding it says how
//! to compute that element from uses of the node's operands.
//!
//! A concatenation, or a write that is not in place, is read **piecewise**: as a choice on an affine
//! condition. A load inside a piece carries its own bounds, so it is safe wherever it is hoisted. A
//! border around one large piece is priced as cheap, since only the edges choose, unless it is read in
//! windows.

use super::Fuser;
use crate::cost;
use crate::nest::SHORT;
use crate::nest::{Bound, Condition, FoldOrder, Index, Nest, Var, VarSet, Vars};
use crate::size::Size;
use fusile_ir::graph::{Map, NodeId, Op};
use fusile_ir::{AxisSet, Elementwise, Format, Reduction, Routine, for_each_index};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UseId(pub usize);

#[derive(Clone, Debug)]
pub struct Use {
    pub node: NodeId,
    pub kernel: usize,
    pub index: Vec<Index>,
    /// What must hold for the components in `index` to mean anything.
    pub guard: Condition,
    /// The loops around it, outermost first.
    pub scope: Vars,
    /// The fraction of their iterations that need it.
    pub share: f64,
    /// Whether it lies in one piece of a piecewise node. Outside that piece, `index` may be out of range.
    pub conditional: bool,
    pub recipe: Recipe,
}

/// How a use gets its value.
#[derive(Clone, Debug)]
pub enum Recipe {
    /// From the node's buffer.
    Read,
    /// From the tile with this number.
    ReadTile(usize),
    Scalar(u32),
    Position(Index),
    Apply(Elementwise, Vec<UseId>),
    /// A short fold, written out.
    Chain(Reduction, Vec<UseId>),
    /// The first piece whose condition holds; the last one's does.
    Pieces(Vec<(Condition, UseId)>),
    Fold {
        op: Reduction,
        vars: Vars,
        value: UseId,
        position: Index,
        order: Option<FoldOrder>,
    },
    Scan {
        op: Reduction,
        along: Index,
        value: UseId,
    },
    /// A short scan, written out: the chain of `terms` up to the one at `along`.
    Prefixes {
        op: Reduction,
        terms: Vec<UseId>,
        along: Index,
    },
    /// The sum over this variable of the product of two factors.
    Product(Format, Var, [UseId; 2]),
    /// The transform of a line of this length, given an element of it and the root of unity there.
    Transform(usize, [UseId; 2]),
    /// What `read` loads, with an index operand's element in place of each of these variables.
    Gather {
        read: UseId,
        indexed: Vec<(Var, UseId)>,
    },
}

impl Use {
    pub fn unconditional(node: NodeId, kernel: usize, index: Vec<Index>, scope: Vars) -> Use {
        let (guard, recipe) = (Condition::new(), Recipe::Read);
        Use { node, kernel, index, guard, scope, share: 1.0, conditional: false, recipe }
    }

    /// A use of `node` in the same surroundings.
    pub fn of(&self, node: NodeId, index: Vec<Index>) -> Use {
        Use {
            node,
            index,
            guard: self.guard.clone(),
            scope: self.scope.clone(),
            recipe: Recipe::Read,
            ..*self
        }
    }
}

/// The index in `source` of the element at `index` in `map`'s view. Each position that had to be
/// split into components is added to `bounds`.
pub fn through(
    nest: &mut Nest,
    map: &Map,
    source: &[Size],
    index: &[Index],
    bounds: &mut Vec<(Index, Size)>,
) -> Vec<Index> {
    let (sizes, mut result) = (nest.sizes, Vec::with_capacity(source.len()));
    for coordinate in &map.coordinates {
        let step =
            |sum, &(axis, step): &(usize, _)| nest.add_scaled(sum, &index[axis], sizes.param(step));
        let flat = coordinate.steps.iter().fold(Index::fixed(sizes.param(coordinate.offset)), step);
        let covered = &source[result.len()..][..coordinate.span];
        if coordinate.span == 1 {
            result.push(flat);
        } else {
            result.extend(nest.unflatten(&flat, covered));
            bounds.push((flat, sizes.product(covered.iter().copied())));
        }
    }
    result
}

impl Fuser<'_, '_> {
    /// Records `new`, unless its kernel already uses that element.
    pub(super) fn demand(&mut self, mut new: Use) -> UseId {
        let shape = self.shape(new.node);
        new.index.truncate(shape.len());
        for (index, _) in
            new.index.iter_mut().zip(shape).filter(|(_, extent)| **extent == Size::ONE)
        {
            *index = Index::fixed(0);
        }
        let nest = self.nest(new.kernel);
        let vars = new.index.iter().map(|index| nest.vars_of(index)).collect();
        new.guard.retain(|bound| nest.vars_of(&bound.0).is_within(vars));

        let key = (new.node, new.kernel, new.index.clone(), new.guard.clone());
        let id = *self.known_uses.entry(key).or_insert(UseId(self.uses.len()));
        if let Some(known) = self.uses.get_mut(id.0) {
            known.share = known.share.max(new.share);
            known.conditional &= new.conditional;
            return id;
        }
        let draft = &mut self.drafts[new.kernel];
        if matches!(self.graph[new.node].op, Op::Input(_)) {
            draft.weight += cost::LOAD;
            if !draft.buffers.contains(&new.node) {
                draft.buffers.push(new.node);
            }
        }
        self.uses_of[new.node.index()].push(id);
        self.uses.push(new);
        id
    }

    /// Has the use compute its element rather than read it.
    pub(super) fn expand(&mut self, id: UseId) {
        let this = self.uses[id.0].clone();
        let node = &self.graph[this.node];
        self.uses[id.0].recipe = match &node.op {
            Op::Input(_) => Recipe::Read,
            Op::Scalar(number) => Recipe::Scalar(*number),
            Op::Iota => Recipe::Position(this.index[0].clone()),
            Op::Elementwise(op) => {
                let dtype = self.graph[node.operands[op.arity() - 1]].dtype;
                self.drafts[this.kernel].weight += cost::of(*op, dtype).max(1.0);
                let operands =
                    node.operands.iter().map(|&x| self.demand(this.of(x, this.index.clone())));
                Recipe::Apply(*op, operands.collect())
            }
            Op::View(maps) => {
                let source = self.view_source(&this, node.operands[0], maps);
                Recipe::Pieces(vec![(Condition::new(), self.demand(source))])
            }
            Op::Reduce(op, axes) if self.is_unrolled(this.node) => self.unroll(&this, *op, *axes),
            Op::Reduce(op, axes) => self.fold(&this, *op, *axes),
            Op::Scan(op, axis) => self.scan(&this, *op, *axis),
            Op::Product(format) => self.product(&this, *format),
            Op::Concat(axis) => self.concat_pieces(&this, *axis),
            Op::Update(maps) => self.update_pieces(&this, &maps[0]),
            Op::Gather(picks) => self.gather(&this, picks),
            &Op::Call(Routine::ShortFourier(len), _) => self.transform(&this, len.into()),
            Op::Call(..) | Op::Result(_) => unreachable!("a routine's result is stored"),
        };
    }

    /// The use of `base` that `view`, a use of its view through `maps`, comes to.
    pub(super) fn view_source(&mut self, view: &Use, base: NodeId, maps: &[Map]) -> Use {
        let (mut source, mut flats) = (view.of(base, view.index.clone()), Vec::new());
        for (layer, map) in maps.iter().enumerate().rev() {
            let shape = match layer.checked_sub(1) {
                Some(below) => maps[below].shape.iter().map(|&x| self.sizes.param(x)).collect(),
                None => self.shape(base).to_vec(),
            };
            source.index =
                through(self.nest_mut(view.kernel), map, &shape, &source.index, &mut flats);
        }
        if view.conditional {
            let nest = self.nest(view.kernel);
            let bounds = flats.iter().flat_map(|(flat, len)| nest.within(flat, *len));
            source.guard.extend(bounds.filter(|bound| nest.decide(bound, &[]) != Some(true)));
        }
        source
    }

    /// Whether `node` is a reduction short enough to be written out.
    pub(super) fn is_unrolled(&self, node: NodeId) -> bool {
        let Op::Reduce(op, axes) = self.graph[node].op else { return false };
        let shape = self.shape(self.graph[node].operands[0]);
        let count = self.sizes.product(axes.iter().map(|axis| shape[axis]));
        count.constant().is_some_and(|count| count == 1 || count <= SHORT && !op.finds_position())
    }

    fn unroll(&mut self, this: &Use, op: Reduction, axes: AxisSet) -> Recipe {
        if op.finds_position() {
            return Recipe::Position(Index::fixed(0));
        }
        let operand = self.graph[this.node].operands[0];
        let extent =
            |axis: usize| self.shape(operand)[axis].constant().expect("it is short") as usize;
        let mut terms = Vec::new();
        for_each_index(&axes.iter().map(extent).collect::<Vec<_>>(), |along| {
            let along = along.iter().map(|&at| Index::fixed(at as i64));
            terms.push(self.demand(this.of(operand, interleave(&this.index, axes, along))));
        });
        self.drafts[this.kernel].weight += terms.len() as f64;
        Recipe::Chain(op, terms)
    }

    fn fold(&mut self, this: &Use, op: Reduction, axes: AxisSet) -> Recipe {
        let operand = self.graph[this.node].operands[0];
        let shape = self.shape(operand);
        let order = &self.survey.orders[operand.index()];
        let looped: Vec<usize> =
            order.iter().filter(|&k| axes.contains(k) && shape[k] != Size::ONE).collect();
        let extents: Vec<Size> = looped.iter().map(|&axis| shape[axis]).collect();

        let mut scope = self.trimmed_scope(this);
        let draft = &mut self.drafts[this.kernel];
        let nest = &mut draft.fused.nest;
        let key = (self.survey.heights[this.node.index()], extents);
        let new_loops =
            |key: &(_, Vec<Size>)| key.1.iter().map(|&x| nest.new_var(x, None)).collect();
        let vars = draft.fold_loops.entry(key).or_insert_with_key(new_loops).clone();
        scope.extend_from_slice(&vars);
        draft.weight += self.tuning.fold_instructions;

        let var_of = |axis| looped.iter().position(|&k| k == axis).map(|at| vars[at].into());
        let along: Vec<Index> =
            axes.iter().map(|axis| var_of(axis).unwrap_or(Index::fixed(0))).collect();
        let position =
            nest.flatten(&along, &axes.iter().map(|axis| shape[axis]).collect::<Vec<_>>());
        let index = interleave(&this.index, axes, along.into_iter());
        let value = self.demand(Use { scope, ..this.of(operand, index) });
        let (survey, at) = (self.survey, operand.index());
        let data = Some((&survey.layouts[at], survey.volumes[at]));
        let order = (self.graph.rounds(this.node))
            .then(|| FoldOrder::of(self.sizes, (op, shape, axes), order, data, self.tuning));
        Recipe::Fold { op, vars, value, position, order }
    }

    fn concat_pieces(&mut self, this: &Use, axis: usize) -> Recipe {
        let (mut pieces, mut start) = (Vec::new(), Size::ZERO);
        let weight = self.survey.choice_cost(self.graph, this.node);
        for &part in &self.graph[this.node].operands {
            let (nest, len) = (self.nest(this.kernel), self.shape(part)[axis]);
            let mut index = this.index.clone();
            index[axis] = nest.shifted(&index[axis], self.sizes.mul(start, -1));
            start = self.sizes.add(start, len);
            if let Some(inside) = nest.condition(nest.within(&index[axis], len)) {
                let share =
                    self.survey.volumes[part.index()] / self.survey.volumes[this.node.index()];
                // Earlier pieces have taken whatever lies before this one.
                let condition =
                    nest.condition([nest.below(&index[axis], len)]).expect("it can hold");
                pieces.push((condition, self.piece(this.of(part, index), &inside, share, weight)));
            }
        }
        Recipe::Pieces(pieces)
    }

    /// `map` is [invertible](super::writes::is_invertible).
    fn update_pieces(&mut self, this: &Use, map: &Map) -> Recipe {
        let (sizes, nest) = (self.sizes, self.nest(this.kernel));
        let [base, value] = self.graph[this.node].operands[..] else {
            unreachable!("two operands")
        };
        let mut index = vec![Index::fixed(0); map.shape.len()];
        let mut bounds: Vec<Bound> = Vec::new();
        for (at, coordinate) in this.index.iter().zip(&map.coordinates) {
            let from_start = nest.shifted(at, sizes.mul(sizes.param(coordinate.offset), -1));
            match coordinate.steps[..] {
                [(axis, step)] => {
                    index[axis] = nest.add_scaled(Index::fixed(0), &from_start, sizes.param(step));
                    bounds.extend(nest.within(&index[axis], sizes.param(map.shape[axis])));
                }
                _ => bounds.extend(nest.within(&from_start, Size::ONE)),
            }
        }
        let mut pieces = Vec::new();
        let inside = nest.condition(bounds);
        if let Some(inside) = &inside {
            let share = self.survey.written(this.node, std::slice::from_ref(map), sizes);
            pieces.push((
                inside.clone(),
                self.piece(this.of(value, index), inside, share, cost::PIECEWISE),
            ));
        }
        if inside.is_none_or(|inside| !inside.is_empty()) {
            pieces.push((Condition::new(), self.demand(this.of(base, this.index.clone()))));
        }
        Recipe::Pieces(pieces)
    }

    /// Records a use that is needed only where `inside` holds, which is about `share` of the time.
    fn piece(&mut self, mut piece: Use, inside: &Condition, share: f64, weight: f64) -> UseId {
        if !inside.is_empty() {
            piece.conditional = true;
            piece.share *= share.min(1.0);
            self.drafts[piece.kernel].weight += weight;
        }
        self.demand(piece)
    }

    /// The loops that enclose the place where `this` is computed, once it is hoisted.
    pub(super) fn trimmed_scope(&self, this: &Use) -> Vars {
        let nest = self.nest(this.kernel);
        let vars: VarSet = this.index.iter().map(|index| nest.vars_of(index)).collect();
        let depth =
            this.scope.iter().rposition(|&var| vars.contains(var)).map_or(0, |last| last + 1);
        this.scope[..depth].into()
    }
}

/// An index whose `axes` come from `along`, and whose others come from `kept`.
fn interleave(kept: &[Index], axes: AxisSet, along: impl Iterator<Item = Index>) -> Vec<Index> {
    let mut index = kept.to_vec();
    axes.iter().zip(along).for_each(|(axis, at)| index.insert(axis, at));
    index
}
