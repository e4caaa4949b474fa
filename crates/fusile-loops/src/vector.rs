//! Lets plain loops use the widest vectors that the host has.

/// Runs a block that is compiled once for the baseline and once for AVX2. That holds for whatever
/// is inlined into it, so the functions that it calls are `#[inline(always)]`.
///
/// It takes what it uses by value, since the compiler must assume that any store may change what
/// lies behind a captured reference.
#[macro_export]
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::vector::dispatch(#[inline(always)] move || { $($body)* })
    };
}

/// Whether the host has AVX2, and the instructions that came with it.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn has_avx2() -> bool {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static IS_KNOWN_TO: AtomicBool = AtomicBool::new(false);
    #[cold]
    fn detect() -> bool {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        IS_KNOWN_TO.store(has_all, Relaxed);
        has_all
    }
    IS_KNOWN_TO.load(Relaxed) || detect()
}

/// What [`vectorised`] expands to.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[inline]
        #[target_feature(enable = "avx2,fma,bmi2,popcnt")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the host has these features.
        return unsafe { with_avx2(body) };
    }
    baseline(body)
}

#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
fn baseline<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Asks for `elements` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(elements: &[T]) {
    for line in elements.chunks(64 / size_of::<T>()) {
        prefetch_one(&line[0]);
    }
}

/// Asks for the line of `element` to be brought into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_one<T>(element: &T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it accesses nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(element).cast()) };
    }
}
