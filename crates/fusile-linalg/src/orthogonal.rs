//! QR and singular value decompositions.
//!
//! `faer`'s own QR skips a column whose remainder is under `16 m ε` of its norm, which for a tall
//! matrix loses digits that LAPACK keeps. So the loop over its reflections is here, and a tall
//! matrix is reduced by it before `faer` finds the singular values.

use crate::matrix::{Entry, fill, identity, room, scale_of, store, take, zeros};
use crate::team::{STRIP, Team, by_strips};
use crate::triangular::unit;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::householder::{
    apply_block_householder_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_q,
    apply_block_householder_transpose_on_the_left_in_place_with_conj as reflect,
    make_householder_in_place, upgrade_householder_factor,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef, Par};
use fusile_ir::{Basis, Failure};

/// How many reflections are applied at once.
pub fn block<T: Entry>(m: usize, n: usize) -> usize {
    recommended_block_size::<T>(m, n).clamp(1, 32)
}

/// Leaves `R` in the upper triangle of `a` and the reflections below it, and their blocks' triangular
/// factors side by side in `blocks`.
fn factor<T: Entry>(mut a: MatMut<T>, mut blocks: MatMut<T>, stack: &mut MemStack, team: Team) {
    let k = blocks.ncols();
    for first in (0..k).step_by(blocks.nrows()) {
        let width = blocks.nrows().min(k - first);
        let (mut panel, rest) = a.rb_mut().get_mut(first.., first..).split_at_col_mut(width);
        let mut block = blocks.rb_mut().submatrix_mut(0, first, width, width);
        for j in 0..width {
            let (mut column, later) = panel.rb_mut().get_mut(j.., j..).split_at_col_mut(1);
            let (mut head, tail) = column.rb_mut().col_mut(0).split_at_row_mut(1);
            block[(j, j)] = T::from(make_householder_in_place(&mut head[0], tail).tau);
            let tau = block.rb().submatrix(j, j, 1, 1);
            reflect(column.rb(), tau, Conj::Yes, later, Par::Seq, stack);
        }
        upgrade_householder_factor(block.rb_mut(), panel.rb(), width, 1, Par::Seq);
        let (panel, block) = (panel.rb(), block.rb());
        reflect_strips(team, rest, width, stack, |_, strip, stack| {
            reflect(panel, block, Conj::Yes, strip, Par::Seq, stack)
        });
    }
}

/// Has `apply` reflect each strip of `matrix`, given its first column, by blocks of so many reflections.
fn reflect_strips<T: Entry>(
    team: Team,
    matrix: MatMut<T>,
    block: usize,
    stack: &mut MemStack,
    apply: impl Fn(usize, MatMut<T>, &mut MemStack) + Sync,
) {
    if matrix.ncols() <= STRIP {
        return apply(0, matrix, stack);
    }
    let scratch = reflect_scratch::<T>(matrix.nrows(), block, STRIP);
    by_strips(team, matrix, |left, strip| {
        apply(left, strip, MemStack::new(&mut MemBuffer::new(scratch)))
    });
}

/// Multiplies `matrix` by the `Q` in `packed` and `blocks`, as [`factor`] leaves it. If it `is_diagonal`, no
/// reflection changes the columns before its own.
pub fn multiply_by_q<T: Entry>(
    [packed, blocks]: [MatRef<T>; 2],
    (matrix, is_diagonal): (MatMut<T>, bool),
    stack: &mut MemStack,
    team: Team,
) {
    reflect_strips(team, matrix, blocks.nrows(), stack, |left, strip, stack| {
        let end = (left + strip.ncols()).next_multiple_of(blocks.nrows());
        let count = if is_diagonal { end.min(blocks.ncols()) } else { blocks.ncols() };
        apply_q(
            packed.subcols(0, count),
            blocks.subcols(0, count),
            Conj::No,
            strip,
            Par::Seq,
            stack,
        )
    });
}

/// The room to factor a matrix, and then to multiply one of `columns` by its `Q`.
fn factor_scratch<T: Entry>(m: usize, n: usize, columns: usize) -> StackReq {
    let block = block::<T>(m, n);
    let held = [room::<T>(m, n), room::<T>(block, m.min(n)), room::<T>(m, columns)];
    StackReq::all_of(&held).and(reflect_scratch::<T>(m, block, n.max(columns)))
}

pub fn qr_scratch<T: Entry>(m: usize, n: usize, basis: Basis) -> StackReq {
    factor_scratch::<T>(m, n, basis.len(m, m.min(n)))
}

pub fn qr<T: Entry>(
    a: MatRef<T>,
    basis: Basis,
    r: &mut [T],
    q: &mut [T],
    stack: &mut MemStack,
    team: Team,
) {
    let ((m, n), zero) = (a.shape(), T::from(0.0));
    let (k, scale) = (m.min(n), scale_of([m, n], |i, j| a[(i, j)]));
    let (mut packed, stack) = zeros([m, n], stack);
    fill(team, packed.view_mut(), |i, j| a[(i, j)] / scale);
    let (mut blocks, stack) = zeros([block::<T>(m, n), k], stack);
    factor(packed.view_mut(), blocks.view_mut(), stack, team);

    // As in LAPACK, the diagonal of `R` is real. Its phases move to `Q`.
    let (packed, vectors) = (packed.view(), basis.len(m, k));
    let phase = |i: usize| match (!T::IS_REAL && i < k).then(|| packed[(i, i)]) {
        Some(x) if x != zero => unit(x) * x.real_part().signum(),
        _ => T::from(1.0),
    };
    fill(team, MatMut::from_column_major_slice_mut(r, n, vectors.max(k)), |j, i| match i.cmp(&j) {
        std::cmp::Ordering::Less => packed[(i, j)] * phase(i).conjugate() * scale,
        std::cmp::Ordering::Equal => {
            T::from(packed[(i, i)].magnitude().copysign(packed[(i, i)].real_part()) * scale)
        }
        std::cmp::Ordering::Greater => zero,
    });

    let (mut columns, stack) = zeros([m, vectors], stack);
    (0..vectors).for_each(|i| columns.view_mut()[(i, i)] = phase(i));
    multiply_by_q([packed.subcols(0, k), blocks.view()], (columns.view_mut(), true), stack, team);
    let columns = columns.view();
    fill(team, MatMut::from_column_major_slice_mut(q, vectors, m), |j, i| columns[(i, j)]);
}

/// Whether a matrix with no more columns than rows is first reduced to its `R`.
fn is_tall(m: usize, n: usize) -> bool {
    2 * m > 3 * n
}

pub fn svd_scratch<T: Entry>(m: usize, n: usize, basis: Basis) -> StackReq {
    let (m, n) = (m.max(n), m.min(n));
    let vectors =
        if basis == Basis::None { ComputeSvdVectors::No } else { ComputeSvdVectors::Full };
    let rows = if is_tall(m, n) { n } else { m };
    StackReq::all_of(&[
        factor_scratch::<T>(m, n, basis.len(m, n)),
        room::<T>(n, 1),
        room::<T>(n, basis.len(n, n)),
        room::<T>(n, n),
        svd::svd_scratch::<T>(rows, n, vectors, vectors, Par::Seq, Default::default()),
    ])
}

pub fn svd<T: Entry>(
    a: MatRef<T>,
    basis: Basis,
    values: &mut [f64],
    u: &mut [T],
    vh: &mut [T],
    stack: &mut MemStack,
    team: Team,
) -> Result<(), Failure> {
    // If `Aᵀ = L S Rᴴ`, then `A = conj(R) S Lᵀ`.
    let is_wide = a.nrows() < a.ncols();
    let a = if is_wide { a.transpose() } else { a };
    let (m, n) = a.shape();
    let ([lefts, rights], scale) =
        ([m, n].map(|x| basis.len(x, n)), scale_of([m, n], |i, j| a[(i, j)]));

    let (mut a, stack) = take([m, n], stack, |i, j| a[(i, j)] / scale);
    let (mut s, stack) = zeros::<T>([n, 1], stack);
    let (mut left, stack) = take([m, lefts], stack, identity);
    let (mut right, stack) = zeros([n, rights], stack);
    let mut decompose = |a: MatRef<T>, left: MatMut<T>, stack: &mut MemStack| {
        let (u, v) = (basis != Basis::None).then(|| (left, right.view_mut())).unzip();
        let s = s.view_mut().col_mut(0).as_diagonal_mut();
        svd::svd(a, s, u, v, Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NoConvergence)
    };
    if is_tall(m, n) {
        let (mut blocks, stack) = zeros([block::<T>(m, n), n], stack);
        factor(a.view_mut(), blocks.view_mut(), stack, team);
        let a = a.view();
        let (r, stack) = take([n, n], stack, |i, j| if i <= j { a[(i, j)] } else { T::from(0.0) });
        decompose(r.view(), left.view_mut().submatrix_mut(0, 0, n, rights), stack)?;
        multiply_by_q([a, blocks.view()], (left.view_mut(), false), stack, team);
    } else {
        decompose(a.view(), left.view_mut(), stack)?;
    }

    let (s, left, right) = (s.view(), left.view(), right.view());
    store(values, [n, 1], |i, _| s[(i, 0)].real_part().abs() * scale);
    if is_wide {
        store(u, [n, rights], |i, j| right[(i, j)].conjugate());
        store(vh, [lefts, m], |i, j| left[(j, i)]);
    } else {
        store(u, [m, lefts], |i, j| left[(i, j)]);
        store(vh, [rights, n], |i, j| right[(j, i)].conjugate());
    }
    Ok(())
}
