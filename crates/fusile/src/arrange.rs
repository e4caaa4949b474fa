//! Arrays that repeat, mask or overlap the elements of others. None of them copies anything.

use crate::arguments::resolve_axis;
use crate::indexing::bounds::all_positions;
use crate::shape::{check_rank, check_shape, shape_from};
use crate::{Array, Integers, Padding, Result, try_where};
use fusile_ir::{Scalar, Shape};
use std::borrow::Borrow;

impl Array {
    fallible! {
        /// Each matrix with zeros above the diagonal that is `offset` above the main one.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![[1, 2], [3, 4]].tril(0), array![[1, 0], [3, 4]]);
        /// assert_eq!(array![[1, 2], [3, 4]].triu(1), array![[0, 2], [0, 0]]);
        /// ```
        fn tril / try_tril(&self, offset: isize) -> Array =
            triangle("tril", self, |diagonals| diagonals.try_less_equal(offset as i64));
        /// Each matrix with zeros below the diagonal that is `offset` above the main one.
        fn triu / try_triu(&self, offset: isize) -> Array =
            triangle("triu", self, |diagonals| diagonals.try_greater_equal(offset as i64));
        /// The matrix that has this vector on the diagonal that is `offset` above the main one.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![7].diag(1), array![[0, 7], [0, 0]]);
        /// ```
        fn diag / try_diag(&self, offset: isize) -> Array = diagonal_matrix(self, offset);
        /// The Kronecker product: a block `other` for each element, scaled by that element.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![[1], [10]].kron(&array![1, 2]), array![[1, 2], [10, 20]]);
        /// ```
        fn kron / try_kron(&self, other: &Array) -> Array = kronecker(self, other);
        /// The whole array, repeated so many times along each of the last axes.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![1, 2].tile([2, 2]), array![[1, 2, 1, 2], [1, 2, 1, 2]]);
        /// ```
        fn tile / try_tile(&self, repetitions: impl Integers) -> Array =
            shape_from("tile", &repetitions.list()).and_then(|times| tile(self, &times));
        /// A view of every run of `len` elements along `axis`, which says where the run starts.
        /// A new last axis goes along it.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![1, 2, 4].windows(2, 0).sum(-1), array![3i64, 6]);
        /// ```
        fn windows / try_windows(&self, len: usize, axis: isize) -> Array =
            self.lens.clone().windows(len, axis).map(|lens| self.through(lens));
    }
}

fallible! {
    /// For each vector, its elements along its own axis of the grid that they all span. This is
    /// NumPy's `indexing="ij"`.
    ///
    /// ```
    /// use fusile::{array, meshgrid};
    ///
    /// let grid = meshgrid(&[array![1, 2], array![10, 20, 30]]);
    /// assert_eq!(&grid[0] + &grid[1], array![[11, 21, 31], [12, 22, 32]]);
    /// ```
    fn meshgrid / try_meshgrid(vectors: &[impl Borrow<Array>]) -> Vec<Array> = span(vectors);
}

impl crate::view::Lens {
    /// Shows every run of `len` elements along `axis`.
    pub fn windows(mut self, len: usize, axis: isize) -> Result<Self> {
        let shape = self.shape();
        let axis = resolve_axis("windows", axis, shape.len())?;
        if len > shape[axis] {
            fail!(Shape, "windows: {len} elements do not fit along axis {axis} of {shape:?}");
        }
        let mut result: Shape = shape.iter().copied().chain([len]).collect();
        result[axis] = shape[axis] + 1 - len;
        check_shape("windows", &result)?;
        self.broadcast = true;
        Ok(self.map(|view| view.windows(axis, len)))
    }
}

/// `x` where `keeps` accepts the diagonal's number, and zero elsewhere.
fn triangle(
    operation: &str,
    x: &Array,
    keeps: impl FnOnce(Array) -> Result<Array>,
) -> Result<Array> {
    let (rows, columns) = match *x.shape() {
        [] => fail!(Shape, "{operation}: needs at least one axis"),
        [len] => (len, len),
        [.., rows, columns] => (rows, columns),
    };
    let diagonals = all_positions(columns).try_sub(all_positions(rows).try_expand_dims(1)?)?;
    try_where(keeps(diagonals)?, x, Array::splat(Scalar::from_i64(x.dtype(), 0), &[]))
}

fn diagonal_matrix(vector: &Array, offset: isize) -> Result<Array> {
    if vector.ndim() != 1 {
        fail!(Shape, "diag: needs a vector, not the shape {:?}", vector.shape());
    }
    let margins = (offset.max(0).unsigned_abs(), offset.min(0).unsigned_abs());
    let row = vector.try_pad(&[margins], Padding::Constant(false.into()))?;
    triangle("diag", &row, |diagonals| diagonals.try_equal(offset as i64))
}

/// The axes of `a` and `b` are interleaved, so that the product is one broadcast.
fn kronecker(a: &Array, b: &Array) -> Result<Array> {
    let rank = a.ndim().max(b.ndim());
    let padded = |x: &Array| x.try_expand_dims(Vec::from_iter(0..rank - x.ndim()));
    let (a, b) = (padded(a)?, padded(b)?);
    let every_other = |first| Vec::from_iter((first..2 * rank).step_by(2));
    let blocks = a.try_expand_dims(every_other(1))?.try_mul(b.try_expand_dims(every_other(0))?)?;
    let shape: Shape = a.shape().iter().zip(b.shape()).map(|(m, n)| m.saturating_mul(*n)).collect();
    blocks.try_reshape(&shape[..])
}

fn tile(x: &Array, repetitions: &[usize]) -> Result<Array> {
    let rank = x.ndim().max(repetitions.len());
    let added: Shape = (0..rank - x.ndim()).collect();
    let mut tiled = x.try_expand_dims(&added[..])?;
    for (axis, &times) in (rank - repetitions.len()..).zip(repetitions) {
        let (mut apart, mut joined) = (Shape::from(tiled.shape()), Shape::from(tiled.shape()));
        apart.insert(axis, times);
        joined[axis] = joined[axis].saturating_mul(times);
        let repeated = tiled.try_expand_dims(axis)?.try_broadcast_to(&apart[..])?;
        tiled = repeated.try_reshape(&joined[..])?;
    }
    Ok(tiled.copy())
}

fn span(vectors: &[impl Borrow<Array>]) -> Result<Vec<Array>> {
    check_rank("meshgrid", vectors.len())?;
    let shape: Shape = vectors.iter().map(|vector| vector.borrow().len()).collect();
    let spread = |(axis, vector): (usize, &Array)| {
        let mut alone = Shape::from_elem(1, shape.len());
        alone[axis] = shape[axis];
        vector.try_reshape(&alone[..])?.try_broadcast_to(&shape[..])
    };
    vectors.iter().map(Borrow::borrow).enumerate().map(spread).collect()
}
