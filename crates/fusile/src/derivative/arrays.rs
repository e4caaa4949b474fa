//! What the rules do to arrays, beyond the public operations.

use crate::elementwise::cast;
use crate::reduce::accumulator;
use crate::{Array, DType};
use fusile_ir::{AxisSet, Elementwise, Reduction, Scalar, Shape, View};
use fusile_runtime::{Input, Lazy};
use std::ops::Range;

/// The dtype and the shape of a value.
pub type Type<'a> = (DType, &'a [usize]);

pub fn filled(number: f64, (dtype, shape): Type) -> Array {
    Array::splat(Scalar::from_f64(dtype, number), shape)
}

/// `tangent`, in which none stands for zeros.
pub fn or_zeros(tangent: Option<Array>, like: Type) -> Array {
    tangent.unwrap_or_else(|| filled(0.0, like))
}

/// The sum of those `terms` that are there.
pub fn sum_of(terms: impl IntoIterator<Item = Option<Array>>) -> Option<Array> {
    terms.into_iter().flatten().reduce(|sum, term| sum + term)
}

impl Array {
    pub(super) fn type_(&self) -> Type<'_> {
        (self.dtype(), self.shape())
    }

    /// Its product with `factor`, in which a zero outweighs an infinity or a NaN. So what a `where` or a slice has
    /// left out adds nothing.
    pub(super) fn scaled(&self, factor: &Array) -> Array {
        let is_plain = |x: Scalar| x.re().is_finite() && x.im().is_finite() && x.re() != 0.0;
        if factor.base.known_scalar().is_some_and(is_plain) {
            return self * factor;
        }
        let dtype = self.dtype().promote(factor.dtype());
        let shape = crate::shape::broadcast_shapes("scale", [self.shape(), factor.shape()])
            .expect("they suit");
        let [a, b] = [self, factor].map(|x| cast(x.lens.read_broadcast(&x.base, &shape), dtype));
        Array::whole(Lazy::elementwise(Elementwise::Scale, &[&a, &b]))
    }

    /// It as `dtype`, less any imaginary part that this cannot hold.
    pub(super) fn fitted(&self, dtype: DType) -> Array {
        if dtype.is_complex() { self.astype(dtype) } else { self.real().astype(dtype) }
    }

    pub(super) fn viewed(&self, select: impl FnOnce(View) -> View) -> Array {
        Array::whole(self.value().view(&select(View::whole(self.shape()))))
    }

    /// Its positions in `range` along `axis`.
    pub(super) fn part(&self, axis: usize, range: Range<usize>) -> Array {
        self.viewed(|view| view.slice(axis, range.start, 1, range.len()))
    }

    /// It with so many of `number` before and after it along `axis`.
    pub(super) fn padded(&self, axis: usize, [before, after]: [usize; 2], number: f64) -> Array {
        let (number, all) = (filled(number, (self.dtype(), &[])).base, self.value());
        let [before, after] = [before, after].map(|len| {
            let mut shape = Shape::from_slice(self.shape());
            shape[axis] = len;
            View::whole(&[]).broadcast(&shape)
        });
        Array::whole(Lazy::concat(
            axis,
            &[Input::View(&number, &before), Input::Whole(&all), Input::View(&number, &after)],
        ))
    }

    /// It moved on by `distance` along `axis`, after so many of `number`.
    pub(super) fn shifted(&self, axis: usize, distance: usize, number: f64) -> Array {
        self.part(axis, 0..self.shape()[axis] - distance).padded(axis, [distance, 0], number)
    }

    pub(super) fn summed(&self, axes: AxisSet) -> Array {
        if axes.iter().next().is_none() {
            return self.clone();
        }
        let wide = cast(self.value(), accumulator(self.dtype()));
        Array::whole(cast(wide.reduce(Reduction::Sum, axes), self.dtype()))
    }

    /// It as the cotangent of an operand that has its shape, or else no axes.
    pub(super) fn gathered_for(&self, (dtype, shape): Type) -> Array {
        let stretched = AxisSet::leading(self.ndim() - shape.len());
        self.fitted(dtype).summed(stretched)
    }

    /// It repeated along `axes`, which a reduction took from `shape`.
    pub(super) fn unreduced(&self, axes: AxisSet, shape: &[usize]) -> Array {
        self.viewed(|view| axes.iter().fold(view, View::insert_axis).broadcast(shape))
    }
}
