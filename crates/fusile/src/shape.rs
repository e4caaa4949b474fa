//! Which shapes are possible, and how they broadcast.

use crate::{DType, Error, ErrorKind, Result};
use fusile_ir::{MAX_RANK, Shape};

/// At this many elements the widest dtype still has an `isize` of bytes, so no cast can overflow.
const MAX_ELEMENTS: usize = isize::MAX as usize / DType::Complex128.size();

#[inline]
pub(crate) fn check_rank(operation: &str, rank: usize) -> Result<()> {
    if rank > MAX_RANK {
        fail!(Shape, "{operation}: an array can have at most {MAX_RANK} axes, not {rank}");
    }
    Ok(())
}

/// Checks that an array can have this shape. Being empty excuses nothing, since a sum over the
/// empty axis would have all the others.
pub fn check_shape(operation: &str, shape: &[usize]) -> Result<()> {
    check_rank(operation, shape.len())?;
    let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent.max(1)));
    if count > MAX_ELEMENTS {
        fail!(Shape, "{operation}: the shape {shape:?} is too large to address");
    }
    Ok(())
}

/// The shape that a user spelt.
pub(crate) fn shape_from(operation: &str, extents: &[isize]) -> Result<Shape> {
    let Ok(shape) = extents.iter().map(|&extent| extent.try_into()).collect::<Result<Shape, _>>()
    else {
        fail!(Shape, "{operation}: the shape {extents:?} has a negative extent");
    };
    check_shape(operation, &shape)?;
    Ok(shape)
}

/// Whether `from` broadcasts to exactly `to`.
#[inline]
pub fn broadcasts_to(from: &[usize], to: &[usize]) -> bool {
    from.len() <= to.len()
        && from.iter().rev().zip(to.iter().rev()).all(|(&from, &to)| from == to || from == 1)
}

/// The shape that all of `shapes` broadcast to.
pub fn broadcast_shapes<'a>(
    operation: &str,
    shapes: impl IntoIterator<Item = &'a [usize]>,
) -> Result<Shape> {
    let mut common = Shape::new();
    for shape in shapes {
        if common.is_empty() {
            common = Shape::from_slice(shape);
        } else if !broadcasts_to(shape, &common) {
            common = broadcast_pair(operation, &common, shape)?;
        }
    }
    Ok(common)
}

fn broadcast_pair(operation: &str, left: &[usize], right: &[usize]) -> Result<Shape> {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut common = Shape::from_slice(long);
    for (back, (extent, &other)) in common.iter_mut().rev().zip(short.iter().rev()).enumerate() {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return Err(mismatch(operation, left, right, back));
        }
    }
    check_shape(operation, &common)?;
    Ok(common)
}

/// Explains that two shapes disagree `back` axes before their last.
fn mismatch(operation: &str, left: &[usize], right: &[usize], back: usize) -> Error {
    let [a, b] = [left, right].map(|shape| shape[shape.len() - 1 - back]);
    let axes = match back {
        0 => "the last axes".into(),
        _ => format!("the axes at -{}", back + 1),
    };
    let (side, long, short) =
        if left.len() < right.len() { ("left", right, left) } else { ("right", left, right) };
    let mut aligned = Shape::from_slice(short);
    aligned.resize(long.len(), 1);
    let remedy = if short.len() == long.len() || !broadcasts_to(&aligned, long) {
        "Counting from the last axis, extents must be equal or 1.".into()
    } else if short.len() == 1 {
        format!("To {operation} one value per row, reshape the {side} operand to {aligned:?}.")
    } else {
        format!("To match the leading axes, reshape the {side} operand to {aligned:?}.")
    };
    let cause = format!("cannot broadcast {left:?} with {right:?}: {axes} are {a} and {b}");
    Error::new(ErrorKind::Shape, format_args!("{operation}: {cause}. {remedy}"))
}
