//! Values that a front end keeps for work that it has not yet recorded.

use super::{Lazy, header};
use crate::node::{Deferral, Edge, Handle, Home, Op, Summary};
use fusile_ir::DType;
use std::sync::Weak;

/// Holds values as pending work does, and not as the program does. So if it becomes their last holder
/// and they take much memory, its owner is told to [record](Deferral::record) its work.
pub struct Deferred<const N: usize>(Handle);

impl<const N: usize> Deferred<N> {
    /// Holds `values` for `owner`.
    pub fn new(values: [&Lazy; N], owner: Weak<dyn Deferral>) -> Deferred<N> {
        let operands = values.iter().map(|value| Edge::Node((*value.0).clone())).collect();
        // With no elements, it guarantees nothing.
        let empty = header(DType::Bool, &[0], Home::Anywhere);
        Deferred(empty.pending(Op::Deferred(owner), operands, Summary::default()).listed())
    }

    /// The values that it holds.
    pub fn values(&self) -> [Lazy; N] {
        let mut values = Lazy::operands_of(&self.0).into_iter();
        std::array::from_fn(|_| values.next().expect("it is never computed"))
    }
}
