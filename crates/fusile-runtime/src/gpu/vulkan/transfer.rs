//! Moves bytes between the host and an array's block: directly where they share memory, and
//! otherwise a piece at a time through blocks that both can reach.

use super::memory::{Block, Purpose};
use super::{Device, State};
use crate::Error;
use ash::vk;

const PIECE: usize = 8 << 20;

impl Device {
    /// A block that holds `bytes`. The caller gives it back.
    pub(super) fn upload(&self, state: &mut State, bytes: &[u8]) -> Result<Block, Error> {
        let block = self.take(state, Purpose::Upload, bytes.len())?;
        let start = block.mapping().expect("uploads are mapped");
        // SAFETY: the block is large enough, idle, and ours alone.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(block)
    }

    pub(super) fn write(&self, block: &Block, bytes: &[u8]) -> Result<(), Error> {
        assert!(bytes.len() as u64 <= block.size, "the bytes overrun the buffer");
        let state = &mut *self.state()?;
        if let Some(start) = block.mapping()
            && block.last_batch() <= state.queue.finished
        {
            // SAFETY: the block is large enough and idle, and the lock keeps it so.
            unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            return Ok(());
        }
        for (number, piece) in bytes.chunks(PIECE).enumerate() {
            let staged = self.upload(state, piece)?;
            let region = vk::BufferCopy::default().dst_offset((number * PIECE) as u64);
            let outcome = self.copy(state, [&staged, block], region.size(piece.len() as u64));
            state.pool.give_back(staged);
            outcome?;
        }
        Ok(())
    }

    pub(super) fn read(&self, block: &Block, bytes: &mut [u8]) -> Result<(), Error> {
        assert!(bytes.len() as u64 <= block.size, "the bytes overrun the buffer");
        // Most of the waiting is done here, where it does not hold up other threads.
        self.finish()?;
        let state = &mut *self.state()?;
        if block.mapping().is_some() {
            return self.read_mapped(state, block, bytes);
        }
        for (number, piece) in bytes.chunks_mut(PIECE).enumerate() {
            let staged = self.take(state, Purpose::Download, piece.len())?;
            let region = vk::BufferCopy::default().src_offset((number * PIECE) as u64);
            let outcome = self.copy(state, [block, &staged], region.size(piece.len() as u64));
            let outcome = outcome.and_then(|()| self.read_mapped(state, &staged, piece));
            state.pool.give_back(staged);
            outcome?;
        }
        self.health.status()
    }

    fn read_mapped(&self, state: &mut State, block: &Block, bytes: &mut [u8]) -> Result<(), Error> {
        if block.last_batch() > state.queue.finished {
            self.drain(state)?;
        }
        let start = block.mapping().expect("it is mapped");
        // SAFETY: the block is large enough and idle, and the lock keeps it so.
        unsafe { start.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }
}
