//! A recorded value with operators, so that the definitions of composed functions read as formulas.
//!
//! Nothing here promotes or broadcasts: the operands already have one dtype and one shape, and a
//! literal takes the dtype of the value beside it.

use super::{binary, cast};
use crate::DType;
use crate::derivative::traced::with_derivative_of;
use fusile_ir::Elementwise::{self, *};
use fusile_ir::Scalar;
use fusile_runtime::Lazy;
use std::ops;

#[derive(Clone)]
pub struct Expression(pub Lazy);

/// An [`Expression`] or a literal.
pub trait Argument {
    /// The value, with a literal given `dtype`.
    fn value(self, dtype: DType) -> Lazy;
}

impl Argument for Expression {
    fn value(self, _: DType) -> Lazy {
        self.0
    }
}

impl Argument for &Expression {
    fn value(self, _: DType) -> Lazy {
        self.0.clone()
    }
}

impl Argument for f64 {
    fn value(self, dtype: DType) -> Lazy {
        Lazy::scalar(Scalar::from_f64(dtype, self))
    }
}

impl Expression {
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// `literal` in this value's dtype.
    pub fn like(&self, literal: f64) -> Expression {
        Expression(literal.value(self.dtype()))
    }

    pub fn astype(&self, dtype: DType) -> Expression {
        Expression(cast(self.0.clone(), dtype))
    }

    pub fn unary(&self, op: Elementwise) -> Expression {
        Expression(Lazy::elementwise(op, &[&self.0]))
    }

    pub fn binary(&self, op: Elementwise, other: impl Argument) -> Expression {
        Expression(binary(op, &self.0, &other.value(self.dtype())))
    }

    /// Itself, with the derivatives of a `smooth` formula. Its own may have kinks or special cases that hide them.
    pub fn differentiated_as(self, smooth: impl FnOnce() -> Expression) -> Expression {
        Expression(with_derivative_of(self.0, || smooth().0))
    }

    /// `if condition { exception } else { self }`.
    pub fn unless(&self, condition: &Expression, exception: impl Argument) -> Expression {
        let exception = exception.value(self.dtype());
        Expression(Lazy::elementwise(Where, &[&condition.0, &exception, &self.0]))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident;)*) => {$(
        impl<T: Argument> ops::$trait<T> for &Expression {
            type Output = Expression;

            fn $method(self, other: T) -> Expression {
                self.binary($op, other)
            }
        }

        impl<T: Argument> ops::$trait<T> for Expression {
            type Output = Expression;

            fn $method(self, other: T) -> Expression {
                self.binary($op, other)
            }
        }
    )*};
}

operators! {
    Add add Add;
    Sub sub Subtract;
    Mul mul Multiply;
    Div div Divide;
    BitAnd bitand And;
}
