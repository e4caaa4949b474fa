//! Computes small work at the call, with no kernel.
//!
//! Recording an operation, finding its plan and launching that take about as long as a precompiled
//! loop takes over a thousand elements, and compiling takes milliseconds. So one rule decides, from the
//! operation alone: work on data that the host has is done at once if it costs no more than
//! [`BUDGET`]. The common operations have [typed loops](loops). The rest go through the
//! [reference] evaluator, an element at a time. Both give the bits that a kernel would.

mod loops;
mod reference;
mod source;

pub use source::{Source, position};

use crate::config::{Config, Immediate};
use crate::node::{Data, Op};
use crate::routines::{self, Operand, Output};
use crate::{Memory, profile};
use fusile_ir::{AxisOrder, DType, Routine, Shape, View, element_count};
use smallvec::SmallVec;

/// The most that work may cost, counted in elements of a typed loop.
const BUDGET: usize = 1024;

/// What an element costs in the reference evaluator.
const INTERPRETED: usize = 64;

/// How much work may be done at once.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The most elements for a typed loop, and for the reference evaluator.
    typed: usize,
    interpreted: usize,
    /// Whether the reference evaluator does everything, even where a kernel's bits would differ.
    is_reference: bool,
}

impl Budget {
    #[inline]
    pub fn of(config: &Config) -> Budget {
        let cost = match config.immediate {
            Immediate::Never => 0,
            Immediate::Small if config.miniature => INTERPRETED,
            Immediate::Small => BUDGET,
            Immediate::Always => {
                return Budget { typed: 0, interpreted: usize::MAX, is_reference: true };
            }
        };
        Budget { typed: cost, interpreted: cost / INTERPRETED, is_reference: false }
    }

    /// Whether any operation on so many `elements` could be within it.
    #[inline]
    pub fn admits(self, elements: usize) -> bool {
        elements <= self.typed.max(self.interpreted)
    }

    /// The result of `op`, which is no call, if that is within it.
    #[inline]
    pub fn compute(
        self,
        op: &Op,
        dtype: DType,
        shape: &[usize],
        sources: &[Source],
    ) -> Option<Data> {
        let elements = match op {
            Op::Reduce(..) => element_count(sources[0].shape),
            _ => element_count(shape),
        };
        // One element needs no buffer, and a loop would make one.
        let has_loop = elements <= self.typed && !shape.is_empty();
        if let Some(memory) = has_loop.then(|| loops::compute(op, dtype, shape, sources)).flatten()
        {
            return Some(row_major(dtype, shape, memory));
        }
        let has_a_kernels_bits = self.is_reference || reference::matches_kernels(op, sources);
        (elements <= self.interpreted && has_a_kernels_bits)
            .then(|| reference::compute(op, dtype, shape, sources))?
    }

    /// The elements of `source` as an array of their own, if copying them is within it.
    #[inline]
    pub fn copy(self, source: &Source) -> Option<Data> {
        let Source { dtype, shape, .. } = *source;
        if shape.is_empty() {
            return self.admits(1).then(|| Data::Scalar(source.at(&[])));
        }
        // A kernel repeats elements for nothing, where a buffer of them would have to be read.
        let memory = match source.strided().filter(|strided| !strided.repeats(shape)) {
            Some(strided) if element_count(shape) <= self.typed => {
                strided.to_row_major(dtype, shape)
            }
            _ => (element_count(shape) <= self.interpreted).then(|| source.to_row_major())?,
        };
        Some(row_major(dtype, shape, memory?))
    }

    /// Writes `value` through `view` of the buffer `target`, which lies in `order`, if that is within it.
    #[inline]
    pub fn write(
        self,
        (target, order): (&mut [u8], &AxisOrder),
        view: &View,
        value: &Source,
    ) -> bool {
        let (elements, strides) = (element_count(view.shape()), order.strides(view.base_shape()));
        match view.strides_over(&strides).filter(|_| elements <= self.typed) {
            Some((start, strides)) => value.write(view.shape(), target, start, &strides),
            None if elements <= self.interpreted => reference::write(target, &strides, view, value),
            None => return false,
        }
        true
    }

    /// The `results` of a routine, if that is within it. A routine is precompiled however it is run, so all
    /// that it costs more at once is copying its operands. An empty operand could not be recorded.
    pub fn call(
        self,
        routine: &Routine,
        results: &[(DType, Shape)],
        sources: &[Source],
    ) -> Option<SmallVec<[Data; 1]>> {
        let sizes = || sources.iter().map(|source| element_count(source.shape));
        let is_small =
            sizes().chain(results.iter().map(|x| element_count(&x.1))).all(|x| self.admits(x));
        if matches!(routine, Routine::User(_)) || !(is_small || sizes().any(|size| size == 0)) {
            return None;
        }
        let copies: SmallVec<[Memory; 3]> =
            sources.iter().map(|x| x.to_row_major()).collect::<Option<_>>()?;
        let operands: SmallVec<[Operand; 3]> = (sources.iter().zip(&copies))
            .map(|(x, copy)| Operand { dtype: x.dtype, shape: x.shape.into(), bytes: copy.bytes() })
            .collect();
        let mut memories: SmallVec<[Memory; 1]> =
            results.iter().map(|(dtype, shape)| allocate(*dtype, shape)).collect::<Option<_>>()?;
        let outputs = results.iter().zip(&mut memories).map(|((dtype, shape), memory)| Output {
            dtype: *dtype,
            shape: shape.clone(),
            bytes: memory.bytes_mut(),
            holds_first: false,
        });
        profile::name(|| routine.name().into());
        routines::run(routine, &operands, outputs.collect()).ok()?;
        let finished = results.iter().zip(memories);
        Some(finished.map(|((dtype, shape), memory)| row_major(*dtype, shape, memory)).collect())
    }
}

/// The data of an array that has no elements.
pub fn empty(dtype: DType, shape: &[usize]) -> Option<Data> {
    Some(row_major(dtype, shape, allocate(dtype, shape)?))
}

/// Work for which there is no memory is recorded instead, and fails when it is read.
#[inline]
fn allocate(dtype: DType, shape: &[usize]) -> Option<Memory> {
    Memory::new(element_count(shape).checked_mul(dtype.size())?).ok()
}

#[inline]
fn row_major(dtype: DType, shape: &[usize], memory: Memory) -> Data {
    Data::of(dtype, memory.into(), AxisOrder::row_major(shape.len()))
}
