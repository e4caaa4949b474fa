//! A process's cores, and handlers for its forks and its end.

/// Has every forked child call `handler` first.
///
/// # Safety
/// `handler` takes no lock and does not allocate: the child has none of its parent's other threads.
pub unsafe fn in_forked_children(handler: extern "C" fn()) {
    // SAFETY: it is a static function, and the caller vouches for what it does.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Has every fork call the first of `handlers` before it, and the others after it in the parent and in the child.
///
/// # Safety
/// The last is fit for [`in_forked_children`].
pub unsafe fn around_forks([before, in_parent, in_child]: [extern "C" fn(); 3]) {
    // SAFETY: they are static functions, and the caller vouches for what they do.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Has `handler` called when the process ends, before the handlers that were added earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: it is a static function.
    unsafe { libc::atexit(handler) };
}

/// How many words have a bit for each core.
pub const AFFINITY_WORDS: usize = 16;

/// The cores on which this process may run. A system that does not say allows them all.
pub fn affinity() -> [u64; AFFINITY_WORDS] {
    #[cfg(target_os = "linux")]
    {
        let mut cores = [0; AFFINITY_WORDS];
        // SAFETY: it writes no more than the bytes that it is told of.
        if unsafe { libc::sched_getaffinity(0, size_of_val(&cores), cores.as_mut_ptr().cast()) }
            == 0
        {
            return cores;
        }
    }
    [u64::MAX; AFFINITY_WORDS]
}
