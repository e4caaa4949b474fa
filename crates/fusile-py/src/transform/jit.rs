//! Makes a trace for `jit`, and replays one with no Python run.

use super::guards::{Found, Probe, first_failure};
use super::inputs::{Input, Inputs, Origin, Signature, require_apart};
use crate::array::traced_view::Scope;
use crate::array::{Access, Array, Contents, Object, Shared, Slot, Value, Writing};
use crate::error::{Result, TraceError};
use crate::errstate::is_quiet;
use crate::import::is_private;
use crate::number::scalar;
use fusile::Device;
use fusile::internal::trace::{Replay, Trace, is_tracing};
use fusile::internal::{self, AxisOrder, Lazy, Lens};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyTuple};
use smallvec::SmallVec;

type Any<'py> = Bound<'py, PyAny>;

/// The probe that finds the function, after those of the arguments and the keywords.
const FUNCTION: usize = 2;

/// An array that a replay gives.
struct Output {
    /// The number of its slot, among those of the inputs and then the new ones.
    slot: usize,
    lens: Lens,
    access: Access,
    /// Whose array or number it becomes.
    origin: Origin,
}

/// One trace of a function, with all that it assumes.
#[pyclass(frozen, name = "_Traced", module = "fusile._core")]
pub struct Traced {
    probes: Vec<Probe>,
    signature: Signature,
    pub replay: Replay,
    /// How NumPy would lay out each new slot.
    orders: Vec<AxisOrder>,
    outputs: Vec<Output>,
    /// Given the outputs and what the probes found, it stores what the function stored and returns its result. There
    /// is none if that is just the only output.
    finish: Option<Py<PyAny>>,
}

/// What a call has, once its guards have passed.
struct Call<'a, 'py> {
    found: &'a Found<'py>,
    slots: &'a [&'a Shared<Slot>],
    values: SmallVec<[Lazy; 8]>,
}

impl Traced {
    /// What `then` makes of a call, or else the number of the first probe that does not pass.
    #[inline]
    fn admit<'py, T>(
        &self,
        given: [&Any<'py>; 2],
        then: impl FnOnce(Call<'_, 'py>) -> Result<T>,
    ) -> Result<std::result::Result<T, usize>> {
        let (mut found, mut places) = (Found::new(), SmallVec::new());
        if let Some(probe) = first_failure(&self.probes, given, &mut found, &mut places)? {
            return Ok(Err(probe));
        }
        let Some(inputs) = Inputs::of(places.iter().map(|&at| &found[at]))? else {
            return Ok(Err(places[0]));
        };
        let (slots, numbers) = inputs.slots();
        let values: SmallVec<[Lazy; 8]> = slots.iter().map(|slot| slot.read()).collect();
        match self.signature.first_misfit(&inputs, &numbers, &values) {
            Some(input) => Ok(Err(places[input])),
            None if !self.replay.suits_its_variables(slots.len()) => Ok(Err(FUNCTION)),
            None => then(Call { found: &found, slots: &slots, values }).map(Ok),
        }
    }

    #[inline]
    fn run<'py>(
        &self,
        py: Python<'py>,
        Call { found, slots, mut values }: Call<'_, 'py>,
    ) -> Result<Value<'py>> {
        let results = match (0..slots.len()).any(|slot| self.replay.writes(slot)) {
            true => self.run_with_writes(py, slots, values)?,
            false => self
                .replay
                .run(&mut values.iter_mut().collect::<SmallVec<[_; 8]>>())
                .map_err(fusile::Error::from)?,
        };
        let new: SmallVec<[_; 2]> = results
            .into_iter()
            .zip(&self.orders)
            .map(|(x, order)| Slot::new(x, order.clone()))
            .collect();
        let output = |output: &Output| {
            let (slot, is_new) = slots
                .get(output.slot)
                .map_or_else(|| (&new[output.slot - slots.len()], true), |&x| (x, false));
            if is_new && output.origin == Origin::NumPy {
                slot.bring_to_host()?;
            }
            let make =
                if is_new && output.lens.is_whole() { Array::owning } else { Array::of_slot };
            deliver(py, make(slot.clone(), output.lens.clone(), output.access), output.origin)
        };
        let Some(finish) = &self.finish else { return output(&self.outputs[0]) };
        let outputs = self.outputs.iter().map(output).collect::<Result<Vec<_>>>()?;
        Ok(finish.bind(py).call1((outputs, PyList::new(py, found)?))?)
    }

    /// The slots that are written stay locked, since their buffers may be overwritten.
    fn run_with_writes(
        &self,
        py: Python,
        slots: &[&Shared<Slot>],
        values: SmallVec<[Lazy; 8]>,
    ) -> Result<SmallVec<[Lazy; 2]>> {
        require_apart(slots, |slot| self.replay.writes(slot))?;
        internal::evaluate(&values.iter().collect::<SmallVec<[_; 8]>>())
            .map_err(fusile::Error::from)?;
        let mut read: SmallVec<[_; 8]> = values
            .into_iter()
            .enumerate()
            .map(|(slot, x)| (!self.replay.writes(slot)).then_some(x))
            .collect();
        // Two threads take their locks in the same order.
        let mut written: SmallVec<[usize; 4]> =
            (0..slots.len()).filter(|&slot| read[slot].is_none()).collect();
        written.sort_by_key(|&slot| std::ptr::from_ref::<Slot>(slots[slot]));
        let _writing = Writing::begin();
        let (mut locked, mut outcome) = (SmallVec::<[_; 4]>::new(), Ok(()));
        for slot in written {
            let mut contents = slots[slot].enter();
            match contents.begin_write(usize::MAX) {
                Ok(lands_at_once) => locked.push((slot, contents, lands_at_once)),
                Err(error) => outcome = Err(error),
            }
        }
        locked.sort_by_key(|lock| lock.0);
        let has_company = |contents: &Contents| {
            has_other_threads(py) || contents.lender().is_some_and(|x| !is_private(py, x))
        };
        let company: SmallVec<[usize; 4]> = locked
            .iter()
            .filter(|lock| lock.2 && has_company(&lock.1))
            .map(|lock| lock.0)
            .collect();
        let mut results = outcome.and_then(|()| {
            let mut versions = locked.iter_mut().map(|lock| lock.1.version());
            let arguments =
                read.iter_mut().filter_map(|value| value.as_mut().or_else(|| versions.next()));
            let arguments = &mut arguments.collect::<SmallVec<[_; 8]>>();
            Ok(if company.is_empty() {
                self.replay.run(arguments)
            } else {
                self.replay.run_in_company(arguments, &company)
            }?)
        });
        for (_, mut contents, lands_at_once) in locked {
            results = contents.end_write(lands_at_once, Ok(())).and(results);
        }
        Ok(results?)
    }
}

fn has_other_threads(py: Python) -> bool {
    static COUNT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    COUNT
        .import(py, "_thread", "_count")
        .and_then(|count| count.call0()?.is_truthy())
        .unwrap_or(true)
}

/// The object for a result that is to be of this `origin`.
#[inline]
fn deliver(py: Python<'_>, array: Array, origin: Origin) -> Result<Value<'_>> {
    match origin {
        Origin::Fusile => array.wrap(py),
        Origin::NumPy if !array.is_scalar() => {
            array.slot.isolate()?;
            match array.home() == Device::Cpu || array.can_be_lent()? {
                true => array.to_numpy(py, false),
                false => Ok(array.wrap(py)?.call_method(
                    "__array__",
                    (),
                    Some(&[("copy", true)].into_py_dict(py)?),
                )?),
            }
        }
        Origin::NumPy => scalar::result(py, internal::item(&array.value())?),
        Origin::Python => {
            Ok(scalar::result(py, internal::item(&array.value())?)?.call_method0("item")?)
        }
    }
}

#[pymethods]
impl Traced {
    /// Traces `function`. It is given what stands for each of the `objects` that the `probes` take as inputs. It
    /// returns its outputs, whether each stays Fusile's, and what finishes a call.
    #[new]
    fn new(py: Python, probes: Vec<Probe>, objects: Vec<Any>, function: Any) -> Result<Traced> {
        let inputs = Inputs::of(objects.iter())?.expect("Python has guarded the others");
        let (slots, numbers) = inputs.slots();
        let signature = Signature::of(
            &inputs,
            &numbers,
            &slots.iter().map(|slot| slot.read()).collect::<Vec<_>>(),
        )?;

        let (mut trace, mut kept) = (Trace::of_function(), Vec::new());
        for (number, (slot, device)) in slots.iter().zip(&signature.devices).enumerate() {
            let (value, first) = (
                slot.read(),
                &inputs.0[numbers.iter().position(|&x| x == number).expect("it has an input")],
            );
            // NumPy's memory is read where the work is.
            let device = if value.shape().is_empty() && first.array().is_scalar() {
                *device
            } else {
                Some(device.map_or_else(internal::default_device, Ok)?)
            };
            let mut placeholder = trace.parameter(value.dtype(), value.shape(), device);
            if first.origin() == Origin::Python {
                placeholder = placeholder.with_weakness(true);
            }
            kept.push((placeholder.version(), value, slot.set_aside(placeholder)));
        }
        let outcome = stand_ins(py, &inputs, &objects).and_then(|stand_ins| {
            let _scope = Scope::begin();
            let returned: (Vec<(Object, bool)>, Option<Py<PyAny>>) =
                function.call1((stand_ins,))?.extract()?;
            returned.0.iter().try_for_each(|output| output.0.get().form().map(drop))?;
            Ok(returned)
        });
        let (mut written, mut results, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let is_weak: Vec<bool> =
            outcome.iter().flat_map(|x| &x.0).map(|x| x.0.get().base().is_weak()).collect();
        for (number, (slot, (version, value, contents))) in slots.iter().zip(kept).enumerate() {
            let last = slot.read();
            slot.put_back(contents);
            values.push(value);
            if last.version() != version {
                written.push(number);
                results.push(last);
            }
        }
        let (arrays, finish) = outcome?;
        if signature.first_misfit(&inputs, &numbers, &values).is_some() {
            return Err(TraceError::new_err("jit: cannot change the shape, the dtype or the flags of an array from outside. Take a view.").into());
        }

        let (mut slots, mut orders, mut outputs) = (slots.to_vec(), Vec::new(), Vec::new());
        for ((array, stays_ours), is_weak) in arrays.iter().zip(is_weak) {
            let array = array.get();
            let slot = slots.iter().position(|&known| *known == array.slot).unwrap_or_else(|| {
                slots.push(&array.slot);
                orders.push(array.slot.order.clone());
                results.push(array.base());
                slots.len() - 1
            });
            let origin = if is_weak {
                Origin::Python
            } else if *stays_ours {
                Origin::Fusile
            } else {
                Origin::NumPy
            };
            outputs.push(Output { slot, lens: array.lens.clone(), access: array.access, origin });
        }
        let replay = Replay::new(trace.finish(&results), written).map_err(fusile::Error::from)?;
        Ok(Traced { probes, signature, replay, orders, outputs, finish })
    }

    /// The number of the first probe that this call does not pass, if any.
    fn objection(&self, arguments: Any, keywords: Any) -> Result<Option<usize>> {
        Ok(self.admit([&arguments, &keywords], |_| Ok(()))?.err())
    }

    /// The plans for a call that it serves, and how many kernels they launch.
    fn explain(&self, arguments: Any, keywords: Any) -> Result<Option<(String, usize)>> {
        let explain = |mut call: Call| {
            Ok(self
                .replay
                .explain(&mut call.values.iter_mut().collect::<Vec<_>>())
                .map_err(fusile::Error::from)?)
        };
        Ok(self
            .admit([&arguments, &keywords], explain)?
            .ok()
            .map(|plan| (plan.to_string(), plan.kernels())))
    }
}

fn stand_ins<'py>(
    py: Python<'py>,
    inputs: &Inputs,
    objects: &[Any<'py>],
) -> Result<Vec<Value<'py>>> {
    let stand_in = |(input, object): (&Input, &Any<'py>)| match input {
        Input::Own(_) => Ok(object.clone()),
        Input::Made(array, _) => {
            Ok(Array::of_slot(array.slot.clone(), array.lens.clone(), array.access)
                .wrap_isolated(py)?
                .into_any())
        }
    };
    inputs.0.iter().zip(objects).map(stand_in).collect()
}

/// A function with some traces. Its subclass makes them.
#[pyclass(frozen, subclass, name = "_Replayer", module = "fusile._core")]
struct Replayer {
    /// The latest comes first.
    #[pyo3(get, name = "_traces")]
    traces: Py<PyList>,
    no_keywords: Py<PyDict>,
}

#[pymethods]
impl Replayer {
    #[new]
    fn new(function: Any) -> Replayer {
        let py = function.py();
        Replayer { traces: PyList::empty(py).unbind(), no_keywords: PyDict::new(py).unbind() }
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Result<Value<'py>> {
        let (py, own) = (slf.py(), slf.get());
        let given = [arguments.as_any(), keywords.unwrap_or(own.no_keywords.bind(py)).as_any()];
        // Inside a trace it is part of that, and NumPy's traps must see each operation.
        if is_tracing() || !is_quiet(py) {
            return Ok(slf.getattr("_untraced")?.call(arguments, keywords)?);
        }
        let attempt = |traced: Any<'py>| {
            let traced = traced.cast_into::<Traced>().map_err(PyErr::from)?;
            Ok::<_, crate::error::Error>(
                traced.get().admit(given, |call| traced.get().run(py, call))?.ok(),
            )
        };
        for traced in own.traces.bind(py) {
            if let Some(result) = attempt(traced)? {
                return Ok(result);
            }
        }
        let changed = || {
            TraceError::new_err("jit: what the function reads changed while it was being traced")
                .into()
        };
        attempt(slf.call_method1("_trace", (given[0], given[1]))?)?.ok_or_else(changed)
    }
}

/// Whether `jit` can take NumPy's `array` as an input.
#[pyfunction]
fn _can_share(array: Bound<numpy::PyUntypedArray>) -> bool {
    crate::region::Region::of(&array).is_some_and(|region| region.can_be_shared())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _can_share);
    module.add_class::<Traced>()?;
    module.add_class::<Replayer>()
}
