//! The plain cases of elementwise functions, which are one primitive of operands that are at hand.
//!
//! They are computed at once, with no array made but the result. The rest, and every error, are left to
//! [`apply`](super::apply).

use super::Function::{self, *};
use crate::operand::{Operand, result_type};
use crate::shape::broadcasts_to;
use crate::{DType, Kind, Number};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::{Scalar, Shape, View, copied, element_count};
use fusile_runtime::{Input, Lazy, compute_element};

/// A scalar operand whose value is at hand.
#[derive(Clone, Copy)]
pub enum Known {
    /// One with a dtype.
    Strong(Scalar),
    /// One of the language's own numbers.
    Weak(Number),
}

impl Known {
    /// It as `dtype`, if an assignment would convert it with no error or warning.
    #[inline(always)]
    pub fn cast(self, dtype: DType) -> Option<Scalar> {
        match self {
            Known::Strong(scalar) if scalar.dtype() == dtype => Some(scalar),
            Known::Weak(Number::Float(real)) if dtype == DType::Float64 => {
                Some(Scalar::from_parts(dtype, [real.to_bits(), 0]))
            }
            Known::Weak(number @ Number::Integer(integer)) if dtype.is_integer() => {
                number.fits(dtype).then(|| Scalar::from_parts(dtype, [integer as u64, 0]))
            }
            _ => self.convert(dtype),
        }
    }

    fn convert(self, dtype: DType) -> Option<Scalar> {
        match self {
            Known::Strong(scalar) if scalar.dtype().is_complex() && !dtype.is_complex() => None,
            Known::Strong(scalar) if dtype.is_integer() => {
                Number::of(scalar).to_scalar("", dtype).ok()
            }
            Known::Strong(scalar) => compute_element(Cast(dtype), &[scalar]),
            Known::Weak(number) => number.to_scalar("", dtype).ok(),
        }
    }
}

/// An operand that is lent to one small step.
#[derive(Clone, Copy)]
pub enum Plain<'a> {
    /// What a view selects of an array.
    Array(&'a Lazy, &'a View),
    /// A scalar.
    Known(Known),
}

impl<'a> Plain<'a> {
    /// `operand`, unless it shows only a part of its elements.
    #[inline]
    pub(crate) fn of(operand: &'a Operand) -> Option<Plain<'a>> {
        Some(match operand {
            Operand::Array(array) => Plain::Array(&array.base, array.lens.plain_view()?),
            Operand::Weak(number) => Plain::Known(Known::Weak(*number)),
        })
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &'a [usize] {
        if let Plain::Array(_, view) = self { view.shape() } else { &[] }
    }

    /// It as the recorder takes it. A scalar is cast to `dtype`, and an array stays as it is.
    #[inline(always)]
    pub fn input(&self, dtype: DType) -> Option<Input<'a>> {
        match *self {
            Plain::Array(base, view) => Some(Input::View(base, view)),
            Plain::Known(known) => known.cast(dtype).map(Input::Scalar),
        }
    }

    #[inline]
    fn dtype(&self) -> Option<DType> {
        match self {
            Plain::Array(base, _) => Some(base.dtype()),
            Plain::Known(Known::Strong(scalar)) => Some(scalar.dtype()),
            Plain::Known(Known::Weak(_)) => None,
        }
    }

    #[inline]
    fn weak(&self) -> Option<Number> {
        if let Plain::Known(Known::Weak(number)) = self { Some(*number) } else { None }
    }
}

/// The shape that `operands` broadcast to, if they do and it has axes.
#[inline(always)]
fn common_shape(operands: &[Plain]) -> Option<Shape> {
    let longest = operands.iter().map(Plain::shape).max_by_key(|shape| shape.len())?;
    let mut common =
        copied(Some(longest).filter(|x| !x.is_empty() && Lazy::is_small(element_count(x)))?);
    for operand in operands {
        for (extent, &own) in common.iter_mut().rev().zip(operand.shape().iter().rev()) {
            if own != *extent && own != 1 {
                // So long an axis is no small step, and shorter ones cannot overflow a count.
                *extent = (*extent == 1 && own < 1 << 16 && longest.len() <= 4).then_some(own)?;
            }
        }
    }
    Some(common)
}

impl Function {
    /// The primitive that it is for `operands`, the dtype of that, and which of them that takes.
    #[inline(always)]
    fn primitive(self, operands: &[Plain]) -> Option<(Elementwise, DType, &'static [usize])> {
        let rules = &self.row().rules;
        let promoted = &operands[rules.promoted.start..];
        let strong = promoted.iter().filter_map(Plain::dtype);
        let common = result_type(strong.clone(), promoted.iter().filter_map(Plain::weak));
        // Signed and unsigned integers may meet in a float, but are compared exactly.
        if common.is_float() && promoted.iter().all(|x| x.dtype().is_some_and(DType::is_integer)) {
            return None;
        }
        let dtype = rules.promotion.apply(common, strong);
        let (op, taken): (_, &[usize]) = match (self, operands) {
            (Core(Pow), [_, exponent]) => match exponent.weak() {
                Some(Number::Integer(2) | Number::Float(2.0)) => (Multiply, &[0, 0]),
                Some(Number::Float(0.5)) => (Sqrt, &[0]),
                _ if dtype.kind() >= Kind::Float && !exponent.shape().is_empty() => (Pow, &[0, 1]),
                _ => return None,
            },
            (Core(Where), [Plain::Array(condition, _), _, _])
                if condition.dtype() == DType::Bool =>
            {
                (Where, &[0, 1, 2])
            }
            (Core(op), [_]) => (op, &[0]),
            (Core(op), [_, _]) => (op, &[0, 1]),
            (Square, _) => (Multiply, &[0, 0]),
            (Greater, _) => (Less, &[1, 0]),
            (GreaterEqual, _) => (LessEqual, &[1, 0]),
            (LogicalAnd, _) => (And, &[0, 1]),
            (LogicalOr, _) => (Or, &[0, 1]),
            _ => return None,
        };
        rules.accepts.contains(dtype).then_some((op, dtype, taken))
    }

    /// Its value at scalars, of which there are as many as it takes, if this is a plain case.
    #[inline]
    pub fn of_known<const N: usize>(self, operands: [Known; N]) -> Option<Scalar> {
        let (op, dtype, taken) = self.primitive(&operands.map(Plain::Known))?;
        let operand = |at: usize| operands[at].cast(dtype);
        match *taken {
            [first, second] => compute_element(op, &[operand(first)?, operand(second)?]),
            _ => compute_element(op, &[operand(0)?]),
        }
    }

    /// Its array for `operands`, of which there are as many as it takes, if this is a plain case and a small one.
    pub fn at_once(self, operands: &[Plain]) -> Option<Lazy> {
        let (shape, (op, dtype, taken)) = (common_shape(operands)?, self.primitive(operands)?);
        Lazy::apply_at_once(op, dtype, &shape, |at| operands[taken[at]].input(dtype))
    }

    /// Replaces what `view` shows of `base` by its value for that and `other`, if this is such a case too, and
    /// keeps the dtype and the shape.
    #[inline]
    pub fn update_at_once(self, base: &mut Lazy, view: &View, other: &Plain) -> Option<()> {
        let (op, dtype, &[0, 1]) = self.primitive(&[Plain::Array(base, view), *other])? else {
            return None;
        };
        let keeps = [dtype, op.result(dtype)] == [base.dtype(); 2]
            && broadcasts_to(other.shape(), view.shape());
        base.store_at_once(view, Some(op), other.input(dtype).filter(|_| keeps)?)
    }
}
