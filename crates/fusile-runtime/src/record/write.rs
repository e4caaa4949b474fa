//! Writes, which make a new version, and single elements, which a loop over them needs with no node made.

use super::operations::Input;
use super::{Lazy, budget, device_for, evaluate};
use crate::Device;
use crate::immediate::{Source, position};
use crate::node::{Dense, Home, Op};
use fusile_ir::{Scalar, View, element_count};

impl Lazy {
    /// Becomes the version in which the elements that `view` selects hold `value`, which has this
    /// dtype and either the view's shape or no axes. The view must not repeat an element.
    pub fn assign(&mut self, view: &View, value: &Lazy) {
        assert!(view.base_shape() == self.shape() && value.dtype() == self.dtype());
        assert!(value.shape().is_empty() || value.shape() == view.shape());
        if element_count(view.shape()) == 0 {
            return;
        }
        if view.is_whole() || self.0.size() == 1 {
            let all = View::whole(value.shape()).broadcast(view.shape()).reshape(self.shape());
            *self = value.view(&all).given(self.0.home);
        } else if !self.assign_at_once(view, value) {
            let (op, inputs) =
                (Op::Update(view.clone().into()), [Input::Whole(self), Input::Whole(value)]);
            *self = Lazy::record(op, self.dtype(), self.shape(), &inputs);
        }
    }

    /// Writes a small `value` straight into its buffer, and returns true, if nothing else can see that.
    ///
    /// Both are computed for this. A recorded write would be a kernel of its own in any case, and
    /// would keep all the small steps that follow it from being done at once:
    ///
    /// ```text
    /// for i in range(1, n):
    ///     mean[i] = 0.9 * mean[i - 1] + 0.1 * x[i]
    /// ```
    pub(crate) fn assign_at_once(&mut self, view: &View, value: &Lazy) -> bool {
        let budget = budget();
        // An error is met again on reading.
        if !budget.admits(element_count(view.shape()))
            || self.is_symbolic()
            || value.is_symbolic()
            || device_for(&[self, value]) != Ok(Device::Cpu)
            || evaluate(&[self, value]).is_err()
        {
            return false;
        }
        Source::of(&value.0, None).is_some_and(|value| {
            self.0.overwrite().is_some_and(|target| budget.write(target, view, &value))
        })
    }

    /// The element of `view` at `index`, which is in range, if it has been computed on the CPU.
    #[inline]
    pub fn element(&self, view: &View, index: &[usize]) -> Option<Scalar> {
        let Dense { memory, order } = self.0.host_buffer()?;
        let start = position(view, order, index) * self.dtype().size();
        self.takes_elements().then(|| Scalar::read(self.dtype(), &memory.bytes()[start..]))
    }

    /// Sets that element to `value`, which has its dtype, and returns true, if nothing else can see it.
    #[inline]
    pub fn set_element(&mut self, view: &View, index: &[usize], value: Scalar) -> bool {
        let Some((bytes, order)) = self.takes_elements().then(|| self.0.overwrite()).flatten()
        else {
            return false;
        };
        value.write(&mut bytes[position(view, order, index) * value.dtype().size()..]);
        true
    }

    #[inline(always)]
    pub(super) fn takes_elements(&self) -> bool {
        self.0.home == Home::CPU && budget().admits(1)
    }
}
