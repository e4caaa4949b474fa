//! Cooperative matrices.

use super::function::FunctionPrinter;
use super::writer::ids;
use fusile_ir::DType::{Float16, Int8, Int32};
use fusile_ir::kernel::{Lines, MatrixInstruction, MatrixOp, Role, Type, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse,
    MemoryAccess, Op, Scope, Word,
};

impl FunctionPrinter<'_> {
    pub fn matrix(
        &mut self,
        instruction: &MatrixInstruction,
        op: &MatrixOp,
        results: &[Value],
    ) -> Vec<Word> {
        let (opcode, operands) = match *op {
            MatrixOp::Zero => {
                let dtype = instruction.dtype(Role::Sums);
                let (component, zero) =
                    (self.component(instruction, Role::Sums), self.out.constant(dtype, 0));
                let zero = if dtype == Int32 {
                    self.out.instruction(Op::Bitcast, component, ids(&[zero]))
                } else {
                    zero
                };
                (Op::CompositeConstruct, ids(&[zero]))
            }
            MatrixOp::MultiplyAdd(operands) => {
                let signs = (instruction.factors.dtype() == Int8).then(|| {
                    let all = CooperativeMatrixOperands::all();
                    Operand::CooperativeMatrixOperands(
                        all - CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR,
                    )
                });
                (
                    Op::CooperativeMatrixMulAddKHR,
                    ids(&self.ids(&operands)).into_iter().chain(signs).collect(),
                )
            }
            MatrixOp::Load(_, lines) => {
                (Op::CooperativeMatrixLoadKHR, self.lines(instruction, lines))
            }
            MatrixOp::Store(lines, sums) => {
                let mut operands = self.lines(instruction, lines);
                operands.insert(1, Operand::IdRef(self.id(sums)));
                self.out.effect(Op::CooperativeMatrixStoreKHR, operands);
                return Vec::new();
            }
        };
        let ty = self.matrix_type(instruction, op.result().expect("it is no store"));
        self.matrix_types.insert(results[0], ty);
        vec![self.out.instruction(opcode, ty, operands)]
    }

    fn lines(
        &mut self,
        instruction: &MatrixInstruction,
        Lines { start, pitch, are_rows }: Lines,
    ) -> Vec<Operand> {
        use CooperativeMatrixLayout::{ColumnMajorKHR, RowMajorKHR};
        let layout = if are_rows { RowMajorKHR } else { ColumnMajorKHR };
        let pointer = self.pointer_to(&start, Type::scalar(instruction.word()));
        let mut operands =
            ids(&[pointer, self.out.word(layout as u32), self.out.word(pitch as u32)]);
        operands.push(Operand::MemoryAccess(MemoryAccess::NON_PRIVATE_POINTER));
        operands
    }

    /// Here, unlike elsewhere, a type must say what its bits mean.
    fn component(&mut self, instruction: &MatrixInstruction, role: Role) -> Word {
        let dtype = instruction.dtype(role);
        let storage = self.out.scalar(dtype);
        match dtype {
            Float16 => {
                self.out.require(Capability::Float16);
                self.out.builder.type_float(16, None)
            }
            Int8 | Int32 => self.out.builder.type_int(dtype.bits(), 1),
            _ => storage,
        }
    }

    fn matrix_type(&mut self, instruction: &MatrixInstruction, role: Role) -> Word {
        use CooperativeMatrixUse::{MatrixAKHR, MatrixAccumulatorKHR, MatrixBKHR};
        self.out.require(Capability::CooperativeMatrixKHR);
        let purpose = [MatrixAKHR, MatrixBKHR, MatrixAccumulatorKHR][role as usize];
        let [rows, columns] = instruction.extents(role).map(|len| len as u32);
        let [scope, rows, columns, purpose] =
            [Scope::Subgroup as u32, rows, columns, purpose as u32].map(|x| self.out.word(x));
        let component = self.component(instruction, role);
        self.out.builder.type_cooperative_matrix_khr(component, scope, rows, columns, purpose)
    }
}
