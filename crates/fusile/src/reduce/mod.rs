//! Reductions. The compiler knows six, and the statistics are compositions of them.

mod selected;

use crate::elementwise::cast;
use crate::{Array, Axes, DType, Kind, Result};
use fusile_ir::{AxisSet, Elementwise, Reduction, Scalar, Shape};
use fusile_runtime::Lazy;

/// Reductions, over `..` for every axis, or one axis, or several, or [`keepdims`](crate::keepdims)
/// of any of those.
///
/// ```
/// use fusile::{array, keepdims};
///
/// let a = array![[1, 5], [7, 3]];
/// assert_eq!(a.sum(..).item::<i64>(), 16);
/// assert_eq!(a.argmax(-1), array![1, 0]);
/// assert_eq!(a.mean(keepdims(1)), array![[3.0], [5.0]]);
/// ```
impl Array {
    fallible! {
        /// The sum. Bools and integers are added in 64 bits, and floats at least as accurately as
        /// by pairwise summation.
        fn sum / try_sum(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::Sum(None), self, &axes.into());
        /// The product. Bools and integers are multiplied in 64 bits.
        fn prod / try_prod(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::Prod(None), self, &axes.into());
        /// The least element, or NaN if there is one. The axes must not be empty.
        fn min / try_min(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::Min, self, &axes.into());
        /// The greatest element, or NaN if there is one. The axes must not be empty.
        fn max / try_max(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::Max, self, &axes.into());
        /// The row-major position, within `axes`, of the first [`min`](Self::min).
        fn argmin / try_argmin(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::ArgMin, self, &axes.into());
        /// The row-major position, within `axes`, of the first [`max`](Self::max).
        fn argmax / try_argmax(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::ArgMax, self, &axes.into());
        /// The arithmetic mean; `Float64` for integers.
        fn mean / try_mean(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::Mean(None), self, &axes.into());
        /// The variance: the sum of squared deviations over `n - correction`. A correction of 0 is
        /// for a population, and 1 for a sample.
        fn var / try_var(&self, axes: impl Into<Axes>, correction: f64) -> Array =
            reduce(Statistic::Var(None, correction), self, &axes.into());
        /// The standard deviation: the square root of [`var`](Self::var).
        fn std / try_std(&self, axes: impl Into<Axes>, correction: f64) -> Array =
            reduce(Statistic::Std(None, correction), self, &axes.into());
        /// Whether every element is non-zero.
        fn all / try_all(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::All, self, &axes.into());
        /// Whether any element is non-zero.
        fn any / try_any(&self, axes: impl Into<Axes>) -> Array =
            reduce(Statistic::Any, self, &axes.into());
    }
}

/// A reduction as the Array API has it, with its `dtype` and its `correction`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the method of `Array` with its name")]
pub enum Statistic {
    Sum(Option<DType>),
    Prod(Option<DType>),
    Min,
    Max,
    ArgMin,
    ArgMax,
    Mean(Option<DType>),
    Var(Option<DType>, f64),
    Std(Option<DType>, f64),
    All,
    Any,
}

impl Statistic {
    /// The Array API's name.
    pub fn name(self) -> &'static str {
        match self {
            Statistic::Sum(_) => "sum",
            Statistic::Prod(_) => "prod",
            Statistic::Min => "min",
            Statistic::Max => "max",
            Statistic::ArgMin => "argmin",
            Statistic::ArgMax => "argmax",
            Statistic::Mean(_) => "mean",
            Statistic::Var(..) => "var",
            Statistic::Std(..) => "std",
            Statistic::All => "all",
            Statistic::Any => "any",
        }
    }
}

/// `statistic` of `x` over `axes`.
pub fn reduce(statistic: Statistic, x: &Array, axes: &Axes) -> Result<Array> {
    let over = axes.resolve(statistic.name(), x.ndim())?;
    let result = reduce_where(statistic, x, over, None)?;
    Ok(if axes.keep { keep(result, over) } else { result })
}

/// The sum of `x` over `axes`, accumulated in `dtype`.
pub(crate) fn sum_as(x: &Array, axes: impl Into<Axes>, dtype: DType) -> Result<Array> {
    reduce(Statistic::Sum(Some(dtype)), x, &axes.into())
}

/// `statistic` of the elements of `x` where `mask` is true. It varies only along `axes`.
pub(crate) fn reduce_where(
    statistic: Statistic,
    x: &Array,
    axes: AxisSet,
    mask: Option<Array>,
) -> Result<Array> {
    let over = Over { axes, mask };
    let dtype = x.dtype();
    let wide = widened(dtype);
    let inexact = if dtype.kind() < Kind::Float { DType::Float64 } else { dtype };
    Ok(match statistic {
        Statistic::Sum(dtype) => over.total(Reduction::Sum, x, dtype.unwrap_or(wide)),
        Statistic::Prod(dtype) => over.total(Reduction::Prod, x, dtype.unwrap_or(wide)),
        Statistic::Min => over.extreme(Reduction::Min, x)?,
        Statistic::Max => over.extreme(Reduction::Max, x)?,
        Statistic::ArgMin => over.extreme(Reduction::ArgMin, x)?,
        Statistic::ArgMax => over.extreme(Reduction::ArgMax, x)?,
        Statistic::Mean(dtype) => over.mean(x, dtype.unwrap_or(inexact))?,
        Statistic::Var(dtype, correction) | Statistic::Std(dtype, correction) => {
            let result = dtype.unwrap_or(inexact.real());
            let variance = over.variance(x, inexact.promote(result), correction)?;
            if matches!(statistic, Statistic::Std(..)) { variance.sqrt() } else { variance }
                .astype(result)
        }
        Statistic::All => over.total(Reduction::Prod, x, DType::Bool),
        Statistic::Any => over.total(Reduction::Sum, x, DType::Bool),
    })
}

/// `result` with the `axes` that were reduced, at extent 1.
pub(crate) fn keep(result: Array, axes: AxisSet) -> Array {
    Array { base: result.base, lens: result.lens.insert_axes(axes) }
}

/// The element that leaves a fold as it is.
fn neutral(op: Reduction, dtype: DType) -> Scalar {
    match op {
        Reduction::Sum | Reduction::Prod => Scalar::from_i64(dtype, (op == Reduction::Prod).into()),
        // Infinities saturate to an integer's limits.
        Reduction::Min | Reduction::ArgMin => Scalar::from_f64(dtype, f64::INFINITY),
        _ if dtype == DType::Bool => Scalar::from_i64(dtype, 0),
        _ => Scalar::from_f64(dtype, f64::NEG_INFINITY),
    }
}

/// The dtype of a sum or product of `dtype`.
pub(crate) fn widened(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Bool | Kind::Signed => DType::Int64,
        Kind::Unsigned => DType::UInt64,
        Kind::Float | Kind::Complex => dtype,
    }
}

/// Halves are accumulated in `Float32`, and rounded once.
pub(crate) fn accumulator(dtype: DType) -> DType {
    if dtype.is_half() { DType::Float32 } else { dtype }
}

/// The axes to reduce over, which have been checked.
struct Over {
    axes: AxisSet,
    /// Which elements take part, if not all. It broadcasts to their shape.
    mask: Option<Array>,
}

impl Over {
    /// How many elements of `x` go into each result.
    fn count(&self, x: &Array) -> usize {
        self.axes.iter().map(|axis| x.shape()[axis]).product()
    }

    /// `total` over the number of elements of `x` that went into it, less `correction`.
    fn per_element(&self, total: Array, x: &Array, correction: f64) -> Result<Array> {
        let Some(mask) = &self.mask else {
            return total.try_div((self.count(x) as f64 - correction).max(0.0));
        };
        let count = mask.try_sum(..)?.try_mul(self.count(x) / mask.len())?;
        // Kept in integers if it can be, since not every device has `Float64`.
        let is_whole = correction == f64::from(correction as i32);
        let freedom =
            if is_whole { count.try_sub(correction as i32) } else { count.try_sub(correction) };
        let freedom = freedom?.try_maximum(0)?;
        let is_exact = total.dtype().kind() < Kind::Float;
        total.try_div(if is_exact { freedom } else { freedom.astype(total.dtype().real()) })
    }

    fn constant(&self, x: &Array, dtype: DType, value: i64) -> Array {
        let shape: Shape = self.axes.omit(x.shape()).collect();
        Array::whole(Array::splat(Scalar::from_i64(dtype, value), &shape).base.beside(&x.base))
    }

    fn fold(&self, op: Reduction, x: &Array, dtype: DType) -> Array {
        let mut elements = cast(x.value(), dtype);
        if let Some(mask) = &self.mask {
            let mask = mask.lens.read_broadcast(&mask.base, x.shape());
            let neutral = Lazy::scalar(neutral(op, dtype));
            elements = Lazy::elementwise(Elementwise::Where, &[&mask, &elements, &neutral]);
        }
        match self.axes.iter().next() {
            Some(_) => Array::whole(elements.reduce(op, self.axes)),
            None if op.finds_position() => self.constant(x, DType::Int64, 0),
            // A sum starts from 0, so it is never -0.
            None if op == Reduction::Sum => Array::whole(elements) + 0,
            None => Array::whole(elements),
        }
    }

    /// The sum or product of the elements as `dtype`.
    fn total(&self, op: Reduction, x: &Array, dtype: DType) -> Array {
        let is_product = op == Reduction::Prod;
        match dtype {
            _ if self.count(x) == 0 => self.constant(x, dtype, is_product.into()),
            DType::Bool => {
                self.fold(if is_product { Reduction::Min } else { Reduction::Max }, x, dtype)
            }
            _ => self.fold(op, &x.astype(dtype), accumulator(dtype)).astype(dtype),
        }
    }

    fn extreme(&self, op: Reduction, x: &Array) -> Result<Array> {
        if let Some(axis) = self.axes.iter().find(|&axis| x.shape()[axis] == 0) {
            let (name, shape) = (op.name(), x.shape());
            fail!(
                Shape,
                "{name}: axis {axis} of {shape:?} is empty, so there is nothing to choose"
            );
        }
        Ok(self.fold(op, x, x.dtype()))
    }

    fn mean(&self, x: &Array, dtype: DType) -> Result<Array> {
        let sum = self.total(Reduction::Sum, x, accumulator(dtype));
        Ok(self.per_element(sum, x, 0.0)?.astype(dtype))
    }

    /// In two passes, since the difference of two large sums would cancel.
    fn variance(&self, x: &Array, dtype: DType, correction: f64) -> Result<Array> {
        let x = x.astype(accumulator(dtype));
        let deviation = x.try_sub(keep(self.mean(&x, x.dtype())?, self.axes))?;
        let squares = if dtype.is_complex() {
            deviation.real().square().try_add(deviation.imag().square())?
        } else {
            deviation.square()
        };
        self.per_element(self.total(Reduction::Sum, &squares, squares.dtype()), &x, correction)
    }
}
