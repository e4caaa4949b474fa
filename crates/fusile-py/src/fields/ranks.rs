//! The ranks of an `mpi4py` communicator. Python makes the calls, so one build serves every MPI.

use super::callback::detached;
use crate::error::Result;
use fusile::Device;
use fusile::ranks::{
    Communicator, Direction, Request, Transfer, Transport, TransportError, mpi_reaches,
};
use pyo3::intern;
use pyo3::prelude::*;

#[pyclass(frozen, name = "_Ranks", module = "fusile._core")]
pub struct Ranks(pub Communicator);

#[pymethods]
impl Ranks {
    /// `calls` is a `fusile.fields._ranks.Calls`.
    #[new]
    fn new(calls: Py<PyAny>, rank: usize, size: usize, node: u64) -> Result<Ranks> {
        detached(|| Communicator::new(ThroughPython { calls, rank, size, node })).map(Ranks)
    }

    fn leave(&self) -> Result<()> {
        detached(|| self.0.leave())
    }
}

struct ThroughPython {
    calls: Py<PyAny>,
    rank: usize,
    size: usize,
    node: u64,
}

/// An `MPI.Request`.
struct Pending(Py<PyAny>);

fn called<T>(call: impl FnOnce(Python) -> PyResult<T>) -> std::result::Result<T, TransportError> {
    Python::attach(|py| {
        call(py).map_err(|error| TransportError::Ranks(format!("MPI has failed: {error}")))
    })
}

impl Transport for ThroughPython {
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
        mpi_reaches(gpu, |name| {
            called(|py| self.calls.call_method1(py, "ask", (name,))?.extract(py)).ok()?
        })
    }

    unsafe fn start(
        &self,
        transfer: Transfer,
    ) -> std::result::Result<Box<dyn Request>, TransportError> {
        let Transfer { direction, tag, address, len } = transfer;
        let request = called(|py| {
            let (method, peer) = match direction {
                Direction::To(peer) => (intern!(py, "send"), Some(peer)),
                Direction::From(peer) => (intern!(py, "receive"), Some(peer)),
                Direction::FromAny => (intern!(py, "receive"), None),
            };
            self.calls.call_method1(py, method, (address, len, peer, tag))
        });
        Ok(Box::new(Pending(request?)))
    }

    fn abort(&self) {
        let _ = called(|py| self.calls.call_method0(py, "abort"));
    }
}

impl Request for Pending {
    fn is_done(&mut self) -> std::result::Result<bool, TransportError> {
        called(|py| self.0.call_method0(py, intern!(py, "Test"))?.extract(py))
    }

    fn cancel(self: Box<Self>) {
        let _ = called(|py| {
            self.0.call_method0(py, "Cancel").and_then(|_| self.0.call_method0(py, "Wait"))
        });
    }
}
