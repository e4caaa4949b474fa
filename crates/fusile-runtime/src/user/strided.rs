//! A user's kernel sees each array as a vector and strides into it, whatever the array's layout.

use crate::node::Storage;
use crate::record::{Lazy, evaluate};
use crate::{Error, Memory};
use fusile_ir::{AxisOrder, DType, Shape, Strides, View};

/// Where an array's elements lie in a vector.
#[derive(Clone, Default)]
pub struct Strided {
    /// `None` for a scalar parameter, and for an array whose old elements are never needed.
    pub vector: Option<Lazy>,
    /// The vector's. A traced one keeps its axes, since a reshape would be a copy.
    pub shape: Shape,
    /// In elements, as the strides are.
    pub offset: isize,
    pub strides: Strides,
    pub covers: Covers,
}

/// What a vector is all of, and the order of that array's axes in it.
#[derive(Clone, Default)]
pub enum Covers {
    #[default]
    Nothing,
    Base(AxisOrder),
    /// A copy of a view that no strides describe.
    View(AxisOrder),
}

impl Strided {
    /// What `view` shows of `base`.
    pub fn of(base: &Lazy, view: &View) -> Result<Strided, Error> {
        if view.shape().contains(&0) {
            // Idle lanes read the first element.
            let (vector, strides) =
                (zeros(base.dtype(), 1)?, Strides::from_elem(0, view.shape().len()));
            return Ok(Strided {
                vector: Some(vector),
                shape: [1][..].into(),
                strides,
                ..Strided::default()
            });
        }
        let (mut vector, order) = flatten(base)?;
        let (offset, strides, covers) = match view.strides_over(&order.strides(base.shape())) {
            Some((offset, strides)) => (offset, strides, Covers::Base(order)),
            None => {
                let order;
                (vector, order) = flatten(&base.view(view))?;
                (0, order.strides(view.shape()), Covers::View(order))
            }
        };
        Ok(Strided { shape: vector.shape().into(), vector: Some(vector), offset, strides, covers })
    }

    /// All of `base` in row-major order, in a vector that is yet to be made.
    pub fn replacing(base: &Lazy) -> Strided {
        let order = AxisOrder::row_major(base.shape().len());
        let strides = order.strides(base.shape());
        let has_axes = !base.shape().is_empty() && base.0.size() > 0;
        let shape = if has_axes { base.shape() } else { &[1] }.into();
        Strided { shape, strides, covers: Covers::Base(order), ..Strided::default() }
    }

    /// Makes `vector`, which is laid out like its own, what `view` shows of `base`.
    pub fn commit(&self, vector: &Lazy, base: &mut Lazy, view: &View) {
        match &self.covers {
            Covers::Base(order) => *base = unflatten(vector, view.base_shape(), order.clone()),
            Covers::View(order) => {
                base.assign(view, &unflatten(vector, view.shape(), order.clone()))
            }
            Covers::Nothing => {}
        }
    }
}

/// A vector of zeros on the host.
pub fn zeros(dtype: DType, len: usize) -> Result<Lazy, Error> {
    let mut memory = Memory::new(len * dtype.size())?;
    memory.bytes_mut().fill(0);
    Ok(Lazy::from_memory(dtype, &[len], AxisOrder::row_major(1), memory))
}

/// The buffer of `array` as a vector, with no copy, and the order of its axes there.
fn flatten(array: &Lazy) -> Result<(Lazy, AxisOrder), Error> {
    if array.is_traced() {
        let shape = if array.shape().is_empty() { &[1] } else { array.shape() };
        let vector = array.view(&View::whole(array.shape()).reshape(shape));
        return Ok((vector, AxisOrder::row_major(array.shape().len())));
    }
    evaluate(&[array])?;
    let (storage, order) = match array.0.data.get().and_then(Storage::of) {
        Some((storage, order)) => (storage, order.clone()),
        None => (Storage::Host(array.dense()?.memory), AxisOrder::row_major(0)),
    };
    let data = storage.into_data(array.dtype(), AxisOrder::row_major(1));
    Ok((Lazy::computed(array.dtype(), &[array.0.size()], array.0.home, data), order))
}

/// The array of `shape` that fills the buffer of `vector` in `order`, with no copy.
pub fn unflatten(vector: &Lazy, shape: &[usize], order: AxisOrder) -> Lazy {
    if vector.is_traced() {
        return vector.view(&match order.is_row_major() {
            true => View::whole(vector.shape()).reshape(shape),
            false => View::strided(vector.0.size(), 0, shape, &order.strides(shape)),
        });
    }
    let (storage, _) = vector.0.data.get().and_then(Storage::of).expect("it is computed");
    Lazy::computed(vector.dtype(), shape, vector.0.home, storage.into_data(vector.dtype(), order))
}
