//! One GPU: its memory, its modules, and the commands that use them.

use crate::kernel::Kernel;
use crate::streams::{Command, Launch, Place, Streams};
use crate::{
    Failure, ILLEGAL_ADDRESS, INVALID_HANDLE, INVALID_VALUE, NOT_READY, OUT_OF_MEMORY, misuse,
    require,
};
use fusile_compiler::Vendor::{self, Amd, Nvidia};
use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

pub struct Model {
    pub vendor: Vendor,
    pub chip: &'static str,
    pub memory: usize,
    card: Mutex<Card>,
}

const LARGE: usize = 16 << 30;

/// Each vendor's devices, in order. One has little memory, and the last is one that Fusile refuses.
pub static MODELS: [Model; 10] = [
    Model::new(Nvidia, "sm_90", LARGE),
    Model::new(Nvidia, "sm_80", LARGE),
    Model::new(Nvidia, "sm_120", LARGE),
    Model::new(Nvidia, "sm_86", 10 << 20),
    Model::new(Nvidia, "sm_75", LARGE),
    Model::new(Amd, "gfx90a", LARGE),
    Model::new(Amd, "gfx942", LARGE),
    Model::new(Amd, "gfx908", LARGE),
    Model::new(Amd, "gfx90a", 10 << 20),
    Model::new(Amd, "gfx1100", LARGE),
];

pub type Handle = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Device,
    Pinned,
}

pub struct Event {
    pub is_timed: bool,
    pub reached: Option<Instant>,
}

pub struct Card {
    /// By address, with their sizes.
    blocks: BTreeMap<usize, (Memory, usize)>,
    unused: usize,
    pub streams: Streams,
    pub events: BTreeMap<Handle, Event>,
    pub modules: BTreeMap<Handle, Kernel>,
    /// The launches of each graph, each instance of one, and each stream that is being captured.
    pub graphs: BTreeMap<Handle, Vec<Launch>>,
    /// After one, every call fails.
    has_faulted: bool,
}

/// One that no other object of any card has had.
pub fn fresh_handle() -> Handle {
    static HANDLES: AtomicUsize = AtomicUsize::new(16);
    HANDLES.fetch_add(1, Relaxed)
}

impl Model {
    const fn new(vendor: Vendor, chip: &'static str, memory: usize) -> Model {
        let card = Card {
            blocks: BTreeMap::new(),
            unused: memory,
            streams: Streams::new(),
            events: BTreeMap::new(),
            modules: BTreeMap::new(),
            graphs: BTreeMap::new(),
            has_faulted: false,
        };
        Model { vendor, chip, memory, card: Mutex::new(card) }
    }

    pub fn of(vendor: Vendor) -> impl Iterator<Item = &'static Model> {
        MODELS.iter().filter(move |model| model.vendor == vendor)
    }

    pub fn card(&self) -> Result<MutexGuard<'_, Card>, Failure> {
        let card = self.card.lock().unwrap();
        require(!card.has_faulted, ILLEGAL_ADDRESS).map(|()| card)
    }
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 256).unwrap()
}

impl Card {
    pub fn allocate(&mut self, kind: Memory, bytes: usize) -> Result<usize, Failure> {
        require(bytes > 0, INVALID_VALUE)?;
        if kind == Memory::Device {
            self.unused = self.unused.checked_sub(bytes).ok_or(OUT_OF_MEMORY)?;
        }
        // SAFETY: the size is not zero.
        let start = unsafe { alloc(layout(bytes)) };
        assert!(!start.is_null(), "the host is out of memory");
        // SAFETY: it is within the block. Fresh pages are zeros, which a kernel must not count on.
        unsafe { start.write_bytes(0x7b, bytes.min(1 << 20)) };
        self.blocks.insert(start as usize, (kind, bytes));
        Ok(start as usize)
    }

    pub fn free(&mut self, kind: Memory, start: usize) -> Result<(), Failure> {
        let Some((_, bytes)) = self.blocks.remove(&start).filter(|block| block.0 == kind) else {
            misuse("freeing what is not a block of this kind on this card");
        };
        let holds = |address: usize| (start..start + bytes).contains(&address);
        let uses = |command: &Command| match command {
            &Command::Copy { to, from, .. } => holds(to) || holds(from),
            Command::Launch(Launch { words, .. }) => words.iter().any(|&word| holds(word as usize)),
            Command::Call { addresses, .. } => addresses.iter().copied().any(holds),
            _ => false,
        };
        if self.streams.queued().any(uses) {
            misuse("freeing memory that a queued command uses");
        }
        self.unused += if kind == Memory::Device { bytes } else { 0 };
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(start as *mut u8, layout(bytes)) };
        Ok(())
    }

    pub fn unload(&mut self, handle: Handle) -> Result<(), Failure> {
        if self
            .streams
            .queued()
            .any(|x| matches!(x, Command::Launch(Launch { module, .. }) if *module == handle))
        {
            misuse("unloading a module that a queued launch uses");
        }
        self.modules.remove(&handle).map(drop).ok_or(INVALID_HANDLE)
    }

    /// Fails unless these bytes are in one block of this `kind`.
    pub fn has(&self, kind: Memory, start: usize, bytes: usize) -> Result<(), Failure> {
        let block = self.blocks.range(..=start).next_back();
        let fits = |(at, &(is, size)): (&usize, &(Memory, usize))| {
            is == kind && start + bytes <= at + size
        };
        require(block.is_some_and(fits), INVALID_VALUE)
    }

    /// The place of `event`, unless it has been reached.
    pub fn place_of(&self, event: Handle) -> Result<Option<Place>, Failure> {
        require(self.events.contains_key(&event), INVALID_HANDLE)
            .map(|()| self.streams.place_of(event))
    }

    pub fn query(&self, event: Handle) -> Result<(), Failure> {
        require(self.place_of(event)?.is_none(), NOT_READY)
    }

    pub fn reach(&mut self, event: Handle) -> Result<(), Failure> {
        self.place_of(event)?.map_or(Ok(()), |place| self.run(place))
    }

    pub fn drain(&mut self, stream: Handle) -> Result<(), Failure> {
        self.streams.end(stream).and_then(|place| self.run(place))
    }

    /// Carries out the commands before `place`.
    fn run(&mut self, place: Place) -> Result<(), Failure> {
        while let Some(command) = self.streams.next_before(place) {
            match command {
                // SAFETY: both ranges were checked, and their blocks cannot be freed while it is queued.
                Command::Copy { to, from, bytes } => unsafe {
                    (to as *mut u8).copy_from(from as *const u8, bytes);
                },
                // SAFETY: whoever launches vouches for the words, and the card is locked.
                Command::Launch(Launch { module, grid, dynamic, words }) => unsafe {
                    self.modules[&module].run(grid, dynamic, &words);
                },
                Command::Call { work, .. } => work(),
                Command::Follow(place) => self.run(place)?,
                Command::Record(event) => {
                    self.events.entry(event).and_modify(|x| x.reached = Some(Instant::now()));
                }
                Command::Fault => {
                    self.has_faulted = true;
                    return Err(ILLEGAL_ADDRESS);
                }
            }
        }
        Ok(())
    }
}
