//! Arrays from Rust's values, and back.

use crate::device::placed;
use crate::error::or_panic;
use crate::shape::{check_shape, shape_from};
use crate::{Array, Complex, DType, Integers, Result, bf16, f16};
use fusile_ir::{AxisOrder, Scalar, Shape, element_count};
use fusile_runtime::{Lazy, Memory};

mod sealed {
    pub trait Element: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}

    pub trait Nested: Sized {
        type Element: super::Element;

        fn push_shape(shape: &mut fusile_ir::Shape);
        fn flatten(items: &[Self]) -> &[Self::Element];
    }
}

/// A Rust type that is one of the dtypes.
pub trait Element: sealed::Element + Send + Sync {
    /// Its dtype.
    const DTYPE: DType;
}

/// An [`Element`], or Rust arrays of them nested to any depth.
pub trait Nested: sealed::Nested {}

impl<T: sealed::Nested> Nested for T {}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl sealed::Element for $type {}

        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements! {
    bool => Bool, i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64,
    u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64,
    f16 => Float16, bf16 => BFloat16, f32 => Float32, f64 => Float64,
    Complex<f32> => Complex64, Complex<f64> => Complex128
}

impl<T: Element> sealed::Nested for T {
    type Element = T;

    fn push_shape(_: &mut Shape) {}

    fn flatten(items: &[T]) -> &[T] {
        items
    }
}

impl<T: Nested, const N: usize> sealed::Nested for [T; N] {
    type Element = T::Element;

    fn push_shape(shape: &mut Shape) {
        shape.push(N);
        T::push_shape(shape);
    }

    fn flatten(items: &[Self]) -> &[T::Element] {
        T::flatten(items.as_flattened())
    }
}

/// An array with these elements, of their Rust type. Brackets nest for more axes.
///
/// ```
/// let a = fusile::array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!((a.dtype(), a.shape()), (fusile::DType::Float32, &[2, 3][..]));
/// ```
#[macro_export]
macro_rules! array {
    ($($item:expr),* $(,)?) => { $crate::Array::from([$($item),*]) };
}

pub(crate) fn to_scalar<T: Element>(value: T) -> Scalar {
    Scalar::read(T::DTYPE, bytemuck::bytes_of(&value))
}

/// The array whose elements `fill` writes to a buffer, in `order` and in native byte order. Any
/// byte but 0 is a true bool.
pub fn from_bytes(
    operation: &str,
    dtype: DType,
    shape: &[usize],
    order: AxisOrder,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Array> {
    check_shape(operation, shape)?;
    let mut memory = Memory::new(element_count(shape) * dtype.size())?;
    fill(memory.bytes_mut())?;
    Ok(Array::whole(Lazy::from_memory(dtype, shape, order, memory.with_bools_mended(dtype))))
}

pub(crate) fn from_elements<T: Element>(
    shape: &[usize],
    order: AxisOrder,
    elements: &[T],
) -> Result<Array> {
    let (have, need) = (elements.len(), element_count(shape));
    if have != need {
        fail!(Shape, "from_slice: the shape {shape:?} needs {need} elements, not {have}");
    }
    placed(from_bytes("from_slice", T::DTYPE, shape, order, |bytes| {
        bytes.copy_from_slice(bytemuck::cast_slice(elements));
        Ok(())
    }))
}

impl Array {
    /// An array with no axes. Unlike a [`Number`](crate::Number), it keeps its dtype in promotion.
    /// Like one, it goes to the device of the arrays that it meets.
    pub fn scalar(value: impl Element) -> Array {
        Array::whole(Lazy::scalar(to_scalar(value)))
    }

    fallible! {
        /// A copy of `elements`, which fill `shape` in row-major order.
        fn from_slice / try_from_slice<T: Element>(shape: impl Integers, elements: &[T]) -> Array =
            shape_from("from_slice", &shape.list()).and_then(|shape| {
                from_elements(&shape, AxisOrder::row_major(shape.len()), elements)
            });
        /// Its elements in row-major order, computed if need be. `T` must be its dtype.
        fn to_vec / try_to_vec<T: Element>(&self) -> Vec<T> = self.gather("to_vec");
        /// Its only element, computed if need be. `T` must be its dtype.
        fn item / try_item<T: Element>(&self) -> T = self.only();
    }

    fn require<T: Element>(&self, operation: &str) -> Result<()> {
        let (have, asked) = (self.dtype(), T::DTYPE);
        if have != asked {
            fail!(
                Type,
                "{operation}: the elements are {have}, not {asked}. Cast them with astype."
            );
        }
        Ok(())
    }

    pub(crate) fn gather<T: Element>(&self, operation: &str) -> Result<Vec<T>> {
        self.require::<T>(operation)?;
        let source = crate::export::row_major(self)?;
        let mut elements = Vec::new();
        if elements.try_reserve_exact(self.len()).is_err() {
            return Err(fusile_runtime::Error::OutOfMemory { bytes: source.bytes().len() }.into());
        }
        elements.extend_from_slice(bytemuck::checked::cast_slice(source.bytes()));
        Ok(elements)
    }

    fn only<T: Element>(&self) -> Result<T> {
        self.require::<T>("item")?;
        let mut bytes = [0; DType::Complex128.size()];
        crate::export::item(self)?.write(&mut bytes);
        Ok(bytemuck::checked::pod_read_unaligned(&bytes[..size_of::<T>()]))
    }
}

impl<T: Nested> From<&[T]> for Array {
    #[track_caller]
    fn from(items: &[T]) -> Array {
        let mut shape = Shape::from_elem(items.len(), 1);
        T::push_shape(&mut shape);
        or_panic(from_elements(&shape, AxisOrder::row_major(shape.len()), T::flatten(items)))
    }
}

impl<T: Nested, const N: usize> From<[T; N]> for Array {
    #[track_caller]
    fn from(items: [T; N]) -> Array {
        Array::from(&items[..])
    }
}

impl<T: Nested> From<Vec<T>> for Array {
    #[track_caller]
    fn from(items: Vec<T>) -> Array {
        Array::from(&items[..])
    }
}

impl<T: Nested> FromIterator<T> for Array {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Array {
        Array::from(Vec::from_iter(items))
    }
}

impl<T: Element> TryFrom<&Array> for Vec<T> {
    type Error = crate::Error;

    fn try_from(array: &Array) -> Result<Vec<T>> {
        array.try_to_vec()
    }
}
