//! The copies that a rank has of its neighbours' points, kept until the field changes.

use crate::region::{self, Patch, Region};
use crate::storage::Stamp;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Windows that keep moving over a field that stays must not fill memory with its copies.
const MOST_DELIVERIES: usize = 16;

/// Those of one stored field.
#[derive(Default)]
pub(crate) struct Copies(Mutex<Option<Box<Kept>>>);

struct Kept {
    stamp: Stamp,
    /// The boxes that each rank has been sent. All keep the same account, so that none has to ask.
    boxes: Vec<Vec<Region>>,
    /// This rank's.
    pieces: Vec<Patch>,
    deliveries: usize,
}

impl Copies {
    pub fn clear(&self) {
        *self.lock() = None;
    }

    /// Takes from what each rank `lacks` whatever it has been sent under this `stamp`, and returns this rank's.
    pub(super) fn deduct(&self, stamp: Stamp, lacks: &mut [Vec<Region>]) -> Vec<Patch> {
        let mut kept = self.lock();
        kept.take_if(|kept| kept.stamp != stamp || kept.deliveries == MOST_DELIVERIES);
        let kept = kept.get_or_insert_with(|| {
            Box::new(Kept {
                stamp,
                boxes: vec![Vec::new(); lacks.len()],
                pieces: Vec::new(),
                deliveries: 0,
            })
        });
        for (lacks, sent) in lacks.iter_mut().zip(&kept.boxes) {
            sent.iter().for_each(|sent| {
                *lacks = lacks.iter().flat_map(|lack| region::without(lack, sent)).collect()
            });
        }
        kept.pieces.clone()
    }

    /// Notes that each rank has since been sent these `boxes`, and that this one's are `pieces`.
    pub(super) fn add(&self, boxes: Vec<Vec<Region>>, pieces: &[Patch]) {
        if let Some(kept) = &mut *self.lock() {
            kept.boxes.iter_mut().zip(boxes).for_each(|(all, new)| all.extend(new));
            kept.pieces.extend_from_slice(pieces);
            kept.deliveries += 1;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Box<Kept>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
