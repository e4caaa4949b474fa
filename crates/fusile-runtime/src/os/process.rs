//! Handlers for a process's forks and its end.

/// Has every forked child call `handler` first.
///
/// # Safety
/// `handler` takes no lock and does not allocate: the child has none of its parent's other threads.
pub unsafe fn in_forked_children(handler: extern "C" fn()) {
    // SAFETY: it is a static function, and the caller vouches for what it does.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Has `handler` called when the process ends, before the handlers that were added earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: it is a static function.
    unsafe { libc::atexit(handler) };
}
