//! Tiny elementwise work on row-major buffers, which needs no indices. Code that integrates a
//! three-element state does little else.

use super::arithmetic::{self, Run, Steps};
use crate::lazy::node::{Data, Dense};
use crate::{Lazy, Memory};
use fusile_compiler::maths;
use fusile_ir::{AxisOrder, DType, Elementwise, Scalar, element_count};
use std::sync::Arc;

pub fn compute(op: Elementwise, dtype: DType, shape: &[usize], operands: &[&Lazy]) -> Option<Data> {
    let mut runs = [Run::Of(&[], Steps::ALL); 3];
    for (run, operand) in runs.iter_mut().zip(operands) {
        *run = match operand.0.data.get()? {
            Data::Scalar(value) => Run::Repeated(*value),
            Data::Dense(Dense { memory, order }) if order.iter().is_sorted() => {
                Run::Of(memory.bytes(), Steps::ALL)
            }
            _ => return None,
        };
    }
    let len = element_count(shape);
    let memory = if arithmetic::accepts(op, dtype) {
        arithmetic::compute(op, dtype, len, [runs[0], runs[1]])?
    } else {
        let mut memory = Memory::new(len * dtype.size()).ok()?;
        for (at, slot) in memory.bytes_mut().chunks_exact_mut(dtype.size()).enumerate() {
            let element = |operand: usize| match (runs[operand], operands[operand].dtype()) {
                (Run::Repeated(value), _) => value,
                (Run::Of(bytes, _), dtype) => Scalar::read(dtype, &bytes[at * dtype.size()..]),
            };
            let elements = [0, 1, 2].map(|operand| element(operand.min(operands.len() - 1)));
            maths::evaluate(op, &elements[..operands.len()]).write(slot);
        }
        memory
    };
    Some(Data::Dense(Dense { memory: Arc::new(memory), order: AxisOrder::row_major(shape.len()) }))
}
