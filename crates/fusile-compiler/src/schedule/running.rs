//! The running result of one scan.
//!
//! A float sum is kept in two parts. Elements go into the small one, which after each short block is
//! added to the large one and replaced by what that addition lost. So its error does not grow with
//! the length, and the next block starts exactly where this one ended.

use super::Arithmetic;
use super::scans::{neutral, scan};
use crate::maths::Element;
use crate::nest::{ExprId, Nest};
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::Comparison;
use fusile_ir::{DType, Kind, Reduction};

/// Its state is the running result, and then for a sum in two parts, the large one.
pub struct Running {
    op: Reduction,
    /// What is scanned.
    pub value: ExprId,
    pub dtype: DType,
    pub is_compensated: bool,
}

impl Running {
    /// `in_blocks` says whether the scan `id` is longer than one block.
    pub fn new(nest: &Nest, id: ExprId, in_blocks: bool) -> Running {
        let (op, dtype) = (scan(nest, id).op, nest.dtype(id));
        let is_compensated = op == Reduction::Sum && dtype.kind() >= Kind::Float && in_blocks;
        Running { op, value: scan(nest, id).value, dtype, is_compensated }
    }

    pub fn identity(&self, math: Arithmetic, lanes: usize) -> Values {
        let identity = math.constant(neutral(self.op, self.dtype));
        identity.parts().iter().map(|&x| math.code.splat(x, lanes)).collect()
    }

    pub fn start(&self, math: Arithmetic, lanes: usize) -> Values {
        self.identity(math, lanes).repeat(1 + usize::from(self.is_compensated)).into()
    }

    pub fn combine(&self, math: Arithmetic, earlier: &[Value], later: &[Value]) -> Values {
        math.apply(self.op.step(), &[earlier, later].map(Element::from_parts)).parts()
    }

    /// Takes in some elements, of which `prefix` is the fold up to here and `all` the whole. Returns
    /// the scan here, and the next state.
    pub fn advance(
        &self,
        math: Arithmetic,
        state: &[Value],
        prefix: &[Value],
        all: &[Value],
    ) -> (Element<Value>, Values) {
        let (running, large) = state.split_at(prefix.len());
        let here = self.combine(math, running, prefix);
        let mut next = self.combine(math, running, all);
        next.extend_from_slice(large);
        let whole = if self.is_compensated { self.combine(math, large, &here) } else { here };
        (Element::from_parts(&whole), next)
    }

    /// The same state, with all that can be moved to its large part.
    pub fn settled(&self, math: Arithmetic, state: &[Value]) -> Values {
        let (code, mut next) = (math.code, Values::from_slice(state));
        let parts = if self.is_compensated { state.len() / 2 } else { 0 };
        for part in 0..parts {
            let (sum, lost) = math.two_sum(state[parts + part], state[part]);
            let nothing = self.identity(math, 1)[part];
            let is_lost = code.compare(Comparison::Ne, lost, nothing);
            (next[part], next[parts + part]) = (code.select(is_lost, lost, nothing), sum);
        }
        next
    }
}
