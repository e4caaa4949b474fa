//! Each operation at once, in the interpreter. One that gives nothing cannot be done here, or has no memory.
//!
//! A result follows its operands' layout, as it would in a kernel, since the order of later sums depends on that.

use super::lines;
use super::source::Source;
use crate::interpret::{self, Expression, Folding, Scanning, Sharing, Strided};
use crate::node::{Data, Dense};
use crate::{Error, Memory};
use fusile_compiler::{Layout, Orders};
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Pick, Reduction, Scalar, Shape, View, element_count,
};
use smallvec::SmallVec;

/// The array of `shape` that `fill` writes, in `order`.
///
/// # Safety
/// If `fill` succeeds it has written every element.
#[inline(always)]
unsafe fn produce(
    dtype: DType,
    shape: &[usize],
    order: AxisOrder,
    fill: impl FnOnce(&Strided, &AxisOrder) -> Result<(), Error>,
) -> Option<Data> {
    let mut element = [0u64; 2];
    let memory = match shape {
        [] => None,
        // SAFETY: as the caller promises.
        _ => Some(unsafe { Memory::for_result(element_count(shape) * dtype.size()) }.ok()?),
    };
    let start =
        memory.as_ref().map_or(element.as_mut_ptr().cast(), |memory| memory.raw().as_ptr().cast());
    fill(&Strided::dense(dtype, start, shape, &order), &order).ok()?;
    Some(match memory {
        Some(memory) => Data::Dense(Dense { memory, order }),
        None => Data::Scalar(Scalar::read(dtype, bytemuck::bytes_of(&element))),
    })
}

#[inline(always)]
fn is_row_major((array, shape): (&Strided, &[usize])) -> bool {
    let moving =
        array.strides.iter().zip(shape).filter(|&(&stride, &extent)| stride != 0 && extent > 1);
    moving.is_sorted_by(|a, b| a.0.abs() >= b.0.abs())
}

/// The order that most of the data in `arrays` has. Each has the shape that is given with it, or no axes.
#[inline(always)]
fn follow<'a>(
    rank: usize,
    arrays: impl Iterator<Item = (&'a Strided, &'a [usize])> + Clone,
) -> AxisOrder {
    if rank < 2 || arrays.clone().all(is_row_major) {
        return AxisOrder::row_major(rank);
    }
    let layouts: SmallVec<[Layout; 3]> =
        arrays.map(|(array, shape)| Layout::strided(shape, &array.strides)).collect();
    Layout::vote(rank, layouts.iter()).order()
}

/// The order of what is left when `axes` are folded away.
#[inline]
fn without(order: &AxisOrder, axes: AxisSet, rank: usize) -> AxisOrder {
    if rank < 2 || order.is_row_major() {
        return AxisOrder::row_major(rank);
    }
    let renumber = |axis: usize| (0..axis).filter(|&before| !axes.contains(before)).count();
    order.iter().filter(|&axis| !axes.contains(axis)).map(renumber).collect()
}

/// Copies `from` to `to`, which have `shape` and do not overlap.
#[inline]
unsafe fn transfer(
    from: &Strided,
    to: &Strided,
    shape: &[usize],
    order: &AxisOrder,
) -> Result<(), Error> {
    // SAFETY: as the caller promises.
    unsafe {
        if from.dtype != DType::Bool && interpret::copy_block(from, to, shape, order) {
            return Ok(());
        }
        let mut expression = Expression::over(shape, order);
        expression.load(from);
        expression.store(to, false, &mut Sharing::Alone)
    }
}

/// `op` of `sources`, which broadcast to `shape`. All but a condition are first cast to `dtype`.
#[inline(always)]
pub fn map(op: Elementwise, dtype: DType, shape: &[usize], sources: &[Source]) -> Option<Data> {
    if shape.is_empty() {
        let elements: SmallVec<[Scalar; 3]> = sources.iter().map(|source| source.at(&[])).collect();
        return fusile_loops::evaluate(op, &elements).map(Data::Scalar);
    }
    lines::map(op, dtype, shape, sources).or_else(|| map_strided(op, dtype, shape, sources))
}

#[inline(never)]
pub fn map_strided(
    op: Elementwise,
    dtype: DType,
    shape: &[usize],
    sources: &[Source],
) -> Option<Data> {
    let needs_cast = |at: usize| sources[at].dtype != dtype && (op, at) != (Elementwise::Where, 0);
    let mut arrays = SmallVec::<[Strided; 3]>::new();
    for (at, source) in sources.iter().enumerate() {
        arrays.push(source.strided()?);
        arrays[at].broadcast(source.shape, shape.len());
    }
    // SAFETY: the sources outlive this, and now have the result's shape or no axes.
    unsafe {
        produce(
            op.result(dtype),
            shape,
            follow(shape.len(), arrays.iter().map(|x| (x, shape))),
            |result, order| {
                let (mut expression, mut operands) =
                    (Expression::over(shape, order), [Default::default(); 3]);
                for (at, array) in arrays.iter().enumerate() {
                    operands[at] = expression.load(array);
                    if needs_cast(at) {
                        operands[at] = expression.apply(Elementwise::Cast(dtype), &[operands[at]]);
                    }
                }
                expression.apply(op, &operands[..arrays.len()]);
                expression.store(result, false, &mut Sharing::Alone)
            },
        )
    }
}

pub fn iota(len: usize) -> Option<Data> {
    let mut memory = Memory::new(len * size_of::<i64>()).ok()?;
    bytemuck::cast_slice_mut(memory.bytes_mut())
        .iter_mut()
        .zip(0i64..)
        .for_each(|(slot, number)| *slot = number);
    Some(super::row_major(DType::Int64, &[len], memory))
}

#[inline]
pub fn copy(array: &Strided, shape: &[usize]) -> Option<Data> {
    let order = follow(shape.len(), std::iter::once((array, shape)));
    // SAFETY: the array is a source's, and has that shape.
    unsafe {
        produce(array.dtype, shape, order, |result, order| transfer(array, result, shape, order))
    }
}

pub fn row_major_copy(source: &Source) -> Option<Memory> {
    let (Source { dtype, shape, .. }, order) = (*source, AxisOrder::row_major(source.shape.len()));
    let memory = super::allocate(dtype, shape).filter(|memory| !memory.bytes().is_empty())?;
    let target = Strided::dense(dtype, memory.raw().as_ptr().cast(), shape, &order);
    // SAFETY: both have that shape.
    unsafe { transfer(&source.strided()?, &target, shape, &order) }.ok().map(|()| memory)
}

#[inline]
pub fn fold(
    op: Reduction,
    axes: AxisSet,
    source: &Source,
    shape: &[usize],
    orders: Orders,
) -> Option<Data> {
    let array = source.strided().filter(|_| Folding::exists(op, source.dtype))?;
    let order = follow(source.shape.len(), std::iter::once((&array, source.shape)));
    // SAFETY: the source outlives this, and the result has the order that the fold is told.
    unsafe {
        produce(
            op.result(source.dtype),
            shape,
            without(&order, axes, shape.len()),
            |result, own| {
                let (folding, mut operand) = Folding::new(
                    (op, source.dtype),
                    (source.shape, axes),
                    [&order, own],
                    None,
                    orders,
                );
                operand.load(&array);
                folding.run(&mut operand, result, &mut Sharing::Alone)
            },
        )
    }
}

#[inline]
pub fn contract(
    [a, b]: [&Source; 2],
    shape: &[usize],
    axis: usize,
    orders: Orders,
) -> Option<(Shape, Data)> {
    let (dtype, axes, mut factors) =
        (a.dtype, AxisSet::from_iter([axis]), [a.strided()?, b.strided()?]);
    if shape.len() > 1 {
        factors[0].strides.resize(shape.len(), 0);
        factors[1].strides.resize(b.shape.len(), 0);
        (b.shape.len()..shape.len()).for_each(|_| factors[1].strides.insert(0, 0));
    }
    let (order, kept) = (
        follow(shape.len(), factors.iter().map(|x| (x, shape))),
        axes.omit(shape).collect::<Shape>(),
    );
    // SAFETY: as for a fold.
    let data = unsafe {
        produce(dtype, &kept, without(&order, axes, kept.len()), |result, own| {
            let (folding, mut operand) =
                Folding::new((Reduction::Sum, dtype), (shape, axes), [&order, own], None, orders);
            let factors = [operand.load(&factors[0]), operand.load(&factors[1])];
            operand.apply(Elementwise::Multiply, &factors);
            folding.run(&mut operand, result, &mut Sharing::Alone)
        })
    };
    Some((kept, data?))
}

pub fn scan(op: Reduction, axis: usize, source: &Source, orders: Orders) -> Option<Data> {
    let (Source { dtype, shape, .. }, array) = (*source, source.strided()?);
    let order = follow(shape.len(), std::iter::once((&array, shape)));
    let scanning = Scanning::new((op, dtype), (shape, axis), &order, orders)?;
    // SAFETY: the result has the source's shape, and the order that the scan was told.
    unsafe {
        produce(dtype, shape, order, |result, order| {
            transfer(&array, result, shape, order)?;
            scanning.run(result, &mut Sharing::Alone)
        })
    }
}

pub fn product(dtype: DType, shape: &[usize], factors: &[Source], orders: Orders) -> Option<Data> {
    let ([a, b], len) =
        ([factors[0].strided()?, factors[1].strided()?], factors[0].shape[shape.len() - 1]);
    let multiply = |result: &Strided, _: &AxisOrder| {
        // SAFETY: the factors outlive this, and have the result's stack and dtype.
        unsafe { interpret::multiply([&a, &b], (shape, len), result, orders, &mut Sharing::Alone) }
    };
    let order = (a.dtype == dtype).then(|| AxisOrder::row_major(shape.len()))?;
    // SAFETY: a product writes every element.
    unsafe { produce(dtype, shape, order, multiply) }
}

pub fn concat(axis: usize, shape: &[usize], parts: &[Source]) -> Option<Data> {
    let arrays: SmallVec<[Strided; 4]> =
        parts.iter().map(Source::strided).collect::<Option<_>>()?;
    let placed = arrays.iter().zip(parts).map(|(array, part)| (array, part.shape));
    // SAFETY: the parts outlive this, and together cover the result.
    unsafe {
        produce(parts[0].dtype, shape, follow(shape.len(), placed.clone()), |result, order| {
            let mut start = 0;
            for (array, shape) in placed {
                transfer(array, &result.moved(axis, start), shape, order)?;
                start += shape[axis];
            }
            Ok(())
        })
    }
}

pub fn update(view: &View, base: &Source, value: &Source) -> Option<Data> {
    let mut data = copy(&base.strided()?, base.shape)?;
    write(data.writable()?, view, value).map(|()| data)
}

/// Writes `value`, broadcast, through `view` of the buffer `target`, which lies in `order`.
#[inline]
pub fn write((target, order): lines::Target, view: &View, value: &Source) -> Option<()> {
    if lines::write((target, order), view, value).is_some() {
        return Some(());
    }
    let target = Strided::through(view, (target, order), value.dtype)?;
    let (order, mut elements) =
        (follow(target.strides.len(), std::iter::once((&target, view.shape()))), value.strided()?);
    elements.broadcast(value.shape, target.strides.len());
    // SAFETY: the view lies within the buffer, which is borrowed exclusively, and the value now has its shape or no axes.
    unsafe { transfer(&elements, &target, view.shape(), &order) }.ok()
}

pub fn gather(picks: &[Pick], shape: &[usize], sources: &[Source]) -> Option<Data> {
    let arrays: SmallVec<[Strided; 3]> =
        sources.iter().map(Source::strided).collect::<Option<_>>()?;
    let voters = if picks.iter().all(|&pick| pick == Pick::Indexed) { &arrays[1..] } else { &[] };
    // SAFETY: the sources outlive this, and the indices have the result's shape or no axes.
    unsafe {
        produce(
            sources[0].dtype,
            shape,
            follow(shape.len(), voters.iter().map(|x| (x, shape))),
            |result, order| {
                let source = (&arrays[0], sources[0].shape);
                interpret::gather(
                    source,
                    (picks, &arrays[1..]),
                    (result, shape, order),
                    &mut Sharing::Alone,
                )
            },
        )
    }
}
