//! Buffers on their way between ranks.
//!
//! A GPU's go straight to an MPI that takes them. Any other MPI gets copies on the host, which the GPU's own
//! transfers make through pinned memory.

use super::{Communicator, Direction, Requests};
use crate::node::Storage;
use crate::{Error, Memory};

/// An exchange that has begun. Dropping it waits for it too.
pub struct Flight {
    ranks: Communicator,
    requests: Option<Requests>,
    /// What the transport reads and writes, each with the GPU's buffer that it is then to fill, if any.
    buffers: Vec<(Storage, Option<Storage>)>,
}

impl Flight {
    /// Starts to send and to receive `buffers`, each with its length in bytes.
    ///
    /// # Safety
    /// Until it has landed, nothing else writes any of them or reads those that are received.
    pub unsafe fn start(
        ranks: &Communicator,
        label: u64,
        buffers: impl IntoIterator<Item = (Direction, Storage, usize)>,
    ) -> Result<Flight, Error> {
        let (mut flight, mut transfers) =
            (Flight { ranks: ranks.clone(), requests: None, buffers: Vec::new() }, Vec::new());
        for (direction, storage, len) in buffers {
            let (address, kept) = match &storage {
                Storage::Host(memory) => (memory.address(), (storage, None)),
                Storage::Gpu(buffer) => match buffer.owner.backend.native() {
                    Some(native) if ranks.0.transport.reaches(buffer.owner.device) => {
                        // MPI knows nothing of the stream, in which a buffer may be still to write or to read.
                        buffer.owner.backend.finish()?;
                        (native.address(&*buffer.resource), (storage, None))
                    }
                    _ => {
                        let is_sent = matches!(direction, Direction::To(_));
                        let copy = if is_sent { buffer.download() } else { Memory::new(len) }?;
                        (
                            copy.address(),
                            (Storage::Host(copy.into()), (!is_sent).then_some(storage)),
                        )
                    }
                },
            };
            transfers.push((direction, address, len));
            flight.buffers.push(kept);
        }
        // SAFETY: the flight keeps the buffers until they are free, and the caller leaves them alone.
        let requests = unsafe { ranks.start(label, transfers) };
        flight.requests = Some(requests.inspect_err(|_| flight.abandon())?);
        Ok(flight)
    }

    /// Waits until all its buffers have been sent or filled.
    pub fn land(&mut self) -> Result<(), Error> {
        let Some(requests) = self.requests.take() else { return Ok(()) };
        self.ranks.wait(requests).inspect_err(|_| self.abandon())?;
        self.buffers.drain(..).try_for_each(|(copy, target)| {
            target.map_or(Ok(()), |target| target.gpu().write(copy.host().bytes()))
        })
    }

    /// Never frees its buffers, since the transport may yet use them.
    fn abandon(&mut self) {
        std::mem::forget(std::mem::take(&mut self.buffers));
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        // The next exchange reports any failure.
        let _ = crate::embedding::unlocked(|| self.land());
    }
}
