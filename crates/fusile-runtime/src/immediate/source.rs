//! An operand whose elements the host has, seen through a view.

use super::allocate;
use crate::Memory;
use crate::node::{Data, Dense, Node};
use fusile_ir::{AxisOrder, DType, Scalar, Strides, View, for_each_index};

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    elements: Elements<'a>,
}

#[derive(Clone, Copy)]
enum Elements<'a> {
    /// The same one at each position.
    Uniform(Scalar),
    /// What the view shows of the buffer, or else all of it.
    Stored(&'a Dense, Option<&'a View>),
}

/// Elements that lie at `strides` from the element `start`.
pub(super) struct Strided<'a> {
    pub bytes: &'a [u8],
    pub start: isize,
    pub strides: Strides,
}

/// Where the element of `view` at `index` is, in a base that lies in `order`.
#[inline]
pub fn position(view: &View, order: &AxisOrder, index: &[usize]) -> usize {
    match view.is_whole() {
        true => dense_position(view.base_shape(), order, index),
        false => view.offset_of(&order.strides(view.base_shape()), index),
    }
}

#[inline]
fn dense_position(shape: &[usize], order: &AxisOrder, index: &[usize]) -> usize {
    order.iter().fold(0, |position, axis| position * shape[axis] + index[axis])
}

/// The position of the element at `index`, among elements that lie at `strides` from `start`.
#[inline]
pub(super) fn offset(start: isize, strides: &[isize], index: &[usize]) -> isize {
    index.iter().zip(strides).fold(start, |sum, (&at, &stride)| sum + at as isize * stride)
}

impl<'a> Source<'a> {
    #[inline]
    pub fn scalar(value: Scalar) -> Source<'a> {
        Source { dtype: value.dtype(), shape: &[], elements: Elements::Uniform(value) }
    }

    /// What `view` shows of `base`, or else all of it, if the host has its data.
    #[inline]
    pub fn of(base: &'a Node, view: Option<&'a View>) -> Option<Source<'a>> {
        let (dtype, view) = (base.dtype, view.filter(|view| !view.is_whole()));
        let shape = view.map_or(&base.shape[..], View::shape);
        let elements = match base.data.get()? {
            Data::Scalar(value) => Elements::Uniform(*value),
            Data::Dense(dense) => Elements::Stored(dense, view),
            Data::Remote(..) => return None,
        };
        let source = Source { dtype, shape, elements };
        // An operand with no axes stands for the same element everywhere.
        Some(if shape.is_empty() { Source::scalar(source.at(&[])) } else { source })
    }

    /// Its only value, if it has the same one everywhere because it is made from a scalar.
    #[inline]
    pub(super) fn uniform(&self) -> Option<Scalar> {
        let Elements::Uniform(value) = self.elements else { return None };
        Some(value)
    }

    /// Its buffer and view, unless they are another library's bools, which need not be 0 or 1.
    #[inline]
    fn plain(&self) -> Option<(&'a Dense, Option<&'a View>)> {
        let Elements::Stored(dense, view) = self.elements else { return None };
        (self.dtype != DType::Bool || !dense.memory.is_foreign()).then_some((dense, view))
    }

    /// Its elements' bytes, if they are a whole buffer in row-major order.
    #[inline]
    pub(super) fn whole(&self) -> Option<&'a [u8]> {
        let (Dense { memory, order }, None) = self.plain()? else { return None };
        order.iter().is_sorted().then(|| memory.bytes())
    }

    /// Where its elements lie, if they can be moved as bytes and strides describe that.
    #[inline]
    pub(super) fn strided(&self) -> Option<Strided<'a>> {
        let (Dense { memory, order }, view) = self.plain()?;
        let (start, strides) = match view {
            Some(view) => view.strides_over(&order.strides(view.base_shape()))?,
            None => (0, order.strides(self.shape)),
        };
        Some(Strided { bytes: memory.bytes(), start, strides })
    }

    /// Its element at `index`.
    pub(super) fn at(&self, index: &[usize]) -> Scalar {
        match self.elements {
            Elements::Uniform(value) => value,
            Elements::Stored(Dense { memory, order }, view) => {
                let at = match view {
                    Some(view) => position(view, order, index),
                    None => dense_position(self.shape, order, index),
                };
                Scalar::read(self.dtype, &memory.bytes()[at * self.dtype.size()..])
            }
        }
    }

    /// A copy of its elements in row-major order, unless there is no memory for that.
    pub(super) fn to_row_major(self) -> Option<Memory> {
        if let Some(strided) = self.strided() {
            return strided.to_row_major(self.dtype, self.shape);
        }
        let mut memory = allocate(self.dtype, self.shape)?;
        self.write(self.shape, memory.bytes_mut(), 0, &row_major_strides(self.shape));
        Some(memory)
    }

    /// Writes it to the elements of `target` that lie at `strides` from `start`. They have this
    /// `shape`, as it does unless it has no axes.
    pub(super) fn write(
        &self,
        shape: &[usize],
        target: &mut [u8],
        start: isize,
        strides: &[isize],
    ) {
        let (size, mut element) = (self.dtype.size(), [0; 16]);
        let repeated = self.uniform().map(|value| {
            value.write(&mut element);
            Strided { bytes: &element, start: 0, strides: Strides::from_elem(0, shape.len()) }
        });
        match repeated.or_else(|| self.strided()) {
            Some(source) => source.write(size, shape, (target, start, strides)),
            None => for_each_index(shape, |index| {
                self.at(index).write(&mut target[offset(start, strides, index) as usize * size..]);
            }),
        }
    }
}

pub(super) fn row_major_strides(shape: &[usize]) -> Strides {
    AxisOrder::row_major(shape.len()).strides(shape)
}

impl<'a> Strided<'a> {
    /// Whether an array of `shape` that lies so has some element more than once.
    pub fn repeats(&self, shape: &[usize]) -> bool {
        shape.iter().zip(&self.strides).any(|(&extent, &stride)| extent > 1 && stride == 0)
    }

    /// The bytes of an array of `shape`, if they lie in row-major order with no gaps.
    #[inline]
    pub fn as_row_major(&self, dtype: DType, shape: &[usize]) -> Option<&'a [u8]> {
        let len = shape.iter().zip(&self.strides).try_rfold(1, |len, (&extent, &stride)| {
            (extent == 1 || stride == len as isize).then_some(len * extent)
        })?;
        Some(&self.bytes[self.start as usize * dtype.size()..][..len * dtype.size()])
    }

    /// A copy of that array in row-major order, unless there is no memory for it.
    pub fn to_row_major(&self, dtype: DType, shape: &[usize]) -> Option<Memory> {
        if let Some(bytes) = self.as_row_major(dtype, shape) {
            return Memory::copy_of(bytes).ok();
        }
        let mut memory = allocate(dtype, shape)?;
        self.write(dtype.size(), shape, (memory.bytes_mut(), 0, &row_major_strides(shape)));
        Some(memory)
    }

    fn write(&self, size: usize, shape: &[usize], target: (&mut [u8], isize, &[isize])) {
        let copy = match size {
            _ if shape.contains(&0) => return,
            1 => copy::<1>,
            2 => copy::<2>,
            4 => copy::<4>,
            8 => copy::<8>,
            _ => copy::<16>,
        };
        copy(shape, target, (self.bytes, self.start, &self.strides));
    }
}

/// Copies an array of `shape`, whose elements have `SIZE` bytes. Each side is a buffer, the position
/// of the first element, and the strides.
fn copy<const SIZE: usize>(
    shape: &[usize],
    (target, to, strides): (&mut [u8], isize, &[isize]),
    (source, from, steps): (&[u8], isize, &[isize]),
) {
    let (target, source) = (target.as_chunks_mut::<SIZE>().0, source.as_chunks::<SIZE>().0);
    let Some(inner) = shape.iter().rposition(|&extent| extent > 1) else {
        return target[to as usize] = source[from as usize];
    };
    let (len, stride, step) = (shape[inner], strides[inner], steps[inner]);
    for_each_index(&shape[..inner], |row| {
        let (to, from) = (offset(to, strides, row), offset(from, steps, row));
        match (stride, step) {
            (1, 1) => target[to as usize..][..len].copy_from_slice(&source[from as usize..][..len]),
            (1, 0) => target[to as usize..][..len].fill(source[from as usize]),
            _ => (0..len as isize).for_each(|at| {
                target[(to + at * stride) as usize] = source[(from + at * step) as usize];
            }),
        }
    });
}
