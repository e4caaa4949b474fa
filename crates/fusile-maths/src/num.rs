//! A machine's value with operators, so that formulas read as formulas.
//!
//! A literal takes the dtype of the value beside it, so one formula serves both float widths.

use super::Machine;
use fusile_ir::primitive::{self, Binary, Comparison, Unary};
use fusile_ir::{DType, Kind};
use std::ops;

/// A value of a real dtype, and the machine that holds it.
pub struct Num<'m, M: Machine> {
    /// What computes with it.
    pub machine: &'m M,
    /// What that knows it as.
    pub value: M::Value,
}

impl<M: Machine> Clone for Num<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Machine> Copy for Num<'_, M> {}

/// A [`Num`] or a literal.
pub trait Operand<'m, M: Machine>: Copy {
    /// The value, with a literal given the dtype of `other`.
    fn beside(self, other: Num<'m, M>) -> Num<'m, M>;
}

impl<'m, M: Machine> Operand<'m, M> for Num<'m, M> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'m, M: Machine> Operand<'m, M> for f64 {
    #[inline]
    fn beside(self, other: Num<'m, M>) -> Num<'m, M> {
        debug_assert!(other.dtype().is_float());
        other.constant(other.dtype(), primitive::float_bits(other.dtype(), self))
    }
}

impl<'m, M: Machine> Operand<'m, M> for i64 {
    fn beside(self, other: Num<'m, M>) -> Num<'m, M> {
        debug_assert!(!other.dtype().is_float());
        other.constant(other.dtype(), self as u64)
    }
}

/// `patch!(if condition => rare(arguments), else usual)`: a [`Machine::patch`] named after `rare`.
/// The result is one value, or an array of them when `usual` is written as one.
macro_rules! patch {
    (if $condition:expr => $rare:ident($($argument:ident),+), else [$($usual:expr),+]) => {
        patch!(@ $condition, $rare, [$($argument),+], [$($usual),+], $rare($($argument),+))
    };
    (if $condition:expr => $rare:ident($($argument:ident),+), else $usual:expr) => {
        patch!(@ $condition, $rare, [$($argument),+], [$usual], [$rare($($argument),+)])[0]
    };
    (@ $condition:expr, $rare:ident, [$($argument:ident),+], [$($usual:expr),+], $call:expr) => {{
        let condition = $condition;
        let patched = condition.machine.patch(
            condition.value,
            [$($usual.value),+],
            stringify!($rare),
            [$($argument.value),+],
            |machine, arguments| {
                let [$($argument),+] = arguments.map(|value| Num { machine, value });
                $call.map(|result| result.value)
            },
        );
        patched.map(|value| condition.with(value))
    }};
}
pub(super) use patch;

/// `while condition(state) { state = step(state) }`, in each lane.
pub fn repeat<'m, M: Machine, const N: usize>(
    state: [Num<'m, M>; N],
    condition: impl Fn([Num<'m, M>; N]) -> Num<'m, M>,
    step: impl Fn([Num<'m, M>; N]) -> [Num<'m, M>; N],
) -> [Num<'m, M>; N] {
    let wrap = |values: [M::Value; N]| values.map(|value| state[0].with(value));
    wrap(state[0].machine.repeat(
        state.map(|part| part.value),
        |values| condition(wrap(values)).value,
        |values| step(wrap(values)).map(|part| part.value),
    ))
}

impl<'m, M: Machine> Num<'m, M> {
    /// Another value of the same machine.
    pub fn with(self, value: M::Value) -> Self {
        Num { machine: self.machine, value }
    }

    /// Its dtype.
    pub fn dtype(self) -> DType {
        self.machine.dtype(self.value)
    }

    /// The constant with these bits, on the same machine.
    pub fn constant(self, dtype: DType, bits: u64) -> Self {
        self.with(self.machine.constant(dtype, primitive::truncate(dtype, bits)))
    }

    /// `literal` in this value's dtype.
    pub fn like(self, literal: impl Operand<'m, M>) -> Self {
        literal.beside(self)
    }

    /// `op(self)`.
    pub fn unary(self, op: Unary) -> Self {
        self.with(self.machine.unary(op, self.value))
    }

    /// `op(self, other)`.
    pub fn binary(self, op: Binary, other: impl Operand<'m, M>) -> Self {
        self.with(self.machine.binary(op, self.value, other.beside(self).value))
    }

    /// `op(self, other)`, as a bool.
    pub fn compare(self, op: Comparison, other: impl Operand<'m, M>) -> Self {
        self.with(self.machine.compare(op, self.value, other.beside(self).value))
    }

    /// The magnitude of a float.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// Rounded down.
    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    /// Rounded toward zero.
    pub fn trunc(self) -> Self {
        self.unary(Unary::Trunc)
    }

    /// Rounded to the nearest integer, ties to even.
    pub fn round(self) -> Self {
        self.unary(Unary::RoundEven)
    }

    /// The lesser, or `other` when either is NaN.
    pub fn min(self, other: impl Operand<'m, M>) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The greater, or `other` when either is NaN.
    pub fn max(self, other: impl Operand<'m, M>) -> Self {
        self.binary(Binary::Max, other)
    }

    /// `self == other`.
    pub fn eq(self, other: impl Operand<'m, M>) -> Self {
        self.compare(Comparison::Eq, other)
    }

    /// `self != other`.
    pub fn ne(self, other: impl Operand<'m, M>) -> Self {
        self.compare(Comparison::Ne, other)
    }

    /// `self < other`.
    pub fn lt(self, other: impl Operand<'m, M>) -> Self {
        self.compare(Comparison::Lt, other)
    }

    /// `self <= other`.
    pub fn le(self, other: impl Operand<'m, M>) -> Self {
        self.compare(Comparison::Le, other)
    }

    /// `self > other`.
    pub fn gt(self, other: impl Operand<'m, M>) -> Self {
        self.like(other).lt(self)
    }

    /// `self >= other`.
    pub fn ge(self, other: impl Operand<'m, M>) -> Self {
        self.like(other).le(self)
    }

    /// `if self { then } else { otherwise }`.
    pub fn select(self, then: Self, otherwise: impl Operand<'m, M>) -> Self {
        self.with(self.machine.select(self.value, then.value, otherwise.beside(then).value))
    }

    /// `if condition { exception } else { self }`.
    pub fn unless(self, condition: Self, exception: impl Operand<'m, M>) -> Self {
        condition.select(self.like(exception), self)
    }

    /// A [primitive conversion](Machine::convert).
    pub fn convert(self, to: DType) -> Self {
        if self.dtype() == to { self } else { self.with(self.machine.convert(to, self.value)) }
    }

    /// The same bits as another dtype of the same size.
    pub fn bitcast(self, to: DType) -> Self {
        if self.dtype() == to { self } else { self.with(self.machine.bitcast(to, self.value)) }
    }

    /// The same bits as an unsigned integer.
    pub fn bits(self) -> Self {
        self.reinterpret(Kind::Unsigned)
    }

    /// The same bits as a signed integer.
    pub fn signed(self) -> Self {
        self.reinterpret(Kind::Signed)
    }

    /// The same bits as a float.
    pub fn float(self) -> Self {
        self.reinterpret(Kind::Float)
    }

    fn reinterpret(self, kind: Kind) -> Self {
        self.bitcast(DType::of(kind, self.dtype().size()).expect("a dtype of each kind and size"))
    }
}

impl<M: Machine> ops::Neg for Num<'_, M> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<M: Machine> ops::Not for Num<'_, M> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident $(after $literal:ty)?;)*) => {$(
        impl<'m, M: Machine, R: Operand<'m, M>> ops::$operator<R> for Num<'m, M> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(Binary::$op, right)
            }
        }

        $(impl<'m, M: Machine> ops::$operator<Num<'m, M>> for $literal {
            type Output = Num<'m, M>;

            fn $method(self, right: Num<'m, M>) -> Num<'m, M> {
                right.like(self).binary(Binary::$op, right)
            }
        })?
    )*};
}

operators! {
    Add add Add after f64;
    Sub sub Sub after f64;
    Mul mul Mul after f64;

    BitAnd bitand And;
    BitOr bitor Or;
    BitXor bitxor Xor;
    Shl shl Shl;
    Shr shr Shr;
}
