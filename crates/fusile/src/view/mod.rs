//! Views: one list of operations, for arrays to read through and for [`ViewMut`]s to write through.

mod index;
mod lens;
mod rearrange;
pub(crate) mod write;

pub use index::{Index, SliceRange};
pub use lens::Lens;
pub(crate) use lens::Part;
pub use write::ViewMut;

use crate::{Array, Axes, Integers};

impl Array {
    pub(crate) fn through(&self, lens: Lens) -> Array {
        Array { base: self.base.clone(), lens }
    }
}

/// Gives `Array` and `ViewMut` a method for each of these methods of `Lens`.
macro_rules! views {
    (
        total { $($(#[$total_doc:meta])* fn $total:ident();)* }
        checked { $($(#[$doc:meta])* fn $name:ident / $try_name:ident($($arg:ident: $type:ty),*);)* }
    ) => {
        /// Views. Each costs the same whatever the array's size, and any nesting of them is read
        /// within the kernel that needs it.
        impl Array {
            $(
                $(#[$total_doc])*
                pub fn $total(&self) -> Array {
                    self.through(self.lens.clone().$total())
                }
            )*
            fallible! {$(
                $(#[$doc])*
                fn $name / $try_name(&self, $($arg: $type),*) -> Array =
                    self.lens.clone().$name($($arg),*).map(|lens| self.through(lens));
            )*}
        }

        impl<'a> ViewMut<'a> {
            $(
                #[doc = concat!("[`Array::", stringify!($total), "`], to write through.")]
                pub fn $total(self) -> ViewMut<'a> {
                    ViewMut { base: self.base, lens: self.lens.$total() }
                }
            )*
            fallible! {$(
                #[doc = concat!("[`Array::", stringify!($name), "`], to write through.")]
                fn $name / $try_name(self, $($arg: $type),*) -> ViewMut<'a> =
                    self.lens.$name($($arg),*).map(|lens| ViewMut { base: self.base, lens });
            )*}
        }
    };
}

views! {
    total {
        /// The transpose: all axes in reverse order.
        fn t();
        /// The complex conjugate.
        fn conj();
        /// The real part.
        fn real();
        /// The imaginary part; zeros for a real array.
        fn imag();
    }
    checked {
        /// The elements that [`s!`](crate::s) selects.
        fn slice / try_slice(indices: impl AsRef<[Index]>);
        /// The array whose axis `k` is this one's axis `axes[k]`.
        fn permute_dims / try_permute_dims(axes: impl Integers);
        /// The array with two axes exchanged.
        fn swap_axes / try_swap_axes(first: isize, second: isize);
        /// The array with the axes `from` at the places `to`, and the others in their order.
        fn move_axes / try_move_axes(from: impl Integers, to: impl Integers);
        /// The array with its last two axes exchanged.
        fn matrix_transpose / try_matrix_transpose();
        /// The conjugate of the [`matrix_transpose`](Self::matrix_transpose).
        fn adjoint / try_adjoint();
        /// The elements in reverse order along `axes`.
        fn flip / try_flip(axes: impl Into<Axes>);
        /// The array with new axes of extent 1, at these places in the result.
        fn expand_dims / try_expand_dims(axes: impl Integers);
        /// The array without `axes`, which have extent 1. `..` removes every such axis.
        fn squeeze / try_squeeze(axes: impl Into<Axes>);
        /// The same elements in row-major order, as `shape`. An extent of -1 takes what is left.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![[1, 2], [3, 4]].t().reshape(-1), array![1, 3, 2, 4]);
        /// ```
        fn reshape / try_reshape(shape: impl Integers);
        /// The elements repeated along new leading axes and those of extent 1, to fill `shape`.
        fn broadcast_to / try_broadcast_to(shape: impl Integers);
        /// The diagonal of the axes `rows` and `columns`, as the last axis. A positive `offset` is
        /// above the main diagonal.
        fn diagonal / try_diagonal(offset: isize, rows: isize, columns: isize);
    }
}
