//! Keeps freed buffers for reuse, because faulting in fresh pages costs more than most kernels.
//!
//! The pool never holds more than [`CAP`], and it makes room before it maps anything, so that it
//! adds little to the most memory that the program has needed.

use crate::lock;
use crate::os::pages::{HUGE_PAGE, PAGE, Pages, is_free};
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Mutex;

const CAP: usize = 1 << 30;

/// What large allocations leave free, so that there is still room to compile and to report errors.
const HEADROOM: usize = 64 << 20;

/// How far spare buffers may raise the total above the program's own peak.
const ALLOWANCE: usize = 32 << 20;

/// A load waits for any recent store whose address is the same modulo this, so successive buffers
/// start `STAGGER` apart within it.
const ALIAS_PERIOD: usize = 4096;
const STAGGER: usize = 25 * 64;

struct Pool {
    /// Oldest first.
    spare: VecDeque<Pages>,
    spare_bytes: usize,
    lent_bytes: usize,
    peak_lent_bytes: usize,
    /// Where in its pages the latest buffer starts.
    lead: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    spare: VecDeque::new(),
    spare_bytes: 0,
    lent_bytes: 0,
    peak_lent_bytes: 0,
    lead: 0,
});

impl Pool {
    fn shrink_to(&mut self, bytes: usize) {
        while self.spare_bytes > bytes {
            self.spare_bytes -= self.spare.pop_front().expect("spare bytes lie in buffers").len;
        }
    }

    fn reuse(&mut self, len: usize) -> Option<Pages> {
        // The newest is the likeliest to be in cache.
        let pages = self.spare.remove(self.spare.iter().rposition(|pages| pages.len == len)?)?;
        self.spare_bytes -= len;
        Some(pages)
    }

    fn map(&mut self, len: usize) -> Option<Pages> {
        let peak = self.peak_lent_bytes;
        self.shrink_to((peak + peak / 2).saturating_sub(self.lent_bytes + len) + ALLOWANCE);
        // The smallest may use half of the headroom, so that a full process can still do small work.
        let map = || {
            Pages::map(len).filter(|_| is_free(HEADROOM.min(HEADROOM / 2 + len.saturating_mul(8))))
        };
        map().or_else(|| {
            self.shrink_to(0);
            map()
        })
    }
}

/// Rounds up by at most an eighth, so that similar sizes share buffers, and adds room to stagger.
fn size_class(len: usize) -> usize {
    let grain = (len.next_power_of_two() / 16).clamp(PAGE, 8 * HUGE_PAGE);
    len.next_multiple_of(grain) + PAGE
}

/// The start of at least `len` initialised bytes.
pub fn take(len: usize) -> Option<NonNull<u8>> {
    // Huge pages are few, and the threads that fill them can share their faults.
    let populate = |pages: &Pages| (pages.len < HUGE_PAGE).then(|| pages.populate(len));
    lend(len, |pool, len| {
        pool.reuse(len).or_else(|| pool.map(len).inspect(|pages| _ = populate(pages)))
    })
}

/// [`take`], of pages that have never been used, and so are zeros.
pub fn take_fresh(len: usize) -> Option<NonNull<u8>> {
    lend(len, Pool::map)
}

fn lend(len: usize, find: impl FnOnce(&mut Pool, usize) -> Option<Pages>) -> Option<NonNull<u8>> {
    if len > isize::MAX as usize / 2 {
        return None;
    }
    let len = size_class(len);
    let mut pool = lock(&POOL);
    let pages = find(&mut pool, len)?;
    pool.lent_bytes += len;
    pool.peak_lent_bytes = pool.peak_lent_bytes.max(pool.lent_bytes);
    pool.lead = (pool.lead + STAGGER) % ALIAS_PERIOD;
    // SAFETY: the size class has a page to spare.
    Some(unsafe { std::mem::ManuallyDrop::new(pages).start.add(pool.lead) })
}

/// Gives the spare buffers back to the system.
pub fn empty() {
    lock(&POOL).shrink_to(0);
}

/// # Safety
/// `start` came from `take(len)`, and is not used again.
pub unsafe fn give_back(start: NonNull<u8>, len: usize) {
    // SAFETY: the pages start on a multiple of the period, and the buffer less than one further.
    let start = unsafe { start.sub(start.addr().get() % ALIAS_PERIOD) };
    let pages = Pages { start, len: size_class(len), guard: 0 };
    let mut pool = lock(&POOL);
    pool.lent_bytes -= pages.len;
    if let Some(room) = CAP.checked_sub(pages.len) {
        pool.shrink_to(room);
        pool.spare_bytes += pages.len;
        pool.spare.push_back(pages);
    }
}
