//! The hardware's own `+ - * /` on runs of floats, which give the bits that a kernel would.

use crate::Memory;
use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};
use fusile_ir::{AxisOrder, DType, Elementwise, Scalar, View};
use std::ops::{Add, Div, Mul, Sub};

/// Elements at regular steps.
#[derive(Clone, Copy)]
pub struct Steps {
    start: isize,
    pub step: isize,
}

impl Steps {
    /// Each element in turn.
    pub const ALL: Steps = Steps { start: 0, step: 1 };

    /// Those of `view` in row-major order, over a base that lies in `order`, if they are regular.
    pub fn of(view: &View, order: &AxisOrder) -> Option<Steps> {
        if view.is_whole() && order.iter().is_sorted() {
            return Some(Steps::ALL);
        }
        let (start, strides) = view.strides_over(&order.strides(view.base_shape()))?;
        let mut moving =
            view.shape().iter().zip(&strides).rev().filter(|axis| *axis.0 > 1).peekable();
        let step = moving.peek().map_or(1, |axis| *axis.1);
        moving.try_fold(step, |due, (&extent, &stride)| {
            (stride == due).then(|| due * extent as isize)
        })?;
        Some(Steps { start, step })
    }

    #[inline]
    pub fn at(self, position: usize) -> usize {
        (self.start + position as isize * self.step) as usize
    }
}

/// An operand's elements.
#[derive(Clone, Copy)]
pub enum Run<'a> {
    Repeated(Scalar),
    Of(&'a [u8], Steps),
}

/// Whether [`compute`] takes `op` on operands of `dtype`.
#[inline]
pub fn accepts(op: Elementwise, dtype: DType) -> bool {
    use Elementwise::{Add, Divide, Multiply, Subtract};
    matches!(op, Add | Subtract | Multiply | Divide)
        && matches!(dtype, DType::Float32 | DType::Float64)
}

/// `op` at each of `len` positions, which is not 0, unless there is no memory for that.
#[inline]
pub fn compute(op: Elementwise, dtype: DType, len: usize, runs: [Run; 2]) -> Option<Memory> {
    let mut memory = Memory::new(len * dtype.size()).ok()?;
    match dtype {
        DType::Float64 => apply::<f64>(op, cast_slice_mut(memory.bytes_mut()), runs),
        _ => apply::<f32>(op, cast_slice_mut(memory.bytes_mut()), runs),
    }
    Some(memory)
}

#[inline]
fn apply<T>(op: Elementwise, results: &mut [T], runs: [Run; 2])
where
    T: Pod + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    match op {
        Elementwise::Add => fill(results, runs, T::add),
        Elementwise::Subtract => fill(results, runs, T::sub),
        Elementwise::Multiply => fill(results, runs, T::mul),
        _ => fill(results, runs, T::div),
    }
}

/// All but the last arm are ones that Rust vectorises.
#[inline]
fn fill<T: Pod>(results: &mut [T], runs: [Run; 2], function: impl Fn(T, T) -> T) {
    let only = |value: Scalar| -> T {
        pod_read_unaligned(&value.parts()[0].to_le_bytes()[..size_of::<T>()])
    };
    let from = |bytes, steps: Steps| cast_slice::<u8, T>(bytes)[steps.at(0)..].iter();
    let element = |run, at| match run {
        Run::Repeated(value) => only(value),
        Run::Of(bytes, steps) => cast_slice(bytes)[steps.at(at)],
    };
    let results = results.iter_mut();
    match runs {
        [Run::Of(a, by @ Steps { step: 1, .. }), Run::Of(b, too @ Steps { step: 1, .. })] => {
            results.zip(from(a, by).zip(from(b, too))).for_each(|(z, (&x, &y))| *z = function(x, y))
        }
        [Run::Of(a, by @ Steps { step: 1, .. }), Run::Repeated(y)] => {
            results.zip(from(a, by)).for_each(|(z, &x)| *z = function(x, only(y)))
        }
        [Run::Repeated(x), Run::Of(b, by @ Steps { step: 1, .. })] => {
            results.zip(from(b, by)).for_each(|(z, &y)| *z = function(only(x), y))
        }
        [a, b] => {
            results.enumerate().for_each(|(at, z)| *z = function(element(a, at), element(b, at)))
        }
    }
}
