//! Chooses the points that one thread takes together.
//!
//! | A thread takes | So that | As in |
//! |---|---|---|
//! | a **pack** of neighbours along the fastest loop | it moves 16 bytes at a time | `a + b` |
//! | **repeats** of that, far enough apart that its neighbours' accesses stay coalesced | it asks for enough bytes before it waits | `a[1:, 1:] + b[:-1, :-1]` |
//! | repeats along several outer loops | the points of a stencil share their loads | `strain` |

use super::Emitter;
use super::footprint::Footprint;
use super::points::{Packing, Repeat, WIDEST_ACCESS};
use crate::nest::{Expr, ExprId, Index, Source, Var};
use crate::schedule::instructions;
use crate::size::Size;

impl Emitter<'_> {
    /// The packs for a loop over `var` that computes `roots`, and gives a thread `share` elements.
    pub(super) fn packing(&self, var: Var, roots: &[ExprId], stores: bool, share: f64) -> Packing {
        let (nest, surface) = (self.nest, self.nest.surface(roots));
        let single = Packing { var, width: 1, repeats: Vec::new(), surface, stores };
        let Some(instructions) = self.point_instructions(&single).filter(|_| self.is_large) else {
            return single;
        };
        let is_read = |&id: &ExprId| {
            nest.free(id).contains(var)
                && matches!(nest[id], Expr::Load { .. } | Expr::Gather { .. })
        };
        let stored = if stores { &nest.stores[..] } else { &[] };
        let reads: Vec<ExprId> = single.surface.iter().copied().filter(is_read).collect();
        let moved = reads.iter().copied().chain(stored.iter().map(|store| store.value));
        let widest = moved.map(|id| nest.dtype(id).size()).max().unwrap_or(WIDEST_ACCESS);
        let most = (self.context.tuning.pack_instructions / instructions)
            .min(share)
            .min(nest.trips(var))
            .max(1.0);
        let width = (WIDEST_ACCESS / widest).min(1 << (most as usize).ilog2());
        if width == 1
            || !stored.iter().all(|store| self.is_contiguous(&store.address, var, width))
            || nest.window(var).is_some_and(|window| !nest.sizes.divides(width, window.len))
        {
            return single;
        }

        // The other loads of a pack are no longer coalesced.
        let packed = Packing { width, ..single.clone() };
        let fetches = Footprint::of(nest, &packed).fetches;
        let wide = fetches.iter().filter(|fetch| fetch.len > 1).count();
        let gathers = reads.iter().filter(|&&id| matches!(nest[id], Expr::Gather { .. })).count();
        let narrow = fetches.len() - wide + gathers * width;
        if (wide + stored.len()) * width < 2 * narrow { single } else { packed }
    }

    /// The packs for the innermost loop of `fold`: those that a stored operand would get, whatever
    /// its `roots` load.
    pub(super) fn ordered_packing(&self, fold: ExprId, roots: &[ExprId], share: f64) -> Packing {
        let (nest, sizes, var) = (self.nest, self.nest.sizes, self.nest.innermost(fold));
        let order = nest.order(fold).expect("it has an order");
        let width =
            (WIDEST_ACCESS / nest.dtype(fold).size()).min(1 << (share.max(1.0) as usize).ilog2());
        let is_one_row = nest[fold].loops().len() == 1
            && sizes.less(sizes.mul(order.results, order.len), sizes.mul(nest.extent(var), 2));
        let is_packed = order.is_along
            && order.across == Size::ONE
            && order.work(sizes) >= self.context.tuning.large
            && (is_one_row || sizes.divides(width, nest.extent(var)))
            && nest.window(var).is_none_or(|window| sizes.divides(width, window.len));
        let (width, surface) = (if is_packed { width } else { 1 }, nest.surface(roots));
        Packing { var, width, repeats: Vec::new(), surface, stores: false }
    }

    /// Repeats the pack for as long as that pays, within `limits` and a thread's `share` of the points. Of
    /// two loops that are as good, the first is taken.
    pub(super) fn repeated(&self, mut packing: Packing, limits: &[Repeat], share: f64) -> Packing {
        let tuning = self.context.tuning;
        let mut footprint = Footprint::of(self.nest, &packing);
        while self.is_large && !footprint.fetches.is_empty() {
            let points = 2 * packing.points();
            let fits = |doubled: &Packing| {
                let each = self.point_instructions(doubled).unwrap_or(f64::INFINITY);
                points as f64 <= share.min(tuning.pack_instructions / each)
            };
            let choices = limits.iter().filter_map(|&limit| packing.doubled(limit)).filter(fits);
            let choices = choices.map(|choice| (Footprint::of(self.nest, &choice), choice));
            let Some((wider, doubled)) = choices.min_by_key(|choice| choice.0.bytes) else { break };
            let shares = points <= tuning.stencil_points && 16 * wider.bytes < 30 * footprint.bytes;
            if !shares && footprint.bytes as f64 >= tuning.bytes_in_flight {
                break;
            }
            (footprint, packing) = (wider, doubled);
        }
        packing
    }

    /// Roughly the instructions for each point, unless a point has loops of its own.
    fn point_instructions(&self, packing: &Packing) -> Option<f64> {
        let (nest, mut own) = (self.nest, packing.surface.clone());
        own.retain(|&id| nest.free(id).meets(packing.vars()));
        own.iter()
            .all(|&id| nest[id].loops().is_empty())
            .then(|| own.iter().map(|&id| instructions(nest, id)).sum::<f64>().max(1.0))
    }

    /// Whether `address` takes `width` aligned elements in a row, as `var` steps from a multiple of that.
    fn is_contiguous(&self, address: &Index, var: Var, width: usize) -> bool {
        self.nest.stride(address, var) == Some(Size::ONE)
            && self.nest.is_aligned(address, var, width)
    }

    /// Whether `id` is a load that moves a whole pack at once, in order.
    pub(super) fn is_wide(&self, id: ExprId, var: Var, width: usize) -> bool {
        matches!(&self.nest[id], Expr::Load { source: Source::Buffer(_), address, guard }
            if guard.is_empty() && self.is_contiguous(address, var, width))
    }
}
