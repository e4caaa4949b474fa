//! What a compiled kernel takes of one of a GPU's cores, and so how many waves the core can hold.

use crate::{Gpu, Target, Vendor};
use fusile_ir::kernel::Workgroup;

/// As the vendor's assembler reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// A thread's 32-bit registers, accumulators included.
    pub registers: usize,
    /// How many more it needed, and keeps in memory.
    pub spills: usize,
    /// A thread's private memory.
    pub scratch_bytes: usize,
}

/// An NVIDIA multiprocessor or an AMD compute unit.
struct Core {
    /// The registers of each of its four schedulers, in one lane.
    registers: usize,
    /// They are handed out in multiples of this.
    grain: usize,
    waves: usize,
    shared_bytes: usize,
    /// What the driver keeps of those for each workgroup.
    reserved_bytes: usize,
}

pub const SCHEDULERS: usize = 4;

impl Core {
    fn of(target: Target) -> Core {
        let nvidia = Core {
            registers: 512,
            grain: 8,
            waves: 64,
            shared_bytes: 164 << 10,
            reserved_bytes: 1024,
        };
        let amd = Core { waves: 32, shared_bytes: 64 << 10, reserved_bytes: 0, ..nvidia };
        match target {
            Target::Sm90 => Core { shared_bytes: 228 << 10, ..nvidia },
            // Its accumulators are a second file, and the larger count is reported.
            Target::Gfx908 => Core { registers: 256, grain: 4, waves: 40, ..amd },
            _ if target.vendor() == Some(Vendor::Amd) => amd,
            _ => nvidia,
        }
    }
}

impl Usage {
    /// From the metadata of AMD's code object, a MessagePack map that has each of these keys once.
    pub fn of_code_object(object: &[u8]) -> Option<Usage> {
        let number = |key: &str| {
            let at = object.windows(key.len()).position(|bytes| bytes == key.as_bytes())?;
            match object[at + key.len()..] {
                [small @ ..0x80, ..] | [0xcc, small, ..] => Some(small.into()),
                [0xcd, a, b, ..] => Some(u16::from_be_bytes([a, b]).into()),
                [0xce, a, b, c, d, ..] => Some(u32::from_be_bytes([a, b, c, d]) as usize),
                _ => None,
            }
        };
        Some(Usage {
            registers: number(".vgpr_count")?,
            spills: number(".vgpr_spill_count")? + number(".sgpr_spill_count")?,
            scratch_bytes: number(".private_segment_fixed_size")?,
        })
    }

    /// From what `ptxas --verbose` says of the entry and its subroutines.
    pub fn of_ptxas_log(log: &str) -> Option<Usage> {
        let total = |unit: &str| {
            let number = |(at, _)| log[..at].rsplit(' ').next()?.parse::<usize>().ok();
            log.match_indices(unit).filter_map(number).reduce(|a, b| a + b)
        };
        Some(Usage {
            registers: total(" registers")?,
            spills: total(" bytes spill stores")?.div_ceil(4),
            scratch_bytes: total(" bytes stack frame")?,
        })
    }

    /// How many waves of such workgroups a core holds at once, and the most that it ever does.
    pub fn occupancy(&self, gpu: &Gpu, workgroup: &Workgroup) -> [usize; 2] {
        let (core, waves) = (Core::of(gpu.target), workgroup.threads / gpu.subgroup);
        let registers = self.registers.max(1).next_multiple_of(core.grain);
        let by_registers = (SCHEDULERS * (core.registers / registers)).min(core.waves) / waves;
        let by_memory = core.shared_bytes / (workgroup.shared_bytes() + core.reserved_bytes).max(1);
        [by_registers.min(by_memory) * waves, core.waves]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fusile_ir::DType;

    #[test]
    fn registers_or_memory_limit_the_waves() {
        let waves = |target, registers, threads, bytes| {
            let workgroup = Workgroup { threads, arrays: vec![(DType::UInt8, bytes)] };
            Usage { registers, spills: 0, scratch_bytes: 0 }.occupancy(&Gpu::of(target), &workgroup)
        };
        assert_eq!(waves(Target::Sm80, 32, 256, 0), [64, 64]);
        assert_eq!(waves(Target::Sm80, 33, 256, 0), [48, 64]);
        assert_eq!(waves(Target::Sm80, 32, 128, 32 << 10), [16, 64]);
        assert_eq!(waves(Target::Gfx90a, 129, 256, 0), [12, 32]);
        assert_eq!(waves(Target::Gfx908, 24, 256, 32 << 10), [8, 40]);
    }

    #[test]
    fn spills_are_read_from_both_vendors_reports() {
        let spilling = Usage { registers: 255, spills: 130, scratch_bytes: 520 };
        let log = "    520 bytes stack frame, 520 bytes spill stores, 600 bytes spill loads\n\
                   ptxas info    : Used 255 registers, used 1 barriers";
        assert_eq!(Usage::of_ptxas_log(log), Some(spilling));
        let note = b".private_segment_fixed_size\xcd\x02\x08.sgpr_spill_count\x02\
                     .vgpr_count\xcc\xff.vgpr_spill_count\xcc\x80";
        assert_eq!(Usage::of_code_object(note), Some(spilling));
    }
}
