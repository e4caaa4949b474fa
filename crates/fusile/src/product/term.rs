//! Arrays with labelled axes, and the contraction of two of them.

use super::{matrices, sum_of_products};
use crate::reduce::sum_as;
use crate::shape::check_shape;
use crate::{Array, DType, Result};
use fusile_ir::Shape;

/// Axes that have the same label are stepped through together.
pub type Label = usize;

/// An array whose axes have distinct labels. None has extent 1, so it broadcasts along exactly the
/// labels that it lacks.
pub struct Term {
    array: Array,
    pub labels: Vec<Label>,
}

/// Two axes that share a label, if any do. `labels` become those of their diagonal, which is last.
pub fn merge_twins(labels: &mut Vec<Label>) -> Option<[isize; 2]> {
    let twin = |axis: usize| labels[..axis].iter().position(|&label| label == labels[axis]);
    let (first, second) = (0..labels.len()).find_map(|axis| Some((twin(axis)?, axis)))?;
    labels.remove(second);
    labels[first..].rotate_left(1);
    Some([first as isize, second as isize])
}

impl Term {
    /// Axes that share a label, and so an extent, are replaced by their diagonal.
    pub fn new(array: &Array, labels: &[Label]) -> Result<Term> {
        let moving = labels.iter().zip(array.shape()).filter(|(_, extent)| **extent != 1);
        let mut labels: Vec<Label> = moving.map(|(&label, _)| label).collect();
        let mut array = array.try_squeeze(..)?;
        while let Some([first, second]) = merge_twins(&mut labels) {
            array = array.try_diagonal(0, first, second)?;
        }
        Ok(Term { array, labels })
    }

    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    /// The extent along `label`, which is 1 if it has no such axis.
    pub fn extent(&self, label: Label) -> usize {
        self.axis(label).map_or(1, |axis| self.array.shape()[axis])
    }

    /// The array whose axes are `labels`, among which are all of its own.
    pub fn arranged(&self, labels: &[Label]) -> Result<Array> {
        let order: Shape = labels.iter().filter_map(|&label| self.axis(label)).collect();
        let missing: Shape =
            (0..labels.len()).filter(|&k| self.axis(labels[k]).is_none()).collect();
        self.array.try_permute_dims(&order[..])?.try_expand_dims(&missing[..])
    }

    /// Sums over the labels that `is_kept` refuses, in `dtype`.
    pub fn summed(self, is_kept: impl Fn(Label) -> bool, dtype: DType) -> Result<Term> {
        let axes: Shape = (0..self.labels.len()).filter(|&k| !is_kept(self.labels[k])).collect();
        if axes.is_empty() {
            return Ok(self);
        }
        let array = sum_as(&self.array, &axes[..], dtype)?;
        Ok(Term {
            array,
            labels: self.labels.into_iter().filter(|&label| is_kept(label)).collect(),
        })
    }

    /// The product with `other` in `dtype`, summed over all labels but those of `kept`.
    pub fn contract(
        self,
        operation: &str,
        other: Term,
        kept: &[Label],
        dtype: DType,
    ) -> Result<Term> {
        let a = self.summed(|x| kept.contains(&x) || other.labels.contains(&x), dtype)?;
        let b = other.summed(|x| kept.contains(&x) || a.labels.contains(&x), dtype)?;
        let own = |x: &Term, y: &Term| {
            x.labels.iter().copied().filter(|&k| y.axis(k).is_none()).collect()
        };
        let (rows, columns): (Vec<Label>, Vec<Label>) = (own(&a, &b), own(&b, &a));
        let shared = a.labels.iter().copied().filter(|&label| b.axis(label).is_some());
        let (stack, inner): (Vec<Label>, Vec<Label>) = shared.partition(|x| kept.contains(x));

        let extents = |labels: &[Label]| -> Shape {
            labels.iter().map(|&x| if a.axis(x).is_some() { &a } else { &b }.extent(x)).collect()
        };
        let labels = [&stack[..], &rows, &columns].concat();
        check_shape(operation, &extents(&labels))?;
        let array = if rows.is_empty() || columns.is_empty() || inner.is_empty() {
            let all = [&labels[..], &inner].concat();
            let (a, b) = (a.arranged(&all)?, b.arranged(&all)?);
            match Vec::from_iter(labels.len()..all.len()) {
                axes if axes.is_empty() => a.astype(dtype).try_mul(b.astype(dtype))?,
                axes => sum_of_products(&a, &b, axes.into(), dtype)?,
            }
        } else {
            let as_matrices = |term: &Term, sides: [&[Label]; 2]| {
                let mut shape = extents(&stack);
                shape.extend(sides.map(|side| extents(side).iter().product()));
                term.arranged(&[&stack[..], sides[0], sides[1]].concat())?.try_reshape(&shape[..])
            };
            let (a, b) = (as_matrices(&a, [&rows, &inner])?, as_matrices(&b, [&inner, &columns])?);
            matrices(operation, [&a, &b], dtype, false)?.try_reshape(&extents(&labels)[..])?
        };
        Ok(Term { array, labels })
    }
}
