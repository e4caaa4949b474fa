//! Finds the large boxes of a piecewise loop nest inside which every choice is settled.
//!
//! Each gets code of its own, with no tests and no masks. The thin remainder shares one general
//! version with the loop's tail, so that code does not multiply with the number of edges. Only the ends of
//! short rows, which come round too often for that, get scalar code of their own.

use super::{Emitter, Lanes};
use crate::cpu::weight;
use crate::nest::{Atom, Bound, ExprId, Span, Var};
use crate::size::Size;

impl Emitter<'_> {
    /// The regions of the loop over `var`, in its order. Each keeps it and the open loops to some spans.
    pub(super) fn regions(&self, var: Var, roots: &[ExprId]) -> Vec<Vec<Span>> {
        let (nest, sizes, tuning) = (self.nest, self.nest.sizes, self.context.tuning);
        let mut regions = vec![(Vec::new(), 1.0, true)];
        for var in self.bindings.iter().map(|binding| binding.0).chain([var]) {
            let cuts = self.cuts(var, roots);
            if cuts.is_empty() {
                continue;
            }
            let lens: Vec<f64> =
                cuts.windows(2).map(|cut| sizes.estimate(sizes.sub(cut[1], cut[0]))).collect();
            let total: f64 = lens.iter().sum();
            let refine = |(spans, share, is_thick): (Vec<Span>, f64, bool)| {
                cuts.windows(2).zip(&lens).map(move |(cut, len)| {
                    let span = Span { var, start: cut[0], end: cut[1] };
                    (
                        spans.iter().copied().chain([span]).collect(),
                        share * len / total,
                        is_thick && *len >= tuning.thick_region,
                    )
                })
            };
            regions = regions
                .into_iter()
                .flat_map(refine)
                .filter(|region| region.1 >= tuning.region_share || region.2)
                .collect();
        }

        let room =
            ((tuning.region_instructions / weight(nest, roots)) as usize).clamp(1, tuning.regions);
        let room = if self.context.is_large { room } else { room.min(2) };
        while regions.len() > room {
            let least = (0..regions.len()).min_by(|&a, &b| regions[a].1.total_cmp(&regions[b].1));
            regions.remove(least.expect("there are some"));
        }
        regions.into_iter().map(|region| region.0).collect()
    }

    /// Where in the loop over `var` a choice in `roots` changes, and its two ends. With no choice, nowhere.
    fn cuts(&self, var: Var, roots: &[ExprId]) -> Vec<Size> {
        let (nest, sizes) = (self.nest, self.nest.sizes);
        let exprs = nest.walk(roots, |id| self.needs(id));
        let bounds =
            exprs.iter().filter(|&&id| !self.known.has(id)).flat_map(|&id| nest[id].bounds());
        let edge = |bound: &Bound| match bound.0.terms[..] {
            [(atom, _)] if atom != Atom::Var(var) => None,
            [(_, Size::ONE)] => Some(sizes.mul(bound.0.offset, -1)),
            [_] => Some(sizes.add(bound.0.offset, 1)),
            _ => None,
        };
        let mut cuts: Vec<Size> = bounds.filter_map(edge).collect();
        if !cuts.is_empty() {
            cuts.extend([Size::ZERO, nest.extent(var)]);
        }
        cuts.sort_by(|&a, &b| sizes.compare(a, b));
        cuts.dedup_by(|a, b| sizes.equal(*a, *b));
        cuts
    }

    /// The stretches that make up the whole loop, if its edges would otherwise take much of its time,
    /// and each is a [sliver](Self::is_sliver) or fills a vector.
    pub(super) fn stretches(
        &self,
        lanes: Lanes,
        roots: &[ExprId],
        boxes: usize,
    ) -> Option<Vec<Span>> {
        let (nest, var, tuning) = (self.nest, lanes.var, self.context.tuning);
        let mut cuts = self.cuts(var, roots);
        if cuts.is_empty() {
            cuts = vec![Size::ZERO, nest.extent(var)];
        }
        let spans: Vec<Span> =
            cuts.windows(2).map(|cut| Span { var, start: cut[0], end: cut[1] }).collect();
        let fits = |span: &Span| {
            self.is_sliver(span)
                || !nest.sizes.less(nest.sizes.sub(span.end, span.start), lanes.width as i64)
        };
        let versions = spans.len() * boxes;
        (self.context.is_large
            && nest.trips(var) <= tuning.few_vectors * lanes.width as f64
            && (1..=tuning.regions).contains(&versions)
            && versions as f64 * weight(nest, roots) <= tuning.region_instructions
            && spans.iter().all(fits))
        .then_some(spans)
    }

    /// Whether `span` is best taken an element at a time.
    pub(super) fn is_sliver(&self, span: &Span) -> bool {
        let len = self.nest.sizes.sub(span.end, span.start).constant();
        len.is_some_and(|len| len <= self.context.tuning.scalar_edge)
    }
}
