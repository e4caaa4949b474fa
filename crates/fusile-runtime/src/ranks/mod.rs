//! Messages between the processes of one job, which all run the same program.
//!
//! All communication is a series of *exchanges*. Every rank takes part in each, in the same order, even if it has
//! nothing to send or receive. An exchange has a *label* for what it is about, by which the ranks check that
//! they [agree](agreement). Arrays travel as a [`Flight`].

mod agreement;
mod cores;
mod flight;
#[cfg(feature = "mpi")]
mod over_mpi;
mod transport;

pub(crate) use flight::Flight;
pub use transport::{Direction, Request, Transfer, Transport, mpi_reaches};
#[cfg(feature = "mpi")]
pub use {mpi, over_mpi::Mpi};

use crate::embedding::{Watch, unlocked};
use crate::stats::{self, Counter};
use crate::{Error, lock};
use agreement::Agreement;
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A wait that is longer than this is not for a message on its way, but for a rank that is elsewhere.
const PATIENCE: Duration = Duration::from_millis(500);

/// How long such a wait sleeps between two looks.
const NAP: Duration = Duration::from_micros(500);

/// After a failure, how long a rank that leaves waits for the others before it ends them.
const GRACE: Duration = Duration::from_secs(5);

/// MPI counts in 32 bits, so a longer message goes in pieces.
const LONGEST_TRANSFER: usize = 1 << 30;

/// The ranks of a job. Cloning it is O(1).
#[derive(Clone)]
pub struct Communicator(Arc<Shared>);

struct Shared {
    /// It is dropped first, since it has requests.
    agreement: Mutex<Agreement>,
    transport: Box<dyn Transport>,
    /// The node of each rank.
    nodes: Vec<u64>,
}

/// The transfers of an exchange that are not yet done, each with its peer.
type Requests = Vec<(usize, Box<dyn Request>)>;

/// The label for `subject`.
pub fn label(subject: impl Hash) -> u64 {
    FxBuildHasher.hash_one(subject)
}

impl PartialEq for Communicator {
    fn eq(&self, other: &Communicator) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Communicator {
    /// Joins the ranks of `transport`, which all call this. Those on one node share out its cores.
    pub fn new(transport: Box<dyn Transport>) -> Result<Communicator, Error> {
        let own = cores::Claim::of(transport.node());
        let mut ranks = Communicator(Arc::new(Shared {
            agreement: Mutex::default(),
            transport,
            nodes: Vec::new(),
        }));
        let claims = ranks.gather_bytes(label("start"), bytemuck::cast_slice(&own.0))?;
        let claims = claims.iter().map(|bytes| cores::Claim(bytemuck::pod_read_unaligned(bytes)));
        let claims: Vec<cores::Claim> = claims.collect();
        own.take_share(&claims);
        Arc::get_mut(&mut ranks.0).expect("it is new").nodes =
            claims.iter().map(cores::Claim::node).collect();
        Ok(ranks)
    }

    /// The number of this rank, from 0.
    pub fn rank(&self) -> usize {
        self.0.transport.rank()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.0.transport.size()
    }

    /// Whether `rank` is on this machine.
    pub fn is_near(&self, rank: usize) -> bool {
        self.0.nodes[rank] == self.0.nodes[self.rank()]
    }

    /// Notes something that all ranks must do alike, though it takes no message. The next exchange checks it.
    pub fn agree_on(&self, label: u64) {
        unlocked(|| lock(&self.0.agreement).absorb(label));
    }

    /// What each rank has as its `own`, of which all have as many bytes. It is never traced.
    pub fn gather_bytes(&self, label: u64, own: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let (rank, size, len) = (self.rank(), self.size(), own.len());
        // Bruck's method: each round doubles the run of ranks, from this one on, whose bytes it has.
        let mut run = own.to_vec();
        run.resize(size * len, 0);
        for known in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
            let (start, wanted) =
                (run.as_mut_ptr().expose_provenance(), known.min(size - known) * len);
            let transfers = [
                (Direction::From((rank + known) % size), start + known * len, wanted),
                (Direction::To((rank + size - known) % size), start, wanted),
            ];
            let round = || {
                // SAFETY: the two ranges of `run` are apart, and it is not freed unless both are done.
                unsafe { self.start(self::label((label, len)), transfers) }
                    .and_then(|x| self.wait(x))
            };
            if let Err(error) = unlocked(round) {
                std::mem::forget(run);
                return Err(error);
            }
        }
        Ok((0..size)
            .map(|other| run[(other + size - rank) % size * len..][..len].to_vec())
            .collect())
    }

    /// Waits until every rank has come to the end of its program. It fails if another has more to exchange.
    pub fn leave(&self) -> Result<(), Error> {
        let (agreement, transport) = (&self.0.agreement, &*self.0.transport);
        unlocked(|| {
            lock(agreement).is_leaving = true;
            let has_failed = lock(agreement).failure.is_some();
            let outcome =
                if has_failed { Ok(()) } else { self.gather_bytes(label("end"), &[0]).map(drop) };
            let (mut agreement, start) = (lock(agreement), Instant::now());
            if agreement.failure.is_some() {
                agreement.leave(transport);
                while agreement.check(transport).is_err() && agreement.left + 1 < self.size() {
                    if start.elapsed() > GRACE {
                        transport.abort();
                        break;
                    }
                    std::thread::sleep(NAP);
                }
            }
            agreement.close();
            outcome
        })
    }

    /// Begins an exchange of these addresses and lengths.
    ///
    /// # Safety
    /// As for [`Transport::start`]. If this or [`wait`](Self::wait) fails, the bytes are never free again.
    unsafe fn start(
        &self,
        label: u64,
        transfers: impl IntoIterator<Item = (Direction, usize, usize)>,
    ) -> Result<Requests, Error> {
        let (tag, mut requests) = (lock(&self.0.agreement).begin(label)?, Requests::new());
        for (direction, start, bytes) in transfers {
            let (Direction::To(peer) | Direction::From(peer)) = direction else {
                unreachable!("only a note is from any rank")
            };
            if direction == Direction::To(peer) {
                stats::count(Counter::Messages, 1);
                stats::count(Counter::SentBytes, bytes as u64);
            }
            for done in (0..bytes).step_by(LONGEST_TRANSFER) {
                let (address, len) = (start + done, LONGEST_TRANSFER.min(bytes - done));
                // SAFETY: as the caller promises.
                let request =
                    unsafe { self.0.transport.start(Transfer { direction, tag, address, len }) };
                requests.push((peer, request.inspect_err(|_| self.give_up())?));
            }
        }
        stats::count(Counter::Exchanges, 1);
        Ok(requests)
    }

    fn wait(&self, mut requests: Requests) -> Result<(), Error> {
        let (start, mut watch, mut has_asked) = (Instant::now(), Watch::default(), false);
        let mut look = || {
            for at in (0..requests.len()).rev() {
                if requests[at].1.is_done()? {
                    requests.swap_remove(at);
                }
            }
            if !requests.is_empty() && start.elapsed() > PATIENCE {
                let (mut agreement, transport) = (lock(&self.0.agreement), &*self.0.transport);
                if !std::mem::replace(&mut has_asked, true) {
                    requests.iter().try_for_each(|&(peer, _)| agreement.ask(transport, peer))?;
                }
                agreement.check(transport)?;
                drop(agreement);
                watch.check()?;
                std::thread::sleep(NAP);
            }
            Ok(requests.is_empty())
        };
        // MPI moves a long message only while it is asked to. Yielding lets more ranks than cores take turns.
        while !look().inspect_err(|_: &Error| self.give_up())? {
            std::thread::yield_now();
        }
        Ok(())
    }

    fn give_up(&self) {
        lock(&self.0.agreement).give_up(&*self.0.transport);
    }
}
