//! Switches and counters for Fusile's own tests. They affect the calling thread alone.

pub use crate::evaluate::assembly;
pub use crate::gpu::register_backend;
pub use crate::jit::{Code, Foreign, compile_text};
pub use crate::stats::thread_stats;
use fusile_compiler::{Cpu, Tuning};
use fusile_ir::kernel::{Binding, Kernel, interpret};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How recorded work is carried out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Which work takes the immediate path.
    pub immediate: Immediate,
    /// Runs kernels in the interpreter, which checks every access, instead of compiling them.
    pub interpret: bool,
    /// Schedules for this CPU instead of the host's: `x86-64`, `x86-64-v3`, `x86-64-v4` or
    /// `aarch64`. Unless the kernels are interpreted, the host must be able to run its code.
    pub cpu: Option<&'static str>,
    /// Shrinks the sizes at which work is tiled, split and streamed, so that small arrays take the
    /// paths that large ones do.
    pub miniature: bool,
    /// Puts each new buffer and scratch area of the host's against a page that cannot be touched.
    pub fence: Option<Fence>,
}

/// Which end of a buffer lies against a forbidden page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    /// Its first byte.
    Before,
    /// Its last byte, or for one that kernels fill, its last cache line.
    After,
}

/// Something that does as [`interpret`] does.
pub type Interpreter = fn(&Kernel, &[Binding], usize, Range<i64>) -> Result<(), String>;

impl Options {
    pub(crate) fn target(&self) -> (Cpu, &'static Tuning) {
        let named = |name| Cpu::ALL.into_iter().find(|cpu| cpu.name == name).expect("a known CPU");
        let tuning = if self.miniature { &Tuning::MINIATURE } else { &Tuning::USUAL };
        (self.cpu.map_or_else(crate::jit::host, named), tuning)
    }
}

/// The classes of CPU whose code this machine can run, the widest last.
pub fn runnable_cpus() -> Vec<&'static str> {
    let host = crate::jit::host();
    let runs =
        |cpu: &Cpu| cpu.architecture == host.architecture && cpu.vector_bytes <= host.vector_bytes;
    Cpu::ALL.into_iter().filter(runs).map(|cpu| cpu.name).collect()
}

/// Which work is computed when it is recorded, with no kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Immediate {
    /// None, so that even the smallest case tests the compiler.
    Never,
    /// Tiny work on computed data.
    #[default]
    Tiny,
    /// All, slowly: a reference that involves no fusion.
    Always,
}

thread_local! {
    static OPTIONS: Cell<Options> = Cell::new(Options::default());
    pub(crate) static INTERPRETER: Cell<Interpreter> = const { Cell::new(interpret) };
}

/// The options in force.
#[inline]
pub fn options() -> Options {
    OPTIONS.get()
}

/// Whether any thread has asked for a fence. Each allocation reads it, which is quicker than the options.
static HAS_FENCED: AtomicBool = AtomicBool::new(false);

/// The fence in force.
#[inline]
pub(crate) fn fence() -> Option<Fence> {
    if HAS_FENCED.load(Relaxed) { options().fence } else { None }
}

/// Replaces the options, and returns the old ones.
pub fn set_options(options: Options) -> Options {
    HAS_FENCED.fetch_or(options.fence.is_some(), Relaxed);
    OPTIONS.replace(options)
}

/// Replaces what runs kernels under [`Options::interpret`], and returns the old one.
pub fn set_interpreter(interpreter: Interpreter) -> Interpreter {
    INTERPRETER.replace(interpreter)
}
