//! Recording an operation makes several small allocations, which mimalloc serves faster than the C library.

use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc_aligned};
use std::alloc::{GlobalAlloc, Layout};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Unlike the `mimalloc` crate's, it asks for an alignment only if that could matter, since asking is slow.
struct Allocator;

// SAFETY: each call is mimalloc's own, and its plain blocks are aligned for any word.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: any size may be asked for.
        let block = unsafe {
            match layout.align() <= size_of::<usize>() {
                true => mi_malloc(layout.size()),
                false => mi_malloc_aligned(layout.size(), layout.align()),
            }
        };
        block.cast()
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block is mimalloc's.
        unsafe { mi_free(block.cast()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: likewise.
        unsafe { mi_realloc_aligned(block.cast(), size, layout.align()).cast() }
    }
}
