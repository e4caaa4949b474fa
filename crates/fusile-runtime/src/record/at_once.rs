//! Small steps on computed arrays of the CPU's, straight from their windows.
//!
//! Each gives what its [recorded form](super::operations) would, but with no node for a view, a broadcast or a
//! cast on the way. One that gives nothing has changed no value. None evaluates, waits or takes a lock, so a
//! front end may lend its operands without holding them.

use super::{Lazy, budget};
use crate::Memory;
use crate::immediate::{Element, Outcome, Pane, PaneMut};
use crate::node::{Data, Dense, Handle, Home};
use crate::profile::Phase;
use crate::{Device, default_device};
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
    fn array(self, result: Handle) -> Lazy {
        result.is_cut_by_sharing.store(self.is_cut_by_sharing, Relaxed);
        Lazy(result)
    }

    #[inline(always)]
    fn reduced(self, outcome: Outcome) -> Reduced {
        match outcome {
            Outcome::Scalar(value) => Reduced::Scalar(value),
            Outcome::Array(result) => Reduced::Array(self.array(result)),
        }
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
    /// It as a value of the CPU's.
    #[inline]
    pub fn into_value(self) -> Lazy {
        match self {
            Reduced::Scalar(value) => {
                Lazy::computed(value.dtype(), &[], Home::CPU, Data::Scalar(value))
            }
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

    /// Its bytes to write, if it is the CPU's and row-major, and nothing else can see its buffer or that is
    /// small enough to copy.
    #[inline(always)]
    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        if self.0.home != Home::CPU {
            return None;
        }
        let (bytes, is_row_major): (*mut [u8], _) = match self.0.overwrite() {
            Some((bytes, order)) => (bytes, order.is_row_major()),
            None => self.unshare()?,
        };
        // SAFETY: they are borrowed from `self`, in one of two ways.
        is_row_major.then_some(unsafe { &mut *bytes })
    }

    /// Takes a copy of a small buffer that others can see. Returns its bytes, and whether they are row-major.
    #[inline(never)]
    fn unshare(&mut self) -> Option<(*mut [u8], bool)> {
        let is_cheap =
            |dense: &&Dense| !dense.memory.is_foreign() && budget().admits(self.0.size());
        let Dense { memory, order } = self.0.host_buffer().filter(is_cheap)?;
        let copy = Dense { memory: Memory::small_copy(memory.bytes()).ok()?, order: order.clone() };
        *self = Lazy::computed(self.dtype(), self.shape(), Home::CPU, Data::Dense(copy));
        self.0.overwrite().map(|(bytes, order)| (bytes as *mut [u8], order.is_row_major()))
    }

    #[inline(always)]
    fn pane_mut<'a>(&'a mut self, window: &'a Window) -> Option<PaneMut<'a>> {
        let dtype = self.dtype();
        PaneMut::of(self.bytes_mut()?, window, dtype)
    }

    /// The bytes of its element at a row-major `position`, if it has been computed on the CPU in that order.
    #[inline(always)]
    pub fn element_at_once(&self, position: usize) -> Option<&[u8]> {
        let (Dense { memory, order }, dtype) = (self.0.host_buffer()?, self.dtype());
        if !self.takes_elements() || !order.is_row_major() {
            return None;
        }
        Some(&memory.bytes()[position * dtype.size()..][..dtype.size()])
    }

    /// Sets that element to `value`, which has its dtype.
    #[inline(always)]
    pub fn set_element_at_once(&mut self, position: usize, value: Scalar) -> Option<()> {
        if !budget().admits(1) {
            return None;
        }
        value.write(&mut self.bytes_mut()?[position * value.dtype().size()..]);
        Some(())
    }

    /// The array of `shape` with `value` everywhere, if it is small and the CPU is the default device.
    #[inline]
    pub fn fill_at_once(value: Scalar, shape: &[usize]) -> Option<Lazy> {
        matches!(default_device(), Ok(Device::Cpu))
            .then(|| budget().fill(shape, Element::of(value).pane()))?
            .map(Lazy)
    }

    /// `op` of `operands`, if they broadcast and their result would be row-major. All but a condition are cast to
    /// `dtype`, which it accepts.
    #[inline(never)]
    pub fn apply_at_once<const N: usize>(
        op: Elementwise,
        dtype: DType,
        operands: &[Pane; N],
    ) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(operands)?);
        Some(lineage.array(budget().map(op, dtype, operands)?))
    }

    /// The fold by `op` of some `axes` of `operand`, which has a dtype that it accepts.
    #[inline]
    pub fn fold_at_once(operand: Pane, op: Reduction, axes: AxisSet) -> Option<Reduced> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&[operand])?);
        Some(lineage.reduced(budget().fold(op, axes, operand)?))
    }

    /// The sum along `axis` of the products of `factors`. They have one dtype, which can be summed. The first has
    /// the leading axes of `shape`, and the second the trailing ones.
    #[inline(always)]
    pub fn contract_at_once(factors: [Pane; 2], shape: &[usize], axis: usize) -> Option<Reduced> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&factors)?);
        Some(lineage.reduced(budget().contract(factors, shape, axis)?))
    }

    /// The [product](Self::product) of two matrices, in their own dtype.
    #[inline]
    pub fn product_at_once(factors: [Pane; 2], shape: [usize; 2]) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&factors)?);
        Some(lineage.array(budget().product(factors, &shape)?))
    }

    /// [`concat`](Self::concat), if the `parts` are fit for it and the result would be row-major.
    pub fn concat_at_once(parts: &[Pane], axis: usize) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(parts)?);
        Some(lineage.array(budget().concat(parts, axis)?))
    }

    /// How many of some contiguous bools are true.
    pub fn count_at_once(flags: Pane) -> Option<Scalar> {
        Lineage::of(&[flags]).and_then(|_| budget().count(flags))
    }

    /// `source[key]`, for integers that are in range, or a mask over its first axes.
    pub fn take_at_once(source: Pane, key: Pane) -> Option<Lazy> {
        let (_phase, lineage) = (Phase::SmallSteps.enter(), Lineage::of(&[source, key])?);
        Some(lineage.array(budget().take(source, key)?))
    }

    /// `window[key] = value`, for such a key, and a value of this dtype that has that shape or no axes.
    pub fn put_at_once(&mut self, window: &Window, key: Pane, value: Pane) -> Option<()> {
        let _phase = Phase::SmallSteps.enter();
        budget().put(self.pane_mut(window)?, key, value)
    }

    /// [`assign`](Self::assign), for a `value` of this dtype that broadcasts to the window. With an `op` that
    /// keeps the dtype, it assigns that of the old elements and `value`.
    #[inline(always)]
    pub fn store_at_once(
        &mut self,
        window: &Window,
        op: Option<Elementwise>,
        value: Pane,
    ) -> Option<()> {
        let (_phase, budget) = (Phase::SmallSteps.enter(), budget());
        if budget.admits(window.count()) {
            budget.store(self.pane_mut(window)?, op, value)
        } else {
            None
        }
    }
}
