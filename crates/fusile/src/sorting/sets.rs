//! Arrays as sets of their elements.

use super::sort;
use super::unique::unique;
use crate::indexing::take::along_axis;
use crate::operand::result_type;
use crate::{Array, DType, Padding, Result, Selection, Side};
use crate::{key, try_concat, try_eval, try_sort_by_key};
use fusile_ir::Scalar;

/// Up to this many candidates are each compared, which fuses. More are looked up or searched for.
const COMPARED: usize = 32;

/// A table of integers may have this many entries for each element that makes or reads it.
const SPARSENESS: usize = 8;

/// Sets. A result's length depends on the data, so all but `isin` compute their operands. Among an
/// operand's elements, all NaNs are one.
///
/// ```
/// use fusile::array;
///
/// let (a, b) = (array![3, 1, 3, 2], array![4, 3]);
/// assert_eq!(a.isin(&b), array![true, false, true, false]);
/// assert_eq!(a.union1d(&b), array![1, 2, 3, 4]);
/// assert_eq!(a.intersect1d(&b), array![3]);
/// assert_eq!(a.setdiff1d(&b), array![1, 2]);
/// assert_eq!(a.setxor1d(&b), array![1, 2, 4]);
/// ```
impl Array {
    fallible! {
        /// Whether each element is among `candidates`. If those are more than 32 integers, this
        /// computes their range, which decides between a table and a search.
        fn isin / try_isin(&self, candidates: &Array) -> Array = is_in(self, candidates);
        /// The distinct elements that are in either, in order.
        fn union1d / try_union1d(&self, other: &Array) -> Array =
            joined(self, other).and_then(|both| distinct(&both));
        /// The distinct elements that are in both, in order.
        fn intersect1d / try_intersect1d(&self, other: &Array) -> Array =
            combine_sets(SetOperation::Intersection, self, other, false).and_then(|x| x.try_to_array());
        /// The distinct elements that are not in `other`, in order.
        fn setdiff1d / try_setdiff1d(&self, other: &Array) -> Array =
            combine_sets(SetOperation::Difference, self, other, false).and_then(|x| x.try_to_array());
        /// The distinct elements that are in exactly one, in order.
        fn setxor1d / try_setxor1d(&self, other: &Array) -> Array =
            combine_sets(SetOperation::Exclusion, self, other, false).and_then(|x| x.try_to_array());
    }
}

/// A way to choose among the elements of two sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperation {
    /// Those in both.
    Intersection,
    /// Those in only the first.
    Difference,
    /// Those in exactly one.
    Exclusion,
}

/// `operation` of `a` and `b`. If the elements of each `are_distinct`, two sorts are saved.
pub fn combine_sets(
    operation: SetOperation,
    a: &Array,
    b: &Array,
    are_distinct: bool,
) -> Result<Selection> {
    let set = |x: &Array| if are_distinct { x.try_reshape(-1) } else { distinct(x) };
    let merged = || joined(&set(a)?, &set(b)?)?.try_sort(0);
    match operation {
        SetOperation::Intersection => {
            let (earlier, later) = merged()?.neighbours(0);
            earlier.try_select(&earlier.try_equal(later)?)
        }
        SetOperation::Difference => {
            let a = set(a)?;
            a.try_select(&is_in(&a, b)?.logical_not())
        }
        SetOperation::Exclusion => {
            let both = merged()?;
            let (earlier, later) = both.neighbours(0);
            let ends = [(1, both.len().min(1))];
            let is_border =
                earlier.try_not_equal(later)?.try_pad(&ends, Padding::Constant(true.into()))?;
            let (starts_run, ends_run) = is_border.neighbours(0);
            both.try_select(&starts_run.try_logical_and(ends_run)?)
        }
    }
}

/// [`Array::intersect1d`], and where each of its elements first occurs in `a` and in `b`.
pub fn locate_intersection(a: &Array, b: &Array) -> Result<[Selection; 3]> {
    let (a, b) = (unique(a, true)?, unique(b, true)?);
    let (values, positions) = (joined(&a.values, &b.values)?, joined(&a.indices, &b.indices)?);
    let (values, positions) = try_sort_by_key(&values, &positions, 0)?;
    let ((earlier, later), (in_a, in_b)) = (values.neighbours(0), positions.neighbours(0));
    let is_twice = earlier.try_equal(later)?;
    Ok([earlier.try_select(&is_twice)?, in_a.try_select(&is_twice)?, in_b.try_select(&is_twice)?])
}

fn joined(a: &Array, b: &Array) -> Result<Array> {
    try_concat(&[a.try_reshape(-1)?, b.try_reshape(-1)?], 0)
}

fn distinct(x: &Array) -> Result<Array> {
    Ok(unique(x, true)?.values)
}

fn is_in(x: &Array, candidates: &Array) -> Result<Array> {
    crate::device::common("isin", [&x.base, &candidates.base])?;
    let candidates = candidates.try_reshape(-1)?;
    if candidates.len() <= COMPARED {
        let across = candidates.try_expand_dims(Vec::from_iter(1..=x.ndim()))?;
        return x.try_equal(across)?.try_any(0);
    }
    let values = x.try_reshape(-1)?;
    let found = match by_table(&values, &candidates)? {
        Some(found) => found,
        None => by_search(&values, &candidates)?,
    };
    found.try_reshape(x.shape())
}

/// `isin` by a flag for each integer in the candidates' range, unless there are too many.
fn by_table(values: &Array, candidates: &Array) -> Result<Option<Array>> {
    let dtypes = [values.dtype(), candidates.dtype(), DType::Int32];
    let dtype = result_type(dtypes.into_iter(), std::iter::empty());
    if !dtype.is_signed() {
        return Ok(None);
    }
    let (values, candidates) = (values.astype(dtype), candidates.astype(dtype));
    let ends = [candidates.try_min(..)?, candidates.try_max(..)?];
    try_eval(&ends)?;
    let (least, greatest) = (ends[0].try_item::<i64>()?, ends[1].try_item::<i64>()?);
    let affordable = SPARSENESS.saturating_mul(values.len() + candidates.len());
    let span = greatest.abs_diff(least) as usize;
    if span > affordable.min(i32::MAX as usize) {
        return Ok(None);
    }
    let absent = Array::splat(Scalar::from_i64(DType::Bool, 0), &[span + 1]);
    let mut table = Array::whole(absent.base.beside(&candidates.base));
    table.try_set(key![&candidates.try_sub(least)?], true)?;
    let nearest = values.try_clip(least, greatest)?;
    let is_flagged = along_axis(&table, &nearest.try_sub(least)?.astype(DType::Int64), 0);
    is_flagged.try_logical_and(nearest.try_equal(values)?).map(Some)
}

fn by_search(values: &Array, candidates: &Array) -> Result<Array> {
    let sorted = sort(candidates, 0.into(), false)?;
    let nearest = sorted.try_searchsorted(values, Side::Left)?.try_minimum(sorted.len() - 1)?;
    along_axis(&sorted, &nearest, 0).try_equal(values)
}
