//! Instructions with which a whole subgroup multiplies small matrices.
//!
//! Such a matrix is a **fragment**. It belongs to the subgroup, and each thread has its few
//! registers of it, as a vector: of [words](MatrixInstruction::word) for a factor, and of elements
//! for the sums. Which elements those are is the instruction's own affair.

use super::simulate::statements;
use super::{Access, Builder, Kernel, Op, Type, Value, Values};
use crate::{DType, Format};

/// One that computes `A × B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixInstruction {
    /// LLVM's intrinsic, less `llvm.`. Without one, it is a *cooperative* matrix instruction: only the
    /// driver knows its layouts, so its fragments cannot be packed or picked apart.
    pub intrinsic: Option<&'static str>,
    /// The elements of `A` and `B`.
    pub factors: Format,
    /// The rows and columns of `C`, and the length of each sum.
    pub shape: [usize; 3],
    /// The threads in its subgroup.
    pub lanes: usize,
}

/// One of an instruction's matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// `A`.
    Left,
    /// `B`.
    Right,
    /// `C`, or the result.
    Sums,
}

impl Role {
    /// In the order of an instruction's operands.
    pub const ALL: [Role; 3] = [Role::Left, Role::Right, Role::Sums];
}

impl MatrixInstruction {
    /// The dtype of the elements of a matrix.
    pub fn dtype(&self, role: Role) -> DType {
        match (role, self.factors.dtype()) {
            (Role::Sums, DType::Int8) => DType::Int32,
            (Role::Sums, dtype) if dtype.is_half() => DType::Float32,
            (_, dtype) => dtype,
        }
    }

    /// The unsigned integer that is as large as a sum.
    pub fn word(&self) -> DType {
        if self.factors.dtype().size() == 8 { DType::UInt64 } else { DType::UInt32 }
    }

    /// The rows and columns of a matrix.
    pub fn extents(&self, role: Role) -> [usize; 2] {
        let [rows, columns, depth] = self.shape;
        [[rows, depth], [depth, columns], [rows, columns]][role as usize]
    }

    /// One thread's part of a matrix.
    pub fn fragment(&self, role: Role) -> Type {
        let ([rows, columns], element) = (self.extents(role), self.dtype(role));
        let dtype = if role == Role::Sums { element } else { self.word() };
        Type { dtype, lanes: rows * columns * element.size() / dtype.size() / self.lanes }
    }
}

/// A matrix in a workgroup's array of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    /// Its first word, which is the same for the whole subgroup. It is aligned to the size of a line,
    /// or to 16 bytes.
    pub start: Access,
    /// The words from one line to the next, which come to a multiple of 16 bytes.
    pub pitch: usize,
    /// Whether a line is a row, or else a column.
    pub are_rows: bool,
}

/// What is done with an instruction's fragments. All the subgroup's threads must reach it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    /// Gives sums of zero.
    Zero,
    /// Gives `A × B + C`.
    MultiplyAdd([Value; 3]),
    /// Reads a cooperative factor.
    Load(Role, Lines),
    /// Writes cooperative sums.
    Store(Lines, Value),
}

impl MatrixOp {
    pub(super) fn operands(&self) -> Values {
        match *self {
            MatrixOp::Zero => Values::new(),
            MatrixOp::MultiplyAdd(operands) => operands[..].into(),
            MatrixOp::Load(_, lines) => Values::from_elem(lines.start.index, 1),
            MatrixOp::Store(lines, sums) => [lines.start.index, sums][..].into(),
        }
    }

    /// The matrix that it gives, if any.
    pub fn result(&self) -> Option<Role> {
        match *self {
            MatrixOp::Zero | MatrixOp::MultiplyAdd(_) => Some(Role::Sums),
            MatrixOp::Load(role, _) => Some(role),
            MatrixOp::Store(..) => None,
        }
    }
}

/// What [`Op::LoadTiles`]  gives.
pub const FOUR_WORDS: Type = Type { dtype: DType::UInt32, lanes: 4 };

impl Kernel {
    /// The matrix instruction that it uses, if any.
    pub fn matrix_instruction(&self) -> Option<&'static MatrixInstruction> {
        statements(&self.entry.body).into_iter().find_map(|statement| match statement.op {
            Op::Matrix(instruction, _) => Some(instruction),
            _ => None,
        })
    }
}

impl Builder {
    /// See [`Op::Matrix`].
    pub fn matrix(&self, instruction: &'static MatrixInstruction, op: MatrixOp) -> Values {
        let result = op.result().map(|role| instruction.fragment(role));
        self.append(Op::Matrix(instruction, op), result.as_slice())
    }
}
