//! Writes a user's program as kernel IR, with one iteration in each lane.
//!
//! This is ISPC's scheme (Pharr and Mark, 2012). A value that is the same in all lanes stays a scalar,
//! and an integer that rises evenly across them stays a start and a step, so most accesses are whole
//! vectors. Where lanes [disagree](control) on a branch or a loop, a mask says which are active, and
//! code runs only if one is.

mod access;
mod control;
mod variant;

pub use variant::Variant;

use crate::footprint::Version;
use crate::maths::Element;
use crate::{Cpu, record};
use fusile_ir::kernel::{Builder, Hint, Kernel, Place, Pure, Slot, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::program::{Expr, Program, ValueId};
use fusile_ir::{DType, Elementwise, Scalar};

/// What goes in one slot. Arrays are named by their parameter's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The real or the imaginary part of a scalar parameter.
    Scalar(usize, usize),
    /// The extent of an array along an axis.
    Extent(usize, usize),
    /// The element of the old or the new version whose indices are all 0. It exists even if the
    /// array is empty.
    Origin(usize, Version),
    /// The stride of that version along an axis, in elements.
    Stride(usize, Version, usize),
    /// Along an axis of an array's region: its step for this axis of the parallel loop.
    RegionStep(usize, usize, usize),
    /// Along an axis of an array's region: its low end, or its high one.
    RegionEnd(usize, usize, bool),
    /// The iterations in each block, if the variant has blocks.
    BlockLen,
    /// The elements from one block's copy of a shared array to the next's.
    BlockStride(usize),
    /// `Int64` zeros: one that becomes 1 on any failure, then two for each check, which become 1 and
    /// an index that failed it.
    Failures,
}

/// A kernel whose units are the iterations, or blocks of them.
pub struct Lowered<K = Kernel> {
    /// The code.
    pub kernel: K,
    /// What goes in each slot.
    pub arguments: Vec<Argument>,
    /// The array and the axis of each index that is checked.
    pub checks: Vec<[usize; 2]>,
}

/// A value in every lane.
#[derive(Clone, Copy)]
enum Datum {
    /// Scalars, if the lanes agree.
    Plain(Element<Value>),
    /// An `Int64` that is `first + step * lane`.
    Linear { first: Value, step: Value },
}

#[derive(Clone, Copy)]
struct Local {
    value: Element<Value>,
    /// The lanes that were active where it was declared.
    mask: Option<Value>,
}

struct Lowering<'a> {
    program: &'a Program,
    variant: &'a Variant,
    cpu: &'a Cpu,
    code: &'a Builder,
    width: usize,
    slots: Vec<(Slot, Argument)>,
    checks: Vec<[usize; 2]>,
    values: Vec<Option<Datum>>,
    locals: Vec<Option<Local>>,
    /// The iteration's position along each axis.
    position: Vec<Datum>,
    /// The number of the block that it is in.
    block: Value,
    /// The active lanes, unless all are. At least one is.
    mask: Option<Value>,
}

/// Lowers `program`, for launches of this `variant`.
pub fn lower(program: &Program, variant: &Variant, cpu: &Cpu) -> Lowered {
    let code = Builder::default();
    let mut lowering = Lowering {
        program,
        variant,
        cpu,
        code: &code,
        width: variant.width,
        slots: Vec::new(),
        checks: Vec::new(),
        values: vec![None; program.values.len()],
        locals: vec![None; program.locals],
        position: Vec::new(),
        block: code.index(0),
        mask: None,
    };
    lowering.entry();
    let Lowering { slots, checks, .. } = lowering;
    let (slots, arguments) = slots.into_iter().unzip();
    Lowered { kernel: code.finish(slots), arguments, checks }
}

impl Lowering<'_> {
    fn entry(&mut self) {
        let code = self.code;
        self.statements(&self.program.prologue);
        if !self.variant.has_blocks() {
            return self.rows(code.units());
        }
        let len = self.argument(Argument::BlockLen);
        let extents = self.program.extents.iter().map(|&id| self.element(id).real());
        let count = extents.reduce(|a, b| code.mul(a, b)).expect("the loop has an axis");
        self.advancing(code.units(), |this, block| {
            this.block = block;
            let start = code.mul(block, len);
            this.rows([start, code.binary(Binary::Min, code.add(start, len), count)]);
            code.add(block, code.index(1))
        });
    }

    /// `while at < end`, where `body` returns the next `at`. Returns the last.
    fn advancing(
        &mut self,
        [start, end]: [Value; 2],
        body: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let code = self.code;
        code.repeat(
            &[start],
            |at| code.compare(Comparison::Lt, at[0], end),
            |at| Values::from_elem(body(self, at[0]), 1),
        )[0]
    }

    /// Runs a range of the iterations, which are numbered with the vector axis fastest.
    fn rows(&mut self, [first, end]: [Value; 2]) {
        let (code, vector) = (self.code, self.variant.vector_axis);
        let extents: Vec<Value> =
            self.program.extents.iter().map(|&id| self.element(id).real()).collect();
        self.position = vec![Datum::Plain(Element::Real(code.index(0))); extents.len()];
        if extents.len() == 1 {
            return self.row([first, end]);
        }
        self.advancing([first, end], |this, at| {
            let start = code.hint(code.binary(Binary::Rem, at, extents[vector]), Hint::Usually(0));
            let mut rest = code.binary(Binary::Div, at, extents[vector]);
            for axis in (0..extents.len()).rev().filter(|&axis| axis != vector) {
                let is_outermost = axis == usize::from(vector == 0);
                let index =
                    if is_outermost { rest } else { code.binary(Binary::Rem, rest, extents[axis]) };
                this.position[axis] = Datum::Plain(Element::Real(index));
                rest = code.binary(Binary::Div, rest, extents[axis]);
            }
            let len = code.binary(Binary::Min, code.sub(extents[vector], start), code.sub(end, at));
            this.row([start, code.add(start, len)]);
            code.add(at, len)
        });
    }

    /// Whole vectors along the vector axis, and then a masked one.
    fn row(&mut self, [start, end]: [Value; 2]) {
        let (code, width) = (self.code, self.width as i64);
        let iteration = |this: &mut Self, first, mask| {
            this.position[this.variant.vector_axis] = if width == 1 {
                plain(first)
            } else {
                Datum::Linear { first, step: code.index(1) }
            };
            this.mask = mask;
            this.statements(&this.program.body);
        };
        let at = self.advancing([start, code.sub(end, code.index(width - 1))], |this, at| {
            iteration(this, at, None);
            code.add(at, code.index(width))
        });
        if width == 1 {
            return;
        }
        code.when(code.compare(Comparison::Lt, at, end), false, &[], || {
            let left = code.convert(DType::Int32, code.sub(end, at));
            let mask = code.compare(Comparison::Lt, self.lane_numbers(DType::Int32), left);
            iteration(self, at, Some(mask));
            Values::new()
        });
    }

    fn slot(&mut self, slot: Slot, argument: Argument) -> usize {
        self.slots.iter().position(|known| known.1 == argument).unwrap_or_else(|| {
            self.slots.push((slot, argument));
            self.slots.len() - 1
        })
    }

    fn typed_argument(&mut self, dtype: DType, argument: Argument) -> Value {
        let slot = self.slot(Slot::Scalar(dtype), argument);
        self.code.pure(Type::scalar(dtype), Pure::Argument(slot))
    }

    fn argument(&mut self, argument: Argument) -> Value {
        self.typed_argument(DType::Int64, argument)
    }

    fn place(&mut self, argument: Argument) -> Place {
        Place::Buffer(self.slot(Slot::Buffer, argument))
    }

    fn lane_numbers(&self, dtype: DType) -> Value {
        self.code.pure(Type { dtype, lanes: self.width }, Pure::LaneNumbers)
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.code.type_of(value).lanes == 1
    }

    fn datum(&self, id: ValueId) -> Datum {
        self.values[id].expect("it is defined before it is used")
    }

    fn element(&self, id: ValueId) -> Element<Value> {
        self.spread(self.datum(id))
    }

    fn spread(&self, datum: Datum) -> Element<Value> {
        match datum {
            Datum::Plain(element) => element,
            Datum::Linear { first, step } => Element::Real(
                self.code.add(first, self.code.mul(self.lane_numbers(DType::Int64), step)),
            ),
        }
    }

    /// `element` as vectors.
    fn widen(&self, element: Element<Value>) -> Values {
        element.parts().into_iter().map(|part| self.code.splat(part, self.width)).collect()
    }

    /// The first lane and the step of an `Int64`, if it rises evenly.
    fn linear(&self, datum: Datum) -> Option<[Value; 2]> {
        match datum {
            Datum::Linear { first, step } => Some([first, step]),
            Datum::Plain(value) => {
                self.is_uniform(value.real()).then(|| [value.real(), self.code.index(0)])
            }
        }
    }

    /// The sum, difference or product of two `Int64`s, which is linear if it can be.
    fn integer(&self, op: Binary, a: Datum, b: Datum) -> Datum {
        let code = self.code;
        let is_zero = |step| code.known(step) == Some(0);
        let step = self.linear(a).zip(self.linear(b)).and_then(|([a, a_step], [b, b_step])| {
            let step = match op {
                Binary::Mul if is_zero(a_step) => code.mul(b_step, a),
                Binary::Mul if is_zero(b_step) => code.mul(a_step, b),
                Binary::Mul => return None,
                _ => code.binary(op, a_step, b_step),
            };
            Some([code.binary(op, a, b), step])
        });
        match step {
            Some([first, step]) if is_zero(step) => plain(first),
            Some([first, step]) => Datum::Linear { first, step },
            None => plain(code.binary(op, self.spread(a).real(), self.spread(b).real())),
        }
    }

    fn apply(&self, op: Elementwise, operands: &[Element<Value>]) -> Element<Value> {
        record::apply(self.code, self.cpu.abilities(), op, operands)
    }

    fn constant(&self, value: Scalar) -> Element<Value> {
        record::constant(self.code, value)
    }

    fn define(&mut self, id: ValueId) {
        let (ref expr, dtype) = self.program.values[id];
        let integer = |op| match op {
            Elementwise::Add => Some(Binary::Add),
            Elementwise::Subtract => Some(Binary::Sub),
            Elementwise::Multiply => Some(Binary::Mul),
            _ => None,
        };
        self.values[id] = Some(match *expr {
            Expr::Constant(value) => Datum::Plain(self.constant(value)),
            Expr::Scalar(number) => {
                let part = |part| self.typed_argument(dtype.real(), Argument::Scalar(number, part));
                Datum::Plain(Element::from_parts(&(0..parts(dtype)).map(part).collect::<Values>()))
            }
            Expr::Extent(array, axis) => plain(self.argument(Argument::Extent(array, axis))),
            Expr::Index(axis) => self.position[axis],
            Expr::Apply(op, ref operands) => match integer(op).filter(|_| dtype == DType::Int64) {
                Some(op) => self.integer(op, self.datum(operands[0]), self.datum(operands[1])),
                None => Datum::Plain(
                    self.apply(op, &operands.iter().map(|&x| self.element(x)).collect::<Vec<_>>()),
                ),
            },
            Expr::Local(number) => Datum::Plain(self.locals[number].expect("it is declared").value),
            Expr::Load(site) => Datum::Plain(self.load(site)),
            Expr::Counter { .. } => unreachable!("its loop defines it"),
        });
    }
}

/// A real value, as it is.
fn plain(value: Value) -> Datum {
    Datum::Plain(Element::Real(value))
}

/// How many real numbers an element has.
fn parts(dtype: DType) -> usize {
    1 + usize::from(dtype.is_complex())
}
