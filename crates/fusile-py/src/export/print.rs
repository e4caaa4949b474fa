//! `str`, `repr` and `format`.

use crate::array::{Access, Array};
use crate::error::Result;
use fusile::internal;
use pyo3::prelude::*;

#[pymethods]
impl Array {
    fn __str__(&self, py: Python) -> Result<String> {
        let value = self.exportable();
        Ok(py.detach(|| internal::to_str(&value, None))?)
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        if self.access == Access::Scalar {
            let text = self.__str__(py)?;
            return Ok(format!(
                "fusile.{}({})",
                self.element_type(),
                text.trim_matches(['(', ')'])
            ));
        }
        let value = self.exportable();
        Ok(py.detach(|| internal::to_repr(&value, None))?)
    }

    fn __format__(slf: &Bound<Self>, spec: &str) -> Result<String> {
        match slf.get() {
            array if spec.is_empty() => array.__str__(slf.py()),
            array if array.ndim() > 0 => {
                raise!(PyTypeError, "only a scalar takes the format '{spec}'")
            }
            _ => Ok(slf.call_method0("item")?.call_method1("__format__", (spec,))?.extract()?),
        }
    }
}
