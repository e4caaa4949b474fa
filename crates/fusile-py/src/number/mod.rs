//! Python's numbers, to and from arrays.

pub mod element;
pub mod scalar;

use crate::arguments::exactly;
use crate::array::{Access, Array};
use crate::error::Result;
use fusile::internal::{self, Scalar};
use fusile::{Complex, Number};
use pyo3::IntoPyObjectExt;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};
use pyo3::{ffi, prelude::*};

/// Its value, if it is one of Python's own numbers. A subclass, such as `numpy.float64`, is not.
#[inline]
pub fn weak(object: &Bound<PyAny>) -> PyResult<Option<Number>> {
    Ok(Some(if let Some(float) = exactly::<PyFloat>(object) {
        Number::Float(float.value())
    } else if object.is_exact_instance_of::<PyInt>() {
        integer(object)?
    } else if let Some(truth) = exactly::<PyBool>(object) {
        Number::Bool(truth.is_true())
    } else if let Some(complex) = exactly::<PyComplex>(object) {
        Number::Complex(Complex::new(complex.real(), complex.imag()))
    } else {
        return Ok(None);
    }))
}

/// Its value, if it is one of Python's numbers or of a subclass of one.
pub fn any(object: &Bound<PyAny>) -> PyResult<Option<Number>> {
    Ok(if let Ok(float) = object.cast::<PyFloat>() {
        Some(Number::Float(float.value()))
    } else if object.is_instance_of::<PyInt>() && !object.is_instance_of::<PyBool>() {
        Some(integer(object)?)
    } else {
        weak(object)?
    })
}

fn integer(object: &Bound<PyAny>) -> PyResult<Number> {
    if let Ok(small) = object.extract::<i64>() {
        return Ok(small.into());
    }
    if let Ok(wide) = object.extract::<i128>() {
        return Ok(wide.into());
    }
    Ok(Number::Huge(object.extract()?))
}

#[inline(always)]
fn to_python(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    match internal::to_number(scalar) {
        Number::Bool(truth) => truth.into_bound_py_any(py),
        Number::Integer(integer) => match i64::try_from(integer) {
            Ok(signed) => signed.into_bound_py_any(py),
            Err(_) => (integer as u64).into_bound_py_any(py),
        },
        Number::Complex(z) => Ok(PyComplex::from_doubles(py, z.re, z.im).into_any()),
        _ => scalar.re().into_bound_py_any(py),
    }
}

/// PyO3 panics when Python cannot make an object.
fn require_room_for_lists(shape: &[usize]) -> fusile::Result<()> {
    const LIST_BYTES: usize = 112;
    const NUMBER_BYTES: usize = 48;
    let (mut lists, mut items) = (0usize, 1);
    for extent in shape {
        (lists, items) = (lists.saturating_add(items), items * extent);
    }
    let bytes = lists.saturating_mul(LIST_BYTES).saturating_add(items.saturating_mul(NUMBER_BYTES));
    internal::require_room(bytes, 1)
}

fn nest<'py>(
    py: Python<'py>,
    shape: &[usize],
    elements: &mut impl Iterator<Item = Scalar>,
) -> PyResult<Bound<'py, PyAny>> {
    let next = |elements: &mut _| Iterator::next(elements).expect("an element for each index");
    let Some((&extent, inner)) = shape.split_first() else {
        return to_python(py, next(elements));
    };
    // SAFETY: it gives a new list or sets an error. One that has gaps can still be freed.
    let list = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyList_New(extent as isize)) }?;
    for at in 0..extent as isize {
        let item = if inner.is_empty() {
            to_python(py, next(elements))
        } else {
            nest(py, inner, elements)
        }?;
        // SAFETY: the list has that place, and takes over the reference.
        unsafe { ffi::PyList_SetItem(list.as_ptr(), at, item.into_ptr()) };
    }
    Ok(list)
}

impl Array {
    /// Its only element.
    pub fn only(&self) -> Result<Scalar> {
        match self.as_known() {
            Some(known) => Ok(known),
            None => Ok(internal::item(&self.formed()?.value())?),
        }
    }

    /// If it is traced, its value as a constant. That serves for text, truth and integers, which have no derivative.
    pub fn without_derivative<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyAny>>> {
        if !self.formed()?.base().is_traced() {
            return Ok(None);
        }
        let constant = internal::disassemble(fusile::stop_gradient(&self.value()));
        let value = constant.1.read(&constant.0);
        internal::evaluate(&[&value])?;
        let (lens, like) = (
            internal::Lens::whole(&value),
            if self.is_scalar() { Array::plain_result } else { Array::row_major },
        );
        like(internal::assemble(value, lens)).wrap(py).map(Some)
    }

    /// Its element, for the built-in function `name` to convert.
    fn convert<'py>(&self, py: Python<'py>, name: &str) -> Result<Bound<'py, PyAny>> {
        if self.ndim() > 0 {
            let shape = self.formed()?.extents();
            raise!(
                PyTypeError,
                "{name}: the shape {shape:?} is not a scalar's. Index the array, or use item()."
            );
        }
        self.item(py)
    }
}

#[pymethods]
impl Array {
    /// Its only element, as a Python number.
    fn item<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(to_python(py, self.only()?)?)
    }

    /// Its elements, as nested lists of Python numbers.
    fn tolist<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let (dense, dtype) = (internal::row_major(&self.exportable()?)?, self.element_type());
        require_room_for_lists(self.extents())?;
        let mut elements =
            dense.bytes().chunks_exact(dtype.size()).map(|bytes| Scalar::read(dtype, bytes));
        Ok(nest(py, self.extents(), &mut elements)?)
    }

    fn __bool__(&self, py: Python) -> Result<bool> {
        if let Some(truth) = self.as_known().filter(|x| x.dtype() == fusile::DType::Bool) {
            return Ok(truth.parts()[0] != 0);
        }
        let size = self.formed()?.count();
        if size != 1 {
            raise!(
                PyValueError,
                "the truth value of {size} elements is ambiguous. Use any() or all()."
            );
        }
        Ok(self.without_derivative(py)?.map_or_else(|| self.item(py), Ok)?.is_truthy()?)
    }

    fn __float__(&self, py: Python) -> Result<f64> {
        Ok(self.real_number(py, "float")?.extract()?)
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let constant = self.without_derivative(py)?;
        Ok(py
            .get_type::<PyInt>()
            .call1((constant.map_or_else(|| self.real_number(py, "int"), Ok)?,))?)
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(py.get_type::<PyComplex>().call1((self.convert(py, "complex")?,))?)
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        if !self.element_type().is_integer() {
            raise!(PyTypeError, "a {} array cannot be used as an integer", self.element_type());
        }
        self.convert(py, "index")
    }

    fn __hash__(&self, py: Python) -> Result<isize> {
        if self.ndim() > 0 || self.access != Access::Scalar {
            raise!(PyTypeError, "unhashable type: 'fusile.ndarray'");
        }
        Ok(self.item(py)?.hash()?)
    }
}

impl Array {
    /// Its number for the conversion `name`. As NumPy's does, a complex scalar gives its real part with a warning.
    fn real_number<'py>(&self, py: Python<'py>, name: &str) -> Result<Bound<'py, PyAny>> {
        let (number, dtype) = (self.convert(py, name)?, self.element_type());
        if !(self.is_scalar() && dtype.is_complex()) {
            return Ok(number);
        }
        crate::array::warn_if_imaginary_is_lost(py, dtype, dtype.real())?;
        Ok(number.getattr("real")?)
    }
}
