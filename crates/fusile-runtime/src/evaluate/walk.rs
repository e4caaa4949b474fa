//! Finds the nodes behind some roots, and claims the pending ones.
//!
//! An evaluation may overwrite a buffer that only its own nodes read, so no two may share a pending
//! node. Walks take turns under one lock, which is not held while kernels compile or run. A walk
//! that meets another evaluation's node waits for that evaluation to end, and starts again.
//! A signal handler need not wait for its own thread's: that has stopped where every node is computed
//! or computable, and it holds the buffers that it still reads.

use crate::embedding::unlocked;
use crate::lock;
use crate::node::{Node, Op};
use fusile_ir::graph::Interest;
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

struct Registry {
    walks_begun: u64,
    claims_ended: u64,
    /// The walks whose claims stand, and the thread of each.
    running: Vec<(u64, usize)>,
    waiting: usize,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { walks_begun: 0, claims_ended: 0, running: Vec::new(), waiting: 0 });
static ENDED: Condvar = Condvar::new();

impl Registry {
    /// Whether `node` is pending, and claimed by another thread.
    fn is_anothers(&self, node: &Node) -> bool {
        let walk = node.mark.walk.load(Relaxed);
        self.running.iter().any(|claim| claim.0 == walk && claim.1 != this_thread())
            && !node.is_computed()
    }
}

/// A node that a walk reached. Scalars are not visited.
pub struct Visit {
    pub node: Arc<Node>,
    /// How many times visited nodes have it as an operand.
    pub readers: usize,
    /// The visits of its operands.
    pub operands: SmallVec<[usize; 3]>,
    pub is_root: bool,
}

pub struct Walk {
    pub visits: Vec<Visit>,
    number: u64,
    registry: MutexGuard<'static, Registry>,
}

/// The exclusive right to compute a walk's pending nodes.
pub struct Claim(u64);

impl Walk {
    pub fn from(roots: &[&Arc<Node>]) -> Walk {
        loop {
            let mut registry = lock(&REGISTRY);
            registry.walks_begun += 1;
            let mut walk =
                Walk { visits: Vec::with_capacity(16), number: registry.walks_begun, registry };
            if roots.iter().filter(|root| !root.is_computed()).all(|root| walk.add_root(root)) {
                return walk;
            }
            let seen = walk.registry.claims_ended;
            drop(walk);
            // The other evaluation may need the interpreter's lock to finish.
            unlocked(|| wait_for_a_claim_to_end(seen));
        }
    }

    /// Walks on from `root`, unless that leads to a node that another evaluation has claimed.
    pub fn add_root(&mut self, root: &Arc<Node>) -> bool {
        let known = self.visits.len();
        let mut new = SmallVec::new();
        let reached = self.reach(root, &mut new);
        self.admit(&mut new);
        let found = reached.filter(|_| self.explore(known));
        match found {
            Some(at) => self.visits[at].is_root = true,
            None => {
                self.visits.drain(known..).for_each(|visit| visit.node.mark.walk.store(0, Relaxed))
            }
        }
        for at in known..self.visits.len() {
            for number in 0..self.visits[at].operands.len() {
                let operand = self.visits[at].operands[number];
                self.visits[operand].readers += 1;
            }
        }
        found.is_some()
    }

    fn explore(&mut self, mut next: usize) -> bool {
        let mut found = SmallVec::<[Arc<Node>; 4]>::new();
        while let Some(Visit { node, .. }) = self.visits.get(next) {
            let mut is_free = true;
            if !node.is_computed() {
                let mut places = SmallVec::new();
                let links = lock(&node.links);
                if let Some(pending) = &links.pending {
                    for operand in pending.nodes().filter(|node| node.known_scalar().is_none()) {
                        match self.reach(operand, &mut found) {
                            Some(at) => places.push(at),
                            None => is_free = false,
                        }
                    }
                    // A call's results are computed together, so they are claimed together.
                    if let Op::Call(call) = &pending.op {
                        for result in call.later.iter().filter_map(|later| later.2.upgrade()) {
                            is_free &= self.reach(&result, &mut found).is_some();
                        }
                    }
                }
                drop(links);
                self.visits[next].operands = places;
                self.admit(&mut found);
            }
            if !is_free {
                return false;
            }
            next += 1;
        }
        true
    }

    /// The visit of `node`, unless another evaluation has claimed it. A new one waits in `found`.
    fn reach(&self, node: &Arc<Node>, found: &mut SmallVec<[Arc<Node>; 4]>) -> Option<usize> {
        let mark = &node.mark;
        if !self.has_reached(node) {
            if self.registry.is_anothers(node) {
                return None;
            }
            mark.walk.store(self.number, Relaxed);
            mark.at.store(self.visits.len() + found.len(), Relaxed);
            found.push(node.clone());
        }
        Some(mark.at.load(Relaxed))
    }

    #[inline(always)]
    fn admit(&mut self, found: &mut SmallVec<[Arc<Node>; 4]>) {
        found.reverse();
        while let Some(node) = found.pop() {
            self.visits.push(Visit { node, readers: 0, operands: SmallVec::new(), is_root: false });
        }
    }

    pub fn has_reached(&self, node: &Node) -> bool {
        node.mark.walk.load(Relaxed) == self.number
    }

    /// The place of `node` among the visits, if it was reached.
    pub fn visit_of(&self, node: &Node) -> Option<usize> {
        self.has_reached(node).then(|| node.mark.at.load(Relaxed))
    }

    /// The pending visits, in the order that the program made them.
    pub fn pending_in_order(&self) -> Vec<usize> {
        // A walk goes from the newest back, so in reverse little is left to sort.
        let mut order = Vec::with_capacity(self.visits.len());
        order
            .extend((0..self.visits.len()).rev().filter(|&at| !self.visits[at].node.is_computed()));
        order.sort_unstable_by_key(|&at| self.visits[at].node.version);
        order
    }

    /// Lets other walks begin.
    pub fn claim(mut self) -> (Claim, Vec<Visit>) {
        self.registry.running.push((self.number, this_thread()));
        (Claim(self.number), self.visits)
    }
}

/// A number that no other running thread has.
fn this_thread() -> usize {
    thread_local!(static MARKER: u8 = const { 0 });
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}

fn wait_for_a_claim_to_end(seen: u64) {
    let mut registry = lock(&REGISTRY);
    registry.waiting += 1;
    let woken = ENDED.wait_while(registry, |registry| registry.claims_ended == seen);
    woken.unwrap_or_else(PoisonError::into_inner).waiting -= 1;
}

/// Whether another thread's evaluation has claimed `node`.
pub fn is_being_computed(node: &Node) -> bool {
    lock(&REGISTRY).is_anothers(node)
}

/// Waits for the evaluations that other threads have begun.
pub fn wait_for_other_threads() {
    let begun = lock(&REGISTRY).walks_begun;
    loop {
        let registry = lock(&REGISTRY);
        if !registry.running.iter().any(|claim| claim.0 <= begun && claim.1 != this_thread()) {
            return;
        }
        let seen = registry.claims_ended;
        drop(registry);
        unlocked(|| wait_for_a_claim_to_end(seen));
    }
}

impl Visit {
    /// Whether the program, or pending work outside the walk, holds the node.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.node.is_held_beyond(self.readers)
    }

    /// Who cares about the node once the evaluation is over.
    #[inline]
    pub fn interest(&self) -> Interest {
        match () {
            _ if self.is_root => Interest::Wanted,
            _ if self.is_held() => Interest::Held,
            _ => Interest::None,
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut registry = lock(&REGISTRY);
        // A signal handler's walk has marked nodes of the evaluation that it interrupted, so its claim
        // stands until that one ends.
        let thread = this_thread();
        if registry.running.iter().any(|claim| claim.1 == thread && claim.0 < self.0) {
            return;
        }
        registry.running.retain(|claim| claim.1 != thread);
        registry.claims_ended += 1;
        if registry.waiting > 0 {
            ENDED.notify_all();
        }
    }
}
