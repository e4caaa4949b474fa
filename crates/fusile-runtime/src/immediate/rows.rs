//! Arithmetic on short rows, in a loop that has shown itself to be one over slices.
//!
//! Recording, planning and launching cost about a microsecond an operation, which is more than a short row's
//! arithmetic, and a write ends the kernel before much can be fused. So what descends from many short
//! writes is computed at once. A program that is not such a loop never comes here, and stays lazy.

use super::{exclusive, is_tiny};
use crate::lazy::backlog::Backlog;
use crate::lazy::home::Home;
use crate::lazy::node::{Data, Dense, Node, next_version};
use crate::{Device, Lazy, Memory};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fusile_ir::{AxisOrder, DType, Elementwise, Scalar, View, element_count};
use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

/// The most elements that are computed faster here than by a kernel.
pub const SHORT_ROW: usize = 1024;

/// So many short writes in turn are a loop.
const A_LOOP: u32 = 32;

const ON_CPU: Home = Home::On(Device::Cpu);

/// An operand.
#[derive(Clone, Copy)]
pub enum Row<'a> {
    /// The same value at each position.
    Scalar(Scalar),
    /// What a view selects of an array.
    Of(&'a Lazy, &'a View),
}

/// Elements at regular steps.
#[derive(Clone, Copy)]
struct Steps {
    start: isize,
    step: isize,
}

impl Steps {
    /// Those of `view` in row-major order, over a base that lies in `order`, if they are regular.
    fn of(view: &View, order: &AxisOrder) -> Option<Steps> {
        if view.is_whole() && order.iter().is_sorted() {
            return Some(Steps { start: 0, step: 1 });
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
    fn at(self, position: usize) -> usize {
        (self.start + position as isize * self.step) as usize
    }
}

/// Elements to read. One that is repeated has a step of 0.
struct Source<'a, T> {
    elements: &'a [T],
    steps: Steps,
}

impl<'a> Row<'a> {
    /// Its elements, if they have this dtype and shape and are at hand. A scalar is put in `spare`.
    fn source<T: Pod>(
        self,
        dtype: DType,
        shape: &[usize],
        spare: &'a mut [T; 1],
    ) -> Option<Source<'a, T>> {
        match self {
            Row::Scalar(value) if value.dtype() == dtype => {
                value.write(cast_slice_mut(spare));
                Some(Source { elements: spare, steps: Steps { start: 0, step: 0 } })
            }
            Row::Of(base, view)
                if base.dtype() == dtype
                    && view.shape().iter().eq(shape)
                    && base.0.home == ON_CPU =>
            {
                let Data::Dense(Dense { memory, order }) = base.0.data.get()? else { return None };
                Some(Source {
                    elements: cast_slice(memory.bytes()),
                    steps: Steps::of(view, order)?,
                })
            }
            _ => None,
        }
    }
}

fn is_short(shape: &[usize]) -> bool {
    !shape.is_empty() && (1..=SHORT_ROW).contains(&element_count(shape)) && is_tiny(1)
}

/// `op` of `operands`, if they are short rows of a loop, of one float dtype, and at hand.
#[inline]
pub fn compute_rows(op: Elementwise, operands: [Row; 2]) -> Option<Lazy> {
    let is_looping =
        operands.iter().any(|row| matches!(row, Row::Of(base, _) if base.is_in_short_loop()));
    let ([Row::Of(base, view), _] | [_, Row::Of(base, view)]) = operands else { return None };
    let (dtype, shape) = (base.dtype(), view.shape());
    let memory = match dtype {
        _ if !is_looping || !is_short(shape) => None,
        DType::Float64 => arithmetic::<f64>(op, dtype, shape, operands),
        DType::Float32 => arithmetic::<f32>(op, dtype, shape, operands),
        _ => None,
    }?;
    let data =
        Data::Dense(Dense { memory: Arc::new(memory), order: AxisOrder::row_major(shape.len()) });
    Some(Node::without_operands(dtype, shape.into(), ON_CPU, data.into(), Backlog::after(A_LOOP)))
}

fn arithmetic<T>(op: Elementwise, dtype: DType, shape: &[usize], [a, b]: [Row; 2]) -> Option<Memory>
where
    T: Pod + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let [left, right] = &mut [[T::zeroed()]; 2];
    let sources = [a.source(dtype, shape, left)?, b.source(dtype, shape, right)?];
    let mut memory = Memory::new(element_count(shape) * dtype.size()).ok()?;
    let results = cast_slice_mut(memory.bytes_mut());
    match op {
        Elementwise::Add => fill(results, sources, T::add),
        Elementwise::Subtract => fill(results, sources, T::sub),
        Elementwise::Multiply => fill(results, sources, T::mul),
        Elementwise::Divide => fill(results, sources, T::div),
        _ => return None,
    }
    Some(memory)
}

/// The first three arms are ones that Rust vectorises.
fn fill<T: Copy>(results: &mut [T], [a, b]: [Source<T>; 2], function: impl Fn(T, T) -> T) {
    let [left, right] = [&a, &b].map(|x| &x.elements[x.steps.at(0)..]);
    let (results, [x, y]) = (results.iter_mut(), [left[0], right[0]]);
    match [a.steps.step, b.steps.step] {
        [1, 1] => results.zip(left.iter().zip(right)).for_each(|(z, (&x, &y))| *z = function(x, y)),
        [1, 0] => results.zip(left).for_each(|(z, &x)| *z = function(x, y)),
        [0, 1] => results.zip(right).for_each(|(z, &y)| *z = function(x, y)),
        _ => results.enumerate().for_each(|(at, z)| {
            *z = function(a.elements[a.steps.at(at)], b.elements[b.steps.at(at)]);
        }),
    }
}

impl Lazy {
    /// Whether it descends from a loop over short slices.
    #[inline]
    pub fn is_in_short_loop(&self) -> bool {
        self.0.backlog.short_writes >= A_LOOP
    }

    /// Whether this write of a loop's is one to compute now. A pending write makes all that follows it
    /// pending, so now and then a few in a row are, which may be to several arrays.
    pub(crate) fn is_to_catch_up(&self) -> bool {
        self.0.home == ON_CPU && (A_LOOP..A_LOOP + 8).contains(&(self.0.backlog.short_writes % 128))
    }

    /// Writes `value` through `view`, if it is a short row of a loop, both are at hand, and nothing
    /// else can see this buffer.
    pub(crate) fn assign_row(&mut self, view: &View, value: &Lazy) -> Option<()> {
        let Data::Dense(Dense { memory: row, order }) = value.0.data.get()? else { return None };
        let suits = value.is_in_short_loop() && is_short(view.shape()) && order.iter().is_sorted();
        let row = (suits && self.0.home == ON_CPU).then(|| row.bytes())?;
        let node = exclusive(self)?;
        let Data::Dense(Dense { memory, order }) = node.data.get_mut()? else { return None };
        let (steps, size) = (Steps::of(view, order)?, node.dtype.size());
        let target = Arc::get_mut(memory).filter(|memory| !memory.is_protected())?.bytes_mut();
        match steps.step {
            1 => target[steps.at(0) * size..][..row.len()].copy_from_slice(row),
            _ => row.chunks_exact(size).enumerate().for_each(|(at, element)| {
                target[steps.at(at) * size..][..size].copy_from_slice(element);
            }),
        }
        (node.version, node.backlog.short_writes) = (next_version(), A_LOOP);
        Some(())
    }
}
