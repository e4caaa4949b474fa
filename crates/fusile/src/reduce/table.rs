//! The table of reductions: each one once.
//!
//! From it come the methods of arrays, Python's functions with their stub, the `reduce` and
//! `accumulate` of ufuncs, and the command's vocabulary. `docs/adding-an-operation.md` says how to
//! add a row.

use super::fold::Fold;
use super::{Across, real_float, reduce, widened};
use crate::elementwise::Function::{self, Core, LogicalAnd, LogicalOr};
use crate::{Array, DType, Result};
use fusile_ir::Elementwise::{Add, LogAddExp, Maximum, Minimum, Multiply};
use fusile_ir::Reduction;

/// One reduction of the table.
pub struct Row {
    /// The Array API's name, or else NumPy's.
    pub name: &'static str,
    /// The name of its form that passes over NaN, if NumPy has one.
    pub nan_name: Option<&'static str>,
    /// NumPy's other names for it.
    pub synonyms: &'static [&'static str],
    /// What it computes, in a sentence or two.
    pub doc: &'static str,
    /// Which options it takes.
    pub family: Family,
    /// The elementwise function that it folds, and the scan of that function.
    pub folds: Option<(Function, Reduction)>,
    pub(super) definition: fn(&Fold, &Array) -> Result<Array>,
}

/// The reductions that share a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// It accumulates from an identity, as `sum` does.
    Total,
    /// It chooses an element, so it needs one or an initial value.
    Extreme,
    /// It gives the position of an element.
    Position,
    /// It is made of extremes.
    Range,
    /// It gives a bool.
    Truth,
    /// It gives a number of elements.
    Count,
    /// It divides by the number of elements.
    Mean,
    /// It divides by the degrees of freedom.
    Spread,
}

impl Family {
    /// NumPy's parameters after the array. Those after `*` can only be given by keyword.
    pub fn parameters(self) -> &'static [&'static str] {
        match self {
            Family::Total => &["axis", "dtype", "out", "keepdims", "initial", "where"],
            Family::Extreme => &["axis", "out", "keepdims", "initial", "where"],
            Family::Position => &["axis", "out", "*", "keepdims"],
            Family::Range => &["axis", "out", "keepdims"],
            Family::Truth => &["axis", "out", "keepdims", "*", "where"],
            Family::Count => &["axis", "*", "keepdims"],
            Family::Mean => &["axis", "dtype", "out", "keepdims", "*", "where"],
            Family::Spread => {
                &["axis", "dtype", "out", "ddof", "keepdims", "*", "where", "mean", "correction"]
            }
        }
    }
}

/// Makes [`Statistic`] and the methods of [`Array`] from rows of the form
///
/// ```text
/// /// Its documentation, in every language.
/// Variant: name / try_name(correction), nan_name / try_nan_name | synonym;
///     Family, folds(function, scan) = definition;
/// ```
///
/// of which `correction`, the NaN form, the synonyms and `folds` may be left out.
macro_rules! statistics {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident: $name:ident / $try_name:ident $parameters:tt
            $(, $nan_name:ident / $try_nan_name:ident)? $(| $synonym:ident)*;
            $family:ident $(, folds($function:expr, $scan:ident))? = $definition:expr;
    )*) => {
        /// A reduction of the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Statistic {
            $($(#[doc = $doc])+ $variant,)*
        }

        impl Statistic {
            /// Every reduction.
            pub const ALL: &[Statistic] = &[$(Statistic::$variant),*];

            /// Its row of the table.
            pub fn row(self) -> &'static Row {
                match self {$(
                    Statistic::$variant => &const {
                        Row {
                            name: stringify!($name),
                            nan_name: optional!($(stringify!($nan_name))?),
                            synonyms: &[$(stringify!($synonym)),*],
                            doc: concat!($($doc),+).trim_ascii(),
                            family: Family::$family,
                            folds: optional!($(($function, Reduction::$scan))?),
                            definition: $definition,
                        }
                    },
                )*}
            }
        }

        /// Reductions, over `..` for every axis, or one axis, or several, or
        /// [`keepdims`](crate::keepdims) of any of those. [`Across`] adds options, such as a mask.
        ///
        /// ```
        /// use fusile::{array, keepdims};
        ///
        /// let a = array![[1, 5], [7, 3]];
        /// assert_eq!(a.sum(..).item::<i64>(), 16);
        /// assert_eq!(a.argmax(-1), array![1, 0]);
        /// assert_eq!(a.mean(keepdims(1)), array![[3.0], [5.0]]);
        /// assert_eq!(array![1.0, f64::NAN, 3.0].nanmean(..).item::<f64>(), 2.0);
        /// ```
        impl Array {$(
            method!($(#[doc = $doc])+ $name / $try_name $parameters = $variant);
            $(method!(
                #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), [passing over NaN](Across::skip_nan).")]
                $nan_name / $try_nan_name $parameters = $variant, skip_nan
            );)?
        )*}
    };
}

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}

macro_rules! method {
    (
        $(#[$doc:meta])+
        $name:ident / $try_name:ident ($($correction:ident)?) = $variant:ident $(, $option:ident)?
    ) => {
        fallible! {
            $(#[$doc])+
            fn $name / $try_name(&self, across: impl Into<Across> $(, $correction: f64)?) -> Array =
                reduce(Statistic::$variant, self, &across.into() $(.$option())? $(.correction($correction))?);
        }
    };
}

statistics! {
    /// The sum. Bools and integers are added in 64 bits, and floats at least as accurately as by
    /// pairwise summation.
    Sum: sum / try_sum(), nansum / try_nansum;
        Total, folds(Core(Add), Sum)
        = |fold, x| Ok(fold.total(Reduction::Sum, x, fold.dtype_or(widened(x.dtype()))));
    /// The product. Bools and integers are multiplied in 64 bits.
    Prod: prod / try_prod(), nanprod / try_nanprod;
        Total, folds(Core(Multiply), Prod)
        = |fold, x| Ok(fold.total(Reduction::Prod, x, fold.dtype_or(widened(x.dtype()))));
    /// `log(sum(exp(x)))`, in one pass and without overflow.
    LogSumExp: logsumexp / try_logsumexp();
        Total, folds(Core(LogAddExp), LogSumExp)
        = |fold, x| Ok(fold.total(Reduction::LogSumExp, x, real_float("logsumexp", fold.dtype_or(x.dtype()))?));
    /// The least element, or NaN if there is one. With no initial value, the axes must not be empty.
    Min: min / try_min(), nanmin / try_nanmin | amin;
        Extreme, folds(Core(Minimum), Min) = |fold, x| fold.extreme(Reduction::Min, x);
    /// The greatest element, or NaN if there is one. With no initial value, the axes must not be empty.
    Max: max / try_max(), nanmax / try_nanmax | amax;
        Extreme, folds(Core(Maximum), Max) = |fold, x| fold.extreme(Reduction::Max, x);
    /// The row-major position, within the axes, of the first NaN or else the first least element.
    ArgMin: argmin / try_argmin(), nanargmin / try_nanargmin;
        Position = |fold, x| fold.position(Reduction::ArgMin, x);
    /// The row-major position, within the axes, of the first NaN or else the first greatest element.
    ArgMax: argmax / try_argmax(), nanargmax / try_nanargmax;
        Position = |fold, x| fold.position(Reduction::ArgMax, x);
    /// The greatest element less the least.
    PeakToPeak: ptp / try_ptp();
        Range = |fold, x| fold.extreme(Reduction::Max, x)?.try_sub(fold.extreme(Reduction::Min, x)?);
    /// Whether every element is non-zero.
    All: all / try_all();
        Truth, folds(LogicalAnd, Min) = |fold, x| Ok(fold.total(Reduction::Prod, x, DType::Bool));
    /// Whether any element is non-zero.
    Any: any / try_any();
        Truth, folds(LogicalOr, Max) = |fold, x| Ok(fold.total(Reduction::Sum, x, DType::Bool));
    /// How many elements are non-zero.
    CountNonzero: count_nonzero / try_count_nonzero();
        Count = |fold, x| Ok(fold.total(Reduction::Sum, &x.astype(DType::Bool), DType::Int64));
    /// The arithmetic mean, which for integers is in double precision.
    Mean: mean / try_mean(), nanmean / try_nanmean;
        Mean = |fold, x| fold.mean(x);
    /// The variance: the sum of squared deviations from the mean, over `n - correction`. A correction
    /// of 0 is for a population, and 1 for a sample.
    Var: var / try_var(correction), nanvar / try_nanvar;
        Spread = |fold, x| fold.spread(x, |variance| variance);
    /// The standard deviation: the square root of `var`.
    Std: std / try_std(correction), nanstd / try_nanstd;
        Spread = |fold, x| fold.spread(x, |variance| variance.sqrt());
}
