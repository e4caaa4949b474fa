//! Elementwise operations: operands are promoted and broadcast, and the function is recorded.
//!
//! `fusile_ir::elementwise_table` lists the functions, with the dtypes that each takes.

mod compare;
mod composed;
mod expression;
mod floats;
mod function;
mod methods;
mod operators;
mod plain;
mod prepared;
mod rewrite;
mod weak;

pub use weak::require_fit;

pub(crate) use floats::by_parts;
pub use function::Function;
pub use methods::{try_where, where_};
pub use plain::{Held, Known, Plain};
pub(crate) use prepared::Prepared;

use crate::operand::{Operand, common_dtype};
use crate::shape::broadcast_shapes;
use crate::{Array, DType, Device, IntoOperand, Number, Result};
use fusile_ir::Elementwise::{self, Cast, Maximum, Minimum};
use fusile_ir::Scalar;
use fusile_ir::elementwise::Trivial;
use fusile_runtime::Lazy;
use smallvec::SmallVec;

/// `function` of `operands`, of which there are as many as it takes.
pub fn apply(function: Function, operands: &[Operand]) -> Result<Array> {
    let row = function.row();
    let (name, rules) = (row.name, &row.rules);
    if operands.len() != row.operands.len() {
        fail!(Type, "{name}: takes {} operands, not {}", row.operands.len(), operands.len());
    }
    if let Some(result) = function.of_operands(operands) {
        return Ok(Array::whole(result));
    }
    if let Some(strong) = weak::resolved(Some(function), operands)? {
        return apply(function, &strong);
    }
    let shape = &broadcast_shapes(name, operands.iter().map(Operand::shape))?;
    let dtype = function::operand_dtype(row, operands)?;
    let (device, call) = (device_of(name, operands)?, Call { name, operands, dtype, shape });
    let result = match rules.trivial.filter(|_| !rules.accepts.contains(dtype)) {
        None => composed::record(function, &call)?,
        Some(Trivial::Itself) => call.promoted(0)?,
        Some(Trivial::Constant(value)) => constant(rules.output.of(dtype), value, shape),
    };
    // It may be a constant, which no operand has given a device.
    let result = result.adopted_by(device);
    crate::device::common(name, [&result])?;
    Ok(Array::whole(result))
}

/// The operands of the function `name`, which promote to `dtype` and broadcast to `shape`.
struct Call<'a> {
    name: &'a str,
    operands: &'a [Operand<'a>],
    dtype: DType,
    shape: &'a [usize],
}

impl Call<'_> {
    /// The operand at `position`, in the dtype that the function computes in.
    #[inline]
    fn promoted(&self, position: usize) -> Result<Lazy> {
        self.load(position, self.dtype)
    }

    /// `op` of the operands at `positions`, each [promoted](Self::promoted).
    #[inline]
    fn record<const N: usize>(&self, op: Elementwise, positions: [usize; N]) -> Result<Lazy> {
        let mut parts = SmallVec::<[Prepared; 2]>::new();
        for position in positions {
            parts.push(match &self.operands[position] {
                Operand::Array(array) => Prepared::of(array, self.dtype, self.shape),
                Operand::Weak(number) => Prepared::Scalar(number.to_scalar(self.name, self.dtype)?),
            });
        }
        Ok(Lazy::apply(op, &std::array::from_fn::<_, N, _>(|at| parts[at].input())))
    }

    #[inline]
    fn load(&self, position: usize, dtype: DType) -> Result<Lazy> {
        load(self.name, &self.operands[position], dtype, self.shape)
    }
}

#[inline]
fn device_of(operation: &str, operands: &[Operand]) -> Result<Option<Device>> {
    let arrays = operands.iter().filter_map(|operand| match operand {
        Operand::Array(array) => Some(&array.base),
        Operand::Weak(_) => None,
    });
    crate::device::common(operation, arrays)
}

/// `operand` as `dtype`, broadcast to `shape` unless it has no axes.
fn load(operation: &str, operand: &Operand, dtype: DType, shape: &[usize]) -> Result<Lazy> {
    Ok(match operand {
        Operand::Array(array) => cast(array.lens.read_broadcast(&array.base, shape), dtype),
        Operand::Weak(number) => Lazy::scalar(number.to_scalar(operation, dtype)?),
    })
}

#[inline]
pub(crate) fn cast(value: Lazy, dtype: DType) -> Lazy {
    if value.dtype() == dtype { value } else { Lazy::elementwise(Cast(dtype), &[&value]) }
}

fn binary(op: Elementwise, a: &Lazy, b: &Lazy) -> Lazy {
    Lazy::elementwise(op, &[a, b])
}

fn constant(dtype: DType, value: i64, shape: &[usize]) -> Lazy {
    Array::splat(Scalar::from_i64(dtype, value), shape).base
}

/// `x` limited to whichever bounds are given.
pub fn clip(x: &Array, min: Option<Operand>, max: Option<Operand>) -> Result<Array> {
    // An integer bound beyond the dtype's range on its own side limits nothing.
    let limits = |bound: &Operand, side: i128| match bound.weak() {
        Some(number @ (Number::Integer(_) | Number::Huge(_))) if x.dtype().is_integer() => {
            number.fits(x.dtype()) || number.truncated().signum() != side
        }
        _ => true,
    };
    let bounds = [(Maximum, min, -1), (Minimum, max, 1)].map(|(op, bound, side)| {
        bound.filter(|bound| limits(bound, side)).map(|bound| (op, bound))
    });
    let bounds = bounds.iter().flatten();
    let operands: Vec<_> =
        bounds.clone().map(|(_, bound)| bound.operand()).chain([x.operand()]).collect();
    let shape = broadcast_shapes("clip", operands.iter().rev().map(Operand::shape))?;
    device_of("clip", &operands)?;
    let dtype = common_dtype(weak::resolved(None, &operands)?.as_ref().unwrap_or(&operands));
    let mut result = load("clip", &x.operand(), dtype, &shape)?;
    for (op, bound) in bounds {
        result = binary(*op, &result, &load("clip", bound, dtype, &shape)?);
    }
    Ok(Array::whole(result))
}
