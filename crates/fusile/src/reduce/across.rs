//! The options of a reduction.

use crate::operand::Operand;
use crate::{Array, Axes, DType, IntoOperand};

/// The axes that a reduction runs across, with its options. Plain axes convert to it.
///
/// A reduction refuses an option that NumPy's function of its name lacks.
///
/// ```
/// use fusile::{Across, array};
///
/// let x = array![[1.0, f64::NAN, 8.0], [4.0, 2.0, 9.0]];
/// let small = Across::axes(1).mask(&array![true, true, false]).skip_nan();
/// assert_eq!(x.mean(small.clone()), array![1.0, 3.0]);
/// assert_eq!(x.max(small.initial(3)), array![3.0, 4.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Across {
    pub(super) axes: Axes,
    pub(super) mask: Option<Array>,
    pub(super) skips_nan: bool,
    pub(super) initial: Option<Operand<'static>>,
    pub(super) dtype: Option<DType>,
    pub(super) mean: Option<Operand<'static>>,
    pub(super) correction: f64,
}

impl Across {
    /// Across `axes`, with no options.
    pub fn axes(axes: impl Into<Axes>) -> Across {
        Across {
            axes: axes.into(),
            mask: None,
            skips_nan: false,
            initial: None,
            dtype: None,
            mean: None,
            correction: 0.0,
        }
    }

    /// Takes only the elements where `mask`, which broadcasts to the array, is true. This is NumPy's
    /// `where`. A minimum or a maximum then needs an [initial](Self::initial) value.
    pub fn mask(self, mask: &Array) -> Across {
        Across { mask: Some(mask.clone()), ..self }
    }

    /// Passes over NaN. Where that leaves too few elements, an extreme, a mean or a variance is NaN.
    /// A position is an error there, so that reduction computes whether there is such a line.
    pub fn skip_nan(self) -> Across {
        Across { skips_nan: true, ..self }
    }

    /// Includes one more number in each sum, product or extreme. It takes the result's dtype.
    pub fn initial(self, initial: impl IntoOperand) -> Across {
        Across { initial: Some(initial.operand().into_owned()), ..self }
    }

    /// Gives a sum, a product, a mean or a variance this dtype, and accumulates in it.
    pub fn dtype(self, dtype: DType) -> Across {
        Across { dtype: Some(dtype), ..self }
    }

    /// Has a variance measure from `mean`, which broadcasts to the array, and not compute its own.
    pub fn mean(self, mean: impl IntoOperand) -> Across {
        Across { mean: Some(mean.operand().into_owned()), ..self }
    }

    #[doc(hidden)]
    pub fn correction(self, correction: f64) -> Across {
        Across { correction, ..self }
    }

    /// NumPy's names for the options that are set and that not every reduction takes.
    pub(super) fn keywords(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            self.mask.is_some().then_some("where"),
            self.initial.is_some().then_some("initial"),
            self.dtype.is_some().then_some("dtype"),
            self.mean.is_some().then_some("mean"),
        ];
        options.into_iter().flatten()
    }
}

impl<T: Into<Axes>> From<T> for Across {
    fn from(axes: T) -> Across {
        Across::axes(axes)
    }
}
