//! Scans, under the Array API's names and NumPy's.

use crate::array::{Array, Value};
use crate::dtype::{Spec, chosen};
use crate::error::Result;
use crate::import::ArrayLike;
use crate::layout;
use fusile::internal::{self, AxisOrder, Reduction, ScanOptions};
use pyo3::prelude::*;

pub fn cumulative(op: Reduction, x: ArrayLike, options: ScanOptions) -> Result<Value> {
    let result = internal::cumulative(op, &x.value(), options)?;
    let order = match x.ndim() {
        0 => AxisOrder::row_major(1),
        rank => layout::elementwise(rank, std::iter::once(&*x)),
    };
    Array::new(result, order).wrap(x.0.py())
}

/// With no axis, NumPy's older functions scan all the elements in row-major order.
fn flattening(
    op: Reduction,
    x: ArrayLike,
    axis: Option<isize>,
    dtype: Option<Spec>,
    skips_nan: bool,
) -> Result<Value> {
    let options = ScanOptions { axis, dtype: chosen(dtype), skips_nan, ..ScanOptions::default() };
    if axis.is_some() {
        return cumulative(op, x, options);
    }
    Array::row_major(internal::cumulative(op, &x.value().try_reshape(-1)?, options)?).wrap(x.0.py())
}

macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)* @flattening $($(#[$old_doc:meta])* $old:ident = $old_op:ident, skips_nan: $skips_nan:literal;)*) => {
        $(
            $(#[$doc])*
            ///
            /// With `exclusive`, each result leaves out the element in its place. `include_initial`
            /// gives those results and then the last. With `reverse`, it runs from the end.
            #[pyfunction]
            #[pyo3(signature = (x, /, *, axis = None, dtype = None, include_initial = false, exclusive = false, reverse = false))]
            fn $name(
                x: ArrayLike,
                axis: Option<isize>,
                dtype: Option<Spec>,
                include_initial: bool,
                exclusive: bool,
                reverse: bool,
            ) -> Result<Value> {
                let dtype = chosen(dtype);
                cumulative(Reduction::$op, x, ScanOptions { axis, dtype, include_initial, exclusive, reverse, skips_nan: false })
            }
        )*

        $(
            $(#[$old_doc])*
            #[pyfunction]
            #[pyo3(signature = (x, /, axis = None, dtype = None))]
            fn $old(x: ArrayLike, axis: Option<isize>, dtype: Option<Spec>) -> Result<Value> {
                flattening(Reduction::$old_op, x, axis, dtype, $skips_nan)
            }
        )*

        pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
            add_functions!(module, $($name,)* $($old,)*);
            Ok(())
        }
    };
}

scans! {
    /// The running sum along `axis`.
    cumulative_sum = Sum;
    /// The running product along `axis`.
    cumulative_prod = Prod;
    /// The least element so far along `axis`, or NaN once there has been one.
    cumulative_min = Min;
    /// The greatest element so far along `axis`, or NaN once there has been one.
    cumulative_max = Max;
    @flattening
    /// The running sum along `axis`, or else of all elements.
    cumsum = Sum, skips_nan: false;
    /// The running product along `axis`, or else of all elements.
    cumprod = Prod, skips_nan: false;
    /// `cumsum`, passing over NaN.
    nancumsum = Sum, skips_nan: true;
    /// `cumprod`, passing over NaN.
    nancumprod = Prod, skips_nan: true;
}
