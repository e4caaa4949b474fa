//! Boxes of whole-grid indices, and arrays that cover them.

use crate::Axis;
use crate::location::with;
use fusile::{Array, Index, Padding, Result};
use std::ops::Range;

/// Indices along one axis. Those of a halo are negative, or past the last point.
pub type Span = Range<isize>;

pub type Region = [Span; 3];

/// The span along each axis that has been cut down to one.
pub type Window = [Option<Span>; 3];

pub const WHOLE: Window = [None, None, None];

pub fn shape(region: &Region) -> [usize; 3] {
    region.each_ref().map(Span::len)
}

pub fn hull(a: &Span, b: &Span) -> Span {
    a.start.min(b.start)..a.end.max(b.end)
}

pub fn overlap(a: &Span, b: &Span) -> Span {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

pub fn covers(outer: &Span, inner: &Span) -> bool {
    inner.is_empty() || hull(outer, inner) == *outer
}

pub fn is_empty(region: &Region) -> bool {
    region.iter().any(Span::is_empty)
}

/// The points that are in both.
pub fn common(a: &Region, b: &Region) -> Region {
    Axis::ALL.map(|axis| overlap(&a[axis], &b[axis]))
}

/// The least box that has both.
pub fn around(a: &Region, b: &Region) -> Region {
    Axis::ALL.map(|axis| hull(&a[axis], &b[axis]))
}

pub fn contains(outer: &Region, inner: &Region) -> bool {
    is_empty(inner) || around(outer, inner) == *outer
}

/// The parts of `span` before `middle`, in it and after it. Any may be empty.
pub fn thirds(span: &Span, middle: &Span) -> [Span; 3] {
    let [start, end] = [middle.start, middle.end].map(|x| x.clamp(span.start, span.end));
    [span.start..start, start..end, end..span.end]
}

/// The points of `region` that are not in `hole`, as boxes that do not meet.
pub fn without(region: &Region, hole: &Region) -> Vec<Region> {
    if is_empty(&common(region, hole)) {
        return vec![region.clone()];
    }
    let (mut rest, mut boxes) = (region.clone(), Vec::new());
    for axis in Axis::ALL {
        let [before, within, after] = thirds(&rest[axis], &hole[axis]);
        let sides = [before, after].into_iter().filter(|side| !side.is_empty());
        boxes.extend(sides.map(|side| with(rest.clone(), axis, side)));
        rest[axis] = within;
    }
    boxes
}

/// The `nth` of so many `parts` of `span`, which are as even as can be.
pub fn nth_of(span: &Span, nth: usize, parts: usize) -> Span {
    let edge = |nth: usize| span.start + (span.len() * nth / parts) as isize;
    edge(nth)..edge(nth + 1)
}

pub fn moved(span: &Span, by: isize) -> Span {
    span.start + by..span.end + by
}

/// Where `part` lies in an array that covers `whole`.
pub fn indices(part: &Region, whole: &Region) -> [Index; 3] {
    Axis::ALL.map(|axis| moved(&part[axis], -whole[axis].start).into())
}

/// Values over a region. The array has extent 1 along an axis over which they are constant, or no
/// axes if they are so over all.
#[derive(Clone)]
pub struct Patch {
    pub array: Array,
    pub region: Region,
}

impl Patch {
    /// The values over `region`, which lies within its own wherever they vary.
    pub fn part(&self, region: &Region) -> Patch {
        let mut indices = indices(region, &self.region);
        for (index, &extent) in indices.iter_mut().zip(self.array.shape()) {
            if extent == 1 {
                *index = (..).into();
            }
        }
        Patch { array: self.array.slice(&indices[..self.array.ndim()]), region: region.clone() }
    }

    /// The values over `region`, each from the first of `pieces` that has it, and otherwise zero. There is a piece.
    pub fn joined(pieces: &[Patch], region: &Region) -> Result<Patch> {
        let Some(piece) = pieces.iter().find(|x| !is_empty(&common(&x.region, region))) else {
            let zero = Array::scalar(false).astype(pieces[0].array.dtype());
            return Ok(Patch { array: zero, region: region.clone() });
        };
        let Some(axis) = Axis::ALL.into_iter().find(|&k| !covers(&piece.region[k], &region[k]))
        else {
            return Ok(piece.part(region));
        };
        let spans =
            thirds(&region[axis], &piece.region[axis]).into_iter().filter(|x| !x.is_empty());
        let parts =
            spans.map(|span| Patch::joined(pieces, &with(region.clone(), axis, span))?.full());
        let array = fusile::try_concat(&parts.collect::<Result<Vec<_>>>()?, axis as isize)?;
        Ok(Patch { array, region: region.clone() })
    }

    /// The values over `span` of one axis.
    pub fn along(&self, axis: Axis, span: Span) -> Patch {
        self.part(&with(self.region.clone(), axis, span))
    }

    /// The values over `region`, continued beyond its own by each axis's `padding`.
    pub fn padded(mut self, region: &Region, padding: [Padding; 3]) -> Result<Patch> {
        for axis in Axis::ALL {
            let (own, all) = (&self.region[axis], hull(&self.region[axis], &region[axis]));
            if all != *own && self.array.shape().get(axis as usize).is_some_and(|&len| len > 1) {
                let widths = (own.start.abs_diff(all.start), own.end.abs_diff(all.end));
                self.array = self.array.try_pad(&with([(0, 0); 3], axis, widths), padding[axis])?;
            }
            self.region[axis] = all;
        }
        Ok(self.part(region))
    }

    /// The two overlapping runs of it that are one point shorter along `axis`.
    pub fn neighbours(&self, axis: Axis) -> [Patch; 2] {
        let Span { start, end } = self.region[axis];
        [start..end - 1, start + 1..end].map(|span| self.along(axis, span))
    }

    /// An array with an element for each point.
    pub fn full(&self) -> Result<Array> {
        self.array.try_broadcast_to(shape(&self.region))
    }

    /// It, with a layer before or after it along `axis`.
    pub fn between(self, axis: Axis, [low, high]: [Option<Array>; 2]) -> Result<Patch> {
        if low.is_none() && high.is_none() {
            return Ok(self);
        }
        let mut region = self.region.clone();
        region[axis].start -= isize::from(low.is_some());
        region[axis].end += isize::from(high.is_some());
        let thin = with(shape(&region), axis, 1);
        let layer = |values: Option<Array>| values.map(|values| values.try_broadcast_to(thin));
        let parts = [layer(low), Some(self.full()), layer(high)].into_iter().flatten();
        let array = fusile::try_concat(&parts.collect::<Result<Vec<_>>>()?, axis as isize)?;
        Ok(Patch { array, region })
    }
}
