//! The policies that split loops, and the profiler.

use crate::error::Result;
use fusile::policy::{self, DefaultPolicy, FixedTaskSize, ReferencePolicy};
use pyo3::prelude::*;
use pyo3::types::PyBool;

/// Chooses how loops are split among threads: by `"default"`, by `"reference"`, or into tasks of a
/// fixed number of iterations. Results do not depend on it.
#[pyfunction]
#[pyo3(signature = (policy, /))]
fn set_policy(policy: &Bound<PyAny>) -> Result<()> {
    let size =
        policy.extract::<u64>().ok().filter(|&size| size > 0 && !policy.is_instance_of::<PyBool>());
    match (policy.extract::<&str>().ok(), size) {
        (Some("default"), _) => policy::set_policy(DefaultPolicy),
        (Some("reference"), _) => policy::set_policy(ReferencePolicy),
        (_, Some(size)) => policy::set_policy(FixedTaskSize(size)),
        _ => raise!(
            PyValueError,
            "set_policy: takes 'default', 'reference' or a positive task size, not {policy:?}"
        ),
    }
    Ok(())
}

/// Measures this machine now, rather than when the process is next idle, and keeps the result for
/// later processes. Returns whether it could.
#[pyfunction]
fn calibrate() -> bool {
    fusile::internal::embedding::unlocked(policy::calibrate)
}

/// The fields of `fusile.ProfileEvent`.
type Event = (String, u64, usize, u64, Option<f64>, f64, Option<String>, String);

/// Records loops, from when it is made.
#[pyclass(name = "_Profiler", module = "fusile")]
struct Profiler(Option<fusile::Profiler>);

#[pymethods]
impl Profiler {
    #[new]
    fn new() -> Profiler {
        Profiler(Some(fusile::Profiler::start()))
    }

    /// The events, the table and the trace.
    fn finish(&mut self) -> Result<(Vec<Event>, String, String)> {
        let Some(profiler) = self.0.take() else { raise!(PyValueError, "the profile is finished") };
        let profile = profiler.finish();
        let event = |x: &fusile::ProfileEvent| {
            (
                x.name.to_string(),
                x.iterations,
                x.workers,
                x.tasks,
                x.predicted.map(|predicted| predicted.nanoseconds / 1e9),
                x.measured.as_secs_f64(),
                x.predicted.map(|predicted| predicted.bound.to_string()),
                x.device.to_string(),
            )
        };
        Ok((
            profile.events().iter().map(event).collect(),
            profile.to_string(),
            profile.chrome_trace(),
        ))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, set_policy, calibrate);
    module.add_class::<Profiler>()
}
