//! The Fourier and cosine transforms as array operations.
//!
//! A line that fits a workgroup's memory is [one stage](fusile_ir::Routine::ShortFourier), and a longer one
//! goes to the vendor's library if there is one. Otherwise this is Stockham's algorithm, which needs no
//! reordering. Each stage is such a transform, or a short sum of products, so it becomes one kernel. The
//! work before and after the transform fuses into the first and the last. A length with a large prime factor becomes a convolution (Bluestein), and a cosine
//! transform a Fourier transform of the same length (Makhoul).
//!
//! Every array here has three axes, and its lines lie along the middle one.

use super::builder::Array;
use crate::Function;
use crate::gpu::{butterflies, tile_bytes};
use fusile_ir::Elementwise::{Cast, Conj, Real};
use fusile_ir::{DType, Fourier, Roots, Routine, element_count};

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
    let len = shape[axis].max(signal.shape()[axis]);
    if axis + 1 == shape.len() && signal.suits_library(kind, len) {
        return signal.by_library(kind, shape);
    }
    let (outer, inner) = (element_count(&shape[..axis]), element_count(&shape[axis + 1..]));
    let x = signal.reshape(&[outer, signal.shape()[axis], inner]);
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

impl Array<'_, '_> {
    /// Whether one stage can transform a line of `len` of its precision.
    fn is_short(&self, len: usize) -> bool {
        let (builder, dtype) = (self.builder, self.dtype.promote(DType::Complex64));
        let Some(gpu) = builder.gpu else { return len <= WIDEST_BUTTERFLY };
        len <= builder.tuning.longest_short_transform
            && tile_bytes(len, dtype) <= gpu.shared_bytes
            && butterflies(len).is_some()
    }

    /// Factors of `len` for its stages, unless one would be too large.
    fn radices(&self, mut len: usize) -> Option<Vec<usize>> {
        let mut radices = Vec::new();
        while len > 1 {
            let longest = len.min(self.builder.tuning.longest_short_transform);
            let mut short = (2..=longest).rev().filter(|&x| len.is_multiple_of(x));
            let prime = || (WIDEST_BUTTERFLY..=LARGEST_PRIME).find(|&x| len.is_multiple_of(x));
            let radix = short.find(|&radix| self.is_short(radix)).or_else(prime)?;
            radices.push(radix);
            len /= radix;
        }
        Some(radices)
    }

    /// Whether the vendor's library has this transform of lines of `len`, and Fusile would need several kernels.
    fn suits_library(&self, kind: Fourier, len: usize) -> bool {
        matches!(kind, Fourier::Forward | Fourier::Backward | Fourier::FromReal)
            && element_count(self.shape()) as f64 >= self.builder.tuning.large
            && (len > 1 && !self.is_short(len))
            && self
                .builder
                .gpu
                .is_some_and(|x| x.libraries.offer(Function::Fourier(kind, self.dtype.real())))
    }

    /// That library's transform of its last axis, which has this `shape`.
    fn by_library(&self, kind: Fourier, shape: &[usize]) -> Self {
        let routine = Routine::Fourier(kind, shape.len() as u8 - 1);
        self.call(routine, None, self.dtype.promote(DType::Complex64), shape)
    }

    /// The Fourier transform of each line.
    fn forward(&self) -> Self {
        let &[outer, len, inner] = self.shape() else { unreachable!("it has three axes") };
        let swapped = |x: &Self| x.viewed(|view| view.permute(&[0, 2, 1]));
        if self.suits_library(Fourier::Forward, len) {
            return swapped(
                &swapped(self).complex().by_library(Fourier::Forward, &[outer, inner, len]),
            );
        }
        let Some(radices) = self.radices(len) else { return self.convolved() };
        let (mut state, mut left, mut done) = (self.complex(), len, inner);
        for radix in radices {
            left /= radix;
            state = state.stage([outer, radix, left, done]);
            if left > 1 {
                let twiddles = Roots::Products { rows: left, columns: radix, order: left * radix };
                state = state.times(&self.table(twiddles, &[left, radix, 1]));
            }
            done *= radix;
        }
        state.reshape(self.shape())
    }

    /// The transform along the second of these axes, which then changes places with the third.
    fn stage(&self, [outer, radix, left, done]: [usize; 4]) -> Self {
        if radix <= WIDEST_BUTTERFLY || !self.is_short(radix) {
            let butterfly = Roots::Products { rows: radix, columns: radix, order: radix };
            let terms = self.reshape(&[outer, radix, left, 1, done]);
            return terms.times(&self.table(butterfly, &[radix, 1, radix, 1])).sum(1);
        }
        let roots =
            self.table(Roots::Ramp { len: radix, order: radix, first: 0, step: 1 }, &[radix]);
        let (lines, routine) =
            (self.reshape(&[outer, radix, left * done]), Routine::ShortFourier(radix as u16));
        let transformed = lines.call(routine, Some(&roots), self.dtype, lines.shape());
        transformed.reshape(&[outer, radix, left, done]).viewed(|view| view.permute(&[0, 2, 1, 3]))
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
