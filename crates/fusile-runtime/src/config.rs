//! How recorded work is carried out. A [`Session`](crate::session::Session) owns one configuration.

use crate::host;
use fusile_compiler::{Cpu, Tuning};

/// The default is what users get. The other settings let tests take every path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// Which work is computed as it is recorded.
    pub immediate: Immediate,
    /// Runs kernels in the interpreter, which checks every access, instead of compiling them.
    pub interpret: bool,
    /// Schedules for this CPU instead of the host's: `x86-64`, `x86-64-v3`, `x86-64-v4` or
    /// `aarch64`. Unless the kernels are interpreted, the host must be able to run its code.
    pub cpu: Option<&'static str>,
    /// Shrinks the sizes at which work is recorded, tiled, split and streamed, so that small arrays
    /// take the paths that large ones do.
    pub miniature: bool,
    /// Puts each new buffer and scratch area of the host's against a page that cannot be touched.
    pub fence: Option<Fence>,
}

/// Which work is computed as it is recorded, with no kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Immediate {
    /// None, so that even the smallest case tests the compiler.
    Never,
    /// Small work on computed data.
    Small,
    /// All, an element at a time: a reference that involves no fusion.
    Always,
}

/// Which end of a buffer lies against a forbidden page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    /// Its first byte.
    Before,
    /// Its last byte, or for one that kernels fill, its last cache line.
    After,
}

impl Default for Config {
    fn default() -> Config {
        Config::DEFAULT
    }
}

impl Config {
    pub(crate) const DEFAULT: Config = Config {
        immediate: Immediate::Small,
        interpret: false,
        cpu: None,
        miniature: false,
        fence: None,
    };

    /// The class of CPU to schedule for.
    pub(crate) fn cpu(&self) -> Cpu {
        let named = |name| Cpu::ALL.into_iter().find(|cpu| cpu.name == name).expect("a known CPU");
        self.cpu.map_or_else(host::cpu, named)
    }

    pub(crate) fn tuning(&self) -> &'static Tuning {
        if self.miniature { &Tuning::MINIATURE } else { &Tuning::USUAL }
    }
}
