//! The keys that select a window: integers, slices, `None` and an ellipsis.

use super::Any;
use crate::arguments::exactly;
use crate::number::element;
use fusile::internal::{Cursor, Slicer, Window};
use pyo3::types::{PyEllipsis, PySlice, PyTuple};
use pyo3::{ffi, prelude::*};
use std::ops::Range;

/// The items between the brackets that have yet to be taken.
pub struct Key<'a, 'py> {
    whole: &'a Any<'py>,
    is_tuple: bool,
    left: Range<usize>,
}

impl<'a, 'py> Key<'a, 'py> {
    #[inline(always)]
    pub fn of(whole: &'a Any<'py>) -> Key<'a, 'py> {
        let items = exactly::<PyTuple>(whole);
        Key { whole, is_tuple: items.is_some(), left: 0..items.map_or(1, |items| items.len()) }
    }

    #[inline(always)]
    fn item(&self, number: usize) -> Borrowed<'a, 'py, PyAny> {
        let whole = self.whole.as_ptr();
        // SAFETY: a tuple has each item that is left, and keeps it alive.
        unsafe {
            let item =
                if self.is_tuple { ffi::PyTuple_GetItem(whole, number as isize) } else { whole };
            Borrowed::from_ptr(self.whole.py(), item)
        }
    }

    /// Takes its leading integers, if they are in range.
    #[inline(always)]
    pub fn locate<'w>(&mut self, window: &'w Window) -> Option<Cursor<'w>> {
        let mut cursor = window.cursor();
        while !self.left.is_empty()
            && let Some(position) = element::position(&self.item(self.left.start))
        {
            cursor.at(position)?;
            self.left.start += 1;
        }
        Some(cursor)
    }

    /// Whether all its items have been taken.
    #[inline(always)]
    pub fn is_spent(&self) -> bool {
        self.left.is_empty()
    }

    /// Takes the rest, if it has no array and is valid.
    #[inline(always)]
    pub fn slice<'s>(mut self, slicer: &'s mut Slicer) -> Option<&'s Window> {
        let mut has_ellipsis = false;
        while let Some(number) = self.left.next() {
            let item = self.item(number);
            if advance(slicer, &item).is_none() {
                (!has_ellipsis && item.is_instance_of::<PyEllipsis>()).then_some(())?;
                slicer.all_but(
                    self.left.clone().filter(|&number| !self.item(number).is_none()).count(),
                )?;
                has_ellipsis = true;
            }
        }
        slicer.finish()
    }
}

#[inline(always)]
fn advance(slicer: &mut Slicer, item: &Any) -> Option<()> {
    if !item.is_exact_instance_of::<PySlice>() {
        return if item.is_none() {
            slicer.new_axis()
        } else {
            slicer.at(element::position(item)?)
        };
    }
    let (mut start, mut stop, mut step) = (0, 0, 0);
    // SAFETY: the object is a slice, and the three places are ours to have written.
    if unsafe { ffi::PySlice_Unpack(item.as_ptr(), &mut start, &mut stop, &mut step) } != 0 {
        // The general path raises it again.
        return PyErr::take(item.py()).and(None);
    }
    slicer.range(start, stop, step)
}
