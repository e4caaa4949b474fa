//! Sorts rows of words, each by the method that suits their length.

use super::codec::Codec;
use super::network::{Network, lanes};
use super::partition::{self, Job};
use super::workspace::{Workspace, bytes_for, capacity};
use crate::routines::team::{self, PIECE};
use crate::routines::word::Word;
use crate::{Error, Memory, require_room};
use bytemuck::cast_slice_mut;

/// All the memory that a sort needs, so that it cannot fail once it has begun to write.
pub struct Sorter {
    threads: usize,
    spares: Memory,
    /// As large as the rows if they are long, and otherwise empty.
    scratch: Memory,
}

impl Sorter {
    /// For `rows` rows of `len` words, or anything less.
    pub fn new<W: Word>(rows: usize, len: usize, threads: usize) -> Result<Sorter, Error> {
        let (row_bytes, bytes) = (len * size_of::<W>(), rows * len * size_of::<W>());
        let (threads, spare, scratch) = if len > capacity::<W>() {
            let spare = bytes_for::<W>(capacity::<W>());
            (threads.min((bytes / spare).max(2)), spare, bytes)
        } else {
            let together = if Network::suits::<W>(rows, len) { lanes::<W>() } else { 1 };
            let threads = team::threads_for(4 * rows * len, threads).min(rows.div_ceil(together));
            (threads, (together * row_bytes).max(bytes_for::<W>(len)), 0)
        };
        let (spares, scratch) = (Memory::new(threads * spare)?, Memory::new(scratch)?);
        // For the ends of the buckets, and the signs of the zeros.
        require_room(rows * len / 4, 1)?;
        Ok(Sorter { threads, spares, scratch })
    }

    /// A workspace for each thread, and the scratch memory.
    pub fn parts<W: Word>(&mut self) -> (Vec<Workspace<'_>>, &mut [W]) {
        let spares = self.spares.bytes_mut();
        let workspaces =
            spares.chunks_exact_mut(spares.len() / self.threads).map(|bytes| Workspace { bytes });
        (workspaces.collect(), cast_slice_mut(self.scratch.bytes_mut()))
    }

    /// Sorts each row of `source`, or else of `sorted`, into `sorted`.
    pub fn sort<W: Word>(
        &mut self,
        source: Option<&[W]>,
        sorted: &mut [W],
        len: usize,
        codec: Codec<W>,
    ) {
        let part = |number: usize, size: usize| source.and_then(|all| all.chunks(size).nth(number));
        let (mut workspaces, scratch) = self.parts();
        // Narrow words are counted instead, so the partition need not be compiled for them.
        if size_of::<W>() >= 4 && !scratch.is_empty() {
            let rows = sorted.chunks_mut(len).zip(scratch.chunks_mut(len)).enumerate();
            let job = |(row, (sorted, scratch))| Job { source: part(row, len), sorted, scratch };
            return partition::sort(rows.map(job).collect(), &mut workspaces, codec);
        }
        let network = Network::suits::<W>(sorted.len() / len, len).then(|| Network::new(len));
        let batch =
            (PIECE / 4).next_multiple_of(len * network.as_ref().map_or(1, |_| lanes::<W>()));
        let batches = sorted.chunks_mut(batch).enumerate();
        team::share_with(&mut workspaces, batches, |workspace, (number, rows)| {
            if let Some(source) = part(number, batch) {
                rows.copy_from_slice(source);
            }
            match &network {
                Some(network) => network.sort(rows, cast_slice_mut(workspace.bytes), codec),
                None => rows.chunks_mut(len).for_each(|row| workspace.sort(row, codec)),
            }
        });
    }
}
