//! Products of a few `Float64` elements that are at hand, as in a filter with a small state.
//!
//! Recorded, such a product is two broadcasts, a multiplication and a sum that is written out. The
//! same additions in the same order give the same bits here.

use super::SHORT;
use crate::convert::from_bytes;
use crate::{Array, DType};
use fusile_ir::{AxisOrder, Shape, for_each_index};
use smallvec::SmallVec;

const MOST_ELEMENTS: usize = 16;

/// `a @ b`, if that is such a product.
pub(super) fn product(a: &Array, b: &Array) -> Option<Array> {
    let ([.., inner], [depth, ..]) = (a.shape(), b.shape()) else { return None };
    if inner != depth || !(1..=SHORT).contains(inner) || a.ndim().max(b.ndim()) > 2 {
        return None;
    }
    let shape: Shape = a.shape()[..a.ndim() - 1].iter().chain(&b.shape()[1..]).copied().collect();
    let (rows, columns) = (a.len() / inner, b.len() / inner);
    if !(1..=MOST_ELEMENTS).contains(&(rows * columns)) || rows.max(columns) > SHORT {
        return None;
    }
    let (left, right) = (elements(a)?, elements(b)?);
    let fill = |bytes: &mut [u8]| {
        for (at, slot) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            let term = |k| left[at / columns * inner + k] * right[k * columns + at % columns];
            *slot = (0..*inner).fold(0.0, |sum: f64, k| sum + term(k)).to_ne_bytes();
        }
        Ok(())
    };
    let result =
        from_bytes("matmul", DType::Float64, &shape, AxisOrder::row_major(shape.len()), fill)
            .ok()?;
    Some(Array::whole(result.base.beside(&a.base)))
}

fn elements(x: &Array) -> Option<SmallVec<[f64; MOST_ELEMENTS]>> {
    let view = x.lens.plain_view().filter(|_| x.dtype() == DType::Float64)?;
    let mut elements = SmallVec::new();
    for_each_index(x.shape(), |index| {
        elements
            .extend(x.base.element(view, index).map(|element| f64::from_bits(element.parts()[0])));
    });
    (elements.len() == x.len()).then_some(elements)
}
