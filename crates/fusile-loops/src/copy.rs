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
                if to.step == size && from.step == size && len * size_of::<T>() >= VECTOR {
                    copy_vectors(source.cast(), target.cast(), len * size_of::<T>());
                } else if to.step == size && from.step == 0 {
                    let element = source.read_unaligned();
                    (0..len).for_each(|at| target.add(at).write_unaligned(element));
                } else if to.step == size && from.step == -size {
                    (0..len).for_each(|at| target.add(at).write_unaligned(source.sub(at).read_unaligned()));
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

const VECTOR: usize = 32;

/// Copies at least a vector of bytes. For some thousands the C library uses `rep movsb`, which on AMD's
/// processors is ten times slower unless both ends are aligned alike.
#[inline(always)]
unsafe fn copy_vectors(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: each vector lies within the bytes. The last overlaps the one before.
    let copy = |at: usize| unsafe {
        to.add(at).cast::<[u8; VECTOR]>().write(from.add(at).cast::<[u8; VECTOR]>().read())
    };
    (0..bytes / VECTOR).for_each(|vector| copy(vector * VECTOR));
    copy(bytes - VECTOR);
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

unsafe fn gather_as<T: Copy>(offsets: &[isize], len: usize, &from: &Block, to: *mut u8) {
    let (to, step) = (to.cast::<T>(), size_of::<T>() as isize);
    // SAFETY: as the caller of `gather` promises.
    let runs = offsets.iter().map(|&offset| unsafe { from.start.offset(offset) }).enumerate();
    // SAFETY: likewise.
    unsafe {
        if len == 1 {
            return runs
                .for_each(|(at, x)| to.add(at).write_unaligned(x.cast::<T>().read_unaligned()));
        }
        for (at, start) in runs {
            let target = Block { start: to.add(at * len).cast(), step, pitch: 0 };
            copy_as::<T>(1, len, &Block { start, ..from }, &target);
        }
    }
}

/// Copies a row of `from`, of `len` elements of `size` bytes, to each of the `offsets`, which count bytes
/// from the start of `to`.
///
/// # Safety
/// `from` has so many rows, and each run of `to` is writable and apart from them.
pub unsafe fn scatter(size: usize, offsets: &[isize], len: usize, from: &Block, to: &Block) {
    // SAFETY: as the caller promises.
    unsafe { by_size!(size, scatter_as(offsets, len, from, to)) }
}

unsafe fn scatter_as<T: Copy>(offsets: &[isize], len: usize, &from: &Block, &to: &Block) {
    for (row, &offset) in (0..).zip(offsets) {
        // SAFETY: as the caller of `scatter` promises.
        unsafe {
            let (source, target) = (from.start.offset(row * from.pitch), to.start.offset(offset));
            if len == 1 {
                target.cast::<T>().write_unaligned(source.cast::<T>().read_unaligned());
            } else {
                copy_as::<T>(
                    1,
                    len,
                    &Block { start: source, ..from },
                    &Block { start: target, ..to },
                );
            }
        }
    }
}

/// Fills `to` with the elements of `size` bytes, side by side from `from`, whose `flags` are 1 and not 0.
///
/// # Safety
/// `from` has an element for each flag, and `to` has room for the `count` that are 1.
pub unsafe fn compress(size: usize, flags: &[u8], from: *const u8, (to, count): (*mut u8, usize)) {
    // SAFETY: as the caller promises.
    unsafe { by_size!(size, compress_as(flags, from, to, count)) }
}

unsafe fn compress_as<T: Copy>(flags: &[u8], from: *const u8, to: *mut u8, count: usize) {
    const GROUP: usize = 8;
    let (from, to, (groups, _)) = (from.cast::<T>(), to.cast::<T>(), flags.as_chunks::<GROUP>());
    vectorised! {
        let (mut read, mut kept) = (0, 0);
        // SAFETY: each element is written at the next free place, which exists while any is still to be kept.
        let keep = |read: usize, kept: usize| unsafe { to.add(kept).write_unaligned(from.add(read).read_unaligned()) };
        // Real masks have long runs. Between them, writing each element leaves no branch to mispredict.
        for group in groups {
            match u64::from_ne_bytes(*group) {
                _ if kept + GROUP > count => break,
                0 => {}
                0x0101_0101_0101_0101 => {
                    // SAFETY: both have a group more.
                    unsafe { to.add(kept).copy_from_nonoverlapping(from.add(read), GROUP) };
                    kept += GROUP;
                }
                _ => {
                    for (at, &flag) in group.iter().enumerate() {
                        keep(read + at, kept);
                        kept += usize::from(flag);
                    }
                }
            }
            read += GROUP;
        }
        while kept < count {
            if flags.get(read..).and_then(<[u8]>::first_chunk).is_some_and(|&group| u64::from_ne_bytes(group) == 0) {
                read += GROUP;
                continue;
            }
            keep(read, kept);
            (read, kept) = (read + 1, kept + usize::from(flags[read]));
        }
    }
}
