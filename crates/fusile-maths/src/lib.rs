//! Every elementwise operation, expanded into the primitives that all targets have.
//!
//! The expansions are written once, against [`Machine`]. Kernels record them, the interpreter's loops
//! are printed from them when Fusile is built, and [`Direct`] performs them. So all have the same bits.
//!
//! This crate is internal to Fusile: depend on `fusile` instead.

#![forbid(unsafe_code)]

mod cast;
mod coefficients;
mod complex;
mod direct;
mod exp;
mod format;
mod huge_angle;
mod hyperbolic;
mod integer;
mod inverse_trig;
mod log;
mod machine;
mod num;
mod pair;
mod polynomial;
mod pow;
mod real;
mod remainder;
mod repair;
mod special;
mod trig;

pub use direct::{Direct, Word};
pub use machine::{Abilities, Machine};
pub use num::{Num, Operand};

use fusile_ir::{DType, Elementwise, Scalar};
use smallvec::SmallVec;

/// One array element, as a machine holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element<V> {
    /// A value of any dtype that is not complex.
    Real(V),
    /// The real and imaginary parts.
    Complex(V, V),
}

impl<V: Copy> Element<V> {
    /// Its one or two values.
    pub fn parts(self) -> SmallVec<[V; 4]> {
        match self {
            Element::Real(value) => [value][..].into(),
            Element::Complex(re, im) => [re, im][..].into(),
        }
    }

    /// The element that has these one or two values.
    pub fn from_parts(parts: &[V]) -> Self {
        match *parts {
            [value] => Element::Real(value),
            [re, im] => Element::Complex(re, im),
            _ => unreachable!("an element has one or two parts"),
        }
    }

    /// The value of an element that is not complex.
    pub fn real(self) -> V {
        match self {
            Element::Real(value) => value,
            Element::Complex(..) => unreachable!("it is complex"),
        }
    }
}

/// How many real numbers an element has.
pub fn parts(dtype: DType) -> usize {
    1 + usize::from(dtype.is_complex())
}

/// Expands `op`, whose operands have a dtype that it [accepts](Elementwise::accepts).
pub fn expand<M: Machine>(
    machine: &M,
    op: Elementwise,
    operands: &[Element<M::Value>],
) -> Element<M::Value> {
    use Element::{Complex, Real};
    let num = |value| Num { machine, value };
    let to_real = |x: Num<M>| Real(x.value);
    let to_complex = |[re, im]: [Num<M>; 2]| Complex(re.value, im.value);
    let is_float = |value| machine.dtype(value).is_float();
    let gives_complex =
        |part| op.result(Elementwise::Complex.result(machine.dtype(part))).is_complex();
    match (op, operands) {
        (Elementwise::Cast(to), &[Real(x)]) if to.is_complex() => {
            to_complex([cast::cast(num(x), to.real()), num(x).constant(to.real(), 0)])
        }
        (Elementwise::Cast(to), &[Real(x)]) => to_real(cast::cast(num(x), to)),
        (Elementwise::Cast(to), &[Complex(x, y)]) => {
            let part = |value| cast::cast(num(value), to.real());
            match to {
                DType::Complex64 | DType::Complex128 => to_complex([part(x), part(y)]),
                DType::Bool => to_real(part(x) | part(y)),
                _ => to_real(part(x)),
            }
        }
        (Elementwise::Complex, &[Real(x), Real(y)]) => Complex(x, y),
        (_, &[Real(x)]) if is_float(x) => to_real(real::unary(op, num(x))),
        (_, &[Real(x)]) => to_real(integer::unary(op, num(x))),
        (_, &[Real(a), Real(b)]) if is_float(a) => to_real(real::binary(op, num(a), num(b))),
        (_, &[Real(a), Real(b)]) => to_real(integer::binary(op, num(a), num(b))),
        (_, &[Complex(x, y)]) if gives_complex(x) => {
            to_complex(complex::unary(op, [x, y].map(num)))
        }
        (_, &[Complex(x, y)]) => to_real(complex::measure(op, [x, y].map(num))),
        (_, &[Complex(a, b), Complex(c, d)]) => {
            let (z, w) = ([a, b].map(num), [c, d].map(num));
            if gives_complex(a) {
                to_complex(complex::binary(op, z, w))
            } else {
                to_real(complex::compare(op, z, w))
            }
        }
        (Elementwise::Where, &[Real(condition), Real(a), Real(b)]) => {
            Real(machine.select(condition, a, b))
        }
        (Elementwise::Where, &[Real(condition), Complex(a, b), Complex(c, d)]) => {
            to_complex(complex::select(num(condition), [a, b].map(num), [c, d].map(num)))
        }
        _ => unreachable!("the operands of {op:?} do not suit it"),
    }
}

/// Computes `op` on scalars.
pub fn evaluate(op: Elementwise, operands: &[Scalar]) -> Scalar {
    let mut elements = [Element::from(operands[0]); 3];
    for (element, &operand) in elements.iter_mut().zip(operands).skip(1) {
        *element = operand.into();
    }
    expand(&Direct, op, &elements[..operands.len()]).into()
}

impl From<Scalar> for Element<Word> {
    fn from(scalar: Scalar) -> Self {
        let [re, im] = scalar.parts().map(|bits| Word(scalar.dtype().real(), bits));
        if scalar.dtype().is_complex() { Element::Complex(re, im) } else { Element::Real(re) }
    }
}

impl From<Element<Word>> for Scalar {
    fn from(element: Element<Word>) -> Scalar {
        match element {
            Element::Real(Word(dtype, bits)) => Scalar::from_parts(dtype, [bits, 0]),
            Element::Complex(re, im) => {
                Scalar::from_parts(Elementwise::Complex.result(re.0), [re.1, im.1])
            }
        }
    }
}
