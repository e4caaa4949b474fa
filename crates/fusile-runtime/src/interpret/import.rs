//! Copies another owner's elements into a dense buffer.

use super::tile::TILE;
use super::{Expression, Sharing, Strided};
use crate::{Error, Memory, embedding, profile};
use fusile_ir::{AxisOrder, DType, element_count};

impl Memory {
    /// A copy in `order` of the elements of `size` bytes that lie at these byte `strides` from `first`.
    ///
    /// # Safety
    /// Each of the elements is readable. They need not be aligned.
    pub unsafe fn gather(
        first: *const u8,
        size: usize,
        (shape, strides): (&[usize], &[isize]),
        order: &AxisOrder,
    ) -> Result<Memory, Error> {
        let count = element_count(shape);
        if count == 0 {
            return Memory::new(0);
        }
        let is_word = |dtype: &DType| dtype.size() == size && *dtype != DType::Bool;
        let dtype = DType::ALL.into_iter().find(is_word).expect("it is an element's size");
        let source = Strided { dtype, start: first.cast_mut(), strides: strides.into() };
        let mut sharing = if count <= TILE { Sharing::Alone } else { Sharing::Threads(None) };
        profile::name(|| ("copy".into(), embedding::Line::list(embedding::Line::current())));
        let mut expression = Expression::over(shape, order);
        // SAFETY: as the caller promises. An expression that only loads moves bytes, and it writes them all.
        unsafe {
            let memory = Memory::for_import(count.saturating_mul(size))?;
            let target = Strided::dense(dtype, memory.raw().as_ptr().cast(), shape, order);
            expression.load(&source);
            expression.store(&target, false, &mut sharing).map(|()| memory)
        }
    }
}
