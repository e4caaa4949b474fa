//! Arrays that traced functions can read and replace.

use crate::{Array, Result};
use fusile_runtime::trace;

/// An array that its holders share, and any of them can replace. A [traced](crate::jit) function that has captured
/// one reads and sets it at each replay.
///
/// ```
/// use fusile::{Array, Variable, array, jit};
///
/// let total = Variable::new(&Array::scalar(0));
/// let add = jit(|[x]| {
///     total.set(&(total.get() + x.sum(..).astype(fusile::DType::Int32))).unwrap();
///     []
/// });
/// add.call([&array![1, 2]]);
/// add.call([&array![3, 4]]);
/// assert_eq!(total.get().item::<i32>(), 10);
/// ```
#[derive(Clone, PartialEq)]
pub struct Variable(pub(crate) trace::Variable);

impl Variable {
    /// One that starts as `array`.
    pub fn new(array: &Array) -> Variable {
        Variable(trace::Variable::new(array.value()))
    }

    /// What it holds now.
    pub fn get(&self) -> Array {
        Array::whole(self.0.get())
    }

    /// Replaces that. The function of a loop, a branch or a map cannot, unless it made the variable.
    pub fn set(&self, array: &Array) -> Result<()> {
        Ok(self.0.update(|value| *value = array.value())?)
    }

    /// Has `write` change what it holds, in place if nothing else has that. It must not use the variable.
    pub fn update(&self, write: impl FnOnce(&mut Array) -> Result<()>) -> Result<()> {
        self.0.update(|value| {
            let mut array = Array::whole(std::mem::replace(value, Array::scalar(false).base));
            let outcome = write(&mut array);
            *value = array.value();
            outcome
        })?
    }
}
