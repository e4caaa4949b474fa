//! Indices and conditions as values.

use super::{Emitter, Lanes};
use crate::nest::{Atom, Bound, Delinearised, Index, Var};
use fusile_ir::DType;
use fusile_ir::kernel::{Pure, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};

/// Below this, a quotient of doubles tells the integer quotient.
const EXACT_IN_DOUBLES: f64 = (1u64 << 48) as f64;

impl Emitter<'_> {
    /// The value of `var`, in the first lane if it is the vector loop's.
    pub(super) fn binding(&self, var: Var) -> Value {
        self.bindings.iter().rfind(|binding| binding.0 == var).expect("its loop is open").1
    }

    /// `index` in every lane.
    pub(super) fn position(&mut self, index: &Index) -> Value {
        let offset = self.arguments.size(index.offset);
        self.positions_from(offset, index)
    }

    /// `index` in every lane, with `start` in place of its offset. It has the dtype of `start`.
    pub(super) fn positions_from(&mut self, start: Value, index: &Index) -> Value {
        let (code, dtype) = (self.code, self.code.type_of(start).dtype);
        let first = code.convert(dtype, self.first_from(code.convert(DType::Int64, start), index));
        let Some(Lanes { var, width, .. }) = self.lanes_of(self.nest.vars_of(index)) else {
            return first;
        };
        let step = code.convert(dtype, self.arguments.size(index.step(var)));
        code.add(first, code.mul(self.lane_numbers(dtype, width), step))
    }

    /// Like [`positions_from`](Self::positions_from), but with the vector loop's own term as in the first lane.
    pub(super) fn first_from(&mut self, start: Value, index: &Index) -> Value {
        // Summing from the outermost loop inward lets the partial sums be hoisted.
        let mut terms = index.terms.clone();
        terms.sort_by_key(|term| {
            self.bindings.iter().rposition(|x| Atom::Var(x.0) == term.0).unwrap_or(usize::MAX)
        });
        terms.into_iter().fold(start, |sum, (atom, step)| {
            let value = match atom {
                Atom::Var(var) => self.binding(var),
                Atom::Component { of, axis } => self.component(of, axis),
            };
            self.code.add(sum, self.code.mul(value, self.arguments.size(step)))
        })
    }

    fn component(&mut self, of: usize, axis: usize) -> Value {
        // Without this, components of components would be worked out exponentially often.
        if let Some((_, components)) = self.components.iter().find(|known| known.0 == of) {
            return components[axis];
        }
        let (code, sizes, Delinearised { flat, shape, .. }) =
            (self.code, self.nest.sizes, &self.nest.delinearised[of]);
        let len = sizes.product(shape.iter().copied());
        let last = self.arguments.size(sizes.sub(len, 1));
        let flat = self.position(flat);
        let mut rest =
            code.binary(Binary::Min, code.binary(Binary::Max, flat, code.index(0)), last);
        // No processor divides vectors of integers.
        let in_doubles = code.type_of(rest).lanes > 1 && sizes.estimate(len) < EXACT_IN_DOUBLES;
        let mut components = Values::new();
        for &extent in shape[1..].iter().rev() {
            let extent = self.arguments.size(extent);
            let quotient = if in_doubles {
                let [a, b] = [rest, extent].map(|x| code.convert(DType::Float64, x));
                code.convert(DType::Int64, code.binary(Binary::Div, a, b))
            } else {
                code.binary(Binary::Div, rest, extent)
            };
            components.insert(0, code.sub(rest, code.mul(quotient, extent)));
            rest = quotient;
        }
        components.insert(0, rest);
        let component = components[axis];
        self.components.push((of, components));
        component
    }

    pub(super) fn lane_numbers(&self, dtype: DType, width: usize) -> Value {
        self.code.pure(Type { dtype, lanes: width }, Pure::LaneNumbers)
    }

    /// The lanes before `count`, which may be any number.
    pub(super) fn lanes_before(&self, count: Value, width: usize) -> Value {
        let code = self.code;
        let count = code.binary(
            Binary::Min,
            code.binary(Binary::Max, count, code.index(0)),
            code.index(width as i64),
        );
        let dtype = if width > 16 { DType::Int8 } else { DType::Int32 };
        code.compare(Comparison::Lt, self.lane_numbers(dtype, width), code.convert(dtype, count))
    }

    /// The bounds that are not known to hold here, or `None` if one is known to fail.
    pub(super) fn undecided<'b>(&self, condition: &'b [Bound]) -> Option<Vec<&'b Bound>> {
        let mut open = Vec::new();
        for bound in condition {
            match self.nest.decide(bound, &self.spans) {
                Some(holds) => holds.then_some(())?,
                None => open.push(bound),
            }
        }
        Some(open)
    }

    /// Where `condition` holds, or `None` for everywhere.
    pub(super) fn test(&mut self, condition: &[Bound]) -> Option<Value> {
        let code = self.code;
        let Some(open) = self.undecided(condition) else {
            return Some(code.constant(Type::scalar(DType::Bool), 0));
        };
        open.into_iter()
            .map(|bound| self.holds(bound))
            .reduce(|a, b| code.binary(Binary::And, a, b))
    }

    fn holds(&mut self, Bound(index): &Bound) -> Value {
        let (code, nest) = (self.code, self.nest);
        let lanes = self.lanes_of(nest.vars_of(index));
        let step =
            lanes.and_then(|lanes| Some((nest.stride(index, lanes.var)?.constant()?, lanes.width)));
        let Some((step @ (1 | -1), width)) = step else {
            return code.compare(Comparison::Le, code.index(0), self.position(index));
        };
        let offset = self.arguments.size(index.offset);
        let first = self.first_from(offset, index);
        if step == 1 {
            code.unary(Unary::Not, self.lanes_before(code.sub(code.index(0), first), width))
        } else {
            self.lanes_before(code.add(first, code.index(1)), width)
        }
    }

    /// Where both masks hold; `None` is everywhere.
    pub(super) fn both(&self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.into_iter().chain(b).reduce(|a, b| self.code.binary(Binary::And, a, b))
    }
}
