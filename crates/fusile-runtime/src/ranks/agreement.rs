//! Notices when ranks have stopped running the same program, so that they fail and do not hang.
//!
//! Each rank keeps a running digest of all that the ranks must agree on, and its messages are tagged with that. So
//! ranks that differ never take each other's data, and agreement costs no message.
//!
//! They wait instead. A rank that has waited for long sends a *note* of its digest to those that it waits for, and
//! every waiting rank compares notes with its own history. In a deadlock some rank waits for one that has got at
//! least as far, so the difference is found. Whoever finds it tells all the others.

use super::transport::{Direction, LAST_TAG, Request, Transfer, Transport};
use crate::Error;
use crate::embedding::Line;
use rustc_hash::FxBuildHasher;
use std::collections::VecDeque;
use std::hash::BuildHasher;

const NOTE_TAG: u16 = 0;

/// How many exchanges one rank can be ahead of another, and still check its note.
const HISTORY: usize = 1 << 16;

/// The kinds of note, and what their two numbers are.
mod kind {
    /// The sender's count of exchanges, and its digest.
    pub const WAITING: u64 = 0;
    /// The same, of one that has come to the end of its program.
    pub const ENDING: u64 = 1;
    /// Two ranks that differ.
    pub const DIFFERENT: u64 = 2;
    /// A rank that has ended, and one that waits for it.
    pub const ENDED: u64 = 3;
    /// A rank that gave up waiting.
    pub const INTERRUPTED: u64 = 4;
    /// None. After a failure, the sender has no more to do.
    pub const LEAVING: u64 = 5;
}

/// Its sender, its kind, and two numbers.
type Note = [u64; 4];

/// A transfer, with the note that it must not outlive.
struct InTransit(Box<dyn Request>, Box<Note>);

#[derive(Default)]
pub struct Agreement {
    digest: u64,
    /// How many exchanges have begun.
    count: u64,
    /// The digest at each of the latest.
    history: VecDeque<u64>,
    /// Notes from ranks that are ahead.
    early: Vec<Note>,
    inbox: Option<InTransit>,
    outbox: Vec<InTransit>,
    /// Whether this rank has come to the end of its program.
    pub is_leaving: bool,
    /// How many others have, since the failure.
    pub left: usize,
    /// Once there is one, nothing more is exchanged.
    pub failure: Option<Error>,
}

impl Agreement {
    pub fn absorb(&mut self, label: u64) {
        // The hash is weak in its low bits, from which tags come.
        self.digest = FxBuildHasher.hash_one((self.digest, self.digest >> 29, label));
    }

    /// Begins an exchange, and returns its tag.
    pub fn begin(&mut self, label: u64) -> Result<u16, Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.absorb(label);
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(self.digest);
        self.count += 1;
        Ok(1 + (self.digest % u64::from(LAST_TAG)) as u16)
    }

    /// Tells `peer` what this rank is waiting for.
    pub fn ask(&mut self, transport: &dyn Transport, peer: usize) -> Result<(), Error> {
        let digest = *self.history.back().expect("an exchange has begun");
        let kind = if self.is_leaving { kind::ENDING } else { kind::WAITING };
        self.send(transport, peer, [kind, self.count, digest])
    }

    /// Reads the notes that have come, and fails if the ranks have.
    pub fn check(&mut self, transport: &dyn Transport) -> Result<(), Error> {
        let mut notes = std::mem::take(&mut self.early);
        notes.extend(
            std::iter::from_fn(|| self.receive(transport).transpose())
                .collect::<Result<Vec<_>, _>>()?,
        );
        for note @ [sender, kind, first, second] in notes {
            match kind {
                kind::LEAVING => self.left += 1,
                _ if self.failure.is_some() => {}
                kind::WAITING | kind::ENDING if first > self.count => self.early.push(note),
                kind::WAITING | kind::ENDING => {
                    let own = self.history.iter().nth_back((self.count - first) as usize);
                    if own.is_some_and(|&own| own != second) {
                        let rank = transport.rank() as u64;
                        let cause = match (self.is_leaving, kind == kind::ENDING) {
                            (true, false) => [kind::ENDED, rank, sender],
                            (false, true) => [kind::ENDED, sender, rank],
                            _ => [kind::DIFFERENT, rank, sender],
                        };
                        self.fail(transport, cause);
                    }
                }
                _ => self.failure = Some(failure([kind, first, second])),
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Tells the others that this rank has given up an exchange.
    pub fn give_up(&mut self, transport: &dyn Transport) {
        if self.failure.is_none() {
            self.fail(transport, [kind::INTERRUPTED, transport.rank() as u64, 0]);
        }
    }

    /// Tells the others that this rank has no more to do, after a failure.
    pub fn leave(&mut self, transport: &dyn Transport) {
        self.tell_all(transport, [kind::LEAVING, 0, 0]);
    }

    /// Stops listening for notes.
    pub fn close(&mut self) {
        self.inbox.take().into_iter().for_each(|InTransit(request, _note)| request.cancel());
        // Those that are not yet sent may still be read.
        self.outbox.drain(..).for_each(std::mem::forget);
    }

    fn fail(&mut self, transport: &dyn Transport, cause: [u64; 3]) {
        self.failure = Some(failure(cause));
        self.tell_all(transport, cause);
    }

    fn tell_all(&mut self, transport: &dyn Transport, contents: [u64; 3]) {
        for peer in (0..transport.size()).filter(|&peer| peer != transport.rank()) {
            // There is nothing more to try for a rank that cannot be told.
            let _ = self.send(transport, peer, contents);
        }
    }

    fn send(
        &mut self,
        transport: &dyn Transport,
        peer: usize,
        [kind, first, second]: [u64; 3],
    ) -> Result<(), Error> {
        self.outbox.retain_mut(|sent| sent.0.is_done() != Ok(true));
        let note = [transport.rank() as u64, kind, first, second];
        self.outbox.push(start(transport, Direction::To(peer), note)?);
        Ok(())
    }

    fn receive(&mut self, transport: &dyn Transport) -> Result<Option<Note>, Error> {
        let inbox = match &mut self.inbox {
            Some(inbox) => inbox,
            none => none.insert(start(transport, Direction::FromAny, Note::default())?),
        };
        let has_come = inbox.0.is_done()?;
        Ok(self.inbox.take_if(|_| has_come).map(|inbox| *inbox.1))
    }
}

impl Drop for Agreement {
    fn drop(&mut self) {
        self.close();
    }
}

fn start(transport: &dyn Transport, direction: Direction, note: Note) -> Result<InTransit, Error> {
    let mut note = Box::new(note);
    let address = note.as_mut_ptr().expose_provenance();
    let transfer = Transfer { direction, tag: NOTE_TAG, address, len: size_of::<Note>() };
    // SAFETY: the note is kept beside its request, and is left alone until that is done.
    Ok(InTransit(unsafe { transport.start(transfer) }?, note))
}

fn failure([kind, one, other]: [u64; 3]) -> Error {
    const CURE: &str =
        "Every rank must make the same grids and fields, and set and read them in the same order.";
    let line = Line::current().map(|line| format!("{}: ", Line::list([line]))).unwrap_or_default();
    Error::Ranks(match kind {
        kind::DIFFERENT => {
            let [first, second] = [one.min(other), one.max(other)];
            format!(
                "{line}ranks {first} and {second} disagree about a grid or an expression, here or before. {CURE}"
            )
        }
        kind::ENDED => {
            format!("{line}rank {one} has ended, while rank {other} still waits for it. {CURE}")
        }
        _ => format!(
            "{line}rank {one} was stopped in the middle of an exchange, so the ranks cannot go on"
        ),
    })
}
