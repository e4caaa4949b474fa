//! Reductions. The compiler knows a few folds, and those of the [`table`] are compositions of them.

mod across;
mod fold;
mod selected;
mod table;

pub use across::Across;
pub(crate) use fold::inexact;
pub use table::{Family, Statistic};

use crate::elementwise::{Function, Known, Plain, apply};
use crate::operand::Operand;
use crate::shape::broadcasts_to;
use crate::{Array, Axes, DType, IntoOperand, Kind, Number, Result, try_where};
use fold::Fold;
use fusile_ir::{AxisSet, Elementwise, Reduction, Window};
use fusile_runtime::{Lazy, Pane, Reduced};

/// `statistic` of `x`.
pub fn reduce(statistic: Statistic, x: &Array, across: &Across) -> Result<Array> {
    let name = statistic.name(across.skips_nan);
    check_options(statistic, x, across)?;
    let axes = across.axes.resolve(name, x.ndim())?;
    let result = reduce_where(statistic, x, axes, aligned_mask(x, across), across)?;
    Ok(if across.axes.keep { keep(result, axes) } else { result })
}

/// How many elements of `x` go into each result of a reduction that has accepted `across`.
pub fn count_reduced(x: &Array, across: &Across) -> Result<Array> {
    let axes = across.axes.resolve("count", x.ndim())?;
    Fold::new("count", x, axes, aligned_mask(x, across), across)?.count(x)
}

/// The sum of `x` over `axes`, accumulated in `dtype`.
pub(crate) fn sum_as(x: &Array, axes: impl Into<Axes>, dtype: DType) -> Result<Array> {
    x.try_sum(Across::axes(axes).dtype(dtype))
}

impl Statistic {
    /// Its name, or if it `skips_nan` that of its NaN form.
    pub fn name(self, skips_nan: bool) -> &'static str {
        self.row().nan_name.filter(|_| skips_nan).unwrap_or(self.row().name)
    }

    /// Its value over some `axes` of `x`, if that is little more than one fold of a few elements.
    #[inline]
    pub fn at_once(self, x: Pane, axes: AxisSet) -> Option<Reduced> {
        let op = match self {
            Statistic::Sum | Statistic::CountNonzero if x.dtype() == DType::Bool => {
                let is_total = axes == AxisSet::leading(x.shape().len());
                return is_total.then(|| Lazy::count_at_once(x))?.map(Reduced::Scalar);
            }
            Statistic::Mean if matches!(x.dtype(), DType::Float32 | DType::Float64) => {
                return mean_at_once(x, axes);
            }
            Statistic::Sum if accumulator(widened(x.dtype())) == x.dtype() => Reduction::Sum,
            Statistic::Min => Reduction::Min,
            Statistic::Max => Reduction::Max,
            Statistic::All if x.dtype() == DType::Bool => Reduction::Min,
            Statistic::Any if x.dtype() == DType::Bool => Reduction::Max,
            Statistic::ArgMin => Reduction::ArgMin,
            Statistic::ArgMax => Reduction::ArgMax,
            _ => return None,
        };
        (op.accepts(x.dtype()) && axes != AxisSet::default())
            .then(|| Lazy::fold_at_once(x, op, axes))?
    }

    /// Each reduction that has a name, and whether it skips NaN.
    pub fn forms() -> impl Iterator<Item = (Statistic, bool)> {
        let forms = Statistic::ALL.iter().flat_map(|&one| [(one, false), (one, true)]);
        forms.filter(|&(statistic, skips_nan)| !skips_nan || statistic.row().nan_name.is_some())
    }
}

fn mean_at_once(x: Pane, axes: AxisSet) -> Option<Reduced> {
    let count: usize = axes.iter().map(|axis| x.shape()[axis]).product();
    let (count, divide) =
        (Known::Weak(Number::Float(count as f64)), Function::Core(Elementwise::Divide));
    match Statistic::Sum.at_once(x, axes)? {
        Reduced::Scalar(sum) => divide.of_known([Known::Strong(sum), count]).map(Reduced::Scalar),
        Reduced::Array(mut sums) => {
            let whole = Window::whole(sums.shape())?;
            divide.update_at_once(&mut sums, &whole, Plain::Known(&count))?;
            Some(Reduced::Array(sums))
        }
    }
}

fn check_options(statistic: Statistic, x: &Array, across: &Across) -> Result<()> {
    let (name, family) = (statistic.name(across.skips_nan), statistic.row().family);
    if let Some(keyword) = across.keywords().find(|x| !family.parameters().contains(x)) {
        fail!(Value, "{name}: has no option '{keyword}'");
    }
    let mask = across.mask.as_ref().map(|mask| ("mask", mask.shape()));
    let mean = across.mean.as_ref().map(|mean| ("mean", mean.shape()));
    for (option, shape) in mask.into_iter().chain(mean) {
        if !broadcasts_to(shape, x.shape()) {
            fail!(Shape, "{name}: cannot broadcast the {option} {shape:?} to {:?}", x.shape());
        }
    }
    let Some(mask) = &across.mask else { return Ok(()) };
    if mask.dtype() != DType::Bool {
        fail!(Type, "{name}: a mask must hold bools, not {}", mask.dtype());
    }
    if family == Family::Extreme && across.initial.is_none() {
        fail!(Value, "{name}: a mask needs an initial value, for when it selects nothing");
    }
    crate::device::common(name, [&x.base, &mask.base]).map(drop)
}

/// The mask of `across`, with the rank of `x`.
fn aligned_mask(x: &Array, across: &Across) -> Option<Array> {
    across.mask.clone().map(|mask| {
        let added = (0..x.ndim() - mask.ndim()).collect();
        keep(mask, added)
    })
}

/// `statistic` of `x` over `axes`, where `mask` is true. These two stand in for those of `across`.
fn reduce_where(
    statistic: Statistic,
    x: &Array,
    axes: AxisSet,
    mask: Option<Array>,
    across: &Across,
) -> Result<Array> {
    let (name, row) = (statistic.name(across.skips_nan), statistic.row());
    let result = (row.definition)(&Fold::new(name, x, axes, mask, across)?, x)?;
    let (Some(initial), Some((function, _))) = (&across.initial, row.folds) else {
        return Ok(result);
    };
    let initial = match initial {
        Operand::Weak(number) => {
            Array::whole(Lazy::scalar(number.to_scalar(name, result.dtype())?))
        }
        Operand::Array(array) if array.ndim() == 0 => array.astype(result.dtype()),
        Operand::Array(array) => {
            fail!(Shape, "{name}: the initial value must be one number, not {:?}", array.shape())
        }
    };
    let both = apply(function, &[result.operand(), initial.operand()])?;
    if !(across.skips_nan && row.family == Family::Extreme) {
        return Ok(both);
    }
    try_where(result.isnan(), &initial, try_where(initial.isnan(), &result, both)?)
}

/// `result` with the `axes` that were reduced, at extent 1.
pub(crate) fn keep(result: Array, axes: AxisSet) -> Array {
    Array { base: result.base, lens: result.lens.insert_axes(axes) }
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

/// The narrowest real float that holds `dtype`, for the function `name`.
pub(crate) fn real_float(name: &str, dtype: DType) -> Result<DType> {
    if dtype.is_complex() {
        fail!(Type, "{name}: not defined on {dtype}. Apply it to the real and imaginary parts.");
    }
    Ok(if dtype.is_float() { dtype } else { dtype.promote(DType::Float16) })
}
