//! A module under construction, which declares types, constants and capabilities on first use.

use fusile_ir::DType::{self, *};
use fusile_ir::kernel::Type;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, GlslStd450Op, MemoryModel, Op, StorageClass,
    Word,
};
use rustc_hash::FxHashMap;

pub struct Writer {
    pub builder: Builder,
    /// Every global variable, which the entry point must list.
    pub interface: Vec<Word>,
    /// The variable of each built-in that has been read.
    pub inputs: FxHashMap<BuiltIn, Word>,
    /// The label of the block being written.
    pub label: Word,
    glsl: Word,
    capabilities: Vec<Capability>,
    // The builder shares types too, but by searching all declarations.
    types: FxHashMap<Type, Word>,
    pointers: FxHashMap<(StorageClass, Word), Word>,
    constants: FxHashMap<(Word, u64), Word>,
}

/// Operands that name values.
pub fn ids(values: &[Word]) -> Vec<Operand> {
    values.iter().copied().map(Operand::IdRef).collect()
}

impl Writer {
    pub fn new() -> Writer {
        let mut builder = Builder::new();
        builder.set_version(1, 5);
        // Only in this model can a barrier order accesses that go through addresses.
        builder.memory_model(AddressingModel::PhysicalStorageBuffer64, MemoryModel::Vulkan);
        let glsl = builder.ext_inst_import("GLSL.std.450");
        let mut writer = Writer {
            builder,
            interface: Vec::new(),
            inputs: FxHashMap::default(),
            label: 0,
            glsl,
            capabilities: Vec::new(),
            types: FxHashMap::default(),
            pointers: FxHashMap::default(),
            constants: FxHashMap::default(),
        };
        writer.require(Capability::Shader);
        writer.require(Capability::PhysicalStorageBufferAddresses);
        writer.require(Capability::VulkanMemoryModel);
        writer.require(Capability::GroupNonUniform);
        writer
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
            self.builder.capability(capability);
            if capability == Capability::CooperativeMatrixKHR {
                self.builder.extension("SPV_KHR_cooperative_matrix");
            }
        }
    }

    /// Signed integers and half floats are held as unsigned integers: instructions carry the sign.
    pub fn scalar(&mut self, dtype: DType) -> Word {
        self.ty(Type::scalar(dtype))
    }

    pub fn ty(&mut self, ty: Type) -> Word {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        match (ty.dtype, ty.dtype.bits()) {
            (Bool, _) | (_, 32) => {}
            (Float64, _) => self.require(Capability::Float64),
            (_, 8) => self.require(Capability::Int8),
            (_, 16) => self.require(Capability::Int16),
            _ => self.require(Capability::Int64),
        }
        let id = match ty.dtype {
            dtype if ty.lanes > 1 => {
                let lane = self.scalar(dtype);
                self.builder.type_vector(lane, ty.lanes as u32)
            }
            Bool => self.builder.type_bool(),
            Float32 | Float64 => self.builder.type_float(ty.dtype.bits(), None),
            dtype => self.builder.type_int(dtype.bits(), 0),
        };
        self.types.insert(ty, id);
        id
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        let declare = || self.builder.type_pointer(None, class, pointee);
        *self.pointers.entry((class, pointee)).or_insert_with(declare)
    }

    /// A type that is equal to no other, so that it can be given a layout.
    pub fn array(&mut self, element: Word, len: usize) -> Word {
        let (id, len) = (self.builder.id(), self.word(len as u32));
        self.builder.type_array_id(Some(id), element, len)
    }

    pub fn constant(&mut self, dtype: DType, bits: u64) -> Word {
        let ty = self.scalar(dtype);
        *self.constants.entry((ty, bits)).or_insert_with(|| match dtype {
            Bool if bits == 0 => self.builder.constant_false(ty),
            Bool => self.builder.constant_true(ty),
            _ if dtype.size() == 8 => self.builder.constant_bit64(ty, bits),
            _ => self.builder.constant_bit32(ty, bits as u32),
        })
    }

    pub fn word(&mut self, value: u32) -> Word {
        self.constant(UInt32, value.into())
    }

    pub fn global(&mut self, class: StorageClass, ty: Word) -> Word {
        let (pointer, id) = (self.pointer(class, ty), self.builder.id());
        let class = vec![Operand::StorageClass(class)];
        let variable = Instruction::new(Op::Variable, Some(pointer), Some(id), class);
        self.builder.insert_types_global_values(InsertPoint::End, variable);
        self.interface.push(id);
        id
    }

    /// A variable of the function being written.
    pub fn local(&mut self, ty: Word, initial: Word) -> Word {
        let (pointer, id) = (self.pointer(StorageClass::Function, ty), self.builder.id());
        let operands = vec![Operand::StorageClass(StorageClass::Function), Operand::IdRef(initial)];
        let function = self.builder.module_mut().functions.last_mut().expect("one is open");
        let variable = Instruction::new(Op::Variable, Some(pointer), Some(id), operands);
        function.blocks[0].instructions.insert(0, variable);
        id
    }

    /// Leaves the current block, which has had its last instruction, for a new one.
    pub fn begin_block(&mut self, label: Word) {
        self.builder.select_block(None).expect("no block is always valid");
        self.label = self.builder.begin_block(Some(label)).expect("a function is open");
    }

    pub fn append(&mut self, op: Op, ty: Option<Word>, id: Option<Word>, operands: Vec<Operand>) {
        let instruction = Instruction::new(op, ty, id, operands);
        self.builder.insert_into_block(InsertPoint::End, instruction).expect("a block is open");
    }

    /// An instruction with no result.
    pub fn effect(&mut self, op: Op, operands: Vec<Operand>) {
        self.append(op, None, None, operands);
    }

    /// An instruction whose result is a `ty`.
    pub fn instruction(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.builder.id();
        self.append(op, Some(ty), Some(id), operands);
        id
    }

    /// An instruction that computes a scalar from values.
    pub fn compute(&mut self, op: Op, dtype: DType, operands: &[Word]) -> Word {
        let ty = self.scalar(dtype);
        self.instruction(op, ty, ids(operands))
    }

    /// An instruction of the standard extended set.
    pub fn glsl(&mut self, op: GlslStd450Op, ty: Type, operands: &[Word]) -> Word {
        let which = [Operand::IdRef(self.glsl), Operand::LiteralExtInstInteger(op as u32)];
        let ty = self.ty(ty);
        self.instruction(Op::ExtInst, ty, which.into_iter().chain(ids(operands)).collect())
    }

    /// One member of a vector or a structure.
    pub fn extract(&mut self, dtype: DType, whole: Word, member: usize) -> Word {
        let operands = vec![Operand::IdRef(whole), Operand::LiteralBit32(member as u32)];
        let ty = self.scalar(dtype);
        self.instruction(Op::CompositeExtract, ty, operands)
    }

    /// Forbids the driver to contract or reassociate the operation that gives `result`.
    pub fn exactly(&mut self, result: Word) -> Word {
        self.builder.decorate(result, Decoration::NoContraction, []);
        result
    }
}
