//! Declares the argument block and the workgroup's arrays.

use super::writer::Writer;
use crate::Gpu;
use fusile_ir::DType::{self, Bool, UInt8, UInt64};
use fusile_ir::kernel::Kernel;
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, StorageClass, Word};

/// What all the functions of a module share.
pub struct Globals<'a> {
    pub kernel: &'a Kernel,
    /// Those written so far.
    pub subroutines: Vec<Word>,
    pub push_constants: Word,
    pub slots_by_value: usize,
    pub arrays: Vec<Word>,
}

impl<'a> Globals<'a> {
    pub fn declare(out: &mut Writer, kernel: &'a Kernel, gpu: &Gpu) -> Globals<'a> {
        let slots_by_value = gpu.slots_by_value(kernel.slots.len());
        let slot = out.scalar(UInt64);
        let slots = out.array(slot, kernel.slots.len().clamp(1, slots_by_value + 1));
        let block = out.builder.type_struct([slots]);
        out.builder.decorate(slots, Decoration::ArrayStride, [Operand::LiteralBit32(8)]);
        out.builder.decorate(block, Decoration::Block, []);
        out.builder.member_decorate(block, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
        let push_constants = out.global(StorageClass::PushConstant, block);

        let arrays = kernel.workgroup.iter().flat_map(|workgroup| &workgroup.arrays);
        let arrays = arrays.map(|&(dtype, len)| {
            let element = out.scalar(stored(dtype));
            let array = out.array(element, len.max(1));
            out.global(StorageClass::Workgroup, array)
        });
        let arrays = arrays.collect();
        Globals { kernel, subroutines: Vec::new(), push_constants, slots_by_value, arrays }
    }
}

/// The dtype in which memory holds `dtype`.
pub fn stored(dtype: DType) -> DType {
    if dtype == Bool { UInt8 } else { dtype }
}
