//! How recorded work is carried out. A [`Session`](crate::session::Session) owns one configuration.

use crate::{Error, host};
use fusile_compiler::{Cpu, Orders, Tuning};
use std::sync::LazyLock;

/// The default is what users get. The other settings let tests take every path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// Which work is computed as it is recorded.
    pub immediate: Immediate,
    /// Whether recorded work is interpreted or compiled. With none, `FUSILE_TIER` says, unless the other
    /// settings are for testing kernels.
    pub tier: Option<Tier>,
    /// Runs kernels a statement at a time, checking every access, instead of making machine code of them.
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

/// What runs recorded work on the CPU. The bits are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    /// The interpreter, until compiling would repay its cost.
    Auto,
    /// Kernels, from the first run.
    Compiled,
    /// The interpreter, for all that it can do.
    Interpreted,
    /// Either, by the toss of a coin at each evaluation.
    Random,
}

impl Tier {
    /// Each with its name.
    pub const NAMED: [(&str, Tier); 4] = [
        ("auto", Tier::Auto),
        ("compiled", Tier::Compiled),
        ("interpreted", Tier::Interpreted),
        ("random", Tier::Random),
    ];

    fn from_environment() -> Result<Tier, Error> {
        let name = std::env::var("FUSILE_TIER").ok().filter(|name| !name.is_empty());
        name.map_or(Ok(Tier::Auto), |name| {
            let named = Tier::NAMED.into_iter().find(|tier| tier.0 == name).map(|tier| tier.1);
            named.ok_or_else(|| {
                Error::Setting(format!(
                    "FUSILE_TIER must be auto, compiled or interpreted, not '{name}'"
                ))
            })
        })
    }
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
        tier: None,
        interpret: false,
        cpu: None,
        miniature: false,
        fence: None,
    };

    /// The class of CPU to schedule for.
    #[inline]
    pub(crate) fn cpu(&self) -> &'static Cpu {
        static HOST: LazyLock<Cpu> = LazyLock::new(host::cpu);
        let named = |name| Cpu::ALL.iter().find(|cpu| cpu.name == name).expect("a known CPU");
        self.cpu.map_or_else(|| &*HOST, named)
    }

    pub(crate) fn tier(&self) -> Result<Tier, Error> {
        static USUAL: LazyLock<Result<Tier, Error>> = LazyLock::new(Tier::from_environment);
        match self.tier {
            Some(tier) => Ok(tier),
            None if *self == Config::DEFAULT => USUAL.clone(),
            None => Ok(Tier::Compiled),
        }
    }

    /// How its kernels would order their sums.
    #[inline]
    pub(crate) fn orders(&self) -> Orders {
        Orders { cpu: self.cpu(), tuning: self.tuning() }
    }

    #[inline]
    pub(crate) fn tuning(&self) -> &'static Tuning {
        if self.miniature { &Tuning::MINIATURE } else { &Tuning::USUAL }
    }
}
