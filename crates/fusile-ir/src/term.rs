//! Small formulas of [`Elementwise`] operations, as constant data, and their evaluation.
//!
//! A [reduction](crate::Reduction) is described by such formulas. Each of its users evaluates them in
//! an [`Algebra`] of its own: on scalars, as a nest's expressions, or as a kernel's instructions.

use crate::{DType, Elementwise, Scalar};
use smallvec::SmallVec;

/// Something that computes [`Elementwise`] operations, or writes them down.
pub trait Algebra {
    /// An element, or what stands for one.
    type Value: Copy;

    /// The dtype of `value`.
    fn dtype(&self, value: Self::Value) -> DType;

    /// What stands for `value`.
    fn constant(&mut self, value: Scalar) -> Self::Value;

    /// `op` on `operands`, whose dtypes it accepts.
    fn apply(&mut self, op: Elementwise, operands: &[Self::Value]) -> Self::Value;
}

/// A number that every dtype has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Zero,
    One,
    /// No element is less.
    Least,
    /// No element is greater.
    Greatest,
}

impl Number {
    pub fn at(self, dtype: DType) -> Scalar {
        // Infinities saturate to an integer's limits.
        let each_part = |x| Scalar::from_parts(dtype, [Scalar::from_f64(dtype, x).parts()[0]; 2]);
        match (self, dtype) {
            (Number::Zero, _) | (Number::Least, DType::Bool) => Scalar::from_i64(dtype, 0),
            (Number::One, _) => Scalar::from_i64(dtype, 1),
            (Number::Least, _) => each_part(f64::NEG_INFINITY),
            (Number::Greatest, _) => each_part(f64::INFINITY),
        }
    }
}

/// A formula over two lists of values, `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    A(usize),
    B(usize),
    /// A number in the dtype of `a[0]`.
    Constant(Number),
    Apply(Elementwise, &'static [Term]),
}

impl Term {
    pub fn evaluate<A: Algebra>(
        &self,
        algebra: &mut A,
        a: &[A::Value],
        b: &[A::Value],
    ) -> A::Value {
        match *self {
            Term::A(at) => a[at],
            Term::B(at) => b[at],
            Term::Constant(number) => algebra.constant(number.at(algebra.dtype(a[0]))),
            Term::Apply(op, terms) => {
                let operands: SmallVec<[A::Value; 3]> =
                    terms.iter().map(|term| term.evaluate(algebra, a, b)).collect();
                algebra.apply(op, &operands)
            }
        }
    }
}
