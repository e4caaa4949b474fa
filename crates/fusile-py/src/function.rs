//! The package's functions: a common case that runs no Python, and a deliberate way out of it.
//!
//! A call goes to the native form, then to the composition in Python, and then to NumPy. It moves on
//! only when it is [refused](is_refusal), which is before it has had any effect. NumPy then works
//! on aliases of the arrays. So an odd argument needs no check of Fusile's own, and an `errstate` that
//! traps needs only that every form refuses.

use crate::array::{Array, NdArray};
use crate::error::{LeftToNumPy, Unsupported};
use crate::errstate;
use crate::number::scalar;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

/// Whether the call that raised `error` did nothing, and may be valid all the same. A `TypeError` that
/// has passed through no line of Python is about the arguments. Any other is a mistake in the code
/// that raised it, be that Fusile's or a callback's.
pub fn is_refusal(py: Python, error: &PyErr) -> bool {
    error.is_instance_of::<Unsupported>(py)
        || error.is_instance_of::<PyTypeError>(py)
            && !error.is_instance_of::<crate::error::TraceError>(py)
            && error.traceback(py).is_none()
}

/// Whether `object` means no more than its elements. A masked array or a pandas `Series` gives
/// NumPy's functions a meaning of its own, which a conversion would lose.
#[inline]
pub fn is_plain(object: &Bound<PyAny>) -> bool {
    let py = object.py();
    // SAFETY: both objects are alive. PyO3's `hasattr` would have the message of an error made.
    let has = |name: &Bound<PyString>| unsafe {
        ffi::PyObject_HasAttr(object.as_ptr(), name.as_ptr()) != 0
    };
    is_ordinary(object)
        || object.is_none()
        || object.is_exact_instance_of::<PyString>()
        || object.is_instance_of::<PyType>()
        || object.is_instance_of::<PyArrayDescr>()
        || !(has(intern!(py, "__array_ufunc__")) || has(intern!(py, "__array_function__")))
}

/// Whether `object` is an array, a number or a list of them, to which an operator need not defer.
#[inline(always)]
pub fn is_ordinary(object: &Bound<PyAny>) -> bool {
    object.is_exact_instance_of::<NdArray>()
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyUntypedArray>()
        || object.is_exact_instance_of::<Array>()
        || object.is_exact_instance_of::<PyComplex>()
        || object.is_exact_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>()
        || scalar::is_numpys(object)
}

/// Refuses an argument that is not [plain](is_plain), or a list or a tuple that holds such.
#[inline(always)]
fn refuse_foreign(argument: &Bound<PyAny>) -> PyResult<()> {
    let is_common =
        argument.is_exact_instance_of::<NdArray>() || argument.is_exact_instance_of::<PyInt>();
    if is_common { Ok(()) } else { refuse_rare(argument) }
}

fn refuse_rare(argument: &Bound<PyAny>) -> PyResult<()> {
    let refuse = |object: &Bound<PyAny>| match is_plain(object) {
        true => Ok(()),
        false => leave_to_numpy!("a {} gives it its own meaning", object.get_type().name()?),
    };
    if let Ok(items) = argument.cast_exact::<PyList>() {
        items.iter().try_for_each(|item| refuse(&item))
    } else if let Ok(items) = argument.cast_exact::<PyTuple>() {
        items.iter_borrowed().try_for_each(|item| refuse(&item))
    } else {
        refuse(argument)
    }
}

/// Refuses a call that only NumPy can give the right meaning, whatever the function.
#[inline]
pub fn admit(arguments: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>) -> PyResult<()> {
    arguments.iter_borrowed().try_for_each(|argument| refuse_foreign(&argument))?;
    keywords.into_iter().flatten().try_for_each(|(_, argument)| refuse_foreign(&argument))?;
    refuse_traps(arguments.py())
}

#[inline]
pub fn refuse_traps(py: Python) -> PyResult<()> {
    if errstate::is_trapping(py)? {
        leave_to_numpy!("only NumPy detects floating-point errors");
    }
    Ok(())
}

/// Tries each of `forms`, and if all refuse, calls `otherwise(function, refusal, arguments, keywords)`.
#[pyclass(frozen, dict, name = "_Function", module = "fusile._core")]
struct Function {
    forms: Vec<Py<PyAny>>,
    /// With none, the refusal is raised as `Unsupported`, for a function further out to act on.
    otherwise: Option<Py<PyAny>>,
    /// It takes the elements of any array, and can cause no floating-point error worth a trap.
    converts: bool,
    /// Whether it is a method when it is found on a class, as a function written in Python is.
    binds: bool,
}

#[pymethods]
impl Function {
    #[new]
    #[pyo3(signature = (forms, otherwise, *, converts = false, binds = true))]
    fn new(
        forms: Vec<Bound<PyAny>>,
        otherwise: Py<PyAny>,
        converts: bool,
        binds: bool,
    ) -> Function {
        let bare = |form: Bound<PyAny>| match form.cast::<Function>().map(Bound::get) {
            Ok(Function { forms, otherwise: None, .. }) => forms[0].clone_ref(form.py()),
            _ => form.unbind(),
        };
        let forms = forms.into_iter().map(bare).collect();
        Function { forms, otherwise: Some(otherwise), converts, binds }
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, this) = (slf.py(), slf.get());
        let admitted = if this.converts { Ok(()) } else { admit(arguments, keywords) };
        let refusal = match admitted.and_then(|()| this.try_forms(arguments, keywords)) {
            Err(error) if is_refusal(py, &error) => error,
            result => return result,
        };
        let Some(otherwise) = &this.otherwise else {
            return Err(match refusal.is_instance_of::<Unsupported>(py) {
                true => refusal,
                false => Unsupported::new_err(refusal.value(py).to_string()),
            });
        };
        let keywords = keywords.cloned().unwrap_or_else(|| PyDict::new(py));
        // A traceback would tie the arguments into a cycle with the frames that hold the refusal.
        refusal.value(py).setattr("__traceback__", py.None())?;
        otherwise.bind(py).call1((slf, refusal.value(py), arguments, keywords))
    }

    fn __get__<'py>(
        slf: Bound<'py, Self>,
        instance: Option<&Bound<'py, PyAny>>,
        _owner: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // Every CPython exports it, though it is not in the stable ABI. Calling the class costs far more.
        unsafe extern "C" {
            fn PyMethod_New(
                function: *mut ffi::PyObject,
                instance: *mut ffi::PyObject,
            ) -> *mut ffi::PyObject;
        }
        match instance.filter(|_| slf.get().binds) {
            // SAFETY: both objects are alive, and it gives a new reference or sets an error.
            Some(instance) => unsafe {
                Bound::from_owned_ptr_or_err(
                    slf.py(),
                    PyMethod_New(slf.as_ptr(), instance.as_ptr()),
                )
            },
            None => Ok(slf.into_any()),
        }
    }

    fn __repr__(slf: &Bound<Self>) -> PyResult<String> {
        Ok(format!("<function {}.{}>", slf.getattr("__module__")?, slf.getattr("__name__")?))
    }

    /// Pickles as its module's attribute.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyString>> {
        Ok(slf.getattr("__name__")?.cast_into()?)
    }
}

impl Function {
    #[inline]
    fn try_forms<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, (last, earlier)) = (arguments.py(), self.forms.split_last().expect("it has one"));
        for form in earlier {
            match form.bind(py).call(arguments, keywords) {
                Err(error)
                    if is_refusal(py, &error) && !error.is_instance_of::<LeftToNumPy>(py) => {}
                result => return result,
            }
        }
        last.bind(py).call(arguments, keywords)
    }
}

/// Adds `native` to `module`, raising its refusals as `Unsupported`.
pub fn add(module: &Bound<PyModule>, native: Bound<PyAny>) -> PyResult<()> {
    let forms = vec![native.clone().unbind()];
    let function =
        Bound::new(module.py(), Function { forms, otherwise: None, converts: true, binds: false })?;
    module.py().import("functools")?.call_method1("update_wrapper", (&function, &native))?;
    function.setattr("__module__", module.name()?)?;
    module.add(native.getattr("__name__")?.cast_into::<PyString>()?, function)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("_Unsupported", module.py().get_type::<Unsupported>())?;
    module.add("_LeftToNumPy", module.py().get_type::<LeftToNumPy>())?;
    module.add_class::<Function>()
}
