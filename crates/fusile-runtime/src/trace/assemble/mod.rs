//! Makes a program an [`Executable`].
//!
//! Its instructions are [walked](frame) as the evaluator would walk nodes, each graph is planned through the same
//! cache, and each [plan's buffers](steps) become places. Brief kernels become [launches] of their own.
//! Loops and branches become [jumps](jumps), and [exchanges] are posted and awaited.

mod exchanges;
mod frame;
mod jumps;
mod launches;
mod steps;

pub use frame::Parameter;

use super::arena::{NOWHERE, Place, SMALL};
use super::executable::{Command, Executable};
use crate::config::Config;
use crate::gpu::Accelerator;
use crate::node::Storage;
use crate::session::Session;
use crate::{Error, Memory};
use fusile_compiler::Cpu;
use fusile_ir::graph::Graph;
use fusile_ir::{AxisOrder, Scalar};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// An allocation ends a run of launches. For arrays beyond so many bytes, launches take no time to speak of.
const KEPT_ON_A_GPU: usize = 64 << 20;

/// A value in a place, which it counts as one holder of.
#[derive(Clone)]
pub struct Stored {
    pub place: Place,
    pub order: AxisOrder,
}

/// An exchange that is yet to be awaited.
struct Posted {
    /// The number of its instruction.
    at: usize,
    /// The places that it sends, which it holds.
    sent: Vec<Place>,
}

pub struct Assembler {
    pub executable: Executable,
    session: &'static Session,
    /// Whether it is for an exported library, where every kernel is launched straight from the commands.
    stands_alone: bool,
    /// How many more bytes the arena may keep, in places that are not small.
    allowance: usize,
    /// Where brief kernels work, once one does.
    scratch: Place,
    holders: Vec<u32>,
    /// The places that nothing holds, by their size.
    free: FxHashMap<usize, Vec<Place>>,
    /// The segments of a loop share their graph.
    graphs: FxHashSet<Arc<Graph>>,
    /// The places of arrays that the caller has lent to be written. Each holds only that array's versions.
    lent: Vec<Place>,
    /// Those of them in which some step does more than write to a part of the version that is there.
    pub rewritten: FxHashSet<Place>,
}

impl Assembler {
    /// For `gpu`, or else the CPU.
    pub fn new(gpu: Option<&'static Accelerator>) -> Assembler {
        let mut assembler = Assembler {
            executable: Executable { gpu, ..Executable::default() },
            session: Session::current(),
            stands_alone: false,
            allowance: if gpu.is_some() { KEPT_ON_A_GPU } else { 0 },
            scratch: NOWHERE,
            holders: Vec::new(),
            free: FxHashMap::default(),
            graphs: FxHashSet::default(),
            lent: Vec::new(),
            rewritten: FxHashSet::default(),
        };
        assert_eq!(assembler.outside(0), NOWHERE);
        assembler
    }

    /// For a library that runs on the class `cpu`. Its kernels are left for the caller to compile.
    pub fn standalone(cpu: &Cpu) -> Assembler {
        let config =
            Config { cpu: Some(cpu.name), interpret: true, ..*Session::current().config() };
        Assembler { session: Session::shared(config), stands_alone: true, ..Assembler::new(None) }
    }

    /// A place for so many `bytes` that its caller fills, and that is never free.
    pub fn outside(&mut self, bytes: usize) -> Place {
        self.executable.sizes.push(bytes);
        self.holders.push(2);
        self.holders.len() as Place - 1
    }

    /// Notes that a `place` from outside may be written.
    pub fn lend(&mut self, place: Place) {
        self.lent.push(place);
    }

    /// A place that always has `storage`, of so many `bytes`.
    pub fn constant(&mut self, mut storage: Storage, bytes: usize) -> Result<Place, Error> {
        storage.bring_to(self.executable.gpu.filter(|_| bytes > 0))?;
        let place = self.outside(bytes);
        self.executable.constants.push((place, storage));
        Ok(place)
    }

    fn number(&mut self, number: Scalar) -> Result<Stored, Error> {
        let mut memory = Memory::new(number.dtype().size())?;
        number.write(memory.bytes_mut());
        let place = self.constant(Storage::Host(memory.into()), number.dtype().size())?;
        Ok(Stored { place, order: AxisOrder::row_major(0) })
    }

    /// A place of so many `bytes`, with one holder.
    fn acquire(&mut self, bytes: usize) -> Place {
        let place = self.free.get_mut(&bytes).and_then(Vec::pop).unwrap_or_else(|| {
            let place = self.outside(bytes);
            if bytes <= SMALL.max(self.allowance) {
                self.allowance = self.allowance.saturating_sub(bytes);
                self.executable.kept.push(place);
            }
            place
        });
        self.holders[place as usize] = 1;
        self.executable.commands.extend((!self.is_kept(place)).then_some(Command::Allocate(place)));
        place
    }

    fn hold(&mut self, place: Place) -> Place {
        self.holders[place as usize] += 1;
        place
    }

    fn release(&mut self, place: Place) {
        self.holders[place as usize] -= 1;
        if self.holders[place as usize] == 0 {
            let bytes = self.executable.sizes[place as usize];
            self.free.entry(bytes).or_default().push(place);
            self.executable
                .commands
                .extend((!self.is_kept(place)).then_some(Command::Release(place)));
        }
    }

    fn is_kept(&self, place: Place) -> bool {
        self.executable.kept.binary_search(&place).is_ok()
    }

    /// Whether one holder of `place` is all there is.
    fn is_sole(&self, place: Place) -> bool {
        self.holders[place as usize] == 1
    }
}
