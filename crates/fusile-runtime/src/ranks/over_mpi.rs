//! The transport of Rust programs, through the `mpi` crate.

use super::{Direction, Request, Transfer, Transport};
use crate::{Device, Error, lock, os};
use mpi::raw::AsRaw;
use mpi::topology::{Communicator, SimpleCommunicator};
use mpi::{Threading, collective::Root, ffi};
use std::ptr::with_exposed_provenance_mut;
use std::sync::Mutex;

/// It is held during each call, so that any thread may make one.
static CALLS: Mutex<()> = Mutex::new(());

/// A duplicate of one of MPI's communicators.
pub struct Mpi {
    /// It is never freed, since that is collective and may come after MPI has ended.
    own: ffi::MPI_Comm,
    rank: usize,
    size: usize,
    node: u64,
}

struct Pending(ffi::MPI_Request);

// SAFETY: handles are only passed to MPI, one call at a time, and it has been started for that.
unsafe impl Send for Mpi {}
// SAFETY: as above.
unsafe impl Sync for Mpi {}
// SAFETY: as above.
unsafe impl Send for Pending {}

impl Mpi {
    /// For the ranks of `communicator`, which all call this.
    pub fn new(communicator: &impl Communicator) -> Result<Mpi, Error> {
        if mpi::environment::threading_support() < Threading::Serialized {
            return Err(Error::Ranks(
                "MPI must be started with at least Threading::Serialized".into(),
            ));
        }
        let (_calls, mut node) = (lock(&CALLS), communicator.rank() as u64);
        communicator.split_shared(0).process_at_rank(0).broadcast_into(&mut node);
        let own: &SimpleCommunicator = Box::leak(Box::new(communicator.duplicate()));
        Ok(Mpi { own: own.as_raw(), rank: own.rank() as usize, size: own.size() as usize, node })
    }
}

fn checked(code: i32) -> Result<(), Error> {
    if code == 0 {
        Ok(())
    } else {
        Err(Error::Ranks(format!("MPI has failed, with the code {code}")))
    }
}

impl Transport for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node(&self) -> u64 {
        self.node
    }

    fn reaches(&self, gpu: Device) -> bool {
        super::mpi_reaches(gpu, os::libraries::ask_process)
    }

    unsafe fn start(
        &self,
        Transfer { direction, tag, address, len }: Transfer,
    ) -> Result<Box<dyn Request>, Error> {
        let (_calls, bytes, len, tag) =
            (lock(&CALLS), with_exposed_provenance_mut(address), len as i32, tag.into());
        // SAFETY: the caller keeps the bytes, and the constants are MPI's own.
        unsafe {
            let (mut request, byte) = (ffi::RSMPI_REQUEST_NULL, ffi::RSMPI_UINT8_T);
            checked(match direction {
                Direction::To(peer) => {
                    ffi::MPI_Isend(bytes, len, byte, peer as i32, tag, self.own, &mut request)
                }
                Direction::From(peer) => {
                    ffi::MPI_Irecv(bytes, len, byte, peer as i32, tag, self.own, &mut request)
                }
                Direction::FromAny => ffi::MPI_Irecv(
                    bytes,
                    len,
                    byte,
                    ffi::RSMPI_ANY_SOURCE,
                    tag,
                    self.own,
                    &mut request,
                ),
            })?;
            Ok(Box::new(Pending(request)))
        }
    }

    fn abort(&self) {
        // SAFETY: the communicator is never freed.
        unsafe { ffi::MPI_Abort(self.own, 1) };
    }
}

impl Request for Pending {
    fn is_done(&mut self) -> Result<bool, Error> {
        let (_calls, mut is_done) = (lock(&CALLS), 0);
        // SAFETY: the request is active.
        checked(unsafe { ffi::MPI_Test(&mut self.0, &mut is_done, ffi::RSMPI_STATUS_IGNORE) })
            .map(|()| is_done != 0)
    }

    fn cancel(mut self: Box<Self>) {
        let _calls = lock(&CALLS);
        if !mpi::environment::is_finalized() {
            // SAFETY: the request is active.
            unsafe {
                ffi::MPI_Cancel(&mut self.0);
                ffi::MPI_Wait(&mut self.0, ffi::RSMPI_STATUS_IGNORE);
            }
        }
    }
}
