//! Reductions. `fusile._reductions` adds the rarer of NumPy's keywords.

use crate::arguments::{Integers, reduced_axes, require_axes};
use crate::array::{Array, Value};
use crate::dtype::{Spec, chosen};
use crate::error::Result;
use crate::import::MaybeSelected;
use crate::layout;
use fusile::internal::{self, AxisOrder, Statistic};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

impl Array {
    fn reduce<'py>(
        &self,
        py: Python<'py>,
        statistic: Statistic,
        axis: Option<Integers>,
        keepdims: bool,
    ) -> Result<Value<'py>> {
        require_axes(self.ndim(), axis.as_ref().is_some_and(|axes| !axes.is_empty()))?;
        if let Statistic::Var(Some(dtype), _) | Statistic::Std(Some(dtype), _) = statistic
            && (!dtype.is_float() || self.element_type().is_complex())
        {
            raise!(PyTypeError, "it lacks variances of {} as {dtype}", self.element_type());
        }
        let over = reduced_axes(axis.as_ref(), keepdims);
        if let Some(selection) = self.selection() {
            return Array::plain_result(selection.reduce(statistic, &over)?).wrap(py);
        }
        let result = internal::reduce(statistic, &self.value(), &over)?;
        let rank = self.ndim() as isize;
        let extent = |axis: &isize| self.extents()[axis.rem_euclid(rank) as usize];
        warn_if_too_few(py, statistic, || match &axis {
            Some(axes) => axes.iter().map(extent).product(),
            None => self.extents().iter().product(),
        })?;
        let order = match (statistic, axis) {
            (Statistic::ArgMin | Statistic::ArgMax, _) | (_, None) => {
                AxisOrder::row_major(result.ndim())
            }
            (_, Some(axes)) => layout::reduced(self, |kept| {
                keepdims || axes.iter().all(|axis| axis.rem_euclid(rank) as usize != kept)
            }),
        };
        Array::result(result, order).wrap(py)
    }
}

/// Gives NumPy's warning if `count` elements leave nothing to divide by.
fn warn_if_too_few(py: Python, statistic: Statistic, count: impl Fn() -> usize) -> PyResult<()> {
    let message = match statistic {
        Statistic::Mean(_) if count() == 0 => c"Mean of empty slice",
        Statistic::Var(_, ddof) | Statistic::Std(_, ddof) if count() as f64 <= ddof => {
            c"Degrees of freedom <= 0 for slice"
        }
        _ => return Ok(()),
    };
    PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), message, 1)
}

/// The Array API's `correction` is NumPy's `ddof`.
fn correction_of(ddof: Option<f64>, correction: Option<f64>) -> Result<f64> {
    if ddof.is_some_and(|ddof| ddof != 0.0) && correction.is_some() {
        raise!(PyValueError, "give either ddof or correction, which mean the same");
    }
    Ok(correction.or(ddof).unwrap_or(0.0))
}

macro_rules! reductions {
    ($(
        $(#[$doc:meta])*
        $name:ident $(as $alias:literal)? ($($early:ident: $early_type:ty),*; $($late:ident: $late_type:ty),*) = $statistic:expr;
    )*) => {
        $(
            $(#[$doc])*
            #[pyfunction]
            #[pyo3($(name = $alias,)? signature = (x, /, axis = None, $($early = None,)* *, $($late = None,)* keepdims = false))]
            fn $name<'py>(
                x: MaybeSelected<'py>,
                axis: Option<Integers>,
                $($early: Option<$early_type>,)*
                $($late: Option<$late_type>,)*
                keepdims: bool,
            ) -> Result<Value<'py>> {
                x.0.reduce(x.0.0.py(), $statistic, axis, keepdims)
            }
        )*

        pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
            add_functions!(module, $($name),*);
            Ok(())
        }
    };
}

reductions! {
    /// The sum over `axis`, or else of all elements.
    sum(dtype: Spec;) = Statistic::Sum(chosen(dtype));
    /// The product over `axis`, or else of all elements.
    prod(dtype: Spec;) = Statistic::Prod(chosen(dtype));
    /// The arithmetic mean over `axis`, or else of all elements.
    mean(dtype: Spec;) = Statistic::Mean(chosen(dtype));
    /// The least element, or NaN if there is one.
    min(;) = Statistic::Min;
    /// The greatest element, or NaN if there is one.
    max(;) = Statistic::Max;
    /// The position of the first least element, or of the first NaN.
    argmin(;) = Statistic::ArgMin;
    /// The position of the first greatest element, or of the first NaN.
    argmax(;) = Statistic::ArgMax;
    /// Whether every element is non-zero.
    all(;) = Statistic::All;
    /// Whether any element is non-zero.
    any(;) = Statistic::Any;
    /// The sum of squared deviations from the mean, over `n - correction`.
    var(dtype: Spec; ddof: f64, correction: f64) = Statistic::Var(chosen(dtype), correction_of(ddof, correction)?);
    /// The square root of `var`.
    deviation as "std" (dtype: Spec; ddof: f64, correction: f64) = Statistic::Std(chosen(dtype), correction_of(ddof, correction)?);
}
