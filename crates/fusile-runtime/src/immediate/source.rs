//! An operand whose elements the host has, seen through a view.

use super::Pane;
use crate::interpret::{Line, Strided};
use crate::node::{Data, Dense, Node};
use fusile_ir::{AxisOrder, DType, Scalar, Strides, View, element_count};

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    elements: Elements<'a>,
}

#[derive(Clone, Copy)]
enum Elements<'a> {
    /// The one with these bytes, at each position.
    Uniform([u64; 2]),
    /// What the view shows of the buffer, or else all of it.
    Stored(&'a Dense, Option<&'a View>),
    Shown(Pane<'a>),
}

/// Where the element of `view` at `index` is, in a base that lies in `order`.
#[inline]
pub fn position(view: &View, order: &AxisOrder, index: &[usize]) -> usize {
    let base = view.base_shape();
    match view.by_axis() {
        None if view.is_whole() => dense_position(base, order, index),
        None => view.offset_of(&order.strides(base), index),
        Some(axes) => order
            .iter()
            .fold(0, |position, axis| position * base[axis] + axes[axis].at(index) as usize),
    }
}

#[inline]
fn dense_position(shape: &[usize], order: &AxisOrder, index: &[usize]) -> usize {
    order.iter().fold(0, |position, axis| position * shape[axis] + index[axis])
}

/// What `view` shows of a whole `buffer` that lies in `order`, or else all of it, if that is plainly a line.
#[inline(always)]
pub(super) fn line_of(buffer: Line, order: &AxisOrder, view: Option<&View>) -> Option<Line> {
    let (first, step) = view.map_or(Some((0, 1)), View::line).filter(|_| order.is_row_major())?;
    Some(Line { step: step * buffer.step, ..buffer.from(first as usize) })
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub fn scalar(value: Scalar) -> Source<'a> {
        Source { dtype: value.dtype(), shape: &[], elements: Elements::Uniform(value.words()) }
    }

    /// What `view` shows of `base`, or else all of it, if the host has its data.
    #[inline(always)]
    pub fn of(base: &'a Node, view: Option<&'a View>) -> Option<Source<'a>> {
        let (dtype, view) = (base.dtype, view.filter(|view| !view.is_whole()));
        let elements = match base.data.get()? {
            Data::Scalar(value) => Elements::Uniform(value.words()),
            Data::Dense(dense) => Elements::Stored(dense, view),
            Data::Remote(..) => return None,
        };
        Some(Source { dtype, shape: view.map_or(&base.shape[..], View::shape), elements })
    }

    #[inline(always)]
    pub(super) fn shown(pane: Pane<'a>) -> Source<'a> {
        Source { dtype: pane.dtype(), shape: pane.shape(), elements: Elements::Shown(pane) }
    }

    /// Whether it has the same element everywhere because it is made from a scalar.
    #[inline]
    pub(super) fn is_uniform(&self) -> bool {
        matches!(self.elements, Elements::Uniform(_))
    }

    /// Its elements' bytes, if they are a whole buffer in row-major order. They are [canonical](Self::is_canonical).
    pub(super) fn row_major(&self) -> Option<&'a [u8]> {
        let Elements::Stored(Dense { memory, order }, None) = self.elements else { return None };
        (order.is_row_major() && self.is_canonical()).then(|| memory.bytes())
    }

    /// Where its elements lie for as long as it does, if strides can say.
    #[inline(always)]
    pub(super) fn strided(&self) -> Option<Strided> {
        let dtype = self.dtype;
        let (Dense { memory, order }, view) = match &self.elements {
            Elements::Stored(dense, view) => (dense, view),
            Elements::Shown(pane) => return Some(pane.strided()),
            Elements::Uniform(words) => {
                return Some(Strided {
                    dtype,
                    start: words.as_ptr().cast_mut().cast(),
                    strides: Strides::new(),
                });
            }
        };
        let start = memory.raw().as_ptr().cast::<u8>();
        let Some(view) = view else { return Some(Strided::dense(dtype, start, self.shape, order)) };
        let (offset, strides) =
            view.strides_over(&order.strides_of(view.base_shape(), dtype.size()))?;
        Some(Strided { dtype, start: start.wrapping_offset(offset), strides })
    }

    /// The `count` elements that it broadcasts to, if in row-major order they are evenly spaced.
    #[inline(always)]
    pub(super) fn line(&self, count: usize) -> Option<Line> {
        let (size, own) = (self.dtype.size(), element_count(self.shape));
        let (Dense { memory, order }, view) = match &self.elements {
            Elements::Stored(dense, view) => (dense, view),
            Elements::Shown(pane) => return pane.line().filter(|_| own == count || own == 1),
            Elements::Uniform(words) => {
                return Some(Line { start: words.as_ptr().cast_mut().cast(), step: 0, size });
            }
        };
        let line = line_of(Line::dense(memory.raw().as_ptr().cast(), size), order, *view)?;
        (own == count || own == 1)
            .then_some(Line { step: if own == count { line.step } else { 0 }, ..line })
    }

    /// Whether its elements can be moved as they are. Another library's bools need not be 0 or 1.
    #[inline]
    pub(super) fn is_canonical(&self) -> bool {
        !matches!(self.elements, Elements::Stored(dense, _) if self.dtype == DType::Bool && dense.memory.is_foreign())
    }

    /// Its element at `index`. If it has no axes, that is the same at any.
    #[inline]
    pub(super) fn at(&self, index: &[usize]) -> Scalar {
        match &self.elements {
            Elements::Uniform(words) => Scalar::read(self.dtype, bytemuck::bytes_of(words)),
            Elements::Shown(pane) => pane.at(index),
            Elements::Stored(Dense { memory, order }, view) => {
                let at = match view {
                    Some(view) => position(view, order, index),
                    None => dense_position(self.shape, order, index),
                };
                Scalar::read(self.dtype, &memory.bytes()[at * self.dtype.size()..])
            }
        }
    }
}
