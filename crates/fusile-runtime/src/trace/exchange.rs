//! Arrays that ranks send each other. In a trace that is one instruction, and outside one it starts at once.
//!
//! The ranks' programs differ in their sizes and even in their instructions, but must keep the same exchanges in the
//! same order. So no transformation may drop, repeat or reshape one for a reason that is a single rank's. An
//! exchange is always active, always stacked and always pulled, and it is never recorded again to save memory.

use super::capture::{add_effect_on, is_tracing, overruled_levels};
use super::marker::Level;
use super::program::{Exchange, Instruction, Operation, Program};
use crate::embedding::unlocked;
use crate::node::{Home, Storage};
use crate::ranks::{Direction, Flight, label};
use crate::record::{Lazy, evaluate};
use crate::{Error, Memory};
use fusile_ir::{AxisOrder, DType, Shape};
use std::cell::Cell;
use std::sync::Arc;

thread_local! {
    static RECORDED: Cell<u64> = const { Cell::new(0) };
}

/// The messages of an exchange, which may still be on their way.
pub struct Arrival(Vec<Lazy>, Option<Flight>);

impl Arrival {
    /// Waits for them.
    pub fn wait(self) -> Result<Vec<Lazy>, Error> {
        let Arrival(messages, flight) = self;
        flight.map_or(Ok(()), |mut flight| unlocked(|| flight.land())).map(|()| messages)
    }
}

impl Exchange {
    /// Starts to send `messages`. It is traced if any rank's are.
    pub fn start(mut self, messages: Vec<Lazy>) -> Result<Arrival, Error> {
        RECORDED.set(RECORDED.get() + 1);
        let types: Vec<(DType, Shape)> =
            self.received.iter().map(|&(_, len)| (self.dtype, [len][..].into())).collect();
        let (home, is_traced) =
            (Home::On(self.device), u8::from(messages.iter().any(Lazy::is_traced)));
        if is_tracing() && self.ranks.gather_bytes(self.label, &[is_traced])?.concat().contains(&1)
        {
            self.overruled.extend(overruled_levels());
            return Ok(Arrival(
                add_effect_on(home, Operation::Exchange(Arc::new(self)), messages, &types),
                None,
            ));
        }
        evaluate(&messages.iter().collect::<Vec<_>>())?;
        let gpu = self.device.open()?;
        let sent = messages.iter().map(|message| {
            let data = message.0.data.get().expect("it has been computed");
            Storage::of(data).expect("it has an axis").0
        });
        let room = |&(_, len): &(usize, usize)| match gpu {
            Some(gpu) => Ok(Storage::Gpu(gpu.allocate(len * self.dtype.size())?.into())),
            None => Ok(Storage::Host(Memory::for_any_step(len * self.dtype.size())?.into())),
        };
        let (sent, rooms) =
            (sent.collect(), self.received.iter().map(room).collect::<Result<Vec<_>, Error>>()?);
        // SAFETY: a buffer that has two holders is not written, and the arrival gives up its own only once they are full.
        let flight = unlocked(|| unsafe { self.fly(sent, rooms.clone()) })?;
        let received = rooms.into_iter().zip(&types).map(|(room, (dtype, shape))| {
            Lazy::computed(*dtype, shape, home, room.into_data(*dtype, AxisOrder::row_major(1)))
        });
        Ok(Arrival(received.collect(), Some(flight)))
    }

    /// The one that takes cotangents back, to be [started](Self::start) with those of its results.
    pub fn transposed(&self) -> Exchange {
        let (sent, received) = (self.received.clone(), self.sent.clone());
        Exchange {
            label: label((self.label, "back")),
            sent,
            received,
            overruled: Vec::new(),
            ..self.clone()
        }
    }

    /// The one in which each message is so many of its own.
    pub(super) fn stacked(&self, count: usize) -> Exchange {
        let longer =
            |all: &[(usize, usize)]| all.iter().map(|&(rank, len)| (rank, count * len)).collect();
        let (sent, received) = (longer(&self.sent), longer(&self.received));
        Exchange { label: label((self.label, count)), sent, received, ..self.clone() }
    }

    /// # Safety
    /// As for [`Flight::start`], and the buffers are as long as its messages.
    pub(super) unsafe fn fly(
        &self,
        sent: Vec<Storage>,
        received: Vec<Storage>,
    ) -> Result<Flight, Error> {
        // A message that is expected needs no copy on arrival.
        let ends = (self.received.iter().map(|&(rank, len)| (Direction::From(rank), len)))
            .chain(self.sent.iter().map(|&(rank, len)| (Direction::To(rank), len)));
        let buffers = ends.zip(received.into_iter().chain(sent));
        let buffers = buffers
            .map(|((direction, len), storage)| (direction, storage, len * self.dtype.size()));
        // SAFETY: as the caller promises.
        unsafe { Flight::start(&self.ranks, label((self.label, self.dtype)), buffers) }
    }
}

/// What `work` gives, and whether it started an exchange that was not [left out](unwatched).
pub fn watched<T>(work: impl FnOnce() -> T) -> (T, bool) {
    let before = RECORDED.get();
    (work(), RECORDED.get() != before)
}

/// What `work` gives. Its exchanges are not [watched].
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    let (before, result) = (RECORDED.get(), work());
    RECORDED.set(before);
    result
}

impl Instruction {
    /// Whether it is an exchange, or has one in a body, that `counts`.
    pub fn has_exchange(&self, counts: &mut dyn FnMut(&Exchange) -> bool) -> bool {
        match &self.operation {
            Operation::Exchange(exchange) => counts(exchange),
            Operation::Loop { body, .. } => body.has_exchange(counts),
            Operation::Branch(branches) => {
                branches.iter().any(|branch| branch.has_exchange(counts))
            }
            _ => false,
        }
    }

    /// Whether other ranks take part in it.
    pub fn communicates(&self) -> bool {
        self.has_exchange(&mut |_| true)
    }

    /// Whether other ranks may send it derivatives of this `level`, or need its own.
    pub fn exchanges_derivatives(&self, level: Level) -> bool {
        self.has_exchange(&mut |exchange| !exchange.overruled.contains(&level))
    }
}

impl Program {
    /// Whether it has an exchange that `counts`.
    pub fn has_exchange(&self, counts: &mut dyn FnMut(&Exchange) -> bool) -> bool {
        self.instructions.iter().any(|instruction| instruction.has_exchange(counts))
    }
}
