//! Small steps on computed arrays of the CPU's, straight from their views.
//!
//! Each gives what its [recorded form](super::operations) would, but with no node for a view, a broadcast or a
//! cast on the way. One that gives nothing has done nothing. None evaluates, waits or takes a lock, so a front
//! end may lend its operands without holding them.

use super::operations::{Input, with_sources};
use super::{Lazy, budget};
use crate::node::{Home, Op};
use fusile_ir::{DType, Elementwise, Format, Shape, View, element_count};

#[inline]
fn are_on_cpu(inputs: &[Input]) -> Option<()> {
    (Home::common(inputs.iter().filter_map(|input| Some(input.base()?.0.home))) == Home::CPU)
        .then_some(())
}

impl Lazy {
    /// `op` of `inputs`, which broadcast to `shape`. All but a condition are cast to `dtype`, which it accepts.
    #[inline]
    pub fn apply_at_once(
        op: Elementwise,
        dtype: DType,
        shape: &[usize],
        inputs: &[Input],
    ) -> Option<Lazy> {
        are_on_cpu(inputs)?;
        let data = with_sources(inputs, |sources| budget().map(op, dtype, shape, sources))?;
        Some(Lazy::at_once(op.result(dtype), shape, Home::CPU, data, inputs))
    }

    /// The sum along `axis` of the products of `factors`. They have one dtype, which can be summed. The first has
    /// the leading axes of `shape`, and the second the trailing ones.
    #[inline]
    pub fn contract_at_once(factors: [Input; 2], shape: &[usize], axis: usize) -> Option<Lazy> {
        are_on_cpu(&factors)?;
        let (shape, data) =
            with_sources(&factors, |both| budget().contract([&both[0], &both[1]], shape, axis))?;
        Some(Lazy::at_once(factors[0].dtype(), &shape, Home::CPU, data, &factors))
    }

    /// The [product](Self::product) of two matrices that are not empty, in their own dtype.
    #[inline]
    pub fn product_at_once(factors: [Input; 2], shape: [usize; 2]) -> Option<Lazy> {
        let (dtype, budget) = (factors[0].dtype(), budget());
        are_on_cpu(&factors).filter(|()| budget.admits(element_count(&shape)))?;
        let data = with_sources(&factors, |all| {
            budget.compute(&Op::Product(Format::Of(dtype)), dtype, &shape, all)
        })?;
        Some(Lazy::at_once(dtype, &shape, Home::CPU, data, &factors))
    }

    /// `source[indices]`, for an array of integers that are in range.
    pub fn take_at_once(source: Input, indices: Input) -> Option<Lazy> {
        let inputs = [source, indices];
        let shape: Shape =
            indices.shape().iter().chain(source.shape().get(1..)?).copied().collect();
        are_on_cpu(&inputs)?;
        let data = with_sources(&inputs, |both| budget().take(&both[0], &both[1], &shape))?;
        Some(Lazy::at_once(source.dtype(), &shape, Home::CPU, data, &inputs))
    }

    /// [`assign`](Self::assign), for a `value` that broadcasts to the view and shares no memory with this array.
    #[inline]
    pub fn store_at_once(&mut self, view: &View, value: Input) -> Option<()> {
        are_on_cpu(&[Input::Whole(self), value]).filter(|()| self.0.home == Home::CPU)?;
        with_sources(&[value], |value| budget().store(|| self.0.overwrite(), view, &value[0]))
    }
}
