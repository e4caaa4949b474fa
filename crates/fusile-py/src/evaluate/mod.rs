//! Evaluation and its settings. Other Python threads run while kernels compile and run.

mod interpreter;
mod lines;
mod protocol;

pub use interpreter::interruption;

use crate::array::{Array, Object, lock};
use crate::error::Result;
use fusile::internal::{self, Lens, embedding::unlocked};
use fusile::{DeviceReport, EmittedKernel, Stats};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use smallvec::SmallVec;
use std::borrow::Cow;

/// Computes the arrays together, and returns when they are done.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn eval(arrays: &Bound<PyTuple>) -> Result<()> {
    let arrays = protocol::arrays_in(arrays)?;
    let mut values = SmallVec::<[fusile::Array; 2]>::new();
    for array in &arrays {
        values.push(array.get().formed()?.value());
    }
    fusile::try_eval(&values)?;
    for (array, value) in arrays.iter().zip(values) {
        if !array.get().lens.is_whole() {
            array.get().gather(value)?;
        }
    }
    Ok(())
}

impl Array {
    /// Finishes a view that no strides describe, such as an adjoint, so that exporting it is free.
    fn gather(&self, value: fusile::Array) -> Result<()> {
        if internal::is_on_host(&value)
            && !self.slot.enter().is_shared()
            && internal::in_place(&value)?.is_none()
            && !self.is_gathered()
        {
            let copy = value.copy();
            fusile::try_eval(&[&copy])?;
            let (base, elements) = (internal::disassemble(value).0, internal::disassemble(copy).0);
            *lock(&self.gathered) = Some((base.version(), elements));
        }
        Ok(())
    }

    fn is_gathered(&self) -> bool {
        let mut gathered = lock(&self.gathered);
        gathered.take_if(|(version, _)| *version != self.base().version());
        gathered.is_some()
    }

    /// Its elements as they are now, in the form that is cheapest to export.
    pub fn exportable(&self) -> Result<fusile::Array> {
        Ok(match self.formed()?.is_gathered().then(|| lock(&self.gathered).clone()).flatten() {
            Some((_, elements)) => internal::assemble(elements.clone(), Lens::whole(&elements)),
            None => self.value(),
        })
    }
}

/// The plan's text, how many kernels it has, and the text with the kernels' code.
#[pyfunction(name = "_explain")]
fn explain(arrays: &Bound<PyTuple>) -> Result<(String, usize, String)> {
    let arrays = protocol::arrays_in(arrays)?;
    let value = |array: &Object| Ok(array.get().formed()?.value());
    let values: Vec<_> = arrays.iter().map(value).collect::<Result<_>>()?;
    let plan = unlocked(|| fusile::try_explain(&values))?;
    Ok((plan.to_string(), plan.kernels(), format!("{plan:#}")))
}

/// The fields of one of `fusile.emit`'s kernels.
type Emitted = (String, Cow<'static, [u8]>, usize, usize, Vec<String>, usize, u64, usize);

#[pyfunction(name = "_emit")]
fn emit(array: Object, target: &str) -> Result<Vec<Emitted>> {
    array.get().form()?;
    let (value, target) =
        (array.get().value().copy(), internal::target_named(target).map_err(fusile::Error::from)?);
    let fields = |x: EmittedKernel| {
        (
            x.name,
            x.code.into(),
            x.argument_bytes,
            x.spilled_bytes,
            x.arguments,
            x.threads,
            x.workgroups,
            x.dynamic_shared_bytes,
        )
    };
    Ok(unlocked(|| fusile::try_emit(&[value], target))?.into_iter().map(fields).collect())
}

/// Each device's name, whether it can be used, and what it is or why it cannot.
#[pyfunction(name = "_devices")]
fn devices() -> Vec<(String, bool, String)> {
    let fields = |x: DeviceReport| {
        (x.device.to_string(), x.status.is_ok(), x.status.unwrap_or_else(|error| error.to_string()))
    };
    unlocked(fusile::devices).into_iter().map(fields).collect()
}

/// The name of each known-answer test of `device`, and what went wrong in it.
#[pyfunction(name = "_check")]
fn check(device: &str) -> Result<Vec<(String, Option<String>)>> {
    let device = crate::arguments::device(Some(device))?;
    let check =
        || fusile::devices().iter().find(|x| Some(x.device) == device).map(DeviceReport::check);
    let findings = unlocked(check).transpose().map_err(fusile::Error::from)?;
    Ok(findings.into_iter().flatten().map(|x| (x.name, x.fault)).collect())
}

pub fn to_dict(py: Python<'_>, stats: Stats) -> PyResult<Bound<'_, PyDict>> {
    stats.entries().into_py_dict(py)
}

/// Running totals of the work done, among them `compiles` and `launches`.
#[pyfunction]
fn stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    to_dict(py, fusile::stats())
}

/// Sets how many threads run a kernel, the caller's included. Results do not depend on it.
#[pyfunction]
#[pyo3(signature = (n, /))]
fn set_num_threads(n: isize) -> Result<()> {
    let Ok(count) = n.try_into() else {
        raise!(PyValueError, "set_num_threads: needs at least one thread, not {n}");
    };
    Ok(fusile::try_set_num_threads(count)?)
}

/// How many threads run a kernel, the caller's included.
#[pyfunction]
fn get_num_threads() -> Result<usize> {
    Ok(fusile::try_num_threads()?)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    interpreter::install(module.py())?;
    // It has no form in NumPy to go on to, and a small step should not pay for one.
    module.add_function(wrap_pyfunction!(eval, module)?)?;
    add_functions!(module, explain, emit, devices, check, stats, set_num_threads, get_num_threads);
    Ok(())
}
