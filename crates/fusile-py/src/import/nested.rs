//! Arrays from numbers and nested sequences.

use crate::array::Array;
use crate::error::Result;
use crate::number;
use fusile::internal::{self, AxisOrder, Known, MAX_RANK, Scalar, Shape};
use fusile::{DType, Device, Number};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PySequence, PyString, PyTuple};
use smallvec::SmallVec;

/// Whether it is a list, a tuple or one of Python's own numbers, and so surely no array.
pub fn is_plain(object: &Bound<PyAny>) -> PyResult<bool> {
    Ok(object.is_exact_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>()
        || number::weak(object)?.is_some())
}

enum Leaf {
    Number(Number),
    Known(Scalar),
    Array(Box<fusile::Array>),
}

impl Leaf {
    fn device(&self) -> Option<Device> {
        let Leaf::Array(array) = self else { return None };
        internal::disassemble(fusile::Array::clone(array)).0.device().ok().flatten()
    }

    fn dtype(&self) -> DType {
        match self {
            Leaf::Array(array) => array.dtype(),
            Leaf::Known(scalar) => scalar.dtype(),
            Leaf::Number(Number::Integer(integer)) if *integer > i64::MAX.into() => DType::UInt64,
            Leaf::Number(number) => {
                internal::result_type(std::iter::empty(), std::iter::once(*number))
            }
        }
    }
}

#[derive(Default)]
struct Walk {
    shape: Shape,
    /// A leaf or an empty sequence has been reached, so `shape` has all its axes.
    complete: bool,
    leaves: Vec<Leaf>,
}

impl Walk {
    fn visit(&mut self, object: &Bound<PyAny>, depth: usize) -> Result<()> {
        if let Some(Known::Strong(scalar)) = number::element::known(object) {
            self.reach(depth, &[], true)?;
            self.leaves.push(Leaf::Known(scalar));
        } else if let Ok(array) = object.cast::<Array>() {
            self.reach(depth, array.get().form(object.py())?.lens.shape(), true)?;
            self.leaves.push(Leaf::Array(array.get().value().into()));
        } else if let Some(array) = super::existing(object)? {
            self.reach(depth, array.extents(), true)?;
            self.leaves.push(Leaf::Array(array.value().into()));
        } else if let Some(number) = number::any(object)? {
            self.reach(depth, &[], true)?;
            self.leaves.push(Leaf::Number(number));
        } else if let Some(items) =
            object.cast::<PySequence>().ok().filter(|_| !object.is_instance_of::<PyString>())
        {
            if depth == MAX_RANK {
                raise!(PyValueError, "asarray: an array can have at most {MAX_RANK} axes");
            }
            let len = items.len()?;
            self.reach(depth, &[len], len == 0)?;
            if self.leaves.try_reserve(len).is_err() {
                raise!(PyMemoryError, "asarray: no memory for a sequence of {len} items");
            }
            (0..len).try_for_each(|at| self.visit(&items.get_item(at)?, depth + 1))?;
        } else {
            raise!(PyTypeError, "cannot make an array of a {}", object.get_type().name()?);
        }
        Ok(())
    }

    /// Meets axes of these `extents` at `depth`, which may be the `last`.
    fn reach(&mut self, depth: usize, extents: &[usize], last: bool) -> Result<()> {
        if !self.complete {
            self.shape.extend_from_slice(extents);
            self.complete = last;
        }
        let expected = &self.shape[depth..];
        if !expected.starts_with(extents) || (last && expected.len() != extents.len()) {
            raise!(
                PyValueError,
                "asarray: the sequence is ragged: an item at depth {depth} is not of shape {expected:?}"
            );
        }
        Ok(())
    }
}

/// Its items, if it is the commonest kind of sequence: a flat list that begins with a `Float64`.
fn doubles(object: &Bound<PyAny>) -> Option<SmallVec<[f64; 16]>> {
    let list = object.cast_exact::<PyList>().ok()?;
    let mut doubles = SmallVec::new();
    for item in list {
        if doubles.is_empty() && item.is_exact_instance_of::<PyInt>() {
            return None;
        }
        doubles.push(number::element::real(&item)?);
    }
    Some(doubles)
}

pub fn read(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<fusile::Array> {
    if dtype.is_none_or(|dtype| dtype == DType::Float64)
        && let Some(doubles) = doubles(object)
    {
        let fill = |bytes: &mut [u8]| {
            bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&doubles)
                .for_each(|(slot, x)| *slot = x.to_ne_bytes());
            Ok(())
        };
        let (shape, order) = ([doubles.len()], AxisOrder::row_major(1));
        return Ok(internal::from_bytes("asarray", DType::Float64, &shape, order, fill)?);
    }
    let mut walk = Walk::default();
    walk.visit(object, 0)?;
    let Walk { shape, leaves, .. } = walk;
    let dtype = dtype.unwrap_or_else(|| match leaves[..] {
        [] => DType::Float64,
        _ => internal::result_type(leaves.iter().map(Leaf::dtype), std::iter::empty()),
    });
    let mut devices = leaves.iter().filter_map(Leaf::device);
    if devices.any(|device| device != Device::Cpu) {
        return Ok(joined(&leaves, dtype)?.try_reshape(&shape[..])?);
    }
    let fill = |mut rest: &mut [u8]| {
        let mut next =
            |count| rest.split_off_mut(..count * dtype.size()).expect("room for each leaf");
        for leaf in &leaves {
            match leaf {
                Leaf::Number(number) => {
                    internal::to_scalar("asarray", *number, Some(dtype))?.write(next(1))
                }
                Leaf::Known(scalar) if scalar.dtype() == dtype => scalar.write(next(1)),
                Leaf::Known(scalar) => {
                    internal::item(&internal::from_scalar(*scalar).astype(dtype))?.write(next(1))
                }
                Leaf::Array(array) => {
                    let cast = (array.dtype() != dtype).then(|| array.astype(dtype));
                    next(array.len()).copy_from_slice(
                        internal::row_major(cast.as_ref().unwrap_or(array))?.bytes(),
                    )
                }
            }
        }
        Ok(())
    };
    Ok(internal::from_bytes("asarray", dtype, &shape, AxisOrder::row_major(shape.len()), fill)?)
}

/// The leaves' elements end to end, left on their GPU.
fn joined(leaves: &[Leaf], dtype: DType) -> fusile::Result<fusile::Array> {
    let flat = |leaf: &Leaf| match leaf {
        Leaf::Number(number) => {
            internal::from_scalar(internal::to_scalar("asarray", *number, Some(dtype))?)
                .try_reshape(1)
        }
        Leaf::Known(scalar) => internal::from_scalar(*scalar).astype(dtype).try_reshape(1),
        Leaf::Array(array) => array.astype(dtype).try_reshape(-1),
    };
    fusile::try_concat(&leaves.iter().map(flat).collect::<fusile::Result<Vec<_>>>()?, 0)
}
