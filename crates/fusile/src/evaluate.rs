//! Asking for recorded work to be done, or described.

use crate::{Array, Device, Explanation, Result};
use fusile_runtime::Lazy;
use smallvec::SmallVec;
use std::borrow::Borrow;
use std::sync::OnceLock;

fallible! {
    /// Computes `arrays` together, so that they share kernels. Reading an array computes it anyway.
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
        default_device().and_then(|_| Ok(fusile_runtime::explain(&bases(arrays))?));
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
    default_device()?;
    Ok(fusile_runtime::evaluate(values)?)
}

static DEFAULT_DEVICE: OnceLock<Result<Device>> = OnceLock::new();

/// The device that `FUSILE_DEVICE` names. While that cannot be used, nothing can be read.
pub fn default_device() -> Result<Device> {
    DEFAULT_DEVICE.get_or_init(|| Ok(Device::from_environment()?)).clone()
}

/// Overrides `FUSILE_DEVICE`, which is possible only before anything is read.
pub fn set_default_device(device: Device) -> Result<()> {
    if *DEFAULT_DEVICE.get_or_init(|| Ok(device)) != Ok(device) {
        fail!(Device, "cannot make '{device}' the default device once arrays have been read");
    }
    Ok(())
}
