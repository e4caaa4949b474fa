//! Runs one decomposition on every matrix of a stack. Each matrix is one thread's, unless it is alone.

use super::team::share_with;
use super::{Operand, Output, Outputs};
use crate::threads::{Split, side_by_side};
use crate::{Error, Memory};
use bytemuck::{cast_slice, cast_slice_mut};
use fusile_ir::{DType, Decomposition, element_count};
use fusile_linalg::{MOST_PARTS, Problem};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The cycles in a piece of the stack: enough to repay handing it over.
const PIECE_CYCLES: f64 = 50e3;

type Factors<'a> = [&'a mut [f64]; MOST_PARTS];

pub fn run(method: Decomposition, operands: &[Operand], mut outputs: Outputs) -> Result<(), Error> {
    if operands[0].dtype.real() == DType::Float32 {
        return widened(method, operands, outputs);
    }
    let (stack, &shape) = operands[0].shape.split_last_chunk().expect("it has two axes");
    let (count, sides) = (element_count(stack), operands.get(1).map_or(0, Operand::row_len));
    let problem = Problem { method, shape, sides, is_complex: operands[0].dtype.is_complex() };
    let status = outputs.pop().expect("the status is last").bytes;

    let inputs: [&[f64]; 2] = [0, 1].map(|at| operands.get(at).map_or(&[][..], Operand::elements));
    let mut factors = Factors::default();
    for (factor, Output { bytes, .. }) in factors.iter_mut().zip(outputs) {
        if !bytes.is_empty() {
            *factor = cast_slice_mut(bytes);
        }
    }
    let (reads, writes) =
        (inputs.map(|x| x.len() / count), factors.each_ref().map(|x| x.len() / count));
    let bytes = size_of::<f64>() * count * reads.iter().chain(&writes).sum::<usize>();

    let piece_len = ((PIECE_CYCLES / problem.cycles()) as usize).clamp(1, count);
    let pieces = (0..count).step_by(piece_len).map(move |first| {
        let len = piece_len.min(count - first);
        (first..first + len, split_off(&mut factors, writes.map(|words| words * len)))
    });
    let units = if count == 1 { problem.strips() } else { pieces.len() };
    let split = Split::of(units, count as f64 * problem.cycles(), bytes as f64)?;
    let workspace = |_| problem.workspace().map_err(|bytes| Error::OutOfMemory { bytes });
    let mut workspaces =
        (0..split.threads.min(count)).map(workspace).collect::<Result<Vec<_>, _>>()?;
    let team =
        |work: &(dyn Fn() + Sync)| side_by_side(if count == 1 { split.threads } else { 1 }, work);
    let worst = AtomicU8::new(0);
    split.run_alone(|| {
        share_with(&mut workspaces, pieces, |workspace, (matrices, mut factors)| {
            for at in matrices {
                let operands = [0, 1].map(|x| &inputs[x][at * reads[x]..][..reads[x]]);
                let outcome =
                    problem.run(operands, &mut split_off(&mut factors, writes), (workspace, &team));
                outcome.unwrap_or_else(|failure| _ = worst.fetch_max(failure.status(), Relaxed));
            }
        })
    });
    status[0] = worst.into_inner();
    Ok(())
}

/// Runs it in double precision, for the matrices of a GPU that has only single.
fn widened(method: Decomposition, operands: &[Operand], mut outputs: Outputs) -> Result<(), Error> {
    let status = outputs.pop().expect("the status is last");
    let lens = operands.iter().map(|x| x.bytes.len()).chain(outputs.iter().map(|x| x.bytes.len()));
    let mut wide = lens.map(|len| Memory::new(2 * len)).collect::<Result<Vec<_>, _>>()?;
    let (given, found) = wide.split_at_mut(operands.len());
    fn widen<'a>((x, memory): (&Operand, &'a mut Memory)) -> Operand<'a> {
        let pairs =
            cast_slice_mut::<_, f64>(memory.bytes_mut()).iter_mut().zip(x.elements::<f32>());
        pairs.for_each(|(wide, &narrow)| *wide = narrow.into());
        Operand {
            dtype: x.dtype.promote(DType::Float64),
            shape: x.shape.clone(),
            bytes: memory.bytes(),
        }
    }
    let room = outputs.iter().zip(found.iter_mut()).map(|(x, memory)| Output {
        dtype: x.dtype.promote(DType::Float64),
        shape: x.shape.clone(),
        bytes: memory.bytes_mut(),
        holds_first: false,
    });
    let status = Output { bytes: &mut *status.bytes, ..status };
    run(
        method,
        &operands.iter().zip(given).map(widen).collect::<Vec<_>>(),
        room.chain([status]).collect(),
    )?;
    for (Output { bytes, .. }, found) in outputs.into_iter().zip(found) {
        let pairs =
            cast_slice_mut::<_, f32>(bytes).iter_mut().zip(cast_slice::<_, f64>(found.bytes()));
        pairs.for_each(|(narrow, &wide)| *narrow = wide as f32);
    }
    Ok(())
}

/// Takes so many words off the front of each factor.
fn split_off<'a>(factors: &mut Factors<'a>, lengths: [usize; MOST_PARTS]) -> Factors<'a> {
    std::array::from_fn(|x| factors[x].split_off_mut(..lengths[x]).expect("the lengths fit"))
}
