//! NumPy's arrays for Rust, with a compiler behind them.
//!
//! An operation on an [`Array`] only records what to do. When values are needed, Fusile fuses what
//! was recorded into a few kernels, compiles them and runs them on every core. The results are the
//! ones that eager NumPy 2 gives.
//!
//! ```
//! use fusile::{Array, array, keepdims, s};
//!
//! let mut x = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
//! x.slice_mut(s![.., 0]).fill(0);
//!
//! let e = (&x - x.max(keepdims(1))).exp();
//! let softmax = &e / e.sum(keepdims(1));
//! assert!((softmax.sum(..).item::<f64>() - 2.0).abs() < 1e-12);
//! ```
//!
//! # Errors
//!
//! A mistake in shapes or dtypes panics at the line that made it. Each function that can fail has a
//! `try_` twin that returns the [`Error`] instead.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod arguments;
mod arrange;
mod array;
mod calculus;
mod close;
mod convert;
mod create;
mod derivative;
mod device;
mod elementwise;
mod evaluate;
mod export;
pub mod fft;
mod indexing;
#[doc(hidden)]
pub mod internal;
mod join;
pub mod kernel;
pub mod linalg;
#[cfg(feature = "ndarray")]
mod ndarray;
mod npy;
mod operand;
mod pad;
pub mod policy;
mod polynomial;
mod print;
mod product;
mod progression;
pub mod random;
pub mod ranks;
mod reduce;
mod samples;
mod scan;
mod shape;
mod sorting;
mod statistics;
mod taper;
mod transform;
mod view;

pub use arguments::{Axes, Integers, keepdims};
pub use arrange::{meshgrid, try_meshgrid};
pub use array::{Array, Version};
pub use convert::{Element, Nested};
pub use derivative::{
    Pullback, checkpoint, custom_vjp, grad, hessian, jacobian, jvp, stop_gradient, value_and_grad,
    vjp,
};
pub use derivative::{
    try_custom_vjp, try_grad, try_hessian, try_jacobian, try_jvp, try_value_and_grad, try_vjp,
};
pub use elementwise::{try_where, where_};
pub use error::{Error, ErrorKind, Result};
pub use evaluate::{emit, eval, explain, num_threads, set_num_threads};
pub use evaluate::{try_emit, try_eval, try_explain, try_num_threads, try_set_num_threads};
pub use fusile_ir::{DType, Kind};
pub use fusile_runtime::{
    Device, DeviceReport, EmittedKernel, Explanation, Finding, Stats, Target, devices, stats,
};
pub use fusile_runtime::{Profile, ProfileEvent, Profiler};
pub use half::{bf16, f16};
pub use indexing::flat::{ravel_multi_index, try_ravel_multi_index};
pub use indexing::{Histogram, Selection, Subscript, histogram2d, try_histogram2d};
pub use join::{concat, stack, try_concat, try_stack};
pub use npy::{Compression, Npz};
pub use num_complex::Complex;
pub use operand::{IntoOperand, Number};
pub use pad::Padding;
pub use product::{einsum, try_einsum};
pub use reduce::Across;
pub use samples::Overlap;
pub use scan::Along;
pub use sorting::{Side, SortOrder, Unique, descending, sort_by_key, try_sort_by_key};
pub use sorting::{lexsort, try_lexsort};
pub use taper::Taper;
pub use transform::{Jit, Library, Variable, control, jit, try_vmap, vmap};
pub use view::{Index, SliceRange, ViewMut};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct Kernels;
