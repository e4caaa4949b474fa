//! What sums of floats need besides addition: compensation, and a kernel's order of totals and running sums.
//!
//! A complex number counts as two reals side by side.

use crate::{Block, vectorised};
use fusile_ir::DType;
use std::array::from_fn;
use std::hint::{black_box, select_unpredictable as select};
use std::ops::{Add, Mul, Sub};
use std::slice;

/// So many rows are taken at once, so that an addition need not wait for the one before, or for a store.
const TOGETHER: usize = 4;

/// The loops for one width of float.
#[derive(Clone, Copy)]
pub struct Sums {
    compensate: unsafe fn([*mut u8; 3], usize),
    total: unsafe fn(*mut u8, &Rows, usize),
    add_rows: unsafe fn(*mut u8, &Rows),
    scan: unsafe fn(*mut u8, [usize; 2], usize, usize),
    carry: unsafe fn(*mut u8, usize, [*const u8; 2], bool),
}

/// Rows of reals that are each to be summed.
#[derive(Clone, Copy)]
pub struct Rows {
    /// How many there are, and their length.
    pub shape: [usize; 2],
    /// Where they are.
    pub terms: Block,
    /// What each term is first multiplied by, if anything.
    pub weights: Option<Block>,
    /// After how many rounds of the lanes a sum is compensated.
    pub block: usize,
}

impl Sums {
    /// Those for the parts of `dtype`, if they are `Float32` or `Float64`.
    #[inline]
    pub fn find(dtype: DType) -> Option<&'static Sums> {
        const fn of<T: Float>() -> Sums {
            Sums {
                compensate: compensate::<T>,
                total: total::<T>,
                add_rows: add_rows::<T>,
                scan: scan::<T>,
                carry: carry::<T>,
            }
        }
        match dtype.real() {
            DType::Float32 => Some(&const { of::<f32>() }),
            DType::Float64 => Some(&const { of::<f64>() }),
            _ => None,
        }
    }

    /// Moves `len` sums of a `block` to their `totals`, and keeps what rounding has `lost` from those.
    ///
    /// # Safety
    /// Each has so many aligned reals, and none overlaps another.
    #[inline]
    pub unsafe fn compensate(&self, [totals, lost, block]: [*mut u8; 3], len: usize) {
        // SAFETY: as the caller promises.
        unsafe { (self.compensate)([totals, lost, block], len) }
    }

    /// Fills `totals` with the sum of each of the `rows`, whose terms are dealt round so many `lanes`.
    ///
    /// # Safety
    /// The rows have their aligned reals, at least one each, and `totals` has room.
    #[inline]
    pub unsafe fn total(&self, totals: *mut u8, rows: &Rows, lanes: usize) {
        // SAFETY: as the caller promises.
        unsafe { (self.total)(totals, rows, lanes) }
    }

    /// Adds each of the `rows` in turn to as many `sums` as one has terms.
    ///
    /// # Safety
    /// The terms of a row are contiguous, and so are its weights unless they are one. `sums` overlaps neither.
    #[inline]
    pub unsafe fn add_rows(&self, sums: *mut u8, rows: &Rows) {
        // SAFETY: as the caller promises.
        unsafe { (self.add_rows)(sums, rows) }
    }

    /// Replaces each column by its running sums. It takes as many rows at once as a kernel has `lanes`,
    /// and compensates after every `block` of rows.
    ///
    /// # Safety
    /// `reals` has `rows` of `width` aligned reals.
    pub unsafe fn scan(
        &self,
        reals: *mut u8,
        [rows, width]: [usize; 2],
        lanes: usize,
        block: usize,
    ) {
        // SAFETY: as the caller promises.
        unsafe { (self.scan)(reals, [rows, width], lanes, block) }
    }

    /// Adds the sum at the `start` of a run to its `len` running sums. If it `rises`, none passes its `end`.
    ///
    /// # Safety
    /// `run` has so many aligned reals, and the others are of one each.
    pub unsafe fn carry(
        &self,
        run: *mut u8,
        len: usize,
        [start, end]: [*const u8; 2],
        rises: bool,
    ) {
        // SAFETY: as the caller promises.
        unsafe { (self.carry)(run, len, [start, end], rises) }
    }
}

trait Float: Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    const ZERO: Self;
    /// Adding it changes nothing, not even a zero's sign.
    const NEUTRAL: Self;

    fn is_finite(self) -> bool;
}

macro_rules! floats {
    ($($float:ident)*) => {$(
        impl Float for $float {
            const ZERO: $float = 0.0;
            const NEUTRAL: $float = -0.0;

            #[inline(always)]
            fn is_finite(self) -> bool {
                $float::is_finite(self)
            }
        }
    )*};
}

floats!(f32 f64);

/// `a + b`, and what rounding lost from it, unless that is NaN because the sum is infinite.
#[inline(always)]
fn two_sum<T: Float>(a: T, b: T) -> (T, T) {
    let rounded = a + b;
    let taken = rounded - a;
    let lost = (a - (rounded - taken)) + (b - taken);
    (rounded, if lost.is_finite() { lost } else { T::ZERO })
}

unsafe fn compensate<T: Float>(places: [*mut u8; 3], len: usize) {
    // SAFETY: as the caller of `Sums::compensate` promises.
    let [totals, lost, block] =
        places.map(|x| unsafe { slice::from_raw_parts_mut(x.cast::<T>(), len) });
    vectorised! {
        for ((total, lost), sum) in totals.iter_mut().zip(lost).zip(block) {
            ((*total, *lost), *sum) = (two_sum(*total, *sum + *lost), T::ZERO);
        }
    }
}

unsafe fn total<T: Float>(totals: *mut u8, rows: &Rows, lanes: usize) {
    let total = match lanes {
        1 => total_rows::<T, 1>,
        2 => total_rows::<T, 2>,
        4 => total_rows::<T, 4>,
        8 => total_rows::<T, 8>,
        16 => total_rows::<T, 16>,
        32 => total_rows::<T, 32>,
        _ => unreachable!("no two vectors have {lanes} floats"),
    };
    // SAFETY: as the caller of `Sums::total` promises.
    unsafe { total(totals.cast(), rows) }
}

unsafe fn total_rows<T: Float, const LANES: usize>(totals: *mut T, rows: &Rows) {
    let Rows { shape: [count, len], mut terms, mut weights, block } = *rows;
    let unit = || size_of::<T>() as isize;
    if let Some(by) = weights.as_mut().filter(|by| by.step != unit()) {
        std::mem::swap(&mut terms, by);
    }
    // SAFETY: as the caller of `Sums::total` promises.
    let totals = unsafe { slice::from_raw_parts_mut(totals, count) };
    // SAFETY: likewise.
    let read = |of: Block, step: isize, row: usize, at: usize| unsafe {
        of.start.offset(row as isize * of.pitch + at as isize * step).cast::<T>().read()
    };
    // Each kind of term has a function of its own, or LLVM merges their loops into one that has no vectors.
    macro_rules! deal {
        ($together:expr, |$row:ident, $at:ident| $term:expr) => {
            vectorised! {
                let (groups, rest) = totals.as_chunks_mut::<$together>();
                let done = deal_each::<T, LANES, $together>(groups, [0, len, block], #[inline(always)] |$row, $at| $term);
                deal_each::<T, LANES, 1>(rest.as_chunks_mut().0, [done, len, block], #[inline(always)] |$row, $at| $term);
            }
        };
    }
    // A step that is known to be one element becomes a load of a vector.
    match weights {
        None if terms.step == unit() => deal!(TOGETHER, |row, at| read(terms, unit(), row, at)),
        None => deal!(1, |row, at| read(terms, terms.step, row, at)),
        Some(by) if [terms.step, by.step] == [unit(); 2] => {
            deal!(TOGETHER, |row, at| read(terms, unit(), row, at) * read(by, unit(), row, at))
        }
        Some(by) if [terms.step, by.step] == [-unit(), unit()] => {
            deal!(1, |row, at| read(terms, -unit(), row, at) * read(by, unit(), row, at))
        }
        Some(by) => {
            deal!(1, |row, at| read(terms, terms.step, row, at) * read(by, by.step, row, at))
        }
    }
}

/// Fills `groups` with the sums of the rows from `first` on, and returns the next row.
#[inline(always)]
fn deal_each<T: Float, const LANES: usize, const ROWS: usize>(
    groups: &mut [[T; ROWS]],
    [mut first, len, block]: [usize; 3],
    term: impl Fn(usize, usize) -> T,
) -> usize {
    for totals in groups {
        *totals = deal::<T, LANES, ROWS>(
            len,
            block,
            #[inline(always)]
            |row, at| term(first + row, at),
        );
        first += ROWS;
    }
    first
}

/// The sums of some rows of `len` terms, as a kernel takes each: its last vector overlaps the one before, and its
/// lanes are combined by halves.
#[inline(always)]
fn deal<T: Float, const LANES: usize, const ROWS: usize>(
    len: usize,
    block: usize,
    term: impl Fn(usize, usize) -> T,
) -> [T; ROWS] {
    macro_rules! for_each {
        (|$row:ident, $lane:ident| $body:expr) => {
            for $row in 0..ROWS {
                for $lane in 0..LANES {
                    $body
                }
            }
        };
    }
    let (zeros, stretch, mut at) = ([[T::ZERO; LANES]; ROWS], block * LANES, 0);
    let [mut sums, mut totals, mut lost] = [zeros; 3];
    if len < LANES {
        for_each!(|row, lane| if lane < len {
            sums[row][lane] = T::ZERO + term(row, lane)
        });
    }
    while at < len && len >= LANES {
        let (count, mut running) = (stretch.min(len - at), zeros);
        for first in (0..count / LANES).map(|round| at + round * LANES) {
            for_each!(|row, lane| running[row][lane] = running[row][lane] + term(row, first + lane));
        }
        // LLVM makes vectors of lanes that it sees stored together.
        (sums, at) = (black_box(running), at + count);
        if count % LANES > 0 {
            for_each!(
                |row, lane| running[row][lane] = sums[row][lane] + term(row, len - LANES + lane)
            );
            let (last, overlap) = (black_box(running), LANES - count % LANES);
            for_each!(|row, lane| sums[row][lane] =
                select(lane < overlap, sums[row][lane], last[row][lane]));
        }
        if len > stretch {
            for_each!(|row, lane| {
                let (total, lost) = (&mut totals[row][lane], &mut lost[row][lane]);
                (*total, *lost) = two_sum(*total, sums[row][lane] + *lost);
                sums[row][lane] = *total + *lost;
            });
        }
    }
    from_fn(
        #[inline(always)]
        |row| by_halves(sums[row]),
    )
}

#[inline(always)]
fn by_halves<T: Float, const LANES: usize>(mut sums: [T; LANES]) -> T {
    let mut half = LANES;
    while half > 1 {
        half /= 2;
        (0..half).for_each(|lane| sums[lane] = sums[lane] + sums[lane + half]);
    }
    sums[0]
}

unsafe fn add_rows<T: Float>(sums: *mut u8, rows: &Rows) {
    let Rows { shape: [count, len], terms, weights, .. } = *rows;
    // SAFETY: as the caller of `Sums::add_rows` promises.
    let sums = unsafe { slice::from_raw_parts_mut(sums.cast::<T>(), len) };
    // SAFETY: likewise.
    let row_of = move |block: Block, row: usize| unsafe {
        block.start.offset(row as isize * block.pitch).cast::<T>()
    };
    #[inline(always)]
    fn add<T: Float, F: Fn(usize) -> T>(sums: &mut [T], count: usize, row: impl Fn(usize) -> F) {
        for first in (0..count / TOGETHER).map(|group| group * TOGETHER) {
            let rows: [F; TOGETHER] = from_fn(|at| row(first + at));
            for (at, sum) in sums.iter_mut().enumerate() {
                *sum = rows.iter().fold(*sum, |sum, term| sum + term(at));
            }
        }
        for term in (count - count % TOGETHER..count).map(row) {
            sums.iter_mut().enumerate().for_each(|(at, sum)| *sum = *sum + term(at));
        }
    }
    // SAFETY: likewise.
    let read = |row: *mut T, at: usize| unsafe { row.add(at).read() };
    vectorised! {
        match weights {
            None => add(sums, count, |row| {
                let terms = row_of(terms, row);
                move |at| read(terms, at)
            }),
            Some(by) if by.step == 0 => add(sums, count, |row| {
                let (terms, weight) = (row_of(terms, row), read(row_of(by, row), 0));
                move |at| read(terms, at) * weight
            }),
            Some(by) => add(sums, count, |row| {
                let (terms, weights) = (row_of(terms, row), row_of(by, row));
                move |at| read(terms, at) * read(weights, at)
            }),
        }
    }
}

/// A running sum, in two parts.
#[derive(Clone, Copy)]
struct Running<T> {
    small: T,
    large: T,
}

impl<T: Float> Running<T> {
    const EMPTY: Running<T> = Running { small: T::NEUTRAL, large: T::NEUTRAL };

    fn settle(&mut self) {
        let (large, lost) = two_sum(self.large, self.small);
        *self = Running { small: if lost == T::ZERO { T::NEUTRAL } else { lost }, large };
    }
}

unsafe fn scan<T: Float>(reals: *mut u8, [rows, width]: [usize; 2], lanes: usize, block: usize) {
    // SAFETY: as the caller of `Sums::scan` promises.
    let reals = unsafe { slice::from_raw_parts_mut(reals.cast::<T>(), rows * width) };
    let along = match lanes {
        1 => return scan_across(reals, width, block),
        2 => scan_along::<T, 2>,
        4 => scan_along::<T, 4>,
        8 => scan_along::<T, 8>,
        16 => scan_along::<T, 16>,
        _ => unreachable!("no vector has {lanes} floats"),
    };
    (0..width).for_each(|column| along(&mut reals[column..], width, block));
}

fn scan_across<T: Float>(reals: &mut [T], width: usize, block: usize) {
    const STRIP: usize = 256;
    for first in (0..width).step_by(STRIP) {
        let sums = &mut [Running::<T>::EMPTY; STRIP][..STRIP.min(width - first)];
        for rows in reals.chunks_mut(block * width) {
            for row in rows.chunks_exact_mut(width) {
                for (real, sum) in row[first..].iter_mut().zip(&mut *sums) {
                    sum.small = sum.small + *real;
                    *real = sum.large + sum.small;
                }
            }
            sums.iter_mut().for_each(Running::settle);
        }
    }
}

/// Scans the reals that lie a `step` apart, by Sklansky's steps within each vector.
fn scan_along<T: Float, const LANES: usize>(reals: &mut [T], step: usize, block: usize) {
    let mut sum = Running::<T>::EMPTY;
    for block in reals.chunks_mut(block * step) {
        for vector in block.chunks_mut(LANES * step) {
            let mut lanes: [T; LANES] =
                from_fn(|lane| vector.get(lane * step).copied().unwrap_or(T::NEUTRAL));
            for level in 0..LANES.ilog2() {
                for lane in 0..LANES {
                    if lane >> level & 1 == 1 {
                        lanes[lane] = lanes[(lane >> level << level) - 1] + lanes[lane];
                    }
                }
            }
            for (lane, prefix) in lanes.into_iter().enumerate() {
                if let Some(real) = vector.get_mut(lane * step) {
                    *real = sum.large + (sum.small + prefix);
                }
            }
            sum.small = sum.small + lanes[LANES - 1];
        }
        sum.settle();
    }
}

unsafe fn carry<T: Float>(run: *mut u8, len: usize, edges: [*const u8; 2], rises: bool) {
    // SAFETY: as the caller of `Sums::carry` promises.
    let (run, [start, end]) = unsafe {
        (slice::from_raw_parts_mut(run.cast::<T>(), len), edges.map(|x| x.cast::<T>().read()))
    };
    for real in run {
        let sum = start + *real;
        *real = if rises & (end < sum) { end } else { sum };
    }
}
