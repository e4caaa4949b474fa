//! What each operation of the kernel IR costs.
//!
//! The figures are those of recent x86 and Arm cores, which differ little. A value wider than a
//! register takes one instruction for each.

use crate::Cpu;
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Function, MatrixOp, Op, Place, Pure, Statement, Type};
use fusile_ir::primitive::{Binary, Unary};

/// The cycles of a plain vector instruction, of which two start in each.
pub const SIMPLE: f64 = 0.5;

/// The cycles of a plain integer instruction.
pub const SCALAR: f64 = 0.25;

/// The cycles of a load from the nearest cache.
pub const LOAD: f64 = 0.5;

/// The cycles of a store to the nearest cache.
pub const STORE: f64 = 1.0;

/// The cycles of a test and a jump that is foreseen.
pub const BRANCH: f64 = 0.5;

/// How many cycles of instructions a core can hold while they wait for their operands.
pub const WINDOW: f64 = 64.0;

/// The cycles of one lane of a gather or a scatter. Every price of a scattered access follows from it.
pub const SCATTERED: f64 = 1.5;

/// The cost of running a statement once, apart from the blocks and the subroutine that it runs.
#[derive(Clone, Copy, Default)]
pub struct Price {
    /// How long it keeps the core busy.
    pub cycles: f64,
    /// How many cycles pass until its result can be used.
    pub latency: f64,
    /// What it moves to or from a buffer.
    pub bytes: f64,
}

impl Price {
    const fn new(cycles: f64, latency: f64) -> Price {
        Price { cycles, latency, bytes: 0.0 }
    }

    fn times(self, count: usize) -> Price {
        Price { cycles: self.cycles * count as f64, ..self }
    }
}

fn registers(ty: Type, cpu: &Cpu) -> usize {
    ty.bytes().div_ceil(cpu.vector_bytes)
}

/// One plain instruction on a `ty`.
pub fn simple(ty: Type, cpu: &Cpu) -> Price {
    match (ty.dtype.is_float(), ty.lanes) {
        (false, 1) => Price::new(SCALAR, 1.0),
        (false, _) => Price::new(SIMPLE, 1.0).times(registers(ty, cpu)),
        (true, _) => Price::new(SIMPLE, 3.5).times(registers(ty, cpu)),
    }
}

pub fn unary(op: Unary, ty: Type, cpu: &Cpu) -> Price {
    match op {
        Unary::Sqrt => Price::new(6.0, 18.0).times(registers(ty, cpu)),
        _ => simple(ty, cpu),
    }
}

pub fn binary(op: Binary, ty: Type, cpu: &Cpu) -> Price {
    match op {
        Binary::Div if ty.dtype.is_float() => Price::new(4.0, 12.0).times(registers(ty, cpu)),
        // No processor divides vectors of integers.
        Binary::Div | Binary::Rem => Price::new(8.0, 14.0).times(ty.lanes),
        Binary::Mul if is_emulated(ty, cpu) => simple(ty, cpu).times(6),
        Binary::Min | Binary::Max if is_emulated(ty, cpu) => simple(ty, cpu).times(2),
        _ => simple(ty, cpu),
    }
}

/// Before AVX-512, vectors of 64-bit integers have little more than addition.
fn is_emulated(ty: Type, cpu: &Cpu) -> bool {
    ty.lanes > 1 && ty.dtype.is_integer() && ty.dtype.size() == 8 && !cpu.cheap_masks
}

pub fn convert(from: Type, to: DType, cpu: &Cpu) -> Price {
    let wider = if from.dtype.size() > to.size() { from } else { from.of(to) };
    let crosses = from.dtype.is_float() != to.is_float();
    if crosses && (is_emulated(from, cpu) || is_emulated(from.of(to), cpu)) {
        return Price::new(2.0, 8.0).times(from.lanes);
    }
    simple(wider, cpu)
}

pub fn gather(ty: Type) -> Price {
    Price::new(SCATTERED, 12.0).times(ty.lanes)
}

pub fn statement(Statement { results, op }: &Statement, function: &Function, cpu: &Cpu) -> Price {
    let ty = |value| function.type_of(value);
    let transfer = |access: &Access, moved: Type, each: Price| {
        let is_scattered = ty(access.index).lanes > 1;
        let work = if is_scattered { gather(moved) } else { each.times(registers(moved, cpu)) };
        let bytes = if access.place == Place::Scratch { 0 } else { moved.bytes() };
        Price { bytes: bytes as f64, ..work }
    };
    match op {
        Op::Pure(pure) => match *pure {
            Pure::Constant(_) | Pure::LaneNumbers | Pure::Bitcast(_) | Pure::Hint(..) => {
                Price::default()
            }
            Pure::Unary(op, a) => unary(op, ty(a), cpu),
            Pure::Binary(op, [a, _]) => binary(op, ty(a), cpu),
            Pure::Compare(_, [a, _]) => Price { latency: 1.0, ..simple(ty(a), cpu) },
            Pure::Convert(a) => convert(ty(a), ty(results[0]).dtype, cpu),
            Pure::Pack(ref scalars) => Price::new(SIMPLE, 4.0).times(scalars.len()),
            Pure::Any(_) => Price::new(2.0 * SIMPLE, 4.0),
            Pure::Lookup(..) => gather(ty(results[0])),
            Pure::Select(_) => Price { latency: 1.0, ..simple(ty(results[0]), cpu) },
            Pure::Argument(_) | Pure::Fma(_) | Pure::Splat(_) | Pure::Shuffle(..) => {
                simple(ty(results[0]), cpu)
            }
        },
        Op::Load(access) => transfer(access, ty(results[0]), Price::new(LOAD, 6.0)),
        Op::Store(access, value) | Op::Stream(access, value) => {
            let is_slow = access.mask.is_some() && !cpu.cheap_masks;
            transfer(access, ty(*value), Price::new(if is_slow { 16.0 } else { STORE }, 0.0))
        }
        Op::Prefetch(..) => Price::new(LOAD, 0.0),
        Op::Fence => Price::new(100.0, 0.0),
        // A matrix unit does at least four lanes' worth of multiply-adds in a lane's time.
        Op::Matrix(instruction, MatrixOp::MultiplyAdd(_)) => {
            let each = instruction.shape.iter().product::<usize>() / instruction.lanes;
            Price::new(SIMPLE, 4.0).times(each.div_ceil(4))
        }
        fusile_ir::gpu_ops!() => Price::new(STORE, 6.0),
        Op::If { .. } => Price::new(BRANCH, 0.0),
        Op::Call(..) | Op::Loop { .. } => Price::new(4.0, 0.0),
    }
}
