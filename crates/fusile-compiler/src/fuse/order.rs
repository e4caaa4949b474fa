//! Finds the facts that decide the [order](FoldOrder) of a fold of floats.

use super::Fuser;
use crate::nest::{FoldOrder, SHORT};
use crate::size::Size;
use fusile_ir::graph::{NodeId, Op};
use fusile_ir::{AxisSet, DType, Elementwise, Reduction};

impl Fuser<'_, '_> {
    /// The order in which `op` folds the `axes` of `operand`, unless any order gives the same bits.
    pub(super) fn fold_order(
        &self,
        op: Reduction,
        operand: NodeId,
        axes: AxisSet,
    ) -> Option<FoldOrder> {
        if !op.rounds(self.graph[operand].dtype)
            || op == Reduction::Sum && self.sums_exactly(operand)
        {
            return None;
        }
        let (sizes, shape) = (self.sizes, self.shape(operand));
        let count = |axes: &[usize]| sizes.product(axes.iter().map(|&axis| shape[axis]));
        let order = self.survey.orders[operand.index()].iter().rev();
        let fastest_first: Vec<usize> = order.filter(|&axis| shape[axis] != Size::ONE).collect();
        let (folded, kept): (Vec<usize>, Vec<usize>) =
            fastest_first.iter().partition(|&&x| axes.contains(x));
        let (inside, rest) =
            fastest_first.split_at(fastest_first.iter().position(|&x| axes.contains(x))?);
        let contiguous = &rest[..rest.iter().take_while(|&&x| axes.contains(x)).count()];
        let (results, across) = (count(&kept), count(inside));

        // In `windows * weights` or `p[None] - p[:, None]`, neighbouring results read the same data,
        // and a result for each lane loads it once.
        let layout = &self.survey.layouts[operand.index()];
        let is_nearer =
            |&axis: &usize| (1.0..=layout.strides[rest[0]]).contains(&layout.strides[axis]);
        let shares_data = self.tuning.shared_data * layout.weight
            < self.survey.volumes[operand.index()]
            && sizes.class(results) >= self.tuning.parallel_rows
            && (!inside.is_empty() || kept.iter().any(is_nearer));
        let is_along = !sizes.less(SHORT.into(), across)
            && sizes.less(self.tuning.sequential_run.into(), count(contiguous))
            && !shares_data;
        Some(FoldOrder {
            is_along,
            results,
            len: count(&folded),
            across,
            contiguous_loops: contiguous.len(),
        })
    }

    /// Whether `operand` is flags or narrow integers as `Float64`, as in their mean. No sum of those rounds.
    fn sums_exactly(&self, operand: NodeId) -> bool {
        let node = &self.graph[operand];
        let is_narrow = |dtype: DType| dtype.size() <= 2 && !dtype.is_float();
        node.op == Op::Elementwise(Elementwise::Cast(DType::Float64))
            && is_narrow(self.graph[node.operands[0]].dtype)
    }
}
