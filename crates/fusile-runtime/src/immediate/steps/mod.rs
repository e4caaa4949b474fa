//! The plain small steps, on [panes](super::Pane). One that gives nothing has done nothing.

mod folds;
mod maps;
mod picks;

use crate::interpret::Line;
use crate::node::{Data, Handle, Header, Home};
use crate::session::Session;
use fusile_ir::{DType, Scalar};

/// A result that may have no axes, and then needs no node.
pub enum Outcome {
    Scalar(Scalar),
    Array(Handle),
}

#[inline(always)]
fn header(dtype: DType, shape: &[usize]) -> Header<'_> {
    Header { dtype, shape, home: Home::CPU, ledger: &Session::current().ledger }
}

/// A row-major result that has axes, and the line of its elements.
///
/// # Safety
/// Each is written before the result is kept.
#[inline(always)]
unsafe fn blank(dtype: DType, shape: &[usize]) -> Option<(Handle, Line)> {
    // SAFETY: as the caller promises.
    let (result, start) = unsafe { header(dtype, shape).blank() }?;
    Some((result, Line::dense(start, dtype.size())))
}

fn outcome(dtype: DType, shape: &[usize], data: Data) -> Outcome {
    match data {
        Data::Scalar(value) => Outcome::Scalar(value),
        data => Outcome::Array(header(dtype, shape).computed(data)),
    }
}

/// The row-major result whose elements `fill` writes, from the address that it is given.
///
/// # Safety
/// `fill` writes them all.
#[inline(always)]
unsafe fn produce(dtype: DType, shape: &[usize], fill: impl FnOnce(*mut u8)) -> Option<Outcome> {
    let mut element = [0u64; 2];
    // SAFETY: as the caller promises.
    let result = if shape.is_empty() { None } else { Some(unsafe { blank(dtype, shape) }?) };
    fill(result.as_ref().map_or(element.as_mut_ptr().cast(), |result| result.1.start));
    Some(match result {
        Some((result, _)) => Outcome::Array(result),
        None => Outcome::Scalar(Scalar::read(dtype, bytemuck::bytes_of(&element))),
    })
}
