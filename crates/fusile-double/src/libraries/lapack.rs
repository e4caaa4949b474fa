//! LAPACK's routines, unblocked, on a column-major matrix in the device's memory. Each returns its `info`.

use super::Elements;
use fusile_ir::{Basis, DType, Decomposition};
use fusile_linalg::Problem;
use num_complex::Complex64;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub elements: Elements,
    pub rows: usize,
    pub columns: usize,
    leading: usize,
}

impl Matrix {
    pub fn new(start: usize, dtype: DType, [rows, columns, leading]: [usize; 3]) -> Matrix {
        let len = if columns == 0 { 0 } else { (columns - 1) * leading + rows };
        Matrix { elements: Elements { start, dtype, len }, rows, columns, leading }
    }

    fn get(self, row: usize, column: usize) -> Complex64 {
        self.elements.get(row + column * self.leading)
    }

    fn set(self, row: usize, column: usize, value: Complex64) {
        self.elements.set(row + column * self.leading, value);
    }

    fn swap_rows(self, [one, other]: [usize; 2]) {
        for column in 0..self.columns {
            let kept = self.get(one, column);
            self.set(one, column, self.get(other, column));
            self.set(other, column, kept);
        }
    }

    /// Takes `factor` times the row `from` off the row `to`, starting at the `first` column.
    fn eliminate(self, [to, from]: [usize; 2], factor: Complex64, first: usize) {
        (first..self.columns)
            .for_each(|j| self.set(to, j, self.get(to, j) - factor * self.get(from, j)));
    }

    /// Applies `I - tau v vᴴ` to the later columns, where `v` is one and then what is below the diagonal of column `k`.
    fn reflect(self, k: usize, tau: Complex64) {
        let v = |i| if i == k { Complex64::ONE } else { self.get(i, k) };
        for j in k + 1..self.columns {
            let dot: Complex64 = (k..self.rows).map(|i| v(i).conj() * self.get(i, j)).sum();
            (k..self.rows).for_each(|i| self.set(i, j, self.get(i, j) - tau * v(i) * dot));
        }
    }
}

pub fn lu(a: Matrix, pivots: Elements) -> usize {
    let mut info = 0;
    for k in 0..pivots.len {
        let row = (k..a.rows)
            .rev()
            .max_by(|&i, &j| a.get(i, k).l1_norm().total_cmp(&a.get(j, k).l1_norm()))
            .unwrap();
        pivots.set(k, (row as f64 + 1.0).into());
        a.swap_rows([k, row]);
        if a.get(k, k) == Complex64::ZERO {
            info = if info == 0 { k + 1 } else { info };
            continue;
        }
        for i in k + 1..a.rows {
            a.set(i, k, a.get(i, k).fdiv(a.get(k, k)));
            a.eliminate([i, k], a.get(i, k), k + 1);
        }
    }
    info
}

pub fn solve(lu: Matrix, pivots: Elements, b: Matrix) -> usize {
    let n = lu.rows;
    (0..n).for_each(|k| b.swap_rows([k, pivots.get(k).re as usize - 1]));
    (0..n).for_each(|k| (k + 1..n).for_each(|i| b.eliminate([i, k], lu.get(i, k), 0)));
    for k in (0..n).rev() {
        (0..b.columns).for_each(|j| b.set(k, j, b.get(k, j).fdiv(lu.get(k, k))));
        (0..k).for_each(|i| b.eliminate([i, k], lu.get(i, k), 0));
    }
    0
}

pub fn cholesky(a: Matrix) -> usize {
    for j in 0..a.columns {
        let left =
            |i| a.get(i, j) - (0..j).map(|k| a.get(i, k) * a.get(j, k).conj()).sum::<Complex64>();
        let square = left(j).re;
        if square <= 0.0 {
            return j + 1;
        }
        (j + 1..a.rows).for_each(|i| a.set(i, j, left(i) / square.sqrt()));
        a.set(j, j, square.sqrt().into());
    }
    0
}

pub fn qr(a: Matrix, taus: Elements) -> usize {
    for k in 0..taus.len {
        let (alpha, below) =
            (a.get(k, k), (k + 1..a.rows).fold(0.0, |norm, i| a.get(i, k).norm().hypot(norm)));
        let is_done = below == 0.0 && alpha.im == 0.0;
        let beta = -alpha.norm().hypot(below).copysign(alpha.re);
        taus.set(k, if is_done { Complex64::ZERO } else { (beta - alpha) / beta });
        if !is_done {
            (k + 1..a.rows).for_each(|i| a.set(i, k, a.get(i, k).fdiv(alpha - beta)));
            a.set(k, k, beta.into());
            a.reflect(k, taus.get(k).conj());
        }
    }
    0
}

/// Replaces the reflections that [`qr`] left with the first columns of their product.
pub fn basis(a: Matrix, taus: Elements) -> usize {
    for k in (0..a.columns).rev() {
        let tau = if k < taus.len { taus.get(k) } else { Complex64::ZERO };
        if k >= taus.len {
            (0..a.rows).for_each(|i| a.set(i, k, Complex64::ZERO));
        }
        a.reflect(k, tau);
        let entry = |i| {
            if i == k {
                1.0 - tau
            } else if i > k {
                -tau * a.get(i, k)
            } else {
                Complex64::ZERO
            }
        };
        (0..a.rows).for_each(|i| a.set(i, k, entry(i)));
    }
    0
}

pub fn eigh(a: Matrix, values: Matrix, vectors: bool) -> usize {
    decompose(Decomposition::Eigh { vectors }, a, &[values, a][..1 + usize::from(vectors)])
}

pub fn svd(a: Matrix, basis: Basis, factors: [Matrix; 3]) -> usize {
    decompose(Decomposition::Svd(basis), a, &factors[..if basis == Basis::None { 1 } else { 3 }])
}

/// Fills `factors` as the CPU would, and spoils `a` unless it is one of them.
fn decompose(method: Decomposition, a: Matrix, factors: &[Matrix]) -> usize {
    let parts = |x: Matrix| 1 + usize::from(x.elements.dtype.is_complex());
    let indices = |x: Matrix| (0..x.rows).flat_map(move |i| (0..x.columns).map(move |j| (i, j)));
    let entries = indices(a).map(|(i, j)| a.get(i, j));
    let entries: Vec<f64> = entries.flat_map(|x| [x.re, x.im].into_iter().take(parts(a))).collect();
    let problem =
        Problem { method, shape: [a.rows, a.columns], sides: 0, is_complex: parts(a) == 2 };
    let mut results = [0, 1, 2]
        .map(|at| vec![0.0; factors.get(at).map_or(0, |&x| x.rows * x.columns * parts(x))]);
    let (room, team) = (&mut problem.workspace().unwrap(), &|work: &(dyn Fn() + Sync)| work());
    let outcome =
        problem.run([&entries, &[]], &mut results.each_mut().map(|x| &mut x[..]), (room, team));
    a.elements.spoil();
    for (&factor, result) in factors.iter().zip(&results) {
        let entry = |x: &[f64]| Complex64::new(x[0], x.get(1).copied().unwrap_or(0.0));
        indices(factor)
            .zip(result.chunks(parts(factor)))
            .for_each(|((i, j), x)| factor.set(i, j, entry(x)));
    }
    outcome.is_err().into()
}
