//! Operations on whole elements, for one target.

use crate::record;
use fusile_ir::kernel::{Builder, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{Algebra, DType, Elementwise, Reduction, Scalar, State};
use fusile_maths::{Abilities, Element, parts};

#[derive(Clone, Copy)]
pub struct Arithmetic<'a> {
    pub code: &'a Builder,
    pub abilities: Abilities,
}

impl Arithmetic<'_> {
    pub fn constant(&self, value: Scalar) -> Element<Value> {
        record::constant(self.code, value)
    }

    pub fn apply(&self, op: Elementwise, operands: &[Element<Value>]) -> Element<Value> {
        record::apply(self.code, self.abilities, op, operands)
    }

    pub fn select(&self, condition: Value, a: Element<Value>, b: Element<Value>) -> Element<Value> {
        self.apply(Elementwise::Where, &[Element::Real(condition), a, b])
    }

    /// The state of two runs of elements together. `in_order` promises that `b`'s come later. Each
    /// state is the parts of its fields, which have `dtypes`.
    pub fn combine(
        mut self,
        op: Reduction,
        dtypes: &[DType],
        [a, b]: [&[Value]; 2],
        in_order: bool,
    ) -> Values {
        let [a, b] = [a, b].map(|state| fields(dtypes, state));
        let combine = if in_order { Reduction::append } else { Reduction::combine };
        combine(op, &mut self, &a, &b).into_iter().flat_map(Element::parts).collect()
    }

    /// The index, slowest axis first, of position `flat` in a row-major walk of `extents`.
    pub fn unravel(&self, mut flat: Value, extents: &[Value]) -> Vec<Value> {
        let mut index = vec![flat; extents.len()];
        for axis in (1..extents.len()).rev() {
            let quotient = self.code.binary(Binary::Div, flat, extents[axis]);
            index[axis] = self.code.sub(flat, self.code.mul(quotient, extents[axis]));
            (index[0], flat) = (quotient, quotient);
        }
        index
    }

    /// `a + b`, and what rounding lost from it.
    pub fn two_sum(&self, a: Value, b: Value) -> (Value, Value) {
        let (code, dtype) = (self.code, self.code.type_of(a).dtype);
        let rounded = code.add(a, b);
        let taken = code.sub(rounded, a);
        let lost = code.add(code.sub(a, code.sub(rounded, taken)), code.sub(b, taken));
        // Once the sum is infinite, what was lost is NaN, and must not spread.
        let [zero, infinity] =
            [0.0, f64::INFINITY].map(|x| self.constant(Scalar::from_f64(dtype, x)).real());
        let is_finite = code.compare(Comparison::Lt, code.unary(Unary::Abs, lost), infinity);
        (rounded, code.select(is_finite, lost, zero))
    }
}

impl Algebra for Arithmetic<'_> {
    type Value = Element<Value>;

    fn dtype(&self, value: Element<Value>) -> DType {
        match value {
            Element::Real(value) => self.code.type_of(value).dtype,
            Element::Complex(re, _) => Elementwise::Complex.result(self.code.type_of(re).dtype),
        }
    }

    fn constant(&mut self, value: Scalar) -> Element<Value> {
        Arithmetic::constant(self, value)
    }

    fn apply(&mut self, op: Elementwise, operands: &[Element<Value>]) -> Element<Value> {
        Arithmetic::apply(self, op, operands)
    }
}

/// The fields of a state, which have `dtypes`, from their parts laid end to end.
pub fn fields(dtypes: &[DType], mut state: &[Value]) -> State<Element<Value>> {
    let field =
        |&dtype| Element::from_parts(state.split_off(..parts(dtype)).expect("it has every part"));
    dtypes.iter().map(field).collect()
}
