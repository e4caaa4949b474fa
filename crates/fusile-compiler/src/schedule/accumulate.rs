//! The running state of one fold, in a kernel.
//!
//! Any [reduction](Reduction) can carry its state straight through, by its own description. Two get
//! a better accumulator:
//!
//! - A float sum is taken in short blocks, and the blocks are added with Kahan's compensation. Its
//!   error therefore does not grow with the length, along any axis. Pairwise summation would need a
//!   stack of partial sums for each column when an outer axis is reduced.
//! - A float minimum or maximum keeps any NaN apart, so that neither waits on the other. It keeps
//!   the signs apart too, and takes -0.0 as less than 0.0, so that any order gives the same bits.

use super::arithmetic::{Arithmetic, fields};
use crate::nest::{Expr, ExprId, Fold, Nest};
use fusile_ir::kernel::{Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::{DType, Elementwise, Kind, Reduction, State};
use fusile_maths::{Element, parts};

/// What an accumulator holds.
#[derive(Clone, Copy, PartialEq)]
enum Representation {
    /// The fields of the reduction's state.
    Fields,
    /// Outside a block, the sum and then what rounding has lost from it.
    Compensated,
    /// The extreme of the numbers by this operation, a NaN if one was seen, and the extreme's sign.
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
                state.extend([math.code.constant(Type::scalar(self.dtypes[0]), 0), state[0]])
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
            single.extend([single[0]; 2]);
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
        state = match (self.representation, &state[..]) {
            (Representation::NanApart(op), &[extreme, nan, sign]) => {
                let signed = math.apply(Elementwise::Copysign, &[extreme, sign].map(Element::Real));
                let unless_nan =
                    |x, other| code.select(code.compare(Comparison::Ne, x, x), x, other);
                gather([unless_nan(nan, signed.real())][..].into(), &|a, b| {
                    // These differ only if the two are zeros, or one is NaN.
                    let both = [code.binary(op, a[0], b[0]), code.binary(op, b[0], a[0])];
                    [unless_nan(a[0], unless_nan(b[0], merge_signs(math, op, both)))][..].into()
                })
            }
            _ => gather(state, &|a, b| self.combine(math, a, b, false)),
        };
        convert(math, &state, &self.dtypes, &self.stored)
    }

    /// The state of two runs of elements together. `in_order` promises that `b`'s come later.
    fn combine(&self, math: Arithmetic, a: &[Value], b: &[Value], in_order: bool) -> Values {
        let (code, Representation::NanApart(op)) = (math.code, self.representation) else {
            return math.combine(self.fold.op, &self.dtypes, [a, b], in_order);
        };
        let nan = code.select(code.compare(Comparison::Ne, b[1], b[1]), b[1], a[1]);
        [code.binary(op, b[0], a[0]), nan, merge_signs(math, op, [a[2], b[2]])][..].into()
    }
}

/// A float with the sign of the `extreme` of two others. If those are equal, it is that extreme.
fn merge_signs(math: Arithmetic, extreme: Binary, floats: [Value; 2]) -> Value {
    let (code, dtype) = (math.code, math.code.type_of(floats[0]).dtype);
    let word = DType::of(Kind::Unsigned, dtype.size()).expect("there is one of each size");
    let [a, b] = floats.map(|float| code.bitcast(word, float));
    code.bitcast(
        dtype,
        code.binary(if extreme == Binary::Min { Binary::Or } else { Binary::And }, a, b),
    )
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
