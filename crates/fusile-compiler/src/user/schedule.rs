//! Makes the call of a user's kernel, which is already lowered, one pass of a plan.

use crate::nest::Buffer;
use crate::plan::{Argument, Call, Pass};

use crate::size::{Size, Sizes};
use fusile_ir::graph::{Graph, NodeId, Op};
use fusile_ir::launch::{Launch, Source};

pub(crate) fn schedule(launch: &Launch, call: &Call, graph: &Graph, sizes: &Sizes) -> Pass {
    let Op::Call(_, params) = &graph[call.results[0]].op else { unreachable!("it is a call") };
    let size = |slot: usize| sizes.polynomial(sizes.param(params[slot]));
    let address = |nodes: &[NodeId], number: u16, slot| Argument::Buffer {
        buffer: Buffer::Node(nodes[usize::from(number)]),
        offset: size(slot),
    };
    let argument = |(slot, source): (usize, &Source)| match *source {
        Source::Size => Argument::Size(size(slot)),
        Source::Operand(number) => address(&call.operands, number, slot),
        Source::Result(number) => address(&call.results, number, slot),
        Source::Scalar(operand, part) => match graph[call.operands[usize::from(operand)]].op {
            Op::Scalar(number) => Argument::Scalar { number: number as usize, part: part.into() },
            _ => unreachable!("a scalar parameter is given a known scalar"),
        },
    };
    Pass {
        kernel: launch.code.kernel.clone(),
        arguments: launch.slots.iter().enumerate().map(argument).collect(),
        units: size(launch.slots.len()),
        grain: launch.code.grain,
        scratch_bytes: sizes.polynomial(Size::ZERO),
        notes: launch.code.notes.clone(),
    }
}
