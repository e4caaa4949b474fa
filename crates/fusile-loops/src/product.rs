//! Matrix products, summed as a kernel sums them: in order within each block of the summed axis, and
//! then block by block.
//!
//! A panel of the right factor is packed, and multiplied by a few rows of the left where they lie. A
//! complex product is a real one with twice the rows and columns, whose sums are then paired off.

use crate::Block;
use fusile_ir::DType;
use std::mem::MaybeUninit;
use std::ops::{Add, Sub};
use std::ptr::NonNull;

/// The rows of a patch of sums. It is two vectors wide, and so takes twelve registers.
const ROWS: usize = 6;

/// The deepest block that a panel has room for.
const DEEPEST: usize = 256;

/// A matrix in memory.
#[derive(Clone, Copy)]
pub struct Matrix {
    /// Its first element.
    pub start: *mut u8,
    /// The bytes from one row to the next, and from one column to the next.
    pub strides: [isize; 2],
}

impl Matrix {
    /// The part that starts at this row and column.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> Matrix {
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        Matrix { start: self.start.wrapping_offset(offset), ..self }
    }
}

/// Copies a matrix of this `shape`, whose elements have `size` bytes.
///
/// # Safety
/// Both have those elements, and no element is in both.
pub unsafe fn copy_matrix(size: usize, shape: [usize; 2], from: Matrix, to: Matrix) {
    /// The lines of so many columns of a transposed matrix stay in cache, whatever its stride.
    const BAND: usize = 8;
    let block = |x: Matrix| Block { start: x.start, step: x.strides[1], pitch: x.strides[0] };
    let band = if from.strides[1].abs() > from.strides[0].abs() { BAND } else { shape[1] };
    for left in (0..shape[1]).step_by(band) {
        let [from, to] = [from, to].map(|x| block(x.from(0, left)));
        // SAFETY: as the caller promises.
        unsafe { crate::copy(size, [shape[0], band.min(shape[1] - left)], &from, &to) };
    }
}

struct Job {
    factors: [Matrix; 2],
    result: Matrix,
    /// The rows, the steps of the sum, and the columns.
    shape: [usize; 3],
    block: usize,
    /// Room for a block of the left factor, if it is to be copied.
    room: Option<NonNull<u8>>,
    /// The reals in an element.
    parts: usize,
}

/// The loop for one dtype.
#[derive(Clone, Copy)]
pub struct Product {
    multiply: unsafe fn(&Job),
    parts: usize,
}

impl Product {
    /// The loop for `dtype` on a processor that `fuses` its multiply-adds, or does not.
    #[inline]
    pub fn find(dtype: DType, fuses: bool) -> Option<Product> {
        let multiply = match dtype.real() {
            DType::Float32 if fuses => fused::<f32>(),
            DType::Float64 if fuses => fused::<f64>(),
            DType::Float32 => portable::<Lanes<f32, 4, false>>,
            DType::Float64 => portable::<Lanes<f64, 2, false>>,
            DType::Int8 | DType::UInt8 => portable::<Lanes<u8, 16, false>>,
            DType::Int16 | DType::UInt16 => portable::<Lanes<u16, 16, false>>,
            DType::Int32 | DType::UInt32 => portable::<Lanes<u32, 8, false>>,
            DType::Int64 | DType::UInt64 => portable::<Lanes<u64, 4, false>>,
            _ => return None,
        };
        Some(Product { multiply, parts: 1 + usize::from(dtype.is_complex()) })
    }

    /// The bytes in a copy of a block of so many `rows` of elements of this `size`.
    #[inline]
    pub fn room_for(rows: usize, size: usize) -> usize {
        // The spare line spreads a column over the cache's sets.
        rows * (DEEPEST * size + 64)
    }

    /// Sets `result` to the product of `factors`, summing a `block` of steps at a time. The `shape` is
    /// the rows, the steps and the columns, of which none is 0. Given `room`, each block of the left factor
    /// is copied there first, which pays if its rows are not contiguous.
    ///
    /// # Safety
    /// Each matrix has its elements, aligned. The rows of `result` are contiguous, and overlap nothing.
    /// Any `room` is aligned, has [`room_for`](Self::room_for) those rows, and is used by nothing else.
    #[inline]
    pub unsafe fn run(
        self,
        result: Matrix,
        factors: [Matrix; 2],
        shape: [usize; 3],
        block: usize,
        room: Option<NonNull<u8>>,
    ) {
        assert!(block <= DEEPEST);
        // SAFETY: as the caller promises.
        unsafe { (self.multiply)(&Job { factors, result, shape, block, room, parts: self.parts }) }
    }
}

trait Real: Copy + Default {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn mul_add(self, factor: Self, addend: Self, fuses: bool) -> Self;
}

macro_rules! reals {
    ($($real:ident)* : $add:ident, $sub:ident, |$a:ident, $b:ident, $c:ident, $fuses:pat_param| $mul_add:expr) => {$(
        impl Real for $real {
            #[inline(always)]
            fn plus(self, other: $real) -> $real {
                self.$add(other)
            }

            #[inline(always)]
            fn minus(self, other: $real) -> $real {
                self.$sub(other)
            }

            #[inline(always)]
            fn mul_add(self, $b: $real, $c: $real, $fuses: bool) -> $real {
                let $a = self;
                $mul_add
            }
        }
    )*};
}

reals!(f32 f64: add, sub,
    |a, b, c, fuses| if fuses { a.mul_add(b, c) } else { c + a * b });
reals!(u8 u16 u32 u64: wrapping_add, wrapping_sub, |a, b, c, _| a.wrapping_mul(b).wrapping_add(c));

/// Reals side by side, with no padding. Its methods need the features of its register.
trait Vector: Copy {
    type Real: Real;

    unsafe fn splat(real: Self::Real) -> Self;
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
}

/// A vector that is left to the compiler.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Lanes<T, const N: usize, const FUSES: bool>([T; N]);

impl<T: Real, const N: usize, const FUSES: bool> Vector for Lanes<T, N, FUSES> {
    type Real = T;

    #[inline(always)]
    unsafe fn splat(real: T) -> Self {
        Lanes([real; N])
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, mut addend: Self) -> Self {
        for lane in 0..N {
            addend.0[lane] = self.0[lane].mul_add(factor.0[lane], addend.0[lane], FUSES);
        }
        addend
    }
}

unsafe fn portable<V: Vector>(job: &Job) {
    // SAFETY: as the caller of `Product::run` promises, and the vector needs no feature.
    crate::vectorised!(unsafe { multiply::<V>(job) })
}

#[cfg(not(target_arch = "x86_64"))]
fn fused<T: Real>() -> unsafe fn(&Job) {
    portable::<Lanes<T, 4, true>>
}

#[cfg(target_arch = "x86_64")]
use x86::fused;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Job, Lanes, Real, Vector, multiply, portable};
    use std::arch::x86_64::*;

    pub(super) trait Float: Real {
        type Avx2: Vector;
        type Avx512: Vector;
    }

    macro_rules! vectors {
        ($($real:ident { $($name:ident = $register:ident: $splat:ident, $mul_add:ident;)* })*) => {$(
            impl Float for $real {
                $(type $name = $register;)*
            }

            $(impl Vector for $register {
                type Real = $real;

                #[inline(always)]
                unsafe fn splat(real: $real) -> $register {
                    // SAFETY: the caller has the register's features.
                    unsafe { $splat(real) }
                }

                #[inline(always)]
                unsafe fn mul_add(self, factor: $register, addend: $register) -> $register {
                    // SAFETY: likewise.
                    unsafe { $mul_add(self, factor, addend) }
                }
            })*
        )*};
    }

    vectors! {
        f32 { Avx2 = __m256: _mm256_set1_ps, _mm256_fmadd_ps; Avx512 = __m512: _mm512_set1_ps, _mm512_fmadd_ps; }
        f64 { Avx2 = __m256d: _mm256_set1_pd, _mm256_fmadd_pd; Avx512 = __m512d: _mm512_set1_pd, _mm512_fmadd_pd; }
    }

    #[inline]
    pub(super) fn fused<T: Float>() -> unsafe fn(&Job) {
        match () {
            _ if is_x86_feature_detected!("avx512f") => with_avx512::<T::Avx512>,
            _ if crate::vector::has_avx2() => portable::<T::Avx2>,
            _ => portable::<Lanes<T, 2, true>>,
        }
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn with_avx512<V: Vector>(job: &Job) {
        // SAFETY: as the caller of `Product::run` promises.
        unsafe { multiply::<V>(job) }
    }
}

#[inline(always)]
unsafe fn multiply<V: Vector>(job: &Job) {
    let Job { factors: [a, b], result, shape: [rows, steps, columns], block, room, parts } = *job;
    let (size, mut panel) = (size_of::<V::Real>(), MaybeUninit::<[[V; 2]; DEEPEST]>::uninit());
    let (panel, patch) =
        (panel.as_mut_ptr().cast::<[V; 2]>(), [ROWS / parts, size_of::<[V; 2]>() / size / parts]);
    let mut first = 0;
    while first < steps {
        let depth = block.min(steps - first);
        let mut a = a.from(0, first);
        if let Some(room) = room {
            let (size, start) = (parts * size, room.as_ptr());
            let strides = [Product::room_for(1, size) as isize, size as isize];
            // SAFETY: the block is part of the factor, and the room holds it.
            unsafe { copy_matrix(size, [rows, depth], a, Matrix { start, strides }) };
            a = Matrix { start, strides };
        }
        let mut left = 0;
        while left < columns {
            let width = patch[1].min(columns - left);
            // SAFETY: these are parts of the matrices, and the panel is filled before it is read.
            unsafe {
                pack(panel, b.from(first, left), [depth, width], parts);
                // The next panel's rows are too short and too far apart for the processor to see them
                // coming, so each patch asks for its share of them.
                let is_last = left + width == columns;
                let next =
                    if is_last { b.from(first + depth, 0) } else { b.from(first, left + width) };
                let is_awaited =
                    b.strides[0].unsigned_abs() >= size_of::<[V; 2]>() && depth == block;
                let share = if is_awaited { depth.div_ceil(rows.div_ceil(patch[0])) } else { 0 };
                let (mut top, mut asked) = (0, 0);
                while top < rows {
                    let (height, mut lines) = (patch[0].min(rows - top), [std::ptr::null(); ROWS]);
                    for (line, start) in lines.iter_mut().enumerate() {
                        // The last row stands in for those beyond it.
                        let row = top + (line >> (parts - 1)).min(height - 1);
                        *start = a.from(row, 0).start.add((line & (parts - 1)) * size).cast_const();
                    }
                    (asked..asked + share).for_each(|step| prefetch::<V>(next.from(step, 0)));
                    (top..top + height).for_each(|row| prefetch::<V>(result.from(row, left)));
                    let sums = sums(lines, a.strides[1], panel, depth);
                    put(&sums, result.from(top, left), [height, width], parts, first > 0);
                    (top, asked) = (top + height, asked + share);
                }
            }
            left += width;
        }
        first += depth;
    }
}

/// Asks for a patch's width of the first row of `matrix`, which need not exist.
#[inline(always)]
fn prefetch<V: Vector>(matrix: Matrix) {
    for _end in [0, size_of::<[V; 2]>() - 1].map(|at| matrix.start.wrapping_add(at)) {
        // SAFETY: every such processor has the instruction, and it faults at no address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_end.cast());
        }
    }
}

/// Fills `depth` rows of `panel` with so many elements of `factor`, and zeros after them.
#[inline(always)]
unsafe fn pack<V: Vector>(
    panel: *mut [V; 2],
    factor: Matrix,
    [depth, width]: [usize; 2],
    parts: usize,
) {
    let size = parts * size_of::<V::Real>();
    let is_whole = width * size == size_of::<[V; 2]>() && factor.strides[1] == size as isize;
    // SAFETY: as the caller promises.
    unsafe {
        for step in 0..depth {
            let row = factor.from(step, 0).start.cast::<[V; 2]>();
            panel.add(step).write(if is_whole {
                row.read_unaligned()
            } else {
                [V::splat(V::Real::default()); 2]
            });
        }
        if !is_whole {
            let from =
                Block { start: factor.start, step: factor.strides[1], pitch: factor.strides[0] };
            let to = Block {
                start: panel.cast(),
                step: size as isize,
                pitch: size_of::<[V; 2]>() as isize,
            };
            crate::copy(size, [depth, width], &from, &to);
        }
    }
}

/// The products of `lines` of reals, which lie a `stride` apart, with `depth` rows of `panel`.
#[inline(always)]
unsafe fn sums<V: Vector>(
    lines: [*const u8; ROWS],
    stride: isize,
    panel: *const [V; 2],
    depth: usize,
) -> [[V; 2]; ROWS] {
    // SAFETY: as the caller promises.
    unsafe {
        let mut sums = [[V::splat(V::Real::default()); 2]; ROWS];
        let mut add = |step: usize, stride: isize| {
            let [left, right] = panel.add(step).read();
            for (sums, line) in sums.iter_mut().zip(lines) {
                let factor = V::splat(line.offset(step as isize * stride).cast::<V::Real>().read());
                *sums = [factor.mul_add(left, sums[0]), factor.mul_add(right, sums[1])];
            }
        };
        // A stride that is known takes no instructions.
        const UNROLLED: usize = 4;
        let size = size_of::<V::Real>() as isize;
        let rounds = if stride == size { depth / UNROLLED } else { 0 };
        for round in 0..rounds {
            for step in 0..UNROLLED {
                add(round * UNROLLED + step, size);
            }
        }
        for step in rounds * UNROLLED..depth {
            add(step, stride);
        }
        sums
    }
}

/// Stores the elements that `sums` stand for in a patch of `result`, or `adds` them to it.
#[inline(always)]
unsafe fn put<V: Vector>(
    sums: &[[V; 2]; ROWS],
    result: Matrix,
    [height, width]: [usize; 2],
    parts: usize,
    adds: bool,
) {
    let (line, full) = (
        |at: usize| sums[at].as_ptr().cast::<V::Real>(),
        size_of::<[V; 2]>() / size_of::<V::Real>(),
    );
    for row in 0..height {
        // SAFETY: as the caller promises.
        unsafe {
            let target = result.from(row, 0).start.cast::<V::Real>();
            let set = |at: usize, sum: V::Real| {
                target.add(at).write(if adds { target.add(at).read().plus(sum) } else { sum })
            };
            if parts == 2 {
                let [by_re, by_im] = [line(2 * row), line(2 * row + 1)];
                for at in (0..width).map(|column| 2 * column) {
                    set(at, by_re.add(at).read().minus(by_im.add(at + 1).read()));
                    set(at + 1, by_re.add(at + 1).read().plus(by_im.add(at).read()));
                }
            } else if width == full {
                // A length that is known takes no loop.
                (0..full).for_each(|at| set(at, line(row).add(at).read()));
            } else {
                (0..width).for_each(|at| set(at, line(row).add(at).read()));
            }
        }
    }
}
