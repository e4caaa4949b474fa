//! Fourier and cosine transforms, by `rustfft`, `realfft` and `rustdct`.

mod lines;

use super::{Operand, Output};
use crate::cache::Cache;
use crate::{Error, lock, require_room};
use bytemuck::Pod;
use fusile_fourier::{Plan, Real};
use fusile_ir::{DType, Fourier};
use lines::Lines;
use num_complex::Complex;
use std::any::Any;
use std::sync::{Arc, Mutex};

/// A generation holds plans for this many elements in all, counting `OVERHEAD` more for each.
const CAPACITY: usize = 4 << 20;
const OVERHEAD: usize = 16 << 10;

type Key = (Fourier, DType, usize);

static PLANS: Mutex<Cache<Key, Option<Arc<dyn Any + Send + Sync>>>> =
    Mutex::new(Cache::new(CAPACITY));

pub fn transform(
    kind: Fourier,
    x: &Operand,
    axis: usize,
    output: Output,
    threads: usize,
) -> Result<(), Error> {
    let key = (kind, x.dtype.real(), x.shape[axis].max(output.shape[axis]));
    let lines = Lines::new(x, axis, output, threads);
    match x.dtype.real() {
        DType::Float32 => run::<f32>(key, lines),
        _ => run::<f64>(key, lines),
    }
}

fn run<T: Real + Pod>(key @ (kind, _, len): Key, lines: Lines) -> Result<(), Error> {
    const FITS: &str = "the buffers have the plan's lengths";
    let half = len / 2 + 1;
    match &*plan::<T>(key)? {
        Plan::Complex(plan) => lines.map(plan.get_outofplace_scratch_len(), |from, to, scratch| {
            plan.process_outofplace_with_scratch(from, to, scratch)
        }),
        Plan::FromReal(plan) => lines.map(plan.get_scratch_len(), |from: &mut [T], to, scratch| {
            for (from, to) in from.chunks_exact_mut(len).zip(to.chunks_exact_mut(half)) {
                plan.process_with_scratch(from, to, scratch).expect(FITS);
            }
        }),
        Plan::ToReal(plan) => {
            lines.map(plan.get_scratch_len(), |from: &mut [Complex<T>], to, scratch| {
                for (from, to) in from.chunks_exact_mut(half).zip(to.chunks_exact_mut(len)) {
                    // NumPy ignores the imaginary parts that real data cannot have.
                    from[0].im = T::zero();
                    if len % 2 == 0 {
                        from[half - 1].im = T::zero();
                    }
                    plan.process_with_scratch(from, to, scratch).expect(FITS);
                }
            })
        }
        Plan::Cosine(plan) => {
            lines.map(plan.get_scratch_len(), |from: &mut [T], to: &mut [T], scratch| {
                for line in from.chunks_exact_mut(len) {
                    match kind {
                        Fourier::Cosine2 => plan.process_dct2_with_scratch(line, scratch),
                        _ => plan.process_dct3_with_scratch(line, scratch),
                    }
                }
                to.iter_mut().zip(from).for_each(|(to, half)| *to = *half + *half);
            })
        }
    }
}

fn plan<T: Real>(key @ (kind, _, len): Key) -> Result<Arc<Plan<T>>, Error> {
    let weight = len + OVERHEAD;
    if let Some(known) = lock(&PLANS).read(&key, |_| weight, |plan| plan.clone()?.downcast().ok()) {
        return Ok(known);
    }
    require_room(planning_elements(len), size_of::<Complex<T>>())?;
    let plan = Arc::new(match kind {
        Fourier::Forward | Fourier::Backward => T::plan_complex(len, kind == Fourier::Backward),
        Fourier::FromReal | Fourier::ToReal => T::plan_real(len, kind == Fourier::ToReal),
        Fourier::Cosine2 | Fourier::Cosine3 => T::plan_cosine(len),
    });
    *lock(&PLANS).grow(key, weight) = Some(plan.clone());
    Ok(plan)
}

/// At most how many complex numbers planning allocates. What is left of a length without its small
/// factors becomes a convolution of up to four times the size, with several tables.
fn planning_elements(len: usize) -> usize {
    let mut rest = len;
    for factor in [2, 3, 5, 7, 11] {
        while rest.is_multiple_of(factor) {
            rest /= factor;
        }
    }
    4 * len + 16 * rest
}
