//! Operators and the usual functions, which panic so that formulas read as formulas.

use crate::{Axis, Field, Operand, Operation};
use fusile::Result;
use std::ops;

#[track_caller]
fn or_panic(result: Result<Field>) -> Field {
    match result {
        Ok(field) => field,
        Err(error) => panic!("{error}"),
    }
}

macro_rules! derivatives {
    ($($name:ident $axis:ident)*) => {$(
        #[doc = concat!("The [derivative](Field::derivative) along [`Axis::", stringify!($axis), "`].")]
        #[track_caller]
        pub fn $name(field: impl std::borrow::Borrow<Field>) -> Field {
            or_panic(field.borrow().derivative(Axis::$axis))
        }
    )*};
}
derivatives!(dx X dy Y dz Z);

impl Operation {
    pub(crate) const SUBTRACT: Operation = Operation::binary("subtract", |a, b| a.try_sub(b));
    pub(crate) const DIVIDE: Operation = Operation::binary("divide", |a, b| a.try_div(b));
    pub(crate) const WHERE: Operation =
        Operation::logical("where", |x| fusile::try_where(&x[0], &x[1], &x[2]));
}

macro_rules! operators {
    ($($trait:ident $method:ident = $operation:expr;)*) => {$(
        operators!(@ $trait $method $operation, Field);
        operators!(@ $trait $method $operation, &Field);
    )*};
    (@ $trait:ident $method:ident $operation:expr, $field:ty) => {
        impl<T: Into<Operand>> ops::$trait<T> for $field {
            type Output = Field;

            #[track_caller]
            fn $method(self, other: T) -> Field {
                or_panic($operation.apply([self.into(), other.into()]))
            }
        }

        impl ops::$trait<$field> for f64 {
            type Output = Field;

            #[track_caller]
            fn $method(self, other: $field) -> Field {
                or_panic($operation.apply([Operand::from(self), other.into()]))
            }
        }
    };
}

operators! {
    Add add = Operation::ADD;
    Sub sub = Operation::SUBTRACT;
    Mul mul = Operation::MULTIPLY;
    Div div = Operation::DIVIDE;
    Rem rem = Operation::binary("remainder", |a, b| a.try_rem(b));
    BitAnd bitand = Operation::logical("and", |x| x[0].try_logical_and(&x[1]));
    BitOr bitor = Operation::logical("or", |x| x[0].try_logical_or(&x[1]));
}

macro_rules! prefixes {
    ($($trait:ident $method:ident = $function:expr;)*) => {$(
        impl ops::$trait for &Field {
            type Output = Field;

            fn $method(self) -> Field {
                or_panic(Operation::unary(stringify!($method), $function).apply([self]))
            }
        }

        impl ops::$trait for Field {
            type Output = Field;

            fn $method(self) -> Field {
                ops::$trait::$method(&self)
            }
        }
    )*};
}

prefixes! {
    Neg neg = |x| x.try_neg();
    Not not = |x| Ok(x.logical_not());
}

macro_rules! methods {
    (unary { $($unary:ident)* } binary { $($binary:ident $try_binary:ident)* }) => {
        /// Functions of the values at each point. [`Operation`] makes others.
        impl Field {
            $(
                #[doc = concat!("[`Array::", stringify!($unary), "`](fusile::Array::", stringify!($unary), ").")]
                pub fn $unary(&self) -> Field {
                    or_panic(Operation::unary(stringify!($unary), |x| Ok(x.$unary())).apply([self]))
                }
            )*
            $(
                #[doc = concat!("[`Array::", stringify!($binary), "`](fusile::Array::", stringify!($binary), ").")]
                #[track_caller]
                pub fn $binary(&self, other: impl Into<Operand>) -> Field {
                    let operation = Operation::binary(stringify!($binary), |a, b| a.$try_binary(b));
                    or_panic(operation.apply([self.into(), other.into()]))
                }
            )*

            /// `a` where this field is true, and `b` elsewhere.
            #[track_caller]
            pub fn choose(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Field {
                or_panic(Operation::WHERE.apply([self.into(), a.into(), b.into()]))
            }
        }
    };
}

methods! {
    unary { abs sqrt exp log log10 sin cos tan sinh cosh tanh }
    binary {
        pow try_pow atan2 try_atan2 maximum try_maximum minimum try_minimum equal try_equal
        less try_less less_equal try_less_equal greater try_greater greater_equal try_greater_equal
    }
}
