//! The little that Fusile asks of MPI.

use crate::{Device, Error};

/// The greatest tag that every MPI has.
pub const LAST_TAG: u16 = 32767;

/// Bytes to send or to receive.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Which way they go.
    pub direction: Direction,
    /// Only a transfer with the same tag matches it, and those match in order.
    pub tag: u16,
    /// Where they start: on the host, or on a GPU that the transport [reaches](Transport::reaches).
    pub address: usize,
    /// How many there are, which is less than 2^31.
    pub len: usize,
}

/// The other end of a [`Transfer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It is sent to this rank.
    To(usize),
    /// It is received from this rank.
    From(usize),
    /// It is received from any.
    FromAny,
}

/// Moves bytes between the ranks of a job. Nothing else may use its tags, so one for MPI duplicates its communicator.
pub trait Transport: Send + Sync {
    /// The number of this rank, from 0.
    fn rank(&self) -> usize;

    /// How many ranks there are.
    fn size(&self) -> usize;

    /// A number that just the ranks on this machine share.
    fn node(&self) -> u64;

    /// Whether it takes addresses in the memory of this GPU.
    fn reaches(&self, _gpu: Device) -> bool {
        false
    }

    /// Starts a transfer, and does not wait for it.
    ///
    /// # Safety
    /// Its bytes stay where they are until it is done or has been cancelled. Meanwhile nothing else writes them, or
    /// reads those that are received.
    unsafe fn start(&self, transfer: Transfer) -> Result<Box<dyn Request>, Error>;

    /// Ends every rank at once, with a status of failure.
    fn abort(&self);
}

/// Whether an MPI takes addresses on `gpu`, given what one of its functions with no arguments `answers`, if it has that.
pub fn mpi_reaches(gpu: Device, answers: impl Fn(&str) -> Option<i32>) -> bool {
    // Open MPI and MPICH each have a query. Cray's MPICH has only the variable that turns the support on.
    let queries: &[&str] = match gpu {
        Device::Cuda(_) => &["MPIX_Query_cuda_support"],
        Device::Rocm(_) => &["MPIX_Query_rocm_support", "MPIX_Query_hip_support"],
        _ => return false,
    };
    let is_crays = || std::env::var("MPICH_GPU_SUPPORT_ENABLED").is_ok_and(|value| value == "1");
    queries.iter().find_map(|name| answers(name)).map_or_else(is_crays, |answer| answer == 1)
}

/// A transfer that has been started.
pub trait Request: Send {
    /// Makes progress, and tells whether it is over. After that it is not asked again.
    fn is_done(&mut self) -> Result<bool, Error>;

    /// Gives up a transfer that was to be received, and waits until its bytes are free.
    fn cancel(self: Box<Self>);
}
