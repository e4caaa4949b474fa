//! Runs one decomposition on every matrix of a stack.
//!
//! It is no node of the graph: it has several results and can fail, and running it at once lets the
//! error reach the call that caused it.

use crate::device::default_device;
use crate::export::{Snapshot, row_major};
use crate::shape::check_shape;
use crate::{Array, DType, Device, Error, ErrorKind, Kind, Result};
use bytemuck::{cast_slice, cast_slice_mut};
use fusile_ir::{AxisOrder, element_count};
use fusile_linalg::{Failure, MOST_PARTS, Method, Part, Problem};
use fusile_runtime::{Batch, Lazy, Memory};
use std::sync::OnceLock;

/// The shape of a stack, and of each matrix in it.
pub fn matrices<'a>(name: &str, a: &'a Array) -> Result<(&'a [usize], [usize; 2])> {
    match a.shape().split_last_chunk() {
        Some((stack, &shape)) => Ok((stack, shape)),
        None => fail!(LinAlg, "{name}: needs at least two axes, not the shape {:?}", a.shape()),
    }
}

/// The shape of a stack of square matrices, and their side.
pub fn square<'a>(name: &str, a: &'a Array) -> Result<(&'a [usize], usize)> {
    match matrices(name, a)? {
        (stack, [rows, columns]) if rows == columns => Ok((stack, rows)),
        _ => fail!(LinAlg, "{name}: the last two axes of {:?} must be square", a.shape()),
    }
}

/// `dtype`, or `Float64` for integers.
pub fn inexact(dtype: DType) -> DType {
    if dtype.kind() < Kind::Float { DType::Float64 } else { dtype }
}

/// The dtype of the factors of `a`, and of a solution for `b`.
pub fn result_dtype(name: &str, a: &Array, b: Option<&Array>) -> Result<DType> {
    let dtypes = [a, b.unwrap_or(a)].map(|x| inexact(x.dtype()));
    if let Some(half) = dtypes.iter().find(|dtype| dtype.is_half()) {
        fail!(Type, "{name}: {half} matrices cannot be decomposed. Cast them to float32.");
    }
    Ok(dtypes[0].promote(dtypes[1]))
}

/// The first results of `method`.
pub fn decompose<const N: usize>(name: &str, method: Method, a: &Array) -> Result<[Array; N]> {
    let (results, outcome) = decompose_with(name, method, a, None)?;
    outcome.map(|()| results)
}

/// The first results of `method`, and whether every matrix has them. Those of any other are NaN.
/// `b` has the same stack as `a`.
pub fn decompose_with<const N: usize>(
    name: &str,
    method: Method,
    a: &Array,
    b: Option<&Array>,
) -> Result<([Array; N], Result<()>)> {
    if !matches!(method, Method::Qr(_) | Method::Svd(_)) {
        square(name, a)?;
    }
    let ((stack, shape), dtype) = (matrices(name, a)?, result_dtype(name, a, b)?);
    require_cpu(name, a, b)?;
    let problem = Problem { method, shape, is_complex: dtype.is_complex() };
    let parts = problem.parts();
    let shape_of = |part: &Part| [stack, &part.shape].concat();
    let allocate = |part: &Part| {
        check_shape(name, &shape_of(part))?;
        Ok(Memory::new(element_count(stack) * part.words() * size_of::<f64>())?)
    };
    let mut memories = parts.iter().map(allocate).collect::<Result<Vec<_>>>()?;

    let read = |x: &Array| row_major(&x.astype(dtype.promote(DType::Float64)));
    let operands = [Some(read(a)?), b.map(read).transpose()?];
    let failure = run(&problem, element_count(stack), &operands, &mut memories)?;

    let mut results = parts.iter().zip(memories).map(|(part, memory)| {
        let (shape, narrow) = (shape_of(part), dtype.real());
        let narrow = if part.is_complex { narrow.promote(DType::Complex64) } else { narrow };
        let (wide, order) = (narrow.promote(DType::Float64), AxisOrder::row_major(shape.len()));
        let value = Lazy::from_memory(wide, &shape, order, memory);
        Array::whole(value.adopted_by(Some(Device::Cpu))).astype(narrow)
    });
    let results = std::array::from_fn(|_| results.next().expect("the method has so many results"));
    Ok((results, failure.map_or(Ok(()), |failure| Err(explained(name, method, failure)))))
}

fn require_cpu(name: &str, a: &Array, b: Option<&Array>) -> Result<()> {
    let device = crate::device::common(name, [&a.base, &b.unwrap_or(a).base])?;
    match device.map_or_else(default_device, Ok)? {
        Device::Cpu => Ok(()),
        device => fail!(
            Device,
            "{name}: {device} has no kernel for this decomposition. Move the matrices to the cpu \
             with to_device, and the results back."
        ),
    }
}

/// Fills `results` for `count` matrices, and says why one failed, if one did.
fn run(
    problem: &Problem,
    count: usize,
    operands: &[Option<Snapshot>; 2],
    results: &mut [Memory],
) -> Result<Option<Failure>> {
    let inputs = operands.each_ref().map(|x| x.as_ref().map_or(&[][..], |x| words(x.bytes())));
    let mut outputs: [&mut [f64]; MOST_PARTS] = Default::default();
    for (output, memory) in outputs.iter_mut().zip(results) {
        *output = cast_slice_mut(memory.bytes_mut());
    }
    if outputs.iter().all(|output| output.is_empty()) {
        return Ok(None);
    }
    let (reads, writes) =
        (inputs.map(|x| x.len() / count), outputs.each_ref().map(|x| x.len() / count));
    let bytes = size_of::<f64>() * reads.iter().chain(&writes).sum::<usize>();
    let batch = Batch { count, cycles: problem.cycles(), bytes };

    let pieces = (0..count).step_by(batch.piece_len()).map(move |first| {
        let len = batch.piece_len().min(count - first);
        (first..first + len, split_off(&mut outputs, writes.map(|words| words * len)))
    });
    let workspace =
        || problem.workspace().map_err(|bytes| fusile_runtime::Error::OutOfMemory { bytes });
    let failure = OnceLock::new();
    batch.run(workspace, pieces, |workspace, (matrices, mut outputs)| {
        for at in matrices {
            let operands = [0, 1].map(|x| &inputs[x][at * reads[x]..][..reads[x]]);
            if let Err(why) = problem.run(operands, &mut split_off(&mut outputs, writes), workspace)
            {
                failure.get_or_init(|| why);
            }
        }
    })?;
    Ok(failure.into_inner())
}

fn words(bytes: &[u8]) -> &[f64] {
    if bytes.is_empty() { &[] } else { cast_slice(bytes) }
}

/// Takes so many words off the front of each output.
fn split_off<'a>(
    outputs: &mut [&'a mut [f64]; MOST_PARTS],
    lengths: [usize; MOST_PARTS],
) -> [&'a mut [f64]; MOST_PARTS] {
    std::array::from_fn(|x| outputs[x].split_off_mut(..lengths[x]).expect("the lengths fit"))
}

/// Each text starts with NumPy's, which programs match.
fn explained(name: &str, method: Method, failure: Failure) -> Error {
    let reason = match (failure, method) {
        (Failure::Singular, _) => "Singular matrix. For a least-squares answer, use lstsq or pinv.",
        (Failure::NotPositiveDefinite, _) => "Matrix is not positive definite",
        (Failure::NotFinite, _) => "Array must not contain infs or NaNs",
        (Failure::NoConvergence, Method::Svd(_)) => "SVD did not converge. Does it hold a NaN?",
        (Failure::NoConvergence, _) => "Eigenvalues did not converge",
    };
    Error::new(ErrorKind::LinAlg, format_args!("{name}: {reason}"))
}
