//! NumPy's advanced indexing, and the functions that are made of it.
//!
//! A [key](key) is split into a view and the arrays that index some of its axes. A read is then one
//! gather, which fuses with its indices and its readers, so that only its source needs a buffer. A
//! [write](write) is one scatter, which changes rows of the base in place. Either way the indices are
//! [checked](bounds) at the call.
//!
//! A mask needs neither while it only feeds elementwise work, a reduction or a write by the same mask:
//! see [`Selection`]. Anything else counts the mask and gathers.

pub(crate) mod bounds;
pub(crate) mod count;
pub(crate) mod flat;
pub(crate) mod key;
pub(crate) mod positions;
pub(crate) mod selection;
pub(crate) mod take;
pub(crate) mod write;

pub use count::{Histogram, histogram2d, try_histogram2d};
pub use key::Subscript;
pub use selection::Selection;

use crate::{Array, DType, IntoOperand, Result, ViewMut};
use fusile_runtime::Lazy;
use key::Located;
use write::Write;

/// Indexing by arrays of integers and by masks, with NumPy's rules.
///
/// An index that is out of range is an error at the call, so that computes the indices.
///
/// ```
/// use fusile::{Array, array, key};
///
/// let mut a = Array::arange(0, 6, 1).reshape([2, 3]);
/// assert_eq!(a.get(key![.., &array![2, 0]]), array![[2, 0], [5, 3]]);
///
/// let odd = (&a % 2).equal(1);
/// a.set(key![&odd], -1);
/// a.add_at(key![0, array![2, 2]], 10);
/// assert_eq!(a, array![[0, -1, 22], [-1, 4, -1]]);
/// ```
impl Array {
    fallible! {
        /// The elements that [`key!`](crate::key) selects.
        fn get / try_get(&self, key: impl AsRef<[Subscript]>) -> Array = get(self, key.as_ref());
        /// Sets the elements that [`key!`](crate::key) selects to those of `value`, broadcast and
        /// cast. Where an element is selected more than once, the last value wins.
        fn set / try_set(&mut self, key: impl AsRef<[Subscript]>, value: impl IntoOperand) -> () =
            self.view_mut().try_set(key, value);
        /// Adds `value` to the elements that [`key!`](crate::key) selects, once for each time that
        /// they are selected. The bits of the result do not depend on the run or the threads.
        fn add_at / try_add_at(&mut self, key: impl AsRef<[Subscript]>, value: impl IntoOperand) -> () =
            self.view_mut().try_add_at(key, value);
    }
}

impl ViewMut<'_> {
    fallible! {
        /// [`Array::set`], through this view.
        fn set / try_set(&mut self, key: impl AsRef<[Subscript]>, value: impl IntoOperand) -> () =
            Write::set(&self.lens, key.as_ref(), &value.operand()).and_then(|write| write.to(self.base));
        /// [`Array::add_at`], through this view.
        fn add_at / try_add_at(&mut self, key: impl AsRef<[Subscript]>, value: impl IntoOperand) -> () =
            Write::add(&self.lens, key.as_ref(), &value.operand()).and_then(|write| write.to(self.base));
    }
}

fn get(x: &Array, key: &[Subscript]) -> Result<Array> {
    if let [Subscript::Array(mask)] = key
        && (mask.dtype(), mask.shape()) == (DType::Bool, x.shape())
        && let Some((window, of_mask)) = x.lens.window().zip(mask.lens.window())
        && let Some(selected) = Lazy::compress((&x.base, &window), (&mask.base, &of_mask))?
    {
        return Ok(Array::whole(selected));
    }
    let located = Located::new(x.lens.clone(), key)?;
    if located.arrays.is_empty() {
        return Ok(x.through(located.lens));
    }
    let elements = located.resolve()?.read(&x.base)?;
    crate::device::common("index", [&elements.base])?;
    Ok(elements)
}
