//! The CPU's precompiled code for each [`Routine`].
//!
//! A routine gets all the memory that it needs before it writes, so that a failure leaves an operand
//! that it was to overwrite as it was. Its result does not depend on how many threads there are.

mod cost;
mod decomposition;
mod fourier;
mod positions;
mod scatter;
mod sort;
pub mod team;
mod word;

use crate::Error;
use crate::profile::Phase;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fusile_ir::{DType, Routine, Shape};
use smallvec::SmallVec;

/// An array to read, in row-major order.
pub struct Operand<'a> {
    pub dtype: DType,
    pub shape: Shape,
    /// Empty if the output [holds](Output::holds_first) them.
    pub bytes: &'a [u8],
}

impl<'a> Operand<'a> {
    fn elements<T: Pod>(&self) -> &'a [T] {
        if self.bytes.is_empty() { &[] } else { cast_slice(self.bytes) }
    }

    /// The extent of its last axis.
    fn row_len(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }
}

/// The array to fill, in row-major order.
pub struct Output<'a> {
    pub dtype: DType,
    pub shape: Shape,
    pub bytes: &'a mut [u8],
    /// Whether it starts out as the first operand, whose buffer it has taken over.
    pub holds_first: bool,
}

/// One for each of a routine's results.
pub type Outputs<'a> = SmallVec<[Output<'a>; 1]>;

pub fn run(routine: &Routine, operands: &[Operand], mut outputs: Outputs) -> Result<(), Error> {
    let _phase = Phase::Running.enter();
    if let Routine::Decomposition(method) = *routine {
        return decomposition::run(method, operands, outputs);
    }
    let output = outputs.pop().expect("it has a result");
    let (split, mut outcome) = (cost::split(routine, operands, &output)?, Ok(()));
    split.run_alone(|| outcome = run_on(split.threads, routine, operands, output));
    outcome
}

/// Runs a routine that has one result, on at most so many threads.
fn run_on(
    threads: usize,
    routine: &Routine,
    operands: &[Operand],
    output: Output,
) -> Result<(), Error> {
    let x = &operands[0];
    match *routine {
        Routine::Sort { descending, stable } => sort::sort(x, descending, stable, output, threads)?,
        Routine::ArgSort { descending } => sort::argsort(x, descending, output, threads)?,
        Routine::SearchSorted { after_equals } => {
            sort::search(x, &operands[1], after_equals, cast_slice_mut(output.bytes), threads)?;
        }
        Routine::Nonzero => positions::nonzero(x.bytes, cast_slice_mut(output.bytes), threads),
        Routine::Repeat => positions::repeat(x.elements(), cast_slice_mut(output.bytes), threads),
        Routine::Scatter { axes, combine } => {
            scatter::scatter(
                [x, &operands[1], &operands[2]],
                axes.into(),
                combine,
                output,
                threads,
            )?;
        }
        Routine::Fourier(kind, axis) => fourier::transform(kind, x, axis.into(), output, threads)?,
        Routine::ShortFourier(_) => unreachable!("it is for a GPU"),
        Routine::Decomposition(_) | Routine::User(_) => unreachable!("it has one result"),
    }
    Ok(())
}
