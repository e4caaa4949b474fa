//! Cholesky's factor, and what LU factors give: solutions, inverses and determinants.

use crate::matrix::{Entry, entries, fill, room, zeros};
use crate::team::{STRIP, Team, by_strips, share, strips};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use fusile_ir::Failure;
use std::sync::OnceLock;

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
    let ((mut factor, stack), panel) = (zeros([n, n], stack), panel_width(n));
    fill(team, factor.view_mut(), |i, j| lower(a, i, j));
    for first in (0..n).step_by(panel) {
        let width = panel.min(n - first);
        let (mut corner, _, mut below, rest) =
            factor.view_mut().get_mut(first.., first..).split_at_mut(width, width);
        cholesky_in_place(corner.rb_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NotPositiveDefinite)?;
        let corner = corner.into_const();
        by_strips(team, below.rb_mut().transpose_mut(), |_, rows| {
            solve_lower_triangular_in_place(corner.conjugate(), rows, Par::Seq)
        });
        let below = below.into_const();
        share(team, strips(rest, panel.min(STRIP)), |left, strip| {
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
    fill(team, MatMut::from_column_major_slice_mut(to, n, n), |j, i| lower(factor, i, j));
    Ok(())
}

/// How many columns are factored on one thread, before all update the rest. Wider panels make faster
/// products, but keep the other threads waiting for longer.
fn panel_width(n: usize) -> usize {
    const GRAIN: usize = STRIP / 2;
    if n < 5 * GRAIN { n.max(1) } else { (n / 24).next_multiple_of(GRAIN).min(4 * GRAIN) }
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
    room::<T>(n, n).and(room::<T>(n, sides))
}

/// How the rows of a panel were exchanged.
struct Pivots {
    /// Each row that moved: where to, and where from.
    moves: Vec<(usize, usize)>,
    swaps: usize,
}

impl Pivots {
    /// Factors `panel`.
    fn of<T: Entry>(panel: MatMut<T>) -> Pivots {
        let ((m, n), params) = (panel.shape(), Default::default());
        let mut scratch = MemBuffer::new(lu_in_place_scratch::<usize, T>(m, n, Par::Seq, params));
        let (mut orders, stack) = (vec![0; 2 * m], MemStack::new(&mut scratch));
        let (order, inverse) = orders.split_at_mut(m);
        let swaps =
            lu_in_place(panel, order, inverse, Par::Seq, stack, params).0.transposition_count;
        orders.truncate(m);
        Pivots {
            moves: orders.into_iter().enumerate().filter(|(to, from)| to != from).collect(),
            swaps,
        }
    }

    /// Exchanges `items` likewise. Copying them all to `old` brings them into cache faster than picking would.
    fn apply<T: Copy>(&self, items: &mut [T], old: &mut Vec<T>) {
        if !self.moves.is_empty() {
            old.clear();
            old.extend_from_slice(items);
            self.moves.iter().for_each(|&(to, from)| items[to] = old[from]);
        }
    }
}

/// Factors `matrix` in place. Returns the row that each row of the factors came from, and how many were swapped.
///
/// Whichever thread updates the next panel goes on to factor it, while the others update the rest.
fn factor_lu<T: Entry>(mut matrix: MatMut<T>, team: Team) -> (Vec<usize>, usize) {
    let (n, width) = (matrix.nrows(), panel_width(matrix.nrows()));
    let mut pivots = vec![Pivots::of(matrix.rb_mut().subcols_mut(0, width.min(n)))];
    for first in (0..n.saturating_sub(width)).step_by(width) {
        let (panel, after) = matrix.rb_mut().get_mut(first.., first..).split_at_col_mut(width);
        let ((corner, below), next) = (panel.into_const().split_at_row(width), OnceLock::new());
        share(team, strips(after, width), |left, mut strip| {
            let (exchanges, mut old) = (&pivots[first / width], Vec::new());
            strip
                .rb_mut()
                .col_iter_mut()
                .for_each(|column| exchanges.apply(entries(column), &mut old));
            let (mut top, mut rest) = strip.split_at_row_mut(width);
            solve_unit_lower_triangular_in_place(corner, top.rb_mut(), Par::Seq);
            matmul(rest.rb_mut(), Accum::Add, below, top.rb(), T::from(-1.0), Par::Seq);
            if left == 0 {
                next.get_or_init(|| Pivots::of(rest));
            }
        });
        pivots.extend(next.into_inner());
    }

    let exchange_from = |panel: usize| pivots.iter().zip((0..n).step_by(width)).skip(panel);
    by_strips(team, matrix, |left, strip| {
        let mut old = Vec::new();
        for (j, column) in (left..).zip(strip.col_iter_mut().map(entries)) {
            exchange_from(j / width + 1)
                .for_each(|(x, first)| x.apply(&mut column[first..], &mut old));
        }
    });
    let (mut rows, mut old) = (Vec::from_iter(0..n), Vec::new());
    exchange_from(0).for_each(|(x, first)| x.apply(&mut rows[first..], &mut old));
    (rows, pivots.iter().map(|x| x.swaps).sum())
}

/// Calls `then` with the packed factors of `a`, the row of `a` that each of their rows came from,
/// and how many rows were swapped.
fn with_lu<T: Entry, R>(
    a: MatRef<T>,
    stack: &mut MemStack,
    team: Team,
    then: impl FnOnce(MatRef<T>, &[usize], usize, &mut MemStack) -> R,
) -> R {
    let (mut factors, stack) = zeros([a.nrows(); 2], stack);
    fill(team, factors.view_mut(), |i, j| a[(i, j)]);
    let (rows, swaps) = factor_lu(factors.view_mut(), team);
    then(factors.view(), &rows, swaps, stack)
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
        let (mut x, _) = zeros(shape, stack);
        // The identity's columns are taken in the order that leaves zeros above its diagonal.
        let mut columns = Vec::from_iter(0..shape[1]);
        match b {
            Some(b) => fill(team, x.view_mut(), |i, j| b[(rows[i], j)]),
            None => rows
                .iter()
                .enumerate()
                .for_each(|(i, &row)| (columns[row], x.view_mut()[(i, i)]) = (i, T::from(1.0))),
        }
        by_strips(team, x.view_mut(), |left, mut strip| {
            let top = if b.is_some() { 0 } else { left };
            let (lower, nonzero) = (factors.get(top.., top..), strip.rb_mut().get_mut(top.., ..));
            solve_unit_lower_triangular_in_place(lower, nonzero, Par::Seq);
            solve_upper_triangular_in_place(factors, strip, Par::Seq);
        });
        let (x, to) = (x.view(), MatMut::from_column_major_slice_mut(to, shape[1], shape[0]));
        fill(team, to, |j, i| x[(i, columns[j])]);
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
