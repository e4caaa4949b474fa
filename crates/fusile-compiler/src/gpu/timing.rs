//! How long a launch would take. No figure here has been checked against a GPU.
//!
//! | Estimate | From | For |
//! |---|---|---|
//! | [`Forecast`] | what the simulator counts in one workgroup | people, who want the likely time |
//! | [`LaunchCost`] | a formula over the kernel's arguments | every launch, which must stay well within a watchdog's patience |

use crate::cost::KernelCost;
use crate::{Cpu, Gpu};
use fusile_ir::DType;
use fusile_ir::kernel::simulate::{Counts, SECTOR, Simulator};
use fusile_ir::kernel::{Kernel, Slot};
use fusile_ir::primitive::sign_extend;

/// The seconds from asking for memory to getting it, on a busy GPU.
const LATENCY: f64 = 600e-9;

/// The seconds that the shortest launch keeps a GPU for.
const LAUNCH: f64 = 2e-6;

fn threads(kernel: &Kernel) -> f64 {
    kernel.workgroup.as_ref().expect("it is for a GPU").threads as f64
}

/// The time of a launch on the GPU whose [rates](crate::Rates) stand for its target.
pub struct Forecast {
    /// The time.
    pub seconds: f64,
    /// Which resource decides it.
    pub bound: &'static str,
    /// What one workgroup does.
    pub counts: Counts,
}

impl Forecast {
    /// For `groups` workgroups with this argument `block`, whose buffers have so many `bytes` in all.
    /// There is none if a workgroup takes too long to [sample](Simulator::sample).
    pub fn of(
        kernel: &Kernel,
        gpu: &Gpu,
        groups: u64,
        block: &[u64],
        bytes: f64,
    ) -> Option<Forecast> {
        let counts = Simulator::new(gpu.hardware()).sample(kernel, groups / 2, block)?;
        let (rates, groups) = (gpu.target.rates(), groups as f64);
        let busy = groups.min(rates.cores) / rates.cores;
        let waves = (groups * threads(kernel) / (rates.cores * rates.threads)).max(1.0);
        let matrix_rate = kernel.matrix_instruction().and_then(|used| {
            let core = gpu.matrix_cores.iter().find(|core| core.instruction == *used)?;
            Some(core.rate as f64 * rates.cores * rates.clock)
        });
        let limits = [
            // The second-level cache is taken to serve whatever workgroups have in common.
            (
                "memory",
                (groups * (counts.sectors as usize * SECTOR) as f64).min(bytes) / rates.bandwidth,
            ),
            ("latency", waves * counts.round_trips as f64 / threads(kernel) * LATENCY),
            ("instructions", groups * counts.instructions as f64 / (busy * rates.instructions())),
            (
                "matrix units",
                matrix_rate.map_or(0.0, |x| groups * counts.matrix_operations as f64 / (busy * x)),
            ),
        ];
        let (bound, seconds) = limits.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Forecast { seconds: LAUNCH + seconds, bound, counts })
    }
}

/// What one workgroup of a kernel costs.
pub struct LaunchCost {
    thread: KernelCost,
    slots: Vec<Slot>,
    /// The seconds that the whole GPU spends for each cycle that the CPU's model gives a thread, and for each byte.
    prices: [f64; 2],
}

impl LaunchCost {
    /// A scalar instruction is a third of a cycle to the CPU's model.
    const INSTRUCTIONS_A_CYCLE: f64 = 3.0;

    /// The dependent instructions that one thread gets through in a second, on the quickest GPU.
    const FASTEST_THREAD: f64 = 1.5e9;

    /// That of `kernel` on `gpu`.
    pub fn of(kernel: &Kernel, gpu: &Gpu) -> LaunchCost {
        // Consumer cards run the code of those with good rates, at up to a sixty-fourth of them.
        let has_doubles = kernel.entry.types.iter().any(|ty| ty.dtype == DType::Float64);
        let rates = gpu.target.rates();
        let slowdown = if has_doubles { 4.0 * rates.float64 } else { 1.0 };
        let prices =
            [slowdown * Self::INSTRUCTIONS_A_CYCLE / rates.instructions(), rates.bandwidth.recip()];
        LaunchCost {
            thread: KernelCost::of(kernel, &Cpu::X86_64_V3),
            slots: kernel.slots.clone(),
            prices: prices.map(|price| price * threads(kernel)),
        }
    }

    /// The seconds that each workgroup adds to a launch on a slow GPU, and the least that one takes on any.
    /// `bits` gives each slot's scalar.
    pub fn seconds(&self, bits: impl Fn(usize) -> u64) -> [f64; 2] {
        let number = |(at, slot): (usize, &Slot)| match *slot {
            Slot::Scalar(dtype) if dtype.is_signed() => sign_extend(dtype, bits(at)) as f64,
            Slot::Scalar(_) => bits(at) as f64,
            Slot::Buffer => f64::MAX,
        };
        let numbers: Vec<f64> = self.slots.iter().enumerate().map(number).collect();
        // The formula's two units are the first workgroup and its first thread.
        let thread = self.thread.estimate(&numbers, 0..0);
        let least = if thread.is_guess { 0.0 } else { thread.cycles / Self::FASTEST_THREAD };
        [(thread.cycles * self.prices[0]).max(thread.bytes * self.prices[1]), least]
    }
}
