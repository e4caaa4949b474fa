//! The plainest evaluator: one operation at a time, one element at a time.
//!
//! Its arithmetic is the compiler's own expansions, run directly. It does the tiny work that the
//! interpreter cannot, and the tests compare that and fused kernels with it.

use super::source::Source;
use super::{allocate, row_major};
use crate::Memory;
use crate::node::{Data, Op};
use fusile_compiler::{SHORT, ScalarFold};
use fusile_ir::for_each_index;
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Kind, Pick, Reduction, Scalar, Shape, View,
};
use fusile_maths as maths;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// Whether [`compute`] gives the bits that a kernel would. A kernel regroups long sums of floats, and
/// fuses a product's multiplications with its additions.
pub fn matches_kernels(op: &Op, sources: &[Source]) -> bool {
    let is_in_order =
        |terms: usize| sources[0].dtype.kind() < Kind::Float || terms <= SHORT as usize;
    match *op {
        Op::Reduce(op, axes) => {
            op.finds_position() || is_in_order(axes.iter().map(|x| sources[0].shape[x]).product())
        }
        Op::Scan(_, axis) => is_in_order(sources[0].shape[axis]),
        Op::Product(_) => false,
        _ => true,
    }
}

/// The result of `op`, unless there is no memory for it.
pub fn compute(op: &Op, dtype: DType, shape: &[usize], sources: &[Source]) -> Option<Data> {
    match op {
        Op::Iota => tabulate(dtype, shape, |index| Scalar::from_i64(dtype, index[0] as i64)),
        Op::Elementwise(op) => tabulate(dtype, shape, |index| {
            let elements: SmallVec<[Scalar; 3]> = sources.iter().map(|x| x.at(index)).collect();
            maths::evaluate(*op, &elements)
        }),
        Op::Reduce(op, axes) => {
            tabulate(dtype, shape, |kept| fold(*op, *axes, &sources[0], sources[0].shape, kept))
        }
        Op::Scan(op, axis) => scan(*op, *axis, &sources[0], shape),
        Op::Product(_) => {
            let inner = sources[0].shape[shape.len() - 1];
            tabulate(dtype, shape, |index| {
                inner_product([&sources[0], &sources[1]], dtype, inner, index)
            })
        }
        Op::Concat(axis) => tabulate(dtype, shape, |index| {
            let (mut index, mut part) = (Shape::from_slice(index), 0);
            while let Some(beyond) = index[*axis].checked_sub(sources[part].shape[*axis]) {
                (index[*axis], part) = (beyond, part + 1);
            }
            sources[part].at(&index)
        }),
        Op::Update(view) => {
            let mut memory = row_major_copy(&sources[0])?;
            let strides = AxisOrder::row_major(shape.len()).strides(shape);
            write(memory.bytes_mut(), &strides, view, &sources[1]);
            Some(row_major(dtype, shape, memory))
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
            sources[0].at(&picks.iter().zip(sources[0].shape).map(position).collect::<Shape>())
        }),
        Op::View(_) | Op::Call(_) | Op::Result | Op::Deferred(_) => None,
    }
}

/// The elements of `source`, as an array of their own.
pub fn copy(source: &Source) -> Option<Data> {
    Some(row_major(source.dtype, source.shape, row_major_copy(source)?))
}

pub fn row_major_copy(source: &Source) -> Option<Memory> {
    fill(source.dtype, source.shape, |index| source.at(index))
}

/// Writes `value` through `view` of the buffer `target`, which has these `strides`.
pub fn write(target: &mut [u8], strides: &[isize], view: &View, value: &Source) {
    for_each_index(view.shape(), |index| {
        value.at(index).write(&mut target[view.offset_of(strides, index) * value.dtype.size()..]);
    });
}

fn tabulate(
    dtype: DType,
    shape: &[usize],
    mut element: impl FnMut(&[usize]) -> Scalar,
) -> Option<Data> {
    if shape.is_empty() {
        return Some(Data::Scalar(element(&[])));
    }
    Some(row_major(dtype, shape, fill(dtype, shape, element)?))
}

fn fill(
    dtype: DType,
    shape: &[usize],
    mut element: impl FnMut(&[usize]) -> Scalar,
) -> Option<Memory> {
    let mut memory = allocate(dtype, shape)?;
    let mut slots = memory.bytes_mut().chunks_exact_mut(dtype.size());
    for_each_index(shape, |index| element(index).write(slots.next().expect("a slot for each")));
    Some(memory)
}

/// Folds the elements of `source` whose other axes are at `kept`.
fn fold(op: Reduction, axes: AxisSet, source: &Source, shape: &[usize], kept: &[usize]) -> Scalar {
    let (folded, mut fold) =
        (axes.iter().map(|axis| shape[axis]).collect::<Shape>(), ScalarFold::new(op));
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
    tabulate(source.dtype, shape, |index| {
        let begun = (index[axis] > 0).then(|| totals.pop_front().expect("it was begun"));
        let mut fold = begun.unwrap_or_else(|| ScalarFold::new(op));
        fold.push(source.at(index));
        let prefix = fold.prefix();
        totals.extend((index[axis] + 1 < shape[axis]).then_some(fold));
        prefix
    })
}
