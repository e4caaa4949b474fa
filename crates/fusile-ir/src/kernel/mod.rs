//! The kernel IR: typed SSA with structured control flow and explicit vectors.
//!
//! Schedules produce it and emitters only print it. It knows nothing of arrays, complex numbers or
//! maths functions: just the [primitives](crate::primitive), memory, loops and branches.
//!
//! A kernel takes one **argument block** of 8-byte slots. A buffer is its address, and a scalar is
//! its bits, at the low end, so host and device cannot disagree on padding.
//!
//! A kernel that has a [`Workgroup`] is for a GPU, and describes one thread. Its arithmetic is
//! scalar, and it has vectors only to move them: see [`verify()`].

mod builder;
mod interpret;
mod matrix;
mod piece;
mod print;
mod prune;
pub mod simulate;
mod verify;
mod workgroup;

pub use builder::Builder;
pub use interpret::{Binding, interpret};
pub use matrix::{FOUR_WORDS, Lines, MatrixInstruction, MatrixOp, Role};
pub use verify::verify;
pub use workgroup::Workgroup;

use crate::DType;
use crate::primitive::{Binary, Comparison, Unary};
use smallvec::SmallVec;

/// One element of a real dtype, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The dtype of each lane.
    pub dtype: DType,
    /// 1 for a scalar.
    pub lanes: usize,
}

impl Type {
    /// The type of positions and counts, unless a GPU kernel's all fit `Int32`.
    pub const INDEX: Type = Type::scalar(DType::Int64);

    /// One element.
    pub const fn scalar(dtype: DType) -> Type {
        Type { dtype, lanes: 1 }
    }

    /// As many lanes, of another dtype.
    pub const fn of(self, dtype: DType) -> Type {
        Type { dtype, lanes: self.lanes }
    }

    /// Its size in memory.
    pub const fn bytes(self) -> usize {
        self.dtype.size() * self.lanes
    }
}

/// A value of one [`Function`], defined once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// Its number, to index side tables with.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// What a slot of the argument block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The address of an element. Accesses are relative to it, and may lie before it.
    Buffer,
    /// A value of this real dtype.
    Scalar(DType),
}

/// Memory that a kernel can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The buffer in this slot.
    Buffer(usize),
    /// Memory private to the running task, aligned to 64 bytes. It starts out undefined.
    Scratch,
    /// The workgroup's array with this number. It starts out undefined.
    Shared(usize),
}

/// The elements that a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Where they are.
    pub place: Place,
    /// Counted in elements of the accessed dtype. A scalar is the first of consecutive elements,
    /// and a vector has one for each lane.
    pub index: Value,
    /// The lanes that take part. The others touch nothing, and load as zero.
    pub mask: Option<Value>,
}

/// A computation with one result and no effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pure {
    /// These bits in every lane.
    Constant(u64),
    /// Each lane's number.
    LaneNumbers,
    /// The scalar in this slot.
    Argument(usize),
    /// A unary primitive.
    Unary(Unary, Value),
    /// A binary primitive.
    Binary(Binary, [Value; 2]),
    /// A comparison.
    Compare(Comparison, [Value; 2]),
    /// `a * b + c` with one rounding.
    Fma([Value; 3]),
    /// `if a { b } else { c }`, lane by lane.
    Select([Value; 3]),
    /// A conversion to the result's dtype.
    Convert(Value),
    /// The same bits, as the result's type. On a CPU its lanes may be more or fewer, low bits first.
    Bitcast(Value),
    /// A scalar in every lane.
    Splat(Value),
    /// One scalar for each lane.
    Pack(Box<[Value]>),
    /// Lanes picked from two vectors laid end to end. Picking one gives a scalar.
    Shuffle([Value; 2], Box<[u16]>),
    /// Whether any lane is true.
    Any(Value),
    /// An entry of the kernel's table with this number.
    Lookup(usize, Value),
    /// The value itself, with something that only the cost model reads.
    Hint(Value, Hint),
}

/// What a kernel's statements alone do not tell of its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    /// The value mostly has these bits.
    Usually(u64),
    /// The value is the result of one of the user's operations, as it was before expansion.
    Finishes(Operation),
    /// The value is needed only in the block where it stands.
    Pinned,
}

/// The kinds of operation that a coarse cost model tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operation {
    /// Any that is not one of the others.
    Arithmetic,
    /// The quotient or remainder of integers.
    IntegerDivision,
    /// A transcendental function, or a square root.
    Transcendental,
}

impl Pure {
    /// The values it reads.
    pub fn operands(&self) -> &[Value] {
        use Pure::{Hint, *};
        match self {
            Constant(_) | LaneNumbers | Argument(_) => &[],
            Unary(_, a)
            | Convert(a)
            | Bitcast(a)
            | Splat(a)
            | Any(a)
            | Lookup(_, a)
            | Hint(a, _) => std::slice::from_ref(a),
            Binary(_, pair) | Compare(_, pair) | Shuffle(pair, _) => pair,
            Fma(triple) | Select(triple) => triple,
            Pack(scalars) => scalars,
        }
    }
}

/// What a statement does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Computes a value.
    Pure(Pure),
    /// Reads memory.
    Load(Access),
    /// Writes memory.
    Store(Access, Value),
    /// Writes a whole vector, aligned to its size or to 64 bytes, without filling the cache.
    Stream(Access, Value),
    /// Hints that the element, of this dtype, is about to be read. It may lie anywhere.
    Prefetch(Access, DType),
    /// Makes earlier streams visible to other threads.
    Fence,
    /// Waits for all the workgroup's threads, which then see what each other has written anywhere.
    /// All must reach it together.
    Barrier,
    /// The first `UInt32`, as the thread has it whose lane in this subgroup is the second. All the
    /// subgroup's threads must reach it together.
    Exchange([Value; 2]),
    /// A `UInt64` with the bit of each lane in this subgroup whose bool is true. All its threads must
    /// reach it together.
    Ballot(Value),
    /// Replaces a `UInt32` by its `Add` or `Max` with the value, indivisibly, and gives the old one.
    /// It has no mask, and orders no other access.
    Atomic(Binary, Access, Value),
    /// Works on the fragments of a matrix instruction.
    Matrix(&'static MatrixInstruction, MatrixOp),
    /// A subgroup of 32 reads four tiles of 8 by 8 half-words from the workgroup's memory, and
    /// transposes each if the flag is set. Lane `n` has the access to the `n`th row, and gets the
    /// `n`th word of each tile. All its threads must reach it together.
    LoadTiles(Access, bool),
    /// Starts to copy 16 aligned bytes of this dtype from a buffer to the workgroup's memory, or zeros
    /// if the first access is masked. They are undefined until the thread has awaited them.
    Copy([Access; 2], DType),
    /// Ends this thread's open batch of copies, and waits for all but so many of its latest batches.
    AwaitCopies(usize),
    /// Asks that no work be moved across it, so that earlier loads have time to arrive.
    KeepOrder,
    /// Calls the subroutine with this number.
    Call(usize, Values),
    /// Runs one of two blocks, and gives what it yields.
    If {
        /// A scalar bool.
        condition: Value,
        /// Whether the condition seldom holds.
        rare: bool,
        /// For true, and for false.
        arms: [Block; 2],
    },
    /// `while test { state = body }`, giving the last state.
    Loop {
        /// The state, as `test` and `body` see it.
        state: Values,
        /// The first state.
        initial: Values,
        /// Yields a scalar bool.
        test: Block,
        /// Yields the next state.
        body: Block,
    },
}

impl Op {
    /// The values it reads, apart from those in its blocks.
    pub fn operands(&self) -> Values {
        let address = |access: &Access| [access.index].into_iter().chain(access.mask);
        match self {
            Op::Pure(pure) => pure.operands().into(),
            Op::Load(access) | Op::Prefetch(access, _) | Op::LoadTiles(access, _) => {
                address(access).collect()
            }
            Op::Copy(pair, _) => pair.iter().flat_map(address).collect(),
            Op::Matrix(_, op) => op.operands(),
            Op::Store(access, value) | Op::Stream(access, value) | Op::Atomic(_, access, value) => {
                address(access).chain([*value]).collect()
            }
            Op::Fence | Op::Barrier | Op::AwaitCopies(_) | Op::KeepOrder => Values::new(),
            Op::Exchange(pair) => pair[..].into(),
            Op::Call(_, values) | Op::Loop { initial: values, .. } => values.clone(),
            Op::If { condition, .. } | Op::Ballot(condition) => Values::from_elem(*condition, 1),
        }
    }
}

/// A pattern for the operations that only a GPU has.
#[macro_export]
macro_rules! gpu_ops {
    () => {
        Op::Barrier
            | Op::Exchange(_)
            | Op::Ballot(_)
            | Op::Atomic(..)
            | Op::KeepOrder
            | $crate::matrix_ops!()
    };
}

/// A pattern for the operations that only a GPU with matrix instructions has.
#[macro_export]
macro_rules! matrix_ops {
    () => {
        Op::Matrix(..) | Op::LoadTiles(..) | Op::Copy(..) | Op::AwaitCopies(_)
    };
}

/// An operation and the values it defines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Statement {
    /// Visible in the rest of the block, and in blocks nested there.
    pub results: Values,
    /// What it does.
    pub op: Op,
}

/// Statements that run in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    /// The statements.
    pub statements: Vec<Statement>,
    /// What it gives to its owner.
    pub yields: Values,
}

/// A kernel's entry point, or a subroutine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Its parameters.
    pub parameters: Values,
    /// It returns what this yields.
    pub body: Block,
    /// The type of each value.
    pub types: Vec<Type>,
}

impl Function {
    /// The type of `value`.
    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }
}

/// A program that does any range of a launch's units of work, or one thread's part in one unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The layout of its argument block.
    pub slots: Vec<Slot>,
    /// On a GPU, the threads that do each unit together.
    pub workgroup: Option<Workgroup>,
    /// Takes the first unit and the one after the last, and returns nothing. On a GPU it takes the
    /// number of the workgroup and that of the thread in it, as `Int32` or `Int64`. A launch may have
    /// up to 65,535 more workgroups than it asked for, and those must do nothing.
    pub entry: Function,
    /// Seldom-run code, kept out of line. It touches no memory and calls only earlier subroutines.
    pub subroutines: Vec<Function>,
    /// Constant tables.
    pub tables: Vec<&'static [u64]>,
}

impl Kernel {
    /// The type of its entry's parameters, and of its accesses' indices.
    pub fn index_type(&self) -> Type {
        self.entry.types[0]
    }

    /// The size of its argument block.
    pub fn argument_bytes(&self) -> usize {
        8 * self.slots.len()
    }
}
