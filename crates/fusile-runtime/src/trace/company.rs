//! Replays that write to memory in which another thread or process may write other elements.
//!
//! A plan may compute a whole new version of an array that the function changed only in part. Storing all of that
//! would undo the others' writes. So such a plan runs on a copy, and only the elements that it changed are stored.

use super::replay::Replay;
use crate::node::Data;
use crate::record::Lazy;
use crate::{Error, Memory};
use fusile_ir::in_bytes;
use smallvec::SmallVec;

impl Replay {
    /// [`run`](Self::run), where others may write to the `arguments` that have these `numbers`. Their buffers stay.
    pub fn run_in_company(
        &self,
        arguments: &mut [&mut Lazy],
        numbers: &[usize],
    ) -> Result<SmallVec<[Lazy; 2]>, Error> {
        let mut set_aside = Vec::new();
        for number in self.inexactly_written(arguments)?.into_iter().filter(|x| numbers.contains(x))
        {
            let shared = &*arguments[number];
            if let Some(dense) = shared.0.host_buffer() {
                let copy = Data::of(
                    shared.dtype(),
                    Memory::copy_of(dense.memory.bytes())?.into(),
                    dense.order.clone(),
                );
                set_aside.push((
                    number,
                    Lazy::computed(shared.dtype(), shared.shape(), shared.0.home, copy),
                    shared.clone(),
                ));
            }
        }
        set_aside.iter().for_each(|(number, before, _)| *arguments[*number] = before.clone());
        let mut results = self.run(arguments);
        for (number, before, shared) in set_aside {
            let after = std::mem::replace(arguments[number], shared);
            results = results.and_then(|results| {
                store_changes([&before, &after], arguments[number]).map(|()| results)
            });
        }
        results
    }
}

fn store_changes([before, after]: [&Lazy; 2], shared: &Lazy) -> Result<(), Error> {
    let (before, mut after, shared, shape, size) =
        (before.dense()?, after.dense()?, shared.dense()?, shared.shape(), shared.dtype().size());
    if after.order != shared.order {
        let strides = in_bytes(&after.order.strides(shape), size);
        // SAFETY: those are the strides of its own elements.
        after.memory = unsafe {
            Memory::gather(after.memory.bytes().as_ptr(), size, (shape, &strides), &shared.order)
        }?
        .into();
    }
    let target = shared.memory.raw().cast::<u8>();
    let pairs =
        before.memory.bytes().chunks_exact(size).zip(after.memory.bytes().chunks_exact(size));
    for (at, (_, new)) in pairs.enumerate().filter(|(_, (old, new))| old != new) {
        // SAFETY: the buffers are as long, and this one is lent to be written.
        unsafe { target.add(at * size).as_ptr().copy_from_nonoverlapping(new.as_ptr(), size) };
    }
    Ok(())
}
