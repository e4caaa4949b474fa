//! Shapes, sets of axes, and the order of axes in memory.

use smallvec::SmallVec;

/// The most axes an array can have.
pub const MAX_RANK: usize = 32;

/// The extent of each axis.
pub type Shape = SmallVec<[usize; 4]>;

/// The distance in elements between neighbours along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// So many zeros. Short lists are made all the time, and a call to fill one would be most of its cost.
#[inline]
pub(crate) fn zeros<T: Copy + Default>(len: usize) -> SmallVec<[T; 4]> {
    match len {
        ..=4 => SmallVec::from_buf_and_len([T::default(); 4], len),
        _ => SmallVec::from_elem(T::default(), len),
    }
}

/// A copy of a list. For a short one it makes no call.
#[inline(always)]
pub fn copied<T: Copy + Default>(list: &[T]) -> SmallVec<[T; 4]> {
    let item = |at: usize| list.get(at).copied().unwrap_or_default();
    match list.len() {
        len @ ..=4 => SmallVec::from_buf_and_len(std::array::from_fn(item), len),
        _ => SmallVec::from_slice(list),
    }
}

/// The number of elements in `shape`, which must be known to fit.
#[inline]
pub fn element_count(shape: &[usize]) -> usize {
    // A product that overflows on its way to 0 still ends there.
    shape.iter().fold(1, |count, &extent| count.wrapping_mul(extent))
}

/// Calls `visit` with each index of `shape`, in row-major order.
pub fn for_each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut index = Shape::from_elem(0, shape.len());
    for _ in 0..element_count(shape) {
        visit(&index);
        for (at, &extent) in index.iter_mut().zip(shape).rev() {
            *at += 1;
            if *at < extent {
                break;
            }
            *at = 0;
        }
    }
}

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisSet(u32);

impl AxisSet {
    /// The first `count` axes.
    #[inline]
    pub fn leading(count: usize) -> AxisSet {
        AxisSet(((1u64 << count) - 1) as u32)
    }

    /// Whether `axis` is in the set.
    #[inline]
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// The axes, in increasing order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..(u32::BITS - self.0.leading_zeros()) as usize).filter(move |&axis| self.contains(axis))
    }

    /// The entries of `per_axis` that belong to other axes.
    pub fn omit<T: Copy>(self, per_axis: &[T]) -> impl Iterator<Item = T> {
        per_axis.iter().enumerate().filter(move |(axis, _)| !self.contains(*axis)).map(|(_, &x)| x)
    }
}

impl FromIterator<usize> for AxisSet {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> AxisSet {
        AxisSet(axes.into_iter().fold(0, |set, axis| set | 1 << axis))
    }
}

/// The layout of a dense buffer: its axes, from the slowest-varying to the fastest.
#[derive(Clone, PartialEq, Eq)]
pub struct AxisOrder {
    /// Beyond the rank, each has its own number.
    axes: [u8; MAX_RANK],
    rank: u8,
}

impl std::fmt::Debug for AxisOrder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl std::hash::Hash for AxisOrder {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(&self.axes[..self.rank.into()]);
    }
}

const COUNTING: [u8; MAX_RANK] = {
    let (mut axes, mut axis) = ([0; MAX_RANK], 0);
    while axis < MAX_RANK {
        axes[axis] = axis as u8;
        axis += 1;
    }
    axes
};

impl AxisOrder {
    /// C order.
    #[inline(always)]
    pub fn row_major(rank: usize) -> AxisOrder {
        AxisOrder { axes: COUNTING, rank: rank as u8 }
    }

    /// Fortran order.
    pub fn column_major(rank: usize) -> AxisOrder {
        (0..rank).rev().collect()
    }

    /// The axes from the longest of these `strides` to the shortest.
    pub fn by_strides(strides: &[isize]) -> AxisOrder {
        let mut axes: Shape = (0..strides.len()).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
        axes.into_iter().collect()
    }

    /// The axes, slowest first.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.axes[..self.rank.into()].iter().map(|&axis| usize::from(axis))
    }

    /// Whether it is C order.
    #[inline(always)]
    pub fn is_row_major(&self) -> bool {
        self.rank < 2 || self.axes == COUNTING
    }

    /// The strides of a dense buffer of `shape` in this order.
    #[inline]
    pub fn strides(&self, shape: &[usize]) -> Strides {
        self.strides_of(shape, 1)
    }

    /// The same in bytes, for elements of `size`.
    #[inline]
    pub fn strides_of(&self, shape: &[usize], size: usize) -> Strides {
        let (mut strides, mut stride) = (zeros(shape.len()), size as isize);
        let slots = &mut strides[..];
        for axis in self.iter().rev() {
            slots[axis] = stride;
            stride = stride.wrapping_mul(shape[axis].max(1) as isize);
        }
        strides
    }
}

impl FromIterator<usize> for AxisOrder {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> AxisOrder {
        let mut order = AxisOrder::row_major(0);
        for axis in axes {
            order.axes[usize::from(order.rank)] = axis as u8;
            order.rank += 1;
        }
        order
    }
}

/// `strides`, which count elements of `size` bytes, in bytes.
#[inline]
pub fn in_bytes(strides: &[isize], size: usize) -> Strides {
    strides.iter().map(|stride| stride * size as isize).collect()
}

/// The step from each element to the next in row-major order, if it is always the same. The `strides` are
/// those of the last axes of `shape`.
#[inline(always)]
pub fn even_step(shape: &[usize], strides: &[isize]) -> Option<isize> {
    let mut axes = shape.iter().rev().zip(strides.iter().rev()).filter(|(extent, _)| **extent > 1);
    let (mut len, step) = axes.next().map_or((1, 0), |(&extent, &stride)| (extent, stride));
    for (extent, &stride) in axes {
        len = (stride == len as isize * step).then_some(len * extent)?;
    }
    Some(step)
}
