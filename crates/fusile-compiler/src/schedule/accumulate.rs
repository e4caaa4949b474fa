//! The running state of one fold.
//!
//! A float sum is taken in short blocks, and the blocks are added with Kahan's compensation. Its
//! error therefore does not grow with the length, along any axis, and it needs no stack of partial
//! sums. Other folds need no blocks, and carry their state straight through.

use super::Arithmetic;
use crate::maths::Element;
use crate::nest::{Expr, ExprId, Fold, Nest};
use fusile_ir::kernel::{Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{DType, Elementwise, Kind, Reduction};

/// How many elements each lane or thread adds up before the block's sum is put away.
pub const BLOCK: i64 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The result so far.
    Plain,
    /// Outside a block, the sum and then what rounding has lost from it.
    Compensated,
    /// The extreme of the numbers, and then a NaN if one was seen. Kept apart, neither waits on the other.
    Extreme,
    /// The best value, and then its position.
    Search { in_order: bool, position: DType },
}

/// Gives the state of two runs of elements together.
pub type Merge<'m> = dyn Fn(&[Value], &[Value]) -> Values + 'm;

#[derive(Clone, Copy)]
pub struct Accumulator<'a> {
    pub id: ExprId,
    pub fold: &'a Fold,
    /// What it computes in.
    dtype: DType,
    result: DType,
    form: Form,
}

impl<'a> Accumulator<'a> {
    /// `in_blocks` says whether the fold is longer than one block.
    pub fn new(nest: &'a Nest, id: ExprId, in_blocks: bool) -> Accumulator<'a> {
        let Expr::Fold(fold) = &nest[id] else { unreachable!("it is a fold") };
        let dtype = if nest.dtype(id).is_half() { DType::Float32 } else { nest.dtype(id) };
        let form = match (fold.op, fold.position) {
            (_, Some(position)) => {
                let rises =
                    matches!(&nest[position], Expr::Position(index) if index.terms.len() == 1);
                Form::Search {
                    in_order: rises
                        && fold.vars.iter().filter(|&&x| !nest.is_block(x)).count() == 1,
                    position: nest.dtype(position),
                }
            }
            (Reduction::Sum, _) if in_blocks && dtype.kind() >= Kind::Float => Form::Compensated,
            (Reduction::Min | Reduction::Max, _) if dtype.is_float() => Form::Extreme,
            _ => Form::Plain,
        };
        Accumulator { id, fold, dtype, result: nest.dtype(id), form }
    }

    pub fn needs_blocks(&self) -> bool {
        self.form == Form::Compensated
    }

    fn parts(&self) -> usize {
        crate::maths::parts(self.dtype)
    }

    fn is_least(&self) -> bool {
        self.fold.op.step() == Elementwise::Minimum
    }

    /// The state before any element.
    pub fn start(&self, math: Arithmetic, lanes: usize) -> Values {
        let (code, mut state) =
            (math.code, math.constant(self.fold.op.identity(self.dtype)).parts());
        match self.form {
            Form::Plain => {}
            Form::Compensated => state.extend(state.clone()),
            Form::Extreme => state.push(code.constant(Type::scalar(self.dtype), 0)),
            // If nothing beats the identity, every element equals it, and the first is the answer.
            Form::Search { position, .. } => state.push(code.constant(Type::scalar(position), 0)),
        }
        state.into_iter().map(|value| code.splat(value, lanes)).collect()
    }

    /// The state to [`step`](Self::step) through a block with.
    pub fn enter(&self, math: Arithmetic, total: &[Value]) -> Values {
        match self.form {
            Form::Compensated => {
                self.start(math, math.code.type_of(total[0]).lanes)[..self.parts()].into()
            }
            _ => total.into(),
        }
    }

    /// Takes in the fold's element, whose operands `element` gives, in the lanes of `mask`.
    pub fn step(
        &self,
        math: Arithmetic,
        element: impl Fn(ExprId) -> Element<Value>,
        state: &[Value],
        mask: Option<Value>,
    ) -> Values {
        let mut value = element(self.fold.value);
        if self.result != self.dtype {
            value = math.apply(Elementwise::Cast(self.dtype), &[value]);
        }
        let mut single = value.parts();
        match self.form {
            Form::Extreme => single.push(single[0]),
            Form::Search { .. } => single.extend(self.fold.position.map(|x| element(x).real())),
            Form::Plain | Form::Compensated => {}
        }
        let next = self.combine(
            math,
            state,
            &single,
            matches!(self.form, Form::Search { in_order: true, .. }),
        );
        let keep = |(next, &old): (Value, &Value)| {
            mask.map_or(next, |mask| math.code.select(mask, next, old))
        };
        next.into_iter().zip(state).map(keep).collect()
    }

    /// The state after `block`.
    pub fn leave(&self, math: Arithmetic, total: &[Value], block: &[Value]) -> Values {
        if self.form != Form::Compensated {
            return block.into();
        }
        let (code, mut next) = (math.code, Values::from_slice(total));
        for (part, &addend) in block.iter().enumerate() {
            let addend = code.add(addend, total[self.parts() + part]);
            (next[part], next[self.parts() + part]) = math.two_sum(total[part], addend);
        }
        next
    }

    /// The fold's parts, then a search's position. `gather` merges this state with those of the other
    /// lanes or threads that share the fold, given the means to merge two.
    pub fn finish(
        &self,
        math: Arithmetic,
        total: &[Value],
        gather: impl FnOnce(Values, &Merge) -> Values,
    ) -> Values {
        let code = math.code;
        let mut state = Values::from_slice(total);
        if self.form == Form::Compensated {
            state = self.combine(math, &total[..self.parts()], &total[self.parts()..], false);
        }
        state = gather(state, &|a, b| self.combine(math, a, b, false));
        if let (Form::Extreme, &[extreme, nan]) = (self.form, &state[..]) {
            state = Values::from_elem(
                code.select(code.compare(Comparison::Ne, nan, nan), nan, extreme),
                1,
            );
        }
        if self.result != self.dtype {
            state[0] =
                math.apply(Elementwise::Cast(self.result), &[Element::Real(state[0])]).real();
        }
        state
    }

    /// The state of two runs of elements together. `in_order` promises that `b`'s come later.
    fn combine(&self, math: Arithmetic, a: &[Value], b: &[Value], in_order: bool) -> Values {
        let code = math.code;
        let [x, y] = [a, b].map(|state| Element::from_parts(&state[..self.parts()]));
        let is_nan = |x| code.compare(Comparison::Ne, x, x);
        let extreme =
            || code.binary(if self.is_least() { Binary::Min } else { Binary::Max }, b[0], a[0]);
        match self.form {
            Form::Plain | Form::Compensated => math.apply(self.fold.op.step(), &[x, y]).parts(),
            Form::Extreme => [extreme(), code.select(is_nan(b[1]), b[1], a[1])][..].into(),
            Form::Search { .. } => {
                let not = |flag| code.unary(Unary::Not, flag);
                // True when `new` is better or is the first NaN, since no order holds for a NaN.
                let beats = |new, old| {
                    let operands = if self.is_least() { [old, new] } else { [new, old] };
                    let is_better = not(math.apply(Elementwise::LessEqual, &operands).real());
                    code.binary(
                        Binary::And,
                        is_better,
                        math.apply(Elementwise::Equal, &[old, old]).real(),
                    )
                };
                let mut takes = beats(y, x);
                if !in_order {
                    let is_earlier = code.compare(Comparison::Lt, b[self.parts()], a[self.parts()]);
                    takes = code.binary(
                        Binary::Or,
                        takes,
                        code.binary(Binary::And, is_earlier, not(beats(x, y))),
                    );
                }
                let mut next: Values =
                    a.iter().zip(b).map(|(&old, &new)| code.select(takes, new, old)).collect();
                if self.dtype.is_float() {
                    // The same value, but the next step need not wait for the comparisons above.
                    next[0] = code.select(is_nan(b[0]), b[0], extreme());
                }
                next
            }
        }
    }
}

/// Several states, laid end to end.
pub fn flatten(states: &[Values]) -> Values {
    states.iter().flatten().copied().collect()
}

/// Cuts `flat` into pieces as long as those of `like`.
pub fn regroup(mut flat: &[Value], like: &[Values]) -> Vec<Values> {
    like.iter().map(|state| flat.split_off(..state.len()).expect("as many values").into()).collect()
}
