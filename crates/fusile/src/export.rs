//! An array's elements in memory, with as little computing and copying as will do.

use crate::view::Part;
use crate::{Array, DType, Result};
use fusile_ir::{AxisOrder, Scalar, Shape, Strides, element_count};
use fusile_runtime::{Dense, Memory};
use std::sync::Arc;

/// Computed elements at regular steps in a buffer, which does not change while this exists.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The buffer.
    pub memory: Arc<Memory>,
    /// The type of the elements.
    pub dtype: DType,
    /// The extent of each axis.
    pub shape: Shape,
    /// Where the first element is, in elements.
    pub offset: usize,
    /// The step along each axis, in elements; 0 if its extent is 1.
    pub strides: Strides,
}

impl Snapshot {
    /// Whether the elements lie in `order`, with no gaps.
    pub fn is_dense(&self, order: &AxisOrder) -> bool {
        let mut axes = self.shape.iter().zip(self.strides.iter().zip(order.strides(&self.shape)));
        self.shape.contains(&0) || axes.all(|(&extent, (&have, want))| extent == 1 || have == want)
    }

    /// The elements' bytes, if it [is dense](Self::is_dense).
    pub fn bytes(&self) -> &[u8] {
        let size = self.dtype.size();
        &self.memory.bytes()[self.offset * size..][..element_count(&self.shape) * size]
    }
}

/// Computes the base of `array`, and finds the elements in it if strides can describe them.
pub fn in_place(array: &Array) -> Result<Option<Snapshot>> {
    if matches!(array.lens.part, Part::Conjugate | Part::NegatedImaginary | Part::Zero) {
        return Ok(None);
    }
    let Dense { memory, order } = array.base.dense()?;
    let (dtype, shape) = (array.dtype(), array.shape().into());
    let found = array.lens.strides_over(&order);
    Ok(found.map(|(offset, strides)| Snapshot { memory, dtype, shape, offset, strides }))
}

fn computed(array: &Array) -> Result<Snapshot> {
    Ok(in_place(&array.copy())?.expect("a whole array has strides"))
}

/// The elements of `array`, in whatever layout they have.
pub fn snapshot(array: &Array) -> Result<Snapshot> {
    // A base is worth computing or fetching for a view that strides describe, and that shows all of it.
    let shows_all = array.len() >= element_count(array.base.shape());
    let usable = array.base.is_on_host() || (shows_all && has_strides(array));
    let found = if usable { in_place(array)? } else { None };
    found.map_or_else(|| computed(array), Ok)
}

/// Whether strides describe it however its base is laid out.
fn has_strides(array: &Array) -> bool {
    match array.lens.view.maps() {
        [] => true,
        [only] => only.coordinates.iter().all(|coordinate| coordinate.span == 1),
        _ => false,
    }
}

/// The elements of `array`, dense in row-major order.
pub fn row_major(array: &Array) -> Result<Snapshot> {
    let order = AxisOrder::row_major(array.ndim());
    if array.base.is_on_host()
        && let Some(snapshot) = in_place(array)?.filter(|snapshot| snapshot.is_dense(&order))
    {
        return Ok(snapshot);
    }
    let flat = computed(&array.try_reshape(-1)?)?;
    Ok(Snapshot { shape: array.shape().into(), strides: order.strides(array.shape()), ..flat })
}

/// The only element of `array`.
pub fn item(array: &Array) -> Result<Scalar> {
    let value = match array.len() {
        1 if array.ndim() == 0 => array.value(),
        1 => array.try_squeeze(..)?.value(),
        len => fail!(Shape, "item: the shape {:?} has {len} elements, not one", array.shape()),
    };

    value.device()?;
    match value.known_scalar() {
        Some(known) => Ok(known),
        None => Ok(Scalar::read(value.dtype(), value.dense()?.memory.bytes())),
    }
}
