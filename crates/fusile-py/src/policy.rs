//! The policies that split loops, and the profiler.

use crate::error::Result;
use fusile::policy::{self, DefaultPolicy, FixedTaskSize, ReferencePolicy};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyTuple};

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
type Event = (String, u64, usize, u64, Option<f64>, f64, Option<String>, String, String);

/// The events, the seconds in each phase, why plans were made, the table and the trace.
type Findings = (Vec<Event>, Vec<(&'static str, f64)>, Vec<String>, String, String);

/// Records loops, from when it is made.
#[pyclass(name = "_Profiler", module = "fusile")]
struct Profiler(Option<fusile::Profiler>);

#[pymethods]
impl Profiler {
    #[new]
    fn new() -> Profiler {
        Profiler(Some(fusile::Profiler::start()))
    }

    fn finish(&mut self) -> Result<Findings> {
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
                x.lines.to_string(),
            )
        };
        Ok((
            profile.events().iter().map(event).collect(),
            profile.times().map(|(phase, time)| (phase, time.as_secs_f64())).collect(),
            profile.compilations().map(String::from).collect(),
            profile.to_string(),
            profile.chrome_trace(),
        ))
    }
}

/// Calls NumPy's `function`, which a profile counts as a fallback.
#[pyfunction]
fn _fall_back<'py>(
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
    visits_host: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let name = function.getattr_opt(pyo3::intern!(function.py(), "__name__"))?;
    let name = name.as_ref().and_then(|name| name.extract().ok()).unwrap_or("a function");
    fusile::internal::fall_back(name, visits_host, || function.call(arguments, Some(keywords)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(_fall_back, module)?)?;
    add_functions!(module, set_policy, calibrate);
    module.add_class::<Profiler>()
}
