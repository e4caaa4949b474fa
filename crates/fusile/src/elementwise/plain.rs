//! The plain cases of elementwise functions, which are one primitive of operands that are at hand.
//!
//! They are computed at once or recorded, with no array made but the result. The rest, and every error, are left to
//! [`apply`](super::apply).

use super::Function::{self, *};
use super::rewrite::exact_reciprocal;
use crate::operand::{Operand, result_type};
use crate::{DType, Device, Kind, Number};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::{Scalar, Window};
use fusile_runtime::{Element, Lazy, Pane, Shown, compute_element};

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
    pub fn cast(&self, dtype: DType) -> Option<Scalar> {
        match *self {
            Known::Strong(scalar) if scalar.dtype() == dtype => Some(scalar),
            Known::Weak(Number::Float(real)) if dtype == DType::Float64 => {
                Some(Scalar::from_parts(dtype, [real.to_bits(), 0]))
            }
            Known::Weak(Number::Integer(integer))
                if dtype == DType::Float64 && integer as i64 as i128 == integer =>
            {
                Some(Scalar::from_parts(dtype, [(integer as i64 as f64).to_bits(), 0]))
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
    /// Elements of an array.
    Array(Pane<'a>),
    /// A scalar.
    Known(&'a Known),
}

impl<'a> Plain<'a> {
    /// What stands where there is no operand yet.
    pub const NONE: Plain<'a> = Plain::Known(&Known::Weak(Number::Bool(false)));

    /// It as the recorder takes it. A scalar is cast to `dtype` in `room`, and an array stays as it is.
    #[inline(always)]
    pub fn pane(self, dtype: DType, room: &'a mut Element) -> Option<Pane<'a>> {
        match self {
            Plain::Array(pane) => Some(pane),
            Plain::Known(known) => {
                *room = Element::of(known.cast(dtype)?);
                Some(room.pane())
            }
        }
    }

    #[inline(always)]
    fn typed(self) -> Typed<'a> {
        match self {
            Plain::Array(pane) => Typed::Array(pane.dtype()),
            Plain::Known(Known::Strong(scalar)) => Typed::Strong(scalar.dtype()),
            Plain::Known(Known::Weak(number)) => Typed::Weak(number),
        }
    }
}

/// An operand of a step that is recorded.
#[derive(Clone, Copy)]
pub enum Held<'a> {
    /// What a window selects of an array.
    Array(&'a Lazy, &'a Window),
    /// A scalar.
    Known(&'a Known),
}

/// What the choice of a primitive needs to know of an operand.
#[derive(Clone, Copy)]
enum Typed<'a> {
    Array(DType),
    Strong(DType),
    Weak(&'a Number),
}

impl Typed<'_> {
    #[inline(always)]
    fn dtype(&self) -> Option<DType> {
        let (Typed::Array(dtype) | Typed::Strong(dtype)) = *self else { return None };
        Some(dtype)
    }
}

/// Which of a function's operands its primitive takes.
#[derive(Clone, Copy, PartialEq)]
enum Taken {
    All,
    Swapped,
    First,
    FirstTwice,
}

impl Function {
    /// The primitive that it is for `operands`, the dtype of that, and which of them that takes.
    #[inline(always)]
    fn primitive<const N: usize>(
        self,
        operands: [Typed; N],
    ) -> Option<(Elementwise, DType, Taken)> {
        let (rules, promoted) = (&self.row().rules, &operands[usize::from(N == 3)..]);
        let common = match (promoted[0], operands[N - 1]) {
            (Typed::Weak(a), Typed::Weak(b)) => {
                result_type(std::iter::empty(), [*a, *b].into_iter())
            }
            (Typed::Weak(number), Typed::Array(dtype) | Typed::Strong(dtype))
            | (Typed::Array(dtype) | Typed::Strong(dtype), Typed::Weak(number)) => {
                number.promote(dtype)
            }
            (Typed::Array(a) | Typed::Strong(a), Typed::Array(b) | Typed::Strong(b)) => {
                match a == b {
                    true => a,
                    // Signed and unsigned integers may meet in a float, but are compared exactly.
                    false => Some(a.promote(b))
                        .filter(|x| x.is_integer() || !a.is_integer() || !b.is_integer())?,
                }
            }
        };
        let dtype = rules.promotion.apply(common, promoted.iter().filter_map(Typed::dtype));
        let (op, taken) = match (self, &operands[..]) {
            (Core(Pow), [_, Typed::Weak(Number::Integer(2) | Number::Float(2.0))]) => {
                (Multiply, Taken::FirstTwice)
            }
            (Core(Pow), [_, Typed::Weak(Number::Float(0.5))]) => (Sqrt, Taken::First),
            (Core(Pow), [_, Typed::Array(_)]) if dtype.kind() >= Kind::Float => (Pow, Taken::All),
            (Core(Pow), _) => return None,
            (Core(Where), [Typed::Array(DType::Bool), _, _]) => (Where, Taken::All),
            (Core(op), [_] | [_, _]) => (op, Taken::All),
            (Square, [_]) => (Multiply, Taken::FirstTwice),
            (Greater, [_, _]) => (Less, Taken::Swapped),
            (GreaterEqual, [_, _]) => (LessEqual, Taken::Swapped),
            (LogicalAnd, [_, _]) => (And, Taken::All),
            (LogicalOr, [_, _]) => (Or, Taken::All),
            (LogicalNot, [Typed::Array(DType::Bool)]) => (Invert, Taken::All),
            _ => return None,
        };
        rules.accepts.contains(dtype).then_some((op, dtype, taken))
    }

    /// Its value at scalars, of which there are as many as it takes, if this is a plain case.
    #[inline]
    pub fn of_known<const N: usize>(self, operands: [Known; N]) -> Option<Scalar> {
        let (op, dtype, taken) =
            self.primitive(operands.each_ref().map(|x| Plain::Known(x).typed()))?;
        let (first, last) = (operands[0].cast(dtype)?, || operands[N - 1].cast(dtype));
        match taken {
            Taken::All if N > 1 => compute_element(op, &[first, last()?]),
            Taken::All | Taken::First => compute_element(op, &[first]),
            Taken::Swapped => compute_element(op, &[last()?, first]),
            Taken::FirstTwice => compute_element(op, &[first, first]),
        }
    }

    /// Its array for `operands`, of which there are as many as it takes, if this is a plain case and a small one.
    #[inline(always)]
    pub fn at_once<const N: usize>(self, operands: [Plain; N]) -> Option<Lazy> {
        let mut typed = [Typed::Array(DType::Bool); N];
        (0..N).for_each(|at| typed[at] = operands[at].typed());
        let (op, dtype, taken) = self.primitive(typed)?;
        let [one, two, three] = &mut [Element::NONE; 3];
        let first = operands[0].pane(dtype, one)?;
        let last = if N > 1 { operands[N - 1].pane(dtype, two)? } else { first };
        match taken {
            _ if N == 3 => {
                Lazy::apply_at_once(op, dtype, &[first, operands[N / 2].pane(dtype, three)?, last])
            }
            Taken::All if N == 2 => Lazy::apply_at_once(op, dtype, &[first, last]),
            Taken::All | Taken::First => Lazy::apply_at_once(op, dtype, &[first]),
            Taken::Swapped => Lazy::apply_at_once(op, dtype, &[last, first]),
            Taken::FirstTwice => Lazy::apply_at_once(op, dtype, &[first, first]),
        }
    }

    /// Its pending array for `operands`, if this is a plain case and too large to compute at once. The arrays are
    /// [settled](Lazy::is_settled), and the result is row-major to NumPy.
    #[inline]
    pub fn later<const N: usize>(self, operands: [Held; N]) -> Option<Lazy> {
        let (op, dtype, taken) = self.primitive(operands.map(|operand| match operand {
            Held::Array(base, _) => Typed::Array(base.dtype()),
            Held::Known(known) => Plain::Known(known).typed(),
        }))?;
        let like = operands
            .iter()
            .find_map(|x| if let Held::Array(_, window) = x { Some(*window) } else { None })?;
        let shown = |operand| match operand {
            Held::Array(base, window) => {
                let is_plain =
                    base.dtype() == dtype && window.is_shaped_like(like) && window.keeps_order();
                is_plain.then_some(Shown::Window(base, window))
            }
            Held::Known(known) => known.cast(dtype).map(Shown::Scalar),
        };
        if N > 2 || like.shape().is_empty() || Lazy::is_small(like.count()) || like.count() == 0 {
            return None;
        }
        let (first, last) = (shown(operands[0])?, shown(operands[N - 1])?);
        let (op, pair) = match (taken, op, last) {
            (Taken::All, Divide, Shown::Scalar(divisor)) => exact_reciprocal(divisor)
                .map_or((op, [first, last]), |by| (Multiply, [first, Shown::Scalar(by)])),
            (Taken::All, ..) if N == 2 => (op, [first, last]),
            (Taken::All | Taken::First, ..) => {
                return Some(Lazy::apply_later(op, dtype, like.shape(), [first]));
            }
            (Taken::Swapped, ..) => (op, [last, first]),
            (Taken::FirstTwice, ..) if like.is_whole() => (op, [first, first]),
            (Taken::FirstTwice, ..) => return None,
        };
        Some(Lazy::apply_later(op, dtype, like.shape(), pair))
    }

    /// Replaces what `window` shows of `base` by its value for that and `other`, if this is such a case too, and
    /// keeps the dtype and the shape.
    #[inline(always)]
    pub fn update_at_once(self, base: &mut Lazy, window: &Window, other: Plain) -> Option<()> {
        let (op, dtype, taken) = self.primitive([Typed::Array(base.dtype()), other.typed()])?;
        let (mut room, keeps) = (Element::NONE, taken == Taken::All && dtype == base.dtype());
        base.store_at_once(window, Some(op), other.pane(dtype, &mut room).filter(|_| keeps)?)
    }

    /// [`at_once`](Self::at_once), for the library's own operands.
    #[inline]
    pub(super) fn of_operands(self, operands: &[Operand]) -> Option<Lazy> {
        let is_at_hand = |operand: &Operand| match operand {
            Operand::Array(array) => array.base.is_computed() && Lazy::is_small(array.len()),
            Operand::Weak(_) => true,
        };
        match operands {
            _ if !operands.iter().all(is_at_hand) => None,
            [a] => self.of_each([a]),
            [a, b] => self.of_each([a, b]),
            [a, b, c] => self.of_each([a, b, c]),
            _ => None,
        }
    }

    fn of_each<const N: usize>(self, operands: [&Operand; N]) -> Option<Lazy> {
        let (mut rooms, mut plain) = ([const { (None, None) }; N], [Plain::NONE; N]);
        for ((plain, (window, known)), operand) in plain.iter_mut().zip(&mut rooms).zip(operands) {
            *plain = match operand {
                Operand::Weak(number) => Plain::Known(known.insert(Known::Weak(*number))),
                Operand::Array(array) => {
                    match array.base.known_scalar().filter(|_| array.lens.is_whole()) {
                        Some(value) if array.device() == Device::Cpu => {
                            Plain::Known(known.insert(Known::Strong(value)))
                        }
                        _ => Plain::Array(array.base.pane(window.insert(array.lens.window()?))?),
                    }
                }
            };
        }
        self.at_once(plain)
    }
}
