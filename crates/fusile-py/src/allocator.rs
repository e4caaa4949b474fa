//! Recording an operation makes several small allocations, which mimalloc serves faster than the C library.
//!
//! Rust ends the process when one of them fails. So a block is kept in reserve and given up at that
//! moment, and the next array that is made raises `MemoryError` unless the block can be had again.

use crate::error::Result;
use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc_aligned};
use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{c_int, c_long, c_ulonglong, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const RESERVE_BYTES: usize = 8 << 20;

/// Null when it has been given up. Nothing touches it, so it takes only addresses.
static RESERVE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Raises `MemoryError` if small allocations are running on the reserve.
#[inline]
pub fn check_reserve() -> Result<()> {
    if RESERVE.load(Ordering::Relaxed).is_null() { refill() } else { Ok(()) }
}

#[cold]
fn refill() -> Result<()> {
    // SAFETY: any size may be asked for, and the reserve is null or a block that only it refers to.
    unsafe {
        let block = mi_malloc(RESERVE_BYTES);
        if block.is_null() {
            raise!(PyMemoryError, "out of memory: there is no room for another array");
        }
        mi_free(RESERVE.swap(block, Ordering::AcqRel));
    }
    Ok(())
}

/// mimalloc calls this now and then, and with `is_urgent` before it tries for the last time.
extern "C" fn give_up_reserve(is_urgent: bool, _beat: c_ulonglong, _argument: *mut c_void) {
    if is_urgent {
        // SAFETY: the reserve is null or a block that only it refers to.
        unsafe { mi_free(RESERVE.swap(null_mut(), Ordering::AcqRel)) };
    }
}

unsafe extern "C" {
    fn mi_option_set(option: c_int, value: c_long);
    fn mi_register_deferred_free(
        function: extern "C" fn(bool, c_ulonglong, *mut c_void),
        argument: *mut c_void,
    );
}

/// This runs as the module is loaded, before the first allocation. Only Linux enforces a cap on
/// addresses, and left alone, mimalloc takes them a gigabyte at a time.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static CONFIGURE: extern "C" fn() = {
    extern "C" fn configure() {
        const ARENA_RESERVE_KIB: c_int = 23;
        // SAFETY: these only store a number, and a function that any thread may call.
        unsafe {
            mi_option_set(ARENA_RESERVE_KIB, 64 << 10);
            mi_register_deferred_free(give_up_reserve, null_mut());
        }
    }
    configure
};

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
