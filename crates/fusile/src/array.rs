//! The array that users hold.

use crate::DType;
use crate::view::Lens;
use fusile_ir::{Scalar, View, element_count};
use fusile_runtime::Lazy;

/// An array of any [`DType`], with up to 32 axes, whose elements may not have been computed yet.
///
/// An array is a value: cloning it or taking a view of it copies no elements, and nothing written
/// to one array ever shows in another. To write to part of one, borrow a [`ViewMut`](crate::ViewMut).
///
/// ```
/// use fusile::{array, s};
///
/// let mut a = array![1, 2, 3];
/// let doubled = &a * 2;
/// let head = a.slice(s![..-1]);
/// a.slice_mut(s![1..]).assign(head);
/// assert_eq!(a, array![1, 1, 2]);
/// assert_eq!(doubled, array![2, 4, 6]);
/// ```
///
/// # Operators
///
/// `+ - * / % & | ^ << >>`, their assigning forms, `-` and `!` have NumPy's meaning: `/` of integers
/// gives floats, and `%` has the divisor's sign. Operands are arrays, owned or borrowed, or
/// [numbers](crate::Number). A number on the left is a `bool`, `i64`, `f64` or `Complex`, so that
/// a literal there needs no suffix.
///
/// `==` says whether two arrays have the same shape and equal elements, and so computes them.
/// [`equal`](Self::equal) compares element by element.
#[derive(Clone)]
pub struct Array {
    pub(crate) base: Lazy,
    pub(crate) lens: Lens,
}

/// Identifies an array's contents without reading them: arrays with equal versions have the same
/// elements. A clone keeps its version until one of the two is written to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    base: u64,
    lens: Lens,
}

impl Array {
    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.lens.dtype()
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.lens.shape()
    }

    /// How many axes it has.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// How many elements it has.
    #[inline]
    pub fn len(&self) -> usize {
        element_count(self.shape())
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Its present [`Version`].
    pub fn version(&self) -> Version {
        Version { base: self.base.version(), lens: self.lens.clone() }
    }

    /// The same elements, without the rest of the array that this may be a view of. A small view
    /// keeps a large array's memory in use; once computed, its copy does not.
    pub fn copy(&self) -> Array {
        Array::whole(self.value())
    }

    #[inline]
    pub(crate) fn whole(base: Lazy) -> Array {
        Array { lens: Lens::whole(&base), base }
    }

    /// `value` everywhere in `shape`, which has been checked.
    pub(crate) fn splat(value: Scalar, shape: &[usize]) -> Array {
        Array::whole(Lazy::scalar(value).view(&View::whole(&[]).broadcast(shape)))
    }

    /// The elements that it shows.
    #[inline]
    pub(crate) fn value(&self) -> Lazy {
        self.lens.read(&self.base)
    }
}

impl PartialEq for Array {
    #[track_caller]
    fn eq(&self, other: &Array) -> bool {
        self.shape() == other.shape() && self.equal(other).all(..).item()
    }
}
