//! Precompiled loops for the operations that the hardware has, and that Rust therefore computes to
//! the bit as a kernel does.

use super::allocate;
use super::source::{Elements, Source, offset};
use crate::Memory;
use crate::node::Op;
use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};
use fusile_compiler::SHORT;
use fusile_ir::Elementwise::{self, *};
use fusile_ir::{AxisOrder, AxisSet, DType, Reduction, Scalar, Shape, Strides};
use fusile_ir::{element_count, for_each_index};

/// The result of `op` in row-major order, if there is a loop for it. It has axes and elements.
#[inline]
pub fn compute(op: &Op, dtype: DType, shape: &[usize], sources: &[Source]) -> Option<Memory> {
    if sources.iter().any(|source| matches!(source.elements, Elements::Irregular { .. })) {
        return None;
    }
    match op {
        &Op::Elementwise(op) => {
            let run = find(op, sources.last()?.dtype)?;
            let mut runs = [const { Run::Borrowed(&[]) }; 3];
            for (run, source) in runs.iter_mut().zip(sources) {
                *run = Run::of(source)?;
            }
            let mut memory = allocate(dtype, shape)?;
            run(memory.bytes_mut(), &runs);
            Some(memory)
        }
        &Op::Reduce(op, axes) => fold(op, axes, &sources[0], shape),
        &Op::Concat(axis) => {
            let (mut memory, mut start) = (allocate(dtype, shape)?, 0);
            let strides = AxisOrder::row_major(shape.len()).strides(shape);
            for part in sources {
                part.write(part.shape, memory.bytes_mut(), start, &strides);
                start += part.shape[axis] as isize * strides[axis];
            }
            Some(memory)
        }
        Op::Update(view) => {
            let (start, strides) =
                view.strides_over(&AxisOrder::row_major(shape.len()).strides(shape))?;
            let mut memory = sources[0].to_row_major()?;
            sources[1].write(view.shape(), memory.bytes_mut(), start, &strides);
            Some(memory)
        }
        _ => None,
    }
}

/// A fold so short that a kernel takes its terms in order. Each term is a whole slice of `source`.
fn fold(op: Reduction, axes: AxisSet, source: &Source, shape: &[usize]) -> Option<Memory> {
    let Elements::Strided { bytes, start, ref strides } = source.elements else { return None };
    let (extents, steps): (Shape, Strides) =
        axes.iter().map(|axis| (source.shape[axis], strides[axis])).unzip();
    if op.has_compound_state() || element_count(&extents) > SHORT as usize {
        return None;
    }
    let (dtype, step) = (source.dtype, find(op.step(), source.dtype)?);
    let mut total = Some(Run::Uniform(op.identity(dtype)));
    for_each_index(&extents, |index| {
        let (start, strides) = (offset(start, &steps, index), axes.omit(strides).collect());
        let term = Source { dtype, shape, elements: Elements::Strided { bytes, start, strides } };
        total = total.take().and_then(|total| {
            let mut next = allocate(dtype, shape)?;
            step(next.bytes_mut(), &[total, Run::of(&term)?, Run::Borrowed(&[])]);
            Some(Run::Owned(next))
        });
    });
    let Run::Owned(memory) = total? else { unreachable!("it has a term") };
    Some(memory)
}

/// An operand's elements, in row-major order.
enum Run<'a> {
    Uniform(Scalar),
    Borrowed(&'a [u8]),
    Owned(Memory),
}

/// A [`Run`] of `T`s.
enum Typed<'a, T> {
    Uniform(T),
    Each(&'a [T]),
}

impl<'a> Run<'a> {
    #[inline]
    fn of(source: &Source<'a>) -> Option<Run<'a>> {
        match source.elements {
            Elements::Uniform(value) => Some(Run::Uniform(value)),
            _ => source
                .as_row_major()
                .map(Run::Borrowed)
                .or_else(|| source.to_row_major().map(Run::Owned)),
        }
    }

    #[inline]
    fn typed<T: Pod>(&self) -> Typed<'_, T> {
        match self {
            Run::Uniform(value) => Typed::Uniform(pod_read_unaligned(
                &value.parts()[0].to_le_bytes()[..size_of::<T>()],
            )),
            Run::Borrowed(bytes) => Typed::Each(cast_slice(bytes)),
            Run::Owned(memory) => Typed::Each(cast_slice(memory.bytes())),
        }
    }
}

impl<T: Copy> Typed<'_, T> {
    #[inline]
    fn at(&self, position: usize) -> T {
        match self {
            Typed::Uniform(value) => *value,
            Typed::Each(values) => values[position],
        }
    }
}

/// Fills the result's bytes from as many of the runs as its operation takes.
type Loop = fn(&mut [u8], &[Run; 3]);

#[inline]
fn unary<T: Pod, U: Pod>(results: &mut [u8], [x, ..]: &[Run; 3], function: impl Fn(T) -> U) {
    let results: &mut [U] = cast_slice_mut(results);
    match x.typed() {
        Typed::Uniform(x) => results.fill(function(x)),
        Typed::Each(x) => results.iter_mut().zip(x).for_each(|(z, &x)| *z = function(x)),
    }
}

#[inline]
fn binary<T: Pod, U: Pod>(results: &mut [u8], [a, b, _]: &[Run; 3], function: impl Fn(T, T) -> U) {
    let results = cast_slice_mut::<u8, U>(results).iter_mut();
    match (a.typed(), b.typed()) {
        (Typed::Each(a), Typed::Each(b)) => {
            results.zip(a.iter().zip(b)).for_each(|(z, (&x, &y))| *z = function(x, y))
        }
        (Typed::Each(a), Typed::Uniform(y)) => {
            results.zip(a).for_each(|(z, &x)| *z = function(x, y))
        }
        (Typed::Uniform(x), Typed::Each(b)) => {
            results.zip(b).for_each(|(z, &y)| *z = function(x, y))
        }
        (Typed::Uniform(x), Typed::Uniform(y)) => results.for_each(|z| *z = function(x, y)),
    }
}

fn select<T: Pod>(results: &mut [u8], [condition, a, b]: &[Run; 3]) {
    let (condition, a, b) = (condition.typed::<u8>(), a.typed::<T>(), b.typed());
    for (at, z) in cast_slice_mut(results).iter_mut().enumerate() {
        *z = if condition.at(at) != 0 { a.at(at) } else { b.at(at) };
    }
}

/// The loop of a closure over one or two elements of a type.
macro_rules! each {
    ($T:ty, |$x:ident| $body:expr) => {
        |results, runs| unary(results, runs, |$x: $T| $body)
    };
    ($T:ty, |$a:ident, $b:ident| $body:expr) => {
        |results, runs| binary(results, runs, |$a: $T, $b: $T| $body)
    };
}

/// The loops of any real type. A bool is a byte that is 0 or 1, and Rust's casts saturate.
macro_rules! of_real {
    ($T:ty, $op:expr) => {
        match $op {
            Equal => each!($T, |a, b| u8::from(a == b)),
            NotEqual => each!($T, |a, b| u8::from(a != b)),
            Less => each!($T, |a, b| u8::from(a < b)),
            LessEqual => each!($T, |a, b| u8::from(a <= b)),
            Where => select::<$T>,
            Cast(DType::Int64) => each!($T, |x| x as i64),
            Cast(DType::Float32) => each!($T, |x| x as f32),
            Cast(DType::Float64) => each!($T, |x| x as f64),
            _ => return None,
        }
    };
}

macro_rules! of_float {
    ($T:ty, $op:expr) => {
        match $op {
            Add => each!($T, |a, b| a + b),
            Subtract => each!($T, |a, b| a - b),
            Multiply => each!($T, |a, b| a * b),
            Divide => each!($T, |a, b| a / b),
            Negative => each!($T, |x| -x),
            Abs => each!($T, |x| x.abs()),
            Sqrt => each!($T, |x| x.sqrt()),
            Maximum => each!($T, |a, b| if a > b || a.is_nan() { a } else { b }),
            Minimum => each!($T, |a, b| if a < b || a.is_nan() { a } else { b }),
            op => of_real!($T, op),
        }
    };
}

macro_rules! of_integer {
    ($T:ty, $op:expr) => {
        match $op {
            Add => each!($T, |a, b| a.wrapping_add(b)),
            Subtract => each!($T, |a, b| a.wrapping_sub(b)),
            Multiply => each!($T, |a, b| a.wrapping_mul(b)),
            Negative => each!($T, |x| x.wrapping_neg()),
            Maximum => each!($T, |a, b| a.max(b)),
            Minimum => each!($T, |a, b| a.min(b)),
            And => each!($T, |a, b| a & b),
            Or => each!($T, |a, b| a | b),
            Xor => each!($T, |a, b| a ^ b),
            op => of_real!($T, op),
        }
    };
}

/// The loop for `op` on operands of `dtype`.
#[inline]
fn find(op: Elementwise, dtype: DType) -> Option<Loop> {
    Some(match (dtype, op) {
        (DType::Float64, _) => of_float!(f64, op),
        (DType::Float32, _) => of_float!(f32, op),
        (DType::Int64, _) => of_integer!(i64, op),
        (DType::Int32, _) => of_integer!(i32, op),
        (DType::Bool, Invert) => each!(u8, |x| x ^ 1),
        (DType::Bool, Add) => return find(Or, DType::UInt8),
        (DType::UInt8 | DType::Bool, _) => of_integer!(u8, op),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use fusile_compiler::maths;

    /// NaN payloads aside, as everywhere.
    fn is_same(a: Scalar, b: Scalar) -> bool {
        a == b || a.dtype().is_float() && a.re().is_nan() && b.re().is_nan()
    }

    #[test]
    fn each_loop_has_the_bits_of_the_maths() {
        let floats = [0.0, -0.0, 1.0, -1.5, 0.1, 255.0, 3e9, -1e19, 1e-40, 5e-324, 1e300];
        let (odd, mut checked) = ([f64::NAN, f64::INFINITY, f64::NEG_INFINITY], 0);
        for dtype in DType::ALL {
            let integers = [i64::MAX, i64::MIN, (1 << 53) + 1].map(|x| Scalar::from_i64(dtype, x));
            let floats = floats.iter().chain(&odd).map(|&x| Scalar::from_f64(dtype, x));
            let values: Vec<Scalar> = floats.chain(integers).collect();
            for op in Elementwise::ALL.into_iter().chain(DType::ALL.map(Cast)) {
                let Some(run) = find(op, dtype).filter(|_| op.accepts(dtype)) else { continue };
                for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
                    let condition = Scalar::from_f64(DType::Bool, a.re());
                    let operands = if op == Where { [condition, a, b] } else { [a, b, b] };
                    let (result, want) =
                        (op.result(dtype), maths::evaluate(op, &operands[..op.arity()]));
                    for stored in 0..4 {
                        let run_of = |at: usize| match stored >> at.min(1) & 1 {
                            0 => Run::Uniform(operands[at]),
                            _ => Run::Owned(Source::scalar(operands[at]).to_row_major().unwrap()),
                        };
                        let mut memory = allocate(result, &[]).unwrap();
                        run(memory.bytes_mut(), &[0, 1, 2].map(run_of));
                        let got = Scalar::from_parts(
                            result,
                            [
                                fusile_ir::primitive::read(
                                    if result == DType::Bool { DType::UInt8 } else { result },
                                    memory.bytes(),
                                ),
                                0,
                            ],
                        );
                        assert!(
                            is_same(got, want),
                            "{op:?} of {a:?}, {b:?}: {got:?}, not {want:?}"
                        );
                    }
                }
                checked += 1;
            }
        }
        assert!(checked > 90, "only {checked} loops were found");
    }
}
