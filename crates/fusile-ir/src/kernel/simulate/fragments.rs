//! Runs the operations on fragments, and the loads and copies that feed them.

use super::matrix::{Unit, deal_tiles, listings};
use super::memory::{Accesses, Memories};
use super::threads::{Frame, List, MOST_THREADS, Row, check_together, new_row};
use super::{Misstep, statements};
use crate::DType;
use crate::kernel::{
    Access, FOUR_WORDS, Kernel, Lines, MatrixInstruction, MatrixOp, Op, Place, Role, Statement,
    Type, Value,
};
use crate::primitive;
use std::borrow::Cow;
use std::cell::RefCell;

/// A copy that has started.
struct InFlight {
    place: Place,
    ty: Type,
    threads: List,
    indices: Row,
    words: [Row; 4],
    /// How many batches each of its threads has ended since.
    ages: [usize; MOST_THREADS],
}

/// The state of one launch.
pub struct Fragments {
    index_dtype: DType,
    units: Vec<(&'static MatrixInstruction, Cow<'static, Unit>)>,
    copies: RefCell<Vec<InFlight>>,
}

/// The registers of `threads`, as the bytes that a [`Unit`] takes.
fn gather(rows: &[Row], dtype: DType, threads: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0; threads.len() * rows.len() * dtype.size()];
    for (&thread, bytes) in threads.iter().zip(bytes.chunks_mut(rows.len() * dtype.size())) {
        for (at, row) in rows.iter().enumerate() {
            primitive::write(dtype, row[thread as usize].get(), &mut bytes[at * dtype.size()..]);
        }
    }
    bytes
}

fn scatter(rows: &[Row], dtype: DType, threads: &[u8], bytes: &[u8]) {
    for (&thread, bytes) in threads.iter().zip(bytes.chunks(rows.len() * dtype.size())) {
        for (at, row) in rows.iter().enumerate() {
            row[thread as usize].set(primitive::read(dtype, &bytes[at * dtype.size()..]));
        }
    }
}

impl Fragments {
    pub fn new(kernel: &Kernel) -> Fragments {
        let mut units: Vec<(&MatrixInstruction, _)> = Vec::new();
        for statement in statements(&kernel.entry.body) {
            if let Op::Matrix(instruction, _) = statement.op
                && units.iter().all(|known| known.0 != instruction)
            {
                let listed = listings().iter().find(|x| x.instruction == *instruction);
                let cooperative = || Cow::Owned(Unit::row_major(*instruction));
                units.push((
                    instruction,
                    listed.map_or_else(cooperative, |x| Cow::Borrowed(x.unit())),
                ));
            }
        }
        Fragments { index_dtype: kernel.index_type().dtype, units, copies: RefCell::default() }
    }

    pub fn step(
        &self,
        frame: &Frame,
        Statement { results, op }: &Statement,
        threads: &[u8],
        memories: &mut Memories,
    ) -> Result<(), Misstep> {
        match *op {
            Op::Matrix(..) if memories.is_absent => Ok(()),
            Op::Matrix(instruction, op) => {
                check_together(threads, instruction.lanes, "matrix instruction")?;
                threads.chunks(instruction.lanes).try_for_each(|subgroup| {
                    self.matrix(frame, instruction, op, results, subgroup, memories)
                })
            }
            Op::LoadTiles(access, transposes) => {
                check_together(threads, 32, "load of tiles")?;
                let (rows, word) = (frame.lanes(results[0]), FOUR_WORDS.dtype);
                memories.load(
                    &self.accesses(access.place, FOUR_WORDS, threads, frame.row(access.index)),
                    rows,
                )?;
                for subgroup in threads.chunks(32) {
                    let tiles = deal_tiles(&gather(rows, word, subgroup), transposes);
                    scatter(rows, word, subgroup, &tiles);
                }
                Ok(())
            }
            Op::Copy(accesses, word) => self.start_copy(frame, accesses, word, threads, memories),
            Op::AwaitCopies(left) => self.await_copies(left, threads, memories),
            _ => unreachable!("it has nothing to do with matrices"),
        }
    }

    fn accesses<'a>(
        &self,
        place: Place,
        ty: Type,
        threads: &'a [u8],
        indices: &'a Row,
    ) -> Accesses<'a> {
        Accesses { place, ty, threads, indices, index_dtype: self.index_dtype }
    }

    fn matrix(
        &self,
        frame: &Frame,
        instruction: &MatrixInstruction,
        op: MatrixOp,
        results: &[Value],
        subgroup: &[u8],
        memories: &mut Memories,
    ) -> Result<(), Misstep> {
        let word = instruction.word();
        let read = |value| gather(frame.lanes(value), word, subgroup);
        let registers = match op {
            MatrixOp::Zero => vec![0; subgroup.len() * instruction.fragment(Role::Sums).bytes()],
            MatrixOp::MultiplyAdd(operands) => {
                let unit = self.units.iter().find(|known| known.0 == instruction);
                let [a, b, mut sums] = operands.map(read);
                unit.expect("it is the kernel's").1.multiply_add([&a, &b], &mut sums);
                sums
            }
            MatrixOp::Load(role, lines) => {
                let rows = frame.lanes(results[0]);
                self.each_word(frame, instruction, (role, lines), subgroup, |accesses, at| {
                    memories.load(accesses, &rows[at..=at])
                })?;
                let (in_lines, [height, width]) = (read(results[0]), instruction.extents(role));
                let elements: Vec<&[u8]> =
                    in_lines.chunks(instruction.dtype(role).size()).collect();
                let source =
                    |at| if lines.are_rows { at } else { at % width * height + at / width };
                (0..elements.len()).flat_map(|at| elements[source(at)]).copied().collect()
            }
            MatrixOp::Store(lines, sums) => {
                return self.each_word(
                    frame,
                    instruction,
                    (Role::Sums, lines),
                    subgroup,
                    |accesses, at| memories.store(accesses, &frame.lanes(sums)[at..=at]),
                );
            }
        };
        scatter(frame.lanes(results[0]), word, subgroup, &registers);
        Ok(())
    }

    /// Deals the words of a cooperative matrix to the lanes in the order of its lines, and gives
    /// `visit` the accesses to each register.
    fn each_word(
        &self,
        frame: &Frame,
        instruction: &MatrixInstruction,
        (role, lines): (Role, Lines),
        subgroup: &[u8],
        mut visit: impl FnMut(&Accesses, usize) -> Result<(), Misstep>,
    ) -> Result<(), Misstep> {
        let (word, starts) = (Type::scalar(instruction.word()), frame.row(lines.start.index));
        let start = starts[subgroup[0] as usize].get() as usize;
        let line = instruction.extents(role)[usize::from(lines.are_rows)];
        let line = line * instruction.dtype(role).size() / word.bytes();
        let strays = |&&thread: &&u8| {
            starts[thread as usize].get() != start as u64
                || !start.is_multiple_of(line.min(16 / word.bytes()))
        };
        if let Some(&thread) = subgroup.iter().find(strays) {
            return Err(Misstep {
                thread,
                problem: "a matrix's start diverges, or is misaligned".into(),
            });
        }
        let (registers, indices) = (instruction.fragment(role).lanes, new_row());
        (0..registers).try_for_each(|register| {
            for (lane, &thread) in subgroup.iter().enumerate() {
                let at = lane * registers + register;
                indices[thread as usize].set((start + at / line * lines.pitch + at % line) as u64);
            }
            visit(&self.accesses(lines.start.place, word, subgroup, &indices), register)
        })
    }

    /// The destination counts as written now, and again when it is awaited.
    fn start_copy(
        &self,
        frame: &Frame,
        [from, to]: [Access; 2],
        word: DType,
        threads: &[u8],
        memories: &mut Memories,
    ) -> Result<(), Misstep> {
        let (ty, words) =
            (Type { dtype: word, lanes: 16 / word.size() }, std::array::from_fn(|_| new_row()));
        let readers = from.mask.map_or(threads.into(), |mask| frame.those(threads, mask, true));
        memories.load(&self.accesses(from.place, ty, &readers, frame.row(from.index)), &words)?;
        let indices = frame.row(to.index).clone();
        memories.spoil(&self.accesses(to.place, ty, threads, &indices))?;
        self.copies.borrow_mut().push(InFlight {
            place: to.place,
            ty,
            threads: threads.into(),
            indices,
            words,
            ages: [0; MOST_THREADS],
        });
        Ok(())
    }

    fn await_copies(
        &self,
        left: usize,
        threads: &[u8],
        memories: &mut Memories,
    ) -> Result<(), Misstep> {
        let copies = &mut *self.copies.borrow_mut();
        for copy in copies.iter_mut() {
            threads.iter().for_each(|&thread| copy.ages[usize::from(thread)] += 1);
            let (arrived, others): (List, List) = copy
                .threads
                .iter()
                .copied()
                .partition(|&thread| copy.ages[usize::from(thread)] > left);
            memories
                .store(&self.accesses(copy.place, copy.ty, &arrived, &copy.indices), &copy.words)?;
            copy.threads = others;
        }
        copies.retain(|copy| !copy.threads.is_empty());
        Ok(())
    }

    /// Forgets the last workgroup's copies.
    pub fn start_group(&mut self) {
        self.copies.get_mut().clear();
    }
}
