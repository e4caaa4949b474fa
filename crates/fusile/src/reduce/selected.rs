//! Reductions of `x[mask]`, which fold the whole array and so gather nothing.

use super::{Across, Family, Statistic, check_options, keep, reduce, reduce_where};
use crate::{Array, Result, Selection};
use fusile_ir::AxisSet;

impl Selection {
    fallible! {
        /// The [sum](Array::sum) of the elements.
        fn sum / try_sum(&self) -> Array = self.reduce(Statistic::Sum, &Across::axes(..));
        /// The [product](Array::prod) of the elements.
        fn prod / try_prod(&self) -> Array = self.reduce(Statistic::Prod, &Across::axes(..));
        /// The [mean](Array::mean) of the elements.
        fn mean / try_mean(&self) -> Array = self.reduce(Statistic::Mean, &Across::axes(..));
        /// The [variance](Array::var) of the elements.
        fn var / try_var(&self, correction: f64) -> Array =
            self.reduce(Statistic::Var, &Across::axes(..).correction(correction));
        /// The [standard deviation](Array::std) of the elements.
        fn std / try_std(&self, correction: f64) -> Array =
            self.reduce(Statistic::Std, &Across::axes(..).correction(correction));
        /// The least element. There must be one, so it is computed at once.
        fn min / try_min(&self) -> Array = self.reduce(Statistic::Min, &Across::axes(..));
        /// The greatest element. There must be one, so it is computed at once.
        fn max / try_max(&self) -> Array = self.reduce(Statistic::Max, &Across::axes(..));
        /// Whether every element is non-zero.
        fn all / try_all(&self) -> Array = self.reduce(Statistic::All, &Across::axes(..));
        /// Whether any element is non-zero.
        fn any / try_any(&self) -> Array = self.reduce(Statistic::Any, &Across::axes(..));
    }

    #[doc(hidden)]
    pub fn reduce(&self, statistic: Statistic, across: &Across) -> Result<Array> {
        let (name, family) = (statistic.name(across.skips_nan), statistic.row().family);
        let (values, axes) = (self.values(), across.axes.resolve(name, self.ndim())?);
        // Positions, and options that have an element for each selected one, need the gathered array.
        let needs_gathering =
            family == Family::Position || across.mask.is_some() || across.mean.is_some();
        if !axes.contains(0) || needs_gathering || values.is_empty() || self.is_better_gathered() {
            return reduce(statistic, &self.try_to_array()?, across);
        }
        check_options(statistic, values, across)?;
        let first = self.mask().ndim() - 1;
        let of_values: AxisSet = (0..first).chain(axes.iter().map(|axis| first + axis)).collect();
        let result = reduce_where(statistic, values, of_values, Some(self.aligned_mask()), across)?;
        if matches!(family, Family::Extreme | Family::Range) && across.initial.is_none() {
            let is_any = self.mask().try_any(..)?;
            crate::try_eval(&[&result, &is_any])?;
            if !is_any.try_item::<bool>()? {
                fail!(Shape, "{name}: the selection is empty, so there is nothing to choose");
            }
        }
        Ok(if across.axes.keep { keep(result, axes) } else { result })
    }
}
