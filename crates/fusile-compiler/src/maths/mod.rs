//! Every elementwise operation, expanded into the primitives that all targets have.
//!
//! The expansions are written once, against [`Machine`]. Kernels record them, where they inline and
//! vectorise; the immediate path performs them with [`Direct`], and so gets the same bits.

mod direct;
mod machine;

pub use direct::{Direct, Word};
pub use machine::Machine;

use fusile_ir::{Elementwise, Scalar};

/// One array element, as a machine holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element<V> {
    /// A value of any dtype that is not complex.
    Real(V),
    /// The real and imaginary parts.
    Complex(V, V),
}

/// Expands `op`, whose operands have a dtype that it [accepts](Elementwise::accepts).
pub fn expand<M: Machine>(
    machine: &M,
    op: Elementwise,
    operands: &[Element<M::Value>],
) -> Element<M::Value> {
    let _ = (machine, operands);
    todo!("{op:?}")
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
