//! Printing.

use crate::Array;
use std::fmt;

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "array(shape={:?}, dtype={})", self.shape(), self.dtype())
    }
}
