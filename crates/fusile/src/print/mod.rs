//! Printing, with NumPy's layout and default options.

mod digits;
mod elements;
mod layout;

use crate::export::{in_place, snapshot};
use crate::{Array, DType, Result, ViewMut, try_concat};
use fusile_ir::{Scalar, Shape, element_count, for_each_index};
use fusile_runtime::require_room;
use layout::{Layout, last_line};
use std::fmt;

const PRECISION: usize = 8;
const LINE_WIDTH: usize = 75;
/// An array with more elements than this shows only the ends of its long axes.
const THRESHOLD: usize = 1000;
const EDGE_ITEMS: usize = 3;
/// An element that is shown takes at most about so many bytes, as digits, as a word and in the text.
const BYTES_AN_ELEMENT: usize = 512;

/// NumPy's `str`. A precision, as in `{:.3}`, limits the digits after the point.
///
/// Of more than 1,000 elements, only those at the edges are computed and shown. If computing fails,
/// the error is shown instead.
///
/// ```
/// # use fusile::array;
/// let a = array![[0.5f32, 2.0], [-1.25, 10.0]];
/// assert_eq!(format!("{a}"), "[[ 0.5   2.  ]\n [-1.25 10.  ]]");
/// assert_eq!(format!("{:.2}", array![1.0] / 3), "[0.33]");
/// ```
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, to_str(self, f.precision()))
    }
}

/// NumPy's `repr`, such as `array([1., 2.], dtype=float32)`.
impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, to_repr(self, f.precision()))
    }
}

impl fmt::Display for ViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_array(), f)
    }
}

impl fmt::Debug for ViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_array(), f)
    }
}

fn show(f: &mut fmt::Formatter<'_>, text: Result<String>) -> fmt::Result {
    f.write_str(&text.unwrap_or_else(|error| format!("<array that cannot be read: {error}>")))
}

/// NumPy's `str`, with at most `precision` digits after the point if that is given.
pub fn to_str(array: &Array, precision: Option<usize>) -> Result<String> {
    if array.ndim() == 0 && precision.is_none() {
        return Ok(elements::alone(shown_elements(array)?[0]));
    }
    body(array, precision, "", "", LINE_WIDTH)
}

/// NumPy's `repr`, with at most `precision` digits after the point if that is given.
pub fn to_repr(array: &Array, precision: Option<usize>) -> Result<String> {
    use DType::{Bool, Complex128, Float64, Int64};
    const PREFIX: &str = "array(";
    let mut text = body(array, precision, PREFIX, ",", LINE_WIDTH - ")".len())?;
    let mut extras = Vec::new();
    if (array.is_empty() && array.ndim() > 1) || array.len() > THRESHOLD {
        extras.push(format!("shape={}", python_tuple(array.shape())));
    }
    if array.is_empty() || !matches!(array.dtype(), Bool | Int64 | Float64 | Complex128) {
        extras.push(format!("dtype={}", array.dtype()));
    }
    if !extras.is_empty() {
        let extras = extras.join(", ");
        let fits = last_line(&text).len() + ", )".len() + extras.len() <= LINE_WIDTH;
        text += &if fits { ", ".into() } else { format!(",\n{}", " ".repeat(PREFIX.len())) };
        text += &extras;
    }
    Ok(text + ")")
}

/// Such as `(2, 3)` or `(2,)`.
pub fn python_tuple(items: &[impl fmt::Display]) -> String {
    let words: Vec<String> = items.iter().map(ToString::to_string).collect();
    format!("({}{})", words.join(", "), if words.len() == 1 { "," } else { "" })
}

fn body(
    array: &Array,
    precision: Option<usize>,
    prefix: &str,
    comma: &str,
    width: usize,
) -> Result<String> {
    if array.is_empty() {
        return Ok(format!("{prefix}[]"));
    }
    let shown = shown_elements(array)?;
    let words = elements::aligned(array.dtype(), &shown, precision.unwrap_or(PRECISION));
    let mut text = String::from(prefix);
    if array.ndim() == 0 {
        text += words[0].trim_start();
    } else {
        let layout = Layout { shape: array.shape(), summarised: array.len() > THRESHOLD, comma };
        layout.write(&mut text, &mut words.into_iter(), 0, prefix.len(), width);
    }
    Ok(text)
}

/// Whether a summary leaves out the middle of an axis of this extent.
fn is_cut(extent: usize) -> bool {
    extent > 2 * EDGE_ITEMS
}

/// The elements that are printed, in row-major order.
fn shown_elements(array: &Array) -> Result<Vec<Scalar>> {
    let most = if array.len() > THRESHOLD { 2 * EDGE_ITEMS } else { usize::MAX };
    let shown: Shape = array.shape().iter().map(|&extent| extent.min(most)).collect();
    // Even the edges of an array with many axes are many.
    require_room(element_count(&shown), BYTES_AN_ELEMENT)?;
    let stored = if array.base.is_on_host() { in_place(array)? } else { None };
    let source = stored.map_or_else(|| snapshot(&edges(array, &shown)?), Ok)?;

    let mut elements = Vec::new();
    for_each_index(&shown, |index| {
        let offset = index.iter().enumerate().fold(source.offset, |offset, (axis, &at)| {
            let skipped = if at < EDGE_ITEMS { 0 } else { source.shape[axis] - shown[axis] };
            offset.wrapping_add_signed((at + skipped) as isize * source.strides[axis])
        });
        let bytes = &source.memory.bytes()[offset * source.dtype.size()..];
        elements.push(Scalar::read(source.dtype, bytes));
    });
    Ok(elements)
}

/// `array` without the middle of each axis that is longer than in `shown`.
fn edges(array: &Array, shown: &[usize]) -> Result<Array> {
    let mut cut_axes = (0..array.ndim()).filter(|&axis| shown[axis] < array.shape()[axis]);
    cut_axes.try_fold(array.clone(), |array, axis| {
        let starts = [0, array.shape()[axis] - EDGE_ITEMS];
        try_concat(&starts.map(|start| array.stretch(axis, start, EDGE_ITEMS)), axis as isize)
    })
}
