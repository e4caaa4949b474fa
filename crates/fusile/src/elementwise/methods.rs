//! The elementwise functions, as users call them.

use super::{Function, Prepared, apply, clip};
use crate::{Array, DType, IntoOperand};
use fusile_ir::{Elementwise, elementwise_table};
use fusile_runtime::Lazy;

impl Array {
    /// The elements as `dtype`. Integers wrap; floats truncate and saturate as integers, where NaN
    /// gives 0; complex numbers lose their imaginary part.
    pub fn astype(&self, dtype: DType) -> Array {
        if dtype == self.dtype() {
            return self.clone();
        }
        let elements = Prepared::of(self, self.dtype(), self.shape());
        Array::whole(Lazy::apply(Elementwise::Cast(dtype), &[elements.input()]))
    }

    fallible! {
        /// The elements limited to the range from `min` to `max`. NaN stays NaN.
        fn clip / try_clip(&self, min: impl IntoOperand, max: impl IntoOperand) -> Array =
            clip(self, Some(min.operand()), Some(max.operand()));
    }
}

fallible! {
    /// `a` where `condition` is true, and `b` elsewhere.
    ///
    /// ```
    /// use fusile::{array, where_};
    ///
    /// let x = array![-2.0, 3.0];
    /// assert_eq!(where_(x.greater(0), &x, 0.5 * &x), array![-1.0, 3.0]);
    /// ```
    fn where_ / try_where(condition: impl IntoOperand, a: impl IntoOperand, b: impl IntoOperand)
        -> Array = apply(Function::Core(Elementwise::Where), &[condition.operand(), a.operand(), b.operand()]);
}

macro_rules! methods {
    ($($section:ident {$(
        $(#[$doc:meta])+
        $variant:ident: $name:tt $(/ $try_name:ident)? ($($operand:ident),+)
            $(| $synonym:ident)* = $rules:expr;
    )*})*) => {
        /// Elementwise functions, with NumPy's promotion and broadcasting. In each, `x` or `x1` is the
        /// array itself. Those of real analysis turn integers into the narrowest float that holds
        /// them, and are within 3.5 ULP. SciPy's special functions turn them into `Float64`, and
        /// `docs/accuracy.md` has their errors.
        impl Array {$($(
            method!($(#[$doc])+ $name $(/ $try_name)? ($($operand),+) = function!($section $variant));
        )*)*}
    };
}

macro_rules! function {
    (primitive $variant:ident) => {
        Function::Core(Elementwise::$variant)
    };
    (composed $variant:ident) => {
        Function::$variant
    };
}

macro_rules! method {
    ($(#[$doc:meta])+ $name:literal $operands:tt = $function:expr) => {};
    ($(#[$doc:meta])+ $name:ident ($x:ident) = $function:expr) => {
        $(#[$doc])+
        pub fn $name(&self) -> Array {
            apply($function, &[self.operand()]).expect("it is defined on every dtype")
        }
    };
    ($(#[$doc:meta])+ $name:ident / $try_name:ident ($x:ident $(, $other:ident)*) = $function:expr) => {
        fallible! {
            $(#[$doc])+
            fn $name / $try_name(&self $(, $other: impl IntoOperand)*) -> Array =
                apply($function, &[self.operand() $(, $other.operand())*]);
        }
    };
}

elementwise_table!(methods);
