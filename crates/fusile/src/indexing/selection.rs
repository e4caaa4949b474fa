//! What a mask selects, before anyone has counted it.

use super::key::{fitted, with_trailing_axes};
use super::write::Write;
use crate::operand::Operand;
use crate::shape::broadcasts_to;
use crate::view::Lens;
use crate::{Array, DType, Result, ViewMut, key};
use fusile_ir::element_count;
use fusile_runtime::{Deferral, Deferred, Lazy};
use std::sync::Weak;

/// The elements of an array where a mask is true: NumPy's `x[mask]`, not yet gathered.
///
/// Reducing it or [assigning](Array::set_selection) it is one kernel over the whole array, which
/// neither counts the elements nor moves them together. So it serves for `x[m] = f(x[m])` to select
/// from `f(x)`.
///
/// ```
/// use fusile::array;
///
/// let mut x = array![4.0, -1.0, 9.0];
/// let positive = x.greater(0);
/// assert_eq!(x.select(&positive).sum().item::<f64>(), 13.0);
/// x.set_selection(&x.sqrt().select(&positive));
/// assert_eq!(x, array![2.0, -1.0, 3.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Selection {
    /// Those that the mask leaves out may be anything.
    values: Array,
    /// Over their first axes.
    mask: Array,
}

/// A [`Selection`] that counts as pending work, and so cannot keep much memory alive.
pub struct DeferredSelection {
    bases: Deferred<2>,
    lenses: [Lens; 2],
}

impl DeferredSelection {
    /// The selection.
    pub fn get(&self) -> Selection {
        let ([values, mask], [of_values, of_mask]) = (self.bases.values(), self.lenses.clone());
        Selection {
            values: Array { base: values, lens: of_values },
            mask: Array { base: mask, lens: of_mask },
        }
    }
}

impl Array {
    fallible! {
        /// Its elements where `mask` is true. A mask with fewer axes selects along the first ones.
        fn select / try_select(&self, mask: &Array) -> Selection = Selection::new(self, mask);
        /// Sets the elements that `selection` has to its values. It is from an array of this shape.
        fn set_selection / try_set_selection(&mut self, selection: &Selection) -> () =
            self.view_mut().try_set_selection(selection);
    }
}

impl ViewMut<'_> {
    fallible! {
        /// [`Array::set_selection`], through this view.
        fn set_selection / try_set_selection(&mut self, selection: &Selection) -> () =
            selection.write(&self.lens).and_then(|write| write.to(self.base));
    }
}

impl Selection {
    fallible! {
        /// The elements, along a first axis that stands for the mask's. This computes the mask.
        fn to_array / try_to_array(&self) -> Array = self.values.try_get(key![&self.mask]);
    }

    fn new(values: &Array, mask: &Array) -> Result<Selection> {
        if mask.dtype() != DType::Bool {
            fail!(Type, "select: a mask must hold bools, not {}", mask.dtype());
        }
        if mask.ndim() == 0 {
            fail!(Shape, "select: a mask must have at least one axis");
        }
        crate::device::common("select", [&values.base, &mask.base])?;
        Ok(Selection { values: values.clone(), mask: fitted(mask, values.shape(), 0)? })
    }

    /// The shape of what each element of the mask selects.
    fn row_shape(&self) -> &[usize] {
        &self.values.shape()[self.mask.ndim()..]
    }

    pub(crate) fn aligned_mask(&self) -> Array {
        with_trailing_axes(&self.mask, self.row_shape().len())
    }
}

/// What the Python package and the command need to treat a selection as an array.
#[doc(hidden)]
impl Selection {
    pub fn values(&self) -> &Array {
        &self.values
    }

    pub fn mask(&self) -> &Array {
        &self.mask
    }

    /// Whether it would change if another library wrote to the memory that it shares.
    pub fn reads_shared(&self) -> bool {
        self.values.base.reads_shared() || self.mask.base.reads_shared()
    }

    /// Itself, for `owner` to keep in place of the gathered array.
    pub fn defer(&self, owner: Weak<dyn Deferral>) -> DeferredSelection {
        let Selection { values, mask } = self;
        let bases = Deferred::new([&values.base, &mask.base], owner);
        DeferredSelection { bases, lenses: [values.lens.clone(), mask.lens.clone()] }
    }

    /// Whether counting it is cheap: it is small work on computed data, or its rows are so long that reading those that are
    /// left out would cost far more. A GPU would have to be waited for.
    pub fn is_better_gathered(&self) -> bool {
        const LONG_ROW: usize = 16;
        let is_small = Lazy::is_small(self.values.len()) && self.values.base.is_computed();
        (is_small || element_count(self.row_shape()) >= LONG_ROW)
            && self.values.device() == crate::Device::Cpu
    }

    /// How many axes it has as an array.
    pub fn ndim(&self) -> usize {
        1 + self.row_shape().len()
    }

    /// The same selection from other values of the same shape.
    pub fn with_values(&self, values: Array) -> Selection {
        assert_eq!(values.shape(), self.values.shape());
        Selection { values, mask: self.mask.clone() }
    }

    /// Whether it is what `mask` selects from an array of `shape`.
    pub fn is_by(&self, mask: &Array, shape: &[usize]) -> bool {
        self.values.shape() == shape
            && self.mask.lens == mask.lens
            && self.mask.base.is_same_as(&mask.base)
    }

    /// Whether `operand` would meet each selected element as it meets that of the values.
    pub fn admits(&self, operand: &Operand) -> bool {
        broadcasts_to(operand.shape(), self.row_shape())
    }

    pub fn write(&self, lens: &Lens) -> Result<Write> {
        let (from, to) = (self.values.shape(), lens.shape());
        if from != to {
            fail!(Shape, "set_selection: cannot write a selection from {from:?} into {to:?}");
        }
        Ok(Write::choice(lens.clone(), &self.aligned_mask(), &self.values))
    }
}
