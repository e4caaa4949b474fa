//! An operand whose elements the host has, seen through a view.

use super::allocate;
use crate::Memory;
use crate::node::{Data, Dense, Node};
use fusile_ir::{AxisOrder, DType, Scalar, Strides, View, for_each_index};

#[derive(Clone)]
pub struct Source<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub(super) elements: Elements<'a>,
}

#[derive(Clone)]
pub(super) enum Elements<'a> {
    /// The same one at each position.
    Uniform(Scalar),
    /// At `strides` from the element `start`.
    Strided { bytes: &'a [u8], start: isize, strides: Strides },
    /// To be read one by one from a buffer with these `strides`: no strides describe the view, or
    /// they are another library's bools, which need not be 0 or 1.
    Irregular { bytes: &'a [u8], strides: Strides, view: Option<&'a View> },
}

/// Where the element of `view` at `index` is, in a base that lies in `order`.
#[inline]
pub fn position(view: &View, order: &AxisOrder, index: &[usize]) -> usize {
    let shape = view.base_shape();
    match view.is_whole() {
        true => order.iter().fold(0, |position, axis| position * shape[axis] + index[axis]),
        false => view.offset_of(&order.strides(shape), index),
    }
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
            Data::Remote(..) => return None,
            Data::Dense(Dense { memory, order }) => {
                let (bytes, strides) = (memory.bytes(), order.strides(&base.shape));
                match view.map(|view| view.strides_over(&strides)) {
                    _ if dtype == DType::Bool && memory.is_foreign() => {
                        Elements::Irregular { bytes, strides, view }
                    }
                    None => Elements::Strided { bytes, start: 0, strides },
                    Some(Some((start, strides))) => Elements::Strided { bytes, start, strides },
                    Some(None) => Elements::Irregular { bytes, strides, view },
                }
            }
        };
        let source = Source { dtype, shape, elements };
        // An operand with no axes stands for the same element everywhere.
        Some(if shape.is_empty() { Source::scalar(source.at(&[])) } else { source })
    }

    pub(super) fn is_strided_without_repeats(&self) -> bool {
        let Elements::Strided { strides, .. } = &self.elements else { return false };
        self.shape.iter().zip(strides).all(|(&extent, &stride)| extent == 1 || stride != 0)
    }

    /// Its element at `index`.
    pub(super) fn at(&self, index: &[usize]) -> Scalar {
        let (bytes, position) = match &self.elements {
            Elements::Uniform(value) => return *value,
            Elements::Strided { bytes, start, strides } => (bytes, offset(*start, strides, index)),
            Elements::Irregular { bytes, strides, view: None } => {
                (bytes, offset(0, strides, index))
            }
            Elements::Irregular { bytes, strides, view: Some(view) } => {
                (bytes, view.offset_of(strides, index) as isize)
            }
        };
        Scalar::read(self.dtype, &bytes[position as usize * self.dtype.size()..])
    }

    /// Its elements' bytes, if they lie in row-major order with no gaps.
    #[inline]
    pub(super) fn as_row_major(&self) -> Option<&'a [u8]> {
        let Elements::Strided { bytes, start, ref strides } = self.elements else { return None };
        let len = self.shape.iter().zip(strides).try_rfold(1, |len, (&extent, &stride)| {
            (extent == 1 || stride == len as isize).then_some(len * extent)
        })?;
        let size = self.dtype.size();
        Some(&bytes[start as usize * size..][..len * size])
    }

    /// A copy of its elements in row-major order, unless there is no memory for that.
    pub(super) fn to_row_major(&self) -> Option<Memory> {
        if let Some(bytes) = self.as_row_major() {
            return Memory::copy_of(bytes).ok();
        }
        let mut memory = allocate(self.dtype, self.shape)?;
        let strides = AxisOrder::row_major(self.shape.len()).strides(self.shape);
        self.write(self.shape, memory.bytes_mut(), 0, &strides);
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
        let (bytes, first, steps) = match &self.elements {
            _ if shape.contains(&0) => return,
            Elements::Strided { bytes, start, strides } => (*bytes, *start, strides.clone()),
            Elements::Uniform(value) => {
                value.write(&mut element);
                (&element[..], 0, Strides::from_elem(0, shape.len()))
            }
            Elements::Irregular { .. } => {
                return for_each_index(shape, |index| {
                    self.at(index)
                        .write(&mut target[offset(start, strides, index) as usize * size..]);
                });
            }
        };
        let copy = match size {
            1 => copy::<1>,
            2 => copy::<2>,
            4 => copy::<4>,
            8 => copy::<8>,
            _ => copy::<16>,
        };
        copy(shape, (target, start, strides), (bytes, first, &steps));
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
