//! Where a user's kernel finds each array, and how what it wrote becomes the array's new version.
//!
//! A launch writes in place only if it cannot fail and nothing needs the old version. Otherwise it
//! writes to a copy, so that an index out of range leaves every array as it was.

use crate::lazy::home::Home;
use crate::lazy::node::{Data, Node};
use crate::threads::Split;
use crate::{Dense, Error, Lazy, Memory};
use fusile_ir::program::Combine;
use fusile_ir::{AxisOrder, AxisSet, DType, Elementwise, Strides, View, element_count};
use std::sync::Arc;

/// The blocks' copies of a shared array start this many bytes apart, or a multiple.
const APART: usize = 128;

/// An array's elements, as a strided view of a buffer.
#[derive(Clone, Default)]
pub struct Storage {
    /// `None` for a scalar parameter, and for a buffer that is yet to be made.
    pub memory: Option<Arc<Memory>>,
    /// In elements, as the strides are.
    pub offset: isize,
    pub strides: Strides,
    /// The order of the buffer's axes, if they are the base's rather than the view's.
    base_order: Option<AxisOrder>,
    view_order: Option<AxisOrder>,
}

impl Storage {
    /// What `view` shows of `base`, which is computed.
    pub fn of(base: &Lazy, view: &View) -> Result<Storage, Error> {
        if view.shape().contains(&0) {
            // Idle lanes read the first element.
            let memory = Some(Arc::new(Memory::new(base.dtype().size())?));
            return Ok(Storage {
                memory,
                strides: Strides::from_elem(0, view.shape().len()),
                ..Storage::default()
            });
        }
        let Dense { memory, order } = base.dense()?;
        if let Some((offset, strides)) = view.strides_over(&order.strides(base.shape())) {
            return Ok(Storage {
                memory: Some(memory),
                offset,
                strides,
                base_order: Some(order),
                view_order: None,
            });
        }
        let Dense { memory, order } = base.view(view).dense()?;
        let strides = order.strides(view.shape());
        Ok(Storage {
            memory: Some(memory),
            offset: 0,
            strides,
            base_order: None,
            view_order: Some(order),
        })
    }

    /// A row-major buffer for all of `base`, that is yet to be made.
    pub fn replacing(base: &Lazy) -> Storage {
        let order = AxisOrder::row_major(base.shape().len());
        Storage {
            strides: order.strides(base.shape()),
            base_order: Some(order),
            ..Storage::default()
        }
    }

    /// Whether nothing but `base` and this can see the buffer.
    fn is_exclusive(&self, base: &Lazy) -> bool {
        let holders = self.memory.as_ref().map_or(0, Arc::strong_count);
        let is_bases =
            matches!(base.0.data.get(), Some(Data::Dense(_))) && self.base_order.is_some();
        if is_bases { holders == 2 && Arc::strong_count(&base.0) == 1 } else { holders == 1 }
    }

    /// The storage to write to, for `base`. `keeps_old` says that this one must stay as it is.
    pub fn writable(
        &self,
        base: &Lazy,
        keeps_old: bool,
        is_replaced: bool,
    ) -> Result<Storage, Error> {
        let memory = match &self.memory {
            Some(memory) if !keeps_old && self.is_exclusive(base) => memory.clone(),
            Some(old) if !is_replaced || old.raw().len() != base.bytes() => Arc::new(copy(old)?),
            // SAFETY: the kernel writes every element and reads none, or else the buffer is dropped.
            _ => Arc::new(unsafe { Memory::uninitialised(base.bytes()) }?),
        };
        Ok(Storage { memory: Some(memory), ..self.clone() })
    }

    /// Makes what was written here the elements that `view` shows of `base`.
    pub fn commit(self, base: &mut Lazy, view: &View) {
        let (dtype, memory) = (base.dtype(), self.memory.expect("it was written"));
        if let Some(order) = self.base_order {
            *base = Node::computed(
                dtype,
                base.shape().into(),
                base.0.home,
                Data::of(dtype, memory, order),
            );
        } else if let Some(order) = self.view_order {
            base.assign(
                view,
                &Node::computed(
                    dtype,
                    view.shape().into(),
                    Home::Anywhere,
                    Data::of(dtype, memory, order),
                ),
            );
        }
    }
}

fn copy(from: &Memory) -> Result<Memory, Error> {
    const PIECE: usize = 16 << 10;
    let source = from.bytes();
    let split = Split::of(source.len().div_ceil(PIECE), 0.0, 2.0 * source.len() as f64)?;
    // SAFETY: every byte is written below.
    let to = unsafe { Memory::uninitialised(source.len()) }?;
    split.run(|_, pieces| {
        let bytes = pieces.start as usize * PIECE..source.len().min(pieces.end as usize * PIECE);
        // SAFETY: the buffers are distinct and equally long, and each piece is copied by one thread.
        unsafe {
            let start = to.raw().cast::<u8>().add(bytes.start).as_ptr();
            start.copy_from_nonoverlapping(source[bytes.clone()].as_ptr(), bytes.len());
        }
    });
    Ok(to)
}

/// One copy of a shared array for each block of iterations, so that no two threads meet, and the
/// order of the merging does not depend on how many there are.
pub struct Copies {
    combine: Combine,
    /// Its shape is the number of blocks, and then the padded length of a copy.
    all: Lazy,
}

impl Copies {
    /// The elements from one copy to the next.
    pub fn stride(dtype: DType, shape: &[usize]) -> usize {
        element_count(shape).max(1).next_multiple_of(APART / dtype.size())
    }

    pub fn new(
        combine: Combine,
        dtype: DType,
        shape: &[usize],
        blocks: usize,
    ) -> Result<(Copies, Storage), Error> {
        let stride = Copies::stride(dtype, shape);
        let mut memory = Memory::new(blocks * stride * dtype.size())?;
        let mut line = [0; APART];
        line.chunks_exact_mut(dtype.size())
            .for_each(|element| combine.identity(dtype).write(element));
        memory.bytes_mut().chunks_exact_mut(APART).for_each(|chunk| chunk.copy_from_slice(&line));
        let all = Lazy::from_memory(dtype, &[blocks, stride], AxisOrder::row_major(2), memory);
        let strides = AxisOrder::row_major(shape.len()).strides(shape);
        let storage = Storage { memory: Some(all.dense()?.memory), strides, ..Storage::default() };
        Ok((Copies { combine, all }, storage))
    }

    /// Merges the copies into the elements that `view` shows of `base`.
    pub fn commit(self, base: &mut Lazy, view: &View) {
        let (dtype, len) = (base.dtype(), element_count(view.shape()));
        let cast = |x: &Lazy, dtype| Lazy::elementwise(Elementwise::Cast(dtype), &[x]);
        let (wide, op) =
            (if dtype.is_half() { DType::Float32 } else { dtype }, self.combine.reduction(dtype));
        let used = self.all.view(&View::whole(self.all.shape()).slice(1, 0, 1, len));
        let total = cast(&used, wide).reduce(op, AxisSet::from_iter([0]));
        let total = total.view(&View::whole(&[len]).reshape(view.shape()));
        let merged = Lazy::elementwise(op.step(), &[&cast(&base.view(view), wide), &total]);
        base.assign(view, &cast(&merged, dtype));
    }
}
