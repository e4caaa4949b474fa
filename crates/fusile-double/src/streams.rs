//! A card's streams, whose commands run only when something waits for them.

use crate::card::Handle;
use crate::{Failure, INVALID_HANDLE};
use std::collections::{BTreeMap, VecDeque};

/// The default stream, which takes turns with each blocking one. CUDA also calls it 1.
const DEFAULT: Handle = 0;

#[derive(Clone)]
pub struct Launch {
    pub module: Handle,
    pub grid: [u32; 2],
    pub dynamic: usize,
    pub words: Vec<u64>,
}

pub enum Command {
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Launch(Launch),
    /// A library's `work`, on the memory at these `addresses`.
    Call {
        addresses: Vec<usize>,
        work: Box<dyn FnOnce() + Send>,
    },
    Record(Handle),
    Follow(Place),
    Fault,
}

/// A stream, and how many of its commands come before this point.
pub type Place = (Handle, usize);

#[derive(Default)]
struct Stream {
    is_blocking: bool,
    done: usize,
    queue: VecDeque<Command>,
}

pub struct Streams(BTreeMap<Handle, Stream>);

impl Streams {
    pub const fn new() -> Streams {
        Streams(BTreeMap::new())
    }

    pub fn create(&mut self, stream: Handle, is_blocking: bool) {
        self.0.insert(stream, Stream { is_blocking, ..Stream::default() });
    }

    pub fn destroy(&mut self, stream: Handle) {
        self.0.remove(&stream);
    }

    pub fn is_blocking(&self, stream: Handle) -> Result<bool, Failure> {
        Ok(self.0.get(&stream).ok_or(INVALID_HANDLE)?.is_blocking)
    }

    pub fn queued(&self) -> impl Iterator<Item = &Command> {
        self.0.values().flat_map(|stream| &stream.queue)
    }

    /// The place after all that is in `stream`, and all that a command of it would wait for.
    pub fn end(&mut self, stream: Handle) -> Result<Place, Failure> {
        let handle = if stream <= 1 { DEFAULT } else { stream };
        self.0.entry(DEFAULT).or_default();
        let is_blocking = self.0.get(&handle).ok_or(INVALID_HANDLE)?.is_blocking;
        let leads = |&(&other, x): &(&Handle, &Stream)| {
            !x.queue.is_empty()
                && if handle == DEFAULT { x.is_blocking } else { is_blocking && other == DEFAULT }
        };
        let leaders: Vec<Place> = self
            .0
            .iter()
            .filter(leads)
            .map(|(&other, x)| (other, x.done + x.queue.len()))
            .collect();
        let own = self.0.get_mut(&handle).expect("it was found");
        own.queue.extend(leaders.into_iter().map(Command::Follow));
        Ok((handle, own.done + own.queue.len()))
    }

    pub fn queue(&mut self, stream: Handle, command: Command) -> Result<(), Failure> {
        let (handle, _) = self.end(stream)?;
        self.0.entry(handle).and_modify(|stream| stream.queue.push_back(command));
        Ok(())
    }

    /// The place just after the last record of `event`, if that is still queued.
    pub fn place_of(&self, event: Handle) -> Option<Place> {
        let is_it = |command: &Command| matches!(command, Command::Record(x) if *x == event);
        self.0
            .iter()
            .find_map(|(&handle, x)| Some((handle, x.done + x.queue.iter().rposition(is_it)? + 1)))
    }

    /// Takes the next command that comes before `place`.
    pub fn next_before(&mut self, (stream, count): Place) -> Option<Command> {
        let stream = self.0.get_mut(&stream).filter(|stream| stream.done < count)?;
        stream.done += 1;
        stream.queue.pop_front()
    }
}
