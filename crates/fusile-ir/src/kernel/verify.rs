//! Checks that a kernel is well formed, so that a schedule's mistake is an error and not a crash
//! inside a code generator.
//!
//! The invariants:
//! - A value is defined once, and used only later in its block or in blocks nested there.
//! - No value is complex, and every vector's lane count is a power of two.
//! - Operands have the types that their operation documents, with no implicit splats.
//! - Slots, tables and subroutines exist, and slots are used as what they are.
//! - Subroutines use no arguments or memory, and call only earlier ones.
//! - Arms yield the `If`'s results, and a loop's body yields its state.
//! - Only a GPU kernel has `Int32` indices, workgroup arrays and operations among threads, and only
//!   in its entry. It has no scratch memory, streams or prefetches.
//! - On a GPU a vector has lanes of 32 or 64 bits. Up to 16 bytes are packed, or are loaded or stored
//!   whole and aligned to their size. Any vector can have one lane picked, be a loop's state, or be
//!   a matrix instruction's fragment.

use super::{
    Access, Block, FOUR_WORDS, Function, Kernel, Lines, MatrixInstruction, MatrixOp, Op, Place,
    Pure, Role, Slot, Statement, Type, Value,
};
use crate::DType;
use crate::primitive::{Binary, converts, is_computable_float};

const WORD: Type = Type::scalar(DType::UInt32);

/// Says which statement breaks which invariant, if any does.
pub fn verify(kernel: &Kernel) -> Result<(), String> {
    for (number, function) in kernel.subroutines.iter().enumerate() {
        Verifier::run(kernel, function, &[], &kernel.subroutines[..number])?;
    }
    let entry = &kernel.entry;
    let parameters = entry.parameters.iter().map(|&value| entry.type_of(value));
    let index = kernel.index_type();
    let is_index =
        index == Type::INDEX || index == Type::scalar(DType::Int32) && kernel.workgroup.is_some();
    if !is_index || !parameters.eq([index; 2]) || !entry.body.yields.is_empty() {
        return Err("the entry must take two indices and return nothing".into());
    }
    Verifier::run(kernel, entry, &kernel.slots, &kernel.subroutines)
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unborn,
    Visible,
    Ended,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    slots: &'a [Slot],
    callable: &'a [Function],
    lives: Vec<Life>,
}

impl Verifier<'_> {
    fn run(
        kernel: &Kernel,
        function: &Function,
        slots: &[Slot],
        callable: &[Function],
    ) -> Result<(), String> {
        let lives = vec![Life::Unborn; function.types.len()];
        let mut verifier = Verifier { kernel, function, slots, callable, lives };
        verifier.define(&function.parameters)?;
        verifier.block(&function.body)
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        for &value in values {
            let ty = self.ty(value);
            if ty.dtype.is_complex() || !ty.lanes.is_power_of_two() {
                return Err(format!("{value} has the impossible type {ty}"));
            }
            if std::mem::replace(&mut self.lives[value.index()], Life::Visible) != Life::Unborn {
                return Err(format!("{value} is defined twice"));
            }
        }
        Ok(())
    }

    fn end(&mut self, values: &[Value]) {
        values.iter().for_each(|value| self.lives[value.index()] = Life::Ended);
    }

    fn visible(&self, values: &[Value]) -> Result<(), String> {
        match values.iter().find(|value| self.lives[value.index()] != Life::Visible) {
            Some(value) => Err(format!("{value} is used where it is not defined")),
            None => Ok(()),
        }
    }

    fn block(&mut self, block: &Block) -> Result<(), String> {
        for statement in &block.statements {
            self.visible(&statement.op.operands())?;
            match &statement.op {
                Op::If { arms, .. } => arms.iter().try_for_each(|arm| self.block(arm))?,
                Op::Loop { state, test, body, .. } => {
                    self.define(state)?;
                    self.block(test)?;
                    self.block(body)?;
                    self.end(state);
                }
                _ => {}
            }
            if !self.is_well_typed(statement) || !self.suits_the_target(statement) {
                return Err(format!("ill-typed: {}", self.function.headline(statement)));
            }
            self.define(&statement.results)?;
        }
        self.visible(&block.yields)?;
        block.statements.iter().for_each(|statement| self.end(&statement.results));
        Ok(())
    }

    fn ty(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    fn is_well_typed(&self, Statement { results, op }: &Statement) -> bool {
        let types = |values: &[Value], owner: &Function| -> Vec<Type> {
            values.iter().map(|&value| owner.type_of(value)).collect()
        };
        let gives =
            |values: &[Value]| types(values, self.function) == types(results, self.function);
        let is_flag =
            |values: &[Value]| types(values, self.function) == [Type::scalar(DType::Bool)];
        match (op, &results[..]) {
            (Op::Pure(pure), &[result]) => self.computes(pure, self.ty(result)),
            (Op::Load(access), &[result]) => self.reaches(access, self.ty(result)),
            (Op::Store(access, value), []) => self.reaches(access, self.ty(*value)),
            (Op::Stream(access, value), []) => {
                let whole = access.mask.is_none() && self.ty(access.index).lanes == 1;
                whole && self.reaches(access, self.ty(*value))
            }
            (Op::Prefetch(access, dtype), []) => self.reaches(access, Type::scalar(*dtype)),
            (Op::Fence, []) => true,
            (Op::Barrier | Op::AwaitCopies(_) | Op::KeepOrder, []) => true,
            (Op::Matrix(instruction, op), _) => {
                let result = op.result().map(|role| instruction.fragment(role));
                types(results, self.function) == result.as_slice() && self.fits(instruction, op)
            }
            (Op::LoadTiles(access, _), &[result]) => {
                self.ty(result) == FOUR_WORDS && self.reaches_shared(access, DType::UInt32)
            }
            (Op::Copy([from, to], word), []) => {
                matches!(from.place, Place::Buffer(_))
                    && word.size() >= 4
                    && self.reaches(from, Type::scalar(*word))
                    && self.reaches_shared(to, *word)
            }
            (Op::Exchange(pair), [_]) => {
                types(pair, self.function) == [WORD; 2] && gives(&pair[..1])
            }
            (Op::Ballot(flag), &[result]) => {
                is_flag(&[*flag]) && self.ty(result) == Type::scalar(DType::UInt64)
            }
            (Op::Atomic(Binary::Add | Binary::Max, access, value), [_]) => {
                self.ty(*value) == WORD
                    && gives(&[*value])
                    && access.mask.is_none()
                    && self.reaches(access, WORD)
            }
            (Op::Call(number, arguments), _) => self.callable.get(*number).is_some_and(|callee| {
                types(&callee.parameters, callee) == types(arguments, self.function)
                    && types(&callee.body.yields, callee) == types(results, self.function)
            }),
            (Op::If { condition, arms, .. }, _) => {
                is_flag(&[*condition]) && arms.iter().all(|arm| gives(&arm.yields))
            }
            (Op::Loop { state, initial, test, body }, _) => {
                is_flag(&test.yields) && gives(state) && gives(initial) && gives(&body.yields)
            }
            _ => false,
        }
    }

    fn is_entry(&self) -> bool {
        std::ptr::eq(self.function, &self.kernel.entry)
    }

    fn suits_the_target(&self, Statement { results, op }: &Statement) -> bool {
        let is_gpu = self.kernel.workgroup.is_some();
        let vectors = || {
            results
                .iter()
                .copied()
                .chain(op.operands())
                .map(|x| self.ty(x))
                .filter(|ty| ty.lanes > 1)
        };
        let moves_words = || vectors().all(|ty| ty.dtype.size() >= 4 && ty.bytes() <= 16);
        match op {
            crate::gpu_ops!() => is_gpu && self.is_entry(),
            _ if !is_gpu => true,
            Op::Stream(..) | Op::Prefetch(..) | Op::Fence => false,
            _ if vectors().next().is_none() => true,
            Op::Load(access) | Op::Store(access, _) => {
                access.mask.is_none() && self.ty(access.index).lanes == 1 && moves_words()
            }
            Op::Pure(Pure::Pack(_)) => moves_words(),
            Op::Loop { .. } => true,
            Op::Pure(Pure::Shuffle(_, picks)) => picks.len() == 1,
            _ => false,
        }
    }

    fn fits(&self, instruction: &MatrixInstruction, op: &MatrixOp) -> bool {
        let is = |(role, value): (Role, Value)| self.ty(value) == instruction.fragment(role);
        let (word, is_cooperative) = (instruction.word(), instruction.intrinsic.is_none());
        let reaches = |Lines { start, pitch, .. }: Lines| {
            is_cooperative
                && self.reaches_shared(&start, word)
                && (pitch * word.size()).is_multiple_of(16)
        };
        match *op {
            MatrixOp::Zero => true,
            MatrixOp::MultiplyAdd(operands) => Role::ALL.into_iter().zip(operands).all(is),
            MatrixOp::Load(role, lines) => role != Role::Sums && reaches(lines),
            MatrixOp::Store(lines, sums) => {
                is((Role::Sums, sums)) && lines.are_rows && reaches(lines)
            }
        }
    }

    fn reaches_shared(&self, access: &Access, word: DType) -> bool {
        matches!(access.place, Place::Shared(_))
            && access.mask.is_none()
            && self.reaches(access, Type::scalar(word))
    }

    fn reaches(&self, access: &Access, ty: Type) -> bool {
        let exists = match access.place {
            Place::Buffer(slot) => self.slots.get(slot) == Some(&Slot::Buffer),
            Place::Scratch => self.is_entry() && self.kernel.workgroup.is_none(),
            Place::Shared(number) => {
                let array = self.kernel.workgroup.as_ref().and_then(|x| x.arrays.get(number));
                self.is_entry() && array.is_some_and(|array| array.0 == ty.dtype)
            }
        };
        let index = self.kernel.index_type();
        exists
            && [index, ty.of(index.dtype)].contains(&self.ty(access.index))
            && access.mask.is_none_or(|mask| self.ty(mask) == ty.of(DType::Bool))
    }

    fn computes(&self, pure: &Pure, ty: Type) -> bool {
        let operands = pure.operands();
        let first = operands.first().map_or(ty, |&value| self.ty(value));
        let all = |values: &[Value], ty| values.iter().all(|&value| self.ty(value) == ty);
        match pure {
            Pure::Constant(_) => true,
            Pure::Hint(..) => first == ty,
            Pure::LaneNumbers => ty.dtype.is_integer() && ty.lanes > 1,
            Pure::Argument(slot) => {
                ty.lanes == 1 && self.slots.get(*slot) == Some(&Slot::Scalar(ty.dtype))
            }
            Pure::Unary(op, _) => first == ty && op.accepts(ty.dtype),
            Pure::Binary(op, _) => all(operands, ty) && op.accepts(ty.dtype),
            Pure::Compare(op, _) => {
                all(operands, first) && op.accepts(first.dtype) && ty == first.of(DType::Bool)
            }
            Pure::Fma(_) => all(operands, ty) && is_computable_float(ty.dtype),
            Pure::Select(_) => first == ty.of(DType::Bool) && all(&operands[1..], ty),
            Pure::Convert(_) => first.lanes == ty.lanes && converts(first.dtype, ty.dtype),
            Pure::Bitcast(_) => {
                (first.lanes == ty.lanes || self.kernel.workgroup.is_none())
                    && first.bytes() == ty.bytes()
                    && ![first.dtype, ty.dtype].contains(&DType::Bool)
            }
            Pure::Splat(_) => first == Type::scalar(ty.dtype) && ty.lanes > 1,
            Pure::Pack(_) => {
                all(operands, Type::scalar(ty.dtype)) && ty.lanes == operands.len().max(2)
            }
            Pure::Shuffle(_, picks) => {
                all(operands, first)
                    && first.lanes > 1
                    && ty == Type { lanes: picks.len(), ..first }
                    && picks.iter().all(|&lane| usize::from(lane) < 2 * first.lanes)
            }
            Pure::Any(_) => first.dtype == DType::Bool && ty == Type::scalar(DType::Bool),
            Pure::Lookup(table, _) => {
                *table < self.kernel.tables.len()
                    && first.dtype == DType::Int64
                    && ty == first.of(DType::UInt64)
            }
        }
    }
}
