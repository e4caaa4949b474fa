//! Counts the buffers that pending work alone keeps alive.
//!
//! A buffer is an *orphan* when the program has dropped it but a pending node still reads it. NumPy
//! would have freed it, so it is *charged* to the ledger. A pending value that the program holds would
//! take memory in NumPy and takes none here, so it may *guarantee* orphans up to its own size, which
//! takes them off the ledger until it is computed or dropped. So at all times:
//!
//! ```text
//! bytes in buffers  <=  bytes that NumPy would hold  +  bytes charged
//! ```

use super::{Data, Node};
use crate::lock;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

pub struct Ledger {
    /// Oldest first. Those that have since been freed are skipped.
    charges: Mutex<VecDeque<Charge>>,
    bytes: AtomicUsize,
    orphans: AtomicUsize,
}

struct Charge {
    orphan: Weak<Node>,
    /// The pending node that last guaranteed it. Its successor is likely to be among that one's readers.
    former_guarantor: Weak<Node>,
}

/// A node's standing with its ledger.
pub struct Account {
    pub ledger: &'static Ledger,
    is_charged: AtomicBool,
    /// Spares the usual temporary the lock on its links.
    is_guarantor: AtomicBool,
}

/// The orphans that one pending value answers for.
#[derive(Default)]
pub struct Guarantees {
    orphans: Vec<Weak<Node>>,
    bytes: usize,
}

impl Ledger {
    pub const fn new() -> Ledger {
        Ledger {
            charges: Mutex::new(VecDeque::new()),
            bytes: AtomicUsize::new(0),
            orphans: AtomicUsize::new(0),
        }
    }

    /// How many orphans are charged, and their bytes.
    #[inline]
    pub fn balance(&self) -> (usize, usize) {
        (self.orphans.load(Relaxed), self.bytes.load(Relaxed))
    }

    /// Takes the oldest charge off the ledger. Returns its buffer, and the one that last guaranteed it.
    pub fn take_oldest(&self) -> Option<(Arc<Node>, Option<Arc<Node>>)> {
        loop {
            let Charge { orphan, former_guarantor } = lock(&self.charges).pop_front()?;
            if let Some(orphan) = orphan.upgrade() {
                orphan.discharge();
                return Some((orphan, former_guarantor.upgrade()));
            }
        }
    }
}

impl Account {
    #[inline]
    pub fn with(ledger: &'static Ledger) -> Account {
        Account { ledger, is_charged: false.into(), is_guarantor: false.into() }
    }
}

impl Guarantees {
    /// Charges again those of the orphans that still exist.
    pub fn withdraw(self, guarantor: Weak<Node>) {
        for orphan in self.orphans.iter().filter_map(Weak::upgrade) {
            orphan.charge(guarantor.clone());
        }
    }
}

impl Node {
    /// Notes that only pending nodes hold it now.
    #[inline]
    pub fn note_orphaned(self: &Arc<Node>) {
        match self.data.get() {
            Some(Data::Scalar(_)) => {}
            Some(_) => self.charge(Weak::new()),
            None if self.account.is_guarantor.load(Relaxed) => {
                let guarantees = self.look(|pending| pending.guarantees.take()).flatten();
                guarantees.into_iter().for_each(|all| all.withdraw(Arc::downgrade(self)));
            }
            None => {}
        }
    }

    /// Has this pending value answer for `orphan`, and returns true, if it is large enough.
    pub fn guarantee(&self, orphan: &Arc<Node>) -> bool {
        let accepts = self.look(|pending| {
            let bytes = pending.guarantees.as_ref().map_or(0, |all| all.bytes) + orphan.bytes();
            if bytes <= self.bytes() {
                let guarantees = pending.guarantees.get_or_insert_default();
                guarantees.bytes = bytes;
                guarantees.orphans.push(Arc::downgrade(orphan));
                self.account.is_guarantor.store(true, Relaxed);
            }
            bytes <= self.bytes()
        });
        accepts == Some(true)
    }

    fn charge(self: &Arc<Node>, former_guarantor: Weak<Node>) {
        if self.account.is_charged.swap(true, Relaxed) {
            return;
        }
        let ledger = self.account.ledger;
        ledger.orphans.fetch_add(1, Relaxed);
        ledger.bytes.fetch_add(self.bytes(), Relaxed);
        let mut charges = lock(&ledger.charges);
        if charges.len() == charges.capacity() {
            charges.retain(|charge| charge.orphan.strong_count() > 0);
            // Leave room for as many again, or the next push would sweep once more.
            let alive = charges.len();
            charges.reserve(alive);
        }
        charges.push_back(Charge { orphan: Arc::downgrade(self), former_guarantor });
    }

    #[inline]
    pub(super) fn discharge(&self) {
        let Account { ledger, is_charged, .. } = &self.account;
        if is_charged.load(Relaxed) && is_charged.swap(false, Relaxed) {
            ledger.orphans.fetch_sub(1, Relaxed);
            ledger.bytes.fetch_sub(self.bytes(), Relaxed);
        }
    }
}
