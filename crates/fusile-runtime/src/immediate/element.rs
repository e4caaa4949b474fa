//! Single elements, with no node made for them: a loop over elements does little else.

use super::is_tiny;
use crate::lazy::home::Home;
use crate::lazy::node::{Data, Dense, next_version};
use crate::{Device, Lazy};
use fusile_compiler::maths;
use fusile_ir::{AxisOrder, Elementwise, Scalar, View};
use std::sync::Arc;

/// `op` of operands that it accepts, unless even that is to be left to a kernel.
#[inline]
pub fn compute_element(op: Elementwise, operands: &[Scalar]) -> Option<Scalar> {
    is_tiny(1).then(|| maths::evaluate(op, operands))
}

/// Where the element of `view` at `index` is, in a base that lies in `order`.
#[inline]
pub fn position(view: &View, order: &AxisOrder, index: &[usize]) -> usize {
    let shape = view.base_shape();
    match view.is_whole() {
        true => order.iter().fold(0, |position, axis| position * shape[axis] + index[axis]),
        false => view.offset_of(&order.strides(shape), index),
    }
}

impl Lazy {
    /// The element of `view` at `index`, which is in range, if it has been computed on the CPU.
    #[inline]
    pub fn element(&self, view: &View, index: &[usize]) -> Option<Scalar> {
        let Data::Dense(Dense { memory, order }) = self.0.data.get()? else { return None };
        let start = position(view, order, index) * self.dtype().size();
        (self.0.home == Home::On(Device::Cpu) && is_tiny(1))
            .then(|| Scalar::read(self.dtype(), &memory.bytes()[start..]))
    }

    /// Sets that element to `value`, which has its dtype, and returns true, if nothing else can see it.
    #[inline]
    pub fn set_element(&mut self, view: &View, index: &[usize], value: Scalar) -> bool {
        let is_here = self.0.home == Home::On(Device::Cpu) && is_tiny(1);
        let Some(node) = Arc::get_mut(&mut self.0).filter(|_| is_here) else { return false };
        let Some((bytes, order)) = node.data.get_mut().and_then(Data::writable) else {
            return false;
        };
        value.write(&mut bytes[position(view, order, index) * node.dtype.size()..]);
        node.version = next_version();
        true
    }
}
