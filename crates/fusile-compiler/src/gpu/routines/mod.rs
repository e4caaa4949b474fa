//! The passes of each routine.
//!
//! Their kernels are written by hand, in the notation of [`code`]. Every size is an argument, so the
//! number of kernels to compile grows neither with the lengths nor with the number of passes.
//!
//! | Routine | A workgroup takes |
//! |---|---|
//! | sorts of up to 2,048 (1,024 of 64 bits) | some rows, through a bitonic network |
//! | longer sorts | 2,048 keys of a radix sort; each byte is a count, a scan and a ballot-ranked move, by the same three kernels |
//! | the first few of a long sort | a block of a radix selection, after which only those are sorted |
//! | writes by indices | the updates, sorted by index; the last of each run wins, or a tree sums them |
//! | [decompositions](linalg) | a panel of one matrix; products update the rest |

mod code;
mod linalg;
mod order;
mod passes;
mod positions;
mod probes;
mod scatter;
mod search;
mod sort;
mod team;

pub use linalg::visits_host;
pub use probes::{Probe, probes};

use super::Context;
use crate::plan::Call;
use crate::schedule::Schedule;
use crate::size::{Size, Sizes};
use crate::{Buffer, Function};
use fusile_ir::graph::NodeId;
use fusile_ir::{DType, Routine};
use order::{Order, bits_of, parts};
use passes::Passes;
use sort::Sort;

/// An array in row-major order.
struct Operand<'a> {
    buffer: Buffer,
    dtype: DType,
    shape: &'a [Size],
    len: Size,
}

pub fn schedule(call: &Call, sizes: &Sizes, out: &mut Schedule, context: Context) {
    let describe = |&node: &NodeId| {
        let (dtype, shape) = (context.graph[node].dtype, &context.shapes[node.index()]);
        Operand {
            buffer: Buffer::Node(node),
            dtype,
            shape,
            len: sizes.product(shape.iter().copied()),
        }
    };
    let operands: Vec<Operand> = call.operands.iter().map(describe).collect();
    let results: Vec<Operand> = call.results.iter().map(describe).collect();
    let (x, result) = (&operands[0], &results[0]);
    let reals = |array: &Operand| sizes.mul(array.len, parts(array.dtype));
    let mut bounds: Vec<Size> = operands.iter().chain(&results).map(reals).collect();
    if let Routine::Scatter { axes, .. } = call.routine {
        let row = result.shape[axes.into()..].iter().copied();
        bounds.push(sizes.product(row.chain([operands[1].len, parts(x.dtype).into()])));
        // An atomic addition counts in halves.
        bounds.push(sizes.mul(result.len, 2));
    }
    let passes = &mut Passes { sizes, context, index: context.index_dtype(sizes, bounds), out };

    let sort = |descending| {
        let (&len, outer) = x.shape.split_last().expect("it has rows");
        Sort {
            order: Order { dtype: x.dtype, descending },
            bits: x.dtype.bits(),
            rows: sizes.product(outer.iter().copied()),
            len,
            source: x.buffer,
            sorted: None,
            is_in_place: context.is_in_place,
            positions: None,
        }
    };
    match call.routine {
        Routine::Sort { descending, .. } => {
            Sort { sorted: Some(result.buffer), ..sort(descending) }.schedule(passes)
        }
        Routine::ArgSort { descending } => {
            let kept = result.shape[result.shape.len() - 1];
            Sort { positions: Some((result.buffer, kept)), ..sort(descending) }.schedule(passes)
        }
        Routine::SearchSorted { after_equals } => {
            search::search(passes, [x, &operands[1], result], after_equals)
        }
        Routine::Nonzero => positions::nonzero(passes, x, result),
        Routine::Repeat => positions::repeat(passes, x, result),
        Routine::Scatter { axes, combine } => {
            if !context.is_in_place {
                passes.copy(x.buffer, result.buffer, bits_of(x.dtype), reals(x));
            }
            let merge = combine.map(|combine| combine.reduction(x.dtype).step());
            scatter::scatter(passes, [&operands[1], &operands[2], result], axes.into(), merge);
        }
        Routine::Decomposition(method) => linalg::decompose(passes, method, &operands, &results),
        Routine::Fourier(kind, _) => {
            let (&len, lines) = x.shape.split_last().expect("it has lines");
            let buffers = [x, result].map(|array| (array.buffer, Size::ZERO));
            let extents = [len, sizes.product(lines.iter().copied())];
            passes.out.call_library(
                sizes,
                Function::Fourier(kind, x.dtype.real()),
                buffers,
                extents,
            );
        }
        _ => unreachable!("{} has another form on a GPU", call.routine.name()),
    }
}
