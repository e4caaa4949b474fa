//! Reductions of `x[mask]`, which fold the whole array and so gather nothing.

use super::{Statistic, keep, reduce, reduce_where};
use crate::{Array, Axes, Result, Selection};
use fusile_ir::AxisSet;

impl Selection {
    fallible! {
        /// The [sum](Array::sum) of the elements.
        fn sum / try_sum(&self) -> Array = self.reduce(Statistic::Sum(None), &Axes::from(..));
        /// The [product](Array::prod) of the elements.
        fn prod / try_prod(&self) -> Array = self.reduce(Statistic::Prod(None), &Axes::from(..));
        /// The [mean](Array::mean) of the elements.
        fn mean / try_mean(&self) -> Array = self.reduce(Statistic::Mean(None), &Axes::from(..));
        /// The [variance](Array::var) of the elements.
        fn var / try_var(&self, correction: f64) -> Array =
            self.reduce(Statistic::Var(None, correction), &Axes::from(..));
        /// The [standard deviation](Array::std) of the elements.
        fn std / try_std(&self, correction: f64) -> Array =
            self.reduce(Statistic::Std(None, correction), &Axes::from(..));
        /// The least element. There must be one, so it is computed at once.
        fn min / try_min(&self) -> Array = self.reduce(Statistic::Min, &Axes::from(..));
        /// The greatest element. There must be one, so it is computed at once.
        fn max / try_max(&self) -> Array = self.reduce(Statistic::Max, &Axes::from(..));
        /// Whether every element is non-zero.
        fn all / try_all(&self) -> Array = self.reduce(Statistic::All, &Axes::from(..));
        /// Whether any element is non-zero.
        fn any / try_any(&self) -> Array = self.reduce(Statistic::Any, &Axes::from(..));
    }

    #[doc(hidden)]
    pub fn reduce(&self, statistic: Statistic, axes: &Axes) -> Result<Array> {
        let over = axes.resolve(statistic.name(), self.ndim())?;
        let chooses = matches!(statistic, Statistic::Min | Statistic::Max);
        let needs_positions = matches!(statistic, Statistic::ArgMin | Statistic::ArgMax);
        let has_no_neutral = chooses && self.values().dtype().is_complex();
        if !over.contains(0) || needs_positions || has_no_neutral || self.values().is_empty() {
            return reduce(statistic, &self.try_to_array()?, axes);
        }
        let first = self.mask().ndim() - 1;
        let of_values: AxisSet = (0..first).chain(over.iter().map(|axis| first + axis)).collect();
        let result = reduce_where(statistic, &self.values(), of_values, Some(self.aligned_mask()))?;
        if chooses {
            let is_any = self.mask().try_any(..)?;
            crate::try_eval(&[&result, &is_any])?;
            if !is_any.try_item::<bool>()? {
                let name = statistic.name();
                fail!(Shape, "{name}: the selection is empty, so there is nothing to choose");
            }
        }
        Ok(if axes.keep { keep(result, over) } else { result })
    }
}
