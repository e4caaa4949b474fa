//! The range of an array of indices, which must be known before a gather or a scatter is recorded.
//!
//! Finding it takes a pass over the indices. So it is noted on their node, and operations
//! that make positions state it in advance.

use crate::export::{item, row_major};
use crate::view::Part;
use crate::{Array, DType, Device, Result, try_eval, try_where};
use fusile_runtime::Lazy;
use fusile_runtime::trace::require;

/// Up to this many indices are scanned one by one, which is less work than starting two folds.
const FEW: usize = 256;

/// No index is less than one or greater than the other.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub least: i64,
    pub greatest: i64,
}

impl Bounds {
    /// Those of positions along `extent`.
    pub fn below(extent: usize) -> Bounds {
        Bounds { least: 0, greatest: extent as i64 - 1 }
    }

    /// The array of `indices`, noting that they have these bounds.
    pub fn hold_for(self, indices: Lazy) -> Array {
        indices.set_bounds([self.least, self.greatest]);
        Array::whole(indices)
    }

    /// Those of an array's base hold for any view of it.
    fn known(indices: &Array) -> Option<Bounds> {
        let [least, greatest] = indices.base.bounds()?;
        (indices.lens.part == Part::Whole).then_some(Bounds { least, greatest })
    }

    /// The least and the greatest of `indices`, which are integers, and not empty.
    pub fn exact(indices: &Array) -> Result<Bounds> {
        // Indices with no device are the host's.
        let Array { base, lens } = indices.astype(DType::Int64);
        let wide = Array { base: base.adopted_by(Some(Device::Cpu)), lens };
        let bounds = if indices.len() <= FEW {
            let elements = row_major(&wide)?;
            let elements: &[i64] = bytemuck::cast_slice(elements.bytes());
            let [least, greatest] =
                [i64::min, i64::max].map(|f| elements.iter().copied().reduce(f));
            Bounds { least: least.unwrap_or(0), greatest: greatest.unwrap_or(0) }
        } else {
            let extremes = [wide.try_min(..)?, wide.try_max(..)?];
            try_eval(&extremes)?;
            let value = |x| item(x).map(|scalar| scalar.parts()[0] as i64);
            Bounds { least: value(&extremes[0])?, greatest: value(&extremes[1])? }
        };
        if indices.lens.is_whole() {
            bounds.hold_for(indices.base.clone());
        }
        Ok(bounds)
    }

    /// Bounds of `indices`, unless one is out of range for `axis`, which has this `extent`.
    pub fn check(indices: &Array, axis: usize, extent: usize) -> Result<Bounds> {
        let range = -(extent as i64)..extent as i64;
        let stray = |bounds: &Bounds| {
            [bounds.greatest, bounds.least].into_iter().find(|index| !range.contains(index))
        };
        if let Some(bounds) = Bounds::known(indices).filter(|bounds| stray(bounds).is_none()) {
            return Ok(bounds);
        }
        let complaint = move |index| {
            fusile_runtime::Error::Index(format!(
                "index {index} is out of range for axis {axis} of extent {extent}"
            ))
        };
        if indices.base.is_traced() && extent > 0 {
            let wide = indices.astype(DType::Int64);
            let (least, greatest) = if wide.ndim() == 0 {
                (wide.clone(), wide)
            } else {
                (wide.try_min(..)?, wide.try_max(..)?)
            };
            let is_low = greatest.try_less(range.end)?;
            let (holds, stray) = (
                is_low.try_logical_and(least.try_greater_equal(range.start)?)?,
                try_where(is_low, least, greatest)?,
            );
            require(&holds.value(), &[stray.value()], move |stray| {
                complaint(stray[0].parts()[0] as i64)
            })?;
            return Ok(Bounds { least: range.start, greatest: range.end - 1 });
        }
        let bounds = Bounds::exact(indices)?;
        stray(&bounds).map_or(Ok(bounds), |index| Err(complaint(index).into()))
    }
}

/// The positions along `extent`.
pub fn all_positions(extent: usize) -> Array {
    Bounds::below(extent).hold_for(Lazy::iota(extent))
}
