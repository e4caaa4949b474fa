//! Computes tiny work as it is recorded, one element at a time.
//!
//! Planning and launching a kernel costs microseconds, and compiling one milliseconds, so a
//! recurrence over single elements must do neither. The arithmetic here is the compiler's own
//! expansions, run directly, so the bits are the ones that a kernel would give.

mod arithmetic;
mod element;
mod flat;
mod rows;
mod write;

pub use element::{compute_element, position};
pub use rows::{A_LOOP, Row, SHORT_ROW, compute_rows};
pub use write::{assign, is_tiny_write};

use crate::lazy::node::{Data, Dense, Op};
use crate::testing::{Immediate, options};
use crate::{Lazy, Memory, routines};
use fusile_compiler::{SHORT, ScalarFold, maths};
use fusile_ir::{AxisOrder, AxisSet, DType, Elementwise, Kind, Reduction, Scalar, Shape, Strides};
use fusile_ir::{Pick, Routine, element_count, for_each_index};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::Arc;

/// The most elements that are worth computing without a kernel.
pub const TINY: usize = 16;

fn is_tiny(elements: usize) -> bool {
    match options().immediate {
        Immediate::Never => false,
        Immediate::Tiny => elements <= TINY,
        Immediate::Always => true,
    }
}

/// The elements of an array that the host has.
enum Source<'a> {
    Scalar(Scalar),
    Dense { dtype: DType, bytes: &'a [u8], strides: Strides },
}

impl<'a> Source<'a> {
    fn of(array: &'a Lazy) -> Option<Source<'a>> {
        Some(match array.0.data.get()? {
            Data::Scalar(value) => Source::Scalar(*value),
            Data::Remote(..) => return None,
            Data::Dense(Dense { memory, order }) => {
                let strides = order.strides(array.shape());
                Source::Dense { dtype: array.dtype(), bytes: memory.bytes(), strides }
            }
        })
    }

    fn dtype(&self) -> DType {
        match self {
            Source::Scalar(value) => value.dtype(),
            Source::Dense { dtype, .. } => *dtype,
        }
    }

    fn read(&self, offset: impl FnOnce(&[isize]) -> usize) -> Scalar {
        match self {
            Source::Scalar(value) => *value,
            Source::Dense { dtype, bytes, strides } => {
                Scalar::read(*dtype, &bytes[offset(strides) * dtype.size()..])
            }
        }
    }

    fn at(&self, index: &[usize]) -> Scalar {
        self.read(|strides| index.iter().zip(strides).map(|(&at, &by)| at * by as usize).sum())
    }
}

/// The result of `op`, if it is empty, or is tiny and has computed operands.
pub fn compute(dtype: DType, shape: &[usize], op: &Op, operands: &[&Lazy]) -> Option<Data> {
    if shape.contains(&0) {
        return tabulate(dtype, shape, |_| unreachable!("there are no elements"));
    }
    if !is_tiny(element_count(shape)) {
        return None;
    }
    if let Op::Elementwise(op) = *op
        && !shape.is_empty()
        && let Some(data) = flat::compute(op, dtype, shape, operands)
    {
        return Some(data);
    }
    let sources: SmallVec<[Source; 3]> =
        operands.iter().map(|x| Source::of(x)).collect::<Option<_>>()?;
    match op {
        Op::Iota => tabulate(dtype, shape, |index| Scalar::from_i64(dtype, index[0] as i64)),
        Op::Elementwise(op) => tabulate(dtype, shape, |index| {
            let elements: SmallVec<[Scalar; 3]> = sources.iter().map(|x| x.at(index)).collect();
            maths::evaluate(*op, &elements)
        }),
        Op::View(view) => tabulate(dtype, shape, |index| {
            sources[0].read(|strides| view.offset_of(strides, index))
        }),
        Op::Reduce(op, axes) => {
            let whole = operands[0];
            let exact = op.finds_position() || dtype.kind() < Kind::Float;
            let in_order = whole.size() / element_count(shape) <= SHORT as usize;
            let same_bits = exact || in_order || options().immediate == Immediate::Always;
            if !is_tiny(whole.size()) || !same_bits {
                return None;
            }
            tabulate(dtype, shape, |kept| fold(*op, *axes, &sources[0], whole.shape(), kept))
        }
        Op::Scan(op, axis) => {
            let in_order = dtype.kind() < Kind::Float || shape[*axis] <= SHORT as usize;
            let same_bits = in_order || options().immediate == Immediate::Always;
            same_bits.then(|| scan(*op, *axis, &sources[0], shape))?
        }
        // A kernel fuses its multiplications with its additions, so this serves only as a reference.
        Op::Product(_) if options().immediate == Immediate::Always => {
            let inner = operands[0].shape()[shape.len() - 1];
            tabulate(dtype, shape, |index| {
                inner_product([&sources[0], &sources[1]], dtype, inner, index)
            })
        }
        Op::Product(_) => None,
        Op::Concat(axis) => tabulate(dtype, shape, |index| {
            let (mut index, mut part) = (Shape::from_slice(index), 0);
            while let Some(beyond) = index[*axis].checked_sub(operands[part].shape()[*axis]) {
                (index[*axis], part) = (beyond, part + 1);
            }
            sources[part].at(&index)
        }),
        Op::Update(view) => {
            let mut data = tabulate(dtype, shape, |index| sources[0].at(index))?;
            write::write(&mut data, view, &sources[1]).then_some(data)
        }
        Op::Gather(picks) => tabulate(dtype, shape, |index| {
            let mut indices = sources[1..].iter().map(|x| x.at(index).parts()[0]);
            let position = |(pick, &extent): (&Pick, &usize)| match *pick {
                Pick::Along(axis) => index[usize::from(axis)],
                Pick::Indexed => {
                    let named = indices.next().expect("an operand for each") as usize;
                    named.min(named.wrapping_add(extent)).min(extent - 1)
                }
            };
            sources[0].at(&picks.iter().zip(operands[0].shape()).map(position).collect::<Shape>())
        }),
        Op::Call(routine) if operands.iter().all(|operand| is_tiny(operand.size())) => {
            call(routine, dtype, shape, operands, &sources)
        }
        Op::Call(_) => None,
    }
}

fn call(
    routine: &Routine,
    dtype: DType,
    shape: &[usize],
    operands: &[&Lazy],
    sources: &[Source],
) -> Option<Data> {
    let copy = |(x, source): (&&Lazy, &Source)| row_major(x.dtype(), x.shape(), |at| source.at(at));
    let copies: Vec<Memory> = operands.iter().zip(sources).map(copy).collect::<Option<_>>()?;
    let operands: Vec<routines::Operand> = (operands.iter().zip(&copies))
        .map(|(x, copy)| routines::Operand {
            dtype: x.dtype(),
            shape: x.shape().into(),
            bytes: copy.bytes(),
        })
        .collect();
    let mut memory = Memory::new(element_count(shape) * dtype.size()).ok()?;
    let bytes = memory.bytes_mut();
    routines::run_on(
        1,
        routine,
        &operands,
        routines::Output { dtype, shape: shape.into(), bytes, holds_first: false },
    )
    .ok()?;
    Some(Data::of(dtype, Arc::new(memory), AxisOrder::row_major(shape.len())))
}

fn tabulate(
    dtype: DType,
    shape: &[usize],
    mut element: impl FnMut(&[usize]) -> Scalar,
) -> Option<Data> {
    if shape.is_empty() {
        return Some(Data::Scalar(element(&[])));
    }
    let memory = Arc::new(row_major(dtype, shape, element)?);
    Some(Data::Dense(Dense { memory, order: AxisOrder::row_major(shape.len()) }))
}

fn row_major(
    dtype: DType,
    shape: &[usize],
    mut element: impl FnMut(&[usize]) -> Scalar,
) -> Option<Memory> {
    let mut memory = Memory::new(element_count(shape).checked_mul(dtype.size())?).ok()?;
    let mut slots = memory.bytes_mut().chunks_exact_mut(dtype.size());
    for_each_index(shape, |index| element(index).write(slots.next().expect("a slot for each")));
    Some(memory)
}

/// Folds the elements of `source` whose other axes are at `kept`.
fn fold(op: Reduction, axes: AxisSet, source: &Source, shape: &[usize], kept: &[usize]) -> Scalar {
    let folded: Shape = axes.iter().map(|axis| shape[axis]).collect();
    let mut fold = ScalarFold::new(op);
    for_each_index(&folded, |along| {
        let (mut along, mut kept) = (along.iter(), kept.iter());
        let next = |axis| if axes.contains(axis) { along.next() } else { kept.next() };
        fold.push(source.at(&(0..shape.len()).filter_map(next).copied().collect::<Shape>()));
    });
    fold.total()
}

/// The element at `index` of the matrix product of `factors`.
fn inner_product(factors: [&Source; 2], dtype: DType, len: usize, index: &[usize]) -> Scalar {
    (0..len).fold(Scalar::from_i64(dtype, 0), |sum, along| {
        let elements = [0, 1].map(|side| {
            let mut at = Shape::from_slice(index);
            at[index.len() - 1 - side] = along;
            maths::evaluate(Elementwise::Cast(dtype), &[factors[side].at(&at)])
        });
        maths::evaluate(Elementwise::Add, &[sum, maths::evaluate(Elementwise::Multiply, &elements)])
    })
}

fn scan(op: Reduction, axis: usize, source: &Source, shape: &[usize]) -> Option<Data> {
    // One for each line that is under way, the next to be continued first.
    let mut totals = VecDeque::new();
    tabulate(source.dtype(), shape, |index| {
        let begun = (index[axis] > 0).then(|| totals.pop_front().expect("it was begun"));
        let mut fold = begun.unwrap_or_else(|| ScalarFold::new(op));
        fold.push(source.at(index));
        let prefix = fold.prefix();
        totals.extend((index[axis] + 1 < shape[axis]).then_some(fold));
        prefix
    })
}
