//! The running result of one scan.
//!
//! A float sum is kept in two parts. Elements go into the small one, which after each short block is
//! added to the large one and replaced by what that addition lost. So its error does not grow with
//! the length, and the next block starts exactly where this one ended.

use super::Arithmetic;
use super::scans::scan;

use crate::nest::{ExprId, Nest};
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::Comparison;
use fusile_ir::{DType, Reduction, State};

/// Its state is the parts of the reduction's fields, and then for a sum in two parts, the large one.
pub struct Running {
    op: Reduction,
    /// The lifted element.
    pub element: State<ExprId>,
    /// The dtype of each field.
    pub dtypes: State<DType>,
    pub is_compensated: bool,
}

impl Running {
    /// `in_blocks` says whether the scan `id` is longer than one block.
    pub fn new(nest: &Nest, id: ExprId, in_blocks: bool) -> Running {
        let (op, element) = (scan(nest, id).op, scan(nest, id).state.clone());
        let is_compensated = op == Reduction::Sum && op.rounds(nest.dtype(id)) && in_blocks;
        let dtypes = element.iter().map(|&field| nest.dtype(field)).collect();
        Running { op, element, dtypes, is_compensated }
    }

    pub fn identity(&self, math: Arithmetic, lanes: usize) -> Values {
        let neutral = |(field, &dtype)| math.constant(self.op.neutral(field, dtype)).parts();
        self.dtypes
            .iter()
            .enumerate()
            .flat_map(neutral)
            .map(|x| math.code.splat(x, lanes))
            .collect()
    }

    pub fn start(&self, math: Arithmetic, lanes: usize) -> Values {
        self.identity(math, lanes).repeat(1 + usize::from(self.is_compensated)).into()
    }

    pub fn combine(&self, math: Arithmetic, earlier: &[Value], later: &[Value]) -> Values {
        math.combine(self.op, &self.dtypes, [earlier, later], true)
    }

    /// Takes in some elements, of which `prefix` is the fold up to here and `all` the whole. Returns
    /// the scan's fields here, and the next state.
    pub fn advance(
        &self,
        math: Arithmetic,
        state: &[Value],
        prefix: &[Value],
        all: &[Value],
    ) -> (Values, Values) {
        let (running, large) = state.split_at(prefix.len());
        let here = self.combine(math, running, prefix);
        let mut next = self.combine(math, running, all);
        next.extend_from_slice(large);
        let whole = if self.is_compensated { self.combine(math, large, &here) } else { here };
        (whole, next)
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
