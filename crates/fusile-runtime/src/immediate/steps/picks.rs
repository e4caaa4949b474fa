//! Reads and writes by positions or by a mask.

use super::blank;
use crate::immediate::{Budget, Pane, PaneMut};
use crate::interpret::{Compression, Line, Picks, Sharing, Track};
use crate::node::Handle;
use fusile_ir::{DType, Shape, copied, element_count, even_step};

impl Budget {
    /// `source[key]`, if no position is out of range. A key is integers, or a mask over the first axes.
    #[inline]
    pub fn take(self, source: Pane, key: Pane) -> Option<Handle> {
        if self.shortens(key.window().count())
            && let Some(taken) = self.compress(source, key, &mut Sharing::Alone)
        {
            return Some(taken);
        }
        let (picks, shape) = self.pick(source, key)?;
        // SAFETY: the operands outlive this, and every row is written.
        unsafe {
            let (result, elements) = blank(source.dtype(), &shape)?;
            picks.take(elements.start).map(|()| result)
        }
    }

    /// `source[mask]`, of any size, if both are contiguous and have one shape.
    #[inline]
    pub fn compress(self, source: Pane, mask: Pane, sharing: &mut Sharing) -> Option<Handle> {
        let is_mask = mask.dtype() == DType::Bool && !mask.shape().is_empty() && self.shortens(1);
        let (flags, elements) = (mask.bytes().filter(|_| is_mask)?, source.bytes()?);
        let compression =
            mask.window().is_shaped_like(source.window()).then(|| Compression::by(flags))?;
        // SAFETY: there is an element for each flag, and the result has room for those that are written.
        unsafe {
            let (result, kept) = blank(source.dtype(), &[compression.count()])?;
            compression.run(kept.size, elements.as_ptr(), kept.start, sharing).ok().map(|()| result)
        }
    }

    /// `target[key] = value`, likewise, for a value of its dtype that has that shape or no axes.
    #[inline]
    pub fn put(self, PaneMut(target): PaneMut, key: Pane, value: Pane) -> Option<()> {
        let (picks, shape) = self.pick(target, key).filter(|_| value.dtype() == target.dtype())?;
        let values =
            value.line().filter(|_| value.shape().is_empty() || value.shape() == &shape[..])?;
        // SAFETY: as for a store.
        unsafe { picks.put(values) }
    }

    /// What `key` picks from `array`, and the shape of that.
    #[inline(always)]
    fn pick(self, array: Pane, key: Pane) -> Option<(Picks, Shape)> {
        let (is_mask, key_len) = (key.dtype() == DType::Bool, key.window().count());
        let is_key = (is_mask || key.dtype().is_integer())
            && !key.shape().is_empty()
            && self.shortens(key_len);
        let (keyed, row) =
            array.shape().split_at_checked(if is_mask { key.shape().len() } else { 1 })?;
        let Track { start, size, strides } = array.track();
        let picks = Picks {
            key: key.line().filter(|_| is_key && (!is_mask || keyed == key.shape()))?,
            key_dtype: key.dtype(),
            key_len,
            row: Line { start, step: even_step(row, strides)? * size as isize, size },
            row_len: element_count(row),
            rows: element_count(keyed),
            pitch: even_step(keyed, &strides[..keyed.len()])? * size as isize,
        };
        // SAFETY: the key outlives this.
        let selected = is_mask.then(|| unsafe { picks.count() });
        let mut shape = selected.map_or_else(|| copied(key.shape()), |count| copied(&[count]));
        row.iter().for_each(|&extent| shape.push(extent));
        self.admits(element_count(&shape)).then_some((picks, shape))
    }
}
