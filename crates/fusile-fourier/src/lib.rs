//! The planners of `rustfft`, `realfft` and `rustdct`, for `f32` and `f64`.
//!
//! They are generic, and take as long to compile as all of Fusile's runtime. In a crate of their own
//! they are compiled once, and beside the compiler rather than after it.

#![forbid(unsafe_code)]

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustdct::{DctNum, DctPlanner, TransformType2And3};
use rustfft::{Fft, FftPlanner};
use std::sync::Arc;

/// A transform of one length.
pub enum Plan<T> {
    /// Of complex numbers, in one direction.
    Complex(Arc<dyn Fft<T>>),
    /// From real numbers to half their spectrum.
    FromReal(Arc<dyn RealToComplex<T>>),
    /// From that back to them.
    ToReal(Arc<dyn ComplexToReal<T>>),
    /// The cosine transforms of types 2 and 3.
    Cosine(Arc<dyn TransformType2And3<T>>),
}

/// A type whose transforms can be planned.
pub trait Real: DctNum {
    /// Of complex numbers.
    fn plan_complex(len: usize, is_inverse: bool) -> Plan<Self>;
    /// From or to real numbers.
    fn plan_real(len: usize, is_inverse: bool) -> Plan<Self>;
    /// Cosine transforms.
    fn plan_cosine(len: usize) -> Plan<Self>;
}

macro_rules! reals {
    ($($type:ty)*) => {$(
        impl Real for $type {
            fn plan_complex(len: usize, is_inverse: bool) -> Plan<Self> {
                let mut planner = FftPlanner::new();
                Plan::Complex(match is_inverse {
                    true => planner.plan_fft_inverse(len),
                    false => planner.plan_fft_forward(len),
                })
            }

            fn plan_real(len: usize, is_inverse: bool) -> Plan<Self> {
                match is_inverse {
                    true => Plan::ToReal(RealFftPlanner::new().plan_fft_inverse(len)),
                    false => Plan::FromReal(RealFftPlanner::new().plan_fft_forward(len)),
                }
            }

            fn plan_cosine(len: usize) -> Plan<Self> {
                Plan::Cosine(DctPlanner::new().plan_dct2(len))
            }
        }
    )*};
}
reals!(f32 f64);
