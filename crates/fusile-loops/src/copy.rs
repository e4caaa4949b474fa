//! Moves elements between strided places.

use crate::vectorised;

/// Rows of elements in memory.
#[derive(Clone, Copy)]
pub struct Block {
    /// The first element.
    pub start: *mut u8,
    /// The bytes from one element of a row to the next.
    pub step: isize,
    /// The bytes from one row to the next.
    pub pitch: isize,
}

/// Calls a function that is generic over the size of an element.
macro_rules! by_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            8 => $function::<u64>($($argument),*),
            _ => $function::<u128>($($argument),*),
        }
    };
}

/// Copies `rows` of `len` elements of `size` bytes.
///
/// # Safety
/// Both blocks have those elements, and no element is in both.
#[inline]
pub unsafe fn copy(size: usize, [rows, len]: [usize; 2], from: &Block, to: &Block) {
    // SAFETY: as the caller promises.
    unsafe { by_size!(size, copy_as(rows, len, from, to)) }
}

unsafe fn copy_as<T: Copy>(rows: usize, len: usize, &from: &Block, &to: &Block) {
    /// Rows shorter than this do not repay a call or a vector loop, and go down their columns.
    const SHORT: usize = 8;
    let turn = |block: Block| Block { step: block.pitch, pitch: block.step, ..block };
    let (rows, len, from, to) = match len < SHORT && len < rows {
        true => (len, rows, turn(from), turn(to)),
        false => (rows, len, from, to),
    };
    let size = size_of::<T>() as isize;
    vectorised! {
        for row in 0..rows as isize {
            // SAFETY: as the caller of `copy` promises.
            unsafe {
                let source = from.start.offset(row * from.pitch).cast::<T>();
                let target = to.start.offset(row * to.pitch).cast::<T>();
                if to.step == size && from.step == size {
                    target.cast::<u8>().copy_from_nonoverlapping(source.cast(), len * size as usize);
                } else if to.step == size && from.step == 0 {
                    let element = source.read_unaligned();
                    (0..len).for_each(|at| target.add(at).write_unaligned(element));
                } else {
                    for at in 0..len as isize {
                        let element = source.byte_offset(at * from.step).read_unaligned();
                        target.byte_offset(at * to.step).write_unaligned(element);
                    }
                }
            }
        }
    }
}

/// Fills `to` with a run of `len` elements of `size` bytes for each of the `offsets`, which count bytes from
/// the start of `from`.
///
/// # Safety
/// Each run is readable, and `to` has room for them all.
pub unsafe fn gather(size: usize, offsets: &[isize], len: usize, from: &Block, to: *mut u8) {
    // SAFETY: as the caller promises.
    unsafe { by_size!(size, gather_as(offsets, len, from, to)) }
}

unsafe fn gather_as<T: Copy>(offsets: &[isize], len: usize, from: &Block, to: *mut u8) {
    let step = size_of::<T>() as isize;
    for (at, &offset) in offsets.iter().enumerate() {
        // SAFETY: as the caller of `gather` promises.
        unsafe {
            let (source, target) = (from.start.offset(offset), to.cast::<T>().add(at * len));
            if len == 1 {
                target.write_unaligned(source.cast::<T>().read_unaligned());
            } else {
                let target = Block { start: target.cast(), step, pitch: 0 };
                copy_as::<T>(1, len, &Block { start: source, ..*from }, &target);
            }
        }
    }
}
