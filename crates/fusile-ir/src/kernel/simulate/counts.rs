//! Counts what a kernel would ask of a real GPU.
//!
//! A thread issues its statements in order. It goes on past a load, and stalls at the first statement that
//! needs what any earlier one brings: that is a **round trip**. The more bytes that each brings, the fewer
//! threads it takes to keep the memory busy.

use crate::DType;
use crate::kernel::{Function, MatrixOp, Op, Place, Pure, Statement, Value};
use crate::primitive::{Binary, Unary};
use rustc_hash::FxHashSet;

/// The bytes that a GPU's cache moves at once.
pub const SECTOR: usize = 32;

/// The totals of some workgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Instructions issued, once for each lane of a subgroup, whether or not it takes part.
    pub instructions: u64,
    /// Multiplications and additions inside matrix instructions.
    pub matrix_operations: u64,
    /// Threads' loads from buffers, whatever their width.
    pub loads: u64,
    /// The bytes in those.
    pub loaded_bytes: u64,
    /// How often a thread stalled for them.
    pub round_trips: u64,
    /// The [sectors](SECTOR) that each workgroup reads, and those that it writes. Its core's cache serves
    /// any repeats.
    pub sectors: u64,
    /// The cycles lost to bank conflicts in workgroups' memory.
    pub bank_conflicts: u64,
}

#[derive(Default)]
pub struct Meter {
    pub counts: Counts,
    /// The memory, whether it is written, and the number of each sector that this workgroup has touched.
    sectors: FxHashSet<(usize, bool, i64)>,
    /// The entry's values that have been loaded since the last round trip.
    awaited: Vec<Value>,
    /// The most threads that have made one of those loads.
    waiting: u64,
}

impl Meter {
    pub fn start_group(&mut self) {
        self.sectors.clear();
    }

    /// Counts a load or store of `bytes` by each of some threads, at these `starts` in a buffer.
    pub fn access(
        &mut self,
        (memory, is_written): (usize, bool),
        starts: impl ExactSizeIterator<Item = i64>,
        bytes: usize,
    ) {
        if !is_written {
            let threads = starts.len() as u64;
            self.counts.loads += threads;
            self.counts.loaded_bytes += threads * bytes as u64;
            self.waiting = self.waiting.max(threads);
        }
        let mut last = None;
        for sector in starts.map(|start| start >> SECTOR.ilog2()) {
            if last.replace(sector) != Some(sector) {
                self.counts.sectors += u64::from(self.sectors.insert((memory, is_written, sector)));
            }
        }
    }

    /// Counts a statement of `function` that so many `lanes` are about to run.
    pub fn issue(&mut self, function: &Function, statement: &Statement, lanes: usize) {
        self.counts.instructions += instructions(function, statement) * lanes as u64;
        if let Op::Matrix(instruction, MatrixOp::MultiplyAdd(_)) = statement.op {
            let each = 2 * instruction.shape.iter().product::<usize>();
            self.counts.matrix_operations += (each * lanes / instruction.lanes) as u64;
        }
    }

    /// Follows the loaded values through a statement of the entry that is about to run.
    pub fn follow(&mut self, Statement { results, op }: &Statement) {
        match op {
            Op::Pure(pure) if only_renames(pure) => self.pass_on(pure.operands(), results),
            Op::AwaitCopies(_) => self.stall(),
            _ if self.awaits(&op.operands()) => self.stall(),
            _ => {}
        }
        if matches!(op, Op::Load(access) if matches!(access.place, Place::Buffer(_))) {
            self.awaited.push(results[0]);
        }
    }

    /// Notes that `copies` stand for the same registers as `values`.
    pub fn pass_on(&mut self, values: &[Value], copies: &[Value]) {
        if self.awaits(values) {
            self.awaited.extend(copies);
        }
    }

    fn awaits(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.awaited.contains(value))
    }

    fn stall(&mut self) {
        self.counts.round_trips += std::mem::take(&mut self.waiting);
        self.awaited.clear();
    }
}

fn only_renames(pure: &Pure) -> bool {
    matches!(pure, Pure::Bitcast(_) | Pure::Hint(..) | Pure::Shuffle(..) | Pure::Pack(_))
}

/// About how many instructions a statement takes on NVIDIA's or AMD's GPUs, apart from its blocks.
pub fn instructions(function: &Function, Statement { results, op }: &Statement) -> u64 {
    match op {
        // Constants and arguments are operands of the instructions that use them.
        Op::Pure(Pure::Constant(_) | Pure::Argument(_)) | Op::KeepOrder => 0,
        Op::Pure(pure) if only_renames(pure) => 0,
        Op::Pure(pure) => {
            let dtype = function.type_of(results[0]).dtype;
            match pure {
                Pure::Binary(Binary::Div, _) | Pure::Unary(Unary::Sqrt, _) if dtype.is_float() => 8,
                Pure::Binary(Binary::Div | Binary::Rem, _) => 20,
                // A 64-bit integer is two registers.
                &Pure::Convert(from) => {
                    let from = function.type_of(from).dtype;
                    let is_word = |dtype: DType| dtype.is_integer() && dtype.size() >= 4;
                    let extends_sign = from.is_signed() && from.size() < dtype.size();
                    u64::from(!is_word(from) || !is_word(dtype) || extends_sign)
                }
                _ => 1,
            }
        }
        // The address of an element of a buffer takes an instruction of its own.
        Op::Load(access)
        | Op::Store(access, _)
        | Op::Atomic(_, access, _)
        | Op::Copy([access, _], _) => 1 + u64::from(matches!(access.place, Place::Buffer(_))),
        _ => 1,
    }
}
