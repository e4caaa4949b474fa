//! Moves together the contiguous elements that a mask selects.

use super::share::{Effort, Sharing};
use crate::Error;
use smallvec::SmallVec;

/// The flags in one unit of work.
const STRETCH: usize = 8192;

/// How many `flags` are not 0.
pub fn count_flags(flags: &[u8]) -> usize {
    // Sums of bytes that cannot overflow are the ones that vectorise well.
    fusile_loops::vectorised! {
        let mut count = 0;
        for part in flags.chunks(128) {
            count += usize::from(part.iter().fold(0, |sum: u8, &flag| sum + flag.min(1)));
        }
        count
    }
}

/// A mask that has been counted.
pub struct Compression<'a> {
    flags: &'a [u8],
    /// How many are selected before each stretch, and then in all.
    before: SmallVec<[usize; 8]>,
}

impl<'a> Compression<'a> {
    /// Each of the `flags` is 0 or 1.
    pub fn by(flags: &'a [u8]) -> Compression<'a> {
        let mut before = SmallVec::from_slice(&[0]);
        flags
            .chunks(STRETCH)
            .for_each(|stretch| before.push(before[before.len() - 1] + count_flags(stretch)));
        Compression { flags, before }
    }

    /// How many elements it selects.
    pub fn count(&self) -> usize {
        self.before[self.before.len() - 1]
    }

    /// Fills `to` with what it selects of the elements of `size` bytes at `from`.
    ///
    /// # Safety
    /// There is an element for each flag, and `to` has room and is used by nothing else.
    pub unsafe fn run(
        &self,
        size: usize,
        from: *const u8,
        to: *mut u8,
        sharing: &mut Sharing,
    ) -> Result<(), Error> {
        let (len, [from, to]) =
            (self.flags.len(), [from.expose_provenance(), to.expose_provenance()]);
        let bytes = (len + 2 * size * self.count()) as f64;
        let effort =
            Effort { units: self.before.len() - 1, cycles: len as f64, bytes, scratch_bytes: 0 };
        sharing.run(&effort, &|_, units| {
            let (first, kept) =
                (units.start * STRETCH, self.before[units.start]..self.before[units.end]);
            let [from, to] = [from + first * size, to + kept.start * size]
                .map(std::ptr::with_exposed_provenance_mut);
            // SAFETY: as the caller promises, and tasks write different elements.
            unsafe {
                fusile_loops::compress(
                    size,
                    &self.flags[first..len.min(units.end * STRETCH)],
                    from,
                    (to, kept.len()),
                )
            }
        })
    }
}
