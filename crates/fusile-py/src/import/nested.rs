//! Arrays from numbers and nested sequences.

use crate::allocator::check_reserve;
use crate::array::Array;
use crate::error::Result;
use crate::number;
use fusile::internal::{self, AxisOrder, Known, MAX_RANK, Scalar, Shape};
use fusile::{DType, Device, Number};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PySequence, PyTuple};
use smallvec::SmallVec;

/// Whether it is a list, a tuple or a number that Fusile has a dtype for, and so surely no array.
pub fn is_plain(object: &Bound<PyAny>) -> PyResult<bool> {
    Ok(object.is_exact_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>()
        || number::any(object)?.is_some()
        || number::scalar::from_numpy(object).is_some())
}

enum Leaf {
    Number(Number),
    Known(Scalar),
    Array(Box<fusile::Array>),
}

impl Leaf {
    /// Whether it is on a GPU, or traced.
    fn is_out_of_reach(&self) -> bool {
        let Leaf::Array(array) = self else { return false };
        let base = internal::disassemble(fusile::Array::clone(array)).0;
        base.is_traced() || base.device().ok().flatten().is_some_and(|device| device != Device::Cpu)
    }

    /// It as an element of `dtype`, if that needs no array.
    #[inline(always)]
    fn scalar(&self, dtype: DType) -> fusile::Result<Option<Scalar>> {
        Ok(match self {
            Leaf::Number(number) => Some(internal::to_scalar("asarray", *number, Some(dtype))?),
            Leaf::Known(scalar) => Known::Strong(*scalar).cast(dtype),
            Leaf::Array(_) => None,
        })
    }

    fn array(&self, dtype: DType) -> fusile::Result<fusile::Array> {
        Ok(match self {
            Leaf::Number(number) => {
                internal::from_scalar(internal::to_scalar("asarray", *number, Some(dtype))?)
            }
            Leaf::Known(scalar) => internal::from_scalar(*scalar).astype(dtype),
            Leaf::Array(array) => array.astype(dtype),
        })
    }

    /// Whether only NumPy can say what it becomes in an array of `dtype`: an object, or an error.
    fn is_beyond(&self, dtype: Option<DType>) -> bool {
        match (self, dtype) {
            (Leaf::Number(Number::Huge(_)), None) => true,
            (Leaf::Number(Number::Integer(x)), None) => {
                !(i64::MIN.into()..=u64::MAX.into()).contains(x)
            }
            (Leaf::Known(scalar), Some(dtype)) if dtype.is_integer() => {
                internal::to_scalar("", internal::to_number(*scalar), Some(dtype)).is_err()
            }
            _ => false,
        }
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
        if let Some(scalar) = number::element::strong(object) {
            self.add(depth, &[], Leaf::Known(scalar))
        } else if let Some(number) = number::any(object)? {
            self.add(depth, &[], Leaf::Number(number))
        } else if is_plain(object)? {
            let items = object.cast::<PySequence>().map_err(PyErr::from)?;
            if depth == MAX_RANK {
                raise!(PyValueError, "asarray: an array can have at most {MAX_RANK} axes");
            }
            let len = items.len()?;
            self.reach(depth, &[len], len == 0)?;
            // Lists that share their parts can be far longer to walk than they were to make.
            object.py().check_signals()?;
            (0..len).try_for_each(|at| self.visit(&items.get_item(at)?, depth + 1))
        } else if let Ok(array) = object.cast::<Array>() {
            let extents = array.get().form()?.lens.shape();
            self.add(depth, extents, Leaf::Array(array.get().value().into()))
        } else if crate::function::is_plain(object) {
            let array = super::convert(object, None)?;
            self.add(depth, array.extents(), Leaf::Array(array.value().into()))
        } else {
            leave_to_numpy!(
                "asarray: a {} has its own meaning in a list",
                object.get_type().name()?
            )
        }
    }

    /// Makes room for `count` more leaves.
    #[inline]
    fn reserve(&mut self, count: usize) -> Result<()> {
        if self.leaves.try_reserve(count).is_err() {
            raise!(PyMemoryError, "asarray: no memory for a sequence of shape {:?}", self.shape);
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, depth: usize, extents: &[usize], leaf: Leaf) -> Result<()> {
        self.reach(depth, extents, true)?;
        self.reserve(1)?;
        self.leaves.push(leaf);
        check_reserve()
    }

    /// Meets axes of these `extents` at `depth`, which may be the `last`.
    fn reach(&mut self, depth: usize, extents: &[usize], last: bool) -> Result<()> {
        if !self.complete {
            self.shape.extend_from_slice(extents);
            self.complete = last;
            if last {
                internal::check_shape("asarray", &self.shape)?;
                self.reserve(self.shape[..depth].iter().product())?;
            }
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
        let double = number::element::real(&item)?;
        if doubles.is_empty()
            && (item.is_exact_instance_of::<PyInt>() || doubles.try_reserve(list.len()).is_err())
        {
            return None;
        }
        doubles.push(double);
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
    if let Some(scalar) = number::scalar::from_numpy(object) {
        let array = Array::row_major(internal::from_scalar(scalar));
        return Ok(super::cast(object.py(), array, dtype)?.value());
    }
    let mut walk = Walk::default();
    walk.visit(object, 0)?;
    let Walk { shape, leaves, .. } = walk;
    if leaves.iter().any(|leaf| leaf.is_beyond(dtype)) {
        leave_to_numpy!(
            "asarray: a number is beyond the range of {}",
            dtype.map_or("uint64", DType::name)
        );
    }
    let dtype = dtype.unwrap_or_else(|| match leaves[..] {
        [] => DType::Float64,
        _ => internal::result_type(leaves.iter().map(Leaf::dtype), std::iter::empty()),
    });
    if leaves.iter().any(Leaf::is_out_of_reach) {
        return Ok(joined(&leaves, dtype)?.try_reshape(&shape[..])?);
    }
    let fill = |mut rest: &mut [u8]| {
        let mut next =
            |count| rest.split_off_mut(..count * dtype.size()).expect("room for each leaf");
        for leaf in &leaves {
            match leaf.scalar(dtype)? {
                Some(scalar) => scalar.write(next(1)),
                None => {
                    let array = leaf.array(dtype)?;
                    next(array.len()).copy_from_slice(internal::row_major(&array)?.bytes())
                }
            }
        }
        Ok(())
    };
    Ok(internal::from_bytes("asarray", dtype, &shape, AxisOrder::row_major(shape.len()), fill)?)
}

/// The leaves' elements end to end, left where they are.
fn joined(leaves: &[Leaf], dtype: DType) -> fusile::Result<fusile::Array> {
    internal::require_room(leaves.len(), internal::BYTES_A_PART)?;
    let flat = |leaf: &Leaf| leaf.array(dtype)?.try_reshape(-1);
    fusile::try_concat(&leaves.iter().map(flat).collect::<fusile::Result<Vec<_>>>()?, 0)
}
