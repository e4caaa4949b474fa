//! Computes small work at the call, with no node made and no kernel.
//!
//! Recording an operation and finding its plan take about as long as a precompiled loop takes over some
//! thousands of elements, which is all that fusing it could save. So one rule decides, from the operation
//! alone: work on data that the host has is done at once if it is within a [`Budget`]. The
//! [interpreter](operations) does it, and so gives the bits that a kernel would.

mod lines;
mod operations;
mod pane;
mod reference;
mod source;
mod steps;

pub use pane::{Element, Pane, PaneMut};
pub use source::{Source, position};
pub use steps::Outcome;

use crate::config::{Config, Immediate};
use crate::embedding::Line;
use crate::node::{Data, Home, Op};
use crate::routines::{self, Operand, Output};
use crate::{Device, Memory, default_device, profile};
use fusile_compiler::{Orders, SHORT};
use fusile_ir::{AxisOrder, DType, Routine, Scalar, Shape, View, element_count};
use lines::Target;
use smallvec::SmallVec;

/// The most elements in a result.
const BUDGET: usize = 8192;
const MINIATURE_BUDGET: usize = 64;

/// A result that a GPU reads must be sent there, so only this part of the budget is for those.
const FOR_A_GPU: usize = 8;

/// A fill, a range or a broadcast costs a kernel no load, so only this part is for making one a buffer.
const GENERATED: usize = 16;

/// The most elements that a fold may read, and steps that a product may take, in budgets. No elementwise
/// work is left to fuse into either, so only threads could speed them.
const FOLDED: usize = 8;
const MULTIPLIED: usize = 64;

/// The most elements of the odd work that is left to the [reference] evaluator.
const ODD: usize = 16;

/// How much work may be done at once.
#[derive(Clone, Copy)]
pub struct Budget {
    config: &'static Config,
    elements: usize,
    is_for_gpu: bool,
}

impl Budget {
    /// That for values on the CPU.
    #[inline]
    pub fn of(config: &'static Config) -> Budget {
        let elements = match config.immediate {
            Immediate::Never => 0,
            Immediate::Small if config.miniature => MINIATURE_BUDGET,
            Immediate::Small => BUDGET,
            Immediate::Always => usize::MAX,
        };
        Budget { config, elements, is_for_gpu: false }
    }

    /// That for values at `home`.
    #[inline]
    pub fn at(self, home: Home) -> Budget {
        let is_for_cpu = home == Home::CPU
            || home == Home::Anywhere && matches!(default_device(), Ok(Device::Cpu));
        if is_for_cpu {
            self
        } else {
            Budget { elements: self.elements.min(BUDGET / FOR_A_GPU), is_for_gpu: true, ..self }
        }
    }

    /// Whether any operation that gives so many `elements` could be within it.
    #[inline]
    pub fn admits(self, elements: usize) -> bool {
        elements <= self.elements || self.is_reference()
    }

    /// Whether the reference evaluator does everything, even where a kernel's bits would differ.
    #[inline]
    fn is_reference(self) -> bool {
        self.config.immediate == Immediate::Always
    }

    #[inline]
    fn generates(self, elements: usize) -> bool {
        elements <= if self.is_for_gpu { 0 } else { self.elements / GENERATED }.max(ODD)
    }

    /// The order of sums, if so many terms of `dtype` can be summed here. A GPU has another order.
    #[inline]
    fn orders(self, rounds: bool, terms: usize) -> Option<Orders> {
        (!self.is_for_gpu || !rounds || terms <= SHORT as usize).then(|| self.config.orders())
    }

    /// The result of `op`, which is no call and whose elements it [admits](Self::admits), if that is within it.
    #[inline]
    pub fn compute(
        self,
        op: &Op,
        dtype: DType,
        shape: &[usize],
        sources: &[Source],
    ) -> Option<Data> {
        if self.is_reference() {
            return reference::compute(op, dtype, shape, sources);
        }
        let count = element_count(shape);
        let result = match *op {
            Op::Elementwise(op) => {
                operations::map(op, sources[sources.len() - 1].dtype, shape, sources)
            }
            Op::Iota => self.generates(count).then(|| operations::iota(count))?,
            Op::Reduce(op, axes) => {
                let (source, read) = (&sources[0], element_count(sources[0].shape));
                let orders = self.orders(op.rounds(source.dtype), read / count)?;
                (read <= FOLDED * self.elements)
                    .then(|| operations::fold(op, axes, source, shape, orders))?
            }
            Op::Scan(op, axis) => {
                operations::scan(op, axis, &sources[0], self.orders(op.rounds(dtype), shape[axis])?)
            }
            Op::Product(_) => {
                let (len, orders) =
                    (sources[0].shape[shape.len() - 1], self.orders(true, usize::MAX)?);
                let is_within = count.saturating_mul(len) <= MULTIPLIED * self.elements;
                return is_within.then(|| operations::product(dtype, shape, sources, orders))?;
            }
            Op::Concat(axis) => operations::concat(axis, shape, sources),
            Op::Update(ref view) => operations::update(view, &sources[0], &sources[1]),
            Op::Gather(ref picks) => operations::gather(picks, shape, sources),
            Op::View(_) | Op::Call(_) | Op::Result | Op::Deferred(_) => None,
        };
        result.or_else(|| {
            let is_tiny = count <= ODD
                && !matches!(op, Op::Reduce(..) if element_count(sources[0].shape) > ODD);
            (is_tiny && reference::matches_kernels(op, sources))
                .then(|| reference::compute(op, dtype, shape, sources))?
        })
    }

    /// Whether so many `elements`, if there are any, can take a short cut that the reference evaluator lacks.
    #[inline]
    fn shortens(self, elements: usize) -> bool {
        (1..=self.elements).contains(&elements) && !self.is_reference()
    }

    /// The elements of `source`, which it [admits](Self::admits), as an array of their own, if that is within it.
    #[inline]
    pub fn copy(self, source: &Source) -> Option<Data> {
        let count = element_count(source.shape);
        if source.shape.is_empty() {
            return Some(Data::Scalar(source.at(&[])));
        }
        if count == 0 {
            return empty(source.dtype, source.shape);
        }
        let strided = source.strided().filter(|_| !self.is_reference());
        match strided {
            Some(strided) if !source.is_uniform() || self.generates(count) => {
                operations::copy(&strided, source.shape)
            }
            _ => (count <= ODD || self.is_reference()).then(|| reference::copy(source))?,
        }
    }

    /// The array of `shape` with `value` everywhere, if that is within it.
    pub fn filled(self, value: Scalar, shape: &[usize]) -> Option<Data> {
        let source = Source::scalar(value);
        self.shortens(element_count(shape)).then(|| operations::copy(&source.strided()?, shape))?
    }

    /// Writes `value` through `view`, which it [admits](Self::admits), of the buffer `target`, which lies in
    /// `order`. Returns whether that was within it.
    #[inline]
    pub fn write(self, (target, order): Target, view: &View, value: &Source) -> bool {
        if !self.is_reference() && operations::write((target, order), view, value).is_some() {
            return true;
        }
        let is_within = element_count(view.shape()) <= ODD || self.is_reference();
        if is_within {
            reference::write(target, &order.strides(view.base_shape()), view, value);
        }
        is_within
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
        let copy = |source: &Source| match source.row_major() {
            Some(_) => Some(None),
            None => operations::row_major_copy(source)
                .or_else(|| reference::row_major_copy(source))
                .map(Some),
        };
        let copies: SmallVec<[Option<Memory>; 3]> =
            sources.iter().map(copy).collect::<Option<_>>()?;
        let mut operands = SmallVec::<[Operand; 3]>::new();
        for (source, copy) in sources.iter().zip(&copies) {
            let bytes = copy.as_ref().map(Memory::bytes).or(source.row_major())?;
            operands.push(Operand { dtype: source.dtype, shape: source.shape.into(), bytes });
        }
        let mut memories: SmallVec<[Memory; 1]> =
            results.iter().map(|(dtype, shape)| allocate(*dtype, shape)).collect::<Option<_>>()?;
        let outputs = results.iter().zip(&mut memories).map(|((dtype, shape), memory)| Output {
            dtype: *dtype,
            shape: shape.clone(),
            bytes: memory.bytes_mut(),
            holds_first: false,
        });
        profile::name(|| (routine.name().into(), Line::list(Line::current())));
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
