//! Asking for recorded work to be done, or described.

use crate::{Array, EmittedKernel, Explanation, Result, Target};
use fusile_runtime::Lazy;
use fusile_runtime::trace::is_tracing;
use smallvec::SmallVec;
use std::borrow::Borrow;

fallible! {
    /// Computes `arrays` together, so that they share kernels, and returns when their devices have
    /// finished. Reading an array computes it anyway.
    ///
    /// ```
    /// use fusile::{Array, eval};
    ///
    /// let x = Array::linspace(0, 1, 1000);
    /// let (sine, cosine) = (x.sin(), x.cos());
    /// eval(&[&sine, &cosine]);
    /// ```
    fn eval / try_eval(arrays: &[impl Borrow<Array>]) -> () = evaluate(&bases(arrays));
    /// How [`eval`] would compute `arrays`: its kernels, and why each boundary between them is there.
    fn explain / try_explain(arrays: &[impl Borrow<Array>]) -> Explanation =
        fusile_runtime::explain(&bases(arrays)).map_err(Into::into);
    /// The kernels that [`eval`] would launch for `arrays` on a GPU of `target`, which need not be there.
    ///
    /// ```
    /// use fusile::{Array, DType, Target, emit};
    ///
    /// let x = Array::ones(1000, DType::Float32);
    /// let kernels = emit(&[x.sin().sum(..)], Target::Spirv);
    /// assert!(kernels.len() == 1 && kernels[0].spilled_bytes == 0);
    /// ```
    fn emit / try_emit(arrays: &[impl Borrow<Array>], target: Target) -> Vec<EmittedKernel> =
        fusile_runtime::emit(&bases(arrays), target).map_err(Into::into);
    /// Sets how many threads run a kernel, the caller's included. Results do not depend on it.
    fn set_num_threads / try_set_num_threads(count: usize) -> () =
        fusile_runtime::set_num_threads(count).map_err(Into::into);
    /// How many threads run a kernel. Until it is set, that is `FUSILE_NUM_THREADS`, or else as many
    /// as the process may use.
    fn num_threads / try_num_threads() -> usize = fusile_runtime::num_threads().map_err(Into::into);
}

fn bases(arrays: &[impl Borrow<Array>]) -> SmallVec<[&Lazy; 4]> {
    arrays.iter().map(|array| &array.borrow().base).collect()
}

fn evaluate(values: &[&Lazy]) -> Result<()> {
    // A traced function's values are computed when it is replayed.
    let is_known = |value: &&Lazy| !(value.is_traced() && is_tracing());
    let values: &SmallVec<[&Lazy; 4]> = &values.iter().copied().filter(is_known).collect();
    fusile_runtime::evaluate(values)?;
    Ok(fusile_runtime::wait_for(values)?)
}
