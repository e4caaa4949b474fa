//! Eight 32-bit keys in a vector, and the four things that a sorting network does with them.

pub const LANES: usize = 8;

/// Every method is inlined, so that its constant arguments pick the instruction.
pub trait Lanes: bytemuck::Pod {
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// Gives each lane the key of the lane whose number differs by the bits of `mask`.
    fn exchange(self, mask: usize) -> Self;
    /// Takes from `other` the lanes whose number has `bit` set.
    fn blend(self, other: Self, bit: usize) -> Self;
}

/// For any processor. The compiler makes what vectors of it that it can.
impl Lanes for [i32; LANES] {
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        each_lane(|lane| self[lane].min(other[lane]))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        each_lane(|lane| self[lane].max(other[lane]))
    }

    #[inline(always)]
    fn exchange(self, mask: usize) -> Self {
        each_lane(|lane| self[lane ^ mask])
    }

    #[inline(always)]
    fn blend(self, other: Self, bit: usize) -> Self {
        each_lane(|lane| if lane & bit == 0 { self[lane] } else { other[lane] })
    }
}

#[inline(always)]
fn each_lane(key: impl Fn(usize) -> i32) -> [i32; LANES] {
    [key(0), key(1), key(2), key(3), key(4), key(5), key(6), key(7)]
}

#[cfg(target_arch = "x86_64")]
pub use avx2::with_avx2;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::{Lanes, each_lane};
    use bytemuck::cast;
    use std::arch::x86_64::*;

    /// Nothing outside this module can name it, so it is used only where the host has AVX2.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Avx2(__m256i);

    // SAFETY: it is a vector of integers, of which all zeros is one.
    unsafe impl bytemuck::Zeroable for Avx2 {}
    // SAFETY: so is any other pattern of bits.
    unsafe impl bytemuck::Pod for Avx2 {}

    /// The type of vector to use, if the host has AVX2.
    pub fn with_avx2() -> Option<impl Lanes> {
        fusile_loops::vector::has_avx2().then(<Avx2 as bytemuck::Zeroable>::zeroed)
    }

    impl Lanes for Avx2 {
        #[inline(always)]
        fn min(self, other: Avx2) -> Avx2 {
            // SAFETY: the host has AVX2.
            Avx2(unsafe { _mm256_min_epi32(self.0, other.0) })
        }

        #[inline(always)]
        fn max(self, other: Avx2) -> Avx2 {
            // SAFETY: the host has AVX2.
            Avx2(unsafe { _mm256_max_epi32(self.0, other.0) })
        }

        #[inline(always)]
        fn exchange(self, mask: usize) -> Avx2 {
            let sources = cast(each_lane(|lane| (lane ^ mask) as i32));
            // SAFETY: the host has AVX2.
            Avx2(unsafe { _mm256_permutevar8x32_epi32(self.0, sources) })
        }

        #[inline(always)]
        fn blend(self, other: Avx2, bit: usize) -> Avx2 {
            let taken = cast(each_lane(|lane| -i32::from(lane & bit != 0)));
            // SAFETY: the host has AVX2.
            Avx2(unsafe { _mm256_blendv_epi8(self.0, other.0, taken) })
        }
    }
}
