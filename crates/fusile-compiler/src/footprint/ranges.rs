//! The range of each of a program's integers, in general and inside branches.

use super::Given;
use super::affine::{Affine, Space};
use fusile_ir::program::{Expr, Program, ValueId};
use fusile_ir::{DType, Elementwise, Scalar};
use fusile_maths as maths;
use smallvec::SmallVec;

/// The values that are the same in every iteration.
pub fn constants(program: &Program, given: &[Given]) -> Vec<Option<Scalar>> {
    let mut constants: Vec<Option<Scalar>> = Vec::with_capacity(program.values.len());
    for (expr, _) in &program.values {
        constants.push(match *expr {
            Expr::Constant(value) => Some(value),
            Expr::Scalar(number) => given[number].scalar(),
            Expr::Extent(number, axis) => {
                Some(Scalar::from_i64(DType::Int64, given[number].shape()[axis] as i64))
            }
            Expr::Apply(op, ref operands) => {
                let operands: Option<SmallVec<[Scalar; 3]>> =
                    operands.iter().map(|&x| constants[x]).collect();
                operands.map(|operands| maths::evaluate(op, &operands))
            }
            _ => None,
        });
    }
    constants
}

/// A value, and the least and the greatest that it can be where some conditions hold.
type Limit = (ValueId, [i64; 2]);

pub struct Ranges<'a> {
    program: &'a Program,
    constants: &'a [Option<Scalar>],
    space: Space<'a>,
    /// For each value that is an integer, and fits an `i64`.
    values: Vec<Option<Affine>>,
}

impl<'a> Ranges<'a> {
    pub fn of(
        program: &'a Program,
        constants: &'a [Option<Scalar>],
        space: Space<'a>,
    ) -> Ranges<'a> {
        Ranges { program, constants, space, values: Vec::new() }.derived(&[])
    }

    /// The ranges where all of `conditions` are true.
    pub fn assuming(&self, conditions: &[ValueId]) -> Ranges<'a> {
        use Elementwise::{And, Invert, Less, LessEqual, Or};
        let mut facts: Vec<(ValueId, bool)> = conditions.iter().map(|&id| (id, true)).collect();
        let (mut limits, mut next) = (Vec::new(), 0);
        while let Some(&(id, is_true)) = facts.get(next) {
            next += 1;
            let Expr::Apply(op, ref operands) = self.program.values[id].0 else { continue };
            match (op, is_true) {
                (Invert, _) | (And, true) | (Or, false) => {
                    let implied =
                        operands.iter().map(|&operand| (operand, is_true != (op == Invert)));
                    facts.extend(implied.filter(|fact| !facts.contains(fact)).collect::<Vec<_>>());
                }
                (Less | LessEqual, _) => {
                    let [low, high] = [!is_true, is_true].map(|side| operands[usize::from(side)]);
                    limits.extend(
                        self.ordered(low, high, ((op == Less) == is_true).into())
                            .into_iter()
                            .flatten(),
                    );
                }
                _ => {}
            }
        }
        Ranges { values: Vec::new(), ..*self }.derived(&limits)
    }

    pub fn get(&self, id: ValueId) -> Option<&Affine> {
        self.values[id].as_ref()
    }

    /// The least and the greatest that `id` can be.
    pub fn ends(&self, id: ValueId) -> Option<[i64; 2]> {
        self.space.range(self.get(id)?)
    }

    /// What `low + gap <= high` says of each.
    fn ordered(&self, low: ValueId, high: ValueId, gap: i64) -> Option<[Limit; 2]> {
        let below = [i64::MIN, self.ends(high)?[1].saturating_sub(gap)];
        let above = [self.ends(low)?[0].saturating_add(gap), i64::MAX];
        Some([self.at_source((low, below)), self.at_source((high, above))])
    }

    /// A limit on `x + 1` as one on `x`, which every other `x + 1` is derived from.
    fn at_source(&self, limit @ (id, ends): Limit) -> Limit {
        let shifted = || {
            let Expr::Apply(op, ref operands) = self.program.values[id].0 else { return None };
            let sign =
                [Elementwise::Subtract, Elementwise::Add].iter().position(|&x| x == op)? as i64 * 2
                    - 1;
            let shift = self.ends(operands[1]).filter(|x| x[0] == x[1])?[0].checked_mul(sign)?;
            let [low, high] = self.ends(operands[0])?.map(|end| end.checked_add(shift));
            let is_unwrapped = self.ends(id) == Some([low?, high?]);
            let within = [ends[0].max(low?), ends[1].min(high?)];
            is_unwrapped.then(|| (operands[0], within.map(|end| end.saturating_sub(shift))))
        };
        shifted().unwrap_or(limit)
    }

    fn derived(mut self, limits: &[Limit]) -> Self {
        let space = self.space;
        self.values.reserve(self.constants.len());
        for (id, &(ref expr, dtype)) in self.program.values.iter().enumerate() {
            let exact = self.constants[id].and_then(|value| i64::try_from(value.integer()?).ok());
            let derived = match (expr, exact) {
                _ if !dtype.is_integer() => None,
                (_, Some(value)) => Some(space.between(value, value)),
                (&Expr::Index(axis), _) => Some(space.index(axis)),
                (&Expr::Counter { start, end, step }, _) => self
                    .get(start)
                    .zip(self.get(end))
                    .and_then(|(start, end)| space.counter(start, end, step)),
                (Expr::Apply(op, operands), _) => space.apply(
                    *op,
                    &operands.iter().map(|&x| self.get(x)).collect::<SmallVec<[_; 3]>>(),
                ),
                _ => None,
            };
            let mut range =
                derived.and_then(|range| space.within(range, dtype)).or_else(|| space.any(dtype));
            for (_, limit) in limits.iter().filter(|limit| limit.0 == id) {
                let Some([low, high]) = range.as_ref().and_then(|range| space.range(range)) else {
                    break;
                };
                let low = low.max(limit[0]).min(high);
                range = Some(space.between(low, high.min(limit[1]).max(low)));
            }
            self.values.push(range);
        }
        self
    }
}
