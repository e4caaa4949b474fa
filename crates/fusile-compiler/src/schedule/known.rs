//! The values of the expressions that have been emitted and are still in scope.

use super::arithmetic::fields;
use crate::nest::{ExprId, Nest};
use fusile_ir::kernel::{Value, Values};
use fusile_maths::{Element, parts};

pub struct Known<'a> {
    nest: &'a Nest<'a>,
    /// The parts of each expression that is available here, and then those of its state's other fields.
    values: Vec<Option<Values>>,
    trail: Vec<ExprId>,
}

impl<'a> Known<'a> {
    pub fn new(nest: &'a Nest<'a>) -> Self {
        Known { nest, values: vec![None; nest.expr_count()], trail: Vec::new() }
    }

    pub fn has(&self, id: ExprId) -> bool {
        self.values[id.index()].is_some()
    }

    pub fn insert(&mut self, id: ExprId, values: Values) {
        self.values[id.index()] = Some(values);
        self.trail.push(id);
    }

    /// The expressions, in the order that they were emitted.
    pub fn trail(&self) -> &[ExprId] {
        &self.trail
    }

    /// Forgets all but the first `len` of the [trail](Self::trail).
    pub fn truncate(&mut self, len: usize) {
        self.trail.drain(len..).for_each(|id| self.values[id.index()] = None);
    }

    /// The value of `id`, which has been emitted.
    pub fn element(&self, id: ExprId) -> Element<Value> {
        Element::from_parts(&self.of(id)[..parts(self.nest.dtype(id))])
    }

    /// One field of the state of `owner`, a fold or a scan that has been emitted.
    pub fn field(&self, owner: ExprId, field: usize) -> Element<Value> {
        let dtypes: Vec<_> =
            self.nest[owner].operands().iter().map(|&x| self.nest.dtype(x)).collect();
        fields(&dtypes, self.of(owner))[field]
    }

    fn of(&self, id: ExprId) -> &[Value] {
        self.values[id.index()].as_ref().expect("operands come first")
    }
}
