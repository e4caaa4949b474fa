//! The values of a body are arrays with no axes, built on [symbols](Lazy::symbol). When a statement
//! uses one, the operations behind it are read back, and each is put outside the loops that it does
//! not depend on.

use super::{Header, Tracer, natural_dtype};
use crate::elementwise::cast;
use crate::operand::Operand;
use crate::{Array, DType, Result};
use fusile_ir::program::{Expr, Statement, ValueId};
use fusile_ir::{Elementwise, Scalar};
use fusile_runtime::Lazy;
use smallvec::SmallVec;

impl Tracer {
    pub(super) fn add(&mut self, expr: Expr, dtype: DType, depth: usize) -> ValueId {
        self.program.values.push((expr, dtype));
        self.depths.push(depth);
        self.depths.len() - 1
    }

    pub(super) fn define(&mut self, expr: Expr, dtype: DType, depth: usize) -> ValueId {
        let id = self.add(expr, dtype, depth);
        self.open[depth].statements.push(Statement::Define(id));
        id
    }

    /// Defines `expr` here, and returns its value.
    pub(super) fn symbol(&mut self, expr: Expr, dtype: DType) -> Array {
        let (symbol, depth) = (Lazy::symbol(dtype), self.open.len() - 1);
        let id = self.define(expr, dtype, depth);
        self.open[depth].known.insert(symbol.version(), id);
        Array::whole(symbol)
    }

    /// Defines it outside the loops that it does not depend on, but inside every branch.
    pub(super) fn apply(
        &mut self,
        op: Elementwise,
        operands: SmallVec<[ValueId; 3]>,
        dtype: DType,
    ) -> ValueId {
        let branch = self.open.iter().rposition(|block| matches!(block.header, Header::If(_)));
        let depth = operands.iter().map(|&x| self.depths[x]).chain(branch).max().unwrap_or(0);
        self.define(Expr::Apply(op, operands), dtype, depth)
    }

    pub(super) fn constant(&mut self, value: Scalar) -> ValueId {
        self.define(Expr::Constant(value), value.dtype(), 0)
    }

    pub(super) fn integer(&mut self, role: &str, operand: &Operand) -> Result<ValueId> {
        let dtype = natural_dtype(operand);
        if !dtype.is_integer() {
            fail!(Type, "{}: {role} must be an integer, not a {dtype}", self.program.name);
        }
        self.value(operand, DType::Int64)
    }

    /// The value of `operand` as `dtype`.
    pub(super) fn value(&mut self, operand: &Operand, dtype: DType) -> Result<ValueId> {
        let root = match operand {
            Operand::Weak(number) => {
                return Ok(self.constant(number.to_scalar(&self.program.name, dtype)?));
            }
            Operand::Array(array) => cast(array.value(), dtype),
        };
        let mut stack = vec![root.clone()];
        while let Some(top) = stack.last().cloned() {
            if self.known(&top).is_none() {
                let Some(id) = self.translate(&top, &mut stack)? else { continue };
                self.open[self.depths[id]].known.insert(top.version(), id);
                if id.is_power_of_two() {
                    // The tables double before they are looked at again.
                    fusile_runtime::require_room(id, 2048)?;
                }
            }
            stack.pop();
        }
        if root.is_symbolic() {
            self.check_alive(root.version())?;
        }
        Ok(self.known(&root).expect("it has just been read"))
    }

    pub(super) fn known(&self, value: &Lazy) -> Option<ValueId> {
        self.open.iter().find_map(|block| block.known.get(&value.version())).copied()
    }

    /// Defines `value`, or else adds the operands that must come first to `stack`.
    pub(super) fn translate(
        &mut self,
        value: &Lazy,
        stack: &mut Vec<Lazy>,
    ) -> Result<Option<ValueId>> {
        let name = &self.program.name;
        if !value.shape().is_empty() {
            fail!(
                Shape,
                "{name}: a value in a kernel is one number, not an array of shape {:?}. Pass the array as a parameter, and index it.",
                value.shape()
            );
        }
        if !value.is_symbolic() {
            let value = crate::export::item(&Array::whole(value.clone()))?;
            return Ok(Some(self.constant(value)));
        }
        self.check_alive(value.version())?;
        let Some((op, operands)) = value.as_elementwise() else {
            fail!(Type, "{name}: only elementwise functions can be used on a kernel's own values");
        };
        operands
            .iter()
            .filter(|x| x.is_symbolic())
            .try_for_each(|x| self.check_alive(x.version()))?;

        let is_missing = |x: &&Lazy| x.known_scalar().is_none() && self.known(x).is_none();
        let before = stack.len();
        stack.extend(operands.iter().filter(is_missing).cloned());
        if stack.len() > before {
            return Ok(None);
        }
        let id = |x: &Lazy| self.known(x).or_else(|| Some(self.constant(x.known_scalar()?)));
        let ids: Option<SmallVec<[ValueId; 3]>> = operands.iter().map(id).collect();
        Ok(ids.map(|ids| self.apply(op, ids, value.dtype())))
    }
}
