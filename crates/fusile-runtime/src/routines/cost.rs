//! Roughly what each routine costs, so that threads are chosen for it as they are for a kernel.

use super::{Operand, Output};
use crate::Error;
use crate::threads::Split;
use fusile_ir::{Routine, element_count};

pub fn split(routine: &Routine, operands: &[Operand], output: &Output) -> Result<Split, Error> {
    let size = |operand: &Operand| element_count(&operand.shape);
    let (x, results) = (&operands[0], element_count(&output.shape));
    let levels = || (x.row_len() as f64).log2();
    let (units, cycles_each) = match *routine {
        Routine::Sort { .. } if x.dtype.size() < 8 => (results, levels().max(5.0)),
        Routine::Sort { .. } => (results, 1.4 * levels().max(8.0)),
        Routine::ArgSort { .. } if 64 * results <= size(x) => (size(x), 3.0),
        Routine::ArgSort { .. } => (size(x), 1.8 * levels().max(10.0)),
        Routine::SearchSorted { .. } => (results, 5.0 * (levels() + 1.0)),
        Routine::Nonzero | Routine::Repeat => (size(x) + results, 1.5),
        Routine::Scatter { axes, .. } => {
            let width = element_count(&x.shape[axes.into()..]);
            let copied = if output.holds_first { 0 } else { results / 8 };
            (size(&operands[1]) * width.div_ceil(4) + copied, 4.0)
        }
        Routine::Fourier(_, axis) => {
            (size(x).max(results), 4.0 + (x.shape[usize::from(axis)] as f64).log2())
        }
        Routine::ShortFourier(_) => unreachable!("only a GPU has it"),
        Routine::Decomposition(_) | Routine::User(_) => unreachable!("it prices itself"),
    };
    let written =
        if routine.works_in_place() { units * output.dtype.size() } else { output.bytes.len() };
    let bytes = operands.iter().map(|operand| operand.bytes.len()).sum::<usize>() + written;
    Split::of(units, units as f64 * cycles_each, bytes as f64)
}
