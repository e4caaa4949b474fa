//! The cheapest functions of two operands, on rows where they lie.
//!
//! Copying a strided or a broadcast operand side by side would cost these as much as their arithmetic.

use crate::map::Function;
use crate::{Block, vectorised};

/// The loops of one function on one dtype.
#[derive(Clone, Copy)]
pub struct Direct(unsafe fn([usize; 2], &[Block; 3]));

impl Direct {
    pub(crate) const fn of<F: Function<C = ()>>() -> Direct {
        assert!(!F::IS_PARTIAL);
        Direct(run::<F>)
    }

    /// Sets some rows of the first of `blocks` to the function of the other two.
    ///
    /// # Safety
    /// Each has aligned elements of that `shape`. The result repeats none, and either is the first operand or
    /// overlaps neither.
    #[inline(always)]
    pub unsafe fn run(self, shape: [usize; 2], blocks: &[Block; 3]) {
        // SAFETY: as the caller promises.
        unsafe { (self.0)(shape, blocks) }
    }
}

unsafe fn run<F: Function<C = ()>>([rows, len]: [usize; 2], blocks: &[Block; 3]) {
    let sizes =
        [size_of::<F::Result>(), size_of::<F::A>(), size_of::<F::B>()].map(|size| size as isize);
    let apply = |a, b| F::usual(a, b, (), &mut false);
    vectorised! {
        let [to, left, right] = *blocks;
        let is_in_place = sizes[0] == sizes[1] && to.start == left.start;
        macro_rules! for_each {
            (|$result:ident, $a:ident, $b:ident| $body:expr) => {
                for row in 0..rows as isize {
                    // SAFETY: as the caller of `Direct::run` promises.
                    unsafe {
                        let $result = to.start.offset(row * to.pitch).cast::<F::Result>();
                        let $a = left.start.offset(row * left.pitch).cast::<F::A>();
                        let $b = right.start.offset(row * right.pitch).cast::<F::B>();
                        (0..len as isize).for_each($body);
                    }
                }
            };
        }
        match [to.step == sizes[0], left.step == sizes[1], right.step == sizes[2]] {
            [true, true, true] if is_in_place => for_each!(|result, _a, b| {
                move |at| *result.offset(at) = apply(*result.cast::<F::A>().offset(at), *b.offset(at))
            }),
            [true, true, false] if is_in_place && right.step == 0 => for_each!(|result, _a, b| {
                let b = *b;
                move |at| *result.offset(at) = apply(*result.cast::<F::A>().offset(at), b)
            }),
            [true, true, true] => {
                for_each!(|result, a, b| move |at| *result.offset(at) = apply(*a.offset(at), *b.offset(at)))
            }
            [true, true, false] if right.step == 0 => for_each!(|result, a, b| {
                let b = *b;
                move |at| *result.offset(at) = apply(*a.offset(at), b)
            }),
            [true, false, true] if left.step == 0 => for_each!(|result, a, b| {
                let a = *a;
                move |at| *result.offset(at) = apply(a, *b.offset(at))
            }),
            _ => for_each!(|result, a, b| move |at: isize| {
                *result.byte_offset(at * to.step) = apply(*a.byte_offset(at * left.step), *b.byte_offset(at * right.step))
            }),
        }
    }
}
