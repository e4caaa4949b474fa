//! One entry of a matrix, real or complex, as a thread has it.

use crate::gpu::routines::code::{Code, Val};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::{DType, Scalar};
use fusile_maths::{Element, expand};
use std::ops;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub re: Val<'a>,
    pub im: Option<Val<'a>>,
}

impl<'a> Entry<'a> {
    pub fn constant(code: &Code<'a>, dtype: DType, value: f64) -> Entry<'a> {
        let part =
            |value| code.constant(dtype.real(), Scalar::from_f64(dtype.real(), value).parts()[0]);
        Entry { re: part(value), im: dtype.is_complex().then(|| part(0.0)) }
    }

    pub fn real(re: Val<'a>) -> Entry<'a> {
        Entry { re, im: None }
    }

    pub fn from_parts(parts: &[Val<'a>]) -> Entry<'a> {
        Entry { re: parts[0], im: parts.get(1).copied() }
    }

    pub fn parts(self) -> Vec<Val<'a>> {
        [self.re].into_iter().chain(self.im).collect()
    }

    /// The real number `re`, of its own kind.
    pub fn like(self, re: Val<'a>) -> Entry<'a> {
        Entry { re, im: self.im.map(|im| im.like(0.0)) }
    }

    /// `op` of some entries of one kind.
    pub fn apply(op: Elementwise, operands: &[Entry<'a>]) -> Entry<'a> {
        let element =
            |x: &Entry| Element::from_parts(&x.parts().iter().map(|x| x.value).collect::<Vec<_>>());
        let (like, operands) = (operands[0].re, operands.iter().map(element).collect::<Vec<_>>());
        let parts = expand(like.machine, op, &operands).parts();
        Entry::from_parts(&parts.iter().map(|&part| like.with(part)).collect::<Vec<_>>())
    }

    pub fn map(self, op: Elementwise) -> Entry<'a> {
        Entry::apply(op, &[self])
    }

    fn each_part(self, change: impl Fn(Val<'a>) -> Val<'a>) -> Entry<'a> {
        Entry { re: change(self.re), im: self.im.map(change) }
    }

    pub fn conjugate(self) -> Entry<'a> {
        Entry { im: self.im.map(|im| -im), ..self }
    }

    /// It multiplied by a real number.
    pub fn scaled(self, factor: Val<'a>) -> Entry<'a> {
        self.each_part(|part| part * factor)
    }

    /// It divided by a real number.
    pub fn over(self, divisor: Val<'a>) -> Entry<'a> {
        self.each_part(|part| (Entry::real(part) / Entry::real(divisor)).re)
    }

    /// The sum of its parts' magnitudes, by which LAPACK chooses a pivot.
    pub fn extent(self) -> Val<'a> {
        self.im.map_or(self.re.abs(), |im| self.re.abs() + im.abs())
    }

    pub fn squared_magnitude(self) -> Val<'a> {
        self.im.map_or(self.re * self.re, |im| self.re * self.re + im * im)
    }

    pub fn is_zero(self) -> Val<'a> {
        self.extent().eq(0.0)
    }

    /// It, or the `exception` where `condition` holds.
    pub fn unless(self, condition: Val<'a>, exception: Entry<'a>) -> Entry<'a> {
        let im = self.im.zip(exception.im).map(|(own, other)| own.unless(condition, other));
        Entry { re: self.re.unless(condition, exception.re), im }
    }

    /// It where `condition` holds, and zero elsewhere.
    pub fn only_if(self, condition: Val<'a>) -> Entry<'a> {
        self.each_part(|part| condition.select(part, 0.0))
    }

    /// It, or NaN where `condition` holds.
    pub fn spoilt_if(self, condition: Val<'a>) -> Entry<'a> {
        self.each_part(|part| part.unless(condition, f64::NAN))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident;)*) => {$(
        impl<'a> ops::$name for Entry<'a> {
            type Output = Entry<'a>;

            fn $method(self, other: Entry<'a>) -> Entry<'a> {
                Entry::apply($op, &[self, other])
            }
        }
    )*};
}

operators! { Add add Add; Sub sub Subtract; Mul mul Multiply; Div div Divide; }
