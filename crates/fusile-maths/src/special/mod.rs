//! SciPy's special functions. `docs/accuracy.md` has their measured errors.

pub mod bessel;
mod coefficients;
pub mod erf;
pub mod gamma;
pub mod logistic;
