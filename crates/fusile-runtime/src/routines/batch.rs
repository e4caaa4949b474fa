//! Shares a library's independent problems, such as a stack of matrices, among the CPU's threads.

use super::team::share_with;
use crate::Error;
use crate::threads::Split;

/// The cycles in a piece: enough to repay handing it over.
const PIECE_CYCLES: f64 = 50e3;

/// Problems that are all alike, and that each run on one thread.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// How many there are.
    pub count: usize,
    /// About how long each takes.
    pub cycles: f64,
    /// The bytes that each reads and writes.
    pub bytes: usize,
}

impl Batch {
    /// How many problems to put in a piece.
    pub fn piece_len(&self) -> usize {
        ((PIECE_CYCLES / self.cycles) as usize).clamp(1, self.count.max(1))
    }

    /// Calls `work` on each of `pieces`, with a `workspace` for each thread.
    pub fn run<P, S: Send>(
        &self,
        workspace: impl Fn() -> Result<S, Error>,
        pieces: impl Iterator<Item = P> + Send,
        work: impl Fn(&mut S, P) + Sync,
    ) -> Result<(), Error> {
        let (units, count) = (self.count.div_ceil(self.piece_len()).max(1), self.count as f64);
        let split = Split::of(units, count * self.cycles, count * self.bytes as f64)?;
        let mut workspaces =
            (0..split.threads.min(units)).map(|_| workspace()).collect::<Result<Vec<_>, _>>()?;
        split.run_alone(|| share_with(&mut workspaces, pieces, work));
        Ok(())
    }
}
