//! A program's plans, bound to the places of an arena, as one list of commands.
//!
//! A brief kernel is called straight from that list: its arguments are offsets from places, and its cost was judged
//! when it was assembled. Any other step runs as it does for lazy nodes.

mod native;
mod run;

pub use native::NativeLoop;
pub use run::{Dispatch, Run};

use super::arena::{Arena, Place};
use super::program::{Complaint, Exchange};
use crate::embedding::{Line, Watch};
use crate::evaluate::{Buffers, Environment, Ready, run_step};
use crate::gpu::Accelerator;
use crate::kernels::Runnable;
use crate::launch::Loop;
use crate::node::Storage;
use crate::stats::{self, Counter};
use crate::{Error, profile};
use fusile_compiler::Plan;
use fusile_ir::graph::{Graph, NodeId, Symbols};
use fusile_ir::{DType, Scalar, Shape};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

/// The most slots that a brief kernel has.
pub const MOST_SLOTS: usize = 64;

/// How many commands run between two looks for a signal.
const WATCHED_EVERY: u32 = 1 << 12;

/// One graph of the program, with its plan.
pub struct Segment {
    pub graph: Arc<Graph>,
    pub plan: Arc<Plan<Ready>>,
    pub symbols: Symbols,
    pub scalars: Box<[Scalar]>,
    /// The place and the line of each node.
    pub nodes: Box<[(Place, Option<&'static Line>)]>,
}

/// A kernel with all its arguments. Outside an exported library, it is compiled and brief.
pub struct Launch {
    pub kernel: Arc<Runnable>,
    pub slots: Range<u32>,
    pub shape: Loop,
    /// What one thread is expected to take.
    pub nanoseconds: f64,
    pub scratch: Place,
}

pub enum Command {
    /// Gives a large place a buffer.
    Allocate(Place),
    Release(Place),
    /// A step of a segment, and its launches if they are all brief.
    Step {
        segment: u32,
        step: u32,
        launches: Range<u32>,
    },
    /// Fails unless the first of some numbers is true.
    Check(Box<(Complaint, Vec<(Place, DType)>)>),
    /// Starts an exchange, which sends the first places and fills the second.
    Post(Box<(Arc<Exchange>, [Vec<Place>; 2])>),
    /// Waits for that.
    Await,
    Swap([Place; 2]),
    /// Goes to another command, unless there is a place and it holds true.
    Jump {
        unless: Option<Place>,
        to: u32,
    },
    /// Goes back to the start of the native loop with this number.
    Again {
        to: u32,
        number: u32,
    },
}

#[derive(Default)]
pub struct Executable {
    pub commands: Vec<Command>,
    pub segments: Vec<Segment>,
    pub loops: Vec<NativeLoop>,
    pub launches: Vec<Launch>,
    pub runs: Vec<Run>,
    /// The arguments of those, each as an offset from a place's address.
    pub slots: Vec<(Place, u64)>,
    /// The bytes of each place.
    pub sizes: Vec<usize>,
    /// The buffers that every arena starts with.
    pub constants: Vec<(Place, Storage)>,
    /// The places that keep their buffers.
    pub kept: Vec<Place>,
    /// Whether it calls no routine, for which a buffer must be initialised.
    pub is_all_kernels: bool,
    pub gpu: Option<&'static Accelerator>,
}

struct Bound<'a>(&'a Segment, &'a Arena);

impl Buffers for Bound<'_> {
    fn storage(&self, node: NodeId) -> &Storage {
        self.1.get(self.0.place(node))
    }

    fn lines(&self, nodes: Vec<NodeId>) -> String {
        self.0.lines(nodes)
    }
}

impl Segment {
    #[inline]
    pub fn place(&self, node: NodeId) -> Place {
        self.nodes[node.index()].0
    }

    pub fn shape(&self, node: NodeId) -> Shape {
        self.graph[node].shape.iter().map(|&extent| self.symbols.value(extent) as usize).collect()
    }

    /// The user's lines that recorded these `nodes`, in words.
    pub fn lines(&self, nodes: Vec<NodeId>) -> String {
        Line::list(nodes.into_iter().filter_map(|node| self.nodes[node.index()].1))
    }
}

/// The number of this `dtype` at `place`.
#[inline]
pub fn number_at(arena: &Arena, place: Place, dtype: DType) -> Result<Scalar, Error> {
    let bytes = &mut [0; 16][..dtype.size()];
    arena.read(place, bytes).map(|()| Scalar::read(dtype, bytes))
}

impl Executable {
    pub fn new_arena(&self) -> Result<Arena, Error> {
        let mut arena = Arena::new(self.sizes.len(), self.gpu);
        self.constants.iter().for_each(|(place, storage)| arena.put(*place, storage.clone()));
        self.kept
            .iter()
            .try_for_each(|&place| arena.fill(place, self.sizes[place as usize], false))?;
        Ok(arena)
    }

    /// Whether it is sure to be over in less time than handing over an interpreter's lock takes.
    pub fn is_brief(&self) -> bool {
        let is_brief = |command: &Command| match command {
            Command::Step { launches, .. } => !launches.is_empty(),
            command => {
                !matches!(command, Command::Jump { .. } | Command::Again { .. } | Command::Await)
            }
        };
        self.commands.len() <= 16 && self.commands.iter().all(is_brief)
    }

    /// # Safety
    /// The `arena` is its own, and has its parameters. Nothing else is using those that it may overwrite.
    #[inline]
    pub unsafe fn run(&self, arena: &mut Arena) -> Result<(), Error> {
        let (mut next, mut watch, mut done) = (0, Watch::default(), 0u32);
        let mut flight = None;
        // A profile needs to see every launch.
        let (is_profiled, mut brief_steps) = (profile::is_on(), 0);
        let is_true = |arena: &Arena, place| {
            Ok::<_, Error>(number_at(arena, place, DType::Bool)?.parts()[0] != 0)
        };
        while let Some(command) = self.commands.get(next) {
            (next, done) = (next + 1, done.wrapping_add(1));
            if done.is_multiple_of(WATCHED_EVERY) {
                watch.check()?;
            }
            match *command {
                Command::Step { ref launches, .. } if !launches.is_empty() && !is_profiled => {
                    for launch in self.launches_in(launches) {
                        // SAFETY: as the caller promises.
                        unsafe { self.launch(launch, &arena.addresses) }
                    }
                    brief_steps += 1;
                }
                Command::Step { segment, step, .. } => {
                    watch.check()?;
                    if let Some((number, gpu)) =
                        self.run_from(next - 1).zip(self.gpu).filter(|_| !is_profiled)
                    {
                        // SAFETY: as the caller promises.
                        unsafe { self.queue(number, arena, gpu) }?;
                        next = self.runs[number].commands.end;
                        brief_steps += self.runs[number].commands.len() as u64;
                        continue;
                    }
                    let segment @ Segment { graph, plan, symbols, scalars, .. } =
                        &self.segments[segment as usize];
                    let environment =
                        Environment { graph, symbols, scalars, buffers: &Bound(segment, arena) };
                    // SAFETY: the plan's guards hold, and a place is written only while one value has it.
                    unsafe { run_step(&plan.steps[step as usize], environment, self.gpu, None) }?;
                }
                Command::Allocate(place) => {
                    arena.fill(place, self.sizes[place as usize], self.is_all_kernels)?
                }
                Command::Release(place) => arena.clear(place),
                Command::Check(ref check) if !is_true(arena, check.1[0].0)? => {
                    let evidence =
                        check.1[1..].iter().map(|&(place, dtype)| number_at(arena, place, dtype));
                    return Err(check.0(&evidence.collect::<Result<Vec<_>, _>>()?));
                }
                Command::Check(_) => {}
                Command::Post(ref post) => {
                    let buffers = |places: &Vec<Place>| {
                        places.iter().map(|&x| arena.get(x).clone()).collect()
                    };
                    let [sent, received] = post.1.each_ref().map(buffers);
                    // SAFETY: the places have as many bytes, and are held and left alone until it is awaited.
                    flight = Some(unsafe { post.0.fly(sent, received) }?);
                }
                Command::Await => flight.take().expect("it has been posted").land()?,
                Command::Swap(places) => arena.swap(places),
                Command::Jump { unless: Some(place), .. } if is_true(arena, place)? => {}
                Command::Jump { to, .. } => next = to as usize,
                Command::Again { to, number } => {
                    let native = &self.loops[number as usize];
                    next = to as usize;
                    if let Some(code) = native.code(self).filter(|_| !is_profiled) {
                        // SAFETY: as the caller promises.
                        next = unsafe { code.run(arena) };
                        brief_steps += 1;
                        watch.check()?;
                    }
                }
            }
        }
        stats::count(Counter::Launches, brief_steps);
        Ok(())
    }

    #[inline]
    pub fn launches_in(&self, range: &Range<u32>) -> &[Launch] {
        &self.launches[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn slots_of(&self, Launch { slots, .. }: &Launch) -> &[(Place, u64)] {
        &self.slots[slots.start as usize..slots.end as usize]
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn launch(&self, launch: &Launch, addresses: &[u64]) {
        let mut block = [MaybeUninit::<u64>::uninit(); MOST_SLOTS];
        for (word, &(place, offset)) in block.iter_mut().zip(self.slots_of(launch)) {
            word.write(addresses[place as usize].wrapping_add(offset));
        }
        let scratch = addresses[launch.scratch as usize] as usize;
        let scratch = std::ptr::with_exposed_provenance_mut(scratch);
        let code = launch.kernel.code.as_ref().expect("a brief kernel is compiled");
        // SAFETY: the block has the kernel's layout.
        unsafe { (code.entry)(block.as_ptr().cast(), scratch, 0, launch.shape.units) }
    }
}
