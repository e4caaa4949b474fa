//! Where a user's kernel finds each array, and how what it wrote becomes the array's new version.
//!
//! A launch writes in place only if it cannot fail and nothing needs the old version. Otherwise it
//! writes to a copy, so that an index out of range leaves every array as it was.

use super::venue::Venue;
use crate::lazy::node::Data;
use crate::storage::Storage;
use crate::{Error, Lazy, Memory};
use fusile_ir::{AxisOrder, Strides, View};
use std::sync::Arc;

/// An array's elements, as a strided view of a buffer.
#[derive(Clone, Default)]
pub struct Strided {
    /// `None` for a scalar parameter, and for a buffer that is yet to be made.
    pub storage: Option<Storage>,
    /// How many elements the buffer has.
    pub len: usize,
    /// In elements, as the strides are.
    pub offset: isize,
    pub strides: Strides,
    /// The order of the buffer's axes, if they are the base's rather than the view's.
    base_order: Option<AxisOrder>,
    view_order: Option<AxisOrder>,
}

impl Strided {
    /// A buffer that is no version of an array.
    pub fn new(storage: Storage, len: usize, strides: Strides) -> Strided {
        Strided { storage: Some(storage), len, strides, ..Strided::default() }
    }

    /// What `view` shows of `base`, which is computed.
    pub fn of(base: &Lazy, view: &View, venue: Venue) -> Result<Strided, Error> {
        if view.shape().contains(&0) {
            // Idle lanes read the first element.
            let mut storage = Storage::Host(Memory::new(base.dtype().size())?.into());
            storage.bring_to(venue.gpu)?;
            return Ok(Strided::new(storage, 1, Strides::from_elem(0, view.shape().len())));
        }
        let (storage, order) = venue.fetch(base)?;
        if let Some((offset, strides)) = view.strides_over(&order.strides(base.shape())) {
            return Ok(Strided {
                offset,
                base_order: Some(order),
                ..Strided::new(storage, base.size(), strides)
            });
        }
        let shown = base.view(view);
        let (storage, order) = venue.fetch(&shown)?;
        let strides = order.strides(view.shape());
        Ok(Strided { view_order: Some(order), ..Strided::new(storage, shown.size(), strides) })
    }

    /// A row-major buffer for all of `base`, that is yet to be made.
    pub fn replacing(base: &Lazy) -> Strided {
        let order = AxisOrder::row_major(base.shape().len());
        let strides = order.strides(base.shape());
        Strided { len: base.size(), strides, base_order: Some(order), ..Strided::default() }
    }

    /// Whether nothing but `base` and its one holder here can see `storage`.
    fn is_exclusive(storage: &Storage, base: &Lazy) -> bool {
        let is_bases = match (base.0.data.get(), storage) {
            (Some(Data::Dense(dense)), Storage::Host(memory)) => Arc::ptr_eq(&dense.memory, memory),
            (Some(Data::Remote(theirs, _)), Storage::Gpu(ours)) => Arc::ptr_eq(theirs, ours),
            _ => false,
        };
        if is_bases {
            storage.holders() == 2 && Arc::strong_count(&base.0) == 1
        } else {
            storage.holders() == 1
        }
    }

    /// The elements to write to, for `base`. `keeps_old` says that these must stay as they are.
    pub fn writable(
        &self,
        base: &Lazy,
        keeps_old: bool,
        is_replaced: bool,
        venue: Venue,
    ) -> Result<Strided, Error> {
        let storage = match &self.storage {
            Some(old) if !keeps_old && Strided::is_exclusive(old, base) => old.clone(),
            Some(old) if !is_replaced => venue.duplicate(base.dtype(), self.len, old)?,
            // SAFETY: the kernel writes every element and reads none, or else the buffer is dropped.
            _ => unsafe { venue.allocate(base.dtype(), self.len) }?,
        };
        Ok(Strided { storage: Some(storage), ..self.clone() })
    }

    /// Makes what was written here the elements that `view` shows of `base`.
    pub fn commit(self, base: &mut Lazy, view: &View, venue: Venue) {
        let (dtype, storage) = (base.dtype(), self.storage.expect("it was written"));
        if let Some(order) = self.base_order {
            *base = venue.publish(dtype, base.shape(), storage, order);
        } else if let Some(order) = self.view_order {
            base.assign(view, &venue.publish(dtype, view.shape(), storage, order));
        }
    }
}
