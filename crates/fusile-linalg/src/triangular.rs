//! Cholesky's factor, and what LU factors give: solutions, inverses and determinants.

use crate::matrix::{Entry, identity, room, store, take};
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_unit_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{MatRef, Par};
use fusile_ir::Failure;

pub fn cholesky_scratch<T: Entry>(n: usize) -> StackReq {
    room::<T>(n, n).and(cholesky_in_place_scratch::<T>(n, Par::Seq, Default::default()))
}

pub fn cholesky<T: Entry>(a: MatRef<T>, to: &mut [T], stack: &mut MemStack) -> Result<(), Failure> {
    let shape = [a.nrows(); 2];
    let (mut factor, stack) = take(shape, stack, |i, j| lower(a, i, j));
    cholesky_in_place(factor.view_mut(), Default::default(), Par::Seq, stack, Default::default())
        .map_err(|_| Failure::NotPositiveDefinite)?;
    let factor = factor.view();
    store(to, shape, |i, j| lower(factor, i, j));
    Ok(())
}

/// An entry of the lower triangle of `a`, whose diagonal is taken to be real.
pub fn lower<T: Entry>(a: MatRef<T>, i: usize, j: usize) -> T {
    match i.cmp(&j) {
        std::cmp::Ordering::Less => T::from(0.0),
        std::cmp::Ordering::Equal => T::from(a[(i, j)].real_part()),
        std::cmp::Ordering::Greater => a[(i, j)],
    }
}

pub fn lu_scratch<T: Entry>(n: usize, sides: usize) -> StackReq {
    let factoring = lu_in_place_scratch::<usize, T>(n, n, Par::Seq, Default::default());
    room::<T>(n, n).and(StackReq::new::<usize>(2 * n)).and(factoring.or(room::<T>(n, sides)))
}

/// Calls `then` with the packed factors of `a`, the row of `a` that each of their rows came from,
/// and how many rows were swapped.
fn with_lu<T: Entry, R>(
    a: MatRef<T>,
    stack: &mut MemStack,
    then: impl FnOnce(MatRef<T>, &[usize], usize, &mut MemStack) -> R,
) -> R {
    let n = a.nrows();
    let (mut factors, stack) = take([n, n], stack, |i, j| a[(i, j)]);
    let (mut orders, stack) = stack.make_with(2 * n, |_| 0usize);
    let (rows, inverse) = orders.split_at_mut(n);
    let (info, _) =
        lu_in_place(factors.view_mut(), rows, inverse, Par::Seq, stack, Default::default());
    then(factors.view(), rows, info.transposition_count, stack)
}

fn is_singular<T: Entry>(factors: MatRef<T>) -> bool {
    (0..factors.nrows()).any(|i| factors[(i, i)] == T::from(0.0))
}

/// Solves for `b`, or else for the identity.
pub fn solve<T: Entry>(
    a: MatRef<T>,
    b: Option<MatRef<T>>,
    to: &mut [T],
    stack: &mut MemStack,
) -> Result<(), Failure> {
    let shape = [a.nrows(), b.unwrap_or(a).ncols()];
    with_lu(a, stack, |factors, rows, _, stack| {
        if is_singular(factors) {
            return Err(Failure::Singular);
        }
        let side = |i: usize, j| b.map_or_else(|| identity(rows[i], j), |b| b[(rows[i], j)]);
        let (mut x, _) = take(shape, stack, side);
        solve_unit_lower_triangular_in_place(factors, x.view_mut(), Par::Seq);
        solve_upper_triangular_in_place(factors, x.view_mut(), Par::Seq);
        let x = x.view();
        store(to, shape, |i, j| x[(i, j)]);
        Ok(())
    })
}

pub fn determinant<T: Entry>(a: MatRef<T>, stack: &mut MemStack) -> Option<Determinant<T>> {
    with_lu(a, stack, |factors, _, swaps, _| {
        let pivots = (0..factors.nrows()).map(|i| factors[(i, i)]);
        (!is_singular(factors)).then(|| from_pivots(pivots, swaps))
    })
}

/// A determinant, its sign, and the logarithm of its magnitude.
pub type Determinant<T> = (T, T, f64);

/// That of a matrix with these `pivots`, none of them zero.
pub fn from_pivots<T: Entry>(
    pivots: impl Iterator<Item = T> + Clone,
    swaps: usize,
) -> Determinant<T> {
    let parity = T::from(if swaps.is_multiple_of(2) { 1.0 } else { -1.0 });
    let sign = pivots.clone().fold(parity, |sign, pivot| sign * unit(pivot));
    // The product is the more accurate, unless it leaves the normal range on its way.
    let product = pivots.clone().try_fold(1.0, |product: f64, pivot| {
        Some(product * pivot.magnitude()).filter(|product| product.is_normal())
    });
    let logarithm = product.map_or_else(|| pivots.map(|x| x.magnitude().ln()).sum(), f64::ln);
    (sign * product.unwrap_or_else(|| logarithm.exp()), sign, logarithm)
}

/// `x / |x|`, also for a real infinity.
pub fn unit<T: Entry>(x: T) -> T {
    if T::IS_REAL { T::from(x.real_part().signum()) } else { x / x.magnitude() }
}
