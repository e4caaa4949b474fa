//! Rust's operators, on owned and borrowed arrays and on numbers.

use super::{Function::Core, apply};
use crate::error::or_panic;
use crate::{Array, Complex, IntoOperand, Result, ViewMut};
use fusile_ir::Elementwise;
use std::ops;

macro_rules! unary {
    ($($symbol:literal $op:ident: $trait:ident $method:ident $try:ident;)*) => {$(
        impl Array {
            #[doc = concat!("`", $symbol, "self`, returning an error where that would panic.")]
            pub fn $try(&self) -> Result<Array> {
                apply(Core(Elementwise::$op), &[self.operand()])
            }
        }
        unary!(@impl $trait $method $try for Array, &Array);
    )*};
    (@impl $trait:ident $method:ident $try:ident for $($type:ty),*) => {$(
        impl ops::$trait for $type {
            type Output = Array;

            #[track_caller]
            fn $method(self) -> Array {
                or_panic(self.$try())
            }
        }
    )*};
}

unary! {
    "-" Negative: Neg neg try_neg;
    "!" Invert: Not not try_not;
}

macro_rules! binary {
    ($(
        $symbol:literal $op:ident: $trait:ident $method:ident $try:ident,
            $assign_trait:ident $assign:ident $try_assign:ident;
    )*) => {$(
        impl Array {
            #[doc = concat!("`self ", $symbol, " other`, returning an error where that would panic.")]
            pub fn $try(&self, other: impl IntoOperand) -> Result<Array> {
                apply(Core(Elementwise::$op), &[self.operand(), other.operand()])
            }
        }
        binary!(@impl [T: IntoOperand] $op $trait $method: Array, T);
        binary!(@impl [T: IntoOperand] $op $trait $method: &Array, T);
        // With two types of integer or float here, `(2.0 * a).sin()` could not infer its literal.
        binary!(@numbers $op $trait $method: bool, i64, f64, Complex<f64>);
        binary!(@assign $symbol $op $assign_trait $assign $try_assign: Array, ViewMut<'_>);
    )*};
    (@numbers $op:ident $trait:ident $method:ident: $($number:ty),*) => {$(
        binary!(@impl [] $op $trait $method: $number, Array);
        binary!(@impl [] $op $trait $method: $number, &Array);
    )*};
    (@impl [$($generic:tt)*] $op:ident $trait:ident $method:ident: $left:ty, $right:ty) => {
        impl<$($generic)*> ops::$trait<$right> for $left {
            type Output = Array;

            #[track_caller]
            fn $method(self, other: $right) -> Array {
                or_panic(apply(Core(Elementwise::$op), &[self.operand(), other.operand()]))
            }
        }
    };
    (@assign $symbol:literal $op:ident $trait:ident $method:ident $try:ident: $($type:ty),*) => {$(
        impl $type {
            #[doc = concat!("`self ", $symbol, "= other`, returning an error where that would panic.")]
            pub fn $try(&mut self, other: impl IntoOperand) -> Result<()> {
                self.view_mut().update(Core(Elementwise::$op), other)
            }
        }

        impl<T: IntoOperand> ops::$trait<T> for $type {
            #[track_caller]
            fn $method(&mut self, other: T) {
                or_panic(self.$try(other))
            }
        }
    )*};
}

binary! {
    "+" Add: Add add try_add, AddAssign add_assign try_add_assign;
    "-" Subtract: Sub sub try_sub, SubAssign sub_assign try_sub_assign;
    "*" Multiply: Mul mul try_mul, MulAssign mul_assign try_mul_assign;
    "/" Divide: Div div try_div, DivAssign div_assign try_div_assign;
    "%" Remainder: Rem rem try_rem, RemAssign rem_assign try_rem_assign;
    "&" And: BitAnd bitand try_bitand, BitAndAssign bitand_assign try_bitand_assign;
    "|" Or: BitOr bitor try_bitor, BitOrAssign bitor_assign try_bitor_assign;
    "^" Xor: BitXor bitxor try_bitxor, BitXorAssign bitxor_assign try_bitxor_assign;
    "<<" ShiftLeft: Shl shl try_shl, ShlAssign shl_assign try_shl_assign;
    ">>" ShiftRight: Shr shr try_shr, ShrAssign shr_assign try_shr_assign;
}
