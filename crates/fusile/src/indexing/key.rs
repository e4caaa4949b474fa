//! Works out what a key selects: a view, and arrays of positions along some of its axes.

use super::bounds::Bounds;
use super::positions::flat_nonzero;
use crate::elementwise::cast;
use crate::shape::{broadcast_shapes, check_shape};
use crate::view::Lens;
use crate::{Array, DType, Index, Result};
use fusile_ir::{AxisSet, Pick, Picks, Scalar, Shape, element_count};
use fusile_runtime::Lazy;

/// One item of a key. [`key!`](crate::key) writes a list of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Subscript {
    /// What a view can take.
    Basic(Index),
    /// Positions along one axis, or a mask over as many axes as it has.
    Array(Array),
}

impl<T: Into<Index>> From<T> for Subscript {
    fn from(index: T) -> Subscript {
        Subscript::Basic(index.into())
    }
}

impl From<Array> for Subscript {
    fn from(array: Array) -> Subscript {
        Subscript::Array(array)
    }
}

impl From<&Array> for Subscript {
    fn from(array: &Array) -> Subscript {
        Subscript::Array(array.clone())
    }
}

/// A key for [`Array::get`](crate::Array::get): what [`s!`](crate::s) takes, and also arrays of
/// integers and masks, owned or borrowed.
#[macro_export]
macro_rules! key {
    (@item $item:expr) => { $crate::Subscript::from($item) };
    (@item $range:expr; $step:expr) => { $crate::Subscript::from($crate::SliceRange::step($range, $step)) };
    ($($item:expr $(; $step:expr)?),+ $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::Index::{Ellipsis, NewAxis};
        #[allow(clippy::reversed_empty_ranges)]
        let key = [$($crate::key!(@item $item $(; $step)?)),+];
        key
    }};
}

/// An array in a key.
pub struct KeyArray {
    /// The first axis that it indexes in the view, and in the array that the key is for.
    pub axis: usize,
    original_axis: usize,
    /// A mask has at least one axis.
    pub array: Array,
}

/// A key, before any of its arrays is read.
pub struct Located {
    /// With the basic indices applied.
    pub lens: Lens,
    pub arrays: Vec<KeyArray>,
    /// How many of the view's other axes come before the arrays' own in the result.
    pub place: usize,
}

impl Located {
    pub fn new(lens: Lens, key: &[Subscript]) -> Result<Located> {
        let consumes = |item: &Subscript| match item {
            Subscript::Basic(Index::NewAxis | Index::Ellipsis) => 0,
            Subscript::Array(mask) if mask.dtype() == DType::Bool => mask.ndim(),
            _ => 1,
        };
        let (used, shape) = (key.iter().map(consumes).sum::<usize>(), lens.shape());
        let Some(unused) = shape.len().checked_sub(used) else {
            fail!(Index, "too many indices: {used} for the shape {shape:?}");
        };
        let (mut basic, mut arrays) = (Vec::new(), Vec::new());
        let (mut axis, mut original_axis) = (0, 0);
        // Beside an array, an integer counts as one. This is where each stands, in the key and the view.
        let mut advanced = Vec::new();
        for (number, item) in key.iter().enumerate() {
            if matches!(item, Subscript::Array(_) | Subscript::Basic(Index::At(_))) {
                advanced.push((number, axis));
            }
            let (kept, consumed) = match item {
                Subscript::Basic(Index::Ellipsis) if basic.contains(&Index::Ellipsis) => {
                    fail!(Index, "there can be only one ellipsis")
                }
                Subscript::Basic(index) => {
                    basic.push(*index);
                    match index {
                        Index::At(_) => (0, 1),
                        Index::Ellipsis => (unused, unused),
                        _ => (1, consumes(item)),
                    }
                }
                Subscript::Array(array) => {
                    let array = fitted(array, shape, original_axis)?;
                    let (array, span) = match consumes(item) {
                        // A lone bool is a mask over a new axis.
                        0 => (array.try_expand_dims(0)?, vec![Index::NewAxis]),
                        axes => (array, vec![Index::from(..); axes]),
                    };
                    arrays.push(KeyArray { axis, original_axis, array });
                    basic.extend(&span);
                    (span.len(), consumes(item))
                }
            };
            (axis, original_axis) = (axis + kept, original_axis + consumed);
        }
        let is_together = advanced.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        let place = advanced.first().filter(|_| is_together).map_or(0, |first| first.1);
        Ok(Located { lens: lens.slice(basic)?, arrays, place })
    }

    /// Turns each mask into positions, along its axes taken as one, and checks the others' range.
    pub fn resolve(self) -> Result<Resolved> {
        let (mut shape, mut merged) = (Shape::from_slice(self.lens.shape()), 0);
        let mut indices = Vec::new();
        for KeyArray { axis, array, .. } in &self.arrays {
            let axis = axis - merged;
            let mut positions = array.clone();
            if array.dtype() == DType::Bool {
                shape.drain(axis + 1..axis + array.ndim());
                shape[axis] = array.len();
                merged += array.ndim() - 1;
                positions = flat_nonzero(array)?;
            }
            indices.push(Indices { axis, positions, may_be_negative: false });
        }
        let shapes = || indices.iter().map(|indices| indices.positions.shape());
        let Ok(block) = broadcast_shapes("index", shapes()) else {
            let shapes: Vec<_> = shapes().collect();
            fail!(
                Index,
                "the index arrays cannot be broadcast together: their shapes are {shapes:?}"
            );
        };
        for (indices, given) in indices.iter_mut().zip(&self.arrays) {
            if given.array.dtype() != DType::Bool && !block.contains(&0) {
                let bounds = Bounds::check(&given.array, given.original_axis, shape[indices.axis])?;
                indices.may_be_negative = bounds.least < 0;
            }
        }
        let lens = self.lens.map(|view| if merged > 0 { view.reshape(&shape) } else { view });
        let resolved = Resolved { lens, indices, block, place: self.place };
        check_shape("index", &resolved.shape())?;
        Ok(resolved)
    }
}

/// `array`, if it can index `shape` from `axis` on. A mask's extent of 0 matches any other, so a
/// mask that has one becomes one of the right shape that selects nothing.
pub fn fitted(array: &Array, shape: &[usize], axis: usize) -> Result<Array> {
    let (dtype, mask) = (array.dtype(), array.shape());
    if dtype.is_integer() || (dtype == DType::Bool && shape[axis..].starts_with(mask)) {
        return Ok(array.clone());
    }
    if dtype != DType::Bool {
        fail!(Index, "an array of indices must hold integers or bools, not {dtype}");
    }
    match shape[axis..].get(..mask.len()) {
        Some(covered) if mask.iter().zip(covered).all(|(&m, &n)| m == n || m == 0) => {
            Ok(Array::splat(Scalar::from_i64(DType::Bool, 0), covered))
        }
        _ => fail!(Index, "a mask of shape {mask:?} does not match {shape:?} from axis {axis} on"),
    }
}

/// Positions along one axis of a view, all in range.
pub struct Indices {
    pub axis: usize,
    pub positions: Array,
    pub may_be_negative: bool,
}

/// A key whose arrays are all positions.
pub struct Resolved {
    pub lens: Lens,
    pub indices: Vec<Indices>,
    /// The shape that the positions broadcast to.
    pub block: Shape,
    /// Where that stands among the [other](Self::others) axes in the result.
    pub place: usize,
}

impl Resolved {
    /// The view's axes that no array indexes.
    pub fn others(&self) -> impl DoubleEndedIterator<Item = usize> {
        let indexed: AxisSet = self.indices.iter().map(|indices| indices.axis).collect();
        (0..self.lens.shape().len()).filter(move |&axis| !indexed.contains(axis))
    }

    /// The shape of what it selects.
    pub fn shape(&self) -> Shape {
        let mut shape: Shape = self.others().map(|axis| self.lens.shape()[axis]).collect();
        shape.insert_from_slice(self.place, &self.block);
        shape
    }

    pub fn read(&self, base: &Lazy) -> Result<Array> {
        let shape = self.shape();
        let mut picks = Picks::from_elem(Pick::Indexed, self.lens.shape().len());
        for (number, axis) in self.others().enumerate() {
            let before = if number < self.place { 0 } else { self.block.len() };
            picks[axis] = Pick::Along((number + before) as u8);
        }
        let after = shape.len() - self.place - self.block.len();
        let aligned =
            self.indices.iter().map(|indices| with_trailing_axes(&indices.positions, after));
        let source = Array { base: base.clone(), lens: self.lens.clone() };
        Ok(gather(&source, &picks, &aligned.collect::<Vec<_>>(), &shape))
    }
}

/// `x` with `count` more axes, of extent 1.
pub fn with_trailing_axes(x: &Array, count: usize) -> Array {
    x.through(x.lens.clone().insert_axes((x.ndim()..x.ndim() + count).collect()))
}

/// [`Lazy::gather`], for `indices` of any integer dtype that broadcast to `shape`.
pub fn gather(source: &Array, picks: &[Pick], indices: &[Array], shape: &[usize]) -> Array {
    if element_count(shape) == 0 {
        let empty = Array::splat(Scalar::from_i64(source.dtype(), 0), shape);
        return Array::whole(empty.base.beside(&source.base));
    }
    let widen = |x: &Array| cast(x.lens.read_broadcast(&x.base, shape), DType::Int64);
    let indices: Vec<Lazy> = indices.iter().map(widen).collect();
    // A conjugate or a part is taken afterwards, or it would be stored for all of the source.
    let elements = source.base.view(&source.lens.view);
    let base = elements.gather(picks, &indices.iter().collect::<Vec<_>>(), shape);
    let mut lens = Lens::whole(&base);
    lens.part = source.lens.part;
    Array { base, lens }
}
