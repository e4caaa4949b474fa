//! Small steps on computed arrays of the CPU's, straight from their windows.
//!
//! Each gives what its [recorded form](super::operations) would, but with no node for a view, a broadcast or a
//! cast on the way. One that gives nothing has changed no value. None evaluates, waits or takes a lock, so a
//! front end may lend its operands without holding them.

use super::{Lazy, budget};
use crate::Memory;
use crate::immediate::{Pane, PaneMut};
use crate::node::{Data, Dense, Home};
use crate::profile::Phase;
use fusile_ir::{AxisSet, DType, Elementwise, Reduction, Scalar, Window};
use std::sync::atomic::Ordering::Relaxed;

/// What a result inherits from its operands, of which one at least belongs to the CPU.
#[derive(Clone, Copy)]
struct Lineage {
    is_cut_by_sharing: bool,
}

impl Lineage {
    #[inline(always)]
    fn of(operands: &[Pane]) -> Option<Lineage> {
        let is_cut_by_sharing = operands.iter().any(|operand| operand.is_cut_by_sharing);
        operands.iter().any(|operand| operand.is_on_cpu).then_some(Lineage { is_cut_by_sharing })
    }

    #[inline(always)]
    fn result(self, dtype: DType, shape: &[usize], data: Data) -> Lazy {
        let value = Lazy::computed(dtype, shape, Home::CPU, data);
        value.0.is_cut_by_sharing.store(self.is_cut_by_sharing, Relaxed);
        value
    }
}

/// The result of a small step that may have no axes, and then needs no node.
pub enum Reduced {
    /// It has none.
    Scalar(Scalar),
    /// It has some.
    Array(Lazy),
}

impl Reduced {
    #[inline(always)]
    fn of(lineage: Lineage, dtype: DType, shape: &[usize], data: Data) -> Reduced {
        match data {
            Data::Scalar(value) => Reduced::Scalar(value),
            data => Reduced::Array(lineage.result(dtype, shape, data)),
        }
    }

    /// It as a value of the CPU's.
    #[inline]
    pub fn into_value(self) -> Lazy {
        match self {
            Reduced::Scalar(value) => Lazy::computed(value.dtype(), &[], Home::CPU, Data::Scalar(value)),
            Reduced::Array(value) => value,
        }
    }
}

impl Lazy {
    /// What `window` shows of it, if that is something, and the host has it in row-major order.
    #[inline(always)]
    pub fn pane<'a>(&'a self, window: &'a Window) -> Option<Pane<'a>> {
        Pane::of(&self.0, window)
    }

    /// The same to write, if it is the CPU's and nothing else can see its buffer, or that is small enough to copy.
    #[inline(always)]
    fn pane_mut<'a>(&'a mut self, window: &'a Window) -> Option<PaneMut<'a>> {
        let dtype = (self.0.home == Home::CPU).then(|| self.dtype())?;
        if !self.0.is_exclusive() {
            self.unshare();
        }
        let (bytes, order) = self.0.overwrite()?;
        order.is_row_major().then(|| PaneMut::of(bytes, window, dtype))?
    }

    /// Takes a copy of a small buffer that others can see.
    #[inline(never)]
    fn unshare(&mut self) -> Option<()> {
        let Dense { memory, order } = self.0.host_buffer().filter(|dense| !dense.memory.is_foreign())?;
        if !self.owns_its_buffer() && budget().admits(self.0.size()) {
            let data = Data::Dense(Dense { memory: Memory::small_copy(memory.bytes()).ok()?, order: order.clone() });
            *self = Lazy::computed(self.dtype(), self.shape(), Home::CPU, data);
        }
        Some(())
    }

    /// The first element that `window` shows, if it has been computed on the CPU.
    #[inline(always)]
    pub fn element_at_once(&self, window: &Window) -> Option<Scalar> {
        let pane = self.pane(window).filter(|pane| pane.is_on_cpu && budget().admits(1))?;
        Some(pane.at(&[]))
    }

    /// Sets that element to `value`, which has its dtype.
    #[inline(always)]
    pub fn set_element_at_once(&mut self, window: &Window, value: Scalar) -> Option<()> {
        budget().admits(1).then(|| self.pane_mut(window))?.map(|pane| pane.set_first(value))
    }

    /// `op` of `operands`, if they broadcast and their result would be row-major. All but a condition are cast to
    /// `dtype`, which it accepts.
    #[inline(always)]
    pub fn apply_at_once<const N: usize>(op: Elementwise, dtype: DType, operands: [Pane; N]) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&operands)?);
        budget().map(op, dtype, operands, #[inline(always)] |shape, data| lineage.result(op.result(dtype), shape, data))
    }

    /// The fold by `op` of some `axes` of `operand`, which has a dtype that it accepts.
    #[inline]
    pub fn fold_at_once(operand: Pane, op: Reduction, axes: AxisSet) -> Option<Reduced> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&[operand])?);
        let (shape, data) = budget().fold(op, axes, operand)?;
        Some(Reduced::of(lineage, op.result(operand.dtype()), &shape, data))
    }

    /// The sum along `axis` of the products of `factors`. They have one dtype, which can be summed. The first has
    /// the leading axes of `shape`, and the second the trailing ones.
    #[inline(always)]
    pub fn contract_at_once(factors: [Pane; 2], shape: &[usize], axis: usize) -> Option<Reduced> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&factors)?);
        let (shape, data) = budget().contract(factors, shape, axis)?;
        Some(Reduced::of(lineage, factors[0].dtype(), &shape, data))
    }

    /// The [product](Self::product) of two matrices, in their own dtype.
    #[inline]
    pub fn product_at_once(factors: [Pane; 2], shape: [usize; 2]) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&factors)?);
        Some(lineage.result(factors[0].dtype(), &shape, budget().product(factors, &shape)?))
    }

    /// `source[key]`, for integers that are in range, or a mask over its first axes.
    pub fn take_at_once(source: Pane, key: Pane) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&[source, key])?);
        let (shape, data) = budget().take(source, key)?;
        Some(lineage.result(source.dtype(), &shape, data))
    }

    /// `window[key] = value`, for such a key, and a value of this dtype that has that shape or no axes.
    pub fn put_at_once(&mut self, window: &Window, key: Pane, value: Pane) -> Option<()> {
        let _phase = Phase::SmallSteps.enter();
        budget().put(self.pane_mut(window)?, key, value)
    }

    /// [`assign`](Self::assign), for a `value` of this dtype that broadcasts to the window. With an `op` that
    /// keeps the dtype, it assigns that of the old elements and `value`.
    #[inline(always)]
    pub fn store_at_once(&mut self, window: &Window, op: Option<Elementwise>, value: Pane) -> Option<()> {
        let (_phase, budget) = (Phase::SmallSteps.enter(), budget());
        budget.store(budget.admits(window.count()).then(|| self.pane_mut(window))??, op, value)
    }
}
