//! What a kernel's body is written with.

use super::trace::{LocalId, Tracer};
use crate::error::or_panic;
use crate::operand::Operand;
use crate::{Array, DType, IntoOperand};
use fusile_ir::program::Combine;
use std::cell::RefCell;

/// Records the statements of a [`Kernel`](super::Kernel): first its parameters, then its parallel
/// loop, and then one iteration.
///
/// Its values are [`Array`]s with no axes, so they have the operators, the elementwise functions and
/// the promotion of any array, but they cannot be read. A mistake panics at the line that made it.
///
/// The closure of a loop or a branch is called once, to record it, so a variable that it changed would
/// have one value however often the block ran. So it is an [`Fn`]: it borrows the values around it,
/// and only a [`Local`] carries one round a loop or out of a block.
///
/// ```compile_fail,E0594
/// # use fusile::{DType, kernel::Kernel};
/// Kernel::new("count", |k| {
///     let out = k.array("out", DType::Int64, 1);
///     let [i] = k.parallel([out.extent(0)]);
///     let mut count = 0; // It must be `k.local(0)`.
///     k.for_(0, &i, |_| count += 1);
///     out.store(&i, count);
/// });
/// ```
pub struct Body(pub(super) RefCell<Tracer>);

/// An array parameter of a kernel.
pub struct Parameter<'k> {
    body: &'k Body,
    number: usize,
    shape: Vec<Array>,
}

/// A variable that each iteration has its own copy of.
pub struct Local<'k> {
    body: &'k Body,
    id: LocalId,
}

/// An integer for each axis of an array: one alone, or a tuple or an array of them.
pub trait Indices {
    #[doc(hidden)]
    fn operands(&self) -> Vec<Operand<'_>>;
}

impl<T: IntoOperand> Indices for T {
    fn operands(&self) -> Vec<Operand<'_>> {
        vec![self.operand()]
    }
}

impl<T: IntoOperand, const N: usize> Indices for [T; N] {
    fn operands(&self) -> Vec<Operand<'_>> {
        self.iter().map(T::operand).collect()
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident)*))*) => {$(
        impl<$($type: IntoOperand),*> Indices for ($($type,)*) {
            fn operands(&self) -> Vec<Operand<'_>> {
                vec![$(self.$field.operand()),*]
            }
        }
    )*};
}
tuples!(() (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E));

impl Body {
    /// Adds a parameter: an array of this dtype and rank, or any view that has them.
    #[track_caller]
    pub fn array(&self, name: &str, dtype: DType, rank: usize) -> Parameter<'_> {
        let (number, shape) = or_panic(self.0.borrow_mut().array(name, dtype, rank));
        Parameter { body: self, number, shape }
    }

    /// Adds a parameter that is one number, and returns its value.
    #[track_caller]
    pub fn scalar(&self, name: &str, dtype: DType) -> Array {
        or_panic(self.0.borrow_mut().scalar(name, dtype))
    }

    /// Starts the parallel loop, which lasts to the end of the kernel, and returns its indices. The
    /// extents follow from the scalars and the shapes.
    #[track_caller]
    pub fn parallel<const N: usize>(&self, extents: [impl IntoOperand; N]) -> [Array; N] {
        let indices = or_panic(self.0.borrow_mut().parallel(&extents.operands()));
        std::array::from_fn(|axis| indices[axis].clone())
    }

    /// A local that starts as `value`, and has its dtype. It lasts to the end of the block.
    #[track_caller]
    pub fn local(&self, value: impl IntoOperand) -> Local<'_> {
        Local { body: self, id: or_panic(self.0.borrow_mut().local(&value.operand(), None)) }
    }

    /// `if condition { then() }`.
    #[track_caller]
    pub fn if_(&self, condition: impl IntoOperand, then: impl Fn()) {
        let token = or_panic(self.0.borrow_mut().begin_if(&condition.operand()));
        self.block(token, then);
    }

    /// `if condition { then() } else { otherwise() }`.
    #[track_caller]
    pub fn if_else(&self, condition: impl IntoOperand, then: impl Fn(), otherwise: impl Fn()) {
        self.if_(condition, then);
        let token = or_panic(self.0.borrow_mut().begin_else());
        self.block(token, otherwise);
    }

    /// `for counter in start..end { body(counter) }`.
    #[track_caller]
    pub fn for_(&self, start: impl IntoOperand, end: impl IntoOperand, body: impl Fn(Array)) {
        self.for_step(start, end, 1, body);
    }

    /// Like [`for_`](Self::for_), in steps of `step`. A negative one counts down, as Python's `range` does.
    #[track_caller]
    pub fn for_step(
        &self,
        start: impl IntoOperand,
        end: impl IntoOperand,
        step: i64,
        body: impl Fn(Array),
    ) {
        let (token, counter) =
            or_panic(self.0.borrow_mut().begin_for(&start.operand(), &end.operand(), step));
        self.block(token, || body(counter));
    }

    /// `while condition() { body() }`.
    #[track_caller]
    pub fn while_(&self, condition: impl Fn() -> Array, body: impl Fn()) {
        let token = or_panic(self.0.borrow_mut().begin_while());
        let condition = condition();
        or_panic(self.0.borrow_mut().begin_while_body(token, &condition.operand()));
        self.block(token, body);
    }

    #[track_caller]
    fn block(&self, token: usize, write: impl FnOnce()) {
        write();
        or_panic(self.0.borrow_mut().end(token));
    }
}

impl Parameter<'_> {
    /// Its extent along `axis`.
    #[track_caller]
    pub fn extent(&self, axis: usize) -> Array {
        self.shape[axis].clone()
    }

    /// The element at `indices`, as it was before the launch or as this iteration has stored it. A
    /// negative constant counts from the end, and any other negative index is out of range.
    #[track_caller]
    pub fn load(&self, indices: impl Indices) -> Array {
        or_panic(self.body.0.borrow_mut().load(self.number, &indices.operands()))
    }

    /// Sets the element at `indices`. The launch is refused unless the indices show that no other
    /// iteration sets it.
    #[track_caller]
    pub fn store(&self, indices: impl Indices, value: impl IntoOperand) {
        self.put(indices, value, None);
    }

    /// Merges `value` into the element at `indices`, which other iterations may do too. The result
    /// has the same bits on any number of threads, and loads do not see it.
    #[track_caller]
    pub fn combine(&self, how: Combine, indices: impl Indices, value: impl IntoOperand) {
        self.put(indices, value, Some(how));
    }

    #[track_caller]
    fn put(&self, indices: impl Indices, value: impl IntoOperand, how: Option<Combine>) {
        or_panic(self.body.0.borrow_mut().store(
            self.number,
            &indices.operands(),
            &value.operand(),
            how,
        ));
    }
}

impl Local<'_> {
    /// What it holds now.
    #[track_caller]
    pub fn get(&self) -> Array {
        or_panic(self.body.0.borrow_mut().get(self.id))
    }

    /// Makes it hold `value`, which is not of a higher [`Kind`](crate::Kind).
    #[track_caller]
    pub fn set(&self, value: impl IntoOperand) {
        or_panic(self.body.0.borrow_mut().set(self.id, &value.operand()));
    }
}
