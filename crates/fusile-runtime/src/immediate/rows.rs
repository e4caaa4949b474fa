//! Arithmetic on short rows, in a loop that has shown itself to be one over slices.
//!
//! Recording, planning and launching cost about a microsecond an operation, which is more than a short row's
//! arithmetic, and a write ends the kernel before much can be fused. So what descends from many short
//! writes, or was read for them, is computed at once, as is a row of shared memory. A program that is not such a loop never comes here, and stays lazy.

use super::arithmetic::{self, Run, Steps};
use super::is_tiny;
use super::write::exclusive;
use crate::evaluate::for_each_buffer;
use crate::lazy::backlog::Backlog;
use crate::lazy::home::Home;
use crate::lazy::node::{Data, Dense, Node, next_version};
use crate::{Device, Lazy};
use fusile_ir::{AxisOrder, DType, Elementwise, Scalar, View, element_count};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The most elements that are computed faster here than by a kernel.
pub const SHORT_ROW: usize = 1024;

/// So many short writes in turn are a loop.
pub const A_LOOP: u32 = 32;

const ON_CPU: Home = Home::On(Device::Cpu);

/// An operand.
#[derive(Clone, Copy)]
pub enum Row<'a> {
    /// The same value at each position.
    Scalar(Scalar),
    /// What a view selects of an array.
    Of(&'a Lazy, &'a View),
}

impl<'a> Row<'a> {
    /// Its elements, if they have this dtype and shape and are at hand.
    fn run(self, dtype: DType, shape: &[usize]) -> Option<Run<'a>> {
        match self {
            Row::Scalar(value) if value.dtype() == dtype => Some(Run::Repeated(value)),
            Row::Of(base, view)
                if base.dtype() == dtype
                    && view.shape().iter().eq(shape)
                    && base.0.home == ON_CPU =>
            {
                let Data::Dense(Dense { memory, order }) = base.0.data.get()? else { return None };
                Some(Run::Of(memory.bytes(), Steps::of(view, order)?))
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
    if !(is_looping && is_short(shape) && arithmetic::accepts(op, dtype)) {
        return None;
    }
    let runs = [operands[0].run(dtype, shape)?, operands[1].run(dtype, shape)?];
    let memory = arithmetic::compute(op, dtype, element_count(shape), runs)?;
    let data =
        Data::Dense(Dense { memory: Arc::new(memory), order: AxisOrder::row_major(shape.len()) });
    let mut backlog = Backlog::after(A_LOOP);
    *backlog.is_cut_by_sharing.get_mut() =
        operands.iter().any(|row| matches!(row, Row::Of(base, _) if base.is_cut_by_sharing()));
    Some(Node::without_operands(dtype, shape.into(), ON_CPU, data.into(), backlog))
}

impl Lazy {
    /// Whether it descends from a loop over short slices, or feeds one.
    #[inline]
    pub fn is_in_short_loop(&self) -> bool {
        self.0.backlog.short_writes >= A_LOOP || self.0.backlog.feeds_a_loop.load(Relaxed)
    }

    /// Notes that a loop reads the arrays behind this value, so that it finds their rows at hand.
    pub(crate) fn feed_a_loop(&self) {
        for_each_buffer(self, |source| source.0.backlog.feeds_a_loop.store(true, Relaxed));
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
        let (target, order) = node.data.get_mut()?.writable()?;
        let (steps, size) = (Steps::of(view, order)?, node.dtype.size());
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
