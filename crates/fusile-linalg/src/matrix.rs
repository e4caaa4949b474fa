//! Entries, and moving matrices between the caller's rows and `faer`'s columns.

use crate::team::{Team, by_strips};
use bytemuck::Pod;
use faer::dyn_stack::{MemStack, StackReq};
use faer::reborrow::ReborrowMut;
use faer::traits::ComplexField;
use faer::{ColMut, MatMut, MatRef, c64};
use std::ops::{Div, Mul};

/// `f64` or `c64`.
pub trait Entry:
    ComplexField<Real = f64>
    + crate::eigen::Eigen
    + Pod
    + From<f64>
    + Into<c64>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    fn magnitude(self) -> f64;

    fn conjugate(self) -> Self;

    /// The greater of its parts' magnitudes, which is cheap and cannot overflow.
    fn extent(self) -> f64 {
        let c64 { re, im } = self.into();
        re.abs().max(im.abs())
    }

    fn real_part(self) -> f64 {
        self.into().re
    }
}

impl Entry for f64 {
    fn magnitude(self) -> f64 {
        self.abs()
    }

    fn conjugate(self) -> f64 {
        self
    }
}

impl Entry for c64 {
    fn magnitude(self) -> f64 {
        self.norm()
    }

    fn conjugate(self) -> c64 {
        self.conj()
    }
}

/// Entries from one column to the next. Columns that are a multiple of 1 KiB apart would share a
/// few cache sets.
fn stride(rows: usize) -> usize {
    match rows.next_multiple_of(8) {
        _ if rows < 32 => rows,
        padded if padded % 128 == 0 => padded + 8,
        padded => padded,
    }
}

/// The widest vector. Sums are cut at its multiples, so they must not move from call to call.
const ALIGNMENT: usize = 64;

/// The room for one matrix from [`take`].
pub fn room<T: Entry>(rows: usize, columns: usize) -> StackReq {
    StackReq::new_aligned::<T>(stride(rows).saturating_mul(columns), ALIGNMENT)
}

/// A column-major matrix of `entry(row, column)`, and what is left of `stack`.
pub fn take<T: Entry>(
    [rows, columns]: [usize; 2],
    stack: &mut MemStack,
    entry: impl Fn(usize, usize) -> T,
) -> (Scratch<'_, T>, &mut MemStack) {
    let ((mut matrix, rest), stride) = (zeros([rows, columns], stack), stride(rows));
    in_bands([rows, columns], |i, j| matrix.entries[j * stride + i] = entry(i, j));
    (matrix, rest)
}

/// [`take`], of zeros.
pub fn zeros<T: Entry>(shape: [usize; 2], stack: &mut MemStack) -> (Scratch<'_, T>, &mut MemStack) {
    let [rows, columns] = shape;
    let (entries, rest) =
        stack.make_aligned_with(stride(rows) * columns, ALIGNMENT, |_| T::from(0.0));
    (Scratch { entries, rows, columns }, rest)
}

/// An entry of the identity.
pub fn identity<T: Entry>(i: usize, j: usize) -> T {
    T::from(f64::from(i == j))
}

/// Fills a row-major matrix with `entry(row, column)`.
pub fn store<T>(to: &mut [T], shape: [usize; 2], entry: impl Fn(usize, usize) -> T) {
    in_bands(shape, |i, j| to[i * shape[1] + j] = entry(i, j));
}

/// Has `team` set each entry of a column-major `matrix` to `entry(row, column)`, which may read across its own rows.
pub fn fill<T: Entry>(team: Team, matrix: MatMut<T>, entry: impl Fn(usize, usize) -> T + Sync) {
    const BAND: usize = 64;
    by_strips(team, matrix, |first, mut strip| {
        for top in (0..strip.nrows()).step_by(BAND) {
            for (j, column) in (first..).zip(strip.rb_mut().col_iter_mut()) {
                let band = (top..).zip(entries(column)[top..].iter_mut().take(BAND));
                band.for_each(|(i, place)| *place = entry(i, j));
            }
        }
    });
}

/// The entries of a column of a column-major matrix.
pub fn entries<T>(column: ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("it is dense").as_slice_mut()
}

/// Visits every position, in an order that suits both rows and columns.
fn in_bands([rows, columns]: [usize; 2], mut visit: impl FnMut(usize, usize)) {
    const BAND: usize = 16;
    for top in (0..rows).step_by(BAND) {
        for j in 0..columns {
            (top..rows.min(top + BAND)).for_each(|i| visit(i, j));
        }
    }
}

/// A matrix in scratch memory.
pub struct Scratch<'a, T> {
    entries: faer::dyn_stack::DynArray<'a, T>,
    rows: usize,
    columns: usize,
}

impl<T> Scratch<'_, T> {
    pub fn view(&self) -> MatRef<'_, T> {
        let Scratch { entries, rows, columns } = self;
        MatRef::from_column_major_slice_with_stride(entries, *rows, *columns, stride(*rows))
    }

    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let Scratch { entries, rows, columns } = self;
        MatMut::from_column_major_slice_with_stride_mut(entries, *rows, *columns, stride(*rows))
    }
}

/// The power of two that is next below the largest entry. Dividing by it is exact, and keeps
/// squares from overflowing or vanishing.
pub fn scale_of<T: Entry>(shape: [usize; 2], entry: impl Fn(usize, usize) -> T) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let mut largest = 0f64;
    in_bands(shape, |i, j| largest = largest.max(entry(i, j).extent()));
    f64::from_bits(largest.to_bits() & EXPONENT).clamp(f64::MIN_POSITIVE, f64::MAX)
}
