//! The tables of roots of unity that Fourier transforms read, kept on each device.

use crate::cache::Cache;
use crate::node::Storage;
use crate::{Device, Error, Memory, lock};
use fusile_ir::{DType, Roots};
use std::sync::Mutex;

/// A generation of the cache holds this many tables.
const CAPACITY: usize = 32;

pub struct Tables(Mutex<Cache<(Roots, DType, Device), Option<Storage>>>);

impl Tables {
    pub const fn new() -> Tables {
        Tables(Mutex::new(Cache::new(CAPACITY)))
    }

    /// The vector of `roots` on `device`, as complex numbers of `dtype`.
    pub fn get(&self, roots: Roots, dtype: DType, device: Device) -> Result<Storage, Error> {
        let key = (roots, dtype, device);
        if let Some(table) = lock(&self.0).read(&key, |_| 1, |table| table.clone()) {
            return Ok(table);
        }
        let mut memory = Memory::new(roots.count().saturating_mul(dtype.size()))?;
        for (at, element) in memory.bytes_mut().chunks_exact_mut(dtype.size()).enumerate() {
            roots.root(at, dtype).write(element);
        }
        let mut table = Storage::Host(memory.into());
        table.bring_to(device.open()?)?;
        *lock(&self.0).grow(key, 1) = Some(table.clone());
        Ok(table)
    }
}
