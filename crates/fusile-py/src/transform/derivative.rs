//! Derivatives, for functions of flat lists of arrays.

use super::control::{values, wrapped};
use crate::array::traced_view::Scope;
use crate::array::{Array, Object, Shared, Slot, Value};
use crate::error::{Error, Result};
use crate::fields::callback::{attached, raised_or};
use crate::import::ArrayLike;
use fusile::internal::trace::{self, Rule};
use fusile::internal::{self, Lazy, Reverse, Traced, View};
use pyo3::prelude::*;
use std::sync::Arc;

type Any<'py> = Bound<'py, PyAny>;

/// A function that has been traced at a point. Whatever it left in arrays is put there with its results.
#[pyclass(frozen, name = "_Derivation", module = "fusile._core")]
struct Derivation {
    traced: Traced,
    /// One for each of its last results.
    slots: Vec<Shared<Slot>>,
}

#[pymethods]
impl Derivation {
    /// Traces `function`, which may write to `arrays`. It returns its outputs, and all the arrays that it leaves.
    #[new]
    fn new(function: Any, primals: Vec<ArrayLike>, arrays: Vec<Object>) -> Result<Derivation> {
        let (py, mut slots, mut kept) = (function.py(), Vec::<Shared<Slot>>::new(), Vec::new());
        let primals = values(primals)?;
        for array in &arrays {
            let (slot, value) = (&array.get().form()?.slot, array.get().base());
            value.isolate()?;
            kept.push((slot, value.version(), slot.set_aside(value)));
        }
        let traced = Traced::at::<Error>(primals, |parameters| {
            let _scope = Scope::begin();
            let (outputs, left): (_, Vec<Object>) =
                function.call1((wrapped(py, parameters)?,))?.extract()?;
            let mut changed: Vec<_> =
                kept.iter().filter(|x| x.0.read().version() != x.1).map(|x| x.0).collect();
            for array in &left {
                changed
                    .extend(Some(&array.get().form()?.slot).filter(|slot| slot.read().is_traced()));
            }
            changed.sort_by_key(|&slot| std::ptr::from_ref::<Slot>(slot));
            changed.dedup_by(|one, other| one == other);
            slots.extend(changed.into_iter().cloned());
            Ok([values(outputs)?, slots.iter().map(|slot| slot.read()).collect()])
        });
        kept.into_iter().rev().for_each(|(slot, _, contents)| slot.put_back(contents));
        Ok(Derivation { traced: traced?, slots })
    }

    /// Its outputs.
    fn outputs<'py>(&self, py: Python<'py>) -> Result<Vec<Value<'py>>> {
        self.settle(py, self.traced.results().map_err(raised_or)?)
    }

    /// Its outputs, and their tangents.
    fn push<'py>(&self, py: Python<'py>, tangents: Vec<ArrayLike>) -> Result<[Vec<Value<'py>>; 2]> {
        let (results, tangents) = self.traced.push(&values(tangents)?).map_err(raised_or)?;
        Ok([self.settle(py, results)?, wrapped(py, tangents)?])
    }

    /// Those tangents alone, with nothing written.
    fn tangents<'py>(&self, py: Python<'py>, tangents: Vec<ArrayLike>) -> Result<Vec<Value<'py>>> {
        wrapped(py, self.traced.tangents(&values(tangents)?).map_err(raised_or)?)
    }

    /// Its outputs, and the way back from them.
    fn reverse<'py>(&self, py: Python<'py>) -> Result<(Vec<Value<'py>>, Pullback)> {
        let (results, reverse) = self.traced.reverse().map_err(raised_or)?;
        Ok((self.settle(py, results)?, Pullback(Some(reverse))))
    }
}

impl Derivation {
    /// Fills its slots, and leaves the other `results`.
    fn settle<'py>(&self, py: Python<'py>, mut results: Vec<Lazy>) -> Result<Vec<Value<'py>>> {
        for (slot, value) in
            self.slots.iter().zip(results.split_off(results.len() - self.slots.len()))
        {
            slot.change(usize::MAX, |base| {
                base.assign(&View::whole(value.shape()), &value);
                Ok(())
            })?;
        }
        wrapped(py, results)
    }
}

#[pyclass(name = "_Pullback", module = "fusile._core")]
struct Pullback(Option<Reverse>);

#[pymethods]
impl Pullback {
    /// The cotangents of the primals. On its last call, it lets go of each stored value as it passes that.
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        cotangents: Vec<ArrayLike>,
        is_last: bool,
    ) -> Result<Vec<Value<'py>>> {
        let reverse = if is_last { slf.borrow_mut().0.take() } else { slf.borrow().0.clone() };
        let pulled = reverse.expect("it has calls left").pull(&values(cotangents)?);
        wrapped(slf.py(), pulled.map_err(raised_or)?)
    }
}

/// The outputs of a function with its own rule, unless no derivative is being taken of `inputs`. It is `forward` that
/// gives them, with its residuals and that rule.
#[pyfunction]
fn _with_rule<'py>(forward: Any<'py>, inputs: Vec<ArrayLike>) -> Result<Option<Vec<Value<'py>>>> {
    let py = forward.py();
    let forward = |inputs| {
        let (outputs, residuals, rule): (_, _, Py<PyAny>) =
            forward.call1((wrapped(py, inputs)?,))?.extract()?;
        let rule: Rule = Arc::new(move |all| {
            attached(|py| values(rule.bind(py).call1((wrapped(py, all)?,))?.extract()?))
                .map_err(|error| trace::Error::Trace(error.to_string()))
        });
        Ok::<_, Error>((values(outputs)?, values(residuals)?, rule))
    };
    internal::with_rule(&values(inputs)?, forward).map(|outputs| wrapped(py, outputs?)).transpose()
}

#[pyfunction]
fn _stop_gradient<'py>(py: Python<'py>, x: ArrayLike) -> Result<Value<'py>> {
    Array::plain_result(fusile::stop_gradient(&x.isolated()?)).wrap(py)
}

#[pyfunction]
fn _checkpoint(work: Any) -> PyResult<Value> {
    fusile::checkpoint(|| work.call0())
}

/// A number that changes when the base of `x` is written to.
#[pyfunction]
fn _version(x: Object) -> u64 {
    x.get().base().version()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _with_rule, _stop_gradient, _checkpoint, _version);
    module.add_class::<Derivation>()?;
    module.add_class::<Pullback>()
}
