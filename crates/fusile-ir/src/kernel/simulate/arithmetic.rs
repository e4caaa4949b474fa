//! Computes a primitive in many threads at once.

use super::threads::Row;
use super::{Hardware, Misstep};
use crate::DType;
use crate::primitive::{self, Binary, Comparison, Unary, is_computable_float, sign_extend};

/// Runs a copy of `$body` in which `$name` is a constant, if it is one of these variants. The
/// primitives' own dispatch then folds away, and leaves a tight loop.
macro_rules! specialise {
    ($name:ident: $ty:ident [$($variant:ident)*] $body:expr) => {
        match $name {
            $($ty::$variant => {
                let $name = $ty::$variant;
                $body
            })*
            #[allow(unreachable_patterns)]
            _ => $body,
        }
    };
}

/// Sets `$work`'s result in each thread, with each `$operand` standing for its bits there.
macro_rules! each_thread {
    ($work:ident, |$($operand:ident),*| $bits:expr) => {
        for &thread in $work.threads {
            $(let $operand = $operand[thread as usize].get();)*
            $work.result[thread as usize].set($bits);
        }
    };
}

/// The row to fill, and the threads that do it.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub threads: &'a [u8],
    pub result: &'a Row,
}

impl Work<'_> {
    pub fn fill(self, bits: u64) {
        self.threads.iter().for_each(|&thread| self.result[thread as usize].set(bits))
    }

    pub fn copy(self, a: &Row) {
        each_thread!(self, |a| a)
    }

    pub fn select(self, [condition, a, b]: [&Row; 3]) {
        each_thread!(self, |condition, a, b| if condition != 0 { a } else { b })
    }

    pub fn unary(self, op: Unary, dtype: DType, a: &Row, hardware: &Hardware) {
        specialise!(dtype: DType [Float32 Float64] each_thread!(self, |a| op.apply(dtype, a)));
        if op == Unary::Sqrt && !hardware.rounds_quotients {
            self.misround(dtype);
        }
    }

    pub fn binary(
        self,
        op: Binary,
        dtype: DType,
        [a, b]: [&Row; 2],
        hardware: &Hardware,
    ) -> Result<(), Misstep> {
        if matches!(op, Binary::Div | Binary::Rem) && dtype.is_integer() {
            self.check_division(dtype, [a, b])?;
        }
        specialise!(dtype: DType [Bool Int32 Int64 UInt32 UInt64 Float32 Float64]
            specialise!(op: Binary [Add Sub Mul Div Rem Min Max And Or Xor Shl Shr]
                each_thread!(self, |a, b| op.apply(dtype, a, b))));
        if op == Binary::Div && is_computable_float(dtype) && !hardware.rounds_quotients {
            self.misround(dtype);
        }
        Ok(())
    }

    fn check_division(self, dtype: DType, [a, b]: [&Row; 2]) -> Result<(), Misstep> {
        let (lowest, minus_one) = (1 << (dtype.bits() - 1), primitive::truncate(dtype, u64::MAX));
        for &thread in self.threads {
            let problem = match (a[thread as usize].get(), b[thread as usize].get()) {
                (_, 0) => "division by zero",
                pair if pair == (lowest, minus_one) && dtype.is_signed() => "division overflows",
                _ => continue,
            };
            return Err(Misstep { thread, problem: problem.into() });
        }
        Ok(())
    }

    pub fn compare(self, op: Comparison, dtype: DType, [a, b]: [&Row; 2]) {
        specialise!(dtype: DType [Int32 Int64 UInt32 UInt64 Float32 Float64]
            specialise!(op: Comparison [Eq Ne Lt Le]
                each_thread!(self, |a, b| op.apply(dtype, a, b).into())))
    }

    pub fn fma(self, dtype: DType, [a, b, c]: [&Row; 3], hardware: &Hardware) {
        let fuses = hardware.fuses[usize::from(dtype == DType::Float64)];
        specialise!(dtype: DType [Float32 Float64] each_thread!(self, |a, b, c| match fuses {
            true => primitive::fma(dtype, a, b, c),
            false => Binary::Add.apply(dtype, Binary::Mul.apply(dtype, a, b), c),
        }))
    }

    pub fn convert(self, from: DType, to: DType, a: &Row) {
        if !from.is_float() && to.is_integer() {
            let (extends, mask) = (from.is_signed(), primitive::truncate(to, u64::MAX));
            return each_thread!(self, |a| mask
                & if extends { sign_extend(from, a) as u64 } else { a });
        }
        specialise!(from: DType [Int32 Int64 Float32 Float64]
            specialise!(to: DType [Float32 Float64]
                each_thread!(self, |a| primitive::convert(from, to, a))))
    }

    pub fn look_up(self, table: &[u64], indices: &Row) -> Result<(), Misstep> {
        for &thread in self.threads {
            let index = indices[thread as usize].get();
            let Some(&entry) = table.get(index as usize) else {
                let problem = format!("out of bounds: entry {} of {}", index as i64, table.len());
                return Err(Misstep { thread, problem });
            };
            self.result[thread as usize].set(entry);
        }
        Ok(())
    }

    /// Moves two thirds of the normal results to a normal neighbour.
    fn misround(self, dtype: DType) {
        let is_normal = |bits| match dtype {
            DType::Float32 => f32::from_bits(bits as u32).is_normal(),
            _ => f64::from_bits(bits).is_normal(),
        };
        let exact = self.result;
        each_thread!(self, |exact| {
            let near = exact.wrapping_add(exact % 3).wrapping_sub(1);
            if is_normal(exact) && is_normal(near) { near } else { exact }
        })
    }
}
