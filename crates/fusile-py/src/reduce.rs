//! The table of reductions, as callable objects. `fusile._reductions` adds NumPy's `out`.

use crate::arguments::{Integers, reduced_axes, require_axes};
use crate::array::{Array, Value};
use crate::dtype::{Spec, chosen};
use crate::error::{Result, refused};
use crate::import::{ArrayLike, Input, MaybeSelected};
use crate::number::scalar;
use crate::{function, layout, scan, small};
use fusile::internal::{self, AxisOrder, AxisSet, Family, ScanOptions, Statistic};
use fusile::{Across, DType, Number};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyString, PyTuple};

/// A row of the table, or its form that passes over NaN.
#[pyclass(frozen, dict, name = "_Reduction", module = "fusile._core")]
struct Reduction {
    statistic: Statistic,
    skips_nan: bool,
}

/// The arguments of a call, after the array.
#[derive(Default)]
struct Arguments<'py> {
    axis: Option<Integers>,
    keepdims: bool,
    dtype: Option<DType>,
    mask: Option<ArrayLike<'py>>,
    initial: Option<Input<'py>>,
    mean: Option<Input<'py>>,
    ddof: f64,
    correction: Option<f64>,
}

#[pymethods]
impl Reduction {
    #[pyo3(signature = (x, /, *arguments, **keywords))]
    fn __call__<'py>(
        &self,
        x: MaybeSelected<'py>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Result<Value<'py>> {
        let given = Arguments::bind(self.statistic.row().family, arguments, keywords)?;
        let axes = |rank| given.plain_axes(rank).filter(|_| !self.skips_nan);
        small::reduce(self.statistic, x.0.0.as_any(), given.keepdims, axes)
            .unwrap_or_else(|| self.reduce(&x.0, &given))
    }

    /// The running results along `axis` of the function that it folds.
    fn accumulate<'py>(
        &self,
        x: ArrayLike<'py>,
        axis: isize,
        dtype: Option<Spec>,
    ) -> Result<Value<'py>> {
        let Some((_, op)) = self.statistic.row().folds else {
            raise!(PyTypeError, "{} has no scan", self.__name__())
        };
        let (axis, dtype) = (Some(axis), chosen(dtype));
        scan::cumulative(op, x, ScanOptions { axis, dtype, ..ScanOptions::default() })
    }

    #[getter]
    fn __name__(&self) -> &str {
        self.statistic.name(self.skips_nan)
    }

    #[getter]
    fn family(&self) -> String {
        format!("{:?}", self.statistic.row().family)
    }

    /// NumPy's parameters after the array.
    #[getter]
    fn parameters(&self) -> &[&str] {
        self.statistic.row().family.parameters()
    }

    /// The name of the ufunc whose `reduce` it is, if there is one.
    #[getter]
    fn folds(&self) -> Option<&str> {
        self.statistic.row().folds.filter(|_| !self.skips_nan).map(|(function, _)| function.name())
    }
}

impl Reduction {
    fn reduce<'py>(&self, x: &ArrayLike<'py>, given: &Arguments) -> Result<Value<'py>> {
        let (py, family) = (x.0.py(), self.statistic.row().family);
        require_axes(x.ndim(), given.axis.as_ref().is_some_and(|axes| !axes.is_empty()))?;
        if let (Family::Spread, Some(dtype)) = (family, given.dtype)
            && (!dtype.is_float() || x.element_type().is_complex())
        {
            raise!(PyTypeError, "it lacks variances of {} as {dtype}", x.element_type());
        }
        if self.statistic == Statistic::Sum && given.initial.as_ref().is_some_and(has_negative_zero)
        {
            raise!(PyTypeError, "it lacks sums that start from -0.0");
        }
        let across = given.across(self.skips_nan)?;
        // NumPy has its own way with each odd option.
        let is_plain = given.mask.is_none() && given.initial.is_none() && given.mean.is_none();
        let checked = |result: fusile::Result<fusile::Array>| {
            if is_plain && !self.skips_nan { Ok(result?) } else { refused(result) }
        };
        if let Some(selection) = x.selection() {
            let result = checked(selection.reduce(self.statistic, &across))?;
            return Array::plain_result(result).wrap(py);
        }
        let result = checked(internal::reduce(self.statistic, &x.value(), &across))?;
        let order = match &given.axis {
            Some(_) if family != Family::Position => {
                layout::reduced(x, |axis| given.keepdims || !given.reduces(axis, x.ndim()))
            }
            _ => AxisOrder::row_major(result.ndim()),
        };
        let computed = internal::is_on_host(&result).then(|| result.clone());
        let result = Array::result(result, order).wrap(py)?;
        self.warn_if_too_few(x, given, &across, || {
            match (scalar::from_numpy(&result), computed) {
                (Some(known), _) => Ok(!known.re().is_finite()),
                (None, Some(known)) => Ok(!known.isfinite().try_all(..)?.try_item::<bool>()?),
                (None, None) => Ok(false),
            }
        })?;
        Ok(result)
    }

    /// Gives NumPy's warning if a line has too few elements. No warning is worth an evaluation, so
    /// masked elements are counted only if a result `is_suspect`: already computed, and not finite.
    fn warn_if_too_few(
        &self,
        x: &ArrayLike,
        given: &Arguments,
        across: &Across,
        is_suspect: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        let trouble = match self.statistic.row().family {
            Family::Mean => "Mean of empty slice",
            Family::Spread => "Degrees of freedom <= 0 for slice.",
            Family::Extreme if self.skips_nan && given.initial.is_none() => {
                "All-NaN slice encountered"
            }
            _ => return Ok(()),
        };
        let reduced = (0..x.ndim()).filter(|&axis| given.reduces(axis, x.ndim()));
        let mut count = reduced.map(|axis| x.extents()[axis]).product::<usize>() as i64;
        if (self.skips_nan || given.mask.is_some()) && is_suspect()? {
            count = internal::count_reduced(&x.value(), across)?.try_min(..)?.try_item()?;
        }
        if count as f64 <= given.correction.unwrap_or(given.ddof) {
            x.0.py().import("fusile._common")?.call_method1("warn_of", (trouble,))?;
        }
        Ok(())
    }
}

impl<'py> Arguments<'py> {
    /// Matches a call to the parameters of `family`, as Python would.
    fn bind(
        family: Family,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Result<Arguments<'py>> {
        let (parameters, mut bound) = (family.parameters(), Arguments::default());
        if arguments.len() > parameters.iter().take_while(|&&name| name != "*").count() {
            raise!(PyTypeError, "it has too many arguments");
        }
        for (name, value) in parameters.iter().zip(arguments) {
            bound.set(family, name, &value)?;
        }
        for (name, value) in keywords.into_iter().flatten() {
            let name = name.cast_into::<PyString>().map_err(PyErr::from)?;
            let name = name.to_str()?;
            if !parameters[arguments.len()..].contains(&name) {
                raise!(PyTypeError, "it has an unexpected keyword '{name}'");
            }
            bound.set(family, name, &value)?;
        }
        Ok(bound)
    }

    fn set(&mut self, family: Family, name: &str, value: &Bound<'py, PyAny>) -> PyResult<()> {
        static UNSET: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match name {
            _ if value.is(UNSET.import(value.py(), "numpy", "_NoValue")?) => {}
            "axis" => self.axis = value.extract()?,
            "keepdims" => self.keepdims = value.is_truthy()?,
            "dtype" => self.dtype = chosen(value.extract()?),
            "where" if value.is(PyBool::new(value.py(), true)) => {}
            "where" => self.mask = Some(value.extract()?),
            "initial" if value.is_none() && family == Family::Total => {
                leave_to_numpy!("only NumPy starts a total from its first element")
            }
            "initial" => self.initial = value.extract()?,
            "mean" => self.mean = value.extract()?,
            "ddof" => self.ddof = value.extract()?,
            "correction" => self.correction = value.extract()?,
            "out" if value.is_none() => {}
            _ => raise!(PyTypeError, "its native form lacks '{name}'"),
        }
        Ok(())
    }

    fn across(&self, skips_nan: bool) -> Result<Across> {
        if self.ddof != 0.0 && self.correction.is_some() {
            leave_to_numpy!("give either ddof or correction, which mean the same");
        }
        let mut across = Across::axes(reduced_axes(self.axis.as_ref(), self.keepdims))
            .correction(self.correction.unwrap_or(self.ddof));
        if skips_nan {
            across = across.skip_nan();
        }
        if let Some(dtype) = self.dtype {
            across = across.dtype(dtype);
        }
        if let Some(mask) = &self.mask {
            across = across.mask(&mask.value());
        }
        if let Some(mean) = &self.mean {
            across = across.mean(mean.operand());
        }
        if let Some(initial) = &self.initial {
            across = across.initial(initial.operand());
        }
        Ok(across)
    }

    /// The axes that they name among `rank`, if those are valid and there is no other option but `keepdims`.
    #[inline]
    fn plain_axes(&self, rank: usize) -> Option<AxisSet> {
        let has_option = self.dtype.is_some() || self.mask.is_some() || self.initial.is_some();
        let Some(named) = self.axis.as_ref().filter(|_| !has_option) else {
            return (!has_option).then(|| AxisSet::leading(rank));
        };
        let axes: AxisSet =
            named.iter().map(|&axis| internal::position(axis, rank)).collect::<Option<_>>()?;
        (axes.iter().count() == named.len()).then_some(axes)
    }

    /// Whether they name `axis` of an array of `rank`. They are known to be in range.
    fn reduces(&self, axis: usize, rank: usize) -> bool {
        let is_it = |named: &isize| named.rem_euclid(rank as isize) as usize == axis;
        self.axis.as_ref().is_none_or(|axes| axes.iter().any(is_it))
    }
}

/// Whether a part of `initial` is known to be -0. NumPy's sum keeps that sign, and Fusile's starts from 0.
fn has_negative_zero(initial: &Input) -> bool {
    let number = match initial {
        Input::Weak(number) => Some(*number),
        Input::Array(array) => array.get().as_known().map(internal::to_number),
    };
    let is_negative_zero = |part: f64| part == 0.0 && part.is_sign_negative();
    match number {
        Some(Number::Float(real)) => is_negative_zero(real),
        Some(Number::Complex(z)) => is_negative_zero(z.re) || is_negative_zero(z.im),
        _ => false,
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Reduction>()?;
    for (statistic, skips_nan) in Statistic::forms() {
        let reduction = Bound::new(module.py(), Reduction { statistic, skips_nan })?;
        let doc = match skips_nan {
            true => &format!("`{}`, passing over NaN.", statistic.name(false)),
            false => statistic.row().doc,
        };
        reduction.setattr("__doc__", doc)?;
        function::add(module, reduction.into_any())?;
        for synonym in statistic.row().synonyms.iter().filter(|_| !skips_nan) {
            module.add(*synonym, module.getattr(statistic.name(false))?)?;
        }
    }
    Ok(())
}
