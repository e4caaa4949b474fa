//! Lists as long as an axis or a field, which running out of memory must not turn into an abort.

use fusile::Result;

const NEGLIGIBLE: usize = 1 << 20;

/// An empty list with room for `len` items.
pub fn list_for<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    if list.try_reserve_exact(len).is_err() {
        let bytes = len.saturating_mul(size_of::<T>());
        fail!(Memory, "out of memory: could not allocate {bytes} bytes");
    }
    Ok(list)
}

/// `items` in a list.
pub fn listed<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = list_for(items.len())?;
    list.extend(items);
    Ok(list)
}

/// Checks that there is memory for `count` things of `size` bytes, ahead of code that cannot fail.
pub fn require(count: usize, size: usize) -> Result<()> {
    match count.saturating_mul(size) {
        ..NEGLIGIBLE => Ok(()),
        bytes => list_for::<u8>(bytes).map(|list| drop(std::hint::black_box(list))),
    }
}
