//! The loads that all of a thread's points need, with each element fetched once.
//!
//! An aligned run of elements that are all needed is one wide load, whichever points need them. So the
//! three channels of an image arrive in whole words, and no load strays beyond what the points read.

use super::points::{Packing, Shifts, WIDEST_ACCESS, with};
use crate::nest::{Bound, Buffer, Condition, Expr, ExprId, Index, Nest, Source};
use rustc_hash::FxHashMap;

/// A load of `len` elements, the first of which is what `id` reads at one point.
pub struct Fetch {
    pub id: ExprId,
    /// That point's pack, and its place there.
    pub pack: Shifts,
    pub lane: i64,
    pub len: usize,
}

pub struct Footprint {
    pub fetches: Vec<Fetch>,
    /// For each point, its loads: the number of each one's fetch, and its place there.
    pub reads: Vec<Vec<(ExprId, [usize; 2])>>,
    /// What the fetches bring in all.
    pub bytes: usize,
}

/// An element of a buffer, and the condition under which it is read.
type Location = (Buffer, Index, Condition);

impl Footprint {
    pub fn of(nest: &Nest, packing: &Packing) -> Footprint {
        let is_load = |&id: &ExprId| {
            matches!(nest[id], Expr::Load { source: Source::Buffer(_), .. })
                && nest.free(id).meets(packing.vars())
        };
        let loads: Vec<ExprId> = packing.surface.iter().copied().filter(is_load).collect();

        // The distinct elements, each as its first reader would fetch it.
        let (mut elements, mut numbers) = (Vec::new(), FxHashMap::<Location, usize>::default());
        let mut points: Vec<Vec<usize>> = Vec::new();
        for pack in packing.packs() {
            for lane in 0..packing.width as i64 {
                let shifts: Shifts = with(&pack, packing.var, lane);
                let number = |&id: &ExprId| {
                    let location = locate(nest, id, &shifts);
                    let entry =
                        location.clone().map(|x| *numbers.entry(x).or_insert(elements.len()));
                    entry.filter(|&known| known < elements.len()).unwrap_or_else(|| {
                        elements.push((Fetch { id, pack: pack.clone(), lane, len: 1 }, location));
                        elements.len() - 1
                    })
                };
                points.push(loads.iter().map(number).collect());
            }
        }

        // For each element, the one that its fetch starts with, and how far that is.
        let mut leaders: Vec<[usize; 2]> = (0..elements.len()).map(|own| [own, 0]).collect();
        for (leader, (fetch, location)) in elements.iter_mut().enumerate() {
            let (width, size) = (packing.width, nest.dtype(fetch.id).size());
            let Some((buffer, address, guard)) = location.as_ref() else { continue };
            let following = (1..width as i64)
                .map(|at| numbers.get(&(*buffer, nest.shifted(address, at), Vec::new())).copied());
            if (width > 1 && width * size <= WIDEST_ACCESS && guard.is_empty())
                && let Some(run) = following.collect::<Option<Vec<usize>>>()
                && nest.is_aligned(address, packing.var, width)
            {
                fetch.len = width;
                (1..).zip(run).for_each(|(at, element)| leaders[element] = [leader, at]);
            }
        }

        let (mut fetches, mut fetch_of) = (Vec::new(), vec![0; elements.len()]);
        for (own, (fetch, _)) in elements.into_iter().enumerate().filter(|x| leaders[x.0][0] == x.0)
        {
            fetch_of[own] = fetches.len();
            fetches.push(fetch);
        }
        let read = |(&id, element): (&ExprId, usize)| {
            (id, [fetch_of[leaders[element][0]], leaders[element][1]])
        };
        Footprint {
            reads: points.into_iter().map(|x| loads.iter().zip(x).map(read).collect()).collect(),
            bytes: fetches.iter().map(|fetch| fetch.len * nest.dtype(fetch.id).size()).sum(),
            fetches,
        }
    }
}

/// `index` at the point with these `shifts`, if it moves evenly with them.
fn displaced(nest: &Nest, index: &Index, shifts: &Shifts) -> Option<Index> {
    shifts.iter().try_fold(index.clone(), |moved, &(var, by)| {
        Some(nest.shifted(&moved, nest.sizes.mul(nest.stride(index, var)?, by)))
    })
}

/// What the load `id` reads at the point with these `shifts`, if that can be compared with others.
fn locate(nest: &Nest, id: ExprId, shifts: &Shifts) -> Option<Location> {
    let Expr::Load { source: Source::Buffer(buffer), address, guard } = &nest[id] else {
        unreachable!("it reads a buffer")
    };
    let bounds = guard.iter().map(|bound| displaced(nest, &bound.0, shifts).map(Bound));
    Some((*buffer, displaced(nest, address, shifts)?, bounds.collect::<Option<_>>()?))
}
