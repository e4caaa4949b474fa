//! Arrays that the processes of one job send each other. Fields on a split grid are built on this.
//!
//! Every rank runs the same program, and takes part in each [exchange](Communicator::exchange) in the same order.
//! That is the order of the program's lines, and never that in which lazy arrays come to be computed. Ranks that do
//! otherwise get an error. Exchanges can be traced, mapped and differentiated.

pub use fusile_runtime::Error as TransportError;
pub use fusile_runtime::ranks::{Direction, Request, Transfer, Transport, label, mpi_reaches};
#[cfg(feature = "mpi")]
pub use fusile_runtime::ranks::{Mpi, mpi};

use crate::{Array, DType, Device, Result};
use fusile_runtime::trace::{self, Exchange};

/// The ranks of a job. Cloning it is O(1).
#[derive(Clone, PartialEq)]
pub struct Communicator(pub(crate) fusile_runtime::ranks::Communicator);

/// Starts MPI, runs `program` on all its ranks, and ends it. An error or a panic on any rank ends the job, with that
/// rank's message.
///
/// A program that starts MPI itself makes a [`Communicator`] of an [`Mpi`], and [leaves](Communicator::leave) at its end.
#[cfg(feature = "mpi")]
pub fn run<E: std::fmt::Display + From<crate::Error>>(
    program: impl FnOnce(&Communicator) -> Result<(), E>,
) {
    use mpi::topology::Communicator as _;
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Serialized).expect("MPI starts only once");
    let world = universe.world();
    let whole = std::panic::AssertUnwindSafe(|| {
        let ranks = Communicator::new(Mpi::new(&world).map_err(crate::Error::from)?)?;
        program(&ranks).and_then(|()| Ok(ranks.leave()?))
    });
    match std::panic::catch_unwind(whole) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => eprintln!("rank {} has failed: {error}", world.rank()),
        Err(_) => eprintln!("rank {} has panicked", world.rank()),
    }
    std::thread::sleep(LAST_WORDS);
    world.abort(1)
}

/// How long a launcher is given to pass on a rank's message, which it may drop once the job is aborted.
#[cfg(feature = "mpi")]
const LAST_WORDS: std::time::Duration = std::time::Duration::from_millis(200);

/// The messages of an exchange, which may still be on their way.
pub struct Arrival(trace::Arrival);

impl Arrival {
    /// Waits for them.
    pub fn wait(self) -> Result<Vec<Array>> {
        Ok(self.0.wait()?.into_iter().map(Array::whole).collect())
    }
}

impl Communicator {
    /// Joins the ranks of `transport`, which all call this. Those on one node share out its cores.
    pub fn new(transport: impl Transport + 'static) -> Result<Communicator> {
        Ok(Communicator(fusile_runtime::ranks::Communicator::new(Box::new(transport))?))
    }

    /// The number of this rank, from 0.
    pub fn rank(&self) -> usize {
        self.0.rank()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Whether `rank` is on this machine.
    pub fn is_near(&self, rank: usize) -> bool {
        self.0.is_near(rank)
    }

    /// Starts to send each of the `sent` arrays to its rank, and to receive arrays of so many elements from others.
    ///
    /// All travel as `dtype` on `device`, with one axis, and none is empty. Every rank gives the same [`label`].
    pub fn exchange(
        &self,
        label: u64,
        (dtype, device): (DType, Device),
        sent: &[(usize, Array)],
        received: Vec<(usize, usize)>,
    ) -> Result<Arrival> {
        let message =
            |x: &Array| Ok(x.astype(dtype).try_reshape(-1)?.try_to_device(device)?.value());
        let messages = sent.iter().map(|x| message(&x.1)).collect::<Result<_>>()?;
        let sent: Vec<_> = sent.iter().map(|(rank, array)| (*rank, array.len())).collect();
        if let Some((rank, len)) =
            sent.iter().chain(&received).find(|x| x.0 >= self.size() || x.1 == 0)
        {
            fail!(
                Value,
                "exchange: there can be no message of {len} elements for rank {rank} of {}",
                self.size()
            );
        }
        let (ranks, overruled) = (self.0.clone(), Vec::new());
        Ok(Arrival(
            Exchange { ranks, label, dtype, device, sent, received, overruled }.start(messages)?,
        ))
    }

    /// The sum of every rank's `own`, with the same bits on all. Each adds up one stretch of the elements.
    pub fn sum(&self, own: &Array) -> Result<Array> {
        let (flat, rank, size) = (own.try_reshape(-1)?, self.rank(), self.size());
        let (label, like) = (label(("sum", own.shape())), (own.dtype(), own.device()));
        let start = |rank: usize| rank * flat.len() / size;
        let len = |rank: usize| start(rank + 1) - start(rank);
        let adders: Vec<usize> = (0..size).filter(|&rank| len(rank) > 0).collect();
        let clients = 0..if len(rank) > 0 { size } else { 0 };

        let stretches: Vec<_> =
            adders.iter().map(|&x| (x, flat.stretch(0, start(x), len(x)))).collect();
        let terms = self.exchange(
            label,
            like,
            &stretches,
            clients.clone().map(|x| (x, len(rank))).collect(),
        )?;
        let total = terms.wait()?.into_iter().reduce(|sum, term| sum + term);
        let copies: Vec<_> = clients.filter_map(|client| Some((client, total.clone()?))).collect();
        let totals =
            self.exchange(label, like, &copies, adders.iter().map(|&x| (x, len(x))).collect())?;
        match &totals.wait()?[..] {
            [] => Ok(own.clone()),
            totals => crate::try_concat(totals, 0)?.try_reshape(own.shape()),
        }
    }

    /// What each rank has as its `own`, of which all have as many bytes. It is never traced.
    pub fn gather_bytes(&self, label: u64, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(self.0.gather_bytes(label, own)?)
    }

    /// Notes something that all ranks must do alike, though it takes no message. The next exchange checks it.
    pub fn agree_on(&self, label: u64) {
        self.0.agree_on(label);
    }

    /// Waits until every rank has come to the end of its program. It fails if another has more to exchange.
    pub fn leave(&self) -> Result<()> {
        Ok(self.0.leave()?)
    }
}
