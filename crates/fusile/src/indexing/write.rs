//! Writes through a key.
//!
//! A mask with the same value everywhere makes a choice at each element, in one kernel. Any other
//! key becomes the numbers of rows of the base, so that a scatter costs only what it writes.

use super::Subscript;
use super::bounds::all_positions;
use super::key::{Indices, KeyArray, Located, Resolved, with_trailing_axes};
use crate::elementwise::cast;
use crate::operand::{Operand, common_dtype};
use crate::view::write::fit_to;
use crate::view::{Lens, Part};
use crate::{Array, DType, IntoOperand, Kind, Result, try_where};
use fusile_ir::program::Combine;
use fusile_ir::{AxisOrder, Elementwise, Routine, Scalar, Shape, element_count};
use fusile_runtime::Lazy;

/// A write whose indices and value have been checked, so that it has only to be recorded.
pub struct Write(Form);

enum Form {
    /// `value` where `mask` is true, or else everywhere. Each has the lens's shape or no axes.
    Choice { lens: Lens, mask: Option<Lazy>, value: Lazy },
    /// `values` has the shape that the key selects, or no axes.
    Scatter { key: Resolved, values: Lazy, combine: Option<Combine> },
}

impl Write {
    /// Sets what `key` selects through `lens`.
    pub fn set(lens: &Lens, key: &[Subscript], value: &Operand) -> Result<Write> {
        let located = Located::new(lens.clone(), key)?;
        match &located.arrays[..] {
            [] => {
                let value = fit_to(located.lens.shape(), lens.dtype(), value)?;
                return Ok(Write(Form::Choice { lens: located.lens, mask: None, value }));
            }
            [KeyArray { axis, array: mask, .. }] if mask.dtype() == DType::Bool => {
                // The value's last axes may match those after the mask's, wherever its own goes.
                let after = located.lens.shape().len() - axis - mask.ndim();
                if value.shape().iter().rev().skip(after).all(|&extent| extent == 1) {
                    let shape = located.lens.shape();
                    let row = fit_to(&shape[shape.len() - after..], lens.dtype(), value)?;
                    return Ok(Write::choice(
                        located.lens,
                        &with_trailing_axes(mask, after),
                        &Array::whole(row),
                    ));
                }
            }
            _ => {}
        }
        let key = located.resolve()?;
        let values = fit_to(&key.shape(), lens.dtype(), value)?;
        Ok(Write(Form::Scatter { key, values, combine: None }))
    }

    /// Sets what `lens` shows to `value` where `mask` is true. Both broadcast to its shape.
    pub fn choice(lens: Lens, mask: &Array, value: &Array) -> Write {
        let [mask, value] = [mask, value].map(|x| x.lens.read_broadcast(&x.base, lens.shape()));
        Write(Form::Choice { mask: Some(mask), value: cast(value, lens.dtype()), lens })
    }

    /// Adds to what `key` selects through `lens`.
    pub fn add(lens: &Lens, key: &[Subscript], value: &Operand) -> Result<Write> {
        let (target, sum) = (lens.dtype(), merged_dtype(lens, value));
        // Signed and unsigned integers wrap alike.
        if sum.kind() > target.kind() && !(sum.is_integer() && target.is_integer()) {
            fail!(
                Type,
                "add_at: cannot add {sum} values to an array of {target}. Cast them with astype."
            );
        }
        // Rounding a wider float first could lose all of a sum that cancels.
        let dtype = if target.kind() >= Kind::Float { sum } else { target };
        Write::merge(lens, key, value, dtype, Combine::Add)
    }

    /// Keeps the greater, or else the lesser, of `value` and what `key` selects through `lens`.
    pub fn extreme(lens: &Lens, key: &[Subscript], value: &Operand, is_max: bool) -> Result<Write> {
        let (target, common) = (lens.dtype(), merged_dtype(lens, value));
        // Rounding keeps the order of floats, but wrapping does not keep that of integers.
        let dtype = match (target.is_float(), common.is_float() || common.is_complex()) {
            (true, _) if !common.is_complex() => target,
            (false, false) => common,
            _ => fail!(Type, "cannot compare {common} values with those of an array of {target}"),
        };
        Write::merge(lens, key, value, dtype, if is_max { Combine::Max } else { Combine::Min })
    }

    fn merge(
        lens: &Lens,
        key: &[Subscript],
        value: &Operand,
        dtype: DType,
        combine: Combine,
    ) -> Result<Write> {
        let key = Located::new(lens.clone(), key)?.resolve()?;
        let dtype = if dtype.is_half() { DType::Float32 } else { dtype };
        let values = fit_to(&key.shape(), dtype, value)?;
        Ok(Write(Form::Scatter { key, values, combine: Some(combine) }))
    }

    /// Makes `base` the version that has been written to.
    pub fn to(self, base: &mut Lazy) -> Result<()> {
        match self.0 {
            Form::Choice { lens, mask: None, value } => lens.write("assign", base, value),
            Form::Choice { lens, mask: Some(mask), value } => {
                let new = Lazy::elementwise(Elementwise::Where, &[&mask, &value, &lens.read(base)]);
                lens.write("assign", base, new)
            }
            Form::Scatter { key, .. } if key.shape().contains(&0) => Ok(()),
            Form::Scatter { mut key, values, combine } => {
                if values.dtype() == base.dtype()
                    && let Some(rows) = Rows::of(&key)?
                {
                    let changed = rows.scatter(base, &key, values, combine)?;
                    crate::device::common("assign", [&changed])?;
                    *base = changed;
                    return Ok(());
                }
                // No strides reach these elements, so they are taken out, changed and put back.
                let part = cast(key.lens.read(base), values.dtype());
                let lens = std::mem::replace(&mut key.lens, Lens::whole(&part));
                let rows = Rows::of(&key)?.expect("a whole array has strides");
                let changed = cast(rows.scatter(&part, &key, values, combine)?, lens.dtype());
                lens.write("assign", base, changed)
            }
        }
    }
}

/// The dtype of arithmetic between `value` and what `lens` shows.
fn merged_dtype(lens: &Lens, value: &Operand) -> DType {
    let zero = Array::splat(Scalar::from_i64(lens.dtype(), 0), &[]);
    common_dtype(&[zero.operand(), value.operand()])
}

/// What a key selects, as rows of its base.
struct Rows {
    /// How many of the base's last axes make up a row. They are the key's last axes too.
    rank: usize,
    /// Their shape is the key's block, and then its other axes.
    numbers: Array,
}

impl Rows {
    fn of(key: &Resolved) -> Result<Option<Rows>> {
        let (view, shape) = (&key.lens.view, key.lens.shape());
        let base_shape = view.base_shape();
        let base_strides = AxisOrder::row_major(base_shape.len()).strides(base_shape);
        let found = view.strides_over(&base_strides);
        let Some((offset, strides)) =
            found.filter(|_| key.lens.part == Part::Whole && !key.lens.broadcast)
        else {
            return Ok(None);
        };
        let is_whole_axis = |&(axis, base_axis): &(usize, usize)| {
            shape[axis] == base_shape[base_axis]
                && (shape[axis] == 1 || strides[axis] == base_strides[base_axis])
        };
        let most =
            key.others().rev().zip((0..base_shape.len()).rev()).take_while(is_whole_axis).count();
        let width = |rank| element_count(&base_shape[base_shape.len() - rank..]) as isize;
        // After a reshape, a line of a row's length may still start in the middle of one.
        let is_aligned = |&rank: &usize| {
            let outer = key.others().rev().skip(rank).chain(key.indices.iter().map(|x| x.axis));
            outer.map(|axis| strides[axis]).chain([offset]).all(|step| step % width(rank) == 0)
        };
        let rank = (1..=most).rfind(is_aligned).unwrap_or(0);
        let width = width(rank);
        let outer: Shape = key.others().take(key.others().count() - rank).collect();

        let mut terms = Vec::new();
        for Indices { axis, positions, may_be_negative } in &key.indices {
            let mut positions = positions.astype(DType::Int64);
            // The routine counts from the end of the base, which is right if the axis is all of it.
            let is_all_rows = shape[*axis] * width as usize == element_count(base_shape);
            if *may_be_negative && !(is_all_rows && strides[*axis] == width) {
                positions = try_where(
                    positions.try_less(0)?,
                    positions.try_add(shape[*axis])?,
                    &positions,
                )?;
            }
            terms.push((with_trailing_axes(&positions, outer.len()), strides[*axis]));
        }
        for (number, &axis) in outer.iter().enumerate() {
            let positions =
                with_trailing_axes(&all_positions(shape[axis]), outer.len() - number - 1);
            terms.push((positions, strides[axis]));
        }
        let mut numbers = (offset != 0).then(|| Array::scalar((offset / width) as i64));
        for (positions, stride) in terms {
            let term =
                if stride == width { positions } else { positions.try_mul(stride / width)? };
            numbers = Some(match numbers {
                Some(sum) => sum.try_add(term)?,
                None => term,
            });
        }
        Ok(Some(Rows { rank, numbers: numbers.unwrap_or_else(|| Array::scalar(0i64)) }))
    }

    fn scatter(
        &self,
        base: &Lazy,
        key: &Resolved,
        values: Lazy,
        combine: Option<Combine>,
    ) -> Result<Lazy> {
        let axes = base.shape().len() - self.rank;
        let values = Array::whole(values);
        let values = if values.ndim() == 0 {
            values.try_broadcast_to(&base.shape()[axes..])?
        } else {
            let block: Shape = (0..key.block.len()).collect();
            let placed: Shape = block.iter().map(|axis| axis + key.place).collect();
            values.try_move_axes(&placed[..], &block[..])?
        };
        Ok(scatter(base, axes, &self.numbers, &values.value(), combine))
    }
}

/// [`Routine::Scatter`], which needs at least one index.
pub fn scatter(
    target: &Lazy,
    axes: usize,
    indices: &Array,
    values: &Lazy,
    combine: Option<Combine>,
) -> Lazy {
    let (routine, indices) =
        (Routine::Scatter { axes: axes as u8, combine }, cast(indices.value(), DType::Int64));
    Lazy::call(routine, target.dtype(), target.shape(), &[target, &indices, values])
}
