//! Cholesky's factor, and what LU factors give: solutions, inverses and determinants.

use crate::matrix::{Entry, identity, room, store, take};
use crate::team::{STRIP, Team, by_strips};
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::reborrow::{IntoConst, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use fusile_ir::Failure;

pub fn cholesky_scratch<T: Entry>(n: usize) -> StackReq {
    room::<T>(n, n).and(cholesky_in_place_scratch::<T>(n, Par::Seq, Default::default()))
}

pub fn cholesky<T: Entry>(
    a: MatRef<T>,
    to: &mut [T],
    stack: &mut MemStack,
    team: Team,
) -> Result<(), Failure> {
    let n = a.nrows();
    let (mut factor, stack) = take([n, n], stack, |i, j| lower(a, i, j));
    for (first, width) in panels(n) {
        let (mut corner, _, mut below, rest) =
            factor.view_mut().get_mut(first.., first..).split_at_mut(width, width);
        cholesky_in_place(corner.rb_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NotPositiveDefinite)?;
        let corner = corner.into_const();
        by_strips(team, below.rb_mut().transpose_mut(), |_, rows| {
            solve_lower_triangular_in_place(corner.conjugate(), rows, Par::Seq)
        });
        let below = below.into_const();
        by_strips(team, rest, |left, strip| {
            let right = below.subrows(left, strip.ncols()).adjoint();
            matmul(
                strip.get_mut(left.., ..),
                Accum::Add,
                below.get(left.., ..),
                right,
                T::from(-1.0),
                Par::Seq,
            )
        });
    }
    let factor = factor.view();
    store(to, [n, n], |i, j| lower(factor, i, j));
    Ok(())
}

/// The first column and the width of each panel that is factored on one thread, before all update the rest.
fn panels(n: usize) -> impl Iterator<Item = (usize, usize)> {
    let width = if n < 3 * STRIP { n.max(1) } else { STRIP };
    (0..n).step_by(width).map(move |first| (first, width.min(n - first)))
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
    room::<T>(n, n).and(StackReq::new::<usize>(3 * n)).and(factoring.or(room::<T>(n, sides)))
}

/// Calls `then` with the packed factors of `a`, the row of `a` that each of their rows came from,
/// and how many rows were swapped.
fn with_lu<T: Entry, R>(
    a: MatRef<T>,
    stack: &mut MemStack,
    team: Team,
    then: impl FnOnce(MatRef<T>, &[usize], usize, &mut MemStack) -> R,
) -> R {
    let (n, mut swaps) = (a.nrows(), 0);
    let (mut factors, stack) = take([n, n], stack, |i, j| a[(i, j)]);
    let (mut orders, stack) = stack.make_with(3 * n, |at| at);
    let (rows, spare) = orders.split_at_mut(n);
    for (first, width) in panels(n) {
        let (before, rest) = factors.view_mut().get_mut(first.., ..).split_at_col_mut(first);
        let ((mut panel, after), (order, inverse)) =
            (rest.split_at_col_mut(width), spare[2 * first..].split_at_mut(n - first));
        swaps += lu_in_place(panel.rb_mut(), order, inverse, Par::Seq, stack, Default::default())
            .0
            .transposition_count;

        let moves: Vec<(usize, usize)> =
            order.iter().copied().enumerate().filter(|(to, from)| to != from).collect();
        permute(&mut rows[first..], &moves, &mut Vec::new());
        let swap_rows = |strip: MatMut<T>| {
            let mut moved = Vec::new();
            for column in strip.col_iter_mut() {
                permute(
                    column.try_as_col_major_mut().expect("it is dense").as_slice_mut(),
                    &moves,
                    &mut moved,
                );
            }
        };
        let (corner, below) = panel.into_const().split_at_row(width);
        by_strips(team, before, |_, strip| swap_rows(strip));
        by_strips(team, after, |_, mut strip| {
            swap_rows(strip.rb_mut());
            let (mut top, rest) = strip.split_at_row_mut(width);
            solve_unit_lower_triangular_in_place(corner, top.rb_mut(), Par::Seq);
            matmul(rest, Accum::Add, below, top.into_const(), T::from(-1.0), Par::Seq);
        });
    }
    then(factors.view(), rows, swaps, stack)
}

/// Makes all the `moves`, each to a place and from one, at once.
fn permute<T: Copy>(items: &mut [T], moves: &[(usize, usize)], moved: &mut Vec<T>) {
    moved.extend(moves.iter().map(|&(_, from)| items[from]));
    moves.iter().zip(moved.drain(..)).for_each(|(&(to, _), item)| items[to] = item);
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
    team: Team,
) -> Result<(), Failure> {
    let shape = [a.nrows(), b.unwrap_or(a).ncols()];
    with_lu(a, stack, team, |factors, rows, _, stack| {
        if is_singular(factors) {
            return Err(Failure::Singular);
        }
        let side = |i: usize, j| b.map_or_else(|| identity(rows[i], j), |b| b[(rows[i], j)]);
        let (mut x, _) = take(shape, stack, side);
        by_strips(team, x.view_mut(), |_, mut strip| {
            solve_unit_lower_triangular_in_place(factors, strip.rb_mut(), Par::Seq);
            solve_upper_triangular_in_place(factors, strip, Par::Seq);
        });
        let x = x.view();
        store(to, shape, |i, j| x[(i, j)]);
        Ok(())
    })
}

pub fn determinant<T: Entry>(
    a: MatRef<T>,
    stack: &mut MemStack,
    team: Team,
) -> Option<Determinant<T>> {
    with_lu(a, stack, team, |factors, _, swaps, _| {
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
