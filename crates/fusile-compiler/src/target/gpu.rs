//! What the planner knows of a GPU, as plain data.

use super::family::{Target, Vendor};
use super::library::Libraries;
use super::matrix_cores::MatrixCore;
use fusile_ir::Format;
use fusile_ir::kernel::Workgroup;
use fusile_ir::kernel::simulate::Hardware;
use fusile_maths::Abilities;

/// The most of a workgroup's memory that a kernel for NVIDIA's GPUs can declare. More is asked for at launch.
const STATIC_SHARED_BYTES: usize = 48 << 10;

/// What schedules and emitters may rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    /// The class that it belongs to.
    pub target: Target,
    /// The threads in a subgroup: a power of two from 4 to 64.
    pub subgroup: usize,
    /// The threads that a workgroup should have, and may not exceed: 128 or 256.
    pub threads: usize,
    /// The most memory that a workgroup may share: at least 16 KiB.
    pub shared_bytes: usize,
    /// The most of an argument block that can be passed by value.
    pub argument_bytes: usize,
    /// Whether it promises to keep subnormals if asked, for `Float32` and for `Float64`.
    pub keeps_subnormals: [bool; 2],
    /// Whether it may load from an address that all of a subgroup agree on, though none of them takes
    /// the branch or enters the loop that the load is in. Lavapipe does.
    pub strays_on_uniform_loads: bool,
    /// Whether a workgroup that has started keeps running, so that a later one may wait for it.
    pub has_forward_progress: bool,
    /// What its arithmetic can be trusted with.
    pub abilities: Abilities,
    /// Its matrix instructions. Of two that are as good, the first is used.
    pub matrix_cores: &'static [MatrixCore],
    /// Its vendor's libraries.
    pub libraries: Libraries,
}

impl Gpu {
    /// What every device of `target` has.
    pub fn of(target: Target) -> Gpu {
        let exact = Abilities { divides_integers: true, ..Abilities::EXACT };
        let nvidia = Gpu {
            target,
            subgroup: 32,
            threads: 256,
            shared_bytes: STATIC_SHARED_BYTES,
            argument_bytes: 4096,
            keeps_subnormals: [true; 2],
            strays_on_uniform_loads: false,
            has_forward_progress: target.vendor().is_some(),
            abilities: exact,
            matrix_cores: MatrixCore::all_of(target),
            libraries: Libraries::default(),
        };
        match target {
            Target::Sm80 => nvidia,
            // Consumer cards run this code too, and have 99 KiB.
            Target::Sm90 => Gpu { shared_bytes: 96 << 10, ..nvidia },
            Target::Gfx908 | Target::Gfx90a | Target::Gfx942 => {
                // The runtime's hidden arguments follow the kernel's own.
                Gpu { subgroup: 64, shared_bytes: 64 << 10, argument_bytes: 4096 - 256, ..nvidia }
            }
            Target::Msl => Gpu {
                shared_bytes: 32 << 10,
                keeps_subnormals: [false; 2],
                abilities: Abilities { has_float64: false, ..exact },
                ..nvidia
            },
            Target::Spirv => Gpu {
                threads: 128,
                shared_bytes: 16 << 10,
                argument_bytes: 128,
                keeps_subnormals: [false; 2],
                strays_on_uniform_loads: true,
                abilities: Abilities {
                    converts_float16: false,
                    fuses: [false; 2],
                    rounds_quotients: false,
                    ..exact
                },
                ..nvidia
            },
        }
    }

    /// What a simulator needs to behave like it.
    pub fn hardware(&self) -> Hardware {
        let Gpu { subgroup, threads, shared_bytes, argument_bytes, abilities, .. } = *self;
        Hardware {
            name: self.target.name(),
            subgroup,
            threads,
            shared_bytes,
            argument_bytes,
            has_float64: abilities.has_float64,
            converts_float16: abilities.converts_float16,
            fuses: abilities.fuses,
            rounds_quotients: abilities.rounds_quotients,
        }
    }

    /// The memory that a launch must ask for, for each `workgroup`: none, unless its kernel cannot declare it.
    pub fn dynamic_bytes(&self, workgroup: &Workgroup) -> usize {
        let is_nvidia = self.target.vendor() == Some(Vendor::Nvidia);
        Some(workgroup.shared_bytes())
            .filter(|&x| is_nvidia && x > STATIC_SHARED_BYTES)
            .unwrap_or(0)
    }

    /// Its matrix instructions for `format`, or else for the dtype that holds that.
    pub(crate) fn cores_for(&self, format: Format) -> Vec<&'static MatrixCore> {
        let cores =
            |format| self.matrix_cores.iter().filter(move |x| x.instruction.factors == format);
        let has = cores(format).next().is_some();
        cores(if has { format } else { Format::Of(format.dtype()) }).collect()
    }

    /// Whether it can copy to a workgroup's memory in the background, and load tiles from there.
    pub(crate) fn moves_tiles(&self) -> bool {
        self.target.vendor() == Some(Vendor::Nvidia)
    }

    /// How many of an argument block's `slots` are passed by value. If that is not all of them, one
    /// more follows those: the address of a buffer that holds the rest.
    pub fn slots_by_value(&self, slots: usize) -> usize {
        let room = self.argument_bytes / 8;
        if slots <= room { slots } else { room - 1 }
    }
}
