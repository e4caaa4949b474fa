//! Products that sum over axes. Each comes down to a stack of matrix products, or, where an
//! operand has nothing to reuse, to a sum of elementwise products.

mod einsum;
mod term;

pub use einsum::{einsum, einsum_as, einsum_view, try_einsum};

use crate::arguments::{distinct_axes, resolve_axis};
use crate::elementwise::cast;
use crate::reduce::{accumulator, sum_as};
use crate::shape::{broadcast_shapes, check_rank, check_shape};
use crate::{Array, Axes, DType, Integers, Result};
use fusile_ir::{AxisSet, Format, MAX_RANK, Shape, element_count};
use fusile_runtime::{Lazy, Pane, Reduced};
use term::{Label, Term};

/// A sum this short is written out in its kernel, which beats blocking unless the result is wide.
const SHORT: usize = 8;

/// Products. The operands are promoted as for `*`, and may be any views.
///
/// ```
/// use fusile::{DType, array};
///
/// let (a, v) = (array![[1, 2], [3, 4]], array![1, 1]);
/// assert_eq!(a.matmul(&a.t()), array![[5, 11], [11, 25]]);
/// assert_eq!(a.matmul(&v), array![3, 7]);
/// assert_eq!(a.tensordot(&a, [0, 1], [1, 0]).item::<i32>(), 29);
///
/// let bytes = array![[100i8, 100]];
/// assert_eq!(bytes.matmul_as(&bytes.t(), DType::Int32), array![[20_000]]);
/// ```
impl Array {
    fallible! {
        /// The matrix product over the last two axes; the others broadcast. An operand with one
        /// axis is a row on the left and a column on the right, and that axis is dropped again.
        fn matmul / try_matmul(&self, other: &Array) -> Array = matmul(self, other, None, false);
        /// [`matmul`](Self::matmul), accumulated in and returned as `dtype`, such as `Int32` for
        /// `Int8` operands. Its [`Kind`](crate::Kind) must be no lower than theirs.
        fn matmul_as / try_matmul_as(&self, other: &Array, dtype: DType) -> Array =
            matmul(self, other, Some(dtype), false);
        /// [`matmul`](Self::matmul), where a GPU that has TF32 may round `Float32` operands to its 11
        /// significant bits. Other devices and dtypes lose nothing.
        fn matmul_tf32 / try_matmul_tf32(&self, other: &Array) -> Array =
            matmul(self, other, None, true);
        /// NumPy's `dot`: the sum of products over this array's last axis and the last but one of
        /// `other`, or its only one. With no axes on either side it is `*`.
        fn dot / try_dot(&self, other: &Array) -> Array = dot(self, other);
        /// The inner products of the vectors along `axis`, this array's being conjugated. The other
        /// axes broadcast.
        fn vecdot / try_vecdot(&self, other: &Array, axis: isize) -> Array =
            vecdot(self, other, axis);
        /// The matrix of the products of each element with each of `other`, both in row-major order.
        fn outer / try_outer(&self, other: &Array) -> Array =
            self.try_reshape([self.len(), 1]).and_then(|x| x.try_mul(other.try_reshape(other.len())?));
        /// The sum of products over `axes`, each paired with one of `other_axes`. The result has
        /// the remaining axes of this array, and then those of `other`.
        fn tensordot / try_tensordot(&self, other: &Array, axes: impl Integers, other_axes: impl Integers) -> Array =
            tensordot("tensordot", [self, other], [&axes.list(), &other_axes.list()]);
    }
}

/// `a @ b`, as `dtype` if that is given, and perhaps in TF32 if that is allowed.
pub fn matmul(a: &Array, b: &Array, dtype: Option<DType>, tf32: bool) -> Result<Array> {
    let dtype = result_dtype("matmul", a.dtype().promote(b.dtype()), dtype)?;
    let (left, right) = (a.shape(), b.shape());
    if left.is_empty() || right.is_empty() {
        fail!(Shape, "matmul: cannot multiply {left:?} by {right:?}, as one has no axes. Use *.");
    }
    let (columns, rows) = (left[left.len() - 1], right[right.len().saturating_sub(2)]);
    if columns != rows {
        fail!(
            Shape,
            "matmul: cannot multiply {left:?} by {right:?}: the left has {columns} columns, and \
             the right {rows} rows. These must be equal."
        );
    }
    if let [Some(left), Some(right)] = &[a, b].map(|x| x.lens.window())
        && let Some((left, right)) = a.base.pane(left).zip(b.base.pane(right))
        && let Some(product) = (dtype == a.dtype()).then(|| matmul_at_once(left, right)).flatten()
    {
        return Ok(Array::whole(product.into_value()));
    }
    match (left.len(), right.len()) {
        (_, 1) => sum_of_products(a, b, (-1).into(), dtype),
        (1, _) => sum_of_products(&a.try_expand_dims(1)?, b, (-2).into(), dtype),
        _ => matrices("matmul", [a, b], dtype, tf32),
    }
}

/// `a @ b`, if they are small and computed vectors or matrices that need no cast.
#[inline(always)]
pub fn matmul_at_once(a: Pane, b: Pane) -> Option<Reduced> {
    let (left, right) = (a.shape(), b.shape());
    if a.dtype() != b.dtype() || a.dtype().size() < size_of::<f32>() || left.last() != right.first()
    {
        return None;
    }
    let (shape, axis) = match (left, right) {
        (shape @ [_], [_]) | ([_], shape @ [_, _]) => (shape, 0),
        (shape @ [_, _], [_]) => (shape, 1),
        (&[rows, inner], &[_, columns]) if reuses(rows, inner, columns) => {
            return Lazy::product_at_once([a, b], [rows, columns]).map(Reduced::Array);
        }
        (&[rows, inner], &[_, columns]) => (&[rows, inner, columns][..], 1),
        _ => return None,
    };
    Lazy::contract_at_once([a, b], shape, axis)
}

/// Whether a product of these extents reads its factors often enough to be blocked.
#[inline]
fn reuses(rows: usize, inner: usize, columns: usize) -> bool {
    let narrowest = rows.min(columns);
    narrowest > 1 && inner > SHORT || narrowest > SHORT && inner > 1
}

/// The dtype that was `asked` for, if operands that meet in `common` can be cast to it.
fn result_dtype(operation: &str, common: DType, asked: Option<DType>) -> Result<DType> {
    match asked {
        Some(dtype) if dtype.kind() < common.kind() => fail!(
            Type,
            "{operation}: cannot accumulate {common} operands in {dtype}. Cast them with astype first."
        ),
        _ => Ok(asked.unwrap_or(common)),
    }
}

/// The products of two stacks of matrices whose inner extents agree.
fn matrices(operation: &str, [a, b]: [&Array; 2], dtype: DType, tf32: bool) -> Result<Array> {
    let split = |x: &Array| {
        let (stack, &matrix) = x.shape().split_last_chunk().expect("it has two axes");
        (Shape::from_slice(stack), matrix)
    };
    let ((left, [rows, inner]), (right, [_, columns])) = (split(a), split(b));
    let Ok(stack) = broadcast_shapes(operation, [&left[..], &right]) else {
        let (a, b) = (a.shape(), b.shape());
        fail!(
            Shape,
            "{operation}: cannot multiply {a:?} by {b:?}: the stacks {left:?} and {right:?} do \
             not broadcast."
        );
    };
    crate::device::common(operation, [&a.base, &b.base])?;
    let stacked = |matrix: [usize; 2]| stack.iter().copied().chain(matrix).collect::<Shape>();
    check_shape(operation, &stacked([rows, columns]))?;

    if !reuses(rows, inner, columns) {
        if stack.len() + 3 > MAX_RANK {
            let flat = |x: &Array, [rows, columns]: [usize; 2]| {
                x.try_broadcast_to(&stacked([rows, columns])[..])?.try_reshape([
                    element_count(&stack),
                    rows,
                    columns,
                ])
            };
            let factors = [&flat(a, [rows, inner])?, &flat(b, [inner, columns])?];
            return matrices(operation, factors, dtype, tf32)?
                .try_reshape(&stacked([rows, columns])[..]);
        }
        let (a, b) = (a.try_expand_dims(-1)?, b.try_expand_dims(-3)?);
        return sum_of_products(&a, &b, (-2).into(), dtype);
    }
    let working = match dtype {
        // No processor multiplies bytes, and a count of pairs in floats never wraps back to 0.
        DType::Int8 | DType::UInt8 => DType::Int16,
        DType::Bool => DType::Float32,
        _ => accumulator(dtype),
    };
    // Matrix cores take narrow factors as they are.
    let is_narrow = |own: DType| {
        (own.is_half() || own == DType::Int8) && own.kind() == working.kind() && working.size() <= 4
    };
    let format = match dtype {
        _ if a.dtype() == b.dtype() && is_narrow(a.dtype()) && a.dtype().size() < dtype.size() => {
            Format::Of(a.dtype())
        }
        // Modulo 256, the sign makes no difference.
        DType::UInt8 => Format::Of(DType::Int8),
        DType::Float32 if tf32 => Format::Tf32,
        _ => Format::Of(if is_narrow(dtype) { dtype } else { working }),
    };
    let operand = |x: &Array, matrix| -> Result<Lazy> {
        let x = x.try_broadcast_to(&stacked(matrix)[..])?.value();
        Ok(if x.dtype() == format.dtype() { x } else { cast(cast(x, dtype), format.dtype()) })
    };
    let (a, b) = (operand(a, [rows, inner])?, operand(b, [inner, columns])?);
    let product = Lazy::product(&a, &b, format, working);
    Ok(Array::whole(cast(product, dtype)))
}

/// The sum over `axes` of `a * b`, which broadcast.
fn sum_of_products(a: &Array, b: &Array, axes: Axes, dtype: DType) -> Result<Array> {
    let working = accumulator(dtype);
    let [a, b] = [a, b].map(|x| x.astype(dtype).astype(working));
    Ok(sum_as(&a.try_mul(b)?, axes, working)?.astype(dtype))
}

fn dot(a: &Array, b: &Array) -> Result<Array> {
    match (a.ndim(), b.ndim()) {
        (0, _) | (_, 0) => a.try_mul(b),
        (..=2, ..=2) if a.shape().last() == b.shape().first() => matmul(a, b, None, false),
        (_, 1) => tensordot("dot", [a, b], [&[-1], &[0]]),
        _ => tensordot("dot", [a, b], [&[-1], &[-2]]),
    }
}

fn vecdot(a: &Array, b: &Array, axis: isize) -> Result<Array> {
    let last = |x: &Array| x.try_move_axes(resolve_axis("vecdot", axis, x.ndim())?, -1);
    let (left, right) = (last(a)?, last(b)?);
    let [ours, theirs] = [&left, &right].map(|x| x.shape()[x.ndim() - 1]);
    if ours != theirs {
        let (a, b) = (a.shape(), b.shape());
        fail!(
            Shape,
            "vecdot: along axis {axis}, the vectors of {a:?} have {ours} elements and those of \
             {b:?} have {theirs}. These must be equal."
        );
    }
    broadcast_shapes("vecdot", [left.shape(), right.shape()])?;
    sum_of_products(&left.conj(), &right, (-1).into(), a.dtype().promote(b.dtype()))
}

fn tensordot(operation: &str, [a, b]: [&Array; 2], axes: [&[isize]; 2]) -> Result<Array> {
    let ours = distinct_axes(operation, axes[0], a.ndim())?;
    let theirs = distinct_axes(operation, axes[1], b.ndim())?;
    let (left, right) = (a.shape(), b.shape());
    if !ours.iter().map(|&axis| left[axis]).eq(theirs.iter().map(|&axis| right[axis])) {
        fail!(
            Shape,
            "{operation}: cannot pair the axes {ours:?} of {left:?} with the axes {theirs:?} of \
             {right:?}. Their extents must be equal."
        );
    }
    // Each axis is labelled by its number among those of both operands, or by its partner's.
    let partner = |axis| theirs.iter().position(|&k| k == axis).map(|at| ours[at]);
    let left_labels: Vec<Label> = (0..a.ndim()).collect();
    let right_labels: Vec<Label> =
        (0..b.ndim()).map(|axis| partner(axis).unwrap_or(a.ndim() + axis)).collect();
    let summed = [ours, theirs.clone()].map(AxisSet::from_iter);
    let kept = |per_axis: [&[usize]; 2]| -> Vec<usize> {
        summed[0].omit(per_axis[0]).chain(summed[1].omit(per_axis[1])).collect()
    };
    let (output, shape) = (kept([&left_labels, &right_labels]), kept([left, right]));
    check_rank(operation, shape.len())?;
    let (ours, theirs) = (Term::new(a, &left_labels)?, Term::new(b, &right_labels)?);
    let dtype = a.dtype().promote(b.dtype());
    ours.contract(operation, theirs, &output, dtype)?.arranged(&output)?.try_reshape(shape)
}

/// The `tensordot` over the last `count` axes of `a` and the first `count` of `b`.
pub fn tensordot_adjacent(a: &Array, b: &Array, count: isize) -> Result<Array> {
    if !(0..=a.ndim().min(b.ndim()) as isize).contains(&count) {
        let (a, b) = (a.shape(), b.shape());
        fail!(Value, "tensordot: cannot sum over {count} axes of {a:?} and {b:?}");
    }
    a.try_tensordot(b, Vec::from_iter(-count..0), Vec::from_iter(0..count))
}
