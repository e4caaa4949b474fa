//! How much work goes to a device at a time.
//!
//! Commands are grouped in batches, numbered from 1, and the host learns only which batches have
//! finished.

/// The host waits rather than get more batches ahead, which bounds the memory that they hold.
pub const MOST_IN_FLIGHT: u64 = 8;

const FULL: u64 = 1 << 12;

/// What any command weighs, before its work is added.
const COMMAND: u64 = FULL / 64;

/// What the open batch holds. A full one is ended, so that the device works while the host records.
#[derive(Default)]
pub struct Weight(u64);

/// The size of one command.
#[derive(Clone, Copy)]
pub enum Work {
    Workgroups(u64),
    CopiedBytes(u64),
}

impl Weight {
    /// Counts one command, and says whether the batch is now full.
    pub fn fills_with(&mut self, work: Work) -> bool {
        self.0 += match work {
            Work::Workgroups(groups) => COMMAND + groups,
            Work::CopiedBytes(bytes) => COMMAND + (bytes >> 12),
        };
        self.0 >= FULL
    }
}
