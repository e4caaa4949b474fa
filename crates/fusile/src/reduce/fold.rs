//! The folds that the table of reductions is written in.
//!
//! A mask, and the skipping of NaN, are one mechanism: an element that takes no part is replaced by
//! the fold's identity, and is left out of the count.

use super::{Across, accumulator, keep};
use crate::elementwise::{Prepared, cast};
use crate::operand::common_dtype;
use crate::{Array, DType, IntoOperand, Kind, Result, try_where};
use fusile_ir::{AxisSet, Elementwise, Reduction, Scalar, Shape};
use fusile_runtime::Lazy;

/// A reduction whose arguments have been checked.
pub struct Fold<'a> {
    name: &'a str,
    axes: AxisSet,
    /// Which elements take part, if not all. It has the operand's rank, and broadcasts to it.
    mask: Option<Array>,
    /// Whether the mask leaves out NaNs, which the operand's dtype can hold.
    skips_nan: bool,
    options: &'a Across,
}

impl<'a> Fold<'a> {
    /// Of `x` over `axes`, where `mask` is true. These two stand in for those of `options`.
    pub fn new(
        name: &'a str,
        x: &Array,
        axes: AxisSet,
        mut mask: Option<Array>,
        options: &'a Across,
    ) -> Result<Fold<'a>> {
        let skips_nan = options.skips_nan && x.dtype().kind() >= Kind::Float;
        if skips_nan {
            let is_number = x.isnan().logical_not();
            mask = Some(match mask {
                Some(mask) => is_number.try_logical_and(mask)?,
                None => is_number,
            });
        }
        Ok(Fold { name, axes, mask, skips_nan, options })
    }

    /// The dtype that the caller asked for, or else `default`.
    pub fn dtype_or(&self, default: DType) -> DType {
        self.options.dtype.unwrap_or(default)
    }

    /// The fold of the elements as `dtype`, or the identity of `op` if there are none.
    pub fn total(&self, op: Reduction, x: &Array, dtype: DType) -> Array {
        let logical = if op == Reduction::Prod { Reduction::Min } else { Reduction::Max };
        match dtype {
            _ if self.extent(x) == 0 => self.constant(x, op.identity(dtype)),
            DType::Bool => self.fold(logical, x, dtype),
            _ if dtype.is_half() => {
                self.fold(op, &x.astype(dtype), accumulator(dtype)).astype(dtype)
            }
            _ => self.fold(op, x, dtype),
        }
    }

    /// The least or the greatest element.
    pub fn extreme(&self, op: Reduction, x: &Array) -> Result<Array> {
        if self.options.initial.is_none() {
            self.require_elements(x)?;
        }
        let found = match self.extent(x) {
            0 => self.constant(x, op.identity(x.dtype())),
            _ => self.fold(op, x, x.dtype()),
        };
        match self.has_a_number() {
            Some(has_a_number) => try_where(has_a_number, found, f64::NAN),
            None => Ok(found),
        }
    }

    /// The position of the least or the greatest element.
    pub fn position(&self, op: Reduction, x: &Array) -> Result<Array> {
        self.require_elements(x)?;
        if let Some(has_a_number) = self.has_a_number()
            && !has_a_number.try_all(..)?.try_item::<bool>()?
        {
            fail!(Value, "{}: a line holds nothing but NaN, so it has no extreme", self.name);
        }
        Ok(self.fold(op, x, x.dtype()))
    }

    /// The arithmetic mean.
    pub fn mean(&self, x: &Array) -> Result<Array> {
        self.mean_as(x, self.dtype_of_average(inexact(x.dtype()))?)
    }

    /// `finish` of the variance. That takes two passes, since the difference of two large sums
    /// would cancel.
    pub fn spread(&self, x: &Array, finish: fn(Array) -> Array) -> Result<Array> {
        let mut natural = inexact(x.dtype());
        if let Some(mean) = &self.options.mean {
            let promoted = common_dtype(&[x.astype(natural).into(), mean.operand()]);
            if promoted.kind() != natural.kind() {
                fail!(Type, "{}: the mean of real numbers must be real", self.name);
            }
            natural = promoted;
        }
        let result = self.dtype_of_average(natural.real())?;
        let x = x.astype(accumulator(natural.promote(result)));
        let deviation = match &self.options.mean {
            Some(mean) => x.try_sub(mean.operand())?,
            None => x.try_sub(keep(self.mean_as(&x, x.dtype())?, self.axes))?,
        };
        let squares = match x.dtype().is_complex() {
            true => deviation.real().square().try_add(deviation.imag().square())?,
            false => deviation.square(),
        };
        let total = self.total(Reduction::Sum, &squares, squares.dtype());
        Ok(finish(self.per_element(total, &x, self.options.correction)?).astype(result))
    }

    /// How many elements of `x` go into each result. It broadcasts to the results.
    pub fn count(&self, x: &Array) -> Result<Array> {
        let Some(mask) = &self.mask else { return Ok(Array::scalar(self.extent(x) as i64)) };
        let count = self.unmasked().total(Reduction::Sum, mask, DType::Int64);
        // Along an axis where the mask is broadcast, each of its elements stands for many.
        match self.extent(x).checked_div(self.extent(mask)) {
            None | Some(1) => Ok(count),
            Some(repeats) => count.try_mul(repeats),
        }
    }

    fn unmasked(&self) -> Fold<'a> {
        Fold { mask: None, skips_nan: false, ..*self }
    }

    /// Whether any element of each line takes part, if NaNs are skipped.
    fn has_a_number(&self) -> Option<Array> {
        let mask = self.mask.as_ref().filter(|_| self.skips_nan)?;
        Some(self.unmasked().total(Reduction::Sum, mask, DType::Bool))
    }

    /// The number of elements of `x` in each line, masked or not.
    fn extent(&self, x: &Array) -> usize {
        self.axes.iter().map(|axis| x.shape()[axis]).product()
    }

    fn require_elements(&self, x: &Array) -> Result<()> {
        let (name, shape) = (self.name, x.shape());
        if let Some(axis) = self.axes.iter().find(|&axis| shape[axis] == 0) {
            fail!(
                Shape,
                "{name}: axis {axis} of {shape:?} is empty, so there is nothing to choose"
            );
        }
        Ok(())
    }

    fn dtype_of_average(&self, default: DType) -> Result<DType> {
        let dtype = self.dtype_or(default);
        if self.skips_nan && dtype.kind() < Kind::Float {
            fail!(Type, "{}: the result may be NaN, which {dtype} cannot hold", self.name);
        }
        Ok(dtype)
    }

    fn mean_as(&self, x: &Array, dtype: DType) -> Result<Array> {
        let sum = self.total(Reduction::Sum, x, accumulator(dtype));
        Ok(self.per_element(sum, x, 0.0)?.astype(dtype))
    }

    /// `total` over the number of elements of `x` that went into it, less `correction`.
    fn per_element(&self, total: Array, x: &Array, correction: f64) -> Result<Array> {
        if self.mask.is_none() {
            return total.try_div((self.extent(x) as f64 - correction).max(0.0));
        }
        // Not every device has `Float64`, so the count takes the dtype of the total.
        let count = self.count(x)?.astype(inexact(total.dtype()).real());
        if correction == 0.0 {
            return total.try_div(count);
        }
        let freedom = count.try_sub(correction)?;
        let none_left = if self.skips_nan { f64::NAN } else { 0.0 };
        total.try_div(try_where(freedom.try_greater(0)?, &freedom, none_left)?)
    }

    fn constant(&self, x: &Array, value: Scalar) -> Array {
        let shape: Shape = self.axes.omit(x.shape()).collect();
        Array::whole(Array::splat(value, &shape).base.beside(&x.base))
    }

    fn fold(&self, op: Reduction, x: &Array, dtype: DType) -> Array {
        if self.mask.is_none() && self.axes != AxisSet::default() {
            return Array::whole(Lazy::fold(
                Prepared::of(x, dtype, x.shape()).input(),
                op,
                self.axes,
            ));
        }
        let mut elements = cast(x.value(), dtype);
        if let Some(mask) = &self.mask {
            let mask = mask.lens.read_broadcast(&mask.base, x.shape());
            let identity = Lazy::scalar(op.identity(dtype));
            elements = Lazy::elementwise(Elementwise::Where, &[&mask, &elements, &identity]);
        }
        match self.axes.iter().next() {
            Some(_) => Array::whole(elements.reduce(op, self.axes)),
            None if op.finds_position() => self.constant(x, Scalar::from_i64(DType::Int64, 0)),
            // A sum starts from 0, so it is never -0.
            None if op == Reduction::Sum => Array::whole(elements) + 0,
            None => Array::whole(elements),
        }
    }
}

/// The dtype of a mean of `dtype`.
pub(crate) fn inexact(dtype: DType) -> DType {
    if dtype.kind() < Kind::Float { DType::Float64 } else { dtype }
}
