//! Keeps small steps from being recorded only because an operand was.
//!
//! Whatever reads a pending value is pending too, so one such value could turn a whole loop of small steps into
//! kernels, each of which costs more to launch than to run. It is computed instead, where no fusion is lost.

use super::keep::Occasion;
use super::{Lazy, budget, settle};
use crate::node::Home;
use fusile_ir::{View, element_count};

impl Lazy {
    /// Evaluates this value, of which `view` is about to be an operand, if that is a small part of what must be
    /// stored whole in any case, as a product or a write must.
    #[inline]
    pub(super) fn settle_if_sampled(&self, view: &View) {
        let (node, part) = (&self.0, element_count(view.shape()));
        if (node.summary.is_temporary || node.summary.is_write)
            && !self.is_computed()
            && (node.home == Home::CPU && !self.is_symbolic())
            && (budget().admits(part) && 2 * part <= node.size())
        {
            settle::unasked(Occasion::Read, &[&self.0]);
        }
    }
}

/// Evaluates the pending `operands` of a small step on the CPU, if they are small formulas that meet data here,
/// as in `x + ones(1000)`.
#[inline]
pub fn settle_formulas<'a>(mut operands: impl Iterator<Item = &'a Lazy> + Clone) {
    let pending = operands.clone().filter(|base| !base.is_computed());
    let is_small = |base: &Lazy| budget().admits(base.0.summary.largest) && !base.is_symbolic();
    let is_data = |base: &Lazy| base.0.home == Home::CPU && base.0.host_buffer().is_some();
    if pending.clone().next().is_some() && pending.clone().all(is_small) && operands.any(is_data) {
        pending.for_each(|base| settle::unasked(Occasion::Read, &[&base.0]));
    }
}
