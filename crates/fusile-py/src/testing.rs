//! The runtime's switches for Fusile's own tests, behind `fusile._testing`.

use crate::error::Result;
use fusile::internal::testing::{self, Config, Fence, Immediate, Tier};
use pyo3::prelude::*;
use pyo3::types::PyDict;

const IMMEDIATE: [(&str, Immediate); 3] =
    [("never", Immediate::Never), ("small", Immediate::Small), ("always", Immediate::Always)];
const FENCES: [(Option<&str>, Option<Fence>); 3] =
    [(None, None), (Some("before"), Some(Fence::Before)), (Some("after"), Some(Fence::After))];
const CPUS: [&str; 4] = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"];

type Name = &'static str;

/// The options, in the order of [`set_options`]' parameters.
type Named = (Name, bool, Option<Name>, bool, Option<Name>, Option<Name>);

/// Replaces this thread's configuration, and returns the old ones.
#[pyfunction(name = "_set_options")]
fn set_options(
    immediate: &str,
    interpret: bool,
    cpu: Option<&str>,
    miniature: bool,
    fence: Option<&str>,
    tier: Option<&str>,
) -> Result<Named> {
    let Some((_, immediate)) = IMMEDIATE.into_iter().find(|mode| mode.0 == immediate) else {
        raise!(PyValueError, "immediate must be never, small or always, not '{immediate}'");
    };
    let known = CPUS.into_iter().find(|&known| Some(known) == cpu);
    if known != cpu {
        raise!(PyValueError, "cpu must be one of {CPUS:?}");
    }
    let Some((_, fence)) = FENCES.into_iter().find(|side| side.0 == fence) else {
        raise!(PyValueError, "fence must be before, after or None");
    };
    let named = Tier::NAMED.into_iter().find(|known| Some(known.0) == tier);
    if named.is_some() != tier.is_some() {
        raise!(PyValueError, "tier must be auto, compiled, interpreted, random or None");
    }
    let tier = named.map(|named| named.1);
    let old =
        testing::configure(Config { immediate, tier, interpret, cpu: known, miniature, fence });
    let mode = IMMEDIATE.into_iter().find(|mode| mode.1 == old.immediate).expect("each has a name");
    let side = FENCES.into_iter().find(|side| side.1 == old.fence).expect("each has a name");
    let tier = Tier::NAMED.into_iter().find(|known| Some(known.1) == old.tier).map(|known| known.0);
    Ok((mode.0, old.interpret, old.cpu, old.miniature, side.0, tier))
}

/// This thread's share of `stats()`.
#[pyfunction(name = "_thread_stats")]
fn thread_stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    crate::evaluate::to_dict(py, testing::thread_stats())
}

/// Waits until nothing is being compiled in the background.
#[pyfunction(name = "_wait_for_compiler")]
fn wait_for_compiler(py: Python<'_>) {
    py.detach(testing::wait_for_compiler);
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, set_options, thread_stats, wait_for_compiler);
    Ok(())
}
