//! Precompiled loops for the operations that the hardware has, and that Rust therefore computes to
//! the bit as a kernel does.

use super::allocate;
use super::source::{Source, Strided, offset, row_major_strides};
use crate::Memory;
use crate::node::Op;
use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use fusile_compiler::SHORT;
use fusile_ir::Elementwise::{self, *};
use fusile_ir::{AxisSet, DType, Reduction, Scalar, Shape, Strides};
use fusile_ir::{element_count, for_each_index};
use std::mem::MaybeUninit;

/// The result of `op` in row-major order, if there is a loop for it. It has axes and elements.
#[inline]
pub fn compute(op: &Op, dtype: DType, shape: &[usize], sources: &[Source]) -> Option<Memory> {
    match op {
        &Op::Elementwise(op) => {
            let run = find(op, sources.last()?.dtype)?;
            let mut runs = [const { Run::Borrowed(&[]) }; 3];
            for (run, source) in runs.iter_mut().zip(sources) {
                *run = Run::of(source)?;
            }
            run(element_count(shape), &runs)
        }
        &Op::Reduce(op, axes) => fold(op, axes, &sources[0], shape),
        &Op::Concat(axis) => {
            let (mut memory, mut start) = (allocate(dtype, shape)?, 0);
            let strides = row_major_strides(shape);
            for part in sources {
                part.write(part.shape, memory.bytes_mut(), start, &strides);
                start += part.shape[axis] as isize * strides[axis];
            }
            Some(memory)
        }
        Op::Update(view) => {
            let (start, strides) = view.strides_over(&row_major_strides(shape))?;
            let mut memory = sources[0].to_row_major()?;
            sources[1].write(view.shape(), memory.bytes_mut(), start, &strides);
            Some(memory)
        }
        _ => None,
    }
}

/// A fold so short that a kernel takes its terms in order. Each term is a whole slice of `source`.
fn fold(op: Reduction, axes: AxisSet, source: &Source, shape: &[usize]) -> Option<Memory> {
    let Strided { bytes, start, ref strides } = source.strided()?;
    let (extents, steps): (Shape, Strides) =
        axes.iter().map(|axis| (source.shape[axis], strides[axis])).unzip();
    if op.has_compound_state() || element_count(&extents) > SHORT as usize {
        return None;
    }
    let (dtype, step) = (source.dtype, find(op.step(), source.dtype)?);
    let mut total = Some(Run::Uniform(op.identity(dtype)));
    for_each_index(&extents, |index| {
        let (start, strides) = (offset(start, &steps, index), axes.omit(strides).collect());
        let term = Run::strided(&Strided { bytes, start, strides }, dtype, shape);
        let runs = total.take().zip(term).map(|(total, term)| [total, term, Run::Borrowed(&[])]);
        total = runs.and_then(|runs| step(element_count(shape), &runs)).map(Run::Owned);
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
        (source.uniform().map(Run::Uniform))
            .or_else(|| source.whole().map(Run::Borrowed))
            .or_else(|| Run::strided(&source.strided()?, source.dtype, source.shape))
    }

    fn strided(source: &Strided<'a>, dtype: DType, shape: &[usize]) -> Option<Run<'a>> {
        (source.as_row_major(dtype, shape).map(Run::Borrowed))
            .or_else(|| source.to_row_major(dtype, shape).map(Run::Owned))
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

/// Computes so many elements from as many of the runs as its operation takes, if there is memory.
type Loop = fn(usize, &[Run; 3]) -> Option<Memory>;

/// A buffer of the `elements`.
#[inline(always)]
fn collect<T: Pod>(elements: impl ExactSizeIterator<Item = T>) -> Option<Memory> {
    let len = elements.len();
    // SAFETY: the buffer is new and aligned for any dtype, and an iterator over slices and ranges
    // yields as many elements as it says, so every one is written.
    unsafe {
        let memory = Memory::uninitialised(len * size_of::<T>()).ok()?;
        let slots =
            std::slice::from_raw_parts_mut(memory.raw().cast::<MaybeUninit<T>>().as_ptr(), len);
        slots.iter_mut().zip(elements).for_each(|(slot, element)| _ = slot.write(element));
        Some(memory)
    }
}

#[inline]
fn unary<T: Pod, U: Pod>(
    len: usize,
    [x, ..]: &[Run; 3],
    function: impl Fn(T) -> U,
) -> Option<Memory> {
    match x.typed() {
        Typed::Uniform(x) => collect((0..len).map(|_| function(x))),
        Typed::Each(x) => collect(x[..len].iter().map(|&x| function(x))),
    }
}

#[inline]
fn binary<T: Pod, U: Pod>(
    len: usize,
    [a, b, _]: &[Run; 3],
    function: impl Fn(T, T) -> U,
) -> Option<Memory> {
    match (a.typed(), b.typed()) {
        (Typed::Each(a), Typed::Each(b)) => {
            collect(a[..len].iter().zip(&b[..len]).map(|(&x, &y)| function(x, y)))
        }
        (Typed::Each(a), Typed::Uniform(y)) => collect(a[..len].iter().map(|&x| function(x, y))),
        (Typed::Uniform(x), Typed::Each(b)) => collect(b[..len].iter().map(|&y| function(x, y))),
        (Typed::Uniform(x), Typed::Uniform(y)) => collect((0..len).map(|_| function(x, y))),
    }
}

fn select<T: Pod>(len: usize, [condition, a, b]: &[Run; 3]) -> Option<Memory> {
    let (condition, a, b) = (condition.typed::<u8>(), a.typed::<T>(), b.typed());
    collect((0..len).map(|at| if condition.at(at) != 0 { a.at(at) } else { b.at(at) }))
}

/// The loop of a closure over one or two elements of a type.
macro_rules! each {
    ($T:ty, |$x:ident| $body:expr) => {
        |len, runs| unary(len, runs, |$x: $T| $body)
    };
    ($T:ty, |$a:ident, $b:ident| $body:expr) => {
        |len, runs| binary(len, runs, |$a: $T, $b: $T| $body)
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
                        let memory = run(1, &[0, 1, 2].map(run_of)).unwrap();
                        assert!(result != DType::Bool || memory.bytes()[0] <= 1);
                        let got = Scalar::read(result, memory.bytes());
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
