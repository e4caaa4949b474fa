//! Shares a routine's pieces of work among the CPU's threads.
//!
//! The pieces come from an iterator, so they can be disjoint `&mut` slices and no routine needs
//! `unsafe` to write in parallel.

use crate::lock;
use crate::threads::side_by_side;
use std::sync::Mutex;

/// The elements in a piece of a simple pass: enough to repay handing it over.
pub const PIECE: usize = 16 << 10;

/// How many of `available` threads a simple pass over `elements` keeps busy.
pub fn threads_for(elements: usize, available: usize) -> usize {
    (elements / PIECE).clamp(1, available)
}

/// Calls `work` on each piece, on as many threads as there are `workspaces`. Each keeps to its own.
pub fn share_with<S: Send, P>(
    workspaces: &mut [S],
    pieces: impl Iterator<Item = P> + Send,
    work: impl Fn(&mut S, P) + Sync,
) {
    let threads = workspaces.len().min(pieces.size_hint().1.unwrap_or(usize::MAX));
    let (workspaces, pieces) = (Mutex::new(workspaces.iter_mut()), Mutex::new(pieces));
    let next = || lock(&pieces).next();
    side_by_side(threads, &|| {
        let workspace = lock(&workspaces).next().expect("there is one for each thread");
        while let Some(piece) = next() {
            work(workspace, piece);
        }
    });
}

/// Calls `work` on each piece, on up to `threads` threads.
pub fn share<P>(threads: usize, pieces: impl Iterator<Item = P> + Send, work: impl Fn(P) + Sync) {
    share_with(&mut vec![(); threads], pieces, |(), piece| work(piece));
}

/// What `work` makes of each piece, in their order.
pub fn map<P, R: Send>(
    threads: usize,
    pieces: impl ExactSizeIterator<Item = P> + Send,
    work: impl Fn(P) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = (0..pieces.len()).map(|_| None).collect();
    share(threads, pieces.zip(&mut results), |(piece, result)| *result = Some(work(piece)));
    results.into_iter().flatten().collect()
}

/// `all`, cut into consecutive slices of these lengths.
pub fn cut<T>(
    mut all: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |len| all.split_off_mut(..len).expect("the lengths fit"))
}

pub fn copy<T: Copy + Send + Sync>(threads: usize, from: &[T], to: &mut [T]) {
    let pieces = to.chunks_mut(4 * PIECE).zip(from.chunks(4 * PIECE));
    share(threads, pieces, |(to, from)| to.copy_from_slice(from));
}
