//! The Rust interface, as users meet it. The Python tests hold its numbers to NumPy's.

mod conversions;
mod errors;
mod indexing;
mod kernels;
mod operations;
mod views;

use fusile::Array;
use fusile::internal::testing::{Config, Immediate, configure, thread_stats};

/// Equal in dtype too, which `==` does not ask.
#[track_caller]
fn assert_same(got: Array, want: Array) {
    assert_eq!(got.dtype(), want.dtype());
    assert_eq!(got, want);
}

/// The [cost] of `work` when all of it is compiled.
fn compiled_cost(work: impl FnOnce()) -> (u64, u64) {
    let usual = configure(Config { immediate: Immediate::Never, ..Config::default() });
    let cost = cost(work);
    configure(usual);
    cost
}

/// The kernels that `work` launches, and the bytes that it allocates.
fn cost(work: impl FnOnce()) -> (u64, u64) {
    let before = thread_stats();
    work();
    let after = thread_stats();
    (after.launches - before.launches, after.allocated_bytes - before.allocated_bytes)
}

/// 0, 1, 2 and so on, in memory.
fn counted<const RANK: usize>(shape: [usize; RANK]) -> Array {
    Array::from_slice(shape, &Vec::from_iter(0..shape.iter().product::<usize>() as i64))
}
