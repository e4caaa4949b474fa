//! Eigenvalues and eigenvectors. The vectors are wanted if there is room for them.

use crate::matrix::{Entry, fill, room, scale_of, store, take, zeros};
use crate::orthogonal::{block, multiply_by_q};
use crate::team::Team;
use crate::triangular::{lower, unit};
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::tridiag::tridiag_in_place;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef, Par, c64};
use fusile_ir::Failure;

fn wanted(vectors: bool) -> ComputeEigenvectors {
    if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

pub fn hermitian_scratch<T: Entry>(n: usize, vectors: bool) -> StackReq {
    let work = evd::self_adjoint_evd_scratch::<T>(n, wanted(vectors), Par::Seq, Default::default());
    StackReq::all_of(&[
        room::<T>(n, n),
        room::<T>(block::<T>(n, n), n),
        room::<T>(n, 1),
        room::<T>(n, n * usize::from(vectors)),
        work,
    ])
}

/// `faer` reduces `a` to tridiagonal form and solves that. The `team` then turns the vectors back.
pub fn hermitian<T: Entry>(
    a: MatRef<T>,
    values: &mut [f64],
    vectors: &mut [T],
    stack: &mut MemStack,
    team: Team,
) -> Result<(), Failure> {
    let (n, is_wanted) = (a.nrows(), !vectors.is_empty());
    let Some(last) = n.checked_sub(1) else { return Ok(()) };
    let (shape, scale) = ([n, n * usize::from(is_wanted)], scale_of([n, n], |i, j| lower(a, i, j)));
    let (mut packed, stack) = zeros([n, n], stack);
    fill(team, packed.view_mut(), |i, j| lower(a, i, j) / scale);
    let (mut blocks, stack) = zeros([block::<T>(n, n), last], stack);
    tridiag_in_place(packed.view_mut(), blocks.view_mut(), Par::Seq, stack, Default::default());
    let (middle, below) = (packed.view().diagonal(), packed.view().submatrix(1, 0, last, last));

    let (mut s, stack) = zeros::<T>([n, 1], stack);
    let (mut u, stack) = zeros(shape, stack);
    let (diagonal, columns) =
        (s.view_mut().col_mut(0).as_diagonal_mut(), is_wanted.then(|| u.view_mut()));
    let (beside, params) = (below.diagonal(), Default::default());
    evd::tridiagonal_self_adjoint_evd(middle, beside, diagonal, columns, Par::Seq, stack, params)
        .map_err(|_| Failure::NoConvergence)?;
    if is_wanted {
        let rows = u.view_mut().subrows_mut(1, last);
        multiply_by_q([below, blocks.view()], (rows, false), stack, team);
    }

    let (s, u) = (s.view(), u.view());
    store(values, [n, 1], |i, _| s[(i, 0)].real_part() * scale);
    fill(team, MatMut::from_column_major_slice_mut(vectors, shape[1], n), |j, i| u[(i, j)]);
    Ok(())
}

pub fn general_scratch<T: Entry>(n: usize, vectors: bool) -> StackReq {
    attempt_scratch::<T>(n, vectors).or(attempt_scratch::<c64>(n, vectors))
}

fn attempt_scratch<T: Entry>(n: usize, vectors: bool) -> StackReq {
    StackReq::all_of(&[
        StackReq::new::<f64>(n),
        room::<T>(n, n),
        room::<T>(n, 2),
        room::<T>(n, n * usize::from(vectors)),
        evd::evd_scratch::<T>(n, wanted(false), wanted(vectors), Par::Seq, Default::default()),
    ])
}

pub fn general<T: Entry>(
    a: MatRef<T>,
    values: &mut [c64],
    vectors: &mut [c64],
    stack: &mut MemStack,
) -> Result<(), Failure> {
    let scale = scale_of([a.nrows(); 2], |i, j| a[(i, j)]);
    let entry = |i, j| a[(i, j)] / scale;
    let mut outcome = attempt(entry, true, values, vectors, stack);

    // The vectors can be poor, where `faer` solves a real matrix's 2×2 blocks that are nearly
    // singular, and where balancing magnifies their errors. Then it goes without one, or both.
    for balances in [true, false] {
        if outcome.is_err() || !(vectors.is_empty() || are_accurate(entry, values, vectors)) {
            outcome = attempt::<c64>(|i, j| entry(i, j).into(), balances, values, vectors, stack);
        }
    }
    values.iter_mut().for_each(|value| *value *= scale);
    outcome
}

fn attempt<T: Entry>(
    entry: impl Fn(usize, usize) -> T,
    balances: bool,
    values: &mut [c64],
    vectors: &mut [c64],
    stack: &mut MemStack,
) -> Result<(), Failure> {
    let n = values.len();
    let (mut weights, stack) = stack.make_with(n, |_| 1.0);
    let (mut a, stack) = take([n, n], stack, entry);
    if balances {
        balance(a.view_mut(), &mut weights);
    }
    let outcome = T::eigen(a.view(), values, vectors, stack);
    if outcome.is_err() || values.iter().any(|value| value.is_nan()) {
        return Err(Failure::NoConvergence);
    }
    if vectors.is_empty() {
        return Ok(());
    }
    let mut vectors = MatMut::from_row_major_slice_mut(vectors, n, n);
    (0..n).for_each(|j| normalise(vectors.rb_mut().subcols_mut(j, 1), &weights));
    replace_overflowed(values, vectors)
}

/// Whether `A V = V Λ` to working precision, tried on one mixture of the vectors.
fn are_accurate<T: Entry>(a: impl Fn(usize, usize) -> T, values: &[c64], vectors: &[c64]) -> bool {
    let n = values.len();
    let shares: Vec<c64> = (0..n).map(|j| c64::cis(j as f64)).collect();
    let rows = || vectors.chunks_exact(n).map(|row| row.iter().zip(&shares).map(|(v, x)| v * x));
    let mixture: Vec<c64> = rows().map(Iterator::sum).collect();
    let (mut error, mut size) = (0.0, 0.0);
    for (i, row) in rows().enumerate() {
        let entries = (0..n).map(|j| Into::<c64>::into(a(i, j)));
        let left: c64 = entries.clone().zip(&mixture).map(|(a, x)| a * x).sum();
        let right: c64 = row.zip(values).map(|(x, value)| x * value).sum();
        error += (left - right).norm_sqr();
        size += entries.map(|a| a.norm_sqr()).sum::<f64>();
    }
    error.sqrt() <= 8.0 * n as f64 * f64::EPSILON * size.sqrt()
}

/// In a long chain of equal eigenvalues, each vector is the last one over their difference, and
/// `faer` lets that overflow. The vector of another such eigenvalue is then its limit. The matrix's
/// largest entry is about 1.
fn replace_overflowed(values: &[c64], mut vectors: MatMut<c64>) -> Result<(), Failure> {
    let n = values.len();
    let is_sound = |vectors: &MatMut<c64>, j: usize| (0..n).all(|i| vectors[(i, j)].is_finite());
    for j in 0..n {
        if !is_sound(&vectors, j) {
            let is_equal = |k: usize| (values[k] - values[j]).norm() <= n as f64 * f64::EPSILON;
            let twin = (0..n).find(|&k| is_equal(k) && is_sound(&vectors, k));
            let twin = twin.ok_or(Failure::NoConvergence)?;
            (0..n).for_each(|i| vectors[(i, j)] = vectors[(i, twin)]);
        }
    }
    Ok(())
}

/// Makes `a` into `D⁻¹ A D`, with each row about as large as its column, which keeps a badly scaled
/// matrix's eigenvalues accurate (Parlett and Reinsch). `D` is diagonal, and its `weights` are
/// powers of two.
fn balance<T: Entry>(mut a: MatMut<T>, weights: &mut [f64]) {
    /// Beyond this, a vector's squares would leave the range of floats.
    const MOST: f64 = 1e100;
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (i, weight) in weights.iter_mut().enumerate() {
            let column: f64 = (0..a.nrows()).map(|j| a[(j, i)].extent()).sum();
            let row: f64 = (0..a.nrows()).map(|j| a[(i, j)].extent()).sum();
            let factor = ((row / column).log2() / 2.0).round().exp2();
            let is_better = column * factor + row / factor < 0.95 * (column + row);
            if is_better && (1.0 / MOST..MOST).contains(&(*weight * factor)) {
                (*weight, has_changed) = (*weight * factor, true);
                for j in (0..a.nrows()).filter(|&j| j != i) {
                    (a[(j, i)], a[(i, j)]) = (a[(j, i)] * factor, a[(i, j)] / factor);
                }
            }
        }
    }
}

/// Undoes [`balance`] and, as LAPACK does, makes a vector's length 1 and its largest entry real.
fn normalise(mut vector: MatMut<c64>, weights: &[f64]) {
    let rows = 0..weights.len();
    rows.clone().for_each(|i| vector[(i, 0)] *= weights[i]);
    let size = |i: &usize| vector[(*i, 0)].magnitude();
    let at =
        rows.clone().rev().max_by(|i, j| size(i).total_cmp(&size(j))).expect("it is not empty");
    let largest = size(&at);
    let length = largest * rows.clone().map(|i| (size(&i) / largest).powi(2)).sum::<f64>().sqrt();
    let turn = unit(vector[(at, 0)]).conj();
    rows.for_each(|i| vector[(i, 0)] = vector[(i, 0)] * turn / length);
    vector[(at, 0)].im = 0.0;
}

/// `faer` has one general eigensolver for real matrices, and another for complex ones.
pub trait Eigen: Sized {
    /// The vectors are columns of a row-major matrix, and may have any length.
    fn eigen(
        a: MatRef<Self>,
        values: &mut [c64],
        vectors: &mut [c64],
        stack: &mut MemStack,
    ) -> Result<(), evd::EvdError>;
}

impl Eigen for f64 {
    fn eigen(
        a: MatRef<f64>,
        values: &mut [c64],
        vectors: &mut [c64],
        stack: &mut MemStack,
    ) -> Result<(), evd::EvdError> {
        let (n, is_wanted) = (a.nrows(), !vectors.is_empty());
        let shape = [n, n * usize::from(is_wanted)];
        let (mut s, stack) = zeros([n, 2], stack);
        let (mut u, stack) = zeros(shape, stack);
        let (re, im) = s.view_mut().two_cols_mut(0, 1);
        let (re, im, columns) =
            (re.as_diagonal_mut(), im.as_diagonal_mut(), is_wanted.then(|| u.view_mut()));
        evd::evd_real(a, re, im, None, columns, Par::Seq, stack, Default::default())?;

        // A conjugate pair shares two columns: its vectors' real part, and the first's imaginary part.
        let (s, u, mut j) = (s.view(), u.view(), 0);
        while j < n {
            let is_pair = s[(j, 1)] != 0.0;
            values[j] = c64::new(s[(j, 0)], s[(j, 1)].abs());
            if is_pair {
                values[j + 1] = values[j].conj();
            }
            for (i, row) in vectors.chunks_exact_mut(n).enumerate() {
                row[j] = u[(i, j)].into();
                if is_pair {
                    row[j].im = u[(i, j + 1)] * s[(j, 1)].signum();
                    row[j + 1] = row[j].conj();
                }
            }
            j += 1 + usize::from(is_pair);
        }
        Ok(())
    }
}

impl Eigen for c64 {
    fn eigen(
        a: MatRef<c64>,
        values: &mut [c64],
        vectors: &mut [c64],
        stack: &mut MemStack,
    ) -> Result<(), evd::EvdError> {
        let (n, is_wanted) = (a.nrows(), !vectors.is_empty());
        let shape = [n, n * usize::from(is_wanted)];
        let (mut s, stack) = zeros([n, 1], stack);
        let (mut u, stack) = zeros(shape, stack);
        let (diagonal, columns) =
            (s.view_mut().col_mut(0).as_diagonal_mut(), is_wanted.then(|| u.view_mut()));
        evd::evd_cplx(a, diagonal, None, columns, Par::Seq, stack, Default::default())?;

        let (s, u) = (s.view(), u.view());
        store(values, [n, 1], |i, _| s[(i, 0)]);
        store(vectors, shape, |i, j| u[(i, j)]);
        Ok(())
    }
}
