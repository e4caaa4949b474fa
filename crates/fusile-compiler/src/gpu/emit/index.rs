//! Indices, conditions and the ranges of loops, as values.

use super::Emitter;
use crate::gpu::Context;
use crate::nest::{Atom, Bound, Delinearised, Expr, Index, Nest, Var};
use crate::plan::Argument;
use crate::size::Size;
use fusile_ir::DType::{Int32, UInt32, UInt64};
use fusile_ir::kernel::Value;
use fusile_ir::primitive::{Binary, Comparison};
use fusile_maths::parts;

/// The extremes of every position and count that the kernel for `nest` relies on. Sums on the way to
/// one may wrap.
pub fn bounds(nest: &Nest, context: Context) -> Vec<Size> {
    let (sizes, mut bounds) = (nest.sizes, Vec::new());
    for index in nest.live_indices() {
        bounds.extend(nest.range(index, &[]));
        bounds.push(index.offset);
    }
    for vars in nest.loop_lists() {
        bounds.extend(vars.iter().map(|&var| nest.extent(var)));
        bounds.push(sizes.product(vars.iter().map(|&var| nest.span(var))));
    }
    bounds.extend(
        nest.delinearised.iter().map(|components| sizes.product(components.shape.iter().copied())),
    );
    let mut factor = 1;
    for id in nest.reachable(&nest.roots()) {
        // An access may be relative to another's offset, and counts the parts of a complex number.
        factor = factor.max(parts(nest.dtype(id)) as i64);
        if let Expr::Gather { node, .. } = nest[id] {
            bounds.push(sizes.product(context.shapes[node.index()].iter().copied()));
        }
    }
    bounds.into_iter().map(|bound| sizes.mul(bound, factor)).collect()
}

impl Emitter<'_> {
    pub(super) fn constant(&self, value: usize) -> Value {
        self.code.index(value as i64)
    }

    pub(super) fn is_less(&self, a: Value, b: Value) -> Value {
        self.code.compare(Comparison::Lt, a, b)
    }

    pub(super) fn both(&self, a: Value, b: Value) -> Value {
        self.code.binary(Binary::And, a, b)
    }

    /// The quotient and the remainder of a position by a power of two.
    pub(super) fn split(&self, position: Value, by: usize) -> [Value; 2] {
        [
            self.code.binary(Binary::Shr, position, self.constant(by.ilog2() as usize)),
            self.code.binary(Binary::And, position, self.constant(by - 1)),
        ]
    }

    /// How many pieces of `len`, a power of two, cover `extent`.
    pub(super) fn pieces(&self, extent: Value, len: usize) -> Value {
        self.split(self.code.add(extent, self.constant(len - 1)), len)[0]
    }

    pub(super) fn product(&self, factors: &[Value]) -> Value {
        factors.iter().fold(self.constant(1), |product, &factor| self.code.mul(product, factor))
    }

    pub(super) fn extents(&mut self, vars: &[Var]) -> Vec<Value> {
        vars.iter().map(|&var| self.arguments.size(self.nest.extent(var))).collect()
    }

    pub(super) fn binding(&self, var: Var) -> Value {
        self.bindings.iter().rfind(|binding| binding.0 == var).expect("it is bound").1
    }

    /// The first value of the loop over `var`, and how many it has.
    pub(super) fn range(&mut self, var: Var) -> [Value; 2] {
        let (code, extent) = (self.code, self.arguments.size(self.nest.extent(var)));
        let Some(window) = self.nest.window(var) else { return [code.index(0), extent] };
        let len = self.arguments.size(window.len);
        let start = code.mul(self.binding(window.block), len);
        [start, code.binary(Binary::Min, len, code.sub(extent, start))]
    }

    /// Binds `vars` to position `flat` of a row-major walk of their `ranges`.
    pub(super) fn bind(&mut self, vars: &[Var], ranges: &[[Value; 2]], flat: Value) {
        // A spare workgroup's block is empty, and a division may be hoisted out of its guard.
        let divisor =
            |range: &[Value; 2]| self.code.binary(Binary::Max, range[1], self.constant(1));
        let lens: Vec<Value> = ranges.iter().map(divisor).collect();
        for ((&var, range), at) in vars.iter().zip(ranges).zip(self.math.unravel(flat, &lens)) {
            self.bindings.push((var, self.code.add(range[0], at)));
        }
    }

    /// The index of position `flat` in a row-major walk of `extents`, each of which is given twice.
    ///
    /// A GPU has no instruction to divide. Large work multiplies by a reciprocal from the host, which gives
    /// the quotient or one less.
    pub(super) fn unravel(&mut self, mut flat: Value, extents: &[(Size, Value)]) -> Vec<Value> {
        let (code, sizes, values) = (self.code, self.nest.sizes, extents.iter().map(|x| x.1));
        if !self.is_large || code.index_type().dtype != Int32 {
            return self.math.unravel(flat, &values.collect::<Vec<_>>());
        }
        let mut index = vec![flat; extents.len()];
        for (axis, &(size, extent)) in extents.iter().enumerate().skip(1).rev() {
            let reciprocal = sizes.polynomial(sizes.div_floor(i64::from(u32::MAX).into(), size));
            let [a, b] = [flat, self.arguments.value(UInt32, Argument::Size(reciprocal))]
                .map(|x| code.convert(UInt64, code.convert(UInt32, x)));
            let high = code.binary(Binary::Shr, code.mul(a, b), code.constant(code.type_of(a), 32));
            let least = code.convert(Int32, high);
            let left = code.sub(flat, code.mul(least, extent));
            let is_exact = self.is_less(left, extent);
            flat = code.select(is_exact, least, code.add(least, code.index(1)));
            (index[0], index[axis]) = (flat, code.select(is_exact, left, code.sub(left, extent)));
        }
        index
    }

    pub(super) fn position(&mut self, index: &Index) -> Value {
        let offset = self.arguments.size(index.offset);
        self.position_from(offset, index)
    }

    /// `index`, with `start` in place of its offset.
    pub(super) fn position_from(&mut self, start: Value, index: &Index) -> Value {
        // Summing from the outermost loop inward lets the partial sums be hoisted, and leaving
        // `start` until last lets a stencil's points share them.
        let mut terms = index.terms.clone();
        terms.sort_by_key(|term| {
            self.bindings.iter().rposition(|x| Atom::Var(x.0) == term.0).unwrap_or(usize::MAX)
        });
        let sum = terms.into_iter().fold(self.constant(0), |sum, (atom, step)| {
            let value = match atom {
                Atom::Var(var) => self.binding(var),
                Atom::Component { of, axis } => self.component(of, axis),
            };
            self.code.add(sum, self.code.mul(value, self.arguments.size(step)))
        });
        self.code.add(sum, start)
    }

    fn component(&mut self, of: usize, axis: usize) -> Value {
        if let Some((_, components)) = self.components.iter().find(|known| known.0 == of) {
            return components[axis];
        }
        let (code, Delinearised { flat, shape, .. }) = (self.code, &self.nest.delinearised[of]);
        let extents: Vec<Value> = shape.iter().map(|&extent| self.arguments.size(extent)).collect();
        let last = code.sub(self.product(&extents), code.index(1));
        let flat = code.binary(Binary::Max, self.position(flat), code.index(0));
        self.components
            .push((of, self.math.unravel(code.binary(Binary::Min, flat, last), &extents)));
        self.component(of, axis)
    }

    /// Whether `condition` holds, unless it has no bounds.
    pub(super) fn test(&mut self, condition: &[Bound]) -> Option<Value> {
        let code = self.code;
        let holds =
            |bound: &Bound| code.compare(Comparison::Le, code.index(0), self.position(&bound.0));
        condition.iter().map(holds).reduce(|a, b| code.binary(Binary::And, a, b))
    }
}
