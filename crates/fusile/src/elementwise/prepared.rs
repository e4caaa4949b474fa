//! Operands as the recorder takes them. One that needs no cast is handed over as a view, so that small
//! work reads it in place and makes no node for it.

use super::cast;
use crate::{Array, DType};
use fusile_ir::{Scalar, View};
use fusile_runtime::{Input, Lazy};
use std::borrow::Cow;

pub enum Prepared<'a> {
    Scalar(Scalar),
    View(&'a Lazy, Cow<'a, View>),
    Converted(Lazy),
}

impl<'a> Prepared<'a> {
    /// `array` as `dtype`, broadcast to `shape` unless it has no axes.
    #[inline]
    pub fn of(array: &'a Array, dtype: DType, shape: &[usize]) -> Prepared<'a> {
        let Array { base, lens } = array;
        match lens.plain_view().filter(|_| base.dtype() == dtype) {
            Some(view) if view.shape().is_empty() || view.shape() == shape => {
                Prepared::View(base, Cow::Borrowed(view))
            }
            Some(view) => Prepared::View(base, Cow::Owned(view.clone().broadcast(shape))),
            None => Prepared::Converted(cast(lens.read_broadcast(base, shape), dtype)),
        }
    }

    #[inline]
    pub fn input(&self) -> Input<'_> {
        match self {
            Prepared::Scalar(value) => Input::Scalar(*value),
            Prepared::View(base, view) => Input::View(base, view),
            Prepared::Converted(value) => Input::Whole(value),
        }
    }
}
