//! Tiny elementwise work on row-major buffers, which needs no indices. Code that integrates a
//! three-element state does little else.

use crate::lazy::node::{Data, Dense};
use crate::{Lazy, Memory};
use fusile_compiler::maths;
use fusile_ir::{AxisOrder, DType, Elementwise, Scalar, element_count};
use std::sync::Arc;

#[derive(Clone, Copy)]
enum Run<'a> {
    Repeated(Scalar),
    Of(DType, &'a [u8]),
}

impl Run<'_> {
    #[inline]
    fn at(self, position: usize) -> Scalar {
        match self {
            Run::Repeated(value) => value,
            Run::Of(dtype, bytes) => Scalar::read(dtype, &bytes[position * dtype.size()..]),
        }
    }

    #[inline]
    fn double(self, position: usize) -> f64 {
        match self {
            Run::Repeated(value) => f64::from_bits(value.parts()[0]),
            Run::Of(_, bytes) => f64::from_ne_bytes(bytes.as_chunks().0[position]),
        }
    }
}

pub fn compute(op: Elementwise, dtype: DType, shape: &[usize], operands: &[&Lazy]) -> Option<Data> {
    let mut runs = [Run::Of(dtype, &[]); 3];
    for (run, operand) in runs.iter_mut().zip(operands) {
        *run = match operand.0.data.get()? {
            Data::Scalar(value) => Run::Repeated(*value),
            Data::Dense(Dense { memory, order }) if order.iter().is_sorted() => {
                Run::Of(operand.dtype(), memory.bytes())
            }
            _ => return None,
        };
    }
    let mut memory = Memory::new(element_count(shape) * dtype.size()).ok()?;
    for (at, slot) in memory.bytes_mut().chunks_exact_mut(dtype.size()).enumerate() {
        let double = |operand: usize| runs[operand].double(at);
        let result = match (op, dtype) {
            (Elementwise::Add, DType::Float64) => double(0) + double(1),
            (Elementwise::Subtract, DType::Float64) => double(0) - double(1),
            (Elementwise::Multiply, DType::Float64) => double(0) * double(1),
            (Elementwise::Divide, DType::Float64) => double(0) / double(1),
            _ => {
                let elements =
                    [0, 1, 2].map(|operand| runs[operand.min(operands.len() - 1)].at(at));
                maths::evaluate(op, &elements[..operands.len()]).write(slot);
                continue;
            }
        };
        slot.copy_from_slice(&result.to_ne_bytes());
    }
    Some(Data::Dense(Dense { memory: Arc::new(memory), order: AxisOrder::row_major(shape.len()) }))
}
