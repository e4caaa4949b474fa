//! Views, and the reshapes that NumPy's strides cannot express, which are copies.

use crate::arguments::{Integers, axes, require_axes};
use crate::array::{Array, Value};
use crate::error::Result;
use crate::import::ArrayLike;
use crate::layout::{self, Order};
use crate::small;
use fusile::internal::{self, AxisOrder, Lens, Strides};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

impl Array {
    #[inline]
    fn derive<'py>(
        &self,
        py: Python<'py>,
        change: impl FnOnce(Lens) -> fusile::Result<Lens>,
    ) -> Result<Value<'py>> {
        self.wrap_view(py, change(self.form()?.lens.clone())?)
    }

    fn reshaped(&self, shape: &[isize], copy: Option<bool>) -> Result<Array> {
        // To NumPy any negative extent is the unknown one.
        let shape: Strides = shape.iter().map(|&extent| extent.max(-1)).collect();
        let lens = self.lens.clone().reshape(&shape[..])?;
        if copy != Some(true) && (self.is_plain() || self.strides_of(&lens).is_some()) {
            return Ok(self.view(lens));
        }
        if copy == Some(false) {
            let from = self.extents();
            raise!(PyValueError, "reshape: this view of {from:?} needs a copy to become {shape:?}");
        }
        Ok(Array::row_major(self.through(lens)))
    }

    /// The view whose row-major order is what NumPy's `order` means for this array.
    fn in_order(&self, order: Option<Order>) -> Result<Array> {
        let axes: Vec<usize> =
            order.unwrap_or(Order::Rows).of(self.ndim(), Some(self)).iter().collect();
        Ok(self.view(self.lens.clone().permute_dims(axes)?))
    }

    fn reshaped_in(&self, order: Order, shape: &[isize], copy: Option<bool>) -> Result<Array> {
        let is_by_columns = match order {
            Order::Kept => raise!(PyValueError, "reshape: order must be 'C', 'F' or 'A', not 'K'"),
            Order::Either => !order.of(self.ndim(), Some(self)).iter().is_sorted(),
            _ => order == Order::Columns,
        };
        if !is_by_columns {
            return self.reshaped(shape, copy);
        }
        let reversed: Vec<isize> = shape.iter().rev().copied().collect();
        let transposed = self.view(self.lens.clone().t()).reshaped(&reversed, copy)?;
        Ok(transposed.view(transposed.lens.clone().t()))
    }

    fn reshape_to<'py>(
        &self,
        py: Python<'py>,
        shape: &[isize],
        order: Option<Order>,
        copy: Option<bool>,
    ) -> Result<Value<'py>> {
        let order = order.unwrap_or(Order::Rows);
        let plain =
            (order == Order::Rows && copy != Some(true)).then(|| small::reshape(py, self, shape));
        plain.flatten().unwrap_or_else(|| self.reshaped_in(order, shape, copy)?.wrap(py))
    }

    fn broadcast<'py>(&self, py: Python<'py>, shape: impl fusile::Integers) -> Result<Value<'py>> {
        self.read_only_view(self.lens.clone().broadcast_to(shape)?).wrap(py)
    }
}

#[pymethods]
impl Array {
    /// A view with all axes in reverse order.
    #[getter(T)]
    fn transposed<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        let turned =
            self.known_form().and_then(|form| small::view(py, form, &form.window()?.transposed()));
        turned.unwrap_or_else(|| self.derive(py, |lens| Ok(lens.t())))
    }

    /// A view with the last two axes exchanged.
    #[getter(mT)]
    fn matrix_transposed<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        self.derive(py, Lens::matrix_transpose)
    }

    /// The conjugate of `mT`, as a view. What is written through it is conjugated.
    #[getter(mH)]
    fn adjoint<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        self.derive(py, Lens::adjoint)
    }

    /// A view of the real part.
    #[getter]
    fn real<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        self.derive(py, |lens| Ok(lens.real()))
    }

    #[setter]
    fn set_real(&self, value: &Bound<PyAny>) -> Result<()> {
        self.set(&self.form()?.lens.clone().real(), value)
    }

    /// A view of the imaginary part; read-only zeros for a real array.
    #[getter]
    fn imag<'py>(&self, py: Python<'py>) -> Result<Value<'py>> {
        let lens = self.form()?.lens.clone().imag();
        if self.element_type().is_complex() || self.access == crate::array::Access::Scalar {
            return self.view(lens).wrap(py);
        }
        Array::new(self.through(lens), Order::Either.of(self.ndim(), Some(self)))
            .read_only()
            .wrap(py)
    }

    #[setter]
    fn set_imag(&self, value: &Bound<PyAny>) -> Result<()> {
        if !self.element_type().is_complex() {
            raise!(PyTypeError, "a {} array has no imaginary part to set", self.element_type());
        }
        self.set(&self.form()?.lens.clone().imag(), value)
    }

    /// A view with these axes, or else with all in reverse order.
    #[pyo3(signature = (*axes))]
    fn transpose<'py>(&self, axes: &Bound<'py, PyTuple>) -> Result<Value<'py>> {
        let py = axes.py();
        if axes.is_empty() || (axes.len() == 1 && axes.get_item(0)?.is_none()) {
            return self.transposed(py);
        }
        let axes = Integers::spread(axes)?;
        self.derive(py, |lens| lens.permute_dims(&axes[..]))
    }

    /// A view with two axes exchanged.
    fn swapaxes<'py>(&self, py: Python<'py>, axis1: isize, axis2: isize) -> Result<Value<'py>> {
        self.derive(py, |lens| lens.swap_axes(axis1, axis2))
    }

    /// A view without these axes of extent 1, or else without all such.
    #[pyo3(signature = (axis = None))]
    fn squeeze<'py>(&self, py: Python<'py>, axis: Option<Integers>) -> Result<Value<'py>> {
        require_axes(self.ndim(), axis.as_ref().is_some_and(|axes| !axes.is_empty()))?;
        self.derive(py, |lens| lens.squeeze(axes(axis.as_ref())))
    }

    /// A read-only view of the diagonal of two axes, which comes last.
    #[pyo3(signature = (offset = 0, axis1 = 0, axis2 = 1))]
    fn diagonal<'py>(
        &self,
        py: Python<'py>,
        offset: isize,
        axis1: isize,
        axis2: isize,
    ) -> Result<Value<'py>> {
        self.read_only_view(self.form()?.lens.clone().diagonal(offset, axis1, axis2)?).wrap(py)
    }

    /// Its elements as `shape`, both read in `order`: a view if NumPy would give one.
    #[pyo3(signature = (*shape, order = None, copy = None))]
    fn reshape<'py>(
        &self,
        shape: &Bound<'py, PyTuple>,
        order: Option<Order>,
        copy: Option<bool>,
    ) -> Result<Value<'py>> {
        self.formed()?.reshape_to(shape.py(), &Integers::spread(shape)?, order, copy)
    }

    /// Its elements in `order`, along one axis: a view if NumPy would have them in that order.
    #[pyo3(signature = (order = None))]
    fn ravel<'py>(&self, py: Python<'py>, order: Option<Order>) -> Result<Value<'py>> {
        if let Some(flat) =
            (order != Some(Order::Columns)).then(|| small::reshape(py, self, &[-1])).flatten()
        {
            return flat;
        }
        let ordered = self.formed()?.in_order(order)?;
        let dense = layout::is_dense(&ordered, &AxisOrder::row_major(self.ndim()));
        ordered.reshaped(&[-1], Some(!dense))?.wrap(py)
    }

    /// A copy of its elements in `order`, along one axis.
    #[pyo3(signature = (order = None))]
    fn flatten<'py>(&self, py: Python<'py>, order: Option<Order>) -> Result<Value<'py>> {
        self.formed()?.in_order(order)?.reshaped(&[-1], Some(true))?.wrap(py)
    }
}

/// The elements of `x` in row-major order, as `shape`: a view if NumPy would give one.
#[pyfunction]
#[pyo3(signature = (x, /, shape, *, copy = None))]
fn reshape<'py>(x: ArrayLike<'py>, shape: Integers, copy: Option<bool>) -> Result<Value<'py>> {
    x.reshape_to(x.0.py(), &shape, None, copy)
}

/// A view whose axis `k` is axis `axes[k]` of `x`, or else with all in reverse order.
#[pyfunction]
#[pyo3(signature = (x, /, axes = None))]
fn permute_dims<'py>(x: ArrayLike<'py>, axes: Option<Integers>) -> Result<Value<'py>> {
    let Some(axes) = axes else { return x.transposed(x.0.py()) };
    x.derive(x.0.py(), |lens| lens.permute_dims(&axes[..]))
}

/// A view with the axes `source` at the places `destination`.
#[pyfunction]
#[pyo3(signature = (x, source, destination, /))]
fn moveaxis<'py>(x: ArrayLike<'py>, source: Integers, destination: Integers) -> Result<Value<'py>> {
    x.derive(x.0.py(), |lens| lens.move_axes(&source[..], &destination[..]))
}

/// A view with the elements in reverse order along `axis`, or else along every axis.
#[pyfunction]
#[pyo3(signature = (x, /, axis = None))]
fn flip<'py>(x: ArrayLike<'py>, axis: Option<Integers>) -> Result<Value<'py>> {
    let lens = x.lens.clone().flip(axes(axis.as_ref()))?;
    if x.ndim() == 0 { Array::plain_result(x.value()) } else { x.view(lens) }.wrap(x.0.py())
}

/// A view with new axes of extent 1, at these places in the result.
#[pyfunction]
#[pyo3(signature = (x, /, axis))]
fn expand_dims<'py>(x: ArrayLike<'py>, axis: Integers) -> Result<Value<'py>> {
    x.derive(x.0.py(), |lens| lens.expand_dims(&axis[..]))
}

/// A view without these axes of extent 1, or else without all such.
#[pyfunction]
#[pyo3(signature = (x, /, axis = None))]
fn squeeze<'py>(x: ArrayLike<'py>, axis: Option<Integers>) -> Result<Value<'py>> {
    x.squeeze(x.0.py(), axis)
}

/// A read-only view of the diagonal of two axes, which comes last.
#[pyfunction]
#[pyo3(signature = (x, /, offset = 0, axis1 = 0, axis2 = 1))]
fn diagonal(x: ArrayLike, offset: isize, axis1: isize, axis2: isize) -> Result<Value> {
    x.diagonal(x.0.py(), offset, axis1, axis2)
}

macro_rules! properties {
    ($($name:ident = $property:ident, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[pyfunction]
        #[pyo3(signature = (x, /))]
        fn $name(x: ArrayLike) -> Result<Value> {
            x.$property(x.0.py())
        }
    )*};
}

properties! {
    matrix_transpose = matrix_transposed, "A view with the last two axes exchanged.";
    adjoint = adjoint, "The conjugate of `matrix_transpose(x)`, as a view.";
    real = real, "A view of the real part.";
    imag = imag, "A view of the imaginary part; read-only zeros for a real array.";
}

/// A read-only view that repeats the elements of `x` to fill `shape`.
#[pyfunction]
#[pyo3(signature = (x, /, shape))]
fn broadcast_to<'py>(x: ArrayLike<'py>, shape: Integers) -> Result<Value<'py>> {
    x.broadcast(x.0.py(), &shape[..])
}

/// The arrays, broadcast against each other. Those that repeat their elements are read-only.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn broadcast_arrays<'py>(
    py: Python<'py>,
    arrays: Vec<ArrayLike<'py>>,
) -> Result<Bound<'py, PyTuple>> {
    let shape = internal::broadcast_shapes("broadcast_arrays", arrays.iter().map(|x| x.extents()))?;
    let stretch = |x: &ArrayLike<'py>| {
        if x.extents() == &shape[..] {
            // A scalar becomes an array with no axes.
            Array::finished(crate::create::converted(&x.0, None, None, Order::Kept)?)
        } else if x.extents().iter().product::<usize>() == shape.iter().product::<usize>()
            && !shape.contains(&0)
            && x.ndim() > 0
        {
            x.derive(py, |lens| lens.reshape(&shape[..]))
        } else {
            x.broadcast(py, &shape[..])
        }
    };
    Ok(PyTuple::new(py, arrays.iter().map(stretch).collect::<Result<Vec<_>>>()?)?)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, reshape, permute_dims, moveaxis, flip, expand_dims, squeeze, diagonal);
    add_functions!(module, matrix_transpose, adjoint, real, imag, broadcast_to, broadcast_arrays);
    Ok(())
}
