//! Runs a verified kernel one statement at a time, checking every access.
//!
//! It is the reference that compiled code is tested against.

use super::{Access, Block, Function, Kernel, Op, Place, Pure, Type, Value};
use crate::primitive;
use smallvec::SmallVec;
use std::cell::Cell;

/// What fills a slot of the argument block.
#[derive(Clone, Copy, Debug)]
pub enum Binding<'a> {
    /// A scalar's bits.
    Scalar(u64),
    /// A whole buffer, and the offset in bytes that accesses are relative to.
    Buffer(&'a [Cell<u8>], i64),
}

/// Does the `units` of work, or says which access went astray.
pub fn interpret(
    kernel: &Kernel,
    bindings: &[Binding],
    scratch_bytes: usize,
    units: std::ops::Range<i64>,
) -> Result<(), String> {
    // A pattern that no sum is likely to hide, should undefined scratch be read.
    let scratch = vec![Cell::new(0x7b); scratch_bytes];
    let parameters = [units.start, units.end].map(|unit| Lanes::from_elem(unit as u64, 1));
    Interpreter { kernel, bindings, scratch: &scratch }
        .call(&kernel.entry, parameters.into())
        .map(drop)
}

type Lanes = SmallVec<[u64; 16]>;

struct Interpreter<'a> {
    kernel: &'a Kernel,
    bindings: &'a [Binding<'a>],
    scratch: &'a [Cell<u8>],
}

struct Frame<'a> {
    function: &'a Function,
    values: Vec<Lanes>,
}

impl Frame<'_> {
    fn get(&self, values: &[Value]) -> Vec<Lanes> {
        values.iter().map(|value| self.values[value.index()].clone()).collect()
    }

    fn set(&mut self, values: &[Value], contents: Vec<Lanes>) {
        values.iter().zip(contents).for_each(|(value, lanes)| self.values[value.index()] = lanes);
    }

    fn lane(&self, value: Value, lane: usize) -> u64 {
        self.values[value.index()][lane]
    }
}

impl<'a> Interpreter<'a> {
    fn call(&self, function: &Function, arguments: Vec<Lanes>) -> Result<Vec<Lanes>, String> {
        let mut frame = Frame { function, values: vec![Lanes::new(); function.types.len()] };
        frame.set(&function.parameters, arguments);
        self.run(&mut frame, &function.body)
    }

    fn run(&self, frame: &mut Frame, block: &Block) -> Result<Vec<Lanes>, String> {
        for statement in &block.statements {
            let results = &statement.results;
            let blame = |problem| format!("{problem}: {}", frame.function.headline(statement));
            match &statement.op {
                Op::Pure(pure) => {
                    let ty = frame.function.type_of(results[0]);
                    let lanes = (0..ty.lanes).map(|lane| self.compute(frame, pure, ty, lane));
                    frame.values[results[0].index()] = lanes.collect();
                }
                Op::Load(access) => {
                    let ty = frame.function.type_of(results[0]);
                    frame.values[results[0].index()] =
                        self.load(frame, access, ty).map_err(blame)?;
                }
                Op::Store(access, value) => {
                    self.store(frame, access, *value, false).map_err(blame)?
                }
                Op::Stream(access, value) => {
                    self.store(frame, access, *value, true).map_err(blame)?
                }
                Op::Prefetch(..) | Op::Fence => {}
                crate::gpu_ops!() => {
                    unreachable!("it is for a CPU")
                }
                Op::Call(number, arguments) => {
                    let returned =
                        self.call(&self.kernel.subroutines[*number], frame.get(arguments))?;
                    frame.set(results, returned);
                }
                Op::If { condition, arms, .. } => {
                    let yielded =
                        self.run(frame, &arms[usize::from(frame.lane(*condition, 0) == 0)])?;
                    frame.set(results, yielded);
                }
                Op::Loop { state, initial, test, body } => {
                    frame.set(state, frame.get(initial));
                    while self.run(frame, test)?[0][0] != 0 {
                        let next = self.run(frame, body)?;
                        frame.set(state, next);
                    }
                    frame.set(results, frame.get(state));
                }
            }
        }
        Ok(frame.get(&block.yields))
    }

    fn compute(&self, frame: &Frame, pure: &Pure, ty: Type, lane: usize) -> u64 {
        let at = |value: &Value| frame.lane(*value, lane);
        let type_of = |value: &Value| frame.function.type_of(*value);
        match pure {
            Pure::Constant(bits) => *bits,
            Pure::LaneNumbers => lane as u64,
            Pure::Argument(slot) => match self.bindings[*slot] {
                Binding::Scalar(bits) => bits,
                Binding::Buffer(..) => panic!("slot {slot} was given a buffer"),
            },
            Pure::Unary(op, a) => op.apply(ty.dtype, at(a)),
            Pure::Binary(op, [a, b]) => op.apply(ty.dtype, at(a), at(b)),
            Pure::Compare(op, [a, b]) => op.apply(type_of(a).dtype, at(a), at(b)).into(),
            Pure::Fma([a, b, c]) => primitive::fma(ty.dtype, at(a), at(b), at(c)),
            Pure::Select([condition, a, b]) => at(if at(condition) != 0 { a } else { b }),
            Pure::Convert(a) => primitive::convert(type_of(a).dtype, ty.dtype, at(a)),
            Pure::Hint(a, _) => at(a),
            Pure::Bitcast(a) => {
                let (from, to) = (type_of(a).dtype.size(), ty.dtype.size());
                let byte = |k: usize| frame.lane(*a, k / from).to_le_bytes()[k % from];
                (lane * to..(lane + 1) * to).rfold(0, |bits, k| bits << 8 | u64::from(byte(k)))
            }
            Pure::Splat(a) => frame.lane(*a, 0),
            Pure::Pack(scalars) => frame.lane(scalars[lane], 0),
            Pure::Shuffle(pair, picks) => {
                let (pick, width) = (usize::from(picks[lane]), type_of(&pair[0]).lanes);
                frame.lane(pair[pick / width], pick % width)
            }
            Pure::Any(a) => frame.values[a.index()].iter().any(|&bit| bit != 0).into(),
            Pure::Lookup(table, index) => self.kernel.tables[*table][at(index) as usize],
        }
    }

    fn load(&self, frame: &Frame, access: &Access, ty: Type) -> Result<Lanes, String> {
        let mut lanes = Lanes::from_elem(0, ty.lanes);
        self.for_each_element(frame, access, ty, |lane, _, cells| {
            let bytes: SmallVec<[u8; 8]> = cells.iter().map(Cell::get).collect();
            lanes[lane] = primitive::read(ty.dtype, &bytes);
        })?;
        Ok(lanes)
    }

    fn store(
        &self,
        frame: &Frame,
        access: &Access,
        value: Value,
        aligned: bool,
    ) -> Result<(), String> {
        let (ty, mut first) = (frame.function.type_of(value), None);
        self.for_each_element(frame, access, ty, |lane, start, cells| {
            let mut bytes = [0; 8];
            primitive::write(ty.dtype, frame.lane(value, lane), &mut bytes);
            cells.iter().zip(bytes).for_each(|(cell, byte)| cell.set(byte));
            first.get_or_insert(start);
        })?;
        match first {
            Some(start) if aligned && start % ty.bytes().min(64) != 0 => {
                Err(format!("byte {start} is misaligned"))
            }
            _ => Ok(()),
        }
    }

    /// Calls `visit` with each active lane, and the offset and bytes of its element.
    fn for_each_element(
        &self,
        frame: &Frame,
        access: &Access,
        ty: Type,
        mut visit: impl FnMut(usize, usize, &'a [Cell<u8>]),
    ) -> Result<(), String> {
        let (memory, origin) = match access.place {
            Place::Scratch => (self.scratch, 0),
            Place::Shared(_) => unreachable!("it is for a CPU"),
            Place::Buffer(slot) => match self.bindings[slot] {
                Binding::Buffer(memory, origin) => (memory, origin),
                Binding::Scalar(_) => panic!("slot {slot} was given a scalar"),
            },
        };
        let (indices, size) = (&frame.values[access.index.index()], ty.dtype.size());
        for lane in 0..ty.lanes {
            if access.mask.is_some_and(|mask| frame.lane(mask, lane) == 0) {
                continue;
            }
            let index = indices.get(lane).map_or(indices[0].wrapping_add(lane as u64), |&own| own);
            let start = (index as i64).wrapping_mul(size as i64).wrapping_add(origin);
            let cells = memory.get(start as usize..).and_then(|rest| rest.get(..size));
            let outside = || format!("byte {start} is outside a buffer of {}", memory.len());
            visit(lane, start as usize, cells.ok_or_else(outside)?);
        }
        Ok(())
    }
}
