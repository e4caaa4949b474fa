//! Maps real elements to words that compare as they should be sorted, and back.

use crate::routines::word::Word;
use fusile_ir::{DType, Kind};
use fusile_loops::vectorised;

/// A one-to-one map, so NaNs keep their payloads, and the two zeros are distinct neighbours.
#[derive(Clone, Copy)]
pub struct Codec<W> {
    /// Makes unsigned integers signed, and reverses the order if that is wanted.
    flip: W,
    /// The bits that count backwards in a negative element.
    magnitude: W,
    /// How many NaNs would come first. Subtracting it wraps them around to the end.
    nans: W,
}

/// The bits of a float's fraction.
pub fn fraction_mask(dtype: DType) -> u64 {
    let bits = match dtype {
        DType::BFloat16 => 7,
        DType::Float16 => 10,
        DType::Float32 => 23,
        _ => 52,
    };
    (1 << bits) - 1
}

impl<W: Word> Codec<W> {
    pub const IDENTITY: Codec<W> = Codec { flip: W::ZERO, magnitude: W::ZERO, nans: W::ZERO };

    pub fn new(dtype: DType, descending: bool) -> Codec<W> {
        let when = |condition, bits| if condition { bits } else { W::ZERO };
        if dtype.is_float() {
            let nans = W::truncate(fraction_mask(dtype));
            return Codec { flip: when(descending, W::MIN), magnitude: W::MAX, nans };
        }
        let flip = when(dtype.kind() != Kind::Signed, W::MIN) ^ when(descending, !W::ZERO);
        Codec { flip, magnitude: W::ZERO, nans: W::ZERO }
    }

    #[inline(always)]
    pub fn is_float(self) -> bool {
        self.magnitude != W::ZERO
    }

    #[inline(always)]
    pub fn encode(self, element: W) -> W {
        let bits = element ^ self.flip;
        (bits ^ (bits.sign_mask() & self.magnitude)).minus(self.nans)
    }

    #[inline(always)]
    pub fn decode(self, key: W) -> W {
        let bits = key.plus(self.nans);
        bits ^ (bits.sign_mask() & self.magnitude) ^ self.flip
    }

    /// Whether `elements` are in order. It stops soon after the first that is not.
    pub fn is_sorted(self, elements: &[W]) -> bool {
        self.never(elements, |before, after| before > after)
    }

    /// Whether `elements` are in the opposite order.
    pub fn is_reversed(self, elements: &[W]) -> bool {
        self.never(elements, |before, after| before < after)
    }

    fn never(self, elements: &[W], is_wrong: impl Fn(W, W) -> bool) -> bool {
        const BLOCK: usize = 128;
        let later = elements.get(1..).unwrap_or_default();
        vectorised! {
            for (before, after) in elements.chunks(BLOCK).zip(later.chunks(BLOCK)) {
                let mut wrong = W::ZERO;
                for (&a, &b) in before.iter().zip(after) {
                    wrong = wrong | W::truncate(is_wrong(self.encode(a), self.encode(b)).into());
                }
                if wrong != W::ZERO {
                    return false;
                }
            }
            true
        }
    }
}
