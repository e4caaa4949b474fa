//! Reads at indices that are data.
//!
//! The indices and whatever uses the result fuse as usual. The source needs a buffer, but a strided
//! view of one is read where it lies. To the rest of fusion an indexed axis looks like one more loop,
//! over the whole axis, so every hazard that the read could cause is seen.

use super::Fuser;
use super::uses::{Recipe, Use, UseId};
use crate::cost;
use crate::nest::{Buffer, Expr, ExprId, Index, Nest, Source, Substitution, Var};
use crate::plan::Reason;
use crate::size::Size;
use fusile_ir::graph::Op;
use fusile_ir::{DType, Elementwise, Pick};

impl Fuser<'_, '_> {
    pub(super) fn gather(&mut self, this: &Use, picks: &[Pick]) -> Recipe {
        let (&source, indices) = self.graph[this.node].operands.split_first().expect("a source");
        let (mut indices, mut indexed) = (indices.iter(), Vec::new());
        let mut index = Vec::new();
        for (pick, &extent) in picks.iter().zip(self.shape(source)) {
            index.push(match *pick {
                Pick::Along(axis) => this.index[usize::from(axis)].clone(),
                Pick::Indexed => {
                    let var = self.nest_mut(this.kernel).new_var(extent, None);
                    let operand = *indices.next().expect("an operand for each indexed axis");
                    indexed.push((var, self.demand(this.of(operand, this.index.clone()))));
                    var.into()
                }
            });
        }

        let mut read = Use::unconditional(source, this.kernel, index, this.scope.clone());
        // A plain read of the same element shares this use, and must keep its bounds.
        read.conditional = this.conditional;
        if let Op::View(maps) = &self.graph[source].op {
            let base = self.view_source(&read, self.graph[source].operands[0], maps);
            let address = self.address(this.kernel, base.node, &base.index);
            if indexed.iter().all(|x| self.nest(this.kernel).stride(&address, x.0).is_some()) {
                read = base;
            }
        }
        self.forced.insert(read.node, Reason::Gathered);
        self.drafts[this.kernel].weight += cost::GATHER * indexed.len() as f64;
        Recipe::Gather { read: self.demand(read), indexed }
    }

    /// The element that `read` loads, when each variable of `indexed` has its index's value.
    pub(super) fn express_gather(
        &mut self,
        this: &Use,
        read: UseId,
        indexed: &[(Var, UseId)],
        expr: impl Fn(UseId) -> ExprId,
    ) -> ExprId {
        let guard = self.guard(this);
        let nest = self.nest_mut(this.kernel);
        // A broadcast scalar is the same wherever it is read.
        let Expr::Load { source: Source::Buffer(Buffer::Node(node)), address, .. } =
            nest[expr(read)].clone()
        else {
            return expr(read);
        };
        let dtype = nest.dtype(expr(read));
        let Some(guard) = guard else { return nest.zero(dtype) };

        let (mut offset, mut at_zero) = (nest.zero(DType::Int64), Substitution::default());
        for &(var, index) in indexed {
            let position = confined(nest, expr(index), nest.extent(var));
            let stride = size(nest, address.step(var));
            let term = nest.apply(Elementwise::Multiply, &[position, stride]);
            offset = nest.apply(Elementwise::Add, &[offset, term]);
            at_zero.vars.extend(Substitution::of(var, Index::fixed(0), &[]).vars);
        }
        let address = nest.rewrite_index(&address, &at_zero);
        nest.add(Expr::Gather { node, address, offset, guard }, dtype)
    }
}

fn size(nest: &mut Nest, size: Size) -> ExprId {
    nest.add(Expr::Position(Index::fixed(size)), DType::Int64)
}

/// The position below `extent` that `index` names.
fn confined(nest: &mut Nest, index: ExprId, extent: Size) -> ExprId {
    use Elementwise::{Add, Cast, Minimum};
    let last = size(nest, nest.sizes.sub(extent, 1));
    let extent = size(nest, extent);
    let wrapped = nest.apply(Add, &[index, extent]);
    // A negative number is huge when unsigned, so the least of the three is the one in range.
    let [index, wrapped, last] =
        [index, wrapped, last].map(|x| nest.apply(Cast(DType::UInt64), &[x]));
    let named = nest.apply(Minimum, &[index, wrapped]);
    let within = nest.apply(Minimum, &[named, last]);
    nest.apply(Cast(DType::Int64), &[within])
}
