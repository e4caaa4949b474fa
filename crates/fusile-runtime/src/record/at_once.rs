//! Small steps on computed arrays of the CPU's, straight from their views.
//!
//! Each gives what its [recorded form](super::operations) would, but with no node for a view, a broadcast or a
//! cast on the way. One that gives nothing has done nothing. None evaluates, waits or takes a lock, so a front
//! end may lend its operands without holding them.

use super::operations::{Input, with_sources};
use super::{Lazy, budget};
use crate::immediate::Source;
use crate::node::{Data, Home, Op};
use crate::profile::Phase;
use fusile_ir::{
    AxisOrder, DType, Elementwise, Format, MAX_RANK, Reduction, Scalar, View, element_count,
};
use std::sync::atomic::Ordering::Relaxed;

#[inline]
fn are_on_cpu(inputs: &[Input]) -> Option<()> {
    (Home::common(inputs.iter().filter_map(|input| Some(input.base()?.0.home))) == Home::CPU)
        .then_some(())
}

impl Lazy {
    /// `op` of what `input` gives for each of its operands. They broadcast to `shape`, and all but a condition
    /// are cast to `dtype`, which it accepts.
    ///
    /// They are asked for one by one, since moving a list of them would stall the processor on each.
    #[inline(always)]
    pub fn apply_at_once<'a>(
        op: Elementwise,
        dtype: DType,
        shape: &[usize],
        input: impl Fn(usize) -> Option<Input<'a>>,
    ) -> Option<Lazy> {
        let (_phase, mut sources) = (Phase::SmallSteps.enter(), [Source::NONE; 3]);
        let (sources, mut is_on_cpu, mut is_cut) = (&mut sources[..op.arity()], false, false);
        for (at, source) in sources.iter_mut().enumerate() {
            let input = input(at)?;
            *source = input.source()?;
            if let Some(Lazy(node)) = input.base() {
                is_on_cpu |= node.home.is_cpu()?;
                is_cut |= node.is_cut_by_sharing();
            }
        }
        if !is_on_cpu {
            return None;
        }
        let data = budget().map(op, dtype, shape, sources)?;
        let value = Lazy::computed(op.result(dtype), shape, Home::CPU, data);
        value.0.is_cut_by_sharing.store(is_cut, Relaxed);
        Some(value)
    }

    /// The fold by `op` of all the elements of `input`, which has some, and a dtype that it accepts.
    #[inline]
    pub fn fold_at_once(input: Input, op: Reduction) -> Option<Scalar> {
        let (budget, axes) = (budget(), (0..input.shape().len()).collect());
        are_on_cpu(&[input]).filter(|()| budget.admits(1))?;
        let (_phase, dtype) = (Phase::SmallSteps.enter(), op.result(input.dtype()));
        let Data::Scalar(value) =
            budget.compute(&Op::Reduce(op, axes), dtype, &[], &[input.source()?])?
        else {
            unreachable!("it has no axes")
        };
        Some(value)
    }

    /// The sum along `axis` of the products of `factors`. They have one dtype, which can be summed. The first has
    /// the leading axes of `shape`, and the second the trailing ones.
    #[inline]
    pub fn contract_at_once(factors: [Input; 2], shape: &[usize], axis: usize) -> Option<Lazy> {
        are_on_cpu(&factors)?;
        let (_phase, a, b) =
            (Phase::SmallSteps.enter(), factors[0].source()?, factors[1].source()?);
        let (shape, data) = budget().contract([&a, &b], shape, axis)?;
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

    /// `source[key]`, for an array of integers that are in range, or a mask over its first axes.
    pub fn take_at_once(source: Input, key: Input) -> Option<Lazy> {
        let (_phase, inputs) = (Phase::SmallSteps.enter(), [source, key]);
        are_on_cpu(&inputs).filter(|()| is_key(key, source.shape()))?;
        let (shape, data) = budget().take(&source.source()?, &key.source()?)?;
        Some(Lazy::at_once(source.dtype(), &shape, Home::CPU, data, &inputs))
    }

    /// `view[key] = value`, for such a key, and a value of this dtype that has that shape or no axes.
    pub fn put_at_once(&mut self, view: &View, key: Input, value: Input) -> Option<()> {
        let (_phase, fits) = (Phase::SmallSteps.enter(), value.dtype() == self.dtype());
        are_on_cpu(&[Input::Whole(self), key, value])
            .filter(|()| fits && is_key(key, view.shape()))?;
        budget().put(self.target()?, view, &key.source()?, &value.source()?)
    }

    /// [`assign`](Self::assign), for a `value` that broadcasts to the view. With an `op` that keeps their dtype,
    /// it assigns that of the old elements and `value`.
    #[inline(always)]
    pub fn store_at_once(
        &mut self,
        view: &View,
        op: Option<Elementwise>,
        value: Input,
    ) -> Option<()> {
        let (_phase, fits) = (Phase::SmallSteps.enter(), value.dtype() == self.dtype());
        value.base().map_or(Some(true), |base| base.0.home.is_cpu()).filter(|_| fits)?;
        budget().store(self.target()?, view, op, &value.source()?)
    }

    /// Its buffer, if it is the CPU's and nothing else can see that.
    #[inline(always)]
    fn target(&mut self) -> Option<(&mut [u8], &AxisOrder)> {
        (self.0.home == Home::CPU).then(|| self.0.overwrite())?
    }
}

fn is_key(key: Input, shape: &[usize]) -> bool {
    (key.dtype().is_integer() || key.dtype() == DType::Bool)
        && (1..=MAX_RANK - shape.len()).contains(&key.shape().len())
}
