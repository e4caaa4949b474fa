//! Checks that all which a traced function read from outside is as it was.
//!
//! A *probe* finds one object, from an earlier probe's, and expects something of it. The first two are the call's
//! arguments and its keywords. So a trace serves any objects of the same make, and keeps none of them alive.

use crate::array::Array;
use crate::error::Result;
use crate::number::scalar;
use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};
use smallvec::SmallVec;

type Any<'py> = Bound<'py, PyAny>;

/// What each probe has found. One that expects nothing to be there has `None`.
pub type Found<'py> = SmallVec<[Any<'py>; 32]>;

enum Route {
    Given,
    Fixed(Py<PyAny>),
    /// Beneath any `__getitem__` of a subclass's.
    Item(usize, Py<PyAny>),
    /// What a descriptor gives, as those of slots, cells and dictionaries do.
    Member(usize, Py<PyAny>),
}

enum Expectation {
    Absent,
    Is(Py<PyAny>),
    /// A value of the same type that is equal, to the bit.
    Equals(Py<PyAny>),
    /// An object of this type, and for a container its length.
    Kind(Py<PyAny>, Option<usize>),
    /// What an earlier probe found.
    Same(usize),
    /// An array or a number that the program takes as a parameter.
    Input,
    Satisfies(Py<PyAny>),
}

pub struct Probe(Route, Expectation);

impl<'py> FromPyObject<'_, 'py> for Probe {
    type Error = PyErr;

    fn extract(probe: Borrowed<'_, 'py, PyAny>) -> PyResult<Probe> {
        let (route, parent, key, expectation, detail): (String, usize, Py<PyAny>, String, Any) =
            probe.extract()?;
        let route = match &*route {
            "given" => Route::Given,
            "fixed" => Route::Fixed(key),
            "item" => Route::Item(parent, key),
            _ => Route::Member(parent, key),
        };
        let expectation = match &*expectation {
            "absent" => Expectation::Absent,
            "is" => Expectation::Is(detail.unbind()),
            "equals" => Expectation::Equals(detail.unbind()),
            "kind" => detail.extract().map(|(kind, len)| Expectation::Kind(kind, len))?,
            "same" => Expectation::Same(detail.extract()?),
            "input" => Expectation::Input,
            _ => Expectation::Satisfies(detail.unbind()),
        };
        Ok(Probe(route, expectation))
    }
}

#[inline]
fn item<'py>(holder: &Any<'py>, key: &Any<'py>) -> Option<Any<'py>> {
    if let Ok(dict) = holder.cast::<PyDict>() {
        dict.get_item(key).ok()?
    } else if let Ok(tuple) = holder.cast::<PyTuple>() {
        tuple.get_item(key.extract().ok()?).ok()
    } else if let Ok(list) = holder.cast::<PyList>() {
        list.get_item(key.extract().ok()?).ok()
    } else {
        holder.get_item(key).ok()
    }
}

fn is_equal(found: &Any, model: &Any) -> bool {
    let bits =
        |number: &Any| number.cast_exact::<PyFloat>().ok().map(|number| number.value().to_bits());
    found.is(model)
        || found.get_type_ptr() == model.get_type_ptr()
            && bits(found)
                .map_or_else(|| found.eq(model).unwrap_or(false), |own| Some(own) == bits(model))
}

fn is_input(found: &Any) -> bool {
    found.is_instance_of::<Array>()
        || found.is_exact_instance_of::<PyUntypedArray>()
        || found.is_exact_instance_of::<PyFloat>()
        || scalar::from_numpy(found).is_some()
}

/// Runs `probes`, which add to what has been `found` and to the `inputs`. Returns the number of the first that fails.
#[inline]
pub fn first_failure<'py>(
    probes: &[Probe],
    given: [&Any<'py>; 2],
    found: &mut Found<'py>,
    inputs: &mut SmallVec<[usize; 8]>,
) -> Result<Option<usize>> {
    let py = given[0].py();
    for (number, Probe(route, expectation)) in probes.iter().enumerate() {
        let object = match route {
            Route::Given => Some(given[number].clone()),
            Route::Fixed(object) => Some(object.bind(py).clone()),
            Route::Item(parent, key) => item(&found[*parent], key.bind(py)),
            Route::Member(parent, member) => {
                member.bind(py).call_method1(pyo3::intern!(py, "__get__"), (&found[*parent],)).ok()
            }
        };
        let holds = match (&object, expectation) {
            (object, Expectation::Absent) => object.is_none(),
            (None, _) => false,
            (Some(object), Expectation::Is(model)) => object.is(model),
            (Some(object), Expectation::Equals(model)) => is_equal(object, model.bind(py)),
            (Some(object), Expectation::Kind(kind, len)) => {
                object.get_type_ptr().cast() == kind.as_ptr()
                    && len.is_none_or(|len| object.len().ok() == Some(len))
            }
            (Some(object), Expectation::Same(earlier)) => object.is(&found[*earlier]),
            (Some(object), Expectation::Input) => {
                inputs.push(number);
                is_input(object)
            }
            (Some(object), Expectation::Satisfies(test)) => {
                test.bind(py).call1((object,))?.is_truthy()?
            }
        };
        if !holds {
            return Ok(Some(number));
        }
        found.push(object.unwrap_or_else(|| py.None().into_bound(py)));
    }
    Ok(None)
}
