//! Bounds the memory that pending work alone keeps alive, across the process.
//!
//! ```text
//! for batch in batches:            each result is small, but while it is pending
//!     kept.append(batch > 0.5)     it pins a batch that NumPy would have freed
//! ```
//!
//! It works as a garbage collector does. An array enters a ledger when pending work first reads it,
//! and the ledger is swept whenever it has grown by half. A sweep counts the *pinned* buffers, which
//! nothing but pending work holds, and finds the results that the program holds in their place.
//! NumPy would have stored just those results. So if the buffers are far larger, they are evaluated.

use super::Lazy;
use super::node::Node;
use crate::evaluate::{is_orphan, readers};
use crate::lock;
use rustc_hash::FxHashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

/// Pending work may pin this much, whatever the size of its results.
pub const SLACK_BYTES: usize = 16 << 20;

/// An entry counts as at least this much of the ledger's size, so that sweeping is amortised.
const ENTRY_BYTES: usize = 4 << 10;

struct Ledger {
    /// Arrays that have had a pending reader. One that was pending itself may since have a buffer.
    entries: Vec<Weak<Node>>,
    /// How many more bytes may enter before the next sweep.
    credit: usize,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { entries: Vec::new(), credit: SLACK_BYTES });
static IS_SWEEP_DUE: AtomicBool = AtomicBool::new(false);

/// How many bytes pending work may pin, if its results have `result_bytes`.
pub fn allowance(result_bytes: usize) -> usize {
    SLACK_BYTES.saturating_add(result_bytes.saturating_mul(2))
}

/// Notes that `array` has gained its first pending reader.
pub fn enter(array: &Lazy) {
    let mut ledger = lock(&LEDGER);
    ledger.entries.push(Arc::downgrade(&array.0));
    ledger.credit = ledger.credit.saturating_sub(array.bytes());
    if ledger.credit == 0 {
        IS_SWEEP_DUE.store(true, Relaxed);
    }
}

/// Evaluates the results that pin too much, if enough has been recorded since the last look.
#[inline]
pub fn release_if_due() {
    if IS_SWEEP_DUE.load(Relaxed) && IS_SWEEP_DUE.swap(false, Relaxed) {
        release(sweep());
    }
}

/// Drops the entries that no pending work reads any more, and returns the pinned buffers.
fn sweep() -> Vec<Lazy> {
    let entries = std::mem::take(&mut lock(&LEDGER).entries);
    let mut arrays: Vec<Lazy> = entries.iter().filter_map(Weak::upgrade).map(Lazy).collect();
    arrays.retain(|array| array.0.pending_readers.load(Relaxed) > 0);
    arrays.sort_unstable_by_key(Lazy::version);
    arrays.dedup_by_key(|array| array.version());

    let weight = |array: &Lazy| if array.is_computed() { array.bytes() } else { ENTRY_BYTES };
    let mut ledger = lock(&LEDGER);
    ledger.entries.extend(arrays.iter().map(|array| Arc::downgrade(&array.0)));
    ledger.credit = SLACK_BYTES + arrays.iter().map(weight).sum::<usize>() / 2;
    drop(ledger);

    arrays.retain(|array| array.is_computed() && is_orphan(array));
    arrays
}

fn release(pinned: Vec<Lazy>) {
    let bytes = |arrays: &[Lazy]| arrays.iter().map(Lazy::bytes).fold(0, usize::saturating_add);
    let pinned_bytes = bytes(&pinned);
    if pinned_bytes <= SLACK_BYTES {
        return;
    }
    let mut results = held_results(pinned);
    // Storing a broadcast would take more than it frees.
    results.retain(|result| !result.is_inflated());
    if pinned_bytes > allowance(bytes(&results)) {
        results.sort_unstable_by_key(Lazy::version);
        results.into_iter().for_each(|result| result.settle());
    }
}

/// The nearest values that are made from `orphans` and that the program holds.
fn held_results(orphans: Vec<Lazy>) -> Vec<Lazy> {
    let (mut stack, mut seen, mut results) = (orphans, FxHashSet::default(), Vec::new());
    while let Some(node) = stack.pop() {
        if is_orphan(&node) {
            stack.extend(readers(&node).into_iter().filter(|reader| seen.insert(reader.version())));
        } else if !node.is_computed() {
            results.push(node);
        }
    }
    results
}
