//! Writes a user's program as kernel IR, with one iteration in each lane.
//!
//! This is ISPC's scheme (Pharr and Mark, 2012). A value that is the same in all lanes stays a scalar,
//! and an integer that rises evenly across them stays a start and a step. Where lanes [disagree](control)
//! on a branch or a loop, a mask says which are active, and code runs only if one is. A GPU's thread is
//! the case of one lane. What the two kinds of processor do differently is their [`Mapping`].

mod access;
mod control;
mod schedule;
mod variant;

pub use variant::{Merging, Variant};

pub(crate) use access::Target;
pub(crate) use schedule::schedule;

use crate::footprint::Version;
use crate::{Processor, record};
use fusile_ir::kernel::{Access, Builder, Kernel, Place, Pure, Slot, Type, Value, Values};
use fusile_ir::primitive::Binary;
use fusile_ir::program::{Combine, Expr, Program, ValueId};
use fusile_ir::{DType, Elementwise, Scalar};
use fusile_maths::{Abilities, Element, parts};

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
    /// The iterations in each of a CPU's blocks, if the variant has copies.
    BlockLen,
    /// How many blocks a GPU's variant with copies has. Each is one thread's, and they take turns.
    Blocks,
    /// The elements from one block's copy of a shared array to the next's.
    BlockStride(usize),
    /// The `Int64` row-major position of each entry in an array's [log](Merging::Log). The entries'
    /// values are the array's new version.
    LogPositions(usize),
    /// For each iteration, the `Int64` end of its entries in an array's [counted log](Merging::CountedLog).
    LogEnds(usize),
    /// If it is not 0, counted logs are not written, and their ends are given the iterations' counts.
    IsCounting,
    /// `Int64` zeros: one that a CPU sets to 1 on any failure, then two for each check, which become
    /// 1 and an index that failed it.
    Failures,
}

/// A kernel, and what a launch must give it.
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
pub(crate) enum Datum {
    /// Scalars, if the lanes agree.
    Plain(Element<Value>),
    /// An `Int64` that is `first + step * lane`.
    Linear { first: Value, step: Value },
}

#[derive(Clone, Copy)]
pub(crate) struct Local {
    pub value: Element<Value>,
    /// The lanes that were active where it was declared.
    pub mask: Option<Value>,
}

/// The state of lowering for a processor `P`.
pub(crate) struct Lowering<'a, P> {
    pub program: &'a Program,
    pub variant: &'a Variant,
    pub processor: &'a P,
    abilities: Abilities,
    pub code: &'a Builder,
    pub width: usize,
    slots: Vec<(Slot, Argument)>,
    checks: Vec<[usize; 2]>,
    values: Vec<Option<Datum>>,
    /// The program's, and then any that the mapping keeps, which any block may change.
    pub locals: Vec<Option<Local>>,
    /// The iteration's position along each axis.
    pub position: Vec<Datum>,
    /// The number of the block that it is in.
    pub block: Value,
    /// The active lanes, unless all are. At least one is.
    pub mask: Option<Value>,
}

/// How iterations meet a processor's lanes, threads and memory.
pub(crate) trait Mapping {
    /// Runs the body for the iterations of the kernel's units.
    fn entry(&mut self);

    fn read(&self, target: Target) -> Element<Value>;

    fn write(&self, target: Target, value: Element<Value>);

    /// Does the store at `site`, to an array that iterations share.
    fn accumulate(&mut self, site: usize, target: Target, combine: Combine, value: Element<Value>);

    /// Tells the host, if `index` has failed the check with this number in any lane.
    fn record_failure(&mut self, check: usize, is_failed: Value, index: Value);

    /// False, at the latest, once one of these lanes has failed.
    fn is_unfailed(&mut self) -> Value;

    /// The greatest of the lanes.
    fn greatest(&self, all: Value) -> Value;

    /// Whether a masked store costs about as much as a plain one.
    fn has_cheap_masks(&self) -> bool;
}

/// Lowers `program`, for launches of this `variant`.
pub fn lower(program: &Program, variant: &Variant, processor: &Processor) -> Lowered {
    match processor {
        Processor::Cpu(cpu) => {
            lower_for(program, variant, cpu, cpu.abilities(), Builder::default())
        }
        Processor::Gpu(gpu) => {
            let code = Builder::for_workgroup(gpu.threads, variant.index);
            lower_for(program, variant, gpu, gpu.abilities, code)
        }
    }
}

fn lower_for<P>(
    program: &Program,
    variant: &Variant,
    processor: &P,
    abilities: Abilities,
    code: Builder,
) -> Lowered
where
    for<'a> Lowering<'a, P>: Mapping,
{
    let mut lowering = Lowering {
        program,
        variant,
        processor,
        abilities,
        code: &code,
        width: variant.width,
        slots: Vec::new(),
        checks: Vec::new(),
        values: vec![None; program.values.len()],
        locals: vec![None; program.locals],
        position: Vec::new(),
        block: int(&code, 0),
        mask: None,
    };
    lowering.statements(&program.prologue);
    lowering.entry();
    let Lowering { slots, checks, .. } = lowering;
    let (slots, arguments) = slots.into_iter().unzip();
    Lowered { kernel: code.finish(slots), arguments, checks }
}

impl<P> Lowering<'_, P>
where
    Self: Mapping,
{
    /// Of the parallel loop.
    pub fn extents(&self) -> Vec<Value> {
        self.program.extents.iter().map(|&id| self.element(id).real()).collect()
    }

    pub fn iterations(&self) -> Value {
        self.extents().into_iter().reduce(|a, b| self.code.mul(a, b)).expect("the loop has an axis")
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

    pub fn argument(&mut self, argument: Argument) -> Value {
        self.typed_argument(DType::Int64, argument)
    }

    pub fn place(&mut self, argument: Argument) -> Place {
        Place::Buffer(self.slot(Slot::Buffer, argument))
    }

    pub fn lane_numbers(&self, dtype: DType) -> Value {
        self.code.pure(Type { dtype, lanes: self.width }, Pure::LaneNumbers)
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.code.type_of(value).lanes == 1
    }

    fn datum(&self, id: ValueId) -> Datum {
        self.values[id].expect("it is defined before it is used")
    }

    fn element(&self, id: ValueId) -> Element<Value> {
        self.spread(self.datum(id))
    }

    pub fn spread(&self, datum: Datum) -> Element<Value> {
        match datum {
            Datum::Plain(element) => element,
            Datum::Linear { first, step } => Element::Real(
                self.code.add(first, self.code.mul(self.lane_numbers(DType::Int64), step)),
            ),
        }
    }

    /// `element` as vectors.
    pub fn widen(&self, element: Element<Value>) -> Values {
        element.parts().into_iter().map(|part| self.code.splat(part, self.width)).collect()
    }

    /// The first lane and the step of an `Int64`, if it rises evenly.
    pub fn linear(&self, datum: Datum) -> Option<[Value; 2]> {
        match datum {
            Datum::Linear { first, step } => Some([first, step]),
            Datum::Plain(value) => {
                self.is_uniform(value.real()).then(|| [value.real(), int(self.code, 0)])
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

    pub fn apply(&self, op: Elementwise, operands: &[Element<Value>]) -> Element<Value> {
        record::apply(self.code, self.abilities, op, operands)
    }

    pub fn constant(&self, value: Scalar) -> Element<Value> {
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
            Expr::Scalar(number) if self.variant.arrays[number].is_in_memory => {
                let (code, place) = (self.code, self.place(Argument::Origin(number, Version::Old)));
                let access = |part| Access { place, index: code.index(part as i64), mask: None };
                let part = |part| code.load(Type::scalar(dtype.real()), access(part));
                Datum::Plain(Element::from_parts(&(0..parts(dtype)).map(part).collect::<Values>()))
            }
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

/// A constant of the program's own integers, which are 64 bits wide whatever the kernel's indices are.
pub(crate) fn int(code: &Builder, value: i64) -> Value {
    code.constant(Type::scalar(DType::Int64), value as u64)
}

/// A real value, as it is.
pub(crate) fn plain(value: Value) -> Datum {
    Datum::Plain(Element::Real(value))
}
