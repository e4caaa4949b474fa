//! cuBLASLt and hipBLASLt. Like AMD's own, the second has no complex products.

use super::{Elements, Objects, by, queue};
use crate::card::{Handle, fresh_handle};
use crate::{Failure, INVALID_VALUE, faults, require};
use fusile_compiler::Vendor;
use fusile_ir::DType::{self, BFloat16, Float16, Float32, Float64};
use num_complex::Complex64;
use std::ffi::c_int;

/// What a search leaves, and a product must be given.
const ALGORITHM: u64 = 0xa190;

#[derive(Clone, Copy)]
struct Layout {
    dtype: DType,
    shape: [usize; 2],
    leading: usize,
    count: usize,
    pitch: usize,
}

#[derive(Clone, Copy)]
struct Product {
    sums: DType,
    transposed: [bool; 2],
}

static LAYOUTS: Objects<Layout> = Objects::new();
static PRODUCTS: Objects<Product> = Objects::new();
static WISHES: Objects<()> = Objects::new();

fn dtype(code: c_int) -> Result<DType, Failure> {
    let codes = [
        (0, Float32),
        (1, Float64),
        (2, Float16),
        (4, DType::Complex64),
        (5, DType::Complex128),
        (14, BFloat16),
    ];
    codes.into_iter().find(|known| known.0 == code).map(|known| known.1).ok_or(INVALID_VALUE)
}

/// An attribute's value, which must have the size of a `T`.
///
/// # Safety
/// There are so many `bytes` at `value`.
unsafe fn read<T>(value: *const u8, bytes: usize) -> Result<T, Failure> {
    // SAFETY: by the contract above.
    require(bytes == size_of::<T>(), INVALID_VALUE)
        .map(|()| unsafe { value.cast::<T>().read_unaligned() })
}

impl Layout {
    fn at(self, start: usize) -> Elements {
        let len =
            (self.count - 1) * self.pitch + (self.shape[1] - 1) * self.leading + self.shape[0];
        Elements { start, dtype: self.dtype, len }
    }

    /// The matrix of this `number`, or its transpose, a column at a time.
    fn load(self, start: usize, number: usize, is_transposed: bool) -> Vec<Complex64> {
        let [rows, columns] = self.turned(is_transposed);
        let steps = if is_transposed { [self.leading, 1] } else { [1, self.leading] };
        let element = |at| {
            self.at(start).get(number * self.pitch + at % rows * steps[0] + at / rows * steps[1])
        };
        (0..rows * columns).map(element).collect()
    }

    fn turned(self, is_transposed: bool) -> [usize; 2] {
        if is_transposed { [self.shape[1], self.shape[0]] } else { self.shape }
    }
}

/// Whether the library has a product of these matrices, which must fit together.
fn is_offered(vendor: Vendor, product: Product, [a, b, c]: [Layout; 3]) -> Result<bool, Failure> {
    let ([m, k], [depth, n]) = (a.turned(product.transposed[0]), b.turned(product.transposed[1]));
    require(
        k == depth && c.shape == [m, n] && a.count == c.count && b.count == c.count,
        INVALID_VALUE,
    )?;
    let sums = if a.dtype.is_half() { Float32 } else { a.dtype };
    require(
        a.dtype == b.dtype && product.sums == sums && [a.dtype, sums].contains(&c.dtype),
        INVALID_VALUE,
    )?;
    Ok(vendor == Vendor::Nvidia || !sums.is_complex())
}

export! {
    vendor;

    fn create_blas = cublasLtCreate | hipblasLtCreate(handle: &mut Handle) {
        *handle = fresh_handle();
    }

    fn create_product = cublasLtMatmulDescCreate | hipblasLtMatmulDescCreate(handle: &mut Handle, precision: c_int, scale: c_int) {
        let sums = dtype(scale)?;
        let precisions: &[c_int] = if sums.real() == Float64 { by(vendor, &[70], &[7]) } else { by(vendor, &[68, 77][..], &[2]) };
        require(precisions.contains(&precision), INVALID_VALUE)?;
        *handle = PRODUCTS.create(Product { sums, transposed: [false; 2] });
    }

    fn set_product = cublasLtMatmulDescSetAttribute | hipblasLtMatmulDescSetAttribute(
        product: Handle, attribute: c_int, value: *const u8, bytes: usize
    ) {
        // SAFETY: the caller gives so many bytes.
        let (factor, operation) = (attribute - by(vendor, 3, 0), unsafe { read::<c_int>(value, bytes) }? - by(vendor, 0, 111));
        require((0..2).contains(&factor) && (0..2).contains(&operation), INVALID_VALUE)?;
        PRODUCTS.edit(product, |product| product.transposed[factor as usize] = operation == 1)?;
    }

    fn destroy_product = cublasLtMatmulDescDestroy | hipblasLtMatmulDescDestroy(product: Handle) {
        PRODUCTS.destroy(product)?;
    }

    fn create_layout = cublasLtMatrixLayoutCreate | hipblasLtMatrixLayoutCreate(
        handle: &mut Handle, code: c_int, rows: usize, columns: usize, leading: usize
    ) {
        require(rows > 0 && columns > 0 && (rows..1 << 31).contains(&leading), INVALID_VALUE)?;
        *handle = LAYOUTS.create(Layout { dtype: dtype(code)?, shape: [rows, columns], leading, count: 1, pitch: 0 });
    }

    fn set_layout = cublasLtMatrixLayoutSetAttribute | hipblasLtMatrixLayoutSetAttribute(
        handle: Handle, attribute: c_int, value: *const u8, bytes: usize
    ) {
        // SAFETY: the caller gives so many bytes.
        LAYOUTS.edit(handle, |layout| unsafe {
            match attribute - by(vendor, 5, 0) {
                0 => read(value, bytes).map(|count: i32| layout.count = count as usize),
                1 => read(value, bytes).map(|pitch| layout.pitch = pitch),
                _ => Err(INVALID_VALUE),
            }
        })??;
    }

    fn destroy_layout = cublasLtMatrixLayoutDestroy | hipblasLtMatrixLayoutDestroy(layout: Handle) {
        LAYOUTS.destroy(layout)?;
    }

    fn create_wishes = cublasLtMatmulPreferenceCreate | hipblasLtMatmulPreferenceCreate(handle: &mut Handle) {
        *handle = WISHES.create(());
    }

    fn set_wishes = cublasLtMatmulPreferenceSetAttribute | hipblasLtMatmulPreferenceSetAttribute(
        wishes: Handle, attribute: c_int, _value: *const u8, bytes: usize
    ) {
        let is_known = matches!((attribute, bytes, vendor), (1, 8, _) | (3 | 5..=8, 4, Vendor::Nvidia));
        WISHES.get(wishes).and(require(is_known, INVALID_VALUE))?;
    }

    fn destroy_wishes = cublasLtMatmulPreferenceDestroy | hipblasLtMatmulPreferenceDestroy(wishes: Handle) {
        WISHES.destroy(wishes)?;
    }

    fn search = cublasLtMatmulAlgoGetHeuristic | hipblasLtMatmulAlgoGetHeuristic(
        _library: Handle, product: Handle, a: Handle, b: Handle, c: Handle, d: Handle, wishes: Handle,
        wanted: c_int, found: &mut [u64; 12], count: &mut c_int
    ) {
        WISHES.get(wishes).and(require(wanted == 1 && c == d, INVALID_VALUE))?;
        *count = is_offered(vendor, PRODUCTS.get(product)?, [LAYOUTS.get(a)?, LAYOUTS.get(b)?, LAYOUTS.get(c)?])?.into();
        found.fill(ALGORITHM);
    }

    fn multiply = cublasLtMatmul | hipblasLtMatmul(
        _library: Handle, product: Handle, alpha: usize, a: usize, of_a: Handle, b: usize, of_b: Handle, beta: usize,
        c: usize, of_c: Handle, d: usize, of_d: Handle, algorithm: &u64, room: usize, bytes: usize, stream: Handle
    ) {
        let (product, layouts) = (PRODUCTS.get(product)?, [LAYOUTS.get(of_a)?, LAYOUTS.get(of_b)?, LAYOUTS.get(of_c)?]);
        let scales = [alpha, beta].map(|start| Elements { start, dtype: product.sums, len: 1 }.get(0));
        require(scales == [Complex64::ONE, Complex64::ZERO] && (c, of_c) == (d, of_d), INVALID_VALUE)?;
        require(is_offered(vendor, product, layouts)? && *algorithm == ALGORITHM && room.is_multiple_of(256), INVALID_VALUE)?;
        let ([of_a, of_b, of_c], room) = (layouts, Elements::bytes(room, bytes));
        queue(vendor, stream, &[of_a.at(a), of_b.at(b), of_c.at(c), room], move || {
            room.spoil();
            for number in (0..of_c.count).filter(|_| !faults::has("library")) {
                let (rows, [turns_a, turns_b]) = (of_c.shape[0], product.transposed);
                let (a, b) = (of_a.load(a, number, turns_a), of_b.load(b, number, turns_b));
                for (column, weights) in b.chunks(a.len() / rows).enumerate() {
                    let mut sums = vec![Complex64::ZERO; rows];
                    for (terms, weight) in a.chunks(rows).zip(weights) {
                        // A real infinity must not meet a zero imaginary part.
                        let term = |x: &Complex64| if of_a.dtype.is_complex() { x * weight } else { (x.re * weight.re).into() };
                        sums.iter_mut().zip(terms).for_each(|(sum, x)| *sum += term(x));
                    }
                    let first = number * of_c.pitch + column * of_c.leading;
                    sums.into_iter().enumerate().for_each(|(row, sum)| of_c.at(c).set(first + row, sum));
                }
            }
        })?;
    }
}
