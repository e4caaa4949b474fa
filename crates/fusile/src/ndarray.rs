//! Conversion to and from the `ndarray` crate's arrays. Both ways copy.

use crate::convert::{from_bytes, from_elements};
use crate::device::placed;
use crate::error::or_panic;
use crate::{Array, Element, Error, Result};
use fusile_ir::AxisOrder;
use ndarray::{ArrayBase, ArrayD, Data, Dimension};

impl Array {
    fallible! {
        /// A copy of an `ndarray` array or view of any layout.
        ///
        /// ```
        /// let a = fusile::Array::from_ndarray(&ndarray::array![[1.0, 2.0], [3.0, 4.0]]);
        /// let b: ndarray::Array2<f64> = (&(&a + a.t())).try_into()?;
        /// assert_eq!(b, ndarray::array![[2.0, 5.0], [5.0, 8.0]]);
        /// # Ok::<(), fusile::Error>(())
        /// ```
        fn from_ndarray / try_from_ndarray<T: Element>(
            source: &ArrayBase<impl Data<Elem = T>, impl Dimension>
        ) -> Array = import(source.view().into_dyn());
        /// Its elements as an `ndarray` array, computed if need be. `T` must be its dtype.
        fn to_ndarray / try_to_ndarray<T: Element>(&self) -> ArrayD<T> = self.try_into();
    }
}

fn import<T: Element>(source: ndarray::ArrayViewD<T>) -> Result<Array> {
    let (shape, rank) = (source.shape(), source.ndim());
    if let Some(elements) = source.t().to_slice().filter(|_| !source.is_standard_layout()) {
        return from_elements(shape, AxisOrder::column_major(rank), elements);
    }
    if let Some(elements) = source.as_slice() {
        return from_elements(shape, AxisOrder::row_major(rank), elements);
    }
    placed(from_bytes("from_ndarray", T::DTYPE, shape, AxisOrder::row_major(rank), |bytes| {
        for (slot, element) in bytes.chunks_exact_mut(size_of::<T>()).zip(&source) {
            slot.copy_from_slice(bytemuck::bytes_of(element));
        }
        Ok(())
    }))
}

impl<S: Data<Elem: Element>, D: Dimension> From<&ArrayBase<S, D>> for Array {
    #[track_caller]
    fn from(source: &ArrayBase<S, D>) -> Array {
        or_panic(Array::try_from_ndarray(source))
    }
}

impl<S: Data<Elem: Element>, D: Dimension> From<ArrayBase<S, D>> for Array {
    #[track_caller]
    fn from(source: ArrayBase<S, D>) -> Array {
        Array::from(&source)
    }
}

impl<T: Element, D: Dimension> TryFrom<&Array> for ndarray::Array<T, D> {
    type Error = Error;

    fn try_from(array: &Array) -> Result<Self> {
        if let Some(rank) = D::NDIM.filter(|&rank| rank != array.ndim()) {
            fail!(Shape, "to_ndarray: the shape {:?} does not have {rank} axes", array.shape());
        }
        let dynamic = ArrayD::from_shape_vec(array.shape(), array.gather("to_ndarray")?);
        Ok(dynamic.and_then(ArrayD::into_dimensionality).expect("the shape has been checked"))
    }
}
