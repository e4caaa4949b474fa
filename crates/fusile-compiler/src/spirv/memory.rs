//! The argument block, buffers, workgroup arrays and tables.

use super::function::FunctionPrinter;
use super::globals::stored;
use super::writer::ids;
use fusile_ir::DType::{self, Bool, Int64, UInt8, UInt32, UInt64};
use fusile_ir::Kind;
use fusile_ir::kernel::{Access, Place, Type, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, MemoryAccess, Op, Scope, SelectionControl, StorageClass, Word};

/// The operands of an access that other threads may see after a barrier.
fn visible_to_others(ty: Type) -> [Operand; 2] {
    let flags = MemoryAccess::ALIGNED | MemoryAccess::NON_PRIVATE_POINTER;
    [Operand::MemoryAccess(flags), Operand::LiteralBit32(ty.bytes() as u32)]
}

impl FunctionPrinter<'_> {
    /// The scalar in the low bits of a slot.
    pub fn argument(&mut self, slot: usize, dtype: DType) -> Word {
        let unsigned = DType::of(Kind::Unsigned, dtype.size()).expect("a real dtype");
        let bits = self.slot(slot);
        let bits = self.convert(UInt64, unsigned, bits);
        if dtype == Bool { self.is_set(bits) } else { self.bitcast(unsigned, dtype, bits) }
    }

    /// A slot is read where it is used, so that thousands of addresses do not claim registers.
    fn slot(&mut self, slot: usize) -> Word {
        let (ty, by_value) = (self.out.scalar(UInt64), self.globals.slots_by_value);
        let pointer = self.out.pointer(StorageClass::PushConstant, ty);
        let [member, at] = [0, slot.min(by_value) as u32].map(|x| self.out.word(x));
        let path = ids(&[self.globals.push_constants, member, at]);
        let pushed = self.out.instruction(Op::AccessChain, pointer, path);
        let pushed = self.out.compute(Op::Load, UInt64, &[pushed]);
        let Some(spilled) = slot.checked_sub(by_value) else { return pushed };
        let offset = self.out.constant(UInt64, 8 * spilled as u64);
        let pointer = self.pointer_at(pushed, offset, Type::scalar(UInt64));
        let aligned = Operand::MemoryAccess(MemoryAccess::ALIGNED);
        let operands = vec![Operand::IdRef(pointer), aligned, Operand::LiteralBit32(8)];
        self.out.instruction(Op::Load, ty, operands)
    }

    fn is_set(&mut self, byte: Word) -> Word {
        let zero = self.out.constant(UInt8, 0);
        self.out.compute(Op::INotEqual, Bool, &[byte, zero])
    }

    fn pointer_at(&mut self, base: Word, offset: Word, ty: Type) -> Word {
        match ty.dtype.size() {
            1 => self.out.require(Capability::StorageBuffer8BitAccess),
            2 => self.out.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let address = self.out.compute(Op::IAdd, UInt64, &[base, offset]);
        let pointee = self.out.ty(ty);
        let pointer = self.out.pointer(StorageClass::PhysicalStorageBuffer, pointee);
        self.out.instruction(Op::ConvertUToPtr, pointer, ids(&[address]))
    }

    pub fn pointer_to(&mut self, access: &Access, ty: Type) -> Word {
        let (mut index, index_dtype) = (self.id(access.index), self.dtype(access.index));
        // An address that seems to vary is used only by the threads that are running.
        if let Some(zero) = self.varying_zero {
            index = self.out.compute(Op::IAdd, index_dtype, &[index, zero]);
        }
        match access.place {
            Place::Buffer(slot) => {
                let (base, index) = (self.slot(slot), self.convert(index_dtype, Int64, index));
                let size = self.out.constant(Int64, ty.dtype.size() as u64);
                let offset = self.out.compute(Op::IMul, Int64, &[index, size]);
                self.pointer_at(base, offset, ty)
            }
            Place::Shared(number) => {
                let index = self.convert(index_dtype, UInt32, index);
                self.element(StorageClass::Workgroup, self.globals.arrays[number], ty.dtype, index)
            }
            Place::Scratch => unreachable!("scratch memory is for CPUs"),
        }
    }

    fn element(&mut self, class: StorageClass, array: Word, dtype: DType, index: Word) -> Word {
        let element = self.out.scalar(dtype);
        let pointer = self.out.pointer(class, element);
        self.out.instruction(Op::AccessChain, pointer, ids(&[array, index]))
    }

    pub fn load(&mut self, access: &Access, ty: Type) -> Word {
        let result = self.out.ty(ty);
        if let Some(mask) = access.mask {
            let (unmasked, zero) =
                (Access { mask: None, ..*access }, self.out.constant(ty.dtype, 0));
            return self.branch(self.id(mask), SelectionControl::NONE, &[result], |this, arm| {
                vec![if arm == 0 { this.load(&unmasked, ty) } else { zero }]
            })[0];
        }
        let in_memory = ty.of(stored(ty.dtype));
        let mut operands = ids(&[self.pointer_to(access, in_memory)]);
        operands.extend(visible_to_others(ty));
        let in_memory = self.out.ty(in_memory);
        let value = self.out.instruction(Op::Load, in_memory, operands);
        if ty.dtype == Bool { self.is_set(value) } else { value }
    }

    pub fn store(&mut self, access: &Access, value: Value) {
        if let Some(mask) = access.mask {
            self.branch(self.id(mask), SelectionControl::NONE, &[], |this, arm| {
                if arm == 0 {
                    this.store(&Access { mask: None, ..*access }, value);
                }
                Vec::new()
            });
            return;
        }
        let ty = self.function.type_of(value);
        let value = self.convert(ty.dtype, stored(ty.dtype), self.id(value));
        let mut operands = ids(&[self.pointer_to(access, ty.of(stored(ty.dtype))), value]);
        operands.extend(visible_to_others(ty));
        self.out.effect(Op::Store, operands);
    }

    pub fn atomic(&mut self, op: Op, access: &Access, value: Value) -> Word {
        let is_shared = matches!(access.place, Place::Shared(_));
        let scope = if is_shared { Scope::Workgroup } else { Scope::QueueFamily };
        let pointer = self.pointer_to(access, Type::scalar(UInt32));
        let [scope, relaxed] = [scope as u32, 0].map(|x| self.out.word(x));
        self.out.compute(op, UInt32, &[pointer, scope, relaxed, self.id(value)])
    }

    /// A table is a variable of the seldom-run function that reads it: a driver might fill a global
    /// one at the start of every thread.
    pub fn lookup(&mut self, number: usize, index: Value) -> Word {
        let table = *self.tables.entry(number).or_insert_with(|| {
            let entries = self.globals.kernel.tables[number].iter();
            let entries: Vec<Word> = entries.map(|&x| self.out.constant(UInt64, x)).collect();
            let entry = self.out.scalar(UInt64);
            let ty = self.out.array(entry, entries.len());
            let initial = self.out.builder.constant_composite(ty, entries);
            self.out.local(ty, initial)
        });
        let index = self.convert(self.dtype(index), UInt32, self.id(index));
        let entry = self.element(StorageClass::Function, table, UInt64, index);
        self.out.compute(Op::Load, UInt64, &[entry])
    }
}
