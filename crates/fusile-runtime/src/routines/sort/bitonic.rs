//! Sorts up to some thousands of 32-bit keys with Batcher's bitonic network.
//!
//! It makes several times the comparisons of a merge sort, but eight at once, with no branch and no
//! scattered store, and its time does not depend on the data. Two things make it fast:
//!
//! - The order runs down each lane's column of vectors, and only then across the lanes. So all but
//!   six of the stages compare whole vectors and shuffle nothing. One transpose ends it.
//! - Each pass over memory does three stages, on eight vectors in registers.

use super::lanes::{LANES, Lanes};
use bytemuck::cast_slice_mut;
use fusile_loops::vectorised;

/// The vectors that one step holds in registers.
const GROUP: usize = 8;

/// How many keys the network for `len` has room for.
#[inline]
pub fn padded(len: usize) -> usize {
    len.next_power_of_two().max(GROUP * LANES)
}

/// Sorts the first `len` of `keys` into `sorted`. Both are [`padded`], and aligned for vectors.
pub fn sort(keys: &mut [i32], len: usize, sorted: &mut [i32]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(vector) = super::lanes::with_avx2() {
        return sort_as(vector, keys, len, sorted);
    }
    sort_as([0; LANES], keys, len, sorted);
}

/// Sorts with vectors of the first argument's type.
fn sort_as<V: Lanes>(_: V, keys: &mut [i32], len: usize, sorted: &mut [i32]) {
    keys[len..].fill(i32::MAX);
    let (rows, sorted): (&mut [V], &mut [V]) = (cast_slice_mut(keys), cast_slice_mut(sorted));
    sort_columns(rows, len.div_ceil(LANES));
    merge_lanes::<V, 1>(rows);
    merge_lanes::<V, 2>(rows);
    merge_lanes::<V, 4>(rows);
    vectorised! { transpose(rows, sorted) }
}

/// Compares these pairs of a group's vectors, in order.
macro_rules! compare {
    ($group:ident: $($low:literal $high:literal),*) => {{$(
        ($group[$low], $group[$high]) =
            ($group[$low].min($group[$high]), $group[$low].max($group[$high]));
    )*}};
}

/// Sorts each column. The rows from `used` on are padding, and are in place already.
fn sort_columns<V: Lanes>(rows: &mut [V], used: usize) {
    let half = rows.len() / 2;
    if rows.len() <= GROUP * GROUP {
        return vectorised! { sort_short_columns(rows, used) };
    }
    sort_columns(&mut rows[..half], used.min(half));
    if used > half {
        sort_columns(&mut rows[half..], used - half);
        let whole = &mut *rows;
        vectorised! { fold(whole) }
        clean(rows, rows.len() / GROUP);
    }
}

#[inline(always)]
fn sort_short_columns<V: Lanes>(rows: &mut [V], used: usize) {
    for group in rows[..used.next_multiple_of(GROUP)].as_chunks_mut::<GROUP>().0 {
        let mut v = *group;
        compare!(v: 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7);
        compare!(v: 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
        *group = v;
    }
    let mut size = 2 * GROUP;
    while size <= rows.len() {
        let rows = &mut rows[..used.next_multiple_of(size)];
        for block in rows.chunks_exact_mut(size) {
            fold(block);
        }
        clean_short(rows, size / GROUP);
        size *= 2;
    }
}

/// The first three stages of merging two sorted halves. They leave each eighth bitonic, and below
/// the next. The first compares the lower half with the mirror image of the upper.
#[inline(always)]
fn fold<V: Lanes>(rows: &mut [V]) {
    let [a, b, c, d, e, f, g, h] = eighths(rows);
    for low in 0..a.len() {
        let high = a.len() - 1 - low;
        let mut v = [a[low], b[low], c[low], d[low], e[high], f[high], g[high], h[high]];
        compare!(v: 0 7, 1 6, 2 5, 3 4, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
        [a[low], b[low], c[low], d[low], e[high], f[high], g[high], h[high]] = v;
    }
}

/// Sorts the columns of each block of `size` rows, which are bitonic.
fn clean<V: Lanes>(rows: &mut [V], size: usize) {
    if size <= GROUP {
        return vectorised! { clean_short(rows, size) };
    }
    if size <= GROUP * GROUP {
        return vectorised! {
            for block in rows.chunks_exact_mut(size) {
                halve_thrice(block);
                clean_short(block, size / GROUP);
            }
        };
    }
    for block in rows.chunks_exact_mut(size) {
        let whole = &mut *block;
        vectorised! { halve_thrice(whole) }
        clean(block, size / GROUP);
    }
}

#[inline(always)]
fn halve_thrice<V: Lanes>(rows: &mut [V]) {
    let [a, b, c, d, e, f, g, h] = eighths(rows);
    for at in 0..a.len() {
        let mut v = [a[at], b[at], c[at], d[at], e[at], f[at], g[at], h[at]];
        compare!(v: 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
        [a[at], b[at], c[at], d[at], e[at], f[at], g[at], h[at]] = v;
    }
}

/// [`clean`], for blocks of 2, 4 or 8.
#[inline(always)]
fn clean_short<V: Lanes>(rows: &mut [V], size: usize) {
    for group in rows.as_chunks_mut::<GROUP>().0 {
        let mut v = *group;
        if size == 8 {
            compare!(v: 0 4, 1 5, 2 6, 3 7);
        }
        if size >= 4 {
            compare!(v: 0 2, 1 3, 4 6, 5 7);
        }
        compare!(v: 0 1, 2 3, 4 5, 6 7);
        *group = v;
    }
}

/// Merges each sorted run of `RUN` columns with the next.
fn merge_lanes<V: Lanes, const RUN: usize>(rows: &mut [V]) {
    let (lower, upper) = rows.split_at_mut(rows.len() / 2);
    vectorised! {
        for (a, b) in lower.iter_mut().zip(upper.iter_mut().rev()) {
            let mirrored = b.exchange(2 * RUN - 1);
            let (low, high) = (a.min(mirrored), a.max(mirrored));
            *a = clean_lanes::<V, RUN>(low.blend(high, RUN));
            *b = clean_lanes::<V, RUN>(high.blend(low, RUN).exchange(2 * RUN - 1));
        }
    }
    clean(rows, rows.len());
}

/// The stages that compare lanes within each run of `RUN`.
#[inline(always)]
fn clean_lanes<V: Lanes, const RUN: usize>(mut keys: V) -> V {
    for bit in [2, 1] {
        if bit < RUN {
            let others = keys.exchange(bit);
            keys = keys.min(others).blend(keys.max(others), bit);
        }
    }
    keys
}

/// Writes the columns of `rows` one after another.
#[inline(always)]
fn transpose<V: Lanes>(rows: &[V], sorted: &mut [V]) {
    let [a, b, c, d, e, f, g, h] = eighths(sorted);
    for (at, group) in (0..a.len()).zip(rows.as_chunks::<GROUP>().0) {
        let mut v = *group;
        macro_rules! swap_corners {
            ($bit:literal: $($row:literal)*) => {$(
                let (upper, lower) = (v[$row], v[$row + $bit]);
                v[$row] = upper.blend(lower.exchange($bit), $bit);
                v[$row + $bit] = upper.exchange($bit).blend(lower, $bit);
            )*};
        }
        swap_corners!(1: 0 2 4 6);
        swap_corners!(2: 0 1 4 5);
        swap_corners!(4: 0 1 2 3);
        [a[at], b[at], c[at], d[at], e[at], f[at], g[at], h[at]] = v;
    }
}

#[inline(always)]
fn eighths<V>(rows: &mut [V]) -> [&mut [V]; GROUP] {
    let len = rows.len() / GROUP;
    let (a, rest) = rows.split_at_mut(len);
    let (b, rest) = rest.split_at_mut(len);
    let (c, rest) = rest.split_at_mut(len);
    let (d, rest) = rest.split_at_mut(len);
    let (e, rest) = rest.split_at_mut(len);
    let (f, rest) = rest.split_at_mut(len);
    let (g, rest) = rest.split_at_mut(len);
    [a, b, c, d, e, f, g, &mut rest[..len]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_vectors_sort_every_size() {
        for len in (1..200).chain([511, 512, 513, 1500, 4096, 9000]) {
            let mut want: Vec<i32> = (0..len).map(|_| fastrand::i32(..)).collect();
            let (mut keys, mut sorted) = (want.clone(), vec![0; padded(len)]);
            keys.resize(padded(len), 0);
            sort_as([0; LANES], &mut keys, len, &mut sorted);
            want.sort_unstable();
            assert_eq!(sorted[..len], want);
        }
    }
}
