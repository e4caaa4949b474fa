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
    BitAnd bitand = Operation::AND;
    BitOr bitor = Operation::OR;
}

macro_rules! prefixes {
    ($($trait:ident $method:ident = $operation:expr;)*) => {$(
        impl ops::$trait for &Field {
            type Output = Field;

            fn $method(self) -> Field {
                or_panic($operation.apply([self]))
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
    Neg neg = Operation::unary("neg", |x| x.try_neg());
    Not not = Operation::NOT;
}

impl Field {
    /// `a` where this field is true, and `b` elsewhere.
    #[track_caller]
    pub fn choose(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Field {
        or_panic(Operation::WHERE.apply([self.into(), a.into(), b.into()]))
    }
}

macro_rules! methods {
    ($($section:ident {$(
        $(#[$doc:meta])+
        $variant:ident: $name:tt $(/ $try_name:ident)? ($($operand:ident),+)
            $(| $synonym:ident)* = $rules:expr;
    )*})*) => {
        /// The elementwise methods of [`Array`](fusile::Array), on the values at each point. In each,
        /// `x` or `x1` is the field itself. [`Operation`] makes other functions.
        impl Field {$($(
            method!($(#[$doc])+ $name $(/ $try_name)? ($($operand),+));
        )*)*}
    };
}

macro_rules! method {
    ($(#[$doc:meta])+ $name:literal $operands:tt) => {};
    ($(#[$doc:meta])+ $name:ident ($x:ident)) => {
        $(#[$doc])+
        pub fn $name(&self) -> Field {
            or_panic(Operation::unary(stringify!($name), |x| Ok(x.$name())).apply([self]))
        }
    };
    ($(#[$doc:meta])+ $name:ident / $try_name:ident ($x:ident)) => {
        $(#[$doc])+
        pub fn $name(&self) -> Field {
            or_panic(Operation::unary(stringify!($name), |x| x.$try_name()).apply([self]))
        }
    };
    ($(#[$doc:meta])+ $name:ident / $try_name:ident ($x1:ident, $x2:ident)) => {
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self, $x2: impl Into<Operand>) -> Field {
            let operation = Operation::binary(stringify!($name), |a, b| a.$try_name(b));
            or_panic(operation.apply([self.into(), $x2.into()]))
        }
    };
}

fusile::internal::elementwise_table!(methods);
