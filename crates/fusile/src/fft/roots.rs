//! Tables of roots of unity. They are worked out on the host, from exact integer exponents, so that
//! their error does not grow with the length.

use crate::convert::from_bytes;
use crate::device::place;
use crate::{Array, Complex, DType, Device, Result};
use fusile_ir::{AxisOrder, Scalar, Shape};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

const MOST_TABLES: usize = 64;

type Key = (Roots, DType, Device);

/// The latest is last.
static TABLES: Mutex<VecDeque<(Key, Array)>> = Mutex::new(VecDeque::new());

/// Powers of `exp(-2πi / order)`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Roots {
    /// The exponent at `[row, column]` is their product.
    Products { rows: usize, columns: usize, order: usize },
    /// The exponent at `k` is `first + k * step`.
    Ramp { len: usize, order: usize, first: usize, step: usize },
    /// The exponent at `k` is its square, and the order is twice the length.
    Chirp(usize),
}

impl Roots {
    /// The table as a vector, in the precision of `like` and on its device.
    pub fn like(self, like: &Array) -> Result<Array> {
        let key @ (_, dtype, device) =
            (self, like.dtype().promote(DType::Complex64), like.device());
        let tables = || TABLES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, table)) = tables().iter().find(|entry| entry.0 == key) {
            return Ok(table.clone());
        }
        let table = from_bytes("fft", dtype, &[self.len()], AxisOrder::row_major(1), |bytes| {
            for (at, element) in bytes.chunks_exact_mut(dtype.size()).enumerate() {
                let Complex { re, im } = self.root(at);
                let parts = [re, im].map(|part| Scalar::from_f64(dtype.real(), part).parts()[0]);
                Scalar::from_parts(dtype, parts).write(element);
            }
            Ok(())
        })?;
        let (table, mut tables) = (place(table, device)?, tables());
        if tables.len() == MOST_TABLES {
            tables.pop_front();
        }
        tables.push_back((key, table.clone()));
        Ok(table)
    }

    /// The table, shaped to lie along `axis` of `x`.
    pub fn along(self, x: &Array, axis: usize) -> Result<Array> {
        let mut shape = Shape::from_elem(1, x.ndim());
        shape[axis] = self.len();
        self.like(x)?.try_reshape(&shape[..])
    }

    fn len(self) -> usize {
        match self {
            Roots::Products { rows, columns, .. } => rows * columns,
            Roots::Ramp { len, .. } | Roots::Chirp(len) => len,
        }
    }

    fn root(self, at: usize) -> Complex<f64> {
        let (exponent, order) = match self {
            Roots::Products { columns, order, .. } => {
                ((at / columns * (at % columns)) as i128, order)
            }
            Roots::Ramp { order, first, step, .. } => ((first + at * step) as i128, order),
            Roots::Chirp(len) => ((at as i128).pow(2), 2 * len),
        };
        // Whole quarter turns are exact, and leave at most an eighth.
        let order = order as i128;
        let quarters = (8 * exponent + order) / (2 * order);
        let rest = (4 * exponent - quarters * order) as f64 / order as f64;
        let (sin, cos) = (rest * std::f64::consts::FRAC_PI_2).sin_cos();
        let (re, im) =
            [(cos, -sin), (-sin, -cos), (-cos, sin), (sin, cos)][(quarters % 4) as usize];
        Complex::new(re, im)
    }
}
