//! The running state of one fold, in a kernel.
//!
//! Any [reduction](Reduction) can carry its state straight through, by its own description. Two get
//! a better accumulator:
//!
//! - A float sum is taken in short blocks, and the blocks are added with Kahan's compensation. Its
//!   error therefore does not grow with the length, along any axis. Pairwise summation would need a
//!   stack of partial sums for each column when an outer axis is reduced.
//! - A float minimum or maximum keeps any NaN apart, so that neither waits on the other.

use super::arithmetic::{Arithmetic, fields};
use crate::maths::{Element, parts};
use crate::nest::{Expr, ExprId, Fold, Nest};
use fusile_ir::kernel::{Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::{DType, Elementwise, Reduction, State};

/// How many elements each lane or thread adds up before the block's sum is put away.
pub const BLOCK: i64 = 32;

/// What an accumulator holds.
#[derive(Clone, Copy, PartialEq)]
enum Representation {
    /// The fields of the reduction's state.
    Fields,
    /// Outside a block, the sum and then what rounding has lost from it.
    Compensated,
    /// The extreme of the numbers by this operation, and then a NaN if one was seen.
    NanApart(Binary),
}

/// Gives the state of two runs of elements together.
pub type Merge<'m> = dyn Fn(&[Value], &[Value]) -> Values + 'm;

pub struct Accumulator<'a> {
    pub id: ExprId,
    pub fold: &'a Fold,
    /// The dtype of each field in the nest.
    stored: State<DType>,
    /// The dtype in which each field is computed, which is never a half float.
    dtypes: State<DType>,
    representation: Representation,
    /// Whether each lane or thread meets its elements in the order of their positions.
    in_order: bool,
}

impl<'a> Accumulator<'a> {
    /// `in_blocks` says whether the fold is longer than one block.
    pub fn new(nest: &'a Nest, id: ExprId, in_blocks: bool) -> Accumulator<'a> {
        let Expr::Fold(fold) = &nest[id] else { unreachable!("it is a fold") };
        let stored: State<DType> = fold.state.iter().map(|&x| nest.dtype(x)).collect();
        let dtypes: State<DType> =
            stored.iter().map(|&x| if x.is_half() { DType::Float32 } else { x }).collect();
        let representation = match fold.op {
            Reduction::Sum if in_blocks && fold.op.rounds(dtypes[0]) => Representation::Compensated,
            Reduction::Min if dtypes[0].is_float() => Representation::NanApart(Binary::Min),
            Reduction::Max if dtypes[0].is_float() => Representation::NanApart(Binary::Max),
            _ => Representation::Fields,
        };
        let rises =
            |&x: &ExprId| matches!(&nest[x], Expr::Position(index) if index.terms.len() == 1);
        let in_order = fold.state[1..].iter().any(rises)
            && fold.vars.iter().filter(|&&x| !nest.is_block(x)).count() == 1;
        Accumulator { id, fold, stored, dtypes, representation, in_order }
    }

    pub fn needs_blocks(&self) -> bool {
        self.representation == Representation::Compensated
    }

    /// The number of real numbers in the first field.
    fn parts(&self) -> usize {
        parts(self.dtypes[0])
    }

    /// The state before any element.
    pub fn start(&self, math: Arithmetic, lanes: usize) -> Values {
        let identity = |(field, &dtype)| math.constant(self.fold.op.field_identity(field, dtype));
        let mut state: Values =
            self.dtypes.iter().enumerate().map(identity).flat_map(Element::parts).collect();
        match self.representation {
            Representation::Fields => {}
            Representation::Compensated => state.extend(state.clone()),
            Representation::NanApart(_) => {
                state.push(math.code.constant(Type::scalar(self.dtypes[0]), 0))
            }
        }
        state.into_iter().map(|value| math.code.splat(value, lanes)).collect()
    }

    /// The state to [`step`](Self::step) through a block with.
    pub fn enter(&self, math: Arithmetic, total: &[Value]) -> Values {
        if !self.needs_blocks() {
            return total.into();
        }
        self.start(math, math.code.type_of(total[0]).lanes)[..self.parts()].into()
    }

    /// Takes in the fold's element, whose fields `element` gives, in the lanes of `mask`.
    pub fn step(
        &self,
        math: Arithmetic,
        element: impl Fn(ExprId) -> Element<Value>,
        state: &[Value],
        mask: Option<Value>,
    ) -> Values {
        let lifted: Values = self.fold.state.iter().flat_map(|&x| element(x).parts()).collect();
        let mut single = convert(math, &lifted, &self.stored, &self.dtypes);
        if let Representation::NanApart(_) = self.representation {
            single.push(single[0]);
        }
        let next = self.combine(math, state, &single, self.in_order);
        let keep = |(next, &old): (Value, &Value)| {
            mask.map_or(next, |mask| math.code.select(mask, next, old))
        };
        next.into_iter().zip(state).map(keep).collect()
    }

    /// The state after `block`.
    pub fn leave(&self, math: Arithmetic, total: &[Value], block: &[Value]) -> Values {
        if !self.needs_blocks() {
            return block.into();
        }
        let (code, mut next) = (math.code, Values::from_slice(total));
        for (part, &addend) in block.iter().enumerate() {
            let addend = code.add(addend, total[self.parts() + part]);
            (next[part], next[self.parts() + part]) = math.two_sum(total[part], addend);
        }
        next
    }

    /// The parts of the fold's fields. `gather` merges this state with those of the other lanes or
    /// threads that share the fold, given the means to merge two.
    pub fn finish(
        &self,
        math: Arithmetic,
        total: &[Value],
        gather: impl FnOnce(Values, &Merge) -> Values,
    ) -> Values {
        let (code, mut state) = (math.code, Values::from_slice(total));
        if self.needs_blocks() {
            state = self.combine(math, &total[..self.parts()], &total[self.parts()..], false);
        }
        state = gather(state, &|a, b| self.combine(math, a, b, false));
        if let (Representation::NanApart(_), &[extreme, nan]) = (self.representation, &state[..]) {
            state[0] = code.select(code.compare(Comparison::Ne, nan, nan), nan, extreme);
        }
        convert(math, &state, &self.dtypes, &self.stored)
    }

    /// The state of two runs of elements together. `in_order` promises that `b`'s come later.
    fn combine(&self, math: Arithmetic, a: &[Value], b: &[Value], in_order: bool) -> Values {
        let (code, Representation::NanApart(extreme)) = (math.code, self.representation) else {
            return math.combine(self.fold.op, &self.dtypes, [a, b], in_order);
        };
        let extreme = code.binary(extreme, b[0], a[0]);
        [extreme, code.select(code.compare(Comparison::Ne, b[1], b[1]), b[1], a[1])][..].into()
    }
}

/// The parts of a state whose fields have the dtypes `from`, with its fields cast `to` others.
fn convert(math: Arithmetic, state: &[Value], from: &[DType], to: &[DType]) -> Values {
    let cast = |(field, (from, &to)): (Element<Value>, (&DType, &DType))| {
        if *from == to { field } else { math.apply(Elementwise::Cast(to), &[field]) }
    };
    fields(from, state)
        .into_iter()
        .zip(from.iter().zip(to))
        .map(cast)
        .flat_map(Element::parts)
        .collect()
}

/// Several states, laid end to end.
pub fn flatten(states: &[Values]) -> Values {
    states.iter().flatten().copied().collect()
}

/// Cuts `flat` into pieces as long as those of `like`.
pub fn regroup(mut flat: &[Value], like: &[Values]) -> Vec<Values> {
    like.iter().map(|state| flat.split_off(..state.len()).expect("as many values").into()).collect()
}
