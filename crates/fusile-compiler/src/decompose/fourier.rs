//! The Fourier and cosine transforms as array operations.
//!
//! This is Stockham's algorithm, which needs no reordering. Each stage is a short sum of products and
//! a view, so it becomes one kernel, and the work before and after the transform fuses into the first
//! and the last. A length with a large prime factor becomes a convolution (Bluestein), and a cosine
//! transform a Fourier transform of the same length (Makhoul).
//!
//! Every array here has three axes, and its lines lie along the middle one.

use super::builder::Array;
use fusile_ir::Elementwise::{Cast, Conj, Real};
use fusile_ir::{DType, Fourier, Roots, element_count};

/// Sums of up to this many terms are written out in a kernel.
const WIDEST_BUTTERFLY: usize = 8;

/// Up to this prime, a stage that sums directly costs less than Bluestein's three transforms.
const LARGEST_PRIME: usize = 61;

/// What [`Routine::Fourier`](fusile_ir::Routine::Fourier) gives for `signal`, which has this `shape`.
pub fn transform<'b, 'a>(
    kind: Fourier,
    signal: Array<'b, 'a>,
    axis: usize,
    shape: &[usize],
) -> Array<'b, 'a> {
    let (outer, inner) = (element_count(&shape[..axis]), element_count(&shape[axis + 1..]));
    let x = signal.reshape(&[outer, signal.shape()[axis], inner]);
    let len = if kind == Fourier::ToReal { shape[axis] } else { x.line_len() };
    let half = len.div_ceil(2);
    let quarter_wave = || x.line_of(Roots::Ramp { len, order: 4 * len, first: 0, step: 1 });
    let result = match kind {
        Fourier::Forward => x.forward(),
        Fourier::Backward => x.map(Conj).forward().map(Conj),
        Fourier::FromReal => x.forward().part(0, len / 2 + 1),
        Fourier::ToReal => x.map(Conj).join(1, &x.part(1, half - 1).reversed()).forward().map(Real),
        Fourier::Cosine2 => {
            let every_other = |first, count| x.viewed(|view| view.slice(1, first, 2, count));
            let folded = every_other(0, half).join(1, &every_other(1, len / 2).reversed());
            folded.forward().times(&quarter_wave()).map(Real).scaled(2.0)
        }
        Fourier::Cosine3 => {
            let weighted = if len > 1 {
                x.part(0, 1).join(1, &x.part(1, len - 1).scaled(2.0))
            } else {
                x.clone()
            };
            let folded = weighted.complex().times(&quarter_wave()).forward().map(Real);
            let [even, odd] = [folded.clone(), folded.reversed()]
                .map(|x| x.part(0, half).viewed(|view| view.insert_axis(2)));
            even.join(2, &odd).reshape(&[outer, 2 * half, inner]).part(0, len)
        }
    };
    result.reshape(shape)
}

/// Factors of `len` for its stages, unless one would be too large.
fn radices(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while len > 1 {
        let mut candidates =
            (2..=WIDEST_BUTTERFLY).rev().chain(WIDEST_BUTTERFLY + 1..=LARGEST_PRIME);
        let radix = candidates.find(|&radix| len.is_multiple_of(radix))?;
        radices.push(radix);
        len /= radix;
    }
    Some(radices)
}

impl Array<'_, '_> {
    /// The Fourier transform of each line.
    fn forward(&self) -> Self {
        let &[outer, len, inner] = self.shape() else { unreachable!("it has three axes") };
        let Some(radices) = radices(len) else { return self.convolved() };
        let (mut state, mut left, mut done) = (self.complex(), len, inner);
        for radix in radices {
            left /= radix;
            let butterfly = Roots::Products { rows: radix, columns: radix, order: radix };
            let terms = state.reshape(&[outer, radix, left, 1, done]);
            state = terms.times(&self.table(butterfly, &[radix, 1, radix, 1])).sum(1);
            if left > 1 {
                let twiddles = Roots::Products { rows: left, columns: radix, order: left * radix };
                state = state.times(&self.table(twiddles, &[left, radix, 1]));
            }
            done *= radix;
        }
        state.reshape(self.shape())
    }

    /// The same, by Bluestein's convolution with a chirp.
    fn convolved(&self) -> Self {
        let len = self.line_len();
        let (chirp, padded) = (self.line_of(Roots::Chirp(len)), (2 * len - 1).next_power_of_two());
        let wrapped = chirp.part(1, len - 1).reversed();
        let filter = chirp.padded(padded - (len - 1)).join(1, &wrapped).map(Conj);
        let signal = self.complex().times(&chirp).padded(padded);
        let product = signal.forward().times(&filter.forward());
        let convolved = product.map(Conj).forward().map(Conj).part(0, len);
        convolved.times(&chirp).scaled((padded as f64).recip())
    }

    fn line_len(&self) -> usize {
        self.shape()[1]
    }

    /// One line that holds `roots`.
    fn line_of(&self, roots: Roots) -> Self {
        self.table(roots, &[1, roots.count(), 1])
    }

    fn part(&self, start: usize, len: usize) -> Self {
        self.viewed(|view| view.slice(1, start, 1, len))
    }

    fn reversed(&self) -> Self {
        self.viewed(|view| view.flip(1))
    }

    /// Its lines, followed by zeros up to `len`.
    fn padded(&self, len: usize) -> Self {
        let shape = [self.shape()[0], len - self.line_len(), self.shape()[2]];
        self.join(1, &self.constant(0.0).viewed(|view| view.broadcast(&shape)))
    }

    fn scaled(&self, factor: f64) -> Self {
        self.times(&self.constant(factor))
    }

    fn complex(&self) -> Self {
        self.map(Cast(self.dtype.promote(DType::Complex64)))
    }
}
