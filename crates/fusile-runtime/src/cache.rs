//! A map of bounded size that forgets what has not been used lately.

use rustc_hash::FxBuildHasher;
use std::collections::HashMap;
use std::hash::Hash;

/// Entries are made, or moved on use, into the young generation. When that is full it becomes the
/// old one, and what was still in the old one is dropped.
pub struct Cache<K, V> {
    young: HashMap<K, V, FxBuildHasher>,
    old: HashMap<K, V, FxBuildHasher>,
    young_weight: usize,
    /// The most weight in one generation.
    capacity: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub const fn new(capacity: usize) -> Self {
        let young = HashMap::with_hasher(FxBuildHasher);
        let old = HashMap::with_hasher(FxBuildHasher);
        Cache { young, old, young_weight: 0, capacity }
    }

    /// What `read` makes of the entry for `key`, which weighs `weight`.
    pub fn read<T>(
        &mut self,
        key: &K,
        weight: impl FnOnce(&V) -> usize,
        read: impl FnOnce(&mut V) -> Option<T>,
    ) -> Option<T> {
        if let Some(value) = self.young.get_mut(key) {
            return read(value);
        }
        let (key, mut value) = self.old.remove_entry(key)?;
        let result = read(&mut value);
        self.add_weight(weight(&value));
        self.young.insert(key, value);
        result
    }

    /// The entry for `key`, to which the caller adds something that weighs `weight`.
    pub fn grow(&mut self, key: K, weight: usize) -> &mut V
    where
        V: Default,
    {
        self.add_weight(weight);
        let earlier = self.old.remove(&key);
        self.young.entry(key).or_insert_with(|| earlier.unwrap_or_default())
    }

    fn add_weight(&mut self, weight: usize) {
        if self.young_weight + weight > self.capacity {
            self.old = std::mem::take(&mut self.young);
            self.young_weight = 0;
        }
        self.young_weight += weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_used_stays_and_the_rest_goes() {
        let mut cache = Cache::<u32, u32>::new(4);
        for key in 0..100 {
            *cache.grow(key, 1) = key;
            assert_eq!(cache.read(&0, |_| 1, |value| Some(*value)), Some(0));
        }
        assert_eq!(cache.read(&50, |_| 1, |value| Some(*value)), None);
        assert!(cache.young.len() + cache.old.len() <= 8);
    }
}
