//! The published rates of one GPU of each target.

use super::family::Target;

/// What its maker says that a GPU can do at best.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// The GPU, as in "an A100".
    pub model: &'static str,
    /// Its multiprocessors or compute units.
    pub cores: f64,
    /// The lanes of each that start an instruction in a cycle.
    pub lanes: f64,
    /// The threads that each can hold.
    pub threads: f64,
    /// Cycles a second.
    pub clock: f64,
    /// The bytes that its memory moves in a second.
    pub bandwidth: f64,
    /// How many times as long arithmetic takes in `Float64`.
    pub float64: f64,
}

impl Target {
    /// Those of a typical GPU. Vulkan's and Metal's are among the slowest that Fusile accepts.
    #[doc(hidden)]
    pub fn rates(self) -> Rates {
        #[rustfmt::skip]
        let (model, [cores, lanes, threads, gigahertz, gigabytes, float64]) = match self {
            Target::Spirv  => ("a UHD 630",         [3.0,   64.0,  896.0,  1.15,  41.6,   4.0]),
            Target::Msl    => ("an M1",             [8.0,   128.0, 3072.0, 1.278, 68.0,   1.0]),
            Target::Sm80   => ("an A100",           [108.0, 64.0,  2048.0, 1.41,  1555.0, 2.0]),
            Target::Sm90   => ("an H100",           [132.0, 128.0, 2048.0, 1.98,  3350.0, 2.0]),
            Target::Gfx908 => ("an MI100",          [120.0, 64.0,  2560.0, 1.502, 1229.0, 2.0]),
            Target::Gfx90a => ("half of an MI250X", [110.0, 64.0,  2048.0, 1.7,   1638.0, 1.0]),
            Target::Gfx942 => ("an MI300X",         [304.0, 64.0,  2048.0, 2.1,   5300.0, 1.0]),
        };
        let (clock, bandwidth) = (gigahertz * 1e9, gigabytes * 1e9);
        Rates { model, cores, lanes, threads, clock, bandwidth, float64 }
    }
}

impl Rates {
    /// The instructions that all its lanes start in a second.
    pub fn instructions(&self) -> f64 {
        self.cores * self.lanes * self.clock
    }
}
