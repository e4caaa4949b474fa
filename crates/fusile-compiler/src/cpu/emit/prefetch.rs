//! Asks for data early, where the processor's own prefetcher cannot.
//!
//! That follows a steady stream well. It sits idle while a kernel goes over a row again in cache,
//! does not foresee the jump from one row of a tile to the next, and falls behind long arithmetic.

use super::{Emitter, Lanes};

use crate::cpu::weight;
use crate::nest::{Buffer, Expr, ExprId, Source};

use crate::size::Size;
use fusile_ir::kernel::{Access, Op, Type};

const CACHE_LINE: usize = 64;

impl Emitter<'_> {
    /// Whether `load` reads more than the nearer caches hold.
    pub(super) fn is_from_memory(&self, load: ExprId) -> bool {
        matches!(self.nest[load], Expr::Load { source: Source::Buffer(Buffer::Node(_)), .. })
            && self.nest.reach(self.nest.free(load)) >= self.context.tuning.prefetched_elements
    }

    /// Prefetches for `load`, which reads a whole `ty` at `access`.
    pub(super) fn prefetch(&mut self, load: ExprId, access: Access, ty: Type, lanes: Lanes) {
        let (code, nest, size) = (self.code, self.nest, ty.dtype.size());
        let Expr::Load { source, address, .. } = &nest[load] else { unreachable!("it is a load") };
        // Of a stencil's loads, the foremost brings in what the others read later.
        let is_ahead = |id: ExprId| {
            matches!(&nest[id], Expr::Load { source: theirs, address: at, guard }
                if theirs == source
                    && at.terms == address.terms
                    && self.undecided(guard).is_some_and(|open| open.is_empty())
                    && nest.sizes.less(address.offset, at.offset))
        };
        let is_packed = self.is_packing && matches!(source, Source::Buffer(_));
        if !(self.is_from_memory(load) || is_packed)
            || nest.reachable(&nest.roots()).into_iter().any(is_ahead)
        {
            return;
        }
        let outside =
            self.bindings.iter().rev().skip_while(|binding| binding.0 != lanes.var).skip(1);
        let row_stride =
            outside.map(|binding| address.step(binding.0)).find(|&step| step != Size::ZERO);
        let follows_a_pass = self.known.trail().iter().any(|&id| !nest[id].loops().is_empty());
        let distance = match self.swept_rows.map(|(row, _)| address.step(row)).or(row_stride) {
            Some(stride) if self.swept_rows.is_some() => {
                let height = self.swept_rows.map_or(1, |(_, height)| height);
                code.mul(self.arguments.size(stride), code.index(height))
            }
            Some(stride) if is_packed => {
                code.mul(self.arguments.size(stride), code.index(self.context.tuning.prefetch_rows))
            }
            Some(stride)
                if follows_a_pass
                    && nest.trips(lanes.var) <= self.context.tuning.cached_elements =>
            {
                self.arguments.size(stride)
            }
            _ if weight(nest, &nest.roots()) > self.context.tuning.prefetching_loop => {
                code.index((self.context.tuning.prefetch_bytes / size) as i64)
            }
            _ => return,
        };
        for start in (0..ty.bytes()).step_by(CACHE_LINE) {
            let index =
                code.add(access.index, code.add(distance, code.index((start / size) as i64)));
            code.append(Op::Prefetch(Access { index, ..access }, ty.dtype), &[]);
        }
    }
}
